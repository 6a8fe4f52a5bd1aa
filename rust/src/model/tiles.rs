//! The squares of a view's detail that fix its pose best, laid out for aligning on the pixels.

use super::Premultiplied;
use crate::base::memory;
use crate::base::simd::*;
use crate::geometry::{Point, Transform, length};
use crate::image::Plane;
use crate::image::morphology::continue_outward;

/// A tile's sixteen pixels fill one vector.
const SIDE: usize = 4;
/// The strongest tiles are kept until they hold this share of the squared gradients, or are this many.
const ENERGY_KEPT: f32 = 0.995;
const MAX_TILES: usize = 3000;
/// A pixel is all background below the first coverage, and all object above the second.
const EMPTY: f32 = 0.002;
const FULL: f32 = 0.97;
/// Pixels between the two places at which the background is read.
const FURTHER: f32 = 2.0;
/// Whole numbers per level, and per unit of coverage.
const LEVEL_STEPS: f32 = 64.0;
const COVERAGE_STEPS: f32 = 8192.0;

/// A value at each pixel, its gradient along x and y, and its Laplacian.
type Jet = [[i16; LANES]; 4];

pub struct Tiles {
    /// Row by row.
    pub tiles: Vec<Tile>,
    /// The view's mean luma.
    pub mean: f32,
    pub units_from_grid: Transform,
}

pub struct Tile {
    corner: Point,
    /// Luma times coverage, less the view's mean luma times coverage.
    luma: Jet,
    /// Only where the background shows.
    pub rim: Option<Box<Rim>>,
}

pub struct Rim {
    coverage: Jet,
    /// For each pixel, the steps along x and y to two places nearby that are all background.
    outward: [[[i8; LANES]; 2]; 2],
}

impl Tile {
    /// Of its pixels on the grid.
    #[inline(always)]
    pub fn places<S: Simd>(&self, simd: S) -> [F<S>; 2] {
        let row = (ramp(simd) * (1.0 / SIDE as f32)).floor();
        [row.mul_add(-(SIDE as f32), ramp(simd)) + self.corner[0], row + self.corner[1]]
    }

    #[inline(always)]
    pub fn luma<S: Simd>(&self, simd: S) -> [F<S>; 4] {
        unpack(simd, &self.luma, LEVEL_STEPS)
    }
}

impl Rim {
    #[inline(always)]
    pub fn coverage<S: Simd>(&self, simd: S) -> [F<S>; 4] {
        unpack(simd, &self.coverage, COVERAGE_STEPS)
    }

    #[inline(always)]
    pub fn outward<S: Simd>(&self, simd: S) -> [[F<S>; 2]; 2] {
        [widen_pair(simd, &self.outward[0], 1.0), widen_pair(simd, &self.outward[1], 1.0)]
    }
}

#[inline(always)]
fn unpack<S: Simd>(simd: S, [value, along_x, along_y, laplacian]: &Jet, steps: f32) -> [F<S>; 4] {
    let unit = steps.recip();
    [
        widen(simd, value) * unit,
        widen(simd, along_x) * unit,
        widen(simd, along_y) * unit,
        widen(simd, laplacian) * unit,
    ]
}

/// A place for a tile.
struct Square {
    corner: [usize; 2],
    is_rim: bool,
    /// The squared gradients of the luma, and those together with the outline's.
    inner: f32,
    strength: f32,
}

impl Tiles {
    /// Without an outline, the view's border is a cut through whatever was there, and is left out.
    pub(super) fn new(drawing: Premultiplied, has_outline: bool) -> Self {
        let Premultiplied { colours: [luma, ..], coverage, units_from_grid } = drawing;
        let mean = total(&luma) / total(&coverage).max(1e-6);
        let luma = luma.mapped(|at, level| match coverage.values[at] {
            share if has_outline => level - mean * share,
            share => level / share.max(1e-3) - mean * f32::from(share > 1e-3),
        });
        let least = if has_outline { EMPTY } else { FULL };
        let [columns, rows] = [0, 1].map(|axis| starts(&coverage, axis, least, has_outline));
        let mut found = Vec::new();
        for corner in rows.iter().flat_map(|&y| columns.iter().map(move |&x| [x, y])) {
            let shares = pixels(corner).map(|at| coverage[at]);
            if shares.iter().any(|&share| share > 1.0 - FULL) {
                let is_rim = has_outline && shares.iter().any(|&share| share < 1.0 - EMPTY);
                let outline = if is_rim { energy(&coverage, corner) * 255.0 * 255.0 } else { 0.0 };
                let inner = energy(&luma, corner);
                memory::push(
                    &mut found,
                    Square { corner, is_rim, inner, strength: inner + outline },
                );
            }
        }
        // The outline's contrast is the scene's, so it may be the strongest edge of all.
        found.sort_unstable_by(|a, b| {
            b.strength.total_cmp(&a.strength).then(a.corner.cmp(&b.corner))
        });
        let mut wanted = ENERGY_KEPT * found.iter().map(|square| square.inner).sum::<f32>();
        found.truncate(MAX_TILES);
        found.retain(|square| {
            wanted -= square.inner;
            square.is_rim || wanted + square.inner > 0.0
        });
        found.sort_unstable_by_key(|square| (square.corner[1], square.corner[0]));

        let nearest = has_outline.then(|| nearest_background(&coverage));
        let tile = |&Square { corner, is_rim, .. }: &Square| Tile {
            corner: corner.map(|at| at as f32),
            luma: jet(&luma, corner, LEVEL_STEPS),
            rim: nearest.as_ref().filter(|_| is_rim).map(|nearest| {
                let outward = outward(&coverage, nearest, corner);
                Box::new(Rim { coverage: jet(&coverage, corner, COVERAGE_STEPS), outward })
            }),
        };
        Self { tiles: found.iter().map(tile).collect(), mean, units_from_grid }
    }
}

