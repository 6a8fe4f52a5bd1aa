//! A view drawn as if it were a scene, to compare it with itself or with another view.

use nalgebra::Matrix2;

use super::pair::Pair;
use super::patch::Patch;
use super::residual::Residual;
use crate::align::edges::Aligner;
use crate::base::simd::*;
use crate::geometry::{Point, Transform};
use crate::image::{Plane, Planes, Scene};
use crate::model::{Appearance, Template, UNITS_ACROSS};

/// The excess from which two drawings differ at a place. It allows for two photographs of one surface.
const DIFFERS: f32 = 20.0;

/// A view drawn at the size of one of its templates, on a ground that shows its outline.
pub struct Drawing<'a> {
    pub template: &'a Template,
    /// The ground's luma.
    ground: f32,
    colours: Planes,
    scene: Scene,
    pub grid_from_units: Transform,
}

impl<'a> Drawing<'a> {
    pub fn new(look: &Appearance, template: &'a Template) -> Self {
        let scale = template.grid.scale;
        let drawn = look.cutout(scale).render(Matrix2::identity() * scale, 1);
        let luma =
            vectorised!(simd => look.shape.samples.colour(simd)[0].reduce_sum()) / LANES as f32;
        let ground = if luma > 128.0 { 0.0 } else { 255.0 };
        let colours = on_ground(look, drawn.colours, &drawn.coverage, ground);
        Self {
            template,
            ground,
            scene: Scene::of_drawing(&colours),
            colours,
            grid_from_units: drawn.units_from_grid.inverse(),
        }
    }

    pub fn aligner(&self) -> Aligner<'_> {
        Aligner::new(&self.scene, self.template, &self.grid_from_units)
    }

    /// The weight of the edges that are met once the view has been `moved`.
    pub fn met(&self, moved: Transform) -> f32 {
        vectorised!(simd => self.aligner().meet(simd, &(self.grid_from_units * moved), 1.0).0)
    }

    /// Up to `count` places, in units, that differ once the view has been `moved`.
    pub fn differences(&self, moved: Transform, count: usize) -> Vec<Point> {
        let units_from_grid = self.grid_from_units.inverse();
        let residual = self.residual(self.grid_from_units * moved * units_from_grid, &self.colours);
        residual
            .worst_places(DIFFERS, count)
            .into_iter()
            .map(|at| units_from_grid.apply(at))
            .collect()
    }

    /// How far another view differs in colour or shape, as the share of this one's area that a mark of
    /// full contrast would take.
    pub fn difference(&self, other: &Appearance, other_from_units: Transform) -> f32 {
        let (other_from_grid, Plane { width, height, .. }) =
            (other_from_units * self.grid_from_units.inverse(), &self.colours[0]);
        let scale = other_from_grid.linear().determinant().abs().sqrt().recip();
        let (colours, coverage) = other.cutout(scale).draw(&other_from_grid, [*width, *height]);
        let residual = self
            .residual(Transform::resize(1.0), &on_ground(other, colours, &coverage, self.ground));
        let excess: f32 =
            residual.excess.values.iter().map(|excess| (excess - DIFFERS / 2.0).max(0.0)).sum();
        excess / 255.0 / (UNITS_ACROSS * self.template.grid.scale).powi(2)
    }

    /// The residual of `colours` against this drawing, which is sampled once for each of their pixels.
    fn residual(&self, drawing_from_grid: Transform, colours: &Planes) -> Residual {
        let (&Plane { width, height, .. }, mut sampled) = (&colours[0], Planes::default());
        self.scene.pyramid.render(&drawing_from_grid, [width, height], &mut sampled);
        vectorised!(simd => {
            let mut patch = Patch::new(simd, &self.scene, &drawing_from_grid, sampled);
            // Beyond the drawing lies more of its ground, which sampling repeats.
            patch.seen = Plane::from_fn(width, height, |x, y| f32::from(x % (width - 1) > 0 && y % (height - 1) > 0));
            Residual::new(simd, &Pair::new(simd, patch, colours, Plane::from_fn(width, height, |_, _| 1.0)))
        })
    }
}

/// A view with no outline keeps the colours of its border, which are continued outward.
fn on_ground(look: &Appearance, mut colours: Planes, coverage: &Plane, luma: f32) -> Planes {
    for (plane, ground) in colours.iter_mut().zip([luma, 0.0, 0.0]).filter(|_| look.shape.masked) {
        plane
            .values
            .iter_mut()
            .zip(coverage.values.iter())
            .for_each(|(own, cover)| *own = ground + cover * (*own - ground));
    }
    colours
}
