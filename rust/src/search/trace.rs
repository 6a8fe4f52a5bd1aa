//! Recording what each stage of a search kept, for `explain` and for fitting the classifiers.

#![expect(clippy::disallowed_types, reason = "no forked child sees the lock of one search")]

use std::sync::{Mutex, PoisonError};

use super::{Hypothesis, Stage};
use crate::base::memory;
use crate::model::Gallery;

/// The view's row; the centre, angle and length of its box in the scene; the stage's log odds; the
/// votes; and the Jacobian there, per pixel of the view as it was given.
const COLUMNS: [&str; 11] =
    ["view", "x", "y", "angle", "size", "score", "votes", "xx", "xy", "yx", "yy"];

pub struct Trace<'a> {
    gallery: &'a Gallery,
    stages: Option<Mutex<Vec<Stage>>>,
}

impl<'a> Trace<'a> {
    pub fn new(gallery: &'a Gallery, wanted: bool) -> Self {
        Self { gallery, stages: wanted.then(Mutex::default) }
    }

    pub fn is_on(&self) -> bool {
        self.stages.is_some()
    }

    pub fn table(&self, name: &'static str, columns: Vec<String>, values: Vec<f32>) {
        if let Some(stages) = &self.stages {
            let mut stages = stages.lock().unwrap_or_else(PoisonError::into_inner);
            // A stage that runs again adds to its table.
            match stages.iter_mut().find(|stage| stage.name == name) {
                Some(stage) => memory::extend(&mut stage.values, values),
                None => stages.push(Stage { name, columns, values }),
            }
        }
    }

    pub fn list<'r>(
        &self,
        name: &'static str,
        hypotheses: impl IntoIterator<Item = &'r Hypothesis>,
    ) {
        self.record::<0>(name, hypotheses.into_iter().map(|hypothesis| (hypothesis, [])), Vec::new);
    }

    /// A row for each hypothesis, followed by its features, which `names` names.
    pub fn record<'r, const N: usize>(
        &self,
        name: &'static str,
        rows: impl Iterator<Item = (&'r Hypothesis, [&'r [f32]; N])>,
        names: impl FnOnce() -> Vec<String>,
    ) {
        if !self.is_on() {
            return;
        }
        let mut values = Vec::new();
        for (Hypothesis { view, pose, score, votes, .. }, features) in rows {
            let (shape, [x, y]) = (&self.gallery.view(*view).look.shape, pose.centre());
            let m = pose.linear() / shape.unit;
            let row = [
                *view as f32,
                x,
                y,
                pose.angle(),
                pose.scale() * shape.length(),
                *score,
                *votes as f32,
                m.m11,
                m.m12,
                m.m21,
                m.m22,
            ];
            if row.iter().all(|value| value.is_finite()) {
                memory::extend(
                    &mut values,
                    row.iter().chain(features.into_iter().flatten()).copied(),
                );
            }
        }
        self.table(name, [named(&COLUMNS), names()].concat(), values);
    }

    pub fn finish(self) -> Vec<Stage> {
        self.stages.map_or_else(Vec::new, |stages| {
            stages.into_inner().unwrap_or_else(PoisonError::into_inner)
        })
    }
}

pub fn named(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}
