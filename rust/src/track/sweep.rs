//! The search for new instances, spread over the frames.
//!
//! The bands of all the levels stand in one round, in which neighbours lie far apart, so that an
//! instance is met several times a round. Every few frames the round goes on, for a fixed share of a
//! whole search's cost. Only windows count that lie where the picture has changed, and that no track explains:
//! before a still background, a round therefore takes only one turn. The proposers that read the
//! whole picture take turns.

use super::cells::Cells;
use super::changes::Changes;
use super::instance::Track;
use crate::base::error::Result;
use crate::geometry::Point;
use crate::propose::matches::{self, Band};
use crate::propose::{self, Seeds, propose, repeats, scan::scan, sheets::sheets};
use crate::search::{Hypothesis, Query, Search};
use crate::select::claims::circle;

parameters! {
    Parameters {
        /// The sweep goes on once in so many frames, and a round takes at most so many of those turns.
        /// The frames between need only be read near the tracks.
        stride: u64 = 3,
        turns: u64 = 3,
        /// The share of a whole search's effort that a band gets if most of it has changed. All of it
        /// then moves, and a new instance has other chances.
        density: f32 = 0.6,
        /// What has not changed is searched again after so many frames.
        max_age: u64 = 90,
        /// A track explains no window of a level on which it has more pixels per unit than this: such
        /// windows may be those of something small that lies on it.
        max_resolution: f32 = 4.0,
        /// A track also explains a cell if it reaches to this many pixels from the cell's middle, along
        /// both axes. The windows there lie on its own outline.
        rim: f32 = 6.0,
    }
}

impl Parameters {
    /// Whether a search that reads the whole picture has anything new to find, or is due again.
    pub fn is_stirring(&self, changes: &Changes, number: u64) -> bool {
        let period = self.stride * self.turns;
        number < changes.latest + 2 * period || number % self.max_age < period
    }
}

/// The golden section spreads any run of bands evenly over the round.
const GOLDEN: f32 = 0.381_966;
/// The share of a band's cost that is spent on choosing its windows, whether they count or not.
const SURVEY: f32 = 0.12;

/// A band, and the numbers of the frames in which it was searched.
struct Visit {
    band: Band,
    /// The same rows, at the lower effort.
    thin: Band,
    /// The last two times. What has changed gets two chances, as it may have come to rest since.
    last: [u64; 2],
    whole: u64,
}

#[derive(Default)]
pub struct Sweep {
    round: Vec<Visit>,
    next: usize,
    /// The number of the frame in which it last went on, and that turn's place in the round.
    last: u64,
    pub turn: u64,
    /// What is left of the last frame's budget, which is negative if it was overspent.
    credit: f32,
}

impl Sweep {
    /// After a search of the whole frame with this number.
    pub fn restart(
        &mut self,
        search: &Search,
        (parameters, proposing): (&Parameters, &propose::Parameters),
        number: u64,
    ) {
        let thinned = &Search { effort: search.effort * parameters.density, ..*search };
        let thin = matches::bands(thinned, &proposing.matches, &[]);
        let visit = |band: Band| {
            let like = thin.iter().find(|thin| thin.level == band.level).unwrap_or(&band);
            let thin = Band { rows: band.rows.clone(), ..like.clone() };
            Visit { band, thin, last: [number; 2], whole: number }
        };
        let bands = (0u32..).zip(matches::bands(search, &proposing.matches, &[]));
        let mut bands =
            Vec::from_iter(bands.map(|(at, band)| ((at as f32 * GOLDEN).fract(), band)));
        bands.sort_by(|a, b| a.0.total_cmp(&b.0));
        let visits = bands.into_iter().map(|(_, band)| visit(band));
        *self = Self { round: visits.collect(), last: number, ..Self::default() };
    }

    pub fn is_due(&self, parameters: &Parameters, number: u64) -> bool {
        number >= self.last + parameters.stride
    }

    pub fn end_turn(&mut self, parameters: &Parameters, number: u64) {
        (self.turn, self.last) = ((self.turn + 1) % parameters.turns, number);
    }

