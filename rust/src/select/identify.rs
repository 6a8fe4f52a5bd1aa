//! From instances to detections: each under the right name, with its look-alikes.
//!
//! The objects that look most like an instance are verified in its place, and join those that it beat
//! in suppression. Each is disambiguated against the best so far. A rival takes over if the pixels
//! favour it or, where they favour neither, if it has the higher score. One that no visible pixel tells
//! apart, and that scores about as well, is listed as a look-alike.

use super::copy::by_copy;
use super::face::choose_face;
use super::narrowed::is_in_range;
use super::report::report;
use super::size::by_size;
use super::suppress::Instance;
use crate::base::error::Result;
use crate::refine::compare::{GUESSED, score};
use crate::refine::verification::verify;
use crate::refine::{Verified, each};
use crate::search::{Detection, Hypothesis, Search};
use crate::verify::blocks::Overlay;
use crate::verify::colour::{USUAL_STOPS, stops_apart};
use crate::verify::disambiguation::{Verdict, disambiguate};

parameters! {
    Parameters {
        /// How many of the objects that look most like an instance are tried in its place.
        rivals: usize = 4,
        /// A rival further behind than these log odds needs no closer look.
        within_reach: f32 = 5.0,
        /// The same, between views that differ only in a detail.
        twins_reach: f32 = 20.0,
        /// Whether a true copy wins over a view of which the instance is none.
        by_copy: bool = true,
        /// Whether lightness decides between equals.
        by_lightness: bool = true,
        /// How the other face of a part is rotated to fit.
        other_face: crate::refine::rivals::Parameters = Default::default(),
    }
}

pub fn identify_all(
    search: &Search,
    parameters: &Parameters,
    instances: Vec<Instance>,
) -> Result<Vec<Detection>> {
    let mut detections = each(search.control, instances.iter(), 1, |overlay, instance| {
        identify(search, parameters, overlay, instance)
    })?;
    detections.sort_by(|a, b| b.0.score.total_cmp(&a.0.score));
    search.trace.list("detections", detections.iter().map(|(hypothesis, _)| hypothesis));
    Ok(detections.into_iter().map(|(_, detection)| detection).collect())
}

/// A black part and a white one of the same shape differ only by a gain, which every comparison
/// ignores. Between such equals, the exposure decides, if it clearly suits some and not others.
fn tell_by_lightness<'v>(
    search: &Search,
    parameters: &Parameters,
    best: &mut &'v Verified,
    alike: &mut Vec<&'v Verified>,
) {
    if alike.is_empty() || !parameters.by_lightness {
        return;
    }
    let stops_off = |verified: &Verified| {
        let (shape, pose) = (&search.look(&verified.hypothesis).shape, verified.hypothesis.pose);
        stops_apart(search.pixels.lightness(shape.samples.places(pose)), shape.lightness)
    };
    let least = alike.iter().map(|rival| stops_off(rival)).fold(stops_off(best), f32::min);
    if least < USUAL_STOPS {
        alike.insert(0, best);
        alike.retain(|equal| stops_off(equal) < least + USUAL_STOPS);
        *best = alike.remove(0);
    }
}

/// Tries other objects in an instance's place, unwanted ones too, and reports whichever stands.
fn identify(
    search: &Search,
    parameters: &Parameters,
    overlay: &mut Overlay,
    instance: &Instance,
) -> Option<(Hypothesis, Detection)> {
    let first = &instance.best.hypothesis;
    let floor = (first.score - parameters.within_reach).clamp(-2.0, 0.0);
    let rivals = search.gallery.rivals(first.view, parameters.rivals, search.scene.in_colour).into_iter().filter_map(|row| {
            if !search.competes(row) {
                return None;
            }
            let (rival, _) =
                vectorised!(simd => score(simd, search, overlay, &first.as_view(search.gallery, row), GUESSED)).filter(|(rival, _)| rival.score > floor - 1.0)?;
            let [current, other] = [first.view, row].map(|row| search.gallery.view(row).viewpoint);
            let between = |axis: usize| {
                Some(instance.best.viewpoint[axis] - current[axis])
                    .filter(|gap| gap.is_finite())
                    .unwrap_or(0.0)
            };
            let viewpoint = [(other[0] + between(0)).rem_euclid(360.0), other[1] + between(1)];
            Some(Verified { viewpoint, ..vectorised!(simd => verify(simd, search, overlay, &rival))? })
        });
    let rivals: Vec<Verified> = rivals.collect();
    let (mut best, mut alike, mut tried) = (&instance.best, Vec::new(), vec![first.object]);
    for rival in
        rivals.iter().chain(&instance.beaten).filter(|rival| rival.hypothesis.score > floor)
    {
        let (current, other) = (&best.hypothesis, &rival.hypothesis);
        let lead = current.score - other.score;
        // A marking that has drifted costs its own view more than it costs a twin without one.
        let twins = search.gallery.are_twins(current.view, other.view);
        let reach = if twins { parameters.twins_reach } else { parameters.within_reach };
        if tried.contains(&other.object) || (lead > reach && other.score < 0.0) {
            continue;
        }
        tried.push(other.object);
        let is_admitted = vectorised!(simd => is_in_range(simd, search, overlay, other));
        let pair = [(search.look(current), &current.pose), (search.look(other), &other.pose)];
        let verdict = vectorised!(simd => disambiguate(simd, search, pair));
        let verdict =
            if parameters.by_copy { by_copy(search, [best, rival], verdict) } else { verdict };
        match if is_admitted { by_size(search, [best, rival], verdict) } else { verdict } {
            // The ranges tell apart what the pixels do not, such as twins of two sizes.
            Verdict::Second if !is_admitted => return None,
            _ if !is_admitted => {}
            Verdict::First if lead > -reach => {}
            Verdict::Alike if lead.abs() < parameters.within_reach => alike.push(rival),
            Verdict::Unclear | Verdict::Alike if lead >= 0.0 => {}
            _ => (best, alike) = (rival, Vec::new()),
        }
    }
    tell_by_lightness(search, parameters, &mut best, &mut alike);
    // If the best is not wanted, a look-alike that is wanted takes its place.
    if !search.reports(best.hypothesis.object) {
        let wanted = alike.iter().position(|rival| search.reports(rival.hypothesis.object))?;
        std::mem::swap(&mut best, &mut alike[wanted]);
    }
    let score = instance.score + (best.hypothesis.score - first.score).max(0.0);
    let look_alikes = alike.iter().map(|rival| rival.hypothesis.view).collect();
    let best =
        vectorised!(simd => choose_face(simd, search, &parameters.other_face, overlay, best))?;
    vectorised!(simd => report(simd, search, best, score, look_alikes))
}
