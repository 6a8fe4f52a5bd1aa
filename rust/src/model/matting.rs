//! The soft edge of a masked object, apart from the background that it was photographed on.
//!
//! A pixel near the outline is a mixture `I = a F + (1 - a) B` of the object's colour `F` and the
//! background's `B`. A mask rounds `a` to 0 or 1, and often lies a pixel inside the true edge. Here
//! `F` and `B` are local means from beyond a narrow band, and `a` is the projection of `I` on the line
//! between them, as in Bayesian matting (Chuang, Curless, Salesin and Szeliski, 2001). Its prior is
//! the mean `a` at that distance from the mask's edge, all round the object. What is kept is
//! `I - (1 - a) B`, which holds nothing of the background.

use crate::base::memory;
use crate::image::Plane;
use crate::image::morphology::depth;

/// The band's rings of pixels inside the edge and outside it: to find where the edge lies, and then
/// about a sharp edge and about a blurred one.
const FIRST: Band = Band { inside: 2, outside: 3 };
const NARROW: Band = Band { inside: 2, outside: 2 };
const WIDE: Band = Band { inside: 4, outside: 4 };
/// An edge is blurred if the second ring from it, on average, is mixed by more than this.
const BLURRED: f32 = 0.025;
/// How far beyond its mask an object may be found to reach, and how far matting reads.
pub const OUTSIDE: usize = 6;
pub const SURROUND: usize = OUTSIDE + 2 * WIDE.outside + 1;
/// A Gaussian that reaches across the band, from its centre outward.
const TAPS: [f32; 10] = [1.0, 0.9, 0.66, 0.39, 0.19, 0.075, 0.024, 0.006, 0.0013, 0.0002];
/// A ring counts this much less toward a mean colour than the next one away from the edge. So the
/// band has a say only in a thin part or a narrow gap, which has nothing else.
const NEARER: f32 = 0.01;
/// The least variance of a colour, in square levels.
const NOISE: f32 = 4.0;
/// The object is told from its background where they differ by this many of the background's
/// standard deviations. That must hold along this share of the outline.
const CLEAR: f32 = 3.0;
const MIN_CLEAR_SHARE: f32 = 0.2;
/// An edge is as hard as its mask if no ring's mean coverage differs from the mask's by more than this
/// and twice its standard error. So many neighbouring pixels err together.
const HARD: f32 = 0.015;
const ERRING_TOGETHER: f32 = 8.0;
/// A ring whose mean is this near the mask's is left as the mask has it.
const UNMIXED: f32 = 0.004;
/// The variance of the coverage within a ring of mean `p` is about this times `p (1 - p)`.
const RING_VARIANCE: f32 = 0.25;

/// Red, green and blue in levels, each times the coverage, and the coverage.
pub type Matte = [Plane; 4];

/// What one pixel of the band says.
struct Mixture {
    at: usize,
    ring: usize,
    background: [f32; 3],
    /// The projection, and `|F - B|²`.
    coverage: f32,
    contrast: f32,
    /// Of the object's colours around it, and of the background's.
    variances: [f32; 2],
}

#[derive(Clone, Copy)]
struct Band {
    inside: usize,
    outside: usize,
}

/// Softens the edge of `cut`, which is `picture` times the mask, unless that edge is a hard one.
/// The coverage of `picture` is 0 where the view has no pixels.
pub fn soften(cut: &mut Matte, picture: &Matte) {
    let pixels = FIRST.mixtures(picture, &cut[3]);
    let rings = FIRST.rings(&pixels);
    let differs = |ring: &Ring| (ring.mean - ring.hard).abs() > HARD + 2.0 * ring.error;
    let clear = pixels.iter().filter(|pixel| pixel.is_clear()).count();
    if (clear as f32) < MIN_CLEAR_SHARE * pixels.len() as f32 || !rings.iter().any(differs) {
        return;
    }
    unmix(cut, picture, &pixels, &rings);
    // A band that is centred on the true edge has the same errors on both sides, which move nothing.
    let mask = cut[3].mapped(|_, share| f32::from(share >= 0.5));
    let mut pixels = NARROW.mixtures(picture, &mask);
    let mut rings = NARROW.rings(&pixels);
    if rings[NARROW.inside + 1].mean > BLURRED {
        pixels = WIDE.mixtures(picture, &mask);
        rings = WIDE.rings(&pixels);
    }
    *cut = picture.each_ref().map(|plane| plane.mapped(|at, value| value * mask.values[at]));
    unmix(cut, picture, &pixels, &rings);
}

