//! The small network that describes a crop, as a whole and cell by cell.
//!
//! It is a residual network of eleven convolutions and 20 million multiply-adds, which goes down to
//! 8 x 8 cells, on to 4 x 4 for their context, and back. `training/network/` makes its weights, and
//! `model.py` there is this file's twin.

use std::cell::Cell;

use super::convolution::Output::{Linear, Rectified, Residual};
use super::convolution::{Convolution, Map};
use super::crop::{CHANNELS, SIDE};
use super::weights::layers;
use crate::base::lazy::Lazy;
use crate::base::simd::*;
use crate::base::threads::with_scratch;
use crate::model::embedding::{PART, WHOLE};

/// Cells along a side of a crop, and in all of it.
pub const ACROSS: usize = 8;
pub const CELLS: usize = ACROSS * ACROSS;
pub const CUES: usize = 8;

/// What the network says of one crop. Cells are counted row by row.
pub struct Description {
    /// Each cell's descriptor, of unit length, with the cells along the inner axis.
    pub parts: [[f32; CELLS]; PART],
    /// The descriptor of the object in the middle of the crop, of unit length. It changes little as
    /// the object rotates.
    pub whole: [f32; WHOLE],
    /// What else the matcher reads of each cell. The first is the logit of its foreground.
    pub cues: [[f32; CUES]; CELLS],
    /// The share of each cell that shows that object.
    pub foreground: [f32; CELLS],
    /// The share of each cell whose colour is known.
    pub known: [f32; CELLS],
}

struct Network {
    stem: Convolution,
    fine: Convolution,
    to_cells: Convolution,
    cells: [Convolution; 2],
    to_context: Convolution,
    context: [Convolution; 2],
    from_context: Convolution,
    mix: Convolution,
    head: Convolution,
}

/// A thread's working memory.
struct Maps {
    crop: Map,
    fine: [Map; 2],
    cells: [Map; 2],
    context: [Map; 2],
    from_context: Map,
    head: [Map; 2],
}

impl Maps {
    fn new() -> Box<Self> {
        let pair = |side, channels| [(); 2].map(|()| Map::zeros(side, channels));
        Box::new(Self {
            crop: Map::zeros(SIDE, CHANNELS),
            fine: pair(2 * ACROSS, 32),
            cells: pair(ACROSS, 64),
            context: pair(ACROSS / 2, 128),
            from_context: Map::zeros(ACROSS / 2, 64),
            head: pair(ACROSS, PART + WHOLE + CUES),
        })
    }
}

/// Describes the crop that `draw` makes, by writing all of a map.
pub fn describe(draw: impl FnOnce(&mut Map)) -> Box<Description> {
    static NETWORK: Lazy<Network> = Lazy::new(Network::compiled_in);
    thread_local!(static MAPS: Cell<Option<Box<Maps>>> = Cell::default());
    with_scratch(&MAPS, |maps| {
        let maps = maps.get_or_insert_with(Maps::new);
        draw(&mut maps.crop);
        vectorised!(simd => NETWORK.run(simd, maps))
    })
}

impl Network {
    fn compiled_in() -> Self {
        let layer = layers();
        Self {
            stem: layer("stem"),
            fine: layer("fine"),
            to_cells: layer("to_cells"),
            cells: ["cells_a", "cells_b"].map(&layer),
            to_context: layer("to_context"),
            context: ["context_a", "context_b"].map(&layer),
            from_context: layer("from_context"),
            mix: layer("mix"),
            head: layer("head"),
        }
    }

    #[simd]
    fn run<S: Simd>(&self, simd: S, maps: &mut Maps) -> Box<Description> {
        let ([stem, fine], [mixed, head]) = (&mut maps.fine, &mut maps.head);
        let ([cells, between_cells], [context, between]) = (&mut maps.cells, &mut maps.context);
        self.stem.apply(simd, &maps.crop, stem, Rectified);
        self.fine.apply(simd, stem, fine, Rectified);
        self.to_cells.apply(simd, fine, cells, Rectified);
        self.cells[0].apply(simd, cells, between_cells, Rectified);
        self.cells[1].apply(simd, between_cells, cells, Residual);
        self.to_context.apply(simd, cells, context, Rectified);
        self.context[0].apply(simd, context, between, Rectified);
        self.context[1].apply(simd, between, context, Residual);
        self.from_context.apply(simd, context, &mut maps.from_context, Linear);
        for cell in 0..CELLS {
            let (x, y) = (cell % ACROSS, cell / ACROSS);
            let added = &maps.from_context.at(x / 2, y / 2)[..64];
            for (value, added) in cells.at_mut(x, y).iter_mut().zip(added) {
                *value = (*value + added).max(0.0);
            }
        }
        self.mix.apply(simd, cells, mixed, Rectified);
        self.head.apply(simd, mixed, head, Linear);
        read_head(head, &maps.crop)
    }
}

/// A cell's channels are its descriptor, its share of the whole's, and its cues.
#[inline(always)]
fn read_head(head: &Map, crop: &Map) -> Box<Description> {
    const CELL_SIDE: usize = SIDE / ACROSS;
    let mut said = Box::new(Description {
        parts: [[0.0; CELLS]; PART],
        whole: [0.0; WHOLE],
        cues: [[0.0; CUES]; CELLS],
        foreground: [0.0; CELLS],
        known: [0.0; CELLS],
    });
    for cell in 0..CELLS {
        let (x, y) = (cell % ACROSS, cell / ACROSS);
        let (part, rest) = head.at(x, y).split_at(PART);
        let gain = unit_gain(part);
        for channel in 0..PART {
            said.parts[channel][cell] = part[channel] * gain;
        }
        said.cues[cell].copy_from_slice(&rest[WHOLE..][..CUES]);
        said.foreground[cell] = 1.0 / (1.0 + (-rest[WHOLE]).exp());
        for channel in 0..WHOLE {
            said.whole[channel] += rest[channel] * said.foreground[cell];
        }
        // Four pixels stand for a cell.
        for [across, down] in [[2, 2], [5, 2], [2, 5], [5, 5]] {
            let pixel = crop.at(x * CELL_SIDE + across, y * CELL_SIDE + down);
            said.known[cell] += 0.25 * pixel[CHANNELS - 1];
        }
    }
    let gain = unit_gain(&said.whole);
    said.whole.iter_mut().for_each(|value| *value *= gain);
    said
}

#[inline(always)]
fn unit_gain(values: &[f32]) -> f32 {
    values.iter().map(|value| value * value).sum::<f32>().sqrt().max(1e-12).recip()
}
