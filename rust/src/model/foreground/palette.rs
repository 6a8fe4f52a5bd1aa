//! The colours of a view, as a few clusters to which each cell belongs by degrees.
//!
//! The colour model of a region is then a histogram over the clusters. They adapt to the view, so
//! that cream on beige is told apart as well as red on green is.

use super::grid::{Colour, add, squared_distance};

const CLUSTERS: usize = 24;
const ROUNDS: usize = 3;
/// A colour's share of a cluster falls off over this many times the clusters' variance, plus the
/// variance of noise in square levels.
const SPREAD: f32 = 2.0;
const NOISE: f32 = 20.0;
/// Added to each share, so that a colour which one side lacks is strong evidence and no proof.
const RARE: f32 = 0.005;

/// One number for each cluster.
pub type Histogram = [f32; CLUSTERS];

/// The colour models of the object and of the background.
pub struct Models([Histogram; 2]);

pub struct Palette {
    /// By channel.
    centres: [Histogram; 3],
    /// The mean squared distance from a colour to its cluster.
    variance: f32,
}

impl Palette {
    /// Lloyd's k-means, started by halving the widest cluster again and again.
    pub fn of(colours: &[Colour]) -> Self {
        let with_spread = |colours: Vec<Colour>| {
            let centre = mean(&colours);
            let spread = |c: usize| colours.iter().map(|x| (x[c] - centre[c]).powi(2)).sum::<f32>();
            let widest = (0..3).map(|c| (spread(c), c)).max_by(|a, b| a.0.total_cmp(&b.0));
            (widest.unwrap_or_default(), centre, colours)
        };
        let mut groups = vec![with_spread(colours.to_vec())];
        while groups.len() < CLUSTERS {
            groups.sort_by(|a, b| a.0.0.total_cmp(&b.0.0));
            let ((_, channel), centre, widest) = groups.pop().expect("there is a group");
            let (low, high) = widest.iter().partition(|colour| colour[channel] <= centre[channel]);
            groups.extend([low, high].map(with_spread));
        }
        let centres = [0, 1, 2].map(|c| std::array::from_fn(|k| groups[k].1[c]));
        let mut palette = Self { centres, variance: 0.0 };
        for _ in 0..ROUNDS {
            let (mut sums, mut misfit) = ([([0.0; 3], 0.0); CLUSTERS], 0.0);
            for &colour in colours {
                let distances = palette.distances(colour);
                let least = distances.into_iter().fold(f32::INFINITY, f32::min);
                let (sum, count) =
                    &mut sums[distances.iter().position(|&d| d == least).unwrap_or(0)];
                (*sum, *count, misfit) = (add(*sum, colour), *count + 1.0, misfit + least);
            }
            for (k, (sum, count)) in sums.into_iter().enumerate().filter(|(_, all)| all.1 > 0.0) {
                (0..3).for_each(|c| palette.centres[c][k] = sum[c] / count);
            }
            palette.variance = misfit / colours.len() as f32;
        }
        palette
    }

    fn distances(&self, colour: Colour) -> Histogram {
        let [luma, red, yellow] = &self.centres;
        std::array::from_fn(|k| squared_distance([luma[k], red[k], yellow[k]], colour))
    }

    /// How far a colour belongs to each cluster. The shares add up to 1.
    pub fn shares(&self, colour: Colour) -> Histogram {
        let width = (SPREAD * self.variance + NOISE).recip();
        let near = self.distances(colour).map(|square| (1.0 + square * width).powi(-4));
        let norm = dot(&near, &[1.0; CLUSTERS]).recip();
        near.map(|share| share * norm)
    }
}

impl Models {
    /// From cells, and the weight with which each speaks for the object and for the background.
    pub fn new(cells: impl Iterator<Item = (Histogram, [f32; 2])>) -> Self {
        let mut sums = [[0.0; CLUSTERS]; 2];
        for (shares, weights) in cells {
            for (sums, weight) in sums.iter_mut().zip(weights) {
                (0..CLUSTERS).for_each(|k| sums[k] += weight * shares[k]);
            }
        }
        Self(sums.map(|sums| {
            let total = sums.iter().sum::<f32>() + f32::MIN_POSITIVE;
            sums.map(|sum| (sum / total + RARE).ln())
        }))
    }

    /// The log odds that a cell's colour gives for the object.
    pub fn evidence(&self, shares: &Histogram) -> f32 {
        dot(shares, &std::array::from_fn(|k| self.0[0][k] - self.0[1][k]))
    }
}

fn mean(colours: &[Colour]) -> Colour {
    colours.iter().copied().fold([0.0; 3], add).map(|sum| sum / colours.len().max(1) as f32)
}

/// Summed in eight lanes, so that the compiler may use vectors.
fn dot(first: &Histogram, second: &Histogram) -> f32 {
    let lane = |lane: usize| (lane..CLUSTERS).step_by(8).map(|k| first[k] * second[k]).sum::<f32>();
    std::array::from_fn::<f32, 8, _>(lane).iter().sum()
}
