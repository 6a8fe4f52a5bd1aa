//! Where an instance will be, and how sure that is.
//!
//! The pose is carried on from its last sighting at a constant velocity: of its centre, its angle and
//! the logarithm of its size. Two running means of the velocity are kept. The quick one serves the next
//! frame. The slow one serves while the instance is hidden, since the last sightings before that are of
//! a part of it, and the least exact.

use nalgebra::{Rotation2, Vector4};

use crate::geometry::{Point, Transform, angle_between, distance, length};
use crate::model::UNITS_ACROSS;

parameters! {
    Parameters {
        /// The share of a new velocity that the quick mean and the slow one take on.
        quick: f32 = 0.6,
        slow: f32 = 0.15,
        /// As shares of the instance's size: the spread of any prediction, what it gains in a frame
        /// while the velocity is unknown, and the acceleration that is always allowed for.
        min_spread: f32 = 0.04,
        unknown_speed: f32 = 0.4,
        acceleration: f32 = 0.003,
        /// The share of the way that a prediction may be off.
        speed_error: f32 = 0.15,
        /// The share of a change in size and shape that is taken from a sighting that is not clear.
        reshaping: f32 = 0.15,
    }
}

/// Growth is carried on for no more than so many frames.
const MAX_GROWING: f32 = 4.0;

#[derive(Clone)]
pub struct Motion {
    /// At the last sighting.
    pub pose: Transform,
    /// Frames since then.
    pub elapsed: f32,
    /// For each frame: pixels along x and y, degrees, and the logarithm of the growth.
    quick: Vector4<f32>,
    slow: Vector4<f32>,
    /// The weight of the velocities that were measured.
    measured: f32,
    /// The running mean of the pixels by which a prediction for one frame was off.
    pub surprise: f32,
}

impl Motion {
    /// With a guess at the velocity, which the first measurement replaces.
    pub fn new(pose: Transform, [x, y]: Point) -> Self {
        let velocity = Vector4::new(x, y, 0.0, 0.0);
        Self { pose, elapsed: 0.0, quick: velocity, slow: velocity, measured: 0.0, surprise: 0.0 }
    }

    pub fn size(&self) -> f32 {
        UNITS_ACROSS * self.pose.scale()
    }

    /// In pixels a frame, once it has been measured.
    pub fn velocity(&self) -> Option<Point> {
        (self.measured > 0.0).then_some([self.slow.x, self.slow.y])
    }

    pub fn predicted(&self) -> Transform {
        let first = self.elapsed.min(MAX_GROWING / 2.0);
        let mut way = self.quick * first + self.slow * (self.elapsed - first);
        way.w *= (MAX_GROWING / self.elapsed).min(1.0);
        moved(&self.pose, way)
    }

    /// Another pose of the instance, so many frames later.
    pub fn carried(&self, pose: &Transform, frames: f32) -> Transform {
        moved(pose, Vector4::new(self.slow.x, self.slow.y, self.slow.z, 0.0) * frames)
    }

    /// The deviation of the true centre from the predicted one, in pixels.
    pub fn spread(&self, parameters: &Parameters) -> f32 {
        let unknown = parameters.unknown_speed * (1.0 - self.measured).max(0.0);
        let speed = length([self.slow.x, self.slow.y]);
        let frames = self.elapsed;
        self.size()
            * (parameters.min_spread
                + unknown * frames.sqrt()
                + parameters.acceleration * frames.powf(1.5))
            + self.surprise * frames.sqrt()
            + parameters.speed_error * speed * frames
    }

    /// Takes a sighting, which counts for a `weight` of up to 1. Sizes and angles of two views do not
    /// compare, so from one to another only the centre's motion counts. One that is not clear may have
    /// stretched over a neighbour or shrunk to a part, so it changes the size and the shape only slowly.
    pub fn observe(
        &mut self,
        parameters: &Parameters,
        pose: Transform,
        weight: f32,
        (same_view, is_clear): (bool, bool),
    ) {
        let pose = if is_clear || !same_view {
            pose
        } else {
            reshaped(&self.pose, &pose, parameters.reshaping)
        };
        let (from, to) = (self.pose.centre(), pose.centre());
        let mut velocity = Vector4::new(
            to[0] - from[0],
            to[1] - from[1],
            angle_between(self.pose.angle(), pose.angle()),
            (pose.scale() / self.pose.scale()).ln(),
        ) / self.elapsed;
        // A step of a quarter turn or more is a correction of the angle, and no motion.
        if !same_view || (self.elapsed * (velocity.z - self.slow.z)).abs() > 45.0 {
            (velocity.z, velocity.w) = (self.slow.z, 0.0);
        }
        if self.measured > 0.0 {
            let error = distance(self.predicted().centre(), to) / self.elapsed;
            self.surprise += weight * parameters.slow * (error - self.surprise);
        }
        self.measured = (self.measured + weight).min(1e3);
        // Until there are enough measurements, each is the plain mean.
        let share = |rate: f32| weight * rate.max(self.measured.recip());
        self.quick += (velocity - self.quick) * share(parameters.quick);
        self.slow += (velocity - self.slow) * share(parameters.slow);
        (self.pose, self.elapsed) = (pose, 0.0);
    }
}

/// The centre and the angle of `now`, with the size and the shape of `before` but for a share.
fn reshaped(before: &Transform, now: &Transform, share: f32) -> Transform {
    let ([x, y], [from_x, from_y]) = (now.centre(), before.centre());
    let turn = angle_between(before.angle(), now.angle());
    let [held, now] = [moved(before, Vector4::new(x - from_x, y - from_y, turn, 0.0)), *now]
        .map(|pose| pose.0 / pose.0.m33);
    Transform(held + (now - held) * share)
}

/// The pose, turned and grown about its centre, and then shifted.
fn moved(pose: &Transform, way: Vector4<f32>) -> Transform {
    let [x, y] = pose.centre();
    let linear = Rotation2::new(-way.z.to_radians()).into_inner() * way.w.exp();
    Transform::affine(linear, [x + way.x, y + way.y])
        * Transform::scale_then_shift(1.0, [-x, -y])
        * *pose
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn an_even_motion_is_carried_on(dx in -9f32..9.0, dy in -9f32..9.0, turn in -8f32..8.0, hidden in 1u8..40) {
        let at = |frame: f32| {
            let linear = Rotation2::new((turn * frame).to_radians()).into_inner() * 2.0;
            Transform::affine(linear, [300.0 + dx * frame, 200.0 + dy * frame])
        };
        let (parameters, mut motion) = (Parameters::default(), Motion::new(at(0.0), [0.0; 2]));
        for frame in [2.0, 4.0, 6.0] {
            motion.elapsed = 2.0;
            motion.observe(&parameters, at(frame), 1.0, (true, true));
        }
        let before = motion.spread(&parameters);
        motion.elapsed = hidden.into();
        let (predicted, truth) = (motion.predicted(), at(6.0 + motion.elapsed));
        proptest::prop_assert!(distance(predicted.apply([20.0, 20.0]), truth.apply([20.0, 20.0])) < 0.05);
        proptest::prop_assert!(motion.spread(&parameters) > before);
    }
}
