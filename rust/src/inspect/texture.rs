//! What each cell of a part looks like, in a few numbers that a small shift does not change.
//!
//! They are its mean colour and, at two scales, the mean size of the luma's slope in four directions
//! and of its bright and dark spots. The sizes enter by their roots, so that a faint mark on a smooth
//! face counts as much as a strong one among bristles.

use super::frame::{Around, Frame, SPAN};
use super::grid::{enlarged, gaussian, places, shrunk, size, smoothed};
use crate::base::simd::*;
use crate::base::statistics::quantile;
use crate::image::{Plane, Planes};
use crate::verify::pair::Pair;
use crate::verify::patch::{Ground, Patch};
use crate::verify::pixel::{colour, gap};
use crate::verify::residual::CHROMA_WEIGHT;

pub const FEATURES: usize = 15;
/// The first features are the colour's.
pub const COLOURS: usize = 3;
/// The variance of the window over which a cell's features are pooled, in square cells.
const WINDOW: f32 = 0.4;
/// The weights of the slopes at each scale and of the spots, and that of the roots beside the colour.
const SLOPE_WEIGHTS: [f32; 2] = [3.0, 4.5];
const SPOT_WEIGHT: f32 = 3.0;
const ROOT_WEIGHT: f32 = 8.0;

parameters! {
    Parameters {
        /// Ground is plain if nearly all of its slopes are below the first of these levels per pixel, as
        /// those of a shadow are, and clutter beyond the second.
        plain: [f32; 2] = [8.0, 14.0],
        /// Whether a part is brought to the light of the good part that is nearest to it.
        relight: bool = true,
    }
}

/// A part on the coarse grid, at the reference's brightness and on its ground.
pub struct Coarse {
    planes: Planes,
    /// The mean colour of each cell.
    pub colours: Planes,
    /// What its picture's levels were multiplied by.
    pub gain: f32,
    /// The ground as it was, in the picture's levels.
    pub ground: Ground,
    /// From 0 for clutter to 1 for plain ground.
    pub plainness: f32,
}

/// The features of 4 x 4 cells.
pub type Block = [[f32; LANES]; FEATURES];

/// Blocks that straddle the corners of the frame's tiles, so that the four around a tile hold its
/// cells and two more on each side.
pub struct Texture {
    blocks: Vec<Block>,
    columns: usize,
    /// The roughness of its smoothest places, in levels.
    pub noise: f32,
}

