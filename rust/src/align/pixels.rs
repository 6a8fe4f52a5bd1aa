//! The last refinement of a flat object's pose, on its pixels.
//!
//! This is Lucas and Kanade's alignment, with the photometry fitted beside the pose, which makes it
//! the same estimate as the enhanced correlation coefficient (Evangelidis and Psarakis, 2008). With
//! `P` the view's luma times its coverage `a`, the scene's luma at each pixel of the view should be
//!
//! ```text
//! T + blur * laplacian(T),  T = (gain + tilt . x) P + offset * a + (1 - a) B
//! ```
//!
//! where `B` is the scene's own background, read just outside the outline. Each Gauss-Newton step
//! weighs the view's tiles by how well they fit, so a hidden part has no say. Under a spotlight or
//! a shadow the tiles' means vary by more than noise does, and a share of each is then taken out, as
//! for a random effect in generalised least squares. The first steps use a sample of the tiles, and
//! only the last use them all.

use nalgebra::{SMatrix, SVector};

use super::is_plausible;
use crate::base::simd::*;
use crate::base::statistics::quantile;
use crate::geometry::step::{AFFINE, HOMOGRAPHY, LEVER, Misfit, SIMILARITY, between, motion, step};
use crate::geometry::{Fit, Freedom, Point, Transform, distance};
use crate::image::Image;
use crate::model::Kind;
use crate::model::tiles::{Tile, Tiles};
use crate::search::{Hypothesis, Search};

/// Gain, offset, the gain's tilt along x and y, and blur.
const PHOTOMETRY: usize = 5;
const UNKNOWNS: usize = HOMOGRAPHY + PHOTOMETRY;

/// About this many tiles bring the pose near.
const SAMPLE: usize = 96;
/// The matrix of the equations is summed over at most this many tiles. It sets only the length of a
/// step, and not the pose at which the steps end.
const MATRIX_SAMPLE: usize = 512;
/// For the sample and then for all tiles: the most steps, and the move in grid pixels that ends them.
const ROUNDS: [(usize, f32); 2] = [(6, 0.05), (3, 0.015)];
/// Grid pixels by which the edges' pose may be off, typically and at most.
const FIRST_ERROR: f32 = 0.3;
const MAX_MOVE: f32 = 2.5;
/// Where a flat view and the scene differ in blur, their pixels may agree only at a resolution that is
/// so many times lower. That fit still beats the edges', which have moved apart and pull to one side.
const COARSER: f32 = 2.8;
/// Its greatest move, as a share of the view's length: a roughly drawn outline bends a steep slant.
const MAX_COARSE_MOVE: f32 = 0.08;
/// Interpolation alone leaves residuals as large as a shift by this many pixels would.
const MIN_ERROR: f32 = 0.03;
/// The noise is the misfit of this quantile of the tiles, so that over half may be hidden.
const NOISE_QUANTILE: f64 = 0.3;
/// The variance that rounding to whole levels leaves after a level's blur, and a little more.
const MIN_NOISE: f32 = 0.05;
/// A tile with this many times the expected misfit has half of its weight.
const OUTLYING: f32 = 5.0;
/// A pixel of the outline has half of its weight where the background that shows through it is
/// unsure by this many levels.
const UNSURE: f32 = 2.0;
/// The share of the background that is read at the further place. It averages noise, but misses texture.
const FAR_SHARE: f32 = 0.2;
/// Under noise alone, the squared mean of a tile's residuals is less than this share of their
/// variance, each taken at the noise's quantile. More than that is uneven light.
const EVEN_LIGHT: f32 = 0.15;
/// The least that the means count for, which keeps the offset in hand.
const MIN_MEAN_WEIGHT: f32 = 0.1;
/// The least that the outline counts for beside the inner tiles, which may hold nothing but noise.
const MIN_RIM_WEIGHT: f32 = 0.1;
/// A tile agrees if its residuals are less than those of a shift by about this many pixels.
const AGREES: f32 = 0.5;
/// The share of the tiles, by their gradients, that must agree: to go on, and to be believed.
const MIN_AGREEMENT: [f32; 2] = [0.15, 0.4];
/// A simpler fit stands unless it adds this share to the misfit, since the errors of neighbouring
/// pixels go together; and this many times one pixel's misfit, which it can add by chance.
const CLEAR_GAIN: f32 = 0.1;
const CHANCE_GAIN: f32 = 130.0;
/// Matting and the scene's background leave an outline wrong by this many pixels, all along a side.
const OUTLINE_ERROR: f32 = 0.05;

