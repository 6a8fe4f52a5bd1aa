//! The one rule for whether two things are in the same place, and an index of things by their place.

use rustc_hash::FxHashMap;

use super::{Point, Transform, distance, floor};

/// Where a thing is, and the side of a square of its area.
#[derive(Clone, Copy)]
pub struct Place {
    pub centre: Point,
    pub size: f32,
}

/// How far two places may differ: in position as a share of their size, and in size as a ratio.
#[derive(Clone, Copy)]
pub struct Nearness {
    pub offset: f32,
    pub ratio: f32,
}

impl Nearness {
    /// Near enough to be two explanations of one instance.
    pub const RIVALS: Self = Self { offset: 0.22, ratio: std::f32::consts::SQRT_2 };
    /// Near enough for a poor fit to an instance that is known to be of its kind.
    pub const OVERLAPPING: Self = Self { offset: 0.5, ..Self::RIVALS };
    /// Near enough that alignment would pull both to one pose.
    pub const COPIES: Self = Self { offset: 0.07, ratio: 1.11 };
}

impl Place {
    /// Of a thing that has `size` in the frame that `pose` maps, and its centre at the origin there.
    #[inline]
    pub fn of(pose: &Transform, size: f32) -> Self {
        Self { centre: pose.centre(), size: size * pose.scale() }
    }

    #[inline]
    pub fn is_near(&self, other: &Self, within: Nearness) -> bool {
        distance(self.centre, other.centre) < within.offset * self.size
            && other.size < within.ratio * self.size
            && self.size < within.ratio * other.size
    }
}

/// Whether two poses of one thing of this `size` are copies of each other, in angle and shape too.
#[inline]
pub fn is_same_pose(a: &Transform, b: &Transform, size: f32) -> bool {
    /// About 6 degrees, or a tenth in scale.
    const SAME_LINEAR_PART: f32 = 0.15;
    (a.linear() - b.linear()).norm() < SAME_LINEAR_PART * a.scale()
        && Place::of(a, size).is_near(&Place::of(b, size), Nearness::COPIES)
}

/// Leaves out each item that `is_copy` of an earlier one that was kept. It is asked only about items
/// whose places may be [`Nearness::COPIES`], so the time grows with their number and not with its square.
pub fn without_copies<T: Copy>(
    items: impl Iterator<Item = (Place, T)>,
    is_copy: impl Fn(&T, &T) -> bool,
) -> impl Iterator<Item = T> {
    // Nearness is measured against the size of the first of two places. This holds for either order.
    const EITHER_WAY: Nearness = Nearness { offset: 0.08, ratio: 1.12 };
    let mut kept = Places::new(EITHER_WAY);
    items.filter_map(move |(place, item)| {
        if kept.near(place).any(|earlier| is_copy(&item, earlier)) {
            return None;
        }
        kept.insert(place, item);
        Some(item)
    })
}

/// Things by their place, in a grid for each octave of size.
pub struct Places<T> {
    within: Nearness,
    items: Vec<(Place, T)>,
    /// An item is listed in every cell from which it can be near. A cell names its latest entry, and
    /// each entry its item and the entry before.
    cells: FxHashMap<[i32; 3], usize>,
    entries: Vec<(usize, Option<usize>)>,
}

impl<T> Places<T> {
    pub fn new(within: Nearness) -> Self {
        Self { within, items: Vec::new(), cells: FxHashMap::default(), entries: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn insert(&mut self, place: Place, item: T) {
        let (reach, ratio) = (self.within.offset * place.size, self.within.ratio);
        for octave in floor((place.size / ratio).log2())..=floor((place.size * ratio).log2()) {
            let [columns, rows] = place
                .centre
                .map(|at| self.cell(at - reach, octave)..=self.cell(at + reach, octave));
            for (x, y) in columns.flat_map(|x| rows.clone().map(move |y| (x, y))) {
                self.entries.push((
                    self.items.len(),
                    self.cells.insert([x, y, octave], self.entries.len()),
                ));
            }
        }
        self.items.push((place, item));
    }

    /// The items that `place` is near, the latest first.
    pub fn near(&self, place: Place) -> impl Iterator<Item = &T> {
        let octave = floor(place.size.log2());
        let [x, y] = place.centre.map(|at| self.cell(at, octave));
        let listed = std::iter::successors(self.cells.get(&[x, y, octave]).copied(), |&entry| {
            self.entries[entry].1
        });
        let items = listed.map(|entry| &self.items[self.entries[entry].0]);
        items.filter(move |(own, _)| own.is_near(&place, self.within)).map(|(_, item)| item)
    }

    fn cell(&self, at: f32, octave: i32) -> i32 {
        floor(at / (4.0 * self.within.offset) * 0.5f32.powi(octave))
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_index_finds_what_a_scan_finds(things in proptest::collection::vec(([-40f32..40.0, -40f32..40.0], 8f32..90.0), 1..80)) {
        let places: Vec<Place> = things.into_iter().map(|(centre, size)| Place { centre, size }).collect();
        let mut index = Places::new(Nearness::RIVALS);
        places.iter().enumerate().for_each(|(at, &place)| index.insert(place, at));
        for &place in &places {
            let scanned = (0..places.len()).rev().filter(|&at| places[at].is_near(&place, Nearness::RIVALS));
            proptest::prop_assert!(index.near(place).copied().eq(scanned));
        }
    }

    #[test]
    fn copies_are_left_out_as_a_scan_leaves_them_out(things in proptest::collection::vec(([-6f32..6.0, -6f32..6.0], 25f32..40.0), 1..80)) {
        let places = things.into_iter().map(|(centre, size)| Place { centre, size });
        let is_copy = |a: &Place, b: &Place| a.is_near(b, Nearness::COPIES);
        let mut scanned = Vec::new();
        for place in places.clone() {
            if !scanned.iter().any(|earlier| is_copy(&place, earlier)) {
                scanned.push(place);
            }
        }
        let kept = without_copies(places.map(|place| (place, place)), is_copy);
        proptest::prop_assert!(kept.map(|place| place.centre).eq(scanned.iter().map(|place| place.centre)));
    }
}

#[test]
fn only_neighbours_are_asked_whether_they_are_copies() {
    let asked = std::cell::Cell::new(0);
    let twice_each =
        (0..2000).map(|at| (Place { centre: [(at / 2 * 10) as f32, 0.0], size: 9.0 }, ()));
    let kept = without_copies(twice_each, |(), ()| {
        asked.set(asked.get() + 1);
        true
    });
    assert_eq!(kept.count(), 1000);
    assert_eq!(asked.get(), 1000);
}
