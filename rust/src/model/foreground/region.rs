//! The pieces, holes and edge of a set of cells.

use super::grid::Grid;

/// Pieces under this share of the largest one are specks.
const SPECK: f32 = 0.05;

/// The connected pieces of the cells that are `wanted`, largest first.
pub fn pieces(grid: &Grid, wanted: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
    let mut free = Vec::from_iter((0..grid.colours.len()).map(wanted));
    let mut pieces = Vec::new();
    for first in 0..free.len() {
        if !std::mem::take(&mut free[first]) {
            continue;
        }
        let (mut piece, mut done) = (vec![first], 0);
        while let Some(&at) = piece.get(done) {
            piece.extend(grid.neighbours(at).filter(|&next| std::mem::take(&mut free[next])));
            done += 1;
        }
        pieces.push(piece);
    }
    pieces.sort_by_key(|piece| std::cmp::Reverse(piece.len()));
    pieces
}

/// Without specks and holes: a patch that looks like the background is far more often print.
pub fn solid(grid: &Grid, inside: &[f32]) -> Vec<bool> {
    let (mut region, found) = (vec![false; inside.len()], pieces(grid, |at| inside[at] > 0.5));
    let large =
        found.iter().take_while(|piece| piece.len() as f32 >= SPECK * found[0].len() as f32);
    large.flatten().for_each(|&at| region[at] = true);
    for gap in pieces(grid, |at| !region[at]) {
        if !gap.iter().any(|&at| grid.is_border(at)) {
            gap.into_iter().for_each(|at| region[at] = true);
        }
    }
    region
}

/// The region's cells that lie beside one outside it.
pub fn edge(grid: &Grid, region: &[bool]) -> Vec<usize> {
    grid.in_box()
        .filter(|&at| region[at] && grid.neighbours(at).any(|next| !region[next]))
        .collect()
}

/// How far a place in the box is from its left, top, right and bottom, as shares of the box.
fn to_sides([x, y]: [f32; 2]) -> [f32; 4] {
    [x, y, -x, -y].map(|place| (place + 1.0) / 2.0)
}

/// The least of [`to_sides`] over the cells that are `inside`.
pub fn gaps(grid: &Grid, inside: impl Fn(usize) -> bool) -> [f32; 4] {
    let each = grid.in_box().filter(|&at| inside(at)).map(|at| to_sides(grid.place(at)));
    each.fold([1.0; 4], |least, gaps| std::array::from_fn(|side| gaps[side].min(least[side])))
}

/// The room that whoever drew the box left around the object: the second least of its gaps.
pub fn margin(mut gaps: [f32; 4]) -> f32 {
    gaps.sort_by(f32::total_cmp);
    gaps[1]
}

/// The share of the cells that pass a test, or 0 if there are none.
pub fn share(cells: impl IntoIterator<Item = usize>, passes: impl Fn(usize) -> bool) -> f32 {
    mean(cells, |at| f32::from(passes(at)))
}

/// The mean of a value over the cells, or 0 if there are none.
pub fn mean(cells: impl IntoIterator<Item = usize>, value: impl Fn(usize) -> f32) -> f32 {
    let (sum, count) =
        cells.into_iter().fold((0.0, 0), |(sum, count), at| (sum + value(at), count + 1));
    sum / count.max(1) as f32
}
