//! The rigid pose of a flat object, from the evidence for its homography.
//!
//! A fit of pixels or edges gives a misfit that is quadratic in the eight parameters of a
//! [`step`](super::step). A rigid pose implies a homography, so it is fitted to that misfit, and each
//! direction counts as much as the picture fixes it. On a known plane three parameters are left.
//!
//! Seen from afar, a tilt toward the camera looks like one away from it. Both are fitted, from the
//! two poses that share the homography's Jacobian (Collins and Bartoli, 2014), and the better stands.

use nalgebra::{Matrix2, Matrix3, Rotation3, SMatrix, SVector, Vector2, Vector3, Vector6};

use super::step::{HOMOGRAPHY, Misfit, parts};
use super::{Camera, Rigid, Transform};

/// Levenberg and Marquardt's method ends after so many steps, or when one gains less than this
/// many squared units for each edge point.
const MAX_STEPS: usize = 30;
const CONVERGED: f64 = 1e-11;
/// A step for numerical derivatives, in radians or in shares of the distance.
const NUDGE: f64 = 1e-7;

/// A flat object before a pinhole camera.
pub struct FlatObject<'a> {
    pub camera: &'a Camera,
    /// From the view's units to x and y of the object, in millimetres. It mirrors for the other face.
    pub from_units: Matrix3<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct FlatPose {
    pub rigid: Rigid,
    /// How many times its stated size the object seems. It is 1 unless it was fitted on a plane.
    pub size: f64,
}

impl FlatObject<'_> {
    /// From the view's units to the picture.
    pub fn transform(&self, pose: &FlatPose) -> Transform {
        let homography = self.homography(pose);
        Transform((homography / homography.m33).cast())
    }

    fn homography(&self, FlatPose { rigid, size }: &FlatPose) -> Matrix3<f64> {
        self.camera.image_from_plane(rigid) * Matrix3::new_scaling(*size) * self.from_units
    }

    /// The best pose anywhere in space.
    pub fn anywhere(&self, misfit: &Misfit) -> Option<FlatPose> {
        let from_object = self.camera.matrix.try_inverse()? * self.seen(misfit)?;
        let (ray, jacobian) = at_origin(&from_object);
        // In a frame that looks along the ray, the Jacobian is the rotation's corner over the depth.
        let toward = Rotation3::rotation_between(&Vector3::z(), &ray.push(1.0))?.into_inner();
        let across = toward.fixed_view::<2, 2>(0, 0) - ray * toward.fixed_view::<1, 2>(2, 0);
        let scaled = across.try_inverse()? * jacobian;
        let (square, area) = (scaled.norm_squared(), scaled.determinant());
        let nearness =
            ((square + (square * square - 4.0 * area * area).max(0.0).sqrt()) / 2.0).sqrt();
        let corner = scaled / nearness;
        let rest = Matrix2::identity() - corner.transpose() * corner;
        let depths = [rest.m11.max(0.0).sqrt(), rest.m22.max(0.0).sqrt().copysign(rest.m12)];
        let fitted = [1.0, -1.0].map(|sign| {
            let [x, y] = [0, 1].map(|axis| corner.column(axis).push(sign * depths[axis]));
            let rotation = toward * orthonormal(x, y);
            let rigid = Rigid { rotation, translation: ray.push(1.0) / nearness };
            self.fitted::<6>(misfit, FlatPose { rigid, size: 1.0 }, [0, 1, 2, 3, 4, 5])
        });
        let best = fitted.into_iter().flatten().min_by(|a, b| a.1.total_cmp(&b.1));
        best.map(|(pose, _)| pose)
    }

    /// The best pose on a plane, and the size that the object seems to have there.
    pub fn on_plane(&self, plane: &Rigid, misfit: &Misfit) -> Option<FlatPose> {
        let plane_from_image = self.camera.image_from_plane(plane).try_inverse()?;
        let (place, jacobian) = at_origin(&(plane_from_image * self.seen(misfit)?));
        // The object's z runs against the plane's if the map between them mirrors.
        let (m, side) = (jacobian, jacobian.determinant().signum());
        let x = Vector3::new(m.m11 + side * m.m22, m.m21 - side * m.m12, 0.0);
        let rotation = orthonormal(x, Vector3::z().cross(&x) * side);
        let rigid = *plane * Rigid { rotation, translation: place.push(0.0) };
        let start = FlatPose { rigid, size: m.determinant().abs().sqrt() };
        let (pose, _) = self.fitted::<4>(misfit, start, [2, 3, 4, 6])?;
        (pose.rigid.translation.z > 0.0).then_some(pose)
    }

    /// The best pose in the plane of `start`, at the object's stated size.
    pub fn true_to_size(&self, start: FlatPose, misfit: &Misfit) -> Option<FlatPose> {
        Some(self.fitted::<3>(misfit, FlatPose { size: 1.0, ..start }, [2, 3, 4])?.0)
    }

    /// The homography from the object's millimetres at which the misfit was measured.
    fn seen(&self, misfit: &Misfit) -> Option<Matrix3<f64>> {
        Some(misfit.pose.0.cast::<f64>() * self.from_units.try_inverse()?)
    }

    /// The pose and its misfit. `free` names parts of a [`Rigid::stepped`], and 6 the size.
    fn fitted<const N: usize>(
        &self,
        misfit: &Misfit,
        mut pose: FlatPose,
        free: [usize; N],
    ) -> Option<(FlatPose, f64)> {
        let (matrix, vector) = (misfit.matrix.cast::<f64>(), misfit.vector.cast::<f64>());
        let from_image = misfit.pose.0.cast::<f64>().try_inverse()?;
        let offset = |pose: &FlatPose| parts(from_image * self.homography(pose));
        let cost =
            |offset: &SVector<f64, HOMOGRAPHY>| offset.dot(&(matrix * offset - 2.0 * vector));
        let distance = pose.rigid.translation.norm();
        let moved = |pose: &FlatPose, by: SVector<f64, N>| {
            let mut all = [0.0; 7];
            free.iter().zip(&by).for_each(|(&part, &value)| all[part] = value);
            let step = Vector6::from_fn(|i, _| all[i] * if i < 3 { 1.0 } else { distance });
            FlatPose { rigid: pose.rigid.stepped(&step), size: pose.size * all[6].exp() }
        };
        let (mut at, mut damping) = (offset(&pose), 1e-6);
        for _ in 0..MAX_STEPS {
            let nudge = |i: usize| SVector::from_fn(|j, _| if i == j { NUDGE } else { 0.0 });
            let slope = |i| (offset(&moved(&pose, nudge(i))) - at) / NUDGE;
            let slopes =
                SMatrix::<f64, HOMOGRAPHY, N>::from_columns(&std::array::from_fn::<_, N, _>(slope));
            let mut normal = slopes.transpose() * matrix * slopes;
            // This also holds still what the view leaves free, such as the angle of a disc.
            let floor = 1e-9 * normal.trace();
            (0..N).for_each(|i| normal[(i, i)] += damping * normal[(i, i)] + floor);
            let step = normal.cholesky()?.solve(&(slopes.transpose() * (vector - matrix * at)));
            let trial = moved(&pose, step);
            let gain = cost(&at) - cost(&offset(&trial));
            if gain > 0.0 {
                (pose, at, damping) = (trial, offset(&trial), damping / 10.0);
            } else {
                damping = (damping * 30.0).max(1e-4);
            }
            if gain.abs() < CONVERGED * (matrix[(0, 0)] + matrix[(1, 1)]) {
                break;
            }
        }
        cost(&at).is_finite().then(|| (pose, cost(&at)))
    }
}

