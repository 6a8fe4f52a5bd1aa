//! Priority search with a guarantee (Arya and Mount, 1993; Parks, section 3.2.2).
//!
//! Boxes are visited nearest first, until the next is within a factor `1 + epsilon` of the worst
//! neighbour so far. Each result is then at most that factor farther than the true one of its rank.
//!
//! The time goes to fetching leaves. Queries are therefore taken in the order of the leaves that
//! they fall in, so that one finds in the cache what the last has read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rayon::prelude::*;

use super::fans::Link;
use super::words::{Row, Tree};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::simd::*;
use crate::base::threads::Control;
use crate::kdtree::nodes::Kind;

pub const MAX_NEIGHBOURS: usize = 2 * LANES;
/// Stands for a neighbour where the tree has too few points.
pub const NO_ITEM: u64 = u64::MAX;
/// Queries in one piece of work.
const RUN: usize = 256;
/// Searches that take turns on a thread, so that one works while the others wait for memory.
const INTERLEAVED: usize = 4;
const LANE_BITS: i32 = LANES as i32 - 1;
/// Beyond any squared distance.
const FAR: i32 = i32::MAX & !LANE_BITS;

#[derive(Clone, Copy)]
pub struct Wanted {
    pub neighbours: usize,
    pub epsilon: f32,
}

/// The items of each query's neighbours, nearest first.
pub struct Neighbours {
    /// In the order of the search.
    items: Vec<u64>,
    /// Each query's place in that order.
    ranks: Vec<u32>,
    count: usize,
}

impl Neighbours {
    #[inline(always)]
    pub fn of(&self, query: usize) -> &[u64] {
        &self.items[self.ranks[query] as usize * self.count..][..self.count]
    }
}

impl Tree {
    /// `queries` are descriptors, end to end.
    pub fn search(&self, queries: &[i16], wanted: Wanted, control: &Control) -> Result<Neighbours> {
        let count = wanted.neighbours.clamp(1, MAX_NEIGHBOURS);
        let homes = queries.par_chunks_exact(self.width).enumerate();
        let mut order = memory::par_collect(
            homes.map(|(at, query)| (self.home(query) as u64) << 32 | at as u64),
        );
        order.par_sort_unstable();
        let mut items = memory::zeros(order.len() * count);
        order.par_chunks(RUN).zip(items.par_chunks_mut(RUN * count)).try_for_each(|(order, items)| {
            vectorised!(simd => self.search_run(simd, queries, order, Wanted { neighbours: count, ..wanted }, items, control))?;
            // Fetched apart from the search, the items' cache misses overlap.
            items.iter_mut().for_each(|slot| *slot = self.items.get(*slot as usize).copied().unwrap_or(NO_ITEM));
            Result::Ok(())
        })?;
        let mut ranks = memory::zeros(order.len());
        (0..).zip(order).for_each(|(rank, entry)| ranks[entry as u32 as usize] = rank);
        Ok(Neighbours { items, ranks, count })
    }

    /// Writes the slots of the neighbours of the queries in `order`.
    #[simd]
    fn search_run<S: Simd>(
        &self,
        simd: S,
        queries: &[i16],
        order: &[u64],
        wanted: Wanted,
        slots: &mut [u64],
        control: &Control,
    ) -> Result<()> {
        let slack = (1.0 + f64::from(wanted.epsilon)).powi(-2);
        let mut searches: [_; INTERLEAVED] =
            std::array::from_fn(|_| Search::new(simd, wanted.neighbours));
        let (mut started, mut finished) = (0, 0);
        while finished < order.len() {
            control.check()?;
            for search in &mut searches {
                if let Some(rank) = search.rank
                    && !search.step(simd, self, slack)
                {
                    search.finish(&mut slots[rank * wanted.neighbours..][..wanted.neighbours]);
                    finished += 1;
                }
                if search.rank.is_none() && started < order.len() {
                    search.start(
                        simd,
                        self,
                        started,
                        &queries[order[started] as u32 as usize * self.width..][..self.width],
                    );
                    started += 1;
                    if let Some(&ahead) = order.get(started + 1) {
                        prefetch(&queries[ahead as u32 as usize * self.width..][..self.width]);
                    }
                }
            }
        }
        Ok(())
    }

    /// The leaf in whose cell a query lies.
    fn home(&self, query: &[i16]) -> usize {
        let mut at = 0;
        while let Kind::Branch { axis, cut, upper } = self.nodes[at].kind() {
            at += if f32::from(query[axis]) > cut { upper } else { 1 };
        }
        at
    }
}

/// One query's search, which advances a box at a time.
struct Search<S: Simd> {
    /// The query's place in the run, while there is one.
    rank: Option<usize>,
    /// Each pair of its axes, in every lane.
    query: [i16x32<S>; LANES],
    best: Best<S>,
    /// Only boxes nearer than this are still visited.
    limit: i32,
    next: Link,
    /// For each open fan: the key of its nearest unvisited box, above its index in `open`.
    queue: BinaryHeap<Reverse<u64>>,
    /// A fan's number, and its boxes' keys: squared distances with the lane in the low bits.
    open: Vec<(u32, [i32; LANES])>,
}

