//! The last stage: the best pose and view of a hypothesis, compared in detail, and its score.
//!
//! The classifier `verified` reads three comparisons: of the coarsest template, of the base, and of
//! the next finer one where the scene resolves it. It also reads the colour of a plain view, and what
//! the aligned pair contradicts. The score is its log odds plus the prior.

use super::each;
use super::multi_start::{self, multi_start};
use super::rivals::{self, best_rival};
use super::view_search::{self, Toward, best_view, has_dense_views};
use crate::align::edges::align;
use crate::align::is_plausible;
use crate::base::error::Result;
use crate::base::simd::*;
use crate::geometry::step::{AFFINE, HOMOGRAPHY};
use crate::model::Kind;
use crate::search::trace::named;
use crate::search::{Hypothesis, Search, prior};
use crate::verify::blocks::Overlay;
use crate::verify::colour::{Coloured, coloured};
use crate::verify::compare::compare;
use crate::verify::contradiction::Contradiction;
use crate::verify::features::Comparison;
use crate::verify::pair::Pair;
use crate::verify::patch::resolution;
use crate::verify::residual::Residual;
use crate::verify::support::Support;

/// The share of a view that must lie in the picture, and of its outline if it has nothing else.
/// With less, a corner or an arc would pass for the whole of a simple object.
const MIN_IN_FRAME: f32 = 0.38;
/// Pixels per unit of the aligned pair: enough to read a word on a button.
const PAIRED: f32 = 2.0;

parameters! {
    Parameters {
        multi_start: multi_start::Parameters = Default::default(),
        /// Log odds below which a hypothesis that fresh starts have not lifted is given up.
        min_score: f32 = -3.0,
        /// The same among dense views. The search over those gives clutter so many more chances to fit
        /// that it would lift as many false detections from below this as there are above it.
        min_among_views: f32 = -1.1,
        /// Alignment goes on for at most so many steps, while each changes the pose by this share.
        max_steps: usize = 10,
        converged: f32 = 0.012,
        view_search: view_search::Parameters = Default::default(),
        rivals: rivals::Parameters = Default::default(),
    }
}

/// A hypothesis that has been through every stage.
#[derive(Clone)]
pub struct Verified {
    pub hypothesis: Hypothesis,
    pub support: Support,
    pub contradiction: Contradiction,
    pub viewpoint: [f32; 2],
    pub toward: Vec<Toward>,
    /// The features, and last the prior.
    pub row: Vec<f32>,
}

/// What the classifier `verified` reads.
pub fn features() -> Vec<String> {
    let others = [Coloured::NAMES, Contradiction::NAMES].concat();
    [Comparison::names(&["coarse", "base", "fine"]), named(&others)].concat()
}

/// The poses of the `fitted` hypotheses are not searched for again.
pub fn verify_all(
    search: &Search,
    parameters: &Parameters,
    hypotheses: impl Iterator<Item = Hypothesis> + Send,
    fitted: Vec<Hypothesis>,
) -> Result<Vec<Verified>> {
    let all = hypotheses
        .map(|hypothesis| (hypothesis, false))
        .chain(fitted.into_iter().map(|hypothesis| (hypothesis, true)));
    let results = each(search.control, all, 1, |overlay, &(mut start, is_fitted)| {
        if !is_fitted {
            start = multi_start(search, &parameters.multi_start, overlay, start);
            let is_dense = has_dense_views(search, start.view);
            if start.score
                < if is_dense { parameters.min_among_views } else { parameters.min_score }
            {
                return None;
            }
            start = vectorised!(simd => converge(simd, search, parameters, &start));
        }
        let (best, viewpoint, toward) =
            best_view(search, &parameters.view_search, overlay, &start)?;
        let rival = vectorised!(simd => best_rival(simd, search, &parameters.rivals, best));
        let verified = vectorised!(simd => verify(simd, search, overlay, &rival))?;
        Some(if rival.view == best.view {
            Verified { viewpoint, toward, ..verified }
        } else {
            verified
        })
    })?;
    let rows = results.iter().map(|verified| (&verified.hypothesis, [&verified.row[..]]));
    search.trace.record("verified", rows, || [features(), named(&["prior"])].concat());
    Ok(results)
}

/// Goes on aligning while the pose still creeps, as it does from a poor start at a steep slant.
#[simd]
fn converge<S: Simd>(
    simd: S,
    search: &Search,
    parameters: &Parameters,
    hypothesis: &Hypothesis,
) -> Hypothesis {
    let (look, mut pose) = (search.look(hypothesis), hypothesis.pose);
    for _ in 0..parameters.max_steps {
        let moved = match search.gallery.object(hypothesis.object).kind {
            Kind::Flat => align::<S, HOMOGRAPHY>(simd, search.scene, look.base(), pose, &[1.0]),
            // Between views of a solid, perspective would only mimic its rotation.
            Kind::Solid => align::<S, AFFINE>(simd, search.scene, look.base(), pose, &[1.0]),
        };
        if !is_plausible(&look.shape, &moved) {
            break;
        }
        let change = (moved.linear() - pose.linear()).norm() / pose.scale();
        pose = moved;
        if change < parameters.converged {
            break;
        }
    }
    Hypothesis { pose, ..*hypothesis }
}

/// Aligns the template above the base, if the scene resolves it, and scores the hypothesis there.
#[simd]
pub fn verify<S: Simd>(
    simd: S,
    search: &Search,
    overlay: &mut Overlay,
    hypothesis: &Hypothesis,
) -> Option<Verified> {
    let (scene, look) = (search.scene, search.look(hypothesis));
    let fine = look.resolved(hypothesis.pose.scale()).next();
    fine.inspect(|fine| fine.prefetch());
    let tolerances: &[f32] = if fine.is_some() { &[1.0, 0.6] } else { &[0.6] };
    let pose = align::<S, HOMOGRAPHY>(
        simd,
        scene,
        fine.unwrap_or(look.base()),
        hypothesis.pose,
        tolerances,
    );
    let pose = if is_plausible(&look.shape, &pose) { pose } else { hypothesis.pose };
    let mut support = Support::default();
    let base = compare(simd, overlay, scene, look, look.base(), &pose, Some(&mut support));
    let coloured = coloured(search, look, &pose);
    if base.whole.in_frame.min(1.0 - coloured.outline_unseen) < MIN_IN_FRAME {
        return None;
    }
    let coarse = compare(simd, overlay, scene, look, &look.templates[0], &pose, None);
    let fine = match fine {
        Some(fine) => compare(simd, overlay, scene, look, fine, &pose, None),
        None => base,
    };
    // A view from a turntable is never met exactly, so its pixels cannot contradict it.
    let mut contradiction = Contradiction::default();
    if !search.gallery.view(hypothesis.view).has_azimuth() {
        let (pair, _) = Pair::of_view(simd, search, look, &pose, resolution(look, &pose, PAIRED));
        contradiction = Contradiction::new(simd, &pair, &Residual::new(simd, &pair));
    }
    let prior = prior(search.gallery, pose.scale());
    let row = [coarse.row(), base.row(), fine.row(), coloured.row(), contradiction.row(), &[prior]]
        .concat();
    let score = prior + search.classifiers.verified.log_odds(simd, &row);
    Some(Verified {
        hypothesis: Hypothesis { pose, score, ..*hypothesis },
        support,
        contradiction,
        viewpoint: search.gallery.view(hypothesis.view).viewpoint,
        toward: Vec::new(),
        row,
    })
}
