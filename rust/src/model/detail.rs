//! A view at its own resolution, unblurred: the reference for exact poses and exact comparisons.
//!
//! Its colours are premultiplied by a soft coverage, so that a copy of it on any background `B`
//! looks like `colours + (1 - coverage) B`. A view without a mask covers its whole box.

use bytemuck::{Pod, Zeroable};

use super::blur::{BILINEAR, CAMERA, SAMPLED};
use super::matting::{Matte, OUTSIDE, SURROUND, soften};
use super::{Given, Rendition, Shape};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::Control;
use crate::geometry::{Point, Transform};
use crate::image::{Plane, Planes, Spacing, opponent, rgb, white};
use crate::store::Buffer;

/// An object with more views keeps no detail. Its instances lie between its views, and the detail
/// would be most of its size.
pub const MAX_VIEWS: usize = 8;
/// A larger box is averaged in squares until it has no more pixels than this.
const MAX_PIXELS: usize = 1_200_000;
/// Empty pixels on each side of a drawing: room for its blur, and for differences across it.
const MARGIN: usize = 3;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Layout {
    pub width: u32,
    pub height: u32,
    /// Pixels per unit.
    pub scale: f32,
    /// Where the origin of the units lies.
    pub centre: Point,
    /// The blur that the pixels have, as a variance.
    pub blur: f32,
    /// 1 for grey, or 3.
    pub colours: u16,
    /// 1 if a plane of coverage follows the colours, or 0 if every pixel is covered.
    pub coverages: u16,
}

#[derive(Clone)]
pub struct Detail {
    pub(super) layout: Layout,
    /// Plane after plane, in levels of the object's brightest value.
    pub(super) bytes: Buffer<u8>,
}

/// A detail, drawn upright with an empty margin.
pub struct Premultiplied {
    /// Luma and chroma, each times the coverage.
    pub colours: Planes,
    pub coverage: Plane,
    pub units_from_grid: Transform,
}

impl Detail {
    pub(super) fn new(view: &Given, shape: &Shape, control: &Control) -> Result<Self> {
        let [left, top, right, bottom] = shape.bounds.map(|edge| edge as usize);
        let sides = [right - left, bottom - top];
        let block = ((sides[0] * sides[1]) as f32 / MAX_PIXELS as f32).sqrt().ceil() as usize;
        let block = block.clamp(1, sides[0].min(sides[1]));
        let mask = view.mask.filter(|_| shape.masked);
        let (size, margin) = match mask {
            Some(_) => (sides.map(|side| side.div_ceil(block) + 2 * SURROUND), SURROUND),
            None => (sides.map(|side| side / block), 0),
        };
        let corner = [left, top].map(|edge| edge as isize - (margin * block) as isize);
        let squares = Squares { view, corner, size, block, control };
        let picture = squares.read(|_, _| 1.0)?;
        let (matte, rim) = match mask {
            Some(mask) => (squares.cut_out(picture, mask)?, SURROUND - OUTSIDE),
            None => (exposed(picture).0, 0),
        };
        let shift = corner.map(|edge| -(edge as f32) / block as f32 - rim as f32);
        let from_view =
            Transform::scale_then_shift(1.0, shift) * Transform::resize(1.0 / block as f32);
        // Averaging leaves the blur of a square, and a share of the camera's.
        let blur = (CAMERA - 1.0 / 12.0) / (block * block) as f32 + 1.0 / 12.0;
        Ok(Self::packed(&matte, rim, from_view * shape.view_from_units(), blur, shape.masked))
    }

    /// The best that can be had of a view whose detail was not kept.
    pub(super) fn from_rendition(drawn: Rendition) -> Self {
        let colour = |at: usize| rgb(drawn.colours.each_ref().map(|plane| plane.values[at]));
        let [red, green, blue] =
            [0, 1, 2].map(|c| drawn.coverage.mapped(|at, share| share * colour(at)[c]));
        let matte = [red, green, blue, drawn.coverage];
        Self::packed(&matte, 0, drawn.units_from_grid.inverse(), SAMPLED, true)
    }

