//! Everything that is kept of one view's picture and mask.

use nalgebra::Matrix2;

use super::embedding::Embedding;
use super::outline::Contours;
use super::serial::Serial;
use super::shape::signature;
use super::silhouette::{Silhouette, is_plain_template};
use super::symmetry::Symmetry;
use super::tiles::Tiles;
use super::{ColourSamples, Cutout, Detail, EdgeBlock, Given, Shape, Template, outline};
use crate::base::error::{Error, Result};
use crate::base::lazy::Memo;
use crate::base::threads::Control;
use crate::geometry::{Point, Transform};
use crate::store::Buffer;

/// A view whose chroma stays below this many levels is a grey picture.
const GREY: f32 = 1.5;
/// Colour samples and edges ask about no greater depths in the mask.
const DEEPEST: usize = 3;
/// Units by which the outline may leave the mask's edge.
const OUTLINE_TOLERANCE: f32 = 0.125;
/// Tiles are made for scenes up to this many half octaves coarser than the detail.
const TILE_LEVELS: usize = 14;
/// A view of which more than this share is perfectly even is a drawing.
const DRAWN: f32 = 0.4;

pub struct Appearance {
    pub(super) serial: Serial,
    pub shape: Shape,
    /// In pixels of the view as it was given.
    pub outline: Buffer<Point>,
    /// Format version 1 stored none, so they may be left for [`Self::holes`] to trace.
    holes: Memo<Vec<Buffer<Point>>>,
    /// Coarsest first; never empty.
    pub templates: Vec<Template>,
    /// Whether it has an outline, and is nearly all of one colour within it.
    pub is_plain: bool,
    /// Made when a search first asks.
    silhouette: Memo<Option<Silhouette>>,
    /// Found when a search first asks, by `verify::symmetry`.
    pub symmetry: Memo<Symmetry>,
    /// The same for a mirrored variant, by `verify::mirror`: how it lies on its plain face.
    pub mirror: Memo<Option<Transform>>,
    /// What was kept of the view at its own resolution, and what stands in for that otherwise.
    pub(super) kept_detail: Option<Detail>,
    template_detail: Memo<Detail>,
    /// What the final pose needs of the detail, made when it first asks.
    matted: Memo<Vec<Template>>,
    tiles: [Memo<Tiles>; TILE_LEVELS],
    is_drawn: Memo<bool>,
    /// For scenes without colour, and for those with it.
    pub embeddings: [Memo<Embedding>; 2],
}

/// The second template, unless the view is too small to have two.
fn base_of(templates: &[Template]) -> &Template {
    &templates[1.min(templates.len() - 1)]
}

