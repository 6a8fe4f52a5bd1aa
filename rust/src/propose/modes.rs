//! From many votes for poses to a few hypotheses: the modes of the votes.
//!
//! Votes for one object at about one size are points `(x / reach, y / reach, cos / r, sin / r)` of
//! position and rotation. Going from the best vote down, each that has no mode within a distance of
//! 1 becomes a mode, and is credited with all the votes within that distance. Touching or symmetric
//! instances thus stay apart, where clustering by density would chain them into one.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::geometry::dbscan::neighbourhoods;
use crate::geometry::floor;
use crate::model::UNITS_ACROSS;
use crate::search::Hypothesis;

/// Votes are neighbours within this share of the object's size, or this many radians.
const REACH: f32 = 0.2;
const ROTATION_REACH: f32 = 0.45;
/// As a share of the reach.
const CELL: f32 = 0.5;
const SIZES_PER_OCTAVE: f32 = 1.5;

/// Each hypothesis is the best vote of its neighbourhood, with the number of votes there.
pub fn modes(votes: &[Hypothesis]) -> Vec<Hypothesis> {
    let mut by_object = Vec::from_iter(votes);
    by_object.sort_by_key(|vote| vote.object);
    let of_one_object = |votes: &[&Hypothesis]| {
        let size = |vote: &Hypothesis| floor(vote.pose.scale().log2() * SIZES_PER_OCTAVE + 0.5);
        let mut sized: Vec<_> = votes.iter().map(|&vote| (size(vote), vote)).collect();
        sized.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.score.total_cmp(&a.1.score)));
        let groups = sized.par_chunk_by(|a, b| a.0 == b.0);
        groups
            .flat_map_iter(|group| modes_of_size(group[0].0, group.iter().map(|&(_, vote)| vote)))
            .collect::<Vec<_>>()
    };
    by_object.par_chunk_by(|a, b| a.object == b.object).flat_map_iter(of_one_object).collect()
}

/// Of votes for one object, the best first.
fn modes_of_size<'a>(size: i32, votes: impl Iterator<Item = &'a Hypothesis>) -> Vec<Hypothesis> {
    let reach = REACH * UNITS_ACROSS * (size as f32 / SIZES_PER_OCTAVE).exp2();
    // A clear instance draws hundreds of like votes. Each fine cell's best stands for the cell, which
    // keeps neighbourhoods small.
    let (mut cells, mut points, mut bests) =
        (FxHashMap::default(), Vec::new(), Vec::<Hypothesis>::new());
    for vote in votes {
        let ([x, y], [cos, sin]) = (vote.pose.centre(), vote.pose.rotation());
        let point = [x / reach, y / reach, cos / ROTATION_REACH, sin / ROTATION_REACH];
        let index = *cells.entry(point.map(|at| floor(at / CELL))).or_insert_with(|| {
            points.push(point);
            bests.push(Hypothesis { votes: 0, ..*vote });
            bests.len() - 1
        });
        bests[index].votes += 1;
    }
    let neighbours = neighbourhoods(&points, 1.0);
    let (mut taken, mut modes) = (vec![false; points.len()], Vec::new());
    // A lone vote stands too: it has passed the probes.
    for member in 0..points.len() {
        if !taken[member] {
            let near = neighbours[member].iter().map(|&other| other as usize);
            near.clone().for_each(|other| taken[other] = true);
            modes.push(Hypothesis {
                votes: near.map(|other| bests[other].votes).sum(),
                ..bests[member]
            });
        }
    }
    modes
}
