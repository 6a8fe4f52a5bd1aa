//! The windows that stand for a view.
//!
//! A view is drawn at a ladder of sizes, which fills the gaps between a scene's levels and lets
//! small parts of a large instance speak. An object with few views is also drawn at a slant. Near a
//! true outline a window sees some background, so there the view is drawn on a dark and on a bright
//! one. Windows come from the stored template alone, so they can be made again at any time.

use std::f32::consts::{PI, SQRT_2, TAU};
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix2, Rotation2};

use crate::descriptor::joint::{describe, without_colour};
use crate::gallery::{Appearance, Cutout, Rendition};
use crate::geometry::{Point, Transform};
use crate::kdtree::bytes::Descriptor;
use crate::picture::{Image, Plane, Planes};
use crate::simd::*;
use crate::windows::ridge::{Crest, Selector, Window};

/// Raise this when a change here, in the windows or in the descriptor makes stored windows unfit.
/// A model with another revision has its windows learned again on loading.
pub const REVISION: u32 = 1;

/// Windows for one object, shared among its views.
const OBJECT_WINDOWS: f32 = 16_000.0;
/// A view gets at least this many, or more if it has more detail than two pixels per unit.
const VIEW_WINDOWS: f32 = 308.0;
/// The length in pixels of the smallest drawing: a little under that of the smallest instance.
const SMALLEST: f32 = 37.0;
/// The pixels per unit of the largest drawing, for a view with the fewest windows.
const GREATEST: f32 = 1.05;
const SIZES_PER_OCTAVE: f32 = 6.0;
/// Pixels inside the mask from which a window no longer depends much on the background.
const INSIDE: f32 = 4.0;
/// The most of a masked view's windows that lie inside it. The rest lie on its outline.
const INNER_SHARE: f32 = 0.8;
/// Levels per pixel below which a ridge is as likely to be lost in noise as to stand out.
const FAINT_SLOPE: f32 = 1.5;
const CELL: usize = 2;
const LEAST_SLOPE: f32 = 0.5;
const STEPS_PER_UNIT: f32 = 128.0;
const SCALES_PER_OCTAVE: f32 = 24.0;

/// Head-on; then foreshortened as at 45 degrees in 4 directions, at 60 in 6, and at 69 in 9.
pub const SLANTS: usize = 20;

struct Tables {
    /// Each keeps areas.
    slants: [Matrix2<f32>; SLANTS],
    scales: [f32; 256],
    turns: [Point; 256],
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| Tables {
    slants: std::array::from_fn(|slant| {
        let (ratio, direction) = match slant {
            0 => (1.0, 0.0),
            1..=4 => (SQRT_2, (slant - 1) as f32 / 4.0),
            5..=10 => (2.0, (slant - 5) as f32 / 6.0),
            _ => (2.0 * SQRT_2, (slant - 11) as f32 / 9.0),
        };
        let turn = Rotation2::new(PI * direction).into_inner();
        turn * Matrix2::new(1.0 / ratio.sqrt(), 0.0, 0.0, ratio.sqrt()) * turn.transpose()
    }),
    scales: std::array::from_fn(|code| ((code as f32 - 128.0) / SCALES_PER_OCTAVE).exp2()),
    turns: std::array::from_fn(|code| {
        [(code as f32 * TAU / 256.0).cos(), (code as f32 * TAU / 256.0).sin()]
    }),
});

/// Where a learned window came from.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Origin {
    pub view: u32,
    position: [i16; 2],
    /// Indices into the tables.
    turn: u8,
    scale: u8,
    pub slant: u8,
    /// Whether it sees the background.
    pub on_outline: u8,
}

impl Origin {
    pub fn of(self, view: u32) -> Self {
        Self { view, ..self }
    }

    /// In units.
    #[inline(always)]
    pub fn at(&self) -> Point {
        self.position.map(|steps| f32::from(steps) / STEPS_PER_UNIT)
    }

    /// The pose, on a window's level, that puts this window on that one.
    #[inline(always)]
    pub fn pose(&self, window: &Window) -> Transform {
        let tables = &*TABLES;
        let ([c0, s0], [c1, s1], scale) = (
            tables.turns[usize::from(self.turn)],
            window.direction,
            tables.scales[usize::from(self.scale)],
        );
        let (cos, sin) = ((c1 * c0 + s1 * s0) * scale, (s1 * c0 - c1 * s0) * scale);
        let (m, [x, y]) =
            (Matrix2::new(cos, -sin, sin, cos) * tables.slants[usize::from(self.slant)], self.at());
        Transform::affine(
            m,
            [window.at[0] - m.m11 * x - m.m12 * y, window.at[1] - m.m21 * x - m.m22 * y],
        )
    }
}

/// How a view's windows are spent.
#[derive(Clone, Copy, PartialEq)]
pub struct Plan {
    windows: f32,
    /// The least and the greatest pixels per unit.
    pub scales: [f32; 2],
}