impl<S: Simd> Search<S> {
    #[inline(always)]
    fn new(simd: S, neighbours: usize) -> Self {
        Self {
            rank: None,
            query: [i16x32::splat(simd, 0); LANES],
            best: Best::new(simd, neighbours),
            limit: FAR,
            next: Link::default(),
            queue: BinaryHeap::new(),
            open: Vec::new(),
        }
    }

    #[inline(always)]
    fn start(&mut self, simd: S, tree: &Tree, rank: usize, query: &[i16]) {
        for pair in 0..query.len() / 2 {
            self.query[pair] =
                i32x16::splat(simd, bytemuck::cast([query[2 * pair], query[2 * pair + 1]]))
                    .bitcast();
        }
        (self.rank, self.best, self.limit) = (Some(rank), Best::new(simd, self.best.last + 1), FAR);
        self.next = Link { start: tree.fans.links.len() as u32 - 1, count: 0 };
        self.queue.clear();
        self.open.clear();
    }

    #[inline(always)]
    fn finish(&mut self, slots: &mut [u64]) {
        self.rank = None;
        for (rank, slot) in slots.iter_mut().enumerate() {
            *slot = self.best.slots[rank / LANES][rank % LANES] as u32 as u64;
        }
    }

    /// Visits a box, and asks for the memory of the next. False when there is none.
    /// `slack` is `1 / (1 + epsilon)²`.
    #[inline(always)]
    fn step(&mut self, simd: S, tree: &Tree, slack: f64) -> bool {
        let (pairs, start, count) =
            (tree.width / 2, self.next.start as usize, self.next.count as usize);
        if count == 0 {
            self.open_fan(box_distances(
                simd,
                &tree.fans.boxes[start * pairs..][..pairs],
                &self.query,
            ));
        } else {
            let mut done = 0;
            while done < count {
                let block = &tree.rows[(start + done) / LANES * pairs..][..pairs];
                self.best.offer(distances(simd, block, &self.query), start + done, count - done);
                done += LANES;
            }
            if self.best.worst < FAR {
                self.limit = (f64::from(self.best.worst) * slack).ceil() as i32;
            }
        }
        let Some(next) = self.pop(simd, tree) else { return false };
        let (start, count) = (next.start as usize, next.count as usize);
        if count == 0 {
            prefetch(&tree.fans.boxes[start * pairs..][..pairs]);
            prefetch(&tree.fans.links[start]);
        } else {
            prefetch(&tree.rows[start / LANES * pairs..][..count.div_ceil(LANES) * pairs]);
        }
        self.next = next;
        true
    }

    #[inline(always)]
    fn open_fan(&mut self, distances: i32x16<S>) {
        let keys = (distances & !LANE_BITS) | lanes(distances.token());
        let nearest = keys.reduce_min();
        if nearest & !LANE_BITS < self.limit {
            self.queue.push(Reverse((nearest as u64) << 32 | self.open.len() as u64));
            self.open.push((self.next.start, keys.to_array()));
        }
    }

    /// The nearest box, if it is within the limit.
    #[inline(always)]
    fn pop(&mut self, simd: S, tree: &Tree) -> Option<Link> {
        let limit = self.limit;
        let mut top = self.queue.peek_mut()?;
        let (key, index) = ((top.0 >> 32) as i32, top.0 as u32);
        if key & !LANE_BITS >= limit {
            return None;
        }
        let (fan, keys) = &self.open[index as usize];
        let keys = i32x16::load_array(simd, *keys);
        let next = keys.simd_gt(key).select(keys, i32x16::splat(simd, FAR)).reduce_min();
        if next & !LANE_BITS < limit {
            top.0 = (next as u64) << 32 | u64::from(index);
        } else {
            PeekMut::pop(top);
        }
        Some(tree.fans.links[*fan as usize][(key & LANE_BITS) as usize])
    }
}

#[inline(always)]
fn lanes<S: Simd>(simd: S) -> i32x16<S> {
    i32x16::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
}

#[inline(always)]
fn row<S: Simd>(simd: S, row: &Row) -> i16x32<S> {
    i16x32::load_array(simd, bytemuck::cast(*row))
}

/// Rows come in eights, and a loop of known length is unrolled.
const UNROLLED: usize = LANES / 2;

#[inline(always)]
fn distances<S: Simd>(simd: S, block: &[Row], query: &[i16x32<S>; LANES]) -> i32x16<S> {
    let mut sum = i32x16::splat(simd, 0);
    for first in [0, UNROLLED] {
        let Some(rows) = block.get(first..first + UNROLLED) else { break };
        for pair in 0..UNROLLED {
            let difference = query[first + pair] - row(simd, &rows[pair]);
            sum += difference.pairwise_dot_product(difference);
        }
    }
    sum
}

