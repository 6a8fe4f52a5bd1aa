//! Rigid poses in space, in millimetres, named `target_from_source` as plane transforms are.

use std::ops::Mul;

use nalgebra::{Matrix3, Rotation3, Vector3, Vector6};
use serde::{Deserialize, Serialize};

/// How far the products of a stored rotation's columns may lie from those of a true one.
const ORTHONORMAL: f64 = 1e-6;

/// A rotation and then a translation. As JSON it is the four rows of its matrix.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "[[f64; 4]; 4]", into = "[[f64; 4]; 4]")]
pub struct Rigid {
    pub rotation: Matrix3<f64>,
    pub translation: Vector3<f64>,
}

impl Rigid {
    pub const IDENTITY: Self = Self {
        rotation: Matrix3::new(1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0),
        translation: Vector3::new(0.0, 0.0, 0.0),
    };

    #[inline]
    pub fn apply(&self, point: Vector3<f64>) -> Vector3<f64> {
        self.rotation * point + self.translation
    }

    pub fn inverse(&self) -> Self {
        let rotation = self.rotation.transpose();
        Self { rotation, translation: -(rotation * self.translation) }
    }

    /// After a step in the source's own frame: a rotation vector in radians, and then a shift.
    pub fn stepped(&self, step: &Vector6<f64>) -> Self {
        let rotation = Rotation3::new(step.xyz()).into_inner();
        *self * Self { rotation, translation: step.fixed_rows::<3>(3).into() }
    }

    /// The angle of the rotation from one pose to the other, in degrees.
    pub fn angle_to(&self, other: &Self) -> f64 {
        // Unlike the trace, the distance between the matrices keeps its precision at small angles.
        let half_chord = (self.rotation - other.rotation).norm() / 8f64.sqrt();
        2.0 * half_chord.min(1.0).asin().to_degrees()
    }

    pub fn rows(&self) -> [[f64; 4]; 4] {
        let (r, t) = (&self.rotation, &self.translation);
        let row = |i: usize| [r[(i, 0)], r[(i, 1)], r[(i, 2)], t[i]];
        [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]]
    }
}

impl Mul for Rigid {
    type Output = Self;

    #[inline]
    fn mul(self, first: Self) -> Self {
        Self {
            rotation: self.rotation * first.rotation,
            translation: self.apply(first.translation),
        }
    }
}

impl From<Rigid> for [[f64; 4]; 4] {
    fn from(pose: Rigid) -> Self {
        pose.rows()
    }
}

impl TryFrom<[[f64; 4]; 4]> for Rigid {
    type Error = &'static str;

    fn try_from(rows: [[f64; 4]; 4]) -> Result<Self, Self::Error> {
        let rotation = Matrix3::from_fn(|i, j| rows[i][j]);
        let is_rotation = (rotation.transpose() * rotation - Matrix3::identity()).norm()
            < ORTHONORMAL
            && rotation.determinant() > 0.0;
        let pose = Self { rotation, translation: Vector3::from_fn(|i, _| rows[i][3]) };
        is_rotation.then_some(pose).ok_or("a pose must be rigid")
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_step_turns_and_shifts_points_in_their_own_frame(
        start in proptest::array::uniform6(-1.5f64..1.5),
        step in proptest::array::uniform6(-1e-5f64..1e-5),
        point in proptest::array::uniform3(-9f64..9.0),
        direction in proptest::array::uniform3(-1f64..1.0),
    ) {
        let (step, point, direction) =
            (Vector6::from(step), Vector3::from(point), Vector3::from(direction));
        let pose = Rigid::IDENTITY.stepped(&start.into());
        let moved = (pose.inverse() * pose.stepped(&step)).apply(point) - point;
        let expected = point.cross(&direction).dot(&step.xyz()) + direction.dot(&step.fixed_rows::<3>(3));
        proptest::prop_assert!((moved.dot(&direction) - expected).abs() < 1e-8);
        let angle = pose.angle_to(&pose.stepped(&step)).to_radians();
        proptest::prop_assert!((angle - step.xyz().norm()).abs() < 1e-12);
        proptest::prop_assert_eq!(Rigid::try_from(pose.rows()), Ok(pose));
    }
}
