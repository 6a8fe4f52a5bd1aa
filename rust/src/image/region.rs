//! A part of the scene at a chosen resolution, which may be finer than the search's pyramid.

use super::{Image, Pixels, Plane, Pyramid, Scene};
use crate::base::error::Result;
use crate::base::threads::Control;
use crate::geometry::{Point, Transform};

/// Pixels of a region that are made beyond what was asked for: room for its blur.
const MARGIN: f32 = 3.0;
const LEVELS_PER_OCTAVE: f32 = 3.0;

pub struct Region<'a> {
    scene: &'a Scene,
    /// Of the pixels around the place, if the scene's own pyramid is too coarse.
    own: Option<Pyramid>,
    level: usize,
    pub from_picture: Transform,
}

impl Region<'_> {
    /// It has the levels of brightness of the scene's pyramid, and their blur.
    pub fn image(&self) -> &Image {
        &self.own.as_ref().unwrap_or(&self.scene.pyramid).levels[self.level]
    }
}

impl Scene {
    /// An image to sample every `step` pixels of the picture, among the `corners`. `pixels` are
    /// those that the scene was made of. Only the ones near the corners are read, if any.
    pub fn region(
        &self,
        pixels: &Pixels,
        corners: [Point; 4],
        step: f32,
        control: &Control,
    ) -> Result<Region<'_>> {
        let step = step.max(1.0);
        let mut region =
            Region { scene: self, own: None, level: 0, from_picture: Transform::resize(1.0) };
        let mut shift = [0.0; 2];
        if !Pyramid::suits(self.pyramid.shrinks[0], step) {
            let (block, sides) = (step as usize, [pixels.width, pixels.height]);
            let [columns, rows] = [0, 1].map(|axis| {
                let ends = corners.map(|corner| corner[axis]);
                let (least, most) = (
                    ends.into_iter().fold(f32::MAX, f32::min),
                    ends.into_iter().fold(0.0, f32::max),
                );
                let start =
                    ((least - MARGIN * step) as usize).min(sides[axis].saturating_sub(block));
                start..((most + MARGIN * step + 1.0) as usize).max(start + block).min(sides[axis])
            });
            let shrinks =
                (0..).map(|level| block as f32 * (level as f32 / LEVELS_PER_OCTAVE).exp2());
            let shrinks: Vec<f32> =
                shrinks.take_while(|&shrink| Pyramid::suits(shrink, step)).collect();
            shift = [-(columns.start as f32), -(rows.start as f32)];
            region.own = Some(Pyramid::of_part(
                pixels,
                [columns, rows],
                self.pyramid.white,
                &shrinks,
                control,
            )?);
        }
        let pyramid = region.own.as_ref().unwrap_or(&self.pyramid);
        region.level = pyramid.level_for(step);
        region.from_picture =
            pyramid.level_from_picture(region.level) * Transform::scale_then_shift(1.0, shift);
        Ok(region)
    }

    /// As [`Pyramid::render`], with all the detail that the picture has for the grid.
    pub fn resample(
        &self,
        pixels: &Pixels,
        picture_from_grid: &Transform,
        [width, height]: [usize; 2],
        into: &mut [Plane],
        control: &Control,
    ) -> Result<()> {
        let (right, bottom) = (width as f32, height as f32);
        let corners = [[0.0, 0.0], [right, 0.0], [0.0, bottom], [right, bottom]];
        let middle =
            *picture_from_grid * Transform::scale_then_shift(1.0, [right / 2.0, bottom / 2.0]);
        let region = self.region(
            pixels,
            corners.map(|at| picture_from_grid.apply(at)),
            middle.scale(),
            control,
        )?;
        let from_grid = region.from_picture * *picture_from_grid;
        vectorised!(simd => region.image().warp(simd, &from_grid, width, 0..height, into));
        Ok(())
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    /// Blur leaves a ramp as it is. Stripes two pixels wide would not outlast the pyramid's blocks.
    #[test]
    fn a_coarse_pyramid_loses_neither_place_nor_detail(step in 0.5f32..5.0, x in 20f32..60.0, y in 20f32..60.0) {
        let control = Control::default();
        let sample = |level: &dyn Fn(usize, usize) -> f32, pose: Transform| {
            let values: Vec<f32> = (0..150 * 130).map(|i| level(i % 150, i / 150)).collect();
            let pixels = Pixels::new(super::Values::F32(&values), [130, 150, 1]).unwrap();
            let (scene, mut planes) = (Scene::new(&pixels, &[(4.0, true)], &control).unwrap(), super::Planes::default());
            scene.resample(&pixels, &pose, [9, 9], &mut planes, &control).unwrap();
            [planes[0][(0, 0)], planes[0][(8, 8)], planes[0][(2, 0)]]
        };
        let ramp = sample(&|x, y| (x + 2 * y) as f32, Transform::scale_then_shift(step, [x, y]));
        for (got, reach) in ramp.into_iter().zip([0.0, 24.0 * step]) {
            proptest::prop_assert!((got - (x + 2.0 * y + reach) * 255.0 / 407.0).abs() < 0.1);
        }
        let stripes = sample(&|x, _| (x / 2 % 2) as f32, Transform::scale_then_shift(1.0, [x.floor(), y]));
        proptest::prop_assert!((stripes[0] - stripes[2]).abs() > 150.0);
    }
}
