//! DBSCAN over a hypothesis map, one object at a time (Parks, section 4.4).

use rayon::prelude::*;

use crate::geometry::dbscan::{dbscan, neighbourhoods};
use crate::thesis::coherency::claim::{SLACK, Set};

/// Clusters `sets`, which lie row by row. Those of one object at one place are one point, or
/// the several that one chance match can give would make a cluster by themselves.
///
/// A core has `min_points` neighbours besides itself. Parks's definition counts it too, which on
/// sharp photographs gives half as many false clusters again.
pub fn clusters(
    mut sets: Vec<Set>,
    object_of: impl Fn(&Set) -> u32 + Sync + Send,
    radius: f32,
    min_points: usize,
) -> Vec<Vec<Set>> {
    sets.par_sort_by_key(&object_of);
    let of_one_object = |sets: &[Set]| {
        let points: Vec<&[Set]> = sets.chunk_by(|a, b| a.place == b.place).collect();
        let places: Vec<[f32; 2]> =
            points.iter().map(|sets| sets[0].place.map(|at| at as f32)).collect();
        let near = neighbourhoods(&places, radius + SLACK * SLACK);
        let members = |cluster: Vec<u32>| {
            cluster.iter().flat_map(|&point| points[point as usize]).copied().collect()
        };
        dbscan(&near, min_points + 1).into_iter().map(members).collect::<Vec<_>>()
    };
    sets.par_chunk_by(|a, b| object_of(a) == object_of(b)).flat_map_iter(of_one_object).collect()
}
