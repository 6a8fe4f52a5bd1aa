//! Colour as a check on a pose of a plain view.
//!
//! A plain view is all outline, and any flat corner of a scene meets half of that. What gives such
//! a chance match away is the other half, where the colour runs on across the outline. That is not
//! what hiding does: under an occluder, the colour is missing on both sides.

use super::silhouette::Silhouette;
use super::{Point, length};
use crate::geometry::Transform;
use crate::picture::Pixels;
use crate::statistics::median;

/// The colour is read this share of the object's size to either side of the outline, and at least
/// this many pixels, which clears an ordinary blur.
const REACH: (f32, f32) = (0.04, 2.0);
/// A part or a gap that leaves fewer pixels than this to either side is too thin to be read.
const LEAST_REACH: f32 = 1.2;
/// The object's colour extends to this many median deviations, and this share of its brightness.
const TOLERANCE: (f32, f32) = (3.0, 0.012);
/// The log odds that a pose would lose if all of its outline leaked, or all were hidden. Less than
/// `FORGIVEN` is no loss: most true outlines cross a little background of their own colour.
const LEAK_COST: f32 = 30.0;
const HIDING_COST: f32 = 5.0;
const FORGIVEN: f32 = 2.0;

type Rgb = [f32; 3];

/// The log odds that the colours beside its outline take from a pose.
pub fn doubt(scene: &Pixels, view: &Silhouette, scene_from_portrait: &Transform) -> f32 {
    let place = |point: Point| {
        let [x, y] = scene_from_portrait.apply([point.re, point.im]);
        Point::new(x, y)
    };
    let step = |along: Point| place(view.centre + along) - place(view.centre);
    let scale = (length(step(Point::ONE)) * length(step(Point::I))).sqrt();
    let reach = (REACH.0 * view.size).max(REACH.1 / scale);
    let sides: Vec<[Rgb; 2]> = (view.rim.iter())
        .filter(|rim| rim.room * scale >= LEAST_REACH)
        .filter_map(|rim| {
            let offset = rim.normal * reach.min(rim.room);
            Some([read(scene, place(rim.point - offset))?, read(scene, place(rim.point + offset))?])
        })
        .collect();
    if sides.is_empty() {
        return 0.0;
    }
    let colour: Rgb = std::array::from_fn(|c| median(sides.iter().map(|[inner, _]| inner[c])));
    let distance = |other: &Rgb| (0..3).map(|c| (other[c] - colour[c]).abs()).fold(0.0, f32::max);
    let tolerance = TOLERANCE.0 * median(sides.iter().map(|[inner, _]| distance(inner)))
        + TOLERANCE.1 * colour.into_iter().fold(0.0, f32::max);
    let cost = |side: &[Rgb; 2]| match side.each_ref().map(|seen| distance(seen) <= tolerance) {
        [true, true] => LEAK_COST,
        [true, false] => 0.0,
        [false, _] => HIDING_COST,
    };
    (sides.iter().map(cost).sum::<f32>() / view.rim.len() as f32 - FORGIVEN).max(0.0)
}

/// The mean of the four pixels round a point, if they are all in the picture.
fn read(scene: &Pixels, point: Point) -> Option<Rgb> {
    let within = |at: f32, side: usize| (0.0..(side - 1) as f32).contains(&at);
    (within(point.re, scene.width) && within(point.im, scene.height)).then(|| {
        let (x, y) = (point.re as usize, point.im as usize);
        let block = [(x, y), (x + 1, y), (x, y + 1), (x + 1, y + 1)].map(|(x, y)| scene.rgb(x, y));
        std::array::from_fn(|c| block.iter().map(|pixel| pixel[c]).sum::<f32>() / 4.0)
    })
}
