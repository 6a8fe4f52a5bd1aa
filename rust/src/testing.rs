//! What the kernels' tests share: one generator of views in scenes, and scalar ways to read them.

use nalgebra::Matrix2;
use proptest::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::base::simd::*;
use crate::base::threads::Control;
use crate::geometry::{Point, Transform, distance, length};
use crate::image::{Image, Pixels, Scene, Values};
use crate::model::{Appearance, EdgeBlock, Given};

pub type Colour = [f32; 3];

/// Runs a statement with each of the processor's instruction sets.
macro_rules! under_each_level {
    ($simd:ident => $body:expr) => {
        for (level, _) in $crate::base::simd::available() {
            fearless_simd::dispatch!(level, $simd => $body);
        }
    };
}
pub(crate) use under_each_level;

pub const SCENE_SIDE: usize = 110;

/// A view of coloured blobs, and where it lies on a ground of others.
#[derive(Clone, Copy, Debug)]
pub struct Staging {
    pub seed: u64,
    pub size: [usize; 2],
    /// Whether the view is an oval with a hole, and not its whole picture.
    pub is_masked: bool,
    pub is_grey: bool,
    pub centre: Point,
    pub radians: f32,
    pub zoom: f32,
}

/// The view's centre lies within `reach` pixels of the scene's, each way. It is wholly in the scene
/// at a reach of 5, and often crosses the border at 40.
pub fn stagings(reach: f32) -> impl Strategy<Value = Staging> {
    let (side, at) = (|| 40usize..60, || -reach..reach);
    let look = (any::<u64>(), [side(), side()], any::<bool>(), prop::bool::weighted(0.25));
    (look, [at(), at()], -3.2f32..3.2, 0.9f32..1.15).prop_map(
        |((seed, size, is_masked, is_grey), offset, radians, zoom)| {
            let centre = offset.map(|at| at + SCENE_SIDE as f32 / 2.0);
            Staging { seed, size, is_masked, is_grey, centre, radians, zoom }
        },
    )
}

impl Staging {
    pub fn look(&self) -> Appearance {
        let [width, height] = self.size;
        let blobs = Blobs::new(self.seed, self.size, self.is_grey);
        let values = Vec::from_iter(places(self.size).flat_map(|at| blobs.colour(at)));
        let mask = Vec::from_iter(places(self.size).map(|at| self.coverage(at) > 0.5));
        let view = Given {
            placement: None,
            name: Some("thing"),
            label: "thing",
            pixels: Pixels::new(Values::F32(&values), [height, width, 3]).unwrap(),
            mask: self.is_masked.then_some(&mask),
            frame: None,
            is_unmarked: false,
            viewpoint: [f32::NAN; 2],
            either: Default::default(),
            variant: Default::default(),
        };
        Appearance::new(&view, &Control::default()).unwrap()
    }

    /// With three levels, and a little noise, so that no two pixels tie.
    pub fn scene(&self) -> Scene {
        let (size, view_from_scene) = ([SCENE_SIDE; 2], self.scene_from_view().inverse());
        let thing = Blobs::new(self.seed, self.size, self.is_grey);
        let ground = Blobs::new(!self.seed, size, self.is_grey);
        let values = places(size).zip(0..).flat_map(|(at, pixel)| {
            let in_view = view_from_scene.apply(at);
            let dim_ground = ground.colour(at).map(|level| 0.15 * level);
            let noise = 2.0 * random(self.seed, 1000 + pixel);
            mixed(dim_ground, thing.colour(in_view), self.coverage(in_view))
                .map(|level| level + noise)
        });
        let values = Vec::from_iter(values);
        let pixels = Pixels::new(Values::F32(&values), [SCENE_SIDE, SCENE_SIDE, 3]).unwrap();
        Scene::new(&pixels, &[(1.0, true), (1.5, true), (2.25, true)], &Control::default()).unwrap()
    }

    /// From the units of [`Self::look`] to the scene.
    pub fn pose(&self, look: &Appearance) -> Transform {
        self.scene_from_view() * look.shape.view_from_units()
    }

    fn scene_from_view(&self) -> Transform {
        let (sin, cos) = self.radians.sin_cos();
        let centred =
            Transform::scale_then_shift(1.0, self.size.map(|side| 0.5 - side as f32 / 2.0));
        Transform::affine(Matrix2::new(cos, -sin, sin, cos) * self.zoom, self.centre) * centred
    }

    /// The share of a pixel at a place in the view that the object covers.
    fn coverage(&self, at: Point) -> f32 {
        let half = self.size.map(|side| side as f32 / 2.0);
        let [x, y] = [0, 1].map(|axis| at[axis] + 0.5 - half[axis]);
        let depth = if self.is_masked {
            let oval = (0.95 - length([x / half[0], y / half[1]])) * half[0].min(half[1]);
            oval.min(distance([x, y], [6.0, 3.0]) - 4.0)
        } else {
            (half[0] - x.abs()).min(half[1] - y.abs())
        };
        (depth + 0.5).clamp(0.0, 1.0)
    }
}

/// Discs with soft edges, each over those before it.
struct Blobs(Vec<(Point, f32, Colour)>);

