//! Which views a look may choose among.
//!
//! A view that should match exactly or not at all takes no part: a drawing, or the only view of a
//! plain, grey or tiny thing. Another word on the same button, or a mirrored part, would pass for it.

use crate::model::Kind;
use crate::search::Search;

/// A view with fewer pixels per unit, such as an icon or a word, has less detail than a crop.
const MIN_UNIT: f32 = 1.2;

parameters! {
    Parameters {
        /// A view's first look costs as much as a crop. So a model with more views than this is not
        /// tried in full: a first look gets only the views that were proposed in its place, and a
        /// closer one also so many other views of their objects.
        max_views: usize = 200,
        related_views: usize = 40,
        /// So many views with known viewpoints, as from a turntable, leave no gaps for a tolerant look
        /// to fill. It would only add time, and accept more strangers.
        dense_views: usize = 24,
    }
}

pub struct Pool<'a> {
    search: &'a Search<'a>,
    parameters: &'a Parameters,
    whole: Vec<u32>,
}

impl<'a> Pool<'a> {
    pub fn new(search: &'a Search, parameters: &'a Parameters) -> Self {
        let mut pool = Self { search, parameters, whole: Vec::new() };
        if search.gallery.views.len() <= parameters.max_views {
            pool.whole = pool.all().collect();
        }
        pool
    }

    pub fn admits(&self, row: u32) -> bool {
        let Search { gallery, query, scene, .. } = self.search;
        let (view, look) = (gallery.view(row), &gallery.view(row).look);
        let object = gallery.object(view.object);
        let is_exact = match object.kind {
            Kind::Flat => {
                look.is_plain || look.shape.unit < MIN_UNIT || look.shape.grey || !scene.in_colour
            }
            Kind::Solid => {
                !view.viewpoint[0].is_nan() && object.rows.len() >= self.parameters.dense_views
            }
        };
        let is_asked_for = !query.uncontested || query.wants(view.object);
        is_asked_for && !is_exact && !look.is_drawn()
    }

    fn all(&self) -> impl Iterator<Item = u32> {
        (0..self.search.gallery.views.len() as u32).filter(|&row| self.admits(row))
    }

    pub fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    /// All of the views, unless the model has too many to try them all.
    pub fn whole(&self) -> &[u32] {
        &self.whole
    }

    /// The views for a place in which the `nominees` were proposed.
    pub fn around(&self, nominees: &[u32], closely: bool) -> Vec<u32> {
        let gallery = self.search.gallery;
        if !self.whole.is_empty() {
            return self.whole.clone();
        }
        let mut rows = nominees.to_vec();
        let mut room = if closely { self.parameters.related_views } else { 0 };
        for &nominee in nominees {
            let views = &gallery.object(gallery.view(nominee).object).rows;
            // An object takes at most half of what is left, evenly spread over its views.
            let count = views.len().min(room / 2);
            rows.extend((0..count).map(|at| views[at * views.len() / count]));
            room -= count;
        }
        rows.sort_unstable();
        rows.dedup();
        rows.retain(|&row| self.admits(row));
        rows
    }
}
