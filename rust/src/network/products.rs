//! The one step of a layer that differs between instruction sets: products of bytes, summed in fours.

use fearless_simd::u16x32;

use crate::base::simd::*;

/// No weight is larger, so the sum of two products with bytes fits in 16 bits.
pub const MAX_WEIGHT: u8 = 63;

/// Adds to each lane of `sums` the products of the four unsigned bytes of `quad` with the lane's
/// four signed `weights`. The result is the same on every processor.
#[inline(always)]
pub fn add_products<S: Simd>(simd: S, sums: i32x16<S>, quad: i32, weights: i32x16<S>) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    {
        use bytemuck::cast;
        let (before, weights) = (sums.to_array(), weights.to_array());
        if let Some(avx512) = simd.level().as_avx512() {
            return i32x16::load_array(
                simd,
                cast(x86::wide(avx512, cast(before), quad, cast(weights))),
            );
        }
        if let Some(avx2) = simd.level().as_avx2() {
            return i32x16::load_array(
                simd,
                cast(x86::halves(avx2, cast(before), quad, cast(weights))),
            );
        }
    }
    let (bytes, weights) =
        (i32x16::splat(simd, quad).bitcast::<u16x32<S>>(), weights.bitcast::<i16x32<S>>());
    let even = (bytes & 255).bitcast::<i16x32<S>>().pairwise_dot_product((weights << 8) >> 8);
    sums + even + (bytes >> 8).bitcast::<i16x32<S>>().pairwise_dot_product(weights >> 8)
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn wide(_simd: Avx512, sums: __m512i, quad: i32, weights: __m512i) -> __m512i {
            _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(quad), weights)
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn halves(
            _simd: Avx2,
            sums: [__m256i; 2],
            quad: i32,
            weights: [__m256i; 2],
        ) -> [__m256i; 2] {
            let (bytes, ones, mut sums) = (_mm256_set1_epi32(quad), _mm256_set1_epi16(1), sums);
            for half in 0..2 {
                let pairs = _mm256_maddubs_epi16(bytes, weights[half]);
                sums[half] = _mm256_add_epi32(sums[half], _mm256_madd_epi16(pairs, ones));
            }
            sums
        }
    );
}
