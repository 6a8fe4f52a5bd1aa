//! From an instance in one frame to its detection, in the light of its track.

use super::instance::Track;
use super::names::{self, Names};
use crate::base::error::Result;
use crate::refine::compare::{GUESSED, score};
use crate::refine::verification::verify;
use crate::refine::{Verified, each};
use crate::search::classifier::log_odds;
use crate::search::{Detection, Hypothesis, Query, Search};
use crate::select::identify::{self, identify_all};
use crate::select::locate::Located;
use crate::select::report::{report, report_with};
use crate::select::suppress::Instance;
use crate::verify::support::Support;

parameters! {
    Parameters {
        /// A settled name is checked against its look-alikes once in so many sightings.
        recheck: u64 = 12,
        /// Its similarity, which takes as long as following it, is measured once in so many, and
        /// whenever its visible share has changed by this much.
        remeasure: u64 = 6,
        same_visible: f32 = 0.08,
        /// A reading counts in full from this visible share and these log odds.
        clear_visible: f32 = 0.75,
        clear_odds: f32 = 4.0,
    }
}

impl Parameters {
    /// Whether a track was just seen under a settled name, which is not due to be checked.
    pub fn is_known(&self, naming: &names::Parameters, track: &Track) -> bool {
        track.unseen == 0 && !is_due(track, self.recheck) && track.names.is_settled(naming)
    }
}

/// Tracks take turns, so that no frame has all of the work.
fn is_due(track: &Track, period: u64) -> bool {
    (track.sightings + track.id.unwrap_or(0)).is_multiple_of(period)
}

/// What a frame adds to a track, beside its detection.
#[derive(Default)]
pub struct Sighting {
    pub track: Option<usize>,
    /// The track's evidence with this frame's reading, if that has been added.
    pub names: Option<Names>,
    pub support: Option<Support>,
    /// Whether its pose is only a rough one, as the second look's is.
    pub is_rough: bool,
}

impl Sighting {
    pub fn rough() -> Self {
        Self { is_rough: true, ..Self::default() }
    }
}

/// The names with the reading of one more detection.
pub fn with_reading(
    (parameters, naming): (&Parameters, &names::Parameters),
    gallery: &crate::model::Gallery,
    mut names: Names,
    found: &Detection,
) -> Names {
    /// What even the poorest reading counts for.
    const MIN_WEIGHT: f32 = 0.05;
    let rows = [found.view].into_iter().chain(found.look_alikes.iter().copied());
    let named = Vec::from_iter(rows.map(|row| (gallery.view(row).object, row)));
    let weight = (found.visible / parameters.clear_visible).min(1.0).powi(6)
        * (log_odds(found.score) / parameters.clear_odds).clamp(0.0, 1.0);
    names.read(naming, &named, weight.max(MIN_WEIGHT));
    names
}

/// Of the poses that its symmetry makes equal, gives a detection the one that continues its track.
pub fn turn_as(search: &Search, track: &Track, found: &mut Detection) {
    let pose = track.continued(search.gallery, search.query, found.view, found.pose);
    if pose != found.pose {
        let turned = |rigid| {
            Located { pose: found.pose, rigid, size: 1.0 }.turned(
                search,
                found.view,
                found.pose.inverse() * pose,
            )
        };
        found.rigid = found.rigid.map(|rigid| turned(rigid).map_or(rigid, |located| located.rigid));
        found.pose = pose;
    }
}

/// The detection under the name that the frames so far favour, and those names.
pub fn detection(
    search: &Search,
    (parameters, naming, identifying): (&Parameters, &names::Parameters, &identify::Parameters),
    instance: Instance,
    track: Option<&Track>,
) -> Result<Option<(Detection, Names)>> {
    let (gallery, odds) = (search.gallery, instance.score);
    let held = track.and_then(|track| track.output.fit).filter(|_| search.query.fit.is_none());
    let query = &Query { fit: held.or(search.query.fit), ..search.query.clone() };
    let search = &Search { query, ..*search };
    let reported =
        |best: Verified| Some(vectorised!(simd => report(simd, search, best, odds, Vec::new()))?.1);
    let (names, best) =
        (track.map(|track| track.names.clone()).unwrap_or_default(), instance.best.clone());
    let is_known = track.is_some_and(|track| {
        let (own, seen) = (gallery.view(track.row), gallery.view(best.hypothesis.view));
        (own.object, own.variant) == (seen.object, seen.variant)
            && parameters.is_known(naming, track)
    });
    if is_known {
        let is_recent = |track: &&Track| {
            query.min_similarity == 0.0
                && !is_due(track, parameters.remeasure)
                && (best.support.in_sight() - track.similarity.1).abs() < parameters.same_visible
        };
        let known = track.filter(is_recent).map(|track| track.similarity.0);
        let found = vectorised!(simd => report_with(simd, search, best, odds, Vec::new(), known));
        return Ok(found.map(|(_, found)| (found, names)));
    }
    let Some(found) = identify_all(search, identifying, vec![instance])?.pop() else {
        return Ok(None);
    };
    let names = with_reading((parameters, naming), gallery, names, &found);
    let other = names
        .best()
        .filter(|&(object, _)| object != gallery.view(found.view).object && search.reports(object));
    let Some((object, row)) = other else { return Ok(Some((found, names))) };
    if best.hypothesis.object == object {
        return Ok(Some((reported(best).unwrap_or(found), names)));
    }
    // This frame alone would give another name, so the instance is fitted again under its own.
    let is_named = found.look_alikes.contains(&row);
    let row = track
        .map(|track| track.row)
        .filter(|&own| !is_named && gallery.view(own).object == object)
        .unwrap_or(row);
    let guess: Hypothesis = best.hypothesis.as_view(gallery, row);
    let own = each(search.control, [guess].into_iter(), 1, |overlay, guess| {
        let (aligned, _) = vectorised!(simd => score(simd, search, overlay, guess, GUESSED))?;
        let own = vectorised!(simd => verify(simd, search, overlay, &aligned))?;
        let is_twin = gallery.are_twins(row, best.hypothesis.view);
        let viewpoint = if is_twin { best.viewpoint } else { own.viewpoint };
        (own.hypothesis.score > log_odds(query.min_score))
            .then(|| reported(Verified { viewpoint, ..own }))?
    })?;
    Ok(Some((own.into_iter().next().unwrap_or(found), names)))
}
