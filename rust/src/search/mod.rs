//! What the stages of one search share: the question, the scene, and the hypotheses that they pass on.

pub mod classifier;
mod plane;
mod prior;
mod query;
pub mod trace;

pub use query::{Detection, Outcome, Query, Stage};

use crate::base::threads::Control;
use crate::geometry::{Place, Transform, is_same_pose};
use crate::image::{Pixels, Scene};
use crate::model::{Appearance, Gallery, Kind, UNITS_ACROSS};
use crate::windows::index::Ready;
use classifier::Classifiers;
use trace::Trace;

pub use prior::prior;

/// What every stage of one search reads, and none changes.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub gallery: &'a Gallery,
    pub index: &'a Ready,
    pub classifiers: &'a Classifiers,
    pub pixels: &'a Pixels<'a>,
    pub scene: &'a Scene,
    pub query: &'a Query,
    /// Multiplies the stages' budgets.
    pub effort: f32,
    pub control: &'a Control,
    pub trace: &'a Trace<'a>,
}

impl<'a> Search<'a> {
    #[inline]
    pub fn look(&self, hypothesis: &Hypothesis) -> &'a Appearance {
        &self.gallery.view(hypothesis.view).look
    }

    /// Whether a row may take an instance's place, as even an unwanted object's usually may.
    pub fn competes(&self, row: u32) -> bool {
        !self.query.uncontested || self.query.wants(self.gallery.view(row).object)
    }

    /// The rows of the flat objects that the query wants.
    pub fn wanted_flat_rows(&self) -> impl Iterator<Item = u32> {
        let objects = (0..).zip(&self.gallery.objects);
        let flat =
            objects.filter(|&(index, object)| object.kind == Kind::Flat && self.query.wants(index));
        flat.flat_map(|(_, object)| object.rows.iter().copied())
    }

    /// A negative is sought like a wanted object, but only so that it may take its own places.
    pub fn reports(&self, object: u32) -> bool {
        self.query.wants(object) && !self.gallery.object(object).negative
    }
}

/// A guess that a view lies in the scene.
#[derive(Clone, Copy, Debug)]
pub struct Hypothesis {
    pub view: u32,
    pub object: u32,
    /// From the view's units to the scene.
    pub pose: Transform,
    /// Log odds, by the last stage that scored it.
    pub score: f32,
    /// How many windows voted for it.
    pub votes: u32,
}

impl Hypothesis {
    #[inline]
    pub fn place(&self) -> Place {
        Place::of(&self.pose, UNITS_ACROSS)
    }

    /// Whether both are one view, at so nearly one pose that alignment would make them the same.
    #[inline]
    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.view == other.view && is_same_pose(&self.pose, &other.pose, UNITS_ACROSS)
    }

    /// A guess at the same instance, taken for another view.
    pub fn as_view(&self, gallery: &Gallery, row: u32) -> Self {
        let pose = self.pose * gallery.units_from_other(self.view, row);
        Self { view: row, object: gallery.view(row).object, pose, ..*self }
    }
}