impl Coarse {
    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        frame: &Frame,
        around: &Around,
        picture: &Planes,
        parameters: &Parameters,
    ) -> Self {
        let ([coverage, sure], colours) =
            (&frame.coarse, each_of(picture, |plane| frame.shrink(plane)));
        let [band, ring] =
            [&around.band, &around.ring].map(|cells| enlarged(cells, SPAN as f32, size(sure)));
        let mut seen = ring.clone();
        seen.values.iter_mut().for_each(|share| *share = f32::from(*share > 0.5));
        let patch = Patch { colours, seen, noise: 0.0, in_colour: true };
        let slope = |at: usize| {
            let step = |to: usize| gap(colour(&patch.colours, at), colour(&patch.colours, to));
            (step(at + 1) + step(at + sure.stride)).sqrt()
        };
        let has_next =
            |at: usize| at % sure.stride + 1 < sure.width && at / sure.stride + 1 < sure.height;
        let ring_pixels = (0..sure.stride * sure.height)
            .step_by(3)
            .filter(|&at| patch.seen.values[at] > 0.0 && has_next(at));
        let roughness = quantile(ring_pixels.map(slope), 0.95);
        let (ground, mut planes) = (Ground::of(&patch, coverage), patch.colours);

        let (mut sums, count) = ([splat(simd, 0.0); 2], sure.stride * sure.height);
        for at in (0..count).step_by(LANES) {
            let share = load(simd, &coverage.values, at);
            sums = [load(simd, &planes[0].values, at).mul_add(share, sums[0]), sums[1] + share];
        }
        let [total, area] = totals(&sums);
        let gain = frame.mean / (total / area.max(1e-3)).max(1.0);
        let [plain, clutter] = parameters.plain;
        let plainness = ((clutter - roughness) / (clutter - plain)).clamp(0.0, 1.0);
        for (channel, plane) in planes.iter_mut().enumerate() {
            let usual = frame.ground[channel];
            let change = usual - gain * ground.colour[channel];
            for at in (0..count).step_by(LANES) {
                let open = -load(simd, &coverage.values, at) + 1.0;
                let level = open.mul_add(change, load(simd, &plane.values, at) * gain);
                let near = load(simd, &ring.values, at)
                    .mul_add(f32::from(frame.has_ground), load(simd, &band.values, at));
                let beside = near * plainness;
                let kept = load(simd, &sure.values, at).max(beside);
                store((level - usual).mul_add(kept, usual), &mut plane.values, at);
            }
        }
        Self { colours: planes.each_ref().map(pooled), planes, gain, ground, plainness }
    }

    /// The mean distance of its cells' colours from another's, in levels.
    pub fn distance(&self, other: &Self, frame: &Frame, in_colour: bool) -> f32 {
        let (weights, chroma) = (&frame.cell_coverage, CHROMA_WEIGHT * f32::from(in_colour));
        let [total, area] = vectorised!(simd => {
            let mut sums = [splat(simd, 0.0); 2];
            for at in (0..weights.stride * weights.height).step_by(LANES) {
                let mut square = splat(simd, 0.0);
                for (channel, weight) in [1.0, chroma, chroma].into_iter().enumerate() {
                    let gap = (load(simd, &self.colours[channel].values, at) - load(simd, &other.colours[channel].values, at)) * weight;
                    square = gap.mul_add(gap, square);
                }
                let weight = load(simd, &weights.values, at);
                sums = [square.sqrt().mul_add(weight, sums[0]), sums[1] + weight];
            }
            totals(&sums)
        });
        total / area.max(1e-3)
    }

    /// The gain over the coarse grid that brings it to the light of a `good` part: at the first
    /// pixel, and its change per pixel along x and y. A large fault has no say in it, as it has in the mean.
    #[inline(always)]
    fn light<S: Simd>(&self, simd: S, frame: &Frame, good: &Self) -> [f32; 3] {
        let [columns, rows] = frame.cells();
        let seen =
            Plane::from_fn(columns, rows, |x, y| f32::from(frame.cell_coverage[(x, y)] > 0.5));
        let patch = Patch {
            colours: self.colours.clone(),
            seen: seen.clone(),
            noise: 0.0,
            in_colour: true,
        };
        let light = Pair::new(simd, patch, &good.colours, seen).photometry;
        let gain = light.gain + light.offset / frame.mean;
        if !(0.5..2.0).contains(&gain) {
            return [1.0, 0.0, 0.0];
        }
        let [across, down] = light.ramp;
        [
            gain - across - down,
            2.0 * across / (columns * SPAN) as f32,
            2.0 * down / (rows * SPAN) as f32,
        ]
    }

    /// Its texture, in the light of a `good` part if one is given.
    #[simd]
    pub fn texture<S: Simd>(&self, simd: S, frame: &Frame, good: Option<&Self>) -> Texture {
        let [gain, across, down] =
            good.map_or([1.0, 0.0, 0.0], |good| self.light(simd, frame, good));
        let mut planes = self.planes.clone();
        for (plane, usual) in planes.iter_mut().zip(frame.ground) {
            for y in 0..plane.height {
                for x in (0..plane.width).step_by(LANES) {
                    let light =
                        (ramp(simd) + x as f32).mul_add(across, gain + down * y as f32).max(0.3);
                    let ground = (-frame.coarse[0].load(simd, x, y) + 1.0) * usual;
                    plane.store(x, y, (plane.load(simd, x, y) - ground) / light + ground);
                }
            }
        }
        let mut features = Vec::from_iter(planes.iter().map(pooled));
        for chroma in &mut features[1..] {
            chroma.values.iter_mut().for_each(|value| *value *= CHROMA_WEIGHT);
        }
        let sharp = smoothed(simd, &planes[0], gaussian::<2>(0.6));
        let soft = smoothed(simd, &planes[0], gaussian::<6>(1.8));

        let of_scale = |pair: [&Plane; 2], weight: f32| {
            vectorised!(simd => sizes(simd, pair, weight)).map(|sizes| {
                let mut feature = pooled(&sizes);
                feature
                    .values
                    .iter_mut()
                    .for_each(|mean| *mean = ROOT_WEIGHT * (*mean + 1.0).sqrt());
                feature
            })
        };
        let (finer, coarser) = rayon::join(
            || of_scale([&sharp, &soft], SLOPE_WEIGHTS[0]),
            || {
                of_scale(
                    [&soft, &vectorised!(simd => smoothed(simd, &soft, gaussian::<10>(3.8)))],
                    SLOPE_WEIGHTS[1],
                )
            },
        );
        features.extend(finer.into_iter().chain(coarser));
        let inside =
            (0..sharp.stride * sharp.height).step_by((sharp.stride * sharp.height / 2000) | 1);
        let inside = inside.filter(|&at| frame.coarse[1].values[at] > 0.9);
        Texture::of(
            &features,
            quantile(inside.map(|at| (sharp.values[at] - planes[0].values[at]).abs()), 0.3),
        )
    }
}

