//! Aligning a template's edges to the scene.
//!
//! Each edge point looks along its normal for the scene's most similar edge, and one weighted
//! least-squares step moves the pose to meet them all (Harris and Stennett's RAPiD, 1990). Only
//! the direction of a change in colour is compared, so the light does not matter; on the outline
//! any change will do. Points that find nothing have no weight, so the hidden part has no say.

use nalgebra::{SMatrix, SVector};

use crate::base::simd::*;
use crate::geometry::step::{Equations, HOMOGRAPHY, Misfit, motion, step};
use crate::geometry::{Freedom, Transform};
use crate::image::Scene;
use crate::image::{Image, Located};
use crate::model::{EdgeLanes, Template};

/// Samples along a normal, a template pixel apart: edges are found up to two pixels away.
const PROFILE: usize = 6;

/// How much a wrong direction counts against an edge, beside a wrong change of colour.
const DIRECTION_WEIGHT: f32 = 3.0;
/// An edge that is less alike is some other edge. One at the end of a profile never counts as more.
const MATCHED: f32 = 0.7;

/// Aligns a template with `N` parameters, taking one step for each tolerance.
#[inline(always)]
pub fn align<S: Simd, const N: usize>(
    simd: S,
    scene: &Scene,
    template: &Template,
    pose: Transform,
    tolerances: &[f32],
) -> Transform {
    Aligner::new(scene, template, &pose).align::<S, N>(simd, pose, tolerances)
}

/// What sixteen edge points found.
#[derive(Clone, Copy)]
pub struct Found<S: Simd> {
    pub edges: EdgeLanes<S>,
    /// Template pixels along the normal.
    pub offset: F<S>,
    /// From 0 to 1: how like the template's edge it is.
    pub likeness: F<S>,
    /// Levels per pixel.
    pub strength: F<S>,
    /// 1 inside the picture, else 0.
    pub seen: F<S>,
}

impl<S: Simd> Found<S> {
    /// From 0 to 1: whether a like edge lies within about `tolerance` pixels.
    #[inline(always)]
    pub fn met(&self, tolerance: f32) -> F<S> {
        self.likeness * self.likeness * agreement(self.offset * self.offset, tolerance)
    }

    /// How much say each point has. An outline is less sure than a clear inner edge.
    #[inline(always)]
    pub fn weight(&self) -> F<S> {
        self.likeness
            * self.likeness
            * self.seen
            * self.edges.outline.mul_add(0.7, self.edges.inner)
    }
}

/// A template, and the level of the scene that matches its resolution.
pub struct Aligner<'a> {
    template: &'a Template,
    level: &'a Image,
    level_from_scene: Transform,
    noise: f32,
    pub freedom: Freedom,
}

impl<'a> Aligner<'a> {
    #[inline(always)]
    pub fn new(scene: &'a Scene, template: &'a Template, pose: &Transform) -> Self {
        let index = scene.pyramid.level_for(pose.scale() / template.grid.scale);
        Self {
            template,
            level: &scene.pyramid.levels[index],
            level_from_scene: scene.pyramid.level_from_picture(index),
            noise: scene.noise(index),
            freedom: Freedom::default(),
        }
    }

    /// Takes a step with `N` parameters for each tolerance, which is the offset in template pixels
    /// at which a point loses most of its weight.
    #[simd]
    pub fn align<S: Simd, const N: usize>(
        &self,
        simd: S,
        mut pose: Transform,
        tolerances: &[f32],
    ) -> Transform {
        for &tolerance in tolerances {
            let (matrix, vector) = self.equations::<S, N>(simd, &pose, tolerance);
            pose = step(
                &pose,
                matrix,
                vector,
                (tolerance / self.template.grid.scale).powi(2),
                &self.freedom,
            );
        }
        pose
    }

    /// The misfit of the edges that lie within about a tolerance, for a fit of the caller's own.
    #[simd]
    pub fn misfit<S: Simd>(&self, simd: S, pose: Transform, tolerance: f32) -> Misfit {
        let (mut matrix, vector) = self.equations::<S, HOMOGRAPHY>(simd, &pose, tolerance);
        matrix.fill_upper_triangle_with_lower_triangle();
        Misfit { pose, matrix, vector }
    }

    /// The lower half of the normal equations of a step.
    #[inline(always)]
    fn equations<S: Simd, const N: usize>(
        &self,
        simd: S,
        pose: &Transform,
        tolerance: f32,
    ) -> (SMatrix<f32, N, N>, SVector<f32, N>) {
        let mut equations = Equations::new(simd);
        for block in 0..self.template.edges.len() {
            let found = self.find(simd, pose, block);
            let Found { edges, offset, .. } = found;
            let closeness = agreement(offset * offset, 1.5 * tolerance);
            let weight = found.weight() * closeness * closeness;
            equations.add(&motion([edges.x, edges.y], edges.normal), offset, weight);
        }
        let (matrix, vector) = equations.totals();
        (matrix, vector / self.template.grid.scale)
    }

