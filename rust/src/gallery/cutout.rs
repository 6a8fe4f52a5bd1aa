//! An object apart from its background, ready to be drawn at any size and slant.
//!
//! The colours are continued outward from the mask before any blur, so that nothing of the
//! background, or of what lies under transparent pixels, reaches the model.

use super::morphology::{continue_outward, depth};
use super::{Given, Shape, Template};
use crate::geometry::Transform;
use crate::picture::{Image, Plane, Planes, Pyramid, SMOOTHING, opponent};

/// Pixels around the mask's box in a rendition: room for a window on the outline.
pub const MARGIN: usize = 6;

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
    /// The distance to the nearest pixel outside, as far as 5.
    pub depth: Plane,
    pub units_from_grid: Transform,
}

impl Cutout {
    /// From a view as it was given, for drawing within a range of pixels per unit.
    pub fn from_given(view: &Given, shape: &Shape, [coarsest, finest]: [f32; 2]) -> Self {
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
        continue_outward(&mut colours, &depth, fringe);

        let shift = [left, top].map(|edge| MARGIN as f32 - edge as f32 / block as f32);
        let first_from_view =
            Transform::scale_then_shift(1.0, shift) * Transform::resize(1.0 / block as f32);
        let colours = colours.each_ref().map(|plane| smoothed(plane, SMOOTHING));
        Self::new(&colours, &coverage, first_from_view * shape.view_from_units(), shape, coarsest)
    }

    /// From what the model keeps, which is blurred already, for drawing at `coarsest` pixels per
    /// unit or more.
    pub fn from_template(template: &Template, shape: &Shape, coarsest: f32) -> Self {
        let mut colours = template.unpack(MARGIN);

        let mut coverage = colours[0].clone();
        coverage.values.iter_mut().for_each(|luma| *luma = luma.min(1.0));
        continue_outward(&mut colours, &coverage, 0.0);
        for chroma in &mut colours[1..] {
            *chroma = smoothed(chroma, [0.5, 0.25]);
        }
        let first_from_units =
            Transform::scale_then_shift(1.0, [MARGIN as f32; 2]) * template.grid_from_units();
        Self::new(&colours, &coverage, first_from_units, shape, coarsest)
    }

    fn new(
        colours: &Planes,
        coverage: &Plane,
        first_from_units: Transform,
        shape: &Shape,
        coarsest: f32,
    ) -> Self {
        let mut luma = smoothed(coverage, SMOOTHING);
        luma.values.iter_mut().for_each(|share| *share *= 255.0);
        let blank = Plane::new(luma.width, luma.height);
        let last = first_from_units.scale() / coarsest;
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
        let most = coverage.values.iter().map(|share| share.to_bits() as i32).fold(0, i32::max);
        let half = f32::from_bits(most as u32).max(1e-6) / 2.0;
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
