//! What the good parts of a view have in common, and how far a part deviates from that.
//!
//! A part is measured twice: pixel by pixel against the good part that is most like it
//! ([`Excess`]), and texture by texture against all the good parts of its variant ([`novelty`]). The
//! first finds a changed digit, and the second a scratch on a face that never looks the same twice.

use rayon::prelude::*;

use super::excess::{self, Excess, Subject};
use super::flow::Flow;
use super::frame::Frame;
use super::grid::{dilated, maxima};
use super::novelty::{self, novelty};
use super::sample::Sample;
use super::texture::{self, Coarse, Texture};
use super::tolerance::{Even, Sparse, Tolerance, mean_around};
use crate::base::error::Result;
use crate::base::simd::*;
use crate::base::statistics::quantile;
use crate::base::threads::Control;
use crate::geometry::Transform;
use crate::image::{Image, Plane};

/// A part is compared with at most this many good ones.
const MAX_PEERS: usize = 24;
/// A good part's peers are sought among at most this many others, which keeps the time linear in the
/// number of good parts.
const MAX_COMPARED: usize = 512;
/// Cells over which a mark's novelty is smeared.
const SMEAR: usize = 3;

parameters! {
    Parameters {
        texture: texture::Parameters = Default::default(),
        novelty: novelty::Parameters = Default::default(),
        excess: excess::Parameters = Default::default(),
        /// The standard deviation, in cells, of the window over which novelty is averaged.
        smoothing: f32 = 1.0,
        /// What so many good parts all have, and a part lacks, counts this much beside what is new on it.
        lacking: (usize, f32) = (3, 0.5),
        of_novelty: Even = Default::default(),
        of_excess: Sparse = Default::default(),
        /// Two good parts are of one variant if their colours are within so many times the usual
        /// distance between neighbours. That reach is kept within these levels.
        variant: f32 = 3.0,
        reach: [f32; 2] = [6.0, 30.0],
    }
}

struct Good {
    coarse: Coarse,
    texture: Texture,
}

pub struct Norm {
    good: Vec<Good>,
    /// For each good part, those of its variant, nearest first. It is one of them.
    variants: Vec<Vec<usize>>,
    /// 1 for the cells of the part and of the band around it.
    inspected: Plane,
    novelty: Plane,
    excess: Plane,
    /// The reciprocal of `excess`, on the frame's grid.
    per_excess: Plane,
    /// For each good part, whether it is far from all the others.
    pub outliers: Vec<bool>,
}

/// How far a part deviates at each pixel of the frame, where 1 is the limit.
pub struct Deviation {
    pub heat: Plane,
    pub flow: Flow,
    /// The good part that its pixels were compared with.
    pub nearest: usize,
}

