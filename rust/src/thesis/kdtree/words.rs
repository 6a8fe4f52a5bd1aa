//! A sliding-midpoint kd-tree over 16-bit descriptors (Maneewongvatana and Mount, 1999; Parks,
//! sections 3.2.2 and 3.2.3).
//!
//! A cell is cut in the middle, across the axis along which its points vary most. If they all
//! lie on one side, the cut slides to the nearest of them. The tree is immutable: [`Tree::edited`]
//! copies it with points inserted and removed.

use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::fans::Fans;
pub use super::rows::{MAX_AXES, Row};
use crate::base::error::{Result, check_stored};
use crate::base::memory;
use crate::base::simd::LANES;
use crate::base::threads::Control;
use crate::kdtree::nodes::{self, Kind, Node, Split};
use crate::store::{Buffer, Reader, Writer};

/// No descriptor is longer, so that differences fit in 16 bits and their squared sum in 31.
pub const LONGEST: f32 = 16000.0;
/// Leaves of 48 to 96 points are searched about as quickly. At this size an epsilon of 2 finds half
/// of the true neighbours, as it does with the tiny leaves for which Parks tuned his parameters.
pub(super) const LEAF_POINTS: usize = 48;
/// The variance of this many points is enough to choose an axis.
const SAMPLE_POINTS: usize = 128;
/// Halving every axis down to one value, with a slide before each cut, takes fewer levels.
const MAX_DEPTH: usize = 1100;

/// How many numbers a descriptor takes, with the zeros that pad it.
pub fn width(dimensions: usize) -> usize {
    dimensions.next_multiple_of(LANES)
}

/// Points to be inserted: descriptors end to end, and an item for each.
#[derive(Default)]
pub struct Batch {
    pub descriptors: Vec<i16>,
    pub items: Vec<u64>,
}

#[derive(Clone)]
pub struct Tree {
    pub width: usize,
    pub(super) nodes: Buffer<Node>,
    /// Each leaf starts a new block.
    pub(super) rows: Buffer<Row>,
    /// One for each lane of each block.
    pub items: Buffer<u64>,
    pub(super) fans: Fans,
}

/// Gives an item's new value, or `None` to remove its point.
pub type Keep<'a> = &'a (dyn Fn(u64) -> Option<u64> + Sync);

impl Tree {
    pub fn empty(dimensions: usize) -> Self {
        Self::of(
            width(dimensions),
            vec![Node::leaf(0..0)].into(),
            Buffer::default(),
            Buffer::default(),
        )
    }

    fn of(width: usize, nodes: Buffer<Node>, rows: Buffer<Row>, items: Buffer<u64>) -> Self {
        Self { width, fans: Fans::over(&nodes, &rows, width / 2), nodes, rows, items }
    }

    fn leaves(&self) -> impl Iterator<Item = Range<usize>> {
        self.nodes.iter().filter_map(|node| match node.kind() {
            Kind::Leaf(range) => Some(range),
            Kind::Branch { .. } => None,
        })
    }

    /// A copy in which `keep` has changed or dropped each item, and `added` have joined the leaves
    /// that they fall in, which split when full. A tree that this would more than double is built
    /// anew, since its old cuts no longer lie in the middle of their cells.
    pub fn edited(&self, keep: Keep, added: Vec<Batch>, control: &Control) -> Result<Self> {
        if self.width == LANES {
            Edit::<LANES>::run(self, keep, added, control)
        } else {
            Edit::<MAX_AXES>::run(self, keep, added, control)
        }
    }

    pub fn write<'a>(&'a self, name: &str, writer: &mut Writer<'a>) {
        writer.tensor(&format!("{name}.nodes"), &self.nodes);
        writer.tensor(&format!("{name}.rows"), &self.rows);
        writer.tensor(&format!("{name}.items"), &self.items);
    }

    pub fn read(
        name: &str,
        reader: &Reader,
        dimensions: usize,
        is_sound: impl Fn(u64) -> bool + Sync,
    ) -> Result<Self> {
        let nodes: Buffer<Node> = reader.tensor(&format!("{name}.nodes"))?;
        let rows: Buffer<Row> = reader.tensor(&format!("{name}.rows"))?;
        let items: Buffer<u64> = reader.tensor(&format!("{name}.items"))?;
        let width = width(dimensions);
        let leaf_is_sound = |node: &Node| match node.kind() {
            Kind::Leaf(range) => {
                range.start % LANES == 0
                    && range.len() <= LEAF_POINTS
                    && items[range].iter().all(|&item| is_sound(item))
            }
            Kind::Branch { .. } => true,
        };
        let sound = items.len().is_multiple_of(LANES)
            && rows.len() == items.len() / LANES * width / 2
            && nodes::are_sound(&nodes, width, items.len(), MAX_DEPTH)
            && nodes.par_iter().all(leaf_is_sound);
        check_stored(sound, name)?;
        Ok(Self::of(width, nodes, rows, items))
    }
}

