//! Robust summaries.

/// The upper median, or 0 of no values.
pub fn median(values: impl Iterator<Item = f32>) -> f32 {
    quantile(values, 0.5)
}

/// The value that this `share` of them, less than all, lie below; or 0 of no values.
pub fn quantile(values: impl Iterator<Item = f32>, share: f64) -> f32 {
    // This maps the bits of floats to whole numbers in the order of `f32::total_cmp`, and back.
    let ordered = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let mut keys: Vec<i32> = values.map(|value| ordered(value.to_bits() as i32)).collect();
    let rank = (keys.len() as f64 * share) as usize;
    if keys.is_empty() {
        0.0
    } else {
        f32::from_bits(ordered(*keys.select_nth_unstable(rank).1) as u32)
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_quantile_is_read_from_the_sorted_values(mut values in proptest::collection::vec(-9f32..9.0, 1..60), share in 0f64..1.0) {
        let got = quantile(values.iter().copied(), share);
        values.sort_by(f32::total_cmp);
        proptest::prop_assert_eq!(got, values[(values.len() as f64 * share) as usize]);
    }
}
