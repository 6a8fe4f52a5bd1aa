//! A cluster's pose by majority vote, and the joining of clusters (Parks, sections 4.5 and 4.6).

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::base::memory;
use crate::geometry::{Point, Transform, angle_between, distance};
use crate::thesis::coherency::claim::{Claim, Set, scene_from_offset};
use crate::thesis::descriptor::histogram::parabola_peak;

/// The widths of the histograms' bins, in degrees and pixels.
pub struct Bins {
    pub azimuth: f32,
    pub angle: f32,
    pub position: f32,
    pub size: f32,
}

pub struct Estimate {
    pub sets: Vec<Set>,
    /// Its offset is zero: it speaks of the centre of the view's picture.
    pub claim: Claim,
    /// Where that centre lies.
    pub centre: Point,
    /// The side of its level's pixels, in those of `centre` and of the claim's size.
    pub shrink: f32,
}

/// Shares each value between the two nearest of `count` bins, which wrap around, and returns the
/// interpolated peak (4.17). Values are in bins, from the first one's lower edge.
fn peak(values: impl Iterator<Item = f32>, count: usize) -> f32 {
    let mut votes = vec![0f64; count];
    for value in values {
        let (below, share) =
            ((value - 0.5).floor(), f64::from((value - 0.5) - (value - 0.5).floor()));
        let bin = (below as isize).rem_euclid(count as isize) as usize;
        votes[bin] += 1.0 - share;
        votes[if bin + 1 == count { 0 } else { bin + 1 }] += share;
    }
    let best = (0..count).fold(0, |best, bin| if votes[bin] > votes[best] { bin } else { best });
    best as f32
        + 0.5
        + parabola_peak([count - 1, 0, 1].map(|step| votes[(best + step) % count] as f32))
}

/// The parabola can lean past the votes themselves, so the result is held to their range.
fn vote(values: impl Iterator<Item = f32> + Clone, width: f32) -> f32 {
    let (least, most) = values
        .clone()
        .fold((f32::MAX, f32::MIN), |(least, most), value| (least.min(value), most.max(value)));
    // Two empty bins at each end keep the votes from wrapping.
    let first = (least / width).floor() - 2.0;
    let count = (most / width - first) as usize + 3;
    ((first + peak(values.map(|value| value / width - first), count)) * width).min(most).max(least)
}

/// From 0 to 360.
fn vote_on_circle(degrees: impl Iterator<Item = f32>, width: f32) -> f32 {
    let count = (360.0 / width).round_ties_even();
    (peak(degrees.map(|value| value * count / 360.0), count as usize) * 360.0 / count)
        .rem_euclid(360.0)
}

impl Estimate {
    /// The sets of the largest group vote on the pose, and then, with that angle and size, on the
    /// place (4.18, 4.19). There is at least one set.
    pub fn of(sets: Vec<Set>, bins: &Bins) -> Self {
        let mut groups = BTreeMap::new();
        sets.iter().for_each(|set| *groups.entry(set.claim.group).or_insert(0usize) += 1);
        let group =
            groups.iter().min_by_key(|&(_, count)| Reverse(count)).map_or(0, |(&group, _)| group);
        let voters = sets.iter().filter(|set| set.claim.group == group);
        let claims = || voters.clone().map(|set| &set.claim);
        // The parabola magnifies a lean at a bin's edge, so upright lies at a bin's centre.
        let half = bins.angle / 2.0;
        let angle = vote_on_circle(claims().map(|claim| claim.angle + half), bins.angle) - half;
        let claim = Claim {
            view: group,
            group,
            azimuth: vote_on_circle(claims().map(|claim| claim.azimuth), bins.azimuth),
            elevation: vote(claims().map(|claim| claim.elevation), bins.azimuth),
            angle: angle_between(0.0, angle),
            size: vote(claims().map(|claim| claim.size), bins.size),
            offset: [0.0; 2],
        };
        let turn = scene_from_offset(claim.angle, claim.size);
        let centre = [0, 1].map(|axis| {
            let [along_u, along_v] = turn[axis];
            let centre = |set: &Set| {
                set.place[axis] as f32
                    - along_u * set.claim.offset[0]
                    - along_v * set.claim.offset[1]
            };
            vote(voters.clone().map(centre), bins.position)
        });
        Self { sets, claim, centre, shrink: 1.0 }
    }

