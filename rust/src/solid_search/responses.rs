//! The table of responses around a place, which the scan's templates read.
//!
//! The solid's tones are first adapted to the place, since its light is unknown, and a narrow tolerance
//! then tells the solid from its surroundings far better than a wide one can. Each edge point of the
//! picture votes in its cell: as the outline if the solid's tones lie on only one side of it, and as
//! an inner edge.

use super::cells::{BINS, Cells, MARGIN};
use super::edgels::Edgels;
use super::light::Tolerance;
use super::places::{Beliefs, Place};
use crate::base::simd::*;
use crate::solid::palette::MAX_TONES;
use crate::solid::templates::{
    CALM, DIRECTIONS, EDGES, ORIENTATIONS, OUTLINE, POSITIONS, REACH, RISING, SPAN, TONES,
    table_row,
};

parameters! {
    Parameters {
        /// Around a tone that has been adapted to a place, and the factor of that while it adapts.
        tolerance: Tolerance = Tolerance { brightness: 0.5, hue: 0.09, saturation: 0.2 },
        adapting: f32 = 2.0,
        /// What holds a tone back from adapting, as a share of the cells that should have it.
        inertia: f32 = 0.05,
        /// The power of a tone's belief by which it counts. A common tone says less than a rare one.
        rarity: f32 = 0.3,
        /// The share of the outline's vote that needs only an edge.
        edge_alone: f32 = 0.05,
        /// How much of that vote is lost if the outside has the solid's tones too.
        alike: f32 = 0.6,
        /// The outline's response where the solid's tones end, with or without an edge.
        fall: f32 = 0.3,
        /// The response to a clean edge that crosses a cell, before it is cut off at 1.
        gain: f32 = 2.0,
        inner_gain: f32 = 1.2,
        /// The share of a vote that the next cell gets, and the directions over which it fades.
        spread: f32 = 0.5,
        turn: f32 = 1.6,
        /// How much the mean response of all directions counts against each.
        clutter: f32 = 0.3,
        /// How much edges count against a tone where the solid has none.
        unrest: f32 = 0.6,
        /// The weights of inner edges and of tones beside the outline's, up to 1.
        inner: f32 = 0.8,
        tones: f32 = 0.65,
        /// The response of every channel outside the picture.
        unseen: f32 = 0.2,
    }
}

/// The greatest response, as the table holds it.
pub const FULL: f32 = 15.0;
/// The cells around a place that are read: two vectors wide, with a border on every side.
const WIDTH: usize = 2 * LANES;
const BORDER: usize = (WIDTH - SPAN) / 2;

/// A value for each cell around a place, and a spare row.
type Grid = [f32; WIDTH * (WIDTH + 1)];
const EMPTY: Grid = [0.0; _];

/// A thread's working memory.
#[derive(Default)]
pub struct Responses {
    pub table: Vec<[u8; POSITIONS]>,
    /// For the outline in each direction, and then for inner edges.
    votes: Vec<Grid>,
}

/// The solid's tones as they are at a place, and how much each counts.
struct Adapted {
    tones: Vec<([f32; 3], f32)>,
    tolerance: Tolerance,
}

impl Adapted {
    /// Each tone moves by mean shift, over the cells in the middle of the place.
    #[inline(always)]
    fn new<S: Simd>(
        simd: S,
        parameters: &Parameters,
        cells: &Cells,
        beliefs: &Beliefs,
        place: &Place,
    ) -> Self {
        const ROWS: usize = 13;
        let zero = splat(simd, 0.0);
        let (mut seen, mut windows, mut believed) =
            ([[zero; 3]; ROWS], [zero; ROWS], [[zero; MAX_TONES + 1]; ROWS]);
        let mut area = zero;
        for row in 0..ROWS {
            let (x, y) = (place.x - LANES / 2, place.y + row - ROWS / 2);
            let (across, down) = (ramp(simd) - 7.5, row as f32 - (ROWS / 2) as f32);
            let window = across.mul_add(across, down * down).mul_add(-1.0 / 49.0, 1.0).max(0.0);
            windows[row] = window * window * ones(cells.bins.load(simd, x, y).simd_lt(BINS as f32));
            (seen[row], believed[row]) =
                (cells.tones_at(simd, x, y), beliefs.at(simd, cells, x, y));
            area += windows[row];
        }
        let (area, mut tones) = (area.reduce_sum(), Vec::with_capacity(MAX_TONES));
        let is_free = beliefs.tones.is_empty();
        let own: &[_] = if is_free { &[([0.0; 3], 0.0)] } else { &beliefs.tones };
        for (number, &(start, share)) in own.iter().enumerate() {
            let (mut tone, mut belief) = (start, 1.0);
            let first = if is_free { 30.0 } else { parameters.adapting };
            for factor in [first, parameters.adapting.sqrt(), 1.0] {
                let (tolerance, mut sums) = (parameters.tolerance.widened(factor), [zero; 5]);
                for row in 0..ROWS {
                    let agreement = tolerance.agreement(seen[row], lanes(simd, tone));
                    let weight = agreement * agreement * windows[row];
                    for part in 0..3 {
                        sums[part] = seen[row][part].mul_add(weight, sums[part]);
                    }
                    sums[3] += weight;
                    sums[4] = believed[row][number].mul_add(weight, sums[4]);
                }
                let (sums, inertia) = (totals(&sums), parameters.inertia * share * area + 1e-6);
                for part in 0..3 {
                    tone[part] = (sums[part] + inertia * start[part]) / (sums[3] + inertia);
                }
                belief = sums[4] / (sums[3] + 1e-9);
            }
            tones.push((tone, belief.powf(parameters.rarity)));
        }
        Self { tones, tolerance: parameters.tolerance.clone() }
    }

