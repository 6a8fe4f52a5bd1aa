//! From a scene's windows to votes for poses.
//!
//! A band of one level goes through selection, description, the kd-tree and the probes in one
//! piece, while its pixels are in the cache.

use std::cell::Cell;
use std::ops::Range;

use rayon::prelude::*;

use super::Search;
use super::index::Trees;
use super::learn::Origin;
use super::trace::named;
use crate::coherency::probes::Probed;
use crate::descriptor::joint::{describe, without_colour};
use crate::error::Result;
use crate::geometry::{Transform, distance};
use crate::judge::JUDGES;
use crate::kdtree::budgeted::{Budget, Match};
use crate::kdtree::bytes::Descriptor;
use crate::picture::Image;
use crate::pose::Hypothesis;
use crate::simd::*;
use crate::threads::with_scratch;
use crate::windows::ridge::{Selector, Window};

const CELLS_PER_BAND: usize = 8;
/// At a generosity of 1: the side of a cell, which matters most for small, half-hidden objects; the
/// leaves searched and the neighbours taken for each window; and the matches probed per window.
const CELL: f32 = 6.4;
const LEAVES: f32 = 2.0;
const NEIGHBOURS: f32 = 2.0;
const PROBED_PER_WINDOW: f32 = 0.78;
/// Levels with from so many to so many pixels have a generosity of 1. It changes with this power of
/// the size beyond them, within these bounds.
const USUAL_LEVELS: [f32; 2] = [130_000.0, 400_000.0];
const GENEROSITY_POWER: f32 = 0.38;
const GENEROSITY: [f32; 2] = [0.7, 3.0];
/// The log odds that a match needs after the probes of colours, and after those of edges.
const LEAST_GLANCED: f32 = -7.0;
const LEAST_PROBED: f32 = -5.7;
/// Probes read a level a little coarser than the template, since the pose is still rough.
const PROBE_BLUR: f32 = 1.15;
/// How far a vote's scale and angle may lie outside the ranges asked for: alignment will move it.
const SLACK: f32 = 0.2;
/// The log odds given to a pose from another cue.
const PROPOSAL_ODDS: f32 = -1.0;

/// What the judge of a match reads beside the probes' measures.
const OF_WINDOW: [&str; 3] = ["on_outline", "slant", "rank"];
const MEASURES: usize = Probed::NAMES.len() + OF_WINDOW.len();

#[derive(Default)]
struct Scratch {
    selector: Selector,
    windows: Vec<Window>,
    descriptors: Vec<Descriptor>,
    matches: Vec<Match>,
}

#[derive(Default)]
struct Yield {
    votes: Vec<Hypothesis>,
    windows: usize,
    /// Log odds by which the band's thresholds are lowered.
    leniency: f32,
    /// For a trace: every match with its measures, and a row for each window.
    matches: Vec<(Hypothesis, [f32; MEASURES])>,
    window_rows: Vec<f32>,
}

