//! What a fit may change of a pose.

use nalgebra::Rotation2;
use serde::Deserialize;

use super::{Transform, angle_between};

/// The kinds of transform, the simplest first.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fit {
    Similarity,
    Affine,
    Homography,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Freedom {
    /// `None` leaves the choice to the evidence.
    pub fit: Option<Fit>,
    /// The values of [`Transform::scale`] and [`Transform::angle`] to hold.
    pub scale: Option<f32>,
    pub angle: Option<f32>,
}

impl Freedom {
    /// The angle itself if it lies on the arc from the first to the second, and else the nearer end.
    pub fn nearest_angle(angle: f32, (from, to): (f32, f32)) -> f32 {
        let middle = (from + to) / 2.0;
        (middle + angle_between(middle, angle)).max(from).min(to)
    }

    /// The pose, scaled and rotated about its centre to the values that are held.
    pub fn impose(&self, pose: Transform) -> Transform {
        if self.scale.is_none() && self.angle.is_none() {
            return pose;
        }
        let growth = self.scale.map_or(1.0, |scale| scale / pose.scale());
        let rotation = self.angle.map_or(0.0, |angle| pose.angle() - angle);
        pose * Transform::affine(
            Rotation2::new(rotation.to_radians()).into_inner() * growth,
            [0.0; 2],
        )
    }
}

impl Fit {
    /// The nearest transform of this kind.
    pub fn reduce(self, pose: Transform) -> Transform {
        match self {
            Self::Similarity => pose.similarity(),
            Self::Affine => Transform::affine(pose.linear(), pose.centre()),
            Self::Homography => pose,
        }
    }
}
