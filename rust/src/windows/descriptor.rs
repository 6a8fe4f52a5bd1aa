//! The default descriptor: 32 bytes for all the channels together.
//!
//! A window is sampled on rings, rotated with its direction. Its luma, less the mean and divided by
//! the contrast, is projected on a natural basis (`training/basis.py`); so is its chroma, on
//! fewer components. The last bytes hold all that depends on colour, so that zeroing them gives
//! the descriptor of the same window in a grey picture. Sixteen windows are described at a time.

use crate::base::lazy::Lazy;
use crate::base::simd::*;
use crate::image::{Image, Located, brightness, chromaticity};
use crate::kdtree::bytes::{AXES, Descriptor, MAIN_AXES};
use crate::windows::selection::Window;

/// A centre, and rings of 6, 12 and 18.
pub const SAMPLES: usize = 37;
const LUMA_AXES: usize = 23;
const CHROMA_AXES: usize = 3;
/// The luma's components, and its contrast.
const GREY_AXES: usize = LUMA_AXES + 1;
const _: () = assert!(GREY_AXES == MAIN_AXES, "a grey picture is matched by the main axes");
/// Pixels. Wider windows say more, but fewer fit inside a small or thin object.
const RADIUS: f32 = 4.4;
/// What contrast, mean hue and the pattern of hue count for, against the pattern of luma. More hue
/// helps under a known light, and harms under another.
const CONTRAST_WEIGHT: f32 = 1.6;
const HUE_WEIGHT: f32 = 1.2;
const CHROMA_WEIGHT: f32 = 0.7;
/// Bytes per unit of a normalised component.
const GAIN: f32 = 110.0;

pub const BASIS_TEXT: &str = include_str!("../../data/basis.json");

struct Basis {
    offsets: [[f32; 2]; SAMPLES],
    luma: [[f32; LUMA_AXES]; SAMPLES],
    chroma: [[f32; CHROMA_AXES]; SAMPLES],
}

static BASIS: Lazy<Basis> = Lazy::new(|| {
    #[derive(serde::Deserialize)]
    struct Stored {
        luma: Vec<[f32; LUMA_AXES]>,
        chroma: Vec<[f32; CHROMA_AXES]>,
    }
    let stored: Stored = serde_json::from_str(BASIS_TEXT).expect("the basis is compiled in");
    let mut offsets = [[0.0; 2]; SAMPLES];
    let rings = (1..=3).flat_map(|ring| (0..6 * ring).map(move |step| (ring as f32, step as f32)));
    for (offset, (ring, step)) in offsets[1..].iter_mut().zip(rings) {
        let (sin, cos) = (std::f32::consts::TAU * step / (6.0 * ring)).sin_cos();
        *offset = [cos, sin].map(|part| part * ring * RADIUS / 3.0);
    }
    Basis {
        offsets,
        luma: std::array::from_fn(|i| stored.luma[i]),
        chroma: std::array::from_fn(|i| stored.chroma[i]),
    }
});

/// Sixteen windows' samples, normalised.
pub struct Patches<S: Simd> {
    /// Of unit length, unless the window is nearly flat.
    pub luma: [F<S>; SAMPLES],
    /// What remains of each chroma without the window's mean hue, relative to all of its contrast.
    pub chroma: [[F<S>; SAMPLES]; 2],
    hue: [F<S>; 2],
    contrast: F<S>,
}

