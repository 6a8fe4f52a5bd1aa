//! A filter that holds still values still, and lets moving ones through without lag.
//!
//! The estimate starts as the mean of all the recent measurements, and is held against the means of
//! ever fewer. Where it lies `d` from the mean of the last `n`, and that is more than the noise
//! `r = k sigma / sqrt(n)` explains, only the share `(r / d)²` of the difference stays. This is Lepski's
//! choice of a window, with a garrote in place of its hard threshold so that the estimate never jumps.
//! The lag is at most `k sigma`, and falls to nothing as the speed rises.

use std::collections::VecDeque;

use nalgebra::SVector;

use crate::base::statistics::quantile;

/// How many of the latest measurements each mean takes, the most first.
const WINDOWS: [usize; 6] = [96, 32, 12, 5, 2, 1];
/// `k` above.
const DEVIATIONS: f32 = 3.0;
/// The noise is measured on so many second differences.
const NOISE_SAMPLES: usize = 24;
/// Above the median, since a solid's errors come in jumps.
const NOISE_QUANTILE: f64 = 0.8;
const MIN_SAMPLES: usize = 3;
/// A compressed video repeats its errors, so the noise is also measured over so many frames.
const SLOW: usize = 6;
/// The share of the bound on that slow noise which is always assumed.
const MIN_SLOW: f32 = 0.4;

/// Of the `N` values, the first `D` decide. The others are averaged in the same way, so all stay in step.
#[derive(Clone, Default)]
pub struct Steady<const N: usize, const D: usize = N> {
    /// The latest first.
    history: VecDeque<SVector<f32, N>>,
}

impl<const N: usize, const D: usize> Steady<N, D> {
    pub fn last(&self) -> Option<[f32; N]> {
        self.history.front().map(|&values| values.into())
    }

    /// The estimate after one more measurement. A hand's motion must not pass for noise, so `bounds` are
    /// the most RMS noise that is believed: of errors that last for some frames, and of any.
    pub fn filter(&mut self, measured: [f32; N], bounds: [f32; 2]) -> [f32; N] {
        let (measured, history) = (SVector::from(measured), &mut self.history);
        history.truncate(WINDOWS[0] - 1);
        history.push_front(measured);
        let rms = |values: SVector<f32, N>| values.fixed_rows::<D>(0).norm() / (D as f32).sqrt();
        let deviation = |step: usize| {
            let bend = |at: usize| {
                (history[at] - history[at - step]) - (history[at - step] - history[at - 2 * step])
            };
            let bends =
                (2 * step..history.len().min(2 * step + NOISE_SAMPLES)).map(|at| rms(bend(at)));
            if bends.len() < MIN_SAMPLES {
                0.0
            } else {
                quantile(bends, NOISE_QUANTILE) / 6f32.sqrt()
            }
        };
        let slow = deviation(SLOW).max(MIN_SLOW * bounds[0]).min(bounds[0]);
        let noise = deviation(1).min(bounds[1]).max(slow);
        // Sums are taken about the latest measurement, where single precision loses nothing.
        let mut sum = SVector::<f32, N>::zeros();
        let sums = Vec::from_iter(history.iter().map(|earlier| {
            sum += earlier - measured;
            sum
        }));
        let mean = |count: usize| sums[count - 1] / count as f32;
        let mut estimate = mean(history.len());
        for count in WINDOWS.into_iter().filter(|&count| count < history.len()) {
            let (recent, explained) = (mean(count), DEVIATIONS * noise / (count as f32).sqrt());
            let apart = rms(estimate - recent);
            if apart > explained {
                estimate = recent + (estimate - recent) * (explained / apart).powi(2);
            }
        }
        (measured + estimate).into()
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn still_values_steady_and_moving_ones_do_not_lag(
        noise in proptest::collection::vec([-0.1f32..0.1, -0.1f32..0.1], 160), speed in 0f32..5.0,
    ) {
        let (mut steady, mut squares) = (Steady::<2>::default(), [0.0; 2]);
        for (frame, &[x, y]) in noise.iter().enumerate() {
            let truth = 500.0 + speed * frame.saturating_sub(120) as f32;
            let [got, _] = steady.filter([truth + x, y], [0.0, 0.1]);
            if (40..120).contains(&frame) {
                squares = [squares[0] + (got - truth).powi(2), squares[1] + x * x];
            }
            // The lag is at most 2 r² over the distance from the mean of the last two.
            let allowed = if speed > 2.0 && frame > 120 { 0.18 / (speed / 2.0 - 0.15) } else { 0.43 };
            proptest::prop_assert!((got - truth - x).abs() < allowed);
        }
        proptest::prop_assert!(squares[0] < squares[1] / 6.0);
    }
}
