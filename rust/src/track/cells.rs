//! A value for each small square of a frame.

use std::ops::{Index, IndexMut, Range};

use crate::geometry::Point;
use crate::image::refresh::Part;

/// The side of a cell, in pixels.
pub const CELL: usize = 16;

#[derive(Clone)]
pub struct Cells<T> {
    /// The frame's width and height, in pixels.
    pub size: [usize; 2],
    columns: usize,
    pub values: Vec<T>,
}

impl<T: Clone> Cells<T> {
    pub fn new(size: [usize; 2], value: T) -> Self {
        let [columns, rows] = size.map(|side| side.div_ceil(CELL));
        Self { size, columns, values: vec![value; columns * rows] }
    }

    /// The cell of a place, or the nearest one.
    pub fn at(&self, place: Point) -> usize {
        self.along(1, place[1]) * self.columns + self.along(0, place[0])
    }

    /// The cells that the rows from `top` to `bottom` pass through.
    pub fn between(&self, top: f32, bottom: f32) -> Range<usize> {
        self.along(1, top) * self.columns..(self.along(1, bottom) + 1) * self.columns
    }

    /// The cells that an area meets, each with its centre.
    pub fn around(
        &self,
        (centre, reach): (Point, [f32; 2]),
    ) -> impl Iterator<Item = (usize, Point)> + use<T> {
        let [columns, rows] = [0, 1].map(|axis| {
            let (first, last) = (centre[axis] - reach[axis], centre[axis] + reach[axis]);
            let meets = last >= 0.0 && first < self.size[axis] as f32;
            self.along(axis, first)..self.along(axis, last) + usize::from(meets)
        });
        let (width, middle) =
            (self.columns, |at: usize| (at * CELL) as f32 + (CELL - 1) as f32 / 2.0);
        rows.flat_map(move |y| {
            columns.clone().map(move |x| (y * width + x, [middle(x), middle(y)]))
        })
    }

    fn along(&self, axis: usize, at: f32) -> usize {
        (at as usize).min(self.size[axis] - 1) / CELL
    }
}

impl Cells<bool> {
    /// The box around each group of marked cells that touch, in pixels.
    pub fn boxes(mut self) -> Vec<Part> {
        let (mut boxes, mut waiting) = (Vec::new(), Vec::new());
        let counts = [self.columns, self.values.len() / self.columns];
        for first in 0..self.values.len() {
            if !std::mem::take(&mut self.values[first]) {
                continue;
            }
            let (mut least, mut most) = (counts, [0; 2]);
            waiting.push([first % counts[0], first / counts[0]]);
            while let Some([x, y]) = waiting.pop() {
                (least, most) =
                    ([least[0].min(x), least[1].min(y)], [most[0].max(x), most[1].max(y)]);
                for row in y.saturating_sub(1)..(y + 2).min(counts[1]) {
                    for column in x.saturating_sub(1)..(x + 2).min(counts[0]) {
                        if std::mem::take(&mut self.values[row * counts[0] + column]) {
                            waiting.push([column, row]);
                        }
                    }
                }
            }
            boxes.push(
                [0, 1].map(|at| least[at] * CELL..((most[at] + 1) * CELL).min(self.size[at])),
            );
        }
        boxes
    }
}

impl<T> Index<usize> for Cells<T> {
    type Output = T;

    fn index(&self, cell: usize) -> &T {
        &self.values[cell]
    }
}

impl<T> IndexMut<usize> for Cells<T> {
    fn index_mut(&mut self, cell: usize) -> &mut T {
        &mut self.values[cell]
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_boxes_hold_every_marked_pixel_and_no_far_one(
        squares in proptest::collection::vec(([-30f32..230.0, -30f32..130.0], 1f32..20.0), 0..4),
    ) {
        let mut marked = Cells::new([200, 100], false);
        for &(centre, reach) in &squares {
            marked.around((centre, [reach; 2])).for_each(|(cell, _)| marked[cell] = true);
        }
        let boxes = marked.boxes();
        for (x, y) in (0..200).flat_map(|x| (0..100).map(move |y| (x, y))) {
            let outside = |&(centre, reach): &(Point, f32)| (x as f32 - centre[0]).abs().max((y as f32 - centre[1]).abs()) - reach;
            let gap = squares.iter().map(outside).fold(f32::MAX, f32::min);
            let is_held = boxes.iter().any(|[columns, rows]| columns.contains(&x) && rows.contains(&y));
            proptest::prop_assert!(is_held || gap > 0.0);
            proptest::prop_assert!(!is_held || squares.len() > 1 || gap <= CELL as f32);
        }
    }
}
