//! The windows of some views, in a few kd-trees of falling size.
//!
//! A tree never changes, so new windows get a tree of their own, which takes in the latest trees
//! until the one before is much larger. This is Bentley and Saxe's logarithmic method: there are
//! O(log n) trees, and each window is built into one O(log n) times. The windows of a removed view
//! stay where they are and are passed over, until they make up a good share of their tree.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::origin::{Origin, SLANTS};
use crate::base::error::{Result, check_stored};
use crate::base::memory;
use crate::base::simd::*;
use crate::base::threads::Control;
use crate::kdtree::budgeted::{Budget, Match};
use crate::kdtree::bytes::{Descriptor, Tree};
use crate::store::{Reader, Writer};

/// Each tree is at least this many times as large as the next. A greater ratio leaves fewer trees to
/// search, and builds them more often.
const GROWTH: usize = 3;
/// A tree is built anew once less than this share of its windows stand.
const MIN_STANDING: f64 = 0.75;
/// The row of a view that was removed, or whose windows were learned again.
const GONE: u32 = u32::MAX;

pub type Windows = [(Descriptor, Origin)];

#[derive(Clone, Default)]
pub struct Forest {
    /// The oldest and largest first.
    tiers: Vec<Tier>,
}

/// One tree. The `view` of each of its items is a place among the `members`, so rows can move freely.
#[derive(Clone)]
struct Tier {
    tree: Tree<Origin>,
    members: Arc<[Member]>,
    /// The windows that the tree was built from, those that it holds, and those whose views stand.
    built: usize,
    held: usize,
    standing: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Member {
    pub row: u32,
    pub windows: u32,
}

/// The learned windows that are nearest to those of a scene.
#[derive(Default)]
pub struct Nearest {
    /// In the order of the queries, and nearest first. Each `item` is a place among the `origins`.
    pub matches: Vec<Match>,
    pub origins: Vec<Origin>,
    further: Vec<Match>,
}

impl Tier {
    fn new(tree: Tree<Origin>, members: Arc<[Member]>, held: usize) -> Self {
        let built = members.iter().map(|member| member.windows as usize).sum();
        let standing = members.iter().filter(|member| member.row != GONE);
        let standing = standing.map(|member| member.windows as usize).sum();
        Self { tree, members, built, held, standing }
    }

    /// One tree for the standing windows of the `wanted` rows of some tiers, and for `fresh` ones.
    fn merged(
        tiers: &[Self],
        wanted: impl Fn(u32) -> bool,
        fresh: &[(u32, &Windows)],
        control: &Control,
    ) -> Option<Self> {
        let (mut members, mut parts) = (Vec::new(), Vec::new());
        for tier in tiers {
            let before = members.len();
            let places = Vec::from_iter(tier.members.iter().map(|&member| {
                (member.row != GONE && wanted(member.row)).then(|| {
                    members.push(member);
                    members.len() as u32 - 1
                })
            }));
            if members.len() > before {
                parts.extend(tier.tree.points(|item| Some(item.of(places[item.view as usize]?))));
            }
        }
        let fresh_count: usize = fresh.iter().map(|(_, windows)| windows.len()).sum();
        let count = fresh_count + parts.iter().map(Vec::len).sum::<usize>();
        let mut points = memory::with_capacity(count);
        parts.into_iter().for_each(|part| points.extend(part));
        for &(row, windows) in fresh {
            let place = members.len() as u32;
            members.push(Member { row, windows: windows.len() as u32 });
            points.extend(windows.iter().map(|&(descriptor, item)| (descriptor, item.of(place))));
        }
        (!members.is_empty()).then(|| Self::new(Tree::new(points, control), members.into(), count))
    }

    fn stands(&self, item: &Origin) -> bool {
        self.members[item.view as usize].row != GONE
    }
}

impl Forest {
    /// The rows that have their windows here.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.tiers.iter().flat_map(|tier| &*tier.members).filter(|member| member.row != GONE)
    }

    /// A copy in which each row has moved as stated, or gone. It shares the trees.
    pub fn renumbered(&self, new_row: impl Fn(u32) -> Option<u32>) -> Self {
        let moved = |&Member { row, windows }: &Member| {
            let row = (row != GONE).then(|| new_row(row)).flatten().unwrap_or(GONE);
            Member { row, windows }
        };
        let tiers = self.tiers.iter().map(|tier| {
            Tier::new(tier.tree.clone(), tier.members.iter().map(moved).collect(), tier.held)
        });
        Self { tiers: tiers.collect() }
    }

    /// A copy with the windows of more rows. Once `control` has stopped, the caller should drop it.
    pub fn grown(&self, fresh: &[(u32, &Windows)], control: &Control) -> Self {
        let is_worn = |tier: &Tier| tier.standing as f64 <= MIN_STANDING * tier.built as f64;
        let mut kept = self.tiers.iter().position(is_worn).unwrap_or(self.tiers.len());
        let mut count = fresh.iter().map(|(_, windows)| windows.len()).sum::<usize>()
            + self.tiers[kept..].iter().map(|tier| tier.standing).sum::<usize>();
        while kept > 0 && self.tiers[kept - 1].standing < GROWTH * count {
            kept -= 1;
            count += self.tiers[kept].standing;
        }
        let merged = Tier::merged(&self.tiers[kept..], |_| true, fresh, control);
        Self { tiers: self.tiers[..kept].iter().cloned().chain(merged).collect() }
    }

