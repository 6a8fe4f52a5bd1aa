//! Dividing a box into object and background, after GrabCut (Rother, Kolmogorov and Blake, 2004).
//!
//! Colour models of both sides and the best cut for them are found in turn. A cell's gain is
//!
//! `log p(colour | object) / p(colour | background) + prior + other views + bias`,
//!
//! where the [`prior`] is a network's.

use super::cut::Cut;
use super::grid::{Colour, Grid};
use super::palette::{Histogram, Models, Palette};
use super::prior::prior;
use super::region::{mean, solid};

/// To lose a part of the object harms more than to keep some background.
const BIAS: f32 = 0.15;
/// The worth of a gain of 1 over the whole box, in boundaries as long as its side.
const WORTH: f32 = 25.0;
/// The rounds of fitting colours, and the solver's steps in each.
const ROUNDS: usize = 2;
const STEPS: usize = 30;
/// The step between the cells that a view gives to the others.
const SAMPLE_STEP: usize = 11;
/// A gain that no boundary outweighs.
const CERTAIN: f32 = 20.0;

/// A colour, and how far it is the object's.
pub type Sample = (Colour, f32);

/// A box as the prior alone divides it.
pub struct Rough {
    middle: Grid,
    fine: Grid,
    odds: Vec<f32>,
}

impl Rough {
    /// The sides of the grid and of its box must be even.
    pub fn new(fine: Grid) -> Self {
        let middle = fine.halved();
        Self { odds: prior(&fine, &middle, -CERTAIN), middle, fine }
    }

    /// What this view tells the object's other views.
    pub fn samples(&self) -> Vec<Sample> {
        (0..self.odds.len())
            .step_by(SAMPLE_STEP)
            .map(|at| (self.middle.colours[at], probability(self.odds[at])))
            .collect()
    }
}

fn probability(odds: f32) -> f32 {
    1.0 / (1.0 + (-odds).exp())
}

pub struct Segmenter {
    palette: Palette,
    /// The grid on which the box is divided.
    pub middle: Grid,
    pub fine: Grid,
    /// For each cell of the middle grid: its shares in the palette's clusters, and its prior log odds.
    shares: Vec<Histogram>,
    odds: Vec<f32>,
}

impl Segmenter {
    pub fn new(Rough { middle, fine, odds }: Rough) -> Self {
        let palette = Palette::of(&Vec::from_iter(middle.colours.iter().step_by(3).copied()));
        let shares = middle.colours.iter().map(|&colour| palette.shares(colour)).collect();
        Self { palette, middle, fine, shares, odds }
    }

    /// The object's cells in the middle grid.
    pub fn divide(&self, other_views: &[Sample]) -> Vec<bool> {
        let Self { palette, middle: grid, shares, odds, .. } = self;
        let others = (!other_views.is_empty()).then(|| {
            let cell =
                |&(colour, inside): &Sample| (palette.shares(colour), [inside, 1.0 - inside]);
            Models::new(other_views.iter().map(cell))
        });
        let fixed = grid.filled(0.0, |at| {
            let seen = others.as_ref().map_or(0.0, |others| others.evidence(&shares[at]));
            odds[at] + seen + BIAS
        });
        // The surround says less about the box's background than the box's own corners do.
        let trust = grid.filled(0.13, |at| probability(odds[at]));
        let mut cut = Cut::new(grid, grid.filled(0.0, |at| trust[at].round()));
        let worth = WORTH / grid.across();
        for _ in 0..ROUNDS {
            // A cell counts for its side as far as the prior agrees, so that a wrong cell does not
            // confirm itself. The background's model is never empty.
            let weights = cut.inside.iter().zip(&trust);
            let weights =
                weights.map(|(inside, trust)| [inside * trust, (1.001 - inside) * (1.0 - trust)]);
            let models = Models::new(shares.iter().copied().zip(weights));
            let gain = |at: usize| worth * (models.evidence(&shares[at]) + fixed[at]);
            cut.solve(&grid.filled(-CERTAIN, gain), STEPS);
        }
        solid(grid, &cut.inside)
    }

    /// Moves the edge of a region of the middle grid, by a cell or so, to the fine grid's edges.
    pub fn refine(&self, region: &[bool]) -> Vec<f32> {
        /// The weights of colour and of the earlier edge, against the cost of one cell of boundary.
        const COLOUR: f32 = 0.15;
        const EARLIER: f32 = 0.6;
        const STEPS: usize = 20;
        let (Self { middle: grid, shares, .. }, inside) = (self, |at: usize| f32::from(region[at]));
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
