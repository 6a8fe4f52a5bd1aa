//! A mesh of triangles: checked, brought into the unit sphere, and thinned to a size that renders fast.

use nalgebra::{Matrix3, Vector3};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::error::{Error, Result};
use crate::base::memory;
use crate::geometry::Rigid;
use crate::image::Pixels;

pub type Vector = Vector3<f32>;

/// The colour of a mesh that has none.
pub const BARE: [f32; 3] = [170.0; 3];

/// A mesh as the caller gives it, in millimetres.
#[derive(Clone, Copy)]
pub struct GivenMesh<'a> {
    /// Names the mesh in error messages.
    pub label: &'a str,
    pub vertices: &'a [[f64; 3]],
    pub faces: &'a [[u32; 3]],
    /// The colour of each face's corners, which multiplies its texture. Empty for a bare mesh.
    pub colours: &'a [[[u8; 3]; 3]],
    /// Each face's place in `textures`, or a negative number for none. It may be empty.
    pub texture_numbers: &'a [i32],
    /// Where each face's corners lie in its texture, from (0, 0) at the bottom left to (1, 1).
    pub texture_places: &'a [[[f32; 2]; 3]],
    pub textures: &'a [Pixels<'a>],
}

/// A sphere that holds the object, in millimetres of its own frame. The core's lengths are radii
/// of it, from its centre.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Sphere {
    pub centre: [f64; 3],
    pub radius: f64,
}

/// The pose of the unit sphere before a camera, in radii of that sphere.
#[derive(Clone, Copy, Debug)]
pub struct Pose {
    pub rotation: Matrix3<f32>,
    pub centre: Vector,
}

impl Pose {
    #[inline(always)]
    pub fn apply(&self, point: Vector) -> Vector {
        self.rotation * point + self.centre
    }

    /// The direction in which the camera sees the sphere, in the object's frame.
    #[inline(always)]
    pub fn direction(&self) -> Vector {
        self.rotation.tr_mul(&self.centre.normalize())
    }
}

impl Sphere {
    /// From `camera_from_object`, in millimetres.
    pub fn pose(&self, rigid: &Rigid) -> Pose {
        let centre = rigid.apply(self.centre.into()) / self.radius;
        Pose { rotation: rigid.rotation.cast(), centre: centre.cast() }
    }
}

/// Triangles within the unit sphere. They may wind either way.
#[derive(Clone, Default)]
pub struct Mesh {
    pub vertices: Vec<[f32; 3]>,
    pub faces: Vec<[u32; 3]>,
    /// The given face that each face comes from. Empty for a stored mesh.
    pub origins: Vec<u32>,
}

impl GivenMesh<'_> {
    /// The mesh within the unit sphere, and that sphere.
    pub fn checked(&self) -> Result<(Mesh, Sphere)> {
        let fault = |cause: &str| Err(Error::Input(format!("{}: {cause}", self.label)));
        let count = self.faces.len();
        let is_painted_soundly = [0, count].contains(&self.colours.len())
            && [0, count].contains(&self.texture_numbers.len())
            && self.texture_places.len() == self.texture_numbers.len()
            && self.texture_numbers.iter().all(|&number| number < self.textures.len() as i32);
        if !is_painted_soundly {
            return fault("the mesh's colours do not match its triangles");
        }
        if self.faces.as_flattened().iter().any(|&at| at as usize >= self.vertices.len()) {
            return fault("the mesh is damaged: a triangle names a vertex that is not there");
        }
        let corners = || self.faces.as_flattened().iter().map(|&at| self.vertices[at as usize]);
        if !corners().flatten().all(f64::is_finite) {
            return fault("the mesh is damaged: a vertex is not a finite number");
        }
        let (mesh, sphere) = Mesh::in_unit_sphere(self.vertices, self.faces);
        if !(sphere.radius.is_finite() && mesh.area() > 1e-6) {
            return fault("the mesh is empty: it has no triangle with an area");
        }
        Ok((mesh, sphere))
    }

    /// Red, green and blue from 0 to 255, at the point of a face that has these shares of its corners.
    pub fn colour(&self, face: usize, shares: [f32; 3]) -> [f32; 3] {
        let Some(corners) = self.colours.get(face) else { return BARE };
        let mix = |a: f32, b: f32, c: f32| a * shares[0] + b * shares[1] + c * shares[2];
        let level =
            |at: usize| mix(corners[0][at].into(), corners[1][at].into(), corners[2][at].into());
        let colour = [level(0), level(1), level(2)];
        let Some(Ok(number)) = self.texture_numbers.get(face).map(|&at| usize::try_from(at)) else {
            return colour;
        };
        let texture = &self.textures[number];
        let [a, b, c] = self.texture_places[face];
        let (u, v) = (mix(a[0], b[0], c[0]), mix(a[1], b[1], c[1]));
        // A texture repeats, but a place on its very edge belongs to that edge.
        let texel = |at: f32, count: usize| {
            let at = if (-1e-3..1.001).contains(&at) { at } else { at.rem_euclid(1.0) };
            ((at * count as f32) as usize).min(count - 1)
        };
        let texel = texture.rgb(texel(u, texture.width), texel(1.0 - v, texture.height));
        [0, 1, 2].map(|channel| colour[channel] * texel[channel] / texture.full_scale())
    }
}

