//! Choosing the points of an [`Aspect`] from a rendering.

use bytemuck::Zeroable;

use super::aspect::{
    Aspect, BYTE_STEPS, EDGE_SIZES, Edges, GRID, OUTLINE_BLOCKS, POINT_STEPS, Patches,
    SURFACE_BLOCKS,
};
use super::mesh::Vector;
use super::rendering::{DISTANCE, Rendering};
use super::tone::{DARK, STEPS, tone};
use crate::base::simd::LANES;
use crate::geometry::{Point, distance, length};
use crate::image::{Plane, Spacing};

/// The weight of the opponent channels beside luma, in the strength of an edge.
pub const CHROMA_GAIN: f32 = 1.7;
/// No point lies further than this many sizes from the middle of its aspect.
pub const MAX_REACH: f32 = 4.0 / 3.0;
/// The relative change of brightness that a unit change of the normal makes under usual light.
const CREASE_GAIN: f32 = 0.3;
/// The relative change per pixel at which an inner edge gets half of the full weight.
const HALF_STRENGTH: f32 = 0.07;
const MIN_STRENGTH: f32 = 0.025;

/// An edge point before it is packed.
struct Edge {
    pixel: Point,
    depth: f32,
    normal: Point,
    colour: [f32; 3],
    weight: f32,
}

/// A rendering at a lower resolution, as blurred as a level of a scene's pyramid. What lies outside
/// the object does not bleed in.
struct Level {
    step: f32,
    coverage: Plane,
    /// Three of colour, three of the normal, and depth.
    planes: Vec<Plane>,
}

impl Level {
    fn new(rendering: &Rendering, step: f32, blur: f32) -> Self {
        let Rendering { coverage, colours, normals, depth, .. } = rendering;
        let size = [coverage.width, coverage.height].map(|side| (side as f32 / step) as usize + 2);
        // The resampler's kernel has room for no wider blur.
        let variance = (blur * step).min(3.4).powi(2);
        let shrunk =
            |plane: &Plane| plane.resized(Spacing { start: [0.0; 2], step }, size, variance);
        let coverage = shrunk(coverage);
        let planes = colours.iter().chain(normals).chain([depth]);
        let planes = planes
            .map(|plane| shrunk(plane).mapped(|at, sum| sum / coverage.values[at].max(1e-4)))
            .collect();
        Self { step, coverage, planes }
    }

    fn nearest(&self, [x, y]: Point) -> (usize, usize) {
        let index = |at: f32, count: usize| ((at / self.step + 0.5) as usize).min(count - 1);
        (index(x, self.coverage.width), index(y, self.coverage.height))
    }

    fn tone(&self, at: (usize, usize)) -> [f32; 3] {
        tone([0, 1, 2].map(|channel| self.planes[channel][at]))
    }
}

/// `has_relief` says whether the rendering's normals and steps in depth are the object's own.
/// `None` if nothing shows, as of a sheet that is seen edge on.
pub fn aspect(rendering: &Rendering, has_relief: bool) -> Option<Aspect> {
    let area: f32 = rendering.coverage.values.iter().sum();
    if area < LANES as f32 {
        return None;
    }
    let middle =
        [rendering.raster.width, rendering.raster.height].map(|side| (side - 1) as f32 / 2.0);
    let rim = rim(rendering);
    let reach = rim.iter().map(|&(at, _)| distance(at, middle)).fold(0.0, f32::max);
    let size = (reach / MAX_REACH).max((reach * (area / std::f32::consts::PI).sqrt()).sqrt());
    let levels = EDGE_SIZES.map(|across| Level::new(rendering, (size / across).max(1.0), 0.8));

    let mut aspect = Aspect::zeroed();
    let pixel_length = DISTANCE / rendering.matrix.m11;
    aspect.rotation = rendering.pose.rotation.into();
    aspect.middle = rendering.point(middle, 0.0).xy().into();
    aspect.size = size * pixel_length;
    pack(rendering, &outline(rendering, &rim, &levels[1]), STEPS, &mut aspect.outline);
    for (level, into) in levels.iter().zip([&mut aspect.coarse[..], &mut aspect.fine[..]]) {
        let edges = inner_edges(rendering, level, has_relief, into.len() * LANES);
        pack(rendering, &edges, [BYTE_STEPS; 3], into);
    }
    aspect.spacing = surface(rendering, area, has_relief, &mut aspect.surface) * pixel_length;
    Some(aspect)
}

