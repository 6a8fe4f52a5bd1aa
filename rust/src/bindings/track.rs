//! The `Tracker` class.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{Picture, table};
use super::engine::{Proposals, PyEngine, PyParameters};
use super::run::run;
use crate::parameters::with_changes;
use crate::search::Outcome;
use crate::track::{Frame, Tracker};

#[pyclass(name = "Tracker", module = "coherency_rs._core")]
pub struct PyTracker {
    engine: Py<PyEngine>,
    tracker: Tracker,
}

#[pymethods]
impl PyTracker {
    #[new]
    fn new(engine: Py<PyEngine>, changes: &str) -> PyResult<Self> {
        Ok(Self { engine, tracker: Tracker::new(with_changes(changes)?) })
    }

    #[getter]
    fn ids(&self) -> Vec<u64> {
        self.tracker.ids().collect()
    }

    fn update<'py>(
        &mut self,
        elapsed: f32,
        image: Picture<'py>,
        query: &str,
        parameters: Bound<'py, PyParameters>,
        proposals: Option<Proposals<'py>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, owner, tracker) = (parameters.py(), self.engine.get(), &mut self.tracker);
        let (engine, stages) = (&owner.0, &parameters.get().0);
        let (query, pixels) = (&owner.query(query, proposals)?, &image.pixels()?);
        let frame = Frame { pixels, query, elapsed };
        let tracked = run(py, None, |control| match engine.learned(query)? {
            Some(learned) => tracker.update(learned, stages, frame, control),
            None => {
                let found = engine.detect(stages, pixels, query, control)?.detections;
                Ok(tracker.link(&engine.gallery, frame, found))
            }
        })?;
        let (ids, detections): (Vec<_>, Vec<_>) = tracked.into_iter().unzip();
        let columns = owner.found(py, Outcome { detections, stages: Vec::new() })?;
        columns.set_item("track_id", table(py, &[], ids)?)?;
        Ok(columns)
    }
}
