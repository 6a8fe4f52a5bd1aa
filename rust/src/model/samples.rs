//! A few colours of a view, for a first test of a pose.

use bytemuck::{Pod, Zeroable};

use super::edges::spread;
use super::{Rendition, STEPS_PER_UNIT};
use crate::base::simd::*;
use crate::geometry::{Point, Transform};

/// Sixteen colours from places spread over the inside.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ColourSamples {
    pub position: [[i16; LANES]; 2],
    colour: [[i16; LANES]; 3],
}

impl ColourSamples {
    pub(super) fn new(rendition: &Rendition) -> Self {
        let depth = &rendition.depth;
        let pixels = (0..depth.height).flat_map(|y| (0..depth.width).map(move |x| (x, y)));
        let inside: Vec<_> = pixels.filter(|&at| depth[at] > 0.0).collect();
        // Favour places that stay inside when the pose is a little off.
        let weighted = inside
            .iter()
            .map(|&(x, y)| ([x as f32, y as f32], (depth[(x, y)] / 2.8).min(1.0).powi(2)));
        let mut samples = Self::zeroed();
        for (lane, &index) in spread(weighted, LANES).iter().cycle().take(LANES).enumerate() {
            let (x, y) = inside[index];
            for (axis, at) in
                rendition.units_from_grid.apply([x as f32, y as f32]).into_iter().enumerate()
            {
                samples.position[axis][lane] = (at * STEPS_PER_UNIT) as i16;
            }
            for (channel, plane) in rendition.colours.iter().enumerate() {
                samples.colour[channel][lane] = plane[(x, y)].round() as i16;
            }
        }
        samples
    }

    /// Where they lie under a pose.
    pub fn places(&self, pose: Transform) -> impl Iterator<Item = Point> {
        (0..LANES).map(move |lane| {
            pose.apply(self.position.map(|axis| f32::from(axis[lane]) / STEPS_PER_UNIT))
        })
    }

    #[inline(always)]
    pub fn colour<S: Simd>(&self, simd: S) -> [F<S>; 3] {
        [widen(simd, &self.colour[0]), widen(simd, &self.colour[1]), widen(simd, &self.colour[2])]
    }
}
