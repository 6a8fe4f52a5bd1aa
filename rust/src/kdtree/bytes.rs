//! A kd-tree over 32-byte descriptors, laid out for few cache misses.
//!
//! It splits near the median of the axis of greatest variance, at a multiple of sixteen points, so
//! that leaves are whole [`Block`]s. The tree is immutable: [`Tree::edited`] copies it with points
//! added and removed.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::nodes::{self, Kind, Node, Split};
use crate::base::error::{Result, check_stored};
use crate::base::memory;
use crate::base::simd::LANES;
use crate::base::threads::Control;
use crate::store::{Buffer, Reader, Writer};

pub const AXES: usize = 32;
pub type Descriptor = [i8; AXES];
/// Sixteen descriptors, transposed: each row holds two axes of each, for a multiply-add of pairs.
pub type Block = [[[i8; 2]; LANES]; AXES / 2];

pub(super) const LEAF_BLOCKS: usize = 3;
const LEAF_POINTS: usize = LEAF_BLOCKS * LANES;
/// The variance of this many points is enough to choose an axis.
const SAMPLE_POINTS: usize = 96;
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

/// A tree under construction.
struct Parts<T> {
    nodes: Vec<Node>,
    blocks: Vec<Block>,
    items: Vec<T>,
}

impl<T: Pod + Send + Sync> Tree<T> {
    pub fn new(points: Vec<(Descriptor, T)>) -> Self {
        Self::stoppable(points, &Control::default())
    }

    /// Once stopped, it splits no further, and the caller should drop the result.
    pub fn stoppable(mut points: Vec<(Descriptor, T)>, control: &Control) -> Self {
        let mut parts = Parts::with_capacity(points.len());
        parts.append(&mut points, control);
        parts.into()
    }

    fn leaves(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.nodes.iter().filter_map(|node| match node.kind() {
            Kind::Leaf(range) => Some(range),
            Kind::Branch { .. } => None,
        })
    }

    pub fn len(&self) -> usize {
        self.leaves().map(|range| range.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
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

    /// The points that `keep` returns an item for, with that item.
    pub fn points(&self, keep: impl Fn(T) -> Option<T>) -> impl Iterator<Item = (Descriptor, T)> {
        self.leaves()
            .flatten()
            .filter_map(move |at| keep(self.items[at]).map(|item| (self.point(at).0, item)))
    }

    /// A copy in which `keep` has changed or dropped each item, and `added` have joined the leaves
    /// that they fall in. Leaves that outgrow their size are split; the branches stay.
    pub fn edited(
        &self,
        keep: &(impl Fn(T) -> Option<T> + Sync),
        mut added: Vec<(Descriptor, T)>,
    ) -> Self {
        let mut parts = Parts::with_capacity(self.items.len() + LANES * added.len());
        self.copy_node(0, keep, &mut added, &mut parts);
        parts.into()
    }

    fn copy_node(
        &self,
        at: usize,
        keep: &impl Fn(T) -> Option<T>,
        added: &mut [(Descriptor, T)],
        into: &mut Parts<T>,
    ) {
        match self.nodes[at].kind() {
            Kind::Branch { axis, cut, upper } => {
                let below =
                    nodes::partition(added, |(descriptor, _)| f32::from(descriptor[axis]) <= cut);
                let (here, (lower_added, upper_added)) =
                    (into.nodes.len(), added.split_at_mut(below));
                into.nodes.push(Node::zeroed());
                self.copy_node(at + 1, keep, lower_added, into);
                into.nodes[here] = Node::branch(axis, cut, into.nodes.len() - here);
                self.copy_node(at + upper, keep, upper_added, into);
            }
            Kind::Leaf(range) => {
                let start = into.items.len();
                into.items.extend(self.items[range.clone()].iter().filter_map(|&item| keep(item)));
                if added.is_empty() && into.items.len() - start == range.len() {
                    into.nodes.push(Node::leaf(start..into.items.len()));
                    into.blocks.extend_from_slice(
                        &self.blocks[range.start / LANES..range.end.div_ceil(LANES)],
                    );
                    into.items.resize(into.blocks.len() * LANES, T::zeroed());
                } else {
                    into.items.truncate(start);
                    let old = range.map(|at| self.point(at));
                    let kept = old.filter_map(|(descriptor, item)| Some((descriptor, keep(item)?)));
                    into.append(
                        &mut kept.chain(added.iter().copied()).collect::<Vec<_>>(),
                        &Control::default(),
                    );
                }
            }
        }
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
            && tree.leaves().all(|range| range.start % LANES == 0 && range.len() <= LEAF_POINTS)
            && tree.items.par_chunks(1 << 14).all(|items| items.iter().all(&is_sound));
        check_stored(sound, name)?;
        Ok(tree)
    }
}

impl<T: Pod + Send + Sync> Parts<T> {
    fn with_capacity(points: usize) -> Self {
        let blocks = points.div_ceil(LANES);
        Self {
            nodes: Vec::new(),
            blocks: memory::with_capacity(blocks),
            items: memory::with_capacity(blocks * LANES),
        }
    }

    /// Adds a subtree over `points`.
    fn append(&mut self, points: &mut [(Descriptor, T)], control: &Control) {
        let rule = |points: &mut [_], ()| control.check().ok().and_then(|()| median_split(points));
        memory::extend(&mut self.nodes, nodes::build(points, self.items.len(), (), &rule));
        memory::reserve(&mut self.blocks, points.len().div_ceil(LANES));
        memory::reserve(&mut self.items, points.len().next_multiple_of(LANES));
        self.blocks.par_extend(points.par_chunks(LANES).with_min_len(1 << 10).map(|run| {
            let mut block = Block::zeroed();
            for (lane, (descriptor, _)) in run.iter().enumerate() {
                for (row, &pair) in block.iter_mut().zip(descriptor.as_chunks().0) {
                    row[lane] = pair;
                }
            }
            block
        }));
        self.items.par_extend(points.par_iter().with_min_len(1 << 14).map(|&(_, item)| item));
        self.items.resize(self.blocks.len() * LANES, T::zeroed());
    }
}

impl<T: Pod + Send + Sync> From<Parts<T>> for Tree<T> {
    fn from(parts: Parts<T>) -> Self {
        Self { nodes: parts.nodes.into(), blocks: parts.blocks.into(), items: parts.items.into() }
    }
}

fn median_split<T>(points: &mut [(Descriptor, T)]) -> Option<(Split, [(); 2])> {
    if points.len() <= LEAF_POINTS {
        return None;
    }
    let (mut sums, mut squares, mut count) = ([0i32; AXES], [0i32; AXES], 0);
    for (descriptor, _) in points.iter().step_by(points.len().div_ceil(SAMPLE_POINTS)) {
        for axis in 0..AXES {
            sums[axis] += i32::from(descriptor[axis]);
            squares[axis] += i32::from(descriptor[axis]).pow(2);
        }
        count += 1;
    }
    let axis = (0..AXES).max_by_key(|&axis| squares[axis] * count - sums[axis].pow(2))?;
    let lower = (points.len() + LANES) / (2 * LANES) * LANES;
    let (below, first_above, _) =
        points.select_nth_unstable_by_key(lower, |(descriptor, _)| descriptor[axis]);
    let last_below = below.iter().map(|(descriptor, _)| descriptor[axis]).max()?;
    let cut = (f32::from(last_below) + f32::from(first_above.0[axis])) / 2.0;
    Some((Split { axis, cut, lower }, [(), ()]))
}
