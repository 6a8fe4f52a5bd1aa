//! The options of `Config.thesis()`, which documents them and holds their defaults.

use serde::Deserialize;

use super::miniature::LARGEST_SIZE;
use crate::base::error::{Error, Result};
use crate::thesis::coherency::channels::Kept;
use crate::thesis::coherency::claim::Tolerance;
use crate::thesis::coherency::ring::{Ring, Test};
use crate::thesis::descriptor::channel::Space;
use crate::thesis::descriptor::encoding::Encoding;
use crate::thesis::kdtree::priority::{MAX_NEIGHBOURS, Wanted};
use crate::thesis::kdtree::words::MAX_AXES;
use crate::thesis::majority::Bins;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum BasisSource {
    Natural,
    Objects,
}

#[derive(Clone, Deserialize)]
pub struct Options {
    effort: f32,
    pub sizes: Vec<usize>,
    pub window_diameter: usize,
    pub learn_spacing: usize,
    pub search_spacing: usize,
    pub channels: Space,
    pub encoding: Encoding,
    pub basis: BasisSource,
    pub dimensions: usize,
    neighbours: usize,
    epsilon: f32,
    channel_position: f32,
    channel_azimuth: f32,
    channel_angle: f32,
    channel_size: f32,
    pub channel_sets: Kept,
    spatial_position: f32,
    spatial_azimuth: f32,
    spatial_angle: f32,
    spatial_size: f32,
    spatial_radius: u8,
    spatial_min_places: usize,
    spatial_agreement: f64,
    spatial_test: Test,
    pub cluster_radius: f32,
    pub cluster_min_points: usize,
    azimuth_bin: f32,
    angle_bin: f32,
    position_bin: f32,
    pub size_bin: f32,
}

impl Options {
    /// Python explains what is wrong with a user's options. This guards the stages against a file's.
    pub fn parse(json: &str) -> Result<Self> {
        let invalid = |cause: &dyn std::fmt::Display| {
            Error::Input(format!("invalid thesis options: {cause}"))
        };
        let o: Self = serde_json::from_str(json).map_err(|cause| invalid(&cause))?;
        let sound = (1..=16).contains(&o.sizes.len())
            && o.sizes.iter().all(|size| (1..=LARGEST_SIZE).contains(size))
            && (5..=21).contains(&o.window_diameter)
            && o.window_diameter % 2 == 1
            && [o.learn_spacing, o.search_spacing].iter().all(|spacing| (1..=16).contains(spacing))
            && (1..=MAX_AXES).contains(&o.dimensions)
            && (1..=MAX_NEIGHBOURS).contains(&o.neighbours)
            && (o.epsilon / o.effort >= 0.0 && o.cluster_radius <= 64.0)
            && o.cluster_min_points < 1 << 20
            && [o.azimuth_bin, o.angle_bin].iter().all(|bin| (0.1..=120.0).contains(bin))
            && [o.position_bin, o.size_bin].iter().all(|bin| (0.1..=256.0).contains(bin));
        if sound { Ok(o) } else { Err(invalid(&"a value is out of range")) }
    }

    pub fn wanted(&self) -> Wanted {
        Wanted { neighbours: self.neighbours, epsilon: self.epsilon / self.effort }
    }

    pub fn across_channels(&self) -> Tolerance {
        Tolerance {
            position: self.channel_position,
            azimuth: self.channel_azimuth,
            angle: self.channel_angle,
            size: self.channel_size,
        }
    }

    pub fn ring(&self) -> Ring {
        Ring {
            radius: self.spatial_radius.into(),
            min_places: self.spatial_min_places,
            agreement: self.spatial_agreement,
            test: self.spatial_test,
            within: Tolerance {
                position: self.spatial_position,
                azimuth: self.spatial_azimuth,
                angle: self.spatial_angle,
                size: self.spatial_size,
            },
        }
    }

    pub fn bins(&self) -> Bins {
        Bins {
            azimuth: self.azimuth_bin,
            angle: self.angle_bin,
            position: self.position_bin,
            size: self.size_bin,
        }
    }
}
