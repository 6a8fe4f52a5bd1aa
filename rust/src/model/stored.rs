//! The gallery in a model file. `docs/model-format.md` lists the tensors.
//!
//! Objects are JSON records, and each field of the views is a tensor of its own. So a later release
//! adds a field by giving it a name, and a default for the files that lack it.

use std::sync::Arc;

use bytemuck::Pod;
use rayon::prelude::*;

use super::detail::Layout;
use super::record::Record;
use super::template::{Grid, Pixels};
use super::{
    Appearance, Detail, EdgeBlock, Gallery, Object, Placement, Shape, Template, Variant, View,
    version1,
};
use crate::base::error::{Result, check_stored, damaged};
use crate::base::lazy::Memo;
use crate::geometry::Point;
use crate::solid::{read_solids, write_solids};
use crate::store::{Buffer, Reader, Writer};

/// The pixels of a view's first templates are stored as they are, since every search reads many of
/// them. Those of the finer ones, which are most of the bytes, are packed.
const PLAIN_TEMPLATES: usize = 2;

impl Gallery {
    /// The pixels of each template, for [`Self::write`].
    pub fn storable(&self) -> Vec<Buffer<u8>> {
        let templates =
            self.views.par_iter().flat_map_iter(|view| view.look.templates.iter().enumerate());
        templates.map(|(at, template)| template.stored(at >= PLAIN_TEMPLATES)).collect()
    }

    pub fn write<'a>(&'a self, storable: &'a [Buffer<u8>], writer: &mut Writer<'a>) {
        writer.text("objects", serde_json::json!(self.objects).to_string());
        let solids = self.objects.iter().enumerate();
        let solids = solids.filter_map(|(at, object)| Some((at, object.solid.as_deref()?)));
        write_solids(&Vec::from_iter(solids), writer);
        self.write_field(writer, "views.object", |view| view.object);
        self.write_field(writer, "views.viewpoint", |view| view.viewpoint);
        self.write_field(writer, "views.mirrored", |view| u8::from(view.variant.mirrored));
        self.write_field(writer, "views.inverted", |view| u8::from(view.variant.inverted));
        self.write_field(writer, "views.whole", |view| u8::from(view.variant.whole));
        self.write_field(writer, "views.size", |view| view.look.shape.size);
        self.write_field(writer, "views.bounds", |view| view.look.shape.bounds);
        self.write_field(writer, "views.frame", |view| view.look.shape.frame);
        self.write_field(writer, "views.unit", |view| view.look.shape.unit);
        self.write_field(writer, "views.lightness", |view| view.look.shape.lightness);
        self.write_field(writer, "views.masked", |view| u8::from(view.look.shape.masked));
        self.write_field(writer, "views.grey", |view| u8::from(view.look.shape.grey));
        self.write_field(writer, "views.samples", |view| view.look.shape.samples);
        self.write_field(writer, "views.signature", |view| view.look.shape.signature);
        writer.ragged("views.outlines", self.views.iter().map(|view| &*view.look.outline));
        self.write_field(writer, "views.holes", |view| view.look.holes().len() as u32);
        let holes = self.views.iter().flat_map(|view| view.look.holes());
        writer.ragged("holes.outlines", holes.map(|hole| &**hole));
        let templates = || self.views.iter().flat_map(|view| &view.look.templates);
        writer
            .copied("templates.grids", &Vec::from_iter(templates().map(|template| template.grid)));
        writer.ragged("templates.pixels", storable.iter().map(|pixels| &**pixels));
        writer.ragged("templates.edgels", templates().map(|template| &*template.edges));
        let placements = Vec::from_iter(self.views.iter().map(|view| view.placement.as_deref()));
        if placements.iter().any(Option::is_some) {
            writer.copied("views.placements", serde_json::json!(placements).to_string().as_bytes());
        }
        let details = || self.views.iter().map(|view| view.look.kept_detail.as_ref());
        if details().any(|detail| detail.is_some()) {
            let layouts =
                details().map(|detail| detail.map(|detail| detail.layout).unwrap_or_default());
            writer.copied("details.layouts", &Vec::from_iter(layouts));
            writer.ragged(
                "details.pixels",
                details().map(|detail| detail.map_or(&[][..], |detail| &detail.bytes)),
            );
        }
    }

    fn write_field<T: Pod>(&self, writer: &mut Writer, name: &str, field: impl Fn(&View) -> T) {
        writer.copied(name, &Vec::from_iter(self.views.iter().map(field)));
    }

    pub fn read(reader: &Reader) -> Result<Self> {
        let (mut objects, records) = match reader.text("version")? {
            "1" => version1::read(reader)?,
            _ => (read_objects(reader)?, read_records(reader)?),
        };
        for (at, solid) in read_solids(reader, objects.len())? {
            objects[at].solid = Some(Arc::new(solid));
        }
        let outlines = reader.ragged::<Point>("views.outlines")?;
        check_stored(outlines.len() == records.len(), "views.outlines")?;
        let mut holes = read_holes(reader, records.len())?.into_iter();
        let grids = reader.tensor::<Grid>("templates.grids")?;
        let parts = grids
            .iter()
            .zip(reader.ragged("templates.pixels")?)
            .zip(reader.ragged("templates.edgels")?);
        let mut templates = parts.map(|((&grid, bytes), edges)| (grid, bytes, edges));
        let plain =
            if matches!(reader.text("version")?, "1" | "2") { usize::MAX } else { PLAIN_TEMPLATES };
        let details = read_details(reader, records.len())?;
        let mut placements = read_placements(reader, records.len())?.into_iter();
        let views =
            records.into_iter().zip(outlines).zip(details).map(|((record, outline), detail)| {
                let Record { object, viewpoint, variant, shape } = record;
                let is_sound = (object as usize) < objects.len()
                    && !viewpoint.iter().any(|angle| angle.is_infinite());
                check_stored(is_sound, "views")?;
                let mut look = appearance(shape, outline, holes.next(), &mut templates, plain)?;
                check_stored(
                    detail.as_ref().is_none_or(|detail| detail.is_sound(&shape)),
                    "details",
                )?;
                look.kept_detail = detail;
                let placement = placements.next().flatten().map(Arc::new);
                Ok(View { object, viewpoint, variant, placement, look: Arc::new(look) })
            });
        let views: Vec<View> = views.collect::<Result<_>>()?;
        let before = [None].into_iter().chain(views.iter().map(|view| Some(view.object)));
        let has_source =
            |(view, before): (&View, _)| view.variant.is_source() || before == Some(view.object);
        check_stored(views.iter().zip(before).all(has_source), "views")?;
        let gallery = Self::new(objects, views);
        check_stored(gallery.objects.iter().all(|object| !object.rows.is_empty()), "objects")?;
        Ok(gallery)
    }
}

