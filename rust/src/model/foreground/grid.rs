//! A box and its surround, averaged into a small grid of colours.

use crate::base::statistics::median;
use crate::image::{Pixels, opponent, rgb};

/// Luma and the two chromas, in levels from 0 to 255 of the box's brightest cell.
pub type Colour = [f32; 3];

/// Shading changes luma far more than chroma, so a level of chroma counts for more.
const CHROMA_GAIN: f32 = 2.5;
/// The surround that is read, on each side, as a share of the box's mean side.
const SURROUND: f32 = 0.125;
/// A cell averages at most so many pixels along each side, which bounds the cost of a large box.
const MAX_SAMPLES: usize = 3;
/// Cells along the shorter side of the box, in the coarsest grid.
const MIN_CELLS: usize = 6;

pub struct Grid {
    pub width: usize,
    pub height: usize,
    /// The first column and row of the box, and those just past its last.
    pub frame: [usize; 4],
    pub colours: Vec<Colour>,
}

impl Grid {
    /// With about `across` x `across` cells in the box, and every count a multiple of `multiple`.
    pub fn read(pixels: &Pixels, frame: [usize; 4], across: usize, multiple: usize) -> Self {
        let sides = [frame[2] - frame[0], frame[3] - frame[1]].map(|side| side as f32);
        let coarsest = (across / multiple) as f32;
        let [(columns, left, right), (rows, top, bottom)] = [0, 1].map(|axis| {
            let count = (coarsest * (sides[axis] / sides[1 - axis]).sqrt()).round();
            let count = count.clamp(MIN_CELLS as f32, coarsest * coarsest / MIN_CELLS as f32);
            let (step, size) = (sides[axis] / count, [pixels.width, pixels.height][axis]);
            let [before, after] = [frame[axis], size - frame[axis + 2]]
                .map(|room| (room as f32 / step).min(SURROUND * coarsest) as usize * multiple);
            let (count, step) = (count as usize * multiple, step / multiple as f32);
            let samples = (step.round() as usize).clamp(1, MAX_SAMPLES);
            let places = (0..before + count + after).map(|cell| {
                let start = frame[axis] as f32 + (cell as f32 - before as f32) * step;
                let place = |k| start + (k as f32 + 0.5) * step / samples as f32;
                Vec::from_iter((0..samples).map(|k| (place(k) as usize).min(size - 1)))
            });
            (Vec::from_iter(places), before, before + count)
        });
        let mut colours = Vec::with_capacity(rows.len() * columns.len());
        for ys in &rows {
            colours.extend(columns.iter().map(|xs| {
                let all = ys.iter().flat_map(|&y| xs.iter().map(move |&x| pixels.rgb(x, y)));
                all.fold([0.0; 3], add)
            }));
        }
        let (width, height) = (columns.len(), rows.len());
        let mut grid = Self { width, height, frame: [left, top, right, bottom], colours };
        let peak = grid.in_box().flat_map(|at| grid.colours[at]).fold(f32::MIN_POSITIVE, f32::max);
        for colour in &mut grid.colours {
            let [luma, red, yellow] = opponent(colour.map(|sum| (sum / peak).min(2.0) * 255.0));
            *colour = [luma, red * CHROMA_GAIN, yellow * CHROMA_GAIN];
        }
        grid
    }

    pub fn halved(&self) -> Self {
        let (width, height) = (self.width / 2, self.height / 2);
        let colours = (0..width * height).map(|at| {
            let first = 2 * (at / width * self.width + at % width);
            let four = [0, 1, self.width, self.width + 1].map(|step| self.colours[first + step]);
            four.into_iter().fold([0.0; 3], add).map(|sum| sum / 4.0)
        });
        Self { width, height, frame: self.frame.map(|edge| edge / 2), colours: colours.collect() }
    }

    /// A cell's red, green and blue.
    pub fn rgb(&self, at: usize) -> [f32; 3] {
        let [luma, red, yellow] = self.colours[at];
        rgb([luma, red / CHROMA_GAIN, yellow / CHROMA_GAIN])
    }

    /// The box's width and height in cells.
    pub fn sides(&self) -> [usize; 2] {
        [self.frame[2] - self.frame[0], self.frame[3] - self.frame[1]]
    }

    /// The side of a square of the box's area, in cells.
    pub fn across(&self) -> f32 {
        ((self.sides()[0] * self.sides()[1]) as f32).sqrt()
    }

    /// The box's cells, row by row.
    pub fn in_box(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        let ([left, top, right, bottom], width) = (self.frame, self.width);
        (top..bottom).flat_map(move |y| y * width + left..y * width + right)
    }

    /// Where a cell lies, from -1 to 1 within the box.
    pub fn place(&self, at: usize) -> [f32; 2] {
        let (cell, sides) = ([at % self.width, at / self.width], self.sides());
        [0, 1].map(|axis| {
            2.0 * (cell[axis] as f32 + 0.5 - self.frame[axis] as f32) / sides[axis] as f32 - 1.0
        })
    }

