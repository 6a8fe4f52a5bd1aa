//! Resampling a picture into that of an ideal camera at the same place: one with no distortion, and
//! perhaps turned to face a plane.
//!
//! The ray of each new pixel is projected through the real camera, and the picture is read there by
//! Catmull and Rom's cubic. A linear one would blur some places more than others. Beyond its border
//! the picture fades to one colour, so that neither an edge nor streaks appear there.

use bytemuck::Pod;
use nalgebra::Matrix3;
use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::memory;
use crate::base::simd::*;
use crate::base::threads::Control;
use crate::geometry::distortion::distorted;
use crate::geometry::{Camera, Transform};

const BAND_ROWS: usize = 16;
/// Pixels beyond the border over which the picture fades out.
const FADE: f32 = 12.0;
/// The border's colour is the mean at so many places along each side.
const BORDER_SAMPLES: usize = 64;

/// A type of a picture's values.
pub trait Level: Pod + Send + Sync + Into<f32> {
    /// Rounds a value into the type's range.
    fn narrow<S: Simd>(levels: F<S>) -> [Self; LANES];
}

macro_rules! whole_levels {
    ($($type:ty)*) => {$(
        impl Level for $type {
            #[inline(always)]
            fn narrow<S: Simd>(levels: F<S>) -> [Self; LANES] {
                let whole: i32x16<S> = (levels + 0.5).max(0.0).min(Self::MAX as f32).to_int();
                let mut narrow = [0; LANES];
                for lane in 0..LANES {
                    narrow[lane] = whole[lane] as Self;
                }
                narrow
            }
        }
    )*};
}
whole_levels!(u8 u16);

impl Level for f32 {
    #[inline(always)]
    fn narrow<S: Simd>(levels: F<S>) -> [Self; LANES] {
        levels.max(0.0).into()
    }
}

/// From the pixels of the new picture to those of the given one.
pub struct Warp {
    /// The camera of the new picture, if that has a lens too.
    through: Option<Camera>,
    /// To the camera's plane z = 1.
    rays: Transform,
    coefficients: [f32; 14],
    reach: f32,
    /// From the distorted place to the pixel.
    sensor: Transform,
}

impl Warp {
    /// `rays` takes a new pixel to its ray in the camera's frame.
    pub fn new(camera: &Camera, rays: Matrix3<f64>) -> Self {
        Self {
            through: None,
            rays: Transform(rays.cast()),
            coefficients: camera.distortion.coefficients.map(|value| value as f32),
            reach: camera.distortion.reach as f32,
            sensor: Transform((camera.matrix * camera.distortion.tilt()).cast()),
        }
    }

    /// With a real camera in place of the ideal one. `rays` then starts from that camera's plane z = 1.
    pub fn through(self, camera: Option<Camera>) -> Self {
        Self { through: camera, ..self }
    }

    /// What `rays` starts from, for sixteen pixels of a row. Undoing a lens takes several steps, so
    /// a parabola through three exact points stands for it.
    #[inline(always)]
    fn starts<S: Simd>(&self, simd: S, x: usize, y: usize) -> [F<S>; 2] {
        let Some(camera) = &self.through else {
            return [ramp(simd) + x as f32, splat(simd, y as f32)];
        };
        let half = (LANES - 1) as f64 / 2.0;
        let [first, middle, last] =
            [0.0, half, 2.0 * half].map(|along| camera.unproject([x as f64 + along, y as f64]));
        let (slope, bend) = ((last - first) / 2.0, (last + first) / 2.0 - middle);
        let (t, mut starts) = (ramp(simd) * half.recip() as f32 - 1.0, [splat(simd, 0.0); 2]);
        for axis in 0..2 {
            starts[axis] =
                t.mul_add(bend[axis] as f32, slope[axis] as f32).mul_add(t, middle[axis] as f32);
        }
        starts
    }

    /// `given` holds rows of `width` pixels. The new picture has the width and height `size`.
    pub fn resample<T: Level, const C: usize>(
        &self,
        given: &[[T; C]],
        width: usize,
        size: [usize; 2],
        control: &Control,
    ) -> Result<Vec<T>> {
        let source = Source::new(given, width);
        let mut values = memory::zeros::<T>(size[0] * size[1] * C);
        let bands = values.as_chunks_mut::<C>().0.par_chunks_mut(size[0] * BAND_ROWS);
        bands.enumerate().try_for_each(|(band, rows)| {
            for (row, y) in rows.chunks_mut(size[0]).zip(band * BAND_ROWS..) {
                vectorised!(simd => self.fill_row(simd, &source, y, row));
            }
            control.check()
        })?;
        Ok(values)
    }