type Point<const WIDTH: usize> = ([i16; WIDTH], u64);
/// The least and the greatest value along each axis.
type Bounds<const WIDTH: usize> = [[i16; WIDTH]; 2];

/// The parts of a new tree, as they are copied from an old one.
struct Edit<'a, const WIDTH: usize> {
    old: &'a Tree,
    keep: Keep<'a>,
    control: &'a Control,
    nodes: Vec<Node>,
    rows: Vec<Row>,
    items: Vec<u64>,
}

impl<'a, const WIDTH: usize> Edit<'a, WIDTH> {
    const PAIRS: usize = WIDTH / 2;

    fn run(old: &'a Tree, keep: Keep<'a>, added: Vec<Batch>, control: &'a Control) -> Result<Tree> {
        let mut points = memory::with_capacity(added.iter().map(|batch| batch.items.len()).sum());
        for batch in added {
            points
                .extend(batch.descriptors.as_chunks::<WIDTH>().0.iter().copied().zip(batch.items));
        }
        let mut edit =
            Self { old, keep, control, nodes: Vec::new(), rows: Vec::new(), items: Vec::new() };
        if points.len() <= old.items.len() {
            edit.reserve(old.items.len() + 2 * points.len());
            edit.copy_node(0, &mut points);
        }
        control.check()?;
        if !nodes::are_sound(&edit.nodes, WIDTH, edit.items.len(), MAX_DEPTH) {
            (edit.nodes, edit.rows, edit.items) = Default::default();
            memory::extend(&mut points, edit.survivors(old.leaves().flatten()));
            edit.append(&mut points);
        }
        control.check()?;
        Ok(Tree::of(WIDTH, edit.nodes.into(), edit.rows.into(), edit.items.into()))
    }

    fn reserve(&mut self, slots: usize) {
        memory::reserve(&mut self.items, slots);
        memory::reserve(&mut self.rows, slots / LANES * Self::PAIRS);
    }

    fn survivors(&self, slots: impl Iterator<Item = usize>) -> impl Iterator<Item = Point<WIDTH>> {
        slots.filter_map(|at| {
            let block = &self.old.rows[at / LANES * Self::PAIRS..][..Self::PAIRS];
            Some((
                std::array::from_fn(|axis| block[axis / 2][at % LANES][axis % 2]),
                (self.keep)(self.old.items[at])?,
            ))
        })
    }

    fn copy_node(&mut self, at: usize, added: &mut [Point<WIDTH>]) {
        match self.old.nodes[at].kind() {
            Kind::Branch { axis, cut, upper } => {
                let (here, below) = (self.nodes.len(), partition(added, axis, cut as i16));
                self.nodes.push(Node::zeroed());
                self.copy_node(at + 1, &mut added[..below]);
                self.nodes[here] = Node::branch(axis, cut, self.nodes.len() - here);
                self.copy_node(at + upper, &mut added[below..]);
            }
            Kind::Leaf(slots) => {
                let start = self.items.len();
                self.reserve(slots.len() + LEAF_POINTS + LANES);
                self.items.extend(
                    self.old.items[slots.clone()].iter().map_while(|&item| (self.keep)(item)),
                );
                if self.items.len() - start == slots.len()
                    && slots.len() + added.len() <= LEAF_POINTS
                {
                    let blocks = slots.start / LANES..slots.end.div_ceil(LANES);
                    self.rows.extend_from_slice(
                        &self.old.rows[blocks.start * Self::PAIRS..blocks.end * Self::PAIRS],
                    );
                    self.close_leaf(start, added);
                } else {
                    self.items.truncate(start);
                    let mut points =
                        memory::collect(self.survivors(slots).chain(added.iter().copied()));
                    self.append(&mut points);
                }
            }
        }
    }