fn unmix(cut: &mut Matte, picture: &Matte, pixels: &[Mixture], rings: &[Ring]) {
    for pixel in pixels {
        let Ring { mean, hard, .. } = rings[pixel.ring];
        if (mean - hard).abs() < UNMIXED {
            continue;
        }
        let trust = RING_VARIANCE * (mean * (1.0 - mean)).max(HARD) / pixel.variance(mean);
        let coverage = ((pixel.coverage * trust + mean) / (trust + 1.0)).clamp(0.0, 1.0);
        cut[3].values[pixel.at] = coverage;
        for (channel, background) in pixel.background.into_iter().enumerate() {
            let own = picture[channel].values[pixel.at] - (1.0 - coverage) * background;
            cut[channel].values[pixel.at] = if coverage > 0.0 { own.max(0.0) } else { 0.0 };
        }
    }
}

impl Mixture {
    fn is_clear(&self) -> bool {
        self.contrast > CLEAR * CLEAR * (self.variances[1] + NOISE)
    }

    /// Of the projection, if the true coverage is `share`.
    fn variance(&self, share: f32) -> f32 {
        let [object, background] = self.variances;
        (NOISE + share * share * object + (1.0 - share).powi(2) * background) / self.contrast
    }
}

/// The coverage of the pixels at one distance from the edge.
struct Ring {
    /// As the mask has it.
    hard: f32,
    mean: f32,
    /// The standard error of the mean.
    error: f32,
}

impl Band {
    /// From the innermost.
    fn rings(self, pixels: &[Mixture]) -> Vec<Ring> {
        /// No pixel is surer than this variance, or a short stretch of the outline would rule.
        const MIN_VARIANCE: f32 = 0.002;
        let ring = |ring: usize| {
            let hard = f32::from(ring < self.inside);
            let (mut sum, mut weights) = (hard, 1.0);
            for pixel in pixels.iter().filter(|pixel| pixel.ring == ring && pixel.is_clear()) {
                let weight = (pixel.variance(hard) + MIN_VARIANCE).recip();
                (sum, weights) = (sum + weight * pixel.coverage.clamp(-0.5, 1.5), weights + weight);
            }
            Ring {
                hard,
                mean: (sum / weights).clamp(0.0, 1.0),
                error: (ERRING_TOGETHER / weights).sqrt(),
            }
        };
        (0..self.inside + self.outside).map(ring).collect()
    }

