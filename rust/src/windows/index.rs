//! The learned windows of all views, in one forest of kd-trees for colour views and one for grey.
//!
//! Adding and removing only note the change. The next search or save works all such notes into
//! the forests at once, so a thousand additions in a row cost one build.

use std::sync::Arc;

use arc_swap::ArcSwap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::forest::{Forest, Windows};
use super::learn::{self, REVISION};
use super::plan::Plan;
use super::probe_table::ProbeTable;
use crate::base::error::{Result, check_stored, damaged};
use crate::base::threads::Control;
use crate::model::Gallery;
use crate::store::{Reader, Writer};
use crate::windows::descriptor::BASIS_TEXT;

const KINDS: [&str; 2] = ["colour", "grey"];

/// Of the colour views and of the grey ones.
pub type Forests = [Forest; 2];

pub struct Index {
    /// The number of windows of each row.
    pub counts: Vec<u32>,
    state: ArcSwap<State>,
}

#[derive(Clone)]
enum State {
    Ready(Arc<Ready>),
    Changed(Changes),
}

#[derive(Clone, Default)]
struct Changes {
    /// With the rows that their views have now.
    forests: Forests,
    /// The windows that have yet to join them.
    fresh: Vec<(u32, Arc<Windows>)>,
    probes: ProbeTable,
    /// How many of the first rows the `probes` still hold for.
    probed: usize,
}

/// An index with no changes outstanding.
pub struct Ready {
    forests: Arc<Forests>,
    pub probes: ProbeTable,
    /// For the latest few searches that asked for only some objects.
    narrowed: ArcSwap<Vec<(Vec<u32>, Arc<Forests>)>>,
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
        Self::new(Vec::new(), State::Changed(Changes::default()))
    }
}

impl Clone for Index {
    fn clone(&self) -> Self {
        Self { counts: self.counts.clone(), state: ArcSwap::new(self.state.load_full()) }
    }
}

impl Changes {
    fn renumber(&mut self, new_row: impl Fn(u32) -> Option<u32>) {
        self.forests = self.forests.each_ref().map(|forest| forest.renumbered(&new_row));
        self.fresh.retain_mut(|(row, _)| new_row(*row).map(|new| *row = new).is_some());
    }
}

impl Index {
    fn new(counts: Vec<u32>, state: State) -> Self {
        Self { counts, state: ArcSwap::from_pointee(state) }
    }

    /// A copy of the outstanding changes, to which the caller adds its own.
    fn changes(&self) -> Changes {
        match &**self.state.load() {
            State::Changed(changes) => changes.clone(),
            State::Ready(ready) => Changes {
                forests: Forests::clone(&ready.forests),
                fresh: Vec::new(),
                probes: ready.probes.clone(),
                probed: self.counts.len(),
            },
        }
    }

    /// The least and the greatest pixels per unit at which a row has windows.
    pub fn scales(gallery: &Gallery, row: u32) -> [f32; 2] {
        plan(gallery, row).scales
    }

    /// The index of `after`, which is `before` and some new rows.
    pub fn with(&self, before: &Gallery, after: &Gallery, control: &Control) -> Result<Self> {
        let old = before.objects.iter().zip(&after.objects);
        let grown = old.filter(|(old, new)| old.views != new.views).flat_map(|(old, _)| &old.rows);
        let replanned = grown.copied().filter(|&row| plan(before, row) != plan(after, row));
        let due = replanned.chain(before.views.len() as u32..after.views.len() as u32);
        Self::learned(self.counts.clone(), self.changes(), after, due.collect(), control)
    }

    /// The index in which the rows that are `due` have new windows. Advances `control` for each
    /// source row that had none.
    fn learned(
        mut counts: Vec<u32>,
        mut changes: Changes,
        after: &Gallery,
        mut due: Vec<u32>,
        control: &Control,
    ) -> Result<Self> {
        due.sort_unstable();
        let is_new = |row: u32| row as usize >= counts.len();
        let learned = due.par_iter().map(|&row| {
            control.check()?;
            let windows = learn::windows(&after.view(row).look, &plan(after, row));
            if is_new(row) && after.view(row).variant.is_source() {
                control.advance();
            }
            Ok((row, Arc::<Windows>::from(windows)))
        });
        let learned = learned.collect::<Result<Vec<_>>>()?;
        if !due.iter().copied().all(is_new) {
            changes.renumber(|row| due.binary_search(&row).is_err().then_some(row));
        }
        counts.resize(after.views.len(), 0);
        learned.iter().for_each(|(row, windows)| counts[*row as usize] = windows.len() as u32);
        changes.fresh.extend(learned);
        Ok(Self::new(counts, State::Changed(changes)))
    }

