//! Finding solids, and their poses in space.
//!
//! A solid's colours point to [`places`] in a picture's [`cells`]. A [`scan`] tries coarse templates
//! of all its sides there. The best are each given a [`fit`] of the rigid pose to the picture's edges,
//! and are scored by their [`evidence`], in a [`cascade`] of ever finer stages.

mod cascade;
mod cells;
mod context;
mod detect;
mod edgels;
mod evidence;
mod fit;
mod least_squares;
mod light;
mod lines;
mod places;
mod refine;
mod report;
mod responses;
mod scan;

pub use detect::{Parameters, SolidSearch, assumed_matrix, solid_scene, with_solids};
