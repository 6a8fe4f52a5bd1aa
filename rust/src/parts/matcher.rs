//! Matching the parts of a crop to those of a view.
//!
//! The similarity of two cells is the product of their descriptors. Each cell of either side gets its
//! best similarity, and votes for the mean place of its good matches, each weighted by its similarity
//! to the 16th power. The backbone's textures are matched too, near their own places. Five small
//! convolutions read these maps, and so tell whether neighbouring parts vote alike. `Network.match` in
//! `training/network/model.py` is this file's twin.

use std::cell::Cell;

use nalgebra::Matrix2;

use super::WEIGHTS;
use super::crop::REACH;
use super::description::{ACROSS, CELLS, CUES, Description};
use crate::base::lazy::Lazy;
use crate::base::simd::*;
use crate::base::threads::with_scratch;
use crate::geometry::{Point, Transform, length};
use crate::model::embedding::{Embedding, Part};
use crate::network::Output::{Linear, Rectified, Residual};
use crate::network::{Convolution, Map, layers};

const VECTORS: usize = CELLS / LANES;
/// The inputs for each cell.
const EVIDENCE: usize = CUES + 16;
/// The weight of a match with a similarity of a half, which stands for "none of these".
const NO_VOTE: f32 = 1.0 / 65536.0;
/// A part of the view is in sight if its best similarity is above this.
const SEEN: f32 = 0.6;
/// The weight from which a part is sought in [`best_parts`]. One with less is mostly background.
const MIN_VOTING: f32 = 0.5;
/// The similarity that a match of textures loses, per square of its distance in the crop.
const SLACK_COST: f32 = 0.2;

/// What the matcher says of a crop and a view.
#[derive(Clone, Copy)]
pub struct Match {
    /// The log odds that the crop shows the view's object.
    pub same: f32,
    /// That object's centre in the crop, and `[a, b, c]` such that its standard deviation is the
    /// exponential of the matrix `[[a + b, c], [c, a - b]]`, over [`REACH`].
    pub extent: [f32; 5],
    /// The logarithm of the mean error that it expects of those five.
    pub error: f32,
    /// The expected cosine and sine of the rotation from the view to the crop.
    pub rotation: Point,
    /// The mean of the best similarities of the view's parts, and of those of the crop's foreground.
    pub of_view: f32,
    pub of_crop: f32,
    /// As [`nearness`].
    pub texture: f32,
    /// The share of the view's parts that are in sight.
    pub visible: f32,
}

impl Match {
    /// From the frame in which the view has a standard deviation of 1, to the crop.
    pub fn crop_from_standard(&self) -> Transform {
        /// Where the rotation is unknown, the crop's own is kept.
        const UNTURNED: f32 = 0.1;
        let [x, y, a, b, c] = self.extent;
        let stretch = length([b, c]).max(1e-6);
        let spread = Matrix2::identity() * stretch.cosh()
            + Matrix2::new(b, c, c, -b) * (stretch.sinh() / stretch);
        let (sin, cos) = self.rotation[1].atan2(self.rotation[0] + UNTURNED).sin_cos();
        Transform::affine(spread * Matrix2::new(cos, -sin, sin, cos) * (a.exp() / REACH), [x, y])
    }
}

/// The similarity of the two whole objects.
pub fn likeness(crop: &Description, view: &Embedding) -> f32 {
    crop.whole.iter().zip(&view.whole).map(|(a, b)| a * b).sum()
}

/// The mean similarity of the view's textures to those near their own places in the crop. It costs a
/// tenth of a [`compare`], and ranks the views for it.
#[simd]
pub fn nearness<S: Simd>(simd: S, crop: &Description, view: &Embedding) -> f32 {
    let (mut sum, mut total) = (0.0, 1e-6);
    for part in &view.parts {
        sum += part.weight * most(near_textures(simd, crop, part));
        total += part.weight;
    }
    sum / total
}

/// For each cell, the most similar part of all the views: its similarity, its view and its own cell.
#[simd]
pub fn best_parts<S: Simd>(
    simd: S,
    crop: &Description,
    views: &[&Embedding],
) -> [(f32, usize, usize); CELLS] {
    let (mut best, mut whose) = ([splat(simd, -1.0); VECTORS], [splat(simd, 0.0); VECTORS]);
    for (at, view) in views.iter().enumerate() {
        for part in view.parts.iter().filter(|part| part.weight > MIN_VOTING) {
            let row = similarities(simd, &crop.parts, &part.descriptor);
            let number = splat(simd, (at * CELLS + part.cell) as f32);
            for vector in 0..VECTORS {
                whose[vector] = row[vector].simd_gt(best[vector]).select(number, whose[vector]);
                best[vector] = best[vector].max(row[vector]);
            }
        }
    }
    std::array::from_fn(|cell| {
        let number = whose[cell / LANES][cell % LANES] as usize;
        (best[cell / LANES][cell % LANES], number / CELLS, number % CELLS)
    })
}

