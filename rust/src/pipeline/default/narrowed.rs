//! Making a narrowed search answer as a full one would.
//!
//! What is outside the names and ranges asked for is never proposed, so it cannot explain anything
//! away: the end of a bar at the wrong angle could pass for a half-hidden bar at the right one. So
//! the places of partial matches are searched once more, without limits.

use nalgebra::Rotation2;

use super::Search;
use super::trace::Trace;
use super::winners::{FULLER, Winner, confirmed_area};
use crate::base::error::Result;
use crate::geometry::{Transform, angle_between};
use crate::pipeline::Query;
use crate::pose::Hypothesis;
use crate::verify::blocks::Overlay;
use crate::verify::compare::compare;

/// Of a winner that shows this much, nothing could explain clearly more.
const WHOLE: f32 = 1.0 / FULLER;
/// How far a detection's scale and angle may lie outside the ranges, for their own error: this
/// share, or a pixel of the view if that is more.
const SLACK: f32 = 0.01;
/// A turn that costs less of the fit than this makes no difference to the object.
const SAME_FIT: f32 = 0.03;

impl Search<'_> {
    pub(super) fn cross_examine(&self, mut winners: Vec<Winner>) -> Result<Vec<Winner>> {
        let Query { objects, scale, angle, levels, uncontested, .. } = self.query;
        let is_partial = |winner: &Winner| winner.best.support.visible < WHOLE;
        let circle = |winner: &Winner| {
            let hypothesis = &winner.best.hypothesis;
            (
                hypothesis.pose.centre(),
                0.6 * hypothesis.pose.scale() * self.look(hypothesis).shape.length(),
            )
        };
        let focus: Vec<_> =
            winners.iter().filter(|winner| is_partial(winner)).map(circle).collect();
        if focus.is_empty()
            || *uncontested
            || (objects.is_none() && scale.is_none() && angle.is_none())
        {
            return Ok(winners);
        }
        let query = &Query { levels: levels.clone(), ..Query::default() };
        let others =
            Search { query, focus: &focus, trace: Trace::new(self.gallery, false), ..*self }
                .cascade()?;
        let is_excluded =
            |h: &Hypothesis| !self.query.wants(h.object) || !self.admits(h.view, &h.pose);
        let others: Vec<_> = others
            .iter()
            .filter(|other| other.hypothesis.score > 0.0 && is_excluded(&other.hypothesis))
            .collect();
        winners.retain(|winner| {
            let explains = |other| {
                confirmed_area(other) > FULLER * confirmed_area(&winner.best)
                    && self.claim(other, &winner.best) > 0.5
            };
            !is_partial(winner) || !others.iter().copied().any(explains)
        });
        Ok(winners)
    }

    fn admits(&self, row: u32, pose: &Transform) -> bool {
        let shape = &self.gallery.view(row).look.shape;
        self.query.admits(self.gallery, row, pose, SLACK.max(1.0 / (shape.length() * shape.unit)))
    }

    /// The pose, if it lies in the ranges. A round part drifts in angle as it is aligned, and is
    /// turned back into range where that fits as well.
    pub(super) fn within_ranges(
        &self,
        overlay: &mut Overlay,
        row: u32,
        pose: Transform,
    ) -> Option<Transform> {
        if self.admits(row, &pose) {
            return Some(pose);
        }
        let ends = <[f32; 2]>::from(self.query.angle?).map(|end| angle_between(pose.angle(), end));
        let turn = if ends[0].abs() < ends[1].abs() { ends[0] } else { ends[1] };
        let turned =
            pose * Transform::affine(Rotation2::new(-turn.to_radians()).into_inner(), [0.0; 2]);
        let look = &self.gallery.view(row).look;
        let template = look.resolved(pose.scale()).next().unwrap_or(look.base());
        let mut fit = |pose| {
            vectorised!(simd => compare(simd, overlay, self.scene, look, template, pose, None))
                .fit()
        };
        (self.admits(row, &turned) && fit(&turned) > fit(&pose) - SAME_FIT).then_some(turned)
    }
}
