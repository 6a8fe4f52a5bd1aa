//! The search along normals against a scalar statement of it, and alignment against known poses.

use proptest::prelude::*;

use super::{Aligner, DIRECTION_WEIGHT, align};
use crate::geometry::{Point, Transform, distance};
use crate::image::Image;
use crate::testing::*;

/// A place on a normal at which the scene may have the edge.
#[derive(Clone, Copy, Debug, Default)]
struct Candidate {
    offset: f32,
    likeness: f32,
    strength: f32,
}

/// The best peak within two template pixels, each `pixel` units long. The pose is affine.
fn naive(level: &Image, pose: &Transform, pixel: f32, noise: f32, edge: Edge) -> Candidate {
    let [nx, ny] = edge.normal.map(|part| part * pixel);
    let sample =
        |offset: f32| read(level, pose.apply([edge.at[0] + offset * nx, edge.at[1] + offset * ny]));
    let tangent: Point = (pose.linear() * nalgebra::Vector2::new(-ny, nx)).into();
    let at = |offset: i32| {
        let [before, after] = [-0.5, 0.5].map(|half| sample(offset as f32 + half));
        let change = [0, 1, 2].map(|c| after.colour[c] - before.colour[c]);
        let sideways = (dot(before.gradient, tangent) + dot(after.gradient, tangent)) / 2.0;
        let strength = if edge.outline > 0.0 {
            dot(change, change).sqrt()
        } else {
            dot(change, edge.step).max(0.0)
        };
        let all = dot(change, change) + DIRECTION_WEIGHT * sideways.powi(2) + noise.powi(2);
        let trust = if offset.abs() == 2 { 0.7 } else { 1.0 };
        Candidate { offset: offset as f32, likeness: trust * strength.powi(2) / all, strength }
    };
    let profile = [-2, -1, 0, 1, 2].map(at);
    // The profile is mirrored at its ends.
    let beside =
        [[1, 1], [0, 2], [1, 3], [2, 4], [3, 3]].map(|pair| pair.map(|k| profile[k].strength));
    let merit = |peak: &Candidate| {
        peak.strength * (peak.likeness / (1.0 + 0.15 * peak.offset.powi(2))).powi(2)
    };
    let peaks = profile
        .into_iter()
        .zip(beside)
        .filter(|(here, [before, after])| here.strength > before.max(*after));
    let Some((best, [before, after])) = peaks.max_by(|a, b| merit(&a.0).total_cmp(&merit(&b.0)))
    else {
        return Candidate::default();
    };
    let vertex = (after - before) / (2.0 * (2.0 * best.strength - before - after));
    Candidate { offset: best.offset + vertex, ..best }
}

/// The most by which two poses differ at the corners of a square that spans the view, in pixels.
fn apart(first: &Transform, second: &Transform) -> f32 {
    let corners = [[-16.0, -16.0], [16.0, -16.0], [16.0, 16.0], [-16.0, 16.0]];
    corners.map(|at| distance(first.apply(at), second.apply(at))).into_iter().fold(0.0, f32::max)
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn each_point_finds_the_best_peak_on_its_normal(staging in stagings(40.0), nudge in nudges(2.0), which in 0usize..2) {
        let (look, scene) = (staging.look(), staging.scene());
        let (template, pose) = (&look.templates[which], staging.pose(&look) * nudge);
        let pixel = 1.0 / template.grid.scale;
        let index = scene.pyramid.level_for(pose.scale() * pixel);
        let (level, on_level) = (&scene.pyramid.levels[index], scene.pyramid.level_from_picture(index) * pose);
        let expected = Vec::from_iter(template.edges.iter().flat_map(edges).map(|edge| {
            let seen = read(level, on_level.apply(edge.at)).seen;
            (seen, naive(level, &on_level, pixel, scene.noise(index), edge))
        }));
        let aligner = Aligner::new(&scene, template, &pose);
        under_each_level!(simd => {
            let mut wrong = Vec::new();
            for (block, expected) in expected.chunks(16).enumerate() {
                let found = aligner.find(simd, &pose, block);
                for (lane, &(seen, expected)) in expected.iter().enumerate() {
                    assert_eq!(found.seen[lane], seen);
                    let [offset, likeness, strength] = [found.offset, found.likeness, found.strength].map(|all| all[lane]);
                    // Where there is no edge, its offset is noise.
                    let is_right = is_close(likeness, expected.likeness, 2e-3)
                        && is_close(strength, expected.strength, 2e-3)
                        && (strength < 0.1 || is_close(offset, expected.offset, 1e-2));
                    // Outside the picture all samples tie, and the point has no weight.
                    wrong.extend((seen > 0.0 && !is_right).then_some((Candidate { offset, likeness, strength }, expected)));
                }
            }
            // Rounding may settle a tie between two peaks, or move a sample across a pixel's edge.
            assert!(wrong.len() <= 1, "{wrong:?}");
        });
    }

    #[test]
    fn alignment_recovers_a_known_pose(staging in stagings(5.0), nudge in nudges(1.0), shift in [-1f32..1.0, -1f32..1.0]) {
        const TOLERANCES: [f32; 5] = [2.0, 2.0, 1.0, 0.5, 0.5];
        let (look, scene) = (staging.look(), staging.scene());
        let (template, truth) = (look.base(), staging.pose(&look));
        let (sin, cos) = (0.03 * shift[0]).sin_cos();
        let turned = Transform::affine(nalgebra::Matrix2::new(cos, -sin, sin, cos) * (1.0 + 0.03 * shift[1]), shift);
        under_each_level!(simd => {
            let errors = [
                align::<_, 4>(simd, &scene, template, truth * turned, &TOLERANCES),
                align::<_, 6>(simd, &scene, template, truth * nudge, &TOLERANCES),
                align::<_, 8>(simd, &scene, template, truth * nudge, &TOLERANCES),
            ]
            .map(|pose| apart(&pose, &truth));
            // Each further freedom lets the outline's pixel steps move the corners a little more.
            assert!(errors[0] < 0.3 && errors[1] < 0.45 && errors[2] < 0.6, "{errors:?}");
        });
    }
}
