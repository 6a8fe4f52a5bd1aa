//! The tables of what each stage kept, for `explain`.

use crate::base::memory;
use crate::geometry::{Point, Transform};
use crate::search::Stage;
use crate::thesis::coherency::claim::{Claim, Set};
use crate::thesis::majority::Estimate;

/// Those of the clusters, the widest stage.
const MAX_COLUMNS: usize = 11;

/// Places and sizes are in pixels of the scene.
pub struct Trace {
    pub stages: [Stage; 5],
    clusters: usize,
}

impl Trace {
    pub const CROSS_CHANNEL: usize = 1;
    pub const SPATIAL: usize = 2;
    const CLUSTERS: usize = 3;
    const ESTIMATES: usize = 4;

    pub fn new() -> Self {
        let columns =
            ["x", "y", "shrink", "view", "azimuth", "elevation", "angle", "size", "u", "v"];
        let stage = |name, shared: usize, own: &[&str]| Stage {
            name,
            columns: columns[..shared].iter().chain(own).map(|&column| column.into()).collect(),
            values: Vec::new(),
        };
        let stages = [
            stage("windows", 3, &[]),
            stage("cross-channel", 10, &[]),
            stage("spatial", 10, &[]),
            stage("clusters", 10, &["cluster"]),
            stage("estimates", 8, &["sets"]),
        ];
        Self { stages, clusters: 0 }
    }

    pub fn window(&mut self, shrink: f32, place: Point) {
        let [x, y] = Transform::resize(shrink).apply(place);
        memory::extend(&mut self.stages[0].values, [x, y, shrink]);
    }

    fn row(&mut self, stage: usize, shrink: f32, place: Point, c: &Claim, rest: &[f32]) {
        let ([x, y], values) =
            (Transform::resize(shrink).apply(place), &mut self.stages[stage].values);
        memory::reserve(values, MAX_COLUMNS);
        values.extend([
            x,
            y,
            shrink,
            c.view as f32,
            c.azimuth,
            c.elevation,
            c.angle,
            c.size * shrink,
        ]);
        values.extend(rest);
    }

    pub fn sets(&mut self, stage: usize, shrink: f32, sets: &[Set], cluster: Option<usize>) {
        for set in sets {
            self.row(stage, shrink, set.place.map(|at| at as f32), &set.claim, &set.claim.offset);
            self.stages[stage].values.extend(cluster.map(|cluster| cluster as f32));
        }
    }

    pub fn clusters(&mut self, shrink: f32, clusters: &[Vec<Set>]) {
        for cluster in clusters {
            self.sets(Self::CLUSTERS, shrink, cluster, Some(self.clusters));
            self.clusters += 1;
        }
    }

    pub fn estimate(&mut self, shrink: f32, estimate: &Estimate) {
        self.row(
            Self::ESTIMATES,
            shrink,
            estimate.centre,
            &estimate.claim,
            &[estimate.sets.len() as f32],
        );
    }
}
