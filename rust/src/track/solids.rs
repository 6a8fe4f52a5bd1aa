//! Following the solids that were learned from a mesh or from posed views, by their poses in space.
//!
//! A solid's place is predicted in the picture, as any track's is, and its rotation goes on at its last
//! rate. Without a camera, the poses are those before the camera that the search assumes.

use nalgebra::Rotation3;
use rayon::prelude::*;

use super::instance::{Spatial, Track};
use super::sighting::Sighting;
use crate::base::error::Result;
use crate::geometry::circles::touching;
use crate::geometry::{Camera, Nearness, Point, Rigid, distance};
use crate::image::Scene;
use crate::model::Gallery;
use crate::search::classifier::log_odds;
use crate::search::{Detection, Query, Search};
use crate::select::claims::circle;
use crate::solid_search::{self, SolidSearch, assumed_matrix};

parameters! {
    Parameters {
        /// Log odds that need no further start, unless they lie this far below the track's usual ones.
        sure: f32 = 2.0,
        max_fall: f32 = 3.0,
        /// For so many frames after a sighting, the other starts lie this share of its size away.
        wide_frames: u32 = 2,
        step: f32 = 0.25,
        /// The log odds by which the search must beat a followed pose to take its place.
        margin: f32 = 2.0,
    }
}

/// A rotation is carried on for no more than so many frames.
const MAX_TURNING: f32 = 10.0;

pub struct Solids<'a> {
    search: &'a Search<'a>,
    parameters: (&'a Parameters, &'a solid_search::Parameters),
    /// Of the solids alone, and always with a camera.
    query: Query,
    camera: Camera,
}

/// The wanted solids, and the query for the other objects if there are any solids.
pub fn split(gallery: &Gallery, query: &Query) -> (Vec<u32>, Query) {
    let (solids, rest) = query.solids_and_rest(gallery);
    let objects = if solids.is_empty() { query.objects.clone() } else { Some(rest) };
    (solids, Query { objects, ..query.clone() })
}

impl<'a> Solids<'a> {
    pub fn new(
        search: &'a Search<'a>,
        parameters: (&'a Parameters, &'a solid_search::Parameters),
        objects: Vec<u32>,
    ) -> Self {
        let Search { scene, query, .. } = *search;
        let assumed = || Camera::pinhole(assumed_matrix(scene).cast());
        let camera = query.camera.unwrap_or_else(assumed);
        Self {
            search,
            parameters,
            camera,
            query: Query { objects: Some(objects), camera: Some(camera), ..query.clone() },
        }
    }