    #[inline(always)]
    fn belief<S: Simd>(&self, number: usize, seen: [F<S>; 3]) -> F<S> {
        let (tone, weight) = self.tones[number];
        self.tolerance.agreement(seen, lanes(seen[0].token(), tone)) * weight
    }

    #[inline(always)]
    fn any<S: Simd>(&self, simd: S, seen: &[[f32; LANES]; 3]) -> F<S> {
        let seen = [
            F::load_array(simd, seen[0]),
            F::load_array(simd, seen[1]),
            F::load_array(simd, seen[2]),
        ];
        let mut any = splat(simd, 0.0);
        for number in 0..self.tones.len() {
            any = any.max(self.belief(number, seen));
        }
        any
    }
}

#[inline(always)]
fn lanes<S: Simd>(simd: S, [light, red, yellow]: [f32; 3]) -> [F<S>; 3] {
    [splat(simd, light), splat(simd, red), splat(simd, yellow)]
}

impl Responses {
    #[simd]
    pub fn fill<S: Simd>(
        &mut self,
        simd: S,
        parameters: &Parameters,
        (cells, edgels): (&Cells, &Edgels),
        beliefs: &Beliefs,
        place: &Place,
    ) {
        let adapted = Adapted::new(simd, parameters, cells, beliefs, place);
        let (left, top, zero) = (place.x - WIDTH / 2, place.y - WIDTH / 2, splat(simd, 0.0));
        self.vote(simd, parameters, (cells, edgels), &adapted, [left, top]);
        let (mut tones, mut any) = ([EMPTY; MAX_TONES], EMPTY);
        for at in (0..WIDTH * WIDTH).step_by(LANES) {
            let (seen, mut most) =
                (cells.tones_at(simd, left + at % WIDTH, top + at / WIDTH), zero);
            for number in 0..adapted.tones.len() {
                let belief = adapted.belief(number, seen);
                store(belief, &mut tones[number], at);
                most = most.max(belief);
            }
            store(most, &mut any, at);
        }
        let steps: [isize; ORIENTATIONS] = std::array::from_fn(|at| {
            let (sin, cos) = (std::f32::consts::TAU * at as f32 / DIRECTIONS as f32).sin_cos();
            (sin * 1.35).round() as isize * WIDTH as isize + (cos * 1.35).round() as isize
        });
        let used = if beliefs.tones.is_empty() { MAX_TONES } else { beliefs.tones.len() };
        let table = &mut self.table[..];
        for y in 0..SPAN {
            let mut rows = [[0; WIDTH]; CALM + MAX_TONES];
            for half in 0..2 {
                let at = (BORDER + y) * WIDTH + BORDER + half * LANES;
                let is_seen = cells
                    .bins
                    .load(simd, left + BORDER + half * LANES, top + BORDER + y)
                    .simd_lt(BINS as f32);
                let mut responses = [zero; CALM + MAX_TONES];
                let (mut means, mut unrest) = ([zero; 2], zero);
                for channel in 0..2 * DIRECTIONS {
                    let votes = &self.votes[channel];
                    let here = load(simd, votes, at);
                    let vote = (load(simd, votes, at - WIDTH) + load(simd, votes, at + WIDTH))
                        .mul_add(parameters.spread, here);
                    responses[channel] = vote.min(1.0);
                    means[channel / DIRECTIONS] += responses[channel];
                    if channel >= RISING {
                        unrest += here;
                    }
                }
                for channel in 0..2 * DIRECTIONS {
                    let clutter = -parameters.clutter / DIRECTIONS as f32;
                    responses[channel] =
                        means[channel / DIRECTIONS].mul_add(clutter, responses[channel]).max(0.0);
                }
                for (one, step) in steps.into_iter().enumerate() {
                    let fall = load(simd, &any, at.wrapping_add_signed(-step))
                        - load(simd, &any, at.wrapping_add_signed(step));
                    let other = one + ORIENTATIONS;
                    for (channel, fall) in [(OUTLINE + one, fall), (OUTLINE + other, -fall)] {
                        responses[channel] = fall
                            .max(0.0)
                            .mul_add(parameters.fall, responses[channel] * (1.0 - parameters.fall));
                    }
                    responses[RISING + one] *= parameters.inner;
                    responses[RISING + other] *= parameters.inner;
                    responses[EDGES + one] = responses[RISING + one].max(responses[RISING + other]);
                }
                let calm = (unrest * 0.4).min(1.0).mul_add(-parameters.unrest, 1.0);
                for number in 0..MAX_TONES {
                    // Where colours say nothing, the one tone of the place stands for all.
                    let tone = load(simd, &tones[number.min(adapted.tones.len() - 1)], at)
                        * parameters.tones;
                    (responses[TONES + number], responses[CALM + number]) = (tone, tone * calm);
                }
                for (row, response) in rows.iter_mut().zip(responses) {
                    let response =
                        is_seen.select(response.min(1.0), splat(simd, parameters.unseen));
                    let whole: i32x16<S> = response.mul_add(FULL, 0.5).to_int();
                    for lane in 0..LANES {
                        row[half * LANES + lane] = whole[lane] as u8;
                    }
                }
            }
            for channel in 0..CALM + MAX_TONES {
                if channel >= TONES + used && channel < CALM || channel >= CALM + used {
                    continue;
                }
                let (row, into) =
                    (&rows[channel], &mut table[table_row(channel, 0, y)..][..=2 * REACH * SPAN]);
                for column in 0..=2 * REACH {
                    into[column * SPAN] = *row[column..].first_chunk().unwrap_or(&[0; POSITIONS]);
                }
            }
        }
    }

