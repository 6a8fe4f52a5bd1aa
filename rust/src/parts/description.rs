//! Describing a crop, as a whole and cell by cell.
//!
//! Nine convolutions read the backbone's features and the crop's colours. They go from 8 x 8 cells down
//! to 4 x 4 for their context, and back. `Network` in `training/network/model.py` is this file's twin.

use std::cell::Cell;

use super::WEIGHTS;
use crate::base::lazy::Lazy;
use crate::base::simd::*;
use crate::base::threads::with_scratch;
use crate::model::embedding::{PART, WHOLE};
use crate::network::Output::{Linear, Rectified, Residual};
use crate::network::{CHANNELS, Convolution, Features, Map, SIDE, TEXTURE, layers, with_features};

/// Cells along a side of a crop, and in all of it.
pub const ACROSS: usize = 8;
pub const CELLS: usize = ACROSS * ACROSS;
pub const CUES: usize = 8;

/// What the network says of one crop. Cells are counted row by row.
pub struct Description {
    /// Each cell's descriptor, of unit length, with the cells along the inner axis.
    pub parts: [[f32; CELLS]; PART],
    /// The backbone's, alike. They forgive less, and so tell similar things apart better.
    pub textures: [[f32; CELLS]; TEXTURE],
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
    colours: [Convolution; 2],
    to_cells: Convolution,
    to_context: Convolution,
    context: [Convolution; 2],
    from_context: Convolution,
    mix: Convolution,
    head: Convolution,
}

/// A thread's working memory.
struct Maps {
    colours: Map,
    cells: [Map; 2],
    context: [Map; 2],
    from_context: Map,
}

impl Maps {
    fn new() -> Box<Self> {
        let pair = |side, channels| [(); 2].map(|()| Map::zeros(side, channels));
        Box::new(Self {
            colours: Map::zeros(ACROSS, 32),
            cells: pair(ACROSS, PART + WHOLE + CUES),
            context: pair(ACROSS / 2, 128),
            from_context: Map::zeros(ACROSS / 2, PART + WHOLE + CUES),
        })
    }
}

/// Describes the crop that `draw` makes, by writing all of a map.
pub fn describe(draw: impl FnOnce(&mut Map)) -> Box<Description> {
    static NETWORK: Lazy<Network> = Lazy::new(Network::compiled_in);
    thread_local!(static MAPS: Cell<Option<Box<Maps>>> = Cell::default());
    with_features(draw, |features| {
        with_scratch(&MAPS, |maps| {
            let maps = maps.get_or_insert_with(Maps::new);
            vectorised!(simd => NETWORK.run(simd, features, maps))
        })
    })
}

impl Network {
    fn compiled_in() -> Self {
        let layer = layers(WEIGHTS);
        Self {
            colours: ["colours", "from_colours"].map(&layer),
            to_cells: layer("to_cells"),
            to_context: layer("to_context"),
            context: ["context_a", "context_b"].map(&layer),
            from_context: layer("from_context"),
            mix: layer("mix"),
            head: layer("head"),
        }
    }

    #[simd]
    fn run<S: Simd>(&self, simd: S, features: &mut Features, maps: &mut Maps) -> Box<Description> {
        let Maps { colours, cells: [cells, mixed], context: [context, between], from_context } =
            maps;
        self.to_cells.apply(simd, &mut features.coarse, cells, Linear);
        self.colours[0].apply(simd, &mut features.pixels, colours, Rectified);
        self.colours[1].apply(simd, colours, cells, Residual);
        self.to_context.apply(simd, cells, context, Rectified);
        self.context[0].apply(simd, context, between, Rectified);
        self.context[1].apply(simd, between, context, Residual);
        self.from_context.apply(simd, context, from_context, Linear);
        cells.add_enlarged(from_context);
        self.mix.apply(simd, cells, mixed, Rectified);
        self.head.apply(simd, mixed, cells, Linear);
        read_head(cells, features)
    }
}

/// A cell's channels are its descriptor, its share of the whole's, and its cues.
#[inline(always)]
fn read_head(head: &Map, features: &Features) -> Box<Description> {
    const CELL_SIDE: usize = SIDE / ACROSS;
    let mut said = Box::new(Description {
        parts: [[0.0; CELLS]; PART],
        textures: [[0.0; CELLS]; TEXTURE],
        whole: [0.0; WHOLE],
        cues: [[0.0; CUES]; CELLS],
        foreground: [0.0; CELLS],
        known: [0.0; CELLS],
    });
    for cell in 0..CELLS {
        let (x, y) = (cell % ACROSS, cell / ACROSS);
        let (part, rest) = head.at(x, y).split_at(PART);
        set_unit(&mut said.parts, cell, part);
        set_unit(&mut said.textures, cell, features.textures.at(x, y));
        said.cues[cell].copy_from_slice(&rest[WHOLE..][..CUES]);
        said.foreground[cell] = 1.0 / (1.0 + (-rest[WHOLE]).exp());
        for channel in 0..WHOLE {
            said.whole[channel] += rest[channel] * said.foreground[cell];
        }
        // Four pixels stand for a cell.
        for [across, down] in [[2, 2], [5, 2], [2, 5], [5, 5]] {
            let pixel = features.pixels.at(x * CELL_SIDE + across, y * CELL_SIDE + down);
            said.known[cell] += 0.25 * pixel[CHANNELS - 1];
        }
    }
    let gain = unit_gain(&said.whole);
    said.whole.iter_mut().for_each(|value| *value *= gain);
    said
}

#[inline(always)]
fn set_unit<const N: usize>(descriptors: &mut [[f32; CELLS]; N], cell: usize, values: &[f32]) {
    let gain = unit_gain(&values[..N]);
    for channel in 0..N {
        descriptors[channel][cell] = values[channel] * gain;
    }
}

/// The length is a multiple of eight.
#[inline(always)]
fn unit_gain(values: &[f32]) -> f32 {
    let mut squares = [0.0; 8];
    for eight in values.as_chunks::<8>().0 {
        for lane in 0..8 {
            squares[lane] += eight[lane] * eight[lane];
        }
    }
    squares.iter().sum::<f32>().sqrt().max(1e-12).recip()
}
