//! The scene that is kept from frame to frame, into which only the parts that are needed are read.

use super::cells::Cells;
use crate::base::error::Result;
use crate::base::threads::Control;
use crate::geometry::Point;
use crate::image::{Pixels, Planes, Scene};

/// A white level is held while the frame's own stays within these multiples of it.
pub const SAME_WHITE: std::ops::Range<f32> = 0.8..1.04;
/// Levels of chroma from which colour has come into a grey scene.
const COLOURED: f32 = 3.0;
/// With more than this share of the frame to read, it is quicker to make the scene anew.
const MAX_REFRESHED: f32 = 0.6;

/// A centre, and how far the area reaches along x and y.
pub type Area = (Point, [f32; 2]);

pub struct Canvas {
    /// The cells that have changed since they were read.
    pub stale: Cells<bool>,
    /// With the levels that it was asked to have.
    scene: Option<(Scene, Vec<(f32, bool)>)>,
}

impl Canvas {
    pub fn new(size: [usize; 2]) -> Self {
        Self { stale: Cells::new(size, false), scene: None }
    }

    pub fn clear(&mut self) {
        self.scene = None;
    }

    /// Clears a scene that cannot hold a frame with this thumbnail and white level.
    pub fn check(&mut self, thumbnail: &Planes, white: f32) {
        let has_colour = || {
            thumbnail[1..]
                .iter()
                .any(|chroma| chroma.values.iter().any(|level| level.abs() > COLOURED))
        };
        self.scene.take_if(|(scene, _)| {
            !SAME_WHITE.contains(&(white / scene.pyramid.white)) || !scene.in_colour && has_colour()
        });
    }

    /// In levels for each pixel of the frame, or 0 while it is unknown.
    pub fn noise(&self) -> f32 {
        self.scene.as_ref().map_or(0.0, |(scene, _)| scene.noise(0) * scene.pyramid.shrinks[0])
    }

    /// Marks some areas as changed: an instance may move by less than shows in a thumbnail.
    pub fn touch(&mut self, areas: &[Area]) {
        for &area in areas {
            self.stale.around(area).for_each(|(cell, _)| self.stale[cell] = true);
        }
    }

    /// The scene, up to date in some areas or, with `None`, everywhere.
    pub fn read(
        &mut self,
        (pixels, levels): (&Pixels, &[(f32, bool)]),
        areas: Option<&[Area]>,
        control: &Control,
    ) -> Result<&Scene> {
        let mut wanted = Cells::new(self.stale.size, false);
        match areas {
            None => std::mem::swap(&mut wanted, &mut self.stale),
            Some(areas) => {
                for (cell, _) in Vec::from_iter(areas.iter().flat_map(|&area| wanted.around(area)))
                {
                    wanted[cell] |= std::mem::take(&mut self.stale[cell]);
                }
            }
        }
        let parts = wanted.boxes();
        let area: usize = parts.iter().map(|[columns, rows]| columns.len() * rows.len()).sum();
        let is_little = area as f32 <= MAX_REFRESHED * (pixels.width * pixels.height) as f32;
        // The scene is out of the canvas meanwhile, so an interruption leaves none that is half read.
        let scene = match self.scene.take().filter(|(_, own)| is_little && own == levels) {
            Some((mut scene, _)) => scene.refresh(pixels, &parts, control).map(|()| scene)?,
            None => {
                self.stale.values.fill(false);
                Scene::new(pixels, levels, control)?
            }
        };
        Ok(&self.scene.insert((scene, levels.to_vec())).0)
    }
}
