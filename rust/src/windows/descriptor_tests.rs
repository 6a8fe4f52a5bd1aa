//! The descriptor against a scalar statement of it.

use proptest::collection::vec;
use proptest::prelude::*;

use super::{BASIS_TEXT, CHROMA_WEIGHT, CONTRAST_WEIGHT, GAIN, HUE_WEIGHT, RADIUS};
use super::{describe, without_colour};
use crate::image::Image;
use crate::testing::{SCENE_SIDE, brightness, hue, mean, read, stagings, under_each_level};
use crate::windows::selection::Window;

#[derive(serde::Deserialize)]
struct Basis {
    luma: Vec<Vec<f32>>,
    chroma: Vec<Vec<f32>>,
}

fn naive(image: &Image, window: &Window, basis: &Basis) -> Vec<f32> {
    let mut places = vec![window.at];
    for ring in 1..=3 {
        for step in 0..6 * ring {
            let angle = std::f32::consts::TAU * step as f32 / (6 * ring) as f32;
            let (sin, cos) = (window.direction[1].atan2(window.direction[0]) + angle).sin_cos();
            let radius = RADIUS * ring as f32 / 3.0;
            places.push([window.at[0] + radius * cos, window.at[1] + radius * sin]);
        }
    }
    let colours = Vec::from_iter(places.iter().map(|&at| read(image, at).colour));
    let average = [0, 1, 2].map(|c| mean(colours.iter().map(|colour| colour[c])));
    let luma = Vec::from_iter(colours.iter().map(|colour| colour[0] - average[0]));
    // Chroma that merely follows the luma is shading of the mean hue.
    let chroma = [1, 2].map(|c| {
        let shaded = |luma: f32| average[c] * (1.0 + luma / (average[0] + 2.0));
        Vec::from_iter(colours.iter().zip(&luma).map(|(colour, &luma)| colour[c] - shaded(luma)))
    });
    let energy = |values: &[f32]| values.iter().map(|value| value * value).sum::<f32>();
    let floor = 0.2 + 0.008 * brightness(average);
    let luma_energy = energy(&luma) + floor * floor * places.len() as f32;
    let all_energy = luma_energy + energy(&chroma[0]) + energy(&chroma[1]);
    let project = |values: &[f32], rows: &[Vec<f32>], weight: f32| {
        let along =
            |axis: usize| values.iter().zip(rows).map(|(v, row)| v * row[axis]).sum::<f32>();
        Vec::from_iter((0..rows[0].len()).map(|axis| weight * along(axis)))
    };

    let deviation = (luma_energy / places.len() as f32).sqrt();
    let mut axes = project(&luma, &basis.luma, 1.0 / luma_energy.sqrt());
    axes.push(CONTRAST_WEIGHT * ((deviation / (average[0] + deviation)).sqrt() - 0.4));
    for c in 0..2 {
        axes.push(HUE_WEIGHT * hue(average, 4.0)[c]);
        axes.extend(project(&chroma[c], &basis.chroma, CHROMA_WEIGHT / all_energy.sqrt()));
    }
    axes.iter().map(|axis| (GAIN * axis).clamp(-127.0, 127.0)).collect()
}

/// Some cross the border, and their number is seldom a whole number of vectors.
fn windows() -> impl Strategy<Value = Vec<Window>> {
    let at = || 0.0..SCENE_SIDE as f32;
    let window = ([at(), at()], -3.2f32..3.2).prop_map(|(at, angle)| Window {
        at,
        direction: [angle.cos(), angle.sin()],
        ..Window::default()
    });
    vec(window, 1..40)
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn each_byte_is_its_formula_rounded(staging in stagings(40.0), windows in windows()) {
        let (scene, basis) = (staging.scene(), serde_json::from_str(BASIS_TEXT).unwrap());
        let image = &scene.pyramid.levels[0];
        let expected = Vec::from_iter(windows.iter().map(|window| naive(image, window, &basis)));
        under_each_level!(simd => {
            let mut found = Vec::new();
            describe(simd, image, &windows, &mut found);
            assert_eq!(found.len(), expected.len());
            for (found, expected) in found.iter().zip(&expected) {
                assert_eq!(found.len(), expected.len());
                let is_rounded = |(&byte, exact): (_, &f32)| (f32::from(byte) - exact).abs() < 0.52;
                assert!(found.iter().zip(expected).all(is_rounded), "{found:?}, not {expected:?}");
                assert!(!staging.is_grey || *found == without_colour(*found));
            }
        });
    }
}
