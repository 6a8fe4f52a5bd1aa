//! Colour as evidence for or against a pose of a plain view.
//!
//! A plain view is all outline, and edges alone test that badly: a busy background has edges all
//! round it, and any flat corner meets half of it. Colour does better. Where an object is, one
//! colour fills the outline and ends there. On a chance match it leaks across, which is not what
//! hiding does: under an occluder, the colour is missing on both sides.

use crate::base::statistics::median;
use crate::geometry::Transform;
use crate::geometry::complex::Point;
use crate::model::Appearance;
use crate::search::Search;

/// The colour is read this share of the object's size to either side of the outline, and at least
/// this many pixels, which clears an ordinary blur.
const REACH: (f32, f32) = (0.035, 1.8);
/// A part or a gap that leaves fewer pixels than this to either side is too thin to be read.
const MIN_REACH: f32 = 1.2;
/// The object's colour extends to this many median deviations, and this share of its brightness.
const TOLERANCE: (f32, f32) = (3.0, 0.012);

// The evidence is the product of five ramps, each of which rises from 0 to 1 over its range here.

/// The share of the outline at which the colour ends. Chance matches gather at a half.
const ENDING: [f32; 2] = [0.54, 0.88];
/// The median step across the outline, in tolerances.
const CONTRAST: [f32; 2] = [1.0, 2.4];
/// The spread of the colours outside, in tolerances. On a ground of one colour the edges have
/// spoken already, and the shape may be only a hole in another.
const BUSYNESS: [f32; 2] = [0.05, 0.9];
/// The object's size in pixels: within the reach, a small blob has every shape.
const SIZE: [f32; 2] = [12.0, 26.0];
/// The anisotropy of the pose: a blob of any size has every shape, if it may be stretched.
const ANISOTROPY: [f32; 2] = [0.2, 0.03];

/// By how many stops the exposures of a view and a scene commonly differ.
pub const USUAL_STOPS: f32 = 0.8;

type Rgb = [f32; 3];

features! {
    /// All are 0 unless the view is plain.
    Coloured {
        plain,
        /// The shares of the outline at which the colour ends, across which it leaks, and which lie
        /// beyond the picture's border.
        colour_ends,
        colour_leaks,
        outline_unseen,
        /// From 0 to 1: whether it ends nearly all round, sharply, and on a ground where that is telling.
        colour_evidence,
        /// The stops between the view's lightness and the instance's that no exposure explains.
        lightness_gap,
    }
}

/// The features of a view at a pose.
pub fn coloured(search: &Search, look: &Appearance, pose: &Transform) -> Coloured {
    let (scene, white) = (search.pixels, search.scene.pyramid.white);
    let Some(view) = look.silhouette() else { return Coloured::default() };
    let scene_from_portrait = *pose * look.finest().grid_from_units().inverse();
    let scale = pose.scale() / look.finest().grid.scale;
    let in_scene = |point: Point| scene_from_portrait.apply([point.re, point.im]);
    let read = |point: Point| scene.mean_around(in_scene(point));
    let reach = (REACH.0 * view.size).max(REACH.1 / scale);
    let sides: Vec<[Rgb; 2]> = (view.rim.iter())
        .filter(|rim| rim.room * scale >= MIN_REACH)
        .filter_map(|rim| {
            let offset = rim.normal * reach.min(rim.room);
            Some([read(rim.point - offset)?, read(rim.point + offset)?])
        })
        .collect();
    let [(colour, spread), (_, busyness)] = [0, 1].map(|side| typical(&sides, side));
    let distance = |other: &Rgb| apart(other, &colour);
    let tolerance = TOLERANCE.0 * spread + TOLERANCE.1 * colour.into_iter().fold(1e-20, f32::max);
    let share = |pattern: [bool; 2]| {
        let has_colour = |side: &[Rgb; 2]| side.each_ref().map(|seen| distance(seen) <= tolerance);
        sides.iter().filter(|side| has_colour(side) == pattern).count() as f32
            / view.rim.len() as f32
    };
    let contrast = median(sides.iter().map(|[_, outer]| distance(outer))) / tolerance;
    let evidence = ramp(share([true, false]), ENDING)
        * ramp(contrast, CONTRAST)
        * ramp(busyness / tolerance, BUSYNESS)
        * ramp(view.size * scale, SIZE)
        * ramp(pose.foreshortening(), ANISOTROPY);
    let unseen = view.rim.iter().filter(|rim| !scene.surrounds(in_scene(rim.point))).count();
    // The picture may be exposed as the view was, or be the same but for a gain.
    let lightness = colour.into_iter().fold(0.0, f32::max);
    let gaps = [scene.full_scale(), white]
        .map(|white| stops_apart(lightness / white, look.shape.lightness));
    Coloured {
        plain: 1.0,
        colour_ends: share([true, false]),
        colour_leaks: share([true, true]),
        outline_unseen: unseen as f32 / view.rim.len() as f32,
        colour_evidence: evidence,
        lightness_gap: (gaps[0].min(gaps[1]) - USUAL_STOPS).max(0.0),
    }
}

/// Between two lightnesses, each a share of its picture's white.
pub fn stops_apart(a: f32, b: f32) -> f32 {
    /// Lightness below this is all as black.
    const BLACK: f32 = 0.04;
    ((a + BLACK) / (b + BLACK)).log2().abs()
}

/// The median colour of one side of the outline, and the median distance from it.
fn typical(sides: &[[Rgb; 2]], side: usize) -> (Rgb, f32) {
    let colour = std::array::from_fn(|c| median(sides.iter().map(|pair| pair[side][c])));
    (colour, median(sides.iter().map(|pair| apart(&pair[side], &colour))))
}

fn apart(a: &Rgb, b: &Rgb) -> f32 {
    (0..3).map(|c| (a[c] - b[c]).abs()).fold(0.0, f32::max)
}

/// 0 at the first of the range, and 1 at the second. Not a number counts as 0.
fn ramp(value: f32, [from, to]: [f32; 2]) -> f32 {
    let rise = (value - from) / (to - from);
    if rise > 0.0 { rise.min(1.0) } else { 0.0 }
}
