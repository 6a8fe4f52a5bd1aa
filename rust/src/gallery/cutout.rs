//! An object apart from its background, ready to be drawn at any size and slant.
//!
//! The colours are continued outward from the mask before any blur, so that nothing of the
//! background, or of what lies under transparent pixels, reaches the model.

use super::{Given, Shape, Template};
use crate::geometry::Transform;
use crate::picture::{Image, Plane, Planes, Pyramid, SMOOTHING, opponent};

/// Pixels around the mask's box in a rendition: room for a window on the outline.
pub const MARGIN: usize = 6;
/// The fewest pixels per unit at which anything is drawn.
const COARSEST: f32 = 0.3;

pub struct Cutout {
    colours: Pyramid,
    /// The mask, as luma.
    coverage: Pyramid,
    first_from_units: Transform,
    extent: [f32; 2],
}

/// A cutout, drawn.
pub struct Rendition {
    pub colours: Planes,
    /// From 0 outside to 1 inside.
    pub coverage: Plane,
    /// The distance to the nearest pixel outside.
    pub depth: Plane,
    pub units_from_grid: Transform,
}

impl Cutout {
    /// From a view as it was given, for drawing at up to `finest` pixels per unit.
    pub fn from_given(view: &Given, shape: &Shape, finest: f32) -> Self {
        let block = ((shape.unit / finest) as usize).max(1);
        let [left, top, right, bottom] = shape.bounds.map(|edge| edge as usize);
        let [width, height] =
            [right - left, bottom - top].map(|side| side.div_ceil(block) + 2 * MARGIN);
        let mut colours = [(); 3].map(|()| Plane::new(width, height));
        let (mut coverage, mut peak) = (Plane::new(width, height), 1e-20f32);
        for y in top..bottom {
            let row = (y - top) / block + MARGIN;
            for x in (left..right)
                .filter(|x| view.mask.is_none_or(|mask| mask[y * view.pixels.width + x]))
            {
                let (at, rgb) = (((x - left) / block + MARGIN, row), view.pixels.rgb(x, y));
                peak = rgb.into_iter().fold(peak, f32::max);
                colours.iter_mut().zip(opponent(rgb)).for_each(|(plane, value)| plane[at] += value);
                coverage[at] += 1.0;
            }
        }
        for plane in &mut colours {
            let counts = plane.values.iter_mut().zip(&coverage.values);
            counts.for_each(|(sum, count)| *sum *= 255.0 / peak / count.max(1.0));
        }
        coverage.values.iter_mut().for_each(|count| *count /= (block * block) as f32);
        // A mask's last pixel is often mixed with the background. Leave it out where we can afford to.
        let depth = depth(&coverage, 1e-6);
        let deeper_than = |least: f32| depth.values.iter().filter(|&&d| d > least).count();
        let fringe = if shape.is_masked() && 5 * deeper_than(1.2) > 3 * deeper_than(0.0) {
            1.2
        } else {
            0.0
        };
        continue_outward(&mut colours, |x, y| depth[(x, y)] > fringe);

        let shift = [left, top].map(|edge| MARGIN as f32 - edge as f32 / block as f32);
        let first_from_view =
            Transform::scale_then_shift(1.0, shift) * Transform::resize(1.0 / block as f32);
        let colours = colours.each_ref().map(|plane| smoothed(plane, SMOOTHING));
        Self::new(&colours, &coverage, first_from_view * shape.view_from_units(), shape)
    }

    /// From what the model keeps, which is blurred already.
    pub fn from_template(template: &Template, shape: &Shape) -> Self {
        let mut colours = template.unpack(MARGIN);
        let [width, height] = [colours[0].width, colours[0].height];
        let coverage = Plane::from_fn(width, height, |x, y| f32::from(colours[0][(x, y)] > 0.0));
        continue_outward(&mut colours, |x, y| coverage[(x, y)] > 0.0);
        for chroma in &mut colours[1..] {
            *chroma = smoothed(chroma, [0.5, 0.25]);
        }
        let first_from_units =
            Transform::scale_then_shift(1.0, [MARGIN as f32; 2]) * template.grid_from_units();
        Self::new(&colours, &coverage, first_from_units, shape)
    }

    fn new(colours: &Planes, coverage: &Plane, first_from_units: Transform, shape: &Shape) -> Self {
        let mut luma = smoothed(coverage, SMOOTHING);
        luma.values.iter_mut().for_each(|share| *share *= 255.0);
        let blank = Plane::new(luma.width, luma.height);
        let last = first_from_units.scale() / COARSEST;
        Self {
            colours: Pyramid::from_level(Image::from_planes(colours), last),
            coverage: Pyramid::from_level(Image::from_planes(&[luma, blank.clone(), blank]), last),
            first_from_units,
            extent: shape.extent(),
        }
    }

