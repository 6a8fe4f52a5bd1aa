//! Where a frame differs from the ones before it, and whether it follows a cut.
//!
//! A thumbnail is compared with a reference, whose pixels are replaced only when they differ. So a slow
//! change adds up until it shows. For cuts, the means of a few large blocks are compared with those of
//! the frame before: `unlikeness = sum((a - b)²) / sum(a² + b²)`, about the frames' own means. It is 0
//! for equal frames and about 1 for unrelated ones, and a pan or a change of exposure hardly raises it.

use super::canvas::{Canvas, SAME_WHITE};
use super::cells::{CELL, Cells};
use super::thumbnail::{BLOCK, thumbnail};
use crate::base::simd::*;
use crate::image::{Pixels, Plane, Planes};

/// The blocks for cuts, along each side.
const COARSE: usize = 12;
/// Blocks that vary by less than this many levels are even.
const EVEN: f32 = 3.0;

parameters! {
    Parameters {
        /// Levels by which the thumbnail must change, and how many more for each level of noise.
        min_change: f32 = 2.0,
        change_per_noise: f32 = 3.5,
        /// Once in so many frames the whole is read, for what has changed too faintly to show.
        renewal: u64 = 30,
        /// A cut has at least this unlikeness, and so many times that of the frames before.
        min_cut: f32 = 0.25,
        cut_over_usual: f32 = 3.0,
        /// Frames this unlike are unrelated, unless an instance can be followed from one to the other.
        unrelated: f32 = 0.7,
    }
}

/// How a frame relates to the one before.
#[derive(Clone, Copy, PartialEq)]
pub enum Transition {
    Continuous,
    /// Very unlike, as the frames before were: fast motion, or a series of separate pictures.
    Unlike,
    Cut,
}

pub struct Changes {
    /// The number of the last frame in which each cell changed.
    pub changed_at: Cells<u64>,
    /// That of any cell.
    pub latest: u64,
    reference: Planes,
    white: f32,
    blocks: Vec<[f32; 3]>,
    usual_unlikeness: f32,
}

impl Changes {
    pub fn new(size: [usize; 2]) -> Self {
        Self {
            changed_at: Cells::new(size, 0),
            latest: 0,
            reference: Default::default(),
            white: f32::NAN,
            blocks: Vec::new(),
            usual_unlikeness: 0.0,
        }
    }

    /// Takes in the frame with this `number`, and tells the canvas what is stale.
    pub fn note(
        &mut self,
        parameters: &Parameters,
        (pixels, number): (&Pixels, u64),
        canvas: &mut Canvas,
    ) -> Transition {
        let white = pixels.white();
        if !SAME_WHITE.contains(&(white / self.white)) {
            self.white = white;
        }
        let thumbnail = thumbnail(pixels, self.white);
        let least = parameters.min_change + parameters.change_per_noise * canvas.noise();
        let mut changed = Cells::new(self.changed_at.size, false);
        let blocks = vectorised!(simd => self.compare(simd, &thumbnail, least, &mut changed));
        for cell in (0..changed.values.len()).filter(|&cell| changed[cell]) {
            (self.changed_at[cell], self.latest, canvas.stale[cell]) = (number, number, true);
        }
        canvas.check(&thumbnail, white);
        let transition = self.transition(parameters, blocks);
        if transition == Transition::Cut || number.is_multiple_of(parameters.renewal) {
            canvas.clear();
        }
        transition
    }

    /// Marks the cells that differ by more than `least` levels, and gives the means of the large blocks.
    #[simd]
    fn compare<S: Simd>(
        &mut self,
        simd: S,
        thumbnail: &Planes,
        least: f32,
        changed: &mut Cells<bool>,
    ) -> Vec<[f32; 3]> {
        let (width, height) = (thumbnail[0].width, thumbnail[0].height);
        if self.reference[0].width != width {
            self.reference = [(); 3].map(|()| Plane::new(width, height));
        }
        let (mut sums, mut blocks) = ([(); 3].map(|()| Plane::new(width, COARSE)), Vec::new());
        for y in 0..height {
            for x in (0..width).step_by(LANES) {
                let (colour, mut gap) = (
                    [
                        thumbnail[0].load(simd, x, y),
                        thumbnail[1].load(simd, x, y),
                        thumbnail[2].load(simd, x, y),
                    ],
                    splat(simd, 0.0),
                );
                for (plane, channel) in self.reference.iter().zip(colour) {
                    gap = gap.max((plane.load(simd, x, y) - channel).abs());
                }
                for (sum, channel) in sums.iter_mut().zip(colour) {
                    sum.store(
                        x,
                        y * COARSE / height,
                        sum.load(simd, x, y * COARSE / height) + channel,
                    );
                }
                let differs = gap.simd_gt(least) & (ramp(simd) + x as f32).simd_lt(width as f32);
                if differs.any_true() {
                    for (plane, channel) in self.reference.iter_mut().zip(colour) {
                        plane.store(x, y, differs.select(channel, plane.load(simd, x, y)));
                    }
                    let first = changed.at([(x * BLOCK) as f32, (y * BLOCK) as f32]);
                    lanes_of(differs).for_each(|lane| changed[first + lane * BLOCK / CELL] = true);
                }
            }
        }
        for (row, column) in (0..COARSE * COARSE).map(|at| (at / COARSE, at % COARSE)) {
            let columns = column * width / COARSE..(column + 1) * width / COARSE;
            let rows = ((row + 1) * height).div_ceil(COARSE) - (row * height).div_ceil(COARSE);
            let weight = ((rows * columns.len()).max(1) as f32).recip();
            blocks.push(
                sums.each_ref()
                    .map(|sum| columns.clone().map(|x| sum[(x, row)]).sum::<f32>() * weight),
            );
        }
        blocks
    }

    fn transition(&mut self, parameters: &Parameters, mut blocks: Vec<[f32; 3]>) -> Transition {
        for channel in 0..3 {
            let mean = blocks.iter().map(|block| block[channel]).sum::<f32>() / blocks.len() as f32;
            blocks.iter_mut().for_each(|block| block[channel] -= mean);
        }
        let before = std::mem::replace(&mut self.blocks, blocks);
        if before.is_empty() {
            return Transition::Cut;
        }
        let pairs = || before.as_flattened().iter().zip(self.blocks.as_flattened());
        let unlikeness = pairs().map(|(a, b)| (a - b) * (a - b)).sum::<f32>()
            / pairs().map(|(a, b)| a * a + b * b + EVEN * EVEN).sum::<f32>();
        let usual = self.usual_unlikeness;
        self.usual_unlikeness += 0.5 * (unlikeness - usual);
        if unlikeness > parameters.min_cut.max(parameters.cut_over_usual * usual) {
            Transition::Cut
        } else if unlikeness > parameters.unrelated {
            Transition::Unlike
        } else {
            Transition::Continuous
        }
    }
}
