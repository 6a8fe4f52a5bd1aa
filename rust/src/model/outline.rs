//! The contour that detections draw: around the mask, or around all of its pieces if it has several.

use crate::base::memory;
use crate::geometry::contour::cracks;
use crate::geometry::{Point, distance};

/// Pieces beside the largest that add less than this to the area are specks, and left out.
const SPECKS_PERCENT: isize = 3;

/// Follows the cracks between pixels inside and outside, within `[left, top, right, bottom]`, and
/// keeps the corners that lie more than `tolerance` from a straight line.
pub(super) fn trace(mask: &[bool], width: usize, bounds: [usize; 4], tolerance: f32) -> Vec<Point> {
    let [left, top, right, bottom] = bounds.map(|edge| edge as isize);
    let inside = |x: isize, y: isize| {
        (left..right).contains(&x)
            && (top..bottom).contains(&y)
            && mask[y as usize * width + x as usize]
    };
    let flag = |x: isize, y: isize| ((y - top) * (right - left) + x - left) as usize;
    let mut top_traced = memory::zeros::<bool>(flag(left, bottom));
    let mut pieces = Vec::new();
    // Each outer contour has a top edge at the start of some row's run of pixels.
    let row = |y: isize| &mask[y as usize * width..][bounds[0]..bounds[2]];
    let run_starts = (top..bottom).flat_map(|y| {
        let bytes: &[u8] = bytemuck::cast_slice(row(y));
        let first = move |from: usize, flag| Some(from + memchr::memchr(flag, &bytes[from..])?);
        std::iter::successors(first(0, 1), move |&x| first(first(x, 0)?, 1))
            .map(move |x| (left + x as isize, y))
    });
    for (x0, y0) in run_starts {
        if inside(x0, y0 - 1) || top_traced[flag(x0, y0)] {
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
        }
    }
    let total: isize = pieces.iter().map(|(area, _)| area).sum();
    let (area, largest) =
        pieces.iter().max_by_key(|(area, _)| area).expect("the mask is not empty");
    if 100 * (total - area) <= SPECKS_PERCENT * total {
        return simplify(largest, tolerance);
    }
    simplify(&hull(pieces.into_iter().flat_map(|(_, path)| path).collect()), tolerance)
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
    let n = path.len();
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
        let contour = trace(&(0..45 * 12).map(inside).collect::<Vec<_>>(), 45, [0, 0, 45, 12], 0.3);
        let xs = || contour.iter().map(|point| point[0]);
        proptest::prop_assert_eq!([xs().fold(99.0, f32::min), xs().fold(0.0, f32::max)], [-0.5, 19.5 + gap as f32]);
    }

    #[test]
    fn the_contour_of_a_ring_beside_a_speck_is_its_outer_circle(radius in 6f32..18.0) {
        let from_centre = |p: Point| distance(p, [22.0, 21.0]);
        let inside = |i: usize| i == 0 || (3.0..radius).contains(&from_centre([(i % 45) as f32, (i / 45) as f32]));
        let contour = trace(&(0..45 * 42).map(inside).collect::<Vec<_>>(), 45, [0, 0, 45, 42], 0.5);
        proptest::prop_assert!(contour.len() >= 8);
        proptest::prop_assert!(contour.iter().all(|&p| (from_centre(p) - radius).abs() < 0.75));
    }
}
