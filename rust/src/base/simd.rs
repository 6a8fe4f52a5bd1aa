//! Vector instructions, chosen at run time.
//!
//! Kernels are written once over sixteen lanes, which `fearless_simd` maps to one AVX-512
//! register, two of AVX2, or four of SSE or NEON. A kernel is marked `#[simd]` and entered through
//! `vectorised!`; its helpers are `#[inline(always)]`, and use loops in place of closures, which
//! the compiler may leave outside the kernel's instruction set.

pub use fearless_simd::{Level, f32x16, i16x32, i32x16, mask32x16, prelude::*};
pub use fearless_simd_macros::simd;

use super::lazy::Lazy;

const CAP: &str = "COHERENCY_SIMD";

pub const LANES: usize = 16;
/// Sixteen floats.
pub type F<S> = f32x16<S>;

/// Runs `$body` with `$simd` bound to the best instruction set.
macro_rules! vectorised {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!($crate::base::simd::level().0, $simd => $body)
    };
}

/// The best instruction set that the processor has and `COHERENCY_SIMD` allows, and its name.
pub fn level() -> (Level, &'static str) {
    static LEVEL: Lazy<(Level, &str)> = Lazy::new(|| {
        let cap = std::env::var(CAP).unwrap_or_default();
        let levels = available();
        let capped = levels.iter().find(|(_, name)| *name == cap);
        *capped.unwrap_or(&levels[0])
    });
    *LEVEL
}

/// A cap that names no instruction set would be ignored, and mislead whoever tests with it.
pub fn check_cap() -> Result<(), String> {
    const KNOWN: [&str; 7] = ["", "avx512", "avx2", "sse4.2", "sse2", "neon", "portable"];
    let cap = std::env::var(CAP).unwrap_or_default();
    if KNOWN.contains(&cap.as_str()) {
        Ok(())
    } else {
        Err(format!("{CAP} must be avx512, avx2, sse4.2 or sse2, not {cap:?}"))
    }
}

/// The instruction sets of this processor, best first.
pub fn available() -> Vec<(Level, &'static str)> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let named = [
        best.as_avx512().map(|s| (s.level(), "avx512")),
        best.as_avx2().map(|s| (s.level(), "avx2")),
        best.as_sse4_2().map(|s| (s.level(), "sse4.2")),
        best.as_sse2().map(|s| (s.level(), "sse2")),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let named = [cfg!(target_arch = "aarch64").then_some((best, "neon"))];
    named.into_iter().flatten().chain([(best, "portable")]).collect()
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> F<S> {
    F::splat(simd, value)
}

/// 0, 1, ... 15.
#[inline(always)]
pub fn ramp<S: Simd>(simd: S) -> F<S> {
    F::from_fn(simd, |lane| lane as f32)
}

/// As [`ramp`], in whole numbers.
#[inline(always)]
pub fn lane_numbers<S: Simd>(simd: S) -> i32x16<S> {
    i32x16::from_fn(simd, |lane| lane as i32)
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> F<S> {
    F::from_slice(simd, &values[at..at + LANES])
}

#[inline(always)]
pub fn store<S: Simd>(vector: F<S>, values: &mut [f32], at: usize) {
    vector.store_slice(&mut values[at..at + LANES]);
}

/// Loads sixteen small integers as floats.
#[inline(always)]
pub fn widen<S: Simd, T: Copy + Into<i32>>(simd: S, values: &[T]) -> F<S> {
    let values = &values[..LANES];
    let mut wide = [0; LANES];
    for lane in 0..LANES {
        wide[lane] = values[lane].into();
    }
    i32x16::load_array(simd, wide).to_float()
}

/// Loads two arrays of whole numbers that count in `steps` per unit.
#[inline(always)]
pub fn widen_pair<S: Simd, T: Copy + Into<i32>>(
    simd: S,
    [first, second]: &[[T; LANES]; 2],
    steps: f32,
) -> [F<S>; 2] {
    [widen(simd, first) * steps.recip(), widen(simd, second) * steps.recip()]
}

/// The sum of each two neighbouring lanes: those of `a`, and then those of `b`.
#[inline(always)]
pub fn pair_sums<S: Simd>(a: F<S>, b: F<S>) -> F<S> {
    let (even, odd) = a.deinterleave(b);
    even + odd
}

/// The sum of each vector's lanes, for far less than it costs to sum them one by one.
#[inline(always)]
pub fn totals<S: Simd, const N: usize>(vectors: &[F<S>; N]) -> [f32; N] {
    let (mut sums, mut totals) = (*vectors, [0.0; N]);
    for round in 0..4 {
        let count = N.div_ceil(1 << round);
        for i in 0..count.div_ceil(2) {
            sums[i] = pair_sums(sums[2 * i], sums[(2 * i + 1).min(count - 1)]);
        }
    }
    for (totals, sums) in totals.chunks_mut(LANES).zip(sums) {
        totals.copy_from_slice(&sums.as_slice()[..totals.len()]);
    }
    totals
}

/// Exchanges the vectors' places with their lanes.
#[inline(always)]
pub fn transposed<S: Simd>(rows: [F<S>; LANES]) -> [F<S>; LANES] {
    riffled(riffled(riffled(riffled(rows))))
}

#[inline(always)]
fn riffled<S: Simd>(rows: [F<S>; LANES]) -> [F<S>; LANES] {
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = rows;
    let ((a, i), (b, j), (c, k), (d, l)) =
        (a.interleave(i), b.interleave(j), c.interleave(k), d.interleave(l));
    let ((e, m), (f, n), (g, o), (h, p)) =
        (e.interleave(m), f.interleave(n), g.interleave(o), h.interleave(p));
    [a, i, b, j, c, k, d, l, e, m, f, n, g, o, h, p]
}

/// 1 where the mask is set, and 0 elsewhere.
#[inline(always)]
pub fn ones<S: Simd>(mask: mask32x16<S>) -> F<S> {
    let simd = mask.token();
    mask.select(splat(simd, 1.0), splat(simd, 0.0))
}

/// The lanes where the mask is set.
#[inline(always)]
pub fn lanes_of<S: Simd>(mask: mask32x16<S>) -> impl Iterator<Item = usize> {
    set_bits(mask.to_bitmask())
}

/// The places of the bits that are set, from the lowest.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    (0..bits.count_ones()).map(move |_| {
        let place = bits.trailing_zeros() as usize;
        bits &= bits - 1;
        place
    })
}

