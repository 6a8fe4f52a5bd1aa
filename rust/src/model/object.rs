//! An object and its views.
//!
//! What holds for the whole thing is a field of [`Object`], and what holds for one picture of it is
//! a field of [`View`]. Both are stored by name, so a new field needs only a default.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Appearance, Flat, Placement, Variant};
use crate::solid::Solid;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A homography maps its view onto any instance.
    #[default]
    Flat,
    /// An instance lies between its views, and none of them fits exactly.
    Solid,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Object {
    pub name: String,
    pub kind: Kind,
    /// A negative has one view and no name. It competes for places, and is never reported.
    pub negative: bool,
    /// Its shape in space, if a mesh or posed views have given it one.
    #[serde(skip)]
    pub solid: Option<Arc<Solid>>,
    /// Its views and their variants, as rows of the gallery.
    #[serde(skip)]
    pub rows: Vec<u32>,
    /// How many of those rows were given.
    #[serde(skip)]
    pub views: usize,
}

#[derive(Clone)]
pub struct View {
    pub object: u32,
    /// Azimuth and elevation in degrees, each NaN if unknown.
    pub viewpoint: [f32; 2],
    pub variant: Variant,
    /// `None` if its size is unknown.
    pub placement: Option<Arc<Placement>>,
    pub look: Arc<Appearance>,
}

impl View {
    /// Its size, if it shows a flat object whose size is known.
    #[inline]
    pub fn flat(&self) -> Option<Flat> {
        self.placement.as_ref()?.flat
    }

    /// Such a view stands upright on a turntable, and its instances lie between it and its neighbours.
    #[inline]
    pub fn has_azimuth(&self) -> bool {
        !self.viewpoint[0].is_nan()
    }
}

impl Kind {
    /// An object that needs several pictures is taken for a solid.
    pub(super) fn with_views(count: usize) -> Self {
        if count > 1 { Self::Solid } else { Self::Flat }
    }
}
