//! Where in a picture, and at what size, a solid's colours are.
//!
//! A cell's *belief* in a tone of the palette is the chance that it shows that tone of the solid and
//! not the scene at large. A *place* is a square in which the tones occur in about the solid's shares.

use std::ops::Range;

use rayon::prelude::*;

use super::cells::{BINS, Cells, INNER, MARGIN, OUTER, Survey, bin_tones};
use super::light::Tolerance;
use crate::base::simd::*;
use crate::geometry::Point;
use crate::image::{Plane, Spacing};
use crate::solid::palette::{MAX_TONES, Palette};
use crate::solid::templates::CELLS_PER_SIZE;

parameters! {
    Parameters {
        /// Wider than that of a fit, since the light is not yet known.
        tolerance: Tolerance = Tolerance { brightness: 0.42, hue: 0.045, saturation: 0.3 },
        /// The odds that a cell shows the scene and not the solid, before its tone is known.
        odds: f32 = 0.8,
        /// The density of tones that the scene is taken to have even where it shows none.
        floor: f32 = 0.3,
        /// How much the solid's tones around a place count against it.
        surround: f32 = 0.15,
        /// What a place loses for each e-fold of its rank among those of its size. Small ones are
        /// many, and mostly chance.
        per_rank: f32 = 0.07,
        /// The cells by which two places of one size differ, at the least.
        apart: usize = 8,
        /// How much it counts that a place differs from its surroundings, whatever its tones.
        standing_out: f32 = 0.45,
        /// The least share of a tone of the solid that counts in full, beside its share of the solid.
        plenty: f32 = 1.5,
    }
}

/// For each bin, a byte of belief in each tone, and then in any.
pub struct Beliefs {
    table: Vec<[u8; 8]>,
    /// Each tone, and the share of the solid that has it. It is empty if colours say nothing.
    pub tones: Vec<([f32; 3], f32)>,
}

impl Beliefs {
    pub fn of_any_colour() -> Self {
        let mut table = vec![[u8::MAX; 8]; BINS + 1];
        table[BINS] = [0; 8];
        Self { table, tones: Vec::new() }
    }

    /// `scene` is the picture's histogram.
    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        palette: &Palette,
        scene: &[f32],
        parameters: &Parameters,
    ) -> Self {
        let (mut beliefs, tolerance) = (Self::of_any_colour(), &parameters.tolerance);
        for first in (0..BINS).step_by(LANES) {
            let (tone, volume) = bin_tones(simd, first);
            let against = (load(simd, scene, first) / volume + parameters.floor) * parameters.odds;
            let mut any = splat(simd, 0.0);
            for (at, &[light, red, yellow]) in palette.tones.iter().enumerate() {
                // Nearly a normal density, with heavier tails.
                let square = tolerance
                    .square(tone, [splat(simd, light), splat(simd, red), splat(simd, yellow)]);
                let root = square.mul_add(0.125, 1.0).recip();
                let along = tolerance.hue.hypot(tolerance.saturation * red.hypot(yellow));
                let density = root * root * root * root
                    / (20.0 * tolerance.brightness * tolerance.hue * along);
                any = density.mul_add(palette.shares[at], any);
                beliefs.set(first, at, density / (density + against));
            }
            beliefs.set(first, MAX_TONES, any / (any + against));
        }
        beliefs.tones = palette.tones.iter().copied().zip(palette.shares.iter().copied()).collect();
        beliefs
    }

    #[inline(always)]
    fn set<S: Simd>(&mut self, first: usize, tone: usize, belief: F<S>) {
        let bytes: i32x16<S> = (belief * 255.0).to_int();
        for lane in 0..LANES {
            self.table[first + lane][tone] = bytes[lane] as u8;
        }
    }

    /// The belief in each tone, and then in any, of sixteen cells from (x, y) of the planes.
    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, cells: &Cells, x: usize, y: usize) -> [F<S>; MAX_TONES + 1] {
        let bins: i32x16<S> = cells.bins.load(simd, x, y).to_int();
        let bins = bins.cast_unsigned().min(BINS as u32).cast_signed();
        // SAFETY: the table has two words for each bin up to `BINS`.
        let (low, high) = unsafe { gather_pairs(simd, &self.table, &bins) };
        let mut beliefs = [splat(simd, 0.0); MAX_TONES + 1];
        for tone in 0..=MAX_TONES {
            let word = if tone < 4 { low } else { high };
            beliefs[tone] =
                ((word >> (8 * (tone as u32 % 4))) & 0xff).to_float::<F<S>>() * (1.0 / 255.0);
        }
        beliefs
    }
}

/// A cell of one level's planes.
#[derive(Clone, Copy)]
pub struct Place {
    pub level: usize,
    pub x: usize,
    pub y: usize,
    pub score: f32,
}

impl Place {
    /// Its middle, and the size of an aspect that fills it, in pixels.
    pub fn in_picture(&self, survey: &Survey) -> (Point, f32) {
        let shrink = survey.cells[self.level].shrink;
        (
            [self.x, self.y].map(|at| (at as f32 - MARGIN as f32) * shrink - 0.5),
            CELLS_PER_SIZE * shrink,
        )
    }
}

