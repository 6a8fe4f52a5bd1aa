//! Choosing which hypotheses deserve the next, dearer stage.
//!
//! Limits are kept per place, so that a crowd of instances gets a longer list, and one busy spot
//! cannot take the turn of the others.

use std::cmp::Reverse;
use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Hypothesis;
use crate::geometry::{Point, distance, floor};
use crate::model::UNITS_ACROSS;

/// Hypotheses share a place if their centres lie within this share of their size, and their sizes
/// within half an octave.
const PLACE: f32 = 0.22;
/// Instances come in company. Once an object has a hypothesis with the first log odds, its others
/// move up the list by the second. Their scores stay as they are.
const CONFIDENT: f32 = 2.0;
const IN_COMPANY: f32 = 2.0;

#[derive(Clone, Copy)]
pub struct Limits {
    pub least_score: f32,
    /// How far a hypothesis may trail the best in its place, in log odds.
    pub margin: f32,
    pub per_place: usize,
    /// As `per_place`, for one object.
    pub per_object: usize,

    /// Of those less likely than not. The others are limited by place alone.
    pub total: usize,
    /// That total grows by this much for every two of the others: where many are found, more may hide.
    pub growth: usize,
}

struct Kept {
    hypothesis: Hypothesis,
    centre: Point,
    scale: f32,
}

/// The best hypotheses within the limits, best first, without near copies. From `large` scene pixels
/// per unit, places are so few that each gets twice the limits.
///
/// They come one by one, so that the next stage can start on the first.
pub fn shortlist(
    mut hypotheses: Vec<Hypothesis>,
    limits: Limits,
    large: f32,
) -> impl Iterator<Item = Hypothesis> {
    hypotheses.retain(|h| h.score >= limits.least_score && h.pose.scale() > 0.0);
    let present: FxHashSet<u32> =
        hypotheses.iter().filter(|h| h.score > CONFIDENT).map(|h| h.object).collect();
    let rank =
        |h: &Hypothesis| h.score + if present.contains(&h.object) { IN_COMPANY } else { 0.0 };
    hypotheses.sort_by_cached_key(|h| Reverse((rank(h) * 1024.0) as i32));
    // A kept hypothesis is listed in every cell from which its place can be reached. A cell names its
    // latest entry, and each entry the one before.
    let mut cells = FxHashMap::with_capacity_and_hasher(2 * hypotheses.len(), FxBuildHasher);
    let mut entries: Vec<(usize, Option<usize>)> = Vec::new();
    let cell =
        |at: f32, octave: i32| floor(at / (4.0 * PLACE * UNITS_ACROSS) * 0.5f32.powi(octave));
    let (mut kept, mut doubtful) = (Vec::<Kept>::new(), 0);
    hypotheses.into_iter().filter(move |&hypothesis| {
        if hypothesis.score < 0.0
            && doubtful >= limits.total + limits.growth * (kept.len() - doubtful) / 2
        {
            return false;
        }
        let (centre, scale) = (hypothesis.pose.centre(), hypothesis.pose.scale());
        let (octaves, reach) = (scale.log2(), PLACE * UNITS_ACROSS * scale);
        let octave = floor(octaves);
        let latest =
            cells.get(&[cell(centre[0], octave), cell(centre[1], octave), octave]).copied();
        let listed = std::iter::successors(latest, |&entry: &usize| entries[entry].1);
        let room = if scale >= large { 2 } else { 1 };
        let (mut others, mut same_object, mut outdone) = (0, 0, false);
        for other in listed.map(|entry| &kept[entries[entry].0]) {
            let apart = distance(centre, other.centre);
            if apart < PLACE * UNITS_ACROSS * other.scale
                && (FRAC_1_SQRT_2..SQRT_2).contains(&(scale / other.scale))
            {
                let rival = &other.hypothesis;
                others += 1;
                same_object += usize::from(rival.object == hypothesis.object);
                outdone |= hypothesis.score < rival.score - room as f32 * limits.margin
                    || (rival.view == hypothesis.view
                        && apart < 2.0 * scale
                        && (rival.pose.linear() - hypothesis.pose.linear()).norm() < 0.15 * scale);
            }
        }
        if outdone || same_object >= room * limits.per_object || others >= room * limits.per_place {
            return false;
        }
        for octave in [octaves - 0.5, octaves + 0.5].map(floor) {
            let [columns, rows] =
                centre.map(|at| cell(at - reach, octave)..=cell(at + reach, octave));
            for (x, y) in columns.flat_map(|x| rows.clone().map(move |y| (x, y))) {
                entries.push((kept.len(), cells.insert([x, y, octave], entries.len())));
            }
        }
        doubtful += usize::from(hypothesis.score < 0.0);
        kept.push(Kept { hypothesis, centre, scale });
        true
    })
}
