//! From the verified poses of all solids to their detections.

use nalgebra::{Matrix3, Vector3};

use super::context::{Context, Guess};
use super::refine::Refined;
use crate::geometry::{Point, Rigid, Transform};
use crate::model::solids::viewpoint;
use crate::model::{Gallery, outline};
use crate::search::classifier::probability;
use crate::search::{Detection, Query};
use crate::solid::Source;
use crate::solid::mesh::Pose;
use crate::solid::raster::Framed;

/// The pixels that a solid covers at a pose, on a grid of their own.
pub struct Silhouette {
    shadow: Vec<bool>,
    size: [usize; 2],
    /// It only scales and shifts.
    grid_from_picture: Transform,
}

impl Silhouette {
    /// With as many cells along its longer side as it has pixels, within these `limits`.
    pub fn new(context: &Context, pose: &Pose, limits: [f32; 2]) -> Self {
        let Framed { points, size, grid_from_picture } =
            Framed::new(&context.solid.mesh, pose, &context.matrix, limits, 1);
        let shadow = context.solid.shadow(&points, size);
        Self { shadow, size, grid_from_picture: Transform(grid_from_picture) }
    }

    /// Whether its grid meets the box from one corner to another.
    pub fn meets(&self, corners: [Point; 2]) -> bool {
        let [least, most] = corners.map(|corner| self.grid_from_picture.apply(corner));
        (0..2).all(|axis| most[axis] > -1.0 && least[axis] < self.size[axis] as f32)
    }

    pub fn covers(&self, pixel: Point) -> bool {
        let [x, y] = self.grid_from_picture.apply(pixel).map(|at| at + 0.5);
        (0.0..self.size[0] as f32).contains(&x)
            && (0.0..self.size[1] as f32).contains(&y)
            && self.shadow[y as usize * self.size[0] + x as usize]
    }

    /// The outline and then the holes, in pixels of the picture.
    fn contours(&self) -> Vec<Vec<Point>> {
        let [width, height] = self.size;
        let Some(traced) = outline::trace(&self.shadow, width, [0, 0, width, height], 0.6) else {
            return Vec::new();
        };
        let back = self.grid_from_picture.inverse();
        let placed = |contour: Vec<Point>| contour.into_iter().map(|at| back.apply(at)).collect();
        [traced.outer].into_iter().chain(traced.holes).map(placed).collect()
    }
}

/// The detection of an object at a fitted pose, whose `silhouette` is known. Of the poses that look
/// the same, it has the one whose rotation is nearest to `wanted`.
pub fn report(
    (gallery, query): (&Gallery, &Query),
    (object, context): (u32, &Context),
    Refined { guess, rated }: &Refined,
    silhouette: &Silhouette,
    wanted: &Matrix3<f32>,
) -> Option<Detection> {
    let solid = context.solid;
    let pose = solid.symmetries.nearest(&guess.pose, wanted);
    let rigid = solid.rigid(&pose);
    let shots = gallery
        .object(object)
        .rows
        .iter()
        .filter_map(|&row| Some((row, gallery.view(row).shot()?)));
    let nearness = |other: &Rigid| solid.pose(other).direction().dot(&pose.direction());
    let (row, shot) = shots.max_by(|a, b| nearness(&a.1.pose).total_cmp(&nearness(&b.1.pose)))?;

    // The homography of the plane that faces the view's camera, through the solid's middle.
    let (moved, middle) =
        (rigid * shot.pose.inverse(), shot.pose.apply(solid.sphere.centre.into()));
    let plane = moved.rotation + moved.translation * Vector3::z().transpose() / middle.z;
    let scene_from_view =
        context.matrix.cast::<f64>() * plane * shot.camera.matrix.try_inverse()?;
    let view = gallery.view(row);
    let transform =
        (scene_from_view * view.look.shape.view_from_units().0.cast::<f64>()).cast::<f32>();
    let transform = Transform(transform / transform.m33);
    let contours = silhouette.contours();
    let evidence = &rated.evidence;
    let edges = (evidence.outline_edges + evidence.inner_weight * evidence.inner)
        / (1.0 + evidence.inner_weight);
    (!contours.is_empty()).then(|| Detection {
        view: row,
        score: probability(guess.score),
        visible: rated.visible,
        similarity: (edges * rated.visible).sqrt().min(1.0),
        symmetry: solid.symmetries.count(),
        pose: query.fit.map_or(transform, |fit| fit.reduce(transform)),
        rigid: query.camera.map(|_| rigid),
        contours,
        residual: rated.residual,
        viewpoint: if solid.source == Source::Views {
            view.viewpoint
        } else {
            viewpoint(pose.direction())
        },
        look_alikes: Vec::new(),
    })
}

/// The places in the picture of those of a solid's first surface points that have the expected tone.
pub fn support(
    context: &Context,
    Refined { guess: Guess { pose, .. }, rated }: &Refined,
) -> Vec<Point> {
    let aspect = vectorised!(simd => context.solid.aspect_at(simd, pose));
    let supporting =
        aspect.samples().zip(0..u64::BITS).filter(|(_, at)| rated.support >> at & 1 == 1);
    supporting.map(|((point, _), _)| context.project(pose.apply(point))).collect()
}
