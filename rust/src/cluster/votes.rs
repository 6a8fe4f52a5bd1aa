//! From many votes for poses to a few hypotheses.
//!
//! Votes for one object at about one size are clustered by DBSCAN over position and turn. Touching
//! or symmetric instances can chain into one cluster, so a cluster yields not only its best vote
//! but each vote that has no better one beside it.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::dbscan::{dbscan, neighbourhoods};
use crate::gallery::UNITS_ACROSS;
use crate::geometry::floor;
use crate::pose::Hypothesis;

/// Votes are neighbours within this share of the object's size, or this many radians.
const REACH: f32 = 0.2;
const TURN_REACH: f32 = 0.45;
/// As a share of the reach.
const CELL: f32 = 0.5;
const SIZES_PER_OCTAVE: f32 = 1.5;
/// Keeps the number of any size above zero.
const SIZE_OFFSET: f32 = 64.0;

/// Each hypothesis is the best vote of its neighbourhood, with the number of votes there.
pub fn leaders(votes: &[Hypothesis]) -> Vec<Hypothesis> {
    let key = |(index, vote): (usize, &Hypothesis)| {
        let size = (vote.pose.scale().log2() * SIZES_PER_OCTAVE + SIZE_OFFSET + 0.5) as u8;
        ((vote.object, size), (-vote.score * 4096.0) as i32, index)
    };
    let mut keyed: Vec<_> = votes.par_iter().enumerate().with_min_len(512).map(key).collect();
    keyed.par_sort_unstable();
    let groups = keyed.par_chunk_by(|a, b| a.0 == b.0);
    groups
        .flat_map_iter(|group| {
            let reach = REACH
                * UNITS_ACROSS
                * ((f32::from(group[0].0.1) - SIZE_OFFSET) / SIZES_PER_OCTAVE).exp2();
            let place = |vote: &Hypothesis| {
                let ([x, y], [cos, sin]) = (vote.pose.centre(), vote.pose.turn());
                [x / reach, y / reach, cos / TURN_REACH, sin / TURN_REACH]
            };
            // A clear instance draws hundreds of like votes. Each fine cell's best stands for the
            // cell, which keeps neighbourhoods small.
            let (mut cells, mut points, mut bests) =
                (FxHashMap::default(), Vec::new(), Vec::<Hypothesis>::new());
            for vote in group.iter().map(|&(.., index)| &votes[index]) {
                let point = place(vote);
                let index = *cells.entry(point.map(|at| floor(at / CELL))).or_insert_with(|| {
                    points.push(point);
                    bests.push(Hypothesis { votes: 0, ..*vote });
                    bests.len() - 1
                });
                bests[index].votes += 1;
            }
            let neighbours = neighbourhoods(&points, 1.0);
            let (mut led, mut leaders) = (vec![false; points.len()], Vec::new());
            // With one point enough for a cluster, a lone vote stands too: it has passed the probes.
            for member in dbscan(&neighbours, 1).into_iter().flatten().map(|m| m as usize) {
                if !led[member] {
                    let near = neighbours[member].iter().map(|&other| other as usize);
                    near.clone().for_each(|other| led[other] = true);
                    leaders.push(Hypothesis {
                        votes: near.map(|other| bests[other].votes).sum(),
                        ..bests[member]
                    });
                }
            }
            leaders
        })
        .collect()
}
