//! The fragments of many silhouettes in one kd-tree, to find those that are like a scene's.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::silhouette::Silhouette;
use crate::base::memory;
use crate::base::threads::Control;
use crate::geometry::complex::{Point, Similarity};
use crate::geometry::fragments::Fragment;
use crate::kdtree::budgeted::Budget;
use crate::kdtree::bytes::{AXES, Descriptor, MAIN_AXES, Tree};

/// Steps of a byte per unit of a fragment's coordinates, which seldom pass 0.6.
const GAIN: f32 = 200.0;

pub struct Stretches {
    /// The silhouettes' keys, in order.
    pub keys: Vec<u64>,
    tree: Tree<Frame>,
}

/// Where a fragment lies on its silhouette.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Frame {
    /// A place among the keys.
    silhouette: u32,
    centre: [f32; 2],
    /// From the upright fragment to the silhouette, as a complex factor.
    axis: [f32; 2],
}

/// A silhouette, as a place among the keys, laid on a fragment of the scene.
pub struct Laid {
    pub silhouette: usize,
    pub pose: Similarity,
    /// About the squared cosine between the two fragments.
    pub likeness: f32,
}

fn describe(fragment: &Fragment, silhouette: u32) -> (Descriptor, Frame) {
    let ((shape, centre, axis), mut descriptor) = (fragment.upright(), [0; AXES]);
    for (pair, point) in descriptor[..MAIN_AXES].as_chunks_mut().0.iter_mut().zip(shape) {
        *pair = [point.re, point.im].map(|part| (part * GAIN + 0.5f32.copysign(part)) as i8);
    }
    (descriptor, Frame { silhouette, centre: [centre.re, centre.im], axis: [axis.re, axis.im] })
}

impl Stretches {
    /// Equal silhouettes are kept once.
    pub fn new(mut silhouettes: Vec<&Silhouette>) -> Self {
        silhouettes.sort_by_key(|silhouette| silhouette.key);
        silhouettes.dedup_by_key(|silhouette| silhouette.key);
        let points = silhouettes.par_iter().enumerate().map(|(at, silhouette)| {
            memory::collect(silhouette.fragments.sparse().map(|each| describe(&each, at as u32)))
        });
        let tree = Tree::new(memory::concat(&points.collect::<Vec<_>>()), &Control::default());
        Self { keys: silhouettes.iter().map(|silhouette| silhouette.key).collect(), tree }
    }

    /// For each of the `seen` fragments, the most similar `neighbours` among those of the wanted
    /// silhouettes, from a search of so many `leaves`.
    pub fn near(
        &self,
        seen: &[Fragment],
        [leaves, neighbours]: [usize; 2],
        is_wanted: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = Laid> {
        let (queries, frames): (Vec<_>, Vec<_>) = seen.iter().map(|each| describe(each, 0)).unzip();
        let (budget, mut found) = (Budget { leaves, neighbours, axes: MAIN_AXES }, Vec::new());
        let is_wanted = |frame: &Frame| is_wanted(frame.silhouette as usize);
        vectorised!(simd => self.tree.search(simd, &queries, budget, Some(&is_wanted), &mut found));
        found.into_iter().map(move |found| {
            let (own, seen) = (self.tree.items[found.item as usize], frames[found.query as usize]);
            let point = |[re, im]: [f32; 2]| Point::new(re, im);
            let factor = point(seen.axis) / point(own.axis);
            Laid {
                silhouette: own.silhouette as usize,
                pose: Similarity { factor, shift: point(seen.centre) - factor * point(own.centre) },
                likeness: 1.0 - found.distance as f32 / (GAIN * GAIN),
            }
        })
    }
}
