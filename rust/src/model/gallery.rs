//! All the objects and views of a model.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::detail::MAX_VIEWS;
use super::stretches::Stretches;
use super::{Appearance, Detail, Given, Kind, Numbering, Object, Signature, View};
use crate::base::error::Result;
use crate::base::lazy::Memo;
use crate::base::threads::Control;
use crate::geometry::Transform;

#[derive(Clone, Default)]
pub struct Gallery {
    pub objects: Vec<Object>,
    /// In the order added. An index into this is called a *row*.
    pub views: Vec<View>,
    pub numbering: Numbering,
    /// The rows that are too plain for windows alone.
    pub plain: Vec<u32>,
    /// The fragments of the plain rows. Made when a search first asks, and shared between the versions
    /// of a model until those rows change.
    stretches: Arc<Memo<Stretches>>,
    /// Of each row, together for a quick scan.
    pub(super) signatures: Vec<Signature>,
    /// The least and the greatest of each value in each object's signatures.
    pub(super) ranges: Vec<[Signature; 2]>,
}

impl Gallery {
    pub(super) fn new(mut objects: Vec<Object>, views: Vec<View>) -> Self {
        objects.iter_mut().for_each(|object| (object.rows, object.views) = (Vec::new(), 0));
        let mut gallery = Self { objects, ..Self::default() };
        gallery.extend(views);
        gallery
    }

    /// Appends rows, whose objects must be there already.
    fn extend(&mut self, views: Vec<View>) {
        self.ranges.resize(self.objects.len(), [[i8::MAX; _], [i8::MIN; _]]);
        for (view, row) in views.iter().zip(self.views.len() as u32..) {
            let (object, signature) = (view.object as usize, view.look.shape.signature);
            self.objects[object].rows.push(row);
            self.objects[object].views += usize::from(view.variant.is_source());
            self.plain.extend(view.look.is_plain.then_some(row));
            self.signatures.push(signature);
            let [least, most] = &mut self.ranges[object];
            for (at, &value) in signature.iter().enumerate() {
                (least[at], most[at]) = (least[at].min(value), most[at].max(value));
            }
        }
        if views.iter().any(|view| view.look.is_plain) {
            self.stretches = Arc::default();
        }
        self.views.extend(views);
        self.numbering = Numbering::new(&self.objects, &self.views);
    }

    #[inline]
    pub fn view(&self, row: u32) -> &View {
        &self.views[row as usize]
    }

    #[inline]
    pub fn object(&self, object: u32) -> &Object {
        &self.objects[object as usize]
    }

    /// The fragments of the plain rows' outlines.
    pub fn stretches(&self) -> &Stretches {
        let plain = self.plain.par_iter().filter_map(|&row| self.view(row).look.silhouette());
        self.stretches.get_or_init(|| Box::new(Stretches::new(plain.collect())))
    }

    /// The row that a row is a variant of, or else the row itself.
    pub fn source(&self, row: u32) -> u32 {
        (0..=row)
            .rfind(|&row| self.view(row).variant.is_source())
            .expect("the first row is a source")
    }

    /// Keeps the detail of the last rows, which show `given`, but of no object with many views.
    pub fn keep_details(&mut self, given: &[Given], control: &Control) -> Result<()> {
        let (objects, first) = (&self.objects, self.views.len() - given.len());
        let has_few = |view: &View| objects[view.object as usize].views <= MAX_VIEWS;
        let (old, new) = self.views.split_at_mut(first);
        let mut grown = vec![false; objects.len()];
        new.iter().for_each(|view| grown[view.object as usize] = true);
        let has_outgrown = |view: &View| grown[view.object as usize] && !has_few(view);
        for view in old.iter_mut().filter(|view| has_outgrown(view) && view.look.has_detail()) {
            view.look = Arc::new(view.look.with_detail(None));
        }
        new.par_iter_mut().zip(given).filter(|(view, _)| has_few(view)).try_for_each(
            |(view, given)| {
                let detail = Detail::new(given, &view.look.shape, control)?;
                view.look = Arc::new(view.look.with_detail(Some(detail)));
                Ok(())
            },
        )
    }

    /// A row's source, and then each variant of that.
    pub fn variants(&self, row: u32) -> Range<u32> {
        let first = self.source(row);
        let later = self.views[first as usize + 1..].iter();
        first..first + 1 + later.take_while(|view| !view.variant.is_source()).count() as u32
    }

    /// From the picture that was given for a row's source to the row's units.
    pub fn units_from_given(&self, row: u32) -> Transform {
        let View { variant, look, .. } = self.view(row);
        look.shape.view_from_units().inverse() * variant.picture_from_given(look.shape.size[0])
    }

    /// A copy with new rows at the end. Each variant must follow its source.
    pub fn with(&self, given: &[Given], looks: Vec<Appearance>) -> Self {
        let (mut gallery, mut views) = (self.clone(), Vec::new());
        let objects = &mut gallery.objects;
        let named = self.numbering.objects.iter();
        let mut known: HashMap<&str, u32> =
            named.map(|&object| (self.object(object).name.as_str(), object)).collect();
        let mut object = 0;
        for (&Given { name, viewpoint, variant, placement, .. }, look) in given.iter().zip(looks) {
            let mut new_object = || {
                let (negative, name) = (name.is_none(), name.unwrap_or_default().into());
                objects.push(Object { name, negative, ..Object::default() });
                objects.len() as u32 - 1
            };
            if variant.is_source() {
                object = match name {
                    Some(name) => *known.entry(name).or_insert_with(new_object),
                    None => new_object(),
                };
            }
            let placement = placement.cloned();
            views.push(View { object, viewpoint, variant, placement, look: Arc::new(look) });
        }
        let before = Vec::from_iter(gallery.objects.iter().map(|object| object.views));
        gallery.extend(views);
        gallery.with_kinds(before)
    }

    /// A copy without some source rows, their variants, and the objects that have no other view;
    /// and the new row of each old one.
    pub fn without(&self, is_removed: impl Fn(u32) -> bool) -> (Self, Vec<Option<u32>>) {
        let stays = |&row: &u32| !is_removed(self.source(row));
        let (mut objects, mut views) = (Vec::new(), Vec::new());
        let moved_objects = self.objects.iter().map(|object| {
            objects.extend(object.rows.iter().any(stays).then(|| object.clone()));
            objects.len().saturating_sub(1) as u32
        });
        let moved_objects: Vec<u32> = moved_objects.collect();
        let moved = self.views.iter().zip(0..).map(|(view, row)| {
            stays(&row).then(|| {
                views.push(View { object: moved_objects[view.object as usize], ..view.clone() });
                views.len() as u32 - 1
            })
        });
        let moved = moved.collect();
        let before = Vec::from_iter(objects.iter().map(|object| object.views));
        let mut gallery = Self::new(objects, views).with_kinds(before);
        if gallery.plain.len() == self.plain.len() {
            gallery.stretches = self.stretches.clone();
        }
        (gallery, moved)
    }

    /// Each object whose number of views is not what it was `before` gets its kind anew.
    fn with_kinds(mut self, before: Vec<usize>) -> Self {
        for (object, before) in self.objects.iter_mut().zip(before) {
            if object.views != before {
                object.kind = Kind::with_views(object.views);
            }
        }
        self
    }
}
