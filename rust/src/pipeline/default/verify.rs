//! The last stage: the best pose and view of a hypothesis, compared in detail, and its score.

use super::Search;
use super::climb::Toward;
use super::refine::measure_names;
use super::trace::named;
use crate::base::error::Result;
use crate::base::simd::*;
use crate::classifier::CLASSIFIERS;
use crate::cues::colour_check;
use crate::pose::Hypothesis;
use crate::pose::edges::{AFFINE, HOMOGRAPHY};
use crate::verify::blocks::Overlay;
use crate::verify::compare::compare;
use crate::verify::features::{Comparison, Support};

/// With less of it in the picture, a corner or an arc would pass for the whole of a simple object.
const MIN_IN_FRAME: f32 = 0.38;
/// Log odds below which a hypothesis that exploring has not lifted is given up.
const MIN_EXPLORED: f32 = -3.0;
const MAX_SETTLING_STEPS: usize = 10;
/// A relative change of the pose that is too small to go on for.
const SETTLED: f32 = 0.012;

/// A hypothesis that has been through every stage.
pub struct Verified {
    pub hypothesis: Hypothesis,
    pub support: Support,
    pub viewpoint: [f32; 2],
    pub toward: Vec<Toward>,
    prior: f32,
    /// Of the coarsest template, the base and the next.
    comparisons: [Comparison; 3],
}

impl Search<'_> {
    /// Goes on aligning while the pose still creeps, as it does from a poor start at a steep slant.
    #[simd]
    fn settle<S: Simd>(&self, simd: S, hypothesis: &Hypothesis) -> Hypothesis {
        let (look, mut pose) = (self.look(hypothesis), hypothesis.pose);
        for _ in 0..MAX_SETTLING_STEPS {
            // Between views of a solid, perspective would only mimic its turn.
            let moved = if self.gallery.rows[hypothesis.object as usize].len() == 1 {
                self.align::<S, HOMOGRAPHY>(simd, look.base(), pose, &[1.0])
            } else {
                self.align::<S, AFFINE>(simd, look.base(), pose, &[1.0])
            };
            if !self.is_plausible(look, &moved) {
                break;
            }
            let change = (moved.linear() - pose.linear()).norm() / pose.scale();
            pose = moved;
            if change < SETTLED {
                break;
            }
        }
        Hypothesis { pose, ..*hypothesis }
    }

    pub(super) fn verify(
        &self,
        hypotheses: impl Iterator<Item = Hypothesis> + Send,
    ) -> Result<Vec<Verified>> {
        let results = self.each(hypotheses, 1, |overlay, hypothesis| {
            let explored = self.explore(overlay, *hypothesis);
            if explored.score < MIN_EXPLORED {
                return None;
            }
            let settled = vectorised!(simd => self.settle(simd, &explored));
            let (hypothesis, viewpoint, toward) = self.climb(overlay, &settled)?;
            let verified = vectorised!(simd => self.finish(simd, overlay, &hypothesis, viewpoint))?;
            Some(Verified { toward, ..verified })
        })?;
        let rows = results.iter().map(|v| {
            (&v.hypothesis, [bytemuck::cast_slice(&v.comparisons), std::slice::from_ref(&v.prior)])
        });
        self.trace.record("verified", rows, || [measure_names(3), named(&["prior"])].concat());
        Ok(results)
    }

    /// Aligns and compares the template above the base, if the scene resolves it, and judges.
    #[simd]
    pub(super) fn finish<S: Simd>(
        &self,
        simd: S,
        overlay: &mut Overlay,
        hypothesis: &Hypothesis,
        viewpoint: [f32; 2],
    ) -> Option<Verified> {
        let look = self.look(hypothesis);
        let fine = look.resolved(hypothesis.pose.scale()).next();
        let pose = self.align::<S, HOMOGRAPHY>(
            simd,
            fine.unwrap_or(look.base()),
            hypothesis.pose,
            &[1.0, 0.6][usize::from(fine.is_none())..],
        );
        let pose = if self.is_plausible(look, &pose) { pose } else { hypothesis.pose };
        let mut support = Support::default();
        let base = compare(simd, overlay, self.scene, look, look.base(), &pose, Some(&mut support));
        if base.whole.in_frame < MIN_IN_FRAME {
            return None;
        }
        let coarse = compare(simd, overlay, self.scene, look, &look.templates[0], &pose, None);
        let comparisons = match fine {
            Some(fine) => {
                [coarse, base, compare(simd, overlay, self.scene, look, fine, &pose, None)]
            }
            None => [coarse, base, base],
        };
        // Colour stays out of the traced prior, or the judge is fitted to cancel it.
        let prior = self.prior_at(pose.scale());
        let judged = CLASSIFIERS.verified.log_odds(simd, bytemuck::cast_slice(&comparisons));
        let colour = colour_check::log_odds(self.pixels, look, &pose);
        let score = prior + colour_check::with_judge(colour, judged);

        Some(Verified {
            hypothesis: Hypothesis { pose, score, ..*hypothesis },
            support,
            viewpoint,
            toward: Vec::new(),
            comparisons,
            prior,
        })
    }
}