impl Search<'_> {
    /// The votes, and the number of windows that they came from.
    pub(super) fn propose(&self) -> Result<(Vec<Hypothesis>, usize)> {
        let mut bands = Vec::new();
        for (level, image) in self
            .scene
            .pyramid
            .levels
            .iter()
            .enumerate()
            .filter(|&(level, _)| self.query.levels[level].1)
        {
            let rows = self.cell(level) * CELLS_PER_BAND;
            bands.extend(
                (0..image.height())
                    .step_by(rows)
                    .map(|top| (level, top..(top + rows).min(image.height()))),
            );
        }
        bands.retain(|(level, rows): &(usize, Range<usize>)| {
            let [top, bottom] =
                [rows.start, rows.end].map(|row| row as f32 * self.scene.pyramid.shrinks[*level]);
            self.focus.is_empty()
                || self
                    .focus
                    .iter()
                    .any(|&([_, y], radius)| top < y + radius && bottom > y - radius)
        });
        if bands.is_empty() {
            return Ok((Vec::new(), 0));
        }
        let trees = self.index.trees(
            self.gallery,
            self.scene.in_colour,
            self.query.objects.as_deref(),
            self.control,
        )?;
        thread_local!(static SCRATCH: Cell<Scratch> = Cell::default());
        let yields = bands.into_par_iter().with_max_len(1).map(|(level, rows)| {
            self.control.check()?;
            Ok(with_scratch(
                &SCRATCH,
                |scratch| vectorised!(simd => self.band(simd, scratch, &trees, level, rows)),
            ))
        });
        let yields = yields.collect::<Result<Vec<Yield>>>()?;
        let window_rows = yields.iter().flat_map(|band| &band.window_rows).copied().collect();
        self.trace.table("windows", named(&["x", "y", "angle", "size", "score"]), window_rows);
        let rows = yields
            .iter()
            .flat_map(|band| &band.matches)
            .map(|(vote, measures)| (vote, [&measures[..]]));
        self.trace.record("matches", rows, || named(&[Probed::NAMES, &OF_WINDOW].concat()));
        let votes: Vec<_> = yields.iter().flat_map(|band| &band.votes).copied().collect();
        self.trace.list("votes", &votes);
        Ok((votes, yields.iter().map(|band| band.windows).sum()))
    }

    pub(super) fn outside_proposals(&self) -> impl Iterator<Item = Hypothesis> {
        let hypotheses = self.query.proposals.iter().map(|&(row, scene_from_view)| {
            let view = self.gallery.view(row);
            let pose = scene_from_view * view.look.shape.view_from_units();
            Hypothesis {
                view: row,
                object: view.object,
                pose: Transform(pose.0 / pose.0.m33),
                score: PROPOSAL_ODDS,
                votes: 1,
            }
        });
        let is_sane = |pose: &Transform| {
            (1e-2..1e4).contains(&pose.scale()) && crate::geometry::length(pose.centre()) < 1e7
        };
        hypotheses.filter(move |h| {
            is_sane(&h.pose)
                && self.query.wants(h.object)
                && self.query.admits(self.gallery, h.view, &h.pose, SLACK)
        })
    }

    /// How much is spent on each pixel of a level, where 1 suits the usual ones. Small levels,
    /// which hold the large objects, can afford more.
    fn generosity(&self, level: usize) -> f32 {
        let image = &self.scene.pyramid.levels[level];
        let pixels = (image.width() * image.height()) as f32;
        let smallness = pixels.clamp(USUAL_LEVELS[0], USUAL_LEVELS[1]) / pixels;
        self.effort * smallness.powf(GENEROSITY_POWER).clamp(GENEROSITY[0], GENEROSITY[1])
    }

    /// The side of the squares that each give one window.
    fn cell(&self, level: usize) -> usize {
        ((CELL / self.generosity(level).sqrt()).round() as usize).clamp(3, 16)
    }

    #[simd]
    fn band<S: Simd>(
        &self,
        simd: S,
        scratch: &mut Scratch,
        trees: &Trees,
        level: usize,
        rows: Range<usize>,
    ) -> Yield {
        let Scratch { selector, windows, descriptors, matches } = scratch;
        let (pyramid, mut result) = (&self.scene.pyramid, Yield::default());
        let scene_from_level = Transform::resize(pyramid.shrinks[level]);
        windows.clear();
        descriptors.clear();
        selector.select(
            simd,
            &pyramid.levels[level],
            rows,
            self.cell(level),
            self.scene.noise(level),
            windows,
        );
        if !self.focus.is_empty() {
            windows.retain(|window| {
                self.focus.iter().any(|&(centre, radius)| {
                    distance(scene_from_level.apply(window.at), centre) < radius
                })
            });
        }
        describe(simd, &pyramid.levels[level], windows, descriptors);
        result.windows = windows.len();
        result.leniency = self.effort.ln() + self.prior_at(pyramid.shrinks[level]).max(-1.5);
        for window in windows.iter().filter(|_| self.trace.is_on()) {
            let ([x, y], [cos, sin]) = (scene_from_level.apply(window.at), window.direction);
            result.window_rows.extend([
                x,
                y,
                -sin.atan2(cos).to_degrees(),
                10.0 * pyramid.shrinks[level],
                window.slope,
            ]);
        }
        let generosity = self.generosity(level);
        let leaves = (LEAVES * generosity).round() as usize;
        let budget = Budget {
            leaves: leaves.max(1),
            neighbours: (NEIGHBOURS * generosity.sqrt()).round() as usize,
        };
        for (kind, tree) in trees.iter().enumerate().filter(|(_, tree)| !tree.is_empty()) {
            if kind == 1 {
                descriptors
                    .iter_mut()
                    .for_each(|descriptor| *descriptor = without_colour(*descriptor));
            }
            matches.clear();
            tree.search(simd, descriptors, budget, matches);
            keep_nearest(matches, (PROBED_PER_WINDOW * generosity * windows.len() as f32) as usize);
            let mut rank = 0;
            for (at, found) in matches.iter().enumerate() {
                if let Some(ahead) = matches.get(at + 8) {
                    prefetch(std::slice::from_ref(&tree.items[ahead.item as usize]));
                }
                if let Some(ahead) = matches.get(at + 3) {
                    prefetch(std::slice::from_ref(
                        &self.index.probes[tree.items[ahead.item as usize].view as usize],
                    ));
                }
                rank = if at > 0 && matches[at - 1].query == found.query { rank + 1 } else { 0 };
                let origin = &tree.items[found.item as usize];
                let pose = scene_from_level * origin.pose(&windows[found.query as usize]);
                self.vote(
                    simd,
                    origin,
                    pose,
                    (found.distance as f32).sqrt() / 50.0,
                    rank,
                    &mut result,
                );
            }
        }
        result
    }

    #[inline(always)]
    fn vote<S: Simd>(
        &self,
        simd: S,
        origin: &Origin,
        pose: Transform,
        distance: f32,
        rank: u8,
        result: &mut Yield,
    ) {
        let probes = &self.index.probes[origin.view as usize];
        if !self.query.wants(probes.object)
            || !self.query.admits(self.gallery, origin.view, &pose, SLACK)
        {
            return;
        }
        let (level, level_from_units) = self.probe_level(origin.view, &pose);
        let glanced = Probed {
            distance,
            ..probes.test_colours(simd, level, &level_from_units, origin.at(), self.scene.in_colour)
        };
        let promising =
            JUDGES.glanced.log_odds(simd, glanced.row()) >= LEAST_GLANCED - result.leniency;
        if !promising && !self.trace.is_on() {
            return;
        }
        let probed = probes.test_edges(simd, level, &level_from_units, origin.at(), glanced);
        let window = [origin.on_outline.min(1), origin.slant.min(1), rank.min(2)].map(f32::from);
        let mut row = [0.0; MEASURES];
        row[..Probed::NAMES.len()].copy_from_slice(probed.row());
        row[Probed::NAMES.len()..].copy_from_slice(&window);
        let score = JUDGES.probed.log_odds(simd, &row);
        let vote = Hypothesis { view: origin.view, object: probes.object, pose, score, votes: 1 };
        if promising && score >= LEAST_PROBED - result.leniency {
            result.votes.push(vote);
        }
        if self.trace.is_on() {
            result.matches.push((vote, row));
        }
    }

    /// The level on which to probe a pose, and the pose there.
    #[inline(always)]
    pub(super) fn probe_level(&self, row: u32, pose: &Transform) -> (&Image, Transform) {
        let pyramid = &self.scene.pyramid;
        let level =
            pyramid.level_for(PROBE_BLUR * pose.scale() / self.index.probes[row as usize].scale);
        (&pyramid.levels[level], pyramid.level_from_picture(level) * *pose)
    }
}

/// Keeps about `count` matches, those at the least distances, in their order.
fn keep_nearest(matches: &mut Vec<Match>, count: usize) {
    if count < matches.len() {
        let mut distances: Vec<i32> = matches.iter().map(|found| found.distance).collect();
        let limit = *distances.select_nth_unstable(count).1;
        matches.retain(|found| found.distance <= limit);
    }
}