/// The middle of each crack between a pixel of the object and one outside, and that first pixel.
fn rim(rendering: &Rendering) -> Vec<(Point, (usize, usize))> {
    let (raster, mut cracks) = (&rendering.raster, Vec::new());
    for (x, y) in (1..raster.height).flat_map(|y| (1..raster.width).map(move |x| (x, y))) {
        for (u, v) in [(x - 1, y), (x, y - 1)] {
            if raster.covers(x, y) != raster.covers(u, v) {
                let inside = if raster.covers(x, y) { (x, y) } else { (u, v) };
                cracks.push(([(x + u) as f32 / 2.0, (y + v) as f32 / 2.0], inside));
            }
        }
    }
    cracks
}

fn outline(rendering: &Rendering, rim: &[(Point, (usize, usize))], level: &Level) -> Vec<Edge> {
    /// A surface whose far side lies within this of its near side is one rounded part.
    const MAX_THICKNESS: f32 = 0.4;
    const REACH: isize = 3;
    let raster = &rendering.raster;
    let edges = rim.iter().filter_map(|&(pixel, (x, y))| {
        // The normal points away from the centre of mass of the coverage nearby.
        let (mut normal, mut total) = ([0.0; 2], 0.0);
        for (dx, dy) in (-REACH..=REACH).flat_map(|dy| (-REACH..=REACH).map(move |dx| (dx, dy))) {
            let (u, v) = (x.wrapping_add_signed(dx), y.wrapping_add_signed(dy));
            let offset = [pixel[0] - u as f32, pixel[1] - v as f32];
            let weight = (1.0 - (offset[0].powi(2) + offset[1].powi(2)) / 10.0).max(0.0);
            if u < raster.width && v < raster.height && raster.covers(u, v) {
                normal = [0, 1].map(|axis| normal[axis] + weight * offset[axis]);
            }
            total += weight;
        }
        // A pinhole or a hair has no direction, and no picture would show it.
        let strength = length(normal);
        (strength > 0.25 * total).then(|| {
            let normal = normal.map(|part| part / strength);
            // The rim of a rounded part lies midway between its near and its far side.
            let near = rendering.depth[(x, y)];
            let gap = raster.farthest[y * raster.width + x].recip() - DISTANCE - near;
            let inside = [0, 1].map(|axis| pixel[axis] - 2.0 * level.step * normal[axis]);
            let is_inside = level.coverage[level.nearest(inside)] > 0.3;
            let colour = level.tone(level.nearest(if is_inside { inside } else { pixel }));
            let depth = near + if gap < MAX_THICKNESS { gap / 2.0 } else { 0.0 };
            Edge { pixel, depth, normal, colour, weight: 1.0 }
        })
    });
    spread(edges.collect(), OUTLINE_BLOCKS * LANES, 0.0, |edge| (edge.pixel, 1.0))
}

