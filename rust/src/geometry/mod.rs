//! Points, transforms, contours and clusters in the plane.

pub mod contour;
pub mod dbscan;
mod transform;

pub use transform::{Point, Transform, angle_between, distance, floor, length};
