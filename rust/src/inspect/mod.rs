//! Inspection: where a found part differs from the good ones.
//!
//! [`find`] seeks the parts by their edges. They are laid on their view's [`frame`], and measured against the
//! [`norm`] that the good samples set. [`defects`] are the regions that pass its limit.

mod defects;
mod excess;
mod field;
mod find;
mod flow;
mod frame;
mod grid;
mod norm;
mod novelty;
mod pattern;
mod sample;
mod scan;

mod standard;
mod surround;
mod texture;
mod tolerance;

pub use defects::Defect;
pub use standard::Standards;

use rayon::prelude::*;

use self::excess::Subject;
use self::find::{Finder, Found};
use self::frame::Frame;
use self::norm::Deviation;
use self::sample::{Sample, fingerprint};
use self::texture::Coarse;
use crate::align::edges::Aligner;

use crate::base::error::Result;
use crate::base::threads::Control;
use crate::detect::{Learned, detect};
use crate::geometry::Transform;
use crate::image::{Pixels, Plane, Planes, Region, Scene};
use crate::search::trace::Trace;
use crate::search::{Detection, Hypothesis, Query, Search};
use crate::select::final_pose::exact;
use crate::select::locate::locate;
use crate::select::report::{similarity, steady};
use crate::verify::symmetry::symmetry;

/// The deviation of what lies beyond the picture's border.
const UNSEEN: f32 = 2.0;
/// Pixels across the coarsest level of the pyramid.
const MIN_LEVEL: f32 = 6.0;
/// Only a part that correlates this well is fitted to the reference's own edges and pixels.
const MAY_BE_COPY: f32 = 0.955;
/// In a picture of good parts, one that correlates less than this share of the best is something else.
const LIKE_THE_BEST: f32 = 0.8;
/// Two parts are neighbours if their centres are within this share of the sum of their lengths.
const NEIGHBOURING: f32 = 0.8;

parameters! {
    Parameters {
        find: find::Parameters = Default::default(),
        norm: norm::Parameters = Default::default(),
    }
}

pub struct Verdict {
    /// The greatest of the heat.
    pub deviation: f32,
    /// Worst first.
    pub defects: Vec<Defect>,
    pub heat: Plane,
    /// From the heat's grid to the view's units.
    pub units_from_grid: Transform,
    /// The good part that it is most like: 0 for the reference, and then the samples.
    pub nearest: usize,
    /// Whether the picture's border cuts it.
    pub is_cut: bool,
}

/// The good parts of one picture.
#[derive(Default)]
pub struct Taught {
    pub detections: Vec<Detection>,
    pub samples: Vec<Sample>,
    /// How many parts were left out because the picture's border cuts them.
    pub cut: usize,
}

/// What an inspection is given.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub learned: Learned<'a>,
    pub standards: &'a Standards,
    /// Those of the default search, and those of inspection.
    pub parameters: (&'a crate::parameters::Parameters, &'a Parameters),
    pub pixels: &'a Pixels<'a>,
    pub query: &'a Query,
    pub control: &'a Control,
}

pub struct Inspector<'a> {
    task: Task<'a>,
    search: &'a Search<'a>,
    surveys: &'a [(u32, Vec<f32>)],
}

impl Task<'_> {
    /// Makes the picture ready for some `work`.
    pub fn run<T>(self, work: impl FnOnce(&Inspector) -> Result<T>) -> Result<T> {
        let Self { learned: Learned { gallery, index, effort }, pixels, query, control, .. } = self;
        let middle = [pixels.width as f32 / 2.0, pixels.height as f32 / 2.0];
        let surveys = &find::surveys(gallery, self.standards, query, middle, control)?;
        // The pyramid need be no finer than the patterns. Parts are read in full where they lie.
        let smallest = surveys.iter().flat_map(|survey| survey.1.iter().copied()).reduce(f32::min);
        let side = pixels.width.min(pixels.height) as f32;
        let first = (smallest.unwrap_or(0.0) / pattern::SCALES[1])
            .min(side / MIN_LEVEL)
            .floor()
            .max(query.levels[0].0);
        let shrinks = (0..).map(|level| first * (level as f32 / 3.0).exp2());
        let shrinks = shrinks.take_while(|&shrink| shrink == first || side / shrink >= MIN_LEVEL);
        let search = &Search {
            gallery,
            index: &*index.ready(gallery, control)?,
            classifiers: &self.parameters.0.classifiers,
            pixels,
            scene: &Scene::new(
                pixels,
                &Vec::from_iter(shrinks.map(|shrink| (shrink, false))),
                control,
            )?,
            query,
            effort,
            control,
            trace: &Trace::new(gallery, false),
        };
        work(&Inspector { task: self, search, surveys })
    }
}

