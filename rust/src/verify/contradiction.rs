//! Telling what the picture contradicts from what is merely hidden.
//!
//! What hides an object comes from outside its outline. So the pixels that disagree with the view are
//! split in two: those that are joined to the outline by others, which may be hidden, and those that
//! agreeing parts enclose, as another word on the same button is. Each is weighed by how much it says
//! about the object: by the smaller eigenvalue of the structure tensor (Shi and Tomasi, 1994), which is
//! large at corners and in print, and zero along a plain side.
//!
//! Nor is a part hidden where the picture shows bare ground in its place.

use super::pair::{Pair, WIDE_BLUR};
use super::patch::OUTSIDE;
use super::pixel::{colour, colours, gap, gaps, median_colour};
use super::residual::{Residual, fade};
use crate::base::simd::*;
use crate::image::Plane;
use crate::image::gradients::differences;

/// A pixel disagrees from this excess, or from so many times the median where that is more.
const DISAGREES: f32 = 14.0;
const TIMES_TYPICAL: f32 = 3.0;
/// The share of disagreeing neighbours from which a pixel belongs to a disagreeing part.
const NEARBY: f32 = 0.15;
/// Colours differ from the ground's from this many levels, beyond its own spread.
const APART: f32 = 16.0;
/// A pixel shows one of two colours if it is within this share of their squared distance from it.
const NEAR: f32 = 0.1;

features! {
    /// All are 0 for a view that was not paired.
    Contradiction {
        paired,
        similarity,
        /// The mean excess, as a logarithm: over the whole view, and over the parts that agree.
        excess,
        agreeing_excess,
        /// The shares of the view's information in disagreeing parts that are enclosed, and that are open
        /// to the outside.
        lost_enclosed,
        lost_open,
        /// The same shares of its area.
        area_enclosed,
        area_open,
        /// Of the area in which the view differs from the ground: the share that shows bare ground, and
        /// the size of what has the view's colour where it has only ground, within its outline and around it.
        bare,
        extra,
        beyond,
        /// From 0 to 1: how nearly the ground is of one colour.
        plain_ground,
        /// The offset and the blur of the fitted photometry.
        fade,
        blur,
        /// How much information the view has, as a logarithm.
        information,
    }
}

impl Contradiction {
    #[simd]
    pub fn new<S: Simd>(simd: S, pair: &Pair, residual: &Residual) -> Self {
        let Plane { width, height, stride, .. } = pair.coverage;
        let limit = DISAGREES + TIMES_TYPICAL * residual.typical(pair);
        let (mut disagrees, mut nearby) = (Plane::new(width, height), Plane::default());
        for at in (0..stride * height).step_by(LANES) {
            store(
                ones(load(simd, &residual.excess.values, at).simd_gt(limit)),
                &mut disagrees.values,
                at,
            );
        }
        disagrees.smooth(simd, WIDE_BLUR, &mut nearby);
        let (open, information) =
            (open_parts(simd, pair, &nearby), information(simd, &pair.predicted[0]));

        let (zero, spread) = (splat(simd, 0.0), pair.ground.spread[0]);
        let ground = [
            splat(simd, pair.ground.colour[0]),
            splat(simd, pair.ground.colour[1]),
            splat(simd, pair.ground.colour[2]),
        ];
        let apart = (APART + 3.0 * spread).powi(2);
        let inked =
            pair.patch.sample(|at| gap(colour(&pair.predicted, at), pair.ground.colour) > apart);
        let ink = median_colour(&pair.predicted, &inked);
        let (near_ink, ink) = (
            NEAR * gap(ink, pair.ground.colour),
            [splat(simd, ink[0]), splat(simd, ink[1]), splat(simd, ink[2])],
        );
        let mut sums = [zero; 11];
        for at in (stride..stride * (height - 1)).step_by(LANES) {
            let (cover, seen) =
                (load(simd, &pair.coverage.values, at), load(simd, &pair.patch.seen.values, at));
            let (inside, wrong) =
                (ones(cover.simd_gt(0.5)) * seen, load(simd, &disagrees.values, at));
            let (part, open) = (
                ones(load(simd, &nearby.values, at).simd_gt(NEARBY)) * inside,
                load(simd, &open.values, at),
            );
            let says = load(simd, &information.values, at) * inside;
            let (expected, found) = (
                gaps(colours(simd, &pair.predicted, at), ground),
                gaps(colours(simd, &pair.patch.colours, at), ground),
            );
            let inked = ones(expected.simd_gt(apart));
            let shows_ink = ones(
                found.simd_gt(apart)
                    & gaps(colours(simd, &pair.patch.colours, at), ink).simd_lt(near_ink),
            );
            let shows_ground = ones(found.simd_lt((expected * NEAR).min(apart)));
            let terms = [
                inside,
                says,
                part,
                part * open,
                says * part,
                says * part * open,
                (inside - part) * load(simd, &residual.excess.values, at),
                inside * inked,
                wrong * inked * shows_ground,
                wrong * (-inked + 1.0) * shows_ink,
                ones(cover.simd_lt(OUTSIDE)) * seen * shows_ink,
            ];
            for k in 0..terms.len() {
                sums[k] += terms[k];
            }
        }
        let [area, says, part, open, lost, lost_open, agreeing, ink, bare, extra, beyond] =
            totals(&sums);
        let (area, all) = (area + 1.0, says + 1e-3);
        let plain_ground = 1.0 / (1.0 + (spread / (4.0 + pair.patch.noise)).powi(2));
        // Small shares matter most, so each is given as its root.
        let of_ink = |count: f32| (count / (ink + 0.02 * area)).min(1.0).sqrt() * plain_ground;
        Self {
            paired: 1.0,
            similarity: residual.similarity(pair),
            excess: residual.mean.ln_1p(),
            agreeing_excess: (agreeing / (area - part)).ln_1p(),
            lost_enclosed: ((lost - lost_open).max(0.0) / all).sqrt(),
            lost_open: lost_open / all,
            area_enclosed: ((part - open).max(0.0) / area).sqrt(),
            area_open: open / area,
            bare: of_ink(bare),
            extra: of_ink(extra),
            beyond: of_ink(beyond),
            plain_ground,
            fade: fade(pair).clamp(-1.0, 1.0),
            blur: pair.photometry.blur,
            information: (says / (100.0 * pair.photometry.gain.max(0.05))).ln_1p(),
        }
    }
}

