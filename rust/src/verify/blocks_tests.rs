//! The sums of blocks against a scalar statement of them.

use proptest::prelude::*;

use super::Overlay;
use crate::base::simd::LANES;
use crate::geometry::Transform;
use crate::image::Image;
use crate::model::Template;
use crate::testing::*;

const NAMES: [&str; 14] = [
    "x",
    "y",
    "area",
    "seen",
    "core",
    "template luma",
    "template red",
    "template yellow",
    "scene luma",
    "scene red",
    "scene yellow",
    "template gradient",
    "product",
    "scene gradient",
];

/// The block whose first pixel is at `[left, top]`, in the order of [`NAMES`].
fn naive(
    template: &Template,
    level: &Image,
    level_from_grid: &Transform,
    [left, top]: [i32; 2],
) -> Vec<f32> {
    let [width, height] = template.size().map(|side| side as i32);
    let in_template = |[x, y]: [i32; 2]| {
        let is_on_grid = (0..width).contains(&x) && (0..height).contains(&y);
        if is_on_grid { template.colour(x as usize, y as usize) } else { [0.0; 3] }
    };
    let reading = |at: [i32; 2]| read(level, level_from_grid.apply(at.map(|at| at as f32)));
    let in_scene = |at: [i32; 2]| reading(at).colour;
    let is_deep = |[x, y]: [i32; 2], depth: i32| {
        (-depth..=depth)
            .all(|k| in_template([x + k, y])[0] > 0.0 && in_template([x, y + k])[0] > 0.0)
    };
    let gradient = |of: &dyn Fn([i32; 2]) -> Colour, [x, y]: [i32; 2]| {
        [[1, 0], [0, 1]].map(|[i, j]| (of([x + i, y + j])[0] - of([x - i, y - j])[0]) / 2.0)
    };

    let area =
        Vec::from_iter((0..16).map(|k| [left + k % 4, top + k / 4]).filter(|&at| is_deep(at, 1)));
    let seen = Vec::from_iter(area.iter().copied().filter(|&at| reading(at).seen > 0.0));
    let core = Vec::from_iter(seen.iter().copied().filter(|&at| is_deep(at, 2)));
    let gradients = Vec::from_iter(
        core.iter().map(|&at| [gradient(&in_template, at), gradient(&in_scene, at)]),
    );
    let mut row = Vec::from([0, 1].map(|axis| mean(area.iter().map(|at| at[axis] as f32))));
    row.extend([&area, &seen, &core].map(|pixels| pixels.len() as f32 / 16.0));
    row.extend([0, 1, 2].map(|c| mean(seen.iter().map(|&at| in_template(at)[c]))));
    row.extend([0, 1, 2].map(|c| mean(seen.iter().map(|&at| in_scene(at)[c]))));
    row.extend(
        [(0, 0), (0, 1), (1, 1)]
            .map(|(i, j)| mean(gradients.iter().map(|both| dot(both[i], both[j])))),
    );
    row
}

/// The terms of the mixed product cancel, so its rounding is in proportion to the other two.
fn comparable(row: &[f32]) -> Vec<f32> {
    let [rest @ .., template, product, scene] = row else { unreachable!() };
    [rest, &[*template, product / (1.0 + (template * scene).sqrt()), *scene]].concat()
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn each_block_holds_the_means_of_its_pixels(staging in stagings(40.0), nudge in nudges(2.0), which in 0usize..2) {
        let (look, scene) = (staging.look(), staging.scene());
        let (template, level) = (&look.templates[which], &scene.pyramid.levels[0]);
        let level_from_grid = staging.pose(&look) * nudge * template.grid_from_units().inverse();
        let [columns, rows] = template.size().map(|side| (0..side as i32).step_by(4));
        let corners = rows.flat_map(|top| columns.clone().map(move |left| [left, top]));
        let all = corners.map(|corner| naive(template, level, &level_from_grid, corner));
        let expected = Vec::from_iter(all.filter(|row| row[2] > 0.0));
        under_each_level!(simd => {
            // What another template leaves in the working memory must make no difference.
            let mut overlay = Overlay::default();
            overlay.blocks(simd, &look.templates[1 - which], level, &nudge);
            let mut found = Vec::new();
            for b in overlay.blocks(simd, template, level, &level_from_grid) {
                let fields = [&b.centre[..], &[b.area, b.seen, b.core], &b.template, &b.scene, &b.products].concat();
                let used = (0..LANES).filter(|&lane| b.area[lane] > 0.0);
                found.extend(used.map(|lane| Vec::from_iter(fields.iter().map(|field| field[lane]))));
            }
            assert_eq!(found.len(), expected.len());
            found.iter().zip(&expected).for_each(|(found, expected)| assert_close(&NAMES, &comparable(found), &comparable(expected)));
        });
    }
}
