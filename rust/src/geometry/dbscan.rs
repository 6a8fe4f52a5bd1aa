//! DBSCAN (Ester, Kriegel, Sander and Xu, 1996), with neighbourhoods from kiddo.

use kiddo::{ImmutableKdTree, SquaredEuclidean};

use crate::base::memory;

/// So few points are compared sooner than a tree is built.
const FEW: usize = 24;

/// The points within `radius` of each point, itself included, in no particular order.
pub fn neighbourhoods<const K: usize>(points: &[[f32; K]], radius: f32) -> Vec<Vec<u32>> {
    if points.len() <= FEW {
        let square =
            |a: &[f32; K], b: &[f32; K]| (0..K).map(|i| (a[i] - b[i]).powi(2)).sum::<f32>();
        let around = |a| {
            (0..)
                .zip(points)
                .filter(|(_, b)| square(a, b) <= radius * radius)
                .map(|(at, _)| at)
                .collect()
        };
        return points.iter().map(around).collect();
    }
    let tree =
        ImmutableKdTree::new_from_slice(points).expect("the immutable tree takes any points");
    let around = |point| {
        tree.query(point).within::<SquaredEuclidean<f32>>(radius * radius).unsorted().execute()
    };
    let items = |point| memory::collect(around(point).iter().map(|found| found.item));
    memory::collect(points.iter().map(items))
}

/// Groups points by density. A point with at least `min_points` neighbours is a core; cores that
/// are neighbours share a cluster, which their other neighbours join. The rest is noise.
///
/// Clusters come in the order of their first cores, with their members in order.
pub fn dbscan(neighbours: &[Vec<u32>], min_points: usize) -> Vec<Vec<u32>> {
    let is_core = |point: u32| neighbours[point as usize].len() >= min_points;
    let mut taken = vec![false; neighbours.len()];
    let mut clusters = Vec::new();
    for seed in (0..neighbours.len() as u32).filter(|&point| is_core(point)) {
        if std::mem::replace(&mut taken[seed as usize], true) {
            continue;
        }
        let (mut members, mut next) = (vec![seed], 0);
        while let Some(&point) = members.get(next) {
            next += 1;
            if is_core(point) {
                let near = neighbours[point as usize].iter();
                members.extend(
                    near.filter(|&&other| !std::mem::replace(&mut taken[other as usize], true)),
                );
            }
        }
        members.sort_unstable();
        clusters.push(members);
    }
    clusters
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn cores_share_a_cluster_when_a_chain_of_cores_joins_them(
        grid in proptest::collection::vec([0u8..12, 0u8..12], 0..70), min_points in 1usize..5,
    ) {
        let points: Vec<[f32; 2]> = grid.iter().map(|p| p.map(f32::from)).collect();
        let n = points.len();
        let near = |a: usize, b: usize| crate::geometry::distance(points[a], points[b]) <= 1.5;
        let core: Vec<bool> = (0..n).map(|a| (0..n).filter(|&b| near(a, b)).count() >= min_points).collect();
        let mut root: Vec<usize> = (0..n).collect();
        for (a, b) in (0..n * n * n).map(|i| (i / n % n, i % n)) {
            if core[a] && core[b] && near(a, b) {
                root[a] = root[a].min(root[b]);
            }
        }
        let clusters = dbscan(&neighbourhoods(&points, 1.5), min_points);
        let label = |a: usize| clusters.iter().position(|members| members.contains(&(a as u32)));
        for a in 0..n {
            proptest::prop_assert_eq!(label(a).is_some(), (0..n).any(|b| core[b] && near(a, b)));
            for b in (0..n).filter(|&b| core[a] && core[b]) {
                proptest::prop_assert_eq!(label(a) == label(b), root[a] == root[b]);
            }
        }
    }
}
