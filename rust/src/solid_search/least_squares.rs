//! Weighted least squares in six unknowns, summed sixteen equations at a time.

use crate::base::simd::*;

const N: usize = 6;
/// The right-hand side, and then the lower triangle of the matrix, row by row.
const SUMS: usize = N + N * (N + 1) / 2;

pub struct Sums<S: Simd>([F<S>; SUMS]);

/// The normal equations.
pub struct Normal {
    pub matrix: [[f32; N]; N],
    pub right: [f32; N],
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self([splat(simd, 0.0); SUMS])
    }

    /// The equations `terms . unknowns = value`.
    #[inline(always)]
    pub fn add(&mut self, terms: &[F<S>; N], value: F<S>, weight: F<S>) {
        let mut at = N;
        for row in 0..N {
            let weighted = terms[row] * weight;
            self.0[row] = weighted.mul_add(value, self.0[row]);
            for column in 0..=row {
                self.0[at] = weighted.mul_add(terms[column], self.0[at]);
                at += 1;
            }
        }
    }

    #[inline(always)]
    pub fn normal(&self) -> Normal {
        let (sums, mut at) = (totals(&self.0), N);
        let mut normal = Normal { matrix: [[0.0; N]; N], right: [0.0; N] };
        for row in 0..N {
            normal.right[row] = sums[row];
            for column in 0..=row {
                (normal.matrix[row][column], normal.matrix[column][row]) = (sums[at], sums[at]);
                at += 1;
            }
        }
        normal
    }
}

impl Normal {
    /// With each unknown drawn towards its `usual` value by a positive weight. The matrix is then
    /// positive definite, so elimination needs no pivots. `None` if a sum is not finite.
    #[inline(always)]
    pub fn solve(&self, ridge: &[f32; N], usual: &[f32; N]) -> Option<[f32; N]> {
        let (mut matrix, mut right) = (self.matrix, self.right);
        for at in 0..N {
            matrix[at][at] += ridge[at];
            right[at] += ridge[at] * usual[at];
        }
        for pivot in 0..N {
            let inverse = matrix[pivot][pivot].recip();
            for row in 0..N {
                if row != pivot {
                    let factor = matrix[row][pivot] * inverse;
                    for column in pivot + 1..N {
                        matrix[row][column] -= factor * matrix[pivot][column];
                    }
                    right[row] -= factor * right[pivot];
                }
            }
        }
        let mut sum = 0.0;
        for at in 0..N {
            right[at] /= matrix[at][at];
            sum += right[at];
        }
        sum.is_finite().then_some(right)
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_solution_is_that_of_the_library(values in proptest::collection::vec(-1f32..1.0, 7 * LANES)) {
        let (ridge, usual) = ([0.1; N], [0.5; N]);
        let got = vectorised!(simd => {
            let (mut sums, lanes) = (Sums::new(simd), |at: usize| load(simd, &values, at * LANES));
            sums.add(&std::array::from_fn(lanes), lanes(N), splat(simd, 2.0));
            sums.normal().solve(&ridge, &usual).unwrap()
        });
        let terms = nalgebra::SMatrix::<f32, LANES, N>::from_column_slice(&values[..N * LANES]);
        let value = nalgebra::SVector::<f32, LANES>::from_column_slice(&values[N * LANES..]);
        let matrix = terms.tr_mul(&terms) * 2.0 + nalgebra::Matrix6::identity() * 0.1;
        let expected = matrix.try_inverse().unwrap() * (terms.tr_mul(&value) * 2.0).add_scalar(0.05);
        proptest::prop_assert!((0..N).all(|at| (got[at] - expected[at]).abs() < 1e-3));
    }
}
