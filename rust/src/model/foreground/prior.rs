//! What a small network takes for the object in a box, before colours and edges are weighed.
//!
//! It reads the backbone's maps down to 4 x 4 cells, which see the whole box, and goes up again to
//! 32 x 32. `training/network/foreground.py` is this file's twin.

use super::grid::Grid;
use crate::base::lazy::Lazy;
use crate::base::simd::*;
use crate::network::Output::{Linear, Rectified, Residual};
use crate::network::{CHANNELS, Convolution, Features, Map, SIDE, layers, with_features};

/// Cells along a side of the answer.
const ACROSS: usize = SIDE / 2;

/// The log odds that each cell of a grid's box is the object, and `outside` around the box. The
/// network reads the same box from a `finer` grid.
pub fn prior(finer: &Grid, grid: &Grid, outside: f32) -> Vec<f32> {
    let odds = odds(|into| draw(finer, into));
    let answer = Grid { width: ACROSS, height: ACROSS, frame: [0; 4], colours: Vec::new() };
    grid.filled(outside, |at| {
        answer.sample(&odds, grid.place(at).map(|place| (place + 1.0) / 2.0 * ACROSS as f32 - 0.5))
    })
}

/// The box, stretched to a square. Each pixel is the mean of four samples.
fn draw(grid: &Grid, into: &mut Map) {
    let place =
        |at: usize, sample: usize| (2 * at + sample) as f32 / SIDE as f32 - 1.0 + 0.5 / SIDE as f32;
    for (y, x) in (0..SIDE).flat_map(|y| (0..SIDE).map(move |x| (y, x))) {
        let samples =
            [0, 1, 2, 3].map(|at| grid.rgb(grid.cell([place(x, at % 2), place(y, at / 2)])));
        let mean =
            |channel: usize| samples.iter().map(|rgb| rgb[channel]).sum::<f32>() / (4.0 * 255.0);
        into.at_mut(x, y)[..CHANNELS].copy_from_slice(&[mean(0), mean(1), mean(2), 1.0]);
    }
}

fn odds(draw: impl FnOnce(&mut Map)) -> Vec<f32> {
    static NETWORK: Lazy<Network> = Lazy::new(Network::compiled_in);
    let head = with_features(draw, |features| vectorised!(simd => NETWORK.run(simd, features)));
    // A pixel of the head holds 2 x 2 cells.
    let cells = (0..ACROSS).flat_map(|y| (0..ACROSS).map(move |x| (x, y)));
    cells.map(|(x, y)| 4.0 * head.at(x / 2, y / 2)[y % 2 * 2 + x % 2]).collect()
}

struct Network {
    colours: Convolution,
    to_fine: Convolution,
    to_cells: Convolution,
    from_fine: Convolution,
    to_context: Convolution,
    context: [Convolution; 2],
    from_context: Convolution,
    cells: [Convolution; 2],
    mix: Convolution,
    head: Convolution,
}

impl Network {
    fn compiled_in() -> Self {
        let layer = layers(include_bytes!("../../../data/foreground.safetensors"));
        Self {
            colours: layer("colours"),
            to_fine: layer("to_fine"),
            to_cells: layer("to_cells"),
            from_fine: layer("from_fine"),
            to_context: layer("to_context"),
            context: ["context_a", "context_b"].map(&layer),
            from_context: layer("from_context"),
            cells: ["cells_a", "cells_b"].map(&layer),
            mix: layer("mix"),
            head: layer("head"),
        }
    }

    #[simd]
    fn run<S: Simd>(&self, simd: S, features: &mut Features) -> Map {
        let pair = |side, channels| [(); 2].map(|()| Map::zeros(side, channels));
        let ([mut fine, mut mixed], [cells, within_cells], [context, within_context]) =
            (pair(16, 32), &mut pair(8, 64), &mut pair(4, 96));
        let (from_context, from_cells) = (&mut Map::zeros(4, 64), &mut Map::zeros(8, 32));
        self.colours.apply(simd, &mut features.pixels, &mut fine, Linear);
        self.to_fine.apply(simd, &mut features.fine, &mut fine, Residual);
        self.to_cells.apply(simd, &mut features.coarse, cells, Linear);
        self.from_fine.apply(simd, &mut fine, cells, Residual);
        self.to_context.apply(simd, cells, context, Rectified);
        self.context[0].apply(simd, context, within_context, Rectified);
        self.context[1].apply(simd, within_context, context, Residual);
        self.from_context.apply(simd, context, from_context, Linear);
        cells.add_enlarged(from_context);
        self.cells[0].apply(simd, cells, within_cells, Rectified);
        self.cells[1].apply(simd, within_cells, from_cells, Linear);
        fine.add_enlarged(from_cells);
        self.mix.apply(simd, &mut fine, &mut mixed, Rectified);
        self.head.apply(simd, &mut mixed, &mut fine, Linear);
        fine
    }
}

#[test]
fn the_core_answers_as_the_trained_network_did() {
    use crate::network::twins::{assert_as_trained, draw_waves};
    let odds = odds(|into| draw_waves(into, 6.0, 99.0));
    let got = Vec::from_iter(odds.into_iter().step_by(3 * (ACROSS + 1)));
    assert_as_trained(&got, include_str!("../../../data/foreground.json"), 0.4);
}
