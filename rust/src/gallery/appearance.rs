//! Everything that is kept of one view's picture and mask.

use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use nalgebra::Matrix2;

use super::edgels::{STEPS_PER_UNIT, spread};
use super::template::Grid;
use super::{Cutout, Edgels, Given, Rendition, Template, outline};
use crate::cues::silhouette::Silhouette;
use crate::error::{Error, Result, check_stored};
use crate::geometry::{Point, Transform};
use crate::simd::*;
use crate::store::{Buffer, Reader, Writer};
use crate::threads::Control;

/// The root of a mask's area, in units.
pub const UNITS_ACROSS: f32 = 40.0;
/// The longest side of a box in units, which limits the cost of a thin or scattered mask.
const LONGEST: f32 = 200.0;
/// Pixels per unit of the templates, as far as the view's own resolution goes.
const SCALES: [f32; 5] = [0.5, 1.0, 2.0, 4.0, 8.0];
const LEAST_LENGTH: usize = 16;
const LEAST_AREA: usize = 64;
/// A view whose chroma stays below this many levels is a grey picture.
const GREY: f32 = 1.5;
/// Spots and edges ask about no greater depths in the mask.
const DEEPEST: usize = 3;
const SIGNATURE_BYTES: usize = 64;

/// A thumbnail, to find views that look alike: 6 x 6 of luma and 3 x 3 of each chroma.
pub type Signature = [i8; SIGNATURE_BYTES];

/// Sixteen colours from places spread over the inside.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Spots {
    position: [[i16; LANES]; 2],
    colour: [[i16; LANES]; 3],
}

impl Spots {
    fn new(rendition: &Rendition) -> Self {
        let depth = &rendition.depth;
        let pixels = (0..depth.height).flat_map(|y| (0..depth.width).map(move |x| (x, y)));
        let inside: Vec<_> = pixels.filter(|&at| depth[at] > 0.0).collect();
        // Favour places that stay inside when the pose is a little off.
        let weighted = inside
            .iter()
            .map(|&(x, y)| ([x as f32, y as f32], (depth[(x, y)] / 2.8).min(1.0).powi(2)));
        let mut spots = Self::zeroed();
        for (lane, &index) in spread(weighted, LANES).iter().cycle().take(LANES).enumerate() {
            let (x, y) = inside[index];
            for (axis, at) in
                rendition.units_from_grid.apply([x as f32, y as f32]).into_iter().enumerate()
            {
                spots.position[axis][lane] = (at * STEPS_PER_UNIT) as i16;
            }
            for (channel, plane) in rendition.colours.iter().enumerate() {
                spots.colour[channel][lane] = plane[(x, y)].round() as i16;
            }
        }
        spots
    }

    /// Where they lie under a pose.
    pub fn places(&self, pose: Transform) -> impl Iterator<Item = Point> {
        (0..LANES).map(move |lane| {
            pose.apply(self.position.map(|axis| f32::from(axis[lane]) / STEPS_PER_UNIT))
        })
    }

    #[inline(always)]
    pub fn position<S: Simd>(&self, simd: S) -> (F<S>, F<S>) {
        let unit = STEPS_PER_UNIT.recip();
        (widen(simd, &self.position[0]) * unit, widen(simd, &self.position[1]) * unit)
    }

