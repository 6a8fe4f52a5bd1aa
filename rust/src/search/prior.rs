//! The log odds that a hypothesis has for the number of chances to be fooled.
//!
//! That number grows with the objects known, and with the places that an area has for an instance of
//! some size: `prior = -w ln(objects) - ln(places)`, each against its usual number. Nothing is charged
//! for the picture's own area. An instance so scores the same whatever lies around it, and false
//! detections are level for each megapixel.

use crate::model::Gallery;

const USUAL_OBJECTS: f32 = 20.0;
/// Even one object has many views and poses to be fooled by.
const BASE_OBJECTS: f32 = 3.0;
/// Scene pixels per unit: of a usual instance, and of one so large that only its pose is left to chance.
const USUAL_SCALE: f32 = 1.13;
const MAX_SCALE: f32 = 4.9;
/// Objects that resemble each other, and large instances that overlap, share their chances, so these
/// count less than in full.
const SHARED: f32 = 0.6;

/// For an instance with `scale` scene pixels per unit.
pub fn prior(gallery: &Gallery, scale: f32) -> f32 {
    let objects =
        (gallery.numbering.objects.len() as f32 + BASE_OBJECTS) / (USUAL_OBJECTS + BASE_OBJECTS);
    let places = (USUAL_SCALE / scale.min(MAX_SCALE)).powi(2);
    -SHARED * objects.ln() - places.ln() * if places > 1.0 { 1.0 } else { SHARED }
}