    #[simd]
    fn fill_row<S: Simd, T: Level, const C: usize>(
        &self,
        simd: S,
        source: &Source<T, C>,
        y: usize,
        row: &mut [[T; C]],
    ) {
        let mut coefficients = [splat(simd, 0.0); 14];
        for (vector, value) in coefficients.iter_mut().zip(self.coefficients) {
            *vector = splat(simd, value);
        }
        let Matrix3 { data: nalgebra::ArrayStorage([across, down, last]), .. } = self.rays.0;
        for (run, x) in row.chunks_mut(LANES).zip((0..).step_by(LANES)) {
            let [x, y] = self.starts(simd, x, y);
            let is_ahead = x.mul_add(across[2], y.mul_add(down[2], last[2])).simd_gt(0.0);
            let (x, y) = self.rays.apply_lanes(x, y);
            let held = x.mul_add(x, y * y).min(self.reach);
            let [x, y] = distorted(&coefficients, splat(simd, 1.0), [x, y], held);
            let (x, y) = self.sensor.apply_lanes(x, y);
            let channels = source.read(simd, is_ahead.select(x, splat(simd, -2.0 * FADE)), y);
            let mut narrow = [[T::zeroed(); LANES]; C];
            for channel in 0..C {
                narrow[channel] = T::narrow(channels[channel]);
            }
            let mut pixels = [[T::zeroed(); C]; LANES];
            for lane in 0..LANES {
                for channel in 0..C {
                    pixels[lane][channel] = narrow[channel][lane];
                }
            }
            match run.first_chunk_mut() {
                Some(whole) => *whole = pixels,
                None => run.copy_from_slice(&pixels[..run.len()]),
            }
        }
    }
}

struct Source<'a, T, const C: usize> {
    pixels: &'a [[T; C]],
    width: usize,
    height: usize,
    border: [f32; C],
}

impl<'a, T: Level, const C: usize> Source<'a, T, C> {
    fn new(pixels: &'a [[T; C]], width: usize) -> Self {
        let (height, mut border) = (pixels.len() / width, [0.0; C]);
        for step in 0..BORDER_SAMPLES {
            let [x, y] = [width, height].map(|side| side * step / BORDER_SAMPLES);
            for (x, y) in [(x, 0), (x, height - 1), (0, y), (width - 1, y)] {
                for (sum, value) in border.iter_mut().zip(pixels[y * width + x]) {
                    *sum += value.into() / (4 * BORDER_SAMPLES) as f32;
                }
            }
        }
        Self { pixels, width, height, border }
    }

    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, x: F<S>, y: F<S>) -> [F<S>; C] {
        let (right, bottom) = (self.width as f32 - 1.0, self.height as f32 - 1.0);
        let (inside_x, inside_y) = (x.max(0.0).min(right), y.max(0.0).min(bottom));
        let beyond = (x - inside_x).abs() + (y - inside_y).abs();
        let (is_near, mut sums) = (beyond.simd_lt(FADE), [splat(simd, 0.0); C]);
        if is_near.any_true() {
            let column: i32x16<S> = is_near.select(inside_x, splat(simd, 0.0)).to_int();
            let row: i32x16<S> = is_near.select(inside_y, splat(simd, 0.0)).to_int();
            let across = cubic(inside_x - column.to_float::<F<S>>());
            let down = cubic(inside_y - row.to_float::<F<S>>());
            for tap in 0..4 {
                let four = self.four(simd, column - 1, row + (tap as i32 - 1));
                for channel in 0..C {
                    let mut sum = four[0][channel] * across[0];
                    for k in 1..4 {
                        sum = four[k][channel].mul_add(across[k], sum);
                    }
                    sums[channel] = sum.mul_add(down[tap], sums[channel]);
                }
            }
        }
        if !beyond.simd_eq(0.0).all_true() {
            for channel in 0..C {
                let border = splat(simd, self.border[channel]);
                let faded = (border - sums[channel]).mul_add(beyond * FADE.recip(), sums[channel]);
                sums[channel] = is_near.select(faded, border);
            }
        }
        sums
    }

    /// The pixel at each place, and the three to its right. The border is repeated outward.
    #[inline(always)]
    fn four<S: Simd>(&self, simd: S, column: i32x16<S>, row: i32x16<S>) -> [[F<S>; C]; 4] {
        let (width, mut four) = (self.width as i32, [[splat(simd, 0.0); C]; 4]);
        let start = row.max(0).min(self.height as i32 - 1) * width;
        let (bytes, first) = (
            bytemuck::cast_slice::<T, u8>(self.pixels.as_flattened()),
            (start + column) * C as i32,
        );
        let is_inner = column.simd_ge(0) & column.simd_lt(width - 3);
        if size_of::<T>() == 1 && (is_inner & first.simd_le(bytes.len() as i32 - 16)).all_true() {
            // SAFETY: sixteen bytes from each first one lie inside the picture.
            let (a, b) = unsafe { gather_pairs(simd, bytes, &first) };
            // SAFETY: as above.
            let (c, d) =
                if C > 2 { unsafe { gather_pairs(simd, &bytes[8..], &first) } } else { (a, b) };
            for k in 0..4 {
                for channel in 0..C {
                    let at = k * C + channel;
                    four[k][channel] =
                        (([a, b, c, d][at / 4] >> (at % 4 * 8) as u32) & 255).to_float();
                }
            }
            return four;
        }
        for k in 0..4 {
            let index = start + (column + k as i32).max(0).min(width - 1);
            let mut values = [[0.0; LANES]; C];
            for lane in 0..LANES {
                let pixel = self.pixels[index[lane] as usize];
                for channel in 0..C {
                    values[channel][lane] = pixel[channel].into();
                }
            }
            for channel in 0..C {
                four[k][channel] = load(simd, &values[channel], 0);
            }
        }
        four
    }
}

