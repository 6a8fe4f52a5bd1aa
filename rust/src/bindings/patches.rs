//! The windows of a picture and their samples, from which the natural basis is fitted.

use pyo3::prelude::*;

use super::arrays::{Picture, table};
use super::run::run;
use crate::base::simd::*;
use crate::image::Pyramid;
use crate::windows::descriptor::{Patches, SAMPLES};
use crate::windows::selection::Selector;

#[pyfunction]
pub fn patches<'py>(
    py: Python<'py>,
    image: Picture<'py>,
    cell: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let pixels = image.pixels()?;
    let rows = run(py, None, |control| {
        let level = &Pyramid::new(&pixels, &[1.0], control)?.levels[0];
        let (mut selector, mut rows) = (Selector::default(), Vec::new());
        vectorised!(simd => {
            selector.survey(simd, level, 0..level.height(), cell.clamp(1, 16), 1.0);
            let windows = Vec::from_iter(selector.windows());
            for run in windows.chunks(LANES) {
                let Patches { luma, chroma, .. } = Patches::new(simd, level, run);
                for (lane, window) in run.iter().enumerate() {
                    rows.extend(window.at.into_iter().chain(luma.iter().chain(chroma.as_flattened()).map(|sample| sample[lane])));
                }
            }
        });
        Ok(rows)
    })?;
    table(py, &[2 + 3 * SAMPLES], rows)
}
