//! Flat twins of which the instance is a true copy of only one: that one stands.
//!
//! Disambiguation lays both views at one pose, and forgives a little play. That can hide small print,
//! or favour whichever view gave the pose. Here each view gets its own exact pose, which costs more.

use super::final_pose::exact;
use super::report::{COPY, NO_COPY, similarity};
use crate::model::Kind;
use crate::refine::Verified;
use crate::search::Search;
use crate::verify::disambiguation::Verdict;
use crate::verify::patch::resolution;

/// A view with less detail passes for a copy more easily, so the two must be within this ratio.
const SAME_DETAIL: f32 = 1.15;

/// The verdict on two objects in one place, unless it is open or goes against the more similar one.
pub fn by_copy(search: &Search, both: [&Verified; 2], verdict: Verdict) -> Verdict {
    let [first, second] = both.map(|verified| verified.contradiction.similarity);
    let is_settled = match verdict {
        Verdict::First => first >= second,
        Verdict::Second => second >= first,
        Verdict::Alike | Verdict::Unclear => false,
    };
    let is_flat =
        |each: &Verified| search.gallery.object(each.hypothesis.object).kind == Kind::Flat;
    if is_settled || first.max(second) < NO_COPY || !both.into_iter().all(is_flat) {
        return verdict;
    }
    let [one, other] = both.map(|Verified { hypothesis, .. }| {
        resolution(search.look(hypothesis), &hypothesis.pose, f32::MAX)
            * hypothesis.pose.scale().recip()
    });
    let is_fair = one.max(other) < SAME_DETAIL * one.min(other);
    if !is_fair {
        return verdict;
    }
    let in_full = both.map(|Verified { hypothesis, .. }| {
        vectorised!(simd => similarity(simd, search, search.look(hypothesis), &exact(simd, search, hypothesis)))
    });
    match in_full.into() {
        (COPY.., ..NO_COPY) => Verdict::First,
        (..NO_COPY, COPY..) => Verdict::Second,
        _ => verdict,
    }
}
