//! Single stages of the thesis preset, for its reference tests, its bases and its benchmarks.

use numpy::{PyReadonlyArray2, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{Picture, flags, table};
use super::run::run;
use crate::base::error::{Error, Result};
use crate::image::Pixels;
use crate::thesis::describe::{Describer, level};
use crate::thesis::disc::Disc;
use crate::thesis::kdtree::priority::{MAX_NEIGHBOURS, Wanted};
use crate::thesis::kdtree::words::{Batch, LONGEST, MAX_AXES, Tree, width};
use crate::thesis::miniature::{LARGEST_SIZE, Miniature};
use crate::thesis::options::Options;

type Array<'py> = Bound<'py, PyAny>;

#[pyfunction]
#[pyo3(signature = (options, image, mask=None, size=None))]
pub fn describe_windows<'py>(
    py: Python<'py>,
    options: &str,
    image: Picture<'py>,
    mask: Option<Bound<'py, PyUntypedArray>>,
    size: Option<usize>,
) -> PyResult<Vec<(Array<'py>, Array<'py>, Array<'py>)>> {
    let (options, pixels) = (Options::parse(options)?, image.pixels()?);
    if mask.as_ref().is_some_and(|mask| mask.shape() != [pixels.height, pixels.width])
        || !(1..=LARGEST_SIZE).contains(&size.unwrap_or(1))
    {
        return Err(Error::Input(
            "the mask must fit the picture, and the size be one that can be learned".into(),
        )
        .into());
    }
    let mask = mask.map(|mask| flags(&mask)).transpose()?;
    let (mask, disc) = (mask.as_deref(), Disc::new(options.window_diameter));
    let (places, channels) = run(py, None, |control| {
        let (rgb, places) = match size
            .map(|size| Miniature::of(&pixels, mask, size, control))
            .transpose()?
        {
            Some(view) => (view.planes(), view.windows(&disc, options.learn_spacing)),
            None => (
                level(&pixels, 1.0, control)?,
                disc.grid([pixels.width, pixels.height], 0..pixels.height, options.search_spacing),
            ),
        };
        let describe = |channel| {
            Describer::natural(channel, &options)?.describe(&rgb, &places, size.is_some(), control)
        };
        let channels = options
            .channels
            .channels(options.encoding)
            .into_iter()
            .map(describe)
            .collect::<Result<Vec<_>>>()?;
        Ok((places, channels))
    })?;
    let tables = channels.iter().map(|described| {
        let descriptors = described.descriptors.chunks_exact(width(options.dimensions));
        Ok((
            table(
                py,
                &[2],
                described.windows.iter().flat_map(|window| places[window.place as usize]),
            )?,
            table(py, &[], described.windows.iter().map(|window| 360.0 * window.orientation))?,
            table(
                py,
                &[options.dimensions],
                descriptors.flat_map(|padded| &padded[..options.dimensions]).copied(),
            )?,
        ))
    });
    tables.collect()
}

#[pyfunction]
pub fn fit_bases<'py>(
    py: Python<'py>,
    options: &str,
    images: Vec<Picture<'py>>,
) -> PyResult<Vec<Array<'py>>> {
    let (options, all) = (
        Options::parse(options)?,
        images.iter().map(Picture::pixels).collect::<PyResult<Vec<_>>>()?,
    );
    let disc = Disc::new(options.window_diameter);
    let fitted = options.channels.channels(options.encoding).map(|channel| {
        run(py, None, |control| {
            let picture = |index: usize| {
                let pixels @ Pixels { width, height, .. } = all[index];
                let places = disc.grid([width, height], 0..height, options.learn_spacing);
                Ok((level(&pixels, 1.0, control)?, places))
            };
            Describer::fitted(channel, &options, all.len(), &picture, control)
        })
    });
    let rows =
        |fitted: Describer| table(py, &[fitted.channel.encoding.length(&disc)], fitted.basis.rows);
    fitted.into_iter().map(|fitted| rows(fitted?)).collect()
}

#[pyclass(frozen, module = "coherency_rs._core")]
pub struct DescriptorTree {
    tree: Tree,
    dimensions: usize,
    count: u64,
}

#[pymethods]
impl DescriptorTree {
    #[new]
    fn new(py: Python<'_>, points: PyReadonlyArray2<'_, i16>) -> PyResult<Self> {
        let dimensions = points.shape()[1].clamp(1, MAX_AXES);
        Self { tree: Tree::empty(dimensions), dimensions, count: 0 }.inserted(py, points)
    }

    fn inserted(&self, py: Python<'_>, points: PyReadonlyArray2<'_, i16>) -> PyResult<Self> {
        let count = self.count + points.shape()[0] as u64;
        let batch =
            Batch { descriptors: self.padded(&points)?, items: (self.count..count).collect() };
        let tree = run(py, None, |control| self.tree.edited(&Some, vec![batch], control))?;
        Ok(Self { tree, count, ..*self })
    }

    fn nearest<'py>(
        &self,
        py: Python<'py>,
        queries: PyReadonlyArray2<'py, i16>,
        neighbours: usize,
        epsilon: f32,
    ) -> PyResult<Array<'py>> {
        if !(1..=MAX_NEIGHBOURS).contains(&neighbours) || !(0.0..).contains(&epsilon) {
            return Err(Error::Input(format!(
                "ask for 1 to {MAX_NEIGHBOURS} neighbours, at an epsilon of 0 or more"
            ))
            .into());
        }
        let padded = self.padded(&queries)?;
        let found = run(py, None, |control| {
            self.tree.search(&padded, Wanted { neighbours, epsilon }, control)
        })?;
        table(
            py,
            &[neighbours],
            (0..queries.shape()[0]).flat_map(|query| found.of(query)).map(|&item| item as i64),
        )
    }
}

impl DescriptorTree {
    fn padded(&self, points: &PyReadonlyArray2<'_, i16>) -> PyResult<Vec<i16>> {
        let rows = points.as_array().as_standard_layout().into_owned().into_raw_vec_and_offset().0;
        // Rounding each number can lengthen a descriptor a little.
        let too_long = |row: &[i16]| {
            row.iter().map(|&value| f32::from(value).powi(2)).sum::<f32>().sqrt() > 1.01 * LONGEST
        };
        if points.shape()[1] != self.dimensions || rows.chunks(self.dimensions).any(too_long) {
            return Err(Error::Input(format!(
                "points must have {} numbers, and a length of at most {LONGEST}",
                self.dimensions
            ))
            .into());
        }
        let mut padded = vec![0; points.shape()[0] * self.tree.width];
        for (into, row) in
            padded.chunks_exact_mut(self.tree.width).zip(rows.chunks_exact(self.dimensions))
        {
            into[..self.dimensions].copy_from_slice(row);
        }
        Ok(padded)
    }
}
