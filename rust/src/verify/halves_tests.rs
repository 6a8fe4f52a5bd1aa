//! The sums over half of the sectors against a scalar statement of them.

use proptest::collection::vec;
use proptest::prelude::*;

use super::{Sums, sum_half};
use crate::base::simd::*;
use crate::geometry::{Point, Transform, distance, length};
use crate::testing::*;
use crate::verify::blocks::Blocks;
use crate::verify::rated::{BlockPhotometry, Rated};

const EXTENT: Point = [50.0, 30.0];

/// One lane of [`Blocks`], with its centre in units.
#[derive(Clone, Copy, Debug)]
struct Block {
    centre: Point,
    seen: f32,
    core: f32,
    template: Colour,
    scene: Colour,
    products: [f32; 3],
}

/// The scene is near the template, so that agreements are neither all 0 nor all 1.
fn blocks() -> impl Strategy<Value = Block> {
    let (colour, change) =
        ([5f32..255.0, -40f32..40.0, -40f32..40.0], [0.7f32..1.3, 0.7f32..1.3, 0.7f32..1.3]);
    let gradients = (0f32..12.0, 0f32..12.0, -1f32..1.0);
    ([-25f32..25.0, -15f32..15.0], 0f32..1.0, 0f32..1.0, colour, change, gradients).prop_map(
        |(centre, seen, deep, template, change, (a, b, cosine))| {
            let scene = [0, 1, 2].map(|c| template[c] * change[c]);
            Block {
                centre,
                seen,
                core: seen * deep,
                template,
                scene,
                products: [a * a, a * b * cosine, b * b],
            }
        },
    )
}

fn gathered<S: Simd>(simd: S, blocks: &[Block; LANES]) -> Blocks<S> {
    let field = |of: &dyn Fn(Block) -> f32| F::load_array(simd, blocks.map(of));
    Blocks {
        centre: [0, 1].map(|axis| field(&|block| block.centre[axis])),
        area: field(&|_| 1.0),
        seen: field(&|block| block.seen),
        core: field(&|block| block.core),
        template: [0, 1, 2].map(|c| field(&|block| block.template[c])),
        scene: [0, 1, 2].map(|c| field(&|block| block.scene[c])),
        products: [0, 1, 2].map(|k| field(&|block| block.products[k])),
    }
}

fn sector([x, y]: Point) -> u8 {
    4 * u8::from(x > 0.0)
        + 2 * u8::from(y > 0.0)
        + u8::from(y.abs() / EXTENT[1] > x.abs() / EXTENT[0])
}

/// What one block adds.
fn naive(block: &Block, photometry: &BlockPhotometry, noise: f32, in_colour: bool) -> Sums {
    let &Block { seen, core, products: [aa, ab, bb], .. } = block;
    let [a, b] = [block.template, block.scene]
        .map(|colour| if in_colour { brightness(colour) } else { colour[0] });
    let [hue_a, hue_b] =
        if in_colour { [hue(block.template, 8.0), hue(block.scene, 4.0)] } else { [[0.0; 2]; 2] };
    let like_hue = |tint: Point, width: f32| {
        let apart = distance([hue_a[0] + tint[0], hue_a[1] + tint[1]], hue_b);
        cauchy(apart, width * (1.0 + 8.0 * length(hue_a).powi(2)).sqrt())
    };
    let texture = core * (1.0 - cauchy(aa.sqrt(), 3.0));
    let correlation = ab / (aa + 0.1).sqrt() / (bb + 0.1 * noise.powi(2)).sqrt();
    let floor =
        (photometry.contrast.min(photometry.gain) + 0.008 * b).powi(2) + 2.0 * noise.powi(2);
    let (lit_gradient, lit) = (photometry.contrast.powi(2) * aa, photometry.gain * a);
    Sums {
        seen,
        core,
        texture,
        structure: texture * correlation,
        fine_structure: texture * correlation.max(0.0).powi(4),
        similarity: core * (2.0 * photometry.contrast * ab + floor) / (lit_gradient + bb + floor),
        flat: core - texture,
        clutter: (core - texture) * bb / (bb + 3.0 * (lit_gradient + floor)),
        template_gradient: core * aa.sqrt(),
        scene_gradient: core * bb.sqrt(),
        shade: seen * cauchy(b - lit, 0.06 * (b + lit + 12.0)),
        hue: seen * like_hue(photometry.tint, 0.03),
        rough_hue: seen * like_hue([0.0; 2], 0.09),
        a: seen * a,
        b: seen * b,
        aa: seen * a * a,
        ab: seen * a * b,
        bb: seen * b * b,
        red_a: seen * hue_a[0],
        yellow_a: seen * hue_a[1],
        red_b: seen * hue_b[0],
        yellow_b: seen * hue_b[1],
        hue_aa: seen * dot(hue_a, hue_a),
        hue_ab: seen * dot(hue_a, hue_b),
        hue_bb: seen * dot(hue_b, hue_b),
    }
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn each_sum_is_its_formula_over_the_chosen_wedges(
        runs in vec(prop::array::uniform16(blocks()), 1..5),
        [gain, contrast, noise] in [0.7f32..1.3, 0.5f32..1.5, 0.3f32..3.0],
        tint in [-0.03f32..0.03, -0.03f32..0.03],
        sectors: u8,
        in_colour: bool,
    ) {
        let photometry = BlockPhotometry { gain, contrast, tint, hue: [0.0; 2] };
        let chosen = runs.iter().flatten().filter(|block| sectors >> sector(block.centre) & 1 == 1);
        let each = Vec::from_iter(chosen.map(|block| naive(block, &photometry, noise, in_colour)));
        let expected = Vec::from_iter((0..Sums::NAMES.len()).map(|k| each.iter().map(|sums| sums.row()[k]).sum::<f32>()));
        let in_units = Transform::scale_then_shift(1.0, [0.0; 2]);
        under_each_level!(simd => {
            let rate = |run| Rated::new(&gathered(simd, run), &in_units, EXTENT, in_colour, noise);
            let found = sum_half(simd, &Vec::from_iter(runs.iter().map(rate)), sectors, &photometry, noise);
            assert_close(Sums::NAMES, found.row(), &expected);
        });
    }
}
