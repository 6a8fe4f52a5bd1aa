//! The renderer's first half: which face of a mesh each pixel shows, and how far away.
//!
//! Triangles are filled by their edge functions (Pineda, 1988) at the centres of the pixels. The
//! inverse of depth is linear on the screen, so it is what the depth buffer holds.

use std::hint::select_unpredictable;
use std::ops::Range;

use nalgebra::Matrix3;

use super::mesh::{Mesh, Pose, Vector};
use crate::base::memory;
use crate::base::simd::*;

/// Faces with a corner nearer to the camera than this are left out.
const NEAR: f32 = 1e-3;
/// A face reaches this share of its size past its edges, which closes the cracks that rounding opens.
const SLACK: f32 = 1e-4;
/// Faces whose boxes have at most this many pixels along each side are filled sixteen at a time.
const SMALL: f32 = 6.0;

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
fn projected(mesh: &Mesh, pose: &Pose, matrix: &Matrix3<f32>) -> Vec<[f32; 3]> {
    let (linear, shift) = (matrix * pose.rotation, matrix * pose.centre);
    memory::collect(mesh.vertices.iter().map(|&vertex| {
        let at = linear * Vector::from(vertex) + shift;
        let inverse = if at.z > NEAR { at.z.recip() } else { f32::NAN };
        [at.x * inverse, at.y * inverse, inverse]
    }))
}

/// A mesh's vertices on a grid that just holds them.
pub struct Framed {
    /// The column, row and inverse depth of each.
    pub points: Vec<[f32; 3]>,
    pub size: [usize; 2],
    pub grid_from_picture: Matrix3<f32>,
}

impl Framed {
    /// The mesh has as many cells along its longer side as it has pixels, within these `limits`, and a
    /// `margin` round it.
    pub fn new(
        mesh: &Mesh,
        pose: &Pose,
        matrix: &Matrix3<f32>,
        limits: [f32; 2],
        margin: usize,
    ) -> Self {
        let mut points = projected(mesh, pose, matrix);
        let (mut least, mut most) = ([f32::INFINITY; 2], [f32::NEG_INFINITY; 2]);
        for (point, axis) in points.iter().flat_map(|point| [(point, 0), (point, 1)]) {
            // Comparisons pass over NaN as `min` and `max` do, and are several times as quick.
            least[axis] = if point[axis] < least[axis] { point[axis] } else { least[axis] };
            most[axis] = if point[axis] > most[axis] { point[axis] } else { most[axis] };
        }
        let sides = [most[0] - least[0], most[1] - least[1]];
        let length = sides[0].max(sides[1]).max(1e-9);
        let zoom = length.clamp(limits[0], limits[1]) / length;
        let size = sides.map(|side| (side * zoom) as usize + 2 * margin + 1);
        // Centring keeps the picture of a symmetric object symmetric.
        let [x, y] = [0, 1].map(|at| ((size[at] - 1) as f32 - zoom * (least[at] + most[at])) / 2.0);
        for [column, row, _] in &mut points {
            (*column, *row) = (*column * zoom + x, *row * zoom + y);
        }
        let grid_from_picture = Matrix3::new(zoom, 0.0, x, 0.0, zoom, y, 0.0, 0.0, 1.0);
        Self { points, size, grid_from_picture }
    }
}

impl Raster {
    pub fn new(mesh: &Mesh, pose: &Pose, matrix: &Matrix3<f32>, size: [usize; 2]) -> Self {
        Self::of_points(mesh, projected(mesh, pose, matrix), size)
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
        let framed = Framed::new(mesh, pose, matrix, [length; 2], margin);
        (Self::of_points(mesh, framed.points, framed.size), framed.grid_from_picture * matrix)
    }

    fn of_points(mesh: &Mesh, projected: Vec<[f32; 3]>, [width, height]: [usize; 2]) -> Self {
        let mut raster = Self {
            width,
            height,
            nearest: memory::zeros(width * height),
            farthest: memory::filled(f32::INFINITY, width * height),
            faces: memory::zeros(width * height),
            projected,
        };
        vectorised!(simd => raster.fill_all(simd, &mesh.faces));
        raster
    }

