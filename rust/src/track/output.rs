//! The pose that is reported of a track: of one kind of transform, and steady.

use nalgebra::{Matrix3, Matrix3x4, Rotation3, SVector, UnitQuaternion};

use super::steady::Steady;
use crate::geometry::{Fit, Rigid, Transform, angle_between, distance};
use crate::model::{Gallery, Kind};
use crate::search::{Detection, Query};

parameters! {
    Parameters {
        /// The most slow noise, and the most of any, that is smoothed away, as shares of the instance's length: of a
        /// flat object, of a solid, and of a pose from the second look.
        flat_noise: [f32; 2] = [0.0003, 0.0008],
        solid_noise: [f32; 2] = [0.002, 0.008],
        rough_noise: [f32; 2] = [0.01, 0.03],
        /// The same for a viewpoint, in degrees.
        viewpoint_noise: [f32; 2] = [0.3, 1.0],
        /// A freer kind of transform is given up after so many frames in which a similarity would have
        /// moved no corner by this share of the length.
        simple_frames: u32 = 8,
        simple: f32 = 0.003,
    }
}

/// What is filtered: the corners of the view's box and the tips of a solid's axes, in the scene, and
/// then the entries of the rigid pose.
const DECIDING: usize = 8 + 6;
const VALUES: usize = DECIDING + 12;
/// Below this, a stretch or a tilt is only the rounding of a similarity.
const ROUNDING: f32 = 1e-5;

#[derive(Clone, Default)]
pub struct Output {
    /// The kind that the last fit is held to. `None` leaves it to the evidence, while that finds similarities.
    pub fit: Option<Fit>,
    simple_frames: u32,
    /// The row whose pose is being filtered, and whether that is a rigid one.
    subject: (u32, bool),
    pose: Steady<VALUES, DECIDING>,
    viewpoint: Steady<2>,
}

impl Output {
    /// Replaces a detection's pose and viewpoint by their estimates. A rough one is from the second look.
    pub fn steady(
        &mut self,
        parameters: &Parameters,
        (gallery, query): (&Gallery, &Query),
        found: &mut Detection,
        is_rough: bool,
    ) {
        let view = gallery.view(found.view);
        let subject = (found.view, found.rigid.is_some());
        if std::mem::replace(&mut self.subject, subject) != subject {
            self.pose = Steady::default();
        }
        let is_flat = gallery.object(view.object).kind == Kind::Flat;
        let noise = match (is_rough, is_flat) {
            (true, _) => parameters.rough_noise,
            (_, true) => parameters.flat_noise,
            _ => parameters.solid_noise,
        };
        let (extent @ [width, height], length) =
            (view.look.shape.extent(), view.look.shape.length() * found.pose.scale());
        let own = [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]
            .map(|[x, y]| [x * width, y * height]);
        let measured = own.map(|corner| found.pose.apply(corner));
        let rigid = found.rigid.unwrap_or(Rigid::IDENTITY);
        // A solid may tilt while the corners hardly move, so the tips of its axes decide too.
        let is_spatial = gallery.object(view.object).solid.is_some();
        let tips = rigid.rotation.cast::<f32>().fixed_rows::<2>(0)
            * if is_spatial { length / 2.0 } else { 0.0 };
        let rest = rigid.rotation.iter().chain(&rigid.translation).map(|&entry| entry as f32);
        let measured = SVector::<f32, VALUES>::from_iterator(
            measured.into_iter().flatten().chain(tips.iter().copied()).chain(rest),
        );
        let values = self.pose.filter(measured.into(), noise.map(|share| share * length));
        let pose = Transform::box_onto(
            extent,
            std::array::from_fn(|at| [values[2 * at], values[2 * at + 1]]),
        );
        let mean = Matrix3x4::from_column_slice(&values[DECIDING..]).cast::<f64>();
        found.rigid = found.rigid.map(|_| Rigid {
            rotation: nearest_rotation(mean.fixed_columns::<3>(0).into()),
            translation: mean.column(3).into(),
        });

        if found.pose.foreshortening() > ROUNDING || found.pose.perspective() != [0.0; 2] {
            self.fit = Some(if is_flat || is_spatial { Fit::Homography } else { Fit::Affine });
        }
        let pose = query.fit.or(self.fit).unwrap_or(Fit::Similarity).reduce(pose);
        let pose =
            if is_spatial { pose } else { query.freedom(gallery, found.view, &pose).impose(pose) };
        let correction = pose * std::mem::replace(&mut found.pose, pose).inverse();
        found.contours.iter_mut().flatten().for_each(|at| *at = correction.apply(*at));
        let similar = pose.similarity();
        let is_simple = own
            .iter()
            .all(|&at| distance(similar.apply(at), pose.apply(at)) < parameters.simple * length);
        self.simple_frames =
            if is_simple && self.fit.is_some() { self.simple_frames + 1 } else { 0 };
        if self.simple_frames >= parameters.simple_frames {
            self.fit = None;
        }
        found.viewpoint = self.steady_viewpoint(parameters, found.viewpoint);
    }

    fn steady_viewpoint(&mut self, parameters: &Parameters, measured: [f32; 2]) -> [f32; 2] {
        /// The azimuth is counted on through whole turns, until single precision would suffer.
        const MAX_DEGREES: f32 = 1e4;
        let [azimuth, elevation] = measured.map(|angle| if angle.is_nan() { 0.0 } else { angle });
        if self.viewpoint.last().is_some_and(|[last, _]| last.abs() > MAX_DEGREES) {
            self.viewpoint = Steady::default();
        }
        let azimuth =
            self.viewpoint.last().map_or(azimuth, |[last, _]| last + angle_between(last, azimuth));
        let [azimuth, elevation] =
            self.viewpoint.filter([azimuth, elevation], parameters.viewpoint_noise);
        // An unknown angle stays so.
        [azimuth.rem_euclid(360.0) + 0.0 * measured[0], elevation + 0.0 * measured[1]]
    }
}

/// For a mean of rotations, which is near one already.
fn nearest_rotation(matrix: Matrix3<f64>) -> Matrix3<f64> {
    UnitQuaternion::new_normalize(*UnitQuaternion::from_rotation_matrix(
        &Rotation3::from_matrix_unchecked(matrix),
    ))
    .to_rotation_matrix()
    .into_inner()
}
