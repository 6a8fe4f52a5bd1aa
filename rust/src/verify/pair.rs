//! The aligned pair: a view and the scene on one grid, with the view as it should look there.
//!
//! Similarity, contradiction, look-alikes and symmetry are all read from it. With the view's colours
//! `T` and coverage `a`, and the colour `G` of the ground around the instance, the scene is predicted
//! as `C = a * photometry(T) + (1 - a) * G`, blurred as far as the scene is. The photometry is fitted
//! by reweighted least squares, so a part that is hidden or different has little say in it.

use std::ops::{Add, Mul, Sub};

use nalgebra::{SMatrix, SVector};

use super::patch::{Ground, Patch, lay};
use super::pixel::{Colour, channels, colours};
use crate::base::simd::*;
use crate::base::statistics::median;
use crate::geometry::{Point, Transform};
use crate::image::{Plane, Planes, opponent, rgb};
use crate::model::Appearance;
use crate::search::Search;

/// A Gaussian with a sigma of 1.5 pixels. A scene's blur is fitted as a share of it.
pub const WIDE_BLUR: [f32; 4] = [0.271, 0.217, 0.111, 0.0365];
/// The photometry is fitted to about this many pixels.
const FITTED: usize = 6000;

/// Luma is `(gain + ramp . position) * T + offset`, with positions from -1 to 1 over the grid. Chroma
/// has the same gain, and a `tint` in proportion to the luma.
#[derive(Clone, Copy, Default)]
pub struct Photometry {
    pub gain: f32,
    pub offset: f32,
    pub ramp: [f32; 2],
    /// From 0 for none to 1 for [`WIDE_BLUR`]; negative where the scene is sharper than the view.
    pub blur: f32,
    pub tint: [f32; 2],
}

pub struct Pair {
    pub patch: Patch,
    pub predicted: Planes,
    pub coverage: Plane,
    pub ground: Ground,
    pub photometry: Photometry,
}

impl Pair {
    /// Of a view at a pose, on a grid with `scale` pixels per unit. Also gives the transform from
    /// that grid to the view's units.
    #[inline(always)]
    pub fn of_view<S: Simd>(
        simd: S,
        search: &Search,
        look: &Appearance,
        pose: &Transform,
        scale: f32,
    ) -> (Self, Transform) {
        let (drawn, patch) = lay(search, look, pose, scale);
        (Self::new(simd, patch, &drawn.colours, drawn.coverage.clone()), drawn.units_from_grid)
    }

