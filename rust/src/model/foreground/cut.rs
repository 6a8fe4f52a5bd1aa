//! The region that gains most for the length of its boundary.
//!
//! It minimises `sum |W grad u| - sum gain u` over `0 <= u <= 1`, where `W` makes a boundary cheap
//! between cells of unlike colour. Any level set of the solution is a best region (Chan, Esedoglu
//! and Nikolova, 2006), and the solver is Chambolle and Pock's (2011). Unlike a cut in a graph it
//! favours no direction, and can start from an earlier answer.

use super::grid::Grid;

/// A boundary costs half where the contrast is so many levels, and so many times the typical one.
const CLEAR_LEVELS: f32 = 4.0;
const CLEAR_FACTOR: f32 = 1.5;
/// What the clearest boundary still costs, so that the region keeps a smooth outline.
const MIN_COST: f32 = 0.1;

pub struct Cut {
    width: usize,
    /// The cost of a boundary between each cell and the next to the right, and the next below.
    costs: [Vec<f32>; 2],
    /// The dual variables times those costs, after one row of zeros.
    flows: [Vec<f32>; 2],
    /// From 0 outside the region to 1 inside.
    pub inside: Vec<f32>,
}

impl Cut {
    pub fn new(grid: &Grid, inside: Vec<f32>) -> Self {
        let (width, count) = (grid.width, grid.colours.len());
        let clear = CLEAR_LEVELS + CLEAR_FACTOR * grid.typical_contrast();
        let costs = grid.steps(0.0, |contrast| {
            MIN_COST + (1.0 - MIN_COST) / (1.0 + (contrast / clear).powi(2))
        });
        Self { width, costs, flows: [(); 2].map(|()| vec![0.0; width + count]), inside }
    }

    /// `gains` is what each cell earns by being inside.
    pub fn solve(&mut self, gains: &[f32], steps: usize) {
        // The method converges if their product is at most 1/8.
        const PRIMAL_STEP: f32 = 0.5;
        const DUAL_STEP: f32 = 0.25;
        let (width, count) = (self.width, self.inside.len());
        let (inside, gains) = (&mut self.inside[..count], &gains[..count]);
        let mut ahead = [inside, &vec![0.0; width][..]].concat();
        let [across_costs, down_costs] = self.costs.each_ref().map(|costs| &costs[..count]);
        // A cell's dual step is as long as its dearer boundary allows.
        let rates = [across_costs, down_costs].map(|costs| {
            let dearer = |at: usize| across_costs[at].max(down_costs[at]).max(MIN_COST);
            Vec::from_iter((0..count).map(|at| DUAL_STEP * costs[at] / dearer(at).powi(2)))
        });
        let inverses = [across_costs, down_costs]
            .map(|costs| Vec::from_iter(costs.iter().map(|cost| cost.max(MIN_COST).recip())));
        let [[across_rates, down_rates], [per_across, per_down]] =
            [&rates, &inverses].map(|both| both.each_ref().map(|each| &each[..count]));
        let [across, down] = &mut self.flows;
        for _ in 0..steps {
            let [here, right, below] = [0, 1, width].map(|step| &ahead[step..][..count]);
            let (xs, ys) = (&mut across[width..][..count], &mut down[width..][..count]);
            for at in 0..count {
                let x = xs[at] * per_across[at] + across_rates[at] * (right[at] - here[at]);
                let y = ys[at] * per_down[at] + down_rates[at] * (below[at] - here[at]);
                let shrink = 1.0 / (x * x + y * y).max(1.0).sqrt();
                (xs[at], ys[at]) = (x * shrink * across_costs[at], y * shrink * down_costs[at]);
            }
            let (xs, lefts) = (&across[width..][..count], &across[width - 1..][..count]);
            let (ys, aboves, ahead) =
                (&down[width..][..count], &down[..count], &mut ahead[..count]);
            for at in 0..count {
                let pull = xs[at] - lefts[at] + ys[at] - aboves[at] + gains[at];
                let next = (inside[at] + PRIMAL_STEP * pull).clamp(0.0, 1.0);
                (ahead[at], inside[at]) = (2.0 * next - inside[at], next);
            }
        }
    }
}

#[cfg(test)]
#[path = "cut_tests.rs"]
mod tests;
