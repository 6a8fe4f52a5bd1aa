//! Scanning: trying a view at one scale and angle at every place, as a template matcher does.
//!
//! Windows find little of an icon, a letter or a tile, whose edges are like those of a thousand other
//! drawings. But such things mostly lie upright at their own size, or as others of their kind do in the
//! same picture. The score of a place is the mean cosine between the view's edge normals and the
//! scene's gradients (Steger, 2001), on the level where the view is about 20 pixels across. At the
//! picture's border it is the mean over the points that lie inside.

use std::ops::Range;

use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::simd::*;
use crate::geometry::{Nearness, Place, Places, Point, Transform, length};
use crate::image::gradients::differences;
use crate::image::{Image, Plane};
use crate::search::{Hypothesis, Search};

const BAND_ROWS: usize = 64;
/// The edge points of a view that are tried, and how many of them dismiss most places.
const POINTS: usize = 48;
const FIRST_POINTS: usize = 10;
/// Gradients fade out below this many times the noise.
const FAINT: f32 = 2.0;

parameters! {
    Parameters {
        /// The score that a place needs, and the share of that which its first points need.
        min_score: f32 = 0.68,
        first_share: f32 = 0.75,
        /// The least share of a view's points that the mean is taken over.
        min_in_frame: f32 = 0.5,
        /// A seed's log odds are 0 at the first score, and rise by the second for a whole unit of it.
        even_score: f32 = 0.78,
        odds_per_score: f32 = 20.0,
    }
}

/// A view's edge points at one pose, in whole pixels of a level.
struct Pattern {
    seed: Hypothesis,
    level: usize,
    /// The offset of each, its normal times its weight, and whether either sign of gradient will do.
    points: Vec<([i32; 2], Point, bool)>,
    /// The total weight of the first points, and of all.
    weights: [f32; 2],
    reach: usize,
}