/// 1 in the disagreeing parts that reach the view's outline, or the end of the picture.
#[inline(always)]
fn open_parts<S: Simd>(simd: S, pair: &Pair, nearby: &Plane) -> Plane {
    let Plane { width, height, stride, .. } = *nearby;
    let (mut open, mut pending) = (Plane::new(width, height), Vec::new());
    for at in (0..stride * height).step_by(LANES) {
        let within =
            load(simd, &pair.coverage.values, at) * load(simd, &pair.patch.seen.values, at);
        let starts = load(simd, &nearby.values, at).simd_gt(NEARBY) & within.simd_lt(0.9);
        pending.extend(lanes_of(starts).map(|lane| at + lane));
    }
    while let Some(at) = pending.pop() {
        for next in [at.wrapping_sub(1), at + 1, at.wrapping_sub(stride), at + stride] {
            if next < stride * height
                && open.values[next] == 0.0
                && nearby.values[next] > NEARBY
                && pair.patch.seen.values[next] > 0.0
            {
                open.values[next] = 1.0;
                pending.push(next);
            }
        }
    }
    open
}

/// The root of the structure tensor's smaller eigenvalue, less a little of the larger, which the
/// steps of a slanted edge would otherwise leave.
#[inline(always)]
fn information<S: Simd>(simd: S, luma: &Plane) -> Plane {
    let Plane { width, height, stride, .. } = *luma;
    let (mut products, mut tensor) =
        ([(); 3].map(|()| Plane::new(width, height)), [(); 3].map(|()| Plane::default()));
    for at in (stride..stride * (height - 1)).step_by(LANES) {
        let [x, y] = differences(simd, &luma.values, at, stride);
        for (plane, product) in products.iter_mut().zip([x * x, x * y, y * y]) {
            store(product * 0.25, &mut plane.values, at);
        }
    }
    for (product, smooth) in products.iter().zip(&mut tensor) {
        product.smooth(simd, WIDE_BLUR, smooth);
    }
    let [mut says, ..] = products;
    for at in (0..stride * height).step_by(LANES) {
        let [xx, xy, yy] = colours(simd, &tensor, at);
        let (mean, gap) = ((xx + yy) * 0.5, ((xx - yy) * (xx - yy) * 0.25 + xy * xy).sqrt());
        store(
            ((mean - gap).max(0.0).sqrt() - (mean + gap).sqrt() * 0.1).max(0.0),
            &mut says.values,
            at,
        );
    }
    says
}
