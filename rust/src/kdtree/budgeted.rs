//! Priority search with a budget of leaves (Arya and Mount, 1993; Beis and Lowe, 1997).
//!
//! The time goes to cache misses, so a batch of queries first lists its leaves, and then scans
//! them while the next ones are fetched.

use fearless_simd::i8x32;

use super::bytes::{AXES, Block, Descriptor, LEAF_BLOCKS, Tree};
use super::descent::Descent;
use crate::base::simd::*;

/// How many blocks ahead of the scan to fetch.
const LOOKAHEAD: usize = 8;
pub const MAX_NEIGHBOURS: usize = 16;
/// A key holds a distance above the point's place in the query's scan, so one minimum finds both.
/// There are places for a hundred leaves, and so distances end where descriptors have nothing in common.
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
}

/// The place of a block among the tree's, and how many of its lanes hold points.
type Visit = (u32, i32);

impl<T> Tree<T> {
    /// Appends the nearest points found for each query, in the queries' order and nearest first.
    #[simd]
    pub fn search<S: Simd>(
        &self,
        simd: S,
        queries: &[Descriptor],
        budget: Budget,
        found: &mut Vec<Match>,
    ) {
        let (visits, ends) = self.plan(simd, queries, budget.leaves);
        let mut scan = Scan { blocks: &self.blocks, visits: &visits, found };
        match budget.neighbours {
            ..=2 => scan.all::<S, 2>(simd, queries, &ends, budget.neighbours.max(1)),
            3..=4 => scan.all::<S, 4>(simd, queries, &ends, budget.neighbours),
            more => scan.all::<S, MAX_NEIGHBOURS>(simd, queries, &ends, more.min(MAX_NEIGHBOURS)),
        }
    }

    /// The blocks of each query's nearest leaves, and where each query's end. Leaves come by the
    /// sum of the squared distances to the cuts crossed.
    #[simd]
    fn plan<S: Simd>(
        &self,
        simd: S,
        queries: &[Descriptor],
        leaves: usize,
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
                        moved |= descent.step(&self.nodes);
                    }
                }
                for descent in &mut descents {
                    descent.next_round();
                }
            }
            for query in 0..group.len() {
                for round in &descents[query / LANES].reached {
                    let Some(leaf) = self.nodes.get(round[query % LANES] as usize) else { break };
                    let points = leaf.points();
                    let (block, count) = ((points.start / LANES) as u32, points.len() as i32);
                    // Adding a full leaf and taking some back needs no branch.
                    let end = visits.len() + points.len().div_ceil(LANES);
                    visits.extend::<[Visit; LEAF_BLOCKS]>(std::array::from_fn(|i| {
                        (block + i as u32, count - (i * LANES) as i32)
                    }));
                    visits.truncate(end);
                }
                ends.push(visits.len());
            }
        }
        (visits, ends)
    }
}

struct Scan<'a> {
    blocks: &'a [Block],
    visits: &'a [Visit],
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
            for _ in 0..count {
                let key = least[0].reduce_min();
                if key == NO_KEY {
                    break;
                }
                let place = key as usize % (1 << PLACE_BITS);
                let item =
                    self.visits[first + place / LANES].0 * LANES as u32 + (place % LANES) as u32;
                self.found.push(Match { query, item, distance: key >> PLACE_BITS });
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
fn distances<S: Simd>(simd: S, block: &Block, pairs: &[i32; AXES / 2], later: &Block) -> i32x16<S> {
    let mut sums = [i32x16::splat(simd, 0); 2];
    for line in 0..AXES / 4 {
        prefetch(&later[2 * line][0]);
        for half in 0..2 {
            let (row, pair) = (&block[2 * line + half], pairs[2 * line + half]);
            let (low, high) = i8x32::from_slice(simd, row.as_flattened()).widen();
            let difference = low.combine(high) - i32x16::splat(simd, pair).bitcast::<i16x32<S>>();
            sums[half] += difference.pairwise_dot_product(difference);
        }
    }
    // A block need not start at a line.
    prefetch(&later[AXES / 2 - 1][LANES - 1]);
    sums[0] + sums[1]
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*};

    fn naive(a: &Descriptor, b: &Descriptor) -> i32 {
        a.iter()
            .zip(b)
            .map(|(&a, &b)| (i32::from(a) - i32::from(b)).pow(2))
            .sum::<i32>()
            .min(FARTHEST)
    }

    proptest! {
           #![proptest_config(crate::seeded())]
           #[test]
           fn with_every_leaf_an_edited_tree_gives_the_true_neighbours(
               points in vec(any::<Descriptor>(), 0..300), old in 0usize..300, copies in 0usize..100, query: Descriptor,
    neighbours in 1usize..7,
           ) {
               let mut points = points;
               points.extend(vec![[7; AXES]; copies]);
               let numbered: Vec<(Descriptor, u32)> = points.iter().copied().zip(0..).collect();
               let (first, added) = numbered.split_at(old.min(points.len()));
               let keep = |item: u32| (!item.is_multiple_of(5)).then_some(item);
               let tree = Tree::new(first.to_vec()).edited(&keep, added.to_vec());
               let left = first.iter().filter(|(_, item)| keep(*item).is_some()).chain(added);
               let mut expected: Vec<i32> = left.map(|(point, _)| naive(point, &query)).collect();
               prop_assert_eq!(tree.len(), expected.len());
               expected.sort_unstable();
               expected.truncate(neighbours);
               for (level, _) in available() {
                   let mut found = Vec::new();
                   let budget = Budget { leaves: 100, neighbours };
                   fearless_simd::dispatch!(level, simd => tree.search(simd, &[query], budget, &mut found));
                   prop_assert_eq!(found.iter().map(|m| m.distance).collect::<Vec<_>>(), expected.clone());
                   for m in found {
                       prop_assert_eq!(naive(&points[tree.items[m.item as usize] as usize], &query), m.distance);
                   }
               }
           }

           #[test]
           fn two_leaves_nearly_always_hold_a_stored_point(points in vec(any::<Descriptor>(), 500..900)) {
               let tree = Tree::new(points.iter().map(|&point| (point, 0u8)).collect());
               let mut found = Vec::new();
               vectorised!(simd => tree.search(simd, &points, Budget { leaves: 2, neighbours: 1 }, &mut found));
               prop_assert!(found.iter().filter(|m| m.distance == 0).count() * 100 >= points.len() * 98);
           }
       }
}
