//! Dividing a box into object and background, after GrabCut (Rother, Kolmogorov and Blake, 2004).
//!
//! Colour models of both sides and the best cut for them are found in turn. A cell's gain is
//!
//! `log p(colour | object) / p(colour | background) + shape + depth + other views + bias`,
//!
//! where the shape is a [`Guess`], and the depth grows with the contrast between the cell and the
//! background at the border. Each guess is tried on a coarse grid, and the best goes on to finer ones.

use super::cut::Cut;
use super::grid::{Colour, Grid};
use super::guess::Guess;
use super::palette::{Histogram, Models, Palette};
use super::region::{gaps, margin, mean, solid, to_sides};

/// The weights of the shape, the depth and the other views, against a cell's own colour.
const SHAPE: f32 = 0.4;
const DEPTH: f32 = 2.0;
const OTHER_VIEWS: f32 = 0.5;
/// To lose a part of the object harms more than to keep some background.
const BIAS: f32 = 0.37;
/// A gain that no boundary outweighs.
const CERTAIN: f32 = 20.0;
/// On the coarse and the middle grid: the worth of a gain of 1 over the whole box, in boundaries as
/// long as its side; the rounds of fitting colours; and the solver's steps in each.
const COARSE: Effort = Effort { worth: 25.0, rounds: 3, steps: 20 };
const MIDDLE: Effort = Effort { worth: 12.5, rounds: 2, steps: 30 };
/// The share of the box by which an object may stay further from one side than from the others.
const SLACK: f32 = 0.06;

#[derive(Clone, Copy)]
struct Effort {
    worth: f32,
    rounds: usize,
    steps: usize,
}

/// A colour, and how far it is the object's.
pub type Sample = (Colour, f32);

struct Level {
    grid: Grid,
    /// Of each cell, in the palette's clusters.
    shares: Vec<Histogram>,
}

pub struct Segmenter {
    palette: Palette,
    coarse: Level,
    middle: Level,
    pub fine: Grid,
}

/// The search for the object on one level, from one guess.
struct Trial<'a> {
    level: &'a Level,
    guess: Guess,
    /// The guess's log odds at each cell.
    odds: Vec<f32>,
    /// How far the guess trusts each cell to be the object.
    trust: Vec<f32>,
    /// The part of each cell's gain that does not depend on the view's colour models.
    fixed: Vec<f32>,
}

impl Segmenter {
    /// The sides of the grid and of its box must be multiples of 4.
    pub fn new(fine: Grid) -> Self {
        let middle = fine.halved();
        let palette = Palette::of(&Vec::from_iter(middle.colours.iter().step_by(3).copied()));
        let [coarse, middle] = [middle.halved(), middle].map(|grid| Level {
            shares: grid.colours.iter().map(|&colour| palette.shares(colour)).collect(),
            grid,
        });
        Self { palette, coarse, middle, fine }
    }

    pub fn middle(&self) -> &Grid {
        &self.middle.grid
    }

    /// What this view, roughly divided, tells the object's other views.
    pub fn samples(&self) -> Vec<Sample> {
        self.coarse.grid.colours.iter().copied().zip(self.best_guess(None).1).collect()
    }

    /// The object's cells in the middle grid.
    pub fn divide(&self, other_views: &[Sample]) -> Vec<bool> {
        let others = (!other_views.is_empty()).then(|| {
            let cell =
                |&(colour, inside): &Sample| (self.palette.shares(colour), [inside, 1.0 - inside]);
            Models::new(other_views.iter().map(cell))
        });
        let (guess, rough) = self.best_guess(others.as_ref());
        let mut cut = Cut::new(self.middle(), self.coarse.grid.doubled(&rough));
        let mut trial = Trial::new(&self.middle, guess, others.as_ref(), &cut.inside);
        trial.converge(&mut cut, MIDDLE);
        trial.reach_the_sides(&mut cut);
        solid(self.middle(), &cut.inside)
    }

    fn best_guess(&self, others: Option<&Models>) -> (Guess, Vec<f32>) {
        let grid = &self.coarse.grid;
        let mut cut = Cut::new(grid, Vec::new());
        let tried = Guess::ALL.map(|guess| {
            cut.restart(grid.filled(0.0, |at| f32::from(guess.odds(grid.place(at)) > 0.0)));
            let trial = Trial::new(&self.coarse, guess, others, &cut.inside);
            trial.converge(&mut cut, COARSE);
            (trial.misfit(&cut), (guess, cut.inside.clone()))
        });
        tried.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are guesses").1
    }