impl<S: Simd> Patches<S> {
    /// Of one to sixteen windows.
    #[inline(always)]
    pub fn new(simd: S, image: &Image, windows: &[Window]) -> Self {
        let mut columns = [[0.0; LANES]; 4];
        for (lane, window) in windows.iter().enumerate().take(LANES) {
            [columns[0][lane], columns[1][lane]] = window.at;
            [columns[2][lane], columns[3][lane]] = window.direction;
        }
        let (x, y) = (F::load_array(simd, columns[0]), F::load_array(simd, columns[1]));
        let (cos, sin) = (F::load_array(simd, columns[2]), F::load_array(simd, columns[3]));
        let zero = splat(simd, 0.0);
        let (mut luma, mut chroma, mut mean) = ([zero; SAMPLES], [[zero; SAMPLES]; 2], [zero; 3]);
        let mut places = [Located::corner(simd); SAMPLES];
        for (place, &[u, v]) in places.iter_mut().zip(&BASIS.offsets) {
            *place =
                image.locate(cos.mul_add(u, sin.mul_add(-v, x)), sin.mul_add(u, cos.mul_add(v, y)));
        }
        for (i, place) in places.iter().enumerate() {
            let colour = image.read(place).colour;
            [luma[i], chroma[0][i], chroma[1][i]] = colour;
            for channel in 0..3 {
                mean[channel] = colour[channel].mul_add(1.0 / SAMPLES as f32, mean[channel]);
            }
        }
        let bright = brightness(mean);
        let shade = [mean[1] / (mean[0] + 2.0), mean[2] / (mean[0] + 2.0)];
        // Contrast below about a hundredth of the brightness is not blown up.
        let floor = bright.mul_add(0.008, 0.2);
        let (mut luma_energy, mut chroma_energy) = (floor * floor * SAMPLES as f32, zero);
        for i in 0..SAMPLES {
            luma[i] -= mean[0];
            luma_energy = luma[i].mul_add(luma[i], luma_energy);
            for c in 0..2 {
                chroma[c][i] -= shade[c].mul_add(luma[i], mean[c + 1]);
                chroma_energy = chroma[c][i].mul_add(chroma[c][i], chroma_energy);
            }
        }
        let (luma_norm, chroma_norm) =
            (luma_energy.sqrt().recip(), (luma_energy + chroma_energy).sqrt().recip());
        for i in 0..SAMPLES {
            luma[i] *= luma_norm;
            chroma[0][i] *= chroma_norm;
            chroma[1][i] *= chroma_norm;
        }
        let deviation = (luma_energy / SAMPLES as f32).sqrt();
        Self {
            luma,
            chroma,
            hue: chromaticity(mean, 4.0),
            contrast: (deviation / (mean[0] + deviation)).sqrt(),
        }
    }
}

/// Appends the descriptor of each window.
#[simd]
pub fn describe<S: Simd>(
    simd: S,
    image: &Image,
    windows: &[Window],
    descriptors: &mut Vec<Descriptor>,
) {
    let basis = &*BASIS;
    for run in windows.chunks(LANES) {
        let patches = Patches::new(simd, image, run);
        let mut axes = [splat(simd, 0.0); AXES];
        axes[..LUMA_AXES].copy_from_slice(&project(&patches.luma, &basis.luma, 1.0));
        axes[LUMA_AXES] = (patches.contrast - 0.4) * CONTRAST_WEIGHT;
        for c in 0..2 {
            let first = GREY_AXES + c * (CHROMA_AXES + 1);
            axes[first] = patches.hue[c] * HUE_WEIGHT;
            axes[first + 1..][..CHROMA_AXES].copy_from_slice(&project(
                &patches.chroma[c],
                &basis.chroma,
                CHROMA_WEIGHT,
            ));
        }
        // Four axes are packed in each word, so that few values have to be transposed.
        let mut words = [[0; LANES]; AXES / 4];
        for (word, four) in words.iter_mut().zip(axes.as_chunks::<4>().0) {
            let mut packed = i32x16::splat(simd, 0);
            for (byte, axis) in four.iter().enumerate() {
                let level: i32x16<S> = axis.mul_add(GAIN, 128.5).max(1.0).min(255.0).to_int();
                packed |= (level ^ 128) << (8 * byte as u32);
            }
            *word = packed.to_array();
        }
        descriptors.extend((0..run.len()).map(|lane| {
            bytemuck::cast::<_, Descriptor>(words.each_ref().map(|word| word[lane].to_le()))
        }));
    }
}

#[inline(always)]
fn project<S: Simd, const N: usize>(
    samples: &[F<S>; SAMPLES],
    basis: &[[f32; N]; SAMPLES],
    weight: f32,
) -> [F<S>; N] {
    let mut sums = [splat(samples[0].token(), 0.0); N];
    for (&sample, row) in samples.iter().zip(basis) {
        let sample = sample * weight;
        for axis in 0..N {
            sums[axis] = sample.mul_add(row[axis], sums[axis]);
        }
    }
    sums
}

pub fn without_colour(mut descriptor: Descriptor) -> Descriptor {
    descriptor[GREY_AXES..].fill(0);
    descriptor
}

#[cfg(test)]
#[path = "descriptor_tests.rs"]
mod tests;
