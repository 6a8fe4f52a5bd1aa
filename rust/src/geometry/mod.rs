//! Points, transforms, contours and clusters in the plane; cameras and rigid poses in space.

mod camera;
pub mod circles;
pub mod complex;
pub mod contour;
pub mod dbscan;
pub mod distortion;
pub mod flat_pose;
pub mod fragments;
mod freedom;
mod place;
mod rigid;
pub mod step;
mod transform;

pub use camera::Camera;
pub use distortion::Distortion;
pub use freedom::{Fit, Freedom};
pub use place::{Nearness, Place, Places, is_same_pose, without_copies};
pub use rigid::Rigid;
pub use transform::{Point, Transform, angle_between, distance, floor, length};