    /// The view's colours and coverage lie on the patch's grid.
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, patch: Patch, view: &Planes, coverage: Plane) -> Self {
        Self::fitted_to(simd, patch, view, coverage, FITTED)
    }

    /// With a photometry that is known.
    #[simd]
    pub fn lit_by<S: Simd>(
        simd: S,
        patch: Patch,
        view: &Planes,
        coverage: Plane,
        photometry: Photometry,
    ) -> Self {
        Self { photometry, ..Self::blank(patch, coverage) }.finished(simd, view, Plane::default())
    }

    fn blank(patch: Patch, coverage: Plane) -> Self {
        let ground = Ground::of(&patch, &coverage);
        let blank = |plane: &Plane| {
            if plane.is_absent() { Plane::default() } else { Plane::new(plane.width, plane.height) }
        };
        let predicted = patch.colours.each_ref().map(blank);
        Self { patch, predicted, coverage, ground, photometry: Photometry::default() }
    }

    /// With the photometry fitted to about `count` pixels.
    #[simd]
    pub fn fitted_to<S: Simd>(
        simd: S,
        patch: Patch,
        view: &Planes,
        coverage: Plane,
        count: usize,
    ) -> Self {
        let mut pair = Self::blank(patch, coverage);
        let (width, height, ground) = (pair.coverage.width, pair.coverage.height, pair.ground);
        let inside = pair.patch.sample(|at| pair.coverage.values[at] > 0.5);
        // What blurring adds to the luma. It is known once there is a first prediction.
        let mut blurring = Plane::new(width, height);
        let mut spread = f32::MAX.sqrt();
        for round in 0..2 {
            pair.photometry = pair.fit(simd, view, &blurring, spread, count);
            if round == 0 {
                pair.predict::<S, 1>(simd, view);
                pair.predicted[0].smooth(simd, WIDE_BLUR, &mut blurring);
                blurring
                    .values
                    .iter_mut()
                    .zip(pair.predicted[0].values.iter())
                    .for_each(|(change, own)| *change -= own);
            }
            let error = |at: usize| {
                let (index, stride) = (at as u32, blurring.stride as u32);
                let [x, y] = pair.position([(index % stride) as f32, (index / stride) as f32]);
                let Photometry { gain, offset, ramp, blur, .. } = pair.photometry;
                let lit = (gain + ramp[0] * x + ramp[1] * y) * view[0].values[at] + offset;
                let mixed = ground.colour[0] + pair.coverage.values[at] * (lit - ground.colour[0]);
                (pair.patch.colours[0].values[at] - mixed - blur * blurring.values[at]).abs()
            };
            spread = 2.0 * median(inside.iter().map(|&at| error(at))) + 2.0;
        }
        pair.photometry = pair.fit(simd, view, &blurring, spread, count);
        pair.finished(simd, view, blurring)
    }

    /// Fills the prediction, and blurs it in the memory of `blurred`.
    #[inline(always)]
    fn finished<S: Simd>(mut self, simd: S, view: &Planes, mut blurred: Plane) -> Self {
        let channels = channels(&self.predicted);
        match channels {
            1 => self.predict::<S, 1>(simd, view),
            _ => self.predict::<S, 3>(simd, view),
        }
        for plane in &mut self.predicted[..channels] {
            plane.smooth(simd, WIDE_BLUR, &mut blurred);
            plane
                .values
                .iter_mut()
                .zip(blurred.values.iter())
                .for_each(|(own, wide)| *own += self.photometry.blur * (wide - *own));
        }
        self
    }

    pub fn nearest_pixel(&self, [x, y]: Point) -> [usize; 2] {
        [
            ((x + 0.5) as usize).min(self.coverage.width - 1),
            ((y + 0.5) as usize).min(self.coverage.height - 1),
        ]
    }

    /// A colour of the view, with the gain that was fitted at the grid's centre.
    #[inline]
    pub fn lit(&self, colour: Colour) -> Colour {
        self.shine(colour, self.photometry.gain)
    }

    #[inline(always)]
    fn shine<T>(&self, [luma, red, yellow]: [T; 3], gain: T) -> [T; 3]
    where
        T: Copy + Add<Output = T> + Add<f32, Output = T> + Mul<Output = T> + Mul<f32, Output = T>,
    {
        let (luma, [more_red, more_yellow]) =
            (luma * gain + self.photometry.offset, self.photometry.tint);
        let gain = gain * f32::from(self.patch.in_colour);
        [luma, red * gain + luma * more_red, yellow * gain + luma * more_yellow]
    }

    /// From -1 to 1 over the grid.
    #[inline(always)]
    fn position<T: Copy + Mul<f32, Output = T> + Sub<f32, Output = T>>(
        &self,
        [x, y]: [T; 2],
    ) -> [T; 2] {
        [
            x * (2.0 / self.coverage.width as f32) - 1.0,
            y * (2.0 / self.coverage.height as f32) - 1.0,
        ]
    }

    /// One round of least squares, in which a pixel that is `spread` off the last fit counts a quarter.
    #[simd]
    fn fit<S: Simd>(
        &self,
        simd: S,
        view: &Planes,
        blurring: &Plane,
        spread: f32,
        pixels: usize,
    ) -> Photometry {
        /// Levels by which one unit of each parameter should move a pixel to be worth a change. On a
        /// plain object, where the offset is not determined, it so stays near 0.
        const PRIOR: [f32; 5] = [0.1, 0.02, 12.0, 12.0, 1.0];
        let Plane { width, height, stride, .. } = self.coverage;
        let (zero, last, ground) = (splat(simd, 0.0), self.photometry, self.ground.colour);
        let known = [last.gain, last.offset, last.ramp[0], last.ramp[1], last.blur];
        let (mut normal, mut pull, mut tints) = ([[zero; 5]; 5], [zero; 5], [zero; 6]);
        for y in (1..height - 1).step_by((width * height).div_ceil(pixels)) {
            for x in (0..width).step_by(LANES) {
                let at = y * stride + x;
                let (cover, own, seen) = (
                    load(simd, &self.coverage.values, at),
                    colours(simd, view, at),
                    colours(simd, &self.patch.colours, at),
                );
                let [across, down] = self.position([ramp(simd) + x as f32, splat(simd, y as f32)]);
                let (luma, open) = (own[0] * cover, -cover + 1.0);
                let terms =
                    [luma, cover, luma * across, luma * down, load(simd, &blurring.values, at)];
                let target = seen[0] - open * ground[0];
                let mut error = target;
                for i in 0..5 {
                    error = terms[i].mul_add(-known[i], error);
                }
                // Where the ground shows through, the pixel is only as sure as the ground is plain.
                let doubt = open * self.ground.spread[1];
                let trust = agreement(error * error, spread);
                let weight = load(simd, &self.patch.seen.values, at)
                    * cover
                    * trust
                    * trust
                    * agreement(doubt * doubt, 4.0);
                for i in 0..5 {
                    let weighted = terms[i] * weight;
                    pull[i] = weighted.mul_add(target, pull[i]);
                    for j in 0..=i {
                        normal[i][j] = weighted.mul_add(terms[j], normal[i][j]);
                    }
                }
                let sums = [
                    target,
                    own[1] * cover,
                    own[2] * cover,
                    seen[1] - open * ground[1],
                    seen[2] - open * ground[2],
                    splat(simd, 1.0),
                ];
                for i in 0..6 {
                    tints[i] = sums[i].mul_add(weight, tints[i]);
                }
            }
        }
        let [luma, red, yellow, seen_red, seen_yellow, count] = totals(&tints);
        let mut matrix = SMatrix::<f64, 5, 5>::zeros();
        for i in 0..5 {
            for (j, total) in totals(&normal[i]).into_iter().enumerate() {
                matrix[(i, j)] = total.into();
            }
            matrix[(i, i)] += f64::from(PRIOR[i].powi(2) * count + 1e-3);
        }
        let solved =
            matrix.cholesky().map(|solver| solver.solve(&SVector::from(totals(&pull)).cast()));
        let [gain, offset, across, down, blur] = solved.unwrap_or_default().cast::<f32>().into();
        let tint = [seen_red - gain * red, seen_yellow - gain * yellow]
            .map(|excess| excess / (luma + 10.0 * count + 1e-3));
        let tint = if self.patch.in_colour { tint } else { [0.0; 2] };
        Photometry { gain, offset, ramp: [across, down], blur: blur.clamp(-1.0, 1.3), tint }
    }

    /// Fills the first `C` channels of the prediction, without its blur.
    #[simd]
    fn predict<S: Simd, const C: usize>(&mut self, simd: S, view: &Planes) {
        let (Photometry { gain, ramp: [per_x, per_y], .. }, ground) =
            (self.photometry, self.ground.colour);
        for y in 0..self.coverage.height {
            for x in (0..self.coverage.width).step_by(LANES) {
                let at = y * self.coverage.stride + x;
                let [across, down] = self.position([ramp(simd) + x as f32, splat(simd, y as f32)]);
                let gain = across.mul_add(per_x, down.mul_add(per_y, gain));
                // A sensor cuts off what is brighter than its white.
                let lit = if self.patch.in_colour {
                    let [red, green, blue] = rgb(self.shine(colours(simd, view, at), gain));
                    opponent([red.min(255.0), green.min(255.0), blue.min(255.0)])
                } else {
                    let luma =
                        load(simd, &view[0].values, at).mul_add(gain, self.photometry.offset);
                    [luma.min(255.0), splat(simd, 0.0), splat(simd, 0.0)]
                };
                let cover = load(simd, &self.coverage.values, at);
                for channel in 0..C {
                    store(
                        (lit[channel] - ground[channel]).mul_add(cover, ground[channel]),
                        &mut self.predicted[channel].values,
                        at,
                    );
                }
            }
        }
    }
}
