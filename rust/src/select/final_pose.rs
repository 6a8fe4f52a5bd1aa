//! The final refinement: the pose to report, at all the detail that both the view and the scene have.
//!
//! At a view, the pose is fitted to the edges and then to the pixels. Between the views of a solid it is
//! `P (I + sum(share * (N - I)))`, where `P` is the best view's pose and `N` the change from it to the
//! pose that a neighbouring view implies.

use super::locate::{Located, locate};
use crate::align::edges::{Aligner, align};
use crate::align::simplest::simplest;
use crate::align::{is_plausible, pixels};
use crate::base::simd::*;
use crate::geometry::Transform;
use crate::geometry::step::{AFFINE, HOMOGRAPHY};
use crate::model::Kind;
use crate::refine::{Toward, Verified};
use crate::search::{Hypothesis, Search};

/// A neighbour whose pose differs by more, in its linear part or in units of shift, has slid round
/// a symmetric object, and says nothing of the pose.
const MAX_CHANGE: f32 = 0.6;
const MAX_SHIFT: f32 = 18.0;
/// Template pixels by which the edges of a neighbouring view may lie apart.
const ROUGH: f32 = 2.0;

/// The pose, which keeps to the query's ranges and to its kind of fit; its edges' residual; and
/// the rigid pose, if it has one.
#[simd]
pub fn final_pose<S: Simd>(
    simd: S,
    search: &Search,
    verified: &Verified,
) -> (Transform, f32, Option<Located>) {
    let best = &verified.hypothesis;
    let (look, is_between) = (search.look(best), !verified.toward.is_empty());
    let pose =
        if is_between { between_views(simd, search, verified) } else { exact(simd, search, best) };
    let located = locate(simd, search, &Hypothesis { pose, ..*best });
    let pose = located.map_or(pose, |located| located.pose);
    let pose = search.query.imposed(search.gallery, best.view, pose);
    let template = match look.true_to_outline(pose.scale()) {
        [.., finest] if !is_between => finest,
        templates => &templates[0],
    };
    (pose, Aligner::new(search.scene, template, &pose).residual(simd, &pose), located)
}

/// By the edges, from coarse to fine, and then by the pixels where they agree.
#[simd]
pub fn exact<S: Simd>(simd: S, search: &Search, hypothesis: &Hypothesis) -> Transform {
    let (look, mut pose) = (search.look(hypothesis), hypothesis.pose);
    let templates = look.true_to_outline(pose.scale());
    // The first has been aligned already, unless its outline has moved.
    for template in &templates[usize::from(!(look.shape.masked && look.has_detail()))..] {
        pose = align::<S, HOMOGRAPHY>(simd, search.scene, template, pose, &[1.0, 0.6]);
    }
    if search.query.locates(search.gallery, hypothesis.view) {
        // The rest is done with the pose held rigid.
        return if is_plausible(&look.shape, &pose) { pose } else { hypothesis.pose };
    }
    let freedom = |pose: &Transform| search.query.freedom(search.gallery, hypothesis.view, pose);
    let mut aligner = Aligner::new(search.scene, &templates[templates.len() - 1], &pose);
    aligner.freedom = freedom(&pose);
    pose = simplest(simd, &aligner, pose);
    if !is_plausible(&look.shape, &pose) {
        return hypothesis.pose;
    }
    if !look.has_detail() && search.gallery.object(hypothesis.object).kind != Kind::Flat {
        return pose;
    }
    pixels::align(simd, search, &Hypothesis { pose, ..*hypothesis }, freedom(&pose)).unwrap_or(pose)
}

/// A solid between two views fits each with an error in proportion to the rotation, and of opposite
/// sign. So the pose is interpolated as the viewpoint is.
#[inline(always)]
fn between_views<S: Simd>(simd: S, search: &Search, verified: &Verified) -> Transform {
    let best = &verified.hypothesis;
    let pose = rough(simd, search, best);
    let mut between = Transform::scale_then_shift(1.0, [0.0; 2]);
    for Toward { neighbour, share } in &verified.toward {
        let all_the_way = pose.inverse()
            * rough(simd, search, neighbour)
            * search.gallery.same_stage(neighbour.view, best.view);
        let change = all_the_way.0 - nalgebra::Matrix3::identity();
        if change.fixed_view::<2, 2>(0, 0).norm() < MAX_CHANGE
            && change.column(2).norm() < MAX_SHIFT
        {
            between.0 += change * *share;
        }
    }
    pose * between
}

/// For a view that is not quite the instance's, whose edges cannot all be met.
#[inline(always)]
fn rough<S: Simd>(simd: S, search: &Search, hypothesis: &Hypothesis) -> Transform {
    let (look, mut pose) = (search.look(hypothesis), hypothesis.pose);
    pose = Transform::affine(pose.linear(), pose.centre());
    let template = look.fine_or_base(pose.scale());
    let tolerances = [ROUGH; 3];
    pose = align::<S, AFFINE>(simd, search.scene, template, pose, &tolerances);
    if is_plausible(&look.shape, &pose) { pose } else { hypothesis.pose }
}
