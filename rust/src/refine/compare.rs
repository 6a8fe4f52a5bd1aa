//! The second stage: aligning a hypothesis's base template, and comparing its pixels with the scene's.
//!
//! The classifier `compared` reads two comparisons: that of the base template, and that of the
//! coarsest, which forgives a solid seen from aside.

use super::each;
use crate::align::edges::align;
use crate::align::is_plausible;
use crate::base::error::Result;
use crate::base::simd::*;
use crate::geometry::step::AFFINE;
use crate::search::trace::named;
use crate::search::{Hypothesis, Search};
use crate::verify::blocks::Overlay;
use crate::verify::colour::{Coloured, coloured};
use crate::verify::compare::compare;
use crate::verify::features::Comparison;

/// Template pixels within which the coarsest template's edges count: for a pose that has been
/// aligned already, and for a guess.
pub const ALIGNED: &[f32] = &[0.7];
pub const GUESSED: &[f32] = &[1.0];

/// What the classifier `compared` reads.
pub fn features() -> Vec<String> {
    [Comparison::names(&["coarse", "base"]), named(Coloured::NAMES)].concat()
}

pub fn compare_all(
    search: &Search,
    hypotheses: impl Iterator<Item = Hypothesis> + Send,
) -> Result<Vec<Hypothesis>> {
    let results = each(
        search.control,
        hypotheses,
        1,
        |overlay, hypothesis| vectorised!(simd => score(simd, search, overlay, hypothesis, ALIGNED)),
    )?;
    search.trace.record(
        "compared",
        results.iter().map(|(hypothesis, row)| (hypothesis, [&row[..]])),
        features,
    );
    Ok(results.into_iter().map(|(hypothesis, _)| hypothesis).collect())
}

/// The aligned and scored hypothesis, and its features.
#[simd]
pub fn score<S: Simd>(
    simd: S,
    search: &Search,
    overlay: &mut Overlay,
    hypothesis: &Hypothesis,
    tolerances: &[f32],
) -> Option<(Hypothesis, Vec<f32>)> {
    let (hypothesis, base) = fit_base(simd, search, overlay, hypothesis, tolerances)?;
    let (look, pose) = (search.look(&hypothesis), &hypothesis.pose);
    let coarse = compare(simd, overlay, search.scene, look, &look.templates[0], pose, None);
    let row = [coarse.row(), base.row(), coloured(search, look, pose).row()].concat();
    let score = search.classifiers.compared.log_odds(simd, &row);
    Some((Hypothesis { score, ..hypothesis }, row))
}

/// Aligns the coarsest template with these tolerances, then aligns and compares the base one.
#[simd]
pub fn fit_base<S: Simd>(
    simd: S,
    search: &Search,
    overlay: &mut Overlay,
    hypothesis: &Hypothesis,
    tolerances: &[f32],
) -> Option<(Hypothesis, Comparison)> {
    let (scene, look) = (search.scene, search.look(hypothesis));
    look.templates[0].prefetch();
    look.base().prefetch();
    let pose = align::<S, AFFINE>(simd, scene, &look.templates[0], hypothesis.pose, tolerances);
    let pose = align::<S, AFFINE>(simd, scene, look.base(), pose, &[1.0, 0.6]);
    if !is_plausible(&look.shape, &pose) {
        return None;
    }
    let comparison = compare(simd, overlay, scene, look, look.base(), &pose, None);
    Some((Hypothesis { pose, ..*hypothesis }, comparison))
}