    /// Draws the object through a linear map, centred, with a [`MARGIN`] on each side.
    pub fn render(&self, grid_from_units: nalgebra::Matrix2<f32>) -> Rendition {
        let reach = grid_from_units.abs() * nalgebra::Vector2::from(self.extent);
        let size =
            [reach.x, reach.y].map(|side| (side - 0.01).ceil().max(1.0) as usize + 2 * MARGIN);
        let units_from_grid =
            Transform::affine(grid_from_units, size.map(|side| (side - 1) as f32 / 2.0)).inverse();
        let (colours, coverage) = self.draw(&units_from_grid, size);
        // Where blur has thinned the whole object, its densest half counts as inside.
        let half = coverage.values.iter().fold(1e-6, |most: f32, &share| most.max(share)) / 2.0;
        Rendition { colours, depth: depth(&coverage, half), coverage, units_from_grid }
    }

    /// The colours and the coverage on any grid.
    pub fn draw(&self, units_from_grid: &Transform, size: [usize; 2]) -> (Planes, Plane) {
        let first_from_grid = self.first_from_units * *units_from_grid;
        let [mut colours, mut mask] = <[Planes; 2]>::default();
        self.colours.render(&first_from_grid, size, &mut colours);
        self.coverage.render(&first_from_grid, size, &mut mask);
        let [mut coverage, ..] = mask;
        coverage.values.iter_mut().for_each(|level| *level /= 255.0);
        (colours, coverage)
    }
}

fn smoothed(plane: &Plane, taps: [f32; 2]) -> Plane {
    let mut smooth = Plane::default();
    vectorised!(simd => plane.smooth(simd, taps, &mut smooth));
    smooth
}

/// The chamfer distance from each pixel to the nearest seed, in two sweeps (Borgefors, 1986).
/// `took(to, from)` hears of each pixel that finds a shorter way through a neighbour.
fn chamfer(
    width: usize,
    height: usize,
    is_seed: impl Fn(usize, usize) -> bool,
    mut took: impl FnMut(usize, usize),
) -> Plane {
    let mut distance = Plane::from_fn(width, height, |x, y| if is_seed(x, y) { 0.0 } else { 1e6 });
    let stride = distance.stride as isize;
    let mut relax = |x: usize, y: usize, ahead: isize| {
        let at = y * stride as usize + x;
        if distance.values[at] == 0.0 {
            return;
        }
        let has = |dx: isize| x.wrapping_add_signed(-ahead * dx) < width;
        let has_row = y.wrapping_add_signed(-ahead) < height;
        let ways = [
            (1, 1.0, has(1)),
            (stride, 1.0, has_row),
            (stride + 1, 1.4, has_row && has(1)),
            (stride - 1, 1.4, has_row && has(-1)),
        ];
        let mut best = (distance.values[at], at);
        for (back, cost, exists) in ways {
            let from = at.wrapping_add_signed(-ahead * back);
            if exists && distance.values[from] + cost < best.0 {
                best = (distance.values[from] + cost, from);
            }
        }
        distance.values[at] = best.0;
        took(at, best.1);
    };
    (0..height).for_each(|y| (0..width).for_each(|x| relax(x, y, 1)));
    (0..height).rev().for_each(|y| (0..width).rev().for_each(|x| relax(x, y, -1)));
    distance
}

fn depth(coverage: &Plane, least: f32) -> Plane {
    chamfer(coverage.width, coverage.height, |x, y| coverage[(x, y)] < least, |_, _| ())
}

/// Gives every unknown pixel the colour of the nearest known one.
fn continue_outward(colours: &mut Planes, is_known: impl Fn(usize, usize) -> bool) {
    chamfer(colours[0].width, colours[0].height, is_known, |to, from| {
        colours.iter_mut().for_each(|plane| plane.values[to] = plane.values[from]);
    });
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn chamfer_is_near_the_true_distance(seeds in proptest::collection::vec((0usize..17, 0usize..13), 1..5)) {
        let found = chamfer(17, 13, |x, y| seeds.contains(&(x, y)), |_, _| ());
        for (x, y) in (0..17 * 13).map(|i| (i % 17, i / 17)) {
            let to = |&(u, v): &(usize, usize)| (u as f32 - x as f32).hypot(v as f32 - y as f32);
            let naive = seeds.iter().map(to).fold(f32::MAX, f32::min);
            proptest::prop_assert!((found[(x, y)] - naive).abs() <= 0.09 * naive);
        }
    }
}
