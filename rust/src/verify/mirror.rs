//! Whether a view is nearly its own mirror image, and at which rotation.
//!
//! The mirrored variant is sought in a drawing of the view, as [`super::symmetry`] seeks the view itself.

use super::drawing::Drawing;
use super::symmetry::{PROMISING, guess_centres};
use crate::geometry::Transform;
use crate::geometry::step::SIMILARITY;
use crate::model::{Appearance, Symmetry};

/// Every second degree is near enough for alignment to do the rest.
const STEPS: u32 = 180;

/// From the units of `mirrored` to those of `plain`, where the two are most alike. `None` if they
/// are unlike at every rotation.
pub fn plain_from_mirrored(plain: &Appearance, mirrored: &Appearance) -> Option<Transform> {
    *mirrored.mirror.get_or_init(|| Box::new(find(plain, mirrored)))
}

fn find(plain: &Appearance, mirrored: &Appearance) -> Option<Transform> {
    let mut drawing = Drawing::new(plain, plain.base());
    let least = PROMISING * drawing.met(Transform::resize(1.0));
    drawing.template = mirrored.base();
    let starts = guess_centres(plain.base())?.into_iter().flat_map(|centre| {
        // Units start at the middle of the box, so the mirror has put the centre at (-x, y).
        let centred = Transform::scale_then_shift(1.0, [2.0 * centre[0], 0.0]);
        let about = Symmetry { centre, ..Symmetry::NONE };
        (0..STEPS).map(move |step| about.rotation(step as f32 / STEPS as f32) * centred)
    });
    let (met, start) =
        starts.map(|start| (drawing.met(start), start)).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (met >= least).then(|| {
        let (aligner, start) = (drawing.aligner(), drawing.grid_from_units * start);
        let pose = vectorised!(simd => aligner.align::<_, SIMILARITY>(simd, start, &[1.0, 0.6]));
        drawing.grid_from_units.inverse() * pose
    })
}
