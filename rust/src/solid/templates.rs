//! Coarse templates of a solid, one for each of some aspects at each rotation in the picture.
//!
//! A template is a list of features on a grid of cells, as in LINE-2D (Hinterstoisser and others,
//! 2012). A feature names a cell and a *channel*: a direction of the outline, an orientation of an
//! inner edge, or a tone of the palette. The scan keeps a table of each channel's responses, laid out
//! so that one load gives a feature's response at 8 x 8 positions. A feature is stored as its place there.

use std::f32::consts::TAU;

use rayon::prelude::*;

use super::aspect::{Aspect, BYTE_STEPS, Edges};
use super::mesh::Vector;
use super::palette::{MAX_TONES, Palette};
use super::symmetry::Symmetries;
use crate::base::simd::LANES;
use crate::geometry::{Point, distance};

/// Cells per [`Aspect::size`], and the most from a template's middle to a feature.
pub const CELLS_PER_SIZE: f32 = 6.0;
pub const REACH: usize = 8;
/// The positions along each side of a tile, and the cells along a side that its templates can read.
pub const POSITIONS: usize = 8;
pub const SPAN: usize = POSITIONS + 2 * REACH;

pub const DIRECTIONS: usize = 16;
pub const ORIENTATIONS: usize = DIRECTIONS / 2;
/// The first channel of each kind: the outline by its outward direction; an inner edge by the
/// direction in which it gets brighter, or by its orientation; a tone; and a tone with no edge near.
pub const OUTLINE: usize = 0;
pub const RISING: usize = OUTLINE + DIRECTIONS;
pub const EDGES: usize = RISING + DIRECTIONS;
pub const TONES: usize = EDGES + ORIENTATIONS;
pub const CALM: usize = TONES + MAX_TONES;
const CHANNELS: usize = CALM + MAX_TONES;
/// The table has a row of [`POSITIONS`] bytes for each channel, first column and row.
pub const TABLE_ROWS: usize = CHANNELS * (2 * REACH + 1) * SPAN;

pub const FEATURES: usize = 64;
const OUTLINE_FEATURES: usize = 32;
const MAX_EDGE_FEATURES: usize = 20;
/// An inner edge of less weight may well not show.
const MIN_EDGE_WEIGHT: f32 = 0.42;
pub const ROLLS: usize = 24;
/// The cosine of 16 degrees, the least angle between the aspects that have templates.
const APART: f32 = 0.962;

pub struct Templates {
    pub palette: Palette,
    /// The aspects that have templates.
    pub aspects: Vec<u32>,
    /// By aspect and roll.
    pub features: Vec<[u16; FEATURES]>,
}

#[inline(always)]
pub const fn table_row(channel: usize, column: usize, row: usize) -> usize {
    (channel * (2 * REACH + 1) + column) * SPAN + row
}

/// The rotation in the picture, from x towards y, in radians.
pub fn roll_angle(roll: usize) -> f32 {
    TAU * roll as f32 / ROLLS as f32
}

/// A feature before it is rotated.
enum Feature {
    Outline(f32),
    Rising(f32),
    Edge(f32),
    /// With its channel.
    Tone(usize),
}

impl Templates {
    pub fn new(all: &[Aspect], symmetries: &Symmetries) -> Self {
        let (palette, mut aspects, mut taken) =
            (Palette::new(all), Vec::new(), Vec::<Vector>::new());
        for (aspect, number) in all.iter().zip(0..) {
            if taken.iter().all(|&other| symmetries.cosine(other, aspect.direction()) < APART) {
                taken.push(aspect.direction());
                aspects.push(number);
            }
        }
        let features = aspects.par_iter().flat_map_iter(|&number| {
            let features = features(&all[number as usize], &palette);
            (0..ROLLS).map(move |roll| rolled(&features, roll_angle(roll)))
        });
        Self { features: features.collect(), palette, aspects }
    }
}

/// Each with its place, in cells from the middle.
fn features(aspect: &Aspect, palette: &Palette) -> Vec<(Point, Feature)> {
    const CALM_CELLS: f32 = 1.2;
    /// An edge whose change of luma is this much of all that makes it has a known sign.
    const SIGNED: f32 = 0.6 * BYTE_STEPS;
    let cells = |points: &[[i16; LANES]; 3], lane| {
        aspect.seen(points, lane).map(|at| at * CELLS_PER_SIZE / aspect.size)
    };
    let edges = |blocks: &[Edges], least: f32| {
        let lanes = blocks.iter().flat_map(|block| (0..LANES).map(move |lane| (block, lane)));
        let lanes =
            lanes.filter(|&(block, lane)| f32::from(block.weights[lane]) > least * BYTE_STEPS);
        Vec::from_iter(lanes.map(|(block, lane)| {
            let [x, y] = [0, 1].map(|axis| f32::from(block.normals[axis][lane]));
            (cells(&block.points, lane), y.atan2(x), f32::from(block.colours[0][lane]))
        }))
    };
    let (outline, fine) = (edges(&aspect.outline, 0.0), edges(&aspect.fine, MIN_EDGE_WEIGHT));
    let is_calm =
        |at: Point| outline.iter().chain(&fine).all(|edge| distance(edge.0, at) > CALM_CELLS);
    let outline =
        outline.iter().take(OUTLINE_FEATURES).map(|&(at, angle, _)| (at, Feature::Outline(angle)));
    let inner = edges(&aspect.coarse, MIN_EDGE_WEIGHT).into_iter().take(MAX_EDGE_FEATURES);
    let inner = inner.map(|(at, angle, rise)| match rise {
        SIGNED.. => (at, Feature::Rising(angle)),
        _ if rise < -SIGNED => (at, Feature::Rising(angle + TAU / 2.0)),
        _ => (at, Feature::Edge(angle)),
    });
    // The first points of the surface lie along its outline, where a tone is the least sure.
    let tones = aspect.surface.iter().flat_map(|block| (0..LANES).map(move |lane| (block, lane)));
    let tones = tones.filter(|&(block, lane)| block.weights[lane] > 0).cycle().skip(LANES / 2);
    let tones = tones.map(|(block, lane)| {
        let at = cells(&block.points, lane);
        (
            at,
            Feature::Tone(
                if is_calm(at) { CALM } else { TONES } + palette.nearest(&block.tone(lane)),
            ),
        )
    });
    outline.chain(inner).chain(tones).take(FEATURES).collect()
}

fn rolled(features: &[([f32; 2], Feature)], roll: f32) -> [u16; FEATURES] {
    let (sin, cos) = roll.sin_cos();
    let direction =
        |angle: f32| ((angle + roll) / TAU * DIRECTIONS as f32 + 32.5) as usize % DIRECTIONS;
    let cell = |at: f32| ((at + REACH as f32 + 0.5) as usize).min(2 * REACH);
    let mut rows = [0; FEATURES];
    for (row, ([x, y], feature)) in rows.iter_mut().zip(features) {
        let channel = match *feature {
            Feature::Outline(angle) => OUTLINE + direction(angle),
            Feature::Rising(angle) => RISING + direction(angle),
            Feature::Edge(angle) => EDGES + direction(angle) % ORIENTATIONS,
            Feature::Tone(channel) => channel,
        };
        *row = table_row(channel, cell(cos * x - sin * y), cell(sin * x + cos * y)) as u16;
    }
    rows
}