    /// Leaves out a `rim` on each side.
    fn packed(
        matte: &Matte,
        rim: usize,
        from_units: Transform,
        blur: f32,
        has_coverage: bool,
    ) -> Self {
        let [width, height] = [matte[0].width, matte[0].height].map(|side| side - 2 * rim);
        let [red, green, blue, coverage] = [0, 1, 2, 3].map(|channel| {
            let (plane, gain) = (&matte[channel], if channel == 3 { 255.0 } else { 1.0 });
            let mut bytes = memory::with_capacity(width * height);
            for y in rim..rim + height {
                let row = &plane.values[y * plane.stride + rim..][..width];
                bytes.extend(row.iter().map(|value| (value * gain + 0.5) as u8));
            }
            bytes
        });
        let mut planes =
            if red == green && green == blue { vec![red] } else { vec![red, green, blue] };
        let layout = Layout {
            width: width as u32,
            height: height as u32,
            scale: from_units.scale(),
            centre: from_units.centre(),
            blur,
            colours: planes.len() as u16,
            coverages: has_coverage.into(),
        };
        planes.extend(has_coverage.then_some(coverage));
        Self { layout, bytes: memory::concat(&planes).into() }
    }

    /// Whether what a file holds can be a detail of this shape.
    pub(super) fn is_sound(&self, shape: &Shape) -> bool {
        let Layout { width, height, scale, centre, blur, colours, coverages } = self.layout;
        let spans = |axis: usize, side: u32| {
            let spare = side as f32 - shape.extent()[axis] * scale;
            side > 0
                && spare.abs() <= 2.0 * SURROUND as f32
                && (centre[axis] - side as f32 / 2.0).abs() <= 2.0
        };
        (spans(0, width) && spans(1, height) && (0.1..1e4).contains(&scale))
            && ((0.0..=1.0).contains(&blur) && matches!((colours, coverages), (1 | 3, 0 | 1)))
            && self.bytes.len()
                == width as usize * height as usize * usize::from(colours + coverages)
    }

    /// Its own pixels per unit.
    pub fn scale(&self) -> f32 {
        self.layout.scale
    }

    /// Draws it on a grid whose pixels are `step` of its own wide, which is 1 or more. It is as
    /// blurred there as what [`crate::image::Scene::resample`] gives on that grid.
    pub fn draw(&self, step: f32) -> Premultiplied {
        let (mut planes, mut blur, mut left) =
            (self.unpacked(MARGIN), self.layout.blur, step.max(1.0));
        let mut units_from_grid = self.grid_from_units(MARGIN).inverse();
        loop {
            // A kernel reaches far enough for an octave.
            let step = left.min(2.0);
            let margin = MARGIN as f32 - 0.5;
            let start = [margin - margin * step; 2];
            let size = [planes[0].width, planes[0].height]
                .map(|side| ((side - 2 * MARGIN) as f32 / step).ceil() as usize + 2 * MARGIN);
            let lacking = SAMPLED * step * step - blur - if step > 1.0 { BILINEAR } else { 0.0 };
            planes = planes
                .iter()
                .map(|plane| plane.resized(Spacing { start, step }, size, lacking))
                .collect();
            units_from_grid = units_from_grid * Transform::scale_then_shift(step, start);
            (blur, left) = (SAMPLED, left / step);
            if left <= 1.0 {
                break;
            }
        }
        let coverage = planes.pop().expect("there is always a coverage");
        let colour = |at: usize| opponent([0, 1, 2].map(|c| planes[c % planes.len()].values[at]));
        let colours = [0, 1, 2].map(|channel| coverage.mapped(|at, _| colour(at)[channel]));
        Premultiplied { colours, coverage, units_from_grid }
    }

