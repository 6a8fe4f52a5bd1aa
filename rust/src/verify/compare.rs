//! Measuring how well the scene matches a template at a pose.
//!
//! The wedges are ranked first, by what needs no knowledge of the light. The light is then fitted
//! on the better half, and each half is measured by itself: a hidden object has one excellent half,
//! a solid seen from aside has two fair ones, and a chance match has neither.

use std::f32::consts::LN_2;

use nalgebra::{Matrix2, Vector2};

use super::blocks::{Blocks, Overlay};
use super::decoy::{Pinned, pinned};
use super::edges::{self, Tally};
use super::sectors::{self, SECTORS};
use crate::gallery::{Appearance, Template, UNITS_ACROSS};
use crate::geometry::{Point, Transform, length};
use crate::measures;
use crate::picture::{brightness, chromaticity};
use crate::pipeline::Scene;
use crate::pose::align::Aligner;
use crate::simd::*;

/// Levels per pixel at which a block of the template counts as half textured.
const TEXTURE: f32 = 3.0;
/// What distortion costs a view's fit: the nearest view needs the least.
const STRAIN_COST: f32 = 0.3;

measures! {
    /// Agreements over one half of the wedges, mostly from 0 to 1.
    Half {
        /// The correlation of gradients, where the template has any.
        structure,
        /// Its fourth power, which only a close match reaches.
        fine_structure,
        /// Of gradients in size as well, flat places included.
        similarity,
        /// Gradients in the scene where the template is flat.
        clutter,
        shade,
        /// After the fitted tint, strictly; and as it is, leniently.
        hue,
        rough_hue,
        /// Correlations over the blocks.
        shade_pattern,
        hue_pattern,
        inner,
        inner_near,
        outline,
        outline_near,
        /// The number of textured blocks, as a root.
        texture,
    }
}

measures! {
    /// What the halves' measures have to be read against.
    Whole {
        /// The quality of the best wedge, of the third and sixth, and of the worst.
        first,
        third,
        sixth,
        last,
        /// The root of the number of blocks whose structure matches closely.
        evidence,
        /// The roots of the template's numbers of edges.
        inner_count,
        outline_count,
        /// The outline's strength, against the scene's gradients inside the object.
        outline_contrast,
        /// Of the template's better half.
        variation,
        saturation,
        hue_variation,
        /// The fitted light: the change of hue, across the template's own and along it, and the
        /// logarithms of the gain and of the contrast beyond the gain.
        tint_across,
        tint_along,
        log_gain,
        log_contrast,
/// How much that gain changes over the object.
unevenness,
 in_colour,
        in_frame,
        /// The scene's noise, against the template's texture.
        noise,
        /// Scene pixels per template pixel, as a logarithm, up to 0.
        log_resolution,
        strain,
    }
}

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Comparison {
    pub best: Half,
    pub rest: Half,
    pub whole: Whole,
    pub pinned: Pinned,
}

impl Comparison {
    pub fn names() -> impl Iterator<Item = String> {
        let halves = ["best", "rest"]
            .into_iter()
            .flat_map(|half| Half::NAMES.iter().map(move |name| format!("{half}_{name}")));
        halves.chain(Whole::NAMES.iter().chain(Pinned::NAMES).map(|&name| name.into()))
    }

    pub fn row(&self) -> &[f32] {
        bytemuck::cast_slice(std::slice::from_ref(self))
    }

    /// A smooth measure of the fit, from 0 to 1, for choosing among the views of one object.
    pub fn fit(&self) -> f32 {
        let half = |h: &Half| {
            2.0 * h.similarity
                + h.structure
                + h.fine_structure
                + h.shade
                + h.hue
                + h.inner
                + h.outline
        };

        (half(&self.best) + half(&self.rest)) / 16.0 - STRAIN_COST * self.whole.strain
    }
}

/// The places, in units, where the scene confirms an object.
#[derive(Clone, Default)]
pub struct Support {
    pub blocks: Vec<Point>,
    pub edges: Vec<Point>,
    /// Their share of the object.
    pub visible: f32,
}

/// Sixteen blocks, with what can be said of them before the light is known.
#[derive(Clone, Copy)]
struct Rated<S: Simd> {
    blocks: Blocks<S>,
    at: [F<S>; 2],
    sector: i32x16<S>,
    texture: F<S>,
    correlation: F<S>,
    /// The template's and the scene's.
    bright: [F<S>; 2],
    hues: [[F<S>; 2]; 2],
    rough_hue: F<S>,
}

