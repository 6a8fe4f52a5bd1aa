//! Which track each finding continues.
//!
//! A pair costs the negative logarithm of a heavy-tailed density of the finding about the track's
//! prediction, in place, angle and size. A track that was just seen has a narrow density, so it wins its
//! own instance against an equal one that is hidden behind it. The cheapest pairs are taken first.

use super::instance::Track;
use super::motion;
use crate::geometry::circles::touching;
use crate::geometry::{Point, angle_between, distance, length};
use crate::model::Gallery;
use crate::search::{Hypothesis, Query};
use crate::verify::symmetry::symmetry;

parameters! {
    Parameters {
        /// A finding may lie this share of the track's size from where it is expected, and so many spreads more.
        reach: f32 = 0.6,
        spreads: f32 = 2.5,
        /// But no more sizes than this, or a track that is long lost would take any newcomer.
        max_reach: f32 = 3.0,
        /// The ratio by which their sizes may differ, and what that gains with each unseen frame.
        max_ratio: f32 = 1.6,
        ratio_per_frame: f32 = 0.02,
        /// What it costs if a hidden instance has not moved on as predicted, but stayed or followed a faint fit.
        detour_cost: f32 = 2.0,
        /// What it costs to have been unseen: of two in one place, the one in front stays there.
        return_cost: f32 = 1.5,
        /// The usual deceleration of one that stops, in sizes for a frame squared.
        braking: f32 = 0.02,
        /// What a track that waits for an identity costs less, for its velocity is yet unknown.
        heir_bonus: f32 = 10.0,
        /// What another name costs. It needs the same place, within this share of the size.
        renaming_cost: f32 = 4.0,
        renaming_reach: f32 = 0.35,
    }
}

/// How many of the objects that look most like a track may be it, when it comes back into sight.
const RIVALS: usize = 4;

pub struct Matcher<'a> {
    pub parameters: &'a Parameters,
    pub motion: &'a motion::Parameters,
    pub gallery: &'a Gallery,
    pub query: &'a Query,
}

impl Matcher<'_> {
    /// The track of each finding, among those that are `free`. It marks the ones that it gives away.
    pub fn assign(
        &self,
        tracks: &[Track],
        free: &mut [bool],
        found: &[Hypothesis],
    ) -> Vec<Option<usize>> {
        let open = Vec::from_iter((0..tracks.len()).filter(|&track| free[track]));
        let circles = open.iter().map(|&track| {
            let (track, centre) = (&tracks[track], tracks[track].motion.predicted().centre());
            let detour = detours(track).map(|place| distance(place, centre)).fold(0.0, f32::max);
            (centre, self.reach(track) + detour)
        });
        let circles =
            Vec::from_iter(circles.chain(found.iter().map(|each| (each.pose.centre(), 1.0))));
        let mut pairs = Vec::new();
        for (finding, near) in touching(&circles)[open.len()..].iter().enumerate() {
            for &track in near.iter().filter_map(|&at| open.get(at as usize)) {
                pairs.extend(
                    self.cost(&tracks[track], &found[finding]).map(|cost| (cost, track, finding)),
                );
            }
        }
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut owners = vec![None; found.len()];
        for (_, track, finding) in pairs {
            if free[track] && owners[finding].is_none() {
                (owners[finding], free[track]) = (Some(track), false);
            }
        }
        owners
    }

    fn reach(&self, track: &Track) -> f32 {
        let (Parameters { reach, spreads, max_reach, .. }, size) =
            (self.parameters, track.motion.size());
        (reach * size + spreads * track.motion.spread(self.motion)).min(max_reach * size)
    }

    /// `None` if the finding cannot be the track's.
    pub fn cost(&self, track: &Track, found: &Hypothesis) -> Option<f32> {
        let Self { parameters, gallery, query, .. } = self;
        let (predicted, size) = (track.predicted(gallery), track.motion.size());
        let (spread, centre) = (track.motion.spread(self.motion), found.pose.centre());
        let growth = (found.pose.scale() / predicted.pose.scale()).ln().abs();
        let tail = |deviations: f32| (deviations * deviations / 3.0).ln_1p();

        let off = distance(predicted.pose.centre(), centre);
        let stayed = distance(track.motion.pose.centre(), centre);
        let strayed = faint_place(track).map_or(f32::MAX, |place| distance(place, centre));
        let way = from_segment(centre, track.motion.pose.centre(), predicted.pose.centre());
        let speed = track.motion.velocity().map_or(0.0, length) / size;
        let stopping = tail(speed / (parameters.braking * track.motion.elapsed));
        let detour = (tail(stayed / spread) + stopping).min(tail(strayed / spread));
        let mut cost = (2.5 * tail(off / spread)).min(parameters.detour_cost + 2.5 * detour);
        let is_near = off < self.reach(track) || strayed.min(way) < parameters.reach * size;
        if !is_near
            || growth.exp()
                > parameters.max_ratio + parameters.ratio_per_frame * track.unseen as f32
        {
            return None;
        }
        if found.object != predicted.object {
            let is_rival = || {
                let rivals = gallery.rivals(track.row, RIVALS, true);
                rivals.iter().any(|&row| gallery.view(row).object == found.object)
            };
            let is_there = track.unseen == 0 && off < parameters.renaming_reach * size;
            if !is_there && !is_rival() {
                return None;
            }
            cost += parameters.renaming_cost;
        }
        if track.unseen > 0 {
            cost += parameters.return_cost;
        }
        // A lost track could otherwise take the instance of the one that waits to be its heir.
        if track.waits && track.id.is_none() {
            cost -= parameters.heir_bonus;
        }
        let angle = track.continued(gallery, query, found.view, found.pose).angle();
        let is_round = symmetry(gallery.view(found.view)).order == 0;
        let turn =
            if is_round { 0.0 } else { angle_between(predicted.pose.angle(), angle).to_radians() };
        // The instance's rim may have moved round, or outward, as far as its centre may be off.
        let rim = size / 2.0 / spread;
        Some(cost + tail(turn * rim) + tail(growth * rim) + 3.0 * (spread / size).ln())
    }
}

/// Where a track may be if it has not moved as predicted.
fn detours(track: &Track) -> impl Iterator<Item = Point> {
    [track.motion.pose.centre()].into_iter().chain(faint_place(track))
}

fn faint_place(track: &Track) -> Option<Point> {
    /// A fainter fit serves as a start, but is as likely to lie on the background.
    const MIN_ODDS: f32 = -7.0;
    track.faint.filter(|faint| faint.score > MIN_ODDS).map(|faint| faint.pose.centre())
}

fn from_segment(point: Point, start: Point, end: Point) -> f32 {
    let [point, start, end] = [point, start, end].map(nalgebra::Vector2::from);
    let share = (point - start).dot(&(end - start)) / ((end - start).norm_squared() + 1e-6);
    (start.lerp(&end, share.clamp(0.0, 1.0)) - point).norm()
}
