//! The search for all the solids that a query wants.

use nalgebra::Matrix3;
use rayon::prelude::*;

use super::cascade::{self, Cascade, Part, Small};
use super::cells::Survey;
use super::context::Context;
use super::edgels;
use super::refine::{Refined, are_near};
use super::report::{Silhouette, report, support};
use crate::base::error::Result;
use crate::base::threads::Control;
use crate::geometry::{Nearness, Place, Rigid};
use crate::image::{Pixels, Scene};
use crate::model::{Gallery, UNITS_ACROSS};
use crate::search::classifier::probability;
use crate::search::trace::Trace;
use crate::search::{Detection, Outcome, Query};
use crate::solid::templates::CELLS_PER_SIZE;

parameters! {
    Parameters {
        edgels: edgels::Parameters = Default::default(),
        cascade: cascade::Parameters = Default::default(),
        /// The least size that is scanned for, in pixels.
        min_size: f32 = 18.0,
        /// Sizes under this share of the root of the picture's area have places of their own, whose
        /// number grows with that area.
        small_share: f32 = 0.016,
        /// The greatest size, as a share of the picture's shorter side.
        max_share: f32 = 0.7,
        /// A pose is no instance of its own if a better one covers more than this share of its support.
        max_covered: f32 = 0.6,
    }
}

const LEVELS_PER_OCTAVE: f32 = 3.0;
/// Without a camera, the focal length is taken to be this many times the picture's longer side.
const USUAL_FOCAL: f32 = 1.3;
/// The least and the most cells along a silhouette whose outline is reported.
const OUTLINE_CELLS: [f32; 2] = [160.0, 1024.0];
/// How far outside the query's ranges of scale and angle a pose may lie, in relative terms.
const RANGE_SLACK: f32 = 0.03;

/// A picture, made ready for finding or fitting solids.
pub struct SolidSearch<'a> {
    gallery: &'a Gallery,
    parameters: &'a Parameters,
    query: &'a Query,
    scene: &'a Scene,
    matrix: Matrix3<f32>,
    pub part: Part<'a>,
    effort: f32,
    control: &'a Control,
    trace: Trace<'a>,
}

/// The detections of the wanted solids, together with those that `others` makes of the other objects.
pub fn with_solids(
    (gallery, effort): (&Gallery, f32),
    parameters: &Parameters,
    pixels: &Pixels,
    query: &Query,
    control: &Control,
    others: impl FnOnce(&Query) -> Result<Outcome>,
) -> Result<Outcome> {
    if gallery.objects.iter().all(|object| object.solid.is_none()) {
        return others(query);
    }
    let (solids, rest) = query.solids_and_rest(gallery);
    let mut outcome = Outcome::default();
    if !rest.is_empty() {
        outcome = others(&Query { objects: Some(rest), ..query.clone() })?;
    }
    if !solids.is_empty() {
        let scene = solid_scene(pixels, control)?;
        let more =
            SolidSearch::new((gallery, effort), parameters, &scene, query, control).detect()?;
        outcome.stages.extend(more.stages);
        let place = |found: &Detection| Place::of(&found.pose, UNITS_ACROSS);
        let is_negative =
            |found: &&Detection| gallery.object(gallery.view(found.view).object).negative;
        let negatives = Vec::from_iter(
            outcome.detections.iter().filter(is_negative).map(|found| (place(found), found.score)),
        );
        outcome.detections.extend(more.detections.into_iter().filter(|found| {
            !negatives.iter().any(|(other, score)| {
                *score > found.score && other.is_near(&place(found), Nearness::OVERLAPPING)
            })
        }));
        outcome.detections.sort_by(|a, b| b.score.total_cmp(&a.score));
    }
    Ok(outcome)
}

/// The pyramid that a [`SolidSearch`] needs of a picture.
pub fn solid_scene(pixels: &Pixels, control: &Control) -> Result<Scene> {
    const MIN_SIDE: f32 = 12.0;
    let side = pixels.width.min(pixels.height) as f32;
    let shrinks = (0..).map(|level| (level as f32 / LEVELS_PER_OCTAVE).exp2());
    let levels = shrinks.take_while(|&shrink| shrink == 1.0 || side / shrink >= MIN_SIDE);
    Scene::new(pixels, &Vec::from_iter(levels.map(|shrink| (shrink, true))), control)
}

/// The camera's matrix for a search that is given none.
pub fn assumed_matrix(scene: &Scene) -> Matrix3<f32> {
    let image = &scene.pyramid.levels[0];
    let [width, height] =
        [image.width(), image.height()].map(|side| side as f32 * scene.pyramid.shrinks[0]);
    let focal = USUAL_FOCAL * width.max(height);
    let [x, y] = [width, height].map(|side| (side - 1.0) / 2.0);
    Matrix3::new(focal, 0.0, x, 0.0, focal, y, 0.0, 0.0, 1.0)
}

impl<'a> SolidSearch<'a> {
    pub fn new(
        (gallery, effort): (&'a Gallery, f32),
        parameters: &'a Parameters,
        scene: &'a Scene,
        query: &'a Query,
        control: &'a Control,
    ) -> Self {
        Self {
            gallery,
            parameters,
            query,
            scene,
            matrix: query
                .camera
                .map_or_else(|| assumed_matrix(scene), |camera| camera.matrix.cast()),
            part: (1, &|_, _| true),
            effort,
            control,
            trace: Trace::new(gallery, query.trace),
        }
    }

    fn cascade(&self, object: u32) -> Option<Cascade<'_>> {
        let (own, &Self { scene, matrix, control, effort, .. }) =
            (self.gallery.object(object), self);
        let context = Context {
            solid: own.solid.as_ref()?,
            pyramid: &scene.pyramid,
            matrix,
            in_colour: scene.in_colour,
            control,
        };
        Some(Cascade {
            context,
            parameters: &self.parameters.cascade,
            effort,
            part: self.part,
            trace: (&self.trace, own.rows[0]),
        })
    }

