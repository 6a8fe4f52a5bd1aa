//! Choosing which hypotheses deserve the next, dearer stage.
//!
//! Limits are kept per place, so that a crowd of instances gets a longer list, and one busy spot
//! cannot take the turn of the others.

use std::collections::HashMap;

use super::Hypothesis;
use crate::gallery::UNITS_ACROSS;
use crate::geometry::distance;

pub struct Limits {
    pub least_score: f32,
    /// In a square of half the object's size, among objects of about that size.
    pub per_place: usize,
    /// As `per_place`, for one object.
    pub per_object: usize,
    /// Beyond this many, only a hypothesis that is likelier than not, and first in its place, is kept.
    pub total: usize,
}

/// The best hypotheses within the limits, best first, without near copies.
pub fn shortlist(mut hypotheses: Vec<Hypothesis>, limits: &Limits) -> Vec<Hypothesis> {
    hypotheses.retain(|hypothesis| {
        hypothesis.score >= limits.least_score && hypothesis.pose.scale() > 0.0
    });
    hypotheses.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut places: HashMap<[i32; 3], Vec<usize>> = HashMap::new();
    let mut kept: Vec<Hypothesis> = Vec::new();
    for hypothesis in hypotheses {
        let over_budget = kept.len() >= limits.total;
        if over_budget && hypothesis.score < 0.0 {
            break;
        }
        let octave = hypothesis.pose.scale().log2().round();
        let [x, y] = hypothesis
            .pose
            .centre()
            .map(|at| (at / (0.5 * UNITS_ACROSS * octave.exp2())).floor() as i32);
        let place = places.entry([x, y, octave as i32]).or_default();
        let same_object = || {
            place
                .iter()
                .map(|&index| &kept[index])
                .filter(|other| other.object == hypothesis.object)
        };
        let room = if over_budget { 1 } else { limits.per_place };
        if place.len() < room
            && same_object().count() < limits.per_object
            && !same_object().any(|other| are_copies(other, &hypothesis))
        {
            place.push(kept.len());
            kept.push(hypothesis);
        }
    }
    kept
}

fn are_copies(a: &Hypothesis, b: &Hypothesis) -> bool {
    a.view == b.view
        && distance(a.pose.centre(), b.pose.centre()) < 2.0 * a.pose.scale()
        && (a.pose.linear() - b.pose.linear()).norm() < 0.15 * a.pose.scale()
}
