//! Finding the view of a solid that fits best, and the viewpoint between it and its neighbours.
//!
//! The search moves to a neighbouring view while that fits better. The fit falls off about linearly
//! on both sides of the true viewpoint, so the viewpoint is the apex of a tent through the fits of the
//! best view and its two neighbours.

use super::compare::{GUESSED, fit_base};
use crate::geometry::{Transform, angle_between};
use crate::model::Kind;
use crate::search::{Hypothesis, Search};
use crate::verify::blocks::Overlay;

/// With a view every so many degrees, alignment reaches from one to the next.
const DENSE_VIEWS: f32 = 15.0;

parameters! {
    Parameters {
        max_steps: usize = 4,
        /// How far the visible surface lies from a solid's axis, as a share of half its width.
        surface: f32 = 0.8,
        /// A viewpoint within this share of the gap from a view is taken for that view, whose pose stands.
        at_a_view: f32 = 0.15,
        /// From this share of the gap, the two views count equally. It is under a half, because noise
        /// only ever lowers the estimated share.
        midway: f32 = 0.3,
    }
}

/// A neighbouring view that has been aligned too, and how far the instance lies toward it.
#[derive(Clone)]
pub struct Toward {
    pub neighbour: Hypothesis,
    pub share: f32,
}

/// Whether alignment reaches a view's neighbours on both sides.
pub fn has_dense_views(search: &Search, row: u32) -> bool {
    let is_near = |side: Option<(u32, f32)>| side.is_some_and(|(_, gap)| gap.abs() <= DENSE_VIEWS);
    search.gallery.around(row)[0].into_iter().all(is_near)
}

/// The best view, the interpolated viewpoint, and the neighbours that it lies toward.
pub fn best_view(
    search: &Search,
    parameters: &Parameters,
    overlay: &mut Overlay,
    start: &Hypothesis,
) -> Option<(Hypothesis, [f32; 2], Vec<Toward>)> {
    let gallery = search.gallery;
    if gallery.object(start.object).kind == Kind::Flat {
        return Some((*start, gallery.view(start.view).viewpoint, Vec::new()));
    }
    let (mut best, comparison) = vectorised!(simd => fit_base(simd, search, overlay, start, &[]))?;
    let mut best_fit = comparison.fit();
    let mut tried = vec![(best.view, best_fit, best)];
    for _ in 0..parameters.max_steps {
        let from = best;
        for row in gallery.siblings(from.view) {
            if tried.iter().any(|&(known, ..)| known == row) {
                continue;
            }
            let (other, fit) =
                step_to(search, parameters, overlay, &from, row).unwrap_or((from, 0.0));
            tried.push((row, fit, other));
            if fit > best_fit {
                (best, best_fit) = (other, fit);
            }
        }
        if best.view == from.view {
            break;
        }
    }
    let (mut viewpoint, mut toward) = (gallery.view(best.view).viewpoint, Vec::new());
    for (angle, sides) in viewpoint.iter_mut().zip(gallery.around(best.view)) {
        let measured =
            |(row, gap): (u32, f32)| Some((*tried.iter().find(|&&(known, ..)| known == row)?, gap));
        let [Some(below), Some(above)] = sides.map(|side| measured(side?)) else { continue };
        let offset = apex((best_fit - below.0.1, below.1), (best_fit - above.0.1, above.1));
        *angle += offset;
        let ((row, _, neighbour), gap) = if offset < 0.0 { below } else { above };
        let Parameters { at_a_view, midway, .. } = parameters;
        let share = 0.5 * ((offset / gap - at_a_view) / (midway - at_a_view)).clamp(0.0, 1.0);
        if share > 0.0 && neighbour.view == row {
            toward.push(Toward { neighbour, share });
        }
    }
    Some((best, [viewpoint[0].rem_euclid(360.0), viewpoint[1]], toward))
}

/// The same instance taken for a neighbouring view, and its fit. Over a wide gap, the print on a can
/// or a box has moved sideways, further than alignment reaches, and which way depends on the turntable.
fn step_to(
    search: &Search,
    parameters: &Parameters,
    overlay: &mut Overlay,
    from: &Hypothesis,
    row: u32,
) -> Option<(Hypothesis, f32)> {
    let [here, there] = [from.view, row].map(|row| search.gallery.view(row).viewpoint[0]);
    let gap = angle_between(here, there);
    let slide =
        parameters.surface * search.look(from).shape.extent()[0] / 2.0 * gap.to_radians().sin();
    let shifts: &[f32] = if gap.abs() > DENSE_VIEWS { &[0.0, -slide, slide] } else { &[0.0] };
    let fitted = shifts.iter().filter_map(|&shift| {
        let pose = from.pose * Transform::scale_then_shift(1.0, [shift, 0.0]);
        let guess = Hypothesis { pose, ..*from }.as_view(search.gallery, row);
        let (found, comparison) =
            vectorised!(simd => fit_base(simd, search, overlay, &guess, GUESSED))?;
        Some((found, comparison.fit()))
    });
    fitted.max_by(|a, b| a.1.total_cmp(&b.1))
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
