//! Chapter 4 from end to end: each level's filters, clusters and votes, and then the detections.

use nalgebra::Matrix2;
use rayon::prelude::*;

use super::describe::level;
use super::matching::Matcher;
use super::trace::Trace;
use super::{Index, longer_side};
use crate::base::error::Result;
use crate::base::threads::Control;
use crate::geometry::{Point, Transform, angle_between};
use crate::image::Pixels;
use crate::model::Gallery;
use crate::search::{Detection, Outcome, Query};
use crate::thesis::clusters::clusters;
use crate::thesis::coherency::claim::{Claim, Set, scene_from_offset};
use crate::thesis::disc::Disc;
use crate::thesis::majority::{Estimate, Widths};

/// In a large model, a cluster scores 0.5 if it has this many times the fewest sets that make one.
/// Most false ones have fewer, and most true ones more. The smallest then scores 0.31.
const TYPICAL_SIZE: f32 = 20.0 / 9.0;
/// A model is large from this many windows, a little under those of Parks's 100 objects.
const MANY_WINDOWS: f32 = 3e6;
/// Among fewer windows, neighbours agree by chance more often (section 6.7). On COIL, the largest
/// false clusters grow about as the number of windows falls to this power.
const CHANCE_POWER: f32 = 0.25;
/// A scene is grey if no pixel's channels differ by this share of its brightest value.
const GREY: f32 = 1.5 / 255.0;
/// An estimate this far outside a wanted range of scales, or in radians of angles, is moved into
/// it: the sizes that are learned lie twice as far apart.
const RANGE_SLACK: f32 = 0.07;

impl Index {
    pub fn detect(
        &self,
        gallery: &Gallery,
        pixels: &Pixels,
        query: &Query,
        control: &Control,
    ) -> Result<Outcome> {
        let (options, all_classifiers) =
            (&self.options, self.classifiers_for(is_grey(pixels, control)?, control)?);
        let (matcher, widths) = (Matcher::new(self, gallery, control), widths(gallery));
        let object_of = |set: &Set| gallery.view(set.claim.view).object;
        let (mut estimates, mut trace) = (Vec::new(), query.trace.then(Trace::new));
        for &(shrink, _) in
            query.levels.iter().filter(|&&(shrink, searched)| searched && shrink >= 1.0)
        {
            let rgb = level(pixels, shrink, control)?;
            for (kind, classifiers) in all_classifiers.iter().enumerate() {
                let mut windows = Vec::new();
                let map = matcher.map(
                    classifiers,
                    &rgb,
                    (query.trace && kind == 0).then_some(&mut windows),
                )?;
                let mut coherent = options.ring().filter(&map, control)?;
                if let Some(trace) = &mut trace {
                    windows
                        .iter()
                        .for_each(|&place| trace.window(shrink, place.map(|at| at as f32)));
                    trace.sets(Trace::CROSS_CHANNEL, shrink, &map, None);
                    trace.sets(Trace::SPATIAL, shrink, &coherent, None);
                }
                coherent.retain(|set| query.wants(object_of(set)));
                let clusters = clusters(
                    coherent,
                    object_of,
                    options.cluster_radius,
                    options.cluster_min_points,
                );
                control.check()?;
                trace.iter_mut().for_each(|trace| trace.clusters(shrink, &clusters));
                for mut estimate in widths.join(clusters, &options.bins()) {
                    estimate.claim.view = self.nearest_view(gallery, &matcher, &estimate.claim);
                    trace.iter_mut().for_each(|trace| trace.estimate(shrink, &estimate));
                    let estimate = estimate.enlarged(shrink);
                    if query.admits(
                        gallery,
                        estimate.claim.view,
                        &pose(gallery, &estimate.claim, estimate.centre),
                        RANGE_SLACK,
                    ) {
                        estimates.push(estimate);
                    }
                }
            }
        }
        let kept = widths.across_levels(estimates);
        let typical = self.typical_sets();
        let detections =
            kept.par_iter().map(|estimate| self.detection(gallery, estimate, query, typical));
        Ok(Outcome {
            detections: detections.filter(|found| found.score >= query.min_score).collect(),
            stages: trace.map_or_else(Vec::new, |trace| trace.stages.into()),
        })
    }

