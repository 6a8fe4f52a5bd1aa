//! By how many levels each pixel of a part differs from a good one, beyond what is harmless.
//!
//! The part is bent onto the good one by their [`Flow`], and the two make an aligned [`Pair`], which
//! fits the light and the focus. What noise and the play of the edges explain is taken off the rest.
//! Both are measured on the pair itself, so a ragged etching gets more play than a crisp print.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::flow::{self, Flow, Lines, levels};
use super::frame::{Around, Frame};
use super::grid::{blurred, smoothed};
use super::sample::Sample;
use super::texture::Coarse;
use crate::base::simd::*;
use crate::base::statistics::{median, quantile};
use crate::geometry::Transform;
use crate::image::{Image, Plane, Planes};
use crate::model::SAMPLED;
use crate::verify::pair::{Pair, Photometry, WIDE_BLUR};
use crate::verify::patch::Patch;
use crate::verify::pixel::{Colour, gap, steepness};
use crate::verify::residual::{MAX_MAGNIFICATION, NARROW_BLUR, differences, distance};

/// Rows that are compared at a time, so that they stay in the cache, and those that blurs need around them.
const ROWS: usize = 64;
const MARGIN: usize = 7;
/// A pair is measured on strips of about this many pixels, and on at least so many strips.
const TELLING: usize = 64_000;
const MIN_TELLING_STRIPS: usize = 6;
/// The light is fitted to about this many of their pixels.
const FITTED: usize = 24_000;
/// A smaller difference in blur, as a variance, is left to the pair.
const MIN_BLUR: f32 = 0.2;
/// The noise is measured at about this many pixels.
const MEASURED: usize = 4000;
/// A pixel is dark if it lacks this share of the part's mean.
const DARK: f32 = 0.4;

parameters! {
    Parameters {
        flow: flow::Parameters = Default::default(),
        /// So many times the median difference is noise, up to these levels.
        noise: [f32; 2] = [3.5, 30.0],
        /// This share of the brightness is shading. Where a part has little that is dark, the fit of
        /// its light says little of it, and may be off by up to this share of the contrast.
        shading: [f32; 2] = [0.03, 0.1],
        /// The edges' play grows by the first of these for each pixel by which the worst edge of a
        /// typical block is further off than the second, which resampling alone explains.
        play: [f32; 2] = [6.0, 0.15],
        /// Beside an edge, each such pixel also allows these levels, up to the second: ragged edges have stray specks.
        specks: [f32; 2] = [120.0, 60.0],
        /// Pixels by which colour bleeds across an edge.
        bleed: f32 = 0.6,
        /// The typical block is the one with this share of them below it.
        typical: f64 = 0.6,
        /// The least and the most play, in pixels of the coarser picture.
        play_range: [f32; 2] = [0.15, 3.0],
        /// Pixels with a slope of these levels, beyond the noise, are edges.
        edge: f32 = 10.0,
        /// Beside the outline, so many times the ground's spread is its texture, and this share of its brightness a shadow.
        ground: [f32; 2] = [2.0, 0.2],
    }
}

/// A part to inspect, or a good one in its place.
pub struct Subject<'a> {
    /// Where its pixels are read, and where the frame lies there.
    pub image: &'a Image,
    pub image_from_grid: Transform,
    /// Its luma on the frame's grid.
    pub luma: &'a Plane,
    /// Pixels of its picture per pixel of the grid.
    pub scale: f32,
    pub coarse: &'a Coarse,
    pub around: &'a Around,
    pub in_colour: bool,
}

pub struct Excess {
    /// In the levels of the reference, on the frame's grid.
    pub levels: Plane,
    pub flow: Flow,
}

/// The two parts, and all that is needed to lay any rows of one over the other.
struct Comparison<'a> {
    frame: &'a Frame,
    part: &'a Subject<'a>,
    sample: &'a Sample,
    /// The shifts of the flow's rows of blocks, at each column.
    lines: Lines,
    /// 1 beside the outline where that is inspected.
    band: Option<Cow<'a, Plane>>,
    /// What puts the good part on this one's ground.
    change: Colour,
    /// The blur of this part less that of the good one, as a variance.
    softer: f32,
}

/// What is no fault, in the levels of the part's picture.
struct Harmless {
    noise: f32,
    /// Levels beside an edge, which has at least this slope.
    specks: f32,
    edge: f32,
    /// Pixels by which an edge may move.
    play: f32,
    /// The share of the brightness, and of what a pixel lacks of the `mean` one.
    shading: [f32; 2],
    mean: f32,
    bleed: f32,
    /// Beside the part: the ground's texture, and shadows.
    outside: f32,
    /// On the outline, which may not be quite where one ground was exchanged for the other.
    on_outline: f32,
}