struct Light {
    gain: f32,
    contrast: f32,
    tint: [f32; 2],
    /// The template's mean hue.
    hue: [f32; 2],
}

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
    let (extent, in_colour) = (look.shape.extent(), scene.in_colour && !look.shape.is_grey());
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
    let light = fit_light(simd, &rated, best_bits);

    let mut comparison = Comparison::default();
    comparison.pinned = pinned(simd, &aligner, pose, directions);
    let (mut evidence, mut slopes) = (0.0, [0.0; 2]);
    for (half, bits) in [(&mut comparison.rest, !best_bits), (&mut comparison.best, best_bits)] {
        let sums = sum_half(simd, &rated, bits, &light, noise);
        let edges = Tally::sum(
            tallies
                .iter()
                .enumerate()
                .filter(|(index, _)| bits >> index & 1 == 1)
                .map(|(_, tally)| tally),
        );
        (*half, [comparison.whole.variation, comparison.whole.hue_variation]) =
            sums.measure(&edges);
        evidence += sums.fine_structure;
        slopes = [sums.our_slope / (sums.core + 1e-3), sums.their_slope / (sums.core + 1e-3)];
    }
    if let Some(support) = support {
        confirm(simd, &rated, &light, noise, support);
    }
    let edges = Tally::sum(tallies.iter());
    let outline_strength = edges.outline_strength / (edges.outline_near + 0.5);
    let (saturation, [red, yellow]) = (length(light.hue), light.tint);
    let tint_along = (red * light.hue[0] + yellow * light.hue[1]) / (saturation + 0.03);
    let [first, _, third, _, _, sixth, _, last] = qualities;
    comparison.whole = Whole {
        first,
        third,
        sixth,
        last,
        evidence: evidence.sqrt(),
        inner_count: edges.inner.sqrt(),
        outline_count: edges.outline.sqrt(),
        outline_contrast: outline_strength / (outline_strength + 2.0 * slopes[1] + noise),
        saturation,
        tint_across: (red * red + yellow * yellow - tint_along * tint_along).max(0.0).sqrt(),
        tint_along,
        log_gain: light.gain.ln().clamp(-2.5, 1.0),
        log_contrast: (light.contrast / light.gain).ln().clamp(-2.0, 2.0),
        unevenness,
        in_colour: f32::from(in_colour),
        in_frame,
        noise: noise / (noise + light.contrast * (slopes[0] + 1.0)),
        log_resolution: step.ln().min(0.0),
        strain: length(pose.strain()),
        ..comparison.whole
    };
    comparison
}

impl<S: Simd> Rated<S> {
    #[inline(always)]
    fn new(
        blocks: &Blocks<S>,
        units_from_grid: &Transform,
        extent: [f32; 2],
        in_colour: bool,
        noise: f32,
    ) -> Self {
        let (x, y) = units_from_grid.apply_lanes(blocks.centre[0], blocks.centre[1]);
        let ([aa, ab, bb], zero) = (blocks.products, splat(x.token(), 0.0));
        let (bright, hues) = if in_colour {
            (
                [brightness(blocks.ours), brightness(blocks.theirs)],
                [chromaticity(blocks.ours, 8.0), chromaticity(blocks.theirs, 4.0)],
            )
        } else {
            ([blocks.ours[0], blocks.theirs[0]], [[zero; 2]; 2])
        };
        Self {
            blocks: *blocks,
            at: [x, y],
            sector: sectors::sector(x, y, extent),
            texture: blocks.core * aa / (aa + TEXTURE * TEXTURE),
            correlation: ab / ((aa + 0.1) * (bb + 0.1 * noise * noise)).sqrt(),
            bright,
            hues,
            rough_hue: hue_agreement(hues, [0.0; 2], 0.09),
        }
    }

    /// The agreements of gradients, of brightness and of hue, under a light.
    #[inline(always)]
    fn under(&self, light: &Light, noise: f32) -> [F<S>; 3] {
        let ([aa, ab, bb], [ours, theirs]) = (self.blocks.products, self.bright);
        let (contrast, floor) = (light.contrast, self.floor(light, noise));
        let error = (theirs - ours * light.gain) / (ours.mul_add(light.gain, theirs) + 12.0);
        [
            ab.mul_add(2.0 * contrast, floor) / (aa.mul_add(contrast * contrast, bb) + floor),
            agreement(error * error, 0.06),
            hue_agreement(self.hues, light.tint, 0.03),
        ]
    }

    /// The squared gradient that noise and small changes of light explain.
    #[inline(always)]
    fn floor(&self, light: &Light, noise: f32) -> F<S> {
        let slope = self.bright[1].mul_add(0.008, light.contrast.min(light.gain));
        slope.mul_add(slope, 2.0 * noise * noise)
    }
}

