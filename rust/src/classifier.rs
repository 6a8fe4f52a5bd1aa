//! Weighing several measures of a hypothesis into the log odds that it is right.
//!
//! A judge is a logistic model with one small hidden layer. `scripts/fit_judges.py` fits them to
//! generated scenes and photographs. They know nothing of any one object, and never change with a
//! user's model.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::base::simd::*;

#[derive(Deserialize)]
pub struct Classifier {
    /// The names of the measures, to notice weights that were fitted to others.
    pub inputs: Vec<String>,
    layers: Vec<Units>,
    bias: f32,
}

/// Sixteen hidden units.
#[derive(Deserialize)]
struct Units {
    weights: Vec<[f32; LANES]>,
    bias: [f32; LANES],
    output: [f32; LANES],
}

#[derive(Deserialize)]
pub struct Classifiers {
    pub glanced: Classifier,
    pub probed: Classifier,
    pub aligned: Classifier,
    pub compared: Classifier,
    pub verified: Classifier,
}

pub static CLASSIFIERS: LazyLock<Classifiers> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../data/classifiers.json"))
        .expect("the judges are compiled in")
});

impl Classifier {
    /// Reads as many of the measures as it has inputs. Very low if any measure is not a number.
    #[inline(always)]
    pub fn log_odds<S: Simd>(&self, simd: S, measures: &[f32]) -> f32 {
        let mut total = splat(simd, 0.0);
        for units in &self.layers {
            // Two sums, so that each addition need not wait for the one before.
            let (mut sum, mut other) = (F::load_array(simd, units.bias), splat(simd, 0.0));
            for (weights, &measure) in units.weights.iter().zip(measures) {
                (sum, other) = (other, F::load_array_ref(simd, weights).mul_add(measure, sum));
            }
            let sum = sum + other;
            total = sum
                .simd_lt(0.0)
                .select(splat(simd, 0.0), sum)
                .mul_add(F::load_array(simd, units.output), total);
        }
        (total.reduce_sum() + self.bias).max(-100.0)
    }
}

/// Log odds beyond this are compressed, so that clear instances still differ in score.
const SURE: f32 = 8.0;

pub fn probability(log_odds: f32) -> f32 {
    let log_odds =
        if log_odds > SURE { SURE + 2.0 * ((log_odds - SURE) / 2.0).ln_1p() } else { log_odds };
    1.0 / (1.0 + (-log_odds).exp())
}

/// Declares a plain struct of named `f32` measures, which a judge and a trace read as a row.
#[macro_export]
macro_rules! features {
    ($(#[$about:meta])* $name:ident { $($(#[$meaning:meta])* $field:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub struct $name { $($(#[$meaning])* pub $field: f32,)* }

        impl $name {
            pub const NAMES: &[&str] = &[$(stringify!($field)),*];

            #[inline(always)]
            #[allow(dead_code, reason = "some tables are only read by name")]
            pub fn row(&self) -> &[f32] {
                bytemuck::cast_slice(std::slice::from_ref(self))
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::{edges::Outlined, features::Comparison};
    use crate::windows::probes::Probed;

    #[test]
    fn the_judges_were_fitted_to_these_measures() {
        let named = |judge: &Classifier| {
            judge
                .inputs
                .iter()
                .map(|name| name.split_once('_').map_or(String::new(), |(_, rest)| rest.into()))
                .collect::<Vec<_>>()
        };
        assert_eq!(CLASSIFIERS.glanced.inputs, Probed::NAMES[..CLASSIFIERS.glanced.inputs.len()]);
        assert_eq!(CLASSIFIERS.probed.inputs[..Probed::NAMES.len()], *Probed::NAMES);
        assert_eq!(
            CLASSIFIERS.aligned.inputs[1..],
            [&Probed::NAMES[1..], Outlined::NAMES].concat()
        );
        for (judge, resolutions) in [(&CLASSIFIERS.compared, 2), (&CLASSIFIERS.verified, 3)] {
            assert_eq!(
                named(judge),
                vec![Comparison::names().collect::<Vec<_>>(); resolutions].concat()
            );
        }
    }
}
