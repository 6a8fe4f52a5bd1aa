//! Edge points of a template, on its outline and inside it.
//!
//! They are ordered so that the first few, however many are taken, spread over the whole object.

use bytemuck::{Pod, Zeroable};

use super::Rendition;
use crate::geometry::{Point, length};
use crate::picture::Plane;
use crate::simd::*;

pub(super) const STEPS_PER_UNIT: f32 = 128.0;
/// In levels per pixel: weaker edges are not kept, and stronger ones are all as good.
const FAINT: f32 = 1.5;
const CLEAR: f32 = 10.0;
/// An outline counts for a little less than a clear edge, as the background may hide it.
const OUTLINE_WEIGHT: f32 = 0.7;

/// Sixteen edge points. Unused lanes are all zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Edgels {
    position: [[i16; LANES]; 2],
    normal: [[i8; LANES]; 2],
    /// The direction of the change in colour along the normal. Zero on the outline, where it
    /// depends on the background, and where the normal points inward.
    step: [[i8; LANES]; 3],
    /// Levels per pixel.
    strength: [u8; LANES],
}

/// [`Edgels`], as floats.
#[derive(Clone, Copy)]
pub struct EdgelLanes<S: Simd> {
    pub x: F<S>,
    pub y: F<S>,
    pub normal: [F<S>; 2],
    pub step: [F<S>; 3],
    /// From 0 to 1, by strength; 0 on the outline.
    pub inner: F<S>,
    /// 1 or 0.
    pub outline: F<S>,
}

impl Edgels {
    #[inline(always)]
    pub fn lanes<S: Simd>(&self, simd: S) -> EdgelLanes<S> {
        const UNIT: f32 = 1.0 / 127.0;
        let normal = [widen(simd, &self.normal[0]) * UNIT, widen(simd, &self.normal[1]) * UNIT];
        let strength = widen(simd, &self.strength);
        EdgelLanes {
            x: widen(simd, &self.position[0]) * STEPS_PER_UNIT.recip(),
            y: widen(simd, &self.position[1]) * STEPS_PER_UNIT.recip(),
            normal,
            step: [
                widen(simd, &self.step[0]) * UNIT,
                widen(simd, &self.step[1]) * UNIT,
                widen(simd, &self.step[2]) * UNIT,
            ],
            inner: (strength * CLEAR.recip()).min(1.0),
            outline: ones(strength.simd_eq(0.0) & (normal[0].abs() + normal[1].abs()).simd_gt(0.0)),
        }
    }

    pub fn inner_count(&self) -> usize {
        self.strength.iter().filter(|&&strength| strength > 0).count()
    }
}

#[derive(Clone, Copy)]
struct Edge {
    at: Point,
    normal: Point,
    strength: f32,
    on_outline: bool,
}

pub(super) fn choose(rendition: &Rendition, scale: f32, has_outline: bool) -> Vec<Edgels> {
    let Rendition { colours, coverage, depth, units_from_grid } = rendition;
    let (colours, coverage) = (colours.each_ref(), [coverage]);
    // Near a true outline, the outline's own edge would drown an inner one.
    let least_depth = if has_outline { 2.3 } else { 1.2 };
    let mut edges = ridges(colours, FAINT, false, |x, y| depth[(x, y)] > least_depth);
    if has_outline {
        edges.extend(ridges(coverage, 0.05, true, |_, _| true));
    }
    let weight = |edge: &Edge| {
        if edge.on_outline { OUTLINE_WEIGHT } else { (edge.strength / CLEAR).min(1.0) }
    };
    let wanted = ((96.0 * scale.min(6.0)) as usize).next_multiple_of(LANES).max(3 * LANES);
    let chosen = spread(edges.iter().map(|edge| (edge.at, weight(edge))), wanted);
    let pack = |run: &[usize]| {
        let mut block = Edgels::zeroed();
        for (lane, &index) in run.iter().enumerate() {
            let Edge { at, normal, strength, on_outline } = edges[index];
            let (at, mut normal, step) = if on_outline {
                let (at, step) = settle(coverage, at, normal);
                (at, normal.map(|n| n * step[0].signum()), [0.0; 3])
            } else {
                block.strength[lane] = (strength.round() as u8).max(1);
                let (at, step) = settle(colours, at, normal);
                (at, normal, step)
            };
            let sign = if step[0] < 0.0 { -1.0 } else { 1.0 };
            normal = normal.map(|n| n * sign);
            for (axis, position) in units_from_grid.apply(at).into_iter().enumerate() {
                block.position[axis][lane] = (position * STEPS_PER_UNIT).round() as i16;
                block.normal[axis][lane] = (normal[axis] * 127.0).round() as i8;
            }
            for (channel, change) in step.into_iter().enumerate() {
                block.step[channel][lane] = (change * sign * 127.0).round() as i8;
            }
        }
        block
    };
    chosen.chunks(LANES).map(pack).collect()
}

