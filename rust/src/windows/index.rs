//! The learned windows of all views, in one kd-tree for colour views and one for grey.
//!
//! Adding and removing only note the change. The next search or save works all such notes into
//! the trees at once, so a thousand additions in a row cost one build.

use std::sync::Arc;

use arc_swap::ArcSwap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::learn::{self, REVISION};
use super::origin::{Origin, SLANTS};
use super::plan::Plan;
use crate::base::error::{Result, check_stored};
use crate::base::memory;
use crate::base::threads::Control;
use crate::kdtree::bytes::{Descriptor, Tree};
use crate::model::Gallery;
use crate::store::{Reader, Writer};
use crate::windows::descriptor::{BASIS_TEXT, without_colour};
use crate::windows::probes::Probes;

const TREES: [&str; 2] = ["colour", "grey"];
/// A tree is built anew once the points changed since its last build reach this share of it.
const WORN: f32 = 0.3;

type Windows = Arc<Vec<(Descriptor, Origin)>>;
pub type Trees = Vec<Tree<Origin>>;

pub struct Index {
    /// The number of windows of each row.
    pub counts: Vec<u32>,
    state: ArcSwap<State>,
}

#[derive(Clone)]
struct State {
    base: Arc<Ready>,
    /// The row that each of the base's rows has now, if its windows still stand.
    moved: Vec<Option<u32>>,
    fresh: Vec<(u32, Windows)>,
    changed: bool,
}

/// An index with no changes outstanding.
pub struct Ready {
    trees: [Tree<Origin>; 2],
    /// Points added to or removed from each tree since it was built.
    wear: [u64; 2],
    pub probes: Vec<Probes>,
    /// Trees made for the latest few kinds of search: of a grey picture, or for a few objects.
    special: ArcSwap<Vec<(Purpose, Arc<Trees>)>>,
}

#[derive(Clone, PartialEq)]
struct Purpose {
    in_colour: bool,
    objects: Option<Vec<u32>>,
}

fn plan(gallery: &Gallery, row: u32) -> Plan {
    let view = gallery.view(row);
    Plan::new(&view.look, gallery.object(view.object).views)
}

/// Names the way that this release makes windows.
fn recipe() -> String {
    format!("{REVISION}-{:016x}", xxh3_64(BASIS_TEXT.trim().as_bytes()))
}

impl Default for Index {
    fn default() -> Self {
        let trees = [(); 2].map(|()| Tree::new(Vec::new()));
        Self {
            counts: Vec::new(),
            state: State::merged(Ready::new(&Gallery::default(), trees, [0; 2])).shared(),
        }
    }
}

impl Clone for Index {
    fn clone(&self) -> Self {
        Self { counts: self.counts.clone(), state: ArcSwap::new(self.state.load_full()) }
    }
}

impl State {
    fn merged(ready: Ready) -> Self {
        Self {
            moved: (0..ready.probes.len() as u32).map(Some).collect(),
            base: Arc::new(ready),
            fresh: Vec::new(),
            changed: false,
        }
    }

    fn shared(self) -> ArcSwap<Self> {
        ArcSwap::from_pointee(self)
    }

    fn renumbered(&self, new_row: impl Fn(u32) -> Option<u32>) -> Self {
        Self {
            base: self.base.clone(),
            moved: self.moved.iter().map(|row| new_row((*row)?)).collect(),
            fresh: self
                .fresh
                .iter()
                .filter_map(|(row, windows)| Some((new_row(*row)?, windows.clone())))
                .collect(),
            changed: true,
        }
    }
}

impl Index {
    /// The least and the greatest pixels per unit at which a row has windows.
    pub fn scales(gallery: &Gallery, row: u32) -> [f32; 2] {
        plan(gallery, row).scales
    }

