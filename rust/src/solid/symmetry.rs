//! The rotations that leave a solid as it is, in shape and in colour.
//!
//! Each fixes the centroid of the surface. Axes through that point are tried on a sample of the
//! surface, and a rotation that passes is confirmed on renderings, which also show a small hole.

use std::f32::consts::TAU;

use nalgebra::{Matrix3, Rotation3, Unit};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::aspect::{directions, looking_along};
use super::mesh::{Mesh, Pose, Vector};
use super::raster::Raster;
use super::rendering::{DISTANCE, Paint, Rendering};
use crate::base::error::Result;
use crate::base::threads::Control;

/// The most rotations about one axis that are told from a continuous symmetry.
const MAX_ORDER: usize = 72;
/// Rotations nearer to each other than about two degrees are the same.
const SAME: f32 = 0.05;

/// Rotations about `pivot`: those of a finite group, each followed by any rotation about `axis`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Symmetries {
    pivot: [f32; 3],
    /// Without the identity. Each is given column by column.
    rotations: Vec<[[f32; 3]; 3]>,
    axis: Option<[f32; 3]>,
}

impl Symmetries {
    /// The number of rotations that leave the solid as it is, or 0 if they are endless.
    pub fn count(&self) -> u32 {
        if self.axis.is_some() { 0 } else { 1 + self.rotations.len() as u32 }
    }

    fn finite(&self) -> impl Iterator<Item = Matrix3<f32>> {
        [Matrix3::identity()].into_iter().chain(self.rotations.iter().map(|&each| each.into()))
    }

    /// Of the poses that look the same as `pose`, the one whose rotation is nearest to `wanted`.
    pub fn nearest(&self, pose: &Pose, wanted: &Matrix3<f32>) -> Pose {
        let rotations = self.finite().map(|symmetry| {
            let rotation = pose.rotation * symmetry;
            let Some(axis) = self.axis.map(Vector::from) else { return rotation };
            // The trace of `m * exp(angle * axis)` is a sine wave in the angle.
            let m = wanted.tr_mul(&rotation);
            let angle = (m * axis.cross_matrix()).trace().atan2(m.trace() - axis.dot(&(m * axis)));
            rotation * about(axis, angle)
        });
        let rotation = rotations.max_by(|a, b| a.dot(wanted).total_cmp(&b.dot(wanted)));
        let rotation = rotation.unwrap_or(pose.rotation);
        Pose {
            rotation,
            centre: pose.centre + (pose.rotation - rotation) * Vector::from(self.pivot),
        }
    }

    /// The cosine between two directions of view, once they are as near as symmetry can bring them.
    pub fn cosine(&self, a: Vector, b: Vector) -> f32 {
        let cosine = |a: Vector| match self.axis.map(Vector::from) {
            Some(axis) => {
                a.dot(&axis) * b.dot(&axis) + a.cross(&axis).norm() * b.cross(&axis).norm()
            }
            None => a.dot(&b),
        };
        self.finite().map(|symmetry| cosine(symmetry * a)).fold(-1.0, f32::max)
    }

    pub(super) fn is_sound(&self) -> bool {
        let is_rotation = |m: Matrix3<f32>| {
            (m.tr_mul(&m) - Matrix3::identity()).norm() < 1e-3 && m.determinant() > 0.0
        };
        self.rotations.len() < 2 * MAX_ORDER
            && self.finite().all(is_rotation)
            && Vector::from(self.pivot).norm() < 1.01
            && self.axis.is_none_or(|axis| (Vector::from(axis).norm() - 1.0).abs() < 1e-3)
    }

