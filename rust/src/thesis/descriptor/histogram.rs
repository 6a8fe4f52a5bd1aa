//! A window's dominant orientations: the peaks of a histogram of its gradients (section 3.1.3).
//!
//! Votes are whole numbers, so the histogram slides along a row without error: one column of
//! pixels leaves, and one enters.

use super::strip::Strip;
use crate::base::simd::*;
use crate::thesis::disc::{Disc, Place, rows};

const BINS: usize = 36;
/// A learned window is also described at every peak this high beside the highest.
const SECONDARY_PEAK: f32 = 0.8;
/// Votes for a gradient as large as the picture's range. The widest window's sum fits in 31 bits.
const VOTES_PER_UNIT: f32 = (1 << 20) as f32;

/// A window in one canonical orientation.
#[derive(Clone, Copy)]
pub struct Oriented {
    /// An index into the places that were asked for.
    pub place: u32,
    /// Turns from the x axis toward the y axis, from 0 to 1.
    pub orientation: f32,
}

/// Shares each gradient's length between the two of `bins` directions that are nearest (3.2):
/// the first bin, its share, and the share of the next.
#[inline(always)]
pub fn share<S: Simd>([x, y]: [F<S>; 2], bins: usize) -> (i32x16<S>, [F<S>; 2]) {
    let place = turns(x, y) * bins as f32 - 0.5;
    let (below, length) = (place.floor(), (x * x + y * y).sqrt());
    let upper = length * (place - below);
    (below.simd_lt(0.0).select(below + bins as f32, below).to_int(), [length - upper, upper])
}

/// `atan2(y, x)` in turns, from -0.5 to 0.5 (Abramowitz and Stegun, 4.4.49).
#[inline(always)]
fn turns<S: Simd>(x: F<S>, y: F<S>) -> F<S> {
    const TERMS: [f32; 9] = [
        0.002_866_226,
        -0.016_165_737,
        0.042_909_615,
        -0.075_289_64,
        0.106_562_64,
        -0.142_089,
        0.199_935_51,
        -0.333_331_45,
        1.0,
    ];
    let ratio = x.abs().min(y.abs()) / x.abs().max(y.abs()).max(f32::MIN_POSITIVE);
    let mut series = splat(x.token(), 0.0);
    for term in TERMS {
        series = series * (ratio * ratio) + term;
    }
    let octant = series * ratio * (1.0 / std::f32::consts::TAU);
    let quadrant = y.abs().simd_gt(x.abs()).select(-octant + 0.25, octant);
    x.simd_lt(0.0).select(-quadrant + 0.5, quadrant).copysign(y)
}

/// Where the parabola through three bins peaks, in bins from the middle one.
#[inline(always)]
pub fn parabola_peak([before, peak, after]: [f32; 3]) -> f32 {
    let curvature = (before - peak) + (after - peak);
    if curvature == 0.0 { 0.0 } else { 0.5 * (before - after) / curvature }
}

/// Each pixel's first bin, and its votes for that bin and the next in the halves of one word.
struct Votes {
    bins: Vec<u8>,
    pairs: Vec<u64>,
}

impl Votes {
    #[inline(always)]
    fn of<S: Simd>(simd: S, strip: &Strip) -> Self {
        let (stride, count) = (strip.signal.stride, strip.signal.stride * strip.signal.height);
        let mut votes = Self { bins: vec![0; count], pairs: vec![0; count] };
        for at in (stride..count - stride).step_by(LANES) {
            let (bins, [lower, upper]) = share(strip.gradients(simd, at), BINS);
            let lower = (lower * VOTES_PER_UNIT + 0.5).to_int::<i32x16<S>>().to_array();
            let upper = (upper * VOTES_PER_UNIT + 0.5).to_int::<i32x16<S>>().to_array();
            let (into_bins, into_pairs) =
                (&mut votes.bins[at..at + LANES], &mut votes.pairs[at..at + LANES]);
            for lane in 0..LANES {
                into_bins[lane] = bins[lane] as u8;
                into_pairs[lane] = lower[lane] as u64 | (upper[lane] as u64) << 32;
            }
        }
        votes
    }
}

/// The orientations of the windows at `places`, in their order: the dominant one, or with
/// `secondary` every strong peak. A flat window has none.
#[simd]
pub fn orient<S: Simd>(
    simd: S,
    strip: &Strip,
    disc: &Disc,
    places: &[Place],
    secondary: bool,
) -> Vec<Oriented> {
    let Votes { bins, pairs } = Votes::of(simd, strip);
    let (interior, stride) = (rows(&disc.interior), strip.signal.stride as i32);
    // One slot for every byte, so that a bin needs no check.
    let mut sums = [0u64; 256];
    let (mut found, mut last) = (Vec::with_capacity(places.len()), usize::MAX);
    for (place, &centre) in places.iter().enumerate() {
        let centre = strip.index(centre);
        let slides = centre - 1 == std::mem::replace(&mut last, centre);
        if !slides {
            sums[..BINS].fill(0);
        }
        for &(y, reach) in &interior {
            let first = (centre as i32 + y * stride - reach) as usize;
            let end = first + 2 * reach as usize;
            if slides {
                sums[bins[end] as usize] += pairs[end];
                sums[bins[first - 1] as usize] -= pairs[first - 1];
            } else {
                for at in first..=end {
                    sums[bins[at] as usize] += pairs[at];
                }
            }
        }
        push_peaks(simd, &sums, place as u32, secondary, &mut found);
    }
    found
}

#[inline(always)]
fn push_peaks<S: Simd>(
    simd: S,
    sums: &[u64; 256],
    place: u32,
    secondary: bool,
    found: &mut Vec<Oriented>,
) {
    let mut votes = [0i32; BINS.next_multiple_of(LANES)];
    for bin in 0..BINS {
        votes[bin] = sums[bin] as i32 + (sums[(bin + BINS - 1) % BINS] >> 32) as i32;
    }
    let highest = votes.iter().copied().fold(0, i32::max);
    let least = if secondary { (SECONDARY_PEAK * highest as f32).ceil() as i32 } else { highest };
    let mut strong = 0;
    for first in (0..BINS).step_by(LANES) {
        strong |= i32x16::from_slice(simd, &votes[first..first + LANES])
            .simd_ge(least.max(1))
            .to_bitmask()
            << first;
    }
    while strong != 0 {
        let bin = strong.trailing_zeros() as usize;
        strong = if secondary { strong & (strong - 1) } else { 0 };
        let [before, peak, after] =
            [votes[(bin + BINS - 1) % BINS], votes[bin], votes[(bin + 1) % BINS]];
        if !secondary || (peak > before && peak >= after) {
            let offset = parabola_peak([before as f32, peak as f32, after as f32]);
            found.push(Oriented { place, orientation: (bin as f32 + 0.5 + offset) / BINS as f32 });
        }
    }
}
