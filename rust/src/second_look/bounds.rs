//! The box around a hypothesis. A tolerant match has no exact support, so boxes decide its overlaps.

use crate::geometry::{Point, length};
use crate::search::{Hypothesis, Search};

#[derive(Clone, Copy)]
pub struct Bounds {
    least: Point,
    most: Point,
}

impl Bounds {
    /// Around the ellipse that fills the view's box, which is near enough and quick.
    pub fn of(search: &Search, hypothesis: &Hypothesis) -> Self {
        let ([width, height], m) =
            (search.look(hypothesis).shape.extent(), hypothesis.pose.linear());
        let half = [0, 1].map(|axis| length([m[(axis, 0)] * width, m[(axis, 1)] * height]) / 2.0);
        let [x, y] = hypothesis.pose.centre();
        Self { least: [x - half[0], y - half[1]], most: [x + half[0], y + half[1]] }
    }

    fn area(&self) -> f32 {
        (self.most[0] - self.least[0]) * (self.most[1] - self.least[1])
    }

    fn shared(&self, other: &Self) -> f32 {
        let span = |axis: usize| {
            self.most[axis].min(other.most[axis]) - self.least[axis].max(other.least[axis])
        };
        span(0).max(0.0) * span(1).max(0.0)
    }

    /// The intersection over the union.
    pub fn overlap(&self, other: &Self) -> f32 {
        let shared = self.shared(other);
        shared / (self.area() + other.area() - shared)
    }

    /// The share of this box that lies in the other.
    pub fn within(&self, other: &Self) -> f32 {
        self.shared(other) / self.area()
    }
}
