//! Points, transforms, contours and clusters in the plane.

pub mod circles;
pub mod complex;
pub mod contour;
pub mod dbscan;
pub mod fragments;
mod freedom;
mod place;
pub mod step;
mod transform;

pub use freedom::{Fit, Freedom};
pub use place::{Nearness, Place, Places, is_same_pose, without_copies};
pub use transform::{Point, Transform, angle_between, distance, floor, length};
