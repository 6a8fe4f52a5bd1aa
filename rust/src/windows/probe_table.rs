//! The probes of every row, in pages that the versions of a model share.

use std::ops::Index;
use std::sync::Arc;

use rayon::prelude::*;

use super::probes::Probes;
use crate::model::Gallery;

const PAGE_ROWS: usize = 64;

#[derive(Clone, Default)]
pub struct ProbeTable {
    /// All but the last are full.
    pages: Vec<Arc<[Probes]>>,
}

impl ProbeTable {
    /// The table for a gallery whose first `kept` rows are as they were.
    pub fn updated(&self, gallery: &Gallery, kept: usize) -> Self {
        let mut pages = self.pages[..kept / PAGE_ROWS].to_vec();
        let views = gallery.views[pages.len() * PAGE_ROWS..].par_chunks(PAGE_ROWS);
        pages.par_extend(views.with_min_len(4).map(|views| {
            let probes = views.iter();
            Arc::from_iter(
                probes.map(|view| vectorised!(simd => Probes::new(simd, view.object, &view.look))),
            )
        }));
        Self { pages }
    }
}

impl Index<usize> for ProbeTable {
    type Output = Probes;

    #[inline(always)]
    fn index(&self, row: usize) -> &Probes {
        &self.pages[row / PAGE_ROWS][row % PAGE_ROWS]
    }
}
