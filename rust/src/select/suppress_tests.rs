//! What suppression leaves of a few hypotheses, as tables.

use super::{Parameters, suppress};
use crate::base::threads::Control;
use crate::geometry::Transform;
use crate::image::{Pixels, Values};
use crate::model::{Appearance, Gallery, Given};
use crate::refine::Verified;
use crate::search::Hypothesis;
use crate::verify::support::Support;

/// A row, the x of its centre, its pixels per unit, its log odds, and the columns of its square that the
/// scene confirms, in units from -20 to 20.
type Case = (u32, f32, f32, f32, [i32; 2]);
const WHOLE: [i32; 2] = [-20, 20];

/// One view of 40 x 40 pixels for each name.
fn square_gallery(names: &[&str]) -> Gallery {
    let values = Vec::from_iter((0..1600).map(|at| (at / 8 % 5 * 60) as u8));
    let pixels = Pixels::new(Values::U8(&values), [40, 40, 1]).unwrap();
    let given = Vec::from_iter(names.iter().map(|&name| Given {
        placement: None,
        name: Some(name),
        label: name,
        pixels,
        mask: None,
        frame: None,
        is_unmarked: false,
        viewpoint: [f32::NAN; 2],
        either: Default::default(),
        variant: Default::default(),
    }));
    let looks = given.iter().map(|view| Appearance::new(view, &Control::default()).unwrap());
    Gallery::default().with(&given, looks.collect())
}

fn verified(gallery: &Gallery, &(view, x, scale, score, [left, right]): &Case) -> Verified {
    let columns = (left + 2..right).step_by(4);
    let mut support = Support::default();
    support.blocks =
        columns.flat_map(|x| (-18..20).step_by(4).map(move |y| [x as f32, y as f32])).collect();
    support.visible = (right - left) as f32 / 40.0;
    support.finish([40.0; 2]);
    let pose = Transform::scale_then_shift(scale, [x, 0.0]);
    let hypothesis = Hypothesis { view, object: gallery.view(view).object, pose, score, votes: 1 };
    Verified {
        hypothesis,
        support,
        contradiction: Default::default(),
        viewpoint: [f32::NAN; 2],
        toward: Vec::new(),
        row: Vec::new(),
    }
}

/// Rows 0 and 1 are flat objects, and rows 2 and 3 two views of one solid. Gives each instance's place
/// among the cases, and how many others it has beaten.
fn kept(cases: &[Case], min_score: f32) -> Vec<(usize, usize)> {
    let gallery = square_gallery(&["a", "b", "solid", "solid"]);
    let all = Vec::from_iter(cases.iter().map(|case| verified(&gallery, case)));
    let instances =
        suppress(&gallery, &Parameters::default(), min_score, &all, &Control::default()).unwrap();
    let place = |score: f32| cases.iter().position(|case| case.3 == score).unwrap();
    instances
        .iter()
        .map(|instance| (place(instance.best.hypothesis.score), instance.beaten.len()))
        .collect()
}

#[test]
fn each_instance_keeps_one_hypothesis() {
    #[rustfmt::skip]
    #[expect(clippy::type_complexity, reason = "it is a table")]
    let table: [(&str, &[Case], &[(usize, usize)]); 9] = [
        ("a copy goes", &[(0, 0.0, 1.0, 5.0, WHOLE), (0, 1.0, 1.0, 6.0, WHOLE)], &[(1, 0)]),
        ("equals that touch both stay", &[(0, 0.0, 1.0, 6.0, WHOLE), (0, 40.0, 1.0, 5.0, WHOLE)], &[(0, 0), (1, 0)]),
        ("another object in the same place is beaten", &[(0, 0.0, 1.0, 6.0, WHOLE), (1, 0.0, 1.0, 5.0, WHOLE)], &[(0, 1)]),
        ("one behind another stays, by its own evidence", &[(0, 0.0, 1.0, 6.0, WHOLE), (1, 20.0, 1.0, 2.0, [4, 20])], &[(0, 0), (1, 0)]),
        ("one that is mostly claimed goes", &[(0, 0.0, 1.0, 6.0, WHOLE), (1, 14.0, 1.0, 2.0, WHOLE)], &[(0, 0)]),
        ("a part gives way to its whole", &[(0, 0.0, 1.0, 9.0, WHOLE), (1, 0.0, 2.0, 8.0, WHOLE)], &[(1, 0)]),
        ("a small thing before a far larger one stays", &[(1, 0.0, 4.0, 9.0, WHOLE), (0, 0.0, 1.0, 8.0, WHOLE)], &[(0, 0), (1, 0)]),
        ("the fuller view of a solid is reported", &[(2, 0.0, 1.0, 6.0, [-20, 0]), (3, 0.0, 1.0, 4.0, WHOLE)], &[(1, 0)]),
        ("what is less likely than not goes", &[(0, 0.0, 1.0, -1.0, WHOLE)], &[]),
    ];
    for (what, cases, expected) in table {
        assert_eq!(kept(cases, 0.5), expected, "{what}");
    }
}

#[test]
fn a_high_threshold_does_not_let_a_claimed_hypothesis_back() {
    let cases = [(0, 0.0, 1.0, 1.0, WHOLE), (1, 0.0, 1.0, 0.5, WHOLE), (0, 90.0, 1.0, -2.0, WHOLE)];
    assert_eq!(kept(&cases, 0.99), [(0, 1)]);
    assert_eq!(kept(&cases, 0.1), [(0, 1), (2, 0)]);
}
