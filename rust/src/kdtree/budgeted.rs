//! Priority search with a budget of leaves (Arya and Mount, 1993; Beis and Lowe, 1997).
//!
//! The time goes to cache misses, so a batch of queries first lists its leaves, and then scans
//! them while the next ones are fetched.

use std::hint::select_unpredictable;

use fearless_simd::i8x32;

use super::bytes::{AXES, Block, Descriptor, Tree};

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
            self.nearest_leaves(batch, budget.leaves, &mut queue, &mut reached);
            for lane in 0..batch.len() {
                let nodes = reached
                    .iter()
                    .filter_map(|round: &[u32; LANES]| self.nodes.get(round[lane] as usize));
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

    /// For each of `count` rounds, the leaf that each query reaches, or `u32::MAX` if it has seen
    /// them all. Leaves come by the sum of the squared distances to the cuts crossed.
    ///
    /// The queries descend in step, so that none waits for its own next node. Each step adds a row
    /// to the queue, whose entries are a cost's bits, which order as the cost does, above a node.
    #[inline(always)]
    fn nearest_leaves(
        &self,
        batch: &[Descriptor],
        count: usize,
        queue: &mut Vec<[u64; LANES]>,
        reached: &mut Vec<[u32; LANES]>,
    ) {
        const NONE: u64 = i64::MAX as u64;
        let mut queries = [[0.0; AXES]; LANES];
        for (query, descriptor) in queries.iter_mut().zip(batch) {
            for axis in 0..AXES {
                query[axis] = f32::from(descriptor[axis]);
            }
        }
        let (nodes, mut taken) = (&*self.nodes, [0; LANES]);
        queue.clear();
        reached.clear();
        for round in 0..count {
            let mut at = taken.map(|entry| if entry == NONE { 0 } else { entry as u32 });
            let cost = taken.map(|entry| f32::from_bits((entry >> 32) as u32));
            loop {
                let (mut others, mut moved) = ([NONE; LANES], 0);
                for lane in 0..LANES {
                    let (near, far, beyond) = nodes[at[lane] as usize].choose(&queries[lane]);
                    let entry = u64::from((cost[lane] + beyond * beyond).to_bits()) << 32
                        | u64::from(at[lane] + far);
                    others[lane] =
                        select_unpredictable(near == 0 || taken[lane] == NONE, NONE, entry);
                    at[lane] += near;
                    moved |= near;
                }
                if moved == 0 {
                    break;
                }
                queue.push(others);
            }
            reached.push(std::array::from_fn(|lane| {
                if taken[lane] == NONE { u32::MAX } else { at[lane] }
            }));
            let last = std::mem::replace(&mut taken, [NONE; LANES]);
            for row in queue.iter_mut().filter(|_| round + 1 < count) {
                for lane in 0..LANES {
                    row[lane] = if row[lane] == last[lane] { NONE } else { row[lane] };
                    taken[lane] = taken[lane].min(row[lane]);
                }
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
            let keep = |item: u32| (item % 5 != 0).then_some(item);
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