impl Plan {
    /// For a view of an object that has `views` of them. It changes only when their number doubles.
    pub fn new(look: &Appearance, views: usize) -> Self {
        let finest = look.finest().grid.scale;
        let least = VIEW_WINDOWS * (finest / 2.0).clamp(1.0, 2.5).powi(2);
        let windows = (OBJECT_WINDOWS / views.next_power_of_two() as f32).max(least);
        let plenty = windows / VIEW_WINDOWS;
        let smallest =
            (SMALLEST * plenty.powf(-0.15).max(0.75) / look.shape.length()).min(0.78 * finest);
        let greatest = (GREATEST * plenty.sqrt()).min(2.8).max(1.3 * smallest).min(1.03 * finest);
        Self { windows, scales: [smallest, greatest] }
    }

    /// Each drawing's scale code, slant and number of windows.
    fn drawings(&self) -> Vec<(u8, u8, usize)> {
        let [first, last] =
            self.scales.map(|scale| (scale.log2() * SCALES_PER_OCTAVE + 128.0).round() as u8);
        let ladder = (first..=last).step_by((SCALES_PER_OCTAVE / SIZES_PER_OCTAVE) as usize);
        let slants = [(1400.0, 5), (4000.0, 11), (12_000.0, SLANTS)]
            .iter()
            .rfind(|tier| self.windows >= tier.0)
            .map_or(1, |tier| tier.1);
        let mut drawings = Vec::new();
        for code in ladder {
            let scale = TABLES.scales[usize::from(code)];
            drawings.push((code, 0, scale));
            // Two neighbouring sizes cover every scale of a scene. Slants take one or two such pairs.
            let rungs_down =
                ((self.scales[1].min(1.9) / scale).log2() * SIZES_PER_OCTAVE).floor() as i32;
            let slanted = match rungs_down {
                0 | 1 if slants > 5 => slants,
                4 | 5 => slants.min(11),
                _ => 0,
            };
            drawings.extend((1..slanted as u8).map(|slant| (code, slant, 0.6 * scale)));
        }
        let total: f32 = drawings.iter().map(|&(_, _, weight)| weight).sum();
        drawings
            .into_iter()
            .map(|(code, slant, weight)| (code, slant, (self.windows * weight / total) as usize))
            .collect()
    }
}

/// The windows of a view. Their `view` is left for the index to fill.
pub fn windows(look: &Appearance, plan: &Plan) -> Vec<(Descriptor, Origin)> {
    let source = look.templates.iter().find(|template| template.grid.scale >= 1.3 * plan.scales[1]);
    let cutout =
        Cutout::from_template(source.unwrap_or(look.finest()), &look.shape, 0.97 * plan.scales[0]);
    let (mut selector, mut learned) = (Selector::default(), Vec::new());
    for (scale, slant, count) in plan.drawings() {
        let rendition = cutout.render(
            TABLES.slants[usize::from(slant)] * TABLES.scales[usize::from(scale)],
            INSIDE as usize,
        );
        let mut learn = |colours: &Planes,
                         count: usize,
                         on_outline: bool,
                         merit: &dyn Fn(f32) -> f32| {
            let image = Image::from_planes(colours.each_ref());
            let chosen = choose(&mut selector, &image, &rendition.depth, count, merit);
            let mut descriptors = Vec::new();
            vectorised!(simd => describe(simd, &image, &chosen, &mut descriptors));
            learned.extend(descriptors.into_iter().zip(&chosen).map(|(descriptor, window)| {
                let position = rendition
                    .units_from_grid
                    .apply(window.at)
                    .map(|at| (at * STEPS_PER_UNIT).round() as i16);
                let turn = (window.direction[1].atan2(window.direction[0]) * 256.0 / TAU).round()
                    as i32 as u8;
                let descriptor =
                    if look.shape.is_grey() { without_colour(descriptor) } else { descriptor };
                (
                    descriptor,
                    Origin { view: 0, position, turn, scale, slant, on_outline: on_outline.into() },
                )
            }));
            chosen.len()
        };
        if !look.shape.is_masked() {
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
    /// Cells to either side of a crest, among which it has to stand out.
    const NEARBY: usize = 2;
    vectorised!(simd => selector.survey(simd, image, 0..image.height(), CELL, LEAST_SLOPE));
    let cell = |crest: &Crest| (crest.x as usize / CELL, crest.y as usize / CELL);
    let [width, height] =
        [image.width(), image.height()].map(|side| side.div_ceil(CELL) + 2 * NEARBY);
    let mut strongest = Plane::new(width, height);
    for crest in &selector.crests {
        strongest[(cell(crest).0 + NEARBY, cell(crest).1 + NEARBY)] = crest.energy;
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
    let (mut rated, mut kept) = (vec![0; selector.crests.len()], 0);
    for (index, crest) in selector.crests.iter().enumerate() {
        let (x, y) = (crest.x as usize, crest.y as usize);
        // A fixed jitter spreads the choice along an edge of even strength.
        let jitter = 1.0 - 0.2 / 11.0 * ((x * 7 + y * 13) % 11) as f32;
        let prominence = crest.energy.sqrt() / (strongest[cell(crest)].sqrt() + 2.0 * FAINT_SLOPE);
        let rating = merit(depth[(x, y)]) * jitter * prominence;
        // Positive floats order as their bits do.
        rated[kept] = u64::from(!rating.to_bits()) << 32 | index as u64;
        kept += usize::from(rating > 0.0);
    }
    if count < kept {
        rated[..kept].select_nth_unstable(count);
    }
    let chosen = rated[..count.min(kept)].iter();
    chosen.map(|&key| selector.window(&selector.crests[key as u32 as usize])).collect()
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
