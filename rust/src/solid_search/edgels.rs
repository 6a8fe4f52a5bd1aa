//! The edge points of one level of a picture, each with the tones on its two sides.

use std::ops::Range;

use crate::base::simd::*;
use crate::image::{Image, Plane};
use crate::solid::sampling::CHROMA_GAIN;
use crate::solid::templates::DIRECTIONS;
use crate::solid::tone::tones;

parameters! {
    Parameters {
        /// The gradient at which a point has half of the full strength: in levels per pixel, and as a
        /// share of the brightness.
        faint: f32 = 1.5,
        faint_share: f32 = 0.025,
        /// Weaker points are left out.
        min_strength: f32 = 0.25,
        /// How many pixels to either side the tones are read.
        aside: f32 = 1.8,
    }
}

/// Points are listed strip by strip, so that those of a square are a few runs of the list.
const STRIP: usize = 2 * LANES;

/// Sixteen points.
#[derive(Clone, Copy, Default)]
pub struct Block {
    pub places: [[f32; LANES]; 2],
    /// Of the normal towards the brighter side, from 0 to [`DIRECTIONS`].
    pub directions: [f32; LANES],
    /// From 0, for no point, to 1.
    pub strengths: [f32; LANES],
    /// On the darker and on the brighter side.
    pub tones: [[[f32; LANES]; 3]; 2],
}

pub struct Edgels {
    /// Pixels of the picture per pixel of the level.
    pub shrink: f32,
    pub blocks: Vec<Block>,
    /// For each strip, the number of the first point of each row, and of the point after the last.
    starts: Vec<Vec<u32>>,
}

impl Edgels {
    /// The maxima of the gradient of all channels together.
    #[simd]
    pub fn new<S: Simd>(simd: S, image: &Image, shrink: f32, parameters: &Parameters) -> Self {
        let (width, height) = (image.width(), image.height());
        let mut edgels = Self { shrink, blocks: vec![Block::default()], starts: Vec::new() };
        // Of three rows in turn: the gradient's square, the doubled normal, and the strength.
        let mut rows = [(); 3].map(|()| Plane::new(STRIP + LANES, 4));
        let mut count = 0;
        for left in (0..width).step_by(STRIP) {
            let mut starts = vec![count as u32; 3];
            for y in 1..height.saturating_sub(1) {
                rows.rotate_left(1);
                for x in (0..STRIP + LANES).step_by(LANES) {
                    let gradient =
                        gradient(simd, image, (left + x + 1).min(width - 1), y, parameters);
                    for part in 0..4 {
                        rows[2].store(x, part, gradient[part]);
                    }
                }
                for x in (1..=STRIP).step_by(LANES).filter(|_| y >= 3) {
                    let (a, b, strength) = (
                        rows[1].load(simd, x, 1),
                        rows[1].load(simd, x, 2),
                        rows[1].load(simd, x, 3),
                    );
                    let is_edge = is_maximum(simd, &rows, x)
                        & strength.simd_gt(parameters.min_strength)
                        & (ramp(simd) + (left + x + 3) as f32).simd_lt(width as f32);
                    let (a, b, strength) = (a.to_array(), b.to_array(), strength.to_array());
                    for lane in lanes_of(is_edge) {
                        let block = &mut edgels.blocks[count / LANES];
                        let at = count % LANES;
                        (block.places[0][at], block.places[1][at]) =
                            ((left + x + 1 + lane) as f32, (y - 1) as f32);
                        // The doubled normal waits in the place of the tones.
                        (block.tones[0][0][at], block.tones[0][1][at], block.strengths[at]) =
                            (a[lane], b[lane], strength[lane]);
                        count += 1;
                        if count % LANES == 0 {
                            crate::base::memory::push(&mut edgels.blocks, Block::default());
                        }
                    }
                }
                starts.extend((y >= 3).then_some(count as u32));
            }
            edgels.starts.push(starts);
        }
        for block in &mut edgels.blocks {
            describe(simd, image, block, parameters.aside);
        }
        edgels
    }

