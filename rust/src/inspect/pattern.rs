//! The mean [`field`] of a view's good parts, and fitting it to a scene.
//!
//! Edges that all good parts share are strong in the mean, and those that vary are weak. A fit is
//! Lucas and Kanade's alignment of the scene's field with it, and ends with their correlation.

use rayon::prelude::*;

use super::field::{Field, field, pooled};
use super::frame::Frame;
use super::grid::{corners, dilated, places, shrunk, size};
use super::sample::Sample;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::simd::*;
use crate::base::statistics::median;
use crate::base::threads::Control;
use crate::geometry::step::{Equations, SIMILARITY, motion, step};
use crate::geometry::{Freedom, Transform, distance};
use crate::image::{Plane, Planes};
use crate::model::SAMPLED;
use crate::search::Search;

/// Pixels per unit of the two levels.
pub const SCALES: [f32; 2] = [1.0, 2.0];
/// The weight of the edges within the outline.
const INNER: f32 = 0.3;
/// A fit ends when no corner moves by this many pixels of its level.
const CONVERGED: f32 = 0.04;
/// It also ends when a step adds less than this to the correlation.
const MIN_GAIN: f32 = 2e-4;
const MAX_STEPS: usize = 24;
/// A pixel whose field is this far off counts half.
const OUTLYING: f32 = 0.7;
/// Against the priors of a step, the whole field counts as this many edge points.
const POINTS: f32 = 300.0;

pub struct Pattern {
    pub levels: [Level; 2],
    /// The first level without its details, if the view has an outline.
    pub pooled: Option<Level>,
    /// How well a good part correlates with the others at the finer level: 1 if there are none.
    pub typical: f32,
}

pub struct Level {
    pub units_from_grid: Transform,
    pub field: Field,
    /// 1 on the outline, and less within it: print may shift on a part, and a thread turn.
    pub weight: Plane,
    is_pooled: bool,
}

#[derive(Clone, Copy)]
pub struct Fitted {
    /// From the view's units to the scene.
    pub pose: Transform,
    pub correlation: f32,
    /// The share of the pattern's edges that the scene has too.
    pub confirmed: f32,
}

impl Pattern {
    pub fn new(frame: &Frame, samples: &[Sample], control: &Control) -> Result<Self> {
        let steps = SCALES.map(|scale| (frame.scale() / scale).max(1.0));
        let shrink = |plane: &Plane, step: f32| {
            shrunk(
                plane,
                step,
                frame.size().map(|side| (side as f32 / step).ceil() as usize + 1),
                SAMPLED,
            )
        };
        let fields = samples.par_iter().map(|sample| {
            control.check()?;
            let picture = sample.picture();
            Ok(steps.map(|step| vectorised!(simd => field(simd, &picture.each_ref().map(|plane| shrink(plane, step))))))
        });
        let fields: Vec<[Field; 2]> = fields.collect::<Result<_>>()?;
        let level = |step: f32, field: Field, weight: Plane, is_pooled: bool| {
            let [width, height] = size(&weight);
            let is_inside = |x: usize, y: usize| x > 0 && y > 0 && x + 1 < width && y + 1 < height;
            let weight =
                Plane::from_fn(width, height, |x, y| weight[(x, y)] * f32::from(is_inside(x, y)));
            Level {
                units_from_grid: frame.units_from_grid * Transform::resize(step),
                field,
                weight,
                is_pooled,
            }
        };
        let near = |coverage: &Plane, is: fn(f32) -> bool, reach: usize| {
            dilated(&coverage.mapped(|_, share| f32::from(is(share))), reach)
        };
        let levels = [0, 1].map(|at| {
            let coverage = shrink(&frame.coverage, steps[at]);
            let weight = if frame.is_masked {
                let ground = near(&coverage, |share| share < 0.7, at + 1);
                near(&coverage, |share| share > 0.3, at + 1)
                    .mapped(|at, part| part * ground.values[at].max(INNER))
            } else {
                near(&coverage, |share| share > 0.95, 0)
            };
            let mean = |axis: usize| {
                let total =
                    |place: usize| fields.iter().map(|of| of[at][axis].values[place]).sum::<f32>();
                weight.mapped(|place, _| total(place) / fields.len() as f32)
            };
            level(steps[at], [mean(0), mean(1)], weight, false)
        });
        let pooled = frame.is_masked.then(|| {
            let field = vectorised!(simd => pooled(simd, &levels[0].field));
            level(
                steps[0],
                field,
                near(&shrink(&frame.coverage, steps[0]), |share| share > 0.3, 3),
                true,
            )
        });
        let with_others = |[_, own]: &[Field; 2]| levels[1].correlation_without(own, fields.len());
        let typical = if fields.len() > 1 { median(fields.iter().map(with_others)) } else { 1.0 };
        Ok(Self { levels, pooled, typical })
    }
}

impl Level {
    /// Of one of the `count` fields in the mean with the rest of them.
    fn correlation_without(&self, own: &Field, count: usize) -> f32 {
        let [mut both, mut of_own, mut of_rest] = [1e-6; 3];
        for at in places(size(&self.weight)).filter(|&at| self.weight[at] > 0.0) {
            for (own, mean) in own.iter().zip(&self.field) {
                let root = self.weight[at].sqrt();
                let (own, rest) = (root * own[at], root * (mean[at] * count as f32 - own[at]));
                (both, of_own, of_rest) =
                    (both + own * rest, of_own + own * own, of_rest + rest * rest);
            }
        }
        both / (of_own * of_rest).sqrt()
    }

