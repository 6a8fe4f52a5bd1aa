//! The shape of Parks's circular windows, and the grid on which they lie (section 3.1).

use crate::base::memory;
use std::ops::Range;

/// A pixel, or a step between pixels: x, then y.
pub type Place = [i32; 2];

#[derive(Clone)]
pub struct Disc {
    pub radius: i32,
    /// Steps from the centre, row by row.
    pub pixels: Vec<Place>,
    /// Those of `pixels` whose four neighbours are in the disc too: where gradients are known.
    pub interior: Vec<Place>,
}

impl Disc {
    /// `diameter` is odd.
    pub fn new(diameter: usize) -> Self {
        let radius = diameter as i32 / 2;
        let inside = |[x, y]: Place| 4 * (x * x + y * y) <= (diameter * diameter) as i32;
        let square = (-radius..=radius).flat_map(|y| (-radius..=radius).map(move |x| [x, y]));
        let pixels: Vec<Place> = square.filter(|&step| inside(step)).collect();
        let interior =
            pixels.iter().copied().filter(|&step| beside(step).into_iter().all(inside)).collect();
        Self { radius, pixels, interior }
    }

    /// The centres, within `rows`, of the windows that fit in a picture, row by row.
    pub fn grid(
        &self,
        [width, height]: [usize; 2],
        rows: Range<usize>,
        spacing: usize,
    ) -> Vec<Place> {
        let along = |end: usize| (self.radius..end as i32 - self.radius).step_by(spacing);
        let rows = along(height).filter(|&y| rows.contains(&(y as usize)));
        memory::collect(rows.flat_map(|y| along(width).map(move |x| [x, y])))
    }
}

/// The places to the left, to the right, above and below.
pub fn beside([x, y]: Place) -> [Place; 4] {
    [[x - 1, y], [x + 1, y], [x, y - 1], [x, y + 1]]
}

/// Each row of a round shape: its y, and how far it reaches to either side.
pub fn rows(shape: &[Place]) -> Vec<(i32, i32)> {
    shape.chunk_by(|a, b| a[1] == b[1]).map(|row| (row[0][1], -row[0][0])).collect()
}

#[test]
fn a_window_of_five_pixels_is_that_of_figure_3_3() {
    let disc = Disc::new(5);
    assert_eq!((disc.pixels.len(), disc.interior.len()), (21, 9));
    assert_eq!(rows(&disc.pixels), [(-2, 1), (-1, 2), (0, 2), (1, 2), (2, 1)]);
    assert_eq!(disc.grid([8, 9], 3..9, 2), [[2, 4], [4, 4], [2, 6], [4, 6]]);
}