fn read_objects(reader: &Reader) -> Result<Vec<Object>> {
    serde_json::from_str(reader.text("objects")?).map_err(|_| damaged("objects"))
}

fn read_records(reader: &Reader) -> Result<Vec<Record>> {
    let blank = |&object: &u32| Record {
        object,
        viewpoint: [f32::NAN; 2],
        variant: Variant::default(),
        shape: bytemuck::Zeroable::zeroed(),
    };
    let mut records: Vec<Record> = reader.tensor("views.object")?.iter().map(blank).collect();
    let all = &mut records[..];
    read_field(reader, "views.viewpoint", all, |view, value| view.viewpoint = value)?;
    read_flag(reader, "views.mirrored", all, |view, flag| view.variant.mirrored = flag)?;
    read_flag(reader, "views.inverted", all, |view, flag| view.variant.inverted = flag)?;
    read_flag(reader, "views.whole", all, |view, flag| view.variant.whole = flag)?;
    read_field(reader, "views.size", all, |view, value| view.shape.size = value)?;
    read_field(reader, "views.bounds", all, |view, value| view.shape.bounds = value)?;
    read_field(reader, "views.frame", all, |view, value| view.shape.frame = value)?;
    read_field(reader, "views.unit", all, |view, value| view.shape.unit = value)?;
    read_field(reader, "views.lightness", all, |view, value| view.shape.lightness = value)?;
    read_flag(reader, "views.masked", all, |view, flag| view.shape.masked = flag)?;
    read_flag(reader, "views.grey", all, |view, flag| view.shape.grey = flag)?;
    read_field(reader, "views.samples", all, |view, value| view.shape.samples = value)?;
    read_field(reader, "views.signature", all, |view, value| view.shape.signature = value)?;
    Ok(records)
}

