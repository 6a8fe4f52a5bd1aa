//! Everything that is kept of one view's picture and mask.

use std::sync::OnceLock;

use nalgebra::Matrix2;

use super::shape::signature;
use super::template::Grid;
use super::{ColourSamples, Cutout, EdgeBlock, Given, Shape, Template, outline};
use crate::base::error::{Error, Result, check_stored};
use crate::base::threads::Control;
use crate::cues::silhouette::Silhouette;
use crate::geometry::Point;
use crate::store::{Buffer, Reader, Writer};

/// A view whose chroma stays below this many levels is a grey picture.
const GREY: f32 = 1.5;
/// ColourSamples and edges ask about no greater depths in the mask.
const DEEPEST: usize = 3;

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
                shape.samples = ColourSamples::new(&rendition);
            }
            templates.push(Template::new(&rendition, scale, shape.is_masked()));
        }
        let base = &templates[1.min(templates.len() - 1)];
        if !shape.is_masked() && base.edges.iter().map(EdgeBlock::inner_count).sum::<usize>() < 4 {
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
            view.pixels.lightness(shape.samples.places(shape.view_from_units()).filter(in_mask));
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
        writer.ragged("templates.edgels", templates().map(|template| &*template.edges));
    }

    pub(super) fn read(reader: &Reader) -> Result<Vec<Self>> {
        let grids = reader.tensor::<Grid>("templates.grids")?;
        let parts = grids
            .iter()
            .zip(reader.ragged("templates.pixels")?)
            .zip(reader.ragged("templates.edgels")?);
        let mut stored = parts.map(|((&grid, pixels), edges)| Template { grid, pixels, edges });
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
