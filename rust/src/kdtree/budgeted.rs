//! Priority search with a budget of leaves (Arya and Mount, 1993; Beis and Lowe, 1997).
//!
//! The time goes to cache misses, so a batch of queries first lists its leaves, and then scans
//! them while the next ones are fetched.

use std::ops::Range;

use fearless_simd::i8x32;

use super::bytes::{AXES, Block, Descriptor, FREE_NODES, LEAF_BLOCKS, MAIN_AXES, Tree};
use super::descent::Descent;
use super::nodes::Kind;
use crate::base::simd::*;

/// How many blocks ahead of the scan to fetch.
const LOOKAHEAD: usize = 8;
pub const MAX_NEIGHBOURS: usize = 16;
/// A key holds a distance above the point's place in the query's scan, so one minimum finds both.
/// These bits number the points of a hundred leaves. The rest hold distances up to [`FARTHEST`], at
/// which two descriptors have nothing in common.
const PLACE_BITS: u32 = 13;
const FARTHEST: i32 = (NO_KEY >> PLACE_BITS) - 1;
const NO_KEY: i32 = i32::MAX;
/// Batches of sixteen queries that descend by turns, to hide the wait for their nodes.
const BATCHES: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Match {
    pub query: u32,
    /// An index into the tree's `items`.
    pub item: u32,
    /// The squared Euclidean distance, up to [`FARTHEST`].
    pub distance: i32,
}

#[derive(Clone, Copy)]
pub struct Budget {
    pub leaves: usize,
    pub neighbours: usize,
    /// How many of the first axes count: all of them, or the main ones.
    pub axes: usize,
}

/// The place of a block among the tree's, and how many of its lanes hold points.
type Visit = (u32, i32);

impl<T> Tree<T> {
    /// Appends the nearest points found for each query, in the queries' order and nearest first.
    /// With `is_wanted`, other items are passed over.
    #[simd]
    pub fn search<S: Simd>(
        &self,
        simd: S,
        queries: &[Descriptor],
        budget: Budget,
        is_wanted: Option<&dyn Fn(&T) -> bool>,
        found: &mut Vec<Match>,
    ) {
        let (visits, ends) = self.plan(simd, queries, budget);
        let is_wanted =
            is_wanted.map(|is_wanted| |item: u32| is_wanted(&self.items[item as usize]));
        let is_wanted = is_wanted.as_ref().map(|is_wanted| is_wanted as _);
        let mut scan =
            Scan { blocks: &self.blocks, visits: &visits, axes: budget.axes, is_wanted, found };
        let count = budget.neighbours.clamp(1, MAX_NEIGHBOURS);
        match (count, is_wanted) {
            (..=2, None) => scan.all::<S, 2>(simd, queries, &ends, count),
            (3..=4, None) => scan.all::<S, 4>(simd, queries, &ends, count),
            _ => scan.all::<S, MAX_NEIGHBOURS>(simd, queries, &ends, count),
        }
    }

    /// The blocks of each query's nearest leaves, and where each query's end. Leaves come by the
    /// sum of the squared distances to the cuts crossed. Where a cut is on an axis that does not
    /// count, all the leaves below it are equally near, and are taken together.
    #[simd]
    fn plan<S: Simd>(
        &self,
        simd: S,
        queries: &[Descriptor],
        Budget { leaves, axes, .. }: Budget,
    ) -> (Vec<Visit>, Vec<usize>) {
        let mut visits = Vec::with_capacity(LEAF_BLOCKS * queries.len() * leaves);
        let mut ends = Vec::with_capacity(queries.len());
        let mut descents = [(); BATCHES].map(|()| Descent::new(simd));
        for group in queries.chunks(BATCHES * LANES) {
            for (batch, descent) in descents.iter_mut().enumerate() {
                descent.start(group.get(batch * LANES..).unwrap_or_default());
            }
            for _ in 0..leaves {
                let mut moved = true;
                while std::mem::take(&mut moved) {
                    for descent in &mut descents {
                        moved |= descent.step(&self.nodes, axes);
                    }
                }
                for descent in &mut descents {
                    descent.next_round();
                }
            }
            for query in 0..group.len() {
                let mut taken = 0;
                for round in &descents[query / LANES].reached {
                    let Some(below) = self.nodes.get(round[query % LANES] as usize..) else {
                        break;
                    };
                    let mut pending = 1;
                    for node in below.iter().take(FREE_NODES) {
                        if let Kind::Leaf(points) = node.kind() {
                            visit(points, &mut visits);
                            (taken, pending) = (taken + 1, pending - 1);
                        } else {
                            pending += 1;
                        }
                        if pending == 0 {
                            break;
                        }
                    }
                    if taken >= leaves {
                        break;
                    }
                }
                ends.push(visits.len());
            }
        }
        (visits, ends)
    }
}

/// Adds the blocks of a leaf. Adding a full leaf and taking some back needs no branch.
#[inline(always)]
fn visit(points: Range<usize>, visits: &mut Vec<Visit>) {
    let (block, count) = ((points.start / LANES) as u32, points.len() as i32);
    let end = visits.len() + points.len().div_ceil(LANES);
    visits.extend::<[Visit; LEAF_BLOCKS]>(std::array::from_fn(|i| {
        (block + i as u32, count - (i * LANES) as i32)
    }));
    visits.truncate(end);
}

struct Scan<'a> {
    blocks: &'a [Block],
    visits: &'a [Visit],
    axes: usize,
    is_wanted: Option<&'a dyn Fn(u32) -> bool>,
    found: &'a mut Vec<Match>,
}

