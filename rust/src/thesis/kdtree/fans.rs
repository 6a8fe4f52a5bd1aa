//! The branches of a [`super::words::Tree`], regrouped sixteen at a time for vector instructions.
//!
//! A fan stands for several levels of the tree. It holds the tight box around each subtree that
//! hangs from them, laid out like a block of points, so that one pass measures all sixteen.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::rows::{MAX_AXES, Row};
use crate::base::memory;
use crate::base::simd::LANES;
use crate::kdtree::nodes::{Kind, Node};
use crate::store::Buffer;

/// A leaf's slots, or with a `count` of zero the number of a fan.
#[derive(Clone, Copy, Default)]
pub struct Link {
    pub start: u32,
    pub count: u32,
}

#[derive(Clone)]
pub struct Fans {
    /// For each fan and pair of axes: the boxes' least values, and their greatest.
    pub boxes: Buffer<[Row; 2]>,
    /// The root is the last.
    pub links: Buffer<[Link; LANES]>,
}

/// A subtree that has no fan above it yet.
#[derive(Clone, Copy)]
struct Loose {
    link: Link,
    low: [i16; MAX_AXES],
    high: [i16; MAX_AXES],
}

impl Loose {
    /// A box as far from every descriptor as can be: a lane that is never visited.
    const NONE: Self =
        Self { link: Link { start: u32::MAX, count: 0 }, low: [i16::MAX; _], high: [i16::MIN; _] };

    fn leaf(slots: std::ops::Range<usize>, rows: &[Row], pairs: usize) -> Self {
        let mut leaf = Self {
            link: Link { start: slots.start as u32, count: slots.len() as u32 },
            ..Self::NONE
        };
        for first in slots.clone().step_by(LANES) {
            for (pair, row) in rows[first / LANES * pairs..][..pairs].iter().enumerate() {
                for side in 0..2 {
                    let values = row.iter().take(slots.end - first).map(|values| values[side]);
                    let (low, high) =
                        (&mut leaf.low[2 * pair + side], &mut leaf.high[2 * pair + side]);
                    (*low, *high) =
                        values.fold((*low, *high), |(low, high), v| (low.min(v), high.max(v)));
                }
            }
        }
        leaf
    }
}

impl Fans {
    /// Works up from the leaves, and closes a fan only when two sides no longer fit in one.
    pub fn over(nodes: &[Node], rows: &[Row], pairs: usize) -> Self {
        let leaf = |node: &Node| match node.kind() {
            Kind::Leaf(slots) => Some(Loose::leaf(slots, rows, pairs)),
            Kind::Branch { .. } => None,
        };
        let leaves = memory::par_collect(nodes.par_iter().map(leaf));
        let (mut boxes, mut links) = (Vec::new(), Vec::new());
        let mut close = |subtrees: &[Loose]| {
            let mut all =
                Loose { link: Link { start: links.len() as u32, count: 0 }, ..Loose::NONE };
            let first = boxes.len();
            memory::reserve(&mut boxes, pairs);
            boxes.resize(first + pairs, <[Row; 2]>::zeroed());
            for lane in 0..LANES {
                let Loose { low, high, .. } = subtrees.get(lane).unwrap_or(&Loose::NONE);
                for axis in 0..2 * pairs {
                    let [lows, highs] = &mut boxes[first + axis / 2];
                    (lows[lane][axis % 2], highs[lane][axis % 2]) = (low[axis], high[axis]);
                    (all.low[axis], all.high[axis]) =
                        (all.low[axis].min(low[axis]), all.high[axis].max(high[axis]));
                }
            }
            memory::push(
                &mut links,
                std::array::from_fn(|lane| subtrees.get(lane).unwrap_or(&Loose::NONE).link),
            );
            all
        };
        // In reverse depth-first order, a branch finds its two sides on top of the stack.
        let mut stack: Vec<Vec<Loose>> = Vec::new();
        for leaf in leaves.into_iter().rev() {
            let Some(leaf) = leaf else {
                let mut sides = [(); 2].map(|()| stack.pop().unwrap_or_default());
                while sides[0].len() + sides[1].len() > LANES {
                    let larger = &mut sides[usize::from(sides[1].len() > sides[0].len())];
                    *larger = vec![close(larger)];
                }
                stack.push(sides.concat());
                continue;
            };
            stack.push(Vec::from_iter((leaf.link.count > 0).then_some(leaf)));
        }
        close(&stack.concat());
        Self { boxes: boxes.into(), links: links.into() }
    }
}
