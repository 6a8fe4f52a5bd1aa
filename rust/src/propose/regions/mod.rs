//! The region cue: propose poses for views that are too plain for windows.
//!
//! Regions are sought on each octave of the scene at several tolerances. A region's whole contour is
//! compared with each silhouette, and if none explains it, so are its sharp stretches. Of many
//! silhouettes, only those that are left after [`prune`] are compared.

mod fit;
mod prune;
mod segment;

use std::ops::{Range, RangeInclusive};

use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::threads::Control;
use crate::geometry::complex::{Point, Similarity, dot, length};
use crate::geometry::fragments::Fragment;
use crate::geometry::{Nearness, Place, Transform, is_same_pose, without_copies};
use crate::image::Pixels;
use crate::image::bytes::{ByteImage, Colour};
use crate::model::silhouette::Silhouette;
use crate::model::stretches::Stretches;
use fit::{converge, coverage, filled};
use prune::Pruner;
use segment::Region;

pub use prune::MAX_UNPRUNED;

/// In counts of 255. The first parts an object from a background of nearly its colour, and the
/// last holds a shaded or noisy one together. At full size only the middle one is worth its time.
const TOLERANCES: [u8; 3] = [4, 10, 24];
/// The finest octave shows the smallest object at this many pixels or more. Fewer are enough where
/// each silhouette's size is known.
const FINEST_SIZE: f32 = 32.0;
const FINEST_KNOWN_SIZE: f32 = 24.0;
/// The coarsest octave shows the largest object at this many pixels or more.
const COARSEST_SIZE: f32 = 6.0;
/// No region of use fits a narrower picture.
const MIN_SIDE: usize = 10;
/// How far a region's chromaticity may be from a view's: a strong tint passes, another hue does not.
const CHROMA_TOLERANCE: f32 = 0.12;
/// A view with less chroma may have been given in grey, and then says nothing of hue.
const GREY_CHROMA: f32 = 0.02;
/// The stretches of a region's contour that are tried: this many of each span.
const STRETCHES: usize = 12;
const STRETCH_SPANS: [f32; 3] = [0.65, 0.45, 0.25];
const MIN_SHARPNESS: f32 = 0.7;
/// A whole contour is looked up from this many places, since each may miss the right silhouette.
const WHOLE_STARTS: usize = 5;
/// The stretches of a smaller region are a few pixels long, and like those of every shape.
const MIN_STRETCHED_AREA: f32 = 160.0;
/// The squared cosine at which fragments are alike: an error of a fifth of their size for a whole
/// contour, which tolerates a slant, and half of that for a stretch, which has many more rivals.
const MIN_LIKENESS: [f32; 2] = [0.95, 0.985];
/// A region is over a third of its object, and the object over a fifth of the region.
const SHARES: Range<f32> = 0.35..5.0;
/// Distinct poses fitted for each region and view.
const POSES_FITTED: usize = 6;
/// A fit is the product of the shares of rim and of body found. A half-hidden object has 0.25.
const MIN_FIT: f32 = 0.25;
/// No stretch can improve on a whole contour that fits this well.
const FULL_FIT: f32 = 0.85;
/// A region proposes the poses that fit nearly as well as its best: twins and symmetries.
const RIVAL_SHARE: f32 = 0.85;

/// What the search may leave out.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// The least and greatest side of a square with an object's area, in scene pixels.
    sizes: (f32, f32),
    /// The middle rotation as a unit number, and the least cosine between it and a pose's rotation.
    heading: (Point, f32),
    /// The same sides for each silhouette, where the query fixes them; or else empty.
    known: &'a [(f32, f32)],
}

impl<'a> Limits<'a> {
    /// `angles` are degrees, counter-clockwise on the screen from the first to the second.
    pub fn new(sizes: (f32, f32), (first, last): (f32, f32)) -> Self {
        // A fragment's angle is rough until the pose has converged.
        const SLACK: f32 = 8.0;
        let (sin, cos) = (-(first + last) / 2.0).to_radians().sin_cos();
        let reach = (last - first) / 2.0 + SLACK;
        let least = if reach < 180.0 { reach.to_radians().cos() } else { f32::NEG_INFINITY };
        Self { sizes, heading: (Point::new(cos, sin), least), known: &[] }
    }

    /// With the least and the greatest size of each silhouette.
    pub fn knowing(self, known: &'a [(f32, f32)]) -> Self {
        let sizes =
            known.iter().fold((f32::MAX, 0f32), |all, own| (all.0.min(own.0), all.1.max(own.1)));
        Self { sizes, known, ..self }
    }

    /// The sizes, in a region's pixels, that a first guess at a silhouette may have.
    fn guessed_sizes(&self, silhouette: usize, region: &Region) -> RangeInclusive<f32> {
        const SLACK: f32 = 1.25;
        let (least, most) = self.known.get(silhouette).copied().unwrap_or((0.0, f32::INFINITY));
        let shrink = region.picture.shrink as f32;
        least / (SLACK * shrink)..=most * SLACK / shrink
    }

