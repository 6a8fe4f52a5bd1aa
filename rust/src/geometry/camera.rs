//! A calibrated camera, by OpenCV's conventions: x runs right, y down and z forward, in millimetres.

use nalgebra::{Matrix3, Vector3};
use serde::{Deserialize, Serialize};

use super::{Distortion, Rigid};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct Camera {
    /// Upper triangular, with 1 in the last place. It may have skew.
    pub matrix: Matrix3<f64>,
    pub distortion: Distortion,
    /// The work plane, as `camera_from_plane`. It is z = 0 of its frame.
    pub plane: Option<Rigid>,
}

/// A camera as JSON.
#[derive(Serialize, Deserialize)]
struct Fields {
    /// Row by row.
    matrix: [[f64; 3]; 3],
    distortion: Distortion,
    plane: Option<Rigid>,
}

impl Camera {
    pub fn pinhole(matrix: Matrix3<f64>) -> Self {
        Self { matrix, distortion: Distortion::NONE, plane: None }
    }

    #[inline]
    pub fn is_pinhole(&self) -> bool {
        self.distortion.reach == f64::INFINITY
    }

    /// The pixel at which a point of the camera's frame shows; NaN for one that is not in front.
    #[inline]
    pub fn project(&self, point: Vector3<f64>) -> [f64; 2] {
        let mut seen = point / if point.z > 0.0 { point.z } else { f64::NAN };
        if !self.is_pinhole() {
            seen = self.distortion.tilt() * self.distortion.apply(seen.xy()).push(1.0);
            seen /= seen.z;
        }
        (self.matrix * seen).xy().into()
    }

    /// The point with z = 1 that shows at a pixel.
    #[inline]
    pub fn unproject(&self, [u, v]: [f64; 2]) -> Vector3<f64> {
        let m = &self.matrix;
        let y = (v - m.m23) / m.m22;
        let seen = Vector3::new((u - m.m13 - m.m12 * y) / m.m11, y, 1.0);
        if self.is_pinhole() {
            return seen;
        }
        let untilted = self.distortion.tilt().try_inverse().unwrap_or_default() * seen;
        self.distortion.undo(untilted.xy() / untilted.z).push(1.0)
    }

    /// The homography from (x, y) on z = 0 of a frame to pixels, without the distortion.
    #[inline]
    pub fn image_from_plane(&self, camera_from_plane: &Rigid) -> Matrix3<f64> {
        let mut columns = camera_from_plane.rotation;
        columns.set_column(2, &camera_from_plane.translation);
        self.matrix * columns
    }
}

impl TryFrom<Fields> for Camera {
    type Error = &'static str;

    fn try_from(Fields { matrix, distortion, plane }: Fields) -> Result<Self, Self::Error> {
        let m = Matrix3::from(matrix).transpose();
        let is_sound = m.m11 > 0.0 && m.m22 > 0.0 && m.m21 == 0.0 && matrix[2] == [0.0, 0.0, 1.0];
        is_sound.then_some(Self { matrix: m, distortion, plane }).ok_or("not a camera's matrix")
    }
}

impl From<Camera> for Fields {
    fn from(Camera { matrix, distortion, plane }: Camera) -> Self {
        Self { matrix: matrix.transpose().into(), distortion, plane }
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    /// Also beyond the picture, where the polynomial alone would fold.
    #[test]
    fn unprojecting_undoes_projecting(
        k1 in -0.4f64..0.3,
        small in proptest::array::uniform14(-1e-3f64..1e-3),
        pixel in proptest::array::uniform2(-300f64..900.0),
    ) {
        let mut coefficients = small;
        coefficients[0] = k1;
        let matrix = Matrix3::new(700.0, 3.0, 310.0, 0.0, 720.0, 250.0, 0.0, 0.0, 1.0);
        let camera = Camera { distortion: coefficients.into(), ..Camera::pinhole(matrix) };
        let [u, v] = camera.project(camera.unproject(pixel) * 40.0);
        proptest::prop_assert!((u - pixel[0]).hypot(v - pixel[1]) < 1e-6);
    }
}
