//! Regions of one colour that end in a sharp edge.
//!
//! A region grows from a flat seed over the pixels within a tolerance of its mean colour. Pixels
//! are compared with the mean and not with their neighbours, so a gentle slope cannot lead a region
//! out of its object. Each pixel joins one region, which makes a pass linear in the picture.

use crate::base::memory;
use crate::geometry::Place;
use crate::geometry::complex::Point;
use crate::geometry::contour::Contour;
use crate::image::bytes::{ByteImage, Colour, distance};

/// A smaller region has too little contour to tell one shape from another.
const MIN_AREA: u64 = 64;
/// Seeds are tried this many pixels apart, so a part 5 pixels wide is sure to hold one.
const SEED_STRIDE: usize = 3;
/// Most regions of a photograph are slices of a slope. They fill their tolerance evenly, and lie a
/// mean 0.55 of it from their colour. A flat surface keeps within this share.
const MAX_SPREAD: f32 = 0.38;
/// The distance in one channel is less than the greatest of three.
const MAX_GREY_SPREAD: f32 = 0.26;
/// A contour is sharp where the colour this many pixels outside it is off by 1.5 tolerances.
const EDGE_REACH: f32 = 1.8;
/// With less of its contour sharp than this, a region shows too little of any shape.
const MIN_SHARP_SHARE: f32 = 0.4;
const SHARPNESS_PROBES: usize = 64;
/// Pixels that mix two colours are left out of a region, so its edge lies this much further out.
pub const MIXED_RIM: f32 = 0.35;

pub struct Region<'a> {
    pub picture: &'a ByteImage,
    pub colour: Colour,
    pub tolerance: u8,
    pub area: f32,
    pub contour: Contour,
    /// A bit for each probe round the contour.
    sharp: u64,
}

impl Region<'_> {
    /// Whether the picture has this region's colour at a point. `None` beyond its border.
    #[inline(always)]
    pub fn has_colour_at(&self, point: Point) -> Option<bool> {
        let pixel = self.picture.at(point)?;
        Some(distance(pixel, self.colour) <= self.tolerance + self.tolerance / 4)
    }

    /// The sharp share of a stretch of contour, given as shares of the way round.
    pub fn sharpness(&self, middle: f32, span: f32) -> f32 {
        let probes = SHARPNESS_PROBES as f32;
        let count = (span * probes) as u32;
        let first = ((middle - span / 2.0).rem_euclid(1.0) * probes) as u32;
        (self.sharp.rotate_right(first) << (u64::BITS - count)).count_ones() as f32 / count as f32
    }

    /// The middle of the contour in the scene, and the side of a square of the region's area there.
    pub fn place(&self) -> Place {
        let sum: Point = (0..16).map(|i| self.contour.at(i as f32 / 16.0)).sum();
        let side = (self.area.sqrt() + 2.0 * MIXED_RIM) * self.picture.shrink as f32;
        let centre = self.picture.to_scene(sum / 16.0);
        Place { centre: [centre.re, centre.im], size: side }
    }

    fn probe_contour(&self) -> u64 {
        (0..SHARPNESS_PROBES).fold(0, |bits, probe| {
            let share = probe as f32 / SHARPNESS_PROBES as f32;
            let outside = self.contour.at(share) + self.contour.normal(share) * EDGE_REACH;
            let sharp = (self.picture.at(outside))
                .is_some_and(|pixel| distance(pixel, self.colour) > self.tolerance * 3 / 2);
            bits | u64::from(sharp) << probe
        })
    }
}

/// The sharp-edged regions whose seeds have a `wanted` colour.
pub fn find(
    picture: &ByteImage,
    tolerance: u8,
    wanted: impl Fn(Colour) -> bool,
) -> Vec<Region<'_>> {
    let mut flood = Flood::new(picture, tolerance);
    let mut regions = Vec::new();
    // Rounding to whole counts adds half of one to any spread.
    let spread = if picture.is_grey() { MAX_GREY_SPREAD } else { MAX_SPREAD };
    let flat = spread * f32::from(tolerance) + 0.5;
    for seed in seeds(picture, tolerance) {
        if flood.states[seed] != State::Free || !wanted(picture.pixels[seed]) {
            continue;
        }
        let (colour, area) = flood.grow(seed);
        if area >= MIN_AREA && flood.total_distance(colour) as f32 <= flat * area as f32 {
            let mut region = Region {
                picture,
                colour,
                tolerance,
                area: area as f32,
                contour: flood.contour(),
                sharp: 0,
            };
            region.sharp = region.probe_contour();
            if region.sharpness(0.5, 1.0) >= MIN_SHARP_SHARE {
                memory::push(&mut regions, region);
            }
        }
        flood.finish();
    }
    regions
}