pub fn compare(crop: &Description, view: &Embedding) -> Match {
    static MATCHER: Lazy<Matcher> = Lazy::new(Matcher::compiled_in);
    thread_local!(static MAPS: Cell<Option<Box<Maps>>> = Cell::default());
    with_scratch(&MAPS, |maps| {
        let maps = maps.get_or_insert_with(Maps::new);
        vectorised!(simd => MATCHER.run(simd, crop, view, maps))
    })
}

struct Matcher {
    cells: Convolution,
    to_context: Convolution,
    context: [Convolution; 2],
    head: Convolution,
}

/// A thread's working memory.
struct Maps {
    evidence: Map,
    cells: Map,
    context: Map,
    between: Map,
    answers: Map,
}

impl Maps {
    fn new() -> Box<Self> {
        Box::new(Self {
            evidence: Map::zeros(ACROSS, EVIDENCE),
            cells: Map::zeros(ACROSS, 64),
            context: Map::zeros(ACROSS / 2, 64),
            between: Map::zeros(ACROSS / 2, 64),
            answers: Map::zeros(ACROSS / 2, 32),
        })
    }
}

impl Matcher {
    fn compiled_in() -> Self {
        let layer = layers(WEIGHTS);
        Self {
            cells: layer("match_cells"),
            to_context: layer("match_context"),
            context: [layer("match_a"), layer("match_b")],
            head: layer("match_head"),
        }
    }

    #[simd]
    fn run<S: Simd>(
        &self,
        simd: S,
        crop: &Description,
        view: &Embedding,
        maps: &mut Maps,
    ) -> Match {
        const POOLED: usize = CELLS / 4;
        let Maps { evidence, cells, context, between, answers } = maps;
        let [of_view, of_crop, texture, visible] = gather(simd, crop, view, evidence);
        self.cells.apply(simd, evidence, cells, Rectified);
        self.to_context.apply(simd, cells, context, Rectified);
        self.context[0].apply(simd, context, between, Rectified);
        self.context[1].apply(simd, between, context, Residual);
        self.head.apply(simd, context, answers, Linear);
        let mut sum = splat(simd, 0.0);
        for at in 0..POOLED {
            sum += load(simd, answers.at(at % (ACROSS / 2), at / (ACROSS / 2)), 0);
        }
        let [same, x, y, a, b, c, error, cos, sin, ..] = (sum / POOLED as f32).to_array();
        Match {
            same: 4.0 * same,
            extent: [x, y, a, b, c].map(|value| 0.3 * value),
            error: error - 2.0,
            rotation: [cos, sin],
            of_view,
            of_crop,
            texture,
            visible,
        }
    }
}

