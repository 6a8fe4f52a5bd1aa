//! The `Engine` class.

use std::path::{Path, PathBuf};

use nalgebra::Matrix3;
use numpy::{PyReadonlyArray1, PyReadonlyArray3};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use super::arrays::{Picture, entries, flags, table};
use super::run::run;
use crate::base::error::Error;
use crate::detect::Parameters;
use crate::engine::Engine;
use crate::geometry::Transform;
use crate::model::{Appearance, Given};
use crate::search::{Outcome, Query};
use crate::store::{Reader, replace_file};

type ViewArgument<'py> = (String, String, Picture<'py>, Marking<'py>, Option<f32>, Option<f32>);
/// A mask, a box, and whether the object is yet to be told from its background.
type Marking<'py> = (Option<Mask<'py>>, Option<[usize; 4]>, bool);
type Mask<'py> = Bound<'py, PyAny>;
type Array<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, name = "Parameters", module = "coherency_rs._core")]
pub struct PyParameters(Parameters);

#[pymethods]
impl PyParameters {
    #[new]
    #[pyo3(signature = (changes="{}"))]
    fn new(changes: &str) -> PyResult<Self> {
        Ok(Self(Parameters::changed(changes)?))
    }
}

#[pyclass(frozen, name = "Engine", module = "coherency_rs._core")]
pub struct PyEngine(pub Engine);

#[pymethods]
impl PyEngine {
    #[new]
    fn new(options: String) -> PyResult<Self> {
        Ok(Self(Engine::new(options)?))
    }

    #[getter]
    fn options(&self) -> &str {
        &self.0.options
    }

    #[getter]
    fn names(&self) -> Vec<String> {
        self.0.gallery.objects.iter().map(|object| object.name.clone()).collect()
    }

    #[pyo3(signature = (views, progress=None))]
    fn with_views(
        &self,
        py: Python<'_>,
        views: Vec<ViewArgument<'_>>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let masks = views
            .iter()
            .map(|view| view.3.0.as_ref().map(flags).transpose())
            .collect::<PyResult<Vec<_>>>()?;
        let given = views.iter().zip(&masks).map(
            |((name, label, picture, (_, frame, is_unmarked), azimuth, elevation), mask)| {
                let (pixels, mask) = (picture.pixels()?, mask.as_deref());
                Ok(Given {
                    name,
                    label,
                    pixels,
                    mask,
                    frame: *frame,
                    is_unmarked: *is_unmarked,
                    viewpoint: [azimuth, elevation].map(|angle| angle.unwrap_or(f32::NAN)),
                })
            },
        );
        let given = given.collect::<PyResult<Vec<_>>>()?;
        run(py, progress.as_ref(), |control| self.0.with_views(&given, control)).map(Self)
    }

    fn without(&self, py: Python<'_>, name: &str) -> PyResult<Self> {
        run(py, None, |control| self.0.without(name, control)).map(Self)
    }