    /// The weight of the edges that are met within a tolerance, and of those that are found at all.
    #[simd]
    pub fn meet<S: Simd>(&self, simd: S, pose: &Transform, tolerance: f32) -> (f32, f32) {
        let (mut met, mut found) = (splat(simd, 0.0), splat(simd, 0.0));
        for block in 0..self.blocks() {
            let edges = self.find(simd, pose, block);
            let weight = edges.weight();
            (met, found) = (
                agreement(edges.offset * edges.offset, tolerance).mul_add(weight, met),
                found + weight,
            );
        }
        (met.reduce_sum(), found.reduce_sum())
    }

    /// The RMS distance of the scene's edges from those of the template that they match, in pixels of
    /// the scene. NaN if there are none.
    #[simd]
    pub fn residual<S: Simd>(&self, simd: S, pose: &Transform) -> f32 {
        let [mut squares, mut weights] = [splat(simd, 0.0); 2];
        for block in 0..self.blocks() {
            let found = self.find(simd, pose, block);
            let square = found.offset * found.offset;
            let weight = found.weight() * ones(found.likeness.simd_gt(MATCHED));
            (squares, weights) = (weight.mul_add(square, squares), weights + weight);
        }
        (squares.reduce_sum() / weights.reduce_sum()).sqrt() * pose.scale() / self.scale()
    }

    /// Template pixels per unit.
    #[inline(always)]
    pub fn scale(&self) -> f32 {
        self.template.grid.scale
    }

    #[inline(always)]
    pub fn blocks(&self) -> usize {
        self.template.edges.len()
    }

    #[simd]
    pub fn find<S: Simd>(&self, simd: S, pose: &Transform, block: usize) -> Found<S> {
        let edges = self.template.edges[block].lanes(simd);
        let (level_from_units, pixel) =
            (self.level_from_scene * *pose, self.template.grid.scale.recip());
        let [nx, ny] = edges.normal;
        let (x, y) = level_from_units.apply_lanes(edges.x, edges.y);
        let ahead =
            level_from_units.apply_lanes(nx.mul_add(pixel, edges.x), ny.mul_add(pixel, edges.y));
        let aside =
            level_from_units.apply_lanes(ny.mul_add(-pixel, edges.x), nx.mul_add(pixel, edges.y));
        let (ahead, aside) = ((ahead.0 - x, ahead.1 - y), (aside.0 - x, aside.1 - y));

        let zero = splat(simd, 0.0);
        let on_outline = edges.outline.simd_gt(0.0);
        let (mut response, mut likeness) = ([zero; PROFILE - 1], [zero; PROFILE - 1]);
        let mut places = [Located::corner(simd); PROFILE];
        for (k, place) in places.iter_mut().enumerate() {
            let reach = k as f32 - (PROFILE - 1) as f32 / 2.0;
            *place = self.level.locate(ahead.0.mul_add(reach, x), ahead.1.mul_add(reach, y));
        }
        let (mut colours, mut sideways) = ([[zero; 3]; PROFILE], [zero; PROFILE]);
        for k in 0..PROFILE {
            let sample = self.level.read(&places[k]);
            colours[k] = sample.colour;
            sideways[k] = sample.gradient[0].mul_add(aside.0, sample.gradient[1] * aside.1);
        }
        for k in 0..PROFILE - 1 {
            let (mut along, mut square) = (zero, zero);
            for channel in 0..3 {
                let change = colours[k + 1][channel] - colours[k][channel];
                along = change.mul_add(edges.step[channel], along);
                square = change.mul_add(change, square);
            }
            let (along, across) = (along.max(0.0), (sideways[k] + sideways[k + 1]) * 0.5);
            response[k] = on_outline.select(square.sqrt(), along);
            // The squared cosine to the expected change, over colour and direction at once.
            let total =
                (across * across).mul_add(DIRECTION_WEIGHT, square + self.noise * self.noise);
            likeness[k] = on_outline.select(square, along * along) / total;
        }

        let mut found = Found {
            edges,
            offset: zero,
            likeness: zero,
            strength: zero,
            seen: ones(self.level.contains(x, y)),
        };
        let (mut best, mut skew, mut sharpness) = (zero, zero, zero);
        for k in 0..PROFILE - 1 {
            let (centre, here) = (k as f32 - (PROFILE - 2) as f32 / 2.0, response[k]);
            // At either end, the edge may lie further still: go there, with less trust.
            let (before, after) = (
                response[if k == 0 { 1 } else { k - 1 }],
                response[if k == PROFILE - 2 { k - 1 } else { k + 1 }],
            );
            let trust = if k == 0 || k == PROFILE - 2 { 0.7 } else { 1.0 };
            let credit = likeness[k] * (trust / (1.0 + 0.15 * centre * centre));
            let merit = here * credit * credit;
            let better = here.simd_ge(before.max(after)) & merit.simd_gt(best);
            best = better.select(merit, best);
            skew = better.select(after - before, skew);
            sharpness = better.select(here + here - before - after, sharpness);
            found.offset = better.select(splat(simd, centre), found.offset);
            found.likeness = better.select(likeness[k] * trust, found.likeness);
            found.strength = better.select(here, found.strength);
        }
        found.offset = (skew / sharpness.max(1e-6)).mul_add(0.5, found.offset);
        found
    }
}

#[cfg(test)]
#[path = "edges_tests.rs"]
mod tests;
