//! Proposing poses: the seeds that the later stages refine.
//!
//! Windows of the scene are matched to learned ones ([`matches`]), each match votes for the pose that
//! it implies ([`votes`]), and the votes' [`modes`] are the seeds. Views that are too plain for
//! windows are also sought by their colour's [`regions`], flat ones by a [`scan`] of the whole
//! picture, and the caller may add poses of its own.

pub mod matches;
mod modes;
mod plain;
pub mod regions;
pub mod scan;
pub mod sheets;
pub mod votes;

use rustc_hash::FxHashMap;

use crate::base::error::Result;
use crate::geometry::{Nearness, Place, Places, Transform, length};
use crate::search::{Hypothesis, Search};
use scan::scan;

parameters! {
    Parameters {
        matches: matches::Parameters = Default::default(),
        votes: votes::Parameters = Default::default(),
        /// Log odds that each doubling of its votes adds to a mode.
        odds_per_doubling: f32 = 1.0,
        /// Log odds that each doubling of its size adds, twice at most: a picture has few places for
        /// a large instance, and so few chances of a false one.
        odds_per_octave: f32 = 0.85,
        scan: scan::Parameters = Default::default(),
        /// Whether flat views are scanned for upright at their own size.
        upright: bool = true,
        /// Instances with these log odds are scanned for all over the picture, at so many poses at most.
        min_repeated: f32 = 1.0,
        max_repeats: usize = 48,
        /// An object from a turntable has so many views that two instances seldom show the same one. It
        /// is scanned for only if this many instances of it have been found.
        min_instances: usize = 2,
        /// Whether pages are sought by their sides.
        sheets: bool = true,
        /// Whether regions are sought for plain views.
        regions: bool = true,
        /// A pose from the caller or from a region has the log odds `cue_odds + odds_per_fit * (fit - 1)`.
        cue_odds: f32 = 1.0,
 odds_per_fit: f32 = 4.0,
    }
}

impl Parameters {
    /// With the greatest density of windows cut to this `share`, but not below 1.
    pub fn thinned(&self, share: f32) -> Self {
        let mut thinned = self.clone();
        thinned.matches.max_density = (share * self.matches.max_density).max(1.0);
        thinned
    }

    /// With the thresholds of the votes lower by some log odds.
    pub fn lenient(&self, odds: f32) -> Self {
        let mut lowered = self.clone();
        lowered.votes.min_glanced -= odds;
        lowered.votes.min_probed -= odds;
        lowered
    }
}

#[derive(Default)]
pub struct Seeds {
    pub of_windows: Vec<Hypothesis>,
    /// These are often exact, so they are kept apart from the windows' rough poses.
    pub of_cues: Vec<Hypothesis>,
    /// These are so exact already that coarse alignment could only harm them.
    pub fitted: Vec<Hypothesis>,
    /// These have been verified before, so their copies need not be.
    pub known: Vec<Hypothesis>,
    /// How many windows the scene had, which measures how much there is to see in it.
    pub windows: usize,
}

/// With a `focus`, only the windows within those places are used, and no cue.
pub fn propose(search: &Search, parameters: &Parameters, focus: &[Place]) -> Result<Seeds> {
    let of_windows = || {
        let (votes, windows) =
            matches::gather_votes(search, &parameters.matches, &parameters.votes, focus)?;
        Ok((seeds_of(parameters, &votes), windows))
    };
    // The cues have steps that only one thread can take, and the windows keep the others busy.
    let (seeds, of_windows): (_, Result<_>) =
        rayon::join(|| seeds_of_cues(search, parameters, focus.is_empty()), of_windows);
    let (of_windows, windows) = of_windows?;
    Ok(Seeds { of_windows, windows, ..seeds? })
}

