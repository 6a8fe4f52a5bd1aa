//! Inspection, and the good samples that teach it.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{Array, Picture, contour, entries, table};
use super::engine::{Proposals, PyEngine, PyParameters};
use super::run::run;
use crate::base::error::{Error, Result};
use crate::base::threads::Control;
use crate::engine::Engine;
use crate::geometry::Transform;
use crate::image::{Pixels, Plane, rgb};
use crate::inspect::{self, Inspector, Task, Taught, Verdict};
use crate::parameters::{Parameters, with_changes};
use crate::search::{Outcome, Query};

/// `Inspector` in `_core.pyi`.
#[pyclass(frozen, name = "Inspector", module = "coherency_rs._core")]
pub struct PyInspector {
    engine: Py<PyEngine>,
    parameters: inspect::Parameters,
}

#[pymethods]
impl PyInspector {
    #[new]
    #[pyo3(signature = (engine, changes="{}"))]
    fn new(engine: Py<PyEngine>, changes: &str) -> PyResult<Self> {
        Ok(Self { engine, parameters: with_changes(changes)? })
    }

    fn inspect<'py>(
        &self,
        py: Python<'py>,
        tolerance: f32,
        image: Picture<'py>,
        query: &str,
        parameters: &PyParameters,
        proposals: Option<Proposals<'py>>,
    ) -> PyResult<(Bound<'py, PyDict>, Vec<Bound<'py, PyDict>>)> {
        let (query, pixels) = (self.engine.get().query(query, proposals)?, image.pixels()?);
        let parts = run(py, None, |control| {
            self.with(&parameters.0, &pixels, &query, control, |inspector| {
                inspector.inspect(tolerance)
            })
        })?;
        let (detections, verdicts): (Vec<_>, Vec<_>) =
            parts.unwrap_or_default().into_iter().unzip();
        let verdicts = detections
            .iter()
            .zip(verdicts)
            .map(|(detection, verdict)| self.verdict(py, detection.view, verdict));
        let verdicts = verdicts.collect::<PyResult<_>>()?;
        Ok((self.engine.get().found(py, Outcome { detections, stages: Vec::new() })?, verdicts))
    }

    #[expect(clippy::type_complexity, reason = "the stub names the parts")]
    fn teach<'py>(
        &self,
        py: Python<'py>,
        image: Picture<'py>,
        query: &str,
        parameters: &PyParameters,
        proposals: Option<Proposals<'py>>,
    ) -> PyResult<(Bound<'py, PyDict>, PyEngine, Vec<(u32, usize)>, usize)> {
        let (query, pixels) = (self.engine.get().query(query, proposals)?, image.pixels()?);
        let taught = run(py, None, |control| {
            self.with(&parameters.0, &pixels, &query, control, |inspector| inspector.teach())
        })?;
        let Taught { detections, samples, cut } = taught.unwrap_or_default();
        let (standards, added) = self.engine().standards.with_samples(samples);
        let found = self.engine.get().found(py, Outcome { detections, stages: Vec::new() })?;
        Ok((found, PyEngine(self.engine().with_standards(standards)?), added, cut))
    }

    fn without_samples(&self, views: Vec<usize>) -> PyResult<PyEngine> {
        let Engine { gallery, standards, .. } = self.engine();
        let sources = views
            .into_iter()
            .map(|view| self.engine.get().row(view))
            .collect::<PyResult<Vec<_>>>()?;
        let rows = Vec::from_iter(sources.into_iter().flat_map(|row| gallery.variants(row)));
        Ok(PyEngine(self.engine().with_standards(standards.without_samples(&rows))?))
    }

    fn counts(&self) -> Vec<usize> {
        let Engine { gallery, standards, .. } = self.engine();
        let of_view = |&row: &u32| gallery.variants(row).map(|row| standards.of(row).count()).sum();
        gallery.numbering.rows.iter().map(of_view).collect()
    }

    fn outliers(&self, py: Python<'_>, row: u32) -> PyResult<Vec<bool>> {
        let Engine { gallery, standards, .. } = self.checked(row)?;
        run(py, None, |control| standards.outliers(gallery, row, &self.parameters.norm, control))
    }

    fn good_part<'py>(&self, py: Python<'py>, row: u32, number: usize) -> PyResult<Array<'py>> {
        let Engine { gallery, standards, .. } = self.checked(row)?;
        let picture = run(py, None, |control| standards.picture(gallery, row, number, control))?;
        let Plane { width, height, .. } = picture[0];
        let colour = |x: usize, y: usize| {
            rgb(picture.each_ref().map(|plane| plane[(x, y)])).map(|level| (level + 0.5) as u8)
        };
        table(py, &[width, 3], (0..height).flat_map(|y| (0..width).flat_map(move |x| colour(x, y))))
    }
}

impl PyInspector {
    fn engine(&self) -> &Engine {
        &self.engine.get().0
    }

    fn checked(&self, row: u32) -> Result<&Engine> {
        let is_known = (row as usize) < self.engine().gallery.views.len();
        is_known
            .then(|| self.engine())
            .ok_or_else(|| Error::Input(format!("the model has no row {row}")))
    }

    /// Does some `work` on a picture, unless the model or the picture leaves nothing to find.
    fn with<T>(
        &self,
        parameters: &Parameters,
        pixels: &Pixels,
        query: &Query,
        control: &Control,
        work: impl FnOnce(&Inspector) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(learned) = self.engine().learned(query)? else { return Ok(None) };
        let (standards, parameters) = (&self.engine().standards, (parameters, &self.parameters));
        Task { learned, standards, parameters, pixels, query, control }.run(work).map(Some)
    }

    fn verdict<'py>(
        &self,
        py: Python<'py>,
        row: u32,
        verdict: Verdict,
    ) -> PyResult<Bound<'py, PyDict>> {
        let Verdict { deviation, defects, heat, units_from_grid, nearest, is_cut } = verdict;
        let view_from_grid: Transform =
            self.engine().gallery.units_from_given(row).inverse() * units_from_grid;
        let defects = defects
            .iter()
            .map(|defect| Ok((contour(py, &defect.outline)?, defect.area, defect.deviation)));
        let fields = PyDict::new(py);
        fields.set_item("deviation", deviation)?;
        fields.set_item("defects", defects.collect::<PyResult<Vec<_>>>()?)?;
        fields.set_item(
            "heat",
            table(py, &[heat.stride], heat.values[..heat.stride * heat.height].iter().copied())?,
        )?;
        fields.set_item("width", heat.width)?;
        fields.set_item("view_from_grid", table(py, &[3], entries(view_from_grid))?)?;
        fields.set_item("nearest", (row, nearest))?;
        fields.set_item("cut", is_cut)?;
        Ok(fields)
    }
}
