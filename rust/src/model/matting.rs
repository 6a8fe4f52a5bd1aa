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

/// The band holds this many rings of pixels inside the mask, and this many outside it.
const INSIDE: usize = 2;
pub const OUTSIDE: usize = 3;
const RINGS: usize = INSIDE + OUTSIDE;
/// Pixels around the mask's box that matting reads.
pub const SURROUND: usize = OUTSIDE + 4;
/// A Gaussian that reaches across the band, from its centre outward.
const TAPS: [f32; 8] = [1.0, 0.9, 0.66, 0.39, 0.19, 0.075, 0.024, 0.006];
/// A ring counts this much less toward a mean colour than the next one away from the edge. So the
/// band has a say only in a thin part or a narrow gap, which has nothing else.
const NEARER: f32 = 0.01;
/// The least variance of a colour, in square levels.
const NOISE: f32 = 4.0;
/// The object is told from its background where they differ by this many of the background's
/// standard deviations. That must hold along this share of the outline.
const CLEAR: f32 = 3.0;
const MIN_CLEAR_SHARE: f32 = 0.2;
/// An edge is as hard as its mask if no ring's mean coverage is further than this from the mask's.
const HARD: f32 = 0.08;
/// A ring whose mean is this near the mask's is left as the mask has it.
const SETTLED: f32 = 0.015;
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

/// Softens the edge of `cut`, which is `picture` times the mask, unless that edge is a hard one.
/// The coverage of `picture` is 0 where the view has no pixels.
pub fn soften(cut: &mut Matte, picture: &Matte) {
    let band = mixtures(picture, &cut[3]);
    let Some(means) = ring_means(&band) else { return };
    for pixel in &band {
        let mean = means[pixel.ring];
        if (mean - hard_coverage(pixel.ring)).abs() < SETTLED {
            continue;
        }
        let [object, background] = pixel.variances;
        let variance = NOISE + mean * mean * object + (1.0 - mean).powi(2) * background;
        let trust = pixel.contrast / variance * RING_VARIANCE * (mean * (1.0 - mean)).max(SETTLED);
        let coverage = ((pixel.coverage * trust + mean) / (trust + 1.0)).clamp(0.0, 1.0);
        cut[3].values[pixel.at] = coverage;
        for (channel, background) in pixel.background.into_iter().enumerate() {
            let own = picture[channel].values[pixel.at] - (1.0 - coverage) * background;
            cut[channel].values[pixel.at] = if coverage > 0.0 { own.max(0.0) } else { 0.0 };
        }
    }
}

fn hard_coverage(ring: usize) -> f32 {
    f32::from(ring < INSIDE)
}

/// The mean coverage of each ring, from the innermost. `None` if the mask cannot be bettered.
fn ring_means(band: &[Mixture]) -> Option<[f32; RINGS]> {
    let (mut sums, mut clear) = ([[0.0; 2]; RINGS], 0);
    for pixel in band {
        let [object, background] = pixel.variances;
        if pixel.contrast > CLEAR * CLEAR * (background + NOISE) {
            let weight = pixel.contrast / (object + background + NOISE + 0.01 * pixel.contrast);
            sums[pixel.ring][0] += weight * pixel.coverage.clamp(-0.5, 1.5);
            sums[pixel.ring][1] += weight;
            clear += 1;
        }
    }
    let means: [f32; RINGS] = std::array::from_fn(|ring| match sums[ring] {
        [_, 0.0] => hard_coverage(ring),
        [sum, weight] => (sum / weight).clamp(0.0, 1.0),
    });
    let is_soft = (0..RINGS).any(|ring| (means[ring] - hard_coverage(ring)).abs() > HARD);
    (is_soft && clear as f32 >= MIN_CLEAR_SHARE * band.len() as f32).then_some(means)
}

fn mixtures(picture: &Matte, mask: &Plane) -> Vec<Mixture> {
    let known = &picture[3];
    let outside = mask.mapped(|at, share| f32::from(share < 0.5 || known.values[at] == 0.0));
    // How many rings from the edge each pixel lies, on its own side.
    let rings = [(mask, INSIDE), (&outside, OUTSIDE)].map(|(side, count)| {
        depth(side, 0.5, count + 1).mapped(|at, depth| (depth - 0.45).ceil() * known.values[at])
    });
    let [object, background] = [(&rings[0], INSIDE), (&rings[1], OUTSIDE)].map(|(rings, count)| {
        let weight =
            |ring: f32| if ring > 0.0 { NEARER.powi(count as i32 + 1 - ring as i32) } else { 0.0 };
        Neighbourhood::new(picture, &rings.mapped(|_, ring| weight(ring)))
    });
    let mixture = |at: usize| {
        let ring = match rings.each_ref().map(|rings| rings.values[at] as usize) {
            [inward @ 1..=INSIDE, _] => INSIDE - inward,
            [_, outward @ 1..=OUTSIDE] => INSIDE + outward - 1,
            _ => return None,
        };
        let ((object, object_variance), (background, variance)) =
            (object.at(at)?, background.at(at)?);
        let along = |colour: &dyn Fn(usize) -> f32| {
            (0..3).map(|c| (colour(c) - background[c]) * (object[c] - background[c])).sum::<f32>()
                / 3.0
        };
        let contrast = along(&|c| object[c]);
        let coverage = along(&|c| picture[c].values[at]) / contrast.max(1e-6);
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
            Plane::from_fn(44, 44, |x, y| value(radius - (x as f32 - 21.3).hypot(y as f32 - 21.6)))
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
        for at in (0..44 * 44).map(|at| (at % 44, at / 44)) {
            proptest::prop_assert!((cut[3][at] - truth[at]).abs() < 0.08);
            proptest::prop_assert!((cut[0][at] - truth[at] * object).abs() < 0.08 * 255.0);
        }
    }
}
