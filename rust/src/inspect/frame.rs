//! The grid on which a view's parts are inspected, and which of its pixels count.
//!
//! It has the resolution of the view's detail, and a margin for burrs. Tolerances are kept for square
//! *cells* of about one unit, and textures are measured on a *coarse* grid of 4 x 4 pixels a cell.

use std::borrow::Cow;

use super::flow::levels;
use super::grid::{blurred, corners, dilated, enlarged, maxima, nearest, places, shrunk, size};
use super::surround::{REACH, Surround};
use crate::geometry::Transform;
use crate::image::morphology::depth;
use crate::image::{Plane, Planes};
use crate::model::{Appearance, Premultiplied};
use crate::verify::pixel::Colour;

/// Coarse pixels along a cell, and cells along a tile.
pub const SPAN: usize = 4;
/// A smaller cell would feel the camera's focus as a change of texture.
const MIN_CELL: usize = 8;
/// Pixels within the outline in which the ground still shows: some, and none.
const RIM: [f32; 2] = [1.5, 3.5];
/// A view without a mask ends wherever it was cropped, so more of its rim is unsure: these units.
const UNMASKED_RIM: f32 = 0.45;
/// Cells beyond the outline in which burrs are sought.
const BAND: usize = 1;
/// Cells beyond those that show what the ground is like.
const RING: usize = 2;
/// A part may reach this many pixels past the picture, or units if that is more, and be whole.
const OVERHANG: (f32, f32) = (3.0, 0.25);

pub struct Frame {
    pub units_from_grid: Transform,
    /// The share of each pixel that the part covers.
    pub coverage: Plane,
    /// 1 where no ground can show, and 0 from the outline on.
    pub inner: Plane,
    /// 1 where the outline may lie, give or take two pixels.
    pub outline: Plane,
    /// Pixels along a cell.
    pub cell: usize,
    /// For each cell, 1 if it holds some of the part.
    pub occupied: Plane,
    /// For each cell, 1 if it lies at the outline, with bare ground beside it.
    band: Plane,
    /// That on the grid.
    wide_band: Plane,
    /// The same for the cells next to those, which show what the ground is like.
    ring: Plane,
    /// Whether the ring is bare ground in the reference picture.
    pub has_ground: bool,
    /// On the coarse grid: the coverage, and that without the rim where the mask may have cut the part.
    /// Then the coverage of each cell.
    pub coarse: [Plane; 2],
    pub cell_coverage: Plane,
    /// The pixels that steer the flow at each of its levels: on clutter, and on plain ground.
    pub flow_weights: [[Plane; 2]; 2],
    /// The mean luma of the reference, which every part is brought to.
    pub mean: f32,
    /// A colour that stands for any ground.
    pub ground: Colour,
    pub is_masked: bool,
    pub is_monochrome: bool,
    /// The box of the grid outside which the reference picture itself cuts the part off, or nearly.
    uncut: [f32; 4],
}

/// The cells of a frame's band and ring that count for one part.
pub struct Around {
    pub band: Plane,
    pub ring: Plane,
    /// Whether no other part is near.
    pub is_whole: bool,
}

