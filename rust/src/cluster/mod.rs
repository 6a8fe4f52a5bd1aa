//! Grouping the matches that speak of one instance.

pub mod dbscan;
pub mod sets;
pub mod votes;
