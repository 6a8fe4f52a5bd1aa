//! The small pictures that the network reads, cut from a scene or from a view.
//!
//! A crop's own coordinates run from -1 to 1. Its colours are unknown outside the scene or the view's
//! mask. `training/network/crops.py` frames its crops alike.

use nalgebra::{Matrix2, Vector2};

use crate::base::simd::*;
use crate::base::statistics::median;
use crate::geometry::{Point, Transform, floor};
use crate::image::{Pyramid, rgb};
use crate::model::{Appearance, Template};
use crate::network::{CHANNELS, Map, SIDE};

/// Half a crop's side, in standard deviations of the object's area. It leaves room for a poor pose.
pub const REACH: f32 = 2.6;
/// Pyramids and templates are blurred, so they are read this much finer than the crop's pixels.
const OVERSAMPLING: f32 = 1.5;
/// A view is never darkened by more than this, as its file may use only a part of its range.
const MIN_GAIN: f32 = 0.15;

/// The centre and the covariance of weighted points.
fn moments(points: impl Iterator<Item = (Point, f32)>) -> (Vector2<f32>, Matrix2<f32>) {
    let (mut total, mut sum, mut squares) = (1e-6, Vector2::zeros(), Matrix2::zeros());
    for (point, weight) in points {
        let point = Vector2::from(point);
        total += weight;
        sum += point * weight;
        squares += point * point.transpose() * weight;
    }
    let centre = sum / total;
    (centre, squares / total - centre * centre.transpose())
}

/// The square root of a symmetric, positive definite matrix, by Cayley and Hamilton's theorem.
fn root(matrix: Matrix2<f32>) -> Matrix2<f32> {
    let mean = matrix.determinant().sqrt();
    (matrix + Matrix2::identity() * mean) / (matrix.trace() + 2.0 * mean).sqrt()
}

/// From a view's crop to its units. The crop follows half of the view's elongation, so that a
/// bottle gets more than a few cells and still looks long. And to its units from the frame in which it
/// has a standard deviation of 1.
pub fn frames(look: &Appearance) -> (Transform, Transform) {
    let template = look.base();
    let inside = template.colours().filter(|(_, _, colour)| colour[0] > 0.0);
    let (centre, spread) = moments(inside.map(|(x, y, _)| ([x as f32, y as f32], 1.0)));
    let spread = spread + Matrix2::identity() * 0.5;
    let linear = root(root(spread)) * (REACH * spread.determinant().powf(0.125));
    let to_units =
        |linear| template.grid_from_units().inverse() * Transform::affine(linear, centre.into());
    (to_units(linear), to_units(root(spread)))
}

fn crop_from_pixels() -> Transform {
    Transform::scale_then_shift(2.0 / SIDE as f32, [1.0 / SIDE as f32 - 1.0; 2])
}

#[simd]
pub fn draw_scene<S: Simd>(
    simd: S,
    pyramid: &Pyramid,
    scene_from_crop: &Transform,
    into: &mut Map,
) {
    let scene_from_pixels = *scene_from_crop * crop_from_pixels();
    let level = pyramid.level_for(scene_from_pixels.scale() / OVERSAMPLING);
    let (image, level_from_pixels) =
        (&pyramid.levels[level], pyramid.level_from_picture(level) * scene_from_pixels);
    for y in 0..SIDE {
        for x in (0..SIDE).step_by(LANES) {
            let (u, v) =
                level_from_pixels.apply_lanes(ramp(simd) + x as f32, splat(simd, y as f32));
            let colour = image.read(&image.locate(u, v)).colour;
            write(colour, ones(image.contains(u, v)), into.at_mut(x, y));
        }
    }
}

/// At the brightness of the picture that was given, and in grey for a scene without colour.
#[simd]
pub fn draw_view<S: Simd>(
    simd: S,
    look: &Appearance,
    units_from_crop: &Transform,
    in_colour: bool,
    into: &mut Map,
) {
    let units_from_pixels = *units_from_crop * crop_from_pixels();
    let is_fine = |template: &&Template| template.grid.scale * units_from_pixels.scale() > 1.2;
    let template = look.templates.iter().find(is_fine).unwrap_or(look.finest());
    let grid_from_pixels = template.grid_from_units() * units_from_pixels;
    let [red, green, blue] = rgb(look.shape.samples.colour(simd));
    let stored = median(red.max(green).max(blue).to_array().into_iter());
    let gain = 255.0 * look.shape.lightness / stored;
    let gain = if gain.is_nan() { 1.0 } else { gain.clamp(MIN_GAIN, 1.0) };
    let chroma_gain = if in_colour { gain } else { 0.0 };
    for y in 0..SIDE {
        for x in (0..SIDE).step_by(LANES) {
            let mut sums = [[0.0; LANES]; CHANNELS];
            for lane in 0..LANES {
                let sum = bilinear(template, grid_from_pixels.apply([(x + lane) as f32, y as f32]));
                for channel in 0..CHANNELS {
                    sums[channel][lane] = sum[channel];
                }
            }
            let inside = F::load_array(simd, sums[3]);
            let mean = inside.max(0.5).recip();
            let colour = [
                mean * F::load_array(simd, sums[0]) * gain,
                mean * F::load_array(simd, sums[1]) * chroma_gain,
                mean * F::load_array(simd, sums[2]) * chroma_gain,
            ];
            write(colour, ones(inside.simd_gt(0.5)), into.at_mut(x, y));
        }
    }
}

/// The weighted sum of the colours in the mask around a point, and the sum of their weights.
#[inline(always)]
fn bilinear(template: &Template, [x, y]: Point) -> [f32; CHANNELS] {
    let ([width, height], [left, top]) = (template.size(), [floor(x), floor(y)]);
    let mut sum = [0.0; CHANNELS];
    for [column, row] in [[left, top], [left + 1, top], [left, top + 1], [left + 1, top + 1]] {
        if (column as usize) < width && (row as usize) < height {
            let [luma, red, yellow] = template.colour(column as usize, row as usize);
            let weight = (1.0 - (x - column as f32).abs()) * (1.0 - (y - row as f32).abs());
            let values = [luma, red, yellow, luma.min(1.0)];
            for channel in 0..CHANNELS {
                sum[channel] += weight * values[channel];
            }
        }
    }
    sum
}

/// Writes sixteen pixels, given as luma and opponent colours.
#[inline(always)]
fn write<S: Simd>(colour: [F<S>; 3], known: F<S>, into: &mut [f32]) {
    let mut shares = rgb(colour);
    for channel in 0..3 {
        shares[channel] = shares[channel].max(0.0).min(255.0) * (1.0 / 255.0) * known;
    }
    let (even, odd) = (shares[0].interleave(shares[2]), shares[1].interleave(known));
    let ((a, b), (c, d)) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    for (at, vector) in [a, b, c, d].into_iter().enumerate() {
        store(vector, into, at * LANES);
    }
}
