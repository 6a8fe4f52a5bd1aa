//! What is reported of an instance whose name is decided: one steady angle, the exact pose, and how
//! nearly it is a copy.

use super::final_pose::final_pose;
use crate::base::simd::*;
use crate::geometry::{Freedom, Transform, angle_between};
use crate::model::{Appearance, Symmetry};
use crate::refine::Verified;
use crate::search::classifier::probability;
use crate::search::{Detection, Hypothesis, Query, Search};
use crate::verify::pair::Pair;
use crate::verify::patch::{resolution, resolutions};
use crate::verify::residual::Residual;
use crate::verify::symmetry::symmetry;

/// The least similarity of a true copy.
pub const COPY: f32 = 0.9;
/// More detail only shows more differences, so an instance that is less similar than this at one
/// resolution is not compared at the next.
pub(super) const NO_COPY: f32 = 0.85;
/// The pixels per unit of the looks before the full one.
const FIRST_LOOK: f32 = 1.0;
const SECOND_LOOK: f32 = 4.0;
/// The second is worth its time only if the full one has over this many times its resolution.
const MIN_LEAD: f32 = 2.0;

/// The hypothesis with its last pose, and its detection, unless the query leaves that out.
#[simd]
pub fn report<S: Simd>(
    simd: S,
    search: &Search,
    best: Verified,
    score: f32,
    look_alikes: Vec<u32>,
) -> Option<(Hypothesis, Detection)> {
    report_with(simd, search, best, score, look_alikes, None)
}

/// The same, with a similarity that is `known` already.
#[simd]
pub fn report_with<S: Simd>(
    simd: S,
    search: &Search,
    mut best: Verified,
    score: f32,
    look_alikes: Vec<u32>,
    known: Option<f32>,
) -> Option<(Hypothesis, Detection)> {
    // The second look reads whatever is likelier than not, and may raise its score.
    if probability(score) < search.query.min_score.min(0.5) {
        return None;
    }
    let view = search.gallery.view(best.hypothesis.view);
    let symmetry = symmetry(view);
    best.hypothesis.pose = steady(search.query, symmetry, best.hypothesis.pose);
    let (mut pose, residual, mut located) = final_pose(simd, search, &best);
    if symmetry.order == 0 {
        // The last fit lets a disc's angle drift again.
        let steadied = steady(search.query, symmetry, pose);
        located = located.and_then(|located| {
            located.turned(search, best.hypothesis.view, pose.inverse() * steadied)
        });
        pose = steadied;
    }
    let hypothesis = Hypothesis { pose, score, ..best.hypothesis };
    let detection = Detection {
        view: hypothesis.view,
        score: probability(score),
        visible: best.support.in_sight(),
        similarity: known.unwrap_or_else(|| similarity(simd, search, &view.look, &pose)),
        symmetry: symmetry.order,
        pose,
        rigid: located.map(|located| located.rigid),
        contours: Vec::new(),
        residual,
        viewpoint: best.viewpoint,
        look_alikes,
    };
    (detection.similarity >= search.query.min_similarity).then_some((hypothesis, detection))
}

/// Of the poses that a symmetry makes equal, the one whose angle is nearest to 0 within the query's range.
pub fn steady(query: &Query, symmetry: &Symmetry, pose: Transform) -> Transform {
    let allowed =
        |angle: f32| query.angle.map_or(angle, |range| Freedom::nearest_angle(angle, range));
    let rotated = |angle: f32| pose * symmetry.rotation(angle_between(angle, pose.angle()) / 360.0);
    let cost = |angle: f32| {
        // A fitted angle may lie a little outside a range that holds the true one.
        let outside = (angle_between(angle, allowed(angle)).abs() - 2.0).max(0.0);
        1000.0 * outside + angle_between(0.0, angle).abs()
    };
    match symmetry.order {
        1 => pose,
        0 => rotated(allowed(0.0)),
        order => {
            let angles = (0..order).map(|step| pose.angle() + 360.0 * step as f32 / order as f32);
            angles.min_by(|&a, &b| cost(a).total_cmp(&cost(b))).map_or(pose, rotated)
        }
    }
}

#[simd]
pub fn similarity<S: Simd>(simd: S, search: &Search, look: &Appearance, pose: &Transform) -> f32 {
    let at_scale = |scale: f32| {
        let (pair, _) = Pair::of_view(simd, search, look, pose, scale);
        Residual::new(simd, &pair).similarity(&pair)
    };
    let [first, full] = resolutions(look, pose, [FIRST_LOOK, f32::MAX]);
    let second = resolution(look, pose, SECOND_LOOK);
    let looks = [(first < full).then_some(first), (MIN_LEAD * second < full).then_some(second)];
    let mut similarities = looks.into_iter().flatten().map(at_scale);
    similarities.find(|&similarity| similarity < NO_COPY).unwrap_or_else(|| at_scale(full))
}
