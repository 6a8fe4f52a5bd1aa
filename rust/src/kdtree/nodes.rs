//! The branches of a kd-tree, apart from how its points are stored and searched.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::base::memory;
use crate::base::simd::*;

/// Nodes lie in depth-first order, so a branch's lower child is the next node.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Node {
    /// A branch's cut as the bits of a float, or where a leaf's points start.
    value: u32,
    /// From the lowest bit: the axis, or [`LEAF`], in 6 bits; then how far on the upper child
    /// lies, or the number of the leaf's points.
    link: u32,
}

const LEAF: u32 = 63;

/// Sixteen nodes. At a leaf, the other fields mean nothing, but are finite.
pub struct NodeLanes<S: Simd> {
    pub is_leaf: mask32x16<S>,
    pub axis: i32x16<S>,
    pub cut: F<S>,
    pub upper: i32x16<S>,
}

impl<S: Simd> NodeLanes<S> {
    /// A branch on any but the first `axes` counts as a leaf.
    #[inline(always)]
    pub fn load(nodes: &[Node], at: &i32x16<S>, axes: usize) -> Self {
        let simd = at.token();
        assert!(at.cast_unsigned().simd_lt(nodes.len() as u32).all_true(), "the tree was checked");
        // SAFETY: a node is two words, and no index is past the last node's.
        let (value, link) = unsafe { gather_pairs(simd, nodes, at) };
        let axis = link & LEAF as i32;
        let is_leaf = axis.simd_ge(axes as i32);
        let cut = is_leaf.select(splat(simd, 0.0), value.bitcast());
        Self { is_leaf, axis, cut, upper: (link.cast_unsigned() >> 6).cast_signed() }
    }
}

#[derive(Debug)]
pub enum Kind {
    /// Points at or below the cut are in the lower child, and those at or above it in the upper.
    Branch {
        axis: usize,
        cut: f32,
        upper: usize,
    },
    Leaf(Range<usize>),
}

impl Node {
    pub fn branch(axis: usize, cut: f32, upper: usize) -> Self {
        Self { value: cut.to_bits(), link: (upper as u32) << 6 | axis as u32 }
    }

    pub fn leaf(points: Range<usize>) -> Self {
        Self { value: points.start as u32, link: (points.len() as u32) << 6 | LEAF }
    }

    /// The points of a node that is a leaf.
    #[inline(always)]
    pub fn points(self) -> Range<usize> {
        self.value as usize..self.value as usize + (self.link as usize >> 6)
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        let (axis, span) = (self.link & LEAF, self.link as usize >> 6);
        if axis == LEAF {
            Kind::Leaf(self.points())
        } else {
            Kind::Branch { axis: axis as usize, cut: f32::from_bits(self.value), upper: span }
        }
    }
}

/// How a rule has divided some points: the first `lower` of them lie at or below the cut.
pub struct Split {
    pub axis: usize,
    pub cut: f32,
    pub lower: usize,
}

/// Moves the points that are `lower` to the front, and counts them.
pub fn partition<P>(points: &mut [P], lower: impl Fn(&P) -> bool) -> usize {
    let mut count = 0;
    for at in 0..points.len() {
        let is_lower = lower(&points[at]);
        points.swap(at, count);
        count += usize::from(is_lower);
    }
    count
}

/// Builds the nodes over `points`, which `rule` reorders and divides until it returns `None`.
/// Leaves count their points from `start`. A rule's `Cell` is whatever it hands down to its two
/// children, such as their bounds.
pub fn build<P: Send, Cell: Send>(
    points: &mut [P],
    start: usize,
    cell: Cell,
    rule: &(impl Fn(&mut [P], Cell) -> Option<(Split, [Cell; 2])> + Sync),
) -> Vec<Node> {
    let count = points.len();
    let Some((split, [lower_cell, upper_cell])) = rule(points, cell) else {
        return vec![Node::leaf(start..start + count)];
    };
    let (lower, upper) = points.split_at_mut(split.lower);
    let lower = || build(lower, start, lower_cell, rule);
    let upper = || build(upper, start + split.lower, upper_cell, rule);
    let (lower, upper) = if count > 4096 { rayon::join(lower, upper) } else { (lower(), upper()) };
    memory::concat(&[
        &[Node::branch(split.axis, split.cut, 1 + lower.len())],
        &lower[..],
        &upper[..],
    ])
}

/// Whether stored nodes form one tree of at most `max_depth` levels, whose leaves follow each other
/// within `points` points of `axes` axes.
pub fn are_sound(nodes: &[Node], axes: usize, points: usize, max_depth: usize) -> bool {
    let (mut pending, mut next_point) = (vec![(0, 1)], 0);
    for (at, node) in nodes.iter().enumerate() {
        let Some((_, depth)) =
            pending.pop().filter(|&(expected, depth)| expected == at && depth <= max_depth)
        else {
            return false;
        };
        match node.kind() {
            Kind::Branch { axis, cut, upper } if axis < axes && cut.is_finite() => {
                pending.extend([(at + upper, depth + 1), (at + 1, depth + 1)]);
            }
            Kind::Leaf(range) if range.start >= next_point && range.end <= points => {
                next_point = range.end
            }
            _ => return false,
        }
    }
    pending.is_empty()
}