    /// Whether a region is of a size to show the silhouette with this index.
    fn admit_area(&self, index: usize, region: &Region) -> bool {
        let (least, most) = self.guessed_sizes(index, region).into_inner();
        (SHARES.start * least.powi(2)..=SHARES.end * most.powi(2)).contains(&region.area)
    }

    /// Whether a first guess at its pose is plausible.
    fn admit(&self, index: usize, view: &Silhouette, region: &Region, pose: &Similarity) -> bool {
        let scale = length(pose.factor);
        SHARES.contains(&(region.area / (scale * view.size).powi(2)))
            && self.guessed_sizes(index, region).contains(&(scale * view.size))
            && dot(pose.factor, self.heading.0) >= self.heading.1 * scale
    }
}

#[derive(Clone, Copy)]
pub struct Proposal {
    pub silhouette: usize,
    pub pose: Similarity,
    pub fit: f32,
}

/// Poses of the silhouettes in the scene, best first. With `stretches` that hold them all, and the
/// silhouettes in the order of their keys, only the likeliest are fitted to each region.
pub fn propose(
    scene: &Pixels,
    silhouettes: &[&Silhouette],
    stretches: Option<&Stretches>,
    limits: Limits,
    control: &Control,
) -> Result<Vec<Proposal>> {
    let enough = if limits.known.is_empty() { FINEST_SIZE } else { FINEST_KNOWN_SIZE };
    let finest = ((limits.sizes.0 / enough) as usize).clamp(1, scene.width.min(scene.height));
    let mut octaves = vec![ByteImage::new(scene, finest)];
    while let Some(last) = octaves.last().filter(|last| narrower_side(last) >= 2 * MIN_SIDE) {
        octaves.push(last.halved());
    }
    let useful = |octave: &&ByteImage| {
        narrower_side(octave) >= MIN_SIDE && octave.shrink as f32 <= limits.sizes.1 / COARSEST_SIZE
    };
    let passes: Vec<_> = (octaves.iter().filter(useful))
        .flat_map(|octave| {
            let tolerances = if octave.shrink == 1 { &TOLERANCES[1..2] } else { &TOLERANCES };
            tolerances.iter().map(move |&tolerance| (octave, tolerance))
        })
        .collect();
    let mut colours: Vec<Colour> = silhouettes.iter().map(|view| view.colour).collect();
    colours.sort_unstable();
    colours.dedup();
    let hues: Vec<Point> = colours.iter().copied().map(chroma).collect();
    let hue_of = |view: &&Silhouette| colours.partition_point(|&colour| colour < view.colour);
    let own_hues: Vec<usize> = silhouettes.iter().map(hue_of).collect();
    let pruner = stretches.map(|stretches| Pruner::new(stretches, silhouettes));
    // Once stopped, no seed is wanted and no region explained.
    let going = || control.check().is_ok();
    let wanted = |colour| going() && hues.iter().any(|&hue| may_appear_as(hue, colour));
    let regions: Vec<Region> = (passes.into_par_iter().with_max_len(1))
        .flat_map_iter(|(octave, tolerance)| segment::find(octave, tolerance, wanted))
        .collect();
    let possible = |region: &Region| -> Vec<bool> {
        let shown = Vec::from_iter(hues.iter().map(|&hue| may_appear_as(hue, region.colour)));
        let hues = own_hues.iter().enumerate();
        hues.map(|(index, &hue)| shown[hue] && limits.admit_area(index, region)).collect()
    };
    let proposals = (once_each(&regions).into_par_iter().with_max_len(4))
        .filter(|_| going())
        .flat_map_iter(|region| {
            explain(region, silhouettes, &possible(region), pruner.as_ref(), limits)
        })
        .collect();
    control.check()?;
    Ok(distinct(proposals, silhouettes, usize::MAX))
}

/// An object shows in most passes. Of regions with one place and size, keep the first and finest.
fn once_each<'r, 'a>(regions: &'r [Region<'a>]) -> Vec<&'r Region<'a>> {
    let placed = regions.iter().map(|region| {
        let place = region.place();
        (place, (place, region))
    });
    let kept = without_copies(placed, |a, b| a.0.is_near(&b.0, Nearness::COPIES));
    kept.map(|(_, region)| region).collect()
}

fn narrower_side(picture: &ByteImage) -> usize {
    picture.width.min(picture.height)
}

/// Red and blue as shares of the intensity, less a grey's.
fn chroma(colour: Colour) -> Point {
    let [red, green, blue, _] = colour.map(|value| f32::from(value) + 1.0);
    Point::new(red, blue) / (red + green + blue) - Point::new(1.0, 1.0) / 3.0
}

