//! What the network of [`crate::parts`] says of a view. It follows from the templates, so it is made
//! when a search first asks, and is never stored.

use crate::geometry::Transform;
use crate::network::TEXTURE;

/// The lengths of the descriptors of a part and of a whole object.
pub const PART: usize = 32;
pub const WHOLE: usize = 56;

pub struct Embedding {
    pub units_from_crop: Transform,
    /// To the frame in which the object has its centre at 0, and a standard deviation of 1.
    pub standard_from_units: Transform,
    /// The cells of the crop that lie in the mask.
    pub parts: Vec<Part>,
    pub whole: [f32; WHOLE],
}

pub struct Part {
    pub cell: usize,
    /// The share of the cell that shows the object.
    pub weight: f32,
    pub descriptor: [f32; PART],
    pub texture: [f32; TEXTURE],
}
