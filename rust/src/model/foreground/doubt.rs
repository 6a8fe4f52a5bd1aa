//! Whether a region is an object on a background, or only a part of a label or a texture.
//!
//! A cut is found in any picture. Three things give a false one away, and the doubt is their sum,
//! each as a share of what is usual in a tight crop.

use super::grid::Grid;
use super::region::{edge, gaps, margin, mean, share};
use crate::base::statistics::median;

/// The share of the box's rim that the region covers. An object only touches its box.
const RIM: f32 = 0.3;
/// The share of its edge at which the picture shows none.
const UNSEEN_EDGE: f32 = 0.3;
/// The mean gradient of what is left out, in levels per cell. Print is busier than a background.
const BUSY: f32 = 28.0;
/// An object covers at least this share of its box, and above that one a cut gains nothing.
const SHARES: std::ops::Range<f32> = 0.05..0.96;
/// The share of the box by which an object may stay further from one side than from the others.
const MAX_GAP: f32 = 0.25;

/// About 0.5 for an object on a background, and 2 for a tight crop. It may be infinite.
pub fn doubt(grid: &Grid, region: &[bool]) -> f32 {
    let gaps = gaps(grid, |at| region[at]);
    let is_lopsided = gaps.iter().any(|&gap| gap > margin(gaps) + MAX_GAP);
    if is_lopsided || !SHARES.contains(&share(grid.in_box(), |at| region[at])) {
        return f32::INFINITY;
    }
    let magnitudes = gradients(grid);
    let around = |at: usize| grid.neighbours(at).chain([at]);
    let faint = 1.5 * median(grid.in_box().map(|at| magnitudes[at])) + 2.0;
    let unseen = share(edge(grid, region), |at| around(at).all(|near| magnitudes[near] < faint));
    let is_clear = |&at: &usize| around(at).flat_map(around).all(|near| !region[near]);
    let busy = mean(grid.in_box().filter(is_clear), |at| magnitudes[at]);
    // With a surround, the cut has already weighed whether the clutter goes on beyond the box.
    let unconfirmed = 0.5 + 0.5 * share(grid.rim(), |at| grid.is_border(at));
    share(grid.rim(), |at| region[at]) / RIM + unseen / UNSEEN_EDGE + unconfirmed * busy / BUSY
}

/// Whether the region is an upright rectangle with a narrow border all round. That border is as
/// likely a label's own margin or a tile's bevel as background, and costs little if it is kept.
pub fn is_framed(grid: &Grid, region: &[bool]) -> bool {
    const MAX_BORDER: f32 = 0.15;
    const RECTANGULAR: f32 = 0.96;
    let gaps @ [left, top, right, bottom] = gaps(grid, |at| region[at]);
    // Gaps run to the centres of cells, so the rectangle is one cell larger each way.
    let [across, down] = grid.sides().map(|cells| 1.0 + 1.0 / cells as f32);
    let rectangle = (across - left - right) * (down - top - bottom);
    gaps.iter().all(|&gap| gap < MAX_BORDER)
        && share(grid.in_box(), |at| region[at]) >= RECTANGULAR * rectangle
}

/// How far what is left out of a view lies in the same places of another, from -1 to 1: the
/// correlation of their colours there. A background changes between views, and a label's corners do not.
pub fn repetition(grid: &Grid, inside: &[f32], other: &Grid) -> f32 {
    let left_out = Vec::from_iter(grid.in_box().filter(|&at| inside[at] < 0.5));
    // This variance, shared by both, makes two flat colours repeat each other.
    const FLAT: f32 = 1.0;
    let [mut own, mut both, mut others] = [FLAT * (left_out.len() + 1) as f32; 3];
    for c in 0..3 {
        let (here, there) =
            (|at: usize| grid.colours[at][c], |at| other.colours[other.cell(grid.place(at))][c]);
        let means = [mean(left_out.iter().copied(), here), mean(left_out.iter().copied(), there)];
        for &at in &left_out {
            let (a, b) = (here(at) - means[0], there(at) - means[1]);
            (own, both, others) = (own + a * a, both + a * b, others + b * b);
        }
    }
    both / (own * others).sqrt()
}

/// The magnitude of each cell's gradient, by central differences.
fn gradients(grid: &Grid) -> Vec<f32> {
    let magnitude = |at: usize| {
        let x = (at % grid.width).clamp(1, grid.width - 2);
        let at = (at / grid.width).clamp(1, grid.height - 2) * grid.width + x;
        let [across, down] = [1, grid.width].map(|step| grid.contrast(at - step, at + step));
        (across * across + down * down).sqrt() / 2.0
    };
    (0..grid.colours.len()).map(magnitude).collect()
}