/// One for each of `count` views. A view without pixels there has none.
fn read_details(reader: &Reader, count: usize) -> Result<Vec<Option<Detail>>> {
    if !reader.has("details.layouts") {
        return Ok(vec![None; count]);
    }
    let (layouts, pixels) =
        (reader.tensor::<Layout>("details.layouts")?, reader.ragged::<u8>("details.pixels")?);
    check_stored(layouts.len() == count && pixels.len() == count, "details")?;
    let detail = |(&layout, bytes): (&Layout, Buffer<u8>)| {
        (!bytes.is_empty()).then_some(Detail { layout, bytes })
    };
    Ok(layouts.iter().zip(pixels).map(detail).collect())
}

/// One for each of `count` views, or nothing if no view has one.
fn read_placements(reader: &Reader, count: usize) -> Result<Vec<Option<Placement>>> {
    const NAME: &str = "views.placements";
    if !reader.has(NAME) {
        return Ok(Vec::new());
    }
    let all: Vec<Option<Placement>> =
        serde_json::from_slice(&reader.tensor::<u8>(NAME)?).map_err(|_| damaged(NAME))?;
    check_stored(all.len() == count && all.iter().flatten().all(Placement::is_sound), NAME)?;
    Ok(all)
}

fn read_field<T: Pod>(
    reader: &Reader,
    name: &str,
    records: &mut [Record],
    set: impl Fn(&mut Record, T),
) -> Result<()> {
    let values = reader.tensor::<T>(name)?;
    records.iter_mut().zip(values.iter()).for_each(|(record, &value)| set(record, value));
    check_stored(values.len() == records.len(), name)
}

/// A flag that the file lacks is false for every view.
fn read_flag(
    reader: &Reader,
    name: &str,
    records: &mut [Record],
    set: impl Fn(&mut Record, bool),
) -> Result<()> {
    if !reader.has(name) {
        return Ok(());
    }
    read_field(reader, name, records, |record, value: u8| set(record, value != 0))
}

/// The holes of each of so many views, or nothing if the file has none stored.
fn read_holes(reader: &Reader, views: usize) -> Result<Vec<Vec<Buffer<Point>>>> {
    if !reader.has("views.holes") {
        return Ok(Vec::new());
    }
    let (counts, all) = (reader.tensor::<u32>("views.holes")?, reader.ragged("holes.outlines")?);
    let total: u64 = counts.iter().copied().map(u64::from).sum();
    check_stored(counts.len() == views && total == all.len() as u64, "views.holes")?;
    check_stored(all.iter().all(|hole| is_contour(hole)), "holes.outlines")?;
    let mut all = all.into_iter();
    Ok(counts.iter().map(|&count| all.by_ref().take(count as usize).collect()).collect())
}

fn is_contour(points: &[Point]) -> bool {
    points.len() >= 3 && points.as_flattened().iter().all(|at| at.is_finite())
}

/// Takes the view's own templates from those of all views, and checks that they fit its shape.
/// All but the first `plain` of them are packed.
fn appearance(
    shape: Shape,
    outline: Buffer<Point>,
    holes: Option<Vec<Buffer<Point>>>,
    templates: &mut impl Iterator<Item = (Grid, Buffer<u8>, Buffer<EdgeBlock>)>,
    plain: usize,
) -> Result<Appearance> {
    check_stored(shape.is_sound(), "views")?;
    check_stored(is_contour(&outline), "views.outlines")?;
    let own = shape.scales().into_iter().enumerate().map(|(at, scale)| {
        let (grid, bytes, edges) = templates.next().ok_or_else(|| damaged("templates"))?;
        let spans =
            |(side, extent): (u32, f32)| side > 0 && (side as f32 - extent * scale).abs() < 2.0;
        let fits = grid.scale == scale
            && [grid.width, grid.height].into_iter().zip(shape.extent()).all(spans)
            && (at >= plain || bytes.len() == grid.bytes());
        check_stored(fits, "templates")?;
        let pixels =
            if at < plain { Pixels::Plain(bytes) } else { Pixels::Packed(bytes, Memo::new()) };
        Ok(Template { grid, pixels, edges })
    });
    Ok(Appearance::from_parts(shape, outline, holes, own.collect::<Result<_>>()?))
}