/// The weights of the four pixels around a place that lies `t` past the second.
#[inline(always)]
fn cubic<S: Simd>(t: F<S>) -> [F<S>; 4] {
    let (half_product, square) = (t * (t - 1.0) * 0.5, t * t);
    let (first, last) = (half_product - half_product * t, half_product * t);
    let second = square.mul_add(t.mul_add(1.5, -2.5), 1.0);
    [first, second, splat(t.token(), 1.0) - first - second - last, last]
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    /// The cubic reproduces a ramp, so a picture of its own coordinates shows where it was read.
    #[test]
    fn each_pixel_is_read_where_its_ray_shows(k1 in -0.3f64..0.3, turn in -0.3f64..0.3) {
        let matrix = Matrix3::new(50.0, 1.0, 30.0, 0.0, 52.0, 20.0, 0.0, 0.0, 1.0);
        let mut coefficients = [0.002; 14];
        coefficients[0] = k1;
        let camera = Camera { distortion: coefficients.into(), ..Camera::pinhole(matrix) };
        let rays = nalgebra::Rotation3::from_euler_angles(turn, 0.1, turn) * matrix.try_inverse().unwrap();
        let (warp, control) = (Warp::new(&camera, rays), Control::default());
        let bytes = Vec::from_iter((0..61 * 43).map(|i| [i % 61 * 4, i / 61 * 4, 77].map(|v| v as u8)));
        let floats = Vec::from_iter(bytes.iter().map(|pixel| pixel.map(f32::from)));
        let bytes = warp.resample(&bytes, 61, [70, 40], &control).unwrap();
        let floats = warp.resample(&floats, 61, [70, 40], &control).unwrap();
        for (i, got) in floats.chunks(3).enumerate() {
            let [x, y] = camera.project(rays * nalgebra::Vector3::new((i % 70) as f64, (i / 70) as f64, 1.0));
            if (1.0..59.0).contains(&x) && (1.0..41.0).contains(&y) {
                proptest::prop_assert!((f64::from(got[0]) - 4.0 * x).hypot(f64::from(got[1]) - 4.0 * y) < 0.01);
            }
            proptest::prop_assert!((got[2] - 77.0).abs() < 0.01);
        }
        proptest::prop_assert!(bytes.iter().zip(floats).all(|(&byte, float)| (f32::from(byte) - float).abs() < 0.51));
    }
}
