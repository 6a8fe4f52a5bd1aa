//! Guesses at the shape of an object, knowing only that it touches the four sides of its box.

#[derive(Clone, Copy)]
pub enum Guess {
    /// The ellipse that touches all four sides. Its skew along a diagonal is from -1 to 1.
    Oval { skew: f32 },
    /// Nearly all of the box, as a card or a carton that stands almost upright.
    Full,
}

/// The least and the greatest log odds. A corner is less surely background than the middle is object.
const ODDS: [f32; 2] = [-1.9, 4.8];

impl Guess {
    pub const ALL: [Self; 4] = [
        Self::Oval { skew: 0.0 },
        Self::Oval { skew: 0.65 },
        Self::Oval { skew: -0.65 },
        Self::Full,
    ];

    /// The log odds that a place, from -1 to 1 in the box, is the object.
    pub fn odds(self, [x, y]: [f32; 2]) -> f32 {
        // The odds are even at the radius `size`, and change by `slope` for each unit of it.
        let (skew, squareness, size, slope) = match self {
            Self::Oval { skew } => (skew, 0.1 * f32::from(skew == 0.0), 0.9, 6.0),
            Self::Full => (0.0, 0.8, 0.96, 12.0),
        };
        let round = ((x * x + y * y - 2.0 * skew * x * y) / (1.0 - skew * skew)).sqrt();
        let radius = round + squareness * (x.abs().max(y.abs()) - round);
        (slope * (size - radius)).clamp(ODDS[0], ODDS[1])
    }

    /// What it costs to follow the picture's border, where no contrast can be seen, as a share of
    /// the cost of a boundary through a flat colour.
    pub fn border_cost(self) -> f32 {
        if matches!(self, Self::Full) { 0.0 } else { 0.4 }
    }

    /// The least share of the box that bears the guess out.
    pub fn min_share(self) -> f32 {
        if matches!(self, Self::Full) { 0.6 } else { 0.0 }
    }
}
