//! The log odds that a hypothesis has for the number of chances to be fooled.
//!
//! That number grows with the objects known, and charging for it keeps false detections about as rare
//! with a thousand objects as with one. Nothing is charged for the picture's size: an instance scores
//! the same whatever lies around it, so false detections are level for each megapixel.

use crate::model::Gallery;

const USUAL_OBJECTS: f32 = 20.0;
/// Objects that resemble each other share their chances, so each counts less than in full.
const WEIGHT: f32 = 0.6;
/// Even one object has many views, poses and sizes to be fooled by.
const BASE_OBJECTS: f32 = 3.0;

pub fn prior(gallery: &Gallery) -> f32 {
    -WEIGHT
        * ((gallery.numbering.objects.len() as f32 + BASE_OBJECTS) / (USUAL_OBJECTS + BASE_OBJECTS))
            .ln()
}