/// The pose, from one within about a pixel of it. `None` if the pixels do not agree with the view.
#[simd]
pub fn align<S: Simd>(
    simd: S,
    search: &Search,
    start: &Hypothesis,
    freedom: Freedom,
) -> Option<Transform> {
    let look = search.look(start);
    let pixel = look.tiles(start.pose.scale()).units_from_grid.scale();
    let slack = if look.shape.masked { OUTLINE_ERROR * pixel } else { 0.0 };
    let next = &mut |misfit: &Misfit, total| Some(simplest(misfit, total, &freedom, slack));
    align_by(simd, search, start, 1.0, next)
}

/// As [`align`], where `next` chooses each step's pose. Beside the misfit it gets the sum of the
/// squared residuals and that of their weights. The first try is at the resolution `coarser`.
#[simd]
pub fn align_by<S: Simd>(
    simd: S,
    search: &Search,
    start: &Hypothesis,
    coarser: f32,
    next: &mut dyn FnMut(&Misfit, [f32; 2]) -> Option<Transform>,
) -> Option<Transform> {
    let may_retry = search.gallery.object(start.object).kind == Kind::Flat && coarser < COARSER;
    align_at(simd, search, start, coarser, next)
        .or_else(|| may_retry.then(|| align_at(simd, search, start, COARSER, next))?)
}

/// At a resolution that is `coarser` times lower than both the view and the scene have.
#[simd]
fn align_at<S: Simd>(
    simd: S,
    search: &Search,
    start: &Hypothesis,
    coarser: f32,
    next: &mut dyn FnMut(&Misfit, [f32; 2]) -> Option<Transform>,
) -> Option<Transform> {
    let (look, mut pose) = (search.look(start), start.pose);
    let Tiles { tiles, mean, units_from_grid } =
        look.tiles(pose.scale().min(look.detail().scale()) / coarser);
    let [right, bottom] =
        look.shape.extent().map(|side| side / 2.0 + 8.0 * units_from_grid.scale());
    let corners = [[-right, -bottom], [right, -bottom], [-right, bottom], [right, bottom]];
    let pixel = (pose * *units_from_grid).scale();
    let region = search
        .scene
        .region(search.pixels, corners.map(|at| pose.apply(at)), pixel, search.control)
        .ok()?;
    let mut state = State {
        image: region.image(),
        units_from_grid: *units_from_grid,
        mean: *mean,
        photometry: [0.0; PHOTOMETRY],
        readings: Vec::with_capacity(tiles.len()),
    };
    let image_from_grid = |pose: Transform| region.from_picture * pose * *units_from_grid;
    let sparse = tiles.len().div_ceil(SAMPLE).max(1);
    state.read(simd, tiles, sparse, &image_from_grid(pose));
    state.guess_photometry(simd)?;

    let reach = MAX_MOVE * pixel.max(pose.scale() / look.finest().grid.scale);
    let reach = if coarser > 1.0 {
        reach.max(MAX_COARSE_MOVE * look.shape.length() * pose.scale())
    } else {
        reach
    };
    let (mut error, mut agreement) = (FIRST_ERROR, 0.0);
    for (stride, (steps, converged)) in [sparse, 1].into_iter().zip(ROUNDS) {
        for _ in 0..steps {
            state.read(simd, tiles, stride, &image_from_grid(pose));
            let equations = state.equations(simd, error.max(MIN_ERROR));
            agreement = equations.agreement;
            if agreement < MIN_AGREEMENT[0] {
                return None;
            }
            let moved = equations.solve(pose, next, &mut state.photometry)?;
            error = farthest(&corners, &pose, &moved) / pixel;
            pose = moved;
            if farthest(&corners, &start.pose, &pose) > reach {
                return None;
            }
            if error < converged {
                break;
            }
        }
        if agreement < MIN_AGREEMENT[1] {
            return None;
        }
    }
    is_plausible(&look.shape, &pose).then_some(pose)
}

