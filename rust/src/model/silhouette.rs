//! The shape and colour of a plain view: one that gives windows nothing but its outline.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Template;
use crate::base::statistics::median;
use crate::geometry::complex::{Point, length};
use crate::geometry::contour::Contour;
use crate::geometry::fragments::Fragments;
use crate::image::bytes::{Colour, distance};
use crate::image::rgb;

/// Points kept on the mask's boundary, holes included, and inside it.
const RIM_POINTS: usize = 56;
const BODY_POINTS: usize = 48;
/// A view is plain if this share of it is near its median colour. The rest may be a marking.
const PLAIN_SHARE: f32 = 0.85;
/// In counts of a portrait whose brightest is 255: shading that one region can still hold.
const PLAIN_TOLERANCE: u8 = 16;

/// Whether a portrait leaves windows too little to describe. `opaque` gives the colour of each of
/// its `pixels` that lies on the object.
pub fn is_plain(pixels: usize, opaque: impl Fn(usize) -> Option<Colour>) -> bool {
    let near_median = |count: usize| {
        let sampled = scattered(pixels, 16 * BODY_POINTS).filter_map(&opaque);
        let colours: Vec<Colour> = sampled.take(count).collect();
        let colour = median_colour(&colours);
        let near = colours.iter().filter(|&&other| distance(other, colour) <= PLAIN_TOLERANCE);
        near.count() as f32 / count as f32
    };
    // A few samples dismiss most views, and every view of a model is asked.
    near_median(10) >= 0.6 && near_median(BODY_POINTS) >= PLAIN_SHARE
}

/// Whether a template is plain.
pub(super) fn is_plain_template(template: &Template) -> bool {
    is_plain(template.size().iter().product(), |index| opaque_colour(template, index))
}

fn opaque_colour(template: &Template, index: usize) -> Option<Colour> {
    let colour = template.colour(index % template.size()[0], index / template.size()[0]);
    let [red, green, blue] = rgb(colour).map(|level| (level + 0.5) as u8);
    (colour[0] > 0.0).then_some([red, green, blue, 0])
}

fn median_colour(colours: &[Colour]) -> Colour {
    std::array::from_fn(|c| median(colours.iter().map(|colour| colour[c].into())) as u8)
}

/// About `count` of the items, by the golden ratio, which never falls in step with the rows of a picture.
fn scattered(items: usize, count: usize) -> impl Iterator<Item = usize> {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    (0..count).map(move |i| (((i as f64 + 0.5) * GOLDEN).fract() * items as f64) as usize)
}

/// A point of the mask's boundary.
pub struct Rim {
    pub point: Point,
    /// Outward.
    pub normal: Point,
    /// Half the way across the object, or across the gap beside it if that is narrower.
    pub room: f32,
}

pub struct Silhouette {
    pub colour: Colour,
    pub fragments: Fragments,
    pub centre: Point,
    /// The side of a square of the same area.
    pub size: f32,
    pub rim: Vec<Rim>,
    pub body: Vec<Point>,
    /// A hash of the mask and the colour. Equal silhouettes are sought only once.
    pub key: u64,
}

impl Silhouette {
    /// In the template's pixels.
    pub(super) fn of(template: &Template) -> Option<Self> {
        let pixels = (0..template.size().iter().product()).map(|at| opaque_colour(template, at));
        let pixels: Vec<_> = pixels.collect();
        let mask: Vec<bool> = pixels.iter().map(Option::is_some).collect();
        let colour = median_colour(&Vec::from_iter(pixels.into_iter().flatten()));
        Self::new(&mask, template.size()[0], colour)
    }

    /// `None` if the mask is empty.
    pub fn new(mask: &[bool], width: usize, colour: Colour) -> Option<Self> {
        let (width, height) = (width as i32, mask.len().checked_div(width)? as i32);
        let inside = |x: i32, y: i32| {
            (0..width).contains(&x) && (0..height).contains(&y) && mask[(y * width + x) as usize]
        };
        let point = |(x, y): (i32, i32)| Point::new(x as f32, y as f32);
        let grid = (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
        let all: Vec<_> = grid.filter(|&(x, y)| inside(x, y)).collect();
        all.first()?;

        let on_rim = |&(x, y): &(i32, i32)| {
            !(inside(x - 1, y) && inside(x + 1, y) && inside(x, y - 1) && inside(x, y + 1))
        };
        let boundary: Vec<_> = all.iter().copied().filter(on_rim).collect();
        let with_normal = |(x, y): (i32, i32)| {
            let around = (-2..=2).flat_map(|dy| (-2..=2).map(move |dx| (dx, dy)));
            let outside = around.filter(|(dx, dy)| !inside(x + dx, y + dy));
            let outward: Point = outside.map(point).sum();
            let normal = outward / length(outward).max(1e-6);
            let point = point((x, y)) + normal * 0.5;
            let covers = |at: Point| inside(at.re.round() as i32, at.im.round() as i32);
            let is_clear = |&steps: &i32| {
                let offset = normal * (steps as f32 + 0.5);
                covers(point - offset) && !covers(point + offset)
            };
            let across = 1 + (1..width.max(height) / 4).take_while(is_clear).count();
            Rim { point, normal, room: across as f32 / 2.0 }
        };
        // A mask with specks or in pieces is known by its largest contour. Going up from points
        // scattered over it is sure to meet that.
        let contour_above = |(x, y): (i32, i32)| {
            let top = (0..=y).rev().take_while(|&y| inside(x, y)).last();
            Contour::trace((x, top.unwrap_or(y)), inside)
        };
        let starts = scattered(all.len(), 8).chain([0]);
        let contour =
            (starts.map(|i| contour_above(all[i]))).max_by(|a, b| a.area().total_cmp(&b.area()))?;
        let body = scattered(all.len(), BODY_POINTS).map(|i| point(all[i]));
        let rim = scattered(boundary.len(), RIM_POINTS).map(|i| with_normal(boundary[i]));
        Some(Self {
            colour,
            fragments: Fragments::new(&contour),
            centre: all.iter().map(|&at| point(at) / all.len() as f32).sum(),
            size: (all.len() as f32).sqrt(),
            rim: rim.collect(),
            body: body.collect(),
            key: xxh3_64_with_seed(
                bytemuck::cast_slice(mask),
                u64::from(u32::from_le_bytes(colour)) << 32 | width as u64,
            ),
        })
    }
}
