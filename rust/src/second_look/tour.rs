//! Looking at places in their order for as long as they yield, and following up the promising ones.

use std::f32::consts::TAU;

use nalgebra::Rotation2;

use super::Parameters as Stage;
use super::bounds::Boxes;
use super::look::{Look, look};
use super::places::{Boxed, DoubtfulPlaces};
use super::pool::Pool;
use super::survey::survey;
use crate::base::error::Result;
use crate::geometry::Transform;
use crate::parts::embedding;
use crate::refine::each;
use crate::search::{Hypothesis, Search};

parameters! {
    Parameters {
        /// Places are looked at so many at a time, until a batch holds no new promising one: those of
        /// the exact search, and then those of the survey.
        batch: usize = 12,
        surveyed_batch: usize = 6,
        /// The matcher's log odds from which a place is looked at again, and from which it is promising.
        again: f32 = -0.5,
        promising: f32 = 2.0,
        /// Looks whose boxes overlap by more than this are of one thing.
        same_look: f32 = 0.55,
        /// A pose that moved by more than this is looked at once more, up to so many times in all.
        unsteady: f32 = 0.25,
        max_looks: usize = 3,
        /// A thing with these log odds, whose rotation is less sure than this, may lie at any angle.
        /// It is looked at in so many more rotations.
        turned_odds: [f32; 2] = [0.5, 5.0],
        unsure_rotation: f32 = 0.75,
        turns: usize = 3,
    }
}

struct Tour<'a> {
    search: &'a Search<'a>,
    stage: &'a Stage,
    pool: &'a Pool<'a>,
    places: &'a DoubtfulPlaces<'a>,
    /// The best first look at each thing.
    followed: Boxes<Boxed>,
}

/// The last look at each place that was worth following.
pub fn tour(
    search: &Search,
    stage: &Stage,
    pool: &Pool,
    places: &DoubtfulPlaces,
) -> Result<Vec<Look>> {
    let Parameters { batch, surveyed_batch, promising, unsteady, max_looks, .. } = stage.tour;
    let megapixels = (search.pixels.width * search.pixels.height) as f32 / 1e6;
    let most = (stage.max_places * search.effort * megapixels.sqrt().max(1.0)) as usize;
    let [batch, surveyed_batch] =
        [batch, surveyed_batch].map(|count| (count as f32 * search.effort).ceil() as usize);
    let mut tour = Tour { search, stage, pool, places, followed: Boxes::default() };

    let mut seeds = places.in_order(pool).take(most);
    while tour.visit(seeds.by_ref().take(batch).collect())? {}

    let mut seeds = survey(search, &stage.survey, pool.whole())?.into_iter().take(most);
    loop {
        let is_new = |Boxed { bounds, .. }: &Boxed| {
            let mut others = tour.followed.overlapping(bounds, stage.places.same_place);
            !places.is_explained(bounds) && others.all(|other| other.hypothesis.score < promising)
        };
        let next = seeds.by_ref().filter(is_new).take(surveyed_batch).collect();
        if !tour.visit(next)? {
            break;
        }
    }

    each(search.control, tour.followed.iter(), 1, |_, seed| {
        let mut look = tour.turned(tour.look(seed, true)?);
        for _ in 2..max_looks {
            if look.hypothesis.score > 0.0 && -look.seen.steadiness > unsteady {
                look = tour.look(&Boxed::new(search, look.hypothesis), true)?;
            }
        }
        Some(look)
    })
}

impl Tour<'_> {
    fn look(&self, seed: &Boxed, closely: bool) -> Option<Look> {
        let rows = self.pool.around(&self.places.nominees(seed), closely);
        look(self.search, &self.stage.look, &seed.hypothesis, &rows, false)
    }

    /// The best of a look and, where its rotation is in doubt, those at other rotations.
    fn turned(&self, look: Look) -> Look {
        let Parameters { turned_odds: [least, most], unsure_rotation, turns, .. } = self.stage.tour;
        let first = look.hypothesis;
        if !(least..most).contains(&first.score) || look.seen.rotation > unsure_rotation {
            return look;
        }
        // The object's extent is known, so it is turned in the frame in which it is round.
        let round = embedding(self.search.look(&first), self.search.scene).standard_from_units;
        let looks = (1..=turns).filter_map(|turn| {
            let rotation = Rotation2::new(TAU * turn as f32 / (turns + 1) as f32).into_inner();
            let pose = first.pose * round.inverse() * Transform::affine(rotation, [0.0; 2]) * round;
            self.look(&Boxed::new(self.search, Hypothesis { pose, ..first }), true)
        });
        let merit =
            |look: &Look| look.hypothesis.score + self.stage.look.texture_odds * look.seen.nearness;
        match looks.max_by(|a, b| merit(a).total_cmp(&merit(b))) {
            Some(best) if merit(&best) > merit(&look) => {
                let again = self.look(&Boxed::new(self.search, best.hypothesis), true);
                again.filter(|again| merit(again) > merit(&best)).unwrap_or(best)
            }
            _ => look,
        }
    }

    /// Takes a first look at each seed, and gives whether a new place is promising.
    fn visit(&mut self, seeds: Vec<Boxed>) -> Result<bool> {
        let Parameters { again, promising, same_look, .. } = self.stage.tour;
        let mut looks =
            each(self.search.control, seeds.iter(), 1, |_, seed| self.look(seed, false))?;
        looks.retain(|look| look.hypothesis.score > again);
        looks.sort_by(|a, b| b.hypothesis.score.total_cmp(&a.hypothesis.score));
        let mut is_promising = false;
        for look in looks {
            let (boxed, score) = (Boxed::new(self.search, look.hypothesis), look.hypothesis.score);
            let is_same = |other: &Boxed| other.bounds.overlap(&boxed.bounds) > same_look;
            match self.followed.position(&boxed.bounds, is_same) {
                Some(at) if self.followed[at].hypothesis.score < score => {
                    self.followed.replace(at, boxed.bounds, boxed)
                }
                Some(_) => {}
                None if self.places.is_explained(&boxed.bounds) => {}
                None => {
                    is_promising |= score > promising;
                    self.followed.push(boxed.bounds, boxed);
                }
            }
        }
        Ok(is_promising)
    }
}
