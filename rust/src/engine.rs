//! A model: its options, its gallery, and its preset's index of windows.
//!
//! An engine never changes. Adding and removing make a new one that shares most of its memory, so
//! any number of threads can search while another learns, and a failed change harms nothing.

use std::sync::Arc;

use rayon::prelude::*;
use serde::Deserialize;

use crate::base::error::{Error, Result, damaged};
use crate::base::threads::Control;
use crate::detect::{Learned, detect};
use crate::image::Pixels;
use crate::inspect::Standards;
use crate::model::solids::Portrait;
use crate::model::{Appearance, Changed, Gallery, Given, foreground};
use crate::parameters::Parameters;
use crate::search::{Outcome, Query};
use crate::solid::Solid;
use crate::solid::mesh::GivenMesh;
use crate::solid_search::with_solids;
use crate::store::{Reader, Writer};
use crate::thesis;
use crate::windows::index::Index;

/// What the core reads of Python's `Config`, which holds the defaults and checks the values.
#[derive(Clone, Deserialize)]
#[serde(tag = "preset", rename_all = "lowercase")]
enum Options {
    Default { effort: f32 },
    Thesis {},
}

/// A preset's options, and what it has learned.
#[derive(Clone)]
enum Preset {
    Default { effort: f32, index: Index },
    Thesis(Box<thesis::Index>),
}

#[derive(Clone)]
pub struct Engine {
    /// As JSON.
    pub options: String,
    pub gallery: Gallery,
    pub standards: Standards,
    preset: Preset,
}

impl Engine {
    pub fn new(options: String) -> Result<Self> {
        let invalid = |cause: String| Error::Input(format!("invalid options: {cause}"));
        let preset = match serde_json::from_str(&options)
            .map_err(|cause| invalid(cause.to_string()))?
        {
            Options::Default { effort } if effort > 0.0 && effort <= 100.0 => {
                Preset::Default { effort, index: Index::default() }
            }
            Options::Default { effort } => return Err(invalid(format!("an effort of {effort}"))),
            Options::Thesis {} => Preset::Thesis(thesis::Index::new(&options)?.into()),
        };
        Ok(Self { options, gallery: Gallery::default(), standards: Standards::default(), preset })
    }

    /// With a new object, whose views are a few renderings of its mesh.
    pub fn with_mesh(&self, name: &str, given: &GivenMesh, control: &Control) -> Result<Self> {
        let fault = |cause: &str| Err(Error::Input(format!("{}: {cause}", given.label)));
        if matches!(self.preset, Preset::Thesis(_)) {
            return fault("a mesh needs the default preset");
        } else if self.gallery.named(name).is_some() {
            return fault("a mesh is a whole object, and the model has one of that name already");
        }
        let (solid, mesh) = Solid::of_mesh(given, control)?;
        let portraits = Portrait::all(&solid, &mesh, given)?;
        let views = Vec::from_iter(portraits.iter().map(|view| view.as_given(name, given.label)));
        let mut engine = self.with_views(&views, control)?;
        engine.gallery.objects[self.gallery.objects.len()].solid = Some(Arc::new(solid));
        Ok(engine)
    }

    /// With the solids that its posed views now give.
    pub fn carved(mut self, before: &Self, control: &Control) -> Result<Self> {
        if let Preset::Default { .. } = self.preset {
            self.gallery.carve_solids(&before.gallery, control)?;
        }
        Ok(self)
    }

    /// Advances `control` once for each view. It makes no solids, since each carving starts anew: call
    /// [`Self::carved`] once, after the last batch of views.
    pub fn with_views(&self, given: &[Given], control: &Control) -> Result<Self> {
        if matches!(self.preset, Preset::Thesis(_)) && given.iter().any(|view| view.name.is_none())
        {
            return Err(Error::Input(
                "negatives need the default preset: in the thesis preset, objects do not compete for a place".into(),
            ));
        }
        let foregrounds = match self.preset {
            Preset::Default { .. } => foreground::estimate(given, &self.gallery, control)?,
            Preset::Thesis(_) => Vec::new(),
        };
        let given = foreground::rows(given, &foregrounds);
        let changed: Vec<_> = given.par_iter().map(Changed::all).collect();
        let rows = given.iter().zip(&changed).flat_map(|(view, changed)| {
            [*view].into_iter().chain(changed.iter().map(|copy| copy.as_given(view)))
        });
        let given = &rows.collect::<Vec<_>>();
        let looks: Vec<_> = given.par_iter().map(|view| Appearance::new(view, control)).collect();
        let mut gallery = self.gallery.with(given, looks.into_iter().collect::<Result<_>>()?);
        if let Preset::Default { .. } = self.preset {
            gallery.keep_details(given, control)?;
        }
        let standards = self.standards.with(&self.gallery, &gallery, given)?;
        let preset = match &self.preset {
            Preset::Default { effort, index } => Preset::Default {
                effort: *effort,
                index: index.with(&self.gallery, &gallery, control)?,
            },
            Preset::Thesis(index) => {
                Preset::Thesis(index.with_views(&gallery, given, control)?.into())
            }
        };
        Ok(Self { options: self.options.clone(), gallery, standards, preset })
    }

