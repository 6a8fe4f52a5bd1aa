//! Which views lie near a view: of its own object by viewpoint, and of others by appearance.

use fearless_simd::i8x64;

use super::{Gallery, Signature};
use crate::base::simd::*;
use crate::geometry::{Transform, angle_between, distance};

/// Views further apart than this many degrees have too little in common to stand in for each other.
const MAX_GAP: f32 = 61.0;
/// Views whose signatures are further apart are never mistaken for each other.
const UNLIKE: i32 = 1200;
/// Those this far apart are not even twins with a large marking. Both limits are squared.
const NO_TWIN: i32 = 16_000;
/// The bytes of a signature that a grey picture can show.
static LUMA_ONLY: Signature = {
    let mut bits = [0; _];
    bits.split_at_mut(36).0.copy_from_slice(&[-1; 36]);
    bits
};

impl Gallery {
    /// The rows of the same object that are the same variant, this one among them.
    pub fn series(&self, row: u32) -> impl Iterator<Item = u32> {
        let here = self.view(row);
        let rows = self.object(here.object).rows.iter().copied();
        rows.filter(move |&other| self.view(other).variant == here.variant)
    }

    /// The [`Self::neighbours`] that are near enough to stand in for a view.
    pub fn around(&self, row: u32) -> [[Option<(u32, f32)>; 2]; 2] {
        self.neighbours(row, MAX_GAP)
    }

    /// For azimuth and for elevation, the nearest view of the same series on either side, if it is
    /// within `widest` degrees, and the degrees to it. An unknown elevation counts as 0.
    pub fn neighbours(&self, row: u32, widest: f32) -> [[Option<(u32, f32)>; 2]; 2] {
        let viewpoint = |row: u32| match self.view(row).viewpoint {
            [azimuth, elevation] if elevation.is_nan() && !azimuth.is_nan() => [azimuth, 0.0],
            given => given,
        };
        let here = viewpoint(row);
        let mut nearest = [[None; 2]; 2];
        let mut costs = [[widest; 2]; 2];
        for other in self.series(row) {
            let gaps = [0, 1].map(|axis| angle_between(here[axis], viewpoint(other)[axis]));
            for axis in 0..2 {
                let (gap, aside) = (gaps[axis], gaps[1 - axis].abs().max(0.0));
                let (side, cost) = (usize::from(gap > 0.0), gap.abs() + 2.0 * aside);
                if gap.abs() > aside && cost < costs[axis][side] {
                    (nearest[axis][side], costs[axis][side]) = (Some((other, gap)), cost);
                }
            }
        }
        nearest
    }

    /// The `count` other views of the same series that look most like this one.
    pub fn most_similar(&self, row: u32, count: usize) -> Vec<u32> {
        let signature = &self.signatures[row as usize];
        let others = self.series(row).filter(|&other| other != row);
        let mut others: Vec<_> = others
            .map(|other| (vectorised!(simd => squared_distance(simd, signature, &self.signatures[other as usize], true)), other))
            .collect();
        others.sort_unstable();
        others.iter().take(count).map(|&(_, other)| other).collect()
    }

    /// The views of the same series to try in place of this one.
    pub fn siblings(&self, row: u32) -> Vec<u32> {
        if self.view(row).viewpoint.iter().all(|angle| angle.is_nan()) {
            return self.most_similar(row, 4);
        }
        self.around(row).into_iter().flatten().flatten().map(|(other, _)| other).collect()
    }