    #[inline(always)]
    pub fn colour<S: Simd>(&self, simd: S) -> [F<S>; 3] {
        [widen(simd, &self.colour[0]), widen(simd, &self.colour[1]), widen(simd, &self.colour[2])]
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Shape {
    /// Width and height of the picture as it was given.
    pub size: [u32; 2],
    /// The mask's first column and row, and those just past its last.
    pub bounds: [u32; 4],
    /// Pixels of that picture per unit.
    pub unit: f32,
    /// Of the picture as it was given, at the spots.
    pub lightness: f32,
    masked: u8,
    grey: u8,
    templates: u16,
    pub spots: Spots,
    pub signature: Signature,
}

impl Shape {
    fn measure(view: &Given) -> Result<Self> {
        let (width, height) = (view.pixels.width, view.pixels.height);
        let (mut bounds, mut area) = ([0, 0, width, height], width * height);
        if let Some(mask) = view.mask {
            (bounds, area) = ([width, height, 0, 0], 0);
            for (y, row) in mask.chunks_exact(width).enumerate() {
                let row: &[u8] = bytemuck::cast_slice(row);
                if let (Some(first), Some(last)) = (memchr::memchr(1, row), memchr::memrchr(1, row))
                {
                    bounds =
                        [bounds[0].min(first), bounds[1].min(y), bounds[2].max(last + 1), y + 1];
                    area += memchr::memchr_iter(1, row).count();
                }
            }
        }
        if area == 0 {
            return Err(Error::Input(format!("{}: the mask is empty", view.label)));
        }
        let [wide, high] = [bounds[2] - bounds[0], bounds[3] - bounds[1]];
        if wide.max(high) < LEAST_LENGTH || wide.min(high) < 3 || area < LEAST_AREA {
            return Err(Error::Input(format!(
                "{}: the object is too small to learn: it spans {wide} x {high} pixels and covers {area}, \
                 and must span {LEAST_LENGTH} x 3 and cover {LEAST_AREA}",
                view.label
            )));
        }
        Ok(Self {
            size: [width as u32, height as u32],
            bounds: bounds.map(|edge| edge as u32),
            unit: ((area as f32).sqrt() / UNITS_ACROSS).max(wide.max(high) as f32 / LONGEST),
            masked: u8::from(area < width * height),
            ..Self::zeroed()
        })
    }

    /// Whether the edge of the mask is the object's own outline, and not merely the picture's.
    pub fn is_masked(&self) -> bool {
        self.masked != 0
    }

    pub fn is_grey(&self) -> bool {
        self.grey != 0
    }

    /// The width and height of the mask's box, in units.
    pub fn extent(&self) -> [f32; 2] {
        [0, 1].map(|axis| (self.bounds[axis + 2] - self.bounds[axis]) as f32 / self.unit)
    }

    /// The longer of the two.
    pub fn length(&self) -> f32 {
        self.extent().into_iter().fold(0.0, f32::max)
    }

    pub fn view_from_units(&self) -> Transform {
        let centre = [0, 1]
            .map(|axis| (self.bounds[axis] as f32 + self.bounds[axis + 2] as f32 - 1.0) / 2.0);
        Transform::scale_then_shift(self.unit, centre)
    }

    /// Octaves up to the view's own resolution, which is added if it lies well above the last.
    fn scales(&self) -> Vec<f32> {
        let room = if self.unit < 1.0 { self.unit / 1.4 } else { self.unit };
        let mut scales: Vec<f32> = SCALES.into_iter().filter(|&scale| scale <= room).collect();
        if scales.len() < SCALES.len() && scales.last().is_none_or(|last| self.unit > 1.25 * last) {
            scales.push(self.unit);
        }
        scales
    }

    fn is_sound(&self) -> bool {
        let [left, top, right, bottom] = self.bounds;
        (left < right && right <= self.size[0] && top < bottom && bottom <= self.size[1])
            && (4.0..=LONGEST + 1.0).contains(&self.length())
            && self.unit >= 0.1
            && usize::from(self.templates) == self.scales().len()
    }
}

pub struct Appearance {
    pub shape: Shape,
    /// In pixels of the view as it was given.
    pub outline: Buffer<Point>,
    /// Coarsest first; never empty.
    pub templates: Vec<Template>,
    /// For a plain view, once a search has asked.
    pub silhouette: OnceLock<Option<Box<Silhouette>>>,
}

impl Appearance {
    pub fn new(view: &Given, control: &Control) -> Result<Self> {
        if view.mask.is_some_and(|mask| mask.len() != view.pixels.width * view.pixels.height) {
            return Err(Error::Input(format!(
                "{}: the mask and the picture differ in size",
                view.label
            )));
        }
        let mut shape = Shape::measure(view)?;
        let scales = shape.scales();
        let cutout =
            Cutout::from_given(view, &shape, [scales[0], scales[scales.len() - 1]], control)?;
        let mut templates = Vec::new();
        for &scale in &scales {
            let rendition = cutout.render(Matrix2::identity() * scale, DEEPEST);
            if templates.is_empty() {
                shape.spots = Spots::new(&rendition);
            }
            templates.push(Template::new(&rendition, scale, shape.is_masked()));
        }
        let base = &templates[1.min(templates.len() - 1)];
        if !shape.is_masked() && base.edgels.iter().map(Edgels::inner_count).sum::<usize>() < 4 {
            return Err(Error::Input(format!(
                "{}: the view is blank and has no outline; give a mask, or a picture that shows the object's edges",
                view.label
            )));
        }
        shape.grey = base
            .colours()
            .all(|(_, _, [_, red, yellow])| red.abs().max(yellow.abs()) < GREY)
            .into();
        shape.signature = signature(base);
        let in_mask = |&[x, y]: &Point| {
            view.mask.is_none_or(|mask| {
                mask.get((y + 0.5) as usize * view.pixels.width + (x + 0.5) as usize) == Some(&true)
            })
        };
        shape.lightness =
            view.pixels.lightness(shape.spots.places(shape.view_from_units()).filter(in_mask));
        shape.templates = templates.len() as u16;
        let outline = match view.mask.filter(|_| shape.is_masked()) {
            Some(mask) => outline::trace(
                mask,
                view.pixels.width,
                shape.bounds.map(|edge| edge as usize),
                (shape.unit / 8.0).max(0.55),
            ),
            None => {
                let [right, bottom] = shape.size.map(|side| side as f32 - 0.5);
                vec![[-0.5, -0.5], [right, -0.5], [right, bottom], [-0.5, bottom]]
            }
        };
        Ok(Self { shape, outline: outline.into(), templates, silhouette: OnceLock::new() })
    }

    /// The template at about one pixel per unit.
    pub fn base(&self) -> &Template {
        &self.templates[1.min(self.templates.len() - 1)]
    }

    pub fn finest(&self) -> &Template {
        &self.templates[self.templates.len() - 1]
    }

    /// The templates finer than the base that a scene with `resolution` pixels per unit can resolve.
    pub fn resolved(&self, resolution: f32) -> impl Iterator<Item = &Template> + Clone {
        self.templates
            .iter()
            .skip(2)
            .filter(move |template| 0.6 * template.grid.scale <= resolution)
    }

    pub(super) fn write<'a>(looks: &[&'a Self], writer: &mut Writer<'a>) {
        let templates = || looks.iter().flat_map(|look| &look.templates);
        writer.copied("views.shapes", &looks.iter().map(|look| look.shape).collect::<Vec<_>>());
        writer.ragged("views.outlines", looks.iter().map(|look| &*look.outline));
        writer.copied(
            "templates.grids",
            &templates().map(|template| template.grid).collect::<Vec<_>>(),
        );
        writer.ragged("templates.pixels", templates().map(|template| &*template.pixels));
        writer.ragged("templates.edgels", templates().map(|template| &*template.edgels));
    }

