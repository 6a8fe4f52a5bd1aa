//! What speaks for and against a solid at a pose. A classifier weighs it.

use super::context::{Context, Placed};
use super::fit::{Parameters, Pass};
use super::least_squares::Sums;
use super::light::{Light, Sampled, Tolerance};
use super::lines::PLACES;
use crate::base::simd::*;
use crate::solid::Source;
use crate::solid::aspect::{BYTE_STEPS, GRID, Patches, SURFACE_BLOCKS};
use crate::solid::mesh::Pose;

features! {
    /// Shares are of the points that lie within the picture.
    Evidence {
        /// The logarithm of the solid's size in pixels, and the share of it within the picture.
        log_size,
        framed,
        /// 1 if the colours say nothing: for a bare mesh, or in a grey picture.
        colourless,
        /// The mean response of the outline, the same in a narrow window, and without regard to colours.
        outline,
        outline_sharp,
        outline_edges,
        /// The mean number of edges per step along its lines, which is what chance would give.
        outline_clutter,
        /// The agreement of the tones just inside, just outside and further outside, and the mean
        /// fall from the first to the second.
        inside,
        outside,
        beyond,
        fall,
        /// The share of the outline that has an edge, where the tone inside agrees.
        bounded,
        /// The share across which the solid's tone runs on without an edge.
        leaking,
        /// The mean weight of the inner edges, and then as for the outline.
        inner_weight,
        inner,
        inner_sharp,
        inner_edges,
        inner_clutter,
        /// The agreement of the surface's tones under the fitted light, and in half the tolerance.
        tones,
        tones_sharp,
        /// What that light adds: to brightness, and to chromaticity along and across the solid's own.
        brighter,
        dimmer,
        saturation,
        tint,
        /// The correlations of the seen brightness and chromaticity with the solid's own.
        brightness_correlation,
        chroma_correlation,
        /// The spreads of what the light leaves unexplained in those, where the tones agree.
        brightness_residual,
        chroma_residual,
        /// The outline, the inner edges and the tones of the half that fits best, and of the other.
        best_outline,
        best_inner,
        best_tones,
        other_outline,
        other_tones,
        /// The share of the brightness's variance that shading explains.
        shading,
        /// Of the gradients between neighbouring points: the agreement of the seen with the
        /// expected, and how much is expected and seen.
        gradients,
        gradients_expected,
        gradients_seen,
        /// The same agreement, and the share that differs, where the tones agree.
        gradients_in_sight,
        gradients_differing,
    }
}

/// What a detection reports beside its score.
#[derive(Clone, Copy, Default)]
pub struct Rated {
    pub evidence: Evidence,
    /// The share of the solid that the picture confirms.
    pub visible: f32,
    /// A bit for each of the first points of the surface: whether it has the expected tone.
    pub support: u64,
    /// The RMS distance of the matched edges from the fitted ones, in pixels.
    pub residual: f32,
}

/// The directions that cut a solid into halves.
const CUTS: [[f32; 2]; 4] = [[1.0, 0.0], [0.7, 0.7], [0.0, 1.0], [-0.7, 0.7]];

/// Sums of a value and of its weight: on one side of each cut, and in all.
struct Halves<S: Simd>([F<S>; 10]);

impl<S: Simd> Halves<S> {
    #[inline(always)]
    fn add(&mut self, [x, y]: [F<S>; 2], middle: [f32; 2], value: F<S>, weight: F<S>) {
        for cut in 0..=CUTS.len() {
            let weight = match CUTS.get(cut) {
                Some(&[u, v]) => {
                    weight * ones((x - middle[0]).mul_add(u, (y - middle[1]) * v).simd_gt(0.0))
                }
                None => weight,
            };
            self.0[2 * cut] = value.mul_add(weight, self.0[2 * cut]);
            self.0[2 * cut + 1] += weight;
        }
    }

    /// The mean in each half, with opposite halves side by side. One that is out of sight has 0.
    #[inline(always)]
    fn means(&self) -> [f32; 8] {
        let sums = totals(&self.0);
        std::array::from_fn(|half| {
            let (value, weight) = (sums[half / 2 * 2], sums[half / 2 * 2 + 1]);
            let (value, weight) =
                if half % 2 == 0 { (value, weight) } else { (sums[8] - value, sums[9] - weight) };
            value / (weight + 0.05 * sums[9] + 1.0)
        })
    }
}

