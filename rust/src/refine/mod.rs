//! Refining seeds into verified hypotheses.
//!
//! Each stage is dearer than the one before, and [`prune`] lets fewer hypotheses through to it:
//! [`coarse`] aligns the smallest template, [`compare`] lays the scene over the base template, and
//! [`verification`] finds the best pose and view, and gives the score.

pub mod coarse;
pub mod compare;
mod multi_start;
mod parallel;
pub mod prune;
pub mod rivals;
pub mod verification;
mod view_search;

pub use parallel::each;
pub use verification::Verified;
pub use view_search::Toward;

use crate::base::error::Result;
use crate::geometry::{Nearness, Places};
use crate::propose::Seeds;
use crate::search::{Hypothesis, Search};
use prune::{Limits, prune};

parameters! {
    Parameters {
        /// What goes on to each stage. Wider limits cost time, and help mostly among many twins.
        to_align: Limits = Limits { min_score: -20.0, margin: 6.0, per_place: 10, per_object: 3, total: 400, growth: 4 },
        to_compare: Limits = Limits { min_score: -6.5, margin: 3.5, per_place: 4, per_object: 2, total: 90, growth: 3 },
        to_verify: Limits = Limits { min_score: -3.0, margin: 1.2, per_place: 2, per_object: 2, total: 9, growth: 1 },
        /// Comparison goes on beyond its total while most of the last so many hypotheses come out likely.
        yield_window: usize = 8,
        /// From these log odds after comparison, an object with dense views is verified only once in
        /// its place. The view search would take a second hypothesis to the same view.
        sure: f32 = 4.0,
        prune: prune::Parameters = Default::default(),
        verification: verification::Parameters = Default::default(),
    }
}

impl Parameters {
    /// With a share of the doubtful hypotheses that are aligned and compared.
    pub fn thinned(&self, share: f32) -> Self {
        let mut thinned = self.clone();
        for limits in [&mut thinned.to_align, &mut thinned.to_compare] {
            limits.total = (limits.total as f32 * share) as usize;
        }
        thinned
    }
}

/// What each stage scored.
pub struct Refined {
    pub aligned: Vec<Hypothesis>,
    pub compared: Vec<Hypothesis>,
    pub verified: Vec<Verified>,
}

/// Seeds may come from anywhere: windows, cues, or the poses of an earlier frame.
pub fn refine(search: &Search, parameters: &Parameters, seeds: Seeds) -> Result<Refined> {
    let Parameters { to_align, to_compare, to_verify, .. } = parameters;
    let pruned = |hypotheses, limits: &Limits| {
        let limits = limits.scaled(&parameters.prune, search.effort, seeds.windows);
        prune(hypotheses, limits)
    };
    // The clusters are known only once alignment has drawn them all, but their table comes first.
    let mut listed = Vec::new();
    search.trace.list("clusters", &listed);
    let clusters = pruned(seeds.of_windows, to_align).chain(pruned(seeds.of_cues, to_align));
    let aligned = coarse::align_all(search, clusters.inspect(|&cluster| listed.push(cluster)))?;
    search.trace.list("clusters", &listed);
    let (mut compared, mut limits, mut done) = (Vec::new(), *to_compare, 0);
    loop {
        let next = Vec::from_iter(pruned(aligned.clone(), &limits).skip(done));
        (done, limits.total) = (done + next.len(), 4 * limits.total);
        let batch = compare::compare_all(search, next.into_iter())?;
        let likely = batch
            .iter()
            .rev()
            .take(parameters.yield_window)
            .filter(|last| last.score > 0.0)
            .count();
        compared.extend(batch);
        if 2 * likely <= parameters.yield_window {
            break;
        }
    }
    let unsettled =
        unsettled(search, parameters, pruned(compared.clone(), to_verify), &seeds.known);
    let verified =
        verification::verify_all(search, &parameters.verification, unsettled, seeds.fitted)?;
    Ok(Refined { aligned, compared, verified })
}

/// Leaves out what verification would only bring to an instance that it has already: a copy of a
/// `known` one, or another of the dense views in the place of a sure one. The best come first.
fn unsettled(
    search: &Search,
    parameters: &Parameters,
    hypotheses: impl Iterator<Item = Hypothesis>,
    known: &[Hypothesis],
) -> impl Iterator<Item = Hypothesis> {
    let [mut verified, mut sure] = [(); 2].map(|()| Places::new(Nearness::RIVALS));
    known.iter().for_each(|&old| verified.insert(old.place(), old));
    hypotheses.filter(move |new| {
        let is_new = !verified.near(new.place()).any(|old| new.is_copy_of(old))
            && !sure.near(new.place()).any(|old: &Hypothesis| old.object == new.object);
        if is_new && new.score > parameters.sure && view_search::has_dense_views(search, new.view) {
            sure.insert(new.place(), *new);
        }
        is_new
    })
}