/// A part on its frame's grid.
struct Laid<'a> {
    picture: Planes,
    region: Region<'a>,
    scene_from_grid: Transform,
}

impl<'a> Inspector<'a> {
    /// Each part, best first, and its verdict with the limit at `tolerance` times its usual level.
    pub fn inspect(&self, tolerance: f32) -> Result<Vec<(Detection, Verdict)>> {
        let parts = self.parts()?;
        // The norms are made here, once, and not by each thread that first needs one.
        parts.iter().try_for_each(|part| {
            self.task
                .standards
                .norm(
                    self.search.gallery,
                    part.row,
                    &self.task.parameters.1.norm,
                    self.search.control,
                )
                .map(drop)
        })?;
        let near = find::neighbours(self.search.gallery, parts.iter(), NEIGHBOURING);
        let each = parts.par_iter().zip(near).map(|(part, near)| {
            let near = Vec::from_iter(near.into_iter().map(|other| &parts[other as usize]));
            let (verdict, detection) =
                rayon::join(|| self.verdict(part, &near, tolerance), || self.detection(part));
            Ok((detection, verdict?))
        });
        let mut all = each.collect::<Result<Vec<_>>>()?;
        all.retain(|(detection, _)| detection.similarity >= self.search.query.min_similarity);
        Ok(all)
    }

    /// Takes the picture's parts for good ones.
    pub fn teach(&self) -> Result<Taught> {
        let parts = self.parts()?;
        let best = parts.iter().map(|part| part.fitted.correlation).fold(0.0, f32::max);
        let picture = fingerprint(self.search.pixels);
        let alike = parts.par_iter().filter(|part| part.fitted.correlation >= LIKE_THE_BEST * best);
        let whole = alike.map(|part| {
            let (frame, laid) = (&part.prepared.frame, self.lay(part)?);
            if !self.unseen(frame, &laid, true).is_empty() {
                return Ok(None);
            }
            let is_cut = !self.unseen(frame, &laid, false).is_empty();
            let mut sample =
                Sample::new(&laid.picture, part.fitted.pose.scale() / frame.scale(), is_cut);
            (sample.header.row, sample.header.picture) = (part.row, picture);
            Ok(Some((self.detection(part), sample)))
        });
        let whole = whole.collect::<Result<Vec<_>>>()?;
        let cut = whole.iter().filter(|part| part.is_none()).count();
        let (detections, samples) = whole.into_iter().flatten().unzip();
        Ok(Taught { detections, samples, cut })
    }

