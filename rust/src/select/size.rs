//! Twins that differ in size, on a camera's plane: the one whose stated size is nearest stands.

use super::final_pose::final_pose;
use crate::refine::Verified;
use crate::search::Search;
use crate::verify::disambiguation::Verdict;

/// Sizes within this share of each other are one, as users measure and masks cut.
const SAME_SIZE: f32 = 0.01;

/// The verdict on two objects in one place, where the pixels have left it open.
pub fn by_size(search: &Search, [first, second]: [&Verified; 2], verdict: Verdict) -> Verdict {
    let is_sized = |verified: &Verified| {
        let hypothesis = &verified.hypothesis;
        search
            .query
            .scale_on_plane(search.gallery, hypothesis.view, hypothesis.pose.centre())
            .is_some()
    };
    if !matches!(verdict, Verdict::Alike | Verdict::Unclear)
        || !is_sized(first)
        || !is_sized(second)
    {
        return verdict;
    }
    let error = |verified| {
        let (.., located) = vectorised!(simd => final_pose(simd, search, verified));
        located.map_or(f32::NAN, |located| located.size.ln().abs())
    };
    match error(second) - error(first) {
        lead if lead > SAME_SIZE => Verdict::First,
        lead if lead < -SAME_SIZE => Verdict::Second,
        _ => verdict,
    }
}