/// Seeds for each of the `patterns`' views, with the linear part of its pose, wherever they fit.
pub fn scan(
    search: &Search,
    parameters: &Parameters,
    patterns: &[Hypothesis],
) -> Result<Vec<Hypothesis>> {
    let mut patterns: Vec<Pattern> =
        patterns.iter().filter_map(|seed| Pattern::new(search, seed)).collect();
    patterns.sort_by_key(|pattern| pattern.level);
    let bands = patterns.chunk_by(|a, b| a.level == b.level).flat_map(|patterns| {
        let height = search.scene.pyramid.levels[patterns[0].level].height();
        (0..height)
            .step_by(BAND_ROWS)
            .map(move |top| (patterns, top..(top + BAND_ROWS).min(height)))
    });
    let found = Vec::from_iter(bands).into_par_iter().map(|(patterns, rows)| {
        let (level, reach) = (patterns[0].level, patterns.iter().map(|pattern| pattern.reach).max().unwrap_or(0));
        let image = &search.scene.pyramid.levels[level];
        let directions = vectorised!(simd => Directions::new(simd, image, rows, reach, search.scene.noise(level)));
        let mut seeds = Vec::new();
        for pattern in patterns {
            search.control.check()?;
            let scene_from_level = Transform::resize(search.scene.pyramid.shrinks[level]);
            for (at, score) in vectorised!(simd => directions.peaks(simd, parameters, pattern)) {
                let pose = Transform::affine(pattern.seed.pose.linear(), scene_from_level.apply(at));
                seeds.push(Hypothesis { pose, score: parameters.odds_per_score * (score - parameters.even_score), votes: 1, ..pattern.seed });
            }
        }
        Ok(seeds)
    });
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

impl Pattern {
    fn new(search: &Search, seed: &Hypothesis) -> Option<Self> {
        let (template, pyramid) = (&search.look(seed).templates[0], &search.scene.pyramid);
        let level = pyramid.level_for(seed.pose.scale() / template.grid.scale);
        let linear = seed.pose.linear() / pyramid.shrinks[level];
        let (for_normals, mut points, mut weights) =
            (linear.try_inverse()?.transpose(), Vec::new(), [0.0; 2]);
        vectorised!(simd => for block in template.edges.iter().take(POINTS / LANES) {
            let edges = block.lanes(simd);
            for lane in 0..LANES {
                // An inner edge counts as far as it is one of luma.
                let weight = edges.inner[lane] * edges.step[0][lane] + edges.outline[lane];
                let at = linear * nalgebra::Vector2::new(edges.x[lane], edges.y[lane]);
                let normal: Point = (for_normals * nalgebra::Vector2::new(edges.normal[0][lane], edges.normal[1][lane])).into();
                if weight > 0.2 {
                    weights = [weights[0] + if points.len() < FIRST_POINTS { weight } else { 0.0 }, weights[1] + weight];
                    points.push(([at.x, at.y].map(|at| at.round() as i32), normal.map(|part| part * weight / length(normal)), edges.outline[lane] > 0.0));
                }
            }
        });
        let reach =
            points.iter().flat_map(|(offset, ..)| offset.map(i32::unsigned_abs)).max()? as usize;
        let image = &pyramid.levels[level];
        (points.len() >= FIRST_POINTS && reach <= image.width().max(image.height()))
            .then_some(Self { seed: *seed, level, points, weights, reach })
    }
}

/// The unit gradients of some rows of a level, within a margin that is empty beyond the picture.
struct Directions {
    planes: [Plane; 2],
    rows: Range<usize>,
    width: usize,
    height: usize,
    margin: usize,
}

impl Directions {
    #[simd]
    fn new<S: Simd>(simd: S, image: &Image, rows: Range<usize>, reach: usize, noise: f32) -> Self {
        let (width, margin) = (image.width(), reach + 1);
        let read =
            rows.start.saturating_sub(margin + 1)..(rows.end + margin + 1).min(image.height());
        let mut luma = Plane::new(width, read.len());
        for (row, y) in read.clone().enumerate() {
            for x in (0..width).step_by(LANES) {
                luma.store(x, row, image.load(simd, x, y)[0]);
            }
        }
        let mut planes =
            [(); 2].map(|()| Plane::new(width + 2 * margin + LANES, rows.len() + 2 * margin));
        for y in read.start + 1..read.end.saturating_sub(1) {
            for x in (0..width).step_by(LANES) {
                let [across, down] = differences(
                    simd,
                    &luma.values,
                    (y - read.start) * luma.stride + x,
                    luma.stride,
                );
                let inner = (ramp(simd) + x as f32).simd_gt(0.0)
                    & (ramp(simd) + x as f32).simd_lt(width as f32 - 1.0);
                let norm = ones(inner)
                    / across
                        .mul_add(across, down.mul_add(down, (2.0 * FAINT * noise).powi(2)))
                        .sqrt();
                planes[0].store(x + margin, y + margin - rows.start, across * norm);
                planes[1].store(x + margin, y + margin - rows.start, down * norm);
            }
        }
        Self { planes, rows, width, height: image.height(), margin }
    }

    /// The places that score enough and have no better one beside them, with their scores.
    #[simd]
    fn peaks<S: Simd>(
        &self,
        simd: S,
        parameters: &Parameters,
        pattern: &Pattern,
    ) -> Vec<(Point, f32)> {
        let stride = self.planes[0].stride;
        let points = Vec::from_iter(pattern.points.iter().map(|&([x, y], normal, either)| {
            (y as isize * stride as isize + x as isize, normal, either)
        }));
        let (first, rest) = points.split_at(FIRST_POINTS);
        let min_first = parameters.first_share * parameters.min_score;
        let mut passed = Vec::new();
        for y in self.rows.clone() {
            for x in (0..self.width).step_by(LANES) {
                let at = (y - self.rows.start + self.margin) * stride + x + self.margin;
                let sum = self.sum(simd, at, first);
                let (weight, excused) = self.weight(simd, parameters, pattern, 0, [x, y]);
                if (sum + excused).simd_gt(weight * min_first).any_true() {
                    let (weight, excused) = self.weight(simd, parameters, pattern, 1, [x, y]);
                    let score = (sum + self.sum(simd, at, rest) + excused) / weight;
                    let passes = score.simd_gt(parameters.min_score)
                        & (ramp(simd) + x as f32).simd_lt(self.width as f32);
                    passed.extend(
                        lanes_of(passes).map(|lane| ([(x + lane) as f32, y as f32], score[lane])),
                    );
                }
            }
        }
        passed.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut peaks = Places::new(Nearness::RIVALS);
        passed.retain(|&(centre, _)| {
            let place = Place { centre, size: pattern.reach as f32 };
            let is_peak = peaks.near(place).next().is_none();
            if is_peak {
                peaks.insert(place, ());
            }
            is_peak
        });
        passed
    }

    /// Of a pattern's first points (0) or all of them (1), at sixteen places: the weight that lies in
    /// the picture, and what [`Self::sum`] takes off for the points of an outline that lie beyond.
    #[inline(always)]
    fn weight<S: Simd>(
        &self,
        simd: S,
        parameters: &Parameters,
        pattern: &Pattern,
        stage: usize,
        [x, y]: [usize; 2],
    ) -> (F<S>, F<S>) {
        let (whole, reach) = (pattern.weights[stage], pattern.reach + 1);
        let (mut weight, mut excused) = (splat(simd, whole), splat(simd, 0.0));
        if x.min(y) >= reach && x + LANES + reach <= self.width && y + reach < self.height {
            return (weight, excused);
        }
        for &([across, down], normal, either) in
            pattern.points.iter().take([FIRST_POINTS, POINTS][stage])
        {
            let columns = ramp(simd) + (x as i32 + across) as f32;
            let has_row = (1..self.height as i32 - 1).contains(&(y as i32 + down));
            let inside = ones(columns.simd_gt(0.0) & columns.simd_lt(self.width as f32 - 1.0));
            let beyond = inside.mul_add(-f32::from(has_row), 1.0);
            (weight, excused) = (
                beyond.mul_add(-length(normal), weight),
                beyond.mul_add(f32::from(either), excused),
            );
        }
        (weight.max(parameters.min_in_frame * whole), excused)
    }

    #[inline(always)]
    fn sum<S: Simd>(&self, simd: S, centre: usize, points: &[(isize, Point, bool)]) -> F<S> {
        let mut sum = splat(simd, 0.0);
        for &(offset, [x, y], either) in points {
            let at = centre.wrapping_add_signed(offset);
            let cosine = load(simd, &self.planes[0].values, at)
                .mul_add(x, load(simd, &self.planes[1].values, at) * y);
            // Without its sign a cosine is 0.64 by chance, so on an outline it is that of twice the angle.
            sum += if either { (cosine * cosine).mul_add(2.0, -1.0) } else { cosine };
        }
        sum
    }
}
