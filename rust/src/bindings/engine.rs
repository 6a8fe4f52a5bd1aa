//! The `Engine` class. Python numbers views and objects as [`crate::model::Numbering`] does, and
//! knows nothing of the gallery's rows.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nalgebra::Matrix3;
use numpy::{PyReadonlyArray1, PyReadonlyArray3};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use rayon::prelude::*;

use super::arrays::{Array, Picture, contour, entries, flags, table};
use super::meshes::MeshArgument;
use super::run::run;
use crate::base::error::Error;
use crate::engine::Engine;
use crate::geometry::Transform;
use crate::model::sketch::{SKETCH, sketch};
use crate::model::{Given, Placement, UNITS_ACROSS, Variant, View};
use crate::parameters::Parameters;
use crate::search::{Detection, Outcome, Query, Stage};
use crate::store::{Reader, replace_file};
use crate::verify::drawing::Drawing;

/// `_View` in `_core.pyi`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ViewArgument<'py> {
    name: Option<String>,
    label: String,
    pixels: Picture<'py>,
    /// A mask, a box, and whether the object is yet to be told from its background.
    marking: (Option<Array<'py>>, Option<[usize; 4]>, bool),
    viewpoint: [Option<f32>; 2],
    /// As JSON.
    placement: Option<String>,
    either_face: bool,
    either_polarity: bool,
}

pub(super) type Proposals<'py> = (PyReadonlyArray1<'py, u32>, PyReadonlyArray3<'py, f64>);
type Portrait<'py> = (Array<'py>, Array<'py>);

