//! The rigid pose of a flat object of known size, before a calibrated camera.
//!
//! It is fitted to the edges and then to the pixels as a homography is, with each step held to the
//! poses that a rigid object can have. Where the pixels disagree with the view, the edges' pose stands.

use nalgebra::{Matrix3, SMatrix, SVector, Vector2};

use crate::align::edges::Aligner;
use crate::align::pixels;
use crate::base::error::Result;
use crate::base::simd::*;
use crate::geometry::flat_pose::{FlatObject, FlatPose};
use crate::geometry::step::{HOMOGRAPHY, Misfit, motion};
use crate::geometry::{Rigid, Transform};
use crate::model::Template;
use crate::refine::each;
use crate::search::{Detection, Hypothesis, Search};

/// An object on the plane keeps its stated size unless its edges lie this many pixels, by their
/// RMS, from where that puts them. A thick part, or one that lies on another, seems larger.
const SAME_SIZE: f32 = 0.2;
/// Template pixels within which an edge counts, at each step of the fit to the edges.
const TOLERANCES: [f32; 3] = [1.0, 0.6, 0.4];
/// An edge that is not found holds its place with this weight, so a rough match too has a pose.
const ANCHOR: f32 = 0.01;
/// The pixels of the fit that a real one may span.
const MAX_STRETCH: f32 = 1.4;

#[derive(Clone, Copy)]
pub struct Located {
    /// From the view's units to the scene.
    pub pose: Transform,
    /// `camera_from_object`.
    pub rigid: Rigid,
    /// How many times its stated size the object seems on the plane; 1 off it.
    pub size: f32,
}

impl Located {
    /// After a rotation of the view, in its units, that leaves it as it is.
    pub fn turned(self, search: &Search, row: u32, rotation: Transform) -> Option<Self> {
        let from_units = flat_object(search, row)?.from_units;
        let turn = from_units * rotation.0.cast::<f64>() * from_units.try_inverse()?;
        let turn = turn / turn.m33;
        let step = [0.0, 0.0, turn.m21.atan2(turn.m11), turn.m13, turn.m23, 0.0];
        Some(Self { pose: self.pose * rotation, rigid: self.rigid.stepped(&step.into()), ..self })
    }
}

/// From a pose within about a pixel. `None` without a camera, or for a view of unknown size.
#[simd]
pub fn locate<S: Simd>(simd: S, search: &Search, start: &Hypothesis) -> Option<Located> {
    let (object, look) = (flat_object(search, start.view)?, search.look(start));
    let fit = |misfit: &Misfit| {
        let located = |found: FlatPose, size| Located {
            pose: object.transform(&found),
            rigid: found.rigid,
            size,
        };
        let Some(plane) = &object.camera.plane else {
            return object.anywhere(misfit).map(|found| located(found, 1.0));
        };
        // The pose is never let off the plane: the sides of a thick part would pass for a tilt.
        let sized = object.on_plane(plane, misfit)?;
        let [free, held] = [sized, object.true_to_size(sized, misfit)?]
            .map(|found| located(found, sized.size as f32));
        let is_other_size =
            misfit.distance(&free.pose, &held.pose) * start.pose.scale() > SAME_SIZE;
        Some(if is_other_size { free } else { held })
    };
    let template = look.true_to_outline(start.pose.scale()).last()?;
    let aligner = Aligner::new(search.scene, template, &start.pose);
    let (anchor, mut by_edges) = (edge_products(simd, template) * ANCHOR, None);
    for tolerance in TOLERANCES {
        let pose = by_edges.map_or(start.pose, |located: Located| located.pose);
        let mut misfit = aligner.misfit(simd, pose, tolerance);
        misfit.matrix += anchor;
        by_edges = fit(&misfit).or(by_edges);
    }
    let (near, mut by_pixels) = (Hypothesis { pose: by_edges?.pose, ..*start }, None);
    let agreed =
        pixels::align_by(simd, search, &near, softness(search, &near.pose), &mut |misfit, _| {
            by_pixels = fit(misfit);
            by_pixels.map(|located| located.pose)
        });
    agreed.and(by_pixels).or(by_edges)
}

/// How many times coarser than the searched pixels to fit. Far out on a slanted plane a real pixel
/// has been stretched over several, and so much blur in one direction would bias the fit.
fn softness(search: &Search, pose: &Transform) -> f32 {
    let Some(rows) = search.query.real_from_searched else { return 1.0 };
    let here = Transform(Matrix3::from(rows).transpose())
        * Transform::scale_then_shift(1.0, pose.centre());
    let ratio = (1.0 + here.foreshortening()) / (1.0 - here.foreshortening());
    (ratio.sqrt() / here.scale() / MAX_STRETCH).max(1.0)
}

/// Gives a rigid pose to the detections that can have one and lack it, such as the second look's.
pub fn locate_rest(search: &Search, detections: &mut [Detection]) -> Result<()> {
    let lacking = detections.iter().enumerate().filter(|(_, detection)| {
        detection.rigid.is_none() && search.query.locates(search.gallery, detection.view)
    });
    let lacking = Vec::from_iter(lacking);
    let located = each(search.control, lacking.into_iter(), 1, |_, &(index, detection)| {
        let start = detection.hypothesis(search.gallery);
        Some((index, vectorised!(simd => locate(simd, search, &start))?.rigid))
    })?;
    located.into_iter().for_each(|(index, rigid)| detections[index].rigid = Some(rigid));
    Ok(())
}

fn flat_object<'a>(search: &Search<'a>, row: u32) -> Option<FlatObject<'a>> {
    let (gallery, camera) = (search.gallery, search.query.camera.as_ref()?);
    let flat = gallery.view(row).flat()?;
    let [left, top, right, bottom] =
        gallery.view(gallery.source(row)).look.shape.frame.map(f64::from);
    let origin = flat.origin.unwrap_or([(left + right - 1.0) / 2.0, (top + bottom - 1.0) / 2.0]);
    let from_units = Matrix3::new_scaling(flat.mm_per_pixel)
        * Matrix3::new_translation(&-Vector2::from(origin))
        * gallery.units_from_given(row).0.cast::<f64>().try_inverse()?;
    Some(FlatObject { camera, from_units })
}

/// The matrix of a [`Misfit`] in which every edge is met.
#[simd]
fn edge_products<S: Simd>(simd: S, template: &Template) -> SMatrix<f32, HOMOGRAPHY, HOMOGRAPHY> {
    let mut matrix = SMatrix::<f32, HOMOGRAPHY, HOMOGRAPHY>::zeros();
    for block in template.edges.iter() {
        let edges = block.lanes(simd);
        let motions = motion([edges.x, edges.y], edges.normal);
        for lane in 0..LANES {
            let row = SVector::<f32, HOMOGRAPHY>::from_fn(|part, _| motions[part][lane]);
            matrix += row * row.transpose() * (edges.inner[lane] + edges.outline[lane]);
        }
    }
    matrix
}
