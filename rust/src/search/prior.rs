//! Log odds for the number of chances to be fooled.
//!
//! That number grows with the objects known, and with the places where an instance of some size
//! could be. Charging for it keeps the rate of false detections level between a model of one object
//! and one of a thousand, and between a thumbnail and a picture of many megapixels.

use super::Search;
use crate::model::UNITS_ACROSS;

const USUAL_OBJECTS: f32 = 20.0;
/// As for an instance of 45 pixels in a picture of 640 x 480.
const USUAL_PLACES: f32 = 150.0;
/// Even an instance that fills the picture has some freedom of pose.
const FEWEST_PLACES: f32 = 8.0;
/// Objects that resemble each other, and large instances that overlap, share their chances, so
/// these count less than in full.
const OBJECTS_WEIGHT: f32 = 0.6;
const FEW_PLACES_WEIGHT: f32 = 0.6;

/// For an instance with `scale` scene pixels per unit.
pub fn prior(search: &Search, scale: f32) -> f32 {
    let (pyramid, first) = (&search.scene.pyramid, &search.scene.pyramid.levels[0]);
    let side = UNITS_ACROSS * scale / pyramid.shrinks[0];
    let places =
        ((first.width() * first.height()) as f32 / (side * side)).max(FEWEST_PLACES) / USUAL_PLACES;
    let objects = (search.gallery.objects.len() as f32 + 3.0) / (USUAL_OBJECTS + 3.0);
    -OBJECTS_WEIGHT * objects.ln()
        - places.ln() * if places > 1.0 { 1.0 } else { FEW_PLACES_WEIGHT }
}
