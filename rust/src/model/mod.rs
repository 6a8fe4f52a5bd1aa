//! What a model keeps of its objects and their views, for every preset.
//!
//! Poses inside the core map a view's *units* to the scene. The origin is the centre of the mask's
//! box, and a unit is such that the mask's area is about 40 x 40, whatever the view's resolution.

mod appearance;
mod blur;
mod changed;
mod cutout;
pub mod detail;
mod edges;
pub mod embedding;
pub mod foreground;
mod gallery;
mod given;
mod matting;
mod neighbours;
mod numbering;
mod object;
pub mod outline;
mod placement;
mod record;
mod rendition;
mod samples;
mod serial;
mod shape;
pub mod silhouette;
pub mod sketch;
pub mod solids;
mod stored;
pub mod stretches;
mod symmetry;
mod template;
pub mod tiles;
mod upright;
mod variant;
mod version1;

pub use appearance::Appearance;
pub use blur::SAMPLED;
pub use changed::Changed;
pub use cutout::Cutout;
pub use detail::{Detail, Premultiplied};
pub use edges::{EdgeBlock, EdgeLanes};
pub use gallery::Gallery;
pub use given::Given;
pub use numbering::Numbering;
pub use object::{Kind, Object, View};
pub use placement::{Flat, Placement, Shot};
pub use rendition::Rendition;
pub use samples::ColourSamples;
pub use shape::{Shape, Signature, UNITS_ACROSS};
pub use symmetry::Symmetry;
pub use template::Template;
pub use variant::Variant;

/// Places in a view are stored as 16-bit whole numbers of these steps.
pub const STEPS_PER_UNIT: f32 = 128.0;
