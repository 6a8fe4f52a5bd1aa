//! The renderer's first half: which face of a mesh each pixel shows, and how far away.
//!
//! Triangles are filled by their edge functions (Pineda, 1988) at the centres of the pixels. The
//! inverse of depth is linear on the screen, so it is what the depth buffer holds.

use std::ops::Range;

use nalgebra::Matrix3;

use super::mesh::{Mesh, Pose, Vector};
use crate::base::memory;

/// Faces with a corner nearer to the camera than this are left out.
const NEAR: f32 = 1e-3;
/// A face reaches this share of its size past its edges, which closes the cracks that rounding opens.
const SLACK: f32 = 1e-4;

pub struct Raster {
    pub width: usize,
    pub height: usize,
    /// The inverse depth of the nearest surface at each pixel, or 0 where there is none.
    pub nearest: Vec<f32>,
    /// The same of the farthest, or infinity.
    pub farthest: Vec<f32>,
    pub faces: Vec<u32>,
    /// Each vertex's column, row and inverse depth.
    projected: Vec<[f32; 3]>,
}

/// The column, row and inverse depth of each vertex, through a camera's `matrix`.
pub fn projected(mesh: &Mesh, pose: &Pose, matrix: &Matrix3<f32>) -> Vec<[f32; 3]> {
    let (linear, shift) = (matrix * pose.rotation, matrix * pose.centre);
    memory::collect(mesh.vertices.iter().map(|&vertex| {
        let at = linear * Vector::from(vertex) + shift;
        let inverse = if at.z > NEAR { at.z.recip() } else { f32::NAN };
        [at.x * inverse, at.y * inverse, inverse]
    }))
}

/// The least and the greatest column and row of some projected vertices.
pub fn extent(projected: &[[f32; 3]]) -> [f32; 4] {
    let none = [f32::INFINITY, f32::INFINITY, f32::NEG_INFINITY, f32::NEG_INFINITY];
    projected.iter().fold(none, |[left, top, right, bottom], &[x, y, _]| {
        [left.min(x), top.min(y), right.max(x), bottom.max(y)]
    })
}

impl Raster {
    pub fn new(mesh: &Mesh, pose: &Pose, matrix: &Matrix3<f32>, size: [usize; 2]) -> Self {
        let [width, height] = size;
        let mut raster = Self {
            width,
            height,
            nearest: memory::zeros(width * height),
            farthest: memory::filled(f32::INFINITY, width * height),
            faces: memory::zeros(width * height),
            projected: projected(mesh, pose, matrix),
        };
        for (face, number) in mesh.faces.iter().zip(0..) {
            raster.fill(raster.corners(face), number);
        }
        raster
    }

    /// A raster that just holds the mesh, with a `margin` round it, and with `length` pixels along
    /// its longer side. Also gives the camera's matrix for that raster.
    pub fn fitted(
        mesh: &Mesh,
        pose: &Pose,
        matrix: &Matrix3<f32>,
        length: f32,
        margin: usize,
    ) -> (Self, Matrix3<f32>) {
        let [left, top, right, bottom] = extent(&projected(mesh, pose, matrix));
        let zoom = length / (right - left).max(bottom - top).max(1e-9);
        let size = [right - left, bottom - top].map(|side| (side * zoom) as usize + 2 * margin + 1);
        // Centring keeps the picture of a symmetric object symmetric.
        let x = (size[0] - 1) as f32 / 2.0 - zoom * (left + right) / 2.0;
        let y = (size[1] - 1) as f32 / 2.0 - zoom * (top + bottom) / 2.0;
        let matrix = Matrix3::new(zoom, 0.0, x, 0.0, zoom, y, 0.0, 0.0, 1.0) * matrix;
        (Self::new(mesh, pose, &matrix, size), matrix)
    }

    #[inline]
    fn corners(&self, &[a, b, c]: &[u32; 3]) -> [[f32; 3]; 3] {
        [self.projected[a as usize], self.projected[b as usize], self.projected[c as usize]]
    }

    #[inline]
    fn fill(&mut self, corners @ [a, b, c]: [[f32; 3]; 3], number: u32) {
        let span = |axis: usize, count: usize| {
            let (least, most) =
                (a[axis].min(b[axis]).min(c[axis]), a[axis].max(b[axis]).max(c[axis]));
            // These casts round towards zero and saturate, and are far quicker than `ceil`.
            ((least + 0.999) as i32).max(0) as usize
                ..((most + 1.0) as i32).clamp(0, count as i32) as usize
        };
        let (columns, rows) = (span(0, self.width), span(1, self.height));
        if columns.is_empty() || rows.is_empty() {
            return;
        }
        let shares = Shares::of(corners);
        for y in rows {
            for x in shares.span(columns.clone(), y) {
                let [p, q, r] = shares.at(x, y);
                if p >= -SLACK && q >= -SLACK && r >= -SLACK {
                    let (at, inverse) = (y * self.width + x, p * a[2] + q * b[2] + r * c[2]);
                    self.farthest[at] = self.farthest[at].min(inverse);
                    if inverse > self.nearest[at] {
                        (self.nearest[at], self.faces[at]) = (inverse, number);
                    }
                }
            }
        }
    }

