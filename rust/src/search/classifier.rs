//! Weighing the features of a hypothesis into the log odds that it is right.
//!
//! A classifier is a logistic model with one hidden layer: `log odds = v . max(0, W x + b) + c`.
//! `training/` fits them. They know nothing of any one object, and never change with a user's model.

use serde::{Deserialize, Serialize};

use crate::base::simd::*;

#[derive(Clone, Serialize, Deserialize)]
pub struct Classifier {
    /// The names of the features, in the order of each unit's weights.
    inputs: Vec<String>,
    layers: Vec<Units>,
    bias: f32,
}

/// Sixteen hidden units.
#[derive(Clone, Serialize, Deserialize)]
struct Units {
    weights: Vec<[f32; LANES]>,
    bias: [f32; LANES],
    output: [f32; LANES],
}

/// One for each stage that scores, in their order.
#[derive(Clone, Serialize, Deserialize)]
pub struct Classifiers {
    pub glanced: Classifier,
    pub probed: Classifier,
    pub aligned: Classifier,
    pub compared: Classifier,
    pub verified: Classifier,
    pub looked: Classifier,
}

impl Default for Classifiers {
    fn default() -> Self {
        serde_json::from_str(include_str!("../../data/classifiers.json"))
            .expect("the classifiers are compiled in")
    }
}

impl Classifier {
    /// Puts the weights in the order of the features that a stage computes. A feature that it was not
    /// fitted to gets no weight, which lets `training/` gather a new one with the old classifiers.
    pub fn arrange(&mut self, features: Vec<String>) -> Result<(), String> {
        if let Some(unknown) = self.inputs.iter().find(|name| !features.contains(name)) {
            return Err(format!(
                "a classifier reads {unknown:?}, which its stage does not compute"
            ));
        }
        debug_assert!(
            features.iter().enumerate().all(|(at, name)| !features[..at].contains(name)),
            "features share a name"
        );
        for units in &mut self.layers {
            let weights = |name: &String| {
                units.weights.get(self.inputs.iter().position(|input| input == name)?).copied()
            };
            units.weights = features.iter().map(|name| weights(name).unwrap_or_default()).collect();
        }
        self.inputs = features;
        Ok(())
    }

    /// Reads as many of the features as it has inputs. Very low if any feature is not a number.
    #[inline(always)]
    pub fn log_odds<S: Simd>(&self, simd: S, features: &[f32]) -> f32 {
        let mut total = splat(simd, 0.0);
        for units in &self.layers {
            // Two sums, so that each addition need not wait for the one before.
            let (mut sum, mut other) = (F::load_array(simd, units.bias), splat(simd, 0.0));
            for (weights, &feature) in units.weights.iter().zip(features) {
                (sum, other) = (other, F::load_array_ref(simd, weights).mul_add(feature, sum));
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

/// The inverse of [`probability`], below [`SURE`].
pub fn log_odds(probability: f32) -> f32 {
    (probability / (1.0 - probability)).ln()
}

pub fn probability(log_odds: f32) -> f32 {
    let log_odds =
        if log_odds > SURE { SURE + 2.0 * ((log_odds - SURE) / 2.0).ln_1p() } else { log_odds };
    1.0 / (1.0 + (-log_odds).exp())
}
