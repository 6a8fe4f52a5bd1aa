//! Bringing a scene up to date with the next frame of a video, by remaking only some of its parts.

use std::ops::Range;

use rayon::prelude::*;

use super::{Image, Pixels, Pyramid, Scene};
use crate::base::error::Result;
use crate::base::threads::Control;

/// Columns and rows of a picture.
pub type Part = [Range<usize>; 2];

/// A level's own pixels by which a change spreads through the blur of the levels before it.
const SPREAD: f32 = 3.0;
/// A level from this shrink on is so small that it is quicker made whole than in parts.
const SMALL: f32 = 3.5;

impl Scene {
    /// Reads the `parts` of `pixels`, which are as large as the scene's own, into every level. The
    /// white level and the noise stay as they were measured.
    pub fn refresh(&mut self, pixels: &Pixels, parts: &[Part], control: &Control) -> Result<()> {
        let Pyramid { levels, shrinks, white } = &mut self.pyramid;
        for (level, &shrink) in shrinks.iter().enumerate().filter(|_| !parts.is_empty()) {
            let size = [levels[level].width(), levels[level].height()];
            let on_level = |part: &Part| {
                [0, 1].map(|axis| {
                    let end = (part[axis].end as f32 / shrink + SPREAD).ceil() as usize;
                    let start = (part[axis].start as f32 / shrink - SPREAD) as usize;
                    start.min(size[axis] - 1)..end.min(size[axis])
                })
            };
            let areas = if level > 0 && shrink >= SMALL * shrinks[0] {
                vec![size.map(|side| 0..side)]
            } else {
                parts.iter().map(on_level).collect()
            };
            let patches = areas.par_iter().map(|area| {
                // The smoothing reads one pixel beyond the area.
                let read = [0, 1]
                    .map(|at| area[at].start.saturating_sub(1)..(area[at].end + 1).min(size[at]));
                let corner = read.each_ref().map(|span| span.start);
                let patch = if level == 0 {
                    let block = shrink as usize;
                    let part = read.map(|span| span.start * block..span.end * block);
                    Image::of_blocks(pixels, &part, block, *white, control)
                } else {
                    levels[level - 1].shrunk(shrink / shrinks[level - 1], &read, control)
                };
                Ok((patch?, corner))
            });
            for ((patch, corner), area) in
                patches.collect::<Result<Vec<_>>>()?.into_iter().zip(areas)
            {
                levels[level].paste(&patch, corner, area);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_refreshed_scene_is_the_scene_of_the_new_picture(
        block in 1usize..3, left in 0usize..90, top in 0usize..70, side in 1usize..40,
    ) {
        let (size, control) = ([71, 91, 1], Control::default());
        let part = [left..(left + side).min(91), top..(top + side).min(71)];
        let before = Vec::from_iter((0..71 * 91usize).map(|i| if i < 2 { 255 } else { (i * i % 251) as u8 }));
        let mut after = before.clone();
        for (at, value) in after.iter_mut().enumerate().skip(2) {
            if part[0].contains(&(at % 91)) && part[1].contains(&(at / 91)) {
                *value = 250 - *value / 4;
            }
        }
        let levels = Vec::from_iter((0..8).map(|k| (block as f32 * (k as f32 / 3.0).exp2(), true)));
        let [before, after] = [&before, &after].map(|values| Pixels::new(super::Values::U8(values), size).unwrap());
        let [mut scene, expected] = [before, after].map(|pixels| Scene::new(&pixels, &levels, &control).unwrap());
        scene.refresh(&after, &[part], &control).unwrap();
        for (got, expected) in scene.pyramid.levels.iter().zip(&expected.pyramid.levels) {
            for (x, y) in (0..got.width()).flat_map(|x| (0..got.height()).map(move |y| (x, y))) {
                let gap = vectorised!(simd => got.load(simd, x, y)[0][0] - expected.load(simd, x, y)[0][0]);
                proptest::prop_assert!(gap.abs() < 0.5, "{gap} at {x}, {y}");
            }
        }
    }
}