/// The score of each block of 2 x 2 cells, on each level.
pub fn scored(survey: &Survey, beliefs: &Beliefs, parameters: &Parameters) -> Vec<Plane> {
    const OCTAVE: usize = 3;
    let blocks: Vec<_> = survey
        .cells
        .par_iter()
        .map(|cells| vectorised!(simd => blocks(simd, cells, beliefs)))
        .collect();
    let of_level = |(level, cells): (usize, &Cells)| {
        // Colours that a coarse cell mixes would pass for others, so finer cells are asked if there are any.
        let pooled = level.checked_sub(OCTAVE).map(|finer| {
            let (own, start) = (&blocks[level][0], 0.5 - (MARGIN / 2) as f32);
            let spacing = Spacing { start: [start; 2], step: 2.0 };
            Vec::from_iter(
                blocks[finer]
                    .iter()
                    .map(|plane| plane.resized(spacing, [own.width, own.height], 0.0)),
            )
        });
        let planes = pooled.as_ref().unwrap_or(&blocks[level]);
        vectorised!(simd => scores(simd, cells, planes, beliefs, parameters))
    };
    survey.cells.par_iter().enumerate().map(of_level).collect()
}

/// The best `count` places of some `levels`, by the `scores` of all, best first.
pub fn places(
    survey: &Survey,
    scores: &[Plane],
    parameters: &Parameters,
    levels: Range<usize>,
    count: usize,
) -> Vec<Place> {
    let of_level =
        |level: usize| best_places(&survey.cells[level], level, &scores[level], parameters, count);
    let mut places: Vec<Place> = levels.into_par_iter().flat_map_iter(of_level).collect();
    places.sort_by(|a, b| b.score.total_cmp(&a.score));
    places.truncate(count);
    places
}

fn best_places(
    cells: &Cells,
    level: usize,
    scores: &Plane,
    parameters: &Parameters,
    count: usize,
) -> Vec<Place> {
    let [width, height] = cells.size;
    let mut all = Vec::with_capacity(width * height / 4);
    for y in (MARGIN / 2..(MARGIN + height).div_ceil(2)).rev() {
        for x in MARGIN / 2..(MARGIN + width).div_ceil(2) {
            all.push(((scores[(x, y)] + 2.0).to_bits(), x as u32, y as u32));
        }
    }
    let most = count * parameters.apart.pow(2) / 2;
    if all.len() > most {
        all.select_nth_unstable_by_key(most, |&place| std::cmp::Reverse(place));
        all.truncate(most);
    }
    all.sort_unstable_by_key(|&place| std::cmp::Reverse(place));
    let (mut taken, mut places) = (vec![false; scores.width * scores.height], Vec::new());
    let reach = (parameters.apart.clamp(1, MARGIN) - 1) / 2;
    for (_, x, y) in all {
        let (x, y) = (x as usize, y as usize);
        if places.len() < count && !taken[y * scores.width + x] {
            places.push(Place {
                level,
                x: 2 * x + 1,
                y: 2 * y + 1,
                score: scores[(x, y)] - parameters.per_rank * (places.len() as f32).ln_1p(),
            });
            for row in y - reach..=y + reach {
                taken[row * scores.width..][x - reach..=x + reach].fill(true);
            }
        }
    }
    places
}

/// The belief in each tone, and then in any, of each block of 2 x 2 cells.
#[simd]
fn blocks<S: Simd>(simd: S, cells: &Cells, beliefs: &Beliefs) -> Vec<Plane> {
    let (width, height, tones) = (cells.bins.width / 2, cells.bins.height / 2, beliefs.tones.len());
    let mut planes = vec![Plane::new(width, height); tones + 1];
    for y in MARGIN / 2..height - MARGIN / 2 {
        for x in (0..width).step_by(LANES) {
            let mut sums = [[splat(simd, 0.0); 2]; MAX_TONES + 1];
            for (half, row) in [(0, 2 * y), (0, 2 * y + 1), (1, 2 * y), (1, 2 * y + 1)] {
                let beliefs = beliefs.at(simd, cells, 2 * x + half * LANES, row);
                for tone in 0..=MAX_TONES {
                    sums[tone][half] = beliefs[tone].mul_add(0.25, sums[tone][half]);
                }
            }
            for (tone, plane) in planes.iter_mut().enumerate() {
                let [first, second] = sums[if tone == tones { MAX_TONES } else { tone }];
                plane.store(x, y, pair_sums(first, second));
            }
        }
    }
    planes
}

/// Of each block, from the `planes` of its beliefs.
#[simd]
fn scores<S: Simd>(
    simd: S,
    cells: &Cells,
    planes: &[Plane],
    beliefs: &Beliefs,
    parameters: &Parameters,
) -> Plane {
    let (height, tones) = (cells.salience.height, beliefs.tones.len());
    let (mut inner, mut outer) = (Plane::default(), Plane::default());
    let gain = if tones == 0 { 1.0 } else { parameters.standing_out };
    let mut scores = cells.salience.mapped(|_, salience| gain * salience);
    let vectors = (0..scores.stride * height).step_by(LANES);
    for (plane, &(_, share)) in planes.iter().zip(&beliefs.tones) {
        plane.smooth(simd, INNER, &mut inner);
        for at in vectors.clone() {
            let overlap =
                (load(simd, &inner.values, at).min(parameters.plenty * share) * share).sqrt();
            store(load(simd, &scores.values, at) + overlap, &mut scores.values, at);
        }
    }
    if tones > 0 {
        planes[tones].smooth(simd, INNER, &mut inner);
        planes[tones].smooth(simd, OUTER, &mut outer);
        for at in vectors {
            let around = (load(simd, &outer.values, at) - load(simd, &inner.values, at) * 0.25)
                * (1.0 / 0.75);
            store(
                around.mul_add(-parameters.surround, load(simd, &scores.values, at)),
                &mut scores.values,
                at,
            );
        }
    }
    scores
}
