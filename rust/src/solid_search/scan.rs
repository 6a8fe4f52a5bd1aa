//! Trying every template of a solid at the 8 x 8 positions around a place.
//!
//! A response is a number from 0 to 15, so the 64 positions are the bytes of one vector, and a
//! feature costs one load and one addition.

use std::cell::Cell;
use std::cmp::Reverse;

use fearless_simd::u8x64;
use rayon::prelude::*;

use super::cells::{MARGIN, Survey};
use super::context::{Context, Guess};
use super::places::{Beliefs, Place};
use super::responses::{self, FULL, Responses};
use crate::base::error::Result;
use crate::base::simd::*;
use crate::base::threads::with_scratch;
use crate::solid::templates::{CELLS_PER_SIZE, FEATURES, POSITIONS, ROLLS, TABLE_ROWS, roll_angle};

parameters! {
    Parameters {
        responses: responses::Parameters = Default::default(),
        /// The most templates that are kept of one place.
        kept: usize = 44,
        /// What a template gains for each octave of size, since small ones are many and mostly chance.
        per_octave: f32 = 0.015,
        /// How much it counts against a template that its aspect fits well at every place, as a long
        /// and thin one does, and that every aspect fits well at its place, as in clutter.
        easy_aspect: f32 = 1.1,
        easy_place: f32 = 0.5,
    }
}

/// Any number that a feature can hold names a whole vector of the table, once it is cut to this.
const ROWS: usize = TABLE_ROWS.next_power_of_two();
/// The mean response that one step of a template's sum stands for.
const PER_STEP: f32 = 4.0 / (FULL * FEATURES as f32);

/// What a template does at a place: a quarter of its greatest sum, and the position of that.
type Match = [u8; 2];

/// The best `count` templates at some places, best first. A score is about a mean response.
pub fn scan(
    context: &Context,
    parameters: &Parameters,
    (survey, beliefs): (&Survey, &Beliefs),
    places: &[Place],
    count: usize,
) -> Result<Vec<Guess>> {
    thread_local!(static RESPONSES: Cell<Responses> = Cell::default());
    let templates = context.solid.templates();
    let at_place = |place: &Place| {
        context.control.check()?;
        Ok(with_scratch(&RESPONSES, |responses| {
            responses.table.resize(ROWS + POSITIONS, [0; POSITIONS]);
            vectorised!(simd => {
                responses.fill(simd, &parameters.responses, survey.level(place.level), beliefs, place);
                matches(simd, responses.table.as_flattened(), &templates.features)
            })
        }))
    };
    let matches: Vec<Vec<Match>> = places.par_iter().map(at_place).collect::<Result<_>>()?;

    // The mean of each aspect's best rotation: over the places, and over the aspects.
    let (mut of_aspects, mut of_places) =
        (vec![0.0; templates.aspects.len()], vec![0.0; places.len()]);
    for (matches, of_place) in matches.iter().zip(&mut of_places) {
        for (rolls, of_aspect) in matches.as_chunks::<ROLLS>().0.iter().zip(&mut of_aspects) {
            let best = f32::from(rolls.iter().fold(0, |best, each| each[0].max(best))) * PER_STEP;
            *of_aspect += best / places.len() as f32;
            *of_place += best / templates.aspects.len() as f32;
        }
    }
    let best_at = |(place, matches): (usize, &Vec<Match>)| {
        let size = survey.cells[places[place].level].shrink;
        let gain =
            2.0 + parameters.per_octave * size.log2() - parameters.easy_place * of_places[place];
        let mut keys = Vec::with_capacity(matches.len());
        for (rolls, of_aspect) in matches.as_chunks::<ROLLS>().0.iter().zip(&of_aspects) {
            let (gain, first) = (gain - parameters.easy_aspect * of_aspect, keys.len() as u32);
            let key = |(each, template): (&Match, u32)| {
                Reverse(
                    u64::from((f32::from(each[0]) * PER_STEP + gain).to_bits()) << 32
                        | u64::from(template),
                )
            };
            keys.extend(rolls.iter().zip(first..).map(key));
        }
        let kept = parameters.kept.min(keys.len() - 1);
        keys.select_nth_unstable(kept);
        Vec::from_iter(keys[..kept].iter().map(|&key| (key, place)))
    };
    let mut best: Vec<_> = matches.par_iter().enumerate().flat_map_iter(best_at).collect();
    best.sort_unstable();
    best.truncate(count);
    let guess = |&(Reverse(key), at): &(Reverse<u64>, usize)| {
        let (template, place) = (key as u32 as usize, &places[at]);
        let (position, shrink) =
            (usize::from(matches[at][template][1]), survey.cells[place.level].shrink);
        let cell = [place.x + position % POSITIONS, place.y + position / POSITIONS];
        let pixel =
            cell.map(|at| (at as f32 - (MARGIN + POSITIONS / 2) as f32 + 0.5) * shrink - 0.5);
        let aspect = &context.solid.aspects[templates.aspects[template / ROLLS] as usize];
        let pose =
            context.pose_of(aspect, pixel, roll_angle(template % ROLLS), CELLS_PER_SIZE * shrink);
        Guess { pose, score: f32::from_bits((key >> 32) as u32) - 2.0 }
    };
    Ok(best.par_iter().map(guess).collect())
}

#[simd]
fn matches<S: Simd>(simd: S, table: &[u8], templates: &[[u16; FEATURES]]) -> Vec<Match> {
    /// Sixteen responses fit a byte.
    const GROUP: usize = 16;
    let (table, mut matches) =
        (&table[..(ROWS + POSITIONS) * POSITIONS], vec![[0; 2]; templates.len()]);
    for (features, best) in templates.iter().zip(&mut matches) {
        let mut total = u8x64::splat(simd, 0);
        for group in features.as_chunks::<GROUP>().0 {
            let mut sum = u8x64::splat(simd, 0);
            for &row in group {
                sum += u8x64::from_slice(simd, &table[usize::from(row) % ROWS * POSITIONS..][..64]);
            }
            total += sum >> 2;
        }
        let sum = total.reduce_max();
        *best = [sum, total.simd_eq(sum).to_bitmask().trailing_zeros() as u8];
    }
    matches
}
