//! Aligning and judging hypotheses at rising resolutions.

use std::cell::Cell;

use super::Search;
use super::trace::named;
use crate::base::error::Result;
use crate::base::simd::*;
use crate::base::threads::{map_as_they_come, with_scratch};
use crate::classifier::CLASSIFIERS;
use crate::geometry::{Transform, length};
use crate::model::{Appearance, Template};
use crate::pose::Hypothesis;
use crate::pose::edges::{AFFINE, Aligner, SIMILARITY};
use crate::verify::blocks::Overlay;
use crate::verify::compare::compare;
use crate::verify::edges::{self, Outlined};
use crate::verify::features::Comparison;
use crate::windows::probes::Probed;

/// Axes in a ratio of 4, as at a slant of 75 degrees.
const MAX_ANISOTROPY: f32 = 0.6;
/// The change of depth from an object's centre to its end.
const MAX_PERSPECTIVE: f32 = 0.4;
/// Scene pixels per unit below which there is too little left to judge, unless the view is as small.
const MIN_RESOLUTION: f32 = 0.3;

/// A coarse alignment is too little work to hand to a thread by itself.
const ALIGNED_TOGETHER: usize = 8;

pub(super) fn measure_names(comparisons: usize) -> Vec<String> {
    let levels = ["coarse", "base", "fine"].into_iter().take(comparisons);
    levels
        .flat_map(|level| Comparison::names().map(move |name| format!("{level}_{name}")))
        .collect()
}

impl Search<'_> {
    pub(super) fn look(&self, hypothesis: &Hypothesis) -> &Appearance {
        &self.gallery.view(hypothesis.view).look
    }

    /// Runs `work` on each item in parallel, a `batch` at a time, and keeps the order.
    pub(super) fn each<T: Send, R: Send>(
        &self,
        items: impl Iterator<Item = T> + Send,
        batch: usize,
        work: impl Fn(&mut Overlay, &T) -> Option<R> + Sync,
    ) -> Result<Vec<R>> {
        thread_local!(static OVERLAY: Cell<Overlay> = Cell::default());
        let results = map_as_they_come(items, batch, |items| {
            self.control.check().ok()?;
            Some(with_scratch(&OVERLAY, |overlay| {
                Vec::from_iter(items.iter().filter_map(|item| work(overlay, item)))
            }))
        });
        self.control.check()?;
        Ok(results.into_iter().flatten().flatten().collect())
    }

    #[inline(always)]
    pub(super) fn align<S: Simd, const N: usize>(
        &self,
        simd: S,
        template: &Template,
        pose: Transform,
        tolerances: &[f32],
    ) -> Transform {
        Aligner::new(self.scene, template, &pose).align::<S, N>(simd, pose, tolerances)
    }

    pub(super) fn is_plausible(&self, look: &Appearance, pose: &Transform) -> bool {
        pose.scale() > MIN_RESOLUTION.min(0.7 * look.shape.unit)
            && length(pose.anisotropy()) < MAX_ANISOTROPY
            && length(pose.perspective()) * look.shape.length() / 2.0 < MAX_PERSPECTIVE
    }

    pub(super) fn align_coarsely(
        &self,
        hypotheses: impl Iterator<Item = Hypothesis> + Send,
    ) -> Result<Vec<Hypothesis>> {
        let results = self.each(
            hypotheses,
            ALIGNED_TOGETHER,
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
    pub(super) fn coarse<S: Simd>(
        &self,
        simd: S,
        hypothesis: &Hypothesis,
    ) -> Option<(Hypothesis, Probed, Outlined)> {
        let look = self.look(hypothesis);
        let pose = self.align::<S, SIMILARITY>(simd, &look.templates[0], hypothesis.pose, &[1.5]);
        let pose = self.align::<S, AFFINE>(simd, &look.templates[0], pose, &[1.0]);
        let aligner = Aligner::new(self.scene, &look.templates[0], &pose);
        let outlined = Outlined::new(
            edges::tally(simd, &aligner, &pose, look.shape.extent(), None).0,
            &pose,
            hypothesis.votes,
        );
        let (probes, (level, level_from_units)) = (
            &self.index.probes[hypothesis.view as usize],
            self.probe_level(hypothesis.view, &pose),
        );
        let glance = probes.aim(simd, level, &level_from_units).glance(level);
        let glanced = probes.test_colours(simd, &glance, [0.0; 2], self.scene.in_colour);
        let probed = Probed {
            distance: hypothesis.score.clamp(-8.0, 4.0),
            ..probes.test_edges(simd, level, &level_from_units, [0.0; 2], &glance, glanced)
        };
        let score = self.prior(hypothesis.view, &pose)
            + CLASSIFIERS.aligned.log_odds(simd, &[probed.row(), outlined.row()].concat());
        self.is_plausible(look, &pose).then_some((
            Hypothesis { pose, score, ..*hypothesis },
            probed,
            outlined,
        ))
    }

    pub(super) fn compare(
        &self,
        hypotheses: impl Iterator<Item = Hypothesis> + Send,
    ) -> Result<Vec<Hypothesis>> {
        let results =
            self.each(hypotheses, 1, |overlay, hypothesis| self.compared(overlay, hypothesis))?;
        let rows = results.iter().map(|(hypothesis, comparisons)| {
            (hypothesis, comparisons.each_ref().map(Comparison::row))
        });
        self.trace.record("compared", rows, || measure_names(2));
        Ok(results.into_iter().map(|(hypothesis, _)| hypothesis).collect())
    }

    pub(super) fn compared(
        &self,
        overlay: &mut Overlay,
        hypothesis: &Hypothesis,
    ) -> Option<(Hypothesis, [Comparison; 2])> {
        let (hypothesis, base) = vectorised!(simd => self.base(simd, overlay, hypothesis, &[0.7]))?;
        Some(self.judge_roughly(overlay, hypothesis, base))
    }

    /// Adds a comparison of the coarsest template, which forgives a solid seen from aside.
    fn judge_roughly(
        &self,
        overlay: &mut Overlay,
        hypothesis: Hypothesis,
        base: Comparison,
    ) -> (Hypothesis, [Comparison; 2]) {
        let (look, pose) = (self.look(&hypothesis), &hypothesis.pose);
        vectorised!(simd => {
            let comparisons = [compare(simd, overlay, self.scene, look, &look.templates[0], pose, None), base];
            let score = self.prior(hypothesis.view, pose) + CLASSIFIERS.compared.log_odds(simd, bytemuck::cast_slice(&comparisons));
            (Hypothesis { score, ..hypothesis }, comparisons)
        })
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
        Some((Hypothesis { pose, ..*hypothesis }, comparison))
    }

    /// As [`Self::moved_to`], with a score of its own.
    pub(super) fn as_view(
        &self,
        overlay: &mut Overlay,
        hypothesis: &Hypothesis,
        row: u32,
    ) -> Option<(Hypothesis, [Comparison; 2])> {
        let (rival, base) = self.moved_to(overlay, hypothesis, row)?;
        Some(self.judge_roughly(overlay, rival, base))
    }

    /// The same instance, taken for another view.
    pub(super) fn moved_to(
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
}
