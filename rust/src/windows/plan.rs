//! At which sizes and slants a view is drawn, and how many windows each drawing gives.

use super::origin::{SCALES_PER_OCTAVE, SLANTS, code_of, scale_of};
use crate::model::Appearance;

/// Windows for one object, shared among its views.
const OBJECT_WINDOWS: f32 = 16_000.0;
/// A view gets at least this many, or more if it has more detail than two pixels per unit.
const VIEW_WINDOWS: f32 = 308.0;
/// The length in pixels of the smallest drawing: a little under that of the smallest instance.
const MIN_LENGTH: f32 = 37.0;
/// The pixels per unit of the largest drawing, for a view with the fewest windows.
const MAX_SCALE: f32 = 1.05;
const SIZES_PER_OCTAVE: f32 = 6.0;

/// How a view's windows are spent.
#[derive(Clone, Copy, PartialEq)]
pub struct Plan {
    windows: f32,
    /// The least and the greatest pixels per unit.
    pub scales: [f32; 2],
}

impl Plan {
    /// For a view of an object that has `views` of them. It changes only when their number doubles.
    pub fn new(look: &Appearance, views: usize) -> Self {
        let finest = look.finest().grid.scale;
        let least = VIEW_WINDOWS * (finest / 2.0).clamp(1.0, 2.5).powi(2);
        let windows = (OBJECT_WINDOWS / views.next_power_of_two() as f32).max(least);
        let plenty = windows / VIEW_WINDOWS;
        let smallest =
            (MIN_LENGTH * plenty.powf(-0.15).max(0.75) / look.shape.length()).min(0.78 * finest);
        let greatest = (MAX_SCALE * plenty.sqrt()).min(2.8).max(1.3 * smallest).min(1.03 * finest);
        Self { windows, scales: [smallest, greatest] }
    }

    /// Each drawing's scale code, slant and number of windows.
    pub fn drawings(&self) -> Vec<(u8, u8, usize)> {
        let [first, last] = self.scales.map(code_of);
        let ladder = (first..=last).step_by((SCALES_PER_OCTAVE / SIZES_PER_OCTAVE) as usize);
        let slants = [(1400.0, 5), (4000.0, 11), (12_000.0, SLANTS)]
            .iter()
            .rfind(|tier| self.windows >= tier.0)
            .map_or(1, |tier| tier.1);
        let mut drawings = Vec::new();
        for code in ladder {
            let scale = scale_of(code);
            drawings.push((code, 0, scale));
            // Two neighbouring sizes cover every scale of a scene. Slants take one or two such pairs.
            let rungs_down =
                ((self.scales[1].min(1.9) / scale).log2() * SIZES_PER_OCTAVE).floor() as i32;
            let slanted = match rungs_down {
                0 | 1 if slants > 5 => slants,
                4 | 5 => slants.min(11),
                _ => 0,
            };
            drawings.extend((1..slanted as u8).map(|slant| (code, slant, 0.6 * scale)));
        }
        let total: f32 = drawings.iter().map(|&(_, _, weight)| weight).sum();
        drawings
            .into_iter()
            .map(|(code, slant, weight)| (code, slant, (self.windows * weight / total) as usize))
            .collect()
    }
}
