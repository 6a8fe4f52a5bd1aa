//! Meshes from Python, and the renderer on its own.

use nalgebra::Matrix3;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use super::arrays::{Picture, table};
use super::run::run;
use crate::base::error::Error;
use crate::geometry::Rigid;
use crate::image::rgb;
use crate::solid::mesh::GivenMesh;
use crate::solid::raster::Raster;
use crate::solid::rendering::Rendering;

/// `_Mesh` in `_core.pyi`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct MeshArgument<'py> {
    label: String,
    vertices: PyReadonlyArray2<'py, f64>,
    faces: PyReadonlyArray2<'py, u32>,
    colours: PyReadonlyArray3<'py, u8>,
    texture_numbers: PyReadonlyArray1<'py, i32>,
    texture_places: PyReadonlyArray3<'py, f32>,
    textures: Vec<Picture<'py>>,
}

impl MeshArgument<'_> {
    pub fn with<T>(&self, work: impl FnOnce(&GivenMesh) -> PyResult<T>) -> PyResult<T> {
        let textures = self.textures.iter().map(Picture::pixels).collect::<PyResult<Vec<_>>>()?;
        work(&GivenMesh {
            label: &self.label,
            vertices: self.vertices.as_slice()?.as_chunks().0,
            faces: self.faces.as_slice()?.as_chunks().0,
            colours: self.colours.as_slice()?.as_chunks().0.as_chunks().0,
            texture_numbers: self.texture_numbers.as_slice()?,
            texture_places: self.texture_places.as_slice()?.as_chunks().0.as_chunks().0,
            textures: &textures,
        })
    }
}

#[pyfunction]
pub fn render<'py>(
    py: Python<'py>,
    mesh: MeshArgument<'py>,
    matrix: [[f32; 3]; 3],
    pose: [[f64; 4]; 4],
    size: [u16; 2],
) -> PyResult<Bound<'py, PyAny>> {
    let rigid = Rigid::try_from(pose).map_err(|cause| Error::Input(cause.into()))?;
    let (matrix, [width, height]) = (Matrix3::from(matrix).transpose(), size.map(usize::from));
    let (rendering, radius) = mesh.with(|given| {
        run(py, None, |_| {
            let (mesh, sphere) = given.checked()?;
            let pose = sphere.pose(&rigid);
            let raster = Raster::new(&mesh, &pose, &matrix, [width, height]);
            Ok((Rendering::new(&mesh, given, raster, pose, matrix), sphere.radius as f32))
        })
    })?;
    let pixels = (0..height).flat_map(|y| (0..width).map(move |x| (x, y))).flat_map(|at| {
        let [r, g, b] = rgb(rendering.colours.each_ref().map(|plane| plane[at]));
        let [x, y, z] = rendering.normals.each_ref().map(|plane| plane[at]);
        let depth = (rendering.depth[at] + rendering.pose.centre.z) * radius;
        [r, g, b, x, y, z, depth * rendering.coverage[at]]
    });
    table(py, &[width, 7], pixels)
}