    /// The index of `after`, in which each row of `before` has moved as stated, or gone.
    pub fn without(
        &self,
        before: &Gallery,
        after: &Gallery,
        moved: &[Option<u32>],
        control: &Control,
    ) -> Result<Self> {
        let counts = self.counts.iter().zip(moved).filter_map(|(&count, row)| row.map(|_| count));
        let mut changes = self.changes();
        changes.renumber(|row| moved[row as usize]);
        let stays = |&row: &u32| {
            moved[row as usize] == Some(row) && before.view(row).object == after.view(row).object
        };
        changes.probed = (0..changes.probed as u32).take_while(stays).count();
        // The views that remain of an object share its windows among fewer.
        let due = moved.iter().zip(0..).filter_map(|(new, old)| {
            let views = |gallery: &Gallery, row| gallery.object(gallery.view(row).object).views;
            new.filter(|&new| {
                views(before, old) != views(after, new) && plan(before, old) != plan(after, new)
            })
        });
        Self::learned(counts.collect(), changes, after, due.collect(), control)
    }

    /// Threads that get here together each do the work, with the same result, rather than wait.
    pub fn ready(&self, gallery: &Gallery, control: &Control) -> Result<Arc<Ready>> {
        let state = self.state.load_full();
        let changes = match &*state {
            State::Ready(ready) => return Ok(ready.clone()),
            State::Changed(changes) => changes,
        };
        let mut fresh =
            Vec::from_iter(changes.fresh.iter().map(|(row, windows)| (*row, &**windows)));
        fresh.sort_by_key(|&(row, _)| row);
        let (grey, colour): (Vec<_>, Vec<_>) =
            fresh.into_iter().partition(|&(row, _)| gallery.view(row).look.shape.grey);
        let [colour_forest, grey_forest] = &changes.forests;
        let forests = [colour_forest.grown(&colour, control), grey_forest.grown(&grey, control)];
        control.check()?;
        let ready = Ready::new(forests, changes.probes.updated(gallery, changes.probed));
        self.state.compare_and_swap(&state, Arc::new(State::Ready(ready.clone())));
        Ok(ready)
    }

    pub fn read(reader: &Reader, gallery: &Gallery, control: &Control) -> Result<Self> {
        if reader.text("windows")? != recipe() {
            return Self::default().with(&Gallery::default(), gallery, control);
        }
        let forests = [Forest::read(KINDS[0], reader)?, Forest::read(KINDS[1], reader)?];
        let mut counts = vec![None; gallery.views.len()];
        for member in forests.iter().flat_map(Forest::members) {
            let count = counts.get_mut(member.row as usize);
            check_stored(
                count.is_some_and(|count| count.replace(member.windows).is_none()),
                "windows",
            )?;
        }
        let counts = counts.into_iter().collect::<Option<_>>().ok_or_else(|| damaged("windows"))?;
        let probes = ProbeTable::default().updated(gallery, 0);
        Ok(Self::new(counts, State::Ready(Ready::new(forests, probes))))
    }

    /// What [`Self::write`] needs.
    pub fn storable(&self, gallery: &Gallery, control: &Control) -> Result<Forests> {
        Ok(self.ready(gallery, control)?.forests.each_ref().map(Forest::swept))
    }

    pub fn write<'a>(storable: &'a Forests, writer: &mut Writer<'a>) {
        writer.text("windows", recipe());
        storable.iter().zip(KINDS).for_each(|(forest, name)| forest.write(name, writer));
    }
}

impl Ready {
    fn new(forests: Forests, probes: ProbeTable) -> Arc<Self> {
        Arc::new(Self { forests: Arc::new(forests), probes, narrowed: ArcSwap::default() })
    }

    /// The forests in which to find the sorted `objects`.
    pub fn forests(
        &self,
        gallery: &Gallery,
        objects: Option<&[u32]>,
        control: &Control,
    ) -> Result<Arc<Forests>> {
        const REMEMBERED: usize = 8;
        /// A tree of their own pays only for objects that have at most one in so many of the views.
        const MIN_NARROWING: usize = 4;
        let rows = |objects: &[u32]| {
            objects.iter().map(|&object| gallery.object(object).rows.len()).sum::<usize>()
        };
        let Some(objects) =
            objects.filter(|objects| MIN_NARROWING * rows(objects) <= gallery.views.len())
        else {
            return Ok(self.forests.clone());
        };
        if let Some((_, known)) = self.narrowed.load().iter().find(|(known, _)| known == objects) {
            return Ok(known.clone());
        }
        let wanted = |row| objects.binary_search(&gallery.view(row).object).is_ok();
        let forests = Arc::new(self.forests.each_ref().map(|all| all.narrowed(wanted, control)));
        control.check()?;
        let latest = [(objects.to_vec(), forests.clone())];
        self.narrowed
            .rcu(|old| Vec::from_iter(latest.iter().chain(&**old).take(REMEMBERED).cloned()));
        Ok(forests)
    }
}
