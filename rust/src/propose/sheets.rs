//! The sheet cue: finding a page by its four sides.
//!
//! A form is mostly blank paper, its lines are too thin for the levels on which its windows lie, and
//! whoever filled it in has changed the rest. But its blank margin is one smooth region of the picture,
//! whatever the shading. Where such a region's contour is a quadrilateral, its corners give the whole
//! homography, for each way round that suits the view's proportions.

use nalgebra::{Matrix2, Vector2};
use rayon::prelude::*;

use crate::base::simd::*;
use crate::geometry::complex::{Point, dot, length};
use crate::geometry::contour::Contour;
use crate::geometry::{Transform, without_copies};
use crate::image::Image;
use crate::model::Appearance;
use crate::search::{Hypothesis, Search};

/// A view is a page if it is at least so many pixels to the unit, and its margin and this share of the
/// rest stay within so many levels of one lightness.
const MIN_UNIT: f32 = 4.0;
const BLANK_SHARE: f32 = 0.5;
const BLANK_LEVELS: f32 = 24.0;
/// Pages are sought on every third level from this shrink, with sides of at least so many pixels there.
const MIN_SHRINK: f32 = 1.9;
const MIN_SIDE: f32 = 32.0;
/// A region is smooth up to each of these gradients in turn: a page on a pale table needs the first.
const SMOOTH: [f32; 2] = [2.5, 8.0];
/// A smooth region ends this many pixels short of the middle of its edge.
const INSET: f32 = 1.3;
/// Perspective changes a page's proportions by at most this factor.
const MAX_STRETCH: f32 = 1.7;
/// How far a page's scale and angle may lie outside the ranges asked for. They are checked again later.
const SLACK: f32 = 0.2;

/// Poses of the wanted pages, exact enough to be verified as they are.
pub fn sheets(search: &Search) -> Vec<Hypothesis> {
    let Search { gallery, query, scene, .. } = search;
    let pages =
        Vec::from_iter(search.wanted_flat_rows().filter(|&row| is_page(&gallery.view(row).look)));
    if pages.is_empty() {
        return Vec::new();
    }
    let levels = (0..scene.pyramid.levels.len())
        .filter(|&level| scene.pyramid.shrinks[level] >= MIN_SHRINK)
        .step_by(3);
    let passes = Vec::from_iter(levels.flat_map(|level| SMOOTH.map(|smooth| (level, smooth))));
    let found: Vec<[[f32; 2]; 4]> = (passes.par_iter().filter(|_| search.control.check().is_ok()))
        .flat_map_iter(|&(level, smooth)| {
            let scene_from_level = Transform::resize(scene.pyramid.shrinks[level]);
            let found =
                quadrilaterals(&scene.pyramid.levels[level], smooth + 2.0 * scene.noise(level));
            found.into_iter().map(move |corners| {
                corners.map(|corner| scene_from_level.apply([corner.re, corner.im]))
            })
        })
        .collect();
    let mut seeds = Vec::new();
    for (mut corners, row) in
        found.iter().flat_map(|&corners| pages.iter().map(move |&row| (corners, row)))
    {
        let view = gallery.view(row);
        for _ in 0..4 {
            corners.rotate_left(1);
            let pose = Transform::box_onto(view.look.shape.extent(), corners);
            let fits = pose.foreshortening() < (MAX_STRETCH - 1.0) / (MAX_STRETCH + 1.0);
            if fits && query.admits(gallery, row, &pose, SLACK) {
                seeds.push(Hypothesis {
                    view: row,
                    object: view.object,
                    pose,
                    score: 0.0,
                    votes: 1,
                });
            }
        }
    }
    let placed = seeds.into_iter().map(|seed| (seed.place(), seed));
    without_copies(placed, |later, earlier| earlier.is_copy_of(later)).collect()
}

fn is_page(look: &Appearance) -> bool {
    if look.shape.masked || look.shape.unit < MIN_UNIT {
        return false;
    }
    let (template, [width, height]) = (look.base(), look.base().size());
    if width.min(height) < 4 {
        return false;
    }
    // The outermost pixels are only partly covered.
    let paper = template.colour(1, 1)[0];
    let is_blank = |luma: f32| (luma - paper).abs() < BLANK_LEVELS;
    let rows = (1..width - 1).flat_map(|x| [(x, 1), (x, height - 2)]);
    let mut margin = rows.chain((1..height - 1).flat_map(|y| [(1, y), (width - 2, y)]));
    margin.all(|(x, y)| is_blank(template.colour(x, y)[0]))
        && template.colours().filter(|(.., colour)| is_blank(colour[0])).count() as f32
            > BLANK_SHARE * (width * height) as f32
}