    /// A scan's faces are about as small as a pixel, so each lane takes one of them.
    #[simd]
    fn fill_all<S: Simd>(&mut self, simd: S, faces: &[[u32; 3]]) {
        for (faces, first) in faces.chunks(LANES).zip((0u32..).step_by(LANES)) {
            let mut lanes = [[f32::NAN; LANES]; 9];
            for (lane, face) in faces.iter().enumerate() {
                for (into, &value) in lanes.iter_mut().zip(self.corners(face).as_flattened()) {
                    into[lane] = value;
                }
            }
            let mut corners = [[splat(simd, 0.0); 3]; 3];
            for (into, &values) in corners.as_flattened_mut().iter_mut().zip(&lanes) {
                *into = F::load_array(simd, values);
            }
            let [a, b, c] = corners;
            let mut is_drawn = (a[2] + b[2] + c[2]).simd_gt(0.0);
            let (mut start, mut count) = ([a[0]; 2], [a[0]; 2]);
            for (axis, end) in [(0, self.width as f32), (1, self.height as f32)] {
                start[axis] = (a[axis].min(b[axis]).min(c[axis]) + 0.999).floor().max(0.0);
                count[axis] =
                    (a[axis].max(b[axis]).max(c[axis]) + 1.0).floor().min(end) - start[axis];
                is_drawn &= count[axis].simd_gt(0.0);
            }
            let is_small = count[0].max(count[1]).simd_le(SMALL);
            for lane in lanes_of(is_drawn & !is_small) {
                let span = |axis: usize| {
                    start[axis][lane] as usize..(start[axis][lane] + count[axis][lane]) as usize
                };
                self.fill(self.corners(&faces[lane]), [span(0), span(1)], first + lane as u32);
            }
            for count in &mut count {
                *count = (is_drawn & is_small).select(*count, splat(simd, 0.0));
            }
            self.fill_small(simd, corners, [start, count], first);
        }
    }

    /// Sixteen faces from the `first` on, each in a box of `count` columns and rows from `start`.
    #[inline(always)]
    fn fill_small<S: Simd>(
        &mut self,
        simd: S,
        [a, b, c]: [[F<S>; 3]; 3],
        [start, count]: [[F<S>; 2]; 2],
        first: u32,
    ) {
        let ([bx, by], [cx, cy]) = ([b[0] - a[0], b[1] - a[1]], [c[0] - a[0], c[1] - a[1]]);
        let scale = splat(simd, 1.0) / (bx * cy - by * cx);
        let corner =
            start[1].to_int::<i32x16<S>>() * self.width as i32 + start[0].to_int::<i32x16<S>>();
        let (corner, columns) = (corner.to_array(), count[0].reduce_max() as usize);
        for row in 0..count[1].reduce_max() as usize {
            for column in 0..columns {
                let (x, y) = (start[0] + column as f32 - a[0], start[1] + row as f32 - a[1]);
                let (q, r) = ((cy * x - cx * y) * scale, (bx * y - by * x) * scale);
                let p = -q - r + 1.0;
                let is_in_box = count[0].simd_gt(column as f32) & count[1].simd_gt(row as f32);
                let is_hit = p.simd_ge(-SLACK) & q.simd_ge(-SLACK) & r.simd_ge(-SLACK);
                let inverses = (p * a[2] + q * b[2] + r * c[2]).to_array();
                for lane in lanes_of(is_in_box & is_hit) {
                    let at = corner[lane] as u32 as usize + row * self.width + column;
                    self.draw(at, inverses[lane], first + lane as u32);
                }
            }
        }
    }

    #[inline(always)]
    fn draw(&mut self, at: usize, inverse: f32, face: u32) {
        let (nearest, farthest) = (self.nearest[at], self.farthest[at]);
        self.farthest[at] = select_unpredictable(inverse < farthest, inverse, farthest);
        self.nearest[at] = select_unpredictable(inverse > nearest, inverse, nearest);
        self.faces[at] = select_unpredictable(inverse > nearest, face, self.faces[at]);
    }

    #[inline]
    fn corners(&self, &[a, b, c]: &[u32; 3]) -> [[f32; 3]; 3] {
        [self.projected[a as usize], self.projected[b as usize], self.projected[c as usize]]
    }

    #[inline]
    fn fill(&mut self, corners: [[f32; 3]; 3], [columns, rows]: [Range<usize>; 2], number: u32) {
        let [a, b, c] = corners;
        let shares = Shares::of(corners);
        for y in rows {
            for x in shares.span(columns.clone(), y) {
                let [p, q, r] = shares.at(x, y);
                if p >= -SLACK && q >= -SLACK && r >= -SLACK {
                    self.draw(y * self.width + x, p * a[2] + q * b[2] + r * c[2], number);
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
        size in 0.1f32..1.0,
    ) {
        let vertices = vertices.into_iter().map(|vertex| vertex.map(|at| at * size)).collect();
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