fn farthest(points: &[Point], a: &Transform, b: &Transform) -> f32 {
    points.iter().map(|&at| distance(a.apply(at), b.apply(at))).fold(0.0, f32::max)
}

struct State<'a, S: Simd> {
    image: &'a Image,
    units_from_grid: Transform,
    mean: f32,
    photometry: [f32; PHOTOMETRY],
    readings: Vec<Reading<'a, S>>,
}

/// What the scene shows at a tile.
struct Reading<'a, S: Simd> {
    tile: &'a Tile,
    /// The scene's luma, less what is expected.
    residual: F<S>,
    background: F<S>,
    /// 0 outside the picture, and less than 1 where the background is unsure.
    trust: F<S>,
    /// The sum of the trust, and by it the residual's mean and variance, and the mean squared gradient.
    count: f32,
    mean: f32,
    variance: f32,
    energy: f32,
}

/// What the view and the photometry lead to expect at a tile.
struct Expected<S: Simd> {
    level: F<S>,
    /// Per pixel of the grid.
    gradient: [F<S>; 2],
    /// In units.
    place: [F<S>; 2],
    /// How the level changes with each parameter of the photometry.
    by_photometry: [F<S>; PHOTOMETRY],
}

impl<'a, S: Simd> State<'a, S> {
    #[inline(always)]
    fn luma(&self, image_from_grid: &Transform, [x, y]: [F<S>; 2]) -> (F<S>, mask32x16<S>) {
        let (x, y) = image_from_grid.apply_lanes(x, y);
        (self.image.read(&self.image.locate(x, y)).colour[0], self.image.contains(x, y))
    }

    /// Reads the scene at every `stride`th tile.
    #[simd]
    fn read(&mut self, simd: S, tiles: &'a [Tile], stride: usize, image_from_grid: &Transform) {
        self.readings.clear();
        for tile in tiles.iter().step_by(stride) {
            let [x, y] = tile.places(simd);
            let (seen, inside) = self.luma(image_from_grid, [x, y]);
            let (mut background, mut trust) = (splat(simd, 0.0), ones(inside));
            if let Some(rim) = &tile.rim {
                let [near, far] = rim.outward(simd);
                let near = self.luma(image_from_grid, [x + near[0], y + near[1]]).0;
                let far = self.luma(image_from_grid, [x + far[0], y + far[1]]).0;
                let doubt = (near - far) * (splat(simd, 1.0) - rim.coverage(simd)[0]);
                background = (far - near).mul_add(FAR_SHARE, near);
                trust *= agreement(doubt * doubt, UNSURE);
            }
            let Expected { level, gradient: [dx, dy], .. } = self.expected(simd, tile, background);
            let residual = seen - level;
            let [count, sum, square, energy] = totals(&[
                trust,
                trust * residual,
                trust * residual * residual,
                trust * dx.mul_add(dx, dy * dy),
            ]);
            if count > 1.0 {
                let (mean, energy) = (sum / count, energy / count);
                let variance = (square / count - mean * mean).max(0.0);
                self.readings.push(Reading {
                    tile,
                    residual,
                    background,
                    trust,
                    count,
                    mean,
                    variance,
                    energy,
                });
            }
        }
    }

