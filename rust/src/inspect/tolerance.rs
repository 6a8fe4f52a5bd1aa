//! How much of a measure each cell may have, as the good parts show it.
//!
//! Each good part is measured against the others. The *usual* level of a cell is the root mean square
//! of those measures around it. Each good part then has a worst cell, in multiples of what is usual
//! among the rest, and the limit lies a little above most of those worst cells.

use super::grid::{gaussian, places, size, smoothed};
use crate::base::statistics::{median, quantile};
use crate::image::Plane;

/// The standard deviation of a normal distribution, in median absolute deviations.
const PER_MAD: f32 = 1.48;

parameters! {
    Parameters {
        /// A cell may always have this much.
        floor: f32 = 0.0,
        /// The standard deviation, in cells, of the window in which a cell's usual level is measured.
        window: f32 = 2.0,
        /// This share of the median usual level is added everywhere.
        base: f32 = 1.0,
        /// The limit lies this many standard deviations above the typical worst cell, in logarithms.
        deviations: f32 = 1.5,
        /// It covers at least this share of the worst cells, since some faults of good parts are rare and large.
        covered: f64 = 0.0,
        /// The limit is then multiplied by this.
        margin: f32 = 1.0,
        /// What is expected of the typical worst cell and of that deviation, and for how many good
        /// parts that expectation counts.
        expected: [f32; 2] = [1.3, 0.15],
        weight: f32 = 3.0,
        /// A good part whose worst cell is this many times the limit is far from the others.
        outlying: f32 = 1.7,
    }
}

pub struct Tolerance {
    pub cells: Plane,
    /// For each measured part, whether it is far beyond what the others allow.
    pub outliers: Vec<bool>,
}

impl Tolerance {
    /// Only the cells that are `judged` count.
    pub fn new(measures: &[&Plane], judged: &Plane, parameters: &Parameters) -> Self {
        let (cells, worst) = learn(measures, judged, parameters);
        let is_outlier = |&worst: &f32| measures.len() > 3 && worst > parameters.outlying;
        Self { cells, outliers: worst.iter().map(is_outlier).collect() }
    }
}

/// The mean around each cell of those that are `judged`.
pub fn mean_around(plane: &Plane, judged: &Plane, sigma: f32) -> Plane {
    let smooth = |plane: &Plane| vectorised!(simd => smoothed(simd, plane, gaussian::<7>(sigma)));
    let weights = smooth(judged);
    smooth(&plane.mapped(|at, value| value * judged.values[at]))
        .mapped(|at, sum| sum / (weights.values[at] + 1e-6))
}

/// The tolerance, and each part's worst cell as a share of what the others allow there.
fn learn(measures: &[&Plane], judged: &Plane, parameters: &Parameters) -> (Plane, Vec<f32>) {
    let Parameters { floor, weight, expected: [expected, expected_spread], .. } = *parameters;
    if measures.len() < 2 {
        return (judged.mapped(|_, _| floor), vec![0.0; measures.len()]);
    }
    let cells = Vec::from_iter(places(size(judged)).filter(|&at| judged[at] > 0.0));
    let square =
        |measure: &&Plane| mean_around(&measure.mapped(|_, v| v * v), judged, parameters.window);
    let (squares, count) = (Vec::from_iter(measures.iter().map(square)), measures.len() as f32);
    let total = judged.mapped(|at, _| squares.iter().map(|square| square.values[at]).sum());
    let usual = |without: Option<usize>| {
        let level = total.mapped(|at, total| match without {
            Some(part) => ((total - squares[part].values[at]).max(0.0) / (count - 1.0)).sqrt(),
            None => (total / count).sqrt(),
        });
        // Where good parts are exact copies, nearly nothing is usual, and the floor takes over.
        let base = (parameters.base * median(cells.iter().map(|&at| level[at]))).max(0.25 * floor);
        level.mapped(|_, level| level + base)
    };
    let others = Vec::from_iter((0..measures.len()).map(|part| usual(Some(part))));
    let worst = |part: usize, allowed: &dyn Fn(f32) -> f32| {
        cells.iter().map(|&at| measures[part][at] / allowed(others[part][at])).fold(0.0, f32::max)
    };
    let logs =
        Vec::from_iter((0..measures.len()).map(|part| worst(part, &|usual| usual).max(1.0).ln()));
    let middle = median(logs.iter().copied());
    let spread = PER_MAD * median(logs.iter().map(|log| (log - middle).abs()));
    // Two parts are only measured against each other, which says nothing of a third.
    let share = (count - 2.0) / (count - 2.0 + weight);
    let middle = share * middle + (1.0 - share) * expected.ln();
    let spread =
        (share * spread * spread + (1.0 - share) * expected_spread * expected_spread).sqrt();
    let rare = if count > 4.0 { quantile(logs.iter().copied(), parameters.covered) } else { 0.0 };
    let limit = parameters.margin * (middle + parameters.deviations * spread).max(rare).exp();
    let allowed = |usual: f32| (limit * usual).max(floor);
    (
        usual(None).mapped(|_, usual| allowed(usual)),
        Vec::from_iter((0..measures.len()).map(|part| worst(part, &allowed))),
    )
}

#[test]
fn what_varies_is_tolerated_where_it_does() {
    let judged = Plane::from_fn(40, 20, |_, _| 1.0);
    let measure = |part: usize| {
        Plane::from_fn(40, 20, |x, y| match (x, y) {
            (2..9, 5..12) => 40.0 + part as f32,
            (30, 10) if part == 3 => 90.0,
            _ => ((x * 7 + y * 3 + part) % 5) as f32 * 0.2,
        })
    };
    let measures = Vec::from_iter((0..8).map(measure));
    let parameters = Parameters { floor: 10.0, ..Default::default() };
    let Tolerance { cells, outliers } =
        Tolerance::new(&Vec::from_iter(&measures), &judged, &parameters);
    assert!(cells[(5, 8)] > 47.0);
    assert_eq!(cells[(20, 10)], 10.0);
    assert_eq!(outliers, Vec::from_iter((0..8).map(|part| part == 3)));
    assert_eq!(Tolerance::new(&[], &judged, &parameters).cells[(5, 8)], 10.0);
}
