//! Spatial coherency: a set stays if enough of the sets on a ring around it agree (section 4.3).
//!
//! The thesis calls its distance L1, but counts 16 places at a radius of 2. That is a square, so
//! distances here are the greater of the two coordinates' differences.

use rayon::prelude::*;
use serde::Deserialize;

use super::claim::{Claim, SLACK, Set, Tolerance, scene_from_offset};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::simd::*;
use crate::base::threads::Control;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Test {
    /// Two sets lie about as far apart in the view as the ring's radius (4.15).
    Distance,
    /// The step between them in the view, turned by the angle, is about their step in the scene.
    Rigid,
}

pub struct Ring {
    pub radius: i32,
    pub min_places: usize,
    pub agreement: f64,
    pub test: Test,
    pub within: Tolerance,
}

/// Sixteen sets of a ring, a field to an array.
#[derive(Clone, Copy)]
struct Lanes {
    group: [i32; LANES],
    /// Azimuth, elevation, angle, size, the offset in the view, and the step in the scene.
    fields: [[f32; LANES]; 8],
}

impl Ring {
    pub fn filter(&self, map: &[Set], control: &Control) -> Result<Vec<Set>> {
        let places = memory::collect(map.chunk_by(|a, b| a.place == b.place));
        let filter = |part: &[&[Set]]| {
            let (mut around, mut kept) = (Vec::new(), Vec::new());
            for here in part {
                let (count, occupied) = self.gather(&places, here[0].place, &mut around);
                let needed = (self.agreement * count as f64).ceil() as usize;
                for set in here.iter().filter(|_| occupied >= self.min_places) {
                    control.check()?;
                    if vectorised!(simd => self.enough_agree(simd, &set.claim, &around, needed)) {
                        memory::push(&mut kept, *set);
                    }
                }
            }
            Ok(kept)
        };
        Ok(memory::concat(&places.par_chunks(256).map(filter).collect::<Result<Vec<_>>>()?))
    }

    /// Copies the sets on the ring into `around`. Returns their number, and that of their places.
    fn gather(
        &self,
        places: &[&[Set]],
        [x, y]: [i32; 2],
        around: &mut Vec<Lanes>,
    ) -> (usize, usize) {
        around.clear();
        let (mut count, mut occupied) = (0, 0);
        for row in y - self.radius..=y + self.radius {
            let key = |sets: &&[Set]| (sets[0].place[1], sets[0].place[0]);
            let first = places.partition_point(|sets| key(sets) < (row, x - self.radius));
            for sets in
                places[first..].iter().take_while(|sets| key(sets) <= (row, x + self.radius))
            {
                let step = [sets[0].place[0] - x, row - y];
                if step[0].abs().max(step[1].abs()) < self.radius {
                    continue;
                }
                occupied += 1;
                around.resize(
                    (count + sets.len()).div_ceil(LANES),
                    Lanes { group: [-1; _], fields: [[0.0; _]; _] },
                );
                for Set { claim: c, .. } in *sets {
                    let (lanes, lane) = (&mut around[count / LANES], count % LANES);
                    lanes.group[lane] = c.group as i32;
                    let values = [
                        c.azimuth,
                        c.elevation,
                        c.angle,
                        c.size,
                        c.offset[0],
                        c.offset[1],
                        step[0] as f32,
                        step[1] as f32,
                    ];
                    (0..values.len()).for_each(|field| lanes.fields[field][lane] = values[field]);
                    count += 1;
                }
            }
        }
        (count, occupied)
    }

    /// Equations 4.12 to 4.16. It stops as soon as the count is decided.
    #[simd]
    fn enough_agree<S: Simd>(
        &self,
        simd: S,
        claim: &Claim,
        around: &[Lanes],
        needed: usize,
    ) -> bool {
        let (within, mut agreeing, mut left) = (&self.within, 0, around.len() * LANES);
        let turn = match self.test {
            Test::Distance => None,
            Test::Rigid => Some(scene_from_offset(claim.angle, claim.size)),
        };
        for Lanes { group, fields: [azimuth, elevation, angle, size, u, v, x, y] } in around {
            if agreeing >= needed || agreeing + left < needed {
                break;
            }
            let (u, v) = (less(simd, u, claim.offset[0]), less(simd, v, claim.offset[1]));
            let error = if let Some([to_x, to_y]) = turn {
                let x = u * to_x[0] + v * to_x[1] - F::load_array(simd, *x);
                let y = u * to_y[0] + v * to_y[1] - F::load_array(simd, *y);
                (x * x + y * y).sqrt()
            } else {
                (u.abs().max(v.abs()) * claim.size - self.radius as f32).abs()
            };
            let agree = i32x16::load_array(simd, *group).simd_eq(claim.group as i32)
                & error.simd_le(within.position + SLACK)
                & shortest(less(simd, azimuth, claim.azimuth)).simd_le(within.azimuth + SLACK)
                & less(simd, elevation, claim.elevation).abs().simd_le(within.azimuth + SLACK)
                & shortest(less(simd, angle, claim.angle)).simd_le(within.angle + SLACK)
                & less(simd, size, claim.size).abs().simd_le(within.size + SLACK);
            (agreeing, left) = (agreeing + agree.to_bitmask().count_ones() as usize, left - LANES);
        }
        agreeing >= needed
    }
}

#[inline(always)]
fn less<S: Simd>(simd: S, values: &[f32; LANES], own: f32) -> F<S> {
    F::load_array(simd, *values) - own
}

/// The length of the shorter way round, for a difference of at most a turn.
#[inline(always)]
fn shortest<S: Simd>(degrees: F<S>) -> F<S> {
    degrees.abs().min(-degrees.abs() + 360.0)
}
