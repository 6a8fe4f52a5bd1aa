//! Giving an identity back to an instance that has been out of sight.
//!
//! Its place alone can mislead: equal instances cross behind a post, and come out side by side. So one
//! that comes back by degrees, or that several lost tracks could be, begins as a track of no identity.
//! A few frames later its velocity is known, and it is the heir of the track that it continues best.

use super::assign::Matcher;
use super::instance::Track;
use crate::geometry::{distance, length};
use crate::search::Hypothesis;

parameters! {
    Parameters {
        /// A track counts as lost after so many frames.
        min_unseen: u32 = 2,
        /// A sighting of any other is in doubt if it lies so many spreads from its prediction.
        surprising: f32 = 2.5,
        /// So is one that lies this share of its size from it, after so many frames.
        far: f32 = 0.6,
        long_unseen: u32 = 10,
        /// An instance is coming back by degrees while it shows less than this share of the usual.
        partial: f32 = 0.7,
        /// Another lost track is a rival unless it costs this much more.
        margin: f32 = 3.0,
        /// The deviation of a velocity from a lost track's, in sizes a frame: at once, and what it gains
        /// with each frame. Beyond so many deviations, it is another instance.
        velocity_error: f32 = 0.012,
        acceleration: f32 = 0.002,
        max_deviations: f32 = 3.5,
        /// The share by which a velocity that is kept may differ, and how many times that is a change.
        speed_error: f32 = 0.35,
        max_change: f32 = 2.2,
    }
}

/// The lost tracks that a finding may continue, and what each costs.
fn candidates<'a>(
    parameters: &'a Parameters,
    matcher: &'a Matcher,
    tracks: &'a [Track],
    found: &'a Hypothesis,
) -> impl Iterator<Item = (usize, f32)> + 'a {
    let lost = tracks
        .iter()
        .enumerate()
        .filter(|(_, track)| track.unseen >= parameters.min_unseen && track.id.is_some());
    lost.filter_map(|(at, track)| Some((at, matcher.cost(track, found)?)))
}

/// Whether a finding with this visible share should not yet be taken for the track that it was `given`.
pub fn must_wait(
    parameters: &Parameters,
    matcher: &Matcher,
    (tracks, is_taken): (&[Track], &[bool]),
    given: usize,
    (found, visible): (&Hypothesis, f32),
) -> bool {
    let track = &tracks[given];
    let is_partial = |share: f32| share < parameters.partial * track.best_visible;
    let is_lost = track.unseen >= parameters.min_unseen;
    let off = distance(track.motion.predicted().centre(), found.pose.centre());
    if track.id.is_none()
        || !is_lost && off < parameters.surprising * track.motion.spread(matcher.motion)
    {
        return false;
    }
    // One that was going out of sight and has jumped may be an equal that is coming into it.
    let was_going = track.unseen > 0 || is_partial(track.visible);
    let limit = matcher.cost(track, found).map_or(f32::MAX, |cost| cost + parameters.margin);
    // A track that has jumped may have latched on to a rival's instance, however cheaply.
    let limit = if is_lost { limit } else { f32::MAX };
    was_going && is_partial(visible)
        || track.unseen >= parameters.long_unseen && off > parameters.far * track.motion.size()
        || candidates(parameters, matcher, tracks, found)
            .any(|(at, cost)| !is_taken[at] && cost < limit)
}

/// The lost track that a young one continues, if any.
pub fn ancestor(
    parameters: &Parameters,
    matcher: &Matcher,
    tracks: &[Track],
    young: &Track,
) -> Option<usize> {
    let (found, velocity) = (young.predicted(matcher.gallery), young.motion.velocity()?);
    let costs = candidates(parameters, matcher, tracks, &found).filter_map(|(at, cost)| {
        let lost = &tracks[at].motion;
        let error = lost.size()
            * (parameters.velocity_error + parameters.acceleration * lost.elapsed)
            + lost.surprise * lost.elapsed.sqrt() / 2.0;
        // To have stopped is no stranger than to be half as fast.
        let halved = |before: [f32; 2]| distance(before.map(|speed| speed / 2.0), velocity);
        let deviations = lost
            .velocity()
            .map_or(1.0, |before| distance(before, velocity).min(halved(before) + error) / error);
        // Over a long gap that allows any velocity. But one that is kept still speaks for a track, and
        // an instance with another is a stranger if it is also far from where the track would be.
        let kept = lost.velocity().map_or(0.0, |before| {
            distance(before, velocity)
                / (parameters.speed_error * length(before)
                    + parameters.velocity_error * lost.size() / 3.0)
        });
        let [off, stayed] = [lost.predicted(), lost.pose]
            .map(|pose| distance(pose.centre(), found.pose.centre()) / lost.size());
        let is_stranger = kept > parameters.max_change && off.min(stayed) > parameters.far;
        (deviations < parameters.max_deviations && !is_stranger).then_some((
            at,
            cost + deviations * deviations / 2.0 + 2.5 * (kept * kept / 3.0).ln_1p(),
        ))
    });
    costs.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
}