/// Pixels where the gradient of several channels together (Di Zenzo, 1986) is a ridge.
fn ridges<const C: usize>(
    planes: [&Plane; C],
    least: f32,
    on_outline: bool,
    allowed: impl Fn(usize, usize) -> bool,
) -> Vec<Edge> {
    let (width, height, stride) = (planes[0].width, planes[0].height, planes[0].stride);
    let tensor = |at: usize| {
        planes.iter().fold([0.0; 3], |[xx, xy, yy], plane| {
            let v = &plane.values;
            let (gx, gy) = ((v[at + 1] - v[at - 1]) / 2.0, (v[at + stride] - v[at - stride]) / 2.0);
            [xx + gx * gx, xy + gx * gy, yy + gy * gy]
        })
    };
    let mut strength = Plane::new(width, height);
    for at in stride..stride * (height - 1) {
        let [xx, _, yy] = tensor(at);
        strength.values[at] = (xx + yy).sqrt();
    }
    let mut edges = Vec::new();
    for (x, y) in (2..height - 2).flat_map(|y| (2..width - 2).map(move |x| (x, y))) {
        let here = strength[(x, y)];
        if here < least || !allowed(x, y) {
            continue;
        }
        let [xx, xy, yy] = tensor(y * stride + x);
        let gap = length([xx - yy, 2.0 * xy]);
        let axis = if xx > yy { [xx - yy + gap, 2.0 * xy] } else { [2.0 * xy, yy - xx + gap] };
        let (at, normal) = ([x as f32, y as f32], axis.map(|a| a / length(axis).max(1e-12)));
        if gap > 0.0
            && here > along(&strength, at, normal, 1.0)
            && here >= along(&strength, at, normal, -1.0)
        {
            edges.push(Edge { at, normal, strength: here, on_outline });
        }
    }
    edges
}

/// A bilinear sample, `distance` from `at` along `normal`.
fn along(plane: &Plane, at: Point, normal: Point, distance: f32) -> f32 {
    let x = (at[0] + distance * normal[0]).clamp(0.0, plane.width as f32 - 1.001);
    let y = (at[1] + distance * normal[1]).clamp(0.0, plane.height as f32 - 1.001);
    let (column, row) = (x as usize, y as usize);
    let line = |row| {
        plane[(column, row)]
            + (x - column as f32) * (plane[(column + 1, row)] - plane[(column, row)])
    };
    line(row) + (y - row as f32) * (line(row + 1) - line(row))
}

/// Moves a point along its normal to where alignment will see the edge, which is the peak of the
/// differences of samples a pixel apart. Also gives the unit direction of the change there.
fn settle<const C: usize>(planes: [&Plane; C], mut at: Point, normal: Point) -> (Point, [f32; C]) {
    let mut step = [0.0; C];
    for _ in 0..2 {
        let samples = planes
            .map(|plane| [-1.5, -0.5, 0.5, 1.5].map(|distance| along(plane, at, normal, distance)));
        step = samples.map(|s| s[2] - s[1]);
        let [before, here, after] = [0, 1, 2]
            .map(|i| (0..C).map(|c| (samples[c][i + 1] - samples[c][i]) * step[c]).sum::<f32>());
        let shift =
            (0.5 * (after - before) / (2.0 * here - before - after).max(1e-9)).clamp(-0.6, 0.6);
        at = [at[0] + shift * normal[0], at[1] + shift * normal[1]];
    }
    let size = step.iter().map(|change| change * change).sum::<f32>().sqrt().max(1e-9);
    (at, step.map(|change| change / size))
}

/// Up to `count` of the points, each the one whose weighted distance to the earlier is greatest.
pub(super) fn spread(points: impl Iterator<Item = (Point, f32)>, count: usize) -> Vec<usize> {
    let (xs, (ys, weights)): (Vec<f32>, (Vec<f32>, Vec<f32>)) =
        points.map(|([x, y], w)| (x, (y, w))).unzip();
    // Positive floats order as their bits do, and the maximum of integers vectorises.
    let mut merits: Vec<u32> = weights.iter().map(|weight| (weight * 1e9).to_bits()).collect();
    let mut chosen = Vec::new();
    vectorised!(_simd => while chosen.len() < count.min(xs.len()) {
        let most = merits.iter().copied().fold(0, u32::max);
        let next = merits.iter().position(|&merit| merit == most).unwrap_or(0);
        let (x0, y0) = (xs[next], ys[next]);
        for (((merit, x), y), weight) in merits.iter_mut().zip(&xs).zip(&ys).zip(&weights) {
            *merit = (*merit).min((((x - x0) * (x - x0) + (y - y0) * (y - y0)) * weight * weight).to_bits());
        }
        chosen.push(next);
    });
    chosen
}
