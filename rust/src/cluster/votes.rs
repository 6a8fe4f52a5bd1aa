//! From many votes for poses to a few hypotheses.
//!
//! Votes for one object at about one size are clustered by DBSCAN over position and turn. Touching
//! or symmetric instances can chain into one cluster, so a cluster yields not only its best vote
//! but each vote that has no better one beside it.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::geometry::dbscan::{dbscan, neighbourhoods};
use crate::geometry::floor;
use crate::model::UNITS_ACROSS;
use crate::pose::Hypothesis;

/// Votes are neighbours within this share of the object's size, or this many radians.
const REACH: f32 = 0.2;
const TURN_REACH: f32 = 0.45;
/// As a share of the reach.
const CELL: f32 = 0.5;
const SIZES_PER_OCTAVE: f32 = 1.5;

/// Each hypothesis is the best vote of its neighbourhood, with the number of votes there.
pub fn leaders(votes: &[Hypothesis]) -> Vec<Hypothesis> {
    let mut by_object = Vec::from_iter(votes);
    by_object.sort_by_key(|vote| vote.object);
    let of_one_object = |votes: &[&Hypothesis]| {
        let size = |vote: &Hypothesis| floor(vote.pose.scale().log2() * SIZES_PER_OCTAVE + 0.5);
        let mut sized: Vec<_> = votes.iter().map(|&vote| (size(vote), vote)).collect();
        sized.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.score.total_cmp(&a.1.score)));
        let groups = sized.par_chunk_by(|a, b| a.0 == b.0);
        groups
            .flat_map_iter(|group| leaders_of_size(group[0].0, group.iter().map(|&(_, vote)| vote)))
            .collect::<Vec<_>>()
    };
    by_object.par_chunk_by(|a, b| a.object == b.object).flat_map_iter(of_one_object).collect()
}

/// Of votes for one object, the best first.
fn leaders_of_size<'a>(size: i32, votes: impl Iterator<Item = &'a Hypothesis>) -> Vec<Hypothesis> {
    let reach = REACH * UNITS_ACROSS * (size as f32 / SIZES_PER_OCTAVE).exp2();
    // A clear instance draws hundreds of like votes. Each fine cell's best stands for the cell, which
    // keeps neighbourhoods small.
    let (mut cells, mut points, mut bests) =
        (FxHashMap::default(), Vec::new(), Vec::<Hypothesis>::new());
    for vote in votes {
        let ([x, y], [cos, sin]) = (vote.pose.centre(), vote.pose.rotation());
        let point = [x / reach, y / reach, cos / TURN_REACH, sin / TURN_REACH];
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
}