impl Excess {
    pub fn new(
        frame: &Frame,
        part: &Subject,
        (sample, good): (&Sample, &Coarse),
        parameters: &Parameters,
    ) -> Self {
        let ([width, height], gain) = (frame.size(), good.gain / part.coarse.gain);
        let change = [0, 1, 2].map(|c| {
            (part.coarse.ground.colour[c] / gain - good.ground.colour[c])
                * f32::from(frame.is_masked)
        });
        let (known, found) = rayon::join(
            || {
                levels(
                    &vectorised!(simd => on_ground(simd, frame, sample, 0, change[0], std::slice::from_ref(&(0..height)))),
                )
            },
            || levels(part.luma),
        );
        let is_plain = part.coarse.plainness.min(good.plainness) > 0.5;
        let flow = Flow::new(
            &known,
            &found,
            &frame.flow_weights[usize::from(is_plain && part.around.is_whole)],
            gain,
            &parameters.flow,
        );
        let [own, other] =
            [part.scale, sample.header.scale].map(|scale| SAMPLED / scale.min(1.0).powi(2));
        let band = is_plain.then(|| frame.band_of(part.around));
        let comparison = Comparison {
            frame,
            part,
            sample,
            lines: flow.lines(width),
            band,
            change,
            softer: own - other,
        };

        // The light, the noise and the play are measured on a few strips, and then hold for all.
        let (magnification, pixel) =
            (part.coarse.gain.min(MAX_MAGNIFICATION), (own.max(other) / SAMPLED).sqrt());
        let (light, [noise, specks, play, dark]) = vectorised!(simd => {
            let (patch, view, whole) = comparison.lay(simd, &telling_strips(&known[0], frame));
            let pair = Pair::fitted_to(simd, patch, &view, whole, FITTED);
            (pair.photometry, measure(simd, &pair, frame.mean, magnification, pixel, parameters))
        });
        let spread = part.coarse.ground.spread[1].max(good.ground.spread[1] * gain);
        let harmless = Harmless {
            noise,
            specks,
            edge: parameters.edge / magnification,
            play,
            shading: [parameters.shading[0], dark],
            mean: frame.mean / magnification,
            bleed: parameters.bleed,
            outside: parameters.ground[0] * spread
                + parameters.ground[1] * part.coarse.ground.colour[0],
            on_outline: gain * gap(change, [0.0; 3]).sqrt(),
        };
        let mut levels = Plane::new(width, height);
        let stride = levels.stride;
        levels.values[..stride * height].par_chunks_mut(stride * ROWS).enumerate().for_each(|(strip, into)| {
            vectorised!(simd => comparison.excess(simd, strip * ROWS, light, &harmless, magnification, into));
        });
        Self { levels, flow }
    }
}

/// The strips to measure a pair on: all of a small frame, or else the one with the most edges in
/// each stretch of it. `luma` is the good part at the flow's first level.
fn telling_strips(luma: &Plane, frame: &Frame) -> Vec<Range<usize>> {
    let ([width, height], weights) = (frame.size(), &frame.flow_weights[0][0]);
    let count = (TELLING / (width * LANES)).max(MIN_TELLING_STRIPS);
    if 2 * count * LANES > height {
        return std::iter::once(0..height).collect();
    }
    let edges = |top: &usize| {
        let y = (top + LANES / 2) * luma.height / height;
        let change = |x: usize| (luma[(x, y)] - luma[(x - 1, y - 1)]).abs() * weights[(x, y)];
        (1..luma.width).map(change).sum::<f32>() as u32
    };
    let best = |stretch: usize| {
        (stretch * height / count..(stretch + 1) * height / count - LANES)
            .step_by(4)
            .max_by_key(edges)
    };
    (0..count).filter_map(best).map(|top| top..top + LANES).collect()
}

/// One channel of some strips of a sample, with a `change` added to what the part does not cover.
#[simd]
fn on_ground<S: Simd>(
    simd: S,
    frame: &Frame,
    sample: &Sample,
    channel: usize,
    change: f32,
    strips: &[Range<usize>],
) -> Plane {
    let mut plane = sample.plane(simd, channel, strips);
    for (row, y) in strips.iter().cloned().flatten().enumerate() {
        for x in (0..plane.width).step_by(LANES) {
            let open = -frame.coverage.load(simd, x, y) + 1.0;
            plane.store(x, row, open.mul_add(change, plane.load(simd, x, row)));
        }
    }
    plane
}

