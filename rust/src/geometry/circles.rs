//! Which of many circles meet, in time that grows with their number and not with its square.

use rustc_hash::FxHashMap;

use super::{Point, distance, floor};
use crate::base::statistics::median;

/// For each centre and radius: the others that it meets, in their order.
pub fn touching(circles: &[(Point, f32)]) -> Vec<Vec<u32>> {
    // Each is listed in the cells that it covers. The largest circle bounds how many those can be.
    let largest = circles.iter().map(|&(_, radius)| radius).fold(0.0, f32::max);
    let side =
        (2.0 * median(circles.iter().map(|&(_, radius)| radius))).max(largest / 32.0).max(1.0);
    let (mut cells, mut touching) =
        (FxHashMap::<_, Vec<u32>>::default(), vec![Vec::new(); circles.len()]);
    for (index, &(centre, radius)) in circles.iter().enumerate() {
        let [columns, rows] =
            centre.map(|at| floor((at - radius) / side)..=floor((at + radius) / side));
        let mut met: Vec<u32> = Vec::new();
        for cell in columns.flat_map(|x| rows.clone().map(move |y| [x, y])) {
            let listed = cells.entry(cell).or_default();
            met.extend(listed.iter().filter(|&&other| {
                distance(centre, circles[other as usize].0) < radius + circles[other as usize].1
            }));
            listed.push(index as u32);
        }
        met.sort_unstable();
        met.dedup();
        met.iter().for_each(|&other| touching[other as usize].push(index as u32));
        touching[index] = met;
    }
    touching
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn circles_touch_as_a_scan_says(circles in proptest::collection::vec(([-90f32..90.0, -90f32..90.0], 0.5f32..60.0), 0..40)) {
        for (index, met) in touching(&circles).into_iter().enumerate() {
            let (centre, radius) = circles[index];
            let meets = |&other: &usize| other != index && distance(centre, circles[other].0) < radius + circles[other].1;
            proptest::prop_assert!(met.into_iter().map(|other| other as usize).eq((0..circles.len()).filter(meets)));
        }
    }
}