/// Whether a view of the `learned` chroma could show as this colour.
fn may_appear_as(learned: Point, colour: Colour) -> bool {
    // Stray light and noise of a few counts move the chroma of a dark colour far.
    const STRAY: f32 = 12.0;
    let [red, green, blue, _] = colour.map(f32::from);
    let in_grey = length(learned) < GREY_CHROMA || (red == green && green == blue);
    in_grey || length(learned - chroma(colour)) < CHROMA_TOLERANCE + STRAY / (red + green + blue)
}

/// The poses of the `possible` silhouettes that best account for one region, in the scene's pixels.
fn explain(
    region: &Region,
    silhouettes: &[&Silhouette],
    possible: &[bool],
    pruner: Option<&Pruner>,
    limits: Limits,
) -> Vec<Proposal> {
    let all = Vec::from_iter((0..possible.len()).filter(|&index| possible[index]));
    let fit_all = |seen: &[Fragment], whole: bool| -> Vec<Proposal> {
        let chosen = match pruner.filter(|_| all.len() > MAX_UNPRUNED) {
            Some(pruner) if whole => {
                let from = |i| Fragment::new(&region.contour, i as f32 / WHOLE_STARTS as f32, 1.0);
                let starts: [_; WHOLE_STARTS] = std::array::from_fn(from);
                &pruner.choose(region, &starts, possible, limits)
            }
            Some(pruner) => &pruner.choose(region, seen, possible, limits),
            None => &all,
        };
        chosen
            .iter()
            .flat_map(|&index| fit(region, seen, whole, index, silhouettes, limits))
            .collect()
    };
    let best = |proposals: &[Proposal]| proposals.iter().map(|p| p.fit).fold(0.0, f32::max);

    let mut proposals = fit_all(&[Fragment::new(&region.contour, 0.0, 1.0)], true);
    if best(&proposals) < FULL_FIT && region.area >= MIN_STRETCHED_AREA {
        let stretches: Vec<Fragment> = (STRETCH_SPANS.into_iter())
            .flat_map(|span| (0..STRETCHES).map(move |i| (i as f32 / STRETCHES as f32, span)))
            .filter(|&(middle, span)| region.sharpness(middle, span) >= MIN_SHARPNESS)
            .map(|(middle, span)| Fragment::new(&region.contour, middle, span))
            .collect();
        proposals.extend(fit_all(&stretches, false));
    }
    let least = MIN_FIT.max(RIVAL_SHARE * best(&proposals));
    proposals.retain(|proposal| proposal.fit >= least);
    for Proposal { pose, .. } in &mut proposals {
        pose.factor *= region.picture.shrink as f32;
        pose.shift = region.picture.to_scene(pose.shift);
    }
    proposals
}

/// Fits one silhouette to a region, from the best matches of the `seen` fragments.
fn fit(
    region: &Region,
    seen: &[Fragment],
    whole: bool,
    index: usize,
    silhouettes: &[&Silhouette],
    limits: Limits,
) -> Vec<Proposal> {
    let view = silhouettes[index];
    let mut starts = Vec::new();
    for fragment in seen {
        let least = MIN_LIKENESS[usize::from(!whole)];
        view.fragments.matches(fragment, whole, least, |likeness, pose| {
            if limits.admit(index, view, region, &pose) {
                starts.push(Proposal { silhouette: index, pose, fit: likeness });
            }
        });
    }
    // A straight stretch is like many others. The right pose also lies on the region's colour,
    // and accounts for much of it.
    let mut starts = distinct(starts, silhouettes, 4 * POSES_FITTED);
    starts.iter_mut().for_each(|start| start.fit = coverage(view, start.pose, region));
    starts.retain(|start| start.fit >= MIN_FIT);
    let mut fits = distinct(starts, silhouettes, POSES_FITTED);
    for proposal in &mut fits {
        let (pose, rim) = converge(view, proposal.pose, region);
        (proposal.pose, proposal.fit) = (pose, rim * filled(view, pose, region));
    }
    fits
}

/// The best `count` proposals, leaving out those that the verification would pull onto a better.
fn distinct(mut proposals: Vec<Proposal>, views: &[&Silhouette], count: usize) -> Vec<Proposal> {
    let frame = |proposal: &Proposal| {
        let Silhouette { centre, size, .. } = views[proposal.silhouette];
        proposal.pose.transform() * Transform::scale_then_shift(*size, [centre.re, centre.im])
    };
    proposals.sort_by(|a, b| b.fit.total_cmp(&a.fit));
    let placed = proposals.into_iter().map(|proposal| {
        let frame = frame(&proposal);
        (Place::of(&frame, 1.0), (proposal, frame))
    });
    let kept = without_copies(placed, |(a, here), (b, there)| {
        a.silhouette == b.silhouette && is_same_pose(here, there, 1.0)
    });
    kept.take(count).map(|(proposal, _)| proposal).collect()
}