    pub fn find(mesh: &Mesh, paint: &impl Paint, control: &Control) -> Result<Self> {
        let (pivot, moments) = moments(mesh);
        let cloud = Cloud::new(mesh, pivot);
        let looks = Looks::new(mesh, paint, pivot);
        let holds =
            |rotation: &Matrix3<f32>| cloud.misfit(rotation) < MAX_MISFIT && looks.hold(rotation);
        let mut found = Self { pivot: pivot.into(), ..Self::default() };
        let mut group = vec![Matrix3::identity()];
        for axis in axes(&cloud, moments) {
            control.check()?;
            let is_known = |other: &Matrix3<f32>| {
                (other * axis - axis).norm() < SAME && (other - Matrix3::identity()).norm() > SAME
            };
            if group.iter().any(is_known) {
                continue;
            }
            if let Some(main) = found.axis.map(Vector::from) {
                // All that can be added is to turn the solid end over end.
                let flip = about(main.cross(&axis).try_normalize(0.1).unwrap_or(main), TAU / 2.0);
                if (flip * main + main).norm() < SAME && holds(&flip) {
                    group.push(flip);
                    break;
                }
            } else if [0.37, 1.0, 2.3].iter().all(|&angle| holds(&about(axis, angle))) {
                (found.axis, group) = (Some(axis.into()), vec![Matrix3::identity()]);
            } else {
                // A small step would pass on almost anything, so the largest one is tried too.
                let has_order = |&order: &usize| {
                    let step = TAU / order as f32;
                    (1..=order / 2)
                        .all(|k| cloud.misfit(&about(axis, step * k as f32)) < MAX_MISFIT)
                        && [order / 2, 1].iter().all(|&k| looks.hold(&about(axis, step * k as f32)))
                };
                if let Some(order) = (2..=MAX_ORDER).rev().find(has_order) {
                    group = generated(&group, about(axis, TAU / order as f32)).unwrap_or(group);
                }
            }
        }
        found.rotations = group[1..].iter().map(|&rotation| rotation.into()).collect();
        Ok(found)
    }
}

fn about(axis: Vector, angle: f32) -> Matrix3<f32> {
    Rotation3::from_axis_angle(&Unit::new_normalize(axis), angle).into_inner()
}

/// The group that one more rotation generates, unless that is not finite.
fn generated(group: &[Matrix3<f32>], more: Matrix3<f32>) -> Option<Vec<Matrix3<f32>>> {
    let (mut all, mut next) = (group.to_vec(), 0);
    while next < all.len() {
        for other in group.iter().chain([&more]) {
            let product = all[next] * other;
            if all.iter().all(|known| (known - product).norm() > SAME) {
                all.push(product);
            }
        }
        next += 1;
        if all.len() > 2 * MAX_ORDER {
            return None;
        }
    }
    Some(all)
}

/// The centroid of the surface, and its second moments about that.
fn moments(mesh: &Mesh) -> (Vector, Matrix3<f32>) {
    let (mut area, mut first, mut second) = (0.0, nalgebra::Vector3::zeros(), Matrix3::zeros());
    for face in 0..mesh.faces.len() {
        let weight = f64::from(mesh.normal(face).norm());
        let [a, b, c] = mesh.corners(face).map(|corner| corner.cast::<f64>());
        area += weight;
        first += (a + b + c) * weight / 3.0;
        second += [a, b, c, a + b + c].iter().map(|at| at * at.transpose()).sum::<Matrix3<f64>>()
            * weight
            / 12.0;
    }
    let centroid = first / area;
    (centroid.cast(), (second / area - centroid * centroid.transpose()).cast())
}

/// As columns, by Jacobi's rotations.
fn principal_axes(moments: &Matrix3<f32>) -> Matrix3<f32> {
    (0..24).fold(Matrix3::identity(), |frame, step| {
        let (now, i, j) = (frame.tr_mul(&(moments * frame)), (step + 1) % 3, (step + 2) % 3);
        let angle = 0.5 * (2.0 * now[(i, j)] / (now[(i, i)] - now[(j, j)])).atan();
        frame * about(Vector::ith(step % 3, 1.0), if angle.is_nan() { 0.0 } else { angle })
    })
}

