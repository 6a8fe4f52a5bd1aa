//! How well a template's edges are met, sector by sector.
//!
//! Each edge point counts by its weight times [`crate::align::edges::Found::met`], which is its squared
//! likeness to the scene's edge, falling with their distance. A share is `(met + 0.3) / (count + 1.5)`.

use super::null_hypothesis::Directions;
use super::sectors::{self, SECTORS};
use crate::align::edges::Aligner;
use crate::base::simd::*;
use crate::geometry::{Point, Transform};

/// The agreement from which an edge point supports its hypothesis.
const CLEARLY_MET: f32 = 0.4;

/// Sums of weights, and of weights times agreement.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub inner: f32,
    pub inner_met: f32,
    /// Met by a like edge anywhere in reach, as on a solid object seen from a little aside.
    pub inner_near: f32,
    pub outline: f32,
    pub outline_met: f32,
    pub outline_near: f32,
    /// Of the outline's edges that were met, in levels per pixel.
    pub outline_strength: f32,
    /// Of all the edges that were clearly met.
    pub clear: f32,
}

impl Tally {
    pub fn sum<'a>(tallies: impl Iterator<Item = &'a Self>) -> Self {
        tallies.fold(Self::default(), |a, b| Self {
            inner: a.inner + b.inner,
            inner_met: a.inner_met + b.inner_met,
            inner_near: a.inner_near + b.inner_near,
            outline: a.outline + b.outline,
            outline_met: a.outline_met + b.outline_met,
            outline_near: a.outline_near + b.outline_near,
            outline_strength: a.outline_strength + b.outline_strength,
            clear: a.clear + b.clear,
        })
    }

    /// Shares are drawn toward what chance gives, the more the fewer the edges.
    pub fn shares(&self) -> [f32; 4] {
        let share = |met: f32, count: f32| (met + 0.3) / (count + 1.5);
        [
            share(self.inner_met, self.inner),
            share(self.inner_near, self.inner),
            share(self.outline_met, self.outline),
            share(self.outline_near, self.outline),
        ]
    }

    pub fn met(&self) -> f32 {
        (self.inner_met + self.outline_met + 0.1) / (self.inner + self.outline + 0.5)
    }
}

/// Also appends to `met` the edge points, in units, that were clearly met.
#[simd]
pub fn tally<S: Simd>(
    simd: S,
    aligner: &Aligner,
    pose: &Transform,
    extent: [f32; 2],
    mut met: Option<&mut Vec<Point>>,
) -> ([Tally; SECTORS], Directions) {
    let mut directions = [[splat(simd, 0.0); 3]; 2];
    let mut sums = [[splat(simd, 0.0); 8]; SECTORS];
    for block in 0..aligner.blocks() {
        let found = aligner.find(simd, pose, block);
        let (edges, exact, near) = (found.edges, found.met(0.5), found.met(2.0));
        let (inner, outline) = (edges.inner * found.seen, edges.outline * found.seen);
        let values = [
            inner,
            inner * exact,
            inner * near,
            outline,
            outline * exact,
            outline * near,
            outline * near * found.strength,
            (inner + outline) * ones(near.simd_gt(CLEARLY_MET)),
        ];
        sectors::add(&mut sums, sectors::sector(edges.x, edges.y, extent), values);
        let [nx, ny] = edges.normal;
        for (sums, weight) in
            directions.iter_mut().zip([inner + outline, (inner + outline) * found.met(1.0)])
        {
            *sums = [
                sums[0] + weight,
                (nx * nx - ny * ny).mul_add(weight, sums[1]),
                (nx * (ny + ny)).mul_add(weight, sums[2]),
            ];
        }
        if let Some(met) = met.as_deref_mut() {
            let clear = ((inner + outline) * near).simd_gt(CLEARLY_MET);
            met.extend(lanes_of(clear).map(|lane| [edges.x[lane], edges.y[lane]]));
        }
    }
    let mut tallies = [Tally::default(); SECTORS];
    for (tally, sums) in tallies.iter_mut().zip(&sums) {
        let [
            inner,
            inner_met,
            inner_near,
            outline,
            outline_met,
            outline_near,
            outline_strength,
            clear,
        ] = totals(sums);
        *tally = Tally {
            inner,
            inner_met,
            inner_near,
            outline,
            outline_met,
            outline_near,
            outline_strength,
            clear,
        };
    }
    (tallies, [totals(&directions[0]), totals(&directions[1])])
}

features! {
    /// A first look at the edges, after a coarse alignment.
    Outlined {
        inner_met,
        inner_near,
        outline_met,
        outline_near,
        /// The same, in the better half of the sectors.
        best_inner,
        best_outline,
        inner_count,
        outline_count,
        log_votes,
        anisotropy,
    }
}

impl Outlined {
    pub fn new(mut tallies: [Tally; SECTORS], pose: &Transform, votes: u32) -> Self {
        tallies.sort_unstable_by(|a, b| b.met().total_cmp(&a.met()));
        let (all, best) =
            (Tally::sum(tallies.iter()), Tally::sum(tallies[..SECTORS / 2].iter()).shares());
        let [inner_met, inner_near, outline_met, outline_near] = all.shares();
        Self {
            inner_met,
            inner_near,
            outline_met,
            outline_near,
            best_inner: best[0],
            best_outline: best[2],
            inner_count: all.inner.sqrt(),
            outline_count: all.outline.sqrt(),
            log_votes: (votes as f32).min(16.0).ln(),
            anisotropy: pose.foreshortening(),
        }
    }
}