/// Strong colours vary more between cameras, so the `width` grows with the saturation.
#[inline(always)]
fn hue_agreement<S: Simd>([ours, theirs]: [[F<S>; 2]; 2], tint: [f32; 2], width: f32) -> F<S> {
    let (red, yellow) = (theirs[0] - ours[0] - tint[0], theirs[1] - ours[1] - tint[1]);
    agreement(
        red.mul_add(red, yellow * yellow)
            / ours[0].mul_add(ours[0], ours[1] * ours[1]).mul_add(8.0, 1.0),
        width,
    )
}

/// The bits of the better half of the wedges, the wedges' qualities from the best down, and the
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
        let [area, seen, hue, texture, matched] = sectors::totals(&sums[index]);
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

/// Divides the scene by the ramp of light that fits it best, and returns the ramp's steepness.
/// Blocks outside the better half take part as far as their structure matches.
#[inline(always)]
fn even_out<S: Simd>(simd: S, rated: &mut [Rated<S>], bits: u8) -> f32 {
    const PER_UNIT: f32 = 2.0 / UNITS_ACROSS;
    let mut sums = [splat(simd, 0.0); 9];
    for r in rated.iter() {
        let matched = r.correlation.max(0.0) * r.correlation * r.texture;
        let weight =
            sectors::among(r.sector, bits).mul_add(0.5, matched) * r.blocks.seen * r.rough_hue;
        let (x, y) = (r.at[0] * PER_UNIT, r.at[1] * PER_UNIT);
        // A float's bits are its logarithm, to within 0.06 octaves.
        let ratio = ((r.bright[1] + 4.0) / (r.bright[0] + 8.0)).bitcast::<i32x16<S>>()
            - 1f32.to_bits() as i32;
        let octaves = ratio.to_float::<F<S>>() * (1.0 / (1 << 23) as f32);
        let terms =
            [splat(simd, 1.0), x, y, x * x, x * y, y * y, octaves, octaves * x, octaves * y];
        for k in 0..terms.len() {
            sums[k] = terms[k].mul_add(weight, sums[k]);
        }
    }
    let sums = sectors::totals(&sums);
    let [_, x, y, xx, xy, yy, v, vx, vy] = sums.map(|sum| sum / (sums[0] + 1e-6));
    let spread = Matrix2::new(xx - x * x + 0.03, xy - x * y, xy - x * y, yy - y * y + 0.03);
    let ramp = spread.try_inverse().unwrap_or_default() * Vector2::new(vx - v * x, vy - v * y);
    for r in rated {
        let octaves = (r.at[0].mul_add(PER_UNIT, -x) * ramp.x
            + r.at[1].mul_add(PER_UNIT, -y) * ramp.y)
            .max(-2.0)
            .min(2.0);
        let root = octaves.mul_add(-0.5 * LN_2, 1.0) + octaves * octaves * (0.125 * LN_2 * LN_2);
        let factor = root * root;
        r.bright[1] *= factor;
        r.blocks.products[1] *= factor;
        r.blocks.products[2] *= factor * factor;
    }
    ramp.norm().min(2.0)
}

#[inline(always)]
fn fit_light<S: Simd>(simd: S, rated: &[Rated<S>], bits: u8) -> Light {
    let mut sums = [splat(simd, 0.0); 9];
    for r in rated {
        let chosen = sectors::among(r.sector, bits);
        let weight = chosen * r.blocks.seen * r.rough_hue;
        let matched = chosen * r.texture * r.correlation.max(0.0) * r.correlation;
        let ([ours, theirs], [aa, _, bb]) = (r.hues, r.blocks.products);
        let terms = [
            weight,
            weight * r.bright[0],
            weight * r.bright[1],
            weight * ours[0],
            weight * ours[1],
            weight * theirs[0],
            weight * theirs[1],
            matched * aa.sqrt(),
            matched * bb.sqrt(),
        ];
        for k in 0..terms.len() {
            sums[k] += terms[k];
        }
    }
    let [weight, ours, theirs, red, yellow, their_red, their_yellow, our_slope, their_slope] =
        sectors::totals(&sums);
    let weight = weight + 1e-6;
    let gain = (theirs / weight + 3.0) / (ours / weight + 3.0);
    Light {
        gain,
        contrast: (their_slope + 2.0 * gain) / (our_slope + 2.0),
        tint: [(their_red - red) / weight, (their_yellow - yellow) / weight],
        hue: [red / weight, yellow / weight],
    }
}

measures! {
    /// Weighted sums over the blocks of one half.
    Sums {
        seen, core, texture,
        structure, fine_structure, similarity, flat, clutter, our_slope, their_slope,
        shade, hue, rough_hue,
        a, b, aa, ab, bb,
        red_a, yellow_a, red_b, yellow_b, hue_aa, hue_ab, hue_bb,
    }
}