    /// Adds a subtree over `points`.
    fn append(&mut self, points: &mut [Point<WIDTH>]) {
        let rule = |points: &mut [Point<WIDTH>], cell| {
            self.control.check().ok().and_then(|()| sliding_midpoint(points, cell))
        };
        let built = nodes::build(points, 0, bounds(points), &rule);
        self.reserve(points.len() + built.len().div_ceil(2) * LANES);
        memory::reserve(&mut self.nodes, built.len());
        for node in built {
            match node.kind() {
                Kind::Leaf(range) if self.control.check().is_ok() => {
                    self.close_leaf(self.items.len(), &points[range])
                }
                _ => self.nodes.push(node),
            }
        }
    }

    /// Adds `points` to those written since slot `start`, and makes a leaf of them all.
    fn close_leaf(&mut self, start: usize, points: &[Point<WIDTH>]) {
        let end = self.items.len() + points.len();
        self.rows.resize(end.div_ceil(LANES) * Self::PAIRS, Row::zeroed());
        for (at, (descriptor, item)) in (self.items.len()..).zip(points) {
            let block = &mut self.rows[at / LANES * Self::PAIRS..][..Self::PAIRS];
            for (row, &pair) in block.iter_mut().zip(descriptor.as_chunks().0) {
                row[at % LANES] = pair;
            }
            self.items.push(*item);
        }
        self.items.resize(end.next_multiple_of(LANES), 0);
        self.nodes.push(Node::leaf(start..end));
    }
}

fn bounds<const WIDTH: usize>(points: &[Point<WIDTH>]) -> Bounds<WIDTH> {
    let [mut low, mut high] = [[i16::MAX; WIDTH], [i16::MIN; WIDTH]];
    for (descriptor, _) in points {
        for axis in 0..WIDTH {
            (low[axis], high[axis]) =
                (low[axis].min(descriptor[axis]), high[axis].max(descriptor[axis]));
        }
    }
    [low, high]
}

/// Moves the points at or below `cut` to the front, and counts them.
fn partition<const WIDTH: usize>(points: &mut [Point<WIDTH>], axis: usize, cut: i16) -> usize {
    nodes::partition(points, |(descriptor, _)| descriptor[axis] <= cut)
}

/// The axis of greatest variance among every `step`th point; `None` if those are all equal.
fn widest_axis<const WIDTH: usize>(points: &[Point<WIDTH>], step: usize) -> Option<usize> {
    let (mut sums, mut squares, mut count) = ([0f32; WIDTH], [0f32; WIDTH], 0.0);
    for (descriptor, _) in points.iter().step_by(step) {
        for axis in 0..WIDTH {
            let value = f32::from(descriptor[axis]) - f32::from(points[0].0[axis]);
            (sums[axis], squares[axis]) = (sums[axis] + value, squares[axis] + value * value);
        }
        count += 1.0;
    }
    let variance = |axis: usize| squares[axis] - sums[axis] * sums[axis] / count;
    (0..WIDTH)
        .filter(|&axis| squares[axis] > 0.0)
        .max_by(|&a, &b| variance(a).total_cmp(&variance(b)))
}

fn sliding_midpoint<const WIDTH: usize>(
    points: &mut [Point<WIDTH>],
    cell: Bounds<WIDTH>,
) -> Option<(Split, [Bounds<WIDTH>; 2])> {
    let count = points.len();
    if count <= LEAF_POINTS {
        return None;
    }
    let Some(axis) =
        widest_axis(points, count.div_ceil(SAMPLE_POINTS)).or_else(|| widest_axis(points, 1))
    else {
        // Equal points are halved, so that a search can stop after the first leaf of them.
        return Some((Split { axis: 0, cut: points[0].0[0].into(), lower: count / 2 }, [cell; 2]));
    };
    let mut cut = cell[0][axis].midpoint(cell[1][axis]);
    let mut lower = partition(points, axis, cut);
    if lower == 0 || lower == count {
        let [low, high] = bounds(points);
        cut = cut.clamp(low[axis], high[axis] - 1);
        lower = partition(points, axis, cut);
    }
    let mut cells = [cell; 2];
    (cells[0][1][axis], cells[1][0][axis]) = (cut, cut + 1);
    Some((Split { axis, cut: cut.into(), lower }, cells))
}