    pub(super) fn read(reader: &Reader) -> Result<Vec<Self>> {
        let grids = reader.tensor::<Grid>("templates.grids")?;
        let parts = grids
            .iter()
            .zip(reader.ragged("templates.pixels")?)
            .zip(reader.ragged("templates.edgels")?);
        let mut stored = parts.map(|((&grid, pixels), edgels)| Template { grid, pixels, edgels });
        let shapes = reader.tensor::<Shape>("views.shapes")?;
        let looks = shapes.iter().zip(reader.ragged::<Point>("views.outlines")?).map(
            |(&shape, outline)| {
                check_stored(shape.is_sound(), "views.shapes")?;
                check_stored(
                    outline.len() >= 3 && outline.as_flattened().iter().all(|at| at.is_finite()),
                    "views.outlines",
                )?;
                let templates: Vec<_> = stored.by_ref().take(shape.templates.into()).collect();
                let fits = |(template, scale): (&Template, f32)| {
                    let spans = |axis: usize| {
                        (template.size()[axis] as f32 - shape.extent()[axis] * scale).abs() < 2.0
                            && template.size()[axis] > 0
                    };
                    template.grid.scale == scale
                        && spans(0)
                        && spans(1)
                        && template.pixels.len() == template.grid.bytes()
                };
                check_stored(
                    templates.len() == usize::from(shape.templates)
                        && templates.iter().zip(shape.scales()).all(fits),
                    "templates",
                )?;
                Ok(Self { shape, outline, templates, silhouette: OnceLock::new() })
            },
        );
        looks.collect()
    }
}

fn signature(template: &Template) -> Signature {
    let [width, height] = template.size();
    let side = width.max(height);
    let (mut sums, mut total) = ([0.0; SIGNATURE_BYTES], 1.0);
    let cells =
        |length: usize| Vec::from_iter((0..length).map(|at| (2 * at + side - length) * 3 / side));
    let (columns, rows) = (cells(width), cells(height));
    template.colours().filter(|(_, _, colour)| colour[0] > 0.0).for_each(
        |(x, y, [luma, red, yellow])| {
            let (column, row) = (columns[x], rows[y]);
            // The constant makes the silhouette count, even of a dark object.
            sums[row * 6 + column] += luma + 60.0;
            sums[36 + row / 2 * 3 + column / 2] += red;
            sums[45 + row / 2 * 3 + column / 2] += yellow;
            total += luma + 60.0;
        },
    );
    sums.map(|sum| (sum * 900.0 / total) as i8)
}