    #[inline]
    pub fn covers(&self, x: usize, y: usize) -> bool {
        self.nearest[y * self.width + x] > 0.0
    }

    /// The face at a covered pixel, and the shares of its corners in the point that shows there.
    pub fn hit(&self, mesh: &Mesh, x: usize, y: usize) -> (usize, [f32; 3]) {
        let at = y * self.width + x;
        let face = self.faces[at] as usize;
        let corners = self.corners(&mesh.faces[face]);
        let shares = Shares::of(corners).at(x, y);
        let depth = self.nearest[at].recip();
        let share = |corner: usize| shares[corner] * corners[corner][2] * depth;
        (face, [share(0), share(1), share(2)])
    }
}

/// The barycentric coordinates of a triangle on the screen. They are NaN if it has no area.
struct Shares {
    first: [f32; 2],
    slopes: [[f32; 2]; 2],
}

impl Shares {
    #[inline]
    fn of([a, b, c]: [[f32; 3]; 3]) -> Self {
        let ([bx, by], [cx, cy]) = ([b[0] - a[0], b[1] - a[1]], [c[0] - a[0], c[1] - a[1]]);
        let inverse = (bx * cy - by * cx).recip();
        let slopes = [[cy * inverse, -cx * inverse], [-by * inverse, bx * inverse]];
        Self { first: [a[0], a[1]], slopes }
    }

    /// Those of some columns in which a row may cross the triangle. CAD has long, thin triangles,
    /// which fill little of their boxes.
    #[inline]
    fn span(&self, columns: Range<usize>, y: usize) -> Range<usize> {
        const NARROW: usize = 6;
        if columns.len() <= NARROW {
            return columns;
        }
        let (shares, [q, r]) = (self.at(columns.start, y), self.slopes);
        let (mut first, mut last) = (0f32, columns.len() as f32);
        for (share, slope) in shares.into_iter().zip([-q[0] - r[0], q[0], r[0]]) {
            if slope > 0.0 {
                first = first.max(-(share + SLACK) / slope);
            } else if slope < 0.0 {
                last = last.min(-(share + SLACK) / slope);
            }
        }
        let column = |at: f32| columns.start + (at as usize).min(columns.len());
        column(first)..column(last + 1.5)
    }

    #[inline]
    fn at(&self, x: usize, y: usize) -> [f32; 3] {
        let (x, y) = (x as i32 as f32 - self.first[0], y as i32 as f32 - self.first[1]);
        let [q, r] = self.slopes;
        let (q, r) = (q[0] * x + q[1] * y, r[0] * x + r[1] * y);
        [1.0 - q - r, q, r]
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    /// The oracle casts each pixel's ray at each triangle.
    #[test]
    fn pixels_show_what_their_rays_hit_first(
        vertices in proptest::collection::vec(proptest::array::uniform3(-1f32..1.0), 9),
    ) {
        let mesh = Mesh { vertices, faces: vec![[0, 1, 2], [3, 4, 5], [6, 7, 8]], origins: vec![] };
        let pose = Pose { rotation: Matrix3::identity(), centre: Vector::new(0.2, -0.1, 3.0) };
        let matrix = Matrix3::new(30.0, 1.0, 11.0, 0.0, 28.0, 9.0, 0.0, 0.0, 1.0);
        let raster = Raster::new(&mesh, &pose, &matrix, [24, 20]);
        for (x, y) in (0..20).flat_map(|y| (0..24).map(move |x| (x, y))) {
            let ray = matrix.try_inverse().unwrap() * Vector::new(x as f32, y as f32, 1.0);
            let hits = Vec::from_iter((0..3).filter_map(|face| {
                let corners = Matrix3::from_columns(&mesh.corners(face).map(|at| pose.apply(at)));
                let shares = corners.try_inverse()? * ray;
                Some((shares.min() / shares.sum().abs(), shares.sum()))
            }));
            if hits.iter().all(|(least, _)| least.abs() > 1e-2) {
                let nearest = hits.iter().filter(|hit| hit.0 > 0.0).map(|hit| hit.1).fold(0.0, f32::max);
                proptest::prop_assert!((raster.nearest[y * 24 + x] - nearest).abs() < 1e-3);
                if nearest > 0.0 {
                    let (face, shares) = raster.hit(&mesh, x, y);
                    let point = Matrix3::from_columns(&mesh.corners(face)) * Vector::from(shares);
                    proptest::prop_assert!((pose.apply(point) - ray / nearest).norm() < 1e-2);
                }
            }
        }
    }
}
