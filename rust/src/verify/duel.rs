//! Telling two look-alikes apart by the few pixels in which they differ.
//!
//! A small marking hardly moves a score over the whole object. Here both views are laid over the
//! scene and fitted to its light. Wherever they differ by more than noise and misalignment explain,
//! the scene votes for the one that it matches, or abstains if it matches neither.

use crate::gallery::{Appearance, Cutout};
use crate::geometry::{Transform, distance};
use crate::picture::{Plane, Planes};
use crate::pipeline::Scene;
use crate::statistics::median;

/// Pixels per unit beyond which more detail is not worth its time.
const FINEST: f32 = 4.0;
/// Pixels by which two aligned views may still be apart.
const PLAY: f32 = 0.35;
/// Units by which a marking on a solid may have moved, when it is seen between two views.
const DRIFT: usize = 3;
/// A pixel votes for a view whose squared error is under this share of the other's.
const CLEARLY_NEARER: f32 = 0.4;
/// Where more pixels than this differ, a sample of them votes.
const MOST_VOTERS: usize = 80;
/// Views whose boxes differ by less than this many units have one outline.
const SAME_EXTENT: f32 = 0.3;
/// Views that differ in less than this share are twins, and alike unless the scene decides.
const TWINS: f32 = 0.06;
/// The coverage from which a pixel is free of background.
const SURELY: f32 = 0.97;
/// A difference counts from this many standard deviations.
const SIGNIFICANT: f32 = 3.5;
/// Fewer votes than this, in square units, are no marking.
const LEAST_MARKING: f32 = 1.5;
/// Views that need tints further apart than this differ in colour.
const SAME_TINT: f32 = 0.025;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    First,
    Second,
    /// Nothing in sight tells them apart.
    Alike,
    /// They differ, but these pixels do not favour either.
    Unclear,
}

type Colour = [f32; 3];

struct Pixel {
    at: [usize; 2],
    /// The one view that covers it, where their outlines differ.
    only: Option<usize>,
    views: [Colour; 2],
    scene: Colour,
    /// The scene's squared gradient, or that which both views have.
    steepness: f32,
}

/// A view's colours and coverage on the duel's grid.
pub type Drawn = (Planes, Plane);

/// `holder` keeps the first view as it is drawn, for its next duel in the same pose.
pub fn duel(
    scene: &Scene,
    pair: [(&Appearance, &Transform); 2],
    holder: &mut Option<Drawn>,
) -> Verdict {
    let (look, pose) = pair[0];
    let scale = look
        .resolved(pose.scale())
        .filter(|t| t.grid.scale <= FINEST)
        .last()
        .unwrap_or(look.base())
        .grid
        .scale
        .min(pose.scale());
    // Twins with one outline take one pose: two alignments would differ more than they do.
    let [ours, theirs] = pair.map(|(look, _)| look.shape.extent());
    let is_twin = distance(ours, theirs) < SAME_EXTENT
        && [[20.0, 0.0], [-20.0, 0.0]]
            .into_iter()
            .all(|at| distance(pose.apply(at), pair[1].1.apply(at)) < DRIFT as f32 * pose.scale());
    let pair = if is_twin { [pair[0], (pair[1].0, pose)] } else { pair };
    let mut pixels = overlay(scene, pair, scale, holder);
    let shared = pixels.partition_point(|pixel| pixel.only.is_none());
    if shared == 0 {
        return Verdict::Unclear;
    }
    if !scene.in_colour || pair.iter().any(|(look, _)| look.shape.is_grey()) {
        for pixel in &mut pixels {
            pixel
                .views
                .iter_mut()
                .chain([&mut pixel.scene])
                .for_each(|colour| colour[1..].fill(0.0));
        }
    }
    let tints = [0, 1].map(|view| relight(&mut pixels, shared, view));
    let (pixels, lone) = pixels.split_at(shared);
    let variance =
        median(pixels.iter().map(|p| gap(p.views[0], p.scene).min(gap(p.views[1], p.scene)))) + 1.0;
    let differs = |pixel: &&Pixel| {
        let play = (PLAY / 2.0).powi(2) * pixel.steepness;
        gap(pixel.views[0], pixel.views[1]) > SIGNIFICANT.powi(2) * (variance + play)
    };
    let differing: Vec<&Pixel> = pixels.iter().filter(differs).collect();
    let stride = differing.len().div_ceil(MOST_VOTERS).max(1);
    let tally = |vote: &dyn Fn(&Pixel) -> Option<usize>| {
        let mut votes = [0.0; 2];
        for view in differing.iter().step_by(stride).filter_map(|pixel| vote(pixel)) {
            votes[view] += stride as f32 / (scale * scale);
        }
        votes
    };
    let leader = |votes: [f32; 2], ratio: f32| {
        (0..2).find(|&view| votes[view] > ratio * votes[1 - view] + LEAST_MARKING)
    };
    // A marking that has drifted is found by looking round. A fine one is found only in its place.
    let (around, least) = (Around::new(pixels, scale), SIGNIFICANT.powi(2) * variance);
    let drifting = tally(&|pixel| around.vote(pixel, least));
    let in_place = tally(&|pixel| {
        let errors = pixel.views.map(|view| gap(view, pixel.scene));
        (0..2).find(|&view| errors[view] < CLEARLY_NEARER * errors[1 - view])
    });
    let same_tint = distance(tints[0], tints[1]) < SAME_TINT;
    let are_twins = (differing.len() as f32) < TWINS * pixels.len() as f32;
    let alike = same_tint && (are_twins || in_place[0] + in_place[1] < 4.0 * LEAST_MARKING);
    // Where a drifted marking is not, the scene has the other view's colour.
    let undisputed = |&view: &usize| drifting[1 - view] < drifting[view] + LEAST_MARKING;
    let by_outline = || leader(outline_votes(lone, least, scale), 3.0).filter(|_| alike);
    match leader(drifting, 2.0).or(leader(in_place, 3.0).filter(undisputed)).or_else(by_outline) {
        Some(0) => Verdict::First,
        Some(_) => Verdict::Second,
        None if alike => Verdict::Alike,
        None => Verdict::Unclear,
    }
}

