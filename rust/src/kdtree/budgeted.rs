//! Priority search with a budget of leaves (Arya and Mount, 1993; Beis and Lowe, 1997).
//!
//! The time goes to cache misses, so a batch of queries first lists its leaves, and then scans
//! them while the next ones are fetched.

use std::hint::select_unpredictable;

use fearless_simd::i8x32;

use super::bytes::{AXES, Block, Descriptor, Tree};

use super::nodes::NodeLanes;
use crate::simd::*;

/// How many leaves ahead of the scan to fetch.
const LOOKAHEAD: usize = 2;
pub const MAX_NEIGHBOURS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Match {
    pub query: u32,
    /// An index into the tree's `items`.
    pub item: u32,
    /// The squared Euclidean distance.
    pub distance: i32,
}

#[derive(Clone, Copy)]
pub struct Budget {
    pub leaves: usize,
    pub neighbours: usize,
}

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
        let mut leaves: Vec<std::ops::Range<usize>> =
            Vec::with_capacity(queries.len() * budget.leaves);
        let (mut queue, mut ends) = (Vec::new(), Vec::with_capacity(queries.len()));
        let mut reached = Vec::new();
        for batch in queries.chunks(LANES) {
            self.nearest_leaves(simd, batch, budget.leaves, &mut queue, &mut reached);
            for lane in 0..batch.len() {
                let nodes = reached
                    .iter()
                    .filter_map(|round: &[i32; LANES]| self.nodes.get(round[lane] as usize));
                leaves.extend(nodes.map(|node| node.points()));
                ends.push(leaves.len());
            }
        }
        let (neighbours, mut next) = (budget.neighbours.clamp(1, MAX_NEIGHBOURS), 0);
        for (index, (query, end)) in queries.iter().zip(ends).enumerate() {
            let mut nearest = [(i32::MAX, 0); MAX_NEIGHBOURS];
            let nearest = &mut nearest[..neighbours];
            let pairs: [i32; AXES / 2] = bytemuck::cast(query.map(i16::from));
            for at in next..end {
                if let Some(ahead) = leaves.get(at + LOOKAHEAD) {
                    prefetch(&self.blocks[ahead.start / LANES..ahead.end.div_ceil(LANES)]);
                }
                for start in leaves[at].clone().step_by(LANES) {
                    let distances = distances(simd, &self.blocks[start / LANES], &pairs);
                    keep_nearest(distances, start, leaves[at].end - start, nearest);
                }
            }
            next = end;
            for &(distance, item) in nearest.iter().take_while(|(distance, _)| *distance < i32::MAX)
            {
                found.push(Match { query: index as u32, item, distance });
            }
        }
    }

    /// For each of `count` rounds, the leaf that each query reaches, or -1 if it has seen them all.
    /// Leaves come by the sum of the squared distances to the cuts crossed.
    ///
    /// Sixteen queries descend in step. Each step adds a row to their queue: the children not
    /// taken, and their costs.
    #[inline(always)]
    fn nearest_leaves<S: Simd>(
        &self,
        simd: S,
        batch: &[Descriptor],
        count: usize,
        queue: &mut Vec<(F<S>, i32x16<S>)>,
        reached: &mut Vec<[i32; LANES]>,
    ) {
        let mut queries = [[0; AXES]; LANES];
        queries[..batch.len()].copy_from_slice(batch);
        let (never, one) = (splat(simd, f32::INFINITY), i32x16::splat(simd, 1));
        let (mut cost, mut at) = (splat(simd, 0.0), one - 1);
        queue.clear();
        reached.clear();
        for _ in 0..count {
            let start = at;
            loop {
                let node = NodeLanes::load(&self.nodes, at);
                if node.is_leaf.all_true() {
                    break;
                }
                let (axes, mut values) = ((node.axis & (AXES as i32 - 1)).to_array(), [0i8; LANES]);
                for (lane, &axis) in std::hint::black_box(&axes).iter().enumerate() {
                    values[lane] = queries[lane][axis as usize % AXES];
                }
                let beyond = widen(simd, &values) - node.cut;
                let near = beyond.simd_gt(0.0).select(node.upper, one);
                queue.push((
                    node.is_leaf.select(never, beyond.mul_add(beyond, cost)),
                    at + node.upper + 1 - near,
                ));
                at = node.is_leaf.select(at, at + near);
            }
            reached.push(cost.simd_lt(never).select(at, -one).to_array());
            (cost, at) = (never, start);
            for (costs, nodes) in queue.iter_mut() {
                *costs = nodes.simd_eq(start).select(never, *costs);
                let cheaper = costs.simd_lt(cost);
                (cost, at) = (cheaper.select(*costs, cost), cheaper.select(*nodes, at));
            }
        }
    }
}

#[inline(always)]
fn distances<S: Simd>(simd: S, block: &Block, pairs: &[i32; AXES / 2]) -> i32x16<S> {
    let mut sum = i32x16::splat(simd, 0);
    for (row, &pair) in block.iter().zip(pairs) {
        let (low, high) = i8x32::from_slice(simd, row.as_flattened()).widen();
        let difference = low.combine(high) - i32x16::splat(simd, pair).bitcast::<i16x32<S>>();
        sum += difference.pairwise_dot_product(difference);
    }
    sum
}

/// Merges the first `count` lanes, which are the points from `start` on, into a sorted list.
#[inline(always)]
fn keep_nearest<S: Simd>(
    distances: i32x16<S>,
    start: usize,
    count: usize,
    nearest: &mut [(i32, u32)],
) {
    let (simd, last) = (distances.token(), nearest.len() - 1);
    let lanes = i32x16::from_fn(simd, |lane| lane as i32);
    let none = i32x16::splat(simd, i32::MAX);
    // The lane rides in the low bits, so that one minimum finds both.
    let mut keys = lanes.simd_lt(count as i32).select((distances << 4) | lanes, none);
    loop {
        let key = keys.reduce_min();
        if key == i32::MAX || key >> 4 >= nearest[last].0 {
            return;
        }
        let mut rising = (key >> 4, (start + (key & 15) as usize) as u32);
        for slot in nearest.iter_mut() {
            (*slot, rising) =
                select_unpredictable(rising.0 < slot.0, (rising, *slot), (*slot, rising));
        }
        keys = keys.simd_eq(key).select(none, keys);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*};

    fn naive(a: &Descriptor, b: &Descriptor) -> i32 {
        a.iter().zip(b).map(|(&a, &b)| (i32::from(a) - i32::from(b)).pow(2)).sum()
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn with_every_leaf_an_edited_tree_gives_the_true_neighbours(
            points in vec(any::<Descriptor>(), 0..300), old in 0usize..300, copies in 0usize..100, query: Descriptor,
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
            expected.truncate(4);
            for (level, _) in available() {
                let mut found = Vec::new();
                let budget = Budget { leaves: 100, neighbours: 4 };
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
