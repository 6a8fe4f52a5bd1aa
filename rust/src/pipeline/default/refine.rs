//! Aligning and judging hypotheses at rising resolutions.

use rayon::prelude::*;

use super::Search;
use super::trace::named;
use crate::coherency::probes::Probed;
use crate::error::Result;
use crate::gallery::{Appearance, Template};
use crate::geometry::{Transform, length};
use crate::judge::JUDGES;
use crate::pose::Hypothesis;
use crate::pose::align::{AFFINE, Aligner, HOMOGRAPHY, SIMILARITY};
use crate::simd::*;
use crate::verify::blocks::Overlay;
use crate::verify::compare::{Comparison, Support, compare};
use crate::verify::edges::{self, Outlined};

/// Axes in a ratio of 3, as at a slant of 70 degrees.
const MOST_STRAIN: f32 = 0.5;
/// The change of depth from an object's centre to its end.
const MOST_PERSPECTIVE: f32 = 0.4;
/// Scene pixels per unit below which there is too little left to judge, unless the view is as small.
const LEAST_RESOLUTION: f32 = 0.3;
const MOST_CLIMBS: usize = 4;

/// A hypothesis that has been through every stage.
pub struct Verified {
    pub hypothesis: Hypothesis,
    pub support: Support,
    pub viewpoint: [f32; 2],
    /// At the base resolution and at the next.
    comparisons: [Comparison; 2],
}

