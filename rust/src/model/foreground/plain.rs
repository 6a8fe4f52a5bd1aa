//! A box whose rim is of one colour: a drawing, a label, or a catalogue's picture.
//!
//! The ground is then known, however loose the box is. What has to be decided is whether the rest is
//! one thing that lies on the ground, or marks that are printed on it.

use super::grid::{Colour, Grid, add, squared_distance};
use super::region::{edge, gaps, pieces, share, solid};
use crate::base::statistics::median;

/// Levels within which a cell has the ground's colour, and the share of a plain rim that does.
const TOLERANCE: f32 = 14.0;
const PLAIN_SHARE: f32 = 0.85;
/// The levels of contrast, beyond noise and soft shadows, that part a thing from the ground.
const APART: f32 = 10.0;
/// The levels by which a soft shadow may darken from one cell to the next.
const SOFT_SHADOW: f32 = 3.0;
/// A ground whose cells differ by fewer levels than this was not photographed.
const DRAWN_NOISE: f32 = 0.1;
/// Marks beside the largest that add more than this to its area make the box a label.
const MAX_OTHER_MARKS: f32 = 0.02;
/// A thing spans this much of the box one way or the other. A smaller one is a mark on a page.
const MIN_SPAN: f32 = 0.4;
/// A thing with more of its cells on its edge is thin.
const MAX_EDGE_SHARE: f32 = 0.33;
/// In a thing of one colour, a patch of the ground's colour that has this share of it is a hole.
const MIN_HOLE: f32 = 0.01;

pub enum OnPlainGround {
    Thing(Vec<bool>),
    /// A shape of one colour, drawn or in a grey picture. Cut out, it would match its own negative.
    Silhouette(Vec<bool>),
    /// Drawn lines or print, or a small mark. They are known by the blank around them.
    Drawing,
    /// Something thin and of one colour in a photograph: a line, or a wire.
    Stroke(Vec<bool>),
    /// Photographed print, or the parts of a thing that is much like the ground.
    Pieces,
}

/// `None` unless the box's rim is plain.
pub fn on_plain_ground(grid: &Grid) -> Option<OnPlainGround> {
    let ground = median_colour(grid, grid.rim());
    let is_near = |at: usize, colour: Colour, levels: f32| {
        squared_distance(grid.colours[at], colour) < levels * levels
    };
    let is_ground = |at: usize| is_near(at, ground, TOLERANCE);
    if share(grid.rim(), is_ground) < PLAIN_SHARE {
        return None;
    }
    let mut seeds = grid.filled(true, |_| false);
    grid.rim().for_each(|at| seeds[at] = is_ground(at));
    let steps =
        grid.rim().flat_map(|at| grid.neighbours(at).map(move |next| grid.contrast(at, next)));
    let noise = median(steps);
    let ways = grid.geodesic(|at| seeds[at], 2.0 * noise + SOFT_SHADOW);
    let marks = pieces(grid, |at| ways[at] > APART);
    let Some((largest, others)) = marks.split_first() else { return Some(OnPlainGround::Drawing) };
    if others.iter().flatten().count() as f32 > MAX_OTHER_MARKS * largest.len() as f32 {
        return Some(if noise < DRAWN_NOISE {
            OnPlainGround::Drawing
        } else {
            OnPlainGround::Pieces
        });
    }

    let mut inside = vec![0.0; ways.len()];
    largest.iter().for_each(|&at| inside[at] = 1.0);
    let mut region = solid(grid, &inside);
    let mut inked = Vec::from_iter((0..region.len()).map(|at| region[at] && !is_ground(at)));
    let cells = || largest.iter().copied().filter(|&at| inked[at]);
    let rims = edge(grid, &inked);
    let [left, top, right, bottom] = gaps(grid, |at| region[at]);
    if 1.0 - (left + right).min(top + bottom) < MIN_SPAN {
        return Some(OnPlainGround::Drawing);
    }
    if rims.len() as f32 >= MAX_EDGE_SHARE * cells().count() as f32 {
        return Some(match is_in_one_ink(grid, largest, ground) {
            true if noise < DRAWN_NOISE => OnPlainGround::Drawing,
            true => OnPlainGround::Stroke(region),
            false => OnPlainGround::Thing(region),
        });
    }
    rims.into_iter().for_each(|at| inked[at] = false);
    let body = || largest.iter().copied().filter(|&at| inked[at]);
    let colour = median_colour(grid, body());
    if share(body(), |at| is_near(at, colour, 3.0 * TOLERANCE)) < PLAIN_SHARE {
        return Some(OnPlainGround::Thing(region));
    }
    let holes = pieces(grid, |at| region[at] && is_ground(at));
    let large = holes.iter().filter(|hole| hole.len() as f32 >= MIN_HOLE * largest.len() as f32);
    large.flatten().for_each(|&at| region[at] = false);
    let is_grey = grid.colours.iter().all(|[_, red, yellow]| red.abs().max(yellow.abs()) < 1.0);
    Some(if noise < DRAWN_NOISE || is_grey {
        OnPlainGround::Silhouette(region)
    } else {
        OnPlainGround::Thing(region)
    })
}

/// Whether the cells are all mixtures of the ground and one other colour.
fn is_in_one_ink(grid: &Grid, cells: &[usize], ground: Colour) -> bool {
    let change = |at: usize| [0, 1, 2].map(|c| grid.colours[at][c] - ground[c]);
    let ink = cells.iter().map(|&at| change(at)).fold([0.0; 3], add);
    let square = |colour: Colour| squared_distance(colour, [0.0; 3]);
    let is_mixture = |at: usize| {
        let along: f32 = change(at).iter().zip(ink).map(|(change, ink)| change * ink).sum();
        square(change(at)) - along * along / square(ink) < TOLERANCE * TOLERANCE
    };
    share(cells.iter().copied(), is_mixture) >= PLAIN_SHARE
}

fn median_colour(grid: &Grid, cells: impl Iterator<Item = usize> + Clone) -> Colour {
    [0, 1, 2].map(|c| median(cells.clone().map(|at| grid.colours[at][c])))
}
