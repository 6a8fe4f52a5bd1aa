//! From a scene's windows to votes for poses.
//!
//! A band of one level goes through selection, description, the kd-tree and the probes in one
//! piece, while its pixels are in the cache.

use std::cell::Cell;
use std::ops::Range;

use rayon::prelude::*;

use super::Search;
use super::trace::named;
use super::vote::{OF_WINDOW, SLACK, Votes};
use crate::base::error::Result;
use crate::base::simd::*;
use crate::base::threads::with_scratch;
use crate::geometry::{Transform, distance};
use crate::kdtree::budgeted::{Budget, Match};
use crate::kdtree::bytes::Descriptor;
use crate::pose::Hypothesis;
use crate::windows::descriptor::{describe, without_colour};
use crate::windows::index::Trees;
use crate::windows::probes::Probed;
use crate::windows::selection::{Selector, Window};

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
/// The log odds given to a pose from another cue.
const PROPOSAL_ODDS: f32 = -1.0;

#[derive(Default)]
struct Scratch {
    selector: Selector,
    windows: Vec<Window>,
    descriptors: Vec<Descriptor>,
    matches: Vec<Match>,
}

#[derive(Default)]
struct Yield {
    votes: Votes,
    windows: usize,
    /// For a trace.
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
            .flat_map(|band| &band.votes.measured)
            .map(|(vote, measures)| (vote, [&measures[..]]));
        self.trace.record("matches", rows, || named(&[Probed::NAMES, &OF_WINDOW].concat()));
        let votes: Vec<_> = yields.iter().flat_map(|band| &band.votes.passed).copied().collect();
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
        selector.survey(
            simd,
            &pyramid.levels[level],
            rows,
            self.cell(level),
            self.scene.noise(level),
        );
        windows.extend(selector.windows());
        if !self.focus.is_empty() {
            windows.retain(|window| {
                self.focus.iter().any(|&(centre, radius)| {
                    distance(scene_from_level.apply(window.at), centre) < radius
                })
            });
        }
        describe(simd, &pyramid.levels[level], windows, descriptors);
        result.windows = windows.len();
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
            self.vote(simd, level, windows, &tree.items, matches, &mut result.votes);
        }
        result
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
