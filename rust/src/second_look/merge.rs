//! One detection for each instance, from those of the exact search and the scored looks.

use super::bounds::Boxes;
use super::places::{Boxed, DoubtfulPlaces};
use crate::align::edges::Aligner;
use crate::model::Kind;
use crate::refine::Verified;
use crate::search::classifier::probability;
use crate::search::{Detection, Hypothesis, Search};
use crate::select::report::{similarity, steady};
use crate::verify::symmetry::symmetry;

parameters! {
    Parameters {
        /// Two boxes are of one instance if they overlap by more than this, or if more than this
        /// share of the worse lies in the better.
        overlap: f32 = 0.5,
        within: f32 = 0.8,
        /// The worse is also a loose box around the better, if that lies within it and fills this share.
        core: f32 = 0.25,
        /// For one object, it is enough that this share of either lies in the other.
        within_own: f32 = 0.6,
        /// A verified pose is more exact than a look's. It is reported in its place if it has these
        /// log odds, and overlaps it by this much.
        exact_odds: f32 = -2.0,
        exact_overlap: f32 = 0.7,
        /// A look's scale and angle are rough. One that lies outside the query's ranges by no more than
        /// this share is moved into them.
        slack: f32 = 0.1,
    }
}

/// What a scored look reports.
#[allow(clippy::large_enum_variant, reason = "a search has only a few")]
pub enum Evidence {
    /// A detection of the exact search, under its new score.
    Exact(Detection),
    Tolerant {
        visible: f32,
    },
}

impl Evidence {
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Exact(_))
    }
}

impl Parameters {
    fn agree(&self, look: &Boxed, exact: &Boxed) -> bool {
        look.hypothesis.object == exact.hypothesis.object
            && look.bounds.overlap(&exact.bounds) > self.exact_overlap
    }

    fn is_same(&self, better: &Boxed, worse: &Boxed) -> bool {
        let (a, b) = (&better.bounds, &worse.bounds);
        let is_own = better.hypothesis.object == worse.hypothesis.object;
        a.overlap(b) > self.overlap
            || b.within(a) > self.within
            || (a.within(b) > self.within && b.within(a) > self.core)
            || (is_own && a.within(b).max(b.within(a)) > self.within_own)
    }
}

/// What has taken a place.
struct Taken {
    boxed: Boxed,
    score: f32,
    evidence: Evidence,
}

/// The `kept` detections all stay, and no look takes the place of a sure instance. The `unlikely`
/// detections stay where no look has taken their place.
pub fn merge(
    search: &Search,
    parameters: &Parameters,
    places: &DoubtfulPlaces,
    kept: Vec<(Boxed, Detection)>,
    mut scored: Vec<(Boxed, Evidence)>,
    unlikely: Vec<(Boxed, Detection)>,
) -> Vec<Detection> {
    scored.sort_by(|a, b| b.0.hypothesis.score.total_cmp(&a.0.hypothesis.score));
    // A flat view that aligns has a truer pose than any look. A view of a solid may fit only a part.
    let aligned = Boxes::from_iter(scored.iter().filter_map(|(boxed, evidence)| {
        let is_flat = search.gallery.object(boxed.hypothesis.object).kind == Kind::Flat;
        (evidence.is_exact() && is_flat && boxed.hypothesis.score > 0.0)
            .then_some((boxed.bounds, *boxed))
    }));
    scored.retain(|(boxed, evidence)| {
        let repeats = |other: &Boxed| {
            other.hypothesis.object == boxed.hypothesis.object
                && other.bounds.within(&boxed.bounds).max(boxed.bounds.within(&other.bounds))
                    > parameters.overlap
        };
        evidence.is_exact() || !aligned.touching(&boxed.bounds).any(repeats)
    });
    let mut taken = Boxes::<Taken>::default();
    for (boxed, evidence) in scored {
        // The exact search has already suppressed the overlaps among its own detections.
        let is_exact = evidence.is_exact();
        if !is_exact
            && places.sure.touching(&boxed.bounds).any(|sure| parameters.is_same(sure, &boxed))
        {
            continue;
        }
        let is_same = |other: &Taken| {
            !(is_exact && other.evidence.is_exact()) && parameters.is_same(&other.boxed, &boxed)
        };
        match taken.position(&boxed.bounds, is_same) {
            None => taken.push(
                boxed.bounds,
                Taken { boxed, score: probability(boxed.hypothesis.score), evidence },
            ),
            Some(at) if is_exact && parameters.agree(&taken[at].boxed, &boxed) => {
                taken[at].evidence = evidence
            }
            Some(_) => {}
        }
    }
    let is_free = |(boxed, found): &(Boxed, Detection)| {
        let mut looks = taken.touching(&boxed.bounds);
        !looks.any(|look| look.score > found.score && parameters.is_same(&look.boxed, boxed))
    };
    let unlikely =
        Boxes::from_iter(unlikely.into_iter().filter(is_free).map(|each| (each.0.bounds, each)));
    let taken = Vec::from_iter(taken.into_items().filter(|look| {
        let mut others = unlikely.touching(&look.boxed.bounds);
        look.score >= search.query.min_score
            && !others.any(|(boxed, _)| parameters.is_same(&look.boxed, boxed))
    }));
    let looked = taken.into_iter().filter_map(|Taken { boxed, score, evidence }| match evidence {
        Evidence::Exact(found) => Some(Detection { score, ..found }),
        Evidence::Tolerant { visible } => tolerant(search, parameters, places, &boxed, visible),
    });
    let mut detections = Vec::from_iter(
        kept.into_iter().chain(unlikely.into_items()).map(|(_, found)| found).chain(looked),
    );
    detections.sort_by(|a, b| b.score.total_cmp(&a.score));
    detections
}

/// The detection of a look, unless the query leaves it out.
fn tolerant(
    search: &Search,
    parameters: &Parameters,
    places: &DoubtfulPlaces,
    look: &Boxed,
    visible: f32,
) -> Option<Detection> {
    let Search { gallery, query, .. } = search;
    let agrees = |Verified { hypothesis, .. }: &&Verified| {
        hypothesis.score > parameters.exact_odds
            && parameters.agree(look, &Boxed::new(search, *hypothesis))
    };
    let verified = places.verified.touching(&look.bounds).copied().filter(agrees);
    let (Hypothesis { view, object, pose, .. }, viewpoint) = verified
        .max_by(|a, b| a.hypothesis.score.total_cmp(&b.hypothesis.score))
        .map_or((look.hypothesis, gallery.view(look.hypothesis.view).viewpoint), |exact| {
            (exact.hypothesis, exact.viewpoint)
        });
    let symmetry = symmetry(gallery.view(view));
    let pose = steady(query, symmetry, pose);
    if !search.reports(object) || !query.admits(gallery, view, &pose, parameters.slack) {
        return None;
    }
    let pose = query.imposed(gallery, view, pose);
    let appearance = &*gallery.view(view).look;
    let (similarity, residual) = vectorised!(simd => (
        similarity(simd, search, appearance, &pose),
        Aligner::new(search.scene, appearance.base(), &pose).residual(simd, &pose),
    ));
    (similarity >= query.min_similarity).then_some(Detection {
        view,
        score: probability(look.hypothesis.score),
        visible,
        similarity,
        symmetry: symmetry.order,
        pose,
        rigid: None,
        contours: Vec::new(),
        residual,
        viewpoint,
        look_alikes: Vec::new(),
    })
}
