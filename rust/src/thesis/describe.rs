//! From a picture to its windows' descriptors in one channel: the steps that learning and
//! searching share.

use rayon::prelude::*;

use super::options::Options;
use crate::base::error::{Error, Result};
use crate::base::memory;
use crate::base::simd::*;
use crate::base::threads::Control;
use crate::image::{Pixels, Plane};
use crate::thesis::area::resample;
use crate::thesis::descriptor::channel::Channel;
use crate::thesis::descriptor::encoding::Encoder;
use crate::thesis::descriptor::histogram::{Oriented, orient};
use crate::thesis::descriptor::pca::{Basis, Moments};
use crate::thesis::disc::{Disc, Place};

/// Windows in one piece of work: enough rows to be worth the margins around them.
const RUN: usize = 1 << 14;

/// A level of a scene's pyramid, as red, green and blue from 0 to 1.
pub fn level(pixels: &Pixels, shrink: f32, control: &Control) -> Result<[Plane; 3]> {
    let (from, peak) = ([pixels.width, pixels.height], pixels.peak().max(f32::MIN_POSITIVE));
    let shape = from.map(|side| ((side as f32 / shrink) as usize).max(1));
    resample(from, |x, y| pixels.rgb(x, y).map(|value| value / peak), shrink.into(), shape, control)
}

pub struct Described {
    pub windows: Vec<Oriented>,
    /// One for each window, end to end.
    pub descriptors: Vec<i16>,
}

#[derive(Clone)]
pub struct Describer {
    pub channel: Channel,
    pub disc: Disc,
    pub basis: Basis,
}

impl Describer {
    pub fn natural(channel: Channel, options: &Options) -> Result<Self> {
        let basis = Basis::natural(options.window_diameter, &channel, options.dimensions);
        let basis = basis.ok_or_else(|| {
            Error::Input("there is no natural basis for this window_diameter".into())
        })?;
        Ok(Self { channel, disc: Disc::new(options.window_diameter), basis })
    }

    /// Fits a basis to the windows of `count` pictures, each given with its windows' places.
    pub fn fitted(
        channel: Channel,
        options: &Options,
        count: usize,
        picture: &(dyn Fn(usize) -> Result<([Plane; 3], Vec<Place>)> + Sync),
        control: &Control,
    ) -> Result<Self> {
        let disc = Disc::new(options.window_diameter);
        let length = channel.encoding.length(&disc);
        let of_pictures = |indices: &[usize]| {
            let mut moments = Moments::of(Vec::new(), length);
            for &index in indices {
                let (rgb, places) = picture(index)?;
                for places in places.chunks(RUN) {
                    control.check()?;
                    let mut vectors = Vec::new();
                    vectorised!(simd => encode(simd, &channel, &disc, &rgb, places, false, Sink::Vectors(&mut vectors)));
                    moments.add(&Moments::of(vectors, length));
                }
            }
            Ok(moments)
        };
        // Parts of a fixed size, added in order, give one result on any number of threads.
        let parts = Vec::from_iter(0..count)
            .par_chunks(count.div_ceil(64).max(1))
            .map(of_pictures)
            .collect::<Result<Vec<_>>>()?;
        let mut all = Moments::of(Vec::new(), length);
        parts.iter().for_each(|part| all.add(part));
        let basis = all
            .basis(options.dimensions)
            .ok_or_else(|| Error::Input("no basis fits these views".into()))?;
        Ok(Self { channel, disc, basis })
    }

    /// `places` lie row by row. With `secondary`, a window appears once for each strong orientation.
    pub fn describe(
        &self,
        rgb: &[Plane; 3],
        places: &[Place],
        secondary: bool,
        control: &Control,
    ) -> Result<Described> {
        let describe = |(run, places): (usize, &[Place])| {
            control.check()?;
            let mut descriptors = Vec::new();
            let sink = Sink::Descriptors(&self.basis, &mut descriptors);
            let mut windows = vectorised!(simd => encode(simd, &self.channel, &self.disc, rgb, places, secondary, sink));
            windows.iter_mut().for_each(|window| window.place += (run * RUN) as u32);
            Ok((windows, descriptors))
        };
        let runs = places.par_chunks(RUN).enumerate().map(describe).collect::<Result<Vec<_>>>()?;
        let (windows, descriptors): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        Ok(Described {
            windows: memory::concat(&windows),
            descriptors: memory::concat(&descriptors),
        })
    }
}

enum Sink<'a> {
    Vectors(&'a mut Vec<f32>),
    Descriptors(&'a Basis, &'a mut Vec<i16>),
}

/// There is at least one place.
#[simd]
fn encode<S: Simd>(
    simd: S,
    channel: &Channel,
    disc: &Disc,
    rgb: &[Plane; 3],
    places: &[Place],
    secondary: bool,
    mut sink: Sink,
) -> Vec<Oriented> {
    let strip =
        channel.strip(rgb, places[0][1] - disc.radius..=places[places.len() - 1][1] + disc.radius);
    let (windows, mut encoder) =
        (orient(simd, &strip, disc, places, secondary), Encoder::new(disc, channel.encoding));
    for window in &windows {
        let vector =
            encoder.encode(simd, &strip, places[window.place as usize], window.orientation);
        match &mut sink {
            Sink::Vectors(vectors) => memory::extend(vectors, vector.iter().copied()),
            Sink::Descriptors(basis, descriptors) => basis.project(simd, vector, descriptors),
        }
    }
    windows
}
