//! Which face of a part is up, if it was learned on either.
//!
//! The two faces of a nearly symmetric part score alike, so they are told apart as look-alikes are,
//! by the pixels in which they differ. Where no visible pixel differs, the part is not flipped.

use super::narrowed::is_in_range;
use crate::base::simd::*;
use crate::model::Variant;
use crate::refine::Verified;
use crate::refine::rivals::{self, best_rival};
use crate::refine::verification::verify;
use crate::search::{Hypothesis, Search};
use crate::verify::blocks::Overlay;
use crate::verify::disambiguation::{Verdict, disambiguate};
use crate::verify::mirror::plain_from_mirrored;

/// The instance on the face that the scene shows. `None` if the query rules that face's angle out.
#[simd]
pub fn choose_face<S: Simd>(
    simd: S,
    search: &Search,
    parameters: &rivals::Parameters,
    overlay: &mut Overlay,
    best: &Verified,
) -> Option<Verified> {
    let Some(other) = other_face(simd, search, parameters, overlay, &best.hypothesis) else {
        return Some(best.clone());
    };
    let (current, opposite) = (&best.hypothesis, &other.hypothesis);
    let is_mirrored = search.gallery.view(current.view).variant.mirrored;
    let pair = [(search.look(current), &current.pose), (search.look(opposite), &opposite.pose)];
    let verdict = disambiguate(simd, search, pair);
    let is_better = match verdict {
        Verdict::First => false,
        Verdict::Second => true,
        Verdict::Alike => is_mirrored,
        Verdict::Unclear => opposite.score > current.score,
    };
    if is_better && is_in_range(simd, search, overlay, opposite) {
        return Some(Verified { viewpoint: best.viewpoint, ..other });
    }
    (verdict != Verdict::Second).then(|| best.clone())
}

/// The same instance taken for the other face, if that was learned and is at all like this one.
#[simd]
fn other_face<S: Simd>(
    simd: S,
    search: &Search,
    parameters: &rivals::Parameters,
    overlay: &mut Overlay,
    hypothesis: &Hypothesis,
) -> Option<Verified> {
    let (gallery, own) = (search.gallery, search.gallery.view(hypothesis.view));
    let wanted = Variant { mirrored: !own.variant.mirrored, ..own.variant };
    let view =
        gallery.variants(hypothesis.view).find(|&row| gallery.view(row).variant == wanted)?;
    let other = &gallery.view(view).look;
    let own_from_other = if wanted.mirrored {
        plain_from_mirrored(&own.look, other)?
    } else {
        plain_from_mirrored(other, &own.look)?.inverse()
    };
    let guess = Hypothesis { view, pose: hypothesis.pose * own_from_other, ..*hypothesis };
    // A gear nearly fits at every tooth, so the rotation is chosen by what breaks its symmetry.
    let rotated = best_rival(simd, search, parameters, guess);
    verify(simd, search, overlay, &Hypothesis { pose: rotated.pose, ..guess })
}