fn total(plane: &Plane) -> f32 {
    (0..plane.height)
        .map(|y| plane.values[y * plane.stride..][..plane.width].iter().sum::<f32>())
        .sum()
}

/// Where tiles start along an axis. They cover the whole grid, or else lie within the stretch of its
/// middle line that is covered more than `least`.
fn starts(coverage: &Plane, axis: usize, least: f32, everywhere: bool) -> Vec<usize> {
    let (sides, middle) =
        ([coverage.width, coverage.height], [coverage.width / 2, coverage.height / 2]);
    let share = |at: usize| coverage[if axis == 0 { (at, middle[1]) } else { (middle[0], at) }];
    let inside = Vec::from_iter((0..sides[axis]).filter(|&at| everywhere || share(at) > least));
    inside[inside.len() % SIDE / 2..].chunks_exact(SIDE).map(|run| run[0]).collect()
}

fn pixels([left, top]: [usize; 2]) -> [(usize, usize); LANES] {
    std::array::from_fn(|lane| (left + lane % SIDE, top + lane / SIDE))
}

/// The value some steps from a pixel. The border is repeated.
#[inline]
fn beside(plane: &Plane, (x, y): (usize, usize), [right, down]: [isize; 2]) -> f32 {
    plane[(
        x.saturating_add_signed(right).min(plane.width - 1),
        y.saturating_add_signed(down).min(plane.height - 1),
    )]
}

/// The sum of a tile's squared differences.
fn energy(plane: &Plane, corner: [usize; 2]) -> f32 {
    let square = |at| {
        (beside(plane, at, [1, 0]) - plane[at]).powi(2)
            + (beside(plane, at, [0, 1]) - plane[at]).powi(2)
    };
    pixels(corner).into_iter().map(square).sum()
}

fn jet(plane: &Plane, corner: [usize; 2], steps: f32) -> Jet {
    let mut jet = Jet::default();
    for (lane, at) in pixels(corner).into_iter().enumerate() {
        let [along_x, along_y] = [[1, 0], [0, 1]]
            .map(|[x, y]| [-2, -1, 1, 2].map(|k| beside(plane, at, [k * x, k * y])));
        // Plain central differences make sharp edges too shallow, and each step then overshoots.
        let derivative = |[a, b, c, d]: [f32; 4]| (8.0 * (c - b) - (d - a)) / 12.0;
        let laplacian = along_x[1] + along_x[2] + along_y[1] + along_y[2] - 4.0 * plane[at];
        for (field, value) in
            jet.iter_mut().zip([plane[at], derivative(along_x), derivative(along_y), laplacian])
        {
            field[lane] = (value * steps + 0.5f32.copysign(value)) as i16;
        }
    }
    jet
}

/// The x and the y of the nearest pixel that is all background.
fn nearest_background(coverage: &Plane) -> [Plane; 3] {
    let stride = coverage.stride;
    let mut places = [
        coverage.mapped(|at, _| (at % stride) as f32),
        coverage.mapped(|at, _| (at / stride) as f32),
        coverage.clone(),
    ];
    let clear = coverage.mapped(|_, share| f32::from(share < EMPTY));
    vectorised!(simd => continue_outward(simd, &mut places, &clear, 0.5));
    places
}

fn outward(coverage: &Plane, nearest: &[Plane; 3], corner: [usize; 2]) -> [[[i8; LANES]; 2]; 2] {
    let mut outward = [[[0; LANES]; 2]; 2];
    for (lane, at) in pixels(corner).into_iter().enumerate() {
        let nearest = [nearest[0][at] - at.0 as f32, nearest[1][at] - at.1 as f32];
        let mut place = nearest;
        for (steps, further) in outward.iter_mut().zip([0.0, FURTHER]) {
            let next =
                nearest.map(|step| (step * (1.0 + further / length(nearest).max(1.0))).round());
            if beside(coverage, at, next.map(|step| step as isize)) < EMPTY {
                place = next;
            }
            (steps[0][lane], steps[1][lane]) = (place[0] as i8, place[1] as i8);
        }
    }
    outward
}