impl Frame {
    /// The frame of a view, and the view's own picture in it.
    pub fn new(look: &Appearance, surround: &Surround) -> (Self, Planes) {
        let Premultiplied { colours, coverage, units_from_grid } = look.detail().draw(1.0);
        let (unit, is_masked) = (units_from_grid.scale().recip(), look.shape.masked);
        let (cell, margin) = cell_and_margin(look);
        let coverage = padded(&coverage, margin);
        let units_from_grid =
            units_from_grid * Transform::scale_then_shift(1.0, [-(margin as f32); 2]);
        let cells = size(&coverage).map(|side| side.div_ceil(SPAN * cell) * SPAN);
        let occupied = vectorised!(simd => maxima(simd, &coverage, cell, cells));
        let occupied = occupied.mapped(|_, share| f32::from(share > 0.5));

        let (known, units_from_known) = Surround::cells(&look.shape);
        let known_from_cells =
            units_from_known.inverse() * units_from_grid * Transform::resize(cell as f32);
        let clear = Plane::from_fn(cells[0], cells[1], |x, y| {
            let at = known_from_cells.apply([x as f32, y as f32]);
            let [u, v] = [0, 1].map(|axis| ((at[axis] + 0.5) as usize).min(known[axis] - 1));
            f32::from(surround.clear.get(v * known[0] + u) == Some(&1))
        });
        let near = dilated(&occupied, BAND);
        let band = near.mapped(|at, near| near * clear.values[at]);
        let ring = dilated(&near, RING).mapped(|at, wide| {
            (wide - near.values[at])
                * if surround.clear.is_empty() { 1.0 } else { clear.values[at] }
        });
        let more = if is_masked { 0.0 } else { (UNMASKED_RIM * unit - RIM[1]).max(0.0) };
        let inner = depth(&coverage, 0.5, (RIM[1] + more).ceil() as usize + 1);
        let inner =
            inner.mapped(|_, depth| ((depth - more - RIM[0]) / (RIM[1] - RIM[0])).clamp(0.0, 1.0));

        let total = |plane: &Plane| places(size(plane)).map(|at| f64::from(plane[at])).sum::<f64>();
        let mean = ((total(&colours[0]) / total(&coverage)) as f32).max(1.0);
        let ground = match surround.clear.is_empty() {
            false => surround.header.ground,
            true => [if mean > 128.0 { 0.0 } else { 255.0 }, 0.0, 0.0],
        };
        let picture = [0, 1, 2].map(|channel| {
            padded(&colours[channel], margin).mapped(|at, own| {
                let share = coverage.values[at];
                if is_masked {
                    own + (1.0 - share) * ground[channel]
                } else {
                    own / share.max(1e-3)
                }
            })
        });
        let grid_from_view = (look.shape.view_from_units() * units_from_grid).inverse();
        let [first, _, last, _] =
            corners(look.shape.size.map(|side| side as usize), &grid_from_view);
        let zone = REACH * unit;
        let wide_band = enlarged(&band, cell as f32, size(&inner));
        let with_band = wide_band.mapped(|at, band| band.max(inner.values[at]));
        let sure = inner.mapped(|at, inner| inner.max(coverage.values[at] * wide_band.values[at]));
        let solid = |plane: Plane| plane.mapped(|_, share| f32::from(share > 0.9));
        let frame = Self {
            coarse: [&coverage, &sure].map(|plane| coarse(plane, cell, cells)),
            cell_coverage: shrunk(&inner, cell as f32, cells, 0.3),
            flow_weights: [levels(&inner).map(solid), levels(&with_band).map(solid)],
            outline: blurred(&coverage, 3.0)
                .mapped(|_, share| (8.0 * share * (1.0 - share)).min(1.0)),
            wide_band,
            has_ground: !surround.clear.is_empty(),
            ring,
            mean,
            units_from_grid,
            coverage,
            inner,
            cell,
            occupied,
            band,
            ground,
            is_masked,
            is_monochrome: surround.header.is_monochrome != 0,
            uncut: [first[0] + zone, first[1] + zone, last[0] - zone, last[1] - zone],
        };
        (frame, picture)
    }

    /// The size of a view's frame.
    pub fn size_for(look: &Appearance) -> [usize; 2] {
        size(&look.detail().draw(1.0).coverage).map(|side| side + 2 * cell_and_margin(look).1)
    }

    pub fn size(&self) -> [usize; 2] {
        size(&self.coverage)
    }

    pub fn cells(&self) -> [usize; 2] {
        size(&self.band)
    }

    /// Pixels per unit.
    pub fn scale(&self) -> f32 {
        self.units_from_grid.scale().recip()
    }

    pub fn units_from_cells(&self) -> Transform {
        self.units_from_grid * Transform::resize(self.cell as f32)
    }