/// Of the pose at which a pass ended, from so many blocks of the surface. Shading and gradients are
/// measured only if those are all.
#[simd]
pub fn rate<S: Simd>(
    simd: S,
    context: &Context,
    parameters: &Parameters,
    pass: &Pass<S>,
    pose: &Pose,
    blocks: usize,
) -> Rated {
    let (placed, zero) = (Placed::new(simd, context, pose), splat(simd, 0.0));
    let mut rated = Rated::default();
    rated.evidence.log_size = (placed.size / 32.0).ln().min(1.0);
    rated.evidence.colourless =
        f32::from(context.solid.source == Source::Bare || !context.in_colour);
    let [mut outline, mut inner, mut tones] =
        [Halves([zero; 10]), Halves([zero; 10]), Halves([zero; 10])];
    of_edges(simd, pass, &mut rated, &mut outline, &mut inner);

    let mut samples = Vec::with_capacity(blocks);
    for block in &placed.aspect.surface[..blocks] {
        samples.push(Sampled::new(simd, context, &placed, block));
    }
    let light = Light::of(simd, context, &samples[..blocks.min(6)], &parameters.tolerance);
    of_tones(simd, &samples, &light, &parameters.tolerance, &mut rated, &mut tones);
    if blocks == SURFACE_BLOCKS {
        let (surface, tolerance) = (&placed.aspect.surface, &parameters.tolerance);
        of_shading(simd, surface, &samples, &light, tolerance, &mut rated.evidence);
    }

    let (outline, inner, tones) = (outline.means(), inner.means(), tones.means());
    let merit = |half: usize| outline[half] + 0.5 * (inner[half] + tones[half]);
    let best = (0..8).max_by(|&a, &b| merit(a).total_cmp(&merit(b))).unwrap_or(0);
    let evidence = &mut rated.evidence;
    (evidence.best_outline, evidence.other_outline) = (outline[best], outline[best ^ 1]);
    (evidence.best_tones, evidence.other_tones) = (tones[best], tones[best ^ 1]);
    evidence.best_inner = inner[best];
    rated
}

/// The first points of an aspect are spread evenly, so their mean is the middle.
#[inline(always)]
fn middle<S: Simd>(pixel: &[F<S>; 2], exists: F<S>) -> [f32; 2] {
    let [x, y, count] = totals(&[pixel[0] * exists, pixel[1] * exists, exists]);
    [x / count.max(1e-6), y / count.max(1e-6)]
}

#[inline(always)]
fn of_edges<S: Simd>(
    simd: S,
    pass: &Pass<S>,
    rated: &mut Rated,
    outline: &mut Halves<S>,
    inner: &mut Halves<S>,
) {
    const WIDTH: f32 = 1.1;
    const NARROW: f32 = 0.5;
    let (zero, middle) = (splat(simd, 0.0), middle(&pass.lines[0].pixel, pass.lines[0].exists));
    let (mut sums, mut sides, mut squares) = ([[zero; 6]; 2], [zero; 6], [zero; 2]);
    for (block, lines) in pass.lines.iter().enumerate() {
        let (moved, weight) = (lines.moved(&pass.step), lines.weight);
        let (response, offset) = lines.best(&lines.responses, moved, WIDTH);
        let (edge, mut clutter) = (lines.best(&lines.edges, moved, WIDTH).0, zero);
        for place in 0..PLACES {
            clutter += lines.edges[place];
        }
        let is_inner = block >= pass.outline_blocks;
        let sharp = lines.best(&lines.responses, moved, NARROW).0;
        let values = [splat(simd, 1.0), response, sharp, edge, (clutter - edge) * 0.4];
        for part in 0..5 {
            sums[usize::from(is_inner)][part] += values[part] * weight;
        }
        sums[usize::from(is_inner)][5] += lines.exists;
        squares[0] += (offset - moved) * (offset - moved) * response * weight;
        squares[1] += response * weight;
        if is_inner {
            inner.add(lines.pixel, middle, response, weight);
            continue;
        }
        outline.add(lines.pixel, middle, response, weight);
        let (inside, outside) = (lines.agreement_at(moved - 1.7), lines.agreement_at(moved + 1.7));
        let leak = inside.min(outside) * edge.mul_add(-1.0, 1.0);
        let values = [
            inside,
            outside,
            lines.agreement_at(moved + 4.5),
            (inside - outside).max(0.0),
            inside * edge,
            leak,
        ];
        for part in 0..6 {
            sides[part] = values[part].mul_add(weight, sides[part]);
        }
    }
    let e = &mut rated.evidence;
    let ([count, outer @ .., all], [weight, inner @ .., _]) = (totals(&sums[0]), totals(&sums[1]));
    // A few points must not speak as loudly as many.
    let count = count + 0.1 * (all - count) + 1e-3;
    [e.outline, e.outline_sharp, e.outline_edges, e.outline_clutter] = outer.map(|sum| sum / count);
    [e.inner, e.inner_sharp, e.inner_edges, e.inner_clutter] =
        inner.map(|sum| sum / (weight + 2.0));
    e.inner_weight = weight / all.max(1.0);
    [e.inside, e.outside, e.beyond, e.fall, e.bounded, e.leaking] =
        totals(&sides).map(|sum| sum / count);
    e.bounded /= e.inside + 0.05;
    let [square, weight] = totals(&squares);
    rated.residual = pass.spacing * (square / weight.max(1e-6)).sqrt();
}