/// Writes the matcher's inputs, each scaled to about unit spread. Gives [`Match`]'s last four fields.
#[inline(always)]
fn gather<S: Simd>(simd: S, crop: &Description, view: &Embedding, into: &mut Map) -> [f32; 4] {
    let zero = splat(simd, 0.0);
    // For each cell of the crop: its best similarity, and the sums of its votes' x, y and weight.
    let mut of_cells = [[zero; 4]; VECTORS];
    // For each cell of the view: its three matches' numbers, its weight, and the similarity in place;
    // and its texture's best similarity, and that in place.
    let mut of_parts = [[0.0; 7]; CELLS];
    let mut best_textures = [zero; VECTORS];
    let (mut sum, mut texture, mut seen, mut total) = (0.0, 0.0, 0.0, 1e-6);
    for part in &view.parts {
        let (row, [x, y]) = (similarities(simd, &crop.parts, &part.descriptor), place(part.cell));
        let mut own = [splat(simd, -1.0), zero, zero, zero];
        for vector in 0..VECTORS {
            let mut vote = row[vector].max(0.05);
            for _ in 0..4 {
                vote *= vote;
            }
            add_vote(&mut own, row[vector], vote, places(simd, vector));
            add_vote(&mut of_cells[vector], row[vector], vote, [splat(simd, x), splat(simd, y)]);
        }
        let (best, [across, down, votes]) =
            (own[0].reduce_max(), totals(&[own[1], own[2], own[3]]));
        let [a, b, c] = best_match([best, across, down, votes]);
        let textures = near_textures(simd, crop, part);
        for vector in 0..VECTORS {
            best_textures[vector] = best_textures[vector].max(textures[vector]);
        }
        let (vector, lane, near) = (part.cell / LANES, part.cell % LANES, most(textures));
        of_parts[part.cell] = [
            a,
            b,
            c,
            2.0 * part.weight,
            3.0 * row[vector][lane],
            4.0 * near,
            3.0 * textures[vector][lane],
        ];
        texture += part.weight * near;
        sum += part.weight * best;
        seen += if best > SEEN { part.weight } else { 0.0 };
        total += part.weight;
    }
    let (whole, mut crop_sum, mut area) = (4.0 * likeness(crop, view) - 2.0, 0.0, 1e-2);
    for cell in 0..CELLS {
        let (sums, lane) = (&of_cells[cell / LANES], cell % LANES);
        let [best, u, v] = best_match([sums[0][lane], sums[1][lane], sums[2][lane], sums[3][lane]]);
        let ([a, b, c, weight, in_place, near, texture_in_place], [x, y]) =
            (of_parts[cell], place(cell));
        let (cues, rest) = into.at_mut(cell % ACROSS, cell / ACROSS)[..EVIDENCE].split_at_mut(CUES);
        cues.copy_from_slice(&crop.cues[cell].map(|cue| 0.5 * cue));
        let known = crop.known[cell];
        rest.copy_from_slice(&[
            best,
            u,
            v,
            a,
            b,
            c,
            2.0 * x,
            2.0 * y,
            known,
            weight,
            in_place,
            whole,
            4.0 * best_textures[cell / LANES][lane] - 1.5,
            near,
            texture_in_place,
            8.0 * texture / total - 3.5,
        ]);
        crop_sum += crop.foreground[cell] * sums[0][lane];
        area += crop.foreground[cell];
    }
    [sum / total, crop_sum / area, texture / total, seen / total]
}

#[inline(always)]
fn add_vote<S: Simd>(sums: &mut [F<S>; 4], similarity: F<S>, vote: F<S>, [x, y]: [F<S>; 2]) {
    *sums = [
        sums[0].max(similarity),
        vote.mul_add(x, sums[1]),
        vote.mul_add(y, sums[2]),
        sums[3] + vote,
    ];
}

#[inline(always)]
fn best_match([best, across, down, votes]: [f32; 4]) -> [f32; 3] {
    [4.0 * best - 2.0, 2.0 * across / (votes + NO_VOTE), 2.0 * down / (votes + NO_VOTE)]
}

/// Of a view's part to every cell of the crop.
#[inline(always)]
fn similarities<S: Simd, const N: usize>(
    simd: S,
    cells: &[[f32; CELLS]; N],
    part: &[f32; N],
) -> [F<S>; VECTORS] {
    let mut sums = [splat(simd, 0.0); VECTORS];
    for channel in 0..N {
        for vector in 0..VECTORS {
            sums[vector] =
                load(simd, &cells[channel], vector * LANES).mul_add(part[channel], sums[vector]);
        }
    }
    sums
}

/// As [`similarities`] for textures, less what the distance to each cell costs.
#[inline(always)]
fn near_textures<S: Simd>(simd: S, crop: &Description, part: &Part) -> [F<S>; VECTORS] {
    let (mut row, [x, y]) = (similarities(simd, &crop.textures, &part.texture), place(part.cell));
    for vector in 0..VECTORS {
        let [u, v] = places(simd, vector);
        row[vector] -= ((u - x) * (u - x) + (v - y) * (v - y)) * SLACK_COST;
    }
    row
}

#[inline(always)]
fn most<S: Simd>([a, b, c, d]: [F<S>; VECTORS]) -> f32 {
    a.max(b).max(c.max(d)).reduce_max()
}

/// The centre of a cell, in the crop's coordinates.
#[inline(always)]
pub const fn place(cell: usize) -> Point {
    const STEP: f32 = 2.0 / ACROSS as f32;
    [((cell % ACROSS) as f32 + 0.5) * STEP - 1.0, ((cell / ACROSS) as f32 + 0.5) * STEP - 1.0]
}

/// Those of a vector of cells.
#[inline(always)]
fn places<S: Simd>(simd: S, vector: usize) -> [F<S>; 2] {
    const PLACES: [[f32; CELLS]; 2] = {
        let (mut places, mut cell) = ([[0.0; CELLS]; 2], 0);
        while cell < CELLS {
            [places[0][cell], places[1][cell]] = place(cell);
            cell += 1;
        }
        places
    };
    [load(simd, &PLACES[0], vector * LANES), load(simd, &PLACES[1], vector * LANES)]
}
