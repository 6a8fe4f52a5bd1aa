//! A camera's projections. Python sends the camera as JSON.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::arrays::table;
use crate::base::error::Error;
use crate::geometry::Camera;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(project, module)?)?;
    module.add_function(wrap_pyfunction!(unproject, module)?)
}

fn parsed(camera: &str) -> Result<Camera, Error> {
    serde_json::from_str(camera).map_err(|cause| Error::Input(format!("invalid camera: {cause}")))
}

#[pyfunction]
fn project<'py>(camera: &str, points: PyReadonlyArray2<'py, f64>) -> PyResult<Bound<'py, PyAny>> {
    let (camera, rows) = (parsed(camera)?, points.as_slice()?.as_chunks::<3>().0);
    table(points.py(), &[2], rows.iter().flat_map(|&point| camera.project(point.into())))
}

#[pyfunction]
fn unproject<'py>(camera: &str, pixels: PyReadonlyArray2<'py, f64>) -> PyResult<Bound<'py, PyAny>> {
    let (camera, rows) = (parsed(camera)?, pixels.as_slice()?.as_chunks::<2>().0);
    table(pixels.py(), &[3], rows.iter().flat_map(|&at| <[f64; 3]>::from(camera.unproject(at))))
}