#[inline(always)]
fn of_tones<S: Simd>(
    simd: S,
    samples: &[Sampled<S>],
    light: &Light,
    tolerance: &Tolerance,
    rated: &mut Rated,
    halves: &mut Halves<S>,
) {
    let (zero, middle) = (splat(simd, 0.0), middle(&samples[0].pixel, samples[0].exists));
    let (mut sums, mut moments) = ([zero; 7], [[zero; 5]; 3]);
    let narrow = tolerance.widened(0.5);
    for (block, &Sampled { seen, own, exists, weight, pixel }) in samples.iter().enumerate() {
        let expected = light.on(own);
        let agreement = tolerance.agreement(seen, expected);
        halves.add(pixel, middle, agreement, weight);
        if block < u64::BITS as usize / LANES {
            rated.support |= (agreement * weight).simd_gt(0.5).to_bitmask() << (block * LANES);
        }
        let (agreeing, [l, r, y]) = (
            agreement * weight,
            [seen[0] - expected[0], seen[1] - expected[1], seen[2] - expected[2]],
        );
        let values = [
            exists,
            weight,
            agreeing,
            narrow.agreement(seen, expected) * weight,
            l * l * agreeing,
            r.mul_add(r, y * y) * agreeing,
            (agreement.mul_add(5.0, -0.5)).max(0.0).min(1.0) * weight,
        ];
        for part in 0..7 {
            sums[part] += values[part];
        }
        for part in 0..3 {
            let (a, b) = (own[part], seen[part]);
            let values = [a, b, a * a, b * b, a * b];
            for at in 0..5 {
                moments[part][at] = values[at].mul_add(weight, moments[part][at]);
            }
        }
    }
    let [all, count, agreeing, sharp, brightness, chroma, visible] = totals(&sums);
    let (e, count) = (&mut rated.evidence, count + 1e-3);
    rated.visible = visible / all.max(1.0);
    (e.framed, e.tones, e.tones_sharp) = (count / all.max(1.0), agreeing / count, sharp / count);
    e.brightness_residual = (brightness / (agreeing + 1e-3)).sqrt() * 2.0;
    e.chroma_residual = (chroma / (agreeing + 1e-3)).sqrt() * 15.0;
    // The solid's own mean, its variance, that of the picture, and their covariance.
    let [light_moments, red, yellow] =
        [totals(&moments[0]), totals(&moments[1]), totals(&moments[2])].map(|sums| {
            let [a, b, aa, bb, ab] = sums.map(|sum| sum / count);
            [a, (aa - a * a).max(0.0), (bb - b * b).max(0.0), ab - a * b]
        });
    let correlation =
        |[_, own, seen, both]: [f32; 4], floor: f32| both / ((own + floor) * (seen + floor)).sqrt();
    e.brightness_correlation = correlation(light_moments, 0.01);
    e.chroma_correlation = correlation(std::array::from_fn(|at| red[at] + yellow[at]), 4e-4);
    let (own, [brighter, redder, yellower]) = (red[0].hypot(yellow[0]), light.offset);
    if e.colourless == 0.0 {
        let along = (redder * red[0] + yellower * yellow[0]) / (own + 0.03);
        (e.brighter, e.dimmer) = (brighter.max(0.0), (-brighter).max(0.0));
        (e.saturation, e.tint) =
            (along * 10.0, (redder.hypot(yellower).powi(2) - along * along).max(0.0).sqrt() * 15.0);
    }
}