/// The axes that may be those of a symmetry, likeliest first. Each is a principal axis, but where
/// principal moments are equal, so is every axis between those.
fn axes(cloud: &Cloud, moments: Matrix3<f32>) -> Vec<Vector> {
    const EQUAL: f32 = 0.04;
    const MAX_TRIED: usize = 12;
    let frame = principal_axes(&moments);
    let principal = |at: usize| Vector::from(frame.column(at % 3));
    let values = frame.tr_mul(&(moments * frame)).diagonal();
    let others_equal = |at: usize| {
        let (a, b) = (values[(at + 1) % 3], values[(at + 2) % 3]);
        (a - b).abs() <= EQUAL * (a + b)
    };
    let (mut axes, tried): (Vec<Vector>, Vec<Vector>) =
        match Vec::from_iter((0..3).filter(|&at| others_equal(at)))[..] {
            [] => return (0..3).map(principal).collect(),
            [at] => {
                let around = |step: usize| {
                    about(principal(at), TAU * step as f32 / 720.0) * principal(at + 1)
                };
                (vec![principal(at)], (0..360).map(around).collect())
            }
            _ => ((0..3).map(principal).collect(), directions(4000).take(2000).collect()),
        };
    let misfit = |axis: Vector| {
        let misfits = [2.0, 3.0, 5.0].map(|order| cloud.misfit(&about(axis, TAU / order)));
        misfits.into_iter().fold(f32::MAX, f32::min)
    };
    let mut tried: Vec<_> = tried.into_par_iter().map(|axis| (misfit(axis), axis)).collect();
    tried.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut starts: Vec<Vector> = Vec::new();
    for (_, axis) in tried {
        if starts.len() < MAX_TRIED && starts.iter().all(|known| known.dot(&axis).abs() < 0.99) {
            starts.push(axis);
        }
    }
    let refined = starts.into_par_iter().map(|mut axis| {
        for round in 0..20 {
            let (frame, step) = (looking_along(axis).transpose(), 0.02 * 0.8f32.powi(round));
            let around = [[0.0, 0.0], [step, 0.0], [-step, 0.0], [0.0, step], [0.0, -step]];
            let around = around.map(|[x, y]| (frame * Vector::new(x, y, 1.0)).normalize());
            let rated = around.map(|axis| (misfit(axis), axis));
            axis = rated.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or(axis, |best| best.1);
        }
        axis
    });
    axes.par_extend(refined);
    axes
}

/// The mean distance from the surface, in radii, up to which a rotation is worth rendering.
const MAX_MISFIT: f32 = 0.01;

/// Some points of the surface, and a grid that knows a face near any place.
struct Cloud<'a> {
    mesh: &'a Mesh,
    pivot: Vector,
    points: Vec<Vector>,
    faces: Vec<u32>,
}

impl<'a> Cloud<'a> {
    const SIDE: usize = 96;
    const POINTS: usize = 240;
    /// The distance of a point with no face near it.
    const FAR: f32 = 0.06;

    fn cell(point: Vector) -> Option<usize> {
        let at = point.map(|at| (at / 1.1 + 1.0) * (Self::SIDE / 2) as f32);
        (at.min() >= 0.0 && at.max() < Self::SIDE as f32)
            .then(|| (at.z as usize * Self::SIDE + at.y as usize) * Self::SIDE + at.x as usize)
    }

    fn new(mesh: &'a Mesh, pivot: Vector) -> Self {
        let mut faces = vec![u32::MAX; Self::SIDE.pow(3)];
        for face in 0..mesh.faces.len() {
            // Starting along the shortest side keeps the points of a thin face few.
            let [a, b, c] = mesh.corners(face);
            let turns = [[a, b, c], [b, c, a], [c, a, b]].into_iter();
            let [a, b, c] =
                turns.min_by_key(|[a, b, _]| (b - a).norm().to_bits()).unwrap_or([a, b, c]);
            let steps = |to: Vector| ((to - a).norm() * Self::SIDE as f32) as usize + 1;
            let (across, down) = (steps(b), steps(c));
            for (i, j) in
                (0..=across).flat_map(|i| (0..=down * (across - i) / across).map(move |j| (i, j)))
            {
                let point =
                    a + (b - a) * i as f32 / across as f32 + (c - a) * j as f32 / down as f32;
                Self::cell(point).into_iter().for_each(|cell| faces[cell] = face as u32);
            }
        }
        for stride in [1, Self::SIDE, Self::SIDE.pow(2)] {
            let known = faces.clone();
            for cell in (stride..known.len() - stride).filter(|&cell| known[cell] == u32::MAX) {
                faces[cell] = known[cell - stride].min(known[cell + stride]);
            }
        }
        // A point each time that the faces' areas add up to another share of the whole.
        let (share, mut due, mut points) =
            (2.0 * mesh.area() / Self::POINTS as f32, 0.5, Vec::new());
        for face in 0..mesh.faces.len() {
            due += mesh.normal(face).norm() / share;
            while due >= 1.0 {
                let ([a, b, c], at) = (mesh.corners(face), points.len() as f32);
                let (along, across) =
                    ((at * 0.7549 + 0.5).fract().sqrt(), (at * 0.5698 + 0.5).fract());
                points.push(a.lerp(&b.lerp(&c, across), along));
                due -= 1.0;
            }
        }
        Self { mesh, pivot, points, faces }
    }