/// The caller's poses and, in a search of the `whole` picture, those of regions, sheets and scans.
fn seeds_of_cues(search: &Search, parameters: &Parameters, whole: bool) -> Result<Seeds> {
    let mut poses =
        Vec::from_iter(search.query.proposals.iter().map(|&(row, pose)| (row, pose, 1.0)));
    if search.query.regions && parameters.regions && whole {
        poses.extend(plain::from_regions(search)?);
    }
    let cued =
        poses.into_iter().filter_map(|(row, pose, fit)| cued(search, parameters, row, pose, fit));
    let mut of_cues = seeds_of(parameters, &cued.collect::<Vec<_>>());
    let whole = whole && search.query.uses_windows();
    let fitted = if parameters.sheets && whole { sheets::sheets(search) } else { Vec::new() };
    if parameters.upright && whole {
        of_cues.extend(scan(search, &parameters.scan, &upright(search))?);
    }
    Ok(Seeds { of_cues, fitted, ..Seeds::default() })
}

/// The modes of the votes, scored.
pub fn seeds_of(parameters: &Parameters, votes: &[Hypothesis]) -> Vec<Hypothesis> {
    let mut modes = modes::modes(votes);
    for mode in &mut modes {
        mode.score += parameters.odds_per_doubling * (mode.votes as f32).log2()
            + parameters.odds_per_octave * mode.pose.scale().log2().min(2.0);
    }
    modes
}

/// Every wanted flat view at its own size and upright, or as near to that as the query allows.
pub fn upright(search: &Search) -> Vec<Hypothesis> {
    let Search { gallery, query, .. } = search;
    let middle = [search.pixels.width, search.pixels.height].map(|side| side as f32 / 2.0);
    let poses = search.wanted_flat_rows().map(|row| {
        let view = gallery.view(row);
        let scale = query.scale_on_plane(gallery, row, middle).unwrap_or(1.0);
        let pose = Transform::scale_then_shift(scale * view.look.shape.unit, middle);
        Hypothesis {
            view: row,
            object: view.object,
            pose: Transform::affine(
                query.freedom(gallery, row, &pose).impose(pose).linear(),
                [0.0; 2],
            ),
            score: 0.0,
            votes: 1,
        }
    });
    poses.collect()
}

/// Seeds for more instances that lie as the `found` ones do, which come best first.
pub fn repeats<'a>(
    search: &Search,
    parameters: &Parameters,
    found: impl Iterator<Item = &'a Hypothesis>,
) -> Result<Seeds> {
    let (mut patterns, mut known) = (Vec::<Hypothesis>::new(), Places::new(Nearness::RIVALS));
    let scanned = if parameters.upright { upright(search) } else { Vec::new() };
    let found = Vec::from_iter(found.filter(|instance| instance.score >= parameters.min_repeated));
    let mut counts = FxHashMap::<u32, usize>::default();
    found.iter().for_each(|instance| *counts.entry(instance.object).or_default() += 1);
    for instance in found {
        known.insert(instance.place(), ());
        if search.gallery.view(instance.view).has_azimuth()
            && counts[&instance.object] < parameters.min_instances
        {
            continue;
        }
        let pattern =
            Hypothesis { pose: Transform::affine(instance.pose.linear(), [0.0; 2]), ..*instance };
        if patterns.len() < parameters.max_repeats
            && search.query.wants(pattern.object)
            && !patterns.iter().chain(&scanned).any(|other| other.is_copy_of(&pattern))
        {
            patterns.push(pattern);
        }
    }
    let mut of_cues = if search.query.uses_windows() {
        scan(search, &parameters.scan, &patterns)?
    } else {
        Vec::new()
    };
    of_cues.retain(|seed| known.near(seed.place()).next().is_none());
    Ok(Seeds { of_cues, ..Seeds::default() })
}

/// A pose from the caller or from a region as a vote, if it is sane and the query wants it.
fn cued(
    search: &Search,
    parameters: &Parameters,
    row: u32,
    scene_from_view: Transform,
    fit: f32,
) -> Option<Hypothesis> {
    let view = search.gallery.view(row);
    let pose = scene_from_view * view.look.shape.view_from_units();
    let pose = Transform(pose.0 / pose.0.m33);
    let is_sane = (1e-2..1e4).contains(&pose.scale()) && length(pose.centre()) < 1e7;
    let is_wanted = search.query.wants(view.object)
        && search.query.admits(search.gallery, row, &pose, parameters.votes.slack);
    (is_sane && is_wanted).then_some(Hypothesis {
        view: row,
        object: view.object,
        pose,
        score: parameters.cue_odds + parameters.odds_per_fit * (fit - 1.0),
        votes: 1,
    })
}