/// `1 / (1 + square / width²)`: how well a residual agrees, given its square.
#[inline(always)]
pub fn agreement<S: Simd>(square: F<S>, width: f32) -> F<S> {
    splat(square.token(), width * width) / (square + width * width)
}

/// Asks for memory that is about to be read.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of_val(values)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: SSE is part of x86-64, and the address lies inside `values`.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(values.as_ptr().cast::<i8>().add(offset)) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = values;
}

/// The two words that start at each `index` of the values, with one load for each pair. Plain loads
/// are three times as fast as gather instructions where microcode guards those against Downfall.
///
/// # Safety
/// Both words must lie inside `values`.
#[inline(always)]
pub unsafe fn gather_pairs<S: Simd, T: bytemuck::Pod>(
    simd: S,
    values: &[T],
    index: &i32x16<S>,
) -> (i32x16<S>, i32x16<S>) {
    // Reading the indices from memory is cheaper than extracting each from its register.
    let index = std::hint::black_box(index.as_array());
    let mut pairs = [[0u64; LANES / 2]; 2];
    for lane in 0..LANES {
        // SAFETY: the caller vouches for the indices.
        pairs[lane / 8][lane % 8] = unsafe {
            values.as_ptr().add(index[lane] as u32 as usize).cast::<u64>().read_unaligned()
        };
    }
    let [low, high] = [
        fearless_simd::u64x8::load_array(simd, pairs[0]),
        fearless_simd::u64x8::load_array(simd, pairs[1]),
    ];
    low.bitcast::<i32x16<S>>().deinterleave(high.bitcast::<i32x16<S>>())
}

#[test]
fn totals_are_the_sums_of_the_lanes() {
    fn check<const N: usize>(level: Level) {
        let value = |vector: usize, lane: usize| ((vector * 31 + lane * lane) % 17) as f32;
        let got = fearless_simd::dispatch!(level, simd => {
            totals::<_, N>(&std::array::from_fn(|vector| F::from_fn(simd, |lane| value(vector, lane))))
        });
        assert_eq!(
            got,
            std::array::from_fn(|vector| (0..LANES).map(|lane| value(vector, lane)).sum::<f32>())
        );
    }
    for (level, _) in available() {
        for check in [check::<1>, check::<7>, check::<16>, check::<25>, check::<33>] {
            check(level);
        }
    }
}