    pub(super) fn grid_from_units(&self, margin: usize) -> Transform {
        Transform::scale_then_shift(
            self.layout.scale,
            self.layout.centre.map(|at| at + margin as f32),
        )
    }

    /// Grey or red, green and blue, and then the coverage, within an empty `margin`.
    pub(super) fn unpacked(&self, margin: usize) -> Vec<Plane> {
        let (width, height) = (self.layout.width as usize, self.layout.height as usize);
        let unpack = |channel: usize| {
            let mut plane = Plane::new(width + 2 * margin, height + 2 * margin);
            let gain = if channel < self.layout.colours.into() { 1.0 } else { 1.0 / 255.0 };
            for y in 0..height {
                let row = &mut plane.row_mut(y + margin)[margin..][..width];
                match self
                    .bytes
                    .get((channel * height + y) * width..)
                    .filter(|rest| !rest.is_empty())
                {
                    Some(bytes) => row
                        .iter_mut()
                        .zip(bytes)
                        .for_each(|(into, &byte)| *into = f32::from(byte) * gain),
                    None => row.fill(1.0),
                }
            }
            plane
        };
        (0..=self.layout.colours.into()).map(unpack).collect()
    }
}

/// A grid of squares of `block` pixels of a view, which may reach beyond its picture.
struct Squares<'a> {
    view: &'a Given<'a>,
    corner: [isize; 2],
    size: [usize; 2],
    block: usize,
    control: &'a Control,
}

impl Squares<'_> {
    /// The columns or rows of the picture that the grid holds.
    fn span(&self, axis: usize) -> std::ops::Range<usize> {
        let end = self.corner[axis] + (self.size[axis] * self.block) as isize;
        let side = [self.view.pixels.width, self.view.pixels.height][axis];
        self.corner[axis].max(0) as usize..side.min(end as usize)
    }

    /// Each square's mean of the pixels times their `coverage`, and of that coverage.
    fn read(&self, coverage: impl Fn(usize, usize) -> f32) -> Result<Matte> {
        let ([width, height], columns) = (self.size, self.span(0));
        let mut matte = [(); 4].map(|()| Plane::new(width, height));
        let (mut lines, mut sums) =
            ([(); 4].map(|()| Plane::new(width * self.block, 1)), vec![0.0; width]);
        let (first, share) =
            ((columns.start as isize - self.corner[0]) as usize, (self.block as f32).powi(-2));
        for y in self.span(1) {
            self.control.check()?;
            let [red, green, blue, shares] =
                lines.each_mut().map(|line| &mut line.row_mut(0)[first..][..columns.len()]);
            vectorised!(simd => self.view.pixels.read_row(simd, y, columns.clone(), |rgb| rgb, [&mut *red, &mut *green, &mut *blue]));
            shares
                .iter_mut()
                .zip(columns.clone())
                .for_each(|(into, x)| *into = coverage(x, y) * share);
            for colours in [red, green, blue] {
                colours.iter_mut().zip(&*shares).for_each(|(colour, share)| *colour *= share);
            }
            let row = (y as isize - self.corner[1]) as usize / self.block;
            for (line, plane) in lines.iter().zip(&mut matte) {
                line.sum_runs(width * self.block, self.block, &mut sums);
                plane.row_mut(row).iter_mut().zip(&sums).for_each(|(total, sum)| *total += sum);
            }
        }
        Ok(matte)
    }

    /// The object alone. A picture's own alpha, if the mask was made from it, needs no matting.
    fn cut_out(&self, mut picture: Matte, mask: &[bool]) -> Result<Matte> {
        let pixels = &self.view.pixels;
        let flag = |x: usize, y: usize| mask[y * pixels.width + x];
        if pixels.channels == 4 {
            let places = || self.span(1).flat_map(|y| self.span(0).map(move |x| (x, y)));
            let opaque = places().map(|(x, y)| pixels.alpha(x, y)).fold(0.0, f32::max);
            if places().all(|(x, y)| flag(x, y) == (pixels.alpha(x, y) > opaque / 2.0)) {
                return Ok(exposed(self.read(|x, y| pixels.alpha(x, y) / opaque)?).0);
            }
        }
        let (mut cut, gain) = exposed(self.read(|x, y| f32::from(flag(x, y)))?);
        // A square that the picture's border cuts is as unknown as one beyond it.
        picture[3].values.iter_mut().for_each(|share| *share = f32::from(*share > 0.999));
        picture[..3]
            .iter_mut()
            .for_each(|plane| plane.values.iter_mut().for_each(|value| *value *= gain));
        soften(&mut cut, &picture);
        Ok(cut)
    }
}

