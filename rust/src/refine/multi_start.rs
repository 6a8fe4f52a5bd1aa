//! Multi-start: a wider search around a large hypothesis that is promising but not convincing.
//!
//! Alignment finds the nearest fit, which at a steep slant, or between distant views, may cover
//! only a part of the object. Large instances are few, so each can afford fresh starts: from
//! distorted poses, and from the object's other views. The best start replaces the hypothesis while
//! that raises its score.

use nalgebra::Matrix2;

use super::coarse::align_coarsely;
use super::compare::{ALIGNED, score};
use super::view_search::has_dense_views;
use crate::geometry::Transform;
use crate::model::Kind;
use crate::search::{Hypothesis, Search};
use crate::verify::blocks::Overlay;

parameters! {
    Parameters {
        rounds: usize = 3,
        /// Log odds from which a hypothesis needs no help, and those that a round must gain.
        convincing: f32 = 9.0,
        min_gain: f32 = 0.3,
        /// In scene pixels per unit.
        min_size: f32 = 1.4,
        /// A slant shrinks a flat object. One whose scale is known within this ratio has none to speak of.
        level_range: f32 = 1.1,
        /// The relative change of the pose in each distorted start.
        distortion: f32 = 0.22,
        other_views: usize = 24,
        /// How many of the starts go on to be compared.
        finalists: usize = 3,
    }
}

pub fn multi_start(
    search: &Search,
    parameters: &Parameters,
    overlay: &mut Overlay,
    mut best: Hypothesis,
) -> Hypothesis {
    let scales = search.query.scales(search.gallery, best.view, best.pose.centre());
    let is_level = search.gallery.object(best.object).kind == Kind::Flat
        && scales.is_some_and(|(least, most)| most < parameters.level_range * least);
    if best.pose.scale() < parameters.min_size || is_level || has_dense_views(search, best.view) {
        return best;
    }
    for _ in 0..parameters.rounds {
        if best.score >= parameters.convincing {
            break;
        }
        let align =
            |start: Hypothesis| Some(vectorised!(simd => align_coarsely(simd, search, &start))?.0);
        let mut aligned: Vec<_> =
            starts(search, parameters, &best).into_iter().filter_map(align).collect();
        aligned.sort_by(|a, b| b.score.total_cmp(&a.score));
        let compare =
            |start| Some(vectorised!(simd => score(simd, search, overlay, start, ALIGNED))?.0);
        let compared = aligned.iter().take(parameters.finalists).filter_map(compare);
        match compared.max_by(|a, b| a.score.total_cmp(&b.score)) {
            Some(found) if found.score > best.score + parameters.min_gain => best = found,
            _ => break,
        }
    }
    best
}

fn starts(search: &Search, parameters: &Parameters, from: &Hypothesis) -> Vec<Hypothesis> {
    /// Stretches, shears, growth and rotation.
    const CHANGES: [[f32; 4]; 6] = [
        [1.0, 0.0, 0.0, 0.0],
        [0.0, 0.0, 0.0, 1.0],
        [0.0, 1.0, 0.0, 0.0],
        [0.0, 0.0, 1.0, 0.0],
        [1.0, 0.0, 0.0, 1.0],
        [0.0, -1.0, 1.0, 0.0],
    ];
    let distorted = CHANGES.iter().flat_map(|change| {
        [-parameters.distortion, parameters.distortion].map(|step| {
            let change = Matrix2::identity() + Matrix2::from_row_slice(change) * step;
            Hypothesis { pose: from.pose * Transform::affine(change, [0.0; 2]), ..*from }
        })
    });
    let undistorted = Hypothesis { pose: from.pose.similarity(), ..*from };
    let others = search.gallery.most_similar(from.view, parameters.other_views);
    distorted
        .chain(others.into_iter().map(|row| undistorted.as_view(search.gallery, row)))
        .collect()
}
