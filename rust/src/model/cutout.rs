//! An object apart from its background, ready to be drawn at any size and slant.
//!
//! The colours are continued outward from the mask before any blur, so that nothing of the
//! background, or of what lies under transparent pixels, reaches the model. A drawing is as blurred
//! in its own pixels as a scene's pyramid is where the stages sample it.

use super::blur::{BILINEAR, CAMERA_LACKS, CHROMA_LACKS, LEVEL, SAMPLED};
use super::rendition::MARGIN;
use super::{Detail, Given, Rendition, Shape, Template};
use crate::base::error::Result;
use crate::base::simd::*;
use crate::base::threads::Control;
use crate::geometry::Transform;
use crate::image::morphology::{continue_outward, depth};
use crate::image::{Image, Plane, Planes, Spacing, exposed, opponent, white};

/// A layer serves steps from just under one of its pixels.
const MIN_STEP: f32 = 0.94;
/// A slanted or rotated drawing with shorter steps than this samples its layer as it is.
const SHORT_STEP: f32 = 1.12;

pub struct Cutout {
    /// An octave apart, finest first.
    layers: Vec<Layer>,
    extent: [f32; 2],
}

struct Layer {
    /// The colours, and the coverage.
    planes: [Plane; 4],
    /// The blur that each lacks of a level's.
    lacks: [f32; 4],
    from_units: Transform,
}

impl Cutout {
    /// From a view as it was given, for drawing within a range of pixels per unit.
    pub fn from_given(
        view: &Given,
        shape: &Shape,
        [coarsest, finest]: [f32; 2],
        control: &Control,
    ) -> Result<Self> {
        let block = ((shape.unit / finest) as usize).max(1);
        let bounds = shape.bounds.map(|edge| edge as usize);
        let [red, green, blue, coverage] =
            vectorised!(simd => read_masked(simd, view, bounds, block, control))?;
        let mut colours = [red, green, blue];
        // A mask's last pixel is often mixed with the background. Leave it out where we can afford to.
        let depth = depth(&coverage, 1e-6, 2);
        let deeper_than =
            |least: f32| vectorised!(_simd => depth.values.iter().filter(|&&d| d > least).count());
        let fringe =
            if shape.masked && 5 * deeper_than(1.2) > 3 * deeper_than(0.0) { 1.2 } else { 0.0 };
        vectorised!(simd => continue_outward(simd, &mut colours, &depth, fringe));

        let shift = [0, 1].map(|axis| MARGIN as f32 - bounds[axis] as f32 / block as f32);
        let from_view =
            Transform::scale_then_shift(1.0, shift) * Transform::resize(1.0 / block as f32);
        let from_units = from_view * shape.view_from_units();
        Ok(Self::new(Layer::new(colours, coverage, [CAMERA_LACKS; 4], from_units), shape, coarsest))
    }

    /// From what the model keeps, for drawing at `coarsest` pixels per unit or more.
    pub fn from_template(template: &Template, shape: &Shape, coarsest: f32) -> Self {
        let mut colours = vectorised!(simd => template.unpack(simd));
        let mut coverage = colours[0].clone();
        coverage.values.iter_mut().for_each(|luma| *luma = f32::from(*luma > 0.0));
        vectorised!(simd => continue_outward(simd, &mut colours, &coverage, 0.0));
        let from_units =
            Transform::scale_then_shift(1.0, [MARGIN as f32; 2]) * template.grid_from_units();
        let lacks = [0.0, CHROMA_LACKS, CHROMA_LACKS, CAMERA_LACKS];
        Self::new(Layer::new(colours, coverage, lacks, from_units), shape, coarsest)
    }

