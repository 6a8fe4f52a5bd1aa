//! The renderer's second half: the colour, depth and normal of each pixel.

use nalgebra::Matrix3;

use super::mesh::{GivenMesh, Mesh, Pose, Vector};
use super::raster::Raster;
use crate::base::memory;
use crate::image::{Plane, Planes, opponent};

/// Solids are learned as they look from this many radii away, which is usual for a camera.
pub const DISTANCE: f32 = 8.0;

/// What gives a mesh its colours.
pub trait Paint: Sync {
    /// Gives the red, green and blue of what a camera at `pose` sees: from a face of the mesh, and
    /// the shares of its corners.
    fn brush<'a>(&'a self, mesh: &'a Mesh, pose: &Pose) -> impl Fn(usize, [f32; 3]) -> [f32; 3];
}

impl Paint for GivenMesh<'_> {
    fn brush<'a>(&'a self, mesh: &'a Mesh, _: &Pose) -> impl Fn(usize, [f32; 3]) -> [f32; 3] {
        |face, shares| self.colour(mesh.origins[face] as usize, shares)
    }
}

/// Every plane is 0 outside the object.
pub struct Rendering {
    pub raster: Raster,
    pub pose: Pose,
    /// The camera's matrix, and its inverse.
    pub matrix: Matrix3<f32>,
    rays: Matrix3<f32>,
    pub coverage: Plane,
    /// Luma and the opponent channels, without any shading.
    pub colours: Planes,
    /// In the camera's frame, and turned to face it.
    pub normals: Planes,
    /// How far each point lies behind the centre of the sphere.
    pub depth: Plane,
}

/// The pose in which a solid is learned, for a rotation.
pub fn learning_pose(rotation: Matrix3<f32>) -> Pose {
    Pose { rotation, centre: Vector::new(0.0, 0.0, DISTANCE) }
}

impl Rendering {
    /// From [`DISTANCE`], with `length` pixels along the object's longer side.
    pub fn of(mesh: &Mesh, paint: &impl Paint, rotation: Matrix3<f32>, length: f32) -> Self {
        let pose = learning_pose(rotation);
        let (raster, matrix) = Raster::fitted(mesh, &pose, &Matrix3::identity(), length, 4);
        Self::new(mesh, paint, raster, pose, matrix)
    }

    pub fn new(
        mesh: &Mesh,
        paint: &impl Paint,
        raster: Raster,
        pose: Pose,
        matrix: Matrix3<f32>,
    ) -> Self {
        let (width, height) = (raster.width, raster.height);
        let blank = || Plane::new(width, height);
        let (mut coverage, mut depth) = (blank(), blank());
        let [mut colours, mut normals] = [(); 2].map(|()| [blank(), blank(), blank()]);
        // The normal of each face, once it has shown.
        let mut known = memory::filled([f32::NAN; 3], mesh.faces.len());
        let brush = paint.brush(mesh, &pose);
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            if raster.covers(x, y) {
                let (face, shares) = raster.hit(mesh, x, y);
                if known[face][0].is_nan() {
                    let normal = (pose.rotation * mesh.normal(face)).try_normalize(0.0);
                    let normal = normal.unwrap_or(Vector::z());
                    let is_away = normal.dot(&pose.apply(mesh.corners(face)[0])) > 0.0;
                    known[face] = if is_away { -normal } else { normal }.into();
                }
                let colour = opponent(brush(face, shares));
                for channel in 0..3 {
                    colours[channel][(x, y)] = colour[channel];
                    normals[channel][(x, y)] = known[face][channel];
                }
                coverage[(x, y)] = 1.0;
                depth[(x, y)] = raster.nearest[y * width + x].recip() - pose.centre.z;
            }
        }
        let rays = matrix.try_inverse().unwrap_or_default();
        Self { raster, pose, matrix, rays, coverage, colours, normals, depth }
    }

    /// The point at a pixel and a depth, from the sphere's centre and along the camera's axes.
    pub fn point(&self, [x, y]: [f32; 2], depth: f32) -> Vector {
        self.rays * Vector::new(x, y, 1.0) * (depth + self.pose.centre.z) - self.pose.centre
    }

    /// Red, green, blue and alpha, as under a lamp above the camera and an even sky.
    pub fn shaded(&self) -> Vec<[u8; 4]> {
        const AMBIENT: f32 = 0.55;
        let lamp = Vector::new(-0.2, -0.5, -0.85).normalize();
        let Raster { width, height, .. } = self.raster;
        let pixel = |at: (usize, usize)| {
            let facing = lamp.dot(&Vector::from_fn(|axis, _| self.normals[axis][at])).max(0.0);
            let colour = crate::image::rgb(self.colours.each_ref().map(|plane| plane[at]));
            let [r, g, b] = colour.map(|level| level * (AMBIENT + (1.0 - AMBIENT) * facing) + 0.5);
            [r, g, b, 255.0 * self.coverage[at]].map(|level| level as u8)
        };
        (0..height).flat_map(|y| (0..width).map(move |x| pixel((x, y)))).collect()
    }
}
