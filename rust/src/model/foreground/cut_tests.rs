//! The cut against a trial of every region of a tiny grid.

use proptest::collection::vec;
use proptest::prelude::*;

use super::Cut;
use crate::model::foreground::grid::Grid;

const WIDTH: usize = 4;
const CELLS: usize = 3 * WIDTH;

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn no_region_does_better_than_the_cut(lumas in vec(0f32..60.0, CELLS), gains in vec(-2f32..2.0, CELLS)) {
        let colours = lumas.iter().map(|&luma| [luma, 0.0, 0.0]).collect();
        let grid = Grid { width: WIDTH, height: 3, frame: [0, 0, WIDTH, 3], colours };
        let mut cut = Cut::new(&grid, vec![0.5; CELLS]);
        let [across, down] = cut.costs.clone();
        let loss = |inside: &[f32]| {
            let of_cell = |at: usize| {
                let right = if at % WIDTH + 1 < WIDTH { inside[at + 1] - inside[at] } else { 0.0 };
                let below = if at + WIDTH < CELLS { inside[at + WIDTH] - inside[at] } else { 0.0 };
                (across[at] * right).hypot(down[at] * below) - gains[at] * inside[at]
            };
            (0..CELLS).map(of_cell).sum::<f32>()
        };
        let region = |bits: u32| Vec::from_iter((0..CELLS).map(|at| (bits >> at & 1) as f32));
        let least = (0..1 << CELLS).map(|bits| loss(&region(bits))).fold(f32::INFINITY, f32::min);
        cut.solve(&gains, 500);
        prop_assert!(cut.inside.iter().all(|inside| (0.0..=1.0).contains(inside)));
        prop_assert!(loss(&cut.inside) < least + 0.01, "{} against {least}", loss(&cut.inside));
    }
}