    /// The number of sets at which a cluster scores 0.5.
    fn typical_sets(&self) -> f32 {
        let windows = self.windows.iter().copied().map(u64::from).sum::<u64>().max(1) as f32;
        let fewest = self.options.cluster_min_points as f32 + 1.0;
        TYPICAL_SIZE * fewest * (MANY_WINDOWS / windows).max(1.0).powf(CHANCE_POWER)
    }

    /// The view of the claim's group whose viewpoint is nearest.
    fn nearest_view(&self, gallery: &Gallery, matcher: &Matcher, claim: &Claim) -> u32 {
        let rows = gallery.object(gallery.view(claim.group).object).rows.iter();
        let views = rows.map(|&row| &matcher.claims[row as usize * self.options.sizes.len()]);
        let apart = |view: &Claim| {
            angle_between(view.azimuth, claim.azimuth).hypot(view.elevation - claim.elevation)
        };
        views
            .filter(|view| view.group == claim.group)
            .min_by(|a, b| apart(a).total_cmp(&apart(b)))
            .map_or(claim.group, |view| view.view)
    }

    fn detection(
        &self,
        gallery: &Gallery,
        estimate: &Estimate,
        query: &Query,
        typical_sets: f32,
    ) -> Detection {
        let (mut claim, sizes) = (estimate.claim, &self.options.sizes);
        if let Some((least, most)) = query.scale {
            let side = longer_side(gallery, claim.view);
            claim.size = claim.size.max(least * side).min(most * side);
        }
        if let Some((from, to)) = query.angle {
            let half = (to - from).rem_euclid(360.0) / 2.0;
            claim.angle =
                from + half + angle_between(from + half, claim.angle).max(-half).min(half);
        }
        let voters = estimate.sets.iter().filter(|set| set.claim.group == claim.group);
        let offsets = voters.map(|set| set.claim.offset.map(|offset| offset * sizes[0] as f32));
        let (given, sets) = (gallery.view(claim.view).viewpoint, estimate.sets.len() as f32);
        Detection {
            view: claim.view,
            score: sets / (sets + typical_sets),
            visible: self.miniatures[claim.view as usize * sizes.len()]
                .covered(&Disc::new(self.options.window_diameter), offsets),
            pose: pose(gallery, &claim, estimate.centre),
            viewpoint: [0, 1].map(|axis| {
                if given[axis].is_nan() { f32::NAN } else { [claim.azimuth, claim.elevation][axis] }
            }),
            rigid: None,
            contours: Vec::new(),
            similarity: f32::NAN,
            symmetry: 1,
            residual: f32::NAN,
            look_alikes: Vec::new(),
        }
    }
}

fn is_grey(pixels: &Pixels, control: &Control) -> Result<bool> {
    let peak = pixels.peak();
    let is_neutral =
        |[red, green, blue]: [f32; 3]| (red - green).abs().max((blue - green).abs()) <= GREY * peak;
    let is_grey =
        |y| control.check().is_ok() && (0..pixels.width).all(|x| is_neutral(pixels.rgb(x, y)));
    let grey = pixels.channels == 1 || (0..pixels.height).into_par_iter().all(is_grey);
    control.check().map(|()| grey)
}

fn widths(gallery: &Gallery) -> Widths {
    let width = |&row: &u32| {
        let [left, _, right, _] = gallery.view(row).look.shape.bounds;
        (right as f32 - left as f32) / longer_side(gallery, row)
    };
    let means: Vec<f32> = gallery
        .objects
        .iter()
        .map(|object| object.rows.iter().map(width).sum::<f32>() / object.rows.len() as f32)
        .collect();
    Widths(gallery.views.iter().map(|view| (view.object, means[view.object as usize])).collect())
}

/// From a view's units to the scene, in which the centre of the view's picture lies at `centre`.
fn pose(gallery: &Gallery, claim: &Claim, centre: Point) -> Transform {
    let shape = &gallery.view(claim.view).look.shape;
    let [[a, b], [c, d]] =
        scene_from_offset(claim.angle, claim.size / longer_side(gallery, claim.view));
    let centred_from_view =
        Transform::scale_then_shift(1.0, shape.size.map(|side| (1.0 - side as f32) / 2.0));
    Transform::affine(Matrix2::new(a, b, c, d), centre)
        * centred_from_view
        * shape.view_from_units()
}
