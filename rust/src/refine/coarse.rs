//! The first stage: aligning a hypothesis's coarsest template, and probing the pose again.
//!
//! One step fits a similarity and one an affine map. The classifier `aligned` then reads the probes
//! at the new pose, the shares of the edges that are met, and the seed's own log odds.

use super::each;
use crate::align::edges::{Aligner, align};
use crate::align::is_plausible;
use crate::base::error::Result;
use crate::base::simd::*;
use crate::geometry::step::{AFFINE, SIMILARITY};
use crate::search::trace::named;
use crate::search::{Hypothesis, Search};
use crate::verify::colour::{Coloured, coloured};
use crate::verify::edges::{self, Outlined};
use crate::windows::probes::Probed;

/// A coarse alignment is too little work to hand to a thread by itself.
const BATCH: usize = 8;

/// What the classifier `aligned` reads.
pub fn features() -> Vec<String> {
    named(&[&["vote_odds"], &Probed::NAMES[1..], Outlined::NAMES, Coloured::NAMES].concat())
}

pub fn align_all(
    search: &Search,
    seeds: impl Iterator<Item = Hypothesis> + Send,
) -> Result<Vec<Hypothesis>> {
    let results = each(
        search.control,
        seeds,
        BATCH,
        |_, seed| vectorised!(simd => align_coarsely(simd, search, seed)),
    )?;
    search.trace.record(
        "aligned",
        results.iter().map(|(hypothesis, row)| (hypothesis, [&row[..]])),
        features,
    );
    Ok(results.into_iter().map(|(hypothesis, _)| hypothesis).collect())
}

/// The aligned and scored hypothesis, and its features.
#[simd]
pub fn align_coarsely<S: Simd>(
    simd: S,
    search: &Search,
    seed: &Hypothesis,
) -> Option<(Hypothesis, Vec<f32>)> {
    let (scene, look) = (search.scene, search.look(seed));
    let template = &look.templates[0];
    prefetch(&template.edges);
    prefetch(std::slice::from_ref(&search.index.probes[seed.view as usize]));
    let pose = align::<S, SIMILARITY>(simd, scene, template, seed.pose, &[1.5]);
    let pose = align::<S, AFFINE>(simd, scene, template, pose, &[1.0]);
    if !is_plausible(&look.shape, &pose) {
        return None;
    }
    let aligner = Aligner::new(scene, template, &pose);
    let (tallies, _) = edges::tally(simd, &aligner, &pose, look.shape.extent(), None);
    let outlined = Outlined::new(tallies, &pose, seed.votes);
    let probes = &search.index.probes[seed.view as usize];
    let (level, level_from_units) = probes.level(&scene.pyramid, &pose, pose.scale());
    let glance = probes.aim(simd, level, &level_from_units).glance(level);
    let glanced = probes.test_colours(simd, &glance, [0.0; 2], scene.in_colour);
    let probed = probes.test_edges(simd, level, &level_from_units, [0.0; 2], &glance, glanced);
    let row = [
        &[seed.score.clamp(-8.0, 4.0)],
        &probed.row()[1..],
        outlined.row(),
        coloured(search, look, &pose).row(),
    ]
    .concat();
    let score = search.classifiers.aligned.log_odds(simd, &row);
    Some((Hypothesis { pose, score, ..*seed }, row))
}