impl Appearance {
    pub fn new(view: &Given, control: &Control) -> Result<Self> {
        if !view.is_sound() {
            return Err(Error::Input(format!(
                "{}: the mask or the box does not fit the picture",
                view.label
            )));
        }
        let (outlined, view) = (view.mask, &view.learned());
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
            templates.push(Template::new(&rendition, scale, shape.masked));
        }
        let base = base_of(&templates);
        if !shape.masked && base.edges.iter().map(EdgeBlock::inner_count).sum::<usize>() < 4 {
            if view.mask.is_none() && shape.bounds != [0, 0, shape.size[0], shape.size[1]] {
                // A box with nothing in it can only have been drawn along a plain thing's outline.
                let flags = view.flags();
                return Self::new(
                    &Given { mask: flags.as_deref(), is_unmarked: false, ..*view },
                    control,
                );
            }
            return Err(Error::Input(format!(
                "{}: the view is blank and has no outline; give a mask, or a picture that shows the object's edges",
                view.label
            )));
        }
        shape.grey =
            base.colours().all(|(_, _, [_, red, yellow])| red.abs().max(yellow.abs()) < GREY);
        shape.signature = signature(base);
        let in_mask = |&[x, y]: &Point| {
            view.mask.is_none_or(|mask| {
                mask.get((y + 0.5) as usize * view.pixels.width + (x + 0.5) as usize) == Some(&true)
            })
        };
        shape.lightness =
            view.pixels.lightness(shape.samples.places(shape.view_from_units()).filter(in_mask));
        let bounds = shape.bounds.map(|edge| edge as usize);
        let traced = outlined.filter(|_| shape.masked || view.is_unmarked).and_then(|mask| {
            outline::trace(mask, view.pixels.width, bounds, OUTLINE_TOLERANCE * shape.unit)
        });
        let Contours { outer, holes } = traced.unwrap_or_else(|| {
            let [left, top, right, bottom] = shape.bounds.map(|edge| edge as f32 - 0.5);
            let outer = vec![[left, top], [right, top], [right, bottom], [left, bottom]];
            Contours { outer, holes: Vec::new() }
        });
        let holes = holes.into_iter().map(Buffer::from).collect();
        Ok(Self::from_parts(shape, outer.into(), Some(holes), templates))
    }

    pub(super) fn from_parts(
        shape: Shape,
        outline: Buffer<Point>,
        holes: Option<Vec<Buffer<Point>>>,
        templates: Vec<Template>,
    ) -> Self {
        let is_plain = shape.masked && is_plain_template(base_of(&templates));
        let holes = holes.map(Box::new).map_or_else(Memo::new, Memo::with_value);
        Self {
            serial: Serial::next(),
            shape,
            outline,
            holes,
            templates,
            is_plain,
            silhouette: Memo::new(),
            symmetry: Memo::new(),
            mirror: Memo::new(),
            kept_detail: None,
            template_detail: Memo::new(),
            matted: Memo::new(),
            tiles: Default::default(),
            is_drawn: Memo::new(),
            embeddings: Default::default(),
        }
    }

    pub(super) fn with_detail(&self, detail: Option<Detail>) -> Self {
        let copy = Self::from_parts(
            self.shape,
            self.outline.clone(),
            self.holes.get().cloned(),
            self.templates.clone(),
        );
        Self { kept_detail: detail, ..copy }
    }

    /// The view at its own resolution, or else as its finest template has it.
    pub fn detail(&self) -> &Detail {
        let stand_in = || {
            let scale = self.finest().grid.scale;
            let cutout = Cutout::from_template(self.finest(), &self.shape, scale);
            Box::new(Detail::from_rendition(cutout.render(Matrix2::identity() * scale, 1)))
        };
        self.kept_detail.as_ref().unwrap_or_else(|| self.template_detail.get_or_init(stand_in))
    }

    /// The detail, for aligning with a scene that has `resolution` pixels per unit.
    pub fn tiles(&self, resolution: f32) -> &Tiles {
        let half_octaves = 2.0 * (self.detail().scale() / resolution).log2();
        let level = ((half_octaves + 0.4) as usize).min(TILE_LEVELS - 1);
        let make =
            || Tiles::new(self.detail().draw((level as f32 / 2.0).exp2()), self.shape.masked);
        self.tiles[level].get_or_init(|| Box::new(make()))
    }

    /// As [`Self::resolved`], or else the base, with the outline where the detail has it.
    ///
    /// The templates have it where the mask does, which may be a pixel inside. What is left of a soft
    /// edge within the mask also passes for an inner edge there, and reaches for the scene's outline.
    /// Both make a pose too large.
    pub fn true_to_outline(&self, resolution: f32) -> &[Template] {
        let matted = || {
            let coarsest = self.templates[0].grid.scale;
            let cutout = Cutout::from_detail(self.detail(), &self.shape, coarsest);
            let again = |template: &Template| {
                let scale = template.grid.scale;
                Template::new(&cutout.render(Matrix2::identity() * scale, DEEPEST), scale, true)
            };
            Box::new(self.templates.iter().map(again).collect())
        };
        let templates = if self.shape.masked && self.has_detail() {
            self.matted.get_or_init(matted)
        } else {
            &self.templates
        };
        match self.resolved(resolution).count() {
            0 => std::slice::from_ref(base_of(templates)),
            count => &templates[2..][..count],
        }
    }

    /// Whether [`Self::detail`] holds more than the templates do.
    pub fn has_detail(&self) -> bool {
        self.kept_detail.is_some()
    }

    /// The contours of the mask's holes, largest first, in pixels of the view as it was given.
    pub fn holes(&self) -> &[Buffer<Point>] {
        self.holes.get_or_init(|| {
            let (template, to_view) = (self.finest(), self.portrait_from_view().inverse());
            let mask = Vec::from_iter(template.colours().map(|(_, _, [luma, ..])| luma > 0.0));
            let [width, height] = template.size();
            let tolerance = OUTLINE_TOLERANCE * template.grid.scale;
            let traced = outline::trace(&mask, width, [0, 0, width, height], tolerance);
            let holes = traced.into_iter().flat_map(|contours| contours.holes);
            let in_view =
                |hole: Vec<Point>| Vec::from_iter(hole.iter().map(|&at| to_view.apply(at)));
            Box::new(holes.map(|hole| in_view(hole).into()).collect())
        })
    }

    /// In the finest template's pixels, if the view is plain.
    pub fn silhouette(&self) -> Option<&Silhouette> {
        let make = || Box::new(Silhouette::of(self.finest()));
        self.is_plain.then(|| self.silhouette.get_or_init(make).as_ref())?
    }

    /// Whether a program drew it, as a button or a symbol: much of it then has no shading or noise.
    pub fn is_drawn(&self) -> bool {
        *self.is_drawn.get_or_init(|| Box::new(self.finest().even_share() > DRAWN))
    }

    /// The template at about one pixel per unit.
    pub fn base(&self) -> &Template {
        base_of(&self.templates)
    }

    pub fn finest(&self) -> &Template {
        &self.templates[self.templates.len() - 1]
    }

    /// From the view as it was given to the finest template.
    pub fn portrait_from_view(&self) -> Transform {
        self.finest().grid_from_units() * self.shape.view_from_units().inverse()
    }

    /// The coarsest template that has about so many pixels per unit, or else the finest.
    pub fn at_least(&self, scale: f32) -> &Template {
        self.templates
            .iter()
            .find(|template| template.grid.scale >= 0.95 * scale)
            .unwrap_or(self.finest())
    }

    /// The first of [`Self::resolved`], or else the base.
    pub fn fine_or_base(&self, resolution: f32) -> &Template {
        self.resolved(resolution).next().unwrap_or(self.base())
    }

    /// The templates finer than the base that a scene with `resolution` pixels per unit can resolve.
    pub fn resolved(&self, resolution: f32) -> impl Iterator<Item = &Template> + Clone {
        self.templates
            .iter()
            .skip(2)
            .filter(move |template| 0.6 * template.grid.scale <= resolution)
    }
}
