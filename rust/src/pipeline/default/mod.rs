//! The default preset.
//!
//! [`learn`] turns a view into windows, and [`index`] keeps them in kd-trees. A search is a cascade
//! in which each stage is dearer, and sees fewer hypotheses, than the one before: [`propose`]
//! matches windows, [`vote`] probes the matches, [`refine`] aligns and compares, [`verify`] scores,
//! and [`winners`] settles which of several hypotheses for one place stands. [`decide`] names it,
//! and [`polish`] gives its pose.

mod climb;
mod decide;
mod explore;
mod narrowed;
mod polish;
mod prior;
mod propose;
mod refine;
mod trace;
mod verify;
mod vote;
mod winners;

use crate::windows::index;
pub use index::Index;

use super::{Outcome, Query, Scene};
use crate::base::error::Result;
use crate::base::threads::Control;
use crate::cluster::votes::leaders;
use crate::geometry::Point;
use crate::image::Pixels;
use crate::model::{Gallery, UNITS_ACROSS};
use crate::pose::Hypothesis;
use crate::pose::shortlist::{Limits, shortlist};
use trace::Trace;
use verify::Verified;

/// Log odds that each doubling of its votes adds to a hypothesis.
const ODDS_PER_DOUBLING: f32 = 1.0;
/// Log odds by which the stages' thresholds fall as the logarithm of the effort rises.
const ODDS_PER_EFFORT: f32 = 5.0;
/// The picture that the stages' totals are stated for has this many windows.
const USUAL_WINDOWS: f32 = 15_000.0;

/// However few its windows, a picture gets this share of the totals.
const MIN_ROOM: f32 = 0.4;
/// Instances are large when a picture has room for fewer than this many.
const FEW_PLACES: f32 = 35.0;

/// What goes on to each stage. Wider limits cost time and find next to nothing more.
const TO_ALIGN: Limits =
    Limits { least_score: -20.0, margin: 6.0, per_place: 10, per_object: 3, total: 400, growth: 4 };
const TO_COMPARE: Limits =
    Limits { least_score: -6.5, margin: 3.5, per_place: 4, per_object: 2, total: 45, growth: 3 };
const TO_VERIFY: Limits =
    Limits { least_score: -4.2, margin: 1.5, per_place: 3, per_object: 2, total: 13, growth: 1 };

/// What every stage of one search reads.
struct Search<'a> {
    gallery: &'a Gallery,
    index: &'a index::Ready,
    pixels: &'a Pixels<'a>,
    scene: &'a Scene,
    query: &'a Query,
    effort: f32,
    /// Scene pixels per unit from which an instance is large.
    large: f32,
    /// Circles in the scene, outside which no window is used. Empty for the whole picture.
    focus: &'a [(Point, f32)],
    control: &'a Control,
    trace: Trace<'a>,
}

pub fn detect(
    gallery: &Gallery,
    index: &Index,
    effort: f32,
    pixels: &Pixels,
    query: &Query,
    control: &Control,
) -> Result<Outcome> {
    let (index, scene) =
        (&*index.ready(gallery, control)?, &Scene::new(pixels, &query.levels, control)?);
    let large = ((pixels.width * pixels.height) as f32 / FEW_PLACES).sqrt() / UNITS_ACROSS;
    let trace = Trace::new(gallery, query.trace);
    let search =
        Search { gallery, index, pixels, scene, query, effort, large, focus: &[], control, trace };
    let winners = search.winners(search.cascade()?)?;
    let detections = search.decide(search.cross_examine(winners)?)?;
    Ok(Outcome { detections, stages: search.trace.finish() })
}

impl Search<'_> {
    fn cascade(&self) -> Result<Vec<Verified>> {
        let (votes, windows) = self.propose()?;
        // Another cue's pose is often exact, and must not be merged into a window's rough one.
        let clusters = clustered(&votes, |leader| self.prior_at(leader.pose.scale()));
        let proposals: Vec<_> = self.outside_proposals().collect();
        let proposed = clustered(&proposals, |leader| self.prior(leader.view, &leader.pose));
        let room = self.effort * (windows as f32 / USUAL_WINDOWS).max(MIN_ROOM);
        let keep = |hypotheses, limits: Limits| {
            let (per_place, total) = (
                (limits.per_place as f32 * self.effort).ceil() as usize,
                (limits.total as f32 * room) as usize,
            );
            shortlist(
                hypotheses,
                Limits {
                    least_score: limits.least_score - ODDS_PER_EFFORT * self.effort.ln(),
                    margin: limits.margin * self.effort,
                    per_place,
                    total,
                    ..limits
                },
                self.large,
            )
        };
        let mut listed = Vec::new();
        let clusters = keep(clusters, TO_ALIGN).chain(keep(proposed, TO_ALIGN));
        let aligned = self.align_coarsely(clusters.inspect(|&cluster| listed.push(cluster)))?;
        self.trace.list("clusters", &listed);
        let compared = self.compare(keep(aligned, TO_COMPARE))?;
        self.verify(keep(compared, TO_VERIFY))
    }
}

/// The leaders among the votes, each credited with its votes and its prior.
fn clustered(votes: &[Hypothesis], prior: impl Fn(&Hypothesis) -> f32) -> Vec<Hypothesis> {
    let mut clusters = leaders(votes);
    for leader in &mut clusters {
        leader.score += ODDS_PER_DOUBLING * (leader.votes as f32).log2() + prior(leader);
    }
    clusters
}