impl Mesh {
    /// The sphere is centred on the box around the faces.
    pub fn in_unit_sphere(vertices: &[[f64; 3]], faces: &[[u32; 3]]) -> (Self, Sphere) {
        let corners = || faces.as_flattened().iter().map(|&at| vertices[at as usize].into());
        let far = Vector3::repeat(f64::INFINITY);
        let (least, most) =
            corners().fold((far, -far), |(least, most), at| (least.inf(&at), most.sup(&at)));
        let centre = (least + most) / 2.0;
        let radius = corners().map(|at: Vector3<f64>| (at - centre).norm()).fold(0.0, f64::max);
        let inside = |&at: &[f64; 3]| ((Vector3::from(at) - centre) / radius).cast::<f32>().into();
        let mesh = Self {
            vertices: memory::collect(vertices.iter().map(inside)),
            faces: memory::concat(&[faces]),
            origins: memory::collect(0..faces.len() as u32),
        };
        (mesh, Sphere { centre: centre.into(), radius })
    }

    #[inline]
    pub fn corners(&self, face: usize) -> [Vector; 3] {
        let ([a, b, c], vertex) = (self.faces[face], |at: u32| self.vertices[at as usize].into());
        [vertex(a), vertex(b), vertex(c)]
    }

    /// A face's normal, as long as twice its area.
    #[inline]
    pub fn normal(&self, face: usize) -> Vector {
        let [a, b, c] = self.corners(face);
        (b - a).cross(&(c - a))
    }

    pub fn area(&self) -> f32 {
        (0..self.faces.len()).map(|face| f64::from(self.normal(face).norm())).sum::<f64>() as f32
            / 2.0
    }

    /// With equal vertices joined, and with no more than so many faces.
    pub fn thinned(&self, max_faces: usize) -> Self {
        /// Only vertices that were meant to be the same lie this near.
        const WELD: f32 = 2e-5;
        if self.faces.len() <= max_faces {
            return self.clustered(WELD);
        }
        // A surface has about two faces for each cell that it crosses. Hidden and flat parts make
        // that a poor guess, so it starts fine.
        let mut cell = 0.7 * (2.0 * self.area().min(8.0) / max_faces as f32).sqrt();
        loop {
            let mesh = self.clustered(cell);
            if mesh.faces.len() <= max_faces {
                return mesh;
            }
            cell *= (mesh.faces.len() as f32 / max_faces as f32).sqrt().max(1.1);
        }
    }

    /// Joins the vertices in each cube of a grid at their mean (Rossignac and Borrel, 1993).
    fn clustered(&self, cell: f32) -> Self {
        let mut clusters = FxHashMap::default();
        let (mut sums, mut moved) = (Vec::new(), memory::filled(u32::MAX, self.vertices.len()));
        for &at in self.faces.as_flattened() {
            if moved[at as usize] == u32::MAX {
                let vertex = Vector::from(self.vertices[at as usize]);
                let key = vertex.map(|at| ((at + 1.0) / cell) as u32);
                let cluster = *clusters.entry(key).or_insert_with(|| {
                    memory::push(&mut sums, (Vector::zeros(), 0.0));
                    sums.len() - 1
                });
                sums[cluster] = (sums[cluster].0 + vertex, sums[cluster].1 + 1.0);
                moved[at as usize] = cluster as u32;
            }
        }
        let vertices = memory::collect(sums.iter().map(|(sum, count)| (sum / *count).into()));
        let (mut mesh, mut known) = (Self { vertices, ..Self::default() }, FxHashSet::default());
        for (face, &origin) in self.faces.iter().zip(&self.origins) {
            let face = face.map(|at| moved[at as usize]);
            let mut sorted = face;
            sorted.sort_unstable();
            if sorted[0] != sorted[1] && sorted[1] != sorted[2] && known.insert(sorted) {
                memory::push(&mut mesh.faces, face);
                memory::push(&mut mesh.origins, origin);
            }
        }
        mesh
    }
}
