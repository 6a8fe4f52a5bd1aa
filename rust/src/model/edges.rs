//! Edge points of a template, on its outline and inside it.
//!
//! They are ordered so that the first few, however many are taken, spread over the whole object.

use bytemuck::{Pod, Zeroable};

use super::{Rendition, STEPS_PER_UNIT};
use crate::base::simd::*;
use crate::geometry::{Point, length};
use crate::image::Plane;
use crate::image::gradients::{across, differences};

/// In levels per pixel: weaker edges are not kept, and stronger ones are all as good.
const FAINT: f32 = 1.5;
const CLEAR: f32 = 10.0;
/// An outline counts for a little less than a clear edge, as the background may hide it.
const OUTLINE_WEIGHT: f32 = 0.7;

/// Sixteen edge points. Unused lanes are all zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct EdgeBlock {
    position: [[i16; LANES]; 2],
    normal: [[i8; LANES]; 2],
    /// The direction of the change in colour along the normal. Zero on the outline, where it
    /// depends on the background, and where the normal points inward.
    step: [[i8; LANES]; 3],
    /// Levels per pixel.
    strength: [u8; LANES],
}

/// [`EdgeBlock`], as floats.
#[derive(Clone, Copy)]
pub struct EdgeLanes<S: Simd> {
    pub x: F<S>,
    pub y: F<S>,
    pub normal: [F<S>; 2],
    pub step: [F<S>; 3],
    /// From 0 to 1, by strength; 0 on the outline.
    pub inner: F<S>,
    /// 1 or 0.
    pub outline: F<S>,
}

