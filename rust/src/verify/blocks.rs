//! The scene laid over a template, summed in blocks of 4 x 4 pixels.
//!
//! Each block gets the mean colours of template and scene, and the means of `g_t . g_t`, `g_t . g_s`
//! and `g_s . g_s`, where `g` is the gradient of the luma. The work goes by strips of four blocks side
//! by side, and the mask is held as a bit for each pixel.

use fearless_simd::u8x16;

use crate::base::simd::*;
use crate::geometry::Transform;
use crate::image::gradients::differences;
use crate::image::{Image, Located, Plane};
use crate::model::Template;

const SIDE: usize = 4;
/// Of a block, for one pixel.
const SHARE: f32 = 1.0 / (SIDE * SIDE) as f32;
/// Empty rows above and below the template, for the neighbours of its first and last.
const PAD: usize = 2;

/// Sixteen blocks.
#[derive(Clone, Copy)]
pub struct Blocks<S: Simd> {
    /// In pixels of the template.
    pub centre: [F<S>; 2],
    /// The share of the block that lies in the mask, and that of it in the picture too.
    pub area: F<S>,
    pub seen: F<S>,
    /// Mean colours, away from the outline.
    pub template: [F<S>; 3],
    pub scene: [F<S>; 3],
    /// The share of the block that is deep enough inside to have a gradient of its own.
    pub core: F<S>,
    /// Mean products of the luma's gradients there: the template's with itself, with the scene's,
    /// and the scene's with itself.
    pub products: [F<S>; 3],
}

/// A thread's working memory.
#[derive(Default)]
pub struct Overlay {
    /// Sixteen pixels to a word, with an empty word before each row and after the last.
    mask: Vec<u16>,
    strips: Vec<Strip>,
    /// The scene's luma, from one row above the template's first.
    luma: Plane,
}

/// Four rows of sixteen pixels, with a bit for each.
struct Strip {
    left: usize,
    top: usize,
    /// The pixels whose neighbours lie in the mask too.
    inside: [u16; SIDE],
    /// Those for which that holds two pixels away. Sampling clears the ones outside the picture.
    core: [u16; SIDE],
}

impl Overlay {
    #[simd]
    pub fn blocks<S: Simd>(
        &mut self,
        simd: S,
        template: &Template,
        level: &Image,
        level_from_grid: &Transform,
    ) -> Vec<Blocks<S>> {
        let [width, height] = template.size();
        self.list_strips(simd, template);
        self.luma.reshape(width, height.next_multiple_of(SIDE) + 2);
        let zero = splat(simd, 0.0);
        let mut blocks = Vec::with_capacity(self.strips.len().div_ceil(SIDE));
        for four in self.strips.chunks_mut(SIDE) {
            let mut sums = [[zero; _]; SIDE];
            for (sums, strip) in sums.iter_mut().zip(four) {
                *sums = strip.sample(simd, template, level, level_from_grid, &mut self.luma);
            }
            blocks.push(Blocks::new(by_block(&sums)));
        }
        for (blocks, four) in blocks.iter_mut().zip(self.strips.chunks(SIDE)) {
            let mut sums = [[zero; _]; SIDE];
            for (sums, strip) in sums.iter_mut().zip(four) {
                *sums = strip.products(simd, template, &self.luma);
            }
            let [core, aa, ab, bb] = by_block(&sums);
            // Central differences span two pixels.
            let per_core = core.max(1.0).recip() * 0.25;
            blocks.core = core * SHARE;
            blocks.products = [aa * per_core, ab * per_core, bb * per_core];
        }
        blocks
    }

    /// Lists the strips that hold any of the mask.
    #[inline(always)]
    fn list_strips<S: Simd>(&mut self, simd: S, template: &Template) {
        let [width, height] = template.size();
        let pitch = width.div_ceil(LANES) + 1;
        self.mask.clear();
        self.mask.resize((height.next_multiple_of(SIDE) + 2 * PAD) * pitch + 1, 0);
        for (y, words) in self.mask[PAD * pitch..].chunks_mut(pitch).take(height).enumerate() {
            let bytes = template.luma(y).as_chunks::<LANES>().0;
            for (word, bytes) in words[1..].iter_mut().zip(bytes) {
                *word = u8x16::load_array_ref(simd, bytes).simd_gt(0).to_bitmask() as u16;
            }
            words[pitch - 1] &= u16::MAX >> (width.next_multiple_of(LANES) - width);
        }
        self.strips.clear();
        for top in (0..height).step_by(SIDE) {
            for left in (0..width).step_by(LANES) {
                let words =
                    &self.mask[top * pitch + left / LANES..][..(SIDE + 2 * PAD - 1) * pitch + 3];
                // The four rows from `first` on, side by side in one number.
                let rows = |first: usize, column: usize| {
                    let word = |row: usize| u64::from(words[(first + row) * pitch + column]);
                    word(0) | word(1) << 16 | word(2) << 32 | word(3) << 48
                };
                let (before, here, after) = (rows(PAD, 0), rows(PAD, 1), rows(PAD, 2));
                let (above, below) = (rows(0, 1), rows(2 * PAD, 1));
                let beside = |reach: u32| {
                    let low = 0x0001_0001_0001_0001 * ((1 << reach) - 1);
                    let high = low << (16 - reach);
                    (here << reach & !low | before >> (16 - reach) & low)
                        & (here >> reach & !high | after << (16 - reach) & high)
                };
                let inside =
                    here & beside(1) & (above >> 16 | here << 16) & (below << 16 | here >> 16);
                let core = inside & beside(2) & above & below;
                let [inside, core] =
                    [inside, core].map(|bits| [0, 16, 32, 48].map(|row| (bits >> row) as u16));
                if here != 0 {
                    self.strips.push(Strip { left, top, inside, core });
                }
            }
        }
    }
}

