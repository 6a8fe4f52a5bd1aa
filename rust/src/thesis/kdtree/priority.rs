//! Priority search with a guarantee (Arya and Mount, 1993; Parks, section 3.2.2).
//!
//! Boxes are visited nearest first, until the next is within a factor `1 + epsilon` of the worst
//! neighbour so far. Each result is then at most that factor farther than the true one of its rank.
//!
//! Taking boxes strictly one by one would spend the time on mispredicted branches. So they are taken
//! in waves, each of all that are about as near as the nearest, and sorted by vector instructions.
//! Queries come in the order of the leaves that they fall in, so that one finds in the cache what
//! the last has read.

use rayon::prelude::*;

use super::fans::{COUNT_BITS, Link, NO_LINK, follow, link};
use super::words::{LEAF_POINTS, Row, Tree};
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
const INTERLEAVED: usize = 2;
/// Beyond any squared distance.
const FAR: i32 = i32::MAX;
/// A wave opens no more fans than this, the latest first, or it would open all of a crowd of equal points.
const WAVE_FANS: usize = 32;
/// A wave takes the boxes that are farther than the nearest by at most this share of the limit, or of
/// the nearest's own distance while there is no limit. Wider waves are fewer, but visit more in vain.
const WAVE_WIDTH: f32 = 0.35;
/// Queries that go down to their leaves by turns, so that none waits for another's node.
const DESCENDING: usize = 8;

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
        let mut order = memory::zeros::<u64>(queries.len() / self.width);
        let groups =
            order.par_chunks_mut(DESCENDING).zip(queries.par_chunks(DESCENDING * self.width));
        groups.enumerate().for_each(|(group, (entries, queries))| {
            for ((entry, home), at) in
                entries.iter_mut().zip(self.homes(queries)).zip(group * DESCENDING..)
            {
                *entry = (home as u64) << 32 | at as u64;
            }
        });
        order.par_sort_unstable();
        let mut items = memory::zeros(order.len() * count);
        order.par_chunks(RUN).zip(items.par_chunks_mut(RUN * count)).try_for_each(|(order, items)| {
            let wanted = Wanted { neighbours: count, ..wanted };
            vectorised!(simd => match self.width {
                LANES => self.search_run::<_, { LANES / 2 }>(simd, queries, order, wanted, items, control),
                _ => self.search_run::<_, LANES>(simd, queries, order, wanted, items, control),
            })?;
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
    fn search_run<S: Simd, const PAIRS: usize>(
        &self,
        simd: S,
        queries: &[i16],
        order: &[u64],
        wanted: Wanted,
        slots: &mut [u64],
        control: &Control,
    ) -> Result<()> {
        let slack = (1.0 + f64::from(wanted.epsilon)).powi(-2);
        let mut searches: [Search<S, PAIRS>; INTERLEAVED] =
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
                        (order[started] >> 32) as usize,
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

    /// The leaf in whose cell each of a few queries lies.
    fn homes(&self, queries: &[i16]) -> [usize; DESCENDING] {
        let (mut homes, mut moved) = ([0; DESCENDING], true);
        while std::mem::take(&mut moved) {
            for (at, query) in homes.iter_mut().zip(queries.chunks_exact(self.width)) {
                if let Kind::Branch { axis, cut, upper } = self.nodes[*at].kind() {
                    *at += std::hint::select_unpredictable(f32::from(query[axis]) > cut, upper, 1);
                    moved = true;
                }
            }
        }
        homes
    }
}

/// A list that grows by the chosen lanes of a vector, with no branch on which those are.
#[derive(Default)]
struct List {
    /// With room for a vector after the last.
    values: Vec<i32>,
    len: usize,
}

impl List {
    #[inline(always)]
    fn make_room(&mut self, more: usize) {
        if self.values.len() < self.len + more + LANES {
            self.values.resize(2 * (self.len + more + LANES), 0);
        }
    }

    #[inline(always)]
    fn push<S: Simd>(&mut self, values: i32x16<S>, chosen: mask32x16<S>) {
        values.compress(chosen).store_slice(&mut self.values[self.len..][..LANES]);
        self.len += chosen.to_bitmask().count_ones() as usize;
    }

    #[inline(always)]
    fn lanes<S: Simd>(&self, simd: S, at: usize) -> i32x16<S> {
        i32x16::from_slice(simd, &self.values[at..][..LANES])
    }
}

/// One query's search, which advances a wave at a time.
struct Search<S: Simd, const PAIRS: usize> {
    /// The query's place in the run, while there is one.
    rank: Option<usize>,
    /// Each pair of its axes, in every lane.
    query: [i16x32<S>; PAIRS],
    best: Best<S>,
    /// Only boxes nearer than this are still visited.
    limit: i32,
    /// The leaf that was scanned first.
    home: Link,
    /// The squared distances and the links of the boxes that wait, and the least of those distances.
    waiting: [List; 2],
    nearest: i32x16<S>,
    /// The links to the next wave's fans and leaves.
    fans: List,
    leaves: List,
    /// The first slot of each block of those leaves, and the points that its leaf has from there on.
    blocks: Vec<(usize, i32)>,
    /// The distances and the slots of a wave's points that may be among the best.
    offered: [List; 2],
}

impl<S: Simd, const PAIRS: usize> Search<S, PAIRS> {
    #[inline(always)]
    fn new(simd: S, neighbours: usize) -> Self {
        Self {
            rank: None,
            query: [i16x32::splat(simd, 0); PAIRS],
            best: Best::new(simd, neighbours),
            limit: FAR,
            home: NO_LINK,
            waiting: Default::default(),
            nearest: i32x16::splat(simd, FAR),
            fans: List::default(),
            leaves: List::default(),
            blocks: Vec::new(),
            offered: Default::default(),
        }
    }

    /// The first wave is the root and the query's own leaf, which gives a limit at once. The last
    /// search has left the lists empty.
    #[inline(always)]
    fn start(&mut self, simd: S, tree: &Tree, rank: usize, home: usize, query: &[i16]) {
        for pair in 0..PAIRS {
            self.query[pair] =
                i32x16::splat(simd, bytemuck::cast([query[2 * pair], query[2 * pair + 1]]))
                    .bitcast();
        }
        (self.rank, self.best, self.limit) = (Some(rank), Best::new(simd, self.best.last + 1), FAR);
        self.fans.make_room(1);
        (self.fans.values[0], self.fans.len) = (tree.fans.root(), 1);
        let slots = tree.nodes[home].points();
        self.home = if slots.is_empty() { NO_LINK } else { link(slots.start / LANES, slots.len()) };
        self.leaves.make_room(1);
        (self.leaves.values[0], self.leaves.len) = (self.home, usize::from(!slots.is_empty()));
        self.list_blocks();
    }

    #[inline(always)]
    fn finish(&mut self, slots: &mut [u64]) {
        self.rank = None;
        for (rank, slot) in slots.iter_mut().enumerate() {
            *slot = self.best.slots[rank / LANES][rank % LANES] as u32 as u64;
        }
    }

    /// Visits a wave of boxes, and asks for the leaves of the next. False when there is none.
    /// `slack` is `1 / (1 + epsilon)²`.
    #[inline(always)]
    fn step(&mut self, simd: S, tree: &Tree, slack: f64) -> bool {
        if !self.blocks.is_empty() {
            self.scan_blocks(simd, tree);
            if self.best.worst < FAR {
                self.limit = (f64::from(self.best.worst) * slack).ceil() as i32;
            }
        }
        self.open_fans(simd, tree);
        self.choose_wave(simd);
        self.list_blocks();
        for &(slot, _) in &self.blocks {
            prefetch(&tree.rows.as_chunks::<PAIRS>().0[slot / LANES]);
        }
        self.fans.len + self.blocks.len() > 0
    }

    #[inline(always)]
    fn scan_blocks(&mut self, simd: S, tree: &Tree) {
        let ([distances, slots], lanes) = (&mut self.offered, lane_numbers(simd));
        let (query, worst, blocks) = (self.query, self.best.worst, tree.rows.as_chunks().0);
        distances.make_room(LANES * self.blocks.len());
        slots.make_room(LANES * self.blocks.len());
        for &(slot, points) in &self.blocks {
            let apart = point_distances(simd, &blocks[slot / LANES], &query);
            let is_near = apart.simd_lt(worst) & lanes.simd_lt(points);
            distances.push(apart, is_near);
            slots.push(lanes + slot as i32, is_near);
        }
        self.best.offer(simd, &distances.values[..distances.len], &slots.values[..slots.len]);
        (distances.len, slots.len) = (0, 0);
    }

    #[inline(always)]
    fn open_fans(&mut self, simd: S, tree: &Tree) {
        let ([distances, links], left) =
            (&mut self.waiting, self.fans.len.saturating_sub(WAVE_FANS));
        let (query, boxes, mut nearest) = (self.query, tree.fans.boxes.as_chunks().0, self.nearest);
        distances.make_room(LANES * WAVE_FANS);
        links.make_room(LANES * WAVE_FANS);
        for &link in &self.fans.values[left..self.fans.len] {
            let below = i32x16::load_array(simd, tree.fans.links[follow(link).0]);
            let apart = box_distances(simd, &boxes[follow(link).0], &query);
            let is_near =
                apart.simd_lt(self.limit) & below.simd_ne(NO_LINK) & below.simd_ne(self.home);
            nearest = is_near.select(nearest.min(apart), nearest);
            distances.push(apart, is_near);
            links.push(below, is_near);
        }
        (self.fans.len, self.nearest) = (left, nearest);
    }

    /// Takes the nearest of the waiting boxes, and drops those beyond the limit.
    #[inline(always)]
    fn choose_wave(&mut self, simd: S) {
        let (least, limit) = (self.nearest.reduce_min(), self.limit);
        let scale = if limit == FAR { least } else { limit };
        let reach = least.saturating_add((WAVE_WIDTH * scale as f32) as i32);
        let ([distances, links], mut nearest) = (&mut self.waiting, i32x16::splat(simd, FAR));
        let count = std::mem::take(&mut distances.len);
        links.len = 0;
        self.fans.make_room(count);
        self.leaves.make_room(count);
        for at in (0..count).step_by(LANES) {
            let (apart, below) = (distances.lanes(simd, at), links.lanes(simd, at));
            let is_near = apart.simd_lt(limit) & lane_numbers(simd).simd_lt((count - at) as i32);
            let (is_due, is_fan) = (apart.simd_le(reach), (below << (32 - COUNT_BITS)).simd_eq(0));
            self.fans.push(below, is_near & is_due & is_fan);
            self.leaves.push(below, is_near & is_due & !is_fan);
            nearest = (is_near & !is_due).select(nearest.min(apart), nearest);
            distances.push(apart, is_near & !is_due);
            links.push(below, is_near & !is_due);
        }
        self.nearest = nearest;
    }

    /// Adding the blocks of a full leaf and taking some back needs no branch.
    #[inline(always)]
    fn list_blocks(&mut self) {
        self.blocks.clear();
        for &link in &self.leaves.values[..self.leaves.len] {
            let (block, points) = follow(link);
            let end = self.blocks.len() + points.div_ceil(LANES);
            self.blocks.extend::<[_; LEAF_POINTS / LANES]>(std::array::from_fn(|i| {
                ((block + i) * LANES, points as i32 - (i * LANES) as i32)
            }));
            self.blocks.truncate(end);
        }
        self.leaves.len = 0;
    }
}

#[inline(always)]
fn row<S: Simd>(simd: S, row: &Row) -> i16x32<S> {
    i16x32::load_array(simd, bytemuck::cast(*row))
}

#[inline(always)]
fn point_distances<S: Simd, const PAIRS: usize>(
    simd: S,
    block: &[Row; PAIRS],
    query: &[i16x32<S>; PAIRS],
) -> i32x16<S> {
    let mut sum = i32x16::splat(simd, 0);
    for pair in 0..PAIRS {
        let difference = query[pair] - row(simd, &block[pair]);
        sum += difference.pairwise_dot_product(difference);
    }
    sum
}

#[inline(always)]
fn box_distances<S: Simd, const PAIRS: usize>(
    simd: S,
    boxes: &[[Row; 2]; PAIRS],
    query: &[i16x32<S>; PAIRS],
) -> i32x16<S> {
    let mut sum = i32x16::splat(simd, 0);
    for pair in 0..PAIRS {
        let [low, high] = &boxes[pair];
        let gap = query[pair] - query[pair].max(row(simd, low)).min(row(simd, high));
        sum += gap.pairwise_dot_product(gap);
    }
    sum
}

/// The nearest points so far, in order.
#[derive(Clone, Copy)]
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

    #[inline(always)]
    fn offer(&mut self, simd: S, distances: &[i32], slots: &[i32]) {
        let mut best = *self;
        for (&distance, &slot) in distances.iter().zip(slots) {
            let new = [i32x16::splat(simd, distance), i32x16::splat(simd, slot)];
            if best.last >= LANES {
                best.insert::<1>(new, [best.distances[0], best.slots[0]]);
            }
            best.insert::<0>(new, [i32x16::splat(simd, i32::MIN); 2]);
        }
        *self = best;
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