    /// Without some source rows. An object goes with its last view.
    pub fn without(&self, is_removed: impl Fn(u32) -> bool, control: &Control) -> Result<Self> {
        let (gallery, moved) = self.gallery.without(is_removed);
        let preset = match &self.preset {
            Preset::Default { effort, index } => Preset::Default {
                effort: *effort,
                index: index.without(&self.gallery, &gallery, &moved, control)?,
            },
            Preset::Thesis(index) => {
                Preset::Thesis(index.without(&gallery, &moved, control)?.into())
            }
        };
        let standards = self.standards.without(&moved);
        Self { options: self.options.clone(), gallery, standards, preset }.carved(self, control)
    }

    /// With other good samples.
    pub fn with_standards(&self, standards: Standards) -> Result<Self> {
        let Preset::Default { effort, index } = &self.preset else {
            return Err(Error::Input("good samples need the default preset".into()));
        };
        let preset = Preset::Default { effort: *effort, index: index.clone() };
        Ok(Self { options: self.options.clone(), gallery: self.gallery.clone(), standards, preset })
    }

    /// A row's number of windows, and the least and the greatest scale at which it has them, in
    /// pixels per pixel of the view as it was given.
    pub fn windows(&self, row: u32) -> (u32, [f32; 2]) {
        let unit = self.gallery.view(row).look.shape.unit;
        match &self.preset {
            Preset::Default { index, .. } => (
                index.counts[row as usize],
                Index::scales(&self.gallery, row).map(|scale| scale / unit),
            ),
            Preset::Thesis(index) => (index.window_count(row), index.scales(&self.gallery, row)),
        }
    }

    /// What the default preset searches with, if the query leaves it anything to do.
    pub fn learned(&self, query: &Query) -> Result<Option<Learned<'_>>> {
        let known_objects = query
            .objects
            .iter()
            .flatten()
            .all(|&object| (object as usize) < self.gallery.objects.len());
        let known_rows =
            query.proposals.iter().all(|&(row, _)| (row as usize) < self.gallery.views.len());
        if !known_objects
            || !known_rows
            || !query.levels.iter().all(|&(shrink, _)| (0.1..1e6).contains(&shrink))
        {
            return Err(Error::Input(
                "the search names an object, view or level that cannot be".into(),
            ));
        }
        Ok(match &self.preset {
            Preset::Default { effort, index } if self.has_work(query) => {
                Some(Learned { gallery: &self.gallery, index, effort: *effort })
            }
            _ => None,
        })
    }

    fn has_work(&self, query: &Query) -> bool {
        !query.levels.is_empty() && !self.gallery.views.is_empty()
    }

    /// Only the default preset reads `parameters`.
    pub fn detect(
        &self,
        parameters: &Parameters,
        pixels: &Pixels,
        query: &Query,
        control: &Control,
    ) -> Result<Outcome> {
        match (self.learned(query)?, &self.preset) {
            (Some(learned), _) => {
                let (model, solids) = ((learned.gallery, learned.effort), &parameters.solids);
                let others = |query: &Query| detect(learned, parameters, pixels, query, control);
                with_solids(model, solids, pixels, query, control, others)
            }
            (_, Preset::Thesis(index)) if self.has_work(query) => {
                index.detect(&self.gallery, pixels, query, control)
            }
            _ => Ok(Outcome::default()),
        }
    }

    pub fn to_bytes(&self, control: &Control) -> Result<Vec<u8>> {
        // The writer borrows these.
        let pixels = self.gallery.storable();
        let forests;
        let mut writer = Writer::default();
        writer.text("options", self.options.clone());
        self.gallery.write(&pixels, &mut writer);
        match &self.preset {
            Preset::Default { index, .. } => {
                forests = index.storable(&self.gallery, control)?;
                Index::write(&forests, &mut writer);
                self.standards.write(&mut writer);
            }
            Preset::Thesis(index) => index.write(&mut writer),
        }
        writer.finish()
    }

    pub fn read(reader: &Reader, control: &Control) -> Result<Self> {
        let mut engine = Self::new(reader.text("options")?.into())
            .map_err(|cause| damaged(&cause.to_string()))?;
        engine.gallery = Gallery::read(reader)?;
        engine.standards = Standards::read(reader, &engine.gallery)?;
        match &mut engine.preset {
            Preset::Default { index, .. } => {
                *index = Index::read(reader, &engine.gallery, control)?
            }
            Preset::Thesis(index) => {
                **index = thesis::Index::read(&engine.options, &engine.gallery, reader)?
            }
        }
        Ok(engine)
    }
}