#[inline(always)]
fn sum_half<S: Simd>(simd: S, rated: &[Rated<S>], bits: u8, light: &Light, noise: f32) -> Sums {
    let mut sums = [splat(simd, 0.0); Sums::NAMES.len()];
    for r in rated {
        let chosen = sectors::among(r.sector, bits);
        let (seen, core, texture) =
            (r.blocks.seen * chosen, r.blocks.core * chosen, r.texture * chosen);
        let [similarity, shade, hue] = r.under(light, noise);
        let ([aa, _, bb], [a, b], [ours, theirs]) = (r.blocks.products, r.bright, r.hues);
        let (square, flat) = (r.correlation.max(0.0) * r.correlation, core - texture);
        let clutter = bb
            / (aa.mul_add(light.contrast * light.contrast, r.floor(light, noise)).mul_add(3.0, bb));
        #[rustfmt::skip]
        let terms = [
            seen, core, texture,
            texture * r.correlation, texture * square * square, core * similarity, flat, flat * clutter, core * aa.sqrt(), core * bb.sqrt(),
            seen * shade, seen * hue, seen * r.rough_hue,
            seen * a, seen * b, seen * a * a, seen * a * b, seen * b * b,
            seen * ours[0], seen * ours[1], seen * theirs[0], seen * theirs[1],
            seen * ours[0].mul_add(ours[0], ours[1] * ours[1]),
            seen * ours[0].mul_add(theirs[0], ours[1] * theirs[1]),
            seen * theirs[0].mul_add(theirs[0], theirs[1] * theirs[1]),
        ];
        for k in 0..terms.len() {
            sums[k] += terms[k];
        }
    }
    bytemuck::cast(sectors::totals(&sums))
}

impl Sums {
    /// Also gives how much the template's brightness and hue vary.
    fn measure(&self, edges: &Tally) -> (Half, [f32; 2]) {
        let per_block = 1.0 / (self.seen + 1e-3);
        let [a, b, red_a, yellow_a, red_b, yellow_b] =
            [self.a, self.b, self.red_a, self.yellow_a, self.red_b, self.yellow_b]
                .map(|sum| sum * per_block);
        let (aa, bb) =
            ((self.aa * per_block - a * a).max(0.0), (self.bb * per_block - b * b).max(0.0));
        let hue_aa = (self.hue_aa * per_block - red_a * red_a - yellow_a * yellow_a).max(0.0);
        let hue_bb = (self.hue_bb * per_block - red_b * red_b - yellow_b * yellow_b).max(0.0);
        let hue_ab = self.hue_ab * per_block - red_a * red_b - yellow_a * yellow_b;
        let [inner, inner_near, outline, outline_near] = edges.shares();
        let half = Half {
            structure: self.structure / (self.texture + 0.5),
            fine_structure: self.fine_structure / (self.texture + 0.5),
            similarity: (self.similarity + 0.15) / (self.core + 0.5),
            clutter: (self.clutter + 0.15) / (self.flat + 0.5),
            shade: self.shade * per_block,
            hue: self.hue * per_block,
            rough_hue: self.rough_hue * per_block,
            shade_pattern: (self.ab * per_block - a * b) / ((aa + 9.0) * (bb + 1.0)).sqrt(),
            hue_pattern: hue_ab / ((hue_aa + 1e-4) * (hue_bb + 1e-4)).sqrt(),
            inner,
            inner_near,
            outline,
            outline_near,
            texture: self.texture.sqrt(),
        };
        (half, [aa.sqrt() / (a + 20.0), hue_aa.sqrt()])
    }
}

/// Lists the blocks that agree. A block that looks flat and agrees in colour is confirmed too.
#[inline(always)]
fn confirm<S: Simd>(simd: S, rated: &[Rated<S>], light: &Light, noise: f32, support: &mut Support) {
    let (mut confirmed, mut whole) = (splat(simd, 0.0), splat(simd, 1e-6));
    for r in rated {
        let [similarity, shade, hue] = r.under(light, noise);
        let structure =
            r.blocks.core.simd_gt(0.2).select(similarity.max(r.correlation * r.texture), shade);
        let agrees = (structure.mul_add(2.0, shade) + hue.max(r.rough_hue)).simd_gt(1.9)
            & r.blocks.seen.simd_gt(0.0);
        (confirmed, whole) =
            (ones(agrees).mul_add(r.blocks.seen, confirmed), whole + r.blocks.area);
        let bits = agrees.to_bitmask();
        support.blocks.extend(
            (0..LANES)
                .filter(|lane| bits >> lane & 1 == 1)
                .map(|lane| [r.at[0][lane], r.at[1][lane]]),
        );
    }
    support.visible = confirmed.reduce_sum() / whole.reduce_sum();
}