/// Where a homography puts the origin, and its Jacobian there.
fn at_origin(homography: &Matrix3<f64>) -> (Vector2<f64>, Matrix2<f64>) {
    let m = homography / homography.m33;
    let place = Vector2::new(m.m13, m.m23);
    (place, m.fixed_view::<2, 2>(0, 0) - place * m.fixed_view::<1, 2>(2, 0))
}

/// The rotation whose first axis runs along `x`, and whose second is nearest to `y`.
fn orthonormal(x: Vector3<f64>, y: Vector3<f64>) -> Matrix3<f64> {
    let (x, z) = (x.normalize(), x.cross(&y).normalize());
    Matrix3::from_columns(&[x, z.cross(&x), z])
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_homography_gives_back_its_rigid_pose(
        tilt in proptest::array::uniform2(-0.7f64..0.7),
        turn in -3f64..3.0,
        place in proptest::array::uniform2(-120f64..120.0),
        mirror in proptest::sample::select(&[1.0, -1.0][..]),
        plane_side in proptest::sample::select(&[0.0, std::f64::consts::PI][..]),
    ) {
        let camera = &Camera::pinhole(Matrix3::new(800.0, 2.0, 320.0, 0.0, 780.0, 240.0, 0.0, 0.0, 1.0));
        let from_units = Matrix3::new(2.0 * mirror, 0.0, 3.0, 0.0, 2.0, -1.0, 0.0, 0.0, 1.0);
        let object = FlatObject { camera, from_units };
        let step = |values: [f64; 6]| Rigid::IDENTITY.stepped(&values.into());
        let plane = step([tilt[0], tilt[1], 0.0, 0.0, 0.0, 600.0]);
        let face = if mirror < 0.0 { std::f64::consts::PI } else { 0.0 };
        let rigid = plane * step([0.0, 0.0, turn, place[0], place[1], 0.0]) * step([0.0, face, 0.0, 0.0, 0.0, 0.0]);
        let at = |size| Misfit { pose: object.transform(&FlatPose { rigid, size }), matrix: SMatrix::identity(), vector: SVector::zeros() };
        let plane = plane * step([plane_side, 0.0, 0.0, 5.0, 0.0, 0.0]);
        for (found, size) in [(object.anywhere(&at(1.0)), 1.0), (object.on_plane(&plane, &at(1.03)), 1.03)] {
            let found = found.unwrap();
            proptest::prop_assert!(found.rigid.angle_to(&rigid) < 0.02);
            proptest::prop_assert!((found.rigid.translation - rigid.translation).norm() < 0.01);
            proptest::prop_assert!((found.size - size).abs() < 1e-5);
        }
    }
}
