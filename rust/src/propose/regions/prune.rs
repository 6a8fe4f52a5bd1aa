//! Pruning: choosing the few silhouettes, out of many, that are worth fitting to a region.
//!
//! The region's fragments are looked up among those of all silhouettes. Each match implies a pose,
//! which is rated by how it lies on the region's colour. So a region costs about the same however
//! many silhouettes there are.

use super::fit::coverage;
use super::segment::Region;
use super::{Limits, MIN_FIT};
use crate::geometry::fragments::Fragment;
use crate::model::silhouette::Silhouette;
use crate::model::stretches::{Laid, Stretches};

/// Up to this many silhouettes are all fitted.
pub const MAX_UNPRUNED: usize = 12;
/// Pruning keeps this many silhouettes. Fitting more costs time, and finds no more instances.
const CHOSEN: usize = 3;
/// The leaves searched and the matches taken for each fragment, where every silhouette is possible.
const LEAVES: usize = 2;
const NEIGHBOURS: usize = 6;
/// A little under what fitting asks, since the tree holds only every second fragment.
const MIN_LIKENESS: f32 = 0.94;
/// A match is rated `coverage + LIKENESS_WEIGHT * likeness`. Likeness spans only 0.06, so it can
/// outweigh a difference in coverage of about a quarter.
const LIKENESS_WEIGHT: f32 = 4.0;
/// The most leaves that one search of the tree can tell apart.
const MAX_LEAVES: usize = 100;

pub struct Pruner<'a> {
    stretches: &'a Stretches,
    silhouettes: &'a [&'a Silhouette],
    /// For each silhouette of the tree, its place among those that are sought.
    places: Vec<Option<usize>>,
}

impl<'a> Pruner<'a> {
    /// The `silhouettes` are in the order of their keys.
    pub fn new(stretches: &'a Stretches, silhouettes: &'a [&'a Silhouette]) -> Self {
        let place = |key| silhouettes.binary_search_by_key(key, |silhouette| silhouette.key).ok();
        Self { stretches, silhouettes, places: stretches.keys.iter().map(place).collect() }
    }

    /// The best of the silhouettes that are `possible`, by their fragments' likeness to the `seen` ones.
    pub fn choose(
        &self,
        region: &Region,
        seen: &[Fragment],
        possible: &[bool],
        limits: Limits,
    ) -> Vec<usize> {
        // The fewer of the tree's fragments are wanted, the further the search has to go for them.
        let count = possible.iter().filter(|&&is_possible| is_possible).count();
        let leaves = (LEAVES * self.places.len() / count.max(1)).min(MAX_LEAVES);
        let is_wanted = |silhouette: usize| self.places[silhouette].is_some_and(|at| possible[at]);
        let rate = |Laid { silhouette, pose, likeness }| {
            let index = self.places[silhouette]?;
            let view = self.silhouettes[index];
            let is_plausible = likeness >= MIN_LIKENESS && limits.admit(index, view, region, &pose);
            let coverage = is_plausible.then(|| coverage(view, pose, region))?;
            (coverage >= MIN_FIT).then_some((index, coverage + LIKENESS_WEIGHT * likeness))
        };
        let laid = self.stretches.near(seen, [leaves, NEIGHBOURS], is_wanted);
        let (mut rated, mut chosen) = (Vec::from_iter(laid.filter_map(rate)), Vec::new());
        rated.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (index, _) in rated {
            if chosen.len() < CHOSEN && !chosen.contains(&index) {
                chosen.push(index);
            }
        }
        chosen
    }
}
