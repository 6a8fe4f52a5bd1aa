//! Fitting a rigid pose to the edges of a picture.
//!
//! A *pass* reads the lines along the normals of the nearest aspect once. It then takes a few steps of
//! Gauss and Newton, each of which draws every point to the best edge within a narrowing window on its
//! line. This is Harris's RAPiD (1990), with the colours on either side choosing among the edges.

use nalgebra::Rotation3;

use super::context::{Context, Placed};
use super::least_squares::Sums;
use super::light::{Light, Sampled, Tolerance};
use super::lines::{self, Lines};
use crate::base::simd::*;
use crate::solid::aspect::{Aspect, EDGE_SIZES};
use crate::solid::mesh::{Pose, Vector};

parameters! {
    Parameters {
        lines: lines::Parameters = Default::default(),
        tolerance: Tolerance = Default::default(),
        /// The width of the window in each step of a pass, in steps along the lines.
        widths: Vec<f32> = vec![3.0, 2.0, 1.3, 0.9],
        /// What holds a pose back, beside one point that is one step off: per squared step by which
        /// a tilt, a change of distance, and any other motion would move the outline.
        tilt_damping: f32 = 0.2,
        zoom_damping: f32 = 0.5,
        damping: f32 = 0.2,
    }
}

/// The blocks of the surface from which a pass takes the light.
const LIGHT_BLOCKS: usize = 3;
/// A pose stays this many radii from the camera, or more.
const MIN_DEPTH: f32 = 1.1;

/// One pass, and what it read. Its memory serves pass after pass.
pub struct Pass<S: Simd> {
    /// The outline's, and then those of the inner edges.
    pub lines: Vec<Lines<S>>,
    pub outline_blocks: usize,
    /// The step of the pose since the lines were read.
    pub step: [f32; 6],
    /// The spacing of the lines' samples, in pixels of the picture.
    pub spacing: f32,
}

impl<S: Simd> Default for Pass<S> {
    fn default() -> Self {
        Self { lines: Vec::with_capacity(12), outline_blocks: 0, step: [0.0; 6], spacing: 1.0 }
    }
}

impl<S: Simd> Pass<S> {
    /// At a resolution of `across` steps for the aspect's size, if the picture has that many. The
    /// lines then reach 4 / `across` of that size to either side.
    #[simd]
    pub fn run(
        &mut self,
        simd: S,
        context: &Context,
        parameters: &Parameters,
        pose: &Pose,
        across: f32,
    ) -> Pose {
        let patches = Placed::new(simd, context, pose);
        let mut samples =
            [Sampled::new(simd, context, &patches, &patches.aspect.surface[0]); LIGHT_BLOCKS];
        for block in 1..LIGHT_BLOCKS {
            samples[block] = Sampled::new(simd, context, &patches, &patches.aspect.surface[block]);
        }
        let light = Light::of(simd, context, &samples, &parameters.tolerance);

        let placed = patches.with_spacing(context, patches.aspect.size / across);
        let Aspect { outline, coarse, fine, .. } = placed.aspect;
        let across = placed.size / placed.step;
        let is_fine = across * across > EDGE_SIZES[0] * EDGE_SIZES[1];
        let (outline, inner) = match is_fine {
            true => (&outline[..], &fine[..]),
            false => (&outline[..if across > 17.0 { 5 } else { 3 }], &coarse[..]),
        };
        (self.outline_blocks, self.step, self.spacing) = (outline.len(), [0.0; 6], placed.step);
        self.lines.clear();
        for block in outline {
            let light = Some((&light, &parameters.tolerance));
            self.lines.push(Lines::new(simd, &placed, block, light, &parameters.lines));
        }
        for block in inner {
            if block.weights[0] > 0 {
                self.lines.push(Lines::new(simd, &placed, block, None, &parameters.lines));
            }
        }

        let per_radius = across / placed.aspect.size;
        let Parameters { tilt_damping: tilt, zoom_damping: zoom, damping, .. } = *parameters;
        let (turn, shift) = (across * across, per_radius * per_radius);
        let damping = [
            tilt * turn,
            tilt * turn,
            damping * turn,
            damping * shift,
            damping * shift,
            zoom * turn,
        ];
        for &width in &parameters.widths {
            self.improve(simd, &damping, width);
        }
        let [rx, ry, rz, x, y, farther] = self.step;
        let centre = (pose.centre + Vector::new(x, y, 0.0)) * farther.clamp(-0.5, 0.5).exp();
        Pose {
            rotation: Rotation3::new(Vector::new(rx, ry, rz)).matrix() * pose.rotation,
            centre: centre * (MIN_DEPTH / centre.z).max(1.0),
        }
    }

    #[inline(always)]
    fn improve(&mut self, simd: S, damping: &[f32; 6], width: f32) {
        let mut sums = Sums::new(simd);
        for lines in &self.lines {
            let moved = lines.moved(&self.step);
            let (response, offset) = lines.best(&lines.responses, moved, width);
            sums.add(&lines.jacobian, offset - moved, response * lines.weight);
        }
        let change = sums.normal().solve(damping, &[0.0; 6]).unwrap_or_default();
        for part in 0..6 {
            self.step[part] += change[part];
        }
    }
}