    /// Sums the votes of the edge points in each cell, and spreads them along the rows.
    #[inline(always)]
    fn vote<S: Simd>(
        &mut self,
        simd: S,
        parameters: &Parameters,
        (cells, edgels): (&Cells, &Edgels),
        adapted: &Adapted,
        corner: [usize; 2],
    ) {
        self.votes.clear();
        self.votes.resize(2 * DIRECTIONS, EMPTY);
        // A pixel of the edge points' level lies in the cell `pixel * zoom + shift`.
        let zoom = edgels.shrink / cells.shrink;
        let [left, top] = corner.map(|at| 0.5 * zoom + MARGIN as f32 - at as f32);
        let (first, end) = ((BORDER - 1) as f32, (BORDER + SPAN + 1) as f32);
        let square = [first - left, first - top, end - left, end - top].map(|at| at / zoom);
        for run in edgels.within(square) {
            for number in run.start / LANES..run.end.div_ceil(LANES) {
                let (block, index) = (&edgels.blocks[number], ramp(simd) + (number * LANES) as f32);
                let x = F::load_array(simd, block.places[0]).mul_add(zoom, left);
                let y = F::load_array(simd, block.places[1]).mul_add(zoom, top);
                let is_within = x.min(y).simd_ge(first)
                    & x.max(y).simd_lt(end)
                    & index.simd_ge(run.start as f32)
                    & index.simd_lt(run.end as f32);
                let (dark, bright) =
                    (adapted.any(simd, &block.tones[0]), adapted.any(simd, &block.tones[1]));
                let strength = F::load_array(simd, block.strengths) * zoom;
                let mut votes = [dark.max(bright) * strength * parameters.inner_gain; 3];
                for (side, inside, outside) in [(0, dark, bright), (1, bright, dark)] {
                    let colours = inside * outside.mul_add(-parameters.alike, 1.0);
                    votes[side] = colours
                        .mul_add(1.0 - parameters.edge_alone, parameters.edge_alone)
                        * strength
                        * parameters.gain;
                }
                let direction = F::load_array(simd, block.directions);
                let past = direction - direction.floor();
                let shares = [past, -past + 1.0];
                let mut weighted = [[[0.0; LANES]; 3]; 2];
                for next in 0..2 {
                    let share = (shares[next] * shares[next])
                        .mul_add(-parameters.turn.powi(-2), 1.0)
                        .max(0.0);
                    for kind in 0..3 {
                        weighted[next][kind] = (votes[kind] * share).to_array();
                    }
                }
                let cell: i32x16<S> = y.floor().mul_add(WIDTH as f32, x.floor()).to_int();
                let (cell, direction) =
                    (cell.to_array(), direction.to_int::<i32x16<S>>().to_array());
                for lane in lanes_of(is_within & dark.max(bright).simd_gt(MIN_BELIEF)) {
                    let cell = cell[lane] as usize % (WIDTH * WIDTH);
                    for next in 0..2 {
                        let along = (direction[lane] as usize + next) % DIRECTIONS;
                        let channels = [
                            OUTLINE + along,
                            OUTLINE + (along + ORIENTATIONS) % DIRECTIONS,
                            RISING + along,
                        ];
                        for kind in 0..3 {
                            self.votes[channels[kind]][cell] += weighted[next][kind][lane];
                        }
                    }
                }
            }
        }
        for votes in &mut self.votes {
            for at in (BORDER - 1..=BORDER + SPAN).map(|row| row * WIDTH) {
                let mut spread = [splat(simd, 0.0); 2];
                for (half, at) in [(0, at), (1, at + LANES)] {
                    let beside = load(simd, votes, at - 1) + load(simd, votes, at + 1);
                    spread[half] = beside.mul_add(parameters.spread, load(simd, votes, at));
                }
                store(spread[0], votes, at);
                store(spread[1], votes, at + LANES);
            }
        }
    }
}

/// An edge point with less belief on both of its sides does not vote.
const MIN_BELIEF: f32 = 0.04;