#[inline(always)]
fn box_distances<S: Simd>(simd: S, boxes: &[[Row; 2]], query: &[i16x32<S>; LANES]) -> i32x16<S> {
    let mut sum = i32x16::splat(simd, 0);
    for first in [0, UNROLLED] {
        let Some(boxes) = boxes.get(first..first + UNROLLED) else { break };
        for pair in 0..UNROLLED {
            let gap = query[first + pair]
                - query[first + pair]
                    .max(row(simd, &boxes[pair][0]))
                    .min(row(simd, &boxes[pair][1]));
            sum += gap.pairwise_dot_product(gap);
        }
    }
    let [low, high] = [row(simd, &boxes[0][0]), row(simd, &boxes[0][1])];
    let unused = low.simd_gt(high).to_vector().bitcast::<i32x16<S>>().simd_ne(0);
    unused.select(i32x16::splat(simd, FAR), sum)
}

/// The nearest points so far, in order.
struct Best<S: Simd> {
    distances: [i32x16<S>; 2],
    slots: [i32x16<S>; 2],
    last: usize,
    worst: i32,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    fn new(simd: S, count: usize) -> Self {
        Self {
            distances: [i32x16::splat(simd, FAR); 2],
            slots: [i32x16::splat(simd, -1); 2],
            last: count - 1,
            worst: FAR,
        }
    }

    /// Takes in the first `count` lanes, which are the slots from `first` on.
    #[inline(always)]
    fn offer(&mut self, distances: i32x16<S>, first: usize, count: usize) {
        let mut nearer = distances.simd_lt(self.worst).to_bitmask() & ((1 << count.min(LANES)) - 1);
        if nearer == 0 {
            return;
        }
        let (simd, distances) = (distances.token(), distances.to_array());
        while nearer != 0 {
            let lane = nearer.trailing_zeros() as usize % LANES;
            nearer &= nearer - 1;
            let new =
                [i32x16::splat(simd, distances[lane]), i32x16::splat(simd, (first + lane) as i32)];
            if self.last >= LANES {
                self.insert::<1>(new, [self.distances[0], self.slots[0]]);
            }
            self.insert::<0>(new, [i32x16::splat(simd, i32::MIN); 2]);
        }
        let part = if self.last < LANES { self.distances[0] } else { self.distances[1] };
        self.worst = part.to_array()[self.last % LANES];
    }

    /// Each lane keeps its own entry, takes the new one, or takes that of the lane before it.
    #[inline(always)]
    fn insert<const PART: usize>(
        &mut self,
        [distance, slot]: [i32x16<S>; 2],
        before: [i32x16<S>; 2],
    ) {
        let (own, own_slots) = (self.distances[PART], self.slots[PART]);
        let (shifted, shifted_slots) =
            (before[0].slide::<15>(own), before[1].slide::<15>(own_slots));
        self.distances[PART] = own.min(shifted.max(distance));
        self.slots[PART] = distance
            .simd_lt(own)
            .select(distance.simd_lt(shifted).select(shifted_slots, slot), own_slots);
    }
}

#[cfg(test)]
mod tests {
    use super::super::words::{Batch, width};
    use super::*;
    use proptest::{collection::vec, prelude::*};

    fn naive(a: &[i16], b: &[i16]) -> f64 {
        a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum::<f64>().sqrt()
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn an_edited_tree_keeps_the_guarantee(
            seeds in vec([-2800i16..2800, -300..300, -30..30], 1..2500), dimensions in 1usize..=32,
            old in 0usize..2500, copies in 0usize..400, neighbours in 1usize..=32,
            epsilon in prop::sample::select(vec![0f32, 0.0, 0.5, 2.0]),
        ) {
            let width = width(dimensions);
            let point = |seed: &[i16; 3]| (0..width).map(|a| if a < dimensions { seed[a % 3] } else { 0 }).collect();
            let points: Vec<Vec<i16>> = seeds.iter().chain(vec![&[7; 3]; copies]).map(point).collect();
            let batch = |r: std::ops::Range<usize>| vec![Batch { descriptors: points[r.clone()].concat(), items: r.map(|i| i as u64).collect() }];
            let (old, control) = (old.min(points.len()), Control::default());
            let keep = |item: u64| (!item.is_multiple_of(50)).then_some(item);
            let tree = Tree::empty(dimensions).edited(&Some, batch(0..old), &control).unwrap();
            let tree = tree.edited(&keep, batch(old..points.len()), &control).unwrap();
            let queries = [point(&[0; 3]), point(&[2800, -300, 30]), points[0].clone()];
            let found = tree.search(&queries.concat(), Wanted { neighbours, epsilon }, &control).unwrap();
            for (at, query) in queries.iter().enumerate() {
                let left = (0..points.len()).filter(|&i| i >= old || keep(i as u64).is_some());
                let mut truth: Vec<f64> = left.map(|i| naive(&points[i], query)).collect();
                truth.sort_by(f64::total_cmp);
                let mut items: Vec<u64> = found.of(at).iter().copied().filter(|&item| item != NO_ITEM).collect();
                for (&item, &best) in items.iter().zip(&truth) {
                    prop_assert!((best..=best * f64::from(1.0 + epsilon)).contains(&naive(&points[item as usize], query)));
                }
                items.sort_unstable();
                items.dedup();
                prop_assert_eq!(items.len(), neighbours.min(truth.len()));
            }
        }
    }
}
