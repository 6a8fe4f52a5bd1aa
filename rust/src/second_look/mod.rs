//! A second, tolerant look at the places where exact alignment is in doubt.
//!
//! Whatever the exact search is sure of stays as it is. Elsewhere, its best hypotheses are taken as
//! [`places`], and a [`survey`] adds more. On a [`tour`] of them each gets a [`look`] by the network of
//! [`crate::parts`], which may move and rename it. The classifier `looked` then weighs what
//! the network saw together with the exact search's log odds, and [`merge`] keeps one detection for
//! each instance.

mod bounds;
mod look;
mod merge;
mod places;
mod pool;
mod survey;
mod tour;

use crate::base::error::Result;
use crate::model::Kind;
use crate::refine::{Refined, each};
use crate::search::classifier::log_odds;
use crate::search::trace::named;
use crate::search::{Detection, Hypothesis, Search, prior};
use look::{Seen, look};
use merge::Evidence;
use places::{Boxed, DoubtfulPlaces};
use pool::Pool;

parameters! {
    Parameters {
        /// The exact search's log odds from which an instance needs no second look.
        sure: f32 = 4.0,
        /// Log odds by which the first stages are more lenient, so that there are places to look at.
        leniency: f32 = 0.8,
        /// The exact search spends much on rough hypotheses for the second look's sake. Where none can
        /// get one, it keeps this share of those budgets.
        unaided_share: f32 = 0.5,
        /// The most places for a picture of a megapixel or less. Larger pictures get more.
        max_places: f32 = 72.0,
        /// A detection of the exact search keeps this share of its own log odds. That search sees
        /// details, such as a card's suit, which the network does not.
        exact_share: f32 = 0.5,
        tour: tour::Parameters = Default::default(),
        survey: survey::Parameters = Default::default(),
        places: places::Parameters = Default::default(),
        pool: pool::Parameters = Default::default(),
        look: look::Parameters = Default::default(),
        merge: merge::Parameters = Default::default(),
    }
}

features! {
    /// What the exact search says of a place, and what the pose is like.
    Context {
        /// The best log odds of each stage for the same object in the same place.
        verified_odds,
        compared_odds,
        aligned_odds,
        /// Minus the best verified log odds of another object there.
        unrivalled,
        /// What the pixels say against the best verified hypothesis there, as in `Contradiction`.
        was_paired,
        exact_similarity,
        exact_agreeing_excess,
        exact_lost_enclosed,
        /// 1 for a detection of the exact search, with its own pose.
        pinned,
        /// The share of the box that no sure instance covers.
        uncovered,
        /// Minus the pose's anisotropy.
        isotropy,
        /// The logarithm of the scene's pixels per unit, as far as the crop resolves them.
        resolution,
        /// The log odds for the number of chances to be fooled.
        chances,
        /// 1 for an object with several views.
        solid,
        /// 1 if both the scene and the view have colour.
        coloured,
    }
}

/// What the classifier `looked` reads.
pub fn features() -> Vec<String> {
    named(&[Seen::NAMES, Context::NAMES].concat())
}

/// Whether any hypothesis of this search can get a second look.
pub fn is_possible(search: &Search, parameters: &Parameters) -> bool {
    parameters.max_places != 0.0 && !Pool::new(search, &parameters.pool).is_empty()
}

/// `exact` must hold every detection with a score of 0.5 or more, whatever the query's threshold.
pub fn second_look(
    search: &Search,
    parameters: &Parameters,
    refined: &Refined,
    exact: Vec<Detection>,
) -> Result<Vec<Detection>> {
    let pool = Pool::new(search, &parameters.pool);
    if parameters.max_places == 0.0 || pool.is_empty() {
        search.trace.record::<0>("looked", std::iter::empty(), features);
        return Ok(exact);
    }
    let (unlikely, likely): (Vec<_>, Vec<_>) = exact
        .into_iter()
        .map(|found| (Boxed::new(search, found.hypothesis(search.gallery)), found))
        .partition(|(b, _)| b.hypothesis.score < 0.0);
    let (doubtful, kept): (Vec<_>, Vec<_>) = likely.into_iter().partition(|(boxed, _)| {
        boxed.hypothesis.score < parameters.sure && pool.admits(boxed.hypothesis.view)
    });
    let places = DoubtfulPlaces::new(search, &parameters.places, refined, &kept, parameters.sure);

    let looks = tour::tour(search, parameters, &pool, &places)?;
    let pinned = each(search.control, doubtful.iter(), 1, |_, (boxed, found)| {
        let mut rows = pool.around(&places.nominees(boxed), true);
        // Objects that the exact search cannot tell apart are no rivals.
        let object = |row: &u32| search.gallery.view(*row).object;
        rows.retain(|row| !found.look_alikes.iter().any(|alike| object(alike) == object(row)));
        Some(look(search, &parameters.look, &boxed.hypothesis, &rows, true))
    })?;
    let pinned = pinned
        .into_iter()
        .zip(doubtful)
        .filter_map(|(look, (_, found))| Some((look?, Some(found))));

    let (mut scored, mut rows) = (Vec::new(), Vec::new());
    for (look, exact) in pinned.chain(looks.into_iter().map(|look| (look, None))) {
        let mut boxed = Boxed::new(search, look.hypothesis);
        let context = context(search, &places, &boxed, exact.is_some());
        // The exact search found this likely, and then gave its evidence to the instance that covers it.
        let is_covered = context.verified_odds > 0.0 && context.uncovered < 0.5;
        if exact.is_none() && (is_covered || places.is_borrowed(&boxed, parameters.sure)) {
            continue;
        }
        let row = [look.seen.row(), context.row()].concat();
        boxed.hypothesis.score =
            vectorised!(simd => search.classifiers.looked.log_odds(simd, &row));
        if let Some(found) = &exact {
            let score = &mut boxed.hypothesis.score;
            *score += parameters.exact_share * (log_odds(found.score) - *score);
        }
        let tolerant = Evidence::Tolerant { visible: look.visible };
        scored.push((boxed, exact.map_or(tolerant, Evidence::Exact)));
        rows.push(row);
    }
    let traced = scored.iter().zip(&rows).map(|(each, row)| (&each.0.hypothesis, [&row[..]]));
    search.trace.record("looked", traced, features);
    Ok(merge::merge(search, &parameters.merge, &places, kept, scored, unlikely))
}

fn context(search: &Search, places: &DoubtfulPlaces, boxed: &Boxed, pinned: bool) -> Context {
    let Hypothesis { object, pose, .. } = boxed.hypothesis;
    let [verified_odds, compared_odds, aligned_odds] =
        places.best_odds(&boxed.bounds, |other| other == object);
    let against = places.contradiction(boxed);
    Context {
        verified_odds,
        compared_odds,
        aligned_odds,
        was_paired: against.paired,
        exact_similarity: against.similarity,
        exact_agreeing_excess: against.agreeing_excess,
        exact_lost_enclosed: against.lost_enclosed,
        unrivalled: -places.best_odds(&boxed.bounds, |other| other != object)[0].max(-3.0),
        pinned: pinned.into(),
        uncovered: 1.0 - places.covered(&boxed.bounds),
        isotropy: -pose.foreshortening(),
        resolution: pose.scale().ln().min(0.3),
        chances: prior(search.gallery, pose.scale()),
        solid: (search.gallery.object(object).kind == Kind::Solid).into(),
        coloured: (search.scene.in_colour && !search.look(&boxed.hypothesis).shape.grey).into(),
    }
}