    /// So small a piece is soon read, so it is not stopped halfway, except by a shortage of memory.
    fn read(&self, search: &Search, pose: Transform, into: &mut Planes) {
        let read = search.scene.resample(
            search.pixels,
            &(pose * self.units_from_grid),
            size(&self.weight),
            into,
            &Control::default(),
        );
        read.unwrap_or_else(|_| memory::exhausted());
    }

    /// How well the fields agree at a pose.
    pub fn at(&self, search: &Search, pose: Transform) -> Fitted {
        let mut picture = Planes::default();
        self.read(search, pose, &mut picture);
        vectorised!(simd => self.step::<_, SIMILARITY>(simd, search, &picture, pose, &Freedom::default())).0
    }

    /// Moves the first `N` parameters of a pose until the fields agree best.
    pub fn fit<const N: usize>(
        &self,
        search: &Search,
        mut pose: Transform,
        freedom: &Freedom,
    ) -> Fitted {
        let (mut best, mut picture) =
            (Fitted { pose, correlation: f32::MIN, confirmed: 0.0 }, Planes::default());
        for _ in 0..MAX_STEPS {
            let from_grid = pose * self.units_from_grid;
            self.read(search, pose, &mut picture);
            let (here, moved) =
                vectorised!(simd => self.step::<_, N>(simd, search, &picture, pose, freedom));
            let gain = here.correlation - best.correlation;
            best = if gain > 0.0 { here } else { best };
            if gain.is_nan() || gain < MIN_GAIN {
                break;
            }
            let [old, new] = [pose, moved]
                .map(|pose| corners(size(&self.weight), &(pose * self.units_from_grid)));
            if (0..4).all(|i| distance(old[i], new[i]) < CONVERGED * from_grid.scale()) {
                break;
            }
            pose = moved;
        }
        best
    }

    /// How well the scene's `picture` agrees at a pose, and a better pose.
    #[simd]
    fn step<S: Simd, const N: usize>(
        &self,
        simd: S,
        search: &Search,
        picture: &Planes,
        pose: Transform,
        freedom: &Freedom,
    ) -> (Fitted, Transform) {
        let (found, zero) = (
            if self.is_pooled { pooled(simd, &field(simd, picture)) } else { field(simd, picture) },
            splat(simd, 0.0),
        );
        let Plane { width, height, stride, .. } = self.weight;
        let level_from_grid =
            search.scene.pyramid.level_from_picture(0) * pose * self.units_from_grid;
        let (mut sums, mut runs) = ([zero; 5], Vec::new());
        for y in 1..height - 1 {
            for x in (0..width).step_by(LANES) {
                let weight = self.weight.load(simd, x, y);
                if !weight.simd_gt(0.0).any_true() {
                    continue;
                }
                let (u, v) =
                    level_from_grid.apply_lanes(ramp(simd) + x as f32, splat(simd, y as f32));
                let seen = weight * ones(search.scene.pyramid.levels[0].contains(u, v));
                let (a, b) = (self.field[0].load(simd, x, y), self.field[1].load(simd, x, y));
                let (c, d) = (found[0].load(simd, x, y), found[1].load(simd, x, y));
                let (both, own) = (a.mul_add(c, b * d), a.mul_add(a, b * b));
                sums[0] = seen.mul_add(both, sums[0]);
                sums[1] = seen.mul_add(own, sums[1]);
                sums[2] = seen.mul_add(c.mul_add(c, d * d), sums[2]);
                sums[3] = weight.mul_add(own, sums[3]);
                sums[4] = (seen * ones(both.simd_gt(own * 0.3))).mul_add(own, sums[4]);
                runs.push((x, y, seen));
            }
        }
        let [both, in_sight, of_scene, whole, confirmed] = totals(&sums).map(|sum| sum + 1e-6);
        let fitted = Fitted {
            pose,
            correlation: both / (whole * of_scene).sqrt(),
            confirmed: confirmed / whole,
        };

        let gain = (both / in_sight).max(0.1);
        let slope = 0.5 * gain / self.units_from_grid.scale();
        let mut equations = Equations::<S, N>::new(simd);
        for (x, y, seen) in runs {
            let (u, v) =
                self.units_from_grid.apply_lanes(ramp(simd) + x as f32, splat(simd, y as f32));
            let at = y * stride + x;
            let mut errors = [zero; 2];
            for axis in 0..2 {
                errors[axis] = load(simd, &self.field[axis].values, at) * gain
                    - load(simd, &found[axis].values, at);
            }
            let weight =
                seen * agreement(errors[0].mul_add(errors[0], errors[1] * errors[1]), OUTLYING);
            for (Plane { values, .. }, error) in self.field.iter().zip(errors) {
                let across = (load(simd, values, at + 1) - load(simd, values, at - 1)) * slope;
                let down =
                    (load(simd, values, at + stride) - load(simd, values, at - stride)) * slope;
                equations.add(&motion([u, v], [across, down]), error, weight);
            }
        }
        let (matrix, vector) = equations.totals();
        let per_point = POINTS / (matrix[(0, 0)] + matrix[(1, 1)] + 1e-6);
        (fitted, step(&pose, matrix * per_point, vector * per_point, 1.0, freedom))
    }
}