#[pyclass(frozen, name = "Parameters", module = "coherency_rs._core")]
pub struct PyParameters(pub Parameters);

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
        let gallery = &self.0.gallery;
        gallery
            .numbering
            .objects
            .iter()
            .map(|&object| gallery.object(object).name.clone())
            .collect()
    }

    #[getter]
    fn negatives(&self) -> usize {
        self.0.gallery.objects.len() - self.0.gallery.numbering.objects.len()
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
            .map(|view| view.marking.0.as_ref().map(flags).transpose())
            .collect::<PyResult<Vec<_>>>()?;
        let placements = views.iter().map(placement).collect::<PyResult<Vec<_>>>()?;
        let given = views.iter().zip(&masks).zip(&placements).map(|((view, mask), placement)| {
            Ok(Given {
                name: view.name.as_deref(),
                label: &view.label,
                pixels: view.pixels.pixels()?,
                mask: mask.as_deref(),
                frame: view.marking.1,
                is_unmarked: view.marking.2,
                viewpoint: view.viewpoint.map(|angle| angle.unwrap_or(f32::NAN)),
                placement: placement.as_ref(),
                either: Variant {
                    mirrored: view.either_face,
                    inverted: view.either_polarity,
                    whole: false,
                },
                variant: Variant::default(),
            })
        });
        let given = given.collect::<PyResult<Vec<_>>>()?;
        run(py, progress.as_ref(), |control| self.0.with_views(&given, control)).map(Self)
    }

    fn carved<'py>(own: Bound<'py, Self>, before: &Self) -> PyResult<Bound<'py, Self>> {
        let engine = &own.get().0;
        if engine.gallery.views.iter().all(|view| view.shot().is_none()) {
            return Ok(own);
        }
        let carved = run(own.py(), None, |control| engine.clone().carved(&before.0, control))?;
        Bound::new(own.py(), Self(carved))
    }

    fn with_mesh(&self, py: Python<'_>, name: &str, mesh: MeshArgument<'_>) -> PyResult<Self> {
        mesh.with(|mesh| run(py, None, |control| self.0.with_mesh(name, mesh, control))).map(Self)
    }

    fn without(&self, py: Python<'_>, views: Vec<usize>) -> PyResult<Self> {
        let rows = views.iter().map(|&view| self.row(view)).collect::<PyResult<HashSet<_>>>()?;
        run(py, None, |control| self.0.without(|row| rows.contains(&row), control)).map(Self)
    }

    fn without_negatives(&self, py: Python<'_>) -> PyResult<Self> {
        let is_negative = |row| self.0.gallery.numbering.view(row).is_none();
        run(py, None, |control| self.0.without(is_negative, control)).map(Self)
    }

    #[pyo3(signature = (first=0))]
    fn views<'py>(&self, py: Python<'py>, first: usize) -> PyResult<Bound<'py, PyDict>> {
        let (gallery, columns) = (&self.0.gallery, PyDict::new(py));
        let rows = || gallery.numbering.rows.iter().skip(first).copied();
        let views = || rows().map(|row| gallery.view(row));
        let shapes = || views().map(|view| &view.look.shape);
        let objects = views().filter_map(|view| gallery.numbering.object(view.object));
        let boxes = shapes().flat_map(|shape| shape.frame).map(|edge| f64::from(edge) - 0.5);
        let sides = shapes().map(|shape| f64::from(UNITS_ACROSS * shape.unit));
        let viewpoints = views().flat_map(|view| view.viewpoint).map(f64::from);
        let scales = rows().flat_map(|row| {
            let ranges = gallery.variants(row).map(|row| self.0.windows(row).1);
            let [least, greatest] = ranges.fold([f32::MAX, 0.0], |all, [least, greatest]| {
                [all[0].min(least), all[1].max(greatest)]
            });
            let look = &gallery.view(row).look;
            [least, greatest, look.finest().grid.scale / look.shape.unit]
        });
        let either = |has: fn(Variant) -> bool| {
            rows().map(move |row| gallery.variants(row).any(|row| has(gallery.view(row).variant)))
        };
        columns.set_item("object", table(py, &[], objects)?)?;
        columns.set_item("size", table(py, &[2], shapes().flat_map(|shape| shape.size))?)?;
        columns.set_item("box", table(py, &[4], boxes)?)?;
        let solid = views().map(|view| gallery.object(view.object).solid.is_some());
        columns.set_item("solid", table(py, &[], solid)?)?;
        columns.set_item("masked", table(py, &[], shapes().map(|shape| shape.masked))?)?;
        columns.set_item("side", table(py, &[], sides)?)?;
        columns.set_item("viewpoint", table(py, &[2], viewpoints)?)?;
        columns.set_item("scales", table(py, &[3], scales.map(f64::from))?)?;
        let sizes = views().map(|view| view.flat().map_or(f64::NAN, |flat| flat.mm_per_pixel));
        columns.set_item("mm_per_pixel", table(py, &[], sizes)?)?;
        columns.set_item("windows", table(py, &[], rows().map(|row| self.0.windows(row).0))?)?;
        columns.set_item("either_face", table(py, &[], either(|variant| variant.mirrored))?)?;
        columns.set_item("either_polarity", table(py, &[], either(|variant| variant.inverted))?)?;
        Ok(columns)
    }

    fn placement(&self, view: usize) -> PyResult<Option<String>> {
        let placement = self.0.gallery.view(self.row(view)?).placement.as_deref();
        Ok(placement.map(|placement| serde_json::json!(placement).to_string()))
    }

    fn contours<'py>(&self, py: Python<'py>, view: usize) -> PyResult<Vec<Array<'py>>> {
        let look = &self.0.gallery.view(self.row(view)?).look;
        [&look.outline].into_iter().chain(look.holes()).map(|points| contour(py, points)).collect()
    }

    fn portrait<'py>(&self, py: Python<'py>, view: usize) -> PyResult<Portrait<'py>> {
        self.portrait_of(py, self.row(view)?)
    }

    fn portraits<'py>(&self, py: Python<'py>, view: usize) -> PyResult<Vec<Portrait<'py>>> {
        self.0.gallery.variants(self.row(view)?).map(|row| self.portrait_of(py, row)).collect()
    }

    fn sketches<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        let gallery = &self.0.gallery;
        let of = |&row: &u32| vectorised!(simd => sketch(simd, gallery.view(row).look.base()));
        let rows = &gallery.numbering.rows;
        let sketches = run(py, None, |_| Ok(Vec::from_par_iter(rows.par_iter().map(of))))?;
        table(py, &[SKETCH], sketches.into_flattened())
    }

    fn difference(
        &self,
        py: Python<'_>,
        view: usize,
        other: usize,
        other_from_view: [[f32; 3]; 3],
    ) -> PyResult<f32> {
        /// Pixels per unit at which a small mark shows, and two photographs' noise does not.
        const SCALE: f32 = 2.0;
        let (look, other) = (
            &self.0.gallery.view(self.row(view)?).look,
            &self.0.gallery.view(self.row(other)?).look,
        );
        let other_from_view = Transform(Matrix3::from(other_from_view).transpose());
        let other_from_units = other.shape.view_from_units().inverse()
            * other_from_view
            * look.shape.view_from_units();
        run(py, None, |_| {
            Ok(Drawing::new(look, look.at_least(SCALE)).difference(other, other_from_units))
        })
    }

    fn neighbours(&self, view: usize) -> PyResult<BTreeSet<u32>> {
        let gallery = &self.0.gallery;
        let sides = gallery.neighbours(self.row(view)?, f32::INFINITY).into_iter().flatten();
        Ok(sides.filter_map(|side| gallery.numbering.view(side?.0)).collect())
    }

    fn detect<'py>(
        &self,
        py: Python<'py>,
        image: Picture<'py>,
        query: &str,
        parameters: &PyParameters,
        proposals: Option<Proposals<'py>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let query = self.query(query, proposals)?;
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
    /// From its JSON, with the gallery's own numbers.
    pub(super) fn query(&self, query: &str, proposals: Option<Proposals<'_>>) -> PyResult<Query> {
        let mut query: Query = serde_json::from_str(query)
            .map_err(|cause| Error::Input(format!("invalid query: {cause}")))?;
        if let Some(wanted) = &query.objects {
            query.objects = Some(self.sought(wanted, !query.uncontested));
        }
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
            // The search drops a proposal whose handedness is not that of its variant.
            for (&view, scene_from_given) in rows.iter().zip(transforms) {
                for row in self.0.gallery.variants(self.row(view as usize)?) {
                    let View { variant, look, .. } = self.0.gallery.view(row);
                    let given_from_picture =
                        variant.picture_from_given(look.shape.size[0]).inverse();
                    query.proposals.push((row, scene_from_given * given_from_picture));
                }
            }
        }
        Ok(query)
    }

    pub(super) fn row(&self, view: usize) -> PyResult<u32> {
        let row = self.0.gallery.numbering.rows.get(view).copied();
        Ok(row.ok_or_else(|| Error::Input(format!("the model has no view {view}")))?)
    }

    /// The gallery's objects for the `wanted` ones, in order, and its negatives if they compete.
    fn sought(&self, wanted: &[u32], with_negatives: bool) -> Vec<u32> {
        let (gallery, wanted) = (&self.0.gallery, HashSet::<&u32>::from_iter(wanted));
        let is_sought = |&object: &u32| {
            gallery.numbering.object(object).map_or(with_negatives, |known| wanted.contains(&known))
        };
        (0..gallery.objects.len() as u32).filter(is_sought).collect()
    }

    fn portrait_of<'py>(&self, py: Python<'py>, row: u32) -> PyResult<Portrait<'py>> {
        let template = self.0.gallery.view(row).look.finest();
        let from_given = template.grid_from_units() * self.0.gallery.units_from_given(row);
        let rgba = vectorised!(simd => template.rgba(simd));
        Ok((table(py, &[template.size()[0], 4], rgba)?, table(py, &[3], entries(from_given))?))
    }

    /// A stage's table, with Python's numbers in its column of views, and -1 for a negative.
    fn stage<'py>(
        &self,
        py: Python<'py>,
        stage: Stage,
    ) -> PyResult<(&'static str, Vec<String>, Array<'py>)> {
        let Stage { name, columns, mut values } = stage;
        if let Some(column) = columns.iter().position(|column| column == "view") {
            for row in values.iter_mut().skip(column).step_by(columns.len()) {
                *row = self.0.gallery.numbering.view(*row as u32).map_or(-1.0, |view| view as f32);
            }
        }
        let values = table(py, &[columns.len()], values)?;
        Ok((name, columns, values))
    }

    pub(super) fn found<'py>(
        &self,
        py: Python<'py>,
        Outcome { detections, stages }: Outcome,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (gallery, columns) = (&self.0.gallery, PyDict::new(py));
        let number = |row: u32| gallery.numbering.view(row);
        let found = || detections.iter().filter(|d| number(d.view).is_some());
        let transforms = found().flat_map(|d| entries(d.pose * gallery.units_from_given(d.view)));
        let flipped = found().map(|d| gallery.view(d.view).variant.mirrored);
        let look_alikes = |d: &Detection| {
            let is_other = |&row: &u32| gallery.view(row).object != gallery.view(d.view).object;
            Vec::from_iter(d.look_alikes.iter().copied().filter(is_other).filter_map(number))
        };
        columns.set_item("view", table(py, &[], found().filter_map(|d| number(d.view)))?)?;
        columns.set_item("flipped", table(py, &[], flipped)?)?;
        columns.set_item("score", table(py, &[], found().map(|d| f64::from(d.score)))?)?;
        columns.set_item("visible", table(py, &[], found().map(|d| f64::from(d.visible)))?)?;
        columns
            .set_item("similarity", table(py, &[], found().map(|d| f64::from(d.similarity)))?)?;
        columns.set_item("symmetry", table(py, &[], found().map(|d| d.symmetry))?)?;
        columns.set_item("residual", table(py, &[], found().map(|d| f64::from(d.residual)))?)?;
        let poses = found().flat_map(|d| d.rigid.map_or([[f64::NAN; 4]; 4], |pose| pose.rows()));
        columns.set_item("pose", table(py, &[4, 4], poses.flatten())?)?;
        columns.set_item("transform", table(py, &[3, 3], transforms)?)?;
        columns.set_item(
            "viewpoint",
            table(py, &[2], found().flat_map(|d| d.viewpoint).map(f64::from))?,
        )?;
        let contours = found().map(|d| d.contours.iter().map(|each| contour(py, each)).collect());
        columns.set_item("contours", contours.collect::<PyResult<Vec<Vec<_>>>>()?)?;
        columns.set_item("look_alikes", found().map(look_alikes).collect::<Vec<_>>())?;
        let stages = stages.into_iter().map(|stage| self.stage(py, stage));
        columns.set_item("stages", stages.collect::<PyResult<Vec<_>>>()?)?;
        Ok(columns)
    }
}

fn placement(view: &ViewArgument) -> PyResult<Option<Arc<Placement>>> {
    let Some(text) = &view.placement else { return Ok(None) };
    let placement = serde_json::from_str(text).ok().filter(Placement::is_sound);
    let invalid = || Error::Input(format!("{}: its size or its pose cannot be", view.label));
    Ok(Some(Arc::new(placement.ok_or_else(invalid)?)))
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
