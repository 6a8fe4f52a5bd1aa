//! Reading the objects and views of format version 1, which stored whole records by their layout.

use bytemuck::{Pod, Zeroable};

use super::record::Record;
use super::{ColourSamples, Kind, Object, Shape, Signature, Variant};
use crate::base::error::{Result, check_stored, damaged};
use crate::store::Reader;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StoredView {
    object: u32,
    viewpoint: [f32; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StoredShape {
    size: [u32; 2],
    bounds: [u32; 4],
    unit: f32,
    lightness: f32,
    masked: u8,
    grey: u8,
    templates: u16,
    samples: ColourSamples,
    signature: Signature,
}

pub(super) fn read(reader: &Reader) -> Result<(Vec<Object>, Vec<Record>)> {
    let names: Vec<String> =
        serde_json::from_str(reader.text("names")?).map_err(|_| damaged("names"))?;
    let (views, shapes) =
        (reader.tensor::<StoredView>("views")?, reader.tensor::<StoredShape>("views.shapes")?);
    check_stored(views.len() == shapes.len(), "views")?;
    let mut counts = vec![0; names.len()];
    for view in views.iter() {
        *counts.get_mut(view.object as usize).ok_or_else(|| damaged("views"))? += 1;
    }
    let objects = names.into_iter().zip(counts).map(|(name, count)| Object {
        name,
        kind: Kind::with_views(count),
        ..Object::default()
    });
    let records =
        views.iter().zip(shapes.iter()).map(|(&StoredView { object, viewpoint }, stored)| {
            let &StoredShape {
                size,
                bounds,
                unit,
                lightness,
                masked,
                grey,
                samples,
                signature,
                ..
            } = stored;
            let (masked, grey) = (masked != 0, grey != 0);
            Record {
                object,
                viewpoint,
                variant: Variant::default(),
                shape: Shape {
                    size,
                    bounds,
                    frame: bounds,
                    unit,
                    lightness,
                    masked,
                    grey,
                    samples,
                    signature,
                },
            }
        });
    Ok((objects.collect(), records.collect()))
}
