//! The cues' kernels, and the rules that Furesjö's system shares with the search.

use numpy::{
    Complex32, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PyComplex;

use super::InputError;
use super::arrays::{Picture, flags, table};
use super::run::run;
use crate::geometry::{Nearness, Place};
use crate::model::silhouette::{self, Silhouette};
use crate::propose::regions::{self, Limits};
use crate::shape_context::{self, BINS, Context};

type Array<'py> = Bound<'py, PyAny>;
type Proposal<'py> = (usize, Bound<'py, PyComplex>, Bound<'py, PyComplex>, f32);

#[pyclass(frozen, name = "Silhouette", module = "coherency_rs._core")]
struct PySilhouette(Silhouette);

#[pymethods]
impl PySilhouette {
    #[new]
    fn new(mask: &Bound<'_, PyUntypedArray>, colour: (u8, u8, u8)) -> PyResult<Self> {
        let colour = [colour.0, colour.1, colour.2, 0];
        let silhouette = Silhouette::new(&flags(mask)?, mask.shape()[1], colour);
        silhouette.map(Self).ok_or_else(|| InputError::new_err("the mask is empty"))
    }
}

#[pyfunction]
fn is_plain(portrait: PyReadonlyArray3<u8>) -> PyResult<bool> {
    let pixels = portrait.as_slice()?.as_chunks::<4>().0;
    Ok(silhouette::is_plain(pixels.len(), |i| Some(pixels[i]).filter(|pixel| pixel[3] >= 128)))
}

#[pyfunction]
fn white(py: Python<'_>, image: Picture<'_>) -> PyResult<f32> {
    let pixels = image.pixels()?;
    run(py, None, |_| Ok(pixels.white()))
}

#[pyfunction]
fn is_same_place(first: [f32; 3], second: [f32; 3], loosely: bool) -> bool {
    let [first, second] = [first, second].map(|[x, y, size]| Place { centre: [x, y], size });
    first.is_near(&second, if loosely { Nearness::OVERLAPPING } else { Nearness::RIVALS })
}

#[pyfunction]
fn propose_regions<'py>(
    py: Python<'py>,
    image: Picture<'py>,
    silhouettes: Vec<Py<PySilhouette>>,
    sizes: (f32, f32),
    angles: (f32, f32),
) -> PyResult<Vec<Proposal<'py>>> {
    let (pixels, limits) = (image.pixels()?, Limits::new(sizes, angles));
    let views: Vec<_> = silhouettes.iter().map(|view| &view.get().0).collect();
    let found = run(py, None, |control| regions::propose(&pixels, &views, None, limits, control))?;
    let complex = |z: Complex32| PyComplex::from_doubles(py, z.re.into(), z.im.into());
    Ok(found
        .iter()
        .map(|p| (p.silhouette, complex(p.pose.factor), complex(p.pose.shift), p.fit))
        .collect())
}

#[pyfunction]
fn shape_contexts<'py>(
    py: Python<'py>,
    points: PyReadonlyArray1<Complex32>,
    normals: PyReadonlyArray1<Complex32>,
    around: PyReadonlyArray1<Complex32>,
    radius: f32,
) -> PyResult<Array<'py>> {
    let (points, normals, around) = (points.as_slice()?, normals.as_slice()?, around.as_slice()?);
    let contexts = run(py, None, |_| Ok(shape_context::describe(points, normals, around, radius)))?;
    table(py, &[BINS], contexts.into_flattened())
}

#[pyfunction]
fn nearest_chi_squared<'py>(
    py: Python<'py>,
    queries: PyReadonlyArray2<f32>,
    pool: PyReadonlyArray2<f32>,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let [queries, pool]: [&[Context]; 2] =
        [queries.as_slice()?, pool.as_slice()?].map(|rows| rows.as_chunks().0);
    let found = run(py, None, |_| Ok(shape_context::nearest(queries, pool)))?;
    Ok((
        table(py, &[], found.iter().map(|pair| pair.0))?,
        table(py, &[], found.iter().map(|pair| pair.1))?,
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PySilhouette>()?;
    module.add_function(wrap_pyfunction!(is_plain, module)?)?;
    module.add_function(wrap_pyfunction!(white, module)?)?;
    module.add_function(wrap_pyfunction!(is_same_place, module)?)?;
    module.add_function(wrap_pyfunction!(propose_regions, module)?)?;
    module.add_function(wrap_pyfunction!(shape_contexts, module)?)?;
    module.add_function(wrap_pyfunction!(nearest_chi_squared, module)?)
}