    /// The seeds of this frame's share of the search.
    pub fn seeds(
        &mut self,
        search: &Search,
        (parameters, proposing): (&Parameters, &propose::Parameters),
        (changes, number): (&Changes, u64),
        tracks: &[Track],
    ) -> Result<Seeds> {
        let (shrinks, explained) =
            (&search.scene.pyramid.shrinks, explained(search, parameters, changes, tracks));
        let counts = |level: usize, since: Option<u64>, cell: usize| {
            since.is_none_or(|since| changes.changed_at[cell] > since)
                && shrinks[level] < explained[cell]
        };
        let cost = |band: &Band| {
            let pixels = band.rows.len() * search.scene.pyramid.levels[band.level].width();
            // Both the windows and the work for each rise with the density.
            pixels as f32 * band.density * (1.0 + band.density)
        };
        let budget =
            self.round.iter().map(|visit| cost(&visit.thin)).sum::<f32>() / parameters.turns as f32;
        self.credit = self.credit.min(0.0) + budget;
        let (mut bands, mut sinces) = (Vec::new(), Vec::new());
        for _ in 0..self.round.len() {
            let Visit { band, thin, last, whole } = &mut self.round[self.next];
            if self.credit <= 0.0 {
                break;
            }
            let [top, bottom] =
                [band.rows.start, band.rows.end].map(|row| row as f32 * shrinks[band.level]);
            let cells = explained.between(top, bottom - 1.0);
            let since = (number < *whole + parameters.max_age).then_some(last[1]);
            let share = cells.clone().filter(|&cell| counts(band.level, since, cell)).count()
                as f32
                / cells.len() as f32;
            if share > 0.0 {
                // No band is charged more than its share of the round, which keeps that in time.
                let [full, reduced] =
                    [&*band, thin].map(|band| cost(band) * (SURVEY + (1.0 - SURVEY) * share));
                let is_full = full <= cost(thin) || since.is_none();
                self.credit -= if is_full { full.min(cost(thin)) } else { reduced };
                bands.push(Band { share, ..if is_full { band.clone() } else { thin.clone() } });
                sinces.push(since);
            }
            (*last, *whole) = ([number, last[0]], if since.is_none() { number } else { *whole });
            self.next = (self.next + 1) % self.round.len();
        }
        let holds =
            |band: usize, at: Point| counts(bands[band].level, sinces[band], explained.at(at));
        let (votes, windows) =
            matches::votes_in(search, &proposing.matches, &proposing.votes, &bands, &holds)?;
        let is_due = parameters.is_stirring(changes, number);
        let others = if is_due {
            in_turn(search, proposing, (self.turn, parameters.turns), tracks)?
        } else {
            Seeds::default()
        };
        Ok(Seeds { of_windows: propose::seeds_of(proposing, &votes), windows, ..others })
    }
}

/// For each cell, the shrink from which a track explains its windows.
fn explained(
    search: &Search,
    parameters: &Parameters,
    changes: &Changes,
    tracks: &[Track],
) -> Cells<f32> {
    let mut cells = Cells::new(changes.changed_at.size, f32::MAX);
    for (track, support) in tracks.iter().filter_map(|track| Some((track, track.support.as_ref()?)))
    {
        let predicted = track.predicted(search.gallery);
        let ((centre, radius), units_from_scene) =
            (circle(search.gallery, &predicted), predicted.pose.inverse());
        for (cell, middle) in cells.around((centre, [radius; 2])) {
            let reaches = |[x, y]: Point| {
                let at = [middle[0] + parameters.rim * x, middle[1] + parameters.rim * y];
                support.reaches(units_from_scene.apply(at))
            };
            if [[0.0, 0.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]]
                .into_iter()
                .any(reaches)
            {
                cells[cell] = cells[cell].min(predicted.pose.scale() / parameters.max_resolution);
            }
        }
    }
    cells
}

/// The seeds of the proposers that read the whole picture, as far as it is their `turn` in the period.
fn in_turn(
    search: &Search,
    proposing: &propose::Parameters,
    (turn, period): (u64, u64),
    tracks: &[Track],
) -> Result<Seeds> {
    // Without a level to search, only the regions and the caller's cues propose.
    let levels = Vec::from_iter(search.query.levels.iter().map(|&(shrink, _)| (shrink, false)));
    let query =
        &Query { levels, regions: search.query.regions && turn == 0, ..search.query.clone() };
    let mut seeds = propose(&Search { query, ..*search }, proposing, &[])?;
    if !search.query.uses_windows() {
        return Ok(seeds);
    }
    if proposing.sheets && turn == period / 2 {
        seeds.fitted = sheets(search);
    }
    let is_due = |pattern: &Hypothesis| u64::from(pattern.view + 1) % period == turn;
    if proposing.upright {
        let patterns = Vec::from_iter(propose::upright(search).into_iter().filter(is_due));
        seeds.of_cues.extend(scan(search, &proposing.scan, &patterns)?);
    }
    let seen = tracks.iter().filter(|track| track.support.is_some());
    let found =
        seen.map(|track| Hypothesis { score: track.usual_odds, ..track.predicted(search.gallery) });
    let found = Vec::from_iter(found.filter(|found| u64::from(found.object) % period == turn));
    seeds.of_cues.extend(repeats(search, proposing, found.iter())?.of_cues);
    Ok(seeds)
}
