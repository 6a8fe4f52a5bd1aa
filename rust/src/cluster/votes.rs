//! From many votes for poses to a few hypotheses.
//!
//! Votes for one object at about one size are clustered by DBSCAN over position and turn. Touching
//! or symmetric instances can chain into one cluster, so a cluster yields not only its best vote
//! but each vote that has no better one beside it.

use rayon::prelude::*;

use super::dbscan::{dbscan, neighbourhoods};
use crate::gallery::UNITS_ACROSS;
use crate::pose::Hypothesis;

/// Votes are neighbours within this share of the object's size, or this many radians.
const REACH: f32 = 0.2;
const TURN_REACH: f32 = 0.45;
const SIZES_PER_OCTAVE: f32 = 1.5;

/// Each hypothesis is the best vote of its neighbourhood, with the number of votes there.
pub fn leaders(votes: &[Hypothesis]) -> Vec<Hypothesis> {
    let group = |vote: &Hypothesis| {
        (vote.object, (vote.pose.scale().log2() * SIZES_PER_OCTAVE).round() as i32)
    };
    let mut keyed: Vec<_> =
        votes.par_iter().with_min_len(512).map(|vote| (group(vote), vote)).collect();
    keyed
        .par_sort_by(|(a, first), (b, second)| a.cmp(b).then(second.score.total_cmp(&first.score)));
    let groups = keyed.par_chunk_by(|(a, _), (b, _)| a == b);
    groups
        .flat_map_iter(|group| {
            let reach = REACH * UNITS_ACROSS * (group[0].0.1 as f32 / SIZES_PER_OCTAVE).exp2();
            let place = |(_, vote): &(_, &Hypothesis)| {
                let ([x, y], [cos, sin]) = (vote.pose.centre(), vote.pose.turn());
                [x / reach, y / reach, cos / TURN_REACH, sin / TURN_REACH]
            };
            let neighbours = neighbourhoods(&group.iter().map(place).collect::<Vec<_>>(), 1.0);
            let (mut led, mut leaders) = (vec![false; group.len()], Vec::new());
            // With one point enough for a cluster, a lone vote stands too: it has passed the probes.
            for member in dbscan(&neighbours, 1).into_iter().flatten().map(|member| member as usize)
            {
                if !led[member] {
                    neighbours[member].iter().for_each(|&other| led[other as usize] = true);
                    leaders.push(Hypothesis {
                        votes: neighbours[member].len() as u32,
                        ..*group[member].1
                    });
                }
            }
            leaders
        })
        .collect()
}
