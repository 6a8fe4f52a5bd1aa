//! A camera's projections, and pictures resampled through its lens. Python sends the camera as JSON.

use nalgebra::Matrix3;
use numpy::{Element, PyArray1, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arrays::{Picture, table};
use super::run::run;
use crate::base::error::Error;
use crate::geometry::Camera;
use crate::image::lens::{Level, Warp};
use crate::image::{Pixels, Values};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(project, module)?)?;
    module.add_function(wrap_pyfunction!(resample, module)?)?;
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

#[pyfunction]
#[pyo3(signature = (image, camera, rays, size, through=None))]
fn resample<'py>(
    py: Python<'py>,
    image: Picture<'py>,
    camera: &str,
    rays: [[f64; 3]; 3],
    size: [usize; 2],
    through: Option<&str>,
) -> PyResult<Bound<'py, PyAny>> {
    let warp = Warp::new(&parsed(camera)?, Matrix3::from(rays).transpose());
    let (pixels, warp) = (image.pixels()?, warp.through(through.map(parsed).transpose()?));
    if !(1..i32::MAX as usize).contains(&size[0].saturating_mul(size[1])) {
        return Err(Error::Input(format!("a picture cannot have the size {size:?}")).into());
    }
    match pixels.values {
        Values::U8(values) => resampled(py, &warp, values, &pixels, size),
        Values::U16(values) => resampled(py, &warp, values, &pixels, size),
        Values::F32(values) => resampled(py, &warp, values, &pixels, size),
    }
}

fn resampled<'py, T: Level + Element>(
    py: Python<'py>,
    warp: &Warp,
    values: &[T],
    &Pixels { width, channels, .. }: &Pixels,
    size: [usize; 2],
) -> PyResult<Bound<'py, PyAny>> {
    let values = run(py, None, |control| match channels {
        1 => warp.resample(values.as_chunks::<1>().0, width, size, control),
        3 => warp.resample(values.as_chunks::<3>().0, width, size, control),
        _ => warp.resample(values.as_chunks::<4>().0, width, size, control),
    })?;
    Ok(PyArray1::from_vec(py, values).reshape([size[1], size[0], channels])?.into_any())
}