impl Norm {
    /// The first of the `samples` is the reference.
    pub fn new(
        frame: &Frame,
        samples: &[Sample],
        parameters: &Parameters,
        control: &Control,
    ) -> Result<Self> {
        let around = &frame.around(&[]);
        let good = samples.par_iter().map(|sample| {
            control.check()?;
            Ok(vectorised!(simd => {
                let coarse = Coarse::new(simd, frame, around, &sample.picture(), &parameters.texture);
                Good { texture: coarse.texture(simd, frame, None), coarse }
            }))
        });
        let good: Vec<Good> = good.collect::<Result<_>>()?;
        let inspected = frame.occupied.mapped(|at, occupied| occupied.max(around.band.values[at]));
        let variants = variants(frame, &good, parameters, control)?;
        let [novelty, excess, per_excess] = Default::default();
        let outliers =
            Vec::from_iter(variants.iter().map(|variant| variant.len() == 1 && good.len() > 1));
        let mut norm = Self { good, variants, inspected, novelty, excess, per_excess, outliers };

        // A cut-out reference has lost its shadow, so it stands for a part only if few others can.
        let first = usize::from(frame.is_masked && samples.len() > 4);
        let measured =
            Vec::from_iter((first..samples.len()).filter(|&part| norm.variants[part].len() > 1));
        let measures = measured.par_iter().map(|&part| {
            control.check()?;
            let (picture, coarse) = (samples[part].picture(), &norm.good[part].coarse);
            let subject = Subject {
                image: &Image::from_planes(picture.each_ref()),
                image_from_grid: Transform::resize(1.0),
                luma: &picture[0],
                scale: samples[part].header.scale,
                coarse,
                around,
                in_colour: !frame.is_monochrome,
            };
            let (novelty, excess, _) =
                norm.measure(frame, samples, &subject, Some(part), parameters);
            Ok([
                novelty,
                vectorised!(simd => maxima(simd, &excess.levels, frame.cell, frame.cells())),
            ])
        });
        let measures: Vec<[Plane; 2]> = measures.collect::<Result<_>>()?;
        let of_kind = |kind: usize| Vec::from_iter(measures.iter().map(|pair| &pair[kind]));
        let tolerances = [
            parameters.of_novelty.tolerance(&of_kind(0), &norm.inspected),
            parameters.of_excess.tolerance(&of_kind(1), &norm.inspected),
        ];
        let [novelty, excess] = tolerances.map(|Tolerance { cells, outliers }| {
            measured.iter().zip(outliers).for_each(|(&part, is_far)| norm.outliers[part] |= is_far);
            cells
        });
        let per_excess = frame.spread(&excess.mapped(|_, allowed| allowed.max(1e-3).recip()));
        Ok(Self { novelty, excess, per_excess, ..norm })
    }

    /// A part's novelty in each cell, and its excess over the nearest good part, which is not the one `left_out`.
    fn measure(
        &self,
        frame: &Frame,
        samples: &[Sample],
        part: &Subject,
        left_out: Option<usize>,
        parameters: &Parameters,
    ) -> (Plane, Excess, usize) {
        let is_other = |other: &usize| Some(*other) != left_out;
        let least = |pairs: &mut dyn Iterator<Item = (f32, usize)>| {
            pairs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, other)| other)
        };
        let by_colour = |other: usize| {
            (part.coarse.distance(&self.good[other].coarse, frame, part.in_colour), other)
        };
        let known = left_out.and_then(|own| self.variants[own].iter().copied().find(is_other));
        let closest = known.unwrap_or_else(|| least(&mut (0..self.good.len()).map(by_colour)));
        let peers =
            Vec::from_iter(self.variants[closest].iter().copied().filter(is_other).take(MAX_PEERS));
        let light = parameters.texture.relight.then_some(&self.good[closest].coarse);
        let texture = vectorised!(simd => part.coarse.texture(simd, frame, light));
        let by_texture = |&other: &usize| {
            (vectorised!(simd => texture.mismatch(simd, &self.good[other].texture)), other)
        };
        let nearest = least(&mut peers.iter().map(by_texture));
        let (excess, novelty) = rayon::join(
            || {
                Excess::new(
                    frame,
                    part,
                    (&samples[nearest], &self.good[nearest].coarse),
                    &parameters.excess,
                )
            },
            || {
                let peers = Vec::from_iter(peers.iter().map(|&other| &self.good[other].texture));
                let between = |own: &Texture, others: &[&Texture]| {
                    novelty(own, others, &self.inspected, part.in_colour, &parameters.novelty)
                };
                let mut distances = between(&texture, &peers);
                // A blank where a mark should be has its like close by, but the mark has none on the part.
                let lacking =
                    peers.iter().take(parameters.lacking.0).map(|good| between(good, &[&texture]));
                if let Some(lacking) = lacking
                    .reduce(|least, other| least.mapped(|at, least| least.min(other.values[at])))
                {
                    distances = distances
                        .mapped(|at, new| new.max(parameters.lacking.1 * lacking.values[at]));
                }
                mean_around(&distances, &self.inspected, parameters.smoothing)
                    .mapped(|at, mean| mean * self.inspected.values[at])
            },
        );
        (novelty, excess, nearest)
    }

    /// With the limit at `tolerance` times its usual level.
    #[simd]
    pub fn deviation<S: Simd>(
        &self,
        simd: S,
        frame: &Frame,
        samples: &[Sample],
        part: &Subject,
        tolerance: f32,
        parameters: &Parameters,
    ) -> Deviation {
        let (novelty, Excess { levels: mut heat, flow }, nearest) =
            self.measure(frame, samples, part, None, parameters);
        let count = heat.stride * heat.height;
        for at in (0..count).step_by(LANES) {
            store(
                load(simd, &heat.values, at)
                    * load(simd, &self.per_excess.values, at)
                    * tolerance.recip(),
                &mut heat.values,
                at,
            );
        }
        // Where good parts are copies of each other, the pixels say more exactly where a mark is.
        let marked = maxima(simd, &heat, frame.cell, frame.cells());
        let is_steady = |at: usize| self.excess.values[at] < 1.5 * parameters.of_excess.floor;
        let marked =
            dilated(&marked.mapped(|at, worst| f32::from(worst > 1.0 && is_steady(at))), SMEAR);
        let of_texture = novelty.mapped(|at, distance| {
            (1.0 - marked.values[at]) * distance / (tolerance * self.novelty.values[at]).max(1e-6)
        });
        let of_texture = frame.spread(&of_texture);
        for at in (0..count).step_by(LANES) {
            store(
                load(simd, &heat.values, at).max(load(simd, &of_texture.values, at)),
                &mut heat.values,
                at,
            );
        }
        (0..heat.height).for_each(|y| heat.row_mut(y)[frame.size()[0]..].fill(0.0));
        Deviation { heat, flow, nearest }
    }
}

