//! Working out what in a box, or in a plain crop, is the object.
//!
//! A box on plain ground is left to [`plain`]. Any other is divided by [`segment`], from a network's
//! [`prior`] and what the object's other views say of its colours, and [`mod@doubt`] decides whether to
//! believe the result. A view for which there is no estimate is learned whole.

mod cut;
mod doubt;
mod grid;
mod palette;
mod plain;
mod prior;
mod region;
mod segment;

use std::collections::HashMap;

use rayon::prelude::*;

use self::doubt::{doubt, is_framed, repetition};
use self::grid::Grid;
use self::plain::{OnPlainGround, on_plain_ground};
use self::segment::{Rough, Sample, Segmenter};
use super::{Gallery, Given, Shape, Variant};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::statistics::median;
use crate::base::threads::Control;

/// Cells across the box in the finest grid: about three for each unit of the object.
const ACROSS: usize = 112;
/// A box with a shorter side, in pixels, is mostly the blur of its edges.
const MIN_SIDE: usize = 24;
/// An object with this many views is taken for something that was photographed where it stood.
const MANY_VIEWS: usize = 3;
/// How many of the other views are asked.
const OTHER_VIEWS: usize = 6;
/// The most doubt in a view that is tested alone.
const MAX_DOUBT: f32 = 1.2;
/// Many views are tested together, by their median doubt. If that passes, so does every view whose
/// doubt is finite: a view that stays whole among cut ones matches its background, and steals the
/// others' instances.
const MAX_MEDIAN_DOUBT: f32 = 2.4;
/// Views whose backgrounds correlate more than this say no more together than each does alone.
const MAX_REPETITION: f32 = 0.68;

pub struct Foreground {
    /// One flag for each pixel of the picture.
    mask: Vec<bool>,
    learned: Learned,
}

/// What is learned of a view that has a foreground. Detections get its outline in any case.
#[derive(Clone, Copy, PartialEq)]
enum Learned {
    /// Only the foreground is learned.
    CutOut,
    /// The cut-out and the whole are learned, since few views cannot make up for a wrong estimate.
    Both,
    /// Only the whole is learned, since the ground tells a plain shape from its own negative.
    Whole,
}

/// A division into object and background, before its doubt is tested.
struct Candidate {
    /// From 0 to 1 for each cell of the grid.
    inside: Vec<f32>,
    grid: Grid,
    doubt: f32,
    is_silhouette: bool,
}

/// For each of the views that are about to join a gallery, its foreground if it is unmarked and the
/// estimate can be believed.
pub fn estimate(
    views: &[Given],
    gallery: &Gallery,
    control: &Control,
) -> Result<Vec<Option<Foreground>>> {
    let mut by_name: HashMap<_, Vec<usize>> = HashMap::new();
    for (at, view) in views.iter().enumerate() {
        // Negatives have no name, and nothing to do with each other.
        by_name.entry(view.name.ok_or(at)).or_default().push(at);
    }
    let known = HashMap::<_, _>::from_iter(
        gallery.objects.iter().map(|object| (Ok(&*object.name), object.views)),
    );
    let objects = by_name.into_par_iter().map(|(name, mut places)| {
        let has_many = places.len() + known.get(&name).unwrap_or(&0) >= MANY_VIEWS;
        places.retain(|&at| needs_estimate(&views[at]));
        let found =
            of_object(&Vec::from_iter(places.iter().map(|&at| &views[at])), has_many, control)?;
        Ok(Vec::from_iter(places.into_iter().zip(found)))
    });
    let mut all = Vec::from_iter(views.iter().map(|_| None));
    for (at, found) in objects.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        all[at] = found;
    }
    Ok(all)
}

/// The views, each within its foreground if it has one, and followed by its whole if that is kept.
pub fn rows<'a>(views: &[Given<'a>], foregrounds: &'a [Option<Foreground>]) -> Vec<Given<'a>> {
    let mut rows = Vec::new();
    for (at, &view) in views.iter().enumerate() {
        let Some(Some(Foreground { mask, learned })) = foregrounds.get(at) else {
            rows.push(view);
            continue;
        };
        let is_unmarked = *learned == Learned::Whole;
        rows.push(Given { mask: Some(mask), frame: Some(view.region()), is_unmarked, ..view });
        if *learned == Learned::Both {
            rows.push(Given { variant: Variant { whole: true, ..view.variant }, ..view });
        }
    }
    rows
}

fn needs_estimate(view: &Given) -> bool {
    let [left, top, right, bottom] = view.region();
    view.is_unmarked && view.is_sound() && (right - left).min(bottom - top) >= MIN_SIDE
}

