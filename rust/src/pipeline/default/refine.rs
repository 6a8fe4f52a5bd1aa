//! Aligning and judging hypotheses at rising resolutions.

use rayon::prelude::*;

use super::Search;
use super::trace::named;
use crate::coherency::probes::Probed;
use crate::error::Result;
use crate::gallery::{Appearance, Template, UNITS_ACROSS};
use crate::geometry::{Transform, length};
use crate::judge::JUDGES;
use crate::pose::Hypothesis;
use crate::pose::align::{AFFINE, Aligner, HOMOGRAPHY, SIMILARITY};
use crate::pose::simplest::simplest;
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

/// A hypothesis that has been through every stage.
pub struct Verified {
    pub hypothesis: Hypothesis,
    pub support: Support,
    pub viewpoint: [f32; 2],
    /// Moves the view's units part of the way to those of its neighbours, as the viewpoint is.
    between: Transform,
    prior: f32,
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
        let (probes, (level, level_from_units)) = (
            &self.index.probes[hypothesis.view as usize],
            self.probe_level(hypothesis.view, &pose),
        );
        let glanced =
            probes.test_colours(simd, level, &level_from_units, [0.0; 2], self.scene.in_colour);
        let probed = Probed {
            distance: hypothesis.score.clamp(-8.0, 4.0),
            ..probes.test_edges(simd, level, &level_from_units, [0.0; 2], glanced)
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
    pub(super) fn base<S: Simd>(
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
            let (hypothesis, viewpoint, between) = self.climb(overlay, hypothesis)?;
            let verified = vectorised!(simd => self.finish(simd, overlay, &hypothesis, viewpoint))?;
            Some(Verified { between, ..verified })
        })?;
        let rows = results.iter().map(|verified| {
            let [base, fine] = &verified.comparisons;
            (&verified.hypothesis, [base.row(), fine.row(), std::slice::from_ref(&verified.prior)])
        });
        self.trace.record("verified", rows, || {
            Comparison::names()
                .chain(Comparison::names().map(|name| format!("fine_{name}")))
                .chain(["prior".into()])
                .collect()
        });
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
        if !self.is_plausible(look, &pose) {
            return None;
        }
        let mut support = Support::default();
        let base = compare(simd, overlay, self.scene, look, look.base(), &pose, Some(&mut support));
        let comparisons = match fine {
            Some(fine) => [base, compare(simd, overlay, self.scene, look, fine, &pose, None)],
            None => [base; 2],
        };
        let prior = self.prior(&pose);
        let score = prior + JUDGES.verified.log_odds(simd, bytemuck::cast_slice(&comparisons));
        let between = Transform::scale_then_shift(1.0, [0.0; 2]);
        Some(Verified {
            hypothesis: Hypothesis { pose, score, ..*hypothesis },
            support,
            viewpoint,
            between,
            comparisons,
            prior,
        })
    }

    /// Log odds for the number of chances to be fooled, which grows with the objects known and with
    /// the places where one of this size could be. They keep the rate of false detections level.
    fn prior(&self, pose: &Transform) -> f32 {
        const USUAL_OBJECTS: f32 = 20.0;
        const USUAL_PLACES: f32 = 150.0;
        let (first, pyramid) = (&self.scene.pyramid.levels[0], &self.scene.pyramid);
        let side = UNITS_ACROSS * pose.scale() / pyramid.shrinks[0];
        let places =
            ((first.width() * first.height()) as f32 / (side * side)).max(8.0) / USUAL_PLACES;
        // Objects that resemble each other, and large instances that overlap, share their chances.
        let objects = (self.gallery.names.len() as f32 + 3.0) / (USUAL_OBJECTS + 3.0);
        -0.6 * objects.ln() - places.ln() * if places > 1.0 { 1.0 } else { 0.4 }
    }

    /// The pose to report: aligned at all the detail that both the view and the scene have.
    #[simd]
    pub(super) fn polish<S: Simd>(&self, simd: S, verified: &Verified) -> Transform {
        let (look, mut pose) = (self.look(&verified.hypothesis), verified.hypothesis.pose);
        let mut finest = look.base();
        for (index, template) in look.resolved(pose.scale()).enumerate() {
            finest = template;
            if index > 0 {
                pose = self.align::<S, HOMOGRAPHY>(simd, template, pose, &[1.0, 0.6]);
            }
        }
        pose = simplest(simd, &Aligner::new(self.scene, finest, &pose), pose);
        (if self.is_plausible(look, &pose) { pose } else { verified.hypothesis.pose })
            * verified.between
    }
}