    /// Runs of points that hold all those within some columns and rows of the level.
    pub fn within(
        &self,
        [left, top, right, bottom]: [f32; 4],
    ) -> impl Iterator<Item = Range<usize>> {
        let strip = |x: f32| (x - 2.0) as usize / STRIP;
        let strips = self.starts.iter().take(strip(right) + 1).skip(strip(left));
        strips.map(move |starts| {
            let start = |y: f32| starts[(y as usize).min(starts.len() - 1)] as usize;
            start(top)..start(bottom + 1.0)
        })
    }
}

/// From the structure tensor (Di Zenzo, 1986) of sixteen pixels from column `x`, which is not the first.
#[inline(always)]
fn gradient<S: Simd>(
    simd: S,
    image: &Image,
    x: usize,
    y: usize,
    parameters: &Parameters,
) -> [F<S>; 4] {
    let (left, right) = (image.load(simd, x.max(1) - 1, y), image.load(simd, x + 1, y));
    let (above, below) = (image.load(simd, x, y - 1), image.load(simd, x, y + 1));
    let [mut a, mut b] = [splat(simd, 0.0); 2];
    for channel in 0..3 {
        let gain = if channel == 0 { 0.5 } else { 0.5 * CHROMA_GAIN };
        let (across, down) =
            ((right[channel] - left[channel]) * gain, (below[channel] - above[channel]) * gain);
        a = (across + down).mul_add(across - down, a);
        b = (across + across).mul_add(down, b);
    }
    let square = a.mul_add(a, b * b).sqrt();
    let faint = (left[0] + right[0]).mul_add(0.5 * parameters.faint_share, parameters.faint);
    [square, a, b, square * faint.mul_add(faint, square).approximate_recip()]
}

/// Along the nearest of four directions.
#[inline(always)]
fn is_maximum<S: Simd>(simd: S, [above, row, below]: &[Plane; 3], x: usize) -> mask32x16<S> {
    let (here, a, b) = (row.load(simd, x, 0), row.load(simd, x, 1), row.load(simd, x, 2));
    let (is_straight, is_across, is_falling) =
        (a.abs().simd_gt(b.abs()), a.simd_gt(0.0), b.simd_gt(0.0));
    let before = is_straight.select(
        is_across.select(row.load(simd, x - 1, 0), above.load(simd, x, 0)),
        is_falling.select(above.load(simd, x - 1, 0), above.load(simd, x + 1, 0)),
    );
    let after = is_straight.select(
        is_across.select(row.load(simd, x + 1, 0), below.load(simd, x, 0)),
        is_falling.select(below.load(simd, x + 1, 0), below.load(simd, x - 1, 0)),
    );
    here.simd_ge(before) & here.simd_gt(after)
}

/// Gives the points of a block their directions and tones.
#[inline(always)]
fn describe<S: Simd>(simd: S, image: &Image, block: &mut Block, aside: f32) {
    let (a, b) = (F::load_array(simd, block.tones[0][0]), F::load_array(simd, block.tones[0][1]));
    let (x, y) = (F::load_array(simd, block.places[0]), F::load_array(simd, block.places[1]));
    let doubled = a / a.mul_add(a, b.mul_add(b, 1e-12)).sqrt();
    // The normal at an angle from 0 to half a turn.
    let (cos, sin) = (
        doubled.mul_add(0.5, 0.5).max(0.0).sqrt().copysign(b),
        doubled.mul_add(-0.5, 0.5).max(0.0).sqrt(),
    );
    let behind = image.locate(cos.mul_add(-aside, x), sin.mul_add(-aside, y));
    let ahead = image.locate(cos.mul_add(aside, x), sin.mul_add(aside, y));
    let (behind, ahead) = (image.read(&behind).colour, image.read(&ahead).colour);
    let is_rising = ahead[0].simd_gt(behind[0]);
    // This is within four degrees of the angle, in quarter turns.
    let angle = -cos / (cos.abs() + sin) + 1.0;
    block.directions = (is_rising.select(angle, angle + 2.0) * (DIRECTIONS / 4) as f32).to_array();
    let (behind, ahead) = (tones(behind), tones(ahead));
    for part in 0..3 {
        block.tones[0][part] = is_rising.select(behind[part], ahead[part]).to_array();
        block.tones[1][part] = is_rising.select(ahead[part], behind[part]).to_array();
    }
}
