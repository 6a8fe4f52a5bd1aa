//! The box around a hypothesis. A tolerant match has no exact support, so boxes decide its overlaps.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::geometry::{Point, floor, length};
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

/// Things with boxes, in a grid for each octave of size, so that a crowd does not take quadratic time.
pub struct Boxes<T> {
    items: Vec<(Bounds, T)>,
    octaves: BTreeSet<i32>,
    cells: FxHashMap<[i32; 3], Vec<usize>>,
}

impl<T> Default for Boxes<T> {
    fn default() -> Self {
        Self { items: Vec::new(), octaves: BTreeSet::new(), cells: FxHashMap::default() }
    }
}

impl<T> Boxes<T> {
    pub fn push(&mut self, bounds: Bounds, item: T) {
        self.list(self.items.len(), &bounds);
        self.items.push((bounds, item));
    }

    pub fn replace(&mut self, at: usize, bounds: Bounds, item: T) {
        self.list(at, &bounds);
        self.items[at] = (bounds, item);
    }

    fn list(&mut self, at: usize, bounds: &Bounds) {
        /// Finer grids would only make the search around a large box slow.
        const MIN_SIDE: f32 = 64.0;
        let side = (bounds.most[0] - bounds.least[0]).max(bounds.most[1] - bounds.least[1]);
        let octave = floor(side.max(MIN_SIDE).log2().min(MAX_OCTAVE)) + 1;
        self.octaves.insert(octave);
        cells(bounds, octave).for_each(|cell| self.cells.entry(cell).or_default().push(at));
    }

    /// The numbers of the things whose boxes share some area with this one, in order.
    fn numbers(&self, bounds: &Bounds) -> Vec<usize> {
        let cells = self.octaves.iter().flat_map(|&octave| cells(bounds, octave));
        let listed = cells.filter_map(|cell| self.cells.get(&cell)).flatten().copied();
        let mut numbers =
            Vec::from_iter(listed.filter(|&at| self.items[at].0.shared(bounds) > 0.0));
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    pub fn touching(&self, bounds: &Bounds) -> impl Iterator<Item = &T> + use<'_, T> {
        self.numbers(bounds).into_iter().map(|at| &self[at])
    }

    /// Those whose boxes overlap this one by more than a share.
    pub fn overlapping(
        &self,
        bounds: &Bounds,
        share: f32,
    ) -> impl Iterator<Item = &T> + use<'_, T> {
        let mut numbers = self.numbers(bounds);
        numbers.retain(|&at| self.items[at].0.overlap(bounds) > share);
        numbers.into_iter().map(|at| &self[at])
    }

    /// The first that touches a box and passes a test.
    pub fn position(&self, bounds: &Bounds, passes: impl Fn(&T) -> bool) -> Option<usize> {
        self.numbers(bounds).into_iter().find(|&at| passes(&self[at]))
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter().map(|(_, item)| item)
    }

    pub fn into_items(self) -> impl Iterator<Item = T> {
        self.items.into_iter().map(|(_, item)| item)
    }
}

/// No picture is larger than two to this power, and a box is cut off there.
const MAX_OCTAVE: f32 = 16.0;

fn cells(bounds: &Bounds, octave: i32) -> impl Iterator<Item = [i32; 3]> + use<> {
    let cell = |at: f32| floor(at.clamp(0.0, MAX_OCTAVE.exp2()) * 0.5f32.powi(octave));
    let [columns, rows] = [0, 1].map(|axis| cell(bounds.least[axis])..=cell(bounds.most[axis]));
    columns.flat_map(move |x| rows.clone().map(move |y| [x, y, octave]))
}

impl<T> std::ops::Index<usize> for Boxes<T> {
    type Output = T;

    fn index(&self, at: usize) -> &T {
        &self.items[at].1
    }
}

impl<T> std::ops::IndexMut<usize> for Boxes<T> {
    fn index_mut(&mut self, at: usize) -> &mut T {
        &mut self.items[at].1
    }
}

impl<T> FromIterator<(Bounds, T)> for Boxes<T> {
    fn from_iter<I: IntoIterator<Item = (Bounds, T)>>(items: I) -> Self {
        let mut boxes = Self::default();
        items.into_iter().for_each(|(bounds, item)| boxes.push(bounds, item));
        boxes
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_index_finds_the_boxes_that_a_scan_finds(
        things in proptest::collection::vec(([-300f32..1500.0, -300f32..1500.0], [1f32..30.0, 1f32..30.0]), 1..60),
    ) {
        let all = Vec::from_iter(things.into_iter().map(|(least, roots)| Bounds {
            least,
            most: [0, 1].map(|axis| least[axis] + roots[axis] * roots[axis]),
        }));
        let boxes = Boxes::from_iter(all.iter().copied().zip(0..all.len()));
        for bounds in &all {
            let scanned = (0..all.len()).filter(|&at| all[at].overlap(bounds) > 0.0);
            proptest::prop_assert!(boxes.touching(bounds).copied().eq(scanned));
        }
    }
}
