//! A view at one of the sizes at which it is learned (section 3.1.2), and the windows in it.

use crate::base::error::Result;
use crate::base::threads::Control;
use crate::geometry::Point;
use crate::image::{Pixels, Plane};
use crate::store::Buffer;
use crate::thesis::area::resample;
use crate::thesis::disc::{Disc, Place, beside, rows};

/// A window's x and y each take ten bits of a [`Label`].
pub const LARGEST_SIZE: usize = 1 << 10;
/// A pixel is the object's if the mask covers more than half of it, rounding apart.
const COVERED: f32 = 0.501;
const WHITE: f32 = u16::MAX as f32;

/// Red, green and blue, and 1 where the pixel is the object's.
pub type Pixel = [u16; 4];

/// The model keeps these, to describe them again in grey or in a new basis.
#[derive(Clone)]
pub struct Miniature {
    pub pixels: Buffer<Pixel>,
    pub shape: [usize; 2],
    /// Where the centre of the view's picture lies.
    pub centre: Point,
}

impl Miniature {
    /// The width and height of a picture of `from` pixels at `size`, and where its centre goes.
    pub fn frame(from: [usize; 2], size: usize) -> ([usize; 2], Point) {
        let exact = from.map(|side| side as f64 * size as f64 / from[0].max(from[1]).max(1) as f64);
        (
            exact.map(|side| (side.round_ties_even() as usize).max(1)),
            exact.map(|side| (side / 2.0 - 0.5) as f32),
        )
    }

    /// Only the object's own pixels are averaged, so the background leaves no trace.
    pub fn of(
        pixels: &Pixels,
        mask: Option<&[bool]>,
        size: usize,
        control: &Control,
    ) -> Result<Self> {
        let from = [pixels.width, pixels.height];
        let (shape, centre) = Self::frame(from, size);
        let masked = |x: usize, y: usize| match mask {
            Some(mask) if !mask[y * from[0] + x] => [0.0; 4],
            _ => {
                let [red, green, blue] = pixels.rgb(x, y);
                [red, green, blue, 1.0]
            }
        };
        let sums =
            resample(from, masked, from[0].max(from[1]) as f64 / size as f64, shape, control)?;
        let places = (0..shape[1] as i32).flat_map(|y| (0..shape[0] as i32).map(move |x| [x, y]));
        let colours: Vec<[f32; 4]> = places.map(|place| colour(&sums, place)).collect();
        let peak = colours
            .iter()
            .flat_map(|colour| &colour[..3])
            .fold(f32::MIN_POSITIVE, |peak, &value| peak.max(value));
        let level = |value: f32| (value / peak * WHITE + 0.5) as u16;
        let pixels: Vec<Pixel> = colours
            .iter()
            .map(|&[r, g, b, coverage]| {
                [level(r), level(g), level(b), u16::from(coverage > COVERED)]
            })
            .collect();
        Ok(Self { pixels: pixels.into(), shape, centre })
    }

    pub fn planes(&self) -> [Plane; 3] {
        let [width, height] = self.shape;
        [0, 1, 2].map(|c| {
            Plane::from_fn(width, height, |x, y| f32::from(self.pixels[y * width + x][c]) / WHITE)
        })
    }

    /// The centres of the windows that lie wholly on the object.
    pub fn windows(&self, disc: &Disc, spacing: usize) -> Vec<Place> {
        // How many of the object's pixels lie in an unbroken run that ends at each pixel.
        let runs = self.pixels.iter().scan(0, |run, pixel| {
            *run = if pixel[3] == 0 { 0 } else { *run + 1 };
            Some(*run)
        });
        let (runs, rows, width): (Vec<i32>, _, _) =
            (runs.collect(), rows(&disc.pixels), self.shape[0] as i32);
        let mut places = disc.grid(self.shape, 0..self.shape[1], spacing);
        places.retain(|[x, y]| {
            rows.iter()
                .all(|&(down, reach)| runs[((y + down) * width + x + reach) as usize] > 2 * reach)
        });
        places
    }

    /// The share of the object that the windows at `offsets` from the centre cover.
    pub fn covered(&self, disc: &Disc, offsets: impl Iterator<Item = Point>) -> f32 {
        let [width, height] = self.shape.map(|side| side as i32);
        let index = |[x, y]: Place| {
            ((0..width).contains(&x) && (0..height).contains(&y)).then(|| (y * width + x) as usize)
        };
        let (mut seen, mut covered) =
            (vec![false; self.pixels.len()], vec![false; self.pixels.len()]);
        for offset in offsets {
            let [x, y] = [0, 1].map(|axis| (self.centre[axis] + offset[axis] + 0.5) as i32);
            if index([x, y]).is_some_and(|at| !std::mem::replace(&mut seen[at], true)) {
                disc.pixels
                    .iter()
                    .filter_map(|step| index([x + step[0], y + step[1]]))
                    .for_each(|at| covered[at] = true);
            }
        }
        let object = || self.pixels.iter().zip(&covered).filter(|(pixel, _)| pixel[3] != 0);
        object().filter(|(_, covered)| **covered).count() as f32 / object().count().max(1) as f32
    }
}

/// A pixel's mean colour and coverage. A turned window can touch the pixels just outside the mask,
/// so one that holds nothing of the object takes its neighbours' colour.
fn colour(sums: &[Plane; 4], place: Place) -> [f32; 4] {
    let at = |[x, y]: Place| {
        let inside =
            (0..sums[0].width as i32).contains(&x) && (0..sums[0].height as i32).contains(&y);
        sums.each_ref().map(|plane| if inside { plane[(x as usize, y as usize)] } else { 0.0 })
    };
    let own = at(place);
    let add = |sum: [f32; 4], other: [f32; 4]| [0, 1, 2, 3].map(|c| sum[c] + other[c]);
    let [red, green, blue, weight] =
        if own[3] > 1e-3 { own } else { beside(place).map(at).into_iter().fold([0.0; 4], add) };
    let [red, green, blue] = [red, green, blue].map(|sum| sum / weight.max(1e-3));
    [red, green, blue, own[3]]
}

/// What a tree keeps with a learned window (table 3.1), in 64 bits.
#[derive(Clone, Copy)]
pub struct Label {
    /// The view's row times the number of sizes, plus the size's index.
    pub miniature: usize,
    pub place: Place,
    /// In turns.
    pub orientation: f32,
}

impl Label {
    const STEPS_PER_TURN: f32 = 65536.0;
    const MINIATURE_SHIFT: u32 = 36;

    pub fn pack(self) -> u64 {
        let steps = (self.orientation * Self::STEPS_PER_TURN + 0.5) as u64 & 0xffff;
        (self.miniature as u64) << Self::MINIATURE_SHIFT
            | (self.place[1] as u64) << 26
            | (self.place[0] as u64) << 16
            | steps
    }

    #[inline(always)]
    pub fn unpack(item: u64) -> Self {
        Self {
            miniature: (item >> Self::MINIATURE_SHIFT) as usize,
            place: [16, 26].map(|shift| ((item >> shift) as usize % LARGEST_SIZE) as i32),
            orientation: f32::from(item as u16) / Self::STEPS_PER_TURN,
        }
    }
}
