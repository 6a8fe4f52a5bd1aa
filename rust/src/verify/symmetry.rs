//! Finding a view's symmetry, by searching for the view in a drawing of itself.
//!
//! Every symmetry has a rotation between 120 and 180 degrees, so the best of those is aligned, and its
//! fixed point is the centre. The number of steps is the greatest whose every multiple meets the
//! edges about as well. The places where the drawing still differs after such a step are the telling
//! ones. A rotation that leaves none is an exact symmetry.

use nalgebra::{Matrix2, Vector2};

use super::drawing::Drawing;
use super::patch::FINEST;
use crate::base::simd::*;
use crate::geometry::step::SIMILARITY;
use crate::geometry::{Point, Transform, distance};
use crate::model::{Appearance, Symmetry, Template, View};

/// A rotation is worth a closer look if it meets this share of the edges that the view itself meets.
pub(super) const PROMISING: f32 = 0.55;
/// A rotation is a step of the same symmetry if it meets this share of what the best rotation meets.
const AS_WELL: f32 = 0.85;
/// With more steps than this a part counts as round, and is tried at every second degree.
const MAX_STEPS: u32 = 100;
const ROUND_STEPS: u32 = 180;
/// A round part with equal holes or spokes has at most this many.
const MAX_SPOKES: u32 = 24;
/// How many telling places each of a few rotations gives.
const TELLING: usize = 32;

/// A view with an azimuth stands upright on its turntable, and has no symmetry in the picture's plane.
pub fn symmetry(view: &View) -> &Symmetry {
    static NONE: Symmetry = Symmetry::NONE;
    if view.has_azimuth() {
        return &NONE;
    }
    view.look.symmetry.get_or_init(|| Box::new(find(&view.look).unwrap_or(Symmetry::NONE)))
}

fn find(look: &Appearance) -> Option<Symmetry> {
    let about = |centre: Point| Symmetry { centre, ..Symmetry::NONE };
    let base = Drawing::new(look, look.base());
    let starts = guess_centres(look.base())?
        .into_iter()
        .flat_map(|centre| (58..=90).map(move |step| about(centre).rotation(step as f32 / 180.0)));
    let (met, start) =
        starts.map(|start| (base.met(start), start)).max_by(|a, b| a.0.total_cmp(&b.0))?;
    if met < PROMISING * base.met(Transform::resize(1.0)) {
        return None;
    }
    let template = look.templates.iter().rfind(|template| template.grid.scale <= FINEST)?;
    let fine = Drawing::new(look, template);
    let mut moved = start;
    for drawing in [&base, &fine] {
        let pose = vectorised!(simd => drawing.aligner().align::<_, SIMILARITY>(simd, drawing.grid_from_units * moved, &[1.0, 0.6, 0.4]));
        moved = drawing.grid_from_units.inverse() * pose;
    }
    let centre =
        (Matrix2::identity() - moved.linear()).try_inverse()? * Vector2::from(moved.centre());
    let mut symmetry = about(centre.into());
    let least = AS_WELL * fine.met(moved);
    let is_step = |steps: u32| {
        (1..=steps / 2).all(|step| fine.met(symmetry.rotation(step as f32 / steps as f32)) >= least)
    };
    let is_round = is_step(MAX_STEPS + 1);
    symmetry.steps =
        if is_round { ROUND_STEPS } else { (2..=MAX_STEPS).rev().find(|&steps| is_step(steps))? };

    let differences = |share: f32| fine.differences(symmetry.rotation(share), TELLING);
    // A round part is rotated by shares that no number of spokes divides.
    let step = if is_round { 0.07 } else { (symmetry.steps as f32).recip() };
    let far = if is_round { 0.382 } else { step * (symmetry.steps / 2) as f32 };
    let mut shares = vec![step, 1.0 - step, far];
    shares.truncate(symmetry.steps as usize - 1);
    let telling: Vec<Point> = shares.into_iter().flat_map(differences).collect();
    let most = if is_round { MAX_SPOKES } else { symmetry.steps - 1 };
    let is_exact = |&order: &u32| {
        (is_round || symmetry.steps.is_multiple_of(order))
            && differences((order as f32).recip()).is_empty()
    };
    symmetry.order = match (telling.is_empty(), is_round) {
        (true, true) => 0,
        (true, false) => symmetry.steps,
        (false, _) => (2..=most).rev().find(is_exact).unwrap_or(1),
    };
    Some(Symmetry { telling, ..symmetry })
}

/// The edges' centroid, which a keyway moves, and the centre of the least circle around them, which
/// a tab moves (Badoiu and Clarkson, 2003).
pub(super) fn guess_centres(template: &Template) -> Option<[Point; 2]> {
    let mut points = Vec::new();
    vectorised!(simd => for block in template.edges.iter() {
        let edges = block.lanes(simd);
        points.extend(lanes_of((edges.inner + edges.outline).simd_gt(0.5)).map(|lane| [edges.x[lane], edges.y[lane]]));
    });
    let centroid = [0, 1]
        .map(|axis| points.iter().map(|point| point[axis]).sum::<f32>() / points.len() as f32);
    let mut centre = centroid;
    for round in 4..100 {
        let farthest =
            points.iter().max_by(|a, b| distance(**a, centre).total_cmp(&distance(**b, centre)))?;
        centre = [0, 1].map(|axis| centre[axis] + (farthest[axis] - centre[axis]) / round as f32);
    }
    Some([centroid, centre])
}
