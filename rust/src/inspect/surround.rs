//! What a reference picture shows around its mask, which the view itself does not keep.
//!
//! A mask may follow the part's outline, or leave out a piece of the part, such as a date code. Only
//! where the picture shows bare ground beside the mask is anything outside the mask a fault.

use bytemuck::{Pod, Zeroable};

use super::grid::{dilated, places};
use crate::base::statistics::{median, quantile};
use crate::geometry::{Point, Transform};
use crate::image::{Plane, opponent};
use crate::model::{Given, Shape};
use crate::store::Buffer;
use crate::verify::pixel::{Colour, gap};

/// Units that are looked at on each side of the mask's box.
pub const REACH: f32 = 4.0;
/// Ground may have between these shares of its median brightness, as in a shadow, and differ from
/// that by so many levels, with the part's brightest value at 255.
const SHADE: [f32; 2] = [0.5, 1.15];
const MAX_DIFFERENCE: f32 = 22.0;
/// With less of it plain, the ground is clutter.
const MIN_PLAIN: f32 = 0.75;
/// Units around anything else that are not taken for ground, which closes the gaps between letters.
const GAP: usize = 3;
const MIN_POINTS: usize = 16;
/// Pixels beside the mask, in which the part's soft edge lies.
const EDGE: isize = 3;
/// Points tried in each square unit, along each axis.
const POINTS: usize = 2;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// The colour of the ground, in the levels of the view's detail.
    pub ground: Colour,
    /// 1 if the picture had one channel, and so says nothing of colour.
    pub is_monochrome: u32,
}

#[derive(Clone, Default)]
pub struct Surround {
    pub header: Header,
    /// For each square unit of [`Self::cells`], 1 if what is not the part there is bare ground. It
    /// is empty if the picture shows no such ground.
    pub clear: Buffer<u8>,
}

/// What a point of the picture is.
#[derive(Clone, Copy)]
enum Seen {
    Part(f32),
    Outside(Colour),
    Unknown,
}

impl Surround {
    /// The size of the grid of square units, and where it lies.
    pub fn cells(shape: &Shape) -> ([usize; 2], Transform) {
        let size = shape.extent().map(|side| (side + 2.0 * REACH).ceil() as usize);
        (size, Transform::scale_then_shift(1.0, size.map(|side| (1.0 - side as f32) / 2.0)))
    }

    pub fn new(view: &Given, shape: &Shape) -> Self {
        let is_monochrome = u32::from(view.pixels.channels == 1);
        let mut surround =
            Self { header: Header { is_monochrome, ground: [0.0; 3] }, ..Self::default() };
        let Some(mask) = view.mask.filter(|_| shape.masked) else { return surround };
        let ([width, height], units_from_cells) = Self::cells(shape);
        let from_points =
            shape.view_from_units() * units_from_cells * Transform::resize(1.0 / POINTS as f32);
        let points = || places([width * POINTS, height * POINTS]);
        let seen = points().map(|(x, y)| look(view, mask, from_points.apply([x as f32, y as f32])));
        let seen = Vec::from_iter(seen);
        let parts = seen.iter().filter_map(|s| if let Seen::Part(v) = s { Some(*v) } else { None });
        let gain = 255.0 / quantile(parts, 0.999).max(1e-20);
        let outside = || {
            points().zip(&seen).filter_map(|((x, y), seen)| match seen {
                Seen::Outside(colour) => Some(((x / POINTS, y / POINTS), colour.map(|c| c * gain))),
                _ => None,
            })
        };
        // The ground is what lies around the mask's box, or just inside its sides.
        let is_rim = |(x, y): (usize, usize)| {
            x.min(y).min(width - 1 - x).min(height - 1 - y) <= REACH as usize + 1
        };
        let rim = Vec::from_iter(outside().filter(|&(at, _)| is_rim(at)).map(|(_, colour)| colour));
        let ground = [0, 1, 2].map(|channel| median(rim.iter().map(|colour| colour[channel])));
        let differs = |colour: Colour| {
            let shade = (colour[0] / ground[0].max(1.0)).clamp(SHADE[0], SHADE[1]);
            gap(colour, ground.map(|level| level * shade)).sqrt() > MAX_DIFFERENCE
        };
        let plain = rim.iter().filter(|&&colour| !differs(colour)).count();
        if plain < MIN_POINTS || (plain as f32) < MIN_PLAIN * rim.len() as f32 {
            return surround;
        }
        let mut marked = Plane::new(width, height);
        outside().filter(|&(_, colour)| differs(colour)).for_each(|(at, _)| marked[at] = 1.0);
        let marked = dilated(&marked, GAP);
        surround.header.ground = ground;
        surround.clear =
            Vec::from_iter(places([width, height]).map(|at| u8::from(marked[at] == 0.0))).into();
        surround
    }

    pub fn is_sound(&self, shape: &Shape) -> bool {
        let [width, height] = Self::cells(shape).0;
        (self.clear.is_empty() || self.clear.len() == width * height)
            && self.header.ground.iter().all(|level| level.is_finite())
    }
}

fn look(view: &Given, mask: &[bool], [x, y]: Point) -> Seen {
    let (pixels, x, y) = (&view.pixels, x.round() as isize, y.round() as isize);
    let flag = |x: isize, y: isize| {
        let is_inside =
            (0..pixels.width as isize).contains(&x) && (0..pixels.height as isize).contains(&y);
        is_inside.then(|| mask[y as usize * pixels.width + x as usize])
    };
    let is_near = || {
        let steps = [-EDGE, 0, EDGE];
        steps.iter().any(|dy| steps.iter().any(|dx| flag(x + dx, y + dy) == Some(true)))
    };
    let colour = || pixels.rgb(x as usize, y as usize);
    match flag(x, y) {
        Some(true) => Seen::Part(colour().into_iter().fold(0.0, f32::max)),
        Some(false) if !is_near() => Seen::Outside(opponent(colour())),
        _ => Seen::Unknown,
    }
}