/// Pixels whose four neighbours are within the tolerance: the flatter half of that range first.
fn seeds(picture: &ByteImage, tolerance: u8) -> Vec<usize> {
    let (width, pixels) = (picture.width, &picture.pixels);
    let mut ranks = [Vec::new(), Vec::new()];
    for y in (1..picture.height - 1).step_by(SEED_STRIDE) {
        for index in (y * width + 1..(y + 1) * width - 1).step_by(SEED_STRIDE) {
            let around = [index - 1, index + 1, index - width, index + width];
            let steps = around.map(|other| distance(pixels[other], pixels[index]));
            let step = steps.into_iter().fold(0, u8::max);
            if step <= tolerance {
                memory::push(&mut ranks[usize::from(step > tolerance / 2)], index);
            }
        }
    }
    memory::concat(&ranks)
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Free,
    Growing,
    Taken,
}

/// A scan-line flood fill. The picture's outermost pixels start as taken, and so fence it in.
struct Flood<'a> {
    picture: &'a ByteImage,
    tolerance: u8,
    states: Vec<State>,
    /// The runs of the growing region, as ranges of pixel indices.
    runs: Vec<(usize, usize)>,
}

impl<'a> Flood<'a> {
    fn new(picture: &'a ByteImage, tolerance: u8) -> Self {
        let width = picture.width;
        let mut states = memory::filled(State::Taken, picture.pixels.len());
        for y in 1..picture.height - 1 {
            states[y * width + 1..(y + 1) * width - 1].fill(State::Free);
        }
        Self { picture, tolerance, states, runs: Vec::new() }
    }

    /// Grow a region, and return its mean colour and area.
    fn grow(&mut self, seed: usize) -> (Colour, u64) {
        let (width, pixels) = (self.picture.width, &self.picture.pixels);
        let (mut colour, mut sums, mut area) = (pixels[seed], [0u64; 4], 0);
        self.claim_run(seed, colour);
        let mut next = 0;
        while let Some(&(start, end)) = self.runs.get(next) {
            next += 1;
            for pixel in &pixels[start..end] {
                (0..4).for_each(|c| sums[c] += u64::from(pixel[c]));
            }
            area += (end - start) as u64;
            // The mean has settled long before a region is large, and dividing is slow.
            if next < 16 || next.is_power_of_two() {
                colour = mean(sums, area);
            }
            for mut index in [start - width, start + width] {
                let stop = index + end - start;
                while index < stop {
                    index = match self.joins(index, colour) {
                        true => self.claim_run(index, colour) + 1,
                        false => index + 1,
                    };
                }
            }
        }
        (mean(sums, area), area)
    }

    #[inline(always)]
    fn joins(&self, index: usize, colour: Colour) -> bool {
        self.states[index] == State::Free
            && distance(self.picture.pixels[index], colour) <= self.tolerance
    }

    /// Take the run through a pixel, and return its end.
    fn claim_run(&mut self, index: usize, colour: Colour) -> usize {
        let (mut start, mut end) = (index, index + 1);
        while self.joins(start - 1, colour) {
            start -= 1;
        }
        while self.joins(end, colour) {
            end += 1;
        }
        self.states[start..end].fill(State::Growing);
        memory::push(&mut self.runs, (start, end));
        end
    }

    fn total_distance(&self, colour: Colour) -> u64 {
        let pixels = self.runs.iter().flat_map(|&(start, end)| &self.picture.pixels[start..end]);
        pixels.map(|&pixel| u64::from(distance(pixel, colour))).sum()
    }

    fn contour(&self) -> Contour {
        let width = self.picture.width;
        let first = self.runs.iter().fold(usize::MAX, |a, run| a.min(run.0));
        Contour::trace(((first % width) as i32, (first / width) as i32), |x, y| {
            self.states[y as usize * width + x as usize] == State::Growing
        })
    }

    fn finish(&mut self) {
        for (start, end) in self.runs.drain(..) {
            self.states[start..end].fill(State::Taken);
        }
    }
}

fn mean(sums: [u64; 4], area: u64) -> Colour {
    sums.map(|sum| (sum as f32 / area as f32 + 0.5) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// The area of the 4-connected set of equal pixels round `index`, off the picture's border.
    fn naive_area(values: &mut [u8], side: usize, index: usize, value: u8) -> u64 {
        let within = |coordinate: usize| (1..side - 1).contains(&coordinate);
        if !within(index % side) || !within(index / side) || values[index] != value {
            return 0;
        }
        values[index] = !value;
        let around = [index - 1, index + 1, index - side, index + side];
        1 + (around.map(|next| naive_area(values, side, next, value)).iter()).sum::<u64>()
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn the_flood_fills_what_recursion_fills(bits in prop::collection::vec(0u8..4, 400)) {
            let mut values: Vec<u8> = bits.iter().map(|&bit| bit.min(1) * 255).collect();
            let pixels = values.iter().map(|&value| [value; 4]).collect();
            let picture = ByteImage { width: 20, height: 20, pixels, shrink: 1 };
            let (seed, value) = (210, values[210]);
            let (colour, area) = Flood::new(&picture, 10).grow(seed);
            prop_assert_eq!(colour[0], value);
            prop_assert_eq!(area, naive_area(&mut values, 20, seed, value));
        }
    }
}
