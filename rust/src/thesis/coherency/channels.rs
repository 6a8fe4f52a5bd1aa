//! Cross-channel coherency: three candidates, one from each channel, that all agree (section 4.2).

use serde::Deserialize;

use super::claim::{Claim, SLACK, Tolerance};
use crate::base::simd::set_bits;
use crate::geometry::distance;

/// Which of a window's coherent sets go on.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Kept {
    /// For each group, the set with the least sum of its candidates' ranks.
    Nearest,
    /// A plain edge or a round object then gives dozens at one place, which outvote each other on
    /// the ring, and of which a few pass it by chance.
    All,
}

/// Equations 4.2 to 4.6.
#[inline]
fn agree(a: &Claim, b: &Claim, within: &Tolerance) -> bool {
    let turn = |a: f32, b: f32| (a - b).abs().min(360.0 - (a - b).abs());
    a.group == b.group
        && distance(a.offset, b.offset) * (a.size + b.size) / 2.0 <= within.position + SLACK
        && turn(a.azimuth, b.azimuth) <= within.azimuth + SLACK
        && (a.elevation - b.elevation).abs() <= within.azimuth + SLACK
        && turn(a.angle, b.angle) <= within.angle + SLACK
        && (a.size - b.size).abs() <= within.size + SLACK
}

/// Whether a third channel could complete any set.
pub fn any_pair(first: &[Claim], second: &[Claim], within: &Tolerance) -> bool {
    first.iter().any(|a| second.iter().any(|b| agree(a, b, within)))
}

/// Calls `keep` with the mean of each coherent set. A channel has at most 32 candidates.
pub fn coherent_sets(
    [first, second, third]: [&[Claim]; 3],
    within: &Tolerance,
    kept: Kept,
    mut keep: impl FnMut(Claim),
) {
    let partners = |a: &Claim, others: &[Claim]| {
        (0..).zip(others).fold(0u64, |bits, (i, b)| bits | u64::from(agree(a, b, within)) << i)
    };
    let mut of_second = [None; 32];
    let mut nearest: Vec<(usize, [&Claim; 3])> = Vec::new();
    for (rank, a) in first.iter().enumerate() {
        let thirds = partners(a, third);
        for b in set_bits(if thirds == 0 { 0 } else { partners(a, second) }) {
            for c in
                set_bits(thirds & *of_second[b].get_or_insert_with(|| partners(&second[b], third)))
            {
                let (ranks, set) = (rank + b + c, [a, &second[b], &third[c]]);
                match nearest.iter_mut().find(|(_, [other, ..])| other.group == a.group) {
                    _ if kept == Kept::All => keep(mean(set)),
                    Some(known) if ranks < known.0 => *known = (ranks, set),
                    Some(_) => {}
                    None => nearest.push((ranks, set)),
                }
            }
        }
    }
    nearest.into_iter().for_each(|(_, set)| keep(mean(set)));
}

/// Equations 4.7 to 4.11.
fn mean([a, b, c]: [&Claim; 3]) -> Claim {
    Claim {
        azimuth: mean_angle([a.azimuth, b.azimuth, c.azimuth]).rem_euclid(360.0),
        elevation: (a.elevation + b.elevation + c.elevation) / 3.0,
        angle: (mean_angle([a.angle, b.angle, c.angle]) + 180.0).rem_euclid(360.0) - 180.0,
        size: (a.size + b.size + c.size) / 3.0,
        offset: [0, 1].map(|axis| (a.offset[axis] + b.offset[axis] + c.offset[axis]) / 3.0),
        ..*a
    }
}

/// Measured from the first, so that three equal angles give exactly that one.
fn mean_angle([first, second, third]: [f32; 3]) -> f32 {
    let [(sin, cos), (other_sin, other_cos)] =
        [second, third].map(|angle| (angle - first).to_radians().sin_cos());
    first + (sin + other_sin).atan2(1.0 + cos + other_cos).to_degrees()
}

#[test]
fn sets_have_the_azimuths_of_section_4_2_2() {
    let channel = |claims: [(u32, f32); 3]| {
        claims.map(|(group, azimuth)| Claim { group, azimuth, ..Claim::default() })
    };
    let red = channel([(2, 10.0), (3, 90.0), (5, 0.0)]);
    let green = channel([(3, 100.0), (2, 20.0), (2, 40.0)]);
    let blue = channel([(4, 20.0), (2, 20.0), (3, 90.0)]);
    let (within, mut sets) =
        (Tolerance { position: 1.0, azimuth: 10.0, angle: 20.0, size: 8.0 }, Vec::new());
    coherent_sets([&red, &green, &blue], &within, Kept::All, |set| {
        sets.push((set.group, (10.0 * set.azimuth) as u32))
    });
    assert_eq!(sets, [(2, 166), (3, 933)]);
}