    /// From the grid to the coarse one.
    pub fn shrink(&self, plane: &Plane) -> Plane {
        coarse(plane, self.cell, self.cells())
    }

    /// From the cells to the grid.
    pub fn spread(&self, cells: &Plane) -> Plane {
        enlarged(cells, self.cell as f32, self.size())
    }

    /// The band and the ring, without the cells that other parts lie in. Each of those comes with
    /// the transform from this frame's units to its own.
    pub fn around(&self, others: &[(&Frame, Transform)]) -> Around {
        let [columns, rows] = self.cells();
        let mut taken = Plane::new(columns, rows);
        for (other, from_units) in others {
            let from_cells =
                other.units_from_cells().inverse() * *from_units * self.units_from_cells();
            for (x, y) in places(self.cells()) {
                taken[(x, y)] += nearest(&other.occupied, from_cells.apply([x as f32, y as f32]));
            }
        }
        let taken = dilated(&taken, 1);
        let free =
            |cells: &Plane| cells.mapped(|at, flag| flag * f32::from(taken.values[at] == 0.0));
        Around { band: free(&self.band), ring: free(&self.ring), is_whole: others.is_empty() }
    }

    /// A part's band on the grid.
    pub fn band_of(&self, around: &Around) -> Cow<'_, Plane> {
        if around.is_whole {
            Cow::Borrowed(&self.wide_band)
        } else {
            Cow::Owned(self.spread(&around.band))
        }
    }

    /// The pixels of the part that lie beyond a picture's border. If it `may_go_on`, those are left
    /// out that lie near the border of the reference picture too, as a handle that leaves both does.
    pub fn unseen(
        &self,
        picture_from_grid: &Transform,
        picture: [usize; 2],
        may_go_on: bool,
    ) -> Vec<(usize, usize)> {
        let slack = OVERHANG.0.max(OVERHANG.1 * self.scale()) * picture_from_grid.scale();
        let is_beyond = |at: [f32; 2]| {
            (0..2).any(|axis| {
                at[axis] < -0.5 - slack || at[axis] > picture[axis] as f32 - 0.5 + slack
            })
        };
        if !corners(self.size(), picture_from_grid).into_iter().any(is_beyond) {
            return Vec::new();
        }
        let ([width, height], [left, top, right, bottom]) = (self.size(), self.uncut);
        let place = |x: usize, y: usize| picture_from_grid.apply([x as f32, y as f32]);
        // The picture is convex, so a row whose ends lie in it does so wholly.
        let rows =
            (0..height).filter(|&y| is_beyond(place(0, y)) || is_beyond(place(width - 1, y)));
        let is_unseen = |&(x, y): &(usize, usize)| {
            let is_uncut =
                (left..right).contains(&(x as f32)) && (top..bottom).contains(&(y as f32));
            self.coverage[(x, y)] > 0.5 && (is_uncut || !may_go_on) && is_beyond(place(x, y))
        };
        rows.flat_map(|y| (0..width).map(move |x| (x, y))).filter(is_unseen).collect()
    }
}

fn cell_and_margin(look: &Appearance) -> (usize, usize) {
    let cell = (look.detail().scale().round() as usize).max(MIN_CELL);
    (cell, if look.shape.masked { (BAND + RING) * cell } else { 0 })
}

fn coarse(plane: &Plane, cell: usize, cells: [usize; 2]) -> Plane {
    /// The blur there, as a variance. It is slight, since thin lines make a texture.
    const BLUR: f32 = 0.22;
    shrunk(plane, cell as f32 / SPAN as f32, cells.map(|side| side * SPAN), BLUR)
}

fn padded(plane: &Plane, margin: usize) -> Plane {
    let mut padded = Plane::new(plane.width + 2 * margin, plane.height + 2 * margin);
    for y in 0..plane.height {
        padded.row_mut(y + margin)[margin..][..plane.width]
            .copy_from_slice(&plane.values[y * plane.stride..][..plane.width]);
    }
    padded
}