    fn at<'s>(&'s self, scene: &'s Scene, share: f32, query: &'s Query) -> SolidSearch<'s> {
        let Search { gallery, effort, control, .. } = *self.search;
        SolidSearch::new((gallery, effort * share), self.parameters.1, scene, query, control)
    }

    /// Adds each instance that a track of a solid leads to.
    pub fn follow(&self, tracks: &[Track], found: &mut Vec<(Detection, Sighting)>) -> Result<()> {
        let followed = tracks
            .par_iter()
            .filter_map(|track| self.follow_one(track, track.spatial.as_ref()?).transpose());
        let mut followed = followed.collect::<Result<Vec<_>>>()?;
        followed.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.add(found, followed);
        Ok(())
    }

    fn follow_one(&self, track: &Track, spatial: &Spatial) -> Result<Option<Detection>> {
        let (gallery, parameters, search) =
            (self.search.gallery, self.parameters.0, self.at(self.search.scene, 1.0, &self.query));
        let (object, [x, y]) = (gallery.view(track.row).object, track.motion.predicted().centre());
        let step = parameters.step * track.motion.size();
        let mut places = vec![[x, y]];
        if track.unseen < parameters.wide_frames {
            places.extend([[x - step, y], [x + step, y], [x, y - step], [x, y + step]]);
        }
        let (enough, mut best) =
            (parameters.sure.max(track.usual_odds - parameters.max_fall), None::<Detection>);
        for place in places {
            let found = search.follow(object, &self.predicted(track, spatial, place))?;
            best = best.into_iter().chain(found).max_by(|a, b| a.score.total_cmp(&b.score));
            if best.as_ref().is_some_and(|best| log_odds(best.score) >= enough) {
                break;
            }
        }
        Ok(best.filter(|best| best.score >= self.query.min_score && search.is_asked_for(best)))
    }

    /// The last pose, turned on about the solid's middle and moved to a place in the picture.
    fn predicted(
        &self,
        track: &Track,
        Spatial { rigid, middle, turn }: &Spatial,
        place: Point,
    ) -> Rigid {
        let ray = |at: Point| self.camera.unproject(at.map(f64::from));
        let centre = rigid.apply(*middle);
        let centre = centre + (ray(place) - ray(track.motion.pose.centre())) * centre.z;
        let rotation = Rotation3::new(turn * f64::from(track.motion.elapsed.min(MAX_TURNING)))
            * rigid.rotation;
        Rigid { rotation, translation: centre - rotation * middle }
    }

    /// Adds the instances that a search finds, which is whole or else takes its `turn` among so many.
    /// A `scene` takes the place of the frame's own.
    pub fn search(
        &self,
        scene: Option<&Scene>,
        tracks: &[Track],
        (turn, turns): (usize, usize),
        min_score: f32,
        found: &mut Vec<(Detection, Sighting)>,
    ) -> Result<()> {
        let sure = found.iter().filter(|(found, sighting)| {
            sighting.track.is_some_and(|track| tracks[track].spatial.is_some())
                && log_odds(found.score) >= self.parameters.0.sure
        });
        let known =
            Vec::from_iter(sure.map(|(found, _)| found.hypothesis(self.search.gallery).place()));
        let takes = |rank: usize, place: Point| {
            rank % turns == turn
                && known.iter().all(|known| distance(known.centre, place) > known.size / 2.0)
        };
        let query = &Query { min_score, ..self.query.clone() };
        let mut search = self.at(scene.unwrap_or(self.search.scene), (turns as f32).recip(), query);
        search.part = (turns, &takes);
        self.add(found, search.detect()?.detections);
        Ok(())
    }

    /// One that lies on a solid's sighting is left out, unless it is clearly better and replaces that.
    fn add(&self, found: &mut Vec<(Detection, Sighting)>, more: Vec<Detection>) {
        const SAME: Nearness = Nearness { offset: 0.35, ratio: 1.6 };
        let gallery = self.search.gallery;
        let all = found.iter().map(|(found, _)| found).chain(&more);
        let near =
            touching(&Vec::from_iter(all.map(|one| circle(gallery, &one.hypothesis(gallery)))));
        // Where each of `found`, and then of `more`, is kept in `found`.
        let mut kept = Vec::from_iter((0..found.len()).map(Some));
        for new in more {
            let own = new.hypothesis(gallery);
            let near = near[kept.len()].iter().filter_map(|&other| *kept.get(other as usize)?);
            let is_covered =
                near.clone().any(|at| found[at].0.score >= 0.5 && covers(&found[at].0, &new));
            let is_same = |&at: &usize| {
                let other = found[at].0.hypothesis(gallery);
                gallery.object(other.object).solid.is_some()
                    && other.place().is_near(&own.place(), SAME)
            };
            kept.push(match near.filter(is_same).min() {
                None if is_covered => None,
                None => {
                    found.push((new, Sighting::default()));
                    Some(found.len() - 1)
                }
                Some(at) if own.score > log_odds(found[at].0.score) + self.parameters.0.margin => {
                    found[at].0 = new;
                    Some(at)
                }
                Some(_) => None,
            });
        }
    }
}

/// Whether a solid's silhouette holds most of another's, which is then only a fit to a part of it.
fn covers(solid: &Detection, other: &Detection) -> bool {
    /// The other's outline is drawn in to this share of its size, and this share of that must be held.
    const INNER: f32 = 0.7;
    const MOST: f32 = 0.6;
    let (Some(outline), Some(points)) = (solid.contours.first(), other.contours.first()) else {
        return false;
    };
    let middle =
        [0, 1].map(|axis| points.iter().map(|at| at[axis]).sum::<f32>() / points.len() as f32);
    let is_inside = |at: &&Point| {
        let [x, y] = [0, 1].map(|axis| middle[axis] + INNER * (at[axis] - middle[axis]));
        let sides = outline.iter().zip(outline.iter().cycle().skip(1));
        let crossed = sides.filter(|(a, b)| {
            (a[1] > y) != (b[1] > y) && x < a[0] + (y - a[1]) * (b[0] - a[0]) / (b[1] - a[1])
        });
        crossed.count() % 2 == 1
    };
    points.iter().filter(is_inside).count() as f32 > MOST * points.len() as f32
}
