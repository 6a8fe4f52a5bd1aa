//! Comparing the scene with a template at a pose, which gives the classifiers' features.
//!
//! The sectors are ranked first, by a quality that needs no photometry: a weighted sum of the
//! agreement of hue, the squared gradient correlation, and the share of edges met. The photometry is
//! then fitted on the better half, and each half is measured by itself: a hidden object has one
//! excellent half, a solid seen from aside has two fair ones, and a chance match has neither.

use super::blocks::Overlay;
use super::edges::{self, Tally};
use super::features::{Comparison, Whole};
use super::halves::sum_half;
use super::null_hypothesis::null_test;
use super::photometry::{even_out, fit_photometry};
use super::rated::{BlockPhotometry, Rated};
use super::sectors::{self, SECTORS};
use super::support::Support;
use crate::align::edges::Aligner;
use crate::base::simd::*;
use crate::geometry::{Transform, length};
use crate::image::Scene;
use crate::model::{Appearance, Template};

/// The share of a sector's edges that must be met for them to vouch for it.
const EDGES_MET: f32 = 0.55;
/// With this share of textured blocks, anything that hides a part of the view shows in them.
const TEXTURED: f32 = 0.7;

#[simd]
pub fn compare<S: Simd>(
    simd: S,
    overlay: &mut Overlay,
    scene: &Scene,
    look: &Appearance,
    template: &Template,
    pose: &Transform,
    mut support: Option<&mut Support>,
) -> Comparison {
    let (extent, in_colour) = (look.shape.extent(), scene.in_colour && !look.shape.grey);
    let units_from_grid = template.grid_from_units().inverse();
    let step = pose.scale() / template.grid.scale;
    let level = scene.pyramid.level_for(step);
    let level_from_grid = scene.pyramid.level_from_picture(level) * *pose * units_from_grid;
    let noise = scene.noise(level);
    let blocks = overlay.blocks(simd, template, &scene.pyramid.levels[level], &level_from_grid);
    let mut rated = Vec::with_capacity(blocks.len());
    for blocks in &blocks {
        rated.push(Rated::new(blocks, &units_from_grid, extent, in_colour, noise));
    }
    let aligner = Aligner::new(scene, template, pose);
    let (tallies, directions) =
        edges::tally(simd, &aligner, pose, extent, support.as_deref_mut().map(|s| &mut s.edges));
    let (best_bits, qualities, in_frame) = rank(simd, &rated, &tallies);
    let unevenness = even_out(simd, &mut rated, best_bits);
    let photometry = fit_photometry(simd, &rated, best_bits);

    let mut comparison = Comparison {
        null_test: null_test(simd, &aligner, pose, directions),
        ..Comparison::default()
    };
    let (mut evidence, mut gradients) = (0.0, [0.0; 2]);
    for (half, bits) in [(&mut comparison.rest, !best_bits), (&mut comparison.best, best_bits)] {
        let sums = sum_half(simd, &rated, bits, &photometry, noise);
        let edges = Tally::sum(
            tallies
                .iter()
                .enumerate()
                .filter(|(index, _)| bits >> index & 1 == 1)
                .map(|(_, tally)| tally),
        );
        (*half, [comparison.whole.variation, comparison.whole.hue_variation]) =
            sums.features(&edges);
        evidence += sums.fine_structure;
        gradients =
            [sums.template_gradient / (sums.core + 1e-3), sums.scene_gradient / (sums.core + 1e-3)];
    }
    let edges = Tally::sum(tallies.iter());
    if let Some(support) = support {
        let edged = tallies
            .iter()
            .enumerate()
            .map(|(index, tally)| u8::from(tally.met() > EDGES_MET) << index)
            .sum();
        confirm(simd, &rated, &photometry, noise, edged, support);
        support.edges_met = (edges.clear / (edges.inner + edges.outline + 1e-3)).min(1.0);
        support.finish(extent);
    }
    let outline_strength = edges.outline_strength / (edges.outline_near + 0.5);
    let (saturation, [red, yellow]) = (length(photometry.hue), photometry.tint);
    let tint_along = (red * photometry.hue[0] + yellow * photometry.hue[1]) / (saturation + 0.03);
    let [first, _, third, _, _, sixth, _, last] = qualities;
    comparison.whole = Whole {
        first,
        third,
        sixth,
        last,
        evidence: evidence.sqrt(),
        inner_count: edges.inner.sqrt(),
        outline_count: edges.outline.sqrt(),
        outline_contrast: outline_strength / (outline_strength + 2.0 * gradients[1] + noise),
        saturation,
        tint_across: (red * red + yellow * yellow - tint_along * tint_along).max(0.0).sqrt(),
        tint_along,
        log_gain: photometry.gain.ln().clamp(-2.5, 1.0),
        log_contrast: (photometry.contrast / photometry.gain).ln().clamp(-2.0, 2.0),
        unevenness,
        in_colour: f32::from(in_colour),
        in_frame,
        noise: noise / (noise + photometry.contrast * (gradients[0] + 1.0)),
        log_resolution: step.ln().min(0.0),
        anisotropy: pose.foreshortening(),
        ..comparison.whole
    };
    comparison
}

