//! What is known of one instance from the frames so far.

use nalgebra::{Rotation3, UnitQuaternion, Vector3};

use super::motion::Motion;
use super::names::Names;
use super::output::Output;
use crate::geometry::{Point, Rigid, Transform, angle_between};
use crate::model::{Gallery, Kind};
use crate::search::{Detection, Hypothesis, Query};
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
    /// Set while it is a solid with a pose in space, which is followed by that.
    pub spatial: Option<Spatial>,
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
            spatial: None,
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
        let start = if self.unseen == 0 { Some(self.predicted(gallery)) } else { self.faint };
        start.filter(|_| self.spatial.is_none())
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
        if symmetry.order < 2 || self.spatial.is_some() {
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

/// A solid's last pose in space.
pub struct Spatial {
    pub rigid: Rigid,
    /// The point of the solid, in its own frame, that it is taken to turn about.
    pub middle: Vector3<f64>,
    /// The running mean of its rotation vector for one frame, along the camera's axes.
    pub turn: Vector3<f64>,
}

impl Spatial {
    /// `None` unless the detection is of a solid, which was as `before` so many frames ago.
    pub fn after(
        before: Option<&Self>,
        gallery: &Gallery,
        found: &Detection,
        elapsed: f32,
    ) -> Option<Self> {
        /// The share of a new rate that is taken on, and the degrees from which a step is a correction.
        const RATE: f64 = 0.4;
        const MAX_STEP: f64 = 25.0;
        let (solid, rigid) =
            (gallery.object(gallery.view(found.view).object).solid.as_ref()?, found.rigid?);
        let turn = before.filter(|before| before.rigid.angle_to(&rigid) < MAX_STEP).map(|before| {
            let step = Rotation3::from_matrix_unchecked(
                rigid.rotation * before.rigid.rotation.transpose(),
            );
            before.turn.lerp(&(UnitQuaternion::from(step).scaled_axis() / f64::from(elapsed)), RATE)
        });
        Some(Self { rigid, middle: solid.sphere.centre.into(), turn: turn.unwrap_or_default() })
    }
}
