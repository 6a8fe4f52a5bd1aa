//! The few tones that stand for a solid's colours.

use super::aspect::Aspect;

pub const MAX_TONES: usize = 6;
/// The differences in each part of a tone that light commonly makes.
const SPREADS: [f32; 3] = [0.5, 0.06, 0.06];
/// A tone is added only if it saves this much of the mean squared distance, in those spreads.
const MIN_SAVING: f32 = 0.12;

pub struct Palette {
    pub tones: Vec<[f32; 3]>,
    /// The share of the surface that has each.
    pub shares: Vec<f32>,
}

fn square(a: &[f32; 3], b: &[f32; 3]) -> f32 {
    (0..3).map(|part| ((a[part] - b[part]) / SPREADS[part]).powi(2)).sum()
}

impl Palette {
    /// By k-means, to which the most useful tone is added until none is worth it.
    pub fn new(aspects: &[Aspect]) -> Self {
        const SAMPLES: usize = 1500;
        let each = SAMPLES.div_ceil(aspects.len());
        let samples = aspects.iter().enumerate().flat_map(|(at, aspect)| {
            aspect.samples().skip(at % 32).step_by(29).take(each).map(|(_, tone)| tone)
        });
        let samples = Vec::from_iter(samples);
        let mut palette = Self { tones: vec![[0.0; 3]], shares: vec![1.0] };
        loop {
            (0..4).for_each(|_| palette.centre_on(&samples));
            let now = Vec::from_iter(
                samples.iter().map(|at| square(at, &palette.tones[palette.nearest(at)])),
            );
            let saving = |tone: &[f32; 3]| {
                let saved = samples
                    .iter()
                    .zip(&now)
                    .map(|(at, now)| (now.min(6.0) - square(at, tone)).max(0.0));
                saved.sum::<f32>() / samples.len() as f32
            };
            let offers = samples.iter().step_by(23).map(|tone| (saving(tone), *tone));
            match offers.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((saving, tone)) if saving > MIN_SAVING && palette.tones.len() < MAX_TONES => {
                    palette.tones.push(tone);
                }
                _ => return palette,
            }
        }
    }

    pub fn nearest(&self, tone: &[f32; 3]) -> usize {
        let distance = |&at: &usize| square(tone, &self.tones[at]).to_bits();
        (0..self.tones.len()).min_by_key(distance).unwrap_or(0)
    }

    fn centre_on(&mut self, samples: &[[f32; 3]]) {
        let mut sums = vec![([0.0; 3], 0.0); self.tones.len()];
        for sample in samples {
            let (sum, count) = &mut sums[self.nearest(sample)];
            (*sum, *count) = ([0, 1, 2].map(|part| sum[part] + sample[part]), *count + 1.0);
        }
        self.tones =
            sums.iter().map(|(sum, count)| sum.map(|part| part / f32::max(*count, 1.0))).collect();
        self.shares = sums.iter().map(|(_, count)| count / samples.len().max(1) as f32).collect();
    }
}