fn of_object(
    views: &[&Given],
    has_many: bool,
    control: &Control,
) -> Result<Vec<Option<Foreground>>> {
    let roughs = views.par_iter().map(|view| control.check().map(|()| rough(view)));
    let roughs = roughs.collect::<Result<Vec<_>>>()?;
    let samples = Vec::from_iter(roughs.iter().map(Rough::samples));
    let candidates = roughs.into_par_iter().enumerate().map(|(at, rough)| {
        control.check()?;
        let others = samples.iter().cycle().skip(at + 1).take(OTHER_VIEWS.min(views.len() - 1));
        let others = Vec::from_iter(others.flatten().copied());
        Ok(Candidate::of(rough, &others, has_many))
    });
    let candidates = candidates.collect::<Result<Vec<_>>>()?;
    let is_vouched_for = has_many && vouch(&candidates);
    let max_doubt = if is_vouched_for { f32::MAX } else { MAX_DOUBT };
    let believed = candidates.into_par_iter().zip(views).map(|(candidate, view)| {
        let candidate = candidate.filter(|candidate| candidate.doubt <= max_doubt)?;
        let learned = match (candidate.is_silhouette, is_vouched_for) {
            (true, _) => Learned::Whole,
            (false, false) => Learned::Both,
            (false, true) => Learned::CutOut,
        };
        let mask = candidate.mask(view);
        let is_large_enough = Shape::measure(&Given { mask: Some(&mask), ..**view }).is_ok();
        is_large_enough.then_some(Foreground { mask, learned })
    });
    Ok(believed.collect())
}

/// Whether an object's views, taken together, show something on a background.
fn vouch(candidates: &[Option<Candidate>]) -> bool {
    let doubt = median(
        candidates.iter().map(|each| each.as_ref().map_or(f32::INFINITY, |each| each.doubt)),
    );
    let divided = Vec::from_iter(candidates.iter().flatten());
    let repeated =
        divided.windows(2).map(|pair| repetition(&pair[0].grid, &pair[0].inside, &pair[1].grid));
    doubt <= if median(repeated) > MAX_REPETITION { MAX_DOUBT } else { MAX_MEDIAN_DOUBT }
}

fn rough(view: &Given) -> Rough {
    let frame @ [left, top, right, bottom] = view.region();
    // The middle grid, on which most is decided, is no finer than the pixels.
    let across = (2 * ((right - left) * (bottom - top)).isqrt()).min(ACROSS);
    Rough::new(Grid::read(&view.pixels, frame, across, 4))
}

impl Candidate {
    fn of(rough: Rough, other_views: &[Sample], has_many: bool) -> Option<Self> {
        let segmenter = Segmenter::new(rough);
        let on_plain = on_plain_ground(&segmenter.middle);
        let is_silhouette = matches!(on_plain, Some(OnPlainGround::Silhouette(_)));
        let region = match on_plain {
            Some(OnPlainGround::Thing(region) | OnPlainGround::Silhouette(region)) => region,
            Some(OnPlainGround::Stroke(region)) if has_many => region,
            None => segmenter.divide(other_views),
            Some(OnPlainGround::Pieces) if has_many => segmenter.divide(other_views),
            Some(_) => return None,
        };
        if !has_many && is_framed(&segmenter.middle, &region) {
            return None;
        }
        let doubt = doubt(&segmenter.middle, &region);
        doubt.is_finite().then(|| {
            let inside = segmenter.refine(&region);
            Self { inside, grid: segmenter.fine, doubt, is_silhouette }
        })
    }

    fn mask(&self, view: &Given) -> Vec<bool> {
        let (frame @ [left, top, right, bottom], width) = (view.region(), view.pixels.width);
        let [columns, rows] = [0, 1].map(|axis| {
            let pixels = frame[axis + 2] - frame[axis];
            let step = self.grid.sides()[axis] as f32 / pixels as f32;
            let first = self.grid.frame[axis] as f32 - 0.5;
            Vec::from_iter((0..pixels).map(|at| first + (at as f32 + 0.5) * step))
        });
        let mut mask = memory::zeros(width * view.pixels.height);
        for (y, row) in (top..bottom).zip(rows) {
            // Two rows of cells are mixed once for the whole row of pixels.
            let cells =
                (0..self.grid.width).map(|x| self.grid.sample(&self.inside, [x as f32, row]));
            let cells = Vec::from_iter(cells);
            for (flag, &column) in mask[y * width..][left..right].iter_mut().zip(&columns) {
                let at = (column as usize).min(cells.len() - 2);
                *flag = cells[at] + (column - at as f32) * (cells[at + 1] - cells[at]) > 0.5;
            }
        }
        mask
    }
}