/// Fits the brightness as the solid's own, under a distant light that is dimmer in hollows. Then
/// compares the differences between neighbouring points.
#[inline(always)]
fn of_shading<S: Simd>(
    simd: S,
    surface: &[Patches],
    samples: &[Sampled<S>],
    light: &Light,
    tolerance: &Tolerance,
    evidence: &mut Evidence,
) {
    /// What holds each term of the shading at its usual value, in shares of the points.
    const RIDGE: [f32; 6] = [1e-4, 0.02, 0.01, 0.01, 0.02, 0.01];
    const USUAL: [f32; 6] = [0.0, 0.0, 0.0, 0.0, 0.25, -0.3];
    let zero = splat(simd, 0.0);
    let (mut terms, mut weights) = ([[zero; 6]; SURFACE_BLOCKS], [zero; SURFACE_BLOCKS]);
    let (mut sums, mut squares) = (Sums::new(simd), zero);
    for (block, sample) in samples.iter().enumerate() {
        let [x, y] = widen_pair(simd, &surface[block].normals, BYTE_STEPS);
        let facing = (-x.mul_add(x, y * y) + 1.0).max(0.0).sqrt();
        let hollow = widen(simd, &surface[block].hollows) * BYTE_STEPS.recip();
        terms[block] = [splat(simd, 1.0), sample.own[0], x, y, facing, hollow];
        weights[block] =
            sample.weight * tolerance.widened(1.3).agreement(sample.seen, light.on(sample.own));
        let change = sample.seen[0] - sample.own[0];
        sums.add(&terms[block], change, weights[block]);
        squares += change * change * weights[block];
    }
    let (normal, squares) = (sums.normal(), squares.reduce_sum());
    let count = normal.matrix[0][0] + 1e-3;
    let Some(fitted) = normal.solve(&RIDGE.map(|share| share * count), &USUAL) else { return };
    let (before, mut after) = (squares - normal.right[0].powi(2) / count, squares);
    for row in 0..6 {
        let product: f32 = (0..6).map(|column| normal.matrix[row][column] * fitted[column]).sum();
        after += fitted[row] * (product - 2.0 * normal.right[row]);
    }
    evidence.shading = (before - after) / (before + 0.004 * count);

    // Each point's seen and expected tone, with chromaticity on the scale of brightness.
    const CHROMA: f32 = 2.5;
    let mut points = [[0f32; 8]; SURFACE_BLOCKS * LANES];
    let mut grid = [u16::MAX; (GRID + 1) * GRID + 1];
    let cell = |at: usize| {
        let cells = &surface[at / LANES].cells;
        usize::from(cells[1][at % LANES]) * GRID + usize::from(cells[0][at % LANES])
    };
    for (block, Sampled { seen, own, weight, .. }) in samples.iter().enumerate() {
        let mut expected = own[0];
        for term in 0..6 {
            expected = terms[block][term].mul_add(fitted[term], expected);
        }
        let rows = [
            seen[0],
            seen[1] * CHROMA,
            seen[2] * CHROMA,
            weights[block],
            expected,
            own[1] * CHROMA,
            own[2] * CHROMA,
            *weight,
        ];
        for lane in lanes_of(weight.simd_gt(0.0)) {
            for part in 0..8 {
                points[block * LANES + lane][part] = rows[part][lane];
            }
            grid[cell(block * LANES + lane)] = (block * LANES + lane) as u16;
        }
    }
    /// The squared difference between neighbours that noise and small errors make.
    const FAINT: f32 = 0.004;
    let (mut all, mut in_sight) = ([0.0; 4], [0.0; 3]);
    for (at, point) in points.iter().enumerate().filter(|(_, point)| point[7] > 0.0) {
        let (mut seen, mut expected, mut both, mut weight) = (0f32, 0f32, 0f32, point[3]);
        for other in
            [1, GRID].into_iter().filter_map(|step| points.get(usize::from(grid[cell(at) + step])))
        {
            for part in 0..3 {
                let (a, b) = (other[part] - point[part], other[4 + part] - point[4 + part]);
                (seen, expected, both) = (seen + a * a, expected + b * b, both + a * b);
            }
            weight = weight.min(other[3]);
        }
        let agreement = both / ((seen + FAINT) * (expected + FAINT)).sqrt();
        let differing = (seen + expected - 2.0 * both) / (seen + expected + 4.0 * FAINT);
        all = [
            all[0] + 1.0,
            all[1] + agreement,
            all[2] + expected / (expected + FAINT),
            all[3] + seen / (seen + 4.0 * FAINT),
        ];
        in_sight = [
            in_sight[0] + weight,
            in_sight[1] + weight * agreement,
            in_sight[2] + weight * differing,
        ];
    }
    [evidence.gradients, evidence.gradients_expected, evidence.gradients_seen] =
        [1, 2, 3].map(|at| all[at] / (all[0] + 4.0));
    [evidence.gradients_in_sight, evidence.gradients_differing] =
        [1, 2].map(|at| in_sight[at] / (in_sight[0] + 4.0));
}
