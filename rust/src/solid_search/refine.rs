//! Refining guesses at a solid's pose, and scoring them.

use nalgebra::Rotation3;
use rayon::prelude::*;

use super::context::{Context, Guess};
use super::evidence::{Rated, rate};
use super::fit::{self, Pass};
use crate::base::error::Result;
use crate::base::simd::*;
use crate::search::classifier::Classifier;
use crate::solid::aspect::SURFACE_BLOCKS;
use crate::solid::mesh::{Pose, Vector};

parameters! {
    /// One stage of the cascade.
    Stage {
        /// The most guesses that enter it, at an effort of 1.
        count: usize = 0,
        /// The resolution of each pass, in steps for the solid's size.
        passes: Vec<f32> = Vec::new(),
        /// The blocks of the surface that are then compared.
        blocks: usize = SURFACE_BLOCKS,
    }
}

#[derive(Clone, Copy)]
pub struct Refined {
    pub guess: Guess,
    pub rated: Rated,
}

/// Fits each pose and scores it, in their order.
pub fn refine(
    context: &Context,
    parameters: &fit::Parameters,
    (stage, classifier): (&Stage, &Classifier),
    poses: &[Pose],
) -> Result<Vec<Refined>> {
    const BATCH: usize = 8;
    let batches = poses.par_chunks(BATCH).map(|poses| {
        context.control.check()?;
        Ok(vectorised!(simd => refine_each(simd, context, parameters, (stage, classifier), poses)))
    });
    Ok(batches.collect::<Result<Vec<_>>>()?.concat())
}

#[simd]
fn refine_each<S: Simd>(
    simd: S,
    context: &Context,
    parameters: &fit::Parameters,
    (stage, classifier): (&Stage, &Classifier),
    poses: &[Pose],
) -> Vec<Refined> {
    let (mut pass, mut refined) = (Pass::default(), Vec::with_capacity(poses.len()));
    for &(mut pose) in poses {
        for &across in &stage.passes {
            pose = pass.run(simd, context, parameters, &pose, across);
        }
        let rated =
            rate(simd, context, parameters, &pass, &pose, stage.blocks.clamp(1, SURFACE_BLOCKS));
        let score = classifier.log_odds(simd, rated.evidence.row());
        refined.push(Refined { guess: Guess { pose, score }, rated });
    }
    refined
}

/// Poses that are near within this share are guesses at one instance.
const SAME_PLACE: f32 = 0.5;

/// Whether the middles of two poses lie within a `share` of a radius in the picture, and their
/// distances within that share of each other.
pub fn are_near(a: &Pose, b: &Pose, share: f32) -> bool {
    let apart = (a.centre.xy() / a.centre.z - b.centre.xy() / b.centre.z).norm_squared();
    apart * a.centre.z * b.centre.z < share * share
        && (a.centre.z - b.centre.z).abs() < share * a.centre.z
}

/// The first of some guesses at each place.
pub fn apart<'a>(guesses: impl Iterator<Item = &'a Guess>) -> Vec<Pose> {
    guesses.fold(Vec::new(), |mut poses, guess| {
        if !poses.iter().any(|other| are_near(other, &guess.pose, SAME_PLACE)) {
            poses.push(guess.pose);
        }
        poses
    })
}

/// The best `count`, without any that is within so many `degrees` of a better one. No place gets more
/// than half of them while other places have some left. Beyond that count, each place keeps a few
/// that are likely enough, so that a crowd loses no instance.
pub fn best_distinct(
    context: &Context,
    mut all: Vec<Guess>,
    count: usize,
    degrees: f32,
) -> Vec<Pose> {
    const LIKELY: f32 = -1.0;
    const FEW: usize = 2;
    all.sort_by(|a, b| b.score.total_cmp(&a.score));
    let (min_trace, share) = (1.0 + 2.0 * degrees.to_radians().cos(), degrees.to_radians());
    let (mut kept, mut spare) = (Vec::<Pose>::new(), Vec::new());
    // The ray to each kept pose, for a quick first test.
    let mut rays: Vec<[f32; 2]> = Vec::new();
    let symmetries = &context.solid.symmetries;
    for Guess { pose, score } in all {
        if kept.len() >= count && score < LIKELY {
            break;
        }
        let ([x, y], reach): ([f32; 2], f32) =
            ((pose.centre.xy() / pose.centre.z).into(), 2.0 * SAME_PLACE / pose.centre.z);
        let (mut in_place, mut is_copy) = (0, false);
        for (other, [u, v]) in kept.iter().zip(&rays) {
            if (u - x).abs().max((v - y).abs()) < reach && are_near(other, &pose, SAME_PLACE) {
                in_place += 1;
                if are_near(other, &pose, 2.0 * share) {
                    let pose = if symmetries.count() == 1 {
                        pose
                    } else {
                        symmetries.nearest(&pose, &other.rotation)
                    };
                    is_copy = pose.rotation.dot(&other.rotation) > min_trace
                        && are_near(other, &pose, share);
                }
                if is_copy {
                    break;
                }
            }
        }
        if !is_copy && in_place < if kept.len() < count { count.div_ceil(2) } else { FEW } {
            kept.push(pose);
            rays.push([x, y]);
        } else if !is_copy {
            spare.push(pose);
        }
    }
    spare.truncate(count.saturating_sub(kept.len()));
    [kept, spare].concat()
}

/// The pose tilted by an angle in each of so many directions, the first of which is at `phase` of
/// the way to the second.
pub fn tilted(pose: &Pose, degrees: f32, count: usize, phase: f32) -> impl Iterator<Item = Pose> {
    (0..count).map(move |at| {
        let (sin, cos) = (std::f32::consts::TAU * (at as f32 + phase) / count as f32).sin_cos();
        let axis = pose.centre.cross(&Vector::new(cos, sin, 0.0)).normalize();
        Pose {
            rotation: Rotation3::new(axis * degrees.to_radians()).matrix() * pose.rotation,
            ..*pose
        }
    })
}
