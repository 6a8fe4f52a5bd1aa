//! What is known of one instance from the frames so far.

use super::motion::Motion;
use super::names::Names;
use super::output::Output;
use crate::geometry::{Point, Transform, angle_between};
use crate::model::{Gallery, Kind};
use crate::search::{Hypothesis, Query};
use crate::verify::support::Support;
use crate::verify::symmetry::symmetry;

pub struct Track {
    /// Given when it is first reported.
    pub id: Option<u64>,
    /// Whether it may be a lost track, and is to show its velocity before it gets an identity.
    pub waits: bool,
    /// Its view at the last sighting.
    pub row: u32,
    pub motion: Motion,
    /// The frames in which it has been seen, and those since it last was.
    pub sightings: u64,
    pub unseen: u32,
    /// The running means of its log odds and of its visible share.
    pub usual_odds: f32,
    pub usual_visible: f32,
    /// The most that the latter has been, and the share at its last sighting.
    pub best_visible: f32,
    pub visible: f32,
    /// What the last frame confirmed of it, if that left no doubt.
    pub support: Option<Support>,
    /// While it is unseen: a fit that is too poor to report, as under blur. It is followed as a second
    /// guess, and has no say in the motion.
    pub faint: Option<Hypothesis>,
    /// Its last measured similarity, and its visible share then.
    pub similarity: (f32, f32),
    /// The sightings for which a solid is still fitted as if it lay between two views.
    pub between: u32,
    pub names: Names,
    pub output: Output,
}

impl Track {
    pub fn new(row: u32, pose: Transform, velocity: Point) -> Self {
        Self {
            id: None,
            waits: false,
            row,
            motion: Motion::new(pose, velocity),
            sightings: 0,
            unseen: 0,
            usual_odds: 0.0,
            usual_visible: 0.0,
            best_visible: 0.0,
            visible: 0.0,
            support: None,
            faint: None,
            between: 0,
            similarity: (f32::NAN, f32::NAN),
            names: Names::default(),
            output: Output::default(),
        }
    }

    pub fn predicted(&self, gallery: &Gallery) -> Hypothesis {
        let (view, pose) = (self.row, self.motion.predicted());
        let object = gallery.view(view).object;
        // A stretch that suits a solid in one frame would grow from frame to frame, over its neighbours.
        let pose =
            if gallery.object(object).kind == Kind::Solid { pose.similarity() } else { pose };
        Hypothesis { view, object, pose, score: 0.0, votes: 1 }
    }

    /// The pose to try first, if there is one to go by.
    pub fn start(&self, gallery: &Gallery) -> Option<Hypothesis> {
        if self.unseen == 0 { Some(self.predicted(gallery)) } else { self.faint }
    }

    /// Of the poses that a row's symmetry makes equal, the one nearest to the predicted angle that the
    /// query allows. A disc keeps its own.
    pub fn continued(
        &self,
        gallery: &Gallery,
        query: &Query,
        row: u32,
        pose: Transform,
    ) -> Transform {
        let symmetry = symmetry(gallery.view(row));
        if symmetry.order < 2 {
            return pose;
        }
        let step = 360.0 / symmetry.order as f32;
        let steps = (angle_between(self.motion.predicted().angle(), pose.angle()) / step).round();
        if steps == 0.0 {
            return pose;
        }
        let turned = pose * symmetry.rotation(steps / symmetry.order as f32);
        if query.angle.is_none() || query.admits(gallery, row, &turned, 1e-4) {
            turned
        } else {
            pose
        }
    }
}
