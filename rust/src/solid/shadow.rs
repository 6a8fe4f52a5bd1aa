//! The pixels that a mesh covers, without drawing its faces.
//!
//! Let each triangle run clockwise on the screen. The number of triangles over a pixel is then the
//! winding number of all their sides about it. A side between two faces that are turned the same way
//! is run once in each direction, so only the few along a fold or a rim are left to draw. This holds
//! for any set of triangles, closed or not.

use rustc_hash::FxHashMap;

use super::mesh::Mesh;
use crate::base::memory;

/// The sides of a mesh's faces, each once.
pub struct Sides {
    /// The two vertices of each, the lower number first.
    ends: Vec<[u32; 2]>,
    /// For each face, the side from each corner to the next.
    of_faces: Vec<[u32; 3]>,
}

impl Sides {
    pub fn new(mesh: &Mesh) -> Self {
        let (mut numbers, mut ends) = (FxHashMap::default(), Vec::new());
        let mut number = |[a, b]: [u32; 2]| {
            *numbers.entry([a.min(b), a.max(b)]).or_insert_with_key(|&key| {
                memory::push(&mut ends, key);
                ends.len() as u32 - 1
            })
        };
        let of_faces =
            mesh.faces.iter().map(|&[a, b, c]| [[a, b], [b, c], [c, a]].map(&mut number));
        Self { of_faces: memory::collect(of_faces), ends }
    }

    /// Whether a face covers the centre of each pixel, row by row. `points` start with each vertex's
    /// column and row. A face with a corner that is NaN is left out.
    pub fn shadow(&self, mesh: &Mesh, points: &[[f32; 3]], size: [usize; 2]) -> Vec<bool> {
        // How many more times each side is run from its first end than from its second.
        let mut flows = memory::zeros::<i32>(self.ends.len());
        for (&[a, b, c], sides) in mesh.faces.iter().zip(&self.of_faces) {
            let (p, q, r) = (points[a as usize], points[b as usize], points[c as usize]);
            let area = (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0]);
            let sense = i32::from(area > 0.0) - i32::from(area < 0.0);
            for (&side, is_forward) in sides.iter().zip([a < b, b < c, c < a]) {
                flows[side as usize] += if is_forward { sense } else { -sense };
            }
        }
        // The change of the winding number at each pixel, from the one on its left.
        let [width, height] = size;
        let mut steps = memory::zeros::<i32>((width + 1) * height);
        let next = |at: f32, count: usize| (at.ceil() as usize).min(count);
        for (ends, flow) in self.ends.iter().zip(flows).filter(|&(_, flow)| flow != 0) {
            let [a, b] = ends.map(|end| points[end as usize]);
            let (top, bottom, step) = if a[1] < b[1] { (a, b, -flow) } else { (b, a, flow) };
            let slope = (bottom[0] - top[0]) / (bottom[1] - top[1]);
            for y in next(top[1], height)..next(bottom[1], height) {
                steps[y * (width + 1) + next(top[0] + slope * (y as f32 - top[1]), width)] += step;
            }
        }
        let mut shadow = memory::zeros(width * height);
        for (row, steps) in shadow.chunks_mut(width).zip(steps.chunks(width + 1)) {
            let mut winding = 0;
            for (is_covered, step) in row.iter_mut().zip(steps) {
                winding += step;
                *is_covered = winding > 0;
            }
        }
        shadow
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    /// Few vertices make faces that share sides, fold over each other, and have no area.
    #[test]
    fn the_shadow_is_what_any_face_covers(
        points in proptest::collection::vec(proptest::array::uniform3(-6f32..30.0), 7),
        faces in proptest::collection::vec(proptest::array::uniform3(0u32..8), 1..12),
    ) {
        let points = [points, vec![[f32::NAN; 3]]].concat();
        let mesh = Mesh { faces, ..Mesh::default() };
        let shadow = Sides::new(&mesh).shadow(&mesh, &points, [24, 20]);
        for (at, is_covered) in shadow.into_iter().enumerate() {
            let (x, y) = ((at % 24) as f32, (at / 24) as f32);
            let depth = |face: &[u32; 3]| {
                let sides = [0, 1, 2].map(|at| {
                    let (a, b) = (points[face[at] as usize], points[face[(at + 1) % 3] as usize]);
                    ((b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0])) / (b[0] - a[0]).hypot(b[1] - a[1])
                });
                let sides = nalgebra::Vector3::from(sides);
                if sides.sum().is_nan() { f32::MIN } else { sides.min().max(-sides.max()) }
            };
            let deepest = mesh.faces.iter().map(depth).fold(f32::MIN, f32::max);
            proptest::prop_assert!(deepest.abs() < 1e-3 || is_covered == (deepest > 0.0));
        }
    }
}