/// The corners, clockwise, of each region whose gradients stay under `smooth` and that has four sides.
fn quadrilaterals(image: &Image, smooth: f32) -> Vec<[Point; 4]> {
    const FREE: u32 = 1;
    let (width, height) = (image.width(), image.height());
    // 0 on an edge and on the picture's border; FREE, or else the region's number, elsewhere.
    let mut labels = vec![0; width * height];
    vectorised!(simd => for y in 1..height.saturating_sub(1) {
        for x in (1..width.saturating_sub(1)).step_by(LANES) {
            let (west, east, north, south) = (image.load(simd, x - 1, y), image.load(simd, x + 1, y), image.load(simd, x, y - 1), image.load(simd, x, y + 1));
            let mut square = splat(simd, 0.0);
            for channel in 0..3 {
                let (across, down) = (east[channel] - west[channel], south[channel] - north[channel]);
                square = across.mul_add(across, down.mul_add(down, square));
            }
            for lane in lanes_of(square.simd_lt(4.0 * smooth * smooth)).filter(|lane| x + lane < width - 1) {
                labels[y * width + x + lane] = FREE;
            }
        }
    });
    let (mut found, mut pending, mut label) = (Vec::new(), Vec::new(), FREE);
    for first in 0..labels.len() {
        if labels[first] != FREE {
            continue;
        }
        label += 1;
        let mut area = 0.0;
        labels[first] = label;
        pending.push(first);
        while let Some(at) = pending.pop() {
            area += 1.0;
            for next in [at - 1, at + 1, at - width, at + width] {
                if labels[next] == FREE {
                    labels[next] = label;
                    pending.push(next);
                }
            }
        }
        // The margin alone may be a small share of the page.
        if area > 0.2 * MIN_SIDE * MIN_SIDE {
            let inside = |x: i32, y: i32| labels[y as usize * width + x as usize] == label;
            found.extend(corners(&Contour::trace(
                ((first % width) as i32, (first / width) as i32),
                inside,
            )));
        }
    }
    found
}

/// Where the four sides of a contour meet, if it has four straight ones.
fn corners(contour: &Contour) -> Option<[Point; 4]> {
    /// How far from a side, as a share of its length, most of its points must lie at most.
    const STRAIGHT: f32 = 0.02;
    let points = contour.points();
    let cross = |a: Point, b: Point| (a.conj() * b).im;
    let farthest =
        |by: &dyn Fn(Point) -> f32| points.iter().copied().max_by(|&a, &b| by(a).total_cmp(&by(b)));
    let middle = points.iter().sum::<Point>() / points.len() as f32;
    let first = farthest(&|point| length(point - middle))?;
    let third = farthest(&|point| length(point - first))?;
    let rough = [
        first,
        farthest(&|point| cross(point - first, third - first))?,
        third,
        farthest(&|point| cross(third - first, point - first))?,
    ];
    // Each side is the line `normal . point = distance`. Print that touches the margin only ever dents it.
    let side = |index: usize| {
        let (start, along) = (rough[index], rough[(index + 1) % 4] - rough[index]);
        let local = points.iter().map(|&point| (point - start) / along);
        let near = Vec::from_iter(local.filter(|at| {
            (0.1..0.9).contains(&at.re) && at.im.abs() < STRAIGHT + 1.5 / length(along)
        }));
        let expected = 0.8 * length(along) / contour.step();
        if length(along) < MIN_SIDE || (near.len() as f32) < 0.6 * expected.max(4.0) {
            return None;
        }
        let mean = near.iter().sum::<Point>() / near.len() as f32;
        let direction =
            near.iter().map(|at| (at - mean) * (at - mean)).sum::<Point>().sqrt() * along;
        let normal = direction * Point::new(0.0, -1.0) / length(direction);
        Some((normal, dot(normal, start + mean * along) + INSET))
    };
    let sides = [side(0)?, side(1)?, side(2)?, side(3)?];
    let corner = |index: usize| {
        let [(a, first), (b, second)] = [sides[(index + 3) % 4], sides[index]];
        let at = Matrix2::new(a.re, a.im, b.re, b.im).try_inverse()? * Vector2::new(first, second);
        Some(Point::new(at.x, at.y))
    };
    Some([corner(0)?, corner(1)?, corner(2)?, corner(3)?])
}
