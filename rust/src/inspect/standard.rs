//! What a model keeps for inspection: for each row of its gallery, the surround and the good samples.
//!
//! All else follows from those, and is made when an inspection first asks.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::norm::{self, Norm};
use super::pattern::Pattern;
use super::sample::{self, Sample};
use super::surround::{self, Surround};
use crate::base::error::{Error, Result, check_stored, damaged};
use crate::base::lazy::Memo;
use crate::base::threads::Control;
use crate::image::Planes;
use crate::model::detail::MAX_VIEWS;
use crate::model::{Appearance, Gallery, Given, Variant};
use crate::store::{Reader, Writer};

/// So many good parts settle a pattern, and later ones leave it as it is.
const PATTERN_SAMPLES: usize = 24;

#[derive(Clone, Default)]
pub struct Standards(Vec<Arc<Standard>>);

#[derive(Default)]
pub struct Standard {
    surround: Surround,
    samples: Vec<Sample>,
    prepared: Memo<Prepared>,
    norm: Memo<Norm>,
}

/// What finding a view's parts needs.
pub struct Prepared {
    pub frame: Arc<Frame>,
    /// The reference, and then the good samples.
    pub samples: Vec<Sample>,
    pub pattern: Arc<Pattern>,
}

impl Standard {
    pub fn count(&self) -> usize {
        self.samples.len()
    }

    pub fn prepared(&self, look: &Appearance, control: &Control) -> Result<&Prepared> {
        self.prepared.get_or_try_init(|| {
            let (frame, reference) = Frame::new(look, &self.surround);
            let reference = Sample::new(&reference, 1.0, false);
            let samples =
                Vec::from_iter([reference].into_iter().chain(self.samples.iter().cloned()));
            let pattern =
                Pattern::new(&frame, &samples[..samples.len().min(PATTERN_SAMPLES)], control)?;
            Ok(Box::new(Prepared { frame: frame.into(), samples, pattern: pattern.into() }))
        })
    }

    fn with(&self, new: &[Sample]) -> Arc<Self> {
        let more = |samples: &[Sample]| Vec::from_iter(samples.iter().chain(new).cloned());
        let standard = self.holding(more(&self.samples));
        if let Some(Prepared { frame, samples, pattern }) =
            self.prepared.get().filter(|known| known.samples.len() >= PATTERN_SAMPLES)
        {
            standard.prepared.get_or_init(|| {
                Box::new(Prepared {
                    frame: frame.clone(),
                    samples: more(samples),
                    pattern: pattern.clone(),
                })
            });
        }
        standard
    }

    fn holding(&self, samples: Vec<Sample>) -> Arc<Self> {
        Arc::new(Self { surround: self.surround.clone(), samples, ..Self::default() })
    }
}

impl Standards {
    pub fn of(&self, row: u32) -> &Standard {
        &self.0[row as usize]
    }

    pub(super) fn norm(
        &self,
        gallery: &Gallery,
        row: u32,
        parameters: &norm::Parameters,
        control: &Control,
    ) -> Result<&Norm> {
        let Prepared { frame, samples, .. } =
            self.of(row).prepared(&gallery.view(row).look, control)?;
        self.of(row)
            .norm
            .get_or_try_init(|| Norm::new(frame, samples, parameters, control).map(Box::new))
    }

    /// For a row's reference and each of its samples, whether it is far from all the others.
    pub fn outliers(
        &self,
        gallery: &Gallery,
        row: u32,
        parameters: &norm::Parameters,
        control: &Control,
    ) -> Result<Vec<bool>> {
        Ok(self.norm(gallery, row, parameters, control)?.outliers.clone())
    }

    /// A row's reference, which is number 0, or one of its samples.
    pub fn picture(
        &self,
        gallery: &Gallery,
        row: u32,
        number: usize,
        control: &Control,
    ) -> Result<Planes> {
        let Prepared { samples, .. } = self.of(row).prepared(&gallery.view(row).look, control)?;
        let sample = samples
            .get(number)
            .ok_or_else(|| Error::Input(format!("there is no good sample {number}")))?;
        Ok(sample.picture())
    }

    /// For a gallery whose last rows are new, and show `given`.
    pub fn with(&self, old: &Gallery, gallery: &Gallery, given: &[Given]) -> Result<Self> {
        let (kept, new) = gallery.views.split_at(self.0.len());
        let new = new.par_iter().zip(given).map(|(view, given)| {
            let surround =
                view.look.has_detail().then(|| Surround::new(&given.learned(), &view.look.shape));
            Arc::new(Standard { surround: surround.unwrap_or_default(), ..Standard::default() })
        });
        let mut standards = self.0.clone();
        for (standard, (before, view)) in standards.iter_mut().zip(old.views.iter().zip(kept)) {
            if before.look.has_detail() && !view.look.has_detail() {
                if standard.count() > 0 {
                    return Err(Error::Input(format!(
                        "{:?} has good samples, so it can have at most {} views: the samples need each view's full detail",
                        gallery.object(view.object).name,
                        MAX_VIEWS
                    )));
                }
                *standard = standard.holding(Vec::new());
            }
        }
        standards.par_extend(new);
        Ok(Self(standards))
    }

