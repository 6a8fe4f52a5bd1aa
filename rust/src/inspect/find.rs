//! Finding the parts to inspect, faulty ones too.
//!
//! The default search asks whether an instance is its view, so it may refuse a part in another colour
//! or with a large fault. Here its guesses, and those of a [`Survey`] at the sizes of the good samples,
//! are judged by the [`Pattern`] of edges alone. The default search is left out where the survey
//! explains all that the picture holds.

use rayon::prelude::*;

use super::field::strength;
use super::grid::{corners, dilated, nearest, places, size};
use super::pattern::{Fitted, Level, Pattern};
use super::sample::Sample;
use super::scan::Survey;
use super::standard::{Prepared, Standards, inspected_row};
use crate::align::is_plausible;
use crate::base::error::Result;
use crate::base::statistics::median;
use crate::base::threads::Control;
use crate::geometry::circles::touching;
use crate::geometry::step::{AFFINE, HOMOGRAPHY, SIMILARITY};
use crate::geometry::{
    Fit, Freedom, Nearness, Place, Places, Point, Transform, angle_between, distance,
};
use crate::image::Plane;
use crate::model::{Gallery, UNITS_ACROSS};
use crate::search::classifier::probability;
use crate::search::{Detection, Query, Search};
use crate::select::report::COPY;
use crate::verify::symmetry::symmetry;

/// Views without samples are surveyed if the model has at most this many.
const MAX_SURVEYED: usize = 4;
/// A view is surveyed at so many sizes at most, which differ by at least this ratio.
const MAX_SIZES: usize = 3;
const SIZE_STEP: f32 = 1.08;
/// Scene pixels per unit below which a part has too few pixels for a survey.
const MIN_RESOLUTION: f32 = 0.8;
/// Nor is a picture surveyed that holds more square units than this, which bounds the memory.
const MAX_AREA: f32 = 8e6;
/// Degrees within which two angles at one place are one.
const SAME_ANGLE: f32 = 12.0;
/// Units within which two centres are one. A thread or a comb agrees at several along its length.
const SAME_CENTRE: f32 = 4.5;
/// A place that agrees less than this share of the picture's best is not fitted.
const WEAKEST: f32 = 0.5;
/// A rough fit with this share of the best correlation at its place may still win.
const NEARLY: f32 = 0.9;

parameters! {
    Parameters {

        /// Whether the default search is left out where the survey explains the picture.
        shortcut: bool = true,
        /// The least agreement in a survey, and the least score in the default search, that is worth a fit.
        min_agreement: f32 = 0.25,
        min_guess: f32 = 0.05,
        /// A place is tried at so many angles, if they agree this nearly as well as the best one.
        angles: (usize, f32) = (4, 0.8),
        /// A part is as likely as not at this share of the good parts' correlation, or at this one if that is more.
        likely: [f32; 2] = [0.55, 0.36],
        /// The correlation that multiplies the odds by e.
        steepness: f32 = 0.03,
        /// A part is sure if its correlation lacks no more of 1 than so many times what the good parts' does, and this much.
        sure: [f32; 2] = [2.0, 0.025],
        /// Below this correlation, a part's details are not those of the pattern.
        copy: f32 = 0.88,
        /// Below this correlation, the pooled pattern has met clutter or a large fault, and has no say.
        min_pooled: f32 = 0.8,
        /// A freer pose must take this share off what the correlation lacks of 1.
        clear_gain: f32 = 0.25,
        /// Above this correlation nothing but noise is left to be fitted, and this share is enough.
        exact: (f32, f32) = (0.96, 0.08),
        /// What the default search's own choice adds to a correlation. It alone tells twins and nearly equal turns apart.
        trust: f32 = 0.04,
        /// What an upright pose adds, which keeps a round part's angle steady.
        upright: f32 = 0.01,
        /// Two finds are one if they share the first of these of the smaller; or the second, if one has less than the third of the other's correlation.
        overlap: [f32; 3] = [0.45, 0.15, 0.65],
        /// The picture is explained if what is left has no square in which this share of the pixels are edges. Dust has none.
        leftover: f32 = 0.25,
    }
}

