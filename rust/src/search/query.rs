//! What a search is asked, and what it answers, for every preset.

use super::Hypothesis;
use super::classifier::log_odds;
use super::plane::{SIZE_TOLERANCE, scale_on_plane};
use crate::geometry::{Camera, Fit, Freedom, Point, Rigid, Transform};
use crate::model::Gallery;

/// Python checks the options, and sends them as JSON.
#[derive(Clone, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// The shrink of each level, finest first, and whether to look for windows on it.
    pub levels: Vec<(f32, bool)>,
    pub min_score: f32,
    /// Sorted; `None` for all.
    pub objects: Option<Vec<u32>>,
    /// Scene pixels per pixel of the view as it was given.
    pub scale: Option<(f32, f32)>,
    /// Counter-clockwise from the first to the second, which is no less, in degrees.
    pub angle: Option<(f32, f32)>,
    /// The kind of transform to report; `None` for the simplest that fits.
    pub fit: Option<Fit>,
    pub min_similarity: f32,
    /// The camera of the searched pixels. It is a pinhole: Python has taken any distortion out.
    pub camera: Option<Camera>,
    /// If the picture was resampled: the rows of the homography back to it, without the lens.
    pub real_from_searched: Option<[[f32; 3]; 3]>,
    /// Rows, and transforms from the view as it was given to the scene, proposed by other cues.
    #[serde(skip)]
    pub proposals: Vec<(u32, Transform)>,
    /// Whether regions of one colour propose poses for the plain views.
    pub regions: bool,
    pub trace: bool,
    /// Leave the unwanted objects out altogether, where otherwise one may win a place.
    pub uncontested: bool,
}

impl Query {
    pub fn wants(&self, object: u32) -> bool {
        self.objects.as_ref().is_none_or(|objects| objects.binary_search(&object).is_ok())
    }

    /// The wanted objects: the solids, and the others.
    pub fn solids_and_rest(&self, gallery: &Gallery) -> (Vec<u32>, Vec<u32>) {
        let wanted = (0..gallery.objects.len() as u32).filter(|&object| self.wants(object));
        wanted.partition(|&object| gallery.object(object).solid.is_some())
    }

    /// Whether poses come from the picture itself, and not from other cues alone.
    pub fn uses_windows(&self) -> bool {
        self.levels.iter().any(|&(_, searched)| searched)
    }

    /// Whether any scale or angle is ruled out.
    pub fn has_ranges(&self) -> bool {
        self.scale.is_some()
            || self.angle.is_some()
            || self.camera.is_some_and(|camera| camera.plane.is_some())
    }

    /// Whether a row's instances get a rigid pose as flat objects.
    pub fn locates(&self, gallery: &Gallery, row: u32) -> bool {
        self.camera.is_some() && gallery.view(row).flat().is_some()
    }

    /// The scale of a row's view where it lies on the camera's plane at a place, if that is known.
    #[inline]
    pub fn scale_on_plane(&self, gallery: &Gallery, row: u32, place: Point) -> Option<f32> {
        scale_on_plane(self.camera.as_ref()?, gallery.view(row), place)
    }

    /// The range of a row's scale at a place: `scale`, as far as the camera's plane allows it.
    #[inline]
    pub fn scales(&self, gallery: &Gallery, row: u32, place: Point) -> Option<(f32, f32)> {
        let Some(known) = self.scale_on_plane(gallery, row, place) else { return self.scale };
        let (least, most) = self.scale.unwrap_or((0.0, f32::INFINITY));
        Some((least.max(known / (1.0 + SIZE_TOLERANCE)), most.min(known * (1.0 + SIZE_TOLERANCE))))
    }

    /// What a last fit may change of a row's pose. A scale or an angle is held if its range is one
    /// value, or if the pose lies outside that range: then at the nearer end.
    pub fn freedom(&self, gallery: &Gallery, row: u32, pose: &Transform) -> Freedom {
        let unit = gallery.view(row).look.shape.unit;
        let held = |value: f32, (least, most): (f32, f32)| {
            (value <= least || value >= most).then(|| value.max(least).min(most))
        };
        let angle = |arc: (f32, f32)| held(Freedom::nearest_angle(pose.angle(), arc), arc);
        Freedom {
            fit: self.fit,
            scale: self
                .scales(gallery, row, pose.centre())
                .and_then(|range| Some(held(pose.scale() / unit, range)? * unit)),
            angle: self.angle.and_then(angle),
        }
    }

    /// A row's pose as the kind of transform that is asked for, and within the ranges.
    pub fn imposed(&self, gallery: &Gallery, row: u32, pose: Transform) -> Transform {
        self.freedom(gallery, row, &pose).impose(self.fit.map_or(pose, |fit| fit.reduce(pose)))
    }

    /// Whether a pose from a row's units lies in the ranges, once they are widened by the relative
    /// `slack`, which for angles is in radians.
    #[inline]
    pub fn admits(&self, gallery: &Gallery, row: u32, pose: &Transform, slack: f32) -> bool {
        let scale_fits = |(least, most): (f32, f32)| {
            (least / (1.0 + slack)..=most * (1.0 + slack))
                .contains(&(pose.scale() / gallery.view(row).look.shape.unit))
        };
        let angle_fits = |(from, to): (f32, f32)| {
            let (span, slack) = (to - from, slack.to_degrees());
            (pose.angle() - from + slack).rem_euclid(360.0) <= span + 2.0 * slack
        };
        self.scales(gallery, row, pose.centre()).is_none_or(scale_fits)
            && self.angle.is_none_or(angle_fits)
    }
}

pub struct Detection {
    pub view: u32,
    /// From 0 to 1.
    pub score: f32,
    pub visible: f32,
    pub similarity: f32,
    /// The number of rotations that leave the view as it is; 0 for a disc.
    pub symmetry: u32,
    /// From the view's units to the scene.
    pub pose: Transform,
    /// `camera_from_object`, if the query has a camera and the object a size.
    pub rigid: Option<Rigid>,
    /// A solid's outline and then its holes, in the scene. Empty where those of the view serve.
    pub contours: Vec<Vec<Point>>,
    /// The RMS distance of the matched edges from the fitted ones, in scene pixels; NaN if unknown.
    pub residual: f32,
    pub viewpoint: [f32; 2],
    /// Rows of other objects that fit as well.
    pub look_alikes: Vec<u32>,
}

impl Detection {
    pub fn hypothesis(&self, gallery: &Gallery) -> Hypothesis {
        let &Self { view, pose, score, .. } = self;
        Hypothesis {
            view,
            object: gallery.view(view).object,
            pose,
            score: log_odds(score),
            votes: 0,
        }
    }
}

/// What one stage kept, as a table.
pub struct Stage {
    pub name: &'static str,
    pub columns: Vec<String>,
    /// Row by row.
    pub values: Vec<f32>,
}

#[derive(Default)]
pub struct Outcome {
    /// Best first.
    pub detections: Vec<Detection>,
    /// Empty unless the query asked for a trace.
    pub stages: Vec<Stage>,
}