    /// As [`Self::from_template`], at the view's own resolution and with its soft edge.
    pub fn from_detail(detail: &Detail, shape: &Shape, coarsest: f32) -> Self {
        /// A pixel that is covered less says too little of the object's colour.
        const MIN_COVERAGE: f32 = 0.25;
        let mut planes = detail.unpacked(MARGIN);
        let coverage = planes.pop().expect("there is always a coverage");
        let [red, green, blue] = [0, 1, 2].map(|c| &planes[c % planes.len()].values);
        let mut colours = [(); 3].map(|()| Plane::new(coverage.width, coverage.height));
        vectorised!(simd => {
            for at in (0..coverage.stride * coverage.height).step_by(LANES) {
                let share = load(simd, &coverage.values, at).max(MIN_COVERAGE);
                let colour = opponent([load(simd, red, at), load(simd, green, at), load(simd, blue, at)]);
                for (plane, levels) in colours.iter_mut().zip(colour) {
                    store(levels / share, &mut plane.values, at);
                }
            }
            continue_outward(simd, &mut colours, &coverage, MIN_COVERAGE);
        });
        let lacks = [(LEVEL - detail.layout.blur).max(0.0); 4];
        Self::new(
            Layer::new(colours, coverage, lacks, detail.grid_from_units(MARGIN)),
            shape,
            coarsest,
        )
    }

    fn new(first: Layer, shape: &Shape, coarsest: f32) -> Self {
        let halved = |layer: &Layer| {
            (layer.from_units.scale() / coarsest >= 2.0 * MIN_STEP).then(|| layer.shrunk(2.0))
        };
        Self {
            layers: std::iter::successors(Some(first), halved).collect(),
            extent: shape.extent(),
        }
    }

    /// Draws the object through a linear map, centred, with a [`MARGIN`] on each side, and measures
    /// depths up to `deepest`.
    pub fn render(&self, grid_from_units: nalgebra::Matrix2<f32>, deepest: usize) -> Rendition {
        let reach = grid_from_units.abs() * nalgebra::Vector2::from(self.extent);
        let size =
            [reach.x, reach.y].map(|side| (side - 0.01).ceil().max(1.0) as usize + 2 * MARGIN);
        let units_from_grid =
            Transform::affine(grid_from_units, size.map(|side| (side - 1) as f32 / 2.0)).inverse();
        let (colours, coverage) = self.draw(&units_from_grid, size);
        // Where blur has thinned the whole object, its densest half counts as inside.
        let half = vectorised!(simd => coverage.greatest(simd)).max(1e-6) / 2.0;
        Rendition { colours, depth: depth(&coverage, half, deepest), coverage, units_from_grid }
    }

    /// The colours and the coverage on any grid.
    pub fn draw(&self, units_from_grid: &Transform, size: [usize; 2]) -> (Planes, Plane) {
        let suits = |layer: &&Layer| (layer.from_units * *units_from_grid).scale() >= MIN_STEP;
        let layer = self.layers.iter().rfind(suits).unwrap_or(&self.layers[0]);
        let from_grid = layer.from_units * *units_from_grid;
        let (m, step) = (from_grid.0, from_grid.scale());
        if [m.m12, m.m21, m.m31, m.m32] == [0.0; 4] && m.m11 == m.m22 && m.m11 > 0.0 {
            let (start, blur) = (from_grid.centre(), SAMPLED * step * step - LEVEL - BILINEAR);
            let [colours @ .., coverage] = layer.resized(Spacing { start, step }, size, blur);
            return (colours, coverage);
        }
        layer
            .shrunk(if step > SHORT_STEP { step.min(2.0) } else { 1.0 })
            .warped(units_from_grid, size)
    }
}

impl Layer {
    fn new(colours: Planes, coverage: Plane, lacks: [f32; 4], from_units: Transform) -> Self {
        let [luma, red, yellow] = colours;
        Self { planes: [luma, red, yellow, coverage], lacks, from_units }
    }

    /// `blur` comes on top of what the planes lack.
    fn resized(&self, spacing: Spacing, size: [usize; 2], blur: f32) -> [Plane; 4] {
        std::array::from_fn(|at| {
            self.planes[at].resized(spacing, size, self.lacks[at] + blur.max(0.0))
        })
    }