    /// The mean distance of the rotated points from the planes of the faces near them.
    fn misfit(&self, rotation: &Matrix3<f32>) -> f32 {
        let distance = |point: &Vector| {
            let point = rotation * (point - self.pivot) + self.pivot;
            let face = self.faces[Self::cell(point)?] as usize;
            let corner = Vector::from(self.mesh.vertices[self.mesh.faces.get(face)?[0] as usize]);
            Some(self.mesh.normal(face).try_normalize(0.0)?.dot(&(point - corner)).abs())
        };
        let distances = self.points.iter().map(|point| distance(point).unwrap_or(Self::FAR));
        distances.sum::<f32>() / self.points.len() as f32
    }
}

/// Renderings from a few directions, to compare with those of the rotated solid.
struct Looks<'a, P> {
    mesh: &'a Mesh,
    paint: &'a P,
    pivot: Vector,
    views: Vec<(Matrix3<f32>, Rendering)>,
}

impl<'a, P: Paint> Looks<'a, P> {
    const SIDE: usize = 160;

    fn new(mesh: &'a Mesh, paint: &'a P, pivot: Vector) -> Self {
        let mut looks = Self { mesh, paint, pivot, views: Vec::new() };
        let views = directions(8).map(looking_along).map(|view| (view, looks.render(view)));
        looks.views = views.collect();
        looks
    }

    fn render(&self, rotation: Matrix3<f32>) -> Rendering {
        let pose = Pose { rotation, centre: Vector::z() * DISTANCE - rotation * self.pivot };
        let middle = (Self::SIDE - 1) as f32 / 2.0;
        let focal = 0.97 * middle * DISTANCE / (1.0 + self.pivot.norm());
        let matrix = Matrix3::new(focal, 0.0, middle, 0.0, focal, middle, 0.0, 0.0, 1.0);
        let raster = Raster::new(self.mesh, &pose, &matrix, [Self::SIDE; 2]);
        Rendering::new(self.mesh, self.paint, raster, pose, matrix)
    }

    /// Whether next to no pixel differs from all of those around its place in the other rendering.
    fn hold(&self, symmetry: &Matrix3<f32>) -> bool {
        const MAX_DIFFERING: usize = 6;
        const DEPTH: f32 = 0.015;
        const LEVELS: f32 = 16.0;
        // From the camera, since the sphere's centre need not lie on the axis.
        let depth = |of: &Rendering, at| {
            if of.coverage[at] > 0.0 { of.depth[at] + of.pose.centre.z } else { 2.0 * DISTANCE }
        };
        let differing = |a: &Rendering, b: &Rendering| {
            let inner = (1..Self::SIDE - 1).flat_map(|y| (1..Self::SIDE - 1).map(move |x| (x, y)));
            let differs = |&(x, y): &(usize, usize)| {
                let around =
                    || (y - 1..=y + 1).flat_map(move |v| (x - 1..=x + 1).map(move |u| (u, v)));
                let is_beyond = |value: &dyn Fn(&Rendering, (usize, usize)) -> f32, slack: f32| {
                    let own = value(a, (x, y));
                    around().all(|at| value(b, at) > own + slack)
                        || around().all(|at| value(b, at) < own - slack)
                };
                a.raster.covers(x, y)
                    && (is_beyond(&|of, at| depth(of, at), DEPTH)
                        || (0..3)
                            .any(|channel| is_beyond(&|of, at| of.colours[channel][at], LEVELS)))
            };
            inner.filter(differs).count()
        };
        self.views.par_iter().all(|(view, before)| {
            let after = self.render(view * symmetry);
            differing(before, &after).max(differing(&after, before)) <= MAX_DIFFERING
        })
    }
}
