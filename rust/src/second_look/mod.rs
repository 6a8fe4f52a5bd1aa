//! A second, tolerant look at the places where exact alignment is in doubt.
//!
//! Whatever the exact search is sure of stays as it is. Elsewhere, its best hypotheses are taken as
//! [`places`], and each gets a [`look`] by the network of [`crate::parts`], which may move and rename
//! it. The promising ones get another look at their new pose. The classifier `looked` then weighs what
//! the network saw together with the exact search's log odds, and [`merge`] keeps one detection for
//! each instance.

mod bounds;
mod look;
mod merge;
mod places;
mod pool;

use crate::base::error::Result;
use crate::model::Kind;
use crate::refine::{Refined, each};
use crate::search::classifier::log_odds;
use crate::search::trace::named;
use crate::search::{Detection, Hypothesis, Search, prior};
use look::{Look, Seen, look};
use merge::Evidence;
use places::{Boxed, DoubtfulPlaces};
use pool::Pool;

parameters! {
    Parameters {
        /// The exact search's log odds from which an instance needs no second look.
        sure: f32 = 4.0,
        /// Places are looked at so many at a time, until a batch holds no new promising one.
        batch: usize = 12,
        /// The most places for a picture of a megapixel or less. Larger pictures get more.
        max_places: f32 = 72.0,
        /// The matcher's log odds from which a place is looked at again, and from which it is promising.
        again: f32 = -0.5,
        promising: f32 = 2.0,
        /// Looks whose boxes overlap by more than this are of one thing.
        same_look: f32 = 0.55,
        /// A pose that moved by more than this is looked at once more, up to so many times in all.
        unsteady: f32 = 0.25,
        max_looks: usize = 3,
        /// A detection of the exact search keeps this share of its own log odds. That search sees
        /// details, such as a card's suit, which the network does not.
        exact_share: f32 = 0.5,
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
    let boxed = |detection: &Detection| {
        let (view, pose, score) = (detection.view, detection.pose, log_odds(detection.score));
        let object = search.gallery.view(view).object;
        Boxed::new(search, Hypothesis { view, object, pose, score, votes: 0 })
    };
    let (unlikely, likely): (Vec<_>, Vec<_>) = exact
        .into_iter()
        .map(|found| (boxed(&found), found))
        .partition(|(b, _)| b.hypothesis.score < 0.0);
    let (doubtful, kept): (Vec<_>, Vec<_>) = likely.into_iter().partition(|(boxed, _)| {
        boxed.hypothesis.score < parameters.sure && pool.admits(boxed.hypothesis.view)
    });
    let places = DoubtfulPlaces::new(search, &parameters.places, refined, &kept, parameters.sure);

    let looks = look_in_order(search, parameters, &pool, &places)?;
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
        let row =
            [look.seen.row(), context(search, &places, &boxed, exact.is_some()).row()].concat();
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
    Ok(merge::merge(search, &parameters.merge, refined, &places.sure, kept, scored, unlikely))
}

/// Looks at the places in their order for as long as they yield, and follows up the promising ones.
fn look_in_order(
    search: &Search,
    parameters: &Parameters,
    pool: &Pool,
    places: &DoubtfulPlaces,
) -> Result<Vec<Look>> {
    let megapixels = (search.pixels.width * search.pixels.height) as f32 / 1e6;
    let most = parameters.max_places * search.effort * megapixels.sqrt().max(1.0);
    let batch = (parameters.batch as f32 * search.effort).ceil() as usize;
    let mut seeds = places.in_order(pool).take(most as usize);
    let look_at = |seed: &Boxed, closely: bool| {
        let rows = pool.around(&places.nominees(seed), closely);
        look(search, &parameters.look, &seed.hypothesis, &rows, false)
    };
    let mut followed: Vec<Boxed> = Vec::new();
    loop {
        let seeds = Vec::from_iter(seeds.by_ref().take(batch));
        let mut looks = each(search.control, seeds.iter(), 1, |_, seed| look_at(seed, false))?;
        looks.retain(|look| look.hypothesis.score > parameters.again);
        looks.sort_by(|a, b| b.hypothesis.score.total_cmp(&a.hypothesis.score));
        let mut is_promising = false;
        for look in looks {
            let (boxed, score) = (Boxed::new(search, look.hypothesis), look.hypothesis.score);
            let is_same =
                |other: &&mut Boxed| other.bounds.overlap(&boxed.bounds) > parameters.same_look;
            match followed.iter_mut().find(is_same) {
                Some(other) if other.hypothesis.score < score => *other = boxed,
                Some(_) => {}
                None if places.is_explained(&boxed.bounds) => {}
                None => {
                    is_promising |= score > parameters.promising;
                    followed.push(boxed);
                }
            }
        }
        if !is_promising {
            break;
        }
    }
    each(search.control, followed.iter(), 1, |_, seed| {
        let mut look = look_at(seed, true)?;
        for _ in 2..parameters.max_looks {
            if look.hypothesis.score > 0.0 && -look.seen.steadiness > parameters.unsteady {
                look = look_at(&Boxed::new(search, look.hypothesis), true)?;
            }
        }
        Some(look)
    })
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