impl Strip {
    /// Writes the scene's luma, and gives the sums down each column that [`Blocks::new`] reads.
    #[inline(always)]
    fn sample<S: Simd>(
        &mut self,
        simd: S,
        template: &Template,
        level: &Image,
        level_from_grid: &Transform,
        luma: &mut Plane,
    ) -> [F<S>; 10] {
        let (zero, columns) = (splat(simd, 0.0), ramp(simd) + self.left as f32);
        let (mut places, mut seen) = ([Located::corner(simd); SIDE], [zero; SIDE]);
        let (mut area, mut down) = (zero, zero);
        for row in 0..SIDE {
            let y = splat(simd, (self.top + row) as f32);
            let (u, v) = level_from_grid.apply_lanes(columns, y);
            let (inside, in_frame) =
                (mask32x16::from_bitmask(simd, self.inside[row].into()), level.contains(u, v));
            (places[row], seen[row]) = (level.locate(u, v), ones(inside & in_frame));
            (area, down) = (area + ones(inside), ones(inside).mul_add(y, down));
            self.core[row] &= in_frame.to_bitmask() as u16;
        }
        let ([mut own, mut scene], last) = ([[zero; 3]; 2], template.size()[1] - 1);
        for row in 0..SIDE {
            let colour = level.read(&places[row]).colour;
            luma.store(self.left, self.top + row + 1, colour[0]);
            for channel in 0..3 {
                scene[channel] = colour[channel].mul_add(seen[row], scene[channel]);
            }
            let bytes = &template.luma((self.top + row).min(last))[self.left..];
            own[0] = widen(simd, bytes).mul_add(seen[row], own[0]);
        }
        // Two rows share their chroma.
        let pairs = [seen[0] + seen[1], seen[2] + seen[3]];
        for pair in 0..2 {
            for channel in 0..2 {
                let chroma = template.chroma_lanes(
                    simd,
                    channel,
                    self.left,
                    (self.top + 2 * pair).min(last),
                );
                own[1 + channel] = chroma.mul_add(pairs[pair], own[1 + channel]);
            }
        }
        [
            area,
            pairs[0] + pairs[1],
            area * columns,
            down,
            own[0],
            own[1],
            own[2],
            scene[0],
            scene[1],
            scene[2],
        ]
    }

    /// The sums down each column of the core: of its pixels, and of the three products of gradients.
    /// What `luma` holds outside the mask is stale, and is only ever selected away.
    #[inline(always)]
    fn products<S: Simd>(&self, simd: S, template: &Template, luma: &Plane) -> [F<S>; 4] {
        let (mut sums, bytes, width) =
            ([splat(simd, 0.0); 4], template.luma(0), template.size()[0]);
        for row in (0..SIDE).filter(|&row| self.core[row] != 0) {
            let (y, stride) = (self.top + row, luma.stride);
            let own = &bytes[(y - 1) * width + self.left..][..2 * width + LANES];
            let scene = &luma.values[y * stride + self.left..][..2 * stride + LANES];
            let ax = widen(simd, &own[width + 1..]) - widen(simd, &own[width - 1..]);
            let ay = widen(simd, &own[2 * width..]) - widen(simd, own);
            let [bx, by] = differences(simd, scene, stride, stride);
            let terms = [
                splat(simd, 1.0),
                ax.mul_add(ax, ay * ay),
                ax.mul_add(bx, ay * by),
                bx.mul_add(bx, by * by),
            ];
            let core = mask32x16::from_bitmask(simd, self.core[row].into());
            for k in 0..terms.len() {
                sums[k] = core.select(sums[k] + terms[k], sums[k]);
            }
        }
        sums
    }
}

/// From the sums down the columns of four strips to those of their sixteen blocks.
#[inline(always)]
fn by_block<S: Simd, const N: usize>([a, b, c, d]: &[[F<S>; N]; SIDE]) -> [F<S>; N] {
    let mut sums = *a;
    for k in 0..N {
        sums[k] = pair_sums(pair_sums(a[k], b[k]), pair_sums(c[k], d[k]));
    }
    sums
}

impl<S: Simd> Blocks<S> {
    /// As yet without a core.
    #[inline(always)]
    fn new([area, seen, x, y, a0, a1, a2, b0, b1, b2]: [F<S>; 10]) -> Self {
        let (per_area, per_seen) = (area.max(1.0).recip(), seen.max(1.0).recip());
        let zero = splat(area.token(), 0.0);
        Self {
            centre: [x * per_area, y * per_area],
            area: area * SHARE,
            seen: seen * SHARE,
            template: [a0 * per_seen, a1 * per_seen, a2 * per_seen],
            scene: [b0 * per_seen, b1 * per_seen, b2 * per_seen],
            core: zero,
            products: [zero; 3],
        }
    }
}

#[cfg(test)]
#[path = "blocks_tests.rs"]
mod tests;