#[derive(Clone)]
pub struct Found<'a> {
    pub row: u32,
    pub prepared: &'a Prepared,
    pub fitted: Fitted,
    pub score: f32,
    /// The score that the default search gave it, or 0.
    pub searched: f32,
    /// Whether that search found a true copy of the view here, and so knows the pose.
    is_copy: bool,
    pub look_alikes: Vec<u32>,
}

pub struct Finder<'a> {
    pub search: &'a Search<'a>,
    pub standards: &'a Standards,
    pub parameters: &'a Parameters,
    /// As [`surveys`] gives them.
    pub surveys: &'a [(u32, Vec<f32>)],
}

impl<'a> Finder<'a> {
    pub fn prepared(&self, row: u32) -> Result<&'a Prepared> {
        self.standards.of(row).prepared(&self.search.gallery.view(row).look, self.search.control)
    }

    /// The parts, best first. `default_search` runs that search with another query.
    pub fn find(
        &self,
        default_search: impl FnOnce(&Query) -> Result<Vec<Detection>>,
    ) -> Result<Vec<Found<'a>>> {
        let Search { gallery, query, .. } = *self.search;
        let mut found = Vec::new();
        for &(row, ref sizes) in self.surveys {
            for &scale in sizes {
                let survey = Survey::new(
                    self.search.scene,
                    [self.search.pixels.width, self.search.pixels.height],
                    scale,
                );
                found.extend(self.surveyed(row, &survey)?);
                found = self.without_copies(found);
                if self.explains(row, &survey, &found)? {
                    return Ok(found);
                }
            }
        }
        // An instance of an object that is not asked for must not pass for a faulty one that is.
        let min_score = query.min_score.min(self.parameters.min_guess);
        let guesses = default_search(&Query {
            min_score,
            min_similarity: 0.0,
            objects: None,
            ..query.clone()
        })?;
        let guesses =
            guesses.into_par_iter().map(|guess| self.guessed(guess)).collect::<Result<Vec<_>>>()?;
        found.extend(guesses.into_iter().filter(|found| found.score >= query.min_score));
        let mut found = self.without_copies(found);
        found.retain(|found| self.search.reports(gallery.view(found.row).object));
        found.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(found)
    }

    fn surveyed(&self, row: u32, survey: &Survey) -> Result<Vec<Found<'a>>> {
        let (Search { query, control, .. }, parameters) = (*self.search, self.parameters);
        let prepared @ Prepared { pattern, .. } = self.prepared(row)?;
        let mut peaks = survey.scan(pattern, query.angle, parameters.min_agreement, control)?;
        peaks.iter_mut().for_each(|(agreement, pose)| *agreement += self.uprightness(pose));
        peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
        // As many parts as would cover the picture twice, and a few more.
        let budget = 8 + 2 * survey.field[0].width * survey.field[0].height
            / (UNITS_ACROSS * UNITS_ACROSS) as usize;
        let (mut taken, mut starts) =
            (Places::<(f32, Transform)>::new(Nearness::RIVALS), Vec::new());
        let (mut best_of_all, mut count) = (0f32, 0);
        for (agreement, pose) in peaks {
            let place = Place::of(&pose, UNITS_ACROSS);
            let rivals = Vec::from_iter(taken.near(place).copied());
            let is_new = |&(better, other): &(f32, Transform)| {
                let is_same = angle_between(other.angle(), pose.angle()).abs() < SAME_ANGLE
                    && distance(other.centre(), pose.centre()) < SAME_CENTRE * pose.scale();
                agreement > parameters.angles.1 * better && !is_same
            };
            best_of_all = best_of_all.max(agreement);
            if rivals.len() < parameters.angles.0
                && rivals.iter().all(is_new)
                && agreement > WEAKEST * best_of_all
            {
                count += usize::from(rivals.is_empty());
                if count > budget {
                    break;
                }
                taken.insert(place, (agreement, pose));
                starts.push(pose);
            }
        }
        let rough = starts.into_par_iter().map(|pose| {
            control.check()?;
            let fitted = pattern.levels[0].fit::<SIMILARITY>(
                self.search,
                pose,
                &self.at_its_size(row, &pose),
            );
            Ok(Found {
                row,
                prepared,
                fitted,
                score: 0.0,
                searched: 0.0,
                is_copy: false,
                look_alikes: Vec::new(),
            })
        });
        let mut rough = rough.collect::<Result<Vec<_>>>()?;
        rough.retain(|found| self.score(pattern, &found.fitted) >= query.min_score.min(0.2));
        // Only those that are nearly the best at their place are worth the finer level.
        let clear = self.without_copies(rough.clone());
        let near = self.neighbours(rough.iter().chain(&clear));
        let is_beaten = |at: usize| {
            let others =
                near[at].iter().filter_map(|&other| (other as usize).checked_sub(rough.len()));
            others.map(|other| &clear[other]).any(|other| {
                NEARLY * other.fitted.correlation > rough[at].fitted.correlation
                    && self.overlap(&rough[at], other)
            })
        };
        let fine = (0..rough.len()).into_par_iter().filter(|&at| !is_beaten(at)).map(|at| {
            let found = rough[at].clone();
            control.check()?;
            let fitted = self.refined(row, pattern, found.fitted.pose, None);
            Ok(Found { fitted, score: self.score(pattern, &fitted), ..found })
        });
        let mut fine = fine.collect::<Result<Vec<_>>>()?;
        fine.retain(|found| found.score >= query.min_score && self.admits(row, &found.fitted.pose));
        Ok(fine)
    }

    fn admits(&self, row: u32, pose: &Transform) -> bool {
        /// The error of a fit, as a share of the scale and in radians.
        const SLACK: f32 = 0.03;
        let Search { gallery, query, .. } = *self.search;
        is_plausible(&gallery.view(row).look.shape, pose) && query.admits(gallery, row, pose, SLACK)
    }

    /// What the default search found, at the pose that its pattern prefers.
    fn guessed(&self, guess: Detection) -> Result<Found<'a>> {
        let Search { gallery, query, control, .. } = *self.search;
        control.check()?;
        let row = inspected_row(gallery, guess.view);
        let pose = guess.pose
            * gallery.units_from_given(guess.view)
            * gallery.units_from_given(row).inverse();
        let (prepared @ Prepared { pattern, .. }, freedom) =
            (self.prepared(row)?, query.freedom(gallery, row, &pose));
        let is_near = |size: &f32| (size / pose.scale()).ln().abs() < SIZE_STEP.ln();
        let known = self
            .surveys
            .iter()
            .filter(|survey| survey.0 == row)
            .flat_map(|survey| survey.1.iter().copied())
            .find(is_near);
        let freedom = Freedom { scale: freedom.scale.or(known), ..freedom };
        let start = freedom.impose(pose.similarity());
        let rough = || pattern.levels[0].fit::<SIMILARITY>(self.search, start, &freedom).pose;
        // The pattern's edges have no sign, so it may take a printed frame for the outline beside it.
        let is_copy = guess.similarity >= COPY;
        let mut fitted = match is_copy {
            true => pattern.levels[1].at(self.search, pose),
            false => self.refined(row, pattern, rough(), Some(pose)),
        };
        if !self.admits(row, &fitted.pose) {
            fitted = Fitted { pose, correlation: 0.0, confirmed: guess.visible };
        }
        let score = self.score(pattern, &fitted).max(guess.score);
        Ok(Found {
            row,
            prepared,
            fitted,
            score,
            searched: guess.score,
            is_copy,
            look_alikes: guess.look_alikes,
        })
    }

    /// What a fit may change of a pose if it keeps its scale.
    fn at_its_size(&self, row: u32, pose: &Transform) -> Freedom {
        let freedom = self.search.query.freedom(self.search.gallery, row, pose);
        Freedom { scale: freedom.scale.or(Some(pose.scale())), ..freedom }
    }

    /// At the finer level, with the simplest transform that fits. Even the scale stays unless another
    /// is clearly better, or a part would be stretched to meet a thread that has turned. The freest
    /// fit starts from `slanted`, if that is given.
    fn refined(
        &self,
        row: u32,
        pattern: &Pattern,
        pose: Transform,
        slanted: Option<Transform>,
    ) -> Fitted {
        let (Search { gallery, query, .. }, level) = (*self.search, &pattern.levels[1]);
        let freedom = |pose: &Transform| query.freedom(gallery, row, pose);
        let Parameters { clear_gain, exact: (exact, slight_gain), .. } = *self.parameters;
        let better = |simple: Fitted, free: Fitted| {
            clearly_better(
                simple,
                free,
                if free.correlation > exact { slight_gain } else { clear_gain },
            )
        };
        let held = level.fit::<SIMILARITY>(self.search, pose, &self.at_its_size(row, &pose));
        let start = slanted.unwrap_or(held.pose);
        let from_rough = |fit: fn(&Level, &Search, Transform, &Freedom) -> Fitted,
                          start: Transform| {
            let rough = fit(&pattern.levels[0], self.search, start, &freedom(&start)).pose;
            fit(level, self.search, rough, &freedom(&rough))
        };
        let best = match query.fit {
            Some(Fit::Affine) => {
                return from_rough(Level::fit::<AFFINE>, Fit::Affine.reduce(start));
            }
            Some(Fit::Homography) => return from_rough(Level::fit::<HOMOGRAPHY>, start),
            _ if held.correlation > pattern.typical => held,
            Some(Fit::Similarity) => {
                better(held, from_rough(Level::fit::<SIMILARITY>, start.similarity()))
            }
            None => match better(held, from_rough(Level::fit::<HOMOGRAPHY>, start)) {
                free if free.pose == held.pose => held,
                free => better(
                    better(
                        held,
                        level.fit::<SIMILARITY>(
                            self.search,
                            free.pose.similarity(),
                            &freedom(&free.pose),
                        ),
                    ),
                    free,
                ),
            },
        };
        match &pattern.pooled {
            Some(pooled) if best.correlation < self.parameters.copy => {
                Fitted { pose: self.steadied(row, pooled, held.pose, best.pose), ..best }
            }
            _ => best,
        }
    }

    /// Details that do not agree, such as a thread that has turned, pull the `best` pose aside. The
    /// `pooled` pattern has none, and is fitted from the pose that `held` its scale.
    fn steadied(&self, row: u32, pooled: &Level, held: Transform, best: Transform) -> Transform {
        let (search, gain) = (self.search, self.parameters.clear_gain);
        let by_edges = Fitted { confirmed: 0.0, ..pooled.at(search, best) };
        let whole = pooled.fit::<SIMILARITY>(search, held, &self.at_its_size(row, &held));
        let sized = pooled.fit::<SIMILARITY>(
            search,
            whole.pose,
            &search.query.freedom(search.gallery, row, &held),
        );
        match clearly_better(whole, sized, gain) {
            whole if whole.correlation < self.parameters.min_pooled => best,
            whole if best == held => clearly_better(by_edges, whole, gain).pose,
            // A freer pose stands only if the pooled pattern is clearly for it too.
            whole => clearly_better(whole, by_edges, gain).pose,
        }
    }

    fn score(&self, pattern: &Pattern, fitted: &Fitted) -> f32 {
        let [share, least] = self.parameters.likely;
        probability(
            (fitted.correlation - (share * pattern.typical).max(least)) / self.parameters.steepness,
        )
    }

    fn uprightness(&self, pose: &Transform) -> f32 {
        self.parameters.upright * (1.0 - pose.angle().abs() / 30.0).max(0.0)
    }

    /// Keeps the best of those that explain one part.
    fn without_copies(&self, mut all: Vec<Found<'a>>) -> Vec<Found<'a>> {
        /// The default search is sure of an instance with this score.
        const SURE: f32 = 0.98;
        let merit = |found: &Found| {
            found.fitted.correlation
                + f32::from(found.is_copy)
                + self.parameters.trust * found.searched
                + self.uprightness(&found.fitted.pose)
        };
        all.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
        let near = self.neighbours(all.iter());
        let mut kept: Vec<Option<Found<'a>>> = Vec::with_capacity(all.len());
        'all: for (found, near) in all.into_iter().zip(near) {
            for at in near {
                let Some(Some(better)) = kept.get_mut(at as usize) else { continue };
                if found.searched.min(better.searched) < SURE && self.overlap(&found, better) {
                    if found.row == better.row {
                        better.score = better.score.max(found.score);
                    }
                    kept.push(None);
                    continue 'all;
                }
            }
            kept.push(Some(found));
        }
        kept.into_iter().flatten().collect()
    }

    /// For each find, the others that it may overlap, in their order.
    fn neighbours<'f>(&self, all: impl Iterator<Item = &'f Found<'f>>) -> Vec<Vec<u32>> {
        /// Half the diagonal of a square, as a share of its side.
        const CORNER: f32 = 0.71;
        neighbours(self.search.gallery, all, CORNER)
    }

    /// Whether a `worse` find lies on a `better` one so far that the two are one part. A poor match
    /// that leans on a good one is a piece of it, or of its pattern.
    fn overlap(&self, worse: &Found, better: &Found) -> bool {
        let [much, some, poor] = self.parameters.overlap;
        let (a, b, limit) = (
            worse,
            better,
            if worse.fitted.correlation < poor * better.fitted.correlation { some } else { much },
        );
        let (small, large) =
            if a.fitted.pose.scale() < b.fitted.pose.scale() { (a, b) } else { (b, a) };
        let (own, other) = (&small.prepared.frame, &large.prepared.frame);
        let from_cells = (large.fitted.pose * other.units_from_cells()).inverse()
            * small.fitted.pose
            * own.units_from_cells();
        let cells = places(own.cells())
            .step_by((own.cells()[0] * own.cells()[1] / 400) | 1)
            .filter(|&at| own.occupied[at] > 0.0);
        let (on, all) = cells.fold((0.0, 0.0), |(on, all), (x, y)| {
            (on + nearest(&other.occupied, from_cells.apply([x as f32, y as f32])), all + 1.0)
        });
        on > limit * all
    }

    /// Whether the parts are sure, and the picture holds nothing else that the default search could find.
    fn explains(&self, row: u32, survey: &Survey, found: &[Found]) -> Result<bool> {
        /// A pixel whose field is this strong is an edge.
        const EDGE: f32 = 0.6;
        /// The side of such a square, in units.
        const SQUARE: usize = 16;
        /// Cells beside a part over which its outline and its shadow show.
        const HALO: usize = 3;
        let (gallery, Prepared { frame, pattern, .. }) = (self.search.gallery, self.prepared(row)?);
        let is_alone = gallery.views.len() == gallery.variants(row).len()
            && gallery.variants(row).all(|other| inspected_row(gallery, other) == row);
        // Only the default search finds the one turn of a gear at which its keyway fits.
        let has_rivals = |found: &Found| {
            found.fitted.correlation > self.parameters.copy
                && !symmetry(gallery.view(row)).telling.is_empty()
        };
        let is_sure = |found: &Found| {
            1.0 - found.fitted.correlation
                < self.parameters.sure[0] * (1.0 - pattern.typical) + self.parameters.sure[1]
        };
        if !(self.parameters.shortcut && is_alone && !found.is_empty() && found.iter().all(is_sure))
            || found.iter().any(has_rivals)
        {
            return Ok(false);
        }
        let halo = dilated(&frame.occupied, HALO);
        let grid = size(&survey.field[0]);
        let mut covered = Plane::new(grid[0], grid[1]);
        let ([columns, rows], reach) = (frame.cells().map(|side| side as f32 - 1.0), HALO as f32);
        for found in found {
            let from_grid =
                (found.fitted.pose * frame.units_from_cells()).inverse() * survey.picture_from_grid;
            let ends = corners(frame.cells(), &from_grid.inverse());
            let [across, down] = [0, 1].map(|axis| {
                let (least, most) = ends.iter().fold((f32::MAX, 0f32), |(least, most), at| {
                    (least.min(at[axis]), most.max(at[axis]))
                });
                (least - reach) as usize..((most + reach) as usize + 1).min(grid[axis])
            });
            for (x, y) in down.flat_map(|y| across.clone().map(move |x| (x, y))) {
                let at = from_grid.apply([x as f32, y as f32]);
                let within = [at[0].clamp(0.0, columns), at[1].clamp(0.0, rows)];
                covered[(x, y)] += f32::from(distance(at, within) < reach) * nearest(&halo, within);
            }
        }
        let mut left = Plane::new(grid[0] / SQUARE + 1, grid[1] / SQUARE + 1);
        for (x, y) in
            places(grid).filter(|&at| strength(&survey.field, at) > EDGE && covered[at] == 0.0)
        {
            left[(x / SQUARE, y / SQUARE)] += 1.0;
        }
        Ok(left
            .values
            .iter()
            .all(|&count| count < self.parameters.leftover * (SQUARE * SQUARE) as f32))
    }
}

