//! Which face of a part is up, if it was learned on either.
//!
//! The two faces of a nearly symmetric part score alike, so they are settled as look-alikes are, by
//! the pixels in which they differ. Where nothing in sight tells, the part is not flipped.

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
pub fn settle_face<S: Simd>(
    simd: S,
    search: &Search,
    parameters: &rivals::Parameters,
    overlay: &mut Overlay,
    best: &Verified,
) -> Option<Verified> {
    let Some(other) = other_face(simd, search, parameters, overlay, &best.hypothesis) else {
        return Some(best.clone());
    };
    let (ours, theirs) = (&best.hypothesis, &other.hypothesis);
    let is_flipped = search.gallery.view(ours.view).variant.mirrored;
    let pair = [(search.look(ours), &ours.pose), (search.look(theirs), &theirs.pose)];
    let verdict = disambiguate(simd, search, pair);
    let is_better = match verdict {
        Verdict::First => false,
        Verdict::Second => true,
        Verdict::Alike => is_flipped,
        Verdict::Unclear => theirs.score > ours.score,
    };
    if is_better && is_in_range(simd, search, overlay, theirs) {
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
    // Of a gear's many near fits, the keyway picks the turn.
    let turned = best_rival(simd, search, parameters, guess);
    verify(simd, search, overlay, &Hypothesis { pose: turned.pose, ..guess })
}
