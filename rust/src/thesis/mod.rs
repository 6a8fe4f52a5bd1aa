//! The thesis preset: Parks's coherency filtering. Sections, tables and equations are numbered as
//! in his thesis, and `reference/` has the same method in plain Python.
//!
//! This file holds what is learned (chapter 3); [`search`] finds it again (chapter 4).

mod area;
mod classifier;
mod clusters;
mod coherency;
pub mod describe;
mod descriptor;
pub mod disc;
pub mod kdtree;
mod majority;
mod matching;
pub mod miniature;
pub mod options;
mod search;
mod trace;

use std::sync::Arc;

use rayon::prelude::*;

use crate::base::error::{Error, Result, check_stored};
use crate::base::lazy::Memo;
use crate::base::threads::Control;
use crate::model::{Gallery, Given};
use crate::store::{Reader, Writer};
use crate::thesis::descriptor::channel::Space;
use classifier::{Classifiers, Numbered};
use miniature::{Label, Miniature, Pixel};
use options::{BasisSource, Options};

#[derive(Clone)]
pub struct Index {
    options: Options,
    /// For each row, one at each size.
    miniatures: Vec<Miniature>,
    /// How many windows each miniature gave.
    windows: Vec<u32>,
    /// The views in colour, and then the grey ones, whose channels are descriptors (section 7.2).
    classifiers: [Classifiers; 2],
    /// Every view as grey. It is made when the first grey scene comes, and is not saved.
    all_grey: Arc<Memo<Classifiers>>,
}

const TENSORS: [&str; 2] = ["thesis.colour", "thesis.grey"];

impl Index {
    pub fn new(options: &str) -> Result<Self> {
        let options = Options::parse(options)?;
        let [colour, grey] = spaces(&options)
            .map(|space| Classifiers::untaught(space, &options, &[], &Control::default()));
        Ok(Self {
            classifiers: [colour?, grey?],
            options,
            miniatures: Vec::new(),
            windows: Vec::new(),
            all_grey: Arc::default(),
        })
    }

    /// A copy that has learned `given`, which are the last rows of `gallery`.
    pub fn with_views(
        &self,
        gallery: &Gallery,
        given: &[Given],
        control: &Control,
    ) -> Result<Self> {
        let shrink = |view: &Given| {
            let (sizes, mask) = (self.options.sizes.iter(), view.flags());
            sizes
                .map(|&size| Miniature::of(&view.pixels, mask.as_deref(), size, control))
                .collect::<Result<Vec<_>>>()
        };
        let mut next = Self { all_grey: Arc::default(), ..self.clone() };
        next.miniatures.extend(given.par_iter().map(shrink).collect::<Result<Vec<_>>>()?.concat());
        next.windows.resize(next.miniatures.len(), 0);
        next.learn(gallery, self.miniatures.len(), None, control)?;
        for (view, given) in gallery.views[gallery.views.len() - given.len()..].iter().zip(given) {
            if gallery.object(view.object).rows.iter().all(|&row| next.window_count(row) == 0) {
                let Options { window_diameter, sizes, .. } = &self.options;
                return Err(Error::Input(format!(
                    "{}: no window of {window_diameter} pixels lies on texture inside the mask when the picture's \
                     longer side is {sizes:?}; crop the picture to the object, or raise sizes",
                    given.label
                )));
            }
        }
        Ok(next)
    }

    /// A copy for `gallery`, given the new row of each old one.
    pub fn without(
        &self,
        gallery: &Gallery,
        moved: &[Option<u32>],
        control: &Control,
    ) -> Result<Self> {
        let kept = (0..self.miniatures.len())
            .filter(|index| moved[index / self.options.sizes.len()].is_some());
        let (miniatures, windows) =
            kept.map(|index| (self.miniatures[index].clone(), self.windows[index])).unzip();
        let mut next = Self { miniatures, windows, all_grey: Arc::default(), ..self.clone() };
        next.learn(gallery, next.miniatures.len(), Some(moved), control)?;
        Ok(next)
    }