/// The maxima of the gradient of all channels together (Di Zenzo, 1986).
fn inner_edges(rendering: &Rendering, level: &Level, has_relief: bool, count: usize) -> Vec<Edge> {
    let Plane { width, height, .. } = level.coverage;
    let depth_per_pixel = level.step * DISTANCE / rendering.matrix.m11;
    let gradients = |x: usize, y: usize| -> [Point; 7] {
        let level_here = level.planes[0][(x, y)] + 2.0 * DARK;
        std::array::from_fn(|channel| {
            let plane = &level.planes[channel];
            let across = (plane[(x + 1, y)] - plane[(x - 1, y)]) / 2.0;
            let down = (plane[(x, y + 1)] - plane[(x, y - 1)]) / 2.0;
            let gain = match channel {
                0 => level_here.recip(),
                1 | 2 => CHROMA_GAIN / level_here,
                _ if !has_relief => 0.0,
                3..6 => CREASE_GAIN,
                // Only a slope that is too steep for one surface is a step from one to another.
                _ => {
                    let slope = length([across, down]) / depth_per_pixel;
                    0.04 * (slope - 1.5).clamp(0.0, 2.5) / (slope * depth_per_pixel + 1e-9)
                }
            };
            [across * gain, down * gain]
        })
    };
    let tensor = |gradients: &[Point; 7]| {
        gradients.iter().fold([0.0; 2], |[a, b], [x, y]| [a + x * x - y * y, b + 2.0 * x * y])
    };
    let is_inner = |x: usize, y: usize, least: f32| level.coverage[(x, y)] > least;
    let strengths = Plane::from_fn(width, height, |x, y| {
        let has_neighbours = (1..width - 1).contains(&x) && (1..height - 1).contains(&y);
        if has_neighbours && is_inner(x, y, 0.5) {
            length(tensor(&gradients(x, y))).sqrt()
        } else {
            0.0
        }
    });
    let mut edges = Vec::new();
    for (x, y) in (1..height - 1).flat_map(|y| (1..width - 1).map(move |x| (x, y))) {
        let strength = strengths[(x, y)];
        if strength < MIN_STRENGTH || !is_inner(x, y, 0.96) {
            continue;
        }
        let gradients = gradients(x, y);
        let [a, b] = tensor(&gradients);
        let (sin, cos) = (b.atan2(a) / 2.0).sin_cos();
        let beside = |side: f32| strengths.bilinear([x as f32 + side * cos, y as f32 + side * sin]);
        let (before, after) = (beside(-1.0), beside(1.0));
        if strength < before || strength <= after {
            continue;
        }
        let shift = (after - before) / (2.0 * (2.0 * strength - before - after));
        let pixel = [(x as f32 + shift * cos) * level.step, (y as f32 + shift * sin) * level.step];
        let along = gradients.map(|[x, y]| x * cos + y * sin);
        let total = along.iter().map(|part| part * part).sum::<f32>().sqrt();
        // An edge at a step in depth belongs to the nearer surface.
        let is_step = along[6].abs() > 0.01;
        let side = if is_step { -along[6].signum() * level.step } else { 0.0 };
        let at = [pixel[0] + side * cos, pixel[1] + side * sin].map(|at| (at + 0.5) as usize);
        let Plane { width, height, .. } = rendering.depth;
        if at[0] < width && at[1] < height && rendering.raster.covers(at[0], at[1]) {
            edges.push(Edge {
                pixel,
                depth: rendering.depth[(at[0], at[1])],
                normal: [cos, sin],
                colour: [0, 1, 2].map(|channel| along[channel] / total),
                weight: strength / (strength + HALF_STRENGTH),
            });
        }
    }
    spread(edges, count, 1.5 * level.step, |edge| (edge.pixel, edge.weight.powi(2)))
}

