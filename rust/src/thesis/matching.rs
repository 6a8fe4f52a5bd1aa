//! From one level of a scene to its cross-channel hypothesis map (sections 4.1 and 4.2).

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::Index;
use super::classifier::{Classifier, Classifiers};
use super::miniature::Label;
use crate::base::error::{Error, Result};
use crate::base::memory;
use crate::base::simd::prefetch;
use crate::base::threads::Control;
use crate::image::Plane;
use crate::model::Gallery;
use crate::thesis::coherency::channels::{any_pair, coherent_sets};
use crate::thesis::coherency::claim::{Claim, Set};
use crate::thesis::disc::Place;
use crate::thesis::kdtree::priority::{NO_ITEM, Neighbours};

/// Pixels that are searched together. More share the cache better, and take more memory.
const BAND_PIXELS: usize = 1 << 19;
/// Windows in one piece of work.
const RUN: usize = 1 << 10;
/// Neighbours lie in the order of their search, so those of a window this far ahead are fetched early.
const LOOKAHEAD: usize = 8;
/// With every set kept, loose tolerances can give `neighbours³` sets for each window. This many take 2 GB.
const MAX_SETS: usize = 50_000_000;

pub struct Matcher<'a> {
    index: &'a Index,
    /// For each miniature, the claim of an upright window at its first pixel.
    pub claims: Vec<Claim>,
    control: &'a Control,
}

/// One channel's neighbours of some windows.
struct Answers {
    orientations: Vec<f32>,
    neighbours: Neighbours,
}

/// A window that may yet be coherent, and its index among each channel's answers so far.
#[derive(Clone, Copy)]
struct Window {
    place: Place,
    answers: [u32; 3],
}

impl<'a> Matcher<'a> {
    pub fn new(index: &'a Index, gallery: &Gallery, control: &'a Control) -> Self {
        let on_turntable = |row: &u32| gallery.view(*row).has_azimuth();
        let known = |angle: f32| if angle.is_nan() { 0.0 } else { angle };
        let sizes = &index.options.sizes;
        let claims = index.miniatures.iter().enumerate().map(|(at, miniature)| {
            let (row, size) = ((at / sizes.len()) as u32, sizes[at % sizes.len()] as f32);
            let view = gallery.view(row);
            let first = gallery.series(row).find(on_turntable);
            Claim {
                view: row,
                group: first.filter(|_| on_turntable(&row)).unwrap_or(row),
                azimuth: known(view.viewpoint[0]).rem_euclid(360.0),
                elevation: known(view.viewpoint[1]).clamp(-360.0, 360.0),
                angle: 0.0,
                size,
                offset: miniature.centre.map(|centre| -centre / size),
            }
        });
        Self { index, claims: claims.collect(), control }
    }

    /// The coherent sets of a level. `windows` gains the places that are not flat.
    pub fn map(
        &self,
        classifiers: &Classifiers,
        rgb: &[Plane; 3],
        mut windows: Option<&mut Vec<Place>>,
    ) -> Result<Vec<Set>> {
        let ([width, height], within) =
            ([rgb[0].width, rgb[0].height], self.index.options.across_channels());
        let (rows, total, mut map) = (BAND_PIXELS.div_ceil(width), AtomicUsize::new(0), Vec::new());
        for top in (0..height).step_by(rows) {
            let places = classifiers.0[0].describer.disc.grid(
                [width, height],
                top..top + rows,
                self.index.options.search_spacing,
            );
            let mut alive =
                memory::collect(places.into_iter().map(|place| Window { place, answers: [0; 3] }));
            let mut answers = Vec::new();
            for (channel, classifier) in classifiers.0.iter().enumerate() {
                if channel == 2 {
                    windows.iter_mut().for_each(|all| {
                        memory::extend(all, alive.iter().map(|window| window.place))
                    });
                    // Where two channels share no coherent pair, the third cannot make a set.
                    let has_pair = |window: &Window,
                                    [first, second, _]: [&[Claim]; 3],
                                    kept: &mut Vec<Window>| {
                        kept.extend(any_pair(first, second, &within).then_some(*window));
                        Ok(())
                    };
                    alive = self.with_candidates(&alive, &answers, &has_pair)?;
                }
                answers.push(self.ask(classifier, channel, rgb, &mut alive)?);
            }
            let sets = |window: &Window, candidates: [&[Claim]; 3], sets: &mut Vec<Set>| {
                let before = sets.len();
                coherent_sets(candidates, &within, self.index.options.channel_sets, |claim| {
                    memory::push(sets, Set { place: window.place, claim })
                });
                if total.fetch_add(sets.len() - before, Relaxed) > MAX_SETS {
                    let advice =
                        "search a smaller region, or lower neighbours or the channel tolerances";
                    return Err(Error::Input(format!(
                        "the picture gives over {MAX_SETS} coherent sets; {advice}"
                    )));
                }
                Ok(())
            };
            memory::extend(&mut map, self.with_candidates(&alive, &answers, &sets)?);
        }
        Ok(map)
    }

