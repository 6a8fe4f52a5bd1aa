//! Resampling by any factor, for Parks's pyramid and sizes: each new pixel is the mean over its
//! own square, or over one old pixel's if that is larger.

use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::threads::Control;
use crate::image::Plane;

/// The old pixels under new pixel `index`: the first, and the share of each.
fn footprint(index: usize, shrink: f64, end: usize) -> (usize, Vec<f32>) {
    let (centre, half) = ((index as f64 + 0.5) * shrink, shrink.max(1.0) / 2.0);
    let low = (centre - half).clamp(0.0, end as f64 - 0.5);
    let high = (centre + half).clamp(low + 0.25, end as f64);
    let share = |i: usize| ((high.min(i as f64 + 1.0) - low.max(i as f64)) / (high - low)) as f32;
    (low as usize, (low as usize..high.ceil() as usize).map(share).collect())
}

/// Resamples the `N` channels that `pixel` gives for a picture of `from` pixels.
pub fn resample<const N: usize>(
    from: [usize; 2],
    pixel: impl Fn(usize, usize) -> [f32; N] + Sync,
    shrink: f64,
    [width, height]: [usize; 2],
    control: &Control,
) -> Result<[Plane; N]> {
    let columns: Vec<_> = (0..width).map(|x| footprint(x, shrink, from[0])).collect();
    let add = |sum: &mut [f32; N], value: [f32; N], share: f32| {
        (0..N).for_each(|c| sum[c] += share * value[c])
    };
    let row = |(y, mut into): (usize, [&mut [f32]; N])| {
        let (top, shares) = footprint(y, shrink, from[1]);
        let mut line = vec![[0.0; N]; from[0]];
        for (y, share) in (top..).zip(shares) {
            control.check()?;
            line.iter_mut().enumerate().for_each(|(x, sum)| add(sum, pixel(x, y), share));
        }
        for (x, (left, shares)) in columns.iter().enumerate() {
            let mut sum = [0.0; N];
            for (&value, &share) in line[*left..].iter().zip(shares) {
                add(&mut sum, value, share);
            }
            into.iter_mut().zip(sum).for_each(|(row, mean)| row[x] = mean);
        }
        Result::Ok(())
    };
    let mut planes = [(); N].map(|()| Plane::new(width, height));
    let mut rows = planes.each_mut().map(|plane| plane.values.chunks_exact_mut(plane.stride));
    let rows: Vec<_> = (0..height)
        .map(|_| rows.each_mut().map(|rows| rows.next().expect("a plane has all its rows")))
        .collect();
    rows.into_par_iter().enumerate().with_min_len(32).try_for_each(row)?;
    Ok(planes)
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_ramp_keeps_its_values_at_the_new_pixels_centres(shrink in 0.2f64..5.0, length in 20usize..60) {
        let count = (length as f64 / shrink).round() as usize;
        let [plane] = resample([length, 3], |x, _| [x as f32], shrink, [count, 1], &Control::default()).unwrap();
        for x in 0..count {
            let centre = ((x as f64 + 0.5) * shrink - 0.5) as f32;
            let at_border = centre < shrink as f32 || centre > (length - 1) as f32 - shrink as f32;
            let allowed = if at_border { shrink.max(1.0) as f32 / 2.0 } else { 0.1 };
            proptest::prop_assert!((plane[(x, 0)] - centre).abs() <= allowed);
        }
    }
}