/// Fills the blocks with a grid of points, and gives its spacing in pixels.
fn surface(rendering: &Rendering, area: f32, has_relief: bool, into: &mut [Patches]) -> f32 {
    let raster = &rendering.raster;
    let widest = raster.width.max(raster.height) as f32 / (GRID - 3) as f32;
    let step = (area / (SURFACE_BLOCKS * LANES) as f32).sqrt().max(widest) * 0.96;
    let level = Level::new(rendering, step, 0.6);
    let Plane { width, height, .. } = level.coverage;
    let wide =
        |plane: &Plane| plane.resized(Spacing { start: [0.0; 2], step: 1.0 }, [width, height], 5.0);
    let around = wide(&level.planes[6].mapped(|at, depth| depth * level.coverage.values[at]));
    let weights = wide(&level.coverage);
    // The points of a thin part are all near its outline, and it must do with those.
    let least = 0.85 * level.coverage.values.iter().copied().fold(0.0, f32::max);
    let cells = (0..height.min(GRID)).flat_map(|y| (0..width.min(GRID)).map(move |x| (x, y)));
    let cells = cells.filter(|&at| level.coverage[at] >= least).collect();
    let cells = spread(cells, into.len() * LANES, 0.0, |&(x, y)| ([x as f32, y as f32], 1.0));
    let cell_length = step * DISTANCE / rendering.matrix.m11;
    for (index, &at) in cells.iter().enumerate() {
        let (block, lane) = (&mut into[index / LANES], index % LANES);
        let depth = level.planes[6][at];
        put(
            &mut block.points,
            lane,
            rendering.point([at.0 as f32 * step, at.1 as f32 * step], depth),
        );
        for channel in 0..3 {
            block.tones[channel][lane] = byte(level.tone(at)[channel] * STEPS[channel]);
        }
        for axis in 0..2 {
            block.normals[axis][lane] = byte(level.planes[3 + axis][at] * BYTE_STEPS);
            block.cells[axis][lane] = [at.0, at.1][axis] as u8;
        }
        let hollow = (depth - around[at] / weights[at]) / (4.0 * cell_length);
        block.hollows[lane] = byte(hollow.max(0.0) * f32::from(has_relief) * BYTE_STEPS);
        block.weights[lane] = i8::MAX;
    }
    step
}

/// Up to `count` items. Each next one has the greatest product of its worth and its distance from
/// those before it, which is over `apart`.
fn spread<T>(items: Vec<T>, count: usize, apart: f32, rate: impl Fn(&T) -> (Point, f32)) -> Vec<T> {
    let (places, worths): (Vec<Point>, Vec<f32>) = items.iter().map(rate).unzip();
    let mut squares = vec![1e8f32; items.len()];
    let mut items = Vec::from_iter(items.into_iter().map(Some));
    let mut chosen = Vec::with_capacity(count);
    while chosen.len() < count {
        // The bits of positive floats are ordered as the floats are.
        let merit = |(at, (&square, &worth)): (usize, (&f32, &f32))| {
            let merit = if square > apart * apart { square * worth * worth } else { 0.0 };
            u64::from(merit.to_bits()) << 32 | at as u64
        };
        let best = squares.iter().zip(&worths).enumerate().map(merit).max().unwrap_or(0);
        if best >> 32 == 0 {
            break;
        }
        let [x, y] = places[best as u32 as usize];
        chosen.extend(items[best as u32 as usize].take());
        for (square, [u, v]) in squares.iter_mut().zip(&places) {
            *square = square.min((u - x) * (u - x) + (v - y) * (v - y));
        }
    }
    chosen
}

fn pack(rendering: &Rendering, edges: &[Edge], colour_steps: [f32; 3], into: &mut [Edges]) {
    for (index, edge) in edges.iter().enumerate() {
        let (block, lane) = (&mut into[index / LANES], index % LANES);
        put(&mut block.points, lane, rendering.point(edge.pixel, edge.depth));
        for axis in 0..2 {
            block.normals[axis][lane] = byte(edge.normal[axis] * BYTE_STEPS);
        }
        for channel in 0..3 {
            block.colours[channel][lane] = byte(edge.colour[channel] * colour_steps[channel]);
        }
        block.weights[lane] = byte(edge.weight * BYTE_STEPS);
    }
}

fn put(points: &mut [[i16; LANES]; 3], lane: usize, point: Vector) {
    for axis in 0..3 {
        points[axis][lane] = (point[axis] * POINT_STEPS).round() as i16;
    }
}

fn byte(value: f32) -> i8 {
    value.round() as i8
}
