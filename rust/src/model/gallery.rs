//! All the objects and views of a model.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::detail::MAX_VIEWS;
use super::{Appearance, Detail, Given, Kind, Object, Signature, View};
use crate::base::error::Result;
use crate::base::threads::Control;

#[derive(Clone, Default)]
pub struct Gallery {
    pub objects: Vec<Object>,
    /// In the order added. An index into this is called a *row*.
    pub views: Vec<View>,
    /// The rows that are too plain for windows alone.
    pub plain: Vec<u32>,
    /// Of each row, together for a quick scan.
    pub(super) signatures: Vec<Signature>,
    /// The least and the greatest of each value in each object's signatures.
    pub(super) ranges: Vec<[Signature; 2]>,
}

impl Gallery {
    pub(super) fn new(mut objects: Vec<Object>, views: Vec<View>) -> Self {
        objects.iter_mut().for_each(|object| object.rows.clear());
        let mut ranges: Vec<[Signature; 2]> = vec![[[i8::MAX; _], [i8::MIN; _]]; objects.len()];
        let (mut signatures, mut plain) = (Vec::with_capacity(views.len()), Vec::new());
        for (view, row) in views.iter().zip(0..) {
            objects[view.object as usize].rows.push(row);
            plain.extend(view.look.is_plain.then_some(row));
            signatures.push(view.look.shape.signature);
            let [least, most] = &mut ranges[view.object as usize];
            for (at, &value) in view.look.shape.signature.iter().enumerate() {
                (least[at], most[at]) = (least[at].min(value), most[at].max(value));
            }
        }
        Self { objects, views, plain, signatures, ranges }
    }

    #[inline]
    pub fn view(&self, row: u32) -> &View {
        &self.views[row as usize]
    }

    #[inline]
    pub fn object(&self, object: u32) -> &Object {
        &self.objects[object as usize]
    }

    /// A copy with new rows at the end.
    pub fn with(&self, given: &[Given], looks: Vec<Appearance>) -> Self {
        let (mut objects, mut views) = (self.objects.clone(), self.views.clone());
        let mut known: HashMap<&str, u32> =
            self.objects.iter().map(|object| object.name.as_str()).zip(0..).collect();
        for (view, look) in given.iter().zip(looks) {
            let index = *known.entry(view.name).or_insert_with(|| {
                objects.push(Object { name: view.name.into(), ..Object::default() });
                objects.len() as u32 - 1
            });
            let object = &mut objects[index as usize];
            object.rows.push(views.len() as u32);
            object.kind = Kind::with_views(object.rows.len());
            views.push(View { object: index, viewpoint: view.viewpoint, look: Arc::new(look) });
        }
        Self::new(objects, views)
    }

    /// Keeps the detail of the last rows, which show `given`, but of no object with many views.
    pub fn keep_details(&mut self, given: &[Given], control: &Control) -> Result<()> {
        let (objects, first) = (&self.objects, self.views.len() - given.len());
        let has_few = |view: &View| objects[view.object as usize].rows.len() <= MAX_VIEWS;
        let (old, new) = self.views.split_at_mut(first);
        for view in old.iter_mut().filter(|view| view.look.has_detail() && !has_few(view)) {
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

    /// A copy without an object, and the new row of each old one.
    pub fn without(&self, object: u32) -> (Self, Vec<Option<u32>>) {
        let (mut objects, mut views) = (self.objects.clone(), Vec::new());
        objects.remove(object as usize);
        let moved = self.views.iter().map(|view| {
            (view.object != object).then(|| {
                views.push(View {
                    object: view.object - u32::from(view.object > object),
                    ..view.clone()
                });
                views.len() as u32 - 1
            })
        });
        let moved = moved.collect();
        (Self::new(objects, views), moved)
    }
}