    /// Without the rows that have not `moved` to a new gallery.
    pub fn without(&self, moved: &[Option<u32>]) -> Self {
        Self(
            self.0
                .iter()
                .zip(moved)
                .filter_map(|(standard, row)| row.map(|_| standard.clone()))
                .collect(),
        )
    }

    /// With each sample added to the row that it names, unless that has samples from its picture
    /// already. Also gives the row of each that was added, and its number there.
    pub fn with_samples(&self, samples: Vec<Sample>) -> (Self, Vec<(u32, usize)>) {
        let (mut new, mut added) = (FxHashMap::<u32, Vec<Sample>>::default(), Vec::new());
        for sample in samples {
            let sample::Header { row, picture, .. } = sample.header;
            if self.of(row).samples.iter().all(|known| known.header.picture != picture) {
                let own = new.entry(row).or_default();
                own.push(sample);
                added.push((row, self.of(row).count() + own.len()));
            }
        }
        let mut standards = self.0.clone();
        new.iter().for_each(|(&row, new)| standards[row as usize] = self.of(row).with(new));
        (Self(standards), added)
    }

    pub fn without_samples(&self, rows: &[u32]) -> Self {
        let mut standards = self.0.clone();
        rows.iter().for_each(|&row| standards[row as usize] = self.of(row).holding(Vec::new()));
        Self(standards)
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        let surrounds = || self.0.iter().map(|standard| &standard.surround);
        writer.copied(
            "surrounds.headers",
            &Vec::from_iter(surrounds().map(|surround| surround.header)),
        );
        writer.ragged("surrounds.clear", surrounds().map(|surround| &*surround.clear));
        let samples = || {
            self.0.iter().zip(0..).flat_map(|(standard, row)| {
                standard.samples.iter().map(move |sample| (row, sample))
            })
        };
        if samples().next().is_some() {
            writer.copied(
                "samples.headers",
                &Vec::from_iter(
                    samples().map(|(row, sample)| sample::Header { row, ..sample.header }),
                ),
            );
            writer.ragged("samples.pixels", samples().map(|(_, sample)| &*sample.bytes));
        }
    }

    pub fn read(reader: &Reader, gallery: &Gallery) -> Result<Self> {
        let mut standards = Vec::from_iter(gallery.views.iter().map(|_| Standard::default()));
        if reader.has("surrounds.headers") {
            let (headers, clear) = (
                reader.tensor::<surround::Header>("surrounds.headers")?,
                reader.ragged("surrounds.clear")?,
            );
            check_stored(
                headers.len() == standards.len() && clear.len() == standards.len(),
                "surrounds",
            )?;
            for ((standard, view), (&header, clear)) in
                standards.iter_mut().zip(&gallery.views).zip(headers.iter().zip(clear))
            {
                standard.surround = Surround { header, clear };
                check_stored(standard.surround.is_sound(&view.look.shape), "surrounds")?;
            }
        }
        if reader.has("samples.headers") {
            let (headers, pixels) = (
                reader.tensor::<sample::Header>("samples.headers")?,
                reader.ragged("samples.pixels")?,
            );
            check_stored(headers.len() == pixels.len(), "samples")?;
            for (&header, bytes) in headers.iter().zip(pixels) {
                let sample = Sample { header, bytes };
                let standard = standards.get_mut(header.row as usize).filter(|_| sample.is_sound());
                standard.ok_or_else(|| damaged("samples"))?.samples.push(sample);
            }
        }
        for (standard, view) in
            standards.iter().zip(&gallery.views).filter(|(standard, _)| standard.count() > 0)
        {
            let size = Frame::size_for(&view.look);
            check_stored(standard.samples.iter().all(|sample| sample.size() == size), "samples")?;
        }
        Ok(Self(standards.into_iter().map(Arc::new).collect()))
    }
}

/// The row whose standard serves a row. Where a view's foreground was only estimated, that is the
/// row that holds the whole of it.
pub fn inspected_row(gallery: &Gallery, row: u32) -> u32 {
    let whole = Variant { whole: true, ..gallery.view(row).variant };
    gallery.variants(row).find(|&other| gallery.view(other).variant == whole).unwrap_or(row)
}