    /// The index of `after`, which is `before` and some new rows.
    pub fn with(&self, before: &Gallery, after: &Gallery, control: &Control) -> Result<Self> {
        let grown = |object: u32| before.object(object).views != after.object(object).views;
        let is_due = |row: u32| {
            row as usize >= before.views.len()
                || (grown(after.view(row).object) && plan(before, row) != plan(after, row))
        };
        let due: Vec<u32> = (0..after.views.len() as u32).filter(|&row| is_due(row)).collect();
        self.learned(after, &due, control)
    }

    /// A copy in which the sorted rows that are `due` have new windows. Advances `control` for each
    /// source row that had none.
    fn learned(&self, after: &Gallery, due: &[u32], control: &Control) -> Result<Self> {
        let learned = due.par_iter().map(|&row| {
            control.check()?;
            let windows = learn::windows(&after.view(row).look, &plan(after, row));
            if row as usize >= self.counts.len() && after.view(row).variant.is_source() {
                control.advance();
            }
            Ok((row, Arc::new(windows)))
        });
        let learned = learned.collect::<Result<Vec<_>>>()?;
        let mut counts = self.counts.clone();
        counts.resize(after.views.len(), 0);
        learned.iter().for_each(|(row, windows)| counts[*row as usize] = windows.len() as u32);
        let state = self.state.load_full();
        let mut state = state.renumbered(|row| due.binary_search(&row).is_err().then_some(row));
        state.fresh.extend(learned);
        Ok(Self { counts, state: state.shared() })
    }

    /// The index of `after`, in which each row of `before` has moved as stated, or gone.
    pub fn without(
        &self,
        before: &Gallery,
        after: &Gallery,
        moved: &[Option<u32>],
        control: &Control,
    ) -> Result<Self> {
        let counts = self
            .counts
            .iter()
            .zip(moved)
            .filter(|(_, row)| row.is_some())
            .map(|(&count, _)| count)
            .collect();
        let state = self.state.load_full();
        let kept = Self { counts, state: state.renumbered(|row| moved[row as usize]).shared() };
        // The views that remain of an object share its windows among fewer.
        let due = moved
            .iter()
            .zip(0..)
            .filter_map(|(new, old)| new.filter(|&new| plan(before, old) != plan(after, new)));
        kept.learned(after, &due.collect::<Vec<_>>(), control)
    }

    /// Threads that get here together each do the work, with the same result, rather than wait.
    pub fn ready(&self, gallery: &Gallery, control: &Control) -> Result<Arc<Ready>> {
        let before = self.state.load_full();
        if !before.changed {
            return Ok(before.base.clone());
        }
        let mut state = State::clone(&before);
        state.fresh.sort_by_key(|&(row, _)| row);
        let keep = |origin: Origin| Some(origin.of(state.moved[origin.view as usize]?));
        let mut wear = state.base.wear;
        let trees = [0, 1].map(|kind| {
            let (old, is_in_tree) = (&state.base.trees[kind], |row: u32| {
                usize::from(gallery.view(row).look.shape.grey) == kind
            });
            let total: usize = (0..)
                .zip(&self.counts)
                .filter(|&(row, _)| is_in_tree(row))
                .map(|(_, &count)| count as usize)
                .sum();
            let fresh = || state.fresh.iter().filter(|&&(row, _)| is_in_tree(row));
            let added: usize = fresh().map(|(_, windows)| windows.len()).sum();
            wear[kind] =
                wear[kind].saturating_add((added + old.len().abs_diff(total - added)) as u64);
            let rebuild = wear[kind] as f32 >= WORN * total as f32;
            let mut points = memory::with_capacity(if rebuild { total } else { added });
            if rebuild {
                points.extend(old.points(keep));
                wear[kind] = 0;
            }
            for &(view, ref windows) in fresh() {
                points.extend(
                    windows.iter().map(|&(descriptor, origin)| (descriptor, origin.of(view))),
                );
            }
            if rebuild { Tree::stoppable(points, control) } else { old.edited(&keep, points) }
        });
        control.check()?;
        let merged = State::merged(Ready::new(gallery, trees, wear));
        self.state.compare_and_swap(&before, Arc::new(merged));
        Ok(self.state.load().base.clone())
    }