impl Blobs {
    fn new(seed: u64, size: [usize; 2], is_grey: bool) -> Self {
        let blob = |blob: u64| {
            let number = |field: usize| random(seed, 8 * blob + field as u64);
            let colour = [0, 1, 2].map(|c| 70.0 + 185.0 * number(if is_grey { 3 } else { 3 + c }));
            let radius = size[0] as f32 * (0.08 + 0.12 * number(2));
            ([0, 1].map(|axis| number(axis) * size[axis] as f32), radius, colour)
        };
        Self((0..20).map(blob).collect())
    }

    fn colour(&self, at: Point) -> Colour {
        self.0.iter().fold([160.0; 3], |below, &(centre, radius, colour)| {
            mixed(below, colour, ((radius - distance(at, centre)) / 2.0 + 0.5).clamp(0.0, 1.0))
        })
    }
}

/// From 0 to 1.
fn random(seed: u64, index: u64) -> f32 {
    (xxh3_64_with_seed(&index.to_le_bytes(), seed) >> 40) as f32 / (1 << 24) as f32
}

fn places([width, height]: [usize; 2]) -> impl Iterator<Item = Point> {
    (0..width * height).map(move |at| [(at % width) as f32, (at / width) as f32])
}

fn mixed(first: Colour, second: Colour, share: f32) -> Colour {
    [0, 1, 2].map(|c| first[c] + share * (second[c] - first[c]))
}

/// Small affine changes of a pose: by up to `units` at the centre, and about as much at the ends.
pub fn nudges(units: f32) -> impl Strategy<Value = Transform> {
    let (shift, bend) = (|| -units..units, || -units / 40.0..units / 40.0);
    ([shift(), shift()], [bend(), bend(), bend(), bend()]).prop_map(|(shift, [a, b, c, d])| {
        Transform::affine(Matrix2::new(1.0 + a, b, c, 1.0 + d), shift)
    })
}

/// A bilinear sample, with the border repeated outward.
pub struct Reading {
    pub colour: Colour,
    /// The derivative of the interpolated luma, at the nearest place within the picture.
    pub gradient: Point,
    /// 1 inside the picture, else 0.
    pub seen: f32,
    /// Whether it lies so near a row or column of pixels that rounding decides its gradient.
    pub is_on_a_seam: bool,
}

pub fn read(image: &Image, at: Point) -> Reading {
    let last = [image.width(), image.height()].map(|side| (side - 1) as f32);
    let [x, y] = [0, 1].map(|axis| at[axis].clamp(0.0, last[axis]));
    let (column, row) = (x.floor().min(last[0] - 1.0), y.floor().min(last[1] - 1.0));
    let (right, down) = (x - column, y - row);
    let [a, b, c, d] = [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[i, j]| {
        vectorised!(simd => image.load(simd, column as usize + i, row as usize + j).map(|all| all[0]))
    });
    let (upper, lower) = (mixed(a, b, right), mixed(c, d, right));
    Reading {
        colour: mixed(upper, lower, down),
        gradient: [mixed(b, d, down)[0] - mixed(a, c, down)[0], lower[0] - upper[0]],
        seen: f32::from((0..2).all(|axis| (-0.5..=last[axis] + 0.5).contains(&at[axis]))),
        is_on_a_seam: at.iter().any(|at| (at - at.round()).abs() < 1e-4),
    }
}

/// One lane of an [`EdgeBlock`].
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub at: Point,
    pub normal: Point,
    pub step: Colour,
    pub inner: f32,
    pub outline: f32,
}

pub fn edges(block: &EdgeBlock) -> [Edge; LANES] {
    vectorised!(simd => {
        let all = block.lanes(simd);
        std::array::from_fn(|lane| Edge {
            at: [all.x[lane], all.y[lane]],
            normal: all.normal.map(|part| part[lane]),
            step: all.step.map(|part| part[lane]),
            inner: all.inner[lane],
            outline: all.outline[lane],
        })
    })
}

pub fn dot<const N: usize>(first: [f32; N], second: [f32; N]) -> f32 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

pub fn mean(values: impl Iterator<Item = f32> + Clone) -> f32 {
    values.clone().sum::<f32>() / values.count().max(1) as f32
}

pub fn brightness([luma, red, yellow]: Colour) -> f32 {
    (luma.powi(2) + 2.0 * red.powi(2) + 2.0 * yellow.powi(2)).sqrt()
}

pub fn hue(colour: Colour, dark: f32) -> Point {
    [colour[1], colour[2]].map(|chroma| chroma / (brightness(colour) + dark))
}

/// Cauchy's weight of an error.
pub fn cauchy(error: f32, width: f32) -> f32 {
    1.0 / (1.0 + (error / width).powi(2))
}

/// Whether two numbers agree within a share of the second, or of 1 if that is smaller.
pub fn is_close(found: f32, expected: f32, share: f32) -> bool {
    (found - expected).abs() <= share * expected.abs().max(1.0)
}

/// Compares two rows of named numbers.
#[track_caller]
pub fn assert_close(names: &[&str], found: &[f32], expected: &[f32]) {
    assert_eq!([found.len(), expected.len()], [names.len(); 2]);
    for ((name, &found), &expected) in names.iter().zip(found).zip(expected) {
        assert!(is_close(found, expected, 1e-3), "{name} is {found}, not {expected}");
    }
}