/// For each find, the others whose circles meet its own. A radius is this `share` of a find's length.
pub fn neighbours<'a>(
    gallery: &Gallery,
    all: impl Iterator<Item = &'a Found<'a>>,
    share: f32,
) -> Vec<Vec<u32>> {
    let circle = |Found { row, fitted: Fitted { pose, .. }, .. }: &Found| {
        (pose.centre(), share * gallery.view(*row).look.shape.length() * pose.scale())
    };
    touching(&Vec::from_iter(all.map(circle)))
}

/// The `other` fit if it takes this share off what the correlation of the `usual` one lacks of 1.
fn clearly_better(usual: Fitted, other: Fitted, share: f32) -> Fitted {
    if 1.0 - other.correlation < (1.0 - share) * (1.0 - usual.correlation) { other } else { usual }
}

/// The rows to survey, each with its sizes in scene pixels per unit. `middle` is that of the picture.
pub fn surveys(
    gallery: &Gallery,
    standards: &Standards,
    query: &Query,
    middle: Point,
    control: &Control,
) -> Result<Vec<(u32, Vec<f32>)>> {
    let is_few = gallery.numbering.rows.len() <= MAX_SURVEYED;
    let rows = (0..gallery.views.len() as u32).filter(|&row| {
        let view = gallery.view(row);
        let is_worth_it = standards.of(row).count() > 0
            || is_few && !view.variant.inverted && view.look.has_detail();
        let is_wanted = query.wants(view.object) && !gallery.object(view.object).negative;
        is_worth_it && is_wanted && query.uses_windows() && inspected_row(gallery, row) == row
    });
    let sized = rows.map(|row| {
        let (look, (least, most)) = (
            &gallery.view(row).look,
            query.scales(gallery, row, middle).unwrap_or((0.0, f32::MAX)),
        );
        let Prepared { frame, samples, .. } = standards.of(row).prepared(look, control)?;
        let size = |sample: &Sample| {
            (sample.header.scale * frame.scale())
                .max(least * look.shape.unit)
                .min(most * look.shape.unit)
        };
        let mut sizes = commonest(samples.iter().map(size).collect());
        sizes.retain(|&size| {
            size >= MIN_RESOLUTION && 4.0 * middle[0] * middle[1] <= MAX_AREA * size * size
        });
        Ok((row, sizes))
    });
    sized.collect()
}

/// A few sizes that stand for these, the commonest first.
fn commonest(mut all: Vec<f32>) -> Vec<f32> {
    let is_near = |a: f32, b: f32| a == b || a < SIZE_STEP * b && b < SIZE_STEP * a;
    let mut sizes = Vec::new();
    while sizes.len() < MAX_SIZES {
        let mut sorted = all.clone();
        sorted.sort_unstable_by(f32::total_cmp);
        let company = |&size: &f32| {
            sorted.partition_point(|&other| other < size || is_near(size, other))
                - sorted.partition_point(|&other| other < size && !is_near(size, other))
        };
        let Some(middle) = all.iter().copied().rev().max_by_key(company) else { break };
        sizes.push(median(all.extract_if(.., |&mut other| is_near(middle, other))));
    }
    sizes
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_first_size_is_that_of_the_largest_group(all in proptest::collection::vec(1f32..2.0, 1..40)) {
        let group = |&size: &f32| Vec::from_iter(all.iter().copied().filter(|&other| other < SIZE_STEP * size && size < SIZE_STEP * other));
        let largest = all.iter().rev().map(group).max_by_key(Vec::len).unwrap();
        proptest::prop_assert_eq!(commonest(all.clone())[0], median(largest.into_iter()));
    }
}