    /// From a level's pixels to the scene's.
    pub fn enlarged(self, shrink: f32) -> Self {
        let claim = Claim { size: self.claim.size * shrink, ..self.claim };
        Self { claim, centre: Transform::resize(shrink).apply(self.centre), shrink, ..self }
    }
}

/// Each row's object, and that object's mean width in units of a view's size.
pub struct Widths(pub Vec<(u32, f32)>);

impl Widths {
    /// Equations 4.20 and 4.21.
    fn same_instance(&self, a: &Estimate, b: &Estimate) -> bool {
        let ((object, width), (other, _)) =
            (self.0[a.claim.group as usize], self.0[b.claim.group as usize]);
        object == other
            && distance(a.centre, b.centre) <= width * a.claim.size.min(b.claim.size) / 2.0
    }

    /// Each estimate, the largest first, with the smaller ones that are of its instance.
    fn gather(&self, mut estimates: Vec<Estimate>) -> Vec<(Estimate, Vec<Estimate>)> {
        let area = |estimate: &Estimate| estimate.sets.len() as f32 * estimate.shrink.powi(2);
        estimates.sort_by(|a, b| area(b).total_cmp(&area(a)));
        let mut gathered: Vec<(Estimate, Vec<Estimate>)> = Vec::new();
        for estimate in estimates {
            match gathered.iter_mut().find(|(largest, _)| self.same_instance(largest, &estimate)) {
                Some((_, smaller)) => smaller.push(estimate),
                None => gathered.push((estimate, Vec::new())),
            }
        }
        gathered
    }

    /// Joins the clusters of one instance and votes again, until no two are left to join.
    pub fn join(&self, clusters: Vec<Vec<Set>>, bins: &Bins) -> Vec<Estimate> {
        let mut estimates: Vec<_> =
            clusters.into_par_iter().map(|sets| Estimate::of(sets, bins)).collect();
        let joined = |(mut largest, smaller): (Estimate, Vec<Estimate>)| {
            if smaller.is_empty() {
                return largest;
            }
            memory::extend(
                &mut largest.sets,
                smaller.into_iter().flat_map(|estimate| estimate.sets),
            );
            Estimate::of(largest.sets, bins)
        };
        loop {
            let before = estimates.len();
            estimates = self.gather(estimates).into_par_iter().map(joined).collect();
            if estimates.len() == before {
                return estimates;
            }
        }
    }

    /// Of the estimates of one instance on several levels, keeps the one whose sets cover the most
    /// of the scene: a bare count would favour the finer level. Those with the most sets come first.
    pub fn across_levels(&self, estimates: Vec<Estimate>) -> Vec<Estimate> {
        let mut kept: Vec<_> =
            self.gather(estimates).into_iter().map(|(largest, _)| largest).collect();
        kept.sort_by_key(|estimate| Reverse(estimate.sets.len()));
        kept
    }
}

#[test]
fn the_cluster_of_table_4_1_gives_the_published_pose() {
    const SIZE: f32 = 1.2;
    let rows =
        [(9, 10.0, 0.0), (9, 15.0, 0.0), (10, 15.0, 10.0), (10, 20.0, 0.0), (11, 10.0, -10.0)];
    let set = |(y, azimuth, angle): (i32, f32, f32)| {
        let offset = [4.0 / SIZE, (y - 5) as f32 / SIZE];
        Set {
            place: [14, y],
            claim: Claim { azimuth, angle, size: SIZE, offset, ..Claim::default() },
        }
    };
    let found = Estimate::of(
        rows.map(set).to_vec(),
        &Bins { azimuth: 10.0, angle: 10.0, position: 2.0, size: 8.0 },
    );
    assert!((found.claim.azimuth - 14.55).abs() < 0.01);
    assert!(found.claim.angle.abs() < 1e-4 && found.claim.size == SIZE);
    assert!(distance(found.centre, [10.0, 5.0]) < 1e-4);
}