fn each_of([a, b, c]: &Planes, work: impl Fn(&Plane) -> Plane + Sync) -> Planes {
    let (a, (b, c)) = rayon::join(|| work(a), || rayon::join(|| work(b), || work(c)));
    [a, b, c]
}

fn pooled(plane: &Plane) -> Plane {
    shrunk(plane, SPAN as f32, size(plane).map(|side| side / SPAN), WINDOW)
}

/// The sizes of the slopes along the axes and the diagonals, and of what lies above and below a
/// `smoother` copy.
#[simd]
fn sizes<S: Simd>(simd: S, [luma, smoother]: [&Plane; 2], weight: f32) -> [Plane; 6] {
    let Plane { width, height, stride, ref values, .. } = *luma;
    let mut planes = [(); 6].map(|()| Plane::new(width, height));
    for y in 1..height - 1 {
        for x in (0..width).step_by(LANES) {
            let (at, column) = (y * stride + x, ramp(simd) + x as f32);
            let weight =
                ones(column.simd_gt(0.0) & column.simd_lt(width as f32 - 1.0)) * (0.5 * weight);
            let across = (load(simd, values, at + 1) - load(simd, values, at - 1)) * weight;
            let down = (load(simd, values, at + stride) - load(simd, values, at - stride)) * weight;
            let diagonals = [(across + down) * 0.5f32.sqrt(), (across - down) * 0.5f32.sqrt()];
            let spot = (load(simd, values, at) - load(simd, &smoother.values, at)) * SPOT_WEIGHT;
            let sizes = [
                across.abs(),
                down.abs(),
                diagonals[0].abs(),
                diagonals[1].abs(),
                spot.max(0.0),
                (-spot).max(0.0),
            ];
            for i in 0..6 {
                store(sizes[i], &mut planes[i].values, at);
            }
        }
    }
    planes
}

impl Texture {
    pub(super) fn of(features: &[Plane], noise: f32) -> Self {
        let cells = size(&features[0]);
        let [columns, rows] = cells.map(|side| side / SPAN + 1);
        let block = |(x, y): (usize, usize)| -> Block {
            let cell = |block: usize, offset: usize, axis: usize| {
                (block * SPAN + offset).saturating_sub(SPAN / 2).min(cells[axis] - 1)
            };
            let places: [_; LANES] =
                std::array::from_fn(|lane| (cell(x, lane % SPAN, 0), cell(y, lane / SPAN, 1)));
            std::array::from_fn(|feature| places.map(|at| features[feature][at]))
        };
        Self { blocks: places([columns, rows]).map(block).collect(), columns, noise }
    }

    /// The four blocks around a tile: top left, top right, bottom left and bottom right.
    #[inline(always)]
    pub fn around(&self, (x, y): (usize, usize)) -> [&Block; 4] {
        let at = y * self.columns + x;
        [
            &self.blocks[at],
            &self.blocks[at + 1],
            &self.blocks[at + self.columns],
            &self.blocks[at + self.columns + 1],
        ]
    }

    /// The sum of the fourth powers of the cells' distances, which a small, strong difference rules.
    #[simd]
    pub fn mismatch<S: Simd>(&self, simd: S, other: &Self) -> f32 {
        let mut total = splat(simd, 0.0);
        for (own, others) in self.blocks.iter().zip(&other.blocks) {
            let mut square = splat(simd, 0.0);
            for (a, b) in own.iter().zip(others) {
                let gap = F::load_array_ref(simd, a) - F::load_array_ref(simd, b);
                square = gap.mul_add(gap, square);
            }
            total = square.mul_add(square, total);
        }
        total.reduce_sum()
    }
}
