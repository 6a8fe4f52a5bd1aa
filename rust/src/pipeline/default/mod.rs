//! The default preset.
//!
//! [`learn`] turns a view into windows, and [`index`] keeps them in kd-trees. A search is a cascade
//! in which each stage is dearer, and sees fewer hypotheses, than the one before: [`propose`]
//! matches and probes windows, [`refine`] aligns and compares, and [`winners`] settles which of
//! several hypotheses for one place stands. [`decide`] names it, and [`polish`] gives its pose.

mod climb;
mod decide;
mod explore;
mod index;
mod learn;
mod polish;
mod prior;
mod propose;
mod refine;
mod trace;
mod winners;

pub use index::Index;

use super::{Outcome, Query, Scene};
use crate::cluster::votes::leaders;
use crate::error::Result;
use crate::gallery::Gallery;
use crate::picture::Pixels;
use crate::pose::Hypothesis;
use crate::pose::shortlist::{Limits, shortlist};
use crate::threads::Control;
use trace::Trace;

/// Log odds that each doubling of its votes adds to a hypothesis.
const ODDS_PER_DOUBLING: f32 = 1.0;
/// The picture that the stages' totals are stated for has this many windows.
const USUAL_WINDOWS: f32 = 15_000.0;

/// Instances are large when a picture has room for fewer than this many.
const ROOMY_PLACES: f32 = 35.0;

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
    let mut t = std::time::Instant::now();
    let mut lap = |n: &str, c: usize| {
        if tune!("LAP", 0.0) > 0.0 {
            eprint!("{n} {:.2} ({c})  ", t.elapsed().as_secs_f32() * 1e3);
            t = std::time::Instant::now();
        }
    }; //TUNE
    let (index, scene) =
        (&*index.ready(gallery, control)?, &Scene::new(pixels, &query.levels, control)?);
    let roomy_from = ((pixels.width * pixels.height) as f32 / ROOMY_PLACES).sqrt()
        / crate::gallery::UNITS_ACROSS;
    let search = Search {
        gallery,
        index,
        pixels,
        scene,
        query,
        effort,
        large: roomy_from,
        control,
        trace: Trace::new(gallery, query.trace),
    };
    lap("scene", 0); //TUNE
    let (mut votes, windows) = search.propose()?;
    lap("propose", windows); //TUNE
    votes.extend(search.outside_proposals());
    let mut hypotheses = leaders(&votes);
    for hypothesis in &mut hypotheses {
        hypothesis.score += tune!("DOUBLING", ODDS_PER_DOUBLING) * (hypothesis.votes as f32).log2()
            + search.prior(hypothesis.view, &hypothesis.pose);
    }
    let room = effort * (windows as f32 / USUAL_WINDOWS).max(0.4);
    let keep = |hypotheses: Vec<Hypothesis>, limits: Limits| {
        let (per_place, total) = (
            (limits.per_place as f32 * effort).ceil() as usize,
            (limits.total as f32 * room) as usize,
        );
        shortlist(
            hypotheses,
            &Limits { least_score: limits.least_score - effort.ln(), per_place, total, ..limits },
        )
    };
    let clusters = keep(
        hypotheses,
        Limits {
            least_score: tune!("TC", -20.0),
            roomy_from,
            margin: tune!("M1", 8.0),
            per_place: tune!("P1", 10.0) as usize,
            per_object: tune!("O1", 4.0) as usize,
            total: tune!("N1", 700.0) as usize,
        },
    );
    search.trace.list("clusters", &clusters);
    lap("cluster", votes.len()); //TUNE
    let n = clusters.len(); //TUNE
    let aligned = keep(
        search.align_coarsely(clusters)?,
        Limits {
            least_score: tune!("T2", -7.0),
            roomy_from,
            margin: tune!("M2", 5.0),
            per_place: tune!("P2", 4.0) as usize,
            per_object: tune!("O2", 3.0) as usize,
            total: tune!("N2", 100.0) as usize,
        },
    );
    lap("coarse", n); //TUNE
    let n = aligned.len(); //TUNE
    let compared = keep(
        search.compare(aligned)?,
        Limits {
            least_score: tune!("T3", -5.0),
            roomy_from,
            margin: tune!("M3", 2.5),
            per_place: tune!("P3", 3.0) as usize,
            per_object: tune!("O3", 2.0) as usize,
            total: tune!("N3", 30.0) as usize,
        },
    );
    lap("compare", n); //TUNE
    let n = compared.len(); //TUNE
    let verified = search.verify(compared)?;
    lap("verify", n); //TUNE
    let detections = search.decide(verified)?;
    lap("decide", detections.len());
    if tune!("LAP", 0.0) > 0.0 {
        eprintln!();
    } //TUNE
    Ok(Outcome { detections, stages: search.trace.finish() })
}