impl Comparison<'_> {
    /// Some strips, one below the other: of the part, of the good part, and their coverage. That is
    /// 1 everywhere, since the good part now lies on this one's ground.
    #[simd]
    fn lay<S: Simd>(&self, simd: S, strips: &[Range<usize>]) -> (Patch, Planes, Plane) {
        // The sharper of the two gets the blur of the other.
        let focus = |plane: Plane, lacking: f32| {
            if lacking > MIN_BLUR { blurred(&plane, lacking) } else { plane }
        };
        let view = [0, 1, 2].map(|c| {
            focus(on_ground(simd, self.frame, self.sample, c, self.change[c], strips), self.softer)
        });
        let (colours, mut seen) =
            self.lines.warp(simd, self.part.image, &self.part.image_from_grid, strips);
        let mut row = 0;
        for strip in strips {
            // Blurs reach across the seams.
            let seam = if strips.len() > 1 { WIDE_BLUR.len() - 1 } else { 0 };
            for y in strip.clone() {
                let is_clear = f32::from(y >= strip.start + seam && y + seam < strip.end);
                for x in (0..seen.width).step_by(LANES) {
                    let mut inspected = self.frame.inner.load(simd, x, y);
                    if let Some(band) = &self.band {
                        inspected = inspected.max(ones(band.load(simd, x, y).simd_gt(0.5)));
                    }
                    seen.store(x, row, seen.load(simd, x, row) * inspected * is_clear);
                }
                row += 1;
            }
        }
        let mut whole = Plane::new(seen.width, seen.height);
        whole.values.fill(1.0);
        let mut patch = Patch {
            colours: colours.map(|plane| focus(plane, -self.softer)),
            seen,
            noise: 0.0,
            in_colour: true,
        };
        if !self.part.in_colour {
            patch.drop_colour();
        }
        (patch, view, whole)
    }

    /// Fills the rows from `top` on. The part's levels times the `magnification` are the reference's.
    #[simd]
    fn excess<S: Simd>(
        &self,
        simd: S,
        top: usize,
        light: Photometry,
        harmless: &Harmless,
        magnification: f32,
        into: &mut [f32],
    ) {
        let (frame, height, stride) = (self.frame, self.frame.size()[1], self.frame.inner.stride);
        let margin = MARGIN + (2.0 * self.softer.abs().sqrt()) as usize;
        let rows = top.saturating_sub(margin)..(top + ROWS + margin).min(height);
        let (patch, view, whole) = self.lay(simd, std::slice::from_ref(&rows));
        // The slope of the light runs over the whole frame, and a pair takes it to run over its own rows.
        let (middle, share) = (
            (rows.start + rows.end) as f32 / height as f32 - 1.0,
            rows.len() as f32 / height as f32,
        );
        let light = Photometry {
            gain: light.gain + light.ramp[1] * middle,
            ramp: [light.ramp[0], light.ramp[1] * share],
            ..light
        };
        let pair = Pair::lit_by(simd, patch, &view, whole, light);
        let (mut distances, slopes) =
            (distances(simd, &pair, harmless.bleed), shared_slopes(simd, &pair));
        let Harmless { noise, specks, edge, play, shading, mean, outside, on_outline, .. } =
            *harmless;
        for at in (0..stride * rows.len()).step_by(LANES) {
            let (in_frame, luma) =
                (at + stride * rows.start, load(simd, &pair.predicted[0].values, at));
            let open = -load(simd, &frame.inner.values, in_frame) + 1.0;
            let fixed = load(simd, &frame.outline.values, in_frame)
                .mul_add(on_outline, open.mul_add(outside, noise));
            let allowed =
                luma.mul_add(shading[0], (-luma + mean).max(0.0).mul_add(shading[1], fixed));
            let slope = load(simd, &slopes.values, at);
            let allowed =
                (slope * edge.recip()).min(1.0).mul_add(specks, slope.mul_add(play, allowed));
            let over = load(simd, &distances.values, at) - allowed;
            store(
                over.max(0.0) * load(simd, &pair.patch.seen.values, at) * magnification,
                &mut distances.values,
                at,
            );
        }
        into.copy_from_slice(
            &smoothed(simd, &distances, NARROW_BLUR).values[stride * (top - rows.start)..]
                [..into.len()],
        );
    }
}

