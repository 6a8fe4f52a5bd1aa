//! A solid, and learning one.

use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::aspect::{Aspect, directions, looking_along};
use super::hull::{Hull, Photo};
use super::mesh::{GivenMesh, Mesh, Pose, Sphere, Vector};
use super::rendering::{Paint, Rendering};
use super::sampling;
use super::shadow::Sides;
use super::symmetry::Symmetries;
use super::templates::Templates;
use crate::base::error::{Error, Result};
use crate::base::lazy::Memo;
use crate::base::simd::*;
use crate::base::threads::Control;
use crate::geometry::Rigid;
use crate::store::Buffer;

/// Directions over the whole sphere, which then lie about 9 degrees apart.
const ASPECTS: usize = 480;
/// Pixels along the longer side of each rendering.
const LENGTH: f32 = 176.0;
/// More faces than these would be smaller than those pixels.
const RENDERED_FACES: usize = 40_000;
/// Enough to draw an outline to a few thousandths of the object's size.
const KEPT_FACES: usize = 12_000;
/// Posed views say too little of a side that is over 40 degrees from all of them.
const MIN_COSINE: f32 = 0.766;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// A mesh without colours. The object is taken to be of one colour, whichever that is.
    Bare,
    Painted,
    Views,
}

pub struct Solid {
    pub source: Source,
    pub sphere: Sphere,
    pub symmetries: Symmetries,
    pub mesh: Mesh,
    pub aspects: Buffer<Aspect>,
    /// The aspects' directions, along each axis. The last is repeated to fill a vector.
    directions: Vec<[[f32; LANES]; 3]>,
    templates: Memo<Templates>,
    sides: Memo<Sides>,
}

impl Solid {
    pub(super) fn new(
        source: Source,
        sphere: Sphere,
        symmetries: Symmetries,
        mesh: Mesh,
        aspects: Buffer<Aspect>,
    ) -> Self {
        let block = |some: &[Aspect]| {
            let direction = |lane: usize| some[lane.min(some.len() - 1)].direction();
            [0, 1, 2].map(|axis| std::array::from_fn(|lane| direction(lane)[axis]))
        };
        let directions = aspects.chunks(LANES).map(block).collect();
        let (templates, sides) = (Memo::new(), Memo::new());
        Self { source, sphere, symmetries, mesh, aspects, directions, templates, sides }
    }

    /// Also gives the mesh that was rendered.
    pub fn of_mesh(given: &GivenMesh, control: &Control) -> Result<(Self, Mesh)> {
        let (mesh, sphere) = given.checked()?;
        control.check()?;
        let mesh = mesh.thinned(RENDERED_FACES);
        let source = if given.colours.is_empty() { Source::Bare } else { Source::Painted };
        let aspects = aspects(given.label, &mesh, given, source, directions(ASPECTS), control)?;
        let symmetries = Symmetries::find(&mesh, given, control)?;
        Ok((Self::new(source, sphere, symmetries, mesh.thinned(KEPT_FACES), aspects.into()), mesh))
    }

    /// `None` if the views do not yet surround enough of the object to give it a shape.
    pub fn of_photos(label: &str, photos: Vec<Photo>, control: &Control) -> Result<Option<Self>> {
        let Some(hull) = Hull::new(label, photos, RENDERED_FACES, control)? else {
            return Ok(None);
        };
        let is_seen = |at: &Vector| hull.directions().any(|seen| seen.dot(at) > MIN_COSINE);
        let seen = directions(ASPECTS).filter(is_seen);
        let aspects = aspects(label, &hull.mesh, &hull, Source::Views, seen, control)?;
        let mesh = hull.mesh.thinned(KEPT_FACES);
        let none = Symmetries::default();
        Ok(Some(Self::new(Source::Views, hull.sphere, none, mesh, aspects.into())))
    }

    pub fn too_thin(label: &str) -> Error {
        Error::Input(format!(
            "{label}: the object is too thin or too scattered to show in a picture"
        ))
    }

    /// They follow from the aspects, and are made when a search first needs them.
    pub fn templates(&self) -> &Templates {
        self.templates.get_or_init(|| Box::new(Templates::new(&self.aspects, &self.symmetries)))
    }

    /// Whether it covers each pixel of a grid, on which its vertices lie at these `points`.
    pub fn shadow(&self, points: &[[f32; 3]], size: [usize; 2]) -> Vec<bool> {
        self.sides.get_or_init(|| Box::new(Sides::new(&self.mesh))).shadow(&self.mesh, points, size)
    }

    /// The aspect that is nearest to what a camera sees at a pose.
    #[inline(always)]
    pub fn aspect_at<S: Simd>(&self, simd: S, pose: &Pose) -> &Aspect {
        let toward = pose.direction();
        let (mut best, mut numbers) = (splat(simd, -2.0), splat(simd, 0.0));
        for (block, [x, y, z]) in self.directions.iter().enumerate() {
            let cosine = F::load_array_ref(simd, x) * toward.x
                + F::load_array_ref(simd, y) * toward.y
                + F::load_array_ref(simd, z) * toward.z;
            numbers = cosine.simd_gt(best).select(ramp(simd) + (block * LANES) as f32, numbers);
            best = best.max(cosine);
        }
        let cosine = best.reduce_max();
        let number = lanes_of(best.simd_ge(cosine)).next().map_or(0, |lane| numbers[lane] as usize);
        &self.aspects[number.min(self.aspects.len() - 1)]
    }

    /// `camera_from_object`, in millimetres.
    pub fn rigid(&self, pose: &Pose) -> Rigid {
        // A step of Newton's method mends what the shorter floats have rounded.
        let rough = pose.rotation.cast::<f64>();
        let rotation = rough * (Matrix3::identity() * 1.5 - rough.tr_mul(&rough) * 0.5);
        let Sphere { centre, radius } = self.sphere;
        let translation = pose.centre.cast::<f64>() * radius - rotation * Vector3::from(centre);
        Rigid { rotation, translation }
    }

    /// The inverse of [`Self::rigid`].
    pub fn pose(&self, rigid: &Rigid) -> Pose {
        self.sphere.pose(rigid)
    }
}

fn aspects(
    label: &str,
    mesh: &Mesh,
    paint: &impl Paint,
    source: Source,
    directions: impl Iterator<Item = Vector>,
    control: &Control,
) -> Result<Vec<Aspect>> {
    let aspect = |direction: Vector| {
        control.check()?;
        let rendering = Rendering::of(mesh, paint, looking_along(direction), LENGTH);
        Ok(sampling::aspect(&rendering, source != Source::Views))
    };
    let all: Vec<_> =
        Vec::from_iter(directions).into_par_iter().map(aspect).collect::<Result<_>>()?;
    let aspects = Vec::from_iter(all.into_iter().flatten());
    if aspects.is_empty() {
        return Err(Solid::too_thin(label));
    }
    Ok(aspects)
}
