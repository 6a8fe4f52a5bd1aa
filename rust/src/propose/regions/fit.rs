//! Fitting a silhouette to a region of one colour.

use nalgebra::{Matrix4, Vector4};

use super::segment::{MIXED_RIM, Region};
use crate::geometry::complex::{Point, Similarity, length};
use crate::geometry::step::{LEVER, motion, step};
use crate::geometry::{Freedom, Transform};
use crate::model::silhouette::{Rim, Silhouette};

/// How far each round of fitting looks for the edge, as a share of the object's size.
const REACHES: [f32; 3] = [0.14, 0.08, 0.04];

/// The share of the body that a pose lays on the region's colour.
pub fn filled(view: &Silhouette, pose: Similarity, region: &Region) -> f32 {
    let on_colour = |point: &&Point| region.has_colour_at(pose.apply(**point)) == Some(true);
    view.body.iter().filter(on_colour).count() as f32 / view.body.len() as f32
}

/// [`filled`], times the share of the region's area that this part of the body covers.
pub fn coverage(view: &Silhouette, pose: Similarity, region: &Region) -> f32 {
    let filled = filled(view, pose, region);
    filled * (filled * pose.factor.norm_sqr() * view.size.powi(2) / region.area).min(1.0)
}

/// Moves a pose until the rim lies where the region's colour ends. Returns it with the share of the
/// rim that found that edge.
pub fn converge(view: &Silhouette, mut pose: Similarity, region: &Region) -> (Similarity, f32) {
    // Steps are taken about the centre, in a frame where the view's size is the lever.
    let unit = view.size / LEVER;
    let view_from_frame = Transform::scale_then_shift(unit, [view.centre.re, view.centre.im]);
    let mut found = 0;
    for reach in REACHES {
        let scale = length(pose.factor);
        let reach = (reach * view.size * scale).max(1.5);
        let (mut matrix, mut vector) = (Matrix4::zeros(), Vector4::zeros());
        found = 0;
        for &Rim { point, normal, .. } in &view.rim {
            let outward = normal * pose.factor / scale;
            let Some(gap) = edge_along(region, pose.apply(point), outward, reach) else { continue };
            let arm = (point - view.centre) / unit;
            let row = Vector4::from_iterator(motion([arm.re, arm.im], [normal.re, normal.im]));
            let weight = 1.0 / (1.0 + (2.0 * gap / reach).powi(2));
            matrix += row * row.transpose() * weight;
            vector += row * (gap / (scale * unit) * weight);
            found += 1;
        }
        let moved =
            step(&(pose.transform() * view_from_frame), matrix, vector, 0.0, &Freedom::default());
        pose = Similarity::of(&(moved * view_from_frame.inverse()));
    }
    (pose, found as f32 / view.rim.len() as f32)
}

/// How far along `normal` the region's colour ends, if it does so within `reach`.
fn edge_along(region: &Region, point: Point, normal: Point, reach: f32) -> Option<f32> {
    // Large objects need no more steps than small ones.
    let step = (reach / 6.0).max(1.0);
    let starts_inside = region.has_colour_at(point)?;
    let step = if starts_inside { step } else { -step };
    let mut gap = step / 2.0;
    while gap.abs() <= reach {
        if region.has_colour_at(point + normal * (gap + step / 2.0))? != starts_inside {
            return Some(gap + MIXED_RIM);
        }
        gap += step;
    }
    None
}
