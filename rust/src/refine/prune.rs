//! Pruning: choosing which hypotheses deserve the next, dearer stage.
//!
//! Going from the best down, a hypothesis is kept unless its place already holds enough better ones,
//! one that is far better, or a copy of it. Limits are kept per place, so that a crowd of instances
//! gets a longer list, and one busy place cannot use up the budget of the others.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::geometry::{Nearness, Places};
use crate::search::Hypothesis;

parameters! {
    Parameters {
        /// The picture that the totals are stated for has this many windows.
        usual_windows: f32 = 15_000.0,
        /// However few its windows, a picture gets this share of the totals.
        min_share: f32 = 0.4,
        /// Log odds by which the thresholds fall as the logarithm of the effort rises.
        odds_per_effort: f32 = 5.0,
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub min_score: f32,
    /// How far a hypothesis may trail the best in its place, in log odds.
    pub margin: f32,
    pub per_place: usize,
    /// As `per_place`, for one object.
    pub per_object: usize,
    /// How many doubtful hypotheses are kept: those with negative log odds. The others are limited
    /// by place alone.
    pub total: usize,
    /// That total grows by this much for every two hypotheses that are not doubtful, since a picture
    /// with many clear instances is likely to hold partly hidden ones too.
    pub growth: usize,
}

impl Limits {
    /// For a search with this effort, of a picture with so many windows.
    pub fn scaled(&self, parameters: &Parameters, effort: f32, windows: usize) -> Self {
        let share = (windows as f32 / parameters.usual_windows).max(parameters.min_share);
        Self {
            min_score: self.min_score - parameters.odds_per_effort * effort.ln(),
            margin: self.margin * effort,
            per_place: (self.per_place as f32 * effort).ceil() as usize,
            total: (self.total as f32 * effort * share) as usize,
            ..*self
        }
    }
}

/// The best hypotheses within the limits, best first. They come one by one,
/// so that the next stage can start on the first.
pub fn prune(mut hypotheses: Vec<Hypothesis>, limits: Limits) -> impl Iterator<Item = Hypothesis> {
    hypotheses.retain(|h| h.score >= limits.min_score && h.pose.scale() > 0.0);
    hypotheses.sort_by_cached_key(|h| Reverse((h.score * 1024.0) as i32));
    let (mut kept, mut doubtful) = (Places::<Hypothesis>::new(Nearness::RIVALS), 0);
    hypotheses.into_iter().filter(move |&hypothesis| {
        if hypothesis.score < 0.0
            && doubtful >= limits.total + limits.growth * (kept.len() - doubtful) / 2
        {
            return false;
        }
        let (place, mut others, mut same_object, mut outdone) = (hypothesis.place(), 0, 0, false);
        for rival in kept.near(place) {
            others += 1;
            same_object += usize::from(rival.object == hypothesis.object);
            outdone |=
                hypothesis.score < rival.score - limits.margin || hypothesis.is_copy_of(rival);
        }
        if outdone || same_object >= limits.per_object || others >= limits.per_place {
            return false;
        }
        doubtful += usize::from(hypothesis.score < 0.0);
        kept.insert(place, hypothesis);
        true
    })
}
