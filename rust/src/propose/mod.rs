//! Proposing poses: the seeds that the later stages refine.
//!
//! Windows of the scene are matched to learned ones ([`matches`]), each match votes for the pose that
//! it implies ([`votes`]), and the votes' [`modes`] are the seeds. Views that are too plain for
//! windows are also sought by their colour's [`regions`], and the caller may add poses of its own.

pub mod matches;
mod modes;
pub mod regions;
pub mod votes;

use crate::base::error::Result;
use crate::geometry::{Place, Transform, length};
use crate::image::bytes::ByteImage;
use crate::model::UNITS_ACROSS;
use crate::model::silhouette::Silhouette;
use crate::search::{Hypothesis, Search, prior};
use crate::verify::colour;

parameters! {
    Parameters {
        matches: matches::Parameters = Default::default(),
        votes: votes::Parameters = Default::default(),
        /// Log odds that each doubling of its votes adds to a mode.
        odds_per_doubling: f32 = 1.0,
        /// Whether regions are sought for plain views.
        regions: bool = true,
        /// The log odds of a pose from a region or from the caller.
        cue_odds: f32 = -1.0,
    }
}

#[derive(Default)]
pub struct Seeds {
    pub of_windows: Vec<Hypothesis>,
    /// These are often exact, so they are kept apart from the windows' rough poses.
    pub of_cues: Vec<Hypothesis>,
    /// How many windows the scene had, which measures how much there is to see in it.
    pub windows: usize,
}

/// With a `focus`, only the windows within those places are used, and no cue.
pub fn propose(search: &Search, parameters: &Parameters, focus: &[Place]) -> Result<Seeds> {
    let (votes, windows) =
        matches::gather_votes(search, &parameters.matches, &parameters.votes, focus)?;
    let mut poses = search.query.proposals.clone();
    if search.query.regions && parameters.regions && focus.is_empty() {
        poses.extend(from_regions(search)?);
    }
    let cued = poses.into_iter().filter_map(|(row, pose)| cued(search, parameters, row, pose));
    let seeds = |votes: &[Hypothesis]| {
        let mut modes = modes::modes(votes);
        for mode in &mut modes {
            mode.score += parameters.odds_per_doubling * (mode.votes as f32).log2()
                + prior(search, mode.pose.scale());
        }
        modes
    };
    let mut of_cues = seeds(&cued.collect::<Vec<_>>());
    for seed in &mut of_cues {
        seed.score += colour::log_odds(search.pixels, search.look(seed), &seed.pose);
    }
    Ok(Seeds { of_windows: seeds(&votes), of_cues, windows })
}

fn cued(
    search: &Search,
    parameters: &Parameters,
    row: u32,
    scene_from_view: Transform,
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
        score: parameters.cue_odds,
        votes: 1,
    })
}

/// The wanted plain rows that regions suggest, each with the transform from its view to the scene.
fn from_regions(search: &Search) -> Result<Vec<(u32, Transform)>> {
    let Search { gallery, query, .. } = search;
    let wanted = gallery.plain.iter().filter(|&&row| query.wants(gallery.view(row).object));
    let mut plain: Vec<(&Silhouette, u32)> =
        wanted.filter_map(|&row| Some((gallery.view(row).look.silhouette()?, row))).collect();
    if plain.is_empty() {
        return Ok(Vec::new());
    }
    let sizes = plain.iter().map(|&(_, row)| UNITS_ACROSS * gallery.view(row).look.shape.unit);
    let sizes = query.scale.map_or((0.0, f32::INFINITY), |(least, most)| {
        // A thin view has fewer units across its area than a compact one.
        (0.5 * least * sizes.clone().fold(f32::MAX, f32::min), most * sizes.fold(0.0, f32::max))
    });
    let limits = regions::Limits::new(sizes, query.angle.unwrap_or((-180.0, 180.0)));
    plain.sort_by_key(|(silhouette, _)| silhouette.key);
    let users: Vec<_> = plain.chunk_by(|a, b| a.0.key == b.0.key).collect();
    let silhouettes: Vec<_> = users.iter().map(|users| users[0].0).collect();
    let found =
        regions::propose(ByteImage::new(search.pixels), &silhouettes, limits, search.control)?;
    let poses = found.iter().flat_map(|proposal| {
        users[proposal.silhouette].iter().map(|&(_, row)| {
            (row, proposal.pose.transform() * gallery.view(row).look.portrait_from_view())
        })
    });
    Ok(poses.collect())
}