    pub fn read(reader: &Reader, gallery: &Gallery, control: &Control) -> Result<Self> {
        if reader.text("windows")? != recipe() {
            return Self::default().with(&Gallery::default(), gallery, control);
        }
        let is_sound = |origin: &Origin| {
            (origin.view as usize) < gallery.views.len() && usize::from(origin.slant) < SLANTS
        };
        let trees =
            [Tree::read(TREES[0], reader, is_sound)?, Tree::read(TREES[1], reader, is_sound)?];
        let (counts, wear) = (
            reader.tensor::<u32>("windows.counts")?.to_vec(),
            reader.tensor::<[u64; 2]>("windows.wear")?,
        );
        let total: usize = counts.iter().map(|&count| count as usize).sum();
        check_stored(
            counts.len() == gallery.views.len()
                && total == trees[0].len() + trees[1].len()
                && wear.len() == 1,
            "windows",
        )?;
        Ok(Self { counts, state: State::merged(Ready::new(gallery, trees, wear[0])).shared() })
    }

    /// `ready` is what [`Self::ready`] gave.
    pub fn write<'a>(&'a self, ready: &'a Ready, writer: &mut Writer<'a>) {
        writer.text("windows", recipe());
        writer.tensor("windows.counts", &self.counts);
        writer.copied("windows.wear", &[ready.wear]);
        ready.trees.iter().zip(TREES).for_each(|(tree, name)| tree.write(name, writer));
    }
}

impl Ready {
    fn new(gallery: &Gallery, trees: [Tree<Origin>; 2], wear: [u64; 2]) -> Self {
        let probes = gallery
            .views
            .par_iter()
            .with_min_len(256)
            .map(|view| vectorised!(simd => Probes::new(simd, view.object, &view.look)))
            .collect();
        Self { trees, wear, probes, special: ArcSwap::default() }
    }

    /// The trees for descriptors with their colour and without it, to find the sorted `objects`.
    pub fn trees(
        &self,
        gallery: &Gallery,
        in_colour: bool,
        objects: Option<&[u32]>,
        control: &Control,
    ) -> Result<Arc<Trees>> {
        const REMEMBERED: usize = 8;
        // A tree of their own pays only for a small share of the views.
        let rows = |objects: &[u32]| {
            objects.iter().map(|&object| gallery.object(object).rows.len()).sum::<usize>()
        };
        let objects = objects.filter(|objects| 4 * rows(objects) <= gallery.views.len());
        if objects.is_none() && (in_colour || self.trees[0].is_empty()) {
            return Ok(Arc::new(self.trees.to_vec()));
        }
        let purpose = Purpose { in_colour, objects: objects.map(<[u32]>::to_vec) };
        if let Some((_, trees)) = self.special.load().iter().find(|(known, _)| *known == purpose) {
            return Ok(trees.clone());
        }
        let wanted: Vec<bool> = gallery
            .views
            .iter()
            .map(|view| objects.is_none_or(|objects| objects.binary_search(&view.object).is_ok()))
            .collect();
        let points = |kind: usize| {
            self.trees[kind].points(|origin| wanted[origin.view as usize].then_some(origin))
        };
        let points = if in_colour {
            [memory::collect(points(0)), memory::collect(points(1))]
        } else {
            let stripped =
                points(0).map(|(descriptor, origin)| (without_colour(descriptor), origin));
            [Vec::new(), memory::collect(stripped.chain(points(1)))]
        };
        let trees = Arc::new(points.map(|points| Tree::stoppable(points, control)).to_vec());
        control.check()?;
        let latest = [(purpose, trees.clone())];
        self.special
            .rcu(|old| Vec::from_iter(latest.iter().chain(&**old).take(REMEMBERED).cloned()));
        Ok(trees)
    }
}
