//! What the search for every solid reads of a picture: its tones on coarse grids, and its edges.

use rayon::prelude::*;

use super::edgels::{self, Edgels};
use crate::base::error::Result;
use crate::base::simd::*;
use crate::base::threads::Control;
use crate::image::{Image, Plane, Planes, Pyramid};
use crate::solid::tone::tones;

/// Cells on every side of a plane that lie outside the picture.
pub const MARGIN: usize = 20;
/// Tones are counted in bins: so many of brightness, and of each part of chromaticity.
const BRIGHTNESSES: usize = 12;
const CHROMAS: usize = 32;
pub const BINS: usize = BRIGHTNESSES * CHROMAS * CHROMAS;
const DARKEST: f32 = -1.7;
const BINS_PER_BRIGHTNESS: f32 = 3.5;
/// Bins of chromaticity widen beyond about this, since pale colours are the commonest.
const PALE: f32 = 0.35;
const BINS_PER_CHROMA: f32 = 23.0;

/// Means over about a solid's size and over twice that, in blocks of 2 x 2 cells.
pub const INNER: [f32; 3] = [0.26, 0.24, 0.13];
pub const OUTER: [f32; 6] = [1.0 / 11.0; 6];
/// Edges are taken from a level with at least this many pixels along a cell, if there is one.
const EDGE_PIXELS: f32 = 3.1;

/// A cell is 2 x 2 pixels of a level.
pub struct Cells {
    /// Pixels of the picture along a cell's side.
    pub shrink: f32,
    /// Without the margins.
    pub size: [usize; 2],
    pub tones: Planes,
    /// The bin of each cell's tone, which is [`BINS`] outside the picture.
    pub bins: Plane,
    /// From 0 to 1: how much the tones around each block of 2 x 2 cells differ from those further out.
    pub salience: Plane,
}

pub struct Survey {
    /// Finest first.
    pub cells: Vec<Cells>,
    /// Of every other level, finest first.
    edgels: Vec<Edgels>,
    /// The share of the picture in each bin, a little blurred.
    pub histogram: Vec<f32>,
}

impl Survey {
    /// Of one or more `levels` of a pyramid, finest first. The histogram comes from a level beyond the
    /// `finest` few, which have too many cells to be worth counting.
    pub fn new(
        pyramid: &Pyramid,
        (levels, finest): (&[usize], usize),
        parameters: &edgels::Parameters,
        control: &Control,
    ) -> Result<Self> {
        let Pyramid { levels: images, shrinks, .. } = pyramid;
        let edge_level =
            |&level: &usize| pyramid.level_for(2.0 * shrinks[level] / EDGE_PIXELS) / 2 * 2;
        let mut edge_levels = Vec::from_iter(levels.iter().map(edge_level));
        edge_levels.dedup();
        let edgels = edge_levels.par_iter().with_max_len(1).map(|&level| {
            control.check()?;
            Ok(vectorised!(simd => Edgels::new(simd, &images[level], shrinks[level], parameters)))
        });
        let cells = levels.par_iter().with_max_len(1).map(|&level| {
            control.check()?;
            Ok(vectorised!(simd => Cells::new(simd, &images[level], shrinks[level])))
        });
        let (edgels, cells) =
            rayon::join(|| edgels.collect::<Result<_>>(), || cells.collect::<Result<Vec<_>>>());
        let cells = cells?;
        Ok(Self {
            histogram: histogram(&cells[(finest + 2).min(cells.len() - 1)]),
            cells,
            edgels: edgels?,
        })
    }

    /// One grid of cells, and the edges that suit it.
    pub fn level(&self, level: usize) -> (&Cells, &Edgels) {
        let cells = &self.cells[level];
        let suits = |edgels: &&Edgels| edgels.shrink * EDGE_PIXELS <= cells.shrink;
        (cells, self.edgels.iter().rfind(suits).unwrap_or(&self.edgels[0]))
    }
}