    #[inline(always)]
    fn expected(&self, simd: S, tile: &Tile, background: F<S>) -> Expected<S> {
        let ([gain, offset, tilt_x, tilt_y, blur], [x, y]) = (self.photometry, tile.places(simd));
        let (x, y) = self.units_from_grid.apply_lanes(x, y);
        let (across, down) = (x * LEVER.recip(), y * LEVER.recip());
        let (shade, luma) = (across.mul_add(tilt_x, down * tilt_y), tile.luma(simd));
        let (gain, offset) = (shade + gain, shade.mul_add(self.mean, offset));
        let mut jet = [luma[0] * gain, luma[1] * gain, luma[2] * gain, luma[3] * gain];
        let mut covered = splat(simd, 1.0);
        if let Some(rim) = &tile.rim {
            let (coverage, contrast) = (rim.coverage(simd), offset - background);
            for k in 0..4 {
                jet[k] = coverage[k].mul_add(contrast, jet[k]);
            }
            (jet[0], covered) = (jet[0] + background, coverage[0]);
        } else {
            jet[0] += offset;
        }
        // Light that falls off scales the view's mean too, which the tiles' luma lacks.
        let lit = covered.mul_add(self.mean, luma[0]);
        Expected {
            level: jet[3].mul_add(blur, jet[0]),
            gradient: [jet[1], jet[2]],
            place: [x, y],
            by_photometry: [luma[0], covered, lit * across, lit * down, jet[3]],
        }
    }

