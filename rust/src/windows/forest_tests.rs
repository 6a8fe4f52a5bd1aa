use bytemuck::Zeroable;
use proptest::{collection::vec, prelude::*};

use super::{Forest, Nearest};
use crate::base::threads::Control;
use crate::kdtree::budgeted::{Budget, Match};
use crate::kdtree::bytes::{AXES, Descriptor, MAIN_AXES};
use crate::store::{Reader, Writer};
use crate::windows::origin::Origin;

type View = Vec<(Descriptor, Origin)>;

fn descriptor() -> impl Strategy<Value = Descriptor> {
    prop::array::uniform32(-40i8..40)
}

/// The forest and the views after each step has added a view, and perhaps removed an earlier one.
fn edited(steps: &[(Vec<Descriptor>, Option<prop::sample::Index>)]) -> (Forest, Vec<View>) {
    let (mut forest, mut views) = (Forest::default(), Vec::<View>::new());
    for (descriptors, removed) in steps {
        if let Some(gone) = removed.filter(|_| !views.is_empty()).map(|at| at.index(views.len())) {
            views.remove(gone);
            let gone = gone as u32;
            forest = forest.renumbered(|row| (row != gone).then(|| row - u32::from(row > gone)));
        }
        let view = View::from_iter(descriptors.iter().map(|&each| (each, Origin::zeroed())));
        forest = forest.grown(&[(views.len() as u32, &view)], &Control::default());
        views.push(view);
    }
    (forest, views)
}

/// Each match's query, distance and row.
fn found(forest: &Forest, queries: &[Descriptor], budget: Budget, count: usize) -> Vec<[u32; 3]> {
    let mut nearest = Nearest::default();
    vectorised!(simd => nearest.find(simd, std::slice::from_ref(forest), queries, budget, count));
    let row = |found: &Match| nearest.origins[found.item as usize].view;
    nearest.matches.iter().map(|each| [each.query, each.distance as u32, row(each)]).collect()
}

fn distance(a: &Descriptor, b: &Descriptor, axes: usize) -> u32 {
    a.iter().zip(b).take(axes).map(|(&a, &b)| u32::from(a.abs_diff(b)).pow(2)).sum()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

    #[test]
    fn after_any_edits_the_matches_are_those_of_a_scan_of_the_standing_views(
        steps in vec((vec(descriptor(), 0..60), prop::option::weighted(0.3, any::<prop::sample::Index>())), 1..25),
        queries in vec(descriptor(), 1..12),
        axes in prop::sample::select(&[MAIN_AXES, AXES][..]),
        count in 0usize..40,
    ) {
        let (forest, views) = edited(&steps);
        let mut expected = Vec::new();
        for (query, number) in queries.iter().zip(0..) {
            let mut all = Vec::from_iter(views.iter().flatten().map(|(each, _)| distance(each, query, axes)));
            all.sort_unstable();
            expected.extend(all.iter().take(3).map(|&distance| [number, distance]));
        }
        let mut distances = Vec::from_iter(expected.iter().map(|each| each[1]));
        distances.sort_unstable();
        expected.retain(|each| distances.get(count).is_none_or(|&limit| each[1] <= limit));

        let got = found(&forest, &queries, Budget { leaves: 200, neighbours: 3, axes }, count);
        prop_assert_eq!(Vec::from_iter(got.iter().map(|each| [each[0], each[1]])), expected);
        for [query, apart, row] in got {
            let query = &queries[query as usize];
            prop_assert!(views[row as usize].iter().any(|(each, _)| distance(each, query, axes) == apart));
        }
    }

    #[test]
    fn a_stored_forest_answers_alike_and_holds_nothing_removed(
        steps in vec((vec(descriptor(), 0..90), prop::option::weighted(0.3, any::<prop::sample::Index>())), 1..40),
        queries in vec(descriptor(), 40),
        axes in prop::sample::select(&[MAIN_AXES, AXES][..]),
    ) {
        let (forest, views) = edited(&steps);
        let (swept, mut writer) = (forest.swept(), Writer::default());
        swept.write("any", &mut writer);
        let read = Forest::read("any", &Reader::from_bytes(&writer.finish().unwrap()).unwrap()).unwrap();
        let budget = Budget { leaves: 2, neighbours: 2, axes };
        prop_assert_eq!(found(&read, &queries, budget, 50), found(&forest, &queries, budget, 50));
        let held: usize = read.tiers.iter().map(|tier| tier.tree.count()).sum();
        prop_assert_eq!(held, views.iter().map(Vec::len).sum::<usize>());
    }
}

#[test]
fn a_thousand_additions_leave_few_trees_and_build_each_window_a_few_times() {
    let (mut forest, mut built) = (Forest::default(), 0);
    for row in 0..1000 {
        forest = forest.grown(&[(row, &[([0; AXES], Origin::zeroed())])], &Control::default());
        built += forest.tiers[forest.tiers.len() - 1].built;
        assert!(forest.tiers.len() <= 7);
    }
    assert!(built < 12 * 1000, "{built}");
}
