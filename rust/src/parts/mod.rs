//! Tolerant matching of an object's parts, by a small network.
//!
//! Exact alignment fails on a crumpled bag, or on a toy seen from a new side. Here a [`crop`] of the
//! scene and one of a view each go through the network, whose [`description`] is cell by cell. The
//! [`matcher`] lets each cell seek its like anywhere in the other crop, and says from those matches
//! whether the object is the same, and where it lies.

mod crop;
mod description;
pub mod matcher;

pub use description::Description;

use crate::geometry::Transform;
use crate::image::Scene;
use crate::model::Appearance;
use crate::model::embedding::{Embedding, Part};
use description::{CELLS, describe};

static WEIGHTS: &[u8] = include_bytes!("../../data/parts.safetensors");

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
        texture: said.textures.each_ref().map(|channel| channel[cell]),
    });
    Embedding { units_from_crop, standard_from_units, parts: parts.collect(), whole: said.whole }
}

#[test]
fn the_core_answers_as_the_trained_network_did() {
    use crate::network::twins::{assert_as_trained, draw_waves};
    let waves = |shift: f32, radius: f32| describe(|into| draw_waves(into, shift, radius));
    let same = Transform::scale_then_shift(1.0, [0.0; 2]);
    let found = matcher::compare(&waves(6.0, 99.0), &embedding_of(&waves(0.0, 24.0), same, same));
    let got = [&[found.same][..], &found.extent, &[found.error], &found.rotation].concat();
    assert_as_trained(&got, include_str!("../../data/parts.json"), 0.02);
}
