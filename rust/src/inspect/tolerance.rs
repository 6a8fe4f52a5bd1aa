//! How much of a measure each cell may have, as the good parts show it.
//!
//! Each good part is measured against the others. The *usual* level of a cell is the root mean square
//! of those measures around it. Each good part is then held against what is usual among the rest,
//! and the limit is set so that most of them pass.

use super::grid::{gaussian, places, size, smoothed};
use crate::base::statistics::{median, quantile};
use crate::image::Plane;

/// The standard deviation, in cells, of the window in which a cell's usual level is measured.
const WINDOW: f32 = 2.0;
/// The standard deviation of a normal distribution, in median absolute deviations.
const PER_MAD: f32 = 1.48;
/// With fewer good parts, none can be told from the rest as an exception.
const MIN_CROWD: usize = 4;
/// A good part whose worst cell is this many times the limit is far from the others.
const OUTLYING: f32 = 1.7;

parameters! {
    /// For a measure that every cell has some of. The limit is a multiple of the usual level.
    Even {
        /// A cell may always have this much.
        floor: f32 = 2.0,
        /// The limit lies this many standard deviations above the typical worst cell, in logarithms.
        deviations: f32 = 1.4,
        /// What is expected of the typical worst cell and of that deviation, and for how many good
        /// parts that expectation counts.
        expected: [f32; 2] = [1.2, 0.15],
        weight: f32 = 3.0,
    }
}

parameters! {
    /// For a measure that is nothing in most cells, and large in a few. What varies in one place, such
    /// as a date code, loosens only that place. What may turn up anywhere, such as dust, raises the floor.
    Sparse {
        /// A cell may always have this much.
        floor: f32 = 12.5,
        /// It may also have this multiple of its usual level.
        multiple: f32 = 12.0,
        /// The floor rises to this multiple of what this share of the good parts have beyond that.
        margin: (f32, f64) = (2.5, 0.9),
    }
}

pub struct Tolerance {
    pub cells: Plane,
    /// For each measured part, whether it is far beyond what the others allow.
    pub outliers: Vec<bool>,
}

/// The usual level of each cell among all of the parts, and among the others of each.
struct Usual<'a> {
    measures: &'a [&'a Plane],
    /// The cells that count.
    cells: Vec<(usize, usize)>,
    of_all: Plane,
    of_others: Vec<Plane>,
}

/// The mean around each cell of those that are `inspected`.
pub fn mean_around(plane: &Plane, inspected: &Plane, sigma: f32) -> Plane {
    let smooth = |plane: &Plane| vectorised!(simd => smoothed(simd, plane, gaussian::<7>(sigma)));
    let weights = smooth(inspected);
    smooth(&plane.mapped(|at, value| value * inspected.values[at]))
        .mapped(|at, sum| sum / (weights.values[at] + 1e-6))
}

impl<'a> Usual<'a> {
    /// Each level has the median one added, since a few parts are calm in some places by chance.
    fn new(measures: &'a [&'a Plane], inspected: &Plane) -> Self {
        let cells = Vec::from_iter(places(size(inspected)).filter(|&at| inspected[at] > 0.0));
        let square =
            |measure: &&Plane| mean_around(&measure.mapped(|_, v| v * v), inspected, WINDOW);
        let squares = Vec::from_iter(measures.iter().map(square));
        let total = inspected.mapped(|at, _| squares.iter().map(|square| square.values[at]).sum());
        let level = |total: Plane, count: usize| {
            let level = total.mapped(|_, total| (total.max(0.0) / count.max(1) as f32).sqrt());
            let base = median(cells.iter().map(|&at| level[at]));
            level.mapped(|_, level| level + base)
        };
        let without = |own: &Plane| {
            level(total.mapped(|at, total| total - own.values[at]), squares.len() - 1)
        };
        let of_others = squares.iter().map(without).collect();
        Self { measures, of_all: level(total, squares.len()), of_others, cells }
    }

    /// For each part, the greatest that `rate` makes of a cell's measure and of what is usual among the others.
    fn worst(&self, rate: impl Fn(f32, f32) -> f32) -> Vec<f32> {
        let of_part = |(measure, usual): (&&Plane, &Plane)| {
            self.cells.iter().map(|&at| rate(measure[at], usual[at])).fold(0.0, f32::max)
        };
        self.measures.iter().zip(&self.of_others).map(of_part).collect()
    }

    fn tolerance(&self, multiple: f32, floor: f32) -> Tolerance {
        let allowed = |usual: f32| (multiple * usual).max(floor);
        let worst = self.worst(|measure, usual| measure / allowed(usual));
        let outliers =
            worst.iter().map(|&share| worst.len() >= MIN_CROWD && share > OUTLYING).collect();
        Tolerance { cells: self.of_all.mapped(|_, usual| allowed(usual)), outliers }
    }
}

