//! What a model keeps of its objects and their views, for every preset.
//!
//! Poses inside the core map a view's *units* to the scene. The origin is the centre of the mask's
//! box, and a unit is such that the mask's area is about 40 x 40, whatever the view's resolution.

mod appearance;
mod cutout;
mod edges;
mod neighbours;
mod outline;
mod samples;
mod shape;
mod template;

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

pub use appearance::Appearance;
pub use cutout::{Cutout, Rendition};
pub use edges::{EdgeBlock, EdgeLanes};
pub use samples::ColourSamples;
pub use shape::{Shape, Signature, UNITS_ACROSS};
pub use template::Template;

use crate::base::error::{Result, check_stored, damaged};
use crate::image::Pixels;
use crate::store::{Reader, Writer};

/// Places in a view are stored as 16-bit whole numbers of these steps.
pub const STEPS_PER_UNIT: f32 = 128.0;

/// A view as the caller gives it.
pub struct Given<'a> {
    pub name: &'a str,
    /// Names the view in error messages.
    pub label: &'a str,
    pub pixels: Pixels<'a>,
    /// One flag for each pixel. Without it, the whole picture is the object.
    pub mask: Option<&'a [bool]>,
    pub viewpoint: [f32; 2],
}

#[derive(Clone)]
pub struct View {
    pub object: u32,
    /// Azimuth and elevation in degrees, each NaN if unknown.
    pub viewpoint: [f32; 2],
    pub look: Arc<Appearance>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StoredView {
    object: u32,
    viewpoint: [f32; 2],
}

#[derive(Clone, Default)]
pub struct Gallery {
    pub names: Vec<String>,
    /// In the order added. An index into this is called a *row*.
    pub views: Vec<View>,
    /// The rows of each object.
    pub rows: Vec<Vec<u32>>,
    /// Of each row, together for a quick scan.
    signatures: Vec<Signature>,
    /// The least and the greatest of each value in each object's signatures.
    ranges: Vec<[Signature; 2]>,
}

impl Gallery {
    fn new(names: Vec<String>, views: Vec<View>) -> Self {
        let mut rows = vec![Vec::new(); names.len()];
        for (view, row) in views.iter().zip(0..) {
            rows[view.object as usize].push(row);
        }
        let signatures: Vec<_> = views.iter().map(|view| view.look.shape.signature).collect();
        let mut ranges = vec![[[i8::MAX; _], [i8::MIN; _]]; names.len()];
        for (view, signature) in views.iter().zip(&signatures) {
            let [least, most]: &mut [Signature; 2] = &mut ranges[view.object as usize];
            for (at, &value) in signature.iter().enumerate() {
                (least[at], most[at]) = (least[at].min(value), most[at].max(value));
            }
        }
        Self { names, views, rows, signatures, ranges }
    }

    #[inline]
    pub fn view(&self, row: u32) -> &View {
        &self.views[row as usize]
    }

    /// A copy with new rows at the end.
    pub fn with(&self, given: &[Given], looks: Vec<Appearance>) -> Self {
        let (mut names, mut views) = (self.names.clone(), self.views.clone());
        let mut objects: HashMap<&str, u32> =
            self.names.iter().map(String::as_str).zip(0..).collect();
        for (view, look) in given.iter().zip(looks) {
            let object = *objects.entry(view.name).or_insert_with(|| {
                names.push(view.name.into());
                names.len() as u32 - 1
            });
            views.push(View { object, viewpoint: view.viewpoint, look: Arc::new(look) });
        }
        Self::new(names, views)
    }

    /// A copy without an object, and the new row of each old one.
    pub fn without(&self, object: u32) -> (Self, Vec<Option<u32>>) {
        let (mut names, mut views) = (self.names.clone(), Vec::new());
        names.remove(object as usize);
        let moved = self.views.iter().map(|view| {
            (view.object != object).then(|| {
                views.push(View {
                    object: view.object - u32::from(view.object > object),
                    ..view.clone()
                });
                views.len() as u32 - 1
            })
        });
        let moved = moved.collect();
        (Self::new(names, views), moved)
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        writer.text("names", serde_json::json!(self.names).to_string());
        let stored = self
            .views
            .iter()
            .map(|view| StoredView { object: view.object, viewpoint: view.viewpoint });
        writer.copied("views", &stored.collect::<Vec<_>>());
        Appearance::write(&self.views.iter().map(|view| &*view.look).collect::<Vec<_>>(), writer);
    }

    pub fn read(reader: &Reader) -> Result<Self> {
        let names: Vec<String> =
            serde_json::from_str(reader.text("names")?).map_err(|_| damaged("names"))?;
        let (stored, looks) = (reader.tensor::<StoredView>("views")?, Appearance::read(reader)?);
        let is_sound = |view: &StoredView| {
            (view.object as usize) < names.len() && !view.viewpoint.iter().any(|a| a.is_infinite())
        };
        check_stored(stored.len() == looks.len() && stored.iter().all(is_sound), "views")?;
        let views = stored.iter().zip(looks);
        let views = views.map(|(view, look)| View {
            object: view.object,
            viewpoint: view.viewpoint,
            look: Arc::new(look),
        });
        let gallery = Self::new(names, views.collect());
        check_stored(gallery.rows.iter().all(|rows| !rows.is_empty()), "names")?;
        Ok(gallery)
    }
}
