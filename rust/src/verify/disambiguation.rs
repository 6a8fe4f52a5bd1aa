//! Telling two look-alikes apart by the few pixels in which they differ.
//!
//! A small marking hardly moves a score over the whole object. Here both views are laid over the
//! scene as aligned pairs. They differ at a pixel where `|A - B|² > k² (noise² + play² |gradient|²)`.
//! There the scene votes for the one that it is clearly nearer to, or abstains if there is none.

use super::overlap::Overlap;
use super::pair::Pair;
use super::patch::{FINEST, lay, resolutions};
use super::pixel::{colour, colours, gap, gaps};
use crate::base::simd::*;
use crate::base::statistics::median;
use crate::geometry::{Transform, distance};
use crate::image::Plane;
use crate::model::Appearance;
use crate::search::Search;

/// Pixels per unit of a first look.
const FIRST_LOOK: f32 = 2.0;
/// Pixels by which two aligned views may still be apart.
const PLAY: f32 = 0.35;
/// Units by which a marking on a solid may have moved, when it is seen between two views.
const DRIFT: usize = 4;
/// What a move costs, and what it must win by, as a share of the squared difference between the views.
const MOVE_COST: f32 = 0.2;
/// A pixel votes for a view whose squared error is under this share of the other's.
const CLEARLY_NEARER: f32 = 0.4;
/// Where more pixels than this differ, a sample of them votes.
const MAX_VOTERS: usize = 80;
/// Views whose boxes differ by less than this many units have one outline.
const SAME_EXTENT: f32 = 0.3;
/// Views that differ in less than this share are twins, and alike unless the scene decides.
const TWINS: f32 = 0.06;
/// Views that are more levels apart than this at most pixels differ in more than their cameras.
const MAX_CAMERA_GAP: f32 = 14.0;
/// A difference counts from this many standard deviations.
const SIGNIFICANT: f32 = 3.5;
/// Fewer votes than this, in square units, are no marking.
const MIN_MARKING: f32 = 1.5;
/// A view wins with this many times the other's votes, and a marking's worth more.
const MAJORITY: f32 = 3.0;
/// Views that need tints further apart than this differ in colour.
const SAME_TINT: f32 = 0.025;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    First,
    Second,
    /// Nothing in sight tells them apart.
    Alike,
    /// They differ, but these pixels do not favour either.
    Unclear,
}

/// Each of the two is a view and its pose. Only views that seem alike are compared in all their detail.
#[simd]
pub fn disambiguate<S: Simd>(
    simd: S,
    search: &Search,
    views: [(&Appearance, &Transform); 2],
) -> Verdict {
    let [first, finest] = resolutions(views[0].0, views[0].1, [FIRST_LOOK, FINEST]);
    match at_scale(simd, search, views, first) {
        Verdict::Alike if first < finest => at_scale(simd, search, views, finest),
        verdict => verdict,
    }
}

#[simd]
fn at_scale<S: Simd>(
    simd: S,
    search: &Search,
    [(look, pose), (other, other_pose)]: [(&Appearance, &Transform); 2],
    scale: f32,
) -> Verdict {
    let (drawn, mut patch) = lay(search, look, pose, scale);
    if other.shape.grey {
        patch.drop_colour();
    }
    // Twins with one outline take one pose: two alignments would differ more than they do.
    let is_twin = distance(look.shape.extent(), other.shape.extent()) < SAME_EXTENT
        && [[20.0, 0.0], [-20.0, 0.0]]
            .into_iter()
            .all(|at| distance(pose.apply(at), other_pose.apply(at)) < DRIFT as f32 * pose.scale());
    let other_from_grid = if is_twin {
        drawn.units_from_grid
    } else {
        other_pose.inverse() * *pose * drawn.units_from_grid
    };
    let size = [drawn.coverage.width, drawn.coverage.height];
    let (colours, coverage) =
        other.cutout(other_from_grid.scale().recip()).draw(&other_from_grid, size);
    let pairs = [
        Pair::new(simd, patch.clone(), &drawn.colours, drawn.coverage.clone()),
        Pair::new(simd, patch, &colours, coverage),
    ];
    let (overlap, tints) =
        (Overlap::new(simd, pairs.each_ref()), pairs.each_ref().map(|pair| pair.photometry.tint));
    if overlap.shared.is_empty() {
        return Verdict::Unclear;
    }
    let errors = overlap.sample().map(|at| overlap.errors(at));
    let variance = median(errors.map(|[first, second]| first.min(second))) + 1.0;
    // Views from two cameras differ a little everywhere. That must not count, or the scene would vote
    // for whichever view shares its own camera.
    let apart = median(
        overlap.sample().map(|at| gap(colour(overlap.views[0], at), colour(overlap.views[1], at))),
    );
    let variance = variance.max(apart.min(MAX_CAMERA_GAP * MAX_CAMERA_GAP));
    let differing = differing(simd, &overlap, variance);
    let stride = differing.len().div_ceil(MAX_VOTERS).max(1);
    let voters = Vec::from_iter(differing.iter().copied().step_by(stride));
    let majority = |votes: [f32; 2]| {
        (0..2).find(|&view| votes[view] > MAJORITY * votes[1 - view] + MIN_MARKING)
    };
    let mut in_place = [0.0; 2];
    for errors in voters.iter().map(|&at| overlap.errors(at)) {
        for view in (0..2).filter(|&view| errors[view] < CLEARLY_NEARER * errors[1 - view]) {
            in_place[view] += stride as f32 / (scale * scale);
        }
    }
    let least = SIGNIFICANT.powi(2) * variance;
    let same_tint = distance(tints[0], tints[1]) < SAME_TINT;
    let are_twins = (differing.len() as f32) < TWINS * overlap.shared.len() as f32;
    let alike = same_tint && (are_twins || in_place[0] + in_place[1] < 4.0 * MIN_MARKING);
    let is_marking = differing.len() as f32 > MIN_MARKING * scale * scale;
    let moved = if is_marking {
        moved_marking(simd, &overlap, &voters, (DRIFT as f32 * scale).ceil() as usize)
    } else {
        None
    };
    let by_outline = || majority(outline_votes(&overlap, least, scale)).filter(|_| alike);
    match moved.or(majority(in_place)).or_else(by_outline) {
        Some(0) => Verdict::First,
        Some(_) => Verdict::Second,
        None if alike => Verdict::Alike,
        None => Verdict::Unclear,
    }
}