impl Even {
    /// Only the cells that are `inspected` count.
    pub fn tolerance(&self, measures: &[&Plane], inspected: &Plane) -> Tolerance {
        let (usual, [expected, expected_spread]) = (Usual::new(measures, inspected), self.expected);
        // Exact copies have nothing usual, and no worst cell either.
        let worst = usual.worst(|measure, usual| measure / (usual + 1e-3));
        let logs = Vec::from_iter(worst.iter().map(|worst| worst.max(0.5 * expected).ln()));
        let middle = median(logs.iter().copied());
        let spread = PER_MAD * median(logs.iter().map(|log| (log - middle).abs()));
        // Two parts are only measured against each other, which says nothing of a third.
        let count = measures.len().saturating_sub(2) as f32;
        let mixed = |own: f32, expected: f32| {
            (count * own + self.weight * expected) / (count + self.weight)
        };
        let spread = mixed(spread * spread, expected_spread * expected_spread).sqrt();
        usual.tolerance((mixed(middle, expected.ln()) + self.deviations * spread).exp(), self.floor)
    }
}

impl Sparse {
    /// Only the cells that are `inspected` count.
    pub fn tolerance(&self, measures: &[&Plane], inspected: &Plane) -> Tolerance {
        let (usual, (margin, share)) = (Usual::new(measures, inspected), self.margin);
        let beyond = usual
            .worst(|measure, usual| if measure > self.multiple * usual { measure } else { 0.0 });
        // One part alone, which may be faulty, never raises the floor.
        let count = measures.len() as f64;
        let stray = if measures.len() < MIN_CROWD {
            0.0
        } else {
            quantile(beyond.into_iter(), share.min((count - 1.5) / count))
        };
        usual.tolerance(self.multiple, self.floor.max(margin * stray))
    }
}

#[cfg(test)]
mod tests {
    use super::{Even, Plane, Sparse, Tolerance};

    /// Eight parts with a place that varies on all, and a speck of its own on each of the first `specked`.
    fn measures(specked: usize) -> Vec<Plane> {
        let measure = |part: usize| {
            Plane::from_fn(90, 20, |x, y| match (x, y) {
                (2..9, 5..12) => 40.0 + part as f32,
                (_, 10) if part < specked && x == 30 + 20 * part => 90.0,
                _ => ((x * 7 + y * 3 + part) % 5) as f32 * 0.2,
            })
        };
        (0..8).map(measure).collect()
    }

    #[test]
    fn what_varies_is_tolerated_where_it_does_and_dust_everywhere() {
        let (inspected, sparse) = (Plane::from_fn(90, 20, |_, _| 1.0), Sparse::default());
        let Tolerance { cells, outliers } =
            sparse.tolerance(&Vec::from_iter(&measures(1)), &inspected);
        assert!(cells[(5, 8)] > 47.0 && cells[(20, 10)] < 13.0);
        assert_eq!(outliers, Vec::from_iter((0..8).map(|part| part == 0)));
        let Tolerance { cells, outliers } =
            sparse.tolerance(&Vec::from_iter(&measures(3)), &inspected);
        assert!(cells[(20, 10)] > 90.0 && !outliers.contains(&true));
        assert_eq!(sparse.tolerance(&[], &inspected).cells[(5, 8)], sparse.floor);
        assert_eq!(Even::default().tolerance(&[], &inspected).cells[(5, 8)], Even::default().floor);
    }
}
