//! NumPy arrays in and out.

use numpy::{
    Element, PyArray1, PyArrayMethods, PyReadonlyArray2, PyReadonlyArray3, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::base::memory;
use crate::geometry::{Point, Transform};
use crate::image::{Pixels, Values};

pub type Array<'py> = Bound<'py, PyAny>;

/// A picture, borrowed from NumPy without a copy.
#[derive(FromPyObject)]
pub enum Picture<'py> {
    U8(PyReadonlyArray3<'py, u8>),
    U16(PyReadonlyArray3<'py, u16>),
    F32(PyReadonlyArray3<'py, f32>),
}

impl Picture<'_> {
    pub fn pixels(&self) -> PyResult<Pixels<'_>> {
        let (values, shape) = match self {
            Self::U8(array) => (Values::U8(array.as_slice()?), array.shape()),
            Self::U16(array) => (Values::U16(array.as_slice()?), array.shape()),
            Self::F32(array) => (Values::F32(array.as_slice()?), array.shape()),
        };
        Ok(Pixels::new(values, [shape[0], shape[1], shape[2]])?)
    }
}

/// A mask's flags. NumPy takes any byte but 0 for true, and Pillow writes 255, which is no Rust `bool`.
pub fn flags(mask: &Bound<'_, PyAny>) -> PyResult<Vec<bool>> {
    let bytes: PyReadonlyArray2<u8> = mask.call_method1("view", ("u1",))?.extract()?;
    let bytes = bytes.as_slice()?;
    Ok(memory::caught(|| Ok(memory::collect(bytes.iter().map(|&byte| byte != 0))))?)
}

/// An array of as many rows of this shape as there are values for.
pub fn table<'py, T: Element>(
    py: Python<'py>,
    row: &[usize],
    values: impl IntoIterator<Item = T>,
) -> PyResult<Array<'py>> {
    let values = memory::caught(|| Ok(memory::collect(values)))?;
    let rows = values.len() / row.iter().product::<usize>().max(1);
    Ok(PyArray1::from_vec(py, values).reshape([&[rows], row].concat())?.into_any())
}

pub fn contour<'py>(py: Python<'py>, points: &[Point]) -> PyResult<Array<'py>> {
    table(py, &[2], points.as_flattened().iter().map(|&at| f64::from(at)))
}

/// Row by row, with 1 in the last place.
pub fn entries(transform: Transform) -> impl Iterator<Item = f64> {
    (0..9).map(move |i| f64::from(transform.0[(i / 3, i % 3)]) / f64::from(transform.0.m33))
}