/// A hole, a notch or a tab: the scene either has the colour of the view that covers it, or not.
fn outline_votes(lone: &[Pixel], least: f32, scale: f32) -> [f32; 2] {
    let mut votes = [0.0; 2];
    for (pixel, view) in lone.iter().filter_map(|pixel| Some((pixel, pixel.only?))) {
        let is_there = gap(pixel.views[view], pixel.scene) < least;
        votes[if is_there { view } else { 1 - view }] += 1.0 / (scale * scale);
    }
    votes
}

/// The pixels by place, to look for a colour near where a view has it.
struct Around<'a> {
    grid: Vec<Option<&'a Pixel>>,
    width: usize,
    /// Pixels per unit, rounded.
    step: usize,
}

impl<'a> Around<'a> {
    fn new(pixels: &'a [Pixel], scale: f32) -> Self {
        let step = (scale.round() as usize).max(1);
        // A margin to the right keeps one row's neighbours from wrapping into the next.
        let width = pixels.iter().fold(0, |most, pixel| pixel.at[0].max(most)) + 1 + DRIFT * step;
        let mut grid = vec![None; width * pixels.last().map_or(0, |pixel| pixel.at[1] + 1)];
        pixels.iter().for_each(|pixel| grid[pixel.at[1] * width + pixel.at[0]] = Some(pixel));
        Self { grid, width, step }
    }

    /// The least `error` within [`DRIFT`] of a pixel, and where.
    fn best(&self, centre: &'a Pixel, error: impl Fn(&Pixel) -> f32) -> (f32, &'a Pixel) {
        let corner = (centre.at[1] * self.width + centre.at[0])
            .wrapping_sub(DRIFT * self.step * (self.width + 1));
        let offsets =
            (0..=2 * DRIFT).flat_map(|y| (0..=2 * DRIFT).map(move |x| y * self.width + x));
        offsets
            .filter_map(|offset| *self.grid.get(corner.wrapping_add(offset * self.step))?)
            .map(|pixel| (error(pixel), pixel))
            .fold((f32::MAX, centre), |a, b| if b.0 < a.0 { b } else { a })
    }

    /// The view whose colour at this pixel is near in the scene, if the other's is missing, or if
    /// the other has nothing near to explain it.
    fn vote(&self, pixel: &'a Pixel, least: f32) -> Option<usize> {
        let found = pixel.views.map(|view| self.best(pixel, |near| gap(view, near.scene)));
        let wins = |view: usize| {
            let (error, seen) = found[view];
            let unexplained = self.best(seen, |near| gap(near.views[1 - view], seen.scene)).0;
            let against = unexplained.max(found[1 - view].0);
            against > least && error < CLEARLY_NEARER * against
        };
        match [wins(0), wins(1)] {
            [true, false] => Some(0),
            [false, true] => Some(1),
            _ => None,
        }
    }
}

