//! The places where the scene confirms an object: the blocks that agree, and the edge points that are met.
//!
//! Suppression asks how many of one hypothesis's places lie within reach of another's.

use crate::geometry::Point;

/// Units within which a confirmed block, and a met edge, speak for a place.
const BLOCK_REACH: f32 = 3.0;
const EDGE_REACH: f32 = 2.5;
const BORDER: f32 = BLOCK_REACH + 1.0;

/// Places are in units.
#[derive(Clone, Default)]
pub struct Support {
    pub blocks: Vec<Point>,
    pub edges: Vec<Point>,
    /// The blocks' share of the object.
    pub visible: f32,
    /// The share of the edges that were met, and how far the blocks can speak without them: from 0 for
    /// a plain view to 1 for a textured one.
    pub edges_met: f32,
    pub texture: f32,
    /// A flag for each square unit within reach of any of them, row by row, and the rows' width.
    reached: Vec<bool>,
    width: usize,
    corner: Point,
}

impl Support {
    /// Notes what the places reach, once they are all listed. They lie in a box of this extent.
    pub fn finish(&mut self, extent: [f32; 2]) {
        let [width, height] = extent.map(|side| (side + 2.0 * BORDER) as usize + 1);
        (self.reached, self.width, self.corner) =
            (vec![false; width * height], width, extent.map(|side| -side / 2.0 - BORDER));
        for (places, reach) in [(&self.blocks, BLOCK_REACH), (&self.edges, EDGE_REACH)] {
            for place in places {
                let [x, y] = [place[0] - self.corner[0], place[1] - self.corner[1]];
                for row in (y - reach + 0.5) as usize..((y + reach + 0.5) as usize).min(height) {
                    let half = (reach * reach - (row as f32 + 0.5 - y).powi(2)).max(0.0).sqrt();
                    let [first, end] =
                        [x - half, x + half].map(|at| ((at + 0.5) as usize).min(width));
                    self.reached[row * width..][first..end].fill(true);
                }
            }
        }
    }

    pub fn reaches(&self, place: Point) -> bool {
        let [x, y] = [place[0] - self.corner[0], place[1] - self.corner[1]];
        (0.0..self.width as f32).contains(&x)
            && y >= 0.0
            && self.reached.get((y as usize).saturating_mul(self.width).saturating_add(x as usize))
                == Some(&true)
    }

    /// The share of the object that is in sight. A plain part agrees in colour with another of its kind
    /// that lies over it, so there only the edges can tell.
    pub fn in_sight(&self) -> f32 {
        self.visible.min(self.edges_met + self.texture * (1.0 - self.edges_met))
    }
}
