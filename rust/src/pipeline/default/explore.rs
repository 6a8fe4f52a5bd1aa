//! A wider search around a large hypothesis that is promising but not convincing.
//!
//! Alignment finds the nearest fit, which at a steep slant, or between distant views, may cover
//! only a part of the object. Large instances are few, so each can afford fresh starts: from
//! distorted poses, and from the object's other views.

use nalgebra::Matrix2;

use super::Search;
use super::climb::DENSE_VIEWS;
use crate::geometry::Transform;
use crate::pose::Hypothesis;
use crate::verify::blocks::Overlay;

/// Log odds from which a hypothesis needs no help.
const CONVINCING: f32 = 9.0;
/// As a share of the size from which instances are large.
const MIN_SIZE: f32 = 0.6;

const DISTORTION: f32 = 0.22;
const OTHER_VIEWS: usize = 24;
/// How many of the starts go on to be compared.
const FINALISTS: usize = 3;
const ROUNDS: usize = 3;

impl Search<'_> {
    pub(super) fn explore(&self, overlay: &mut Overlay, mut best: Hypothesis) -> Hypothesis {
        let is_near =
            |side: Option<(u32, f32)>| side.is_some_and(|(_, gap)| gap.abs() <= DENSE_VIEWS);
        if best.pose.scale() < MIN_SIZE * self.large
            || self.gallery.around(best.view)[0].into_iter().all(is_near)
        {
            return best;
        }
        for _ in 0..ROUNDS {
            if best.score >= CONVINCING {
                break;
            }
            let align = |start: Hypothesis| Some(vectorised!(simd => self.coarse(simd, &start))?.0);
            let mut aligned: Vec<_> = self.starts(&best).into_iter().filter_map(align).collect();
            aligned.sort_by(|a, b| b.score.total_cmp(&a.score));
            let compared =
                aligned.iter().take(FINALISTS).filter_map(|start| self.compared(overlay, start));
            match compared.map(|(found, _)| found).max_by(|a, b| a.score.total_cmp(&b.score)) {
                Some(found) if found.score > best.score + 0.3 => best = found,
                _ => break,
            }
        }
        best
    }

    fn starts(&self, from: &Hypothesis) -> Vec<Hypothesis> {
        let distortions = [
            [1.0, 0.0, 0.0, 0.0],
            [0.0, 0.0, 0.0, 1.0],
            [0.0, 1.0, 0.0, 0.0],
            [0.0, 0.0, 1.0, 0.0],
            [1.0, 0.0, 0.0, 1.0],
            [0.0, -1.0, 1.0, 0.0],
        ];
        let distorted = distortions.iter().flat_map(|change| {
            [-DISTORTION, DISTORTION]
                .map(|step| Matrix2::identity() + Matrix2::from_row_slice(change) * step)
        });
        let distorted = distorted.map(|change| Hypothesis {
            pose: from.pose * Transform::affine(change, [0.0; 2]),
            ..*from
        });
        let others =
            self.gallery.likest(from.view, OTHER_VIEWS).into_iter().map(|view| Hypothesis {
                view,
                pose: from.pose.similarity() * self.gallery.units_from_other(from.view, view),
                ..*from
            });
        distorted.chain(others).collect()
    }
}
