//! From a part's heat map to its defects.

use super::flow::Flow;
use super::grid::around;
use crate::base::memory;
use crate::base::simd::*;
use crate::geometry::contour::cracks;
use crate::geometry::{Point, Transform};
use crate::image::Plane;

/// A defect reaches as far as the heat stays above this share of the limit.
const EXTENT: f32 = 0.8;
/// Its outline is drawn this many pixels further out, which joins the pieces of a broken scratch.
const JOIN: usize = 2;
/// An outline has at most about this many points.
const MAX_POINTS: usize = 400;

pub struct Defect {
    /// In the scene.
    pub outline: Vec<Point>,
    /// In square pixels of the scene.
    pub area: f32,
    pub deviation: f32,
}

/// The regions that pass the limit of 1, worst first.
pub fn defects(heat: &Plane, flow: &Flow, scene_from_grid: &Transform) -> Vec<Defect> {
    let Plane { width, height, .. } = *heat;
    let mut waiting = memory::zeros::<bool>(width * height);
    let mut seeds = Vec::new();
    vectorised!(simd => for y in 0..height {
        for left in (0..width).step_by(LANES) {
            for x in lanes_of(heat.load(simd, left, y).simd_gt(EXTENT)).map(|lane| left + lane).filter(|&x| x < width) {
                seeds.extend((heat[(x, y)] > 1.0 && (x == 0 || heat[(x - 1, y)] <= 1.0)).then_some((x, y)));
                around(y, JOIN, height).for_each(|y| waiting[y * width..][around(x, JOIN, width)].fill(true));
            }
        }
    });
    let (grown, mut defects) = (waiting.clone(), Vec::new());
    let is_inside = |x: i32, y: i32| {
        (0..width as i32).contains(&x)
            && (0..height as i32).contains(&y)
            && grown[y as usize * width + x as usize]
    };
    for seed in seeds {
        let (mut pending, mut top, mut area, mut deviation) = (vec![seed], seed, 0, 0f32);
        // A flood fill, by runs.
        while let Some((x, y)) = pending.pop() {
            let row = &mut waiting[y * width..][..width];
            if !row[x] {
                continue;
            }
            let start = row[..x].iter().rposition(|flag| !flag).map_or(0, |gap| gap + 1);
            let end = row[x..].iter().position(|flag| !flag).map_or(width, |gap| x + gap);
            row[start..end].fill(false);
            top = if y < top.1 { (start, y) } else { top };
            for x in start..end {
                (area, deviation) =
                    (area + usize::from(heat[(x, y)] > EXTENT), deviation.max(heat[(x, y)]));
            }
            for y in [y.wrapping_sub(1), y + 1].into_iter().filter(|&y| y < height) {
                let row = &waiting[y * width..][..width];
                pending.extend(
                    (start..end).filter(|&x| row[x] && (x == start || !row[x - 1])).map(|x| (x, y)),
                );
            }
        }
        if area > 0 {
            let path = Vec::from_iter(
                cracks((top.0 as i32, top.1 as i32), is_inside).map(|crack| crack.middle()),
            );
            let in_scene = |&[x, y]: &Point| {
                let [dx, dy] = flow.at([x, y]);
                scene_from_grid.apply([x + dx, y + dy])
            };
            let outline = path
                .iter()
                .step_by(path.len().div_ceil(MAX_POINTS).max(2))
                .map(|at| in_scene(&[at.re, at.im]))
                .collect();
            let here =
                *scene_from_grid * Transform::scale_then_shift(1.0, [top.0 as f32, top.1 as f32]);
            defects.push(Defect { outline, area: area as f32 * here.scale().powi(2), deviation });
        }
    }
    defects.sort_by(|a, b| b.deviation.total_cmp(&a.deviation));
    defects
}

#[test]
fn each_region_over_the_limit_is_one_defect() {
    let heat = Plane::from_fn(70, 40, |x, y| match (x, y) {
        (5..10, 5..9) | (12..15, 5..9) => 1.5,
        (40..60, 20..40) if !(45..55).contains(&x) || y > 35 => 3.0,
        (25..30, 5..30) => 0.9,
        _ => 0.1,
    });
    let levels = super::flow::levels(&heat);
    let found = defects(
        &heat,
        &Flow::new(&levels, &levels, &levels, 1.0, &Default::default()),
        &Transform::scale_then_shift(2.0, [0.0; 2]),
    );
    assert_eq!(
        Vec::from_iter(found.iter().map(|defect| (defect.deviation, defect.area))),
        [(3.0, 4.0 * 240.0), (1.5, 4.0 * 32.0)]
    );
    let xs = || found[1].outline.iter().map(|at| at[0].round());
    assert_eq!([xs().fold(99.0, f32::min), xs().fold(0.0, f32::max)], [5.0, 33.0]);
}
