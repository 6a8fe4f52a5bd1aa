//! What the stages of a search for one solid share.

use nalgebra::{Matrix3, Rotation3};

use crate::base::simd::*;
use crate::base::threads::Control;
use crate::geometry::Point;
use crate::image::{Image, Pyramid};
use crate::solid::Solid;
use crate::solid::aspect::{Aspect, BYTE_STEPS, POINT_STEPS};
use crate::solid::mesh::{Pose, Vector};

/// A solid, and the picture in which it is sought.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub solid: &'a Solid,
    pub pyramid: &'a Pyramid,
    /// The matrix of the pinhole camera that took the picture.
    pub matrix: Matrix3<f32>,
    /// Whether the picture's colours can be compared with the solid's.
    pub in_colour: bool,
    pub control: &'a Control,
}

/// A guess at a solid's pose.
#[derive(Clone, Copy, Debug)]
pub struct Guess {
    pub pose: Pose,
    /// Log odds, by the last stage that scored it.
    pub score: f32,
}

impl Context<'_> {
    #[inline(always)]
    pub fn focal(&self) -> f32 {
        0.5 * (self.matrix.m11 + self.matrix.m22)
    }

    #[inline(always)]
    pub fn project(&self, point: Vector) -> Point {
        let at = self.matrix * point;
        [at.x / at.z, at.y / at.z]
    }

    /// The pose that shows an aspect with its middle at a pixel, rotated in the picture by `roll`,
    /// and with `size` pixels for [`Aspect::size`].
    pub fn pose_of(&self, aspect: &Aspect, [u, v]: Point, roll: f32, size: f32) -> Pose {
        let m = &self.matrix;
        let y = (v - m.m23) / m.m22;
        let ray = Vector::new((u - m.m13 - m.m12 * y) / m.m11, y, 1.0).normalize();
        let toward = Rotation3::rotation_between(&Vector::z(), &ray).unwrap_or_default();
        let turned = (toward * Rotation3::from_axis_angle(&Vector::z_axis(), roll)).into_inner();
        // Away from the axis, things look larger by 1 / cos in one direction and 1 / cos² in the other.
        let distance = self.focal() * aspect.size / size / (ray.z * ray.z.sqrt());
        let middle = turned * Vector::new(aspect.middle[0], aspect.middle[1], 0.0);
        Pose { rotation: turned * aspect.rotation(), centre: ray * distance - middle }
    }
}

/// An aspect at a pose, on one level of the pyramid.
pub struct Placed<'a> {
    pub aspect: &'a Aspect,
    pub image: &'a Image,
    /// [`Aspect::size`] in pixels of the picture.
    pub size: f32,
    /// The spacing of samples, in pixels of the picture and of the level.
    pub step: f32,
    pub level_step: f32,
    /// From the aspect's axes to the camera's.
    pub rotation: Matrix3<f32>,
    pub centre: Vector,
    /// The camera's matrix for the level.
    pub matrix: Matrix3<f32>,
}

/// Sixteen points as a camera sees them.
#[derive(Clone, Copy)]
pub struct Projected<S: Simd> {
    /// From the sphere's centre, along the camera's axes.
    pub offset: [F<S>; 3],
    /// x / z, y / z and 1 / z in the camera's frame.
    pub ray: [F<S>; 3],
    /// In pixels of the level.
    pub pixel: [F<S>; 2],
}

impl<'a> Placed<'a> {
    /// The nearest aspect, on the level that suits the points of its surface.
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, context: &Context<'a>, pose: &Pose) -> Self {
        let aspect = context.solid.aspect_at(simd, pose);
        let on_picture = Self {
            aspect,
            image: &context.pyramid.levels[0],
            size: context.focal() / pose.centre.z * aspect.size,
            step: 1.0,
            level_step: 1.0,
            rotation: pose.rotation * aspect.rotation().transpose(),
            centre: pose.centre,
            matrix: context.matrix,
        };
        on_picture.with_spacing(context, aspect.spacing)
    }

    /// On the level that suits samples which lie so many radii apart.
    #[inline(always)]
    pub fn with_spacing(&self, context: &Context<'a>, spacing: f32) -> Self {
        let pyramid = context.pyramid;
        let step = (spacing * self.size / self.aspect.size).max(pyramid.shrinks[0]);
        let level = pyramid.level_for(step);
        Self {
            image: &pyramid.levels[level],
            step,
            level_step: step / pyramid.shrinks[level],
            matrix: pyramid.level_from_picture(level).0 * context.matrix,
            ..*self
        }
    }

    #[inline(always)]
    pub fn project<S: Simd>(&self, simd: S, points: &[[i16; LANES]; 3]) -> Projected<S> {
        let (r, m) = (self.rotation / POINT_STEPS, &self.matrix);
        let (x, y, z) = (widen(simd, &points[0]), widen(simd, &points[1]), widen(simd, &points[2]));
        let mut offset = [x; 3];
        for axis in 0..3 {
            offset[axis] = x.mul_add(r[(axis, 0)], y.mul_add(r[(axis, 1)], z * r[(axis, 2)]));
        }
        let inverse = (offset[2] + self.centre.z).max(1e-2).recip();
        let (x, y) = ((offset[0] + self.centre.x) * inverse, (offset[1] + self.centre.y) * inverse);
        let pixel = [x.mul_add(m.m11, y.mul_add(m.m12, m.m13)), y.mul_add(m.m22, m.m23)];
        Projected { offset, ray: [x, y, inverse], pixel }
    }

    /// Stored normals of edges, as unit vectors in the picture.
    #[inline(always)]
    pub fn normals<S: Simd>(&self, simd: S, normals: &[[i8; LANES]; 2]) -> [F<S>; 2] {
        let ([x, y], r) = (widen_pair(simd, normals, BYTE_STEPS), &self.rotation);
        let (x, y) = (x.mul_add(r.m11, y * r.m12), x.mul_add(r.m21, y * r.m22));
        let inverse = x.mul_add(x, y.mul_add(y, 1e-9)).sqrt().approximate_recip();
        [x * inverse, y * inverse]
    }
}

/// Three rows of signed bytes, with so many steps per unit.
#[inline(always)]
pub fn unpack<S: Simd>(simd: S, rows: &[[i8; LANES]; 3], steps: [f32; 3]) -> [F<S>; 3] {
    [
        widen(simd, &rows[0]) * steps[0].recip(),
        widen(simd, &rows[1]) * steps[1].recip(),
        widen(simd, &rows[2]) * steps[2].recip(),
    ]
}
