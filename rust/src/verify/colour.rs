//! Colour as evidence for or against a pose of a plain view.
//!
//! A plain view is all outline, and edges alone judge that badly: a busy background has edges all
//! round it, and any flat corner meets half of it. Colour does better. Where an object is, one
//! colour fills the outline and ends there. On a chance match it leaks across, which is not what
//! hiding does: under an occluder, the colour is missing on both sides.

use crate::base::statistics::median;
use crate::geometry::complex::Point;
use crate::geometry::{self, Transform};
use crate::image::Pixels;
use crate::model::Appearance;

/// The colour is read this share of the object's size to either side of the outline, and at least
/// this many pixels, which clears an ordinary blur.
const REACH: (f32, f32) = (0.035, 1.8);
/// A part or a gap that leaves fewer pixels than this to either side is too thin to be read.
const MIN_REACH: f32 = 1.2;
/// The object's colour extends to this many median deviations, and this share of its brightness.
const TOLERANCE: (f32, f32) = (3.0, 0.012);
/// The log odds lost if the whole outline leaks, and those forgiven: most true outlines cross a
/// little background of their own colour.
const LEAK_COST: f32 = 25.0;
const FORGIVEN: f32 = 1.5;
/// The share of the outline beyond the border, at which what is left is any edge or corner.
const UNSEEN: [f32; 2] = [0.55, 0.85];
/// The log odds gained at best. Each range below takes them from nothing to all.
const MAX_GAINED: f32 = 11.0;
/// The share of the outline at which the colour ends. Chance matches gather at a half.
const ENDING: [f32; 2] = [0.54, 0.88];
/// The median step across the outline, in tolerances.
const CONTRAST: [f32; 2] = [1.0, 2.4];
/// The spread of the colours outside, in tolerances. On a ground of one colour the edges have
/// spoken already, and the shape may be only a hole in another.
const BUSYNESS: [f32; 2] = [0.05, 0.9];
/// The object's size in pixels: within the reach, a small blob has every shape.
const SIZE: [f32; 2] = [12.0, 26.0];
/// So has a larger one, if it may be stretched.
const ANISOTROPY: [f32; 2] = [0.2, 0.03];

type Rgb = [f32; 3];

/// The log odds that colour adds to a pose from a view's units. Nothing, unless the view is plain.
pub fn log_odds(scene: &Pixels, look: &Appearance, pose: &Transform) -> f32 {
    let Some(view) = look.silhouette() else { return 0.0 };
    let scene_from_portrait = *pose * look.finest().grid_from_units().inverse();
    let scale = pose.scale() / look.finest().grid.scale;
    let read = |point: Point| read(scene, scene_from_portrait.apply([point.re, point.im]));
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
    let gained = MAX_GAINED
        * ramp(share([true, false]), ENDING)
        * ramp(contrast, CONTRAST)
        * ramp(busyness / tolerance, BUSYNESS)
        * ramp(view.size * scale, SIZE)
        * ramp(geometry::length(pose.anisotropy()), ANISOTROPY);
    let unseen = view.rim.iter().filter(|rim| read(rim.point).is_none()).count();
    gained
        - (LEAK_COST * share([true, true]) - FORGIVEN).max(0.0)
        - MAX_GAINED * ramp(unseen as f32 / view.rim.len() as f32, UNSEEN)
}

/// The median colour of one side of the outline, and the median distance from it.
fn typical(sides: &[[Rgb; 2]], side: usize) -> (Rgb, f32) {
    let colour = std::array::from_fn(|c| median(sides.iter().map(|pair| pair[side][c])));
    (colour, median(sides.iter().map(|pair| apart(&pair[side], &colour))))
}

fn apart(a: &Rgb, b: &Rgb) -> f32 {
    (0..3).map(|c| (a[c] - b[c]).abs()).fold(0.0, f32::max)
}

/// The sum of colour's log odds and a judge's. A judge reads edges, and is harshest on just the
/// busy grounds where colour is surest, so its worst doubts count for less there.
pub fn with_judge(colour: f32, judged: f32) -> f32 {
    const HARSH: f32 = -3.0;
    const DISCOUNT: f32 = 0.7;
    colour + judged + DISCOUNT * ramp(colour, [0.0, MAX_GAINED]) * (HARSH - judged).max(0.0)
}

/// 0 at the first of the range, and 1 at the second. Not a number counts as 0.
fn ramp(value: f32, [from, to]: [f32; 2]) -> f32 {
    let rise = (value - from) / (to - from);
    if rise > 0.0 { rise.min(1.0) } else { 0.0 }
}

/// The mean of the four pixels round a point, if they are all in the picture.
fn read(scene: &Pixels, [x, y]: [f32; 2]) -> Option<Rgb> {
    let within = |at: f32, side: usize| (0.0..(side - 1) as f32).contains(&at);
    (within(x, scene.width) && within(y, scene.height)).then(|| {
        let (x, y) = (x as usize, y as usize);
        let block = [(x, y), (x + 1, y), (x, y + 1), (x + 1, y + 1)].map(|(x, y)| scene.rgb(x, y));
        std::array::from_fn(|c| block.iter().map(|pixel| pixel[c]).sum::<f32>() / 4.0)
    })
}
