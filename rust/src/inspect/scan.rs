//! Trying a [`Pattern`] at every place and angle, at one scale.

use nalgebra::Rotation2;
use rayon::prelude::*;

use super::field::{Field, field, strength};
use super::grid::{around, places, shrunk, size};
use super::pattern::Pattern;
use crate::base::error::Result;
use crate::base::simd::*;
use crate::base::threads::Control;
use crate::geometry::{Point, Transform, length};
use crate::image::{Plane, Planes, Scene};

/// Units between the places that are tried, and the blur that makes that enough, as a variance.
const STEP: f32 = 2.0;
const BLUR: f32 = 0.5;
/// A turn by one step of angle moves the outermost edges by this many units.
const ARC: f32 = 3.6;
const MAX_POINTS: usize = 112;
/// Runs of sixteen places that are summed together.
const RUNS: usize = 4;

/// The field of a scene, at one pixel for each unit of a part that has `scale` pixels per unit.
pub struct Survey {
    pub picture_from_grid: Transform,
    pub field: Field,
    scale: f32,
}

/// An edge of the pattern: its place in units, and its field.
struct Edge {
    at: Point,
    direction: Point,
}

impl Survey {
    pub fn new(scene: &Scene, picture: [usize; 2], scale: f32) -> Self {
        let (picture_from_grid, mut planes) = (Transform::resize(scale), Planes::default());
        let size = picture.map(|side| (side as f32 / scale).ceil() as usize);
        scene.pyramid.render(&picture_from_grid, size, &mut planes);
        Self { picture_from_grid, field: vectorised!(simd => field(simd, &planes)), scale }
    }

    /// The poses that are better than those a step beside them, each with its agreement, which is
    /// about 1 for a copy and at least `least`. `arc` limits the angles, in degrees.
    pub fn scan(
        &self,
        pattern: &Pattern,
        arc: Option<(f32, f32)>,
        least: f32,
        control: &Control,
    ) -> Result<Vec<(f32, Transform)>> {
        let edges = edges(pattern);
        let radius = edges.iter().map(|edge| length(edge.at)).fold(STEP, f32::max);
        let (pad, pooled) = ((radius / STEP) as usize + 2, self.field.each_ref().map(halved));
        let [width, height] = size(&pooled[0]);
        let padded = pooled.map(|plane| {
            let mut padded =
                Plane::new(width.next_multiple_of(RUNS * LANES) + 2 * pad, height + 2 * pad);
            places([width, height]).for_each(|(x, y)| padded[(x + pad, y + pad)] = plane[(x, y)]);
            padded
        });
        let (from, to) = arc.unwrap_or((0.0, 360.0));
        let steps = ((to - from).to_radians() * radius / ARC).ceil().max(1.0) as usize;
        let angles = (0..steps + usize::from(to > from && arc.is_some())).into_par_iter();
        let peaks = angles.map(|step| {
            control.check()?;
            let angle = from + (to - from) * step as f32 / steps as f32;
            let rotation = Rotation2::new(-angle.to_radians());
            let scores = vectorised!(simd => agreements(simd, &padded, pad, [width, height], &edges, rotation));
            let pose = |x: usize, y: usize| {
                let centre = (self.picture_from_grid * Transform::resize(STEP)).apply([x as f32, y as f32]);
                Transform::affine(rotation.into_inner() * self.scale, centre)
            };
            let peaks = vectorised!(simd => peaks(simd, &scores, least));
            Ok(Vec::from_iter(peaks.into_iter().map(|(x, y)| (scores[(x, y)], pose(x, y)))))
        });
        Ok(peaks.collect::<Result<Vec<_>>>()?.concat())
    }
}

fn halved(plane: &Plane) -> Plane {
    shrunk(plane, STEP, size(plane).map(|side| side.div_ceil(STEP as usize)), BLUR)
}

/// Spread over the stronger edges, and scaled so that the pattern's own agreement is 1.
fn edges(pattern: &Pattern) -> Vec<Edge> {
    let level = &pattern.levels[0];
    let field = level
        .field
        .each_ref()
        .map(|plane| halved(&plane.mapped(|at, v| v * level.weight.values[at])));
    let strongest = places(size(&field[0])).map(|at| strength(&field, at)).fold(0.0, f32::max);
    let strong = Vec::from_iter(
        places(size(&field[0])).filter(|&at| strength(&field, at) > 0.4 * strongest),
    );
    let count = strong.len().min(MAX_POINTS);
    let chosen = Vec::from_iter((0..count).map(|i| strong[i * strong.len() / count]));
    let total: f32 = chosen.iter().map(|&at| strength(&field, at).powi(2)).sum();
    let units_from_grid = level.units_from_grid * Transform::resize(STEP);
    let edge = |&(x, y): &(usize, usize)| Edge {
        at: units_from_grid.apply([x as f32, y as f32]),
        direction: [field[0][(x, y)] / total, field[1][(x, y)] / total],
    };
    chosen.iter().map(edge).collect()
}

#[simd]
fn agreements<S: Simd>(
    simd: S,
    field: &Field,
    pad: usize,
    [width, height]: [usize; 2],
    edges: &[Edge],
    rotation: Rotation2<f32>,
) -> Plane {
    let (stride, mut scores) = (field[0].stride, Plane::new(width, height));
    let turned = Vec::from_iter(edges.iter().map(|edge| {
        let at = (rotation * nalgebra::Vector2::from(edge.at) / STEP)
            .map(|at| (at + pad as f32 + 0.5) as usize);
        (at.y * stride + at.x, rotation * rotation * nalgebra::Vector2::from(edge.direction))
    }));
    for y in 0..height {
        for left in (0..width).step_by(RUNS * LANES) {
            let mut sums = [[splat(simd, 0.0); RUNS]; 2];
            for (offset, direction) in &turned {
                for axis in 0..2 {
                    let values = &field[axis].values[y * stride + left + offset..][..RUNS * LANES];
                    for run in 0..RUNS {
                        sums[axis][run] = load(simd, values, run * LANES)
                            .mul_add(direction[axis], sums[axis][run]);
                    }
                }
            }
            for run in 0..RUNS {
                if left + run * LANES < width {
                    scores.store(left + run * LANES, y, sums[0][run] + sums[1][run]);
                }
            }
        }
    }
    scores
}

/// The pixels above `least` that none of their neighbours exceeds.
#[simd]
fn peaks<S: Simd>(simd: S, scores: &Plane, least: f32) -> Vec<(usize, usize)> {
    let mut peaks = Vec::new();
    for y in 0..scores.height {
        for left in (0..scores.width).step_by(LANES) {
            for x in lanes_of(scores.load(simd, left, y).simd_gt(least)).map(|lane| left + lane) {
                let is_below =
                    |v| around(x, 1, scores.width).any(|u| scores[(u, v)] > scores[(x, y)]);
                if x < scores.width && !around(y, 1, scores.height).any(is_below) {
                    peaks.push((x, y));
                }
            }
        }
    }
    peaks
}