impl Cells {
    #[simd]
    fn new<S: Simd>(simd: S, image: &Image, shrink: f32) -> Self {
        let size @ [width, height] = [image.width() / 2, image.height() / 2];
        let blank = || Plane::new(width + 2 * MARGIN + LANES, height + 2 * MARGIN);
        let mut cells = Self {
            shrink: 2.0 * shrink,
            size,
            tones: [blank(), blank(), blank()],
            bins: blank(),
            salience: Plane::default(),
        };
        cells.bins.values.fill(BINS as f32);
        for y in 0..height {
            for x in (0..width).step_by(LANES) {
                let mut sums = [[splat(simd, 0.0); 2]; 3];
                for (half, row) in [(0, 2 * y), (0, 2 * y + 1), (1, 2 * y), (1, 2 * y + 1)] {
                    let colour = image.load(simd, (2 * x + half * LANES).min(image.width()), row);
                    for channel in 0..3 {
                        sums[channel][half] = colour[channel].mul_add(0.25, sums[channel][half]);
                    }
                }
                let [luma, red, yellow] = sums;
                let tone = tones([
                    pair_sums(luma[0], luma[1]),
                    pair_sums(red[0], red[1]),
                    pair_sums(yellow[0], yellow[1]),
                ]);
                let is_inside = (ramp(simd) + x as f32).simd_lt(width as f32);
                let (x, y) = (x + MARGIN, y + MARGIN);
                for part in 0..3 {
                    cells.tones[part].store(x, y, tone[part] * ones(is_inside));
                }
                cells.bins.store(x, y, is_inside.select(bin(tone), splat(simd, BINS as f32)));
            }
        }
        cells.salience = cells.salience(simd);
        cells
    }

    #[inline(always)]
    fn salience<S: Simd>(&self, simd: S) -> Plane {
        /// The differences in each part of a tone at which a block half stands out.
        const CLEAR: [f32; 3] = [0.35, 0.07, 0.07];
        let (width, height) = (self.bins.width / 2, self.bins.height / 2);
        let mut squares = Plane::new(width, height);
        let (mut inner, mut outer) = (Plane::default(), Plane::default());
        // The picture's border is repeated, so that it does not stand out itself.
        let cell =
            |block: usize, axis: usize| (2 * block).min(MARGIN + self.size[axis] - 1).max(MARGIN);
        for (tones, clear) in self.tones.iter().zip(CLEAR) {
            let blocks =
                Plane::from_fn(width, height, |x, y| tones[(cell(x, 0), cell(y, 1))] / clear);
            blocks.smooth(simd, INNER, &mut inner);
            blocks.smooth(simd, OUTER, &mut outer);
            squares = squares.mapped(|at, sum| sum + (inner.values[at] - outer.values[at]).powi(2));
        }
        squares.mapped(|_, square| square.sqrt() / (square.sqrt() + 1.0))
    }

    #[inline(always)]
    pub fn tones_at<S: Simd>(&self, simd: S, x: usize, y: usize) -> [F<S>; 3] {
        [
            self.tones[0].load(simd, x, y),
            self.tones[1].load(simd, x, y),
            self.tones[2].load(simd, x, y),
        ]
    }
}

#[inline(always)]
fn bin<S: Simd>(tone: [F<S>; 3]) -> F<S> {
    let mut bin =
        ((tone[0] - DARKEST) * BINS_PER_BRIGHTNESS).max(0.0).min(BRIGHTNESSES as f32 - 1.0).floor();
    for part in &tone[1..] {
        let at = (*part / (part.abs() + PALE)).mul_add(BINS_PER_CHROMA, (CHROMAS / 2) as f32 + 0.5);
        bin = bin.mul_add(CHROMAS as f32, at.max(0.0).min(CHROMAS as f32 - 1.0).floor());
    }
    bin
}

/// The tones in the middles of sixteen bins from `first` on, and the bins' volumes.
#[inline(always)]
pub fn bin_tones<S: Simd>(simd: S, first: usize) -> ([F<S>; 3], F<S>) {
    let light = DARKEST + ((first / CHROMAS / CHROMAS) as f32 + 0.5) / BINS_PER_BRIGHTNESS;
    let mut tone = [
        splat(simd, light),
        splat(simd, (first / CHROMAS % CHROMAS) as f32),
        ramp(simd) + (first % CHROMAS) as f32,
    ];
    let mut volume = splat(simd, BINS_PER_BRIGHTNESS.recip());
    for part in &mut tone[1..] {
        let squeezed = (*part - (CHROMAS / 2) as f32) * BINS_PER_CHROMA.recip();
        let stretch = (-squeezed.abs() + 1.0).recip();
        *part = squeezed * stretch * PALE;
        volume *= stretch * stretch * (PALE / BINS_PER_CHROMA);
    }
    (tone, volume)
}

fn histogram(cells: &Cells) -> Vec<f32> {
    let mut shares = vec![0.0; BINS + 1];
    let each = ((cells.size[0] * cells.size[1]).max(1) as f32).recip();
    cells.bins.values.iter().for_each(|&bin| shares[bin as usize] += each);
    shares.truncate(BINS);
    for stride in [1, CHROMAS, CHROMAS * CHROMAS] {
        let sharp = shares.clone();
        for (share, (before, after)) in
            shares[stride..].iter_mut().zip(sharp.iter().zip(&sharp[2 * stride..]))
        {
            *share = 0.5 * *share + 0.25 * (before + after);
        }
    }
    shares
}
