//! Selecting the detections among the verified hypotheses.
//!
//! [`suppress`] leaves one hypothesis for each instance, by the [`claims`] that they have on each
//! other's evidence. [`identify`] decides its name among look-alikes, with the help of [`copy`] and
//! [`size`]. [`face`] decides its face, and [`final_pose`] its pose.
//! [`narrowed`] makes a search with options answer as a full one would.
//! With a camera, [`locate`] fits a flat object's rigid pose.

pub mod claims;
mod copy;
mod face;
pub mod final_pose;
pub mod identify;
pub mod locate;
pub mod narrowed;
pub mod report;
mod size;
pub mod suppress;