impl EdgeBlock {
    #[inline(always)]
    pub fn lanes<S: Simd>(&self, simd: S) -> EdgeLanes<S> {
        const UNIT: f32 = 1.0 / 127.0;
        let normal = [widen(simd, &self.normal[0]) * UNIT, widen(simd, &self.normal[1]) * UNIT];
        let ([x, y], strength) =
            (widen_pair(simd, &self.position, STEPS_PER_UNIT), widen(simd, &self.strength));
        EdgeLanes {
            x,
            y,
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

pub(super) fn choose(rendition: &Rendition, scale: f32, has_outline: bool) -> Vec<EdgeBlock> {
    let Rendition { colours, coverage, depth, units_from_grid } = rendition;
    let (colours, coverage) = (colours.each_ref(), [coverage]);
    // Near a true outline, the outline's own edge would drown an inner one.
    let min_depth = if has_outline { 2.3 } else { 1.2 };
    let mut edges = edge_points(colours, FAINT, false, |x, y| depth[(x, y)] > min_depth);
    if has_outline {
        edges.extend(edge_points(coverage, 0.05, true, |_, _| true));
    }
    let weight = |edge: &Edge| {
        if edge.on_outline { OUTLINE_WEIGHT } else { (edge.strength / CLEAR).min(1.0) }
    };
    let wanted = ((96.0 * scale.min(6.0)) as usize).next_multiple_of(LANES).max(3 * LANES);
    let chosen = spread(edges.iter().map(|edge| (edge.at, weight(edge))), wanted);
    let pack = |run: &[usize]| {
        let mut block = EdgeBlock::zeroed();
        for (lane, &index) in run.iter().enumerate() {
            let Edge { at, normal, strength, on_outline } = edges[index];
            let (at, mut normal, step) = if on_outline {
                let (at, step) = subpixel(coverage, at, normal);
                (at, normal.map(|n| n * step[0].signum()), [0.0; 3])
            } else {
                block.strength[lane] = (strength.round() as u8).max(1);
                let (at, step) = subpixel(colours, at, normal);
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

/// Pixels where the gradient magnitude of several channels together (Di Zenzo, 1986) peaks along
/// the gradient.
fn edge_points<const C: usize>(
    planes: [&Plane; C],
    least: f32,
    on_outline: bool,
    allowed: impl Fn(usize, usize) -> bool,
) -> Vec<Edge> {
    let (width, height, stride) = (planes[0].width, planes[0].height, planes[0].stride);
    let (mut strength, mut edges) = (Plane::new(width, height), Vec::new());
    vectorised!(simd => {
        for at in (stride..stride * (height - 1)).step_by(LANES) {
            let [xx, _, yy] = tensor(simd, planes, at);
            store((xx + yy).sqrt(), &mut strength.values, at);
        }
        for y in 2..height - 2 {
            for x in (0..width).step_by(LANES) {
                let at = y * stride + x;
                let ([xx, xy, yy], here) = (tensor(simd, planes, at), load(simd, &strength.values, at));
                // These are in proportion to the cosine and sine of twice the gradient's angle.
                let (cosine, sine) = (xx - yy, xy + xy);
                let gap = cosine.mul_add(cosine, sine * sine).sqrt();
                let axis = [cosine.simd_gt(0.0).select(cosine + gap, sine), cosine.simd_gt(0.0).select(sine, gap - cosine)];
                let points = here.simd_ge(least) & gap.simd_gt(0.0) & here.simd_ge(across(simd, &strength.values, at, stride, axis));
                for lane in lanes_of(points) {
                    if x + lane >= 2 && x + lane < width - 2 && allowed(x + lane, y) {
                        let axis = [axis[0][lane], axis[1][lane]];
                        let normal = axis.map(|part| part / length(axis).max(1e-12));
                        edges.push(Edge { at: [(x + lane) as f32, y as f32], normal, strength: here[lane], on_outline });
                    }
                }
            }
        }
    });
    edges
}

#[inline(always)]
fn tensor<S: Simd, const C: usize>(simd: S, planes: [&Plane; C], at: usize) -> [F<S>; 3] {
    let [mut xx, mut xy, mut yy] = [splat(simd, 0.0); 3];
    for plane in planes {
        let [gx, gy] = differences(simd, &plane.values, at, plane.stride);
        (xx, xy, yy) = (gx.mul_add(gx, xx), gx.mul_add(gy, xy), gy.mul_add(gy, yy));
    }
    [xx * 0.25, xy * 0.25, yy * 0.25]
}

/// A bilinear sample of each plane, `distance` from `at` along `normal`.
#[inline(always)]
fn along<const C: usize>(planes: [&Plane; C], at: Point, normal: Point, distance: f32) -> [f32; C] {
    let x = (at[0] + distance * normal[0]).clamp(0.0, planes[0].width as f32 - 1.001);
    let y = (at[1] + distance * normal[1]).clamp(0.0, planes[0].height as f32 - 1.001);
    let (column, row, stride) = (x as i32, y as i32, planes[0].stride);
    let (right, down) = (x - column as f32, y - row as f32);
    planes.map(|plane| {
        let values = &plane.values[row as usize * stride + column as usize..][..stride + 2];
        let [top, bottom] =
            [0, stride].map(|at| values[at] + right * (values[at + 1] - values[at]));
        top + down * (bottom - top)
    })
}

/// Moves a point along its normal to where alignment will see the edge, which is the peak of the
/// differences of samples a pixel apart. Also gives the unit direction of the change there.
fn subpixel<const C: usize>(
    planes: [&Plane; C],
    mut at: Point,
    normal: Point,
) -> (Point, [f32; C]) {
    let mut step = [0.0; C];
    for _ in 0..2 {
        let samples = [-1.5, -0.5, 0.5, 1.5].map(|distance| along(planes, at, normal, distance));
        step = std::array::from_fn(|c| samples[2][c] - samples[1][c]);
        let [before, here, after] = [0, 1, 2]
            .map(|i| (0..C).map(|c| (samples[i + 1][c] - samples[i][c]) * step[c]).sum::<f32>());
        let shift =
            (0.5 * (after - before) / (2.0 * here - before - after).max(1e-9)).clamp(-0.6, 0.6);
        at = [at[0] + shift * normal[0], at[1] + shift * normal[1]];
    }
    let size = step.iter().map(|change| change * change).sum::<f32>().sqrt().max(1e-9);
    (at, step.map(|change| change / size))
}

/// Up to `count` of the points, each the one whose weighted distance to the earlier is greatest.
pub(super) fn spread(points: impl Iterator<Item = (Point, f32)>, count: usize) -> Vec<usize> {
    let mut runs: Vec<[[f32; LANES]; 4]> = Vec::new();
    let mut total = 0;
    for ([x, y], weight) in points {
        runs.resize(total / LANES + 1, [[0.0; LANES], [0.0; LANES], [0.0; LANES], [-1.0; LANES]]);
        for (field, value) in
            runs[total / LANES].iter_mut().zip([x, y, weight * weight, weight * 1e9])
        {
            field[total % LANES] = value;
        }
        total += 1;
    }
    vectorised!(simd => farthest_first(simd, &mut runs, count.min(total)))
}

/// Each run holds sixteen points' x, y, squared weight and merit so far.
#[simd]
fn farthest_first<S: Simd>(simd: S, runs: &mut [[[f32; LANES]; 4]], count: usize) -> Vec<usize> {
    let (mut chosen, mut last) = (Vec::with_capacity(count), [1e9; 2]);
    for _ in 0..count {
        // Floats that are not negative order as their bits do, and integers compare sooner.
        let mut index = lane_numbers(simd);
        let (mut most, mut best) = (i32x16::splat(simd, -1), index);
        for [x, y, weight, merit] in runs.iter_mut() {
            let (dx, dy) = (load(simd, x, 0) - last[0], load(simd, y, 0) - last[1]);
            let now = (dx.mul_add(dx, dy * dy) * load(simd, weight, 0)).min(load(simd, merit, 0));
            store(now, merit, 0);
            let bits = now.bitcast::<i32x16<S>>();
            (most, best, index) =
                (most.max(bits), bits.simd_gt(most).select(index, best), index + LANES as i32);
        }
        let next = most
            .simd_eq(most.reduce_max())
            .select(best, i32x16::splat(simd, i32::MAX))
            .reduce_min() as usize;
        last = [runs[next / LANES][0][next % LANES], runs[next / LANES][1][next % LANES]];
        chosen.push(next);
    }
    chosen
}
