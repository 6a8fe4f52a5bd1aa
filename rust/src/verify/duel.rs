//! Telling two look-alikes apart by the few pixels in which they differ.
//!
//! A small marking hardly moves a score over the whole object. Here both views are laid over the
//! scene and fitted to its light. Wherever they differ by more than noise and misalignment explain,
//! the scene votes for the one that it matches, or abstains if it matches neither.

use crate::gallery::{Appearance, Cutout};
use crate::geometry::Transform;
use crate::picture::Planes;
use crate::pipeline::Scene;

/// Pixels per unit beyond which more detail is not worth its time.
const FINEST: f32 = 4.0;
/// Pixels by which two aligned views may still be apart.
const PLAY: f32 = 0.35;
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
    views: [Colour; 2],
    scene: Colour,
    /// The scene's squared gradient.
    steepness: f32,
}

pub fn duel(scene: &Scene, pair: [(&Appearance, &Transform); 2]) -> Verdict {
    let (look, pose) = pair[0];
    let scale = look
        .resolved(pose.scale())
        .filter(|t| t.grid.scale <= FINEST)
        .last()
        .unwrap_or(look.base())
        .grid
        .scale
        .min(pose.scale());
    let mut pixels = overlay(scene, pair, scale);
    if pixels.is_empty() {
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
    let tints = [0, 1].map(|view| relight(&mut pixels, view));
    let variance =
        median(pixels.iter().map(|p| gap(p.views[0], p.scene).min(gap(p.views[1], p.scene)))) + 1.0;
    let mut votes = [0.0; 2];
    for Pixel { views, scene, steepness } in &pixels {
        let (apart, errors) = (gap(views[0], views[1]), views.map(|view| gap(view, *scene)));
        let nearer = usize::from(errors[1] < errors[0]);
        if apart > SIGNIFICANT.powi(2) * (variance + (PLAY / 2.0).powi(2) * steepness)
            && errors[nearer] < 0.4 * errors[1 - nearer]
        {
            votes[nearer] += 1.0 / (scale * scale);
        }
    }
    let same_tint = crate::geometry::distance(tints[0], tints[1]) < SAME_TINT;
    match votes {
        [first, second] if first > 3.0 * second + LEAST_MARKING => Verdict::First,
        [first, second] if second > 3.0 * first + LEAST_MARKING => Verdict::Second,
        [first, second] if first + second < 4.0 * LEAST_MARKING && same_tint => Verdict::Alike,
        _ => Verdict::Unclear,
    }
}

/// The pixels, at `scale` per unit of the first view, that lie well inside both and in the picture.
fn overlay(scene: &Scene, pair: [(&Appearance, &Transform); 2], scale: f32) -> Vec<Pixel> {
    let (look, pose) = pair[0];
    let size = look.shape.extent().map(|side| (side * scale) as usize + 2);
    let scene_from_grid = *pose
        * Transform::scale_then_shift(scale, size.map(|side| (side - 1) as f32 / 2.0)).inverse();
    let mut seen = Planes::default();
    scene.pyramid.render(&scene_from_grid, size, &mut seen);
    let views = pair.map(|(look, pose)| {
        let template = look
            .templates
            .iter()
            .find(|template| template.grid.scale >= 0.95 * scale)
            .unwrap_or(look.finest());
        Cutout::from_template(template, &look.shape).draw(&(pose.inverse() * scene_from_grid), size)
    });
    let (first, first_from_grid) =
        (&scene.pyramid.levels[0], scene.pyramid.level_from_picture(0) * scene_from_grid);
    let in_frame = |x: usize, y: usize| {
        let [u, v] = first_from_grid.apply([x as f32, y as f32]);
        (0.0..first.width() as f32).contains(&u) && (0.0..first.height() as f32).contains(&v)
    };
    let places = (1..size[1] - 1).flat_map(|y| (1..size[0] - 1).map(move |x| (x, y)));
    let inside = places.filter(|&(x, y)| {
        views.iter().all(|(_, coverage)| coverage[(x, y)] > 0.97) && in_frame(x, y)
    });
    let colour = |planes: &Planes, x, y| planes.each_ref().map(|plane| plane[(x, y)]);
    inside
        .map(|(x, y)| Pixel {
            views: views.each_ref().map(|(colours, _)| colour(colours, x, y)),
            scene: colour(&seen, x, y),
            steepness: (gap(colour(&seen, x + 1, y), colour(&seen, x - 1, y))
                + gap(colour(&seen, x, y + 1), colour(&seen, x, y - 1)))
                / 4.0,
        })
        .collect()
}

/// Fits one view to the scene's light, robustly: a gain and an offset in luma, and a tint in
/// proportion to it. Returns the tint.
fn relight(pixels: &mut [Pixel], view: usize) -> [f32; 2] {
    let (mut gain, mut offset, mut tint, mut spread) = (1.0, 0.0, [0.0; 2], f32::MAX);
    let lit = |[luma, red, yellow]: Colour, gain: f32, offset: f32, tint: [f32; 2]| {
        let luma = gain * luma + offset;
        [luma, gain * red + tint[0] * luma, gain * yellow + tint[1] * luma]
    };
    let sample = || pixels.iter().step_by(pixels.len().div_ceil(500));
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

fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values: Vec<f32> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f32::total_cmp).1
}
