//! For tests that hold a network against its twin in `training/network/`.

use super::{CHANNELS, Map, SIDE};

/// One of `made_up_crops` in `training/network/model.py`.
pub fn draw_waves(into: &mut Map, shift: f32, radius: f32) {
    for (y, at) in (0..SIDE).flat_map(|y| (0..CHANNELS * SIDE).map(move |at| (y, at))) {
        let (u, v, channel) = ((at / CHANNELS) as f32, y as f32, (at % CHANNELS) as f32);
        let wave = 0.5 + 0.3 * ((u - shift) * (channel + 1.0) / 9.0).sin() * (v / 7.0).cos();
        let inside = f32::from((u - 31.5).hypot(v - 31.5) < radius);
        into.at_mut(0, y)[at] = inside * if channel < 3.0 { wave } else { 1.0 };
    }
}

/// The core rounds weights and values to bytes, so it may be off by `slack` and a twentieth.
pub fn assert_as_trained(got: &[f32], record: &str, slack: f32) {
    let record: serde_json::Value = serde_json::from_str(record).unwrap();
    let trained: Vec<f32> = serde_json::from_value(record["answers"].clone()).unwrap();
    assert_eq!(got.len(), trained.len());
    let is_near = |(a, b): (&f32, &f32)| (a - b).abs() < slack + 0.05 * b.abs();
    assert!(got.iter().zip(&trained).all(is_near), "{got:?} against {trained:?}");
}
