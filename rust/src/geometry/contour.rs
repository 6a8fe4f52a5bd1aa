//! Closed contours: traced round a set of pixels, and read by arc length.

use super::complex::{Point, length};

/// The side of a pixel that lies on a set's boundary, followed with the pixel on the right.
#[derive(Clone, Copy, PartialEq)]
pub struct Crack {
    pub pixel: (i32, i32),
    pub direction: (i32, i32),
}

impl Crack {
    pub fn middle(&self) -> Point {
        let ((x, y), (dx, dy)) = (self.pixel, self.direction);
        Point::new(x as f32 + 0.5 * dy as f32, y as f32 - 0.5 * dx as f32)
    }
}

/// Follows a 4-connected set's boundary once round, from the top of its pixel `first`. An outer
/// boundary runs clockwise on the screen, and that of a hole the other way.
pub fn cracks(first: (i32, i32), inside: impl Fn(i32, i32) -> bool) -> impl Iterator<Item = Crack> {
    let start = Crack { pixel: first, direction: (1, 0) };
    std::iter::successors(Some(start), move |&Crack { pixel: (x, y), direction: (dx, dy) }| {
        let (pixel, direction) = if !inside(x + dx, y + dy) {
            ((x, y), (-dy, dx))
        } else if inside(x + dx + dy, y + dy - dx) {
            ((x + dx + dy, y + dy - dx), (dy, -dx))
        } else {
            ((x + dx, y + dy), (dx, dy))
        };
        Some(Crack { pixel, direction }).filter(|&next| next != start)
    })
}

/// Clockwise on the screen, in even steps.
pub struct Contour {
    points: Vec<Point>,
}

/// Enough to draw a gear of 20 teeth.
const POINTS: usize = 128;

impl Contour {
    /// The contour of a 4-connected set that runs along the top of its pixel `first`. From the
    /// set's first pixel in raster order, that is the outer contour.
    pub fn trace(first: (i32, i32), inside: impl Fn(i32, i32) -> bool) -> Self {
        let cracks: Vec<Point> = cracks(first, inside).map(|crack| crack.middle()).collect();
        // Stairs and frayed pixels would lengthen some stretches more than others.
        let reach = (cracks.len() / POINTS).max(2);
        Self { points: resampled(&smoothed(&cracks, reach)) }
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The length of each step.
    pub fn step(&self) -> f32 {
        self.points.windows(2).map(|pair| length(pair[1] - pair[0])).sum::<f32>()
            / (POINTS - 1) as f32
    }

    /// The point at a share of the way round, which may lie outside 0 to 1.
    pub fn at(&self, share: f32) -> Point {
        let position = (share - share.floor()) * POINTS as f32;
        let (index, rest) = (position as usize, position.fract());
        self.points[index % POINTS] * (1.0 - rest) + self.points[(index + 1) % POINTS] * rest
    }

    /// The area enclosed, which is negative for the contour of a hole.
    pub fn area(&self) -> f32 {
        let sides = self.points.iter().zip(self.points.iter().cycle().skip(1));
        let from_first = |point: &Point| point - self.points[0];
        sides.map(|(a, b)| (from_first(a).conj() * from_first(b)).im / 2.0).sum()
    }

    /// The outward unit normal at a share of the way round.
    pub fn normal(&self, share: f32) -> Point {
        let step = 1.0 / POINTS as f32;
        let along = self.at(share + step) - self.at(share - step);
        Point::new(along.im, -along.re) / length(along).max(1e-6)
    }
}

/// The moving mean over `reach` points either way.
fn smoothed(points: &[Point], reach: usize) -> Vec<Point> {
    let (count, width) = (points.len(), 2 * reach + 1);
    // Sums are taken from the first point, so that they keep their precision far from the origin.
    let offset = |index: usize| points[index % count] - points[0];
    let mut sum: Point = (0..width).map(offset).sum();
    (0..count)
        .map(|index| {
            let mean = points[0] + sum / width as f32;
            sum += offset(index + width) - offset(index);
            mean
        })
        .collect()
}

fn resampled(points: &[Point]) -> Vec<Point> {
    let sides = || points.iter().zip(points.iter().cycle().skip(1));
    let step = sides().map(|(a, b)| length(b - a)).sum::<f32>() / POINTS as f32;
    let (mut even, mut ahead) = (Vec::with_capacity(POINTS), 0.0);
    for (a, b) in sides() {
        let side = length(b - a);
        while ahead < side && even.len() < POINTS {
            even.push(a + (b - a) * (ahead / side));
            ahead += step;
        }
        ahead -= side;
    }
    even.resize(POINTS, points[0]);
    even
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::complex::dot;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_disc_is_traced_evenly_with_outward_normals(radius in 8.0f32..80.0) {
            let inside = |x: i32, y: i32| ((x * x + y * y) as f32) <= radius * radius;
            let top = -(radius as i32);
            let left = (top..=0).find(|&x| inside(x, top)).unwrap();
            let contour = Contour::trace((left, top), inside);
            for share in (0..16).map(|i| i as f32 / 16.0) {
                let point = contour.at(share);
                prop_assert!((length(point) - radius).abs() < 0.8);
                prop_assert!(dot(contour.normal(share), point) > 0.9 * radius);
                let quarter_on = contour.at(share + 0.25);
                prop_assert!(length(quarter_on - point * Point::i()) < 0.1 * radius);
            }
        }
    }
}
