//! Selecting the detections among the verified hypotheses.
//!
//! [`suppress`] leaves one hypothesis for each instance, by the [`claims`] that they have on each
//! other's evidence. [`identify`] decides its name among look-alikes, [`face`] its face, and
//! [`final_pose`] its pose. [`narrowed`] makes a search with options answer as a full one would.

pub mod claims;
mod face;
mod final_pose;
pub mod identify;
pub mod narrowed;
pub mod report;
pub mod suppress;
