//! Matching a scene's windows to the learned ones.
//!
//! Each cell of each level gives one window. Its descriptor is looked up in the kd-trees, and the
//! nearest matches of a band vote. A band goes through all of this in one piece, while its pixels are
//! in the cache.

use std::cell::Cell;
use std::ops::Range;

use rayon::prelude::*;

use super::votes::{self, Votes};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::simd::*;
use crate::base::threads::with_scratch;
use crate::geometry::{Place, Point, Transform, distance};
use crate::kdtree::budgeted::Budget;
use crate::kdtree::bytes::{AXES, Descriptor, MAIN_AXES};
use crate::search::trace::named;
use crate::search::{Hypothesis, Search};
use crate::windows::descriptor::describe;
use crate::windows::forest::Nearest;
use crate::windows::index::Forests;
use crate::windows::selection::{Selector, Window};

const CELLS_PER_BAND: usize = 8;

parameters! {
    /// The first four fields are stated for a level with a density of 1.
    Parameters {
        /// The side of a cell, which matters most for small, half-hidden objects.
        cell: f32 = 6.4,
        /// The leaves searched and the neighbours taken for each window.
        leaves: f32 = 2.0,
        neighbours: f32 = 2.0,
        /// How many matches, for each window, are near enough to be probed.
        probed_per_window: f32 = 0.78,
        /// Coarse levels have few pixels, and can afford more. From this shrink, the density rises with
        /// this power of it, up to a bound. It does not depend on the picture's size, or an instance would
        /// be lost by what lies around it.
        dense_from: f32 = 2.0,
        density_power: f32 = 0.76,
        max_density: f32 = 3.0,
        /// Where fewer than this share of the cells have a window, each gets more, up to this many times.
        usual_occupancy: f32 = 0.6,
        max_spare: f32 = 3.0,
    }
}

/// Some rows of a level.
#[derive(Clone)]
pub struct Band {
    pub level: usize,
    pub rows: Range<usize>,
    /// How much is spent on each pixel.
    pub density: f32,
    /// The side of the squares that each give one window.
    pub cell: usize,
    /// The share of its area for which the budget is meant.
    pub share: f32,
}

#[derive(Default)]
struct Scratch {
    selector: Selector,
    windows: Vec<Window>,
    descriptors: Vec<Descriptor>,
    nearest: Nearest,
}

#[derive(Default)]
struct Harvest {
    votes: Votes,
    windows: usize,
    /// For a trace.
    window_rows: Vec<f32>,
}

/// The votes, and the number of windows that they came from.
pub fn gather_votes(
    search: &Search,
    parameters: &Parameters,
    voting: &votes::Parameters,
    focus: &[Place],
) -> Result<(Vec<Hypothesis>, usize)> {
    let holds = |_, at| {
        focus.is_empty() || focus.iter().any(|place| distance(at, place.centre) < place.size)
    };
    votes_in(search, parameters, voting, &bands(search, parameters, focus), &holds)
}

/// The same for the windows that a band `holds`, which is asked with its index and their place.
pub fn votes_in(
    search: &Search,
    parameters: &Parameters,
    voting: &votes::Parameters,
    bands: &[Band],
    holds: &(dyn Fn(usize, Point) -> bool + Sync),
) -> Result<(Vec<Hypothesis>, usize)> {
    let Search { gallery, index, query, control, trace, .. } = search;
    if bands.is_empty() {
        return Ok((Vec::new(), 0));
    }
    let forests = index.forests(gallery, query.objects.as_deref(), control)?;
    thread_local!(static SCRATCH: Cell<Scratch> = Cell::default());
    let harvests = bands.par_iter().enumerate().with_max_len(1).map(|(index, band)| {
        control.check()?;
        Ok(with_scratch(&SCRATCH, |scratch| {
            let mut harvest = vectorised!(simd => describe_band(simd, search, band, &|at| holds(index, at), scratch));
            harvest.votes = vectorised!(simd => match_band(simd, search, (parameters, voting), band, &forests, scratch));
            harvest
        }))
    });
    let harvests = harvests.collect::<Result<Vec<Harvest>>>()?;
    let window_rows = memory::collect(harvests.iter().flat_map(|band| &band.window_rows).copied());
    trace.table("windows", named(&["x", "y", "angle", "size", "score"]), window_rows);
    let rows = harvests.iter().flat_map(|band| &band.votes.measured);
    trace.record("matches", rows.map(|(vote, features)| (vote, [&features[..]])), votes::features);
    let votes = memory::collect(harvests.iter().flat_map(|band| &band.votes.passed).copied());
    trace.list("votes", &votes);
    Ok((votes, harvests.iter().map(|band| band.windows).sum()))
}