    /// The inverse of [`Self::place`], for a place within the box.
    pub fn cell(&self, place: [f32; 2]) -> usize {
        let [x, y] = [0, 1].map(|axis| {
            self.frame[axis] + ((place[axis] + 1.0) / 2.0 * self.sides()[axis] as f32) as usize
        });
        y * self.width + x
    }

    /// The cells to the left, to the right, above and below, as far as there are any.
    pub fn neighbours(&self, at: usize) -> impl Iterator<Item = usize> + use<> {
        let (x, width) = (at % self.width, self.width);
        let after = |step: usize, has: bool| has.then_some(at + step);
        let before = |step: usize, has: bool| has.then(|| at - step);
        let below = after(width, at + width < self.colours.len());
        [before(1, x > 0), after(1, x + 1 < width), before(width, at >= width), below]
            .into_iter()
            .flatten()
    }

    /// The box's outermost cells.
    pub fn rim(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        let ([left, top, right, bottom], width) = (self.frame, self.width);
        let rows = (left..right).flat_map(move |x| [top, bottom - 1].map(|y| y * width + x));
        rows.chain(
            (top + 1..bottom - 1).flat_map(move |y| [left, right - 1].map(|x| y * width + x)),
        )
    }

    /// Whether a cell is among the grid's outermost.
    pub fn is_border(&self, at: usize) -> bool {
        self.neighbours(at).count() < 4
    }

    /// One value for each cell: `of` its place in the grid within the box, and `outside` around it.
    pub fn filled<T: Clone>(&self, outside: T, mut of: impl FnMut(usize) -> T) -> Vec<T> {
        let mut values = vec![outside; self.colours.len()];
        self.in_box().for_each(|at| values[at] = of(at));
        values
    }

    /// The `cost` of the contrast from each cell to the next on its right, and to the next below.
    pub fn steps(&self, at_border: f32, cost: impl Fn(f32) -> f32) -> [Vec<f32>; 2] {
        let (width, count) = (self.width, self.colours.len());
        let mut steps = [1, width].map(|step| {
            let mut costs =
                Vec::from_iter((step..count).map(|at| cost(self.contrast(at - step, at))));
            costs.resize(count, at_border);
            costs
        });
        steps[0].iter_mut().skip(width - 1).step_by(width).for_each(|cost| *cost = at_border);
        steps
    }

    /// The median contrast between neighbours.
    pub fn typical_contrast(&self) -> f32 {
        let some = (0..self.colours.len() - self.width).step_by(5);
        median(some.flat_map(|at| [1, self.width].map(|step| self.contrast(at, at + step))))
    }

    /// For each cell, the least contrast that a path from any seed has to cross. Of each step, only
    /// what passes `noise` counts.
    pub fn geodesic(&self, is_seed: impl Fn(usize) -> bool, noise: f32) -> Vec<f32> {
        /// Each lets a path turn back once more.
        const SWEEPS: usize = 3;
        let (width, count) = (self.width, self.colours.len());
        let [across, down] = self.steps(f32::INFINITY, |contrast| (contrast - noise).max(0.0));
        let mut least = Vec::from_iter((0..count).map(|at| if is_seed(at) { 0.0 } else { 1e9f32 }));
        for _ in 0..SWEEPS {
            for at in 1..count {
                let above =
                    at.checked_sub(width).map_or(least[at], |from| least[from] + down[from]);
                least[at] = least[at].min(above).min(least[at - 1] + across[at - 1]);
            }
            for at in (0..count - 1).rev() {
                let below = least.get(at + width).map_or(least[at], |from| from + down[at]);
                least[at] = least[at].min(below).min(least[at + 1] + across[at]);
            }
        }
        least
    }

    /// The distance between two cells' colours.
    pub fn contrast(&self, first: usize, second: usize) -> f32 {
        squared_distance(self.colours[first], self.colours[second]).sqrt()
    }

    /// A bilinear sample of one value for each cell. The first cell's centre is (0, 0).
    pub fn sample(&self, values: &[f32], [x, y]: [f32; 2]) -> f32 {
        let (x, y) =
            (x.clamp(0.0, self.width as f32 - 1.001), y.clamp(0.0, self.height as f32 - 1.001));
        let (at, right, down) = (y as usize * self.width + x as usize, x.fract(), y.fract());
        let [upper, lower] =
            [at, at + self.width].map(|at| values[at] + right * (values[at + 1] - values[at]));
        upper + down * (lower - upper)
    }

    /// One value for each cell, on a grid twice as fine.
    pub fn doubled(&self, values: &[f32]) -> Vec<f32> {
        let places = |count: usize| (0..2 * count).map(|at| at as f32 / 2.0 - 0.25);
        let rows = places(self.height).flat_map(|y| places(self.width).map(move |x| [x, y]));
        rows.map(|place| self.sample(values, place)).collect()
    }
}

pub fn add(first: Colour, second: Colour) -> Colour {
    [0, 1, 2].map(|c| first[c] + second[c])
}

pub fn squared_distance(first: Colour, second: Colour) -> f32 {
    (0..3).map(|c| (first[c] - second[c]).powi(2)).sum()
}