impl Search<'_> {
    pub(super) fn look(&self, hypothesis: &Hypothesis) -> &Appearance {
        &self.gallery.view(hypothesis.view).look
    }

    /// Runs `work` on each hypothesis in parallel, and keeps the order.
    pub(super) fn each<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&mut Overlay, &T) -> Option<R> + Sync,
    ) -> Result<Vec<R>> {
        let results = items.par_iter().with_max_len(1 + items.len() / 24).map_init(
            Overlay::default,
            |overlay, item| {
                self.control.check()?;
                Ok(work(overlay, item))
            },
        );
        Ok(results.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    #[inline(always)]
    fn align<S: Simd, const N: usize>(
        &self,
        simd: S,
        template: &Template,
        pose: Transform,
        tolerances: &[f32],
    ) -> Transform {
        Aligner::new(self.scene, template, &pose).align::<S, N>(simd, pose, tolerances)
    }

    fn is_plausible(&self, look: &Appearance, pose: &Transform) -> bool {
        pose.scale() > LEAST_RESOLUTION.min(0.7 * look.shape.unit)
            && length(pose.strain()) < MOST_STRAIN
            && length(pose.perspective()) * look.shape.length() / 2.0 < MOST_PERSPECTIVE
    }

    pub(super) fn align_coarsely(&self, hypotheses: Vec<Hypothesis>) -> Result<Vec<Hypothesis>> {
        let results = self.each(
            &hypotheses,
            |_, hypothesis| vectorised!(simd => self.coarse(simd, hypothesis)),
        )?;
        let rows = results
            .iter()
            .map(|(hypothesis, probed, outlined)| (hypothesis, [probed.row(), outlined.row()]));
        self.trace.record("aligned", rows, || {
            named(&[&["vote_odds"], &Probed::NAMES[1..], Outlined::NAMES].concat())
        });
        Ok(results.into_iter().map(|(hypothesis, ..)| hypothesis).collect())
    }

    #[simd]
    fn coarse<S: Simd>(
        &self,
        simd: S,
        hypothesis: &Hypothesis,
    ) -> Option<(Hypothesis, Probed, Outlined)> {
        let look = self.look(hypothesis);
        let pose = self.align::<S, SIMILARITY>(simd, &look.templates[0], hypothesis.pose, &[1.5]);
        let pose = self.align::<S, AFFINE>(simd, &look.templates[0], pose, &[1.0]);
        let aligner = Aligner::new(self.scene, &look.templates[0], &pose);
        let outlined = Outlined::new(
            edges::tally(simd, &aligner, &pose, look.shape.extent(), None),
            &pose,
            hypothesis.votes,
        );
        let probed = Probed {
            distance: hypothesis.score.clamp(-8.0, 4.0),
            ..self.probe(simd, hypothesis.view, &pose, [0.0; 2])
        };
        let score = JUDGES.aligned.log_odds(simd, &[probed.row(), outlined.row()].concat());
        self.is_plausible(look, &pose).then_some((
            Hypothesis { pose, score, ..*hypothesis },
            probed,
            outlined,
        ))
    }

    pub(super) fn compare(&self, hypotheses: Vec<Hypothesis>) -> Result<Vec<Hypothesis>> {
        let results = self.each(
            &hypotheses,
            |overlay, hypothesis| vectorised!(simd => self.base(simd, overlay, hypothesis, &[0.7])),
        )?;
        let rows = results.iter().map(|(hypothesis, comparison)| (hypothesis, [comparison.row()]));
        self.trace.record("compared", rows, || Comparison::names().collect());
        Ok(results.into_iter().map(|(hypothesis, _)| hypothesis).collect())
    }

    /// Aligns the coarsest template with these tolerances, then aligns and compares the base one.
    #[simd]
    fn base<S: Simd>(
        &self,
        simd: S,
        overlay: &mut Overlay,
        hypothesis: &Hypothesis,
        tolerances: &[f32],
    ) -> Option<(Hypothesis, Comparison)> {
        let look = self.look(hypothesis);
        let pose = self.align::<S, AFFINE>(simd, &look.templates[0], hypothesis.pose, tolerances);
        let pose = self.align::<S, AFFINE>(simd, look.base(), pose, &[1.0, 0.6]);
        if !self.is_plausible(look, &pose) {
            return None;
        }
        let comparison = compare(simd, overlay, self.scene, look, look.base(), &pose, None);
        Some((
            Hypothesis {
                pose,
                score: JUDGES.compared.log_odds(simd, comparison.row()),
                ..*hypothesis
            },
            comparison,
        ))
    }

    /// The same instance, taken for another view.
    pub(super) fn as_view(
        &self,
        overlay: &mut Overlay,
        hypothesis: &Hypothesis,
        row: u32,
    ) -> Option<(Hypothesis, Comparison)> {
        let pose = hypothesis.pose * self.gallery.units_from_other(hypothesis.view, row);
        let guess =
            Hypothesis { view: row, object: self.gallery.view(row).object, pose, ..*hypothesis };
        vectorised!(simd => self.base(simd, overlay, &guess, &[1.0]))
    }

    pub(super) fn verify(&self, hypotheses: Vec<Hypothesis>) -> Result<Vec<Verified>> {
        let results = self.each(&hypotheses, |overlay, hypothesis| {
            let (hypothesis, viewpoint) = self.climb(overlay, hypothesis)?;
            vectorised!(simd => self.finish(simd, overlay, &hypothesis, viewpoint))
        })?;
        let rows = results.iter().map(|verified| {
            (&verified.hypothesis, verified.comparisons.each_ref().map(Comparison::row))
        });
        self.trace.record("verified", rows, || {
            Comparison::names()
                .chain(Comparison::names().map(|name| format!("fine_{name}")))
                .collect()
        });
        Ok(results)
    }

    /// Moves to neighbouring views while they fit better, and interpolates the viewpoint.
    fn climb(&self, overlay: &mut Overlay, start: &Hypothesis) -> Option<(Hypothesis, [f32; 2])> {
        let (mut best, comparison) = vectorised!(simd => self.base(simd, overlay, start, &[]))?;
        let mut best_fit = comparison.fit();
        let mut fits = vec![(best.view, best_fit)];
        for _ in 0..MOST_CLIMBS {
            let from = best;
            for row in self.gallery.siblings(from.view) {
                if fits.iter().all(|&(tried, _)| tried != row) {
                    let tried = self.as_view(overlay, &from, row);
                    let fit = tried.as_ref().map_or(0.0, |(_, comparison)| comparison.fit());
                    fits.push((row, fit));
                    if let Some((hypothesis, _)) = tried.filter(|_| fit > best_fit) {
                        (best, best_fit) = (hypothesis, fit);
                    }
                }
            }
            if best.view == from.view {
                break;
            }
        }
        let mut viewpoint = self.gallery.view(best.view).viewpoint;
        for (angle, sides) in viewpoint.iter_mut().zip(self.gallery.around(best.view)) {
            let fall = |(row, gap): (u32, f32)| {
                Some((best_fit - fits.iter().find(|&&(tried, _)| tried == row)?.1, gap))
            };
            if let [Some(below), Some(above)] = sides.map(|side| fall(side?)) {
                *angle += apex(below, above);
            }
        }
        Some((best, [viewpoint[0].rem_euclid(360.0), viewpoint[1]]))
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
        if !self.is_plausible(look, &pose) {
            return None;
        }
        let mut support = Support::default();
        let base = compare(simd, overlay, self.scene, look, look.base(), &pose, Some(&mut support));
        let comparisons = match fine {
            Some(fine) => [base, compare(simd, overlay, self.scene, look, fine, &pose, None)],
            None => [base; 2],
        };
        let score = JUDGES.verified.log_odds(simd, bytemuck::cast_slice(&comparisons));
        Some(Verified {
            hypothesis: Hypothesis { pose, score, ..*hypothesis },
            support,
            viewpoint,
            comparisons,
        })
    }

    /// The last alignment, at all the detail that both the view and the scene have.
    #[simd]
    pub(super) fn polish<S: Simd>(&self, simd: S, hypothesis: &Hypothesis) -> Transform {
        let (look, mut pose) = (self.look(hypothesis), hypothesis.pose);
        let mut finest = look.base();
        for (index, template) in look.resolved(pose.scale()).enumerate() {
            finest = template;
            if index > 0 {
                pose = self.align::<S, HOMOGRAPHY>(simd, template, pose, &[1.0, 0.6]);
            }
        }
        pose = self.align::<S, HOMOGRAPHY>(simd, finest, pose, &[0.4, 0.4]);
        if self.is_plausible(look, &pose) { pose } else { hypothesis.pose }
    }
}

/// Where a symmetric peak with straight sides lies, given how far it has fallen at a signed gap on
/// either side of the best sample.
fn apex(below: (f32, f32), above: (f32, f32)) -> f32 {
    let slope = |(fall, gap): (f32, f32)| fall.max(0.0) / gap.abs();
    let (steep, gentle) = if slope(below) > slope(above) { (below, above) } else { (above, below) };
    0.5 * gentle.1 * (1.0 - (slope(gentle) + 1e-9) / (slope(steep) + 1e-9))
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_apex_of_a_tent_is_found(below in 5f32..40.0, above in 5f32..40.0, share in -0.49f32..0.49) {
        let peak = share * if share < 0.0 { below } else { above };
        let fall = |at: f32| ((at - peak).abs() - peak.abs(), at);
        proptest::prop_assert!((apex(fall(-below), fall(above)) - peak).abs() < 1e-2);
    }
}
