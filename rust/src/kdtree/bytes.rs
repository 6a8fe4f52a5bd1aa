//! A kd-tree over 32-byte descriptors, laid out for few cache misses.
//!
//! It splits near the median of the axis of greatest variance, at a multiple of sixteen points, so
//! that leaves are whole [`Block`]s. The tree is immutable.
//!
//! One tree serves queries with all axes and queries with only the main ones, as those of a grey
//! picture are. For that, only its last few cuts may be on the other axes. A query that lacks them
//! then has only a few more leaves to scan, which lie side by side.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::nodes::{self, Kind, Node, Split};
use crate::base::error::{Result, check_stored};
use crate::base::memory;
use crate::base::simd::*;
use crate::base::threads::Control;
use crate::store::{Buffer, Reader, Writer};

pub const AXES: usize = 32;
/// The first axes, which every query has.
pub const MAIN_AXES: usize = 24;
pub type Descriptor = [i8; AXES];
/// Sixteen descriptors, transposed: each row holds two axes of each, for a multiply-add of pairs.
pub type Block = [[[i8; 2]; LANES]; AXES / 2];

pub(super) const LEAF_BLOCKS: usize = 3;
const LEAF_POINTS: usize = LEAF_BLOCKS * LANES;
/// A subtree with more points than this is cut only on the main axes. At this size, queries with all
/// axes do as well as with no such limit, and the others scan about as much as in a tree of their own.
const FREE_POINTS: usize = 256;
/// Such a subtree has fewer nodes than this, since a leaf is built with at least a block of points.
pub(super) const FREE_NODES: usize = 2 * FREE_POINTS / LANES;
/// The variance of this many points is enough to choose an axis.
const SAMPLE_POINTS: usize = 96;
/// A thread takes this many nodes at a time.
const TASK_NODES: usize = 512;
/// Far deeper than any tree that we build.
const MAX_DEPTH: usize = 128;

#[derive(Clone)]
pub struct Tree<T> {
    pub(super) nodes: Buffer<Node>,
    /// Each leaf starts a new block.
    pub(super) blocks: Buffer<Block>,
    /// One for each lane of each block.
    pub items: Buffer<T>,
}

impl<T: Pod + Send + Sync> Tree<T> {
    /// Once stopped, it splits no further, and the caller should drop the result.
    pub fn new(mut points: Vec<(Descriptor, T)>, control: &Control) -> Self {
        let rule = |points: &mut [_], ()| control.check().ok().and_then(|()| median_split(points));
        let nodes = nodes::build(&mut points, 0, (), &rule);
        let runs = || points.par_chunks(LANES).with_min_len(1 << 8);
        let blocks = memory::par_collect(runs().map(|run| block_of(run)));
        let items = memory::par_collect(runs().map(|run| items_of(run)));
        Self { nodes: nodes.into(), blocks: blocks.into(), items: items.into_flattened().into() }
    }

    pub fn count(&self) -> usize {
        leaves(&self.nodes).map(|range| range.len()).sum()
    }

    /// Whether the item of every point passes a test.
    pub fn all(&self, test: impl Fn(&T) -> bool + Sync) -> bool {
        self.nodes
            .par_chunks(TASK_NODES)
            .all(|nodes| leaves(nodes).all(|at| self.items[at].iter().all(&test)))
    }

    fn point(&self, at: usize) -> (Descriptor, T) {
        let block = &self.blocks[at / LANES];
        (
            bytemuck::cast(std::array::from_fn::<_, { AXES / 2 }, _>(|pair| {
                block[pair][at % LANES]
            })),
            self.items[at],
        )
    }

    /// The points that `keep` returns an item for, with that item, in several parts.
    pub fn points(&self, keep: impl Fn(T) -> Option<T> + Sync) -> Vec<Vec<(Descriptor, T)>> {
        let parts = self.nodes.par_chunks(TASK_NODES).map(|nodes| {
            let mut part = Vec::new();
            for leaf in leaves(nodes) {
                for (at, &item) in leaf.clone().zip(&self.items[leaf]) {
                    if let Some(item) = keep(item) {
                        memory::push(&mut part, (self.point(at).0, item));
                    }
                }
            }
            part
        });
        parts.collect()
    }

    /// A copy with the same branches, and only some of the points.
    pub fn retaining(&self, keep: impl Fn(&T) -> bool) -> Self {
        let mut blocks = memory::with_capacity(self.blocks.len());
        let (mut items, mut points) = (memory::with_capacity(self.blocks.len()), Vec::new());
        let nodes = memory::collect(self.nodes.iter().map(|&node| {
            let Kind::Leaf(leaf) = node.kind() else { return node };
            let start = blocks.len() * LANES;
            points.clear();
            points.extend(leaf.filter(|&at| keep(&self.items[at])).map(|at| self.point(at)));
            blocks.extend(points.chunks(LANES).map(block_of));
            items.extend(points.chunks(LANES).map(items_of));
            Node::leaf(start..start + points.len())
        }));
        Self { nodes: nodes.into(), blocks: blocks.into(), items: items.into_flattened().into() }
    }