    /// For the `count` other objects that can look most like this view, the view that does.
    pub fn rivals(&self, row: u32, count: usize, in_colour: bool) -> Vec<u32> {
        let (own, signature) = (self.view(row).object as usize, &self.signatures[row as usize]);
        let mut nearest: Vec<(i32, u32)> = Vec::new();
        vectorised!(simd => {
            // No view of an object is nearer than the range of its signatures.
            let (mut objects, wanted) = (Vec::new(), i8x64::load_array_ref(simd, signature));
            for (object, [least, most]) in self.ranges.iter().enumerate() {
                let within = wanted.max(i8x64::load_array_ref(simd, least)).min(i8x64::load_array_ref(simd, most));
                let bound = squared_distance(simd, signature, within.as_array(), in_colour);
                if bound < NO_TWIN && object != own {
                    objects.push((bound, object));
                }
            }
            objects.sort_unstable();
            for (bound, object) in objects {
                if nearest.len() == count && nearest.last().is_none_or(|&(unlike, _)| bound > unlike) {
                    break;
                }
                let mut best = (NO_TWIN, 0);
                for &other in &self.objects[object].rows {
                    best = best.min((squared_distance(simd, signature, &self.signatures[other as usize], in_colour), other));
                }
                nearest.insert(nearest.partition_point(|&known| known < best), best);
                nearest.truncate(count);
            }
        });
        nearest
            .iter()
            .filter(|&&(unlike, _)| unlike < NO_TWIN)
            .filter_map(|&(unlike, other)| {
                // A large marking can make another side of a twin seem nearer than its own.
                let rows = self.series(other);
                let twin = [other].into_iter().chain(rows).find(|&twin| self.are_twins(row, twin));
                twin.or((unlike < UNLIKE).then_some(other))
            })
            .collect()
    }

    /// All the views of other objects that have this one's box, and look nearly like it.
    pub fn twins(&self, row: u32, in_colour: bool) -> Vec<u32> {
        let (object, signature) = (self.view(row).object, &self.signatures[row as usize]);
        let mut twins = Vec::new();
        vectorised!(simd => for (other, candidate) in (0..).zip(&self.signatures) {
            if squared_distance(simd, signature, candidate, in_colour) < NO_TWIN && self.view(other).object != object && self.twin_frame(row, other).is_some() {
                twins.push(other);
            }
        });
        twins
    }

    /// From the units of `other` to those of `row`, if they may be twins. Crops of one size count too,
    /// because the estimate of their foreground may have cut each to another box.
    pub fn twin_frame(&self, row: u32, other: u32) -> Option<Transform> {
        let [here, there] = [row, other].map(|row| self.view(row));
        if self.are_twins(row, other) {
            return Some(Transform::scale_then_shift(1.0, [0.0; 2]));
        }
        (here.look.shape.size == there.look.shape.size && !there.has_azimuth())
            .then(|| self.same_stage(row, other))
    }

    /// Whether two views have one viewpoint and one box, as objects do that differ only in print.
    pub fn are_twins(&self, row: u32, other: u32) -> bool {
        const SAME_UNITS: f32 = 1.0;
        const SAME_DEGREES: f32 = 2.0;
        let [here, there] = [row, other].map(|row| self.view(row));
        let apart = |axis: usize| angle_between(here.viewpoint[axis], there.viewpoint[axis]).abs();
        !(apart(0) > SAME_DEGREES || apart(1) > SAME_DEGREES)
            && distance(here.look.shape.extent(), there.look.shape.extent()) < SAME_UNITS
    }

    /// From the units of `other` to those of `row`, taking both for shots of one turntable: through
    /// their pictures if these are equally large, and else through their boxes.
    pub fn same_stage(&self, row: u32, other: u32) -> Transform {
        let [here, there] = [row, other].map(|row| &self.view(row).look.shape);
        if here.size == there.size {
            here.view_from_units().inverse() * there.view_from_units()
        } else {
            self.units_from_other(row, other)
        }
    }

    /// A guess at how the units of one view lie in another's: upright, centred, and between equal
    /// in height, as on a turntable, and equal in area.
    pub fn units_from_other(&self, row: u32, other: u32) -> Transform {
        let [here, there] = [row, other].map(|row| self.view(row).look.shape.extent()[1]);
        Transform::scale_then_shift((here / there).powf(0.7), [0.0; 2])
    }
}

#[inline(always)]
fn squared_distance<S: Simd>(simd: S, a: &Signature, b: &Signature, in_colour: bool) -> i32 {
    let read = if in_colour { &[-1; _] } else { &LUMA_ONLY };
    let read = i8x64::load_array_ref(simd, read);
    let (a, b) = (
        (i8x64::load_array_ref(simd, a) & read).widen(),
        (i8x64::load_array_ref(simd, b) & read).widen(),
    );
    let (low, high) = (a.0 - b.0, a.1 - b.1);
    (low.pairwise_dot_product(low) + high.pairwise_dot_product(high)).reduce_sum()
}