    /// Searches one channel's tree for the windows, and drops those that are flat in it.
    fn ask(
        &self,
        classifier: &Classifier,
        channel: usize,
        rgb: &[Plane; 3],
        alive: &mut Vec<Window>,
    ) -> Result<Answers> {
        let places = memory::collect(alive.iter().map(|window| window.place));
        let described = classifier.describer.describe(rgb, &places, false, self.control)?;
        *alive =
            memory::collect(described.windows.iter().map(|window| alive[window.place as usize]));
        (0..).zip(alive).for_each(|(at, window)| window.answers[channel] = at);
        Ok(Answers {
            orientations: described.windows.iter().map(|window| window.orientation).collect(),
            neighbours: classifier.tree.search(
                &described.descriptors,
                self.index.options.wanted(),
                self.control,
            )?,
        })
    }

    /// Collects what `visit` makes of each window and its candidates in the channels asked so far.
    fn with_candidates<T: Send + Copy>(
        &self,
        windows: &[Window],
        answers: &[Answers],
        visit: &(impl Fn(&Window, [&[Claim]; 3], &mut Vec<T>) -> Result<()> + Sync),
    ) -> Result<Vec<T>> {
        let run = |windows: &[Window]| {
            let (mut candidates, mut made) = (<[Vec<Claim>; 3]>::default(), Vec::new());
            for (at, window) in windows.iter().enumerate() {
                self.control.check()?;
                let ahead = windows.get(at + LOOKAHEAD).unwrap_or(window).answers;
                for (answers, ahead) in answers.iter().zip(ahead) {
                    prefetch(answers.neighbours.of(ahead as usize));
                }
                for ((claims, answers), at) in
                    candidates.iter_mut().zip(answers).zip(window.answers)
                {
                    let items =
                        answers.neighbours.of(at as usize).iter().filter(|&&item| item != NO_ITEM);
                    claims.clear();
                    claims.extend(items.map(|&item| {
                        self.claim(Label::unpack(item), answers.orientations[at as usize])
                    }));
                }
                visit(window, candidates.each_ref().map(Vec::as_slice), &mut made)?;
            }
            Ok(made)
        };
        Ok(memory::concat(&windows.par_chunks(RUN).map(run).collect::<Result<Vec<_>>>()?))
    }

    /// What a learned window says about a scene's window that has `orientation`.
    #[inline]
    fn claim(&self, label: Label, orientation: f32) -> Claim {
        let (upright, turns) = (self.claims[label.miniature], label.orientation - orientation);
        let turns = turns - f32::from(turns > 0.5) + f32::from(turns < -0.5);
        let offset =
            [0, 1].map(|axis| upright.offset[axis] + label.place[axis] as f32 / upright.size);
        Claim { angle: 360.0 * turns, offset, ..upright }
    }
}