    /// Brings the classifiers up to date with the miniatures from `first` on, and with moved rows.
    fn learn(
        &mut self,
        gallery: &Gallery,
        first: usize,
        moved: Option<&[Option<u32>]>,
        control: &Control,
    ) -> Result<()> {
        let (options, sizes) = (&self.options, self.options.sizes.len());
        let keep = |item: u64| {
            let Some(moved) = moved else { return Some(item) };
            let label = Label::unpack(item);
            let row = moved[label.miniature / sizes]? as usize;
            Some(Label { miniature: row * sizes + label.miniature % sizes, ..label }.pack())
        };
        let refits = options.basis == BasisSource::Objects;
        for (kind, space) in spaces(options).into_iter().enumerate() {
            let is_grey = |index: usize| {
                options.channels == Space::Descriptors
                    || gallery.views[index / sizes].look.shape.grey
            };
            let all = self.miniatures.iter().enumerate().skip(if refits { 0 } else { first });
            let added: Vec<Numbered> =
                all.filter(|&(index, _)| usize::from(is_grey(index)) == kind).collect();
            if refits {
                self.classifiers[kind] = Classifiers::untaught(space, options, &added, control)?;
            }
            if moved.is_some() || !added.is_empty() {
                let (edited, counts) =
                    self.classifiers[kind].edited(options, &keep, &added, first, control)?;
                self.classifiers[kind] = edited;
                added
                    .iter()
                    .zip(counts)
                    .for_each(|(&(index, _), count)| self.windows[index] = count);
            }
        }
        Ok(())
    }

    /// The classifiers with which to search a scene.
    fn classifiers_for(&self, grey_scene: bool, control: &Control) -> Result<Vec<&Classifiers>> {
        if !grey_scene || self.classifiers[0].is_empty() {
            return Ok(self
                .classifiers
                .iter()
                .filter(|classifiers| !classifiers.is_empty())
                .collect());
        }
        let all_grey = self.all_grey.get_or_try_init(|| {
            let all: Vec<Numbered> = self.miniatures.iter().enumerate().collect();
            let untaught = Classifiers::untaught(Space::Descriptors, &self.options, &all, control)?;
            Result::Ok(Box::new(untaught.edited(&self.options, &Some, &all, all.len(), control)?.0))
        })?;
        Ok(vec![all_grey])
    }

    pub fn window_count(&self, row: u32) -> u32 {
        let sizes = self.options.sizes.len();
        self.windows[row as usize * sizes..][..sizes]
            .iter()
            .fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// The least and the greatest scale at which a row is learned, from the view as it was given.
    pub fn scales(&self, gallery: &Gallery, row: u32) -> [f32; 2] {
        let sizes = &self.options.sizes;
        [sizes[0], sizes[sizes.len() - 1]].map(|size| size as f32 / longer_side(gallery, row))
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        writer.ragged(
            "thesis.miniatures",
            self.miniatures.iter().map(|miniature| &miniature.pixels[..]),
        );
        writer.tensor("thesis.windows", &self.windows);
        self.classifiers
            .iter()
            .zip(TENSORS)
            .for_each(|(classifiers, name)| classifiers.write(name, writer));
    }

    pub fn read(options: &str, gallery: &Gallery, reader: &Reader) -> Result<Self> {
        let options =
            Options::parse(options).map_err(|cause| Error::ModelFile(cause.to_string()))?;
        let (pixels, windows) = (
            reader.ragged::<Pixel>("thesis.miniatures")?,
            reader.tensor::<u32>("thesis.windows")?.to_vec(),
        );
        let count = gallery.views.len() * options.sizes.len();
        check_stored(pixels.len() == count && windows.len() == count, "thesis.miniatures")?;
        let pictures =
            gallery.views.iter().map(|view| view.look.shape.size.map(|side| side as usize));
        let frames = pictures
            .flat_map(|from| options.sizes.iter().map(move |&size| Miniature::frame(from, size)));
        let miniatures: Vec<_> = frames
            .zip(pixels)
            .map(|((shape, centre), pixels)| Miniature { pixels, shape, centre })
            .collect();
        check_stored(
            miniatures.iter().all(|m| m.pixels.len() == m.shape[0] * m.shape[1]),
            "thesis.miniatures",
        )?;
        let [colour, grey] = [0, 1].map(|kind| {
            Classifiers::read(TENSORS[kind], reader, spaces(&options)[kind], &options, count)
        });
        Ok(Self {
            classifiers: [colour?, grey?],
            options,
            miniatures,
            windows,
            all_grey: Arc::default(),
        })
    }
}

fn spaces(options: &Options) -> [Space; 2] {
    [options.channels, Space::Descriptors]
}

/// Of a row's picture as it was given, in pixels.
fn longer_side(gallery: &Gallery, row: u32) -> f32 {
    let [width, height] = gallery.view(row).look.shape.size;
    width.max(height).max(1) as f32
}