    pub fn write<'a>(&'a self, name: &str, writer: &mut Writer<'a>) {
        writer.tensor(&format!("{name}.nodes"), &self.nodes);
        writer.tensor(&format!("{name}.blocks"), &self.blocks);
        writer.tensor(&format!("{name}.items"), &self.items);
    }

    pub fn read(
        name: &str,
        reader: &Reader,
        is_sound: impl Fn(&T) -> bool + Sync + Send,
    ) -> Result<Self> {
        let tree = Self {
            nodes: reader.tensor(&format!("{name}.nodes"))?,
            blocks: reader.tensor(&format!("{name}.blocks"))?,
            items: reader.tensor(&format!("{name}.items"))?,
        };
        let sound = tree.items.len() == tree.blocks.len() * LANES
            && nodes::are_sound(&tree.nodes, AXES, tree.items.len(), MAX_DEPTH)
            && leaves(&tree.nodes)
                .all(|range| range.start % LANES == 0 && range.len() <= LEAF_POINTS)
            && tree.items.par_chunks(1 << 14).all(|items| items.iter().all(&is_sound));
        check_stored(sound, name)?;
        Ok(tree)
    }
}

fn leaves(nodes: &[Node]) -> impl Iterator<Item = Range<usize>> {
    nodes.iter().filter_map(|node| match node.kind() {
        Kind::Leaf(range) => Some(range),
        Kind::Branch { .. } => None,
    })
}

/// The block that holds up to sixteen points.
fn block_of<T>(run: &[(Descriptor, T)]) -> Block {
    let mut block = Block::zeroed();
    for (lane, (descriptor, _)) in run.iter().enumerate() {
        for (row, &pair) in block.iter_mut().zip(descriptor.as_chunks().0) {
            row[lane] = pair;
        }
    }
    block
}

fn items_of<T: Pod>(run: &[(Descriptor, T)]) -> [T; LANES] {
    std::array::from_fn(|lane| run.get(lane).map_or(T::zeroed(), |point| point.1))
}

fn median_split<T>(points: &mut [(Descriptor, T)]) -> Option<(Split, [(); 2])> {
    if points.len() <= LEAF_POINTS {
        return None;
    }
    let spreads = vectorised!(simd => spreads(simd, points));
    let axes = if points.len() <= FREE_POINTS { AXES } else { MAIN_AXES };
    let axis = (0..axes).rev().max_by_key(|&axis| spreads[axis])?;
    let lower = (points.len() + LANES) / (2 * LANES) * LANES;
    Some((Split { axis, cut: divide(points, axis, lower), lower }, [(), ()]))
}

/// In proportion to the variance of a sample of the points along each axis.
#[simd]
fn spreads<S: Simd, T>(simd: S, points: &[(Descriptor, T)]) -> [i32; AXES] {
    let (mut sums, mut count) = ([[splat(simd, 0.0); 2]; AXES / LANES], 0.0);
    for (descriptor, _) in points.iter().step_by(points.len().div_ceil(SAMPLE_POINTS)) {
        for (half, [sum, squares]) in sums.iter_mut().enumerate() {
            let values = widen(simd, &descriptor[half * LANES..]);
            (*sum, *squares) = (*sum + values, *squares + values * values);
        }
        count += 1.0;
    }
    let mut spreads = [[0; LANES]; AXES / LANES];
    for (spreads, [sum, squares]) in spreads.iter_mut().zip(sums) {
        *spreads = (squares * count - sum * sum).to_int::<i32x16<S>>().to_array();
    }
    bytemuck::cast(spreads)
}

/// Moves the `lower` points with the least values on an axis to the front, and gives a cut between
/// them and the rest. Values are bytes, so counting finds the cut, and only misplaced points move.
fn divide<T>(points: &mut [(Descriptor, T)], axis: usize, lower: usize) -> f32 {
    let keys = memory::collect(points.iter().map(|point| point.0[axis] as u8 ^ 128));
    let mut counts = [0u32; 256];
    keys.iter().for_each(|&key| counts[usize::from(key)] += 1);
    // Of the points with the last key below the cut, the first `ties` lie below it.
    let (mut last, mut ties) = (0, lower as u32);
    while ties > counts[last] {
        (last, ties) = (last + 1, ties - counts[last]);
    }
    let next = (last + usize::from(ties == counts[last])..).find(|&key| counts[key] > 0);
    let cut = (last + next.expect("some points lie above")) as f32 / 2.0 - 128.0;

    let (mut misplaced, mut count) = (memory::zeros::<u32>(points.len() + 1), 0);
    for (at, &key) in keys.iter().enumerate() {
        let is_tie = (usize::from(key) == last) & (ties > 0);
        ties -= u32::from(is_tie);
        misplaced[count] = at as u32;
        count += usize::from(((usize::from(key) < last) | is_tie) != (at < lower));
    }
    let (front, back) = misplaced[..count].split_at(count / 2);
    front.iter().zip(back).for_each(|(&a, &b)| points.swap(a as usize, b as usize));
    cut
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn dividing_agrees_with_sorting(
        values in proptest::collection::vec(proptest::prop_oneof![-3i8..3, i8::MIN..=i8::MAX], 2..200),
        at: proptest::sample::Index,
    ) {
        let mut points = Vec::from_iter(values.iter().map(|&value| ([value; AXES], ())));
        let (lower, mut sorted) = (1 + at.index(values.len() - 1), values);
        let cut = divide(&mut points, 5, lower);
        points[..lower].sort_unstable();
        points[lower..].sort_unstable();
        sorted.sort_unstable();
        proptest::prop_assert!(points.iter().map(|point| point.0[5]).eq(sorted.iter().copied()));
        proptest::prop_assert_eq!(cut, (f32::from(sorted[lower - 1]) + f32::from(sorted[lower])) / 2.0);
    }
}