impl Scan<'_> {
    /// Each lane keeps its `N` least keys in order, which needs no branch; `count` is at most `N`.
    #[simd]
    fn all<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        queries: &[Descriptor],
        ends: &[usize],
        count: usize,
    ) {
        let (none, lanes) = (i32x16::splat(simd, NO_KEY), lane_numbers(simd));
        let mut first = 0;
        for ((query, descriptor), &end) in (0..).zip(queries).zip(ends) {
            let (low, high) = i8x32::load_array_ref(simd, descriptor).widen();
            let pairs = low.combine(high).bitcast::<i32x16<S>>().to_array();
            let (mut least, mut places) = ([none; N], lanes);
            for at in (first..end).take((1 << PLACE_BITS) / LANES) {
                let ((block, points), (ahead, _)) =
                    (self.visits[at], self.visits[(at + LOOKAHEAD).min(self.visits.len() - 1)]);
                let distances = distances(
                    simd,
                    &self.blocks[block as usize],
                    &pairs,
                    self.axes,
                    &self.blocks[ahead as usize],
                );
                let mut keys = lanes
                    .simd_lt(points)
                    .select((distances.min(FARTHEST) << PLACE_BITS) | places, none);
                for kept in &mut least {
                    (*kept, keys) = (kept.min(keys), kept.max(keys));
                }
                places += LANES as i32;
            }
            let enough = self.found.len() + count;
            while self.found.len() < enough {
                let key = least[0].reduce_min();
                if key == NO_KEY {
                    break;
                }
                let place = key as usize % (1 << PLACE_BITS);
                let item =
                    self.visits[first + place / LANES].0 * LANES as u32 + (place % LANES) as u32;
                if self.is_wanted.is_none_or(|is_wanted| is_wanted(item)) {
                    self.found.push(Match { query, item, distance: key >> PLACE_BITS });
                }
                let taken = least[0].simd_eq(key);
                for rank in 0..N {
                    least[rank] = taken.select(*least.get(rank + 1).unwrap_or(&none), least[rank]);
                }
            }
            first = end;
        }
    }
}

/// Asks for a later block a line at a time: all at once, the requests would stall the work.
#[inline(always)]
fn distances<S: Simd>(
    simd: S,
    block: &Block,
    pairs: &[i32; AXES / 2],
    axes: usize,
    later: &Block,
) -> i32x16<S> {
    let mut sums = [i32x16::splat(simd, 0); 2];
    for line in 0..AXES / 4 {
        if line == MAIN_AXES / 4 && axes == MAIN_AXES {
            break;
        }
        prefetch(&later[2 * line][0]);
        for half in 0..2 {
            let (row, pair) = (&block[2 * line + half], pairs[2 * line + half]);
            let (low, high) = i8x32::from_slice(simd, row.as_flattened()).widen();
            let difference = low.combine(high) - i32x16::splat(simd, pair).bitcast::<i16x32<S>>();
            sums[half] += difference.pairwise_dot_product(difference);
        }
    }
    // A block need not start at a line.
    prefetch(&later[axes / 2 - 1][LANES - 1]);
    sums[0] + sums[1]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::threads::Control;
    use proptest::{collection::vec, prelude::*};

    fn naive(a: &Descriptor, b: &Descriptor, axes: usize) -> i32 {
        let squares = a.iter().zip(b).map(|(&a, &b)| (i32::from(a) - i32::from(b)).pow(2));
        squares.take(axes).sum::<i32>().min(FARTHEST)
    }

    fn any_axes() -> impl Strategy<Value = usize> {
        prop::sample::select(&[MAIN_AXES, AXES][..])
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn with_every_leaf_a_tree_gives_the_true_neighbours_among_the_wanted(
            mut points in vec(any::<Descriptor>(), 0..300), copies in 0usize..100, query: Descriptor,
            neighbours in 1usize..7, axes in any_axes(),
        ) {
            points.extend(vec![[7; AXES]; copies]);
            let is_wanted = |item: &u32| !item.is_multiple_of(5);
            let whole = Tree::new(points.iter().copied().zip(0..).collect(), &Control::default());
            let swept = whole.retaining(is_wanted);
            let left = points.iter().zip(0..).filter(|(_, item)| is_wanted(item));
            let mut expected: Vec<i32> = left.map(|(point, _)| naive(point, &query, axes)).collect();
            prop_assert_eq!(swept.count(), expected.len());
            expected.sort_unstable();
            expected.truncate(neighbours);
            for (level, _) in available() {
                for (tree, is_wanted) in [(&whole, Some(&is_wanted as _)), (&swept, None)] {
                    let (mut found, budget) = (Vec::new(), Budget { leaves: 100, neighbours, axes });
                    fearless_simd::dispatch!(level, simd => tree.search(simd, &[query], budget, is_wanted, &mut found));
                    prop_assert_eq!(found.iter().map(|m| m.distance).collect::<Vec<_>>(), expected.clone());
                    for m in found {
                        let point = &points[tree.items[m.item as usize] as usize];
                        prop_assert_eq!(naive(point, &query, axes), m.distance);
                    }
                }
            }
        }

        #[test]
        fn two_leaves_nearly_always_hold_a_stored_point(
            points in vec(any::<Descriptor>(), 500..900), axes in any_axes(),
        ) {
            let tree = Tree::new(points.iter().map(|&point| (point, 0u8)).collect(), &Control::default());
            let mut queries = points.clone();
            queries.iter_mut().for_each(|query| query[axes..].fill(0));
            let (mut found, budget) = (Vec::new(), Budget { leaves: 2, neighbours: 1, axes });
            vectorised!(simd => tree.search(simd, &queries, budget, None, &mut found));
            prop_assert!(found.iter().filter(|m| m.distance == 0).count() * 100 >= points.len() * 98);
        }
    }
}