/// The bits of the better half of the sectors, the sectors' qualities from the best down, and the
/// share of the object that lies in the picture.
#[inline(always)]
fn rank<S: Simd>(
    simd: S,
    rated: &[Rated<S>],
    tallies: &[Tally; SECTORS],
) -> (u8, [f32; SECTORS], f32) {
    let mut sums = [[splat(simd, 0.0); 5]; SECTORS];
    for r in rated {
        let matched = r.correlation.max(0.0) * r.correlation * r.texture;
        sectors::add(
            &mut sums,
            r.sector,
            [r.blocks.area, r.blocks.seen, r.rough_hue * r.blocks.seen, r.texture, matched],
        );
    }
    let (mut ranked, mut whole, mut in_frame) = ([(0.0, 0.0, 0); SECTORS], 1e-3, 0.0);
    for index in 0..SECTORS {
        let [area, seen, hue, texture, matched] = totals(&sums[index]);
        let quality = 0.25 * (hue + 0.1) / (seen + 0.2)
            + 0.4 * (matched + 0.06) / (texture + 0.2)
            + 0.35 * tallies[index].met();
        ranked[index] = (quality * ((seen + 0.01) / (area + 0.01)).sqrt(), area + 0.1, index);
        (whole, in_frame) =
            (whole + area + 0.1, in_frame + seen + 0.1 * (seen + 0.01) / (area + 0.01));
    }
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let (mut bits, mut taken) = (0, 0.0);
    for &(_, area, index) in &ranked {
        if taken < 0.42 * whole {
            (bits, taken) = (bits | 1 << index, taken + area);
        }
    }
    (bits, ranked.map(|(quality, ..)| quality), in_frame / whole)
}

/// Lists the blocks that agree. A block that looks flat and agrees in colour is confirmed too. Less
/// is asked in the `edged` sectors, since the background bleeds into every block of a thin part.
#[inline(always)]
fn confirm<S: Simd>(
    simd: S,
    rated: &[Rated<S>],
    photometry: &BlockPhotometry,
    noise: f32,
    edged: u8,
    support: &mut Support,
) {
    let (mut confirmed, mut whole, mut textured) =
        (splat(simd, 0.0), splat(simd, 1e-6), splat(simd, 0.0));
    for r in rated {
        let [similarity, shade, hue] = r.under(photometry, noise);
        let structure =
            r.blocks.core.simd_gt(0.2).select(similarity.max(r.correlation * r.texture), shade);
        let agrees = (structure.mul_add(2.0, shade) + hue.max(r.rough_hue))
            .simd_gt(sectors::among(r.sector, edged).mul_add(-0.7, 1.9))
            & r.blocks.seen.simd_gt(0.0);
        (confirmed, whole) =
            (ones(agrees).mul_add(r.blocks.seen, confirmed), whole + r.blocks.area);
        textured += r.texture;
        support.blocks.extend(lanes_of(agrees).map(|lane| [r.at[0][lane], r.at[1][lane]]));
    }
    support.texture = (textured.reduce_sum() / whole.reduce_sum() / TEXTURED).min(1.0).powi(4);
    support.visible = confirmed.reduce_sum() / whole.reduce_sum();
}