    /// With pixels `step` times as wide, blurred as a level, and as wide a margin in those.
    fn shrunk(&self, step: f32) -> Self {
        let (margin, first) = (MARGIN as f32, &self.planes[0]);
        let size = [first.width, first.height]
            .map(|side| ((side - 2 * MARGIN) as f32 / step).ceil() as usize + 2 * MARGIN);
        let start = [margin - 0.5 - (margin - 0.5) * step; 2];
        Self {
            planes: self.resized(
                Spacing { start, step },
                size,
                LEVEL * (step * step - 1.0) - BILINEAR,
            ),
            lacks: [0.0; 4],
            from_units: Transform::scale_then_shift(step, start).inverse() * self.from_units,
        }
    }

    fn warped(self, units_from_grid: &Transform, [width, height]: [usize; 2]) -> (Planes, Plane) {
        const WHITE: f32 = 255.0;
        let ([colours @ .., mut coverage], from_grid) =
            (self.planes, self.from_units * *units_from_grid);
        let warp = |planes: [&Plane; 3]| {
            let (image, mut drawn) = (Image::from_planes(planes), Planes::default());
            vectorised!(simd => image.warp(simd, &from_grid, width, 0..height, &mut drawn));
            drawn
        };
        coverage.values.iter_mut().for_each(|share| *share *= WHITE);
        let [mut coverage, ..] = warp([&coverage; 3]);
        coverage.values.iter_mut().for_each(|level| *level *= WHITE.recip());
        (warp(colours.each_ref()), coverage)
    }
}

/// The mean colours of the mask's pixels in each square of `block` pixels within `bounds`, in levels
/// of their brightest value, and the share of the square that they cover. There is a [`MARGIN`].
#[simd]
fn read_masked<S: Simd>(
    simd: S,
    view: &Given,
    [left, top, right, bottom]: [usize; 4],
    block: usize,
    control: &Control,
) -> Result<[Plane; 4]> {
    let (width, span) = ((right - left).div_ceil(block), right - left);
    let height = (bottom - top).div_ceil(block);
    let mut planes = [(); 4].map(|()| Plane::new(width + 2 * MARGIN, height + 2 * MARGIN));
    // Row 0 sums a block's rows, which are read into row 1.
    let mut lines = [(); 4].map(|()| Plane::new(span + 1, 2));
    let [mut alone, mut paired] = [splat(simd, 0.0); 2];
    lines[3].row_mut(1)[..span].fill(1.0);
    for (row, first) in (top..bottom).step_by(block).enumerate() {
        control.check()?;
        lines.iter_mut().for_each(|line| line.row_mut(0).fill(0.0));
        for y in first..bottom.min(first + block) {
            let [rgb @ .., inside] = lines.each_mut().map(|line| line.row_mut(1));
            view.pixels.read_row(simd, y, left..right, |rgb| rgb, rgb);
            let flags =
                view.mask.map_or(&[][..], |mask| &mask[y * view.pixels.width..][left..right]);
            inside.iter_mut().zip(flags).for_each(|(share, &flag)| *share = f32::from(flag));
            for x in (0..span).step_by(LANES) {
                let (inside, next_inside) =
                    (lines[3].load(simd, x, 1), lines[3].load(simd, x + 1, 1));
                for (channel, line) in lines.iter_mut().enumerate() {
                    let value = line.load(simd, x, 1) * inside;
                    if channel < 3 {
                        alone = alone.max(value);
                        paired = paired.max(value.min(line.load(simd, x + 1, 1) * next_inside));
                    }
                    line.store(x, 0, line.load(simd, x, 0) + value);
                }
            }
        }
        for (line, plane) in lines.iter().zip(&mut planes) {
            line.sum_runs(span, block, &mut plane.row_mut(row + MARGIN)[MARGIN..]);
        }
    }
    let (gain, share) =
        (255.0 / white([alone.reduce_max(), paired.reduce_max()]), 1.0 / (block * block) as f32);
    let [red, green, blue, counts] = planes.each_mut().map(|plane| &mut plane.values[..]);
    for (((red, green), blue), count) in red.iter_mut().zip(green).zip(blue).zip(counts) {
        let gain = gain / if *count > 1.0 { *count } else { 1.0 };
        [*red, *green, *blue] = exposed([*red, *green, *blue], gain, 255.0);
        *count *= share;
    }
    Ok(planes)
}
