//! The pose to report, at all the detail that both the view and the scene have.

use super::Search;
use super::climb::Toward;
use super::verify::Verified;
use crate::base::simd::*;
use crate::geometry::Transform;
use crate::pose::Hypothesis;
use crate::pose::edges::{AFFINE, Aligner, HOMOGRAPHY};
use crate::pose::simplest::simplest;

/// A neighbour whose pose differs by more, in its linear part or in units of shift, has slid round
/// a symmetric object, and says nothing of the pose.
const MAX_CHANGE: f32 = 0.6;
const MAX_SHIFT: f32 = 18.0;
/// Template pixels by which the edges of a neighbouring view may lie apart.
const ROUGH: f32 = 2.0;

impl Search<'_> {
    /// A solid between two views fits each with an error in proportion to the turn, and of opposite
    /// sign. So the pose is interpolated as the viewpoint is.
    #[simd]
    pub(super) fn polish<S: Simd>(&self, simd: S, verified: &Verified) -> Transform {
        let best = &verified.hypothesis;
        if verified.toward.is_empty() {
            return self.exact(simd, best);
        }
        let pose = self.rough(simd, best);
        let mut between = Transform::scale_then_shift(1.0, [0.0; 2]);
        for Toward { neighbour, share } in &verified.toward {
            let all_the_way = pose.inverse()
                * self.rough(simd, neighbour)
                * self.gallery.same_stage(neighbour.view, best.view);
            let change = all_the_way.0 - nalgebra::Matrix3::identity();
            if change.fixed_view::<2, 2>(0, 0).norm() < MAX_CHANGE
                && change.column(2).norm() < MAX_SHIFT
            {
                between.0 += change * *share;
            }
        }
        pose * between
    }

    #[inline(always)]
    fn exact<S: Simd>(&self, simd: S, hypothesis: &Hypothesis) -> Transform {
        let (look, mut pose) = (self.look(hypothesis), hypothesis.pose);
        let mut finest = look.base();
        for (index, template) in look.resolved(pose.scale()).enumerate() {
            finest = template;
            if index > 0 {
                pose = self.align::<S, HOMOGRAPHY>(simd, template, pose, &[1.0, 0.6]);
            }
        }
        pose = simplest(simd, &Aligner::new(self.scene, finest, &pose), pose);
        if self.is_plausible(look, &pose) { pose } else { hypothesis.pose }
    }

    /// For a view that is not quite the instance's, whose edges cannot all be met.
    #[inline(always)]
    fn rough<S: Simd>(&self, simd: S, hypothesis: &Hypothesis) -> Transform {
        let (look, mut pose) = (self.look(hypothesis), hypothesis.pose);
        pose = Transform::affine(pose.linear(), pose.centre());
        let template = look.resolved(pose.scale()).next().unwrap_or(look.base());
        let tolerances = [ROUGH; 3];
        pose = self.align::<S, AFFINE>(simd, template, pose, &tolerances);
        if self.is_plausible(look, &pose) { pose } else { hypothesis.pose }
    }
}
