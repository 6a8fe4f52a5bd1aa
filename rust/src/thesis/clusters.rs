//! DBSCAN over a hypothesis map, one object at a time (Parks, section 4.4).

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::base::memory;
use crate::geometry::dbscan::{dbscan, neighbourhoods};
use crate::thesis::coherency::claim::{SLACK, Set};

/// Clusters `sets`, which lie row by row. Those of one object at one place are one point, or
/// the several that one chance match can give would make a cluster by themselves.
///
/// A core has `min_points` neighbours besides itself. Parks's definition counts it too, which on
/// sharp photographs gives half as many false clusters again.
pub fn clusters(
    sets: Vec<Set>,
    object_of: impl Fn(&Set) -> u32 + Sync + Send,
    radius: f32,
    min_points: usize,
) -> Vec<Vec<Set>> {
    let mut by_object = BTreeMap::<u32, Vec<Set>>::new();
    for set in sets {
        memory::push(by_object.entry(object_of(&set)).or_default(), set);
    }
    let of_one_object = |(_, sets): (u32, Vec<Set>)| {
        let points = memory::collect(sets.chunk_by(|a, b| a.place == b.place));
        let places = memory::collect(points.iter().map(|sets| sets[0].place.map(|at| at as f32)));
        let near = neighbourhoods(&places, radius + SLACK * SLACK);
        let members = |cluster: Vec<u32>| {
            memory::collect(cluster.iter().flat_map(|&point| points[point as usize]).copied())
        };
        dbscan(&near, min_points + 1).into_iter().map(members).collect::<Vec<_>>()
    };
    by_object.into_par_iter().flat_map_iter(of_one_object).collect()
}
