//! A frame in small blocks, for telling where it has changed.

use rayon::prelude::*;

use crate::base::simd::*;
use crate::image::{Pixels, Plane, Planes, Values, opponent};

/// Pixels of the frame along a block, which averages most of the noise away.
pub const BLOCK: usize = 4;
/// Rows of blocks that one thread takes at a time.
const BAND_ROWS: usize = 16;

/// The opponent colours of the whole blocks, in levels of this `white`. A pyramid's level would serve,
/// but takes five times as long.
pub fn thumbnail(pixels: &Pixels, white: f32) -> Planes {
    let mut planes =
        [(); 3].map(|()| Plane::new((pixels.width / BLOCK).max(1), (pixels.height / BLOCK).max(1)));
    let stride = planes[0].stride;
    let [luma, red, yellow] =
        planes.each_mut().map(|plane| plane.values.par_chunks_mut(BAND_ROWS * stride));
    (luma, red, yellow).into_par_iter().enumerate().for_each(|(band, (luma, red, yellow))| {
        vectorised!(simd => fill_band(simd, pixels, white, (band, stride), [luma, red, yellow]))
    });
    planes
}

/// Fills one band of each plane. `band` holds the band's number and the planes' stride.
#[simd]
fn fill_band<S: Simd>(
    _: S,
    pixels: &Pixels,
    white: f32,
    band: (usize, usize),
    into: [&mut [f32]; 3],
) {
    match pixels.values {
        Values::U8(values) => of_values(pixels, values, white, band, into),
        Values::U16(values) => of_values(pixels, values, white, band, into),
        Values::F32(values) => of_values(pixels, values, white, band, into),
    }
}

#[inline(always)]
fn of_values<T: Copy + Into<f32>>(
    pixels: &Pixels,
    values: &[T],
    white: f32,
    (band, stride): (usize, usize),
    mut into: [&mut [f32]; 3],
) {
    let (length, gain) = (pixels.width * pixels.channels, 255.0 / white / (BLOCK * BLOCK) as f32);
    let mut sums = vec![0.0; length];
    for (y, rows) in
        values.chunks_exact(BLOCK * length).skip(band * BAND_ROWS).take(BAND_ROWS).enumerate()
    {
        let [a, b, c, d] = [0, 1, 2, 3].map(|row| &rows[row * length..][..length]);
        for (at, sum) in sums[..length].iter_mut().enumerate() {
            *sum = ((a[at].into() + b[at].into()) + (c[at].into() + d[at].into())) * gain;
        }
        let into = into.each_mut().map(|values| &mut values[y * stride..]);
        match pixels.channels {
            1 => add_up::<1>(&sums, into),
            3 => add_up::<3>(&sums, into),
            _ => add_up::<4>(&sums, into),
        }
    }
}

/// Sums each block of a row of pixels with `C` channels.
#[inline(always)]
fn add_up<const C: usize>(row: &[f32], [luma, red, yellow]: [&mut [f32]; 3]) {
    let blocks = row.as_chunks::<C>().0.as_chunks::<BLOCK>().0;
    let (luma, red, yellow) =
        (&mut luma[..blocks.len()], &mut red[..blocks.len()], &mut yellow[..blocks.len()]);
    for x in 0..blocks.len() {
        let [a, b, c, d] = &blocks[x];
        let sum = |channel: usize| (a[channel] + b[channel]) + (c[channel] + d[channel]);
        [luma[x], red[x], yellow[x]] = opponent([sum(0), sum(1 % C), sum(2 % C)]);
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn each_block_has_its_mean_colour(width in 1usize..40, height in 1usize..140, layout in 0usize..3) {
        let channels = [1, 3, 4][layout];
        let values = Vec::from_iter((0..width * height * channels).map(|at| (at * at % 251) as u8));
        let pixels = Pixels::new(Values::U8(&values), [height, width, channels]).unwrap();
        let planes = thumbnail(&pixels, 510.0);
        for (x, y) in (0..width / BLOCK).flat_map(|x| (0..height / BLOCK).map(move |y| (x, y))) {
            let colours = (0..16).map(|at| opponent(pixels.rgb(4 * x + at % 4, 4 * y + at / 4)));
            for (channel, plane) in planes.iter().enumerate() {
                let mean = colours.clone().map(|colour| colour[channel]).sum::<f32>() / 16.0;
                proptest::prop_assert!((plane[(x, y)] - mean / 2.0).abs() < 1e-3);
            }
        }
    }
}