/// In levels of its brightest value, and the gain that makes it so.
fn exposed(mut matte: Matte) -> (Matte, f32) {
    let mut peaks = [0f32; 2];
    for pair in matte[..3].iter().flat_map(|plane| plane.values.windows(2)) {
        peaks = [peaks[0].max(pair[0]), peaks[1].max(pair[0].min(pair[1]))];
    }
    let gain = 255.0 / white(peaks);
    matte[..3]
        .iter_mut()
        .for_each(|plane| plane.values.iter_mut().for_each(|value| *value *= gain));
    (matte, gain)
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    /// With or without its own detail, on any grid, a drawing is the scene in which the view was taken.
    #[test]
    fn a_drawing_matches_its_own_picture(step in 1f32..5.0, is_masked: bool, is_kept: bool) {
        use crate::image::{Pixels, Scene, Values};
        const SIDE: usize = 120;
        const BACKGROUND: f32 = 90.0;
        let depth = |at: usize| 40.0 - ((at % SIDE) as f32 - 57.3).hypot((at / SIDE) as f32 - 61.0);
        let level = |at: usize| {
            let own = 200.0 + 55.0 * (0.11 * (at % SIDE) as f32).sin() * (0.07 * (at / SIDE) as f32).cos();
            BACKGROUND + (0.5 + 0.5 * (1.5 * depth(at)).tanh()) * (own - BACKGROUND)
        };
        let values: Vec<f32> = (0..SIDE * SIDE).map(level).collect();
        let mask: Vec<bool> = (0..SIDE * SIDE).map(|at| depth(at) > f32::from(is_kept)).collect();
        let (pixels, control) = (Pixels::new(Values::F32(&values), [SIDE, SIDE, 1]).unwrap(), Control::default());
        let view = Given { placement: None, name: Some(""), label: "", pixels, mask: is_masked.then_some(&mask), frame: None, is_unmarked: false, viewpoint: [0.0; 2], either: Default::default(), variant: Default::default() };
        let look = super::Appearance::new(&view, &control).unwrap();
        let look = look.with_detail(is_kept.then(|| Detail::new(&view, &look.shape, &control).unwrap()));
        proptest::prop_assert!(look.detail().is_sound(&look.shape));

        let Premultiplied { colours, coverage, units_from_grid } = look.detail().draw(step);
        let levels = Vec::from_iter((0..9).map(|level| ((level as f32 / 3.0).exp2(), true)));
        let (scene, mut seen) = (Scene::new(&pixels, &levels, &control).unwrap(), Planes::default());
        let size = [coverage.width, coverage.height];
        scene.resample(&pixels, &(look.shape.view_from_units() * units_from_grid), size, &mut seen, &control).unwrap();
        let places = (0..size[0] * size[1]).map(|at| (at % size[0], at / size[0]));
        let error = |at| (colours[0][at] + (1.0 - coverage[at]) * BACKGROUND - seen[0][at]).abs();
        // A template has only the mask's outline, which may be half a pixel off at a slope of 80 levels.
        let (worst, allowed) = (places.map(error).fold(0.0, f32::max), if is_masked && !is_kept { 40.0 } else { 12.0 });
        proptest::prop_assert!(worst < allowed, "{}", worst);
    }
}
