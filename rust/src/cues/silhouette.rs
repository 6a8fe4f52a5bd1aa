//! What the region cue learns of a view, and how it settles that on a region.

use super::fragments::Fragments;
use super::patchwork::{Colour, distance};
use super::regions::{MIXED_RIM, Region};
use super::{Point, Similarity, dot, length};
use crate::base::statistics::median;
use crate::geometry::contour::Contour;
use crate::image::rgb;
use crate::model::Appearance;
use nalgebra::{Matrix4, Vector4};

/// Points kept on the mask's boundary, holes included, and inside it.
const RIM_POINTS: usize = 56;
const BODY_POINTS: usize = 48;
/// A view is plain if this share of it is near its median colour. The rest may be a marking.
const PLAIN_SHARE: f32 = 0.85;
/// In counts of a portrait whose brightest is 255: shading that one region can still hold.
const PLAIN_TOLERANCE: u8 = 16;
/// How far each round of fitting looks for the edge, as a share of the object's size.
const REACHES: [f32; 3] = [0.14, 0.08, 0.04];
/// Holds still what the edges leave free, such as the angle of a disc.
const DAMPING: f32 = 0.3;

/// Whether a portrait leaves windows too little to describe. `opaque` gives the colour of each of
/// its `pixels` that lies on the object.
pub fn is_plain(pixels: usize, opaque: impl Fn(usize) -> Option<Colour>) -> bool {
    let near_median = |count: usize| {
        let sampled = scattered(pixels, 16 * BODY_POINTS).filter_map(&opaque);
        let colours: Vec<Colour> = sampled.take(count).collect();
        let middle = |c: usize| median(colours.iter().map(|colour| colour[c].into())) as u8;
        let colour = [middle(0), middle(1), middle(2), 0];
        let near = colours.iter().filter(|&&other| distance(other, colour) <= PLAIN_TOLERANCE);
        near.count() as f32 / count as f32
    };
    // A few samples dismiss most views, and every view of a model is asked.
    near_median(10) >= 0.6 && near_median(BODY_POINTS) >= PLAIN_SHARE
}

/// Whether a learned view is plain, and has an outline to be known by.
pub fn suits(look: &Appearance) -> bool {
    let (template, [width, height]) = (look.base(), look.base().size());
    let opaque = |index: usize| {
        let colour = template.colour(index % width, index / width);
        let [red, green, blue] = rgb(colour).map(|level| level as u8);
        (colour[0] > 0.0).then_some([red, green, blue, 0])
    };
    look.shape.is_masked() && is_plain(width * height, opaque)
}

/// About `count` of the items, by the golden ratio, which keeps no step with the rows of a picture.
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
    body: Vec<Point>,
}

impl Silhouette {
    /// That of a learned view's finest template, if the view is plain. Its colour is not filled in.
    pub fn of_plain(look: &Appearance) -> Option<&Self> {
        let learn = || {
            let template = suits(look).then(|| look.finest())?;
            let mask: Vec<bool> = template.colours().map(|(.., colour)| colour[0] > 0.0).collect();
            Self::new(&mask, template.size()[0], [0; 4]).map(Box::new)
        };
        look.silhouette.get_or_init(learn).as_deref()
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
        // A mask with specks or in pieces is known by its largest contour. Climbing from points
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
        })
    }

    /// The share of the body that a pose lays on the region's colour.
    pub fn filled(&self, pose: Similarity, region: &Region) -> f32 {
        let on_colour = |point: &&Point| region.has_colour_at(pose.apply(**point)) == Some(true);
        self.body.iter().filter(on_colour).count() as f32 / self.body.len() as f32
    }

    /// Move a pose until the rim lies on the edge of the region's colour, by Gauss-Newton on the
    /// distances along the normals. Returns it with the share of the rim that found that edge.
    pub fn settle(&self, mut pose: Similarity, region: &Region) -> (Similarity, f32) {
        let mut found = 0;
        for reach in REACHES {
            let scale = length(pose.turn);
            let (centre, size) = (pose.apply(self.centre), self.size * scale);
            let reach = (reach * size).max(1.5);
            let (mut normal_matrix, mut gradient) =
                (Matrix4::identity() * DAMPING, Vector4::zeros());
            found = 0;
            for &Rim { point, normal, .. } in &self.rim {
                let (point, normal) = (pose.apply(point), normal * pose.turn / scale);
                let Some(gap) = edge_along(region, point, normal, reach) else {
                    continue;
                };
                let arm = (point - centre) / size;
                let (grow, spin) = (dot(arm, normal), dot(arm * Point::i(), normal));
                let row = Vector4::new(grow, spin, normal.re, normal.im);
                let weight = 1.0 / (1.0 + (2.0 * gap / reach).powi(2));
                normal_matrix += row * row.transpose() * weight;
                gradient += row * (gap * weight);
                found += 1;
            }
            if let Some(step) = normal_matrix.cholesky().map(|matrix| matrix.solve(&gradient)) {
                pose.turn *= Point::new(1.0 + step[0] / size, step[1] / size);
                pose.shift = centre + Point::new(step[2], step[3]) - pose.turn * self.centre;
            }
        }
        (pose, found as f32 / self.rim.len() as f32)
    }
}

/// How far along `normal` the region's colour ends, if it does so within `reach`.
fn edge_along(region: &Region, point: Point, normal: Point, reach: f32) -> Option<f32> {
    // Large objects need no more steps than small ones.
    let step = (reach / 6.0).max(1.0);
    let starts_inside = region.has_colour_at(point)?;
    let step = if starts_inside { step } else { -step };
    let mut gap = step / 2.0;
    while gap.abs() <= reach {
        if region.has_colour_at(point + normal * (gap + step / 2.0))? != starts_inside {
            return Some(gap + MIXED_RIM);
        }
        gap += step;
    }
    None
}
