//! Places that the network finds by itself, for instances that no window has matched.
//!
//! The picture is cut into crops of a few sizes. Each cell takes the most similar part of any view,
//! and votes for the centre that the part implies. The parts of a crumpled or turned thing have moved
//! against each other, so their votes are only near, and DBSCAN gathers them.

use super::places::Boxed;
use crate::base::error::Result;
use crate::geometry::dbscan::{dbscan, neighbourhoods};
use crate::geometry::{Point, Transform};
use crate::model::embedding::Embedding;
use crate::parts::matcher::{best_parts, place};
use crate::parts::{describe_scene, embedding};
use crate::refine::each;
use crate::search::{Hypothesis, Search};

parameters! {
    Parameters {
        /// So many of the largest crops span the picture. Each further size is half as large.
        across: f32 = 1.5,
        sizes: usize = 2,
        /// The similarity from which a cell votes.
        min_similarity: f32 = 0.6,
        /// DBSCAN's radius, in halves of a crop's side, and its least number of votes.
        radius: f32 = 0.25,
        min_votes: usize = 4,
    }
}

struct Vote {
    /// In halves of a crop's side.
    centre: Point,
    view: u32,
    weight: f32,
}

/// Upright seeds among the views of `pool`, the best first. A seed's score is its votes' weight.
pub fn survey(search: &Search, parameters: &Parameters, pool: &[u32]) -> Result<Vec<Boxed>> {
    if pool.is_empty() || parameters.sizes == 0 {
        return Ok(Vec::new());
    }
    let views = each(search.control, pool.iter(), 1, |_, &&row| {
        Some(embedding(&search.gallery.view(row).look, search.scene))
    })?;
    let sides = [search.pixels.width, search.pixels.height].map(|side| side as f32);
    let mut seeds = Vec::new();
    for size in 0..parameters.sizes {
        let half = (sides[0] * sides[1]).sqrt() / (parameters.across * (2 << size) as f32);
        let [columns, rows] = sides.map(|side| {
            let count = (side / half / 2.0).round().max(1.0);
            (0..count as usize).map(move |at| (at as f32 + 0.5) * side / half / count)
        });
        let centres = Vec::from_iter(rows.flat_map(|y| columns.clone().map(move |x| [x, y])));
        let votes = each(search.control, centres.iter(), 1, |_, &[x, y]| {
            let crop = describe_scene(
                search.scene,
                &Transform::scale_then_shift(half, [x * half, y * half]),
            );
            let best = vectorised!(simd => best_parts(simd, &crop, &views)).into_iter().enumerate();
            Some(Vec::from_iter(best.filter_map(|(cell, (similarity, view, part))| {
                let ([u, v], [across, down]) = (place(cell), place(part));
                let weight = (similarity - parameters.min_similarity) * crop.known[cell];
                let centre = [x + u - across, y + v - down];
                (weight > 0.0).then_some(Vote { centre, view: view as u32, weight })
            })))
        })?;
        let votes = Vec::from_iter(votes.into_iter().flatten());
        let points = Vec::from_iter(votes.iter().map(|vote| vote.centre));
        for members in dbscan(&neighbourhoods(&points, parameters.radius), parameters.min_votes) {
            let members = Vec::from_iter(members.iter().map(|&at| &votes[at as usize]));
            seeds.push(Boxed::new(search, seed(search, pool, &views, &members, half)));
        }
    }
    seeds.sort_by(|a, b| b.hypothesis.score.total_cmp(&a.hypothesis.score));
    Ok(seeds)
}

/// The view with the most weight, at the votes' mean centre.
fn seed(
    search: &Search,
    pool: &[u32],
    views: &[&Embedding],
    votes: &[&Vote],
    half: f32,
) -> Hypothesis {
    let (mut weights, mut sum) = (vec![0.0; views.len()], [0.0; 2]);
    for vote in votes {
        weights[vote.view as usize] += vote.weight;
        sum = [0, 1].map(|axis| sum[axis] + vote.weight * vote.centre[axis]);
    }
    let score: f32 = weights.iter().sum();
    let best = (0..views.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(0);
    let scale = half / views[best].units_from_crop.scale();
    let pose = Transform::scale_then_shift(scale, sum.map(|sum| sum / score * half));
    let (view, object) = (pool[best], search.gallery.view(pool[best]).object);
    Hypothesis { view, object, pose, score, votes: votes.len() as _ }
}
