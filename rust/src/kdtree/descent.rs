//! Finding the leaves nearest to sixteen queries at once, a query to a lane.

use super::bytes::{AXES, Descriptor};
use super::nodes::{Node, NodeLanes};
use crate::base::simd::*;

/// Sixteen queries on their way down the tree.
pub(super) struct Descent<S: Simd> {
    /// Four axes to a word.
    words: [i32x16<S>; AXES / 4],
    at: i32x16<S>,
    cost: F<S>,
    /// A row for each step: the costs of the children not taken, and those children.
    queue: Vec<(F<S>, i32x16<S>)>,
    /// For each round, the leaf that each query reached, or -1 if it had seen them all.
    pub reached: Vec<[i32; LANES]>,
}

impl<S: Simd> Descent<S> {
    pub fn new(simd: S) -> Self {
        let (at, cost) = (i32x16::splat(simd, 0), splat(simd, 0.0));
        Self { words: [at; _], at, cost, queue: Vec::new(), reached: Vec::new() }
    }

    /// Takes the first sixteen of the queries to the root.
    #[inline(always)]
    pub fn start(&mut self, queries: &[Descriptor]) {
        let (simd, mut words) = (self.at.token(), [[0; LANES]; AXES / 4]);
        for (lane, query) in queries.iter().take(LANES).enumerate() {
            for (word, &four) in words.iter_mut().zip(query.as_chunks::<4>().0) {
                word[lane] = i32::from_le_bytes(bytemuck::cast(four));
            }
        }
        for (vector, word) in self.words.iter_mut().zip(words) {
            *vector = i32x16::load_array(simd, word);
        }
        (self.at, self.cost) = (i32x16::splat(simd, 0), splat(simd, 0.0));
        self.queue.clear();
        self.reached.clear();
    }

    /// Moves each query to its nearer child. False if all are at leaves, or at branches past the `axes`.
    #[inline(always)]
    pub fn step(&mut self, nodes: &[Node], axes: usize) -> bool {
        let (node, at) = (NodeLanes::load(nodes, &self.at, axes), self.at);
        if node.is_leaf.all_true() {
            return false;
        }
        let (simd, mut words) = (at.token(), self.words);
        for bit in 2..AXES.ilog2() {
            let is_odd = (node.axis & (1 << bit)).simd_gt(0);
            for pair in 0..AXES >> (bit + 1) {
                words[pair] = is_odd.select(words[2 * pair + 1], words[2 * pair]);
            }
        }
        let value = (words[0] << ((!node.axis & 3) << 3)) >> 24;
        let beyond = value.to_float::<F<S>>() - node.cut;
        let near = beyond.simd_gt(0.0).select(node.upper, i32x16::splat(simd, 1));
        self.queue.push((
            node.is_leaf.select(splat(simd, f32::INFINITY), beyond.mul_add(beyond, self.cost)),
            at + node.upper + 1 - near,
        ));
        self.at = node.is_leaf.select(at, at + near);
        true
    }

    /// Notes the leaves, and takes each query's cheapest child from the queue.
    #[inline(always)]
    pub fn next_round(&mut self) {
        let simd = self.at.token();
        let (never, none) = (splat(simd, f32::INFINITY), i32x16::splat(simd, -1));
        self.reached.push(self.cost.simd_lt(never).select(self.at, none).to_array());
        self.cost = never;
        for &(costs, nodes) in &self.queue {
            let cheaper = costs.simd_lt(self.cost);
            (self.cost, self.at) = (costs.min(self.cost), cheaper.select(nodes, self.at));
        }
        for (costs, nodes) in &mut self.queue {
            *costs = nodes.simd_eq(self.at).select(never, *costs);
        }
    }
}
