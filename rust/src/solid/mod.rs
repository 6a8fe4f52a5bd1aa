//! What a model keeps of an object whose shape in space is known: from a mesh, or from posed views.
//!
//! Both become a mesh with paint, which is rendered from all round. The model keeps an [`Aspect`] of
//! each rendering, a light copy of the mesh to draw outlines with, and the object's symmetries.

pub mod aspect;
pub mod hull;
mod learned;
pub mod mesh;
pub mod palette;
pub mod raster;
pub mod rendering;
pub mod sampling;
mod shadow;
mod stored;
pub mod symmetry;
pub mod templates;
pub mod tone;

pub use learned::{Solid, Source};
pub use stored::{read_solids, write_solids};