/// The pixels, at `scale` per unit of the first view, that lie in the picture: first those well
/// inside both views, row by row, then those well inside one and well outside the other.
fn overlay(
    scene: &Scene,
    pair: [(&Appearance, &Transform); 2],
    scale: f32,
    holder: &mut Option<Drawn>,
) -> Vec<Pixel> {
    let (look, pose) = pair[0];
    let size = look.shape.extent().map(|side| (side * scale) as usize + 2);
    let scene_from_grid = *pose
        * Transform::scale_then_shift(scale, size.map(|side| (side - 1) as f32 / 2.0)).inverse();
    let mut seen = Planes::default();
    scene.pyramid.render(&scene_from_grid, size, &mut seen);
    let draw = |(look, pose): (&Appearance, &Transform)| {
        let template = look
            .templates
            .iter()
            .find(|template| template.grid.scale >= 0.95 * scale)
            .unwrap_or(look.finest());
        let units_from_grid = pose.inverse() * scene_from_grid;
        let coarsest = units_from_grid.scale().recip().max(0.1);
        Cutout::from_template(template, &look.shape, coarsest).draw(&units_from_grid, size)
    };
    let views = [&*holder.get_or_insert_with(|| draw(pair[0])), &draw(pair[1])];
    let (first, first_from_grid) =
        (&scene.pyramid.levels[0], scene.pyramid.level_from_picture(0) * scene_from_grid);
    let in_frame = |x: usize, y: usize| {
        let [u, v] = first_from_grid.apply([x as f32, y as f32]);
        (0.0..first.width() as f32).contains(&u) && (0.0..first.height() as f32).contains(&v)
    };
    let places = (1..size[1] - 1).flat_map(|y| (1..size[0] - 1).map(move |x| (x, y)));
    let cover = |(x, y)| match views.each_ref().map(|(_, coverage)| coverage[(x, y)]) {
        [first, second] if first.min(second) > SURELY => Some((x, y, None)),
        [first, second] if (first - second).abs() > SURELY => {
            Some((x, y, Some(usize::from(second > first))))
        }
        _ => None,
    };
    let inside = places.filter_map(cover).filter(|&(x, y, _)| in_frame(x, y));
    let colour = |planes: &Planes, x, y| planes.each_ref().map(|plane| plane[(x, y)]);
    let steepness = |planes: &Planes, x: usize, y: usize| {
        let across = gap(colour(planes, x + 1, y), colour(planes, x - 1, y));
        (across + gap(colour(planes, x, y + 1), colour(planes, x, y - 1))) / 4.0
    };
    let (mut shared, lone): (Vec<_>, Vec<_>) = inside
        .map(|(x, y, only)| Pixel {
            at: [x, y],
            only,
            views: views.each_ref().map(|(colours, _)| colour(colours, x, y)),
            scene: colour(&seen, x, y),
            steepness: steepness(&seen, x, y).max(steepness(&views[0].0, x, y).min(steepness(
                &views[1].0,
                x,
                y,
            ))),
        })
        .partition(|pixel| pixel.only.is_none());
    shared.extend(lone);
    shared
}

/// Fits one view to the scene's light, robustly: a gain and an offset in luma, and a tint in
/// proportion to it. Only the first `shared` pixels decide. Returns the tint.
fn relight(pixels: &mut [Pixel], shared: usize, view: usize) -> [f32; 2] {
    let (mut gain, mut offset, mut tint, mut spread) = (1.0, 0.0, [0.0; 2], f32::MAX);
    let lit = |[luma, red, yellow]: Colour, gain: f32, offset: f32, tint: [f32; 2]| {
        let luma = gain * luma + offset;
        [luma, gain * red + tint[0] * luma, gain * yellow + tint[1] * luma]
    };
    let sample = || pixels[..shared].iter().step_by(shared.div_ceil(500));
    for _ in 0..3 {
        let mut sums = [1e-6; 9];
        for pixel in sample() {
            let ([a, red, yellow], [b, their_red, their_yellow]) = (pixel.views[view], pixel.scene);
            let weight =
                1.0 / (1.0 + gap(lit(pixel.views[view], gain, offset, tint), pixel.scene) / spread);
            let terms = [1.0, a, b, a * a, a * b, red, yellow, their_red, their_yellow];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
        }
        let [_, a, b, aa, ab, red, yellow, their_red, their_yellow] = sums.map(|sum| sum / sums[0]);
        // On a plain object, where the offset is not determined, it stays near 0.
        gain = (ab - 0.9 * a * b + 1.0) / (aa - 0.9 * a * a + 1.0);
        offset = b - gain * a;
        tint = [their_red - gain * red, their_yellow - gain * yellow]
            .map(|excess| excess / (b + 10.0));
        spread =
            2.0 * median(
                sample().map(|pixel| gap(lit(pixel.views[view], gain, offset, tint), pixel.scene)),
            ) + 1.0;
    }
    pixels
        .iter_mut()
        .for_each(|pixel| pixel.views[view] = lit(pixel.views[view], gain, offset, tint));
    tint
}

/// The squared distance between two colours.
fn gap(a: Colour, b: Colour) -> f32 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) + (a[2] - b[2]).powi(2)
}