    /// With their last poses: exact ones, where their pixels agree with the view.
    fn parts(&self) -> Result<Vec<Found<'a>>> {
        let (search @ &Search { gallery, query, .. }, standards) =
            (self.search, self.task.standards);
        let Task { learned, parameters, pixels, control, .. } = self.task;
        let default_search =
            |query: &Query| Ok(detect(learned, parameters.0, pixels, query, control)?.detections);
        let mut parts = Finder {
            search,
            standards,
            surveys: self.surveys,
            parameters: &self.task.parameters.1.find,
        }
        .find(default_search)?;
        parts.par_iter_mut().try_for_each(|Found { row, fitted, .. }| {
            let view = gallery.view(*row);
            let (pose, symmetry) = (fitted.pose, symmetry(view));
            let pose = steady(query, symmetry, pose);
            let freedom = query.freedom(gallery, *row, &pose);
            let start = Hypothesis {
                view: *row,
                object: view.object,
                pose: freedom.impose(pose),
                score: 0.0,
                votes: 0,
            };
            let is_copy = fitted.correlation > MAY_BE_COPY;
            fitted.pose =
                if is_copy { vectorised!(simd => exact(simd, search, &start)) } else { start.pose };
            fitted.pose = query.imposed(gallery, *row, fitted.pose);
            search.control.check()
        })?;
        Ok(parts)
    }

    fn lay(&self, part: &Found) -> Result<Laid<'a>> {
        /// Pixels of the grid by which the flow may reach beyond it.
        const REACH: usize = 8;
        let (Search { scene, pixels, control, .. }, frame) = (*self.search, &part.prepared.frame);
        let scene_from_grid = part.fitted.pose * frame.units_from_grid;
        let from_wider = scene_from_grid * Transform::scale_then_shift(1.0, [-(REACH as f32); 2]);
        let corners = grid::corners(frame.size().map(|side| side + 2 * REACH), &from_wider);
        let region =
            scene.region(pixels, corners, part.fitted.pose.scale() / frame.scale(), control)?;
        let ([width, height], mut picture) = (frame.size(), Planes::default());
        vectorised!(simd => region.image().warp(simd, &(region.from_picture * scene_from_grid), width, 0..height, &mut picture));
        if frame.is_monochrome {
            picture[1..].iter_mut().for_each(|chroma| chroma.values.fill(0.0));
        }
        Ok(Laid { picture, region, scene_from_grid })
    }

    fn unseen(&self, frame: &Frame, laid: &Laid, may_go_on: bool) -> Vec<(usize, usize)> {
        frame.unseen(
            &laid.scene_from_grid,
            [self.search.pixels.width, self.search.pixels.height],
            may_go_on,
        )
    }

    fn verdict(&self, part: &Found, near: &[&Found], tolerance: f32) -> Result<Verdict> {
        let (Search { gallery, pixels, control, .. }, parameters) =
            (*self.search, &self.task.parameters.1.norm);
        control.check()?;
        let (frame, samples, pose) =
            (&part.prepared.frame, &part.prepared.samples, part.fitted.pose);
        let norm = self.task.standards.norm(gallery, part.row, parameters, control)?;
        let others =
            near.iter().map(|other| (&*other.prepared.frame, other.fitted.pose.inverse() * pose));
        let (around, laid) = (&frame.around(&Vec::from_iter(others)), self.lay(part)?);
        let Deviation { mut heat, flow, nearest } = vectorised!(simd => {
            let subject = Subject {
                image: laid.region.image(),
                image_from_grid: laid.region.from_picture * laid.scene_from_grid,
                luma: &laid.picture[0],
                scale: pose.scale() / frame.scale(),
                coarse: &Coarse::new(simd, frame, around, &laid.picture, &parameters.texture),
                around,
                in_colour: !frame.is_monochrome && pixels.channels > 1,
            };
            norm.deviation(simd, frame, samples, &subject, tolerance, parameters)
        });
        let unseen =
            self.unseen(frame, &laid, samples.iter().any(|sample| sample.header.is_cut != 0));
        unseen.iter().for_each(|&at| heat[at] = heat[at].max(UNSEEN));
        let deviation = vectorised!(simd => heat.greatest(simd));
        let defects = if deviation > 1.0 {
            defects::defects(&heat, &flow, &laid.scene_from_grid)
        } else {
            Vec::new()
        };
        Ok(Verdict {
            deviation,
            defects,
            heat,
            units_from_grid: frame.units_from_grid,
            nearest,
            is_cut: !unseen.is_empty(),
        })
    }

    fn detection(&self, part: &Found) -> Detection {
        let (search, pose) = (self.search, part.fitted.pose);
        let view = search.gallery.view(part.row);
        let template = view
            .look
            .true_to_outline(pose.scale() / search.scene.pyramid.shrinks[0])
            .last()
            .unwrap_or(view.look.base());
        let start = Hypothesis { view: part.row, object: view.object, pose, score: 0.0, votes: 0 };
        let located = vectorised!(simd => locate(simd, search, &start));
        let (similarity, residual) = vectorised!(simd => {
            (similarity(simd, search, &view.look, &pose), Aligner::new(search.scene, template, &pose).residual(simd, &pose))
        });
        Detection {
            view: part.row,
            score: part.score,
            visible: part.fitted.confirmed.min(1.0),
            similarity,
            symmetry: symmetry(view).order,
            pose,
            rigid: located.map(|located| located.rigid),
            contours: Vec::new(),
            residual,
            viewpoint: view.viewpoint,
            look_alikes: part.look_alikes.clone(),
        }
    }
}