/// The shared pixels at which the views differ by more than noise and misalignment explain.
#[inline(always)]
fn differing<S: Simd>(simd: S, overlap: &Overlap, variance: f32) -> Vec<usize> {
    let ([first, second], mut differing) = (overlap.views, Vec::new());
    for at in (0..overlap.is_shared.stride * overlap.is_shared.height).step_by(LANES) {
        let explained =
            load(simd, &overlap.steepness.values, at).mul_add((PLAY / 2.0).powi(2), variance);
        let differs = gaps(colours(simd, first, at), colours(simd, second, at))
            .simd_gt(explained * SIGNIFICANT.powi(2));
        let shared = load(simd, &overlap.is_shared.values, at).simd_gt(0.0);
        differing.extend(lanes_of(differs & shared).map(|lane| at + lane));
    }
    differing
}

/// A hole, a notch or a tab: the scene either has the colour of the view that covers it, or not.
fn outline_votes(overlap: &Overlap, least: f32, scale: f32) -> [f32; 2] {
    let mut votes = [0.0; 2];
    for (view, lone) in overlap.lone.iter().enumerate() {
        for &at in lone {
            let is_there = overlap.errors(at)[view] < least;
            votes[if is_there { view } else { 1 - view }] += 1.0 / (scale * scale);
        }
    }
    votes
}

/// The view whose marking the scene shows a little beside its place, if any.
///
/// The marking is the `differing` pixels, moved as one piece. A move is worth the error that the other
/// view has there, less that of the marking. A view that fits in its place has nothing left to gain, so
/// a move wins only if it beats both views as they are.
#[simd]
fn moved_marking<S: Simd>(
    simd: S,
    overlap: &Overlap,
    differing: &[usize],
    reach: usize,
) -> Option<usize> {
    let contrast: f32 = differing
        .iter()
        .map(|&at| gap(colour(overlap.views[0], at), colour(overlap.views[1], at)))
        .sum();
    let unmoved =
        [0, 1].map(|view| differing.iter().map(|&at| overlap.errors(at)[view]).sum::<f32>());
    let Plane { width, height, stride, .. } = overlap.is_shared;
    let mut costs = unmoved;
    for view in 0..2 {
        for down in -(reach as isize)..=reach as isize {
            for left in (-(reach as isize)..=reach as isize).step_by(LANES) {
                // Each lane tries one move to the side.
                let (mut own, mut other, mut count) =
                    (splat(simd, 0.0), splat(simd, 0.0), splat(simd, 0.0));
                for &at in differing {
                    let (x, y) = ((at % stride) as isize + left, (at / stride) as isize + down);
                    let Ok(to) = usize::try_from(y * stride as isize + x) else { continue };
                    if y < height as isize {
                        let columns = ramp(simd) + x as f32;
                        let counts = load(simd, &overlap.is_shared.values, to)
                            * ones(columns.simd_ge(0.0) & columns.simd_lt(width as f32));
                        let (seen, [luma, red, yellow]) =
                            (colours(simd, overlap.scene, to), colour(overlap.views[view], at));
                        own =
                            gaps(seen, [splat(simd, luma), splat(simd, red), splat(simd, yellow)])
                                .mul_add(counts, own);
                        other = gaps(seen, colours(simd, overlap.views[1 - view], to))
                            .mul_add(counts, other);
                        count += counts;
                    }
                }
                let is_whole = count.simd_gt(0.8 * differing.len() as f32)
                    & (ramp(simd) + left as f32).simd_le(reach as f32);
                let is_shown = is_whole
                    & own.simd_lt(CLEARLY_NEARER * contrast)
                    & own.simd_lt(other * CLEARLY_NEARER);
                let cost = own - other + (unmoved[1 - view] + MOVE_COST * contrast);
                costs[view] =
                    costs[view].min(is_shown.select(cost, splat(simd, f32::MAX)).reduce_min());
            }
        }
    }
    (0..2).find(|&view| {
        costs[view] < unmoved[view] && costs[view] + MOVE_COST * contrast < costs[1 - view]
    })
}
