//! A window turned to its canonical orientation, with its light divided out (section 3.1.4), as
//! pixels, gradients or histograms of gradients (section 3.4).

use serde::Deserialize;

use super::histogram::share;
use super::strip::Strip;
use crate::base::simd::*;
use crate::thesis::disc::{Disc, Place, beside, rows};

const GLOH_ORIENTATIONS: usize = 16;
/// A centre, and four quadrants around it.
const GLOH_REGIONS: usize = 5;
/// The centre's radius, as a share of the window's diameter: it holds about a fifth of the pixels.
const GLOH_CENTRE: f32 = 0.2;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Encoding {
    Pca,
    GradientPca,
    Gloh,
}

impl Encoding {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pca => "pca",
            Self::GradientPca => "gradient-pca",
            Self::Gloh => "gloh",
        }
    }

    /// How many numbers it gives.
    pub fn length(self, disc: &Disc) -> usize {
        match self {
            Self::Pca => disc.pixels.len(),
            Self::GradientPca => 2 * disc.interior.len(),
            Self::Gloh => GLOH_REGIONS * GLOH_ORIENTATIONS,
        }
    }
}

/// One thread's tables and buffers.
pub struct Encoder {
    encoding: Encoding,
    length: usize,
    /// The x and y of the disc's pixels, padded to whole vectors.
    steps: [Vec<f32>; 2],
    pixel_count: usize,
    rows: Vec<(i32, i32)>,
    /// For each interior pixel: the indices of its four neighbours, and its GLOH region.
    interior: Vec<([usize; 4], usize)>,
    pixels: Vec<f32>,
    gradients: Vec<f32>,
    histograms: [f32; GLOH_REGIONS * GLOH_ORIENTATIONS],
}

impl Encoder {
    pub fn new(disc: &Disc, encoding: Encoding) -> Self {
        let padded = disc.pixels.len().next_multiple_of(LANES);
        let steps = [0, 1].map(|axis| {
            (0..padded).map(|i| disc.pixels.get(i).map_or(0.0, |p| p[axis] as f32)).collect()
        });
        let index = |[x, y]: Place| disc.pixels.partition_point(|p| (p[1], p[0]) < (y, x));
        let centre = GLOH_CENTRE * (2 * disc.radius + 1) as f32;
        let region = |[x, y]: Place| match (x, y) {
            _ if (x * x + y * y) as f32 <= centre * centre => 0,
            (1.., 0..) => 1,
            (..=0, 1..) => 2,
            (..0, ..=0) => 3,
            _ => 4,
        };
        Self {
            encoding,
            length: encoding.length(disc),
            steps,
            pixel_count: disc.pixels.len(),
            rows: rows(&disc.pixels),
            interior: disc
                .interior
                .iter()
                .map(|&step| (beside(step).map(index), region(step)))
                .collect(),
            pixels: vec![0.0; padded],
            gradients: vec![0.0; 2 * disc.interior.len() + LANES],
            histograms: [0.0; _],
        }
    }

    /// `orientation` is in turns.
    #[inline(always)]
    pub fn encode<S: Simd>(
        &mut self,
        simd: S,
        strip: &Strip,
        place: Place,
        orientation: f32,
    ) -> &[f32] {
        self.sample(simd, strip, strip.index(place), orientation);
        if let Encoding::Pca = self.encoding {
            return &self.pixels[..self.length];
        }
        let count = self.interior.len();
        for (i, &([left, right, above, below], _)) in self.interior.iter().enumerate() {
            self.gradients[i] = self.pixels[right] - self.pixels[left];
            self.gradients[count + i] = self.pixels[below] - self.pixels[above];
        }
        if let Encoding::GradientPca = self.encoding {
            return &self.gradients[..self.length];
        }
        self.histograms.fill(0.0);
        for (chunk, interior) in self.interior.chunks(LANES).enumerate() {
            let gradients = [
                load(simd, &self.gradients, chunk * LANES),
                load(simd, &self.gradients, count + chunk * LANES),
            ];
            let (bins, [lower, upper]) = share(gradients, GLOH_ORIENTATIONS);
            for (lane, &(_, region)) in interior.iter().enumerate() {
                let (first, bin) = (region * GLOH_ORIENTATIONS, bins[lane] as usize);
                self.histograms[first + bin % GLOH_ORIENTATIONS] += lower[lane];
                self.histograms[first + (bin + 1) % GLOH_ORIENTATIONS] += upper[lane];
            }
        }
        &self.histograms
    }

    /// Fills `pixels` by bilinear interpolation: `(value - mean) / mean light`. For a colour that
    /// is its own light, this is equation 3.6 less a constant.
    #[inline(always)]
    fn sample<S: Simd>(&mut self, simd: S, strip: &Strip, centre: usize, orientation: f32) {
        let (values, stride) = (&strip.signal.values[..], strip.signal.stride);
        let mean = self.mean(simd, values, stride, centre);
        let light = match &strip.light {
            Some(light) => self.mean(simd, &light.values, stride, centre),
            None => mean,
        };
        let gain = 1.0 / light.max(f32::EPSILON);
        let (sin, cos) = (orientation * std::f32::consts::TAU).sin_cos();
        for at in (0..self.pixels.len()).step_by(LANES) {
            let (across, down) = (load(simd, &self.steps[0], at), load(simd, &self.steps[1], at));
            let (x, y) = (across * cos - down * sin, across * sin + down * cos);
            let (left, top) = (x.floor(), y.floor());
            let corners = top.to_int::<i32x16<S>>() * stride as i32
                + left.to_int::<i32x16<S>>()
                + centre as i32;
            let corners = corners.to_array();
            let upper = pairs(simd, values, &corners, x - left);
            let lower = pairs(simd, &values[stride..], &corners, x - left);
            store((upper + (y - top) * (lower - upper) - mean) * gain, &mut self.pixels, at);
        }
    }

    #[inline(always)]
    fn mean<S: Simd>(&self, simd: S, values: &[f32], stride: usize, centre: usize) -> f32 {
        let mut sum = splat(simd, 0.0);
        for &(y, reach) in &self.rows {
            let (first, count) =
                ((centre as i32 + y * stride as i32 - reach) as usize, 2 * reach as usize + 1);
            for at in (0..count).step_by(LANES) {
                sum +=
                    load(simd, values, first + at) * ones(ramp(simd).simd_lt((count - at) as f32));
            }
        }
        sum.reduce_sum() / self.pixel_count as f32
    }
}

/// Interpolates between the value at each index and the next.
#[inline(always)]
fn pairs<S: Simd>(simd: S, values: &[f32], indices: &[i32; LANES], share: F<S>) -> F<S> {
    let mut both = [0u64; LANES];
    for lane in 0..LANES {
        let at = indices[lane] as u32 as usize;
        both[lane] = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at..at + 2]));
    }
    let both: &[f32] = bytemuck::cast_slice(&both);
    let (left, right) = load(simd, both, 0).deinterleave(load(simd, both, LANES));
    left + share * (right - left)
}
