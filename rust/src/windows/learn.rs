//! The windows that stand for a view.
//!
//! A view is drawn at a ladder of sizes, which fills the gaps between a scene's levels and lets
//! small parts of a large instance speak. An object with few views is also drawn at a slant. Near a
//! true outline a window sees some background, so there the view is drawn on a dark and on a bright
//! one. Windows come from the stored template alone, so they can be made again at any time.

use super::origin::{Origin, drawing_from_units};
use super::plan::Plan;
use crate::base::simd::*;
use crate::image::{Image, Plane, Planes};
use crate::kdtree::bytes::Descriptor;
use crate::model::{Appearance, Cutout, Rendition};
use crate::windows::descriptor::{describe, without_colour};
use crate::windows::selection::{EdgePoint, Selector, Window};

/// Raise this when a change here, in the descriptor or in the trees makes stored windows unfit.
/// A model with another revision has its windows learned again on loading.
pub const REVISION: u32 = 2;

/// Pixels inside the mask from which a window no longer depends much on the background.
const INSIDE: f32 = 4.0;
/// The most of a masked view's windows that lie inside it. The rest lie on its outline.
const INNER_SHARE: f32 = 0.8;
/// Levels per pixel below which an edge point is as likely to be lost in noise as to stand out.
const FAINT_GRADIENT: f32 = 1.5;
const CELL: usize = 2;
const MIN_GRADIENT: f32 = 0.5;

/// The windows of a view. Their `view` is left for the index to fill.
pub fn windows(look: &Appearance, plan: &Plan) -> Vec<(Descriptor, Origin)> {
    let source = look.templates.iter().find(|template| template.grid.scale >= 1.3 * plan.scales[1]);
    let cutout =
        Cutout::from_template(source.unwrap_or(look.finest()), &look.shape, 0.97 * plan.scales[0]);
    let (mut selector, mut learned) = (Selector::default(), Vec::new());
    for (scale, slant, count) in plan.drawings() {
        let rendition = cutout.render(drawing_from_units(scale, slant), INSIDE as usize);
        let mut learn =
            |colours: &Planes, count: usize, on_outline: bool, merit: &dyn Fn(f32) -> f32| {
                let image = Image::from_planes(colours.each_ref());
                let chosen = choose(&mut selector, &image, &rendition.depth, count, merit);
                let mut descriptors = Vec::new();
                vectorised!(simd => describe(simd, &image, &chosen, &mut descriptors));
                learned.extend(descriptors.into_iter().zip(&chosen).map(|(descriptor, window)| {
                    let descriptor =
                        if look.shape.grey { without_colour(descriptor) } else { descriptor };
                    (
                        descriptor,
                        Origin::new(window, &rendition.units_from_grid, [scale, slant], on_outline),
                    )
                }));
                chosen.len()
            };
        if !look.shape.masked {
            learn(&rendition.colours, count, false, &|depth| (depth / INSIDE).min(1.0).powi(2));
            continue;
        }

        let inner =
            learn(&rendition.colours, (count as f32 * INNER_SHARE) as usize, false, &|depth| {
                f32::from(depth >= INSIDE)
            });
        for bright in [false, true] {
            let colours = vectorised!(simd => on_background(simd, &rendition, bright));
            learn(&colours, (count - inner) / 2, true, &|depth| f32::from(depth < INSIDE));
        }
    }
    learned
}

/// The `count` windows that a search is likeliest to take: those that stand out among the others
/// nearby, weighted by the `merit` of their depth in the mask.
fn choose(
    selector: &mut Selector,
    image: &Image,
    depth: &Plane,
    count: usize,
    merit: &dyn Fn(f32) -> f32,
) -> Vec<Window> {
    /// Cells to either side of a point, among which it has to stand out.
    const NEARBY: usize = 2;
    vectorised!(simd => selector.survey(simd, image, 0..image.height(), CELL, MIN_GRADIENT));
    let cell = |point: &EdgePoint| (point.x as usize / CELL, point.y as usize / CELL);
    let [width, height] =
        [image.width(), image.height()].map(|side| side.div_ceil(CELL) + 2 * NEARBY);
    let mut strongest = Plane::new(width, height);
    for point in &selector.points {
        strongest[(cell(point).0 + NEARBY, cell(point).1 + NEARBY)] = point.energy;
    }
    // In place, each cell takes the greatest of those after it: along the rows, then down.
    vectorised!(simd => for (step, rows) in [(1, height), (strongest.stride, height - 2 * NEARBY)] {
        for at in (0..rows * strongest.stride).step_by(LANES) {
            let mut most = load(simd, &strongest.values, at);
            for ahead in 1..=2 * NEARBY {
                most = most.max(load(simd, &strongest.values, at + ahead * step));
            }
            store(most, &mut strongest.values, at);
        }
    });
    let (mut rated, mut kept) = (vec![0; selector.points.len()], 0);
    for (index, point) in selector.points.iter().enumerate() {
        let (x, y) = (point.x as usize, point.y as usize);
        // A fixed jitter spreads the choice along an edge of even strength.
        let jitter = 1.0 - 0.2 / 11.0 * ((x * 7 + y * 13) % 11) as f32;
        let prominence =
            point.energy.sqrt() / (strongest[cell(point)].sqrt() + 2.0 * FAINT_GRADIENT);
        let rating = merit(depth[(x, y)]) * jitter * prominence;
        // Positive floats order as their bits do.
        rated[kept] = u64::from(!rating.to_bits()) << 32 | index as u64;
        kept += usize::from(rating > 0.0);
    }
    if count < kept {
        rated[..kept].select_nth_unstable(count);
    }
    let chosen = rated[..count.min(kept)].iter();
    chosen.map(|&key| selector.window(&selector.points[key as u32 as usize])).collect()
}

/// The object on a neutral background that is clearly darker, or brighter, than it is on average.
#[simd]
fn on_background<S: Simd>(simd: S, rendition: &Rendition, bright: bool) -> Planes {
    let (luma, coverage) = (&rendition.colours[0], &rendition.coverage);
    let vectors = (0..luma.stride * luma.height).step_by(LANES);
    let (mut sum, mut area) = (splat(simd, 0.0), splat(simd, 1e-7));
    for at in vectors.clone() {
        let share = load(simd, &coverage.values, at);
        (sum, area) = (load(simd, &luma.values, at).mul_add(share, sum), area + share);
    }
    let mean = sum.reduce_sum() / area.reduce_sum();
    // Halving the object leaves room for a background twice as bright. Descriptors ignore the gain.
    let (gain, background) = if bright { (0.5, mean.max(20.0)) } else { (1.0, 0.4 * mean) };
    let mut colours = rendition.colours.clone();
    for (plane, background) in colours.iter_mut().zip([background, 0.0, 0.0]) {
        for at in vectors.clone() {
            let above = load(simd, &plane.values, at).mul_add(gain, -background);
            store(
                above.mul_add(load(simd, &coverage.values, at), background),
                &mut plane.values,
                at,
            );
        }
    }
    colours
}