    /// Fits the gain and the offset to readings that were made with both at 0. A tile counts by its own
    /// correlation with the view, which needs neither.
    #[simd]
    fn guess_photometry(&mut self, simd: S) -> Option<()> {
        let mut sums = [splat(simd, 0.0); 5];
        for &Reading { tile, residual, background, trust, count, .. } in &self.readings {
            let [luma, covered, ..] = self.expected(simd, tile, background).by_photometry;
            let pattern = if tile.rim.is_some() { covered } else { luma };
            let seen = (splat(simd, 1.0) - covered).mul_add(background, residual);
            let [pattern_sum, seen_sum] = totals(&[trust * pattern, trust * seen]);
            let (a, b) = (pattern - pattern_sum / count, seen - seen_sum / count);
            let [ab, aa, bb] = totals(&[trust * a * b, trust * a * a, trust * b * b]);
            let weight = trust * (ab * ab / (aa * bb + 1e-3)).powi(4);
            let terms = [
                luma * luma,
                luma * covered,
                covered * covered,
                luma * residual,
                covered * residual,
            ];
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum = weight.mul_add(term, *sum);
            }
        }
        let [ll, lc, cc, lr, cr] = totals(&sums);
        // A plain part has no luma but its mean, and any gain will do.
        let matrix = nalgebra::Matrix2::new(ll + cc, lc, lc, cc);
        let solved = matrix.cholesky()?.solve(&nalgebra::Vector2::new(lr, cr));
        self.photometry[..2].copy_from_slice(solved.as_slice());
        Some(())
    }

    /// `error` is how far off the pose may still be, in grid pixels.
    #[simd]
    fn equations(&self, simd: S, error: f32) -> Equations {
        let sparse = self.readings.len().div_ceil(MATRIX_SAMPLE).max(1);
        let typical = |of: &dyn Fn(&Reading<S>) -> f32| {
            quantile(self.readings.iter().step_by(sparse).map(of), NOISE_QUANTILE)
        };
        let within = typical(&|reading| reading.variance) + MIN_NOISE;
        let between = typical(&|reading| reading.mean * reading.mean);
        let mean_weight = (EVEN_LIGHT * within / between).sqrt().clamp(MIN_MEAN_WEIGHT, 1.0);
        let misfit = |reading: &Reading<S>| reading.variance + (mean_weight * reading.mean).powi(2);
        let noise = typical(&misfit) + MIN_NOISE;
        // Matting and the scene's background add errors of their own along an outline.
        let [inner, rim] = [false, true].map(|is_rim| {
            let tiles = self
                .readings
                .iter()
                .step_by(sparse)
                .filter(|reading| reading.tile.rim.is_some() == is_rim);
            Some(quantile(tiles.map(misfit), 0.5)).filter(|&misfit| misfit > 0.0)
        });
        let rim_weight = inner
            .zip(rim)
            .map_or(1.0, |(inner, rim)| ((inner + MIN_NOISE) / rim).clamp(MIN_RIM_WEIGHT, 1.0));
        let per_unit = self.units_from_grid.scale().recip();
        // The residual is the last column, so that one product gives both sides of the equations.
        let mut sums = [[splat(simd, 0.0); UNKNOWNS + 1]; UNKNOWNS];
        let (mut count, mut energy, mut agreeing, mut all) = (0.0, 0.0, 0.0, 1e-6);
        let mut sampled_energy = 0.0;
        // With `w = mean_weight`, taking `1 - w` of their means out of both factors of a product gives
        // the same sum as taking `1 - w²` of its mean out of one.
        let mean_share = 1.0 - mean_weight * mean_weight;
        let mut last_row = [splat(simd, 0.0); UNKNOWNS + 1];
        for (index, reading) in self.readings.iter().enumerate() {
            let outlying = misfit(reading) / (OUTLYING * (noise + error * error * reading.energy));
            let (weight, say) =
                ((1.0 + outlying * outlying).recip(), reading.count * reading.energy.sqrt());
            let weight = if reading.tile.rim.is_some() { weight * rim_weight } else { weight };
            all += say;
            agreeing += say * f32::from(misfit(reading) < AGREES * AGREES * reading.energy);
            count += weight * reading.count;
            energy += weight * reading.count * reading.energy;

            let Expected { gradient, place, by_photometry, .. } =
                self.expected(simd, reading.tile, reading.background);
            let mut columns = [reading.residual; UNKNOWNS + 1];
            columns[..HOMOGRAPHY].copy_from_slice(&motion(
                place,
                [gradient[0] * -per_unit, gradient[1] * -per_unit],
            ));
            columns[HOMOGRAPHY..UNKNOWNS].copy_from_slice(&by_photometry);
            let pull = (reading.residual - mean_share * reading.mean) * (reading.trust * weight);
            for (sum, column) in last_row.iter_mut().zip(columns) {
                *sum = column.mul_add(pull, *sum);
            }
            if index % sparse > 0 {
                continue;
            }
            sampled_energy += weight * reading.count * reading.energy;
            if mean_weight < 1.0 {
                let mut trusted = columns;
                for column in &mut trusted {
                    *column *= reading.trust;
                }
                for (column, sum) in columns.iter_mut().zip(totals(&trusted)) {
                    *column -= sum * ((1.0 - mean_weight) / reading.count);
                }
            }
            add_products(&mut sums, &columns, reading.trust * weight);
        }
        let mut products = SMatrix::<f64, { UNKNOWNS + 1 }, { UNKNOWNS + 1 }>::zeros();
        for i in 0..=UNKNOWNS {
            let (row, gain) =
                sums.get(i).map_or((&last_row, 1.0), |row| (row, energy / sampled_energy));
            for (j, &total) in totals(row)[..=i].iter().enumerate() {
                (products[(i, j)], products[(j, i)]) =
                    ((total * gain).into(), (total * gain).into());
            }
        }
        // In these terms a pixel of the mean gradient counts as one edge point does.
        products /= f64::from(energy / count * per_unit * per_unit);
        Equations { products, count, agreement: agreeing / all }
    }
}

/// Adds the lower half of the weighted outer product, but for its last row. The rows are spelled
/// out, or the compiler keeps the triangle as a loop.
#[inline(always)]
fn add_products<S: Simd>(
    sums: &mut [[F<S>; UNKNOWNS + 1]; UNKNOWNS],
    columns: &[F<S>; UNKNOWNS + 1],
    weight: F<S>,
) {
    macro_rules! rows {
        ($($i:literal)*) => {$(
            let weighted = columns[$i] * weight;
            for j in 0..$i + 1 {
                sums[$i][j] = weighted.mul_add(columns[j], sums[$i][j]);
            }
        )*};
    }
    rows!(0 1 2 3 4 5 6 7 8 9 10 11 12);
}

struct Equations {
    /// The weighted sums of products of the pose's columns, the photometry's, and the residual.
    products: SMatrix<f64, { UNKNOWNS + 1 }, { UNKNOWNS + 1 }>,
    /// The sum of the weights.
    count: f32,
    agreement: f32,
}