    /// Moves the edge of a region of the middle grid, by a cell or so, to the fine grid's edges.
    pub fn refine(&self, region: &[bool]) -> Vec<f32> {
        /// The weights of colour and of the earlier edge, against the cost of one cell of boundary.
        const COLOUR: f32 = 0.15;
        const EARLIER: f32 = 0.6;
        const STEPS: usize = 20;
        let (Level { grid, shares }, inside) = (&self.middle, |at: usize| f32::from(region[at]));
        let cells = (0..region.len()).map(|at| (shares[at], [inside(at), 1.0 - inside(at)]));
        let models = Models::new(cells);
        let soft = (0..region.len()).map(|at| mean(grid.neighbours(at).chain([at, at]), inside));
        let soft = grid.doubled(&Vec::from_iter(soft));
        let gains = self.fine.filled(-CERTAIN, |at| match 2.0 * soft[at] - 1.0 {
            side if side.abs() > 0.95 => CERTAIN * side,
            side => {
                let evidence = models.evidence(&self.palette.shares(self.fine.colours[at]));
                EARLIER * side + COLOUR * evidence.clamp(-2.0, 2.0)
            }
        });
        let mut cut = Cut::new(&self.fine, soft);
        cut.solve(&gains, STEPS);
        cut.inside
    }
}

impl<'a> Trial<'a> {
    fn new(level: &'a Level, guess: Guess, others: Option<&Models>, inside: &[f32]) -> Self {
        /// In typical contrasts: the noise of a step, and the way to a cell that is half deep.
        const NOISE: f32 = 1.6;
        const HALF_DEEP: f32 = 3.0;
        /// The depth, from 0 to 1, that speaks for neither side.
        const NEUTRAL: f32 = 0.4;
        let grid = &level.grid;
        let odds = grid.filled(-CERTAIN, |at| guess.odds(grid.place(at)));
        let is_background = |at: usize| {
            odds[at] == -CERTAIN || (odds[at] < 0.0 && inside[at] < 0.5 && grid.is_border(at))
        };
        let typical = grid.typical_contrast();
        let ways = grid.geodesic(is_background, NOISE * typical, 0.05 * (typical + 1.0));
        let fixed = grid.filled(0.0, |at| {
            let depth = ways[at] / (ways[at] + HALF_DEEP * (typical + 3.0));
            let seen = others.map_or(0.0, |others| others.evidence(&level.shares[at]));
            SHAPE * odds[at] + DEPTH * (depth - NEUTRAL) + OTHER_VIEWS * seen + BIAS
        });
        // The surround says less about the box's background than the box's own corners do.
        let trust = grid.filled(0.13, |at| 1.0 / (1.0 + (-odds[at]).exp()));
        Self { level, guess, odds, trust, fixed }
    }

    /// A cell counts for its side as far as the guess agrees, so that a wrong cell does not confirm
    /// itself. The background's model is never empty.
    fn models(&self, inside: &[f32]) -> Models {
        let weights = inside.iter().zip(&self.trust);
        let weights =
            weights.map(|(inside, trust)| [inside * trust, (1.001 - inside) * (1.0 - trust)]);
        Models::new(self.level.shares.iter().copied().zip(weights))
    }

    fn converge(&self, cut: &mut Cut, Effort { worth, rounds, steps }: Effort) {
        let Level { grid, shares } = self.level;
        let worth = worth / grid.across();
        for _ in 0..rounds {
            let models = self.models(&cut.inside);
            let mut gains =
                grid.filled(-CERTAIN, |at| worth * (models.evidence(&shares[at]) + self.fixed[at]));
            grid.rim()
                .filter(|&at| grid.is_border(at))
                .for_each(|at| gains[at] -= self.guess.border_cost());
            cut.solve(&gains, steps);
        }
    }

    /// Where the region stops short of a side, a part such as a cap or a head has the background's
    /// colour. The guess there is trusted more and more, until the region takes that part in.
    fn reach_the_sides(&mut self, cut: &mut Cut) {
        const TRIES: usize = 3;
        /// The share of the box by which the trusted strip overlaps the region.
        const OVERLAP: f32 = 0.1;
        let grid = &self.level.grid;
        for _ in 0..TRIES {
            let gaps = gaps(grid, |at| cut.inside[at] > 0.5);
            let short = Vec::from_iter((0..4).filter(|&side| gaps[side] > margin(gaps) + SLACK));
            if short.is_empty() {
                break;
            }
            for at in grid.in_box().filter(|&at| self.odds[at] > 0.0) {
                let own = to_sides(grid.place(at));
                self.fixed[at] +=
                    f32::from(short.iter().any(|&side| own[side] < gaps[side] + OVERLAP));
            }
            self.converge(cut, Effort { rounds: 1, ..MIDDLE });
        }
    }

    /// What chooses between guesses. Colours alone would prefer a card's picture to the card, so
    /// a region also gains by its size, and loses by its gaps to the sides.
    fn misfit(&self, cut: &Cut) -> f32 {
        const BOUNDARY: f32 = 0.16;
        const SIZE: f32 = 0.4;
        let Level { grid, shares } = self.level;
        let (models, size) = (self.models(&cut.inside), mean(grid.in_box(), |at| cut.inside[at]));
        if size < self.guess.min_share() {
            return f32::INFINITY;
        }
        let fit = mean(grid.in_box(), |at| models.fit(&shares[at], cut.inside[at]));
        let gaps = gaps(grid, |at| cut.inside[at] > 0.5).map(|gap| (gap - SLACK).max(0.0));
        BOUNDARY * cut.boundary() / grid.across() + gaps.iter().sum::<f32>() - fit - SIZE * size
    }
}
