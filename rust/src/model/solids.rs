//! The objects of a gallery whose shape in space is known.
//!
//! Such an object has a [`Solid`], and every one of its views is posed. The views of a mesh are a few
//! renderings, which give its detections a `view`, a `transform` and `corners`.

use std::sync::Arc;

use super::placement::Shot;
use super::{Gallery, Given, Placement, Variant, View};
use crate::base::error::{Error, Result};
use crate::base::threads::Control;
use crate::geometry::Camera;
use crate::image::{Pixels, Plane, Values};
use crate::solid::aspect::looking_along;
use crate::solid::hull::Photo;
use crate::solid::mesh::{GivenMesh, Mesh, Vector};
use crate::solid::rendering::Rendering;
use crate::solid::{Solid, Source};

/// Pixels along the longer side of a mesh's views.
const LENGTH: f32 = 96.0;
/// Pixels per unit of the templates from which a hull is carved.
const HULL_SCALE: f32 = 4.0;

/// One of the views of a mesh.
pub struct Portrait {
    pixels: Vec<[u8; 4]>,
    mask: Vec<bool>,
    size: [usize; 2],
    viewpoint: [f32; 2],
    placement: Arc<Placement>,
}

/// The azimuth and elevation, in degrees, of a camera that looks along a direction. The azimuth runs
/// from the object's x axis towards its y axis, and the elevation towards its z axis.
pub fn viewpoint(direction: Vector) -> [f32; 2] {
    let azimuth = (-direction.y).atan2(-direction.x).to_degrees().rem_euclid(360.0);
    [azimuth, (-direction.z).clamp(-1.0, 1.0).asin().to_degrees()]
}

impl Portrait {
    /// From the six sides and the eight corners of a cube, but for those in which too little shows.
    pub fn all(solid: &Solid, mesh: &Mesh, given: &GivenMesh) -> Result<Vec<Self>> {
        let sides = (0..6).map(|at| Vector::ith(at % 3, if at < 3 { -1.0 } else { 1.0 }));
        let corners = (0..8).map(|at| Vector::from_fn(|axis, _| (at >> axis & 1) as f32 - 0.5));
        let portraits = sides.chain(corners).map(|direction| {
            let direction = direction.normalize();
            let rendering = Rendering::of(mesh, given, looking_along(direction), LENGTH);
            let (pixels, pose) = (rendering.shaded(), solid.rigid(&rendering.pose));
            let posed = Some(Shot { camera: Camera::pinhole(rendering.matrix.cast()), pose });
            Self {
                mask: pixels.iter().map(|pixel| pixel[3] > 0).collect(),
                pixels,
                size: [rendering.raster.width, rendering.raster.height],
                viewpoint: viewpoint(direction),
                placement: Arc::new(Placement { posed, ..Placement::default() }),
            }
        });
        let portraits = Vec::from_iter(portraits.filter(Self::can_be_learned));
        if portraits.is_empty() {
            return Err(Solid::too_thin(given.label));
        }
        Ok(portraits)
    }

    fn can_be_learned(&self) -> bool {
        super::Shape::measure(&self.as_given("", "")).is_ok()
    }

    pub fn as_given<'a>(&'a self, name: &'a str, label: &'a str) -> Given<'a> {
        let [width, height] = self.size;
        Given {
            name: Some(name),
            label,
            pixels: Pixels {
                values: Values::U8(self.pixels.as_flattened()),
                width,
                height,
                channels: 4,
            },
            mask: Some(&self.mask),
            frame: None,
            is_unmarked: false,
            viewpoint: self.viewpoint,
            placement: Some(&self.placement),
            either: Variant::default(),
            variant: Variant::default(),
        }
    }
}

impl View {
    pub fn shot(&self) -> Option<&Shot> {
        self.placement.as_ref()?.posed.as_ref().filter(|_| self.variant.is_source())
    }
}

impl Gallery {
    /// The place of the object with a name.
    pub fn named(&self, name: &str) -> Option<usize> {
        self.objects.iter().position(|object| !object.negative && object.name == name)
    }

    /// Gives a new solid to each object whose posed views are not those that it had `before`.
    pub fn carve_solids(&mut self, before: &Self, control: &Control) -> Result<()> {
        for at in 0..self.objects.len() {
            let object = &self.objects[at];
            let views = || object.rows.iter().map(|&row| self.view(row));
            let posed = views().filter(|view| view.shot().is_some()).count();
            if posed == 0 || object.negative {
                continue;
            }
            let had = before.named(&object.name).map_or(0, |at| before.objects[at].views);
            let label = format!("{:?}", object.name).replace('"', "'");
            let fault = |cause: &str| Err(Error::Input(format!("{label}: {cause}")));
            if object.solid.as_ref().is_some_and(|solid| solid.source != Source::Views) {
                if object.views > had {
                    return fault("it was learned from a mesh, and takes no more views");
                }
            } else if posed < object.views {
                return fault("either all views of an object have a pose, or none has");
            } else if object.views != had {
                let photos = views().filter_map(photo).collect();
                self.objects[at].solid = Solid::of_photos(&label, photos, control)?.map(Arc::new);
            }
        }
        Ok(())
    }
}

fn photo(view: &View) -> Option<Photo> {
    let (shot, look) = (view.shot()?, &view.look);
    let template = look.at_least(HULL_SCALE);
    let ([width, height], shape) = (template.size(), &look.shape);
    let grid_from_view = template.grid_from_units() * shape.view_from_units().inverse();
    let [left, top, right, bottom] = shape.bounds;
    Some(Photo {
        colours: [0, 1, 2]
            .map(|channel| Plane::from_fn(width, height, |x, y| template.colour(x, y)[channel])),
        matrix: grid_from_view.0.cast::<f64>() * shot.camera.matrix,
        pose: shot.pose,
        cut: [left <= 1, top <= 1, right + 1 >= shape.size[0], bottom + 1 >= shape.size[1]],
    })
}
