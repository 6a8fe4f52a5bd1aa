//! An *aspect* is what a solid shows in one direction: points in space along its outline, on its
//! inner edges, and over its surface.
//!
//! A solid has several hundred, so the nearest one stands for the solid at any pose, and a search
//! renders nothing. Stoiber and others call this a sparse viewpoint model (SRT3D, 2022).
//!
//! Points are given from the sphere's centre, along the axes of the camera that saw the aspect.
//! Each list is ordered so that its first points are spread over the whole of it.

use bytemuck::{Pod, Zeroable};
use nalgebra::Matrix3;

use super::mesh::Vector;
use super::rendering::DISTANCE;
use super::tone::STEPS;
use crate::base::simd::*;

/// Steps per radius of a stored point, and per unit of what a signed byte holds.
pub const POINT_STEPS: f32 = 16384.0;
pub const BYTE_STEPS: f32 = 127.0;
/// Pixels per [`Aspect::size`] at which the coarse and the fine inner edges are chosen.
pub const EDGE_SIZES: [f32; 2] = [18.0, 36.0];

pub const OUTLINE_BLOCKS: usize = 6;
pub const SURFACE_BLOCKS: usize = 20;
/// The cells of the surface's grid are numbered below this along each side.
pub const GRID: usize = 64;

/// Sixteen edge points.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Edges {
    pub points: [[i16; LANES]; 3],
    /// Across the edge, and outward for the outline.
    pub normals: [[i8; LANES]; 2],
    /// For the outline, the tone just inside. For an inner edge, the direction in which the colour
    /// changes along the normal: of unit length for print, and zero for a crease, whose sign
    /// depends on the light.
    pub colours: [[i8; LANES]; 3],
    /// How surely the edge shows; 0 for no point.
    pub weights: [i8; LANES],
}

/// Sixteen points of a square grid over the surface.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Patches {
    pub points: [[i16; LANES]; 3],
    /// Along x and y.
    pub normals: [[i8; LANES]; 2],
    pub tones: [[i8; LANES]; 3],
    /// How deep the point lies in a hollow, where less light falls.
    pub hollows: [i8; LANES],
    /// 0 for no point.
    pub weights: [i8; LANES],
    /// The column and the row in the grid.
    pub cells: [[u8; LANES]; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Aspect {
    /// The rotation from the object's frame, column by column.
    pub rotation: [[f32; 3]; 3],
    /// The middle of the silhouette, on the plane through the sphere's centre.
    pub middle: [f32; 2],
    /// About the silhouette's radius. Levels of detail are chosen by this length in pixels.
    pub size: f32,
    /// The side of a cell of the surface's grid.
    pub spacing: f32,
    pub outline: [Edges; OUTLINE_BLOCKS],
    pub coarse: [Edges; 2],
    pub fine: [Edges; 6],
    pub surface: [Patches; SURFACE_BLOCKS],
}

impl Aspect {
    #[inline(always)]
    pub fn rotation(&self) -> Matrix3<f32> {
        self.rotation.into()
    }

    /// The direction in which it is seen, in the object's frame.
    pub fn direction(&self) -> Vector {
        self.rotation().row(2).transpose()
    }

    /// Where a stored point shows, from the middle of the silhouette.
    pub fn seen(&self, points: &[[i16; LANES]; 3], lane: usize) -> [f32; 2] {
        let at = point(points, lane);
        [0, 1].map(|axis| at[axis] * DISTANCE / (DISTANCE + at.z) - self.middle[axis])
    }

    /// The point, in the object's frame, and the tone of each of the surface's points.
    pub fn samples(&self) -> impl Iterator<Item = (Vector, [f32; 3])> {
        let back = self.rotation().transpose();
        self.surface.iter().flat_map(move |block| {
            let lanes = (0..LANES).filter(|&lane| block.weights[lane] > 0);
            lanes.map(move |lane| (back * point(&block.points, lane), block.tone(lane)))
        })
    }

    pub(super) fn is_sound(&self) -> bool {
        let rotation = self.rotation();
        let mut cells = self.surface.iter().flat_map(|block| block.cells.as_flattened());
        (rotation.transpose() * rotation - Matrix3::identity()).norm() < 1e-3
            && self.middle.iter().all(|at| at.abs() < 2.0)
            && [self.size, self.spacing].iter().all(|length| (1e-6..2.0).contains(length))
            && cells.all(|&cell| usize::from(cell) < GRID)
    }
}

impl Patches {
    pub fn tone(&self, lane: usize) -> [f32; 3] {
        [0, 1, 2].map(|channel| f32::from(self.tones[channel][lane]) / STEPS[channel])
    }
}

pub fn point(points: &[[i16; LANES]; 3], lane: usize) -> Vector {
    Vector::from_fn(|axis, _| f32::from(points[axis][lane]) / POINT_STEPS)
}

/// So many directions, spread evenly over the sphere on a Fibonacci spiral.
pub fn directions(count: usize) -> impl ExactSizeIterator<Item = Vector> {
    (0..count).map(move |at| {
        let z = 1.0 - (2 * at + 1) as f32 / count as f32;
        let (sin, cos) = (at as f32 * std::f32::consts::PI * (3.0 - 5f32.sqrt())).sin_cos();
        Vector::new(cos * (1.0 - z * z).sqrt(), sin * (1.0 - z * z).sqrt(), z)
    })
}

/// The rotation into a camera that looks along a direction, with the object's z axis upward.
pub fn looking_along(direction: Vector) -> Matrix3<f32> {
    let right = direction.cross(&Vector::z()).try_normalize(1e-4).unwrap_or(Vector::x());
    Matrix3::from_columns(&[right, direction.cross(&right), direction]).transpose()
}
