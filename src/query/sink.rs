//! The fold as a reader sees it.

use std::any::Any;
use std::io::Read;
use std::sync::Arc;

use super::fold::Fold;
use super::snapshot;
use crate::error::Result;
use crate::table::{Events, Mergeable, Prepare, Sink, Snapshot, Wanted};

/// Fewer than the causes that a table holds.
const SMALL_ROWS: usize = 5000;

impl Sink for Fold {
    fn wanted(&self) -> Wanted {
        self.filter.add_wants(self.detail.as_ref().map(|it| it.recipe.wanted()).unwrap_or_default())
    }

    fn prepare(&self) -> Option<Prepare> {
        let recipe = self.recipe();
        Some(Arc::new(move |batch, rows| Box::new(recipe.filtered_partial(batch, rows))))
    }

    fn begin_file(&mut self, name: &str) -> Result<()> {
        self.detail.iter_mut().for_each(|detail| detail.begin_file(name, &self.total));
        Ok(())
    }

    fn record(&mut self, mut events: Events<'_>) -> Result<()> {
        let partial =
            events.take_prepared(|batch, rows| self.recipe().filtered_partial(batch, rows));
        self.merge_partial(partial, events)
    }

    fn end_file(&mut self) {
        self.detail.iter_mut().for_each(|detail| detail.end_file(&self.total));
    }

    fn mergeable(&mut self) -> Result<&mut dyn Mergeable> {
        Ok(self)
    }
}

impl Mergeable for Fold {
    fn fork(&self) -> Box<dyn Mergeable> {
        let detail = self.detail.as_ref().map(|detail| Box::new(detail.fork()));
        Box::new(Self {
            detail,
            filter: self.filter.clone(),
            ..Self::new().max_errors(self.max_errors)
        })
    }

    fn is_small(&self) -> bool {
        self.tools.len() + self.detail.as_ref().map_or(0, |detail| detail.capped_rows())
            < SMALL_ROWS
    }

    fn merges_exactly(&self, fork: &dyn Mergeable) -> bool {
        let fork: &Self = (fork as &dyn Any).downcast_ref().expect("`fork` made it");
        let fits = self.detail.as_ref().zip(fork.detail.as_ref()).is_none_or(|(own, theirs)| {
            own.subtools.has_room_for(&theirs.subtools) && own.recipe.by == theirs.recipe.by
        });
        fits && { self.total }.checked_merge(&fork.total).is_ok()
    }

    fn load(&self, input: &mut dyn Read, name: &Arc<str>) -> Result<Snapshot> {
        let fold = snapshot::load(input, name, self.max_errors, &self.filter.prices)?;
        let (coverage, has_others) = (fold.coverage.clone(), fold.has_others());
        Ok(Snapshot { coverage, has_calls: fold.total.calls > 0, has_others, sums: Box::new(fold) })
    }

    fn append(&mut self, later: Box<dyn Mergeable>) -> Result<()> {
        self.merge(*(later as Box<dyn Any>).downcast().expect("`fork` or `load` made it"))
    }
}