    /// A single tree for some of the rows.
    pub fn narrowed(&self, wanted: impl Fn(u32) -> bool, control: &Control) -> Self {
        Self { tiers: Vec::from_iter(Tier::merged(&self.tiers, wanted, &[], control)) }
    }

    /// A copy that answers alike, and holds no window of a removed view.
    pub fn swept(&self) -> Self {
        let swept = |tier: &Tier| match tier.held == tier.standing {
            true => tier.clone(),
            false => {
                let tree = tier.tree.retaining(|item| tier.stands(item));
                Tier { tree, held: tier.standing, ..tier.clone() }
            }
        };
        Self { tiers: self.tiers.iter().map(swept).collect() }
    }

    /// Of a forest that is [`Self::swept`].
    pub fn write<'a>(&'a self, name: &str, writer: &mut Writer<'a>) {
        for (number, tier) in self.tiers.iter().enumerate() {
            writer.tensor(&format!("{name}.{number}.members"), &tier.members);
            tier.tree.write(&format!("{name}.{number}"), writer);
        }
    }

    /// The caller checks the rows of the [`Self::members`].
    pub fn read(name: &str, reader: &Reader) -> Result<Self> {
        let names = (0..).map(|number| format!("{name}.{number}"));
        let tiers = names.take_while(|name| reader.has(&format!("{name}.members"))).map(|name| {
            let members = reader.tensor::<Member>(&format!("{name}.members"))?;
            let is_sound = |item: &Origin| {
                (item.view as usize) < members.len() && usize::from(item.slant) < SLANTS
            };
            let tree = Tree::read(&name, reader, is_sound)?;
            let held = tree.count();
            let tier = Tier::new(tree, Arc::from(&*members), held);
            let is_swept = members.iter().all(|member| member.row != GONE)
                || tier.tree.all(|item| tier.stands(item));
            check_stored(is_swept && held == tier.standing, &name)?;
            Ok(tier)
        });
        Ok(Self { tiers: tiers.collect::<Result<_>>()? })
    }
}

impl Nearest {
    /// Finds about `count` matches, those at the least distances. The trees compete for each query's
    /// neighbours, so a window is no likelier to be taken for being in a small tree.
    #[simd]
    pub fn find<S: Simd>(
        &mut self,
        simd: S,
        forests: &[Forest],
        queries: &[Descriptor],
        budget: Budget,
        count: usize,
    ) {
        let Self { matches, origins, further } = self;
        let tiers = || forests.iter().flat_map(|forest| &forest.tiers);
        let largest = tiers().map(|tier| tier.standing).max().unwrap_or(0).max(1);
        let (mut first_item, mut limit) = (0, i32::MAX);
        matches.clear();
        for tier in tiers() {
            // The leaves of a smaller tree are wider, so fewer of them reach as far.
            let share = (tier.standing as f32 / largest as f32).sqrt();
            let leaves = ((budget.leaves as f32 * share).round() as usize).max(1);
            let stands = |item: &Origin| tier.stands(item);
            let stands = (tier.held > tier.standing).then_some(&stands as _);
            further.clear();
            tier.tree.search(simd, queries, Budget { leaves, ..budget }, stands, further);
            if first_item == 0 {
                std::mem::swap(matches, further);
            } else {
                let near = further.iter().filter(|found| found.distance <= limit);
                matches.extend(near.map(|found| Match { item: found.item + first_item, ..*found }));
                keep_neighbours(matches, budget.neighbours.max(1));
            }
            limit = limit.min(keep_nearest(matches, count));
            first_item += tier.tree.items.len() as u32;
        }
        origins.clear();
        origins.resize(matches.len(), Origin::zeroed());
        first_item = 0;
        for tier in tiers() {
            for (found, origin) in matches.iter().zip(&mut *origins) {
                if let Some(item) =
                    tier.tree.items.get(found.item.wrapping_sub(first_item) as usize)
                {
                    *origin = item.of(tier.members[item.view as usize].row);
                }
            }
            first_item += tier.tree.items.len() as u32;
        }
        matches.iter_mut().zip(0..).for_each(|(found, place)| found.item = place);
    }
}

/// Puts the matches in order, and keeps each query's nearest `count`.
fn keep_neighbours(matches: &mut Vec<Match>, count: usize) {
    matches.sort_by_key(|found| u64::from(found.query) << 32 | found.distance as u64);
    let (mut last, mut rank) = (u32::MAX, 0);
    matches.retain(|found| {
        (last, rank) = (found.query, if found.query == last { rank + 1 } else { 0 });
        rank < count
    });
}

/// Keeps about `count` matches, those at the least distances, in their order. Gives the distance
/// beyond which none was kept.
fn keep_nearest(matches: &mut Vec<Match>, count: usize) -> i32 {
    if count >= matches.len() {
        return i32::MAX;
    }
    let mut distances: Vec<i32> = matches.iter().map(|found| found.distance).collect();
    let limit = *distances.select_nth_unstable(count).1;
    matches.retain(|found| found.distance <= limit);
    limit
}

#[cfg(test)]
#[path = "forest_tests.rs"]
mod tests;