pub fn bands(search: &Search, parameters: &Parameters, focus: &[Place]) -> Vec<Band> {
    let (pyramid, mut bands) = (&search.scene.pyramid, Vec::new());
    for (level, image) in
        pyramid.levels.iter().enumerate().filter(|&(level, _)| search.query.levels[level].1)
    {
        let coarseness = (pyramid.shrinks[level] / parameters.dense_from).max(1.0);
        let density =
            search.effort * coarseness.powf(parameters.density_power).min(parameters.max_density);
        let cell = ((parameters.cell / density.sqrt()).round() as usize).clamp(3, 16);
        for top in (0..image.height()).step_by(cell * CELLS_PER_BAND) {
            let rows = top..(top + cell * CELLS_PER_BAND).min(image.height());
            let [top, bottom] =
                [rows.start, rows.end].map(|row| row as f32 * pyramid.shrinks[level]);
            let meets =
                |&Place { centre: [_, y], size }: &Place| top < y + size && bottom > y - size;
            if focus.is_empty() || focus.iter().any(meets) {
                bands.push(Band { level, rows, density, cell, share: 1.0 });
            }
        }
    }
    bands
}

/// Leaves the band's windows and their descriptors in `scratch`.
#[simd]
fn describe_band<S: Simd>(
    simd: S,
    search: &Search,
    band: &Band,
    holds: &dyn Fn(Point) -> bool,
    scratch: &mut Scratch,
) -> Harvest {
    let Scratch { selector, windows, descriptors, .. } = scratch;
    let (image, shrink) =
        (&search.scene.pyramid.levels[band.level], search.scene.pyramid.shrinks[band.level]);
    let scene_from_level = Transform::resize(shrink);
    windows.clear();
    descriptors.clear();
    selector.survey(simd, image, band.rows.clone(), band.cell, search.scene.noise(band.level));
    windows.extend(selector.windows().filter(|window| holds(scene_from_level.apply(window.at))));
    describe(simd, image, windows, descriptors);
    let mut harvest = Harvest { windows: windows.len(), ..Harvest::default() };
    for window in windows.iter().filter(|_| search.trace.is_on()) {
        let ([x, y], [cos, sin]) = (scene_from_level.apply(window.at), window.direction);
        harvest.window_rows.extend([
            x,
            y,
            -sin.atan2(cos).to_degrees(),
            10.0 * shrink,
            window.magnitude,
        ]);
    }
    harvest
}

#[simd]
fn match_band<S: Simd>(
    simd: S,
    search: &Search,
    (parameters, voting): (&Parameters, &votes::Parameters),
    band: &Band,
    forests: &Forests,
    scratch: &mut Scratch,
) -> Votes {
    let (Scratch { windows, descriptors, nearest, .. }, mut votes) = (scratch, Votes::default());
    // What the empty cells of a drawing do not need goes to its windows, which are much alike.
    let cells =
        band.rows.len() * search.scene.pyramid.levels[band.level].width() / band.cell.pow(2);
    let spare = (parameters.usual_occupancy * band.share * cells as f32 / windows.len() as f32)
        .clamp(1.0, parameters.max_spare);
    let density = band.density * spare;
    let leaves = ((parameters.leaves * density).round() as usize).max(1);
    let neighbours = (parameters.neighbours * density.sqrt()).round() as usize;
    let count = (parameters.probed_per_window * density * windows.len() as f32) as usize;
    // Distances with colour and without it cannot be compared, so each kind has its own matches.
    // The first forest has the colour views. A grey scene is matched to both by the main axes alone.
    let kinds = match search.scene.in_colour {
        true => [(&forests[..1], AXES), (&forests[1..], MAIN_AXES)],
        false => [(&forests[..0], AXES), (&forests[..], MAIN_AXES)],
    };
    for (forests, axes) in kinds {
        nearest.find(simd, forests, descriptors, Budget { leaves, neighbours, axes }, count);
        let Nearest { origins, matches, .. } = &*nearest;
        let matched = votes::Matched { level: band.level, windows, origins, matches };
        votes::vote(simd, search, voting, matched, &mut votes);
    }
    votes
}