    /// Every instance of the wanted solids, best first.
    pub fn detect(self) -> Result<Outcome> {
        let Self { parameters, control, scene: Scene { pyramid, .. }, .. } = self;
        let [width, height] =
            [pyramid.levels[0].width(), pyramid.levels[0].height()].map(|side| side as f32);
        let sizes = parameters.min_size..=parameters.max_share * width.min(height);
        let size_of = |level: usize| 2.0 * CELLS_PER_SIZE * pyramid.shrinks[level];
        let is_scanned = |&level: &usize| sizes.contains(&size_of(level));
        let levels = Vec::from_iter((0..pyramid.levels.len()).filter(is_scanned));
        if levels.is_empty() {
            return Ok(Outcome::default());
        }
        let limit = parameters.small_share * (width * height).sqrt();
        let small = Small {
            levels: levels.partition_point(|&level| size_of(level) < limit),
            batches: ((limit / size_of(levels[0])).powi(2) - 1.0).ceil() as usize,
        };
        let survey = Survey::new(pyramid, (&levels, small.levels), &parameters.edgels, control)?;

        let objects =
            (0..self.gallery.objects.len() as u32).filter(|&object| self.query.wants(object));
        let cascades =
            Vec::from_iter(objects.filter_map(|object| Some((object, self.cascade(object)?))));
        let found = cascades.par_iter().with_max_len(1).map(|(object, cascade)| {
            self.instances(*object, cascade, &cascade.search(&survey, small)?)
        });
        let mut found = Vec::from_iter(found.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        found.sort_by(|a, b| b.detection.score.total_cmp(&a.detection.score));
        // An instance that is likelier than not takes its place from every other object.
        let mut kept: Vec<Instance> = Vec::new();
        for instance in found {
            let rivals = kept.iter().filter(|other| other.detection.score >= 0.5);
            if !self.is_covered(&instance.support, rivals) {
                kept.push(instance);
            }
        }
        let detections = kept
            .into_iter()
            .map(|instance| instance.detection)
            .filter(|found| self.is_asked_for(found))
            .collect();
        Ok(Outcome { detections, stages: self.trace.finish() })
    }

    pub fn is_asked_for(&self, found: &Detection) -> bool {
        found.similarity >= self.query.min_similarity
            && self.query.admits(self.gallery, found.view, &found.pose, RANGE_SLACK)
    }

    /// The instance of an object near a `predicted` pose, whatever its score. That pose is
    /// `camera_from_object`; without a camera in the query, that is the one that is assumed.
    pub fn follow(&self, object: u32, predicted: &Rigid) -> Result<Option<Detection>> {
        let Some(cascade) = self.cascade(object) else { return Ok(None) };
        let (context, solid) = (&cascade.context, cascade.context.solid);
        let predicted = solid.pose(predicted);
        let refined = cascade.follow(&predicted)?;
        let instance = self.instance(object, context, refined, &predicted.rotation);
        Ok(instance.map(|instance| instance.detection))
    }

    /// The best of the `verified` poses at each place, after its last fit.
    fn instances(
        &self,
        object: u32,
        cascade: &Cascade,
        verified: &[Refined],
    ) -> Result<Vec<Instance>> {
        let (context, mut instances) = (&cascade.context, Vec::<Instance>::new());
        for best in
            verified.iter().take_while(|each| probability(each.guess.score) >= self.query.min_score)
        {
            let pose = &best.guess.pose;
            if instances.iter().any(|other| are_near(&other.refined.guess.pose, pose, 0.3))
                || self.is_covered(&support(context, best), instances.iter())
            {
                continue;
            }
            instances.extend(self.instance(
                object,
                context,
                cascade.finish(best)?,
                &Matrix3::identity(),
            ));
        }
        Ok(instances)
    }

    fn instance(
        &self,
        object: u32,
        context: &Context,
        refined: Refined,
        wanted: &Matrix3<f32>,
    ) -> Option<Instance> {
        let silhouette = Silhouette::new(context, &refined.guess.pose, OUTLINE_CELLS);
        let detection =
            report((self.gallery, self.query), (object, context), &refined, &silhouette, wanted)?;
        Some(Instance { support: support(context, &refined), refined, silhouette, detection })
    }

    fn is_covered<'i>(
        &self,
        support: &[[f32; 2]],
        others: impl Iterator<Item = &'i Instance>,
    ) -> bool {
        let corners = support.iter().fold([[f32::MAX; 2], [f32::MIN; 2]], |[least, most], at| {
            [[least[0].min(at[0]), least[1].min(at[1])], [most[0].max(at[0]), most[1].max(at[1])]]
        });
        let near = Vec::from_iter(others.filter(|other| other.silhouette.meets(corners)));
        let covered = support
            .iter()
            .filter(|&&point| near.iter().any(|other| other.silhouette.covers(point)));
        covered.count() as f32 > self.parameters.max_covered * support.len() as f32
    }
}

struct Instance {
    refined: Refined,
    silhouette: Silhouette,
    support: Vec<[f32; 2]>,
    detection: Detection,
}
