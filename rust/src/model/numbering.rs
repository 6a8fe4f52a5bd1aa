//! The views and objects as users count them: without the variants and the negatives.

use super::{Object, View};

#[derive(Clone, Default)]
pub struct Numbering {
    /// The row of each view that was given for a known object.
    pub rows: Vec<u32>,
    /// The gallery's index of each known object.
    pub objects: Vec<u32>,
    /// For each row, the place of its source among `rows`, unless it is a negative's.
    views: Vec<Option<u32>>,
}

impl Numbering {
    pub(super) fn new(objects: &[Object], views: &[View]) -> Self {
        let is_known = |&object: &u32| !objects[object as usize].negative;
        let mut rows = Vec::new();
        let numbers = views.iter().zip(0..).map(|(view, row)| {
            is_known(&view.object).then(|| {
                rows.extend(view.variant.is_source().then_some(row));
                rows.len() as u32 - 1
            })
        });
        let views = numbers.collect();
        Self { rows, objects: (0..objects.len() as u32).filter(is_known).collect(), views }
    }

    /// The number under which a row is reported. A negative's has none.
    pub fn view(&self, row: u32) -> Option<u32> {
        self.views[row as usize]
    }

    /// The same for an object.
    pub fn object(&self, object: u32) -> Option<u32> {
        self.objects.binary_search(&object).ok().map(|number| number as u32)
    }
}