type Step = SVector<f32, HOMOGRAPHY>;

impl Equations {
    /// The pose that `next` chooses. Also updates the photometry.
    fn solve(
        &self,
        pose: Transform,
        next: &mut dyn FnMut(&Misfit, [f32; 2]) -> Option<Transform>,
        photometry: &mut [f32; PHOTOMETRY],
    ) -> Option<Transform> {
        let all = &self.products;
        let mut of_photometry =
            all.fixed_view::<PHOTOMETRY, PHOTOMETRY>(HOMOGRAPHY, HOMOGRAPHY).into_owned();
        // This holds still what the view leaves free, such as the gain of a plain part.
        let damping = of_photometry[(1, 1)] * 0.01;
        (0..PHOTOMETRY).filter(|&i| i != 1).for_each(|i| of_photometry[(i, i)] += damping);
        // Eliminating the photometry leaves equations in the pose alone.
        let shared = all.fixed_rows::<PHOTOMETRY>(HOMOGRAPHY);
        let photometry_from = of_photometry.cholesky()?.solve(&shared);
        let reduced = (all - shared.transpose() * photometry_from).cast::<f32>();
        let matrix = reduced.fixed_view::<HOMOGRAPHY, HOMOGRAPHY>(0, 0).into_owned();
        let (vector, square) = (
            reduced.fixed_view::<HOMOGRAPHY, 1>(0, UNKNOWNS).into_owned(),
            reduced[(UNKNOWNS, UNKNOWNS)],
        );

        let moved = next(&Misfit { pose, matrix, vector }, [square, self.count])?;
        let step = between(&pose, &moved);
        let change = photometry_from.column(UNKNOWNS)
            - photometry_from.fixed_columns::<HOMOGRAPHY>(0) * step.cast::<f64>();
        photometry.iter_mut().zip(&change).for_each(|(value, &change)| *value += change as f32);
        step.iter().all(|part| part.is_finite()).then_some(moved)
    }
}

/// The next pose, of the kind that `freedom` names or else of the simplest that fits to within an
/// RMS `slack` in units.
fn simplest(
    misfit: &Misfit,
    [square, count]: [f32; 2],
    freedom: &Freedom,
    slack: f32,
) -> Transform {
    let &Misfit { ref pose, matrix, vector } = misfit;
    let fitted = |fit: Fit| {
        let from = freedom.impose(fit.reduce(*pose));
        let (vector, variance) = (vector - matrix * between(pose, &from), square / count);
        let moved = match fit {
            Fit::Similarity => within::<SIMILARITY>(&from, &matrix, &vector, variance, freedom),
            Fit::Affine => within::<AFFINE>(&from, &matrix, &vector, variance, freedom),
            Fit::Homography => within::<HOMOGRAPHY>(&from, &matrix, &vector, variance, freedom),
        };
        (moved, between(pose, &moved))
    };
    let misfit = |step: &Step| square + step.dot(&(matrix * step - 2.0 * vector));
    let (moved, _) = freedom.fit.map(fitted).unwrap_or_else(|| {
        let free = fitted(Fit::Homography);
        let allowed =
            misfit(&free.1) * (1.0 + CLEAR_GAIN + CHANCE_GAIN / count) + count * slack * slack;
        let mut simpler = [Fit::Similarity, Fit::Affine].into_iter().map(fitted);
        simpler.find(|(_, step)| misfit(step) <= allowed).unwrap_or(free)
    });
    moved
}

/// A step in the first `N` parameters.
fn within<const N: usize>(
    pose: &Transform,
    matrix: &SMatrix<f32, HOMOGRAPHY, HOMOGRAPHY>,
    vector: &Step,
    variance: f32,
    freedom: &Freedom,
) -> Transform {
    step::<N>(
        pose,
        matrix.fixed_view::<N, N>(0, 0).into_owned(),
        vector.fixed_rows::<N>(0).into_owned(),
        variance,
        freedom,
    )
}