    fn mixtures(self, picture: &Matte, mask: &Plane) -> Vec<Mixture> {
        let known = &picture[3];
        let outside = mask.mapped(|_, share| f32::from(share < 0.5));
        let [(inward, object), (outward, background)] =
            [(mask, self.inside), (&outside, self.outside)].map(|(side, count)| {
                // How many rings from the edge each pixel lies, on its own side.
                let rings = depth(side, 0.5, count + 1)
                    .mapped(|at, depth| f32::from((depth + 0.55) as u8) * known.values[at]);
                let weight = |ring: usize| {
                    if ring > 0 { NEARER.powi((count + 1 - ring) as i32) } else { 0.0 }
                };
                let weights = Vec::from_iter((0..=count + 1).map(weight));
                let around =
                    Neighbourhood::new(picture, &rings.mapped(|_, ring| weights[ring as usize]));
                (rings, around)
            });
        let mixture = |at: usize| {
            let ring = match [inward.values[at] as usize, outward.values[at] as usize] {
                [depth, _] if (1..=self.inside).contains(&depth) => self.inside - depth,
                [_, depth] if (1..=self.outside).contains(&depth) => self.inside + depth - 1,
                _ => return None,
            };
            let ((object, object_variance), (background, variance)) =
                (object.at(at)?, background.at(at)?);
            let along = |colour: &dyn Fn(usize) -> f32| {
                (0..3)
                    .map(|c| (colour(c) - background[c]) * (object[c] - background[c]))
                    .sum::<f32>()
                    / 3.0
            };
            let contrast = along(&|c| object[c]).max(1e-6);
            let coverage = along(&|c| picture[c].values[at]) / contrast;
            Some(Mixture {
                at,
                ring,
                background,
                coverage,
                contrast,
                variances: [object_variance, variance],
            })
        };
        // Next to the border, depths measure the way to the border.
        let margin = SURROUND - OUTSIDE;
        let rows = (margin..mask.height - margin).map(|y| y * mask.stride);
        memory::collect(
            rows.flat_map(|row| row + margin..row + mask.width - margin).filter_map(mixture),
        )
    }
}

/// Weighted sums around each pixel: of each colour, of their mean square, and of the weights.
struct Neighbourhood([Plane; 5]);

impl Neighbourhood {
    fn new([red, green, blue, _]: &Matte, weights: &Plane) -> Self {
        let square =
            |at: usize| [red, green, blue].iter().map(|c| c.values[at].powi(2)).sum::<f32>() / 3.0;
        let terms = [
            weights.mapped(|at, weight| weight * red.values[at]),
            weights.mapped(|at, weight| weight * green.values[at]),
            weights.mapped(|at, weight| weight * blue.values[at]),
            weights.mapped(|at, weight| weight * square(at)),
            weights.clone(),
        ];
        Self(terms.map(|term| {
            let mut sums = Plane::default();
            vectorised!(simd => term.smooth(simd, TAPS, &mut sums));
            sums
        }))
    }

    /// The mean colour and its variance, unless there is nothing within reach.
    fn at(&self, at: usize) -> Option<([f32; 3], f32)> {
        let [red, green, blue, square, weight] = self.0.each_ref().map(|sums| sums.values[at]);
        let mean = [red, green, blue].map(|sum| sum / weight);
        let variance = square / weight - mean.iter().map(|level| level * level).sum::<f32>() / 3.0;
        (weight > 0.0).then_some((mean, variance.max(0.0)))
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    /// The mask cuts a blurred disc anywhere from the middle of its edge to a pixel inside.
    #[test]
    fn the_coverage_is_the_true_one(radius in 9f32..14.0, inset in 0f32..1.0, object in 0f32..80.0, contrast in 40f32..170.0, is_dark: bool) {
        let (object, background) = if is_dark { (object, object + contrast) } else { (object + contrast, object) };
        let plane = |value: &dyn Fn(f32) -> f32| {
            Plane::from_fn(60, 60, |x, y| value(radius - (x as f32 - 29.3).hypot(y as f32 - 29.6)))
        };
        let truth = |depth: f32| 0.5 + 0.5 * (1.3 * depth).tanh();
        let level = |depth: f32| background + truth(depth) * (object - background);
        let matte = |mask: &dyn Fn(f32) -> f32| {
            let colour = plane(&|depth| mask(depth) * level(depth));
            [colour.clone(), colour.clone(), colour, plane(mask)]
        };
        let mut cut = matte(&|depth| f32::from(depth > inset));
        soften(&mut cut, &matte(&|_| 1.0));
        let truth = plane(&truth);
        for at in (0..60 * 60).map(|at| (at % 60, at / 60)) {
            proptest::prop_assert!((cut[3][at] - truth[at]).abs() < 0.08);
            proptest::prop_assert!((cut[0][at] - truth[at] * object).abs() < 0.08 * 255.0);
        }
    }
}