/// A pair's noise, the specks and the play of its edges, and by what share of their contrast its dark places are off.
/// `pixel` is the size of a pixel of the coarser picture on the grid.
#[simd]
fn measure<S: Simd>(
    simd: S,
    pair: &Pair,
    mean: f32,
    magnification: f32,
    pixel: f32,
    parameters: &Parameters,
) -> [f32; 4] {
    let inspected @ &Plane { width, height, stride, .. } = &pair.patch.seen;
    let (distances, slopes) = (distances(simd, pair, parameters.bleed), shared_slopes(simd, pair));
    let [least, most] = parameters.play_range.map(|pixels| pixels * pixel);
    let inside = (0..stride * height).step_by((stride * height / MEASURED) | 1);
    let inside = Vec::from_iter(inside.filter(|&at| inspected.values[at] > 0.9));
    let typical = median(inside.iter().map(|&at| distances.values[at] - least * slopes.values[at]));
    let noise = (parameters.noise[0] * typical).clamp(0.0, parameters.noise[1] / magnification);

    // Each block with edges has a worst one, and a fault is in few of the blocks.
    let (edge, mut shifts) = (parameters.edge / magnification + noise, Vec::new());
    for top in (0..height).step_by(LANES) {
        for x in (0..width).step_by(LANES) {
            let mut worst = splat(simd, -1.0);
            for y in top..(top + LANES).min(height) {
                let slope = slopes.load(simd, x, y);
                let is_edge = slope.simd_gt(edge) & inspected.load(simd, x, y).simd_gt(0.9);
                worst = is_edge.select(
                    worst.max((distances.load(simd, x, y) - noise).max(0.0) / slope.max(edge)),
                    worst,
                );
            }
            shifts.extend(Some(worst.reduce_max()).filter(|&shift| shift >= 0.0));
        }
    }
    let ragged =
        (quantile(shifts.into_iter(), parameters.typical) - parameters.play[1] * pixel).max(0.0);

    let darkness = |at: usize| mean / magnification - pair.predicted[0].values[at];
    let dark = inside
        .iter()
        .filter(|&&at| darkness(at) > DARK * mean / magnification && slopes.values[at] < edge);
    let dark = 1.5 * median(dark.map(|&at| (distances.values[at] - noise) / darkness(at)));
    let specks = (parameters.specks[0] * ragged / pixel).min(parameters.specks[1]) / magnification;
    [
        noise,
        specks,
        (least + parameters.play[0] * ragged).min(most),
        dark.clamp(0.0, parameters.shading[1]),
    ]
}

/// How far each pixel is from what was predicted. Colour bleeds across edges in cameras and in JPEG,
/// as far as a shift by `bleed` pixels would take it.
#[simd]
fn distances<S: Simd>(simd: S, pair: &Pair, bleed: f32) -> Plane {
    let (mut planes, Plane { width, height, stride, .. }) =
        (differences(simd, pair), &pair.coverage);
    let (mut slopes, stride) = (Plane::new(*width, *height), *stride);
    for at in (stride..stride * (height - 1)).step_by(LANES) {
        let mut square = splat(simd, 0.0);
        for Plane { values, .. } in &pair.predicted[1..] {
            for step in [1, stride] {
                let change = load(simd, values, at + step) - load(simd, values, at - step);
                square = change.mul_add(change, square);
            }
        }
        store(square.sqrt() * (0.5 * bleed), &mut slopes.values, at);
    }
    let bled = smoothed(simd, &slopes, WIDE_BLUR);
    for at in (0..stride * height).step_by(LANES) {
        for Plane { values, .. } in &mut planes[1..] {
            store(
                (load(simd, values, at).abs() - load(simd, &bled.values, at)).max(0.0),
                values,
                at,
            );
        }
        store(distance(simd, &planes, at), &mut planes[0].values, at);
    }
    let [distances, ..] = planes;
    distances
}

/// The steepest slope within a pixel that both pictures have. An edge that has moved is in both,
/// while one that is new, or gone, is in only one.
#[simd]
fn shared_slopes<S: Simd>(simd: S, pair: &Pair) -> Plane {
    let Plane { width, height, stride, .. } = pair.coverage;
    let [mut slopes, mut shared] = [(); 2].map(|()| Plane::new(width, height));
    let inner = || (stride + 1..stride * (height - 1) - 1).step_by(LANES);
    for (round, picture) in [&pair.predicted, &pair.patch.colours].into_iter().enumerate() {
        for at in (stride..stride * (height - 1)).step_by(LANES) {
            store(steepness(simd, picture, at), &mut slopes.values, at);
        }
        for at in inner() {
            let mut most = splat(simd, 0.0);
            for row in [at - stride, at, at + stride] {
                let around = &slopes.values[row - 1..][..LANES + 2];
                most = most
                    .max(load(simd, around, 0))
                    .max(load(simd, around, 1))
                    .max(load(simd, around, 2));
            }
            let most =
                if round == 0 { most } else { most.min(load(simd, &shared.values, at)).sqrt() };
            store(most, &mut shared.values, at);
        }
    }
    shared
}