/// For each good part, those whose colours are near enough to be of its variant, nearest first.
fn variants(
    frame: &Frame,
    good: &[Good],
    parameters: &Parameters,
    control: &Control,
) -> Result<Vec<Vec<usize>>> {
    let distance =
        |a: usize, b: usize| good[a].coarse.distance(&good[b].coarse, frame, !frame.is_monochrome);
    // Parts that are near each other are about as far from the reference.
    let from_reference = Vec::from_iter((0..good.len()).map(|part| distance(0, part)));
    let mut order = Vec::from_iter(0..good.len());
    order.sort_by(|&a, &b| from_reference[a].total_cmp(&from_reference[b]));
    let sorted = (0..good.len()).into_par_iter().map(|part| {
        control.check()?;
        let rank = order.partition_point(|&other| {
            (from_reference[other], other) < (from_reference[part], part)
        });
        let first =
            rank.saturating_sub(MAX_COMPARED / 2).min(good.len().saturating_sub(MAX_COMPARED));
        let compared = order[first..].iter().take(MAX_COMPARED);
        let mut others = Vec::from_iter(compared.map(|&other| (distance(part, other), other)));
        others.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        others.truncate(MAX_PEERS + 1);
        Ok(others)
    });
    let sorted: Vec<Vec<(f32, usize)>> = sorted.collect::<Result<_>>()?;
    let usual = quantile(sorted.iter().filter_map(|others| Some(others.get(1)?.0)), 0.4);
    let reach = (parameters.variant * usual).clamp(parameters.reach[0], parameters.reach[1]);
    // A chain of near parts is one variant, however far apart its ends are: the light may turn with the part.
    let mut roots = Vec::from_iter(0..good.len());
    for (part, others) in sorted.iter().enumerate() {
        for &(_, other) in others.iter().filter(|other| other.0 <= reach) {
            let (old, new) = (roots[other], roots[part]);
            if old != new {
                roots.iter_mut().filter(|root| **root == old).for_each(|root| *root = new);
            }
        }
    }
    let within = |(part, others): (usize, &Vec<(f32, usize)>)| {
        Vec::from_iter(
            others.iter().map(|other| other.1).filter(|&other| roots[other] == roots[part]),
        )
    };
    Ok(sorted.iter().enumerate().map(within).collect())
}
