//! A view drawn upright at any resolution, for laying over a scene.
//!
//! Drawing a large view costs more than comparing it, and one picture after another shows the same
//! objects at the same sizes. So the latest drawings of all models are kept, within one budget.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use nalgebra::Matrix2;

use super::serial::Serial;
use super::{Appearance, Cutout, Rendition};

/// The most drawings that are kept, and the most pixels in all of them. A pixel takes 20 bytes. The
/// latest drawing is kept whatever its size.
const MAX_KEPT: usize = 64;
const MAX_PIXELS: usize = 2_000_000;
/// The finest template is enlarged by up to this factor before the detail is drawn in its place.
const MAX_ENLARGEMENT: f32 = 1.05;

/// The latest first.
static KEPT: ArcSwapOption<Vec<Kept>> = ArcSwapOption::const_empty();

#[derive(Clone)]
struct Kept {
    key: (Serial, f32),
    drawn: Arc<Rendition>,
}

impl Appearance {
    /// Ready to be drawn at `scale` pixels per unit.
    pub fn cutout(&self, scale: f32) -> Cutout {
        if self.has_detail() && scale > MAX_ENLARGEMENT * self.finest().grid.scale {
            return Cutout::from_detail(self.detail(), &self.shape, scale);
        }
        Cutout::from_template(self.at_least(scale), &self.shape, scale.max(0.1))
    }

    /// Drawn at `scale` pixels per unit.
    pub fn upright(&self, scale: f32) -> Arc<Rendition> {
        let key = (self.serial, scale);
        if let Some(kept) =
            KEPT.load().iter().flat_map(|all| all.iter()).find(|kept| kept.key == key)
        {
            return kept.drawn.clone();
        }
        let drawn = Arc::new(self.cutout(scale).render(Matrix2::identity() * scale, 1));
        KEPT.rcu(|older| {
            let mut pixels = drawn.coverage.values.len();
            let older = older.iter().flat_map(|all| all.iter()).filter(|kept| kept.key != key);
            let fitting = older.take(MAX_KEPT - 1).take_while(|kept| {
                pixels += kept.drawn.coverage.values.len();
                pixels <= MAX_PIXELS
            });
            let latest = Kept { key, drawn: drawn.clone() };
            Some(Arc::new(Vec::from_iter([latest].into_iter().chain(fitting.cloned()))))
        });
        drawn
    }
}
