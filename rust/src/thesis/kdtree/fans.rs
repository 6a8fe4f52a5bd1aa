//! The branches of a [`super::words::Tree`], regrouped sixteen at a time for vector instructions.
//!
//! A fan stands for several levels of the tree. It holds the tight box around each subtree that
//! hangs from them, laid out like a block of points, so that one pass measures all sixteen.
//!
//! Which levels share a fan does not change which leaves are near a query, only how many fans are
//! opened to reach them. Dynamic programming finds the grouping that is likely to open the fewest
//! (Ylitie, Karras and Laine, 2017). That matters here, as sliding midpoints make long chains.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::rows::{MAX_AXES, Row};
use crate::base::memory;
use crate::base::simd::LANES;
use crate::kdtree::nodes::{Kind, Node};
use crate::store::Buffer;

/// The low [`COUNT_BITS`] hold a leaf's number of points, or 0 for a fan. The others hold the leaf's
/// first block, or the fan's number.
pub type Link = i32;
pub const COUNT_BITS: u32 = 6;
/// Of a lane that is never visited.
pub const NO_LINK: Link = -1;

pub fn link(place: usize, count: usize) -> Link {
    ((place as u32) << COUNT_BITS | count as u32).cast_signed()
}

/// The first block or the fan, and the number of points.
#[inline(always)]
pub fn follow(link: Link) -> (usize, usize) {
    (link.cast_unsigned() as usize >> COUNT_BITS, link as usize % (1 << COUNT_BITS))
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
    const NONE: Self = Self { link: NO_LINK, low: [i16::MAX; _], high: [i16::MIN; _] };

    fn leaf(slots: std::ops::Range<usize>, rows: &[Row], pairs: usize) -> Self {
        let mut leaf = Self { link: link(slots.start / LANES, slots.len()), ..Self::NONE };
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

/// A fan costs its chance of being opened, which is taken to grow as this power of its points.
const VISITS_POWER: f32 = 0.7;

/// For a subtree: the least cost of the fans in it, if it may take up 1, 2, ... 16 lanes of the fan above.
type Costs = [f32; LANES];

/// The least cost of a branch's two sides in so many lanes, and the lanes that the lower then gets.
fn best_share(lower: &Costs, upper: &Costs, lanes: usize) -> (f32, usize) {
    let shares = (1..lanes).map(|share| (lower[share - 1] + upper[lanes - share - 1], share));
    shares.fold((f32::INFINITY, 0), |best, each| if each.0 < best.0 { each } else { best })
}

fn costs(nodes: &[Node]) -> Vec<Costs> {
    let (mut costs, mut points) = (memory::zeros::<Costs>(nodes.len()), memory::zeros(nodes.len()));
    for (at, node) in nodes.iter().enumerate().rev() {
        match node.kind() {
            Kind::Leaf(slots) => points[at] = slots.len(),
            Kind::Branch { upper, .. } => {
                points[at] = points[at + 1] + points[at + upper];
                let shared = |lanes| best_share(&costs[at + 1], &costs[at + upper], lanes).0;
                let closed = (points[at] as f32).powf(VISITS_POWER) + shared(LANES);
                costs[at] = std::array::from_fn(|more| closed.min(shared(more + 1)));
            }
        }
    }
    costs
}

struct Builder<'a> {
    nodes: &'a [Node],
    pairs: usize,
    /// For each node.
    costs: Vec<Costs>,
    leaves: Vec<Option<Loose>>,
    boxes: Vec<[Row; 2]>,
    links: Vec<[Link; LANES]>,
    /// The subtrees of the fans that are still open, the innermost last.
    loose: Vec<Loose>,
}

impl Builder<'_> {
    /// Adds a node's subtree to the open fan, in at most so many lanes, or else as a fan of its own.
    fn add(&mut self, at: usize, lanes: usize) {
        let Kind::Branch { upper, .. } = self.nodes[at].kind() else {
            return self.loose.extend(self.leaves[at].filter(|leaf| follow(leaf.link).1 > 0));
        };
        let (first, is_closed) = (self.loose.len(), self.costs[at][0] <= self.costs[at][lanes - 1]);
        let lanes = if is_closed { LANES } else { lanes };
        let (_, share) = best_share(&self.costs[at + 1], &self.costs[at + upper], lanes);
        self.add(at + 1, share);
        self.add(at + upper, lanes - share);
        if is_closed && self.loose.len() > first + 1 {
            self.close(first);
        }
    }

    /// Puts a fan in the place of the loose subtrees from `first` on.
    #[inline(never)]
    fn close(&mut self, first: usize) {
        let mut all = Loose { link: link(self.links.len(), 0), ..Loose::NONE };
        let (start, mut links) = (self.boxes.len(), [Loose::NONE.link; LANES]);
        memory::reserve(&mut self.boxes, self.pairs);
        self.boxes.resize(start + self.pairs, <[Row; 2]>::zeroed());
        for lane in 0..LANES {
            let Loose { link, low, high } = self.loose.get(first + lane).unwrap_or(&Loose::NONE);
            links[lane] = *link;
            for axis in 0..2 * self.pairs {
                let [lows, highs] = &mut self.boxes[start + axis / 2];
                (lows[lane][axis % 2], highs[lane][axis % 2]) = (low[axis], high[axis]);
                (all.low[axis], all.high[axis]) =
                    (all.low[axis].min(low[axis]), all.high[axis].max(high[axis]));
            }
        }
        memory::push(&mut self.links, links);
        self.loose.truncate(first);
        self.loose.push(all);
    }
}

impl Fans {
    pub fn over(nodes: &[Node], rows: &[Row], pairs: usize) -> Self {
        let leaf = |node: &Node| match node.kind() {
            Kind::Leaf(slots) => Some(Loose::leaf(slots, rows, pairs)),
            Kind::Branch { .. } => None,
        };
        let (costs, leaves) =
            rayon::join(|| costs(nodes), || memory::par_collect(nodes.par_iter().map(leaf)));
        let (boxes, links, loose) = Default::default();
        let mut builder = Builder { nodes, pairs, costs, leaves, boxes, links, loose };
        builder.add(0, LANES);
        builder.close(0);
        Self { boxes: builder.boxes.into(), links: builder.links.into() }
    }

    pub fn root(&self) -> Link {
        link(self.links.len() - 1, 0)
    }
}
