//! The contours that detections draw: one around the mask, or around all of its pieces if it has
//! several, and one around each hole.

use crate::base::memory;
use crate::geometry::contour::cracks;
use crate::geometry::{Point, distance};

/// Pieces beside the largest that add less than this to the area are specks, and left out.
const SPECKS_PERCENT: isize = 3;
/// Pixels by which a contour may always leave the cracks, so that a slanting edge has no stairs.
const MIN_TOLERANCE: f32 = 0.55;
/// A hole's contour may leave its cracks by this share of the hole's size, so a small one stays round.
const HOLE_TOLERANCE: f32 = 0.05;
/// A hole of fewer pixels than this is noise in the mask.
const MIN_HOLE: f32 = 4.0;

pub struct Contours {
    pub outer: Vec<Point>,
    /// Largest first.
    pub holes: Vec<Vec<Point>>,
}

/// Follows the cracks between pixels inside and outside, within `[left, top, right, bottom]`, and
/// keeps the corners that lie more than `tolerance` from a straight line. `None` for an empty mask.
pub fn trace(mask: &[bool], width: usize, bounds: [usize; 4], tolerance: f32) -> Option<Contours> {
    let [left, top, right, bottom] = bounds.map(|edge| edge as isize);
    let inside = |x: isize, y: isize| {
        (left..right).contains(&x)
            && (top..bottom).contains(&y)
            && mask[y as usize * width + x as usize]
    };
    let flag = |x: isize, y: isize| ((y - top) * (right - left) + x - left) as usize;
    let mut top_traced = memory::zeros::<bool>(flag(left, bottom));
    let (mut pieces, mut holes) = (Vec::new(), Vec::new());
    // Where each of a row's runs of pixels inside, or outside, starts.
    let run_starts = |y: isize, of: u8| {
        let bytes: &[u8] = bytemuck::cast_slice(&mask[y as usize * width..][bounds[0]..bounds[2]]);
        let first = move |from: usize, flag| Some(from + memchr::memchr(flag, &bytes[from..])?);
        std::iter::successors(first(0, of), move |&x| first(first(x, 1 - of)?, of))
            .map(move |x| left + x as isize)
    };
    // An outer contour has a top edge at the start of some run, and a hole has one below a gap's.
    let starts = (top..bottom).flat_map(|y| {
        run_starts(y, 1).map(move |x| (x, y)).chain(run_starts(y, 0).map(move |x| (x, y + 1)))
    });
    for (x0, y0) in starts {
        if !inside(x0, y0) || inside(x0, y0 - 1) || top_traced[flag(x0, y0)] {
            continue;
        }
        let (mut path, mut area) = (Vec::new(), 0);
        for crack in cracks((x0 as i32, y0 as i32), |x, y| inside(x as isize, y as isize)) {
            let ((x, y), (dx, dy)) = (crack.pixel, crack.direction);
            top_traced[flag(x as isize, y as isize)] |= dx == 1;
            path.push([crack.middle().re, crack.middle().im]);
            area += ((x + dy.max(0)) * dy) as isize;
        }
        // Holes run the other way round.
        if area > 0 {
            pieces.push((area, path));
        } else if -area as f32 >= MIN_HOLE.max((2.0 * tolerance).powi(2)) {
            holes.push((-area, path));
        }
    }
    let total: isize = pieces.iter().map(|(area, _)| area).sum();
    let (area, largest) = pieces.iter().max_by_key(|(area, _)| area)?;
    let outer = if 100 * (total - area) <= SPECKS_PERCENT * total {
        simplify(largest, tolerance)
    } else {
        simplify(&hull(pieces.into_iter().flat_map(|(_, path)| path).collect()), tolerance)
    };
    holes.sort_by_key(|&(area, _)| -area);
    let holes = holes
        .iter()
        .map(|(area, path)| simplify(path, tolerance.min(HOLE_TOLERANCE * (*area as f32).sqrt())));
    Some(Contours { outer, holes: holes.collect() })
}

/// Andrew's monotone chain.
fn hull(mut points: Vec<Point>) -> Vec<Point> {
    points.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    let chain = |points: &mut dyn Iterator<Item = &Point>| {
        let mut chain: Vec<Point> = Vec::new();
        for &point in points {
            while matches!(chain[..], [.., a, b] if cross(a, b, point) <= 0.0) {
                chain.pop();
            }
            chain.push(point);
        }
        chain.pop();
        chain
    };
    [chain(&mut points.iter()), chain(&mut points.iter().rev())].concat()
}

/// Twice the signed area of a triangle.
fn cross(a: Point, b: Point, c: Point) -> f32 {
    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
}

/// Douglas and Peucker's method, on a closed path cut in four so that it keeps an area.
fn simplify(path: &[Point], tolerance: f32) -> Vec<Point> {
    let (n, tolerance) = (path.len(), tolerance.max(MIN_TOLERANCE));
    let mut pending: Vec<_> =
        (0..4).rev().map(|quarter| (quarter * n / 4, (quarter + 1) * n / 4)).collect();
    let mut kept = Vec::new();
    while let Some((first, last)) = pending.pop().filter(|_| n > 0) {
        let (a, b) = (path[first], path[last % n]);
        let off = |&i: &usize| cross(a, b, path[i]).abs();
        match (first + 1..last).max_by(|i, j| off(i).total_cmp(&off(j))) {
            Some(far) if off(&far) > tolerance * distance(a, b) => {
                pending.extend([(far, last), (first, far)])
            }
            _ => kept.push(a),
        }
    }
    kept
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_contour_of_two_pieces_holds_both(gap in 1usize..20) {
        let inside = |i: usize| i % 45 < 10 || (10 + gap..20 + gap).contains(&(i % 45));
        let contour = trace(&(0..45 * 12).map(inside).collect::<Vec<_>>(), 45, [0, 0, 45, 12], 0.3).unwrap().outer;
        let xs = || contour.iter().map(|point| point[0]);
        proptest::prop_assert_eq!([xs().fold(99.0, f32::min), xs().fold(0.0, f32::max)], [-0.5, 19.5 + gap as f32]);
    }

    #[test]
    fn the_contour_of_a_ring_beside_a_speck_is_its_two_circles(radius in 6f32..18.0) {
        let from_centre = |p: Point| distance(p, [22.0, 21.0]);
        let inside = |i: usize| i == 0 || (3.0..radius).contains(&from_centre([(i % 45) as f32, (i / 45) as f32]));
        let Contours { outer: contour, holes } = trace(&(0..45 * 42).map(inside).collect::<Vec<_>>(), 45, [0, 0, 45, 42], 0.5).unwrap();
        proptest::prop_assert!(holes.len() == 1 && holes[0].iter().all(|&p| (from_centre(p) - 3.0).abs() < 0.75));
        proptest::prop_assert!(contour.len() >= 8);
        proptest::prop_assert!(contour.iter().all(|&p| (from_centre(p) - radius).abs() < 0.75));
    }
}