    fn views<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (views, columns) = (&self.0.gallery.views, PyDict::new(py));
        let windows: Vec<_> = (0..views.len() as u32).map(|row| self.0.windows(row)).collect();
        let scales = views.iter().zip(&windows).flat_map(|(view, &(_, [least, greatest]))| {
            [least, greatest, view.look.finest().grid.scale / view.look.shape.unit]
        });
        columns.set_item("object", table(py, &[], views.iter().map(|view| view.object))?)?;
        columns.set_item(
            "size",
            table(py, &[2], views.iter().flat_map(|view| view.look.shape.size))?,
        )?;
        columns.set_item(
            "box",
            table(
                py,
                &[4],
                views
                    .iter()
                    .flat_map(|view| view.look.shape.frame)
                    .map(|edge| f64::from(edge) - 0.5),
            )?,
        )?;
        columns.set_item(
            "viewpoint",
            table(py, &[2], views.iter().flat_map(|view| view.viewpoint).map(f64::from))?,
        )?;
        columns.set_item("scales", table(py, &[3], scales.map(f64::from))?)?;
        columns.set_item("windows", table(py, &[], windows.iter().map(|&(count, _)| count))?)?;
        Ok(columns)
    }

    fn outline<'py>(&self, py: Python<'py>, view: usize) -> PyResult<Array<'py>> {
        table(py, &[2], self.look(view)?.outline.as_flattened().iter().map(|&at| f64::from(at)))
    }

    fn portrait<'py>(&self, py: Python<'py>, view: usize) -> PyResult<(Array<'py>, Array<'py>)> {
        let look = self.look(view)?;

        Ok((
            table(
                py,
                &[look.finest().size()[0], 4],
                vectorised!(simd => look.finest().rgba(simd)),
            )?,
            table(py, &[3], entries(look.portrait_from_view()))?,
        ))
    }

    fn detect<'py>(
        &self,
        py: Python<'py>,
        image: Picture<'py>,
        query: &str,
        parameters: &PyParameters,
        proposals: Option<(PyReadonlyArray1<'py, u32>, PyReadonlyArray3<'py, f64>)>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let mut query: Query = serde_json::from_str(query)
            .map_err(|cause| Error::Input(format!("invalid query: {cause}")))?;
        query.objects.iter_mut().for_each(|objects| objects.sort_unstable());
        if let Some((rows, transforms)) = &proposals {
            let (rows, transforms) = (rows.as_array(), transforms.as_array());
            if transforms.dim() != (rows.len(), 3, 3) {
                return Err(Error::Input(
                    "each proposal needs a view and a 3 x 3 transform".into(),
                )
                .into());
            }
            let transforms = transforms
                .outer_iter()
                .map(|m| Transform(Matrix3::from_fn(|i, j| m[(i, j)] as f32)));
            query.proposals = rows.iter().copied().zip(transforms).collect();
        }
        let pixels = image.pixels()?;
        self.found(
            py,
            run(py, None, |control| self.0.detect(&parameters.0, &pixels, &query, control))?,
        )
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run(py, None, |control| {
            let bytes = self.0.to_bytes(control)?;
            control.check()?;
            replace_file(&path, &bytes).map_err(naming(&path))
        })
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run(py, None, |control| {
            Reader::open(&path)
                .and_then(|reader| Engine::read(&reader, control))
                .map_err(naming(&path))
        })
        .map(Self)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = run(py, None, |control| self.0.to_bytes(control))?;
        // `PyBytes::new` panics where this raises `MemoryError`.
        PyBytes::new_with(py, bytes.len(), |into| {
            into.copy_from_slice(&bytes);
            Ok(())
        })
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, data: &[u8]) -> PyResult<Self> {
        run(py, None, |control| Engine::read(&Reader::from_bytes(data)?, control)).map(Self)
    }
}

impl PyEngine {
    fn look(&self, view: usize) -> PyResult<&Appearance> {
        let view = self
            .0
            .gallery
            .views
            .get(view)
            .ok_or_else(|| Error::Input(format!("the model has no view {view}")))?;
        Ok(&view.look)
    }

    fn found<'py>(
        &self,
        py: Python<'py>,
        Outcome { detections, stages }: Outcome,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (found, columns) = (|| detections.iter(), PyDict::new(py));
        let transforms = found().flat_map(|d| {
            entries(d.pose * self.0.gallery.view(d.view).look.shape.view_from_units().inverse())
        });
        columns.set_item("view", table(py, &[], found().map(|d| d.view))?)?;
        columns.set_item("score", table(py, &[], found().map(|d| f64::from(d.score)))?)?;
        columns.set_item("visible", table(py, &[], found().map(|d| f64::from(d.visible)))?)?;
        columns
            .set_item("similarity", table(py, &[], found().map(|d| f64::from(d.similarity)))?)?;
        columns.set_item("symmetry", table(py, &[], found().map(|d| d.symmetry))?)?;
        columns.set_item("transform", table(py, &[3, 3], transforms)?)?;
        columns.set_item(
            "viewpoint",
            table(py, &[2], found().flat_map(|d| d.viewpoint).map(f64::from))?,
        )?;
        columns.set_item("look_alikes", found().map(|d| &d.look_alikes).collect::<Vec<_>>())?;
        let stages = stages.into_iter().map(|stage| {
            Ok((
                stage.name,
                stage.columns.clone(),
                table(py, &[stage.columns.len()], stage.values)?,
            ))
        });
        columns.set_item("stages", stages.collect::<PyResult<Vec<_>>>()?)?;
        Ok(columns)
    }
}

/// Puts the file's name in an error's message.
fn naming(path: &Path) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::ModelFile(message) => Error::ModelFile(format!("{}: {message}", path.display())),
        Error::Io(cause) => {
            std::io::Error::new(cause.kind(), format!("{}: {cause}", path.display())).into()
        }
        other => other,
    }
}
