//! Tolerant matching of an object's parts, by a small network.
//!
//! Exact alignment fails on a crumpled bag, or on a toy seen from a new side. Here a [`crop`] of the
//! scene and one of a view each go through the [`network`], which describes them cell by cell. The
//! [`matcher`] lets each cell seek its like anywhere in the other crop, and says from those matches
//! whether the object is the same, and where it lies.

mod convolution;
mod crop;
pub mod matcher;
mod network;
mod weights;

pub use network::Description;

use crate::geometry::Transform;
use crate::image::Scene;
use crate::model::Appearance;
use crate::model::embedding::{Embedding, Part};
use network::{CELLS, describe};

/// A view's cell takes part if more than this share of it lies in the mask.
const MIN_KNOWN: f32 = 0.3;

pub fn describe_scene(scene: &Scene, scene_from_crop: &Transform) -> Box<Description> {
    describe(|into| {
        vectorised!(simd => crop::draw_scene(simd, &scene.pyramid, scene_from_crop, into));
    })
}

/// A view's embedding for this scene, which the view keeps for later searches.
pub fn embedding<'a>(look: &'a Appearance, scene: &Scene) -> &'a Embedding {
    look.embeddings[usize::from(scene.in_colour)]
        .get_or_init(|| Box::new(embed(look, scene.in_colour)))
}

fn embed(look: &Appearance, in_colour: bool) -> Embedding {
    let (units_from_crop, units_from_standard) = crop::frames(look);
    let said = describe(|into| {
        vectorised!(simd => crop::draw_view(simd, look, &units_from_crop, in_colour, into));
    });
    embedding_of(&said, units_from_crop, units_from_standard.inverse())
}

fn embedding_of(
    said: &Description,
    units_from_crop: Transform,
    standard_from_units: Transform,
) -> Embedding {
    let parts = (0..CELLS).filter(|&cell| said.known[cell] > MIN_KNOWN).map(|cell| Part {
        cell,
        weight: said.foreground[cell] * said.known[cell],
        descriptor: said.parts.each_ref().map(|channel| channel[cell]),
    });
    Embedding { units_from_crop, standard_from_units, parts: parts.collect(), whole: said.whole }
}

/// The crops are those of `twin_cases` in `training/network/model.py`.
#[test]
fn the_core_answers_as_the_trained_network_did() {
    let waves = |shift: f32, radius: f32| {
        describe(|into| {
            for (y, at) in (0..crop::SIDE).flat_map(|y| (0..4 * crop::SIDE).map(move |at| (y, at)))
            {
                let (u, v, channel) = ((at / 4) as f32, y as f32, (at % 4) as f32);
                let wave =
                    0.6 + 0.3 * ((u - shift) * (channel + 1.0) / 9.0).sin() * (v / 7.0).cos();
                let inside = f32::from((u - 31.5).hypot(v - 31.5) < radius);
                into.at_mut(0, y)[at] = inside * if channel < 3.0 { wave } else { 1.0 };
            }
        })
    };
    let same = Transform::scale_then_shift(1.0, [0.0; 2]);
    let found = matcher::compare(&waves(6.0, 99.0), &embedding_of(&waves(0.0, 24.0), same, same));
    let got = [&[found.same][..], &found.extent, &[found.error], &found.rotation].concat();
    let record: serde_json::Value =
        serde_json::from_str(include_str!("../../data/network.json")).unwrap();
    let trained: Vec<f32> = serde_json::from_value(record["answers"].clone()).unwrap();
    assert_eq!(got.len(), trained.len());
    // The weights have been rounded to bytes since.
    let is_near = |(a, b): (&f32, &f32)| (a - b).abs() < 0.02 + 0.05 * b.abs();
    assert!(got.iter().zip(&trained).all(is_near), "{got:?} against {trained:?}");
}
