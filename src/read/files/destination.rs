//! Where a reader's events go, once the filter has passed them.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::query::fold::{Fold, Partial, Recipe};
use crate::table::filter::Filter;
use crate::table::{Batch, Event, Events, Prepare, Row, Subject, Wanted};

pub trait Destination {
    fn wanted(&self) -> Wanted;

    /// What `record` would like other threads to have done.
    fn prepare(&self) -> Option<Prepare> {
        None
    }

    fn begin_file(&mut self, _name: &str) -> Result<()> {
        Ok(())
    }

    fn record(&mut self, events: Events<'_>) -> Result<()>;

    fn end_file(&mut self) {}

    /// The fold behind it, into which snapshots can be merged.
    fn fold(&mut self) -> Result<&mut Fold> {
        let message = "a snapshot holds counts, not events; read the trace that it was made from";
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

pub struct Folding<'a> {
    pub fold: &'a mut Fold,
    pub filter: &'a Filter,
}

pub struct Prepared {
    /// The rows that the filter kept, unless it keeps all.
    kept: Option<Vec<Row>>,
    partial: Partial,
}

impl Prepared {
    fn new(filter: &Filter, recipe: &Recipe, batch: &Batch, rows: &[Row]) -> Self {
        Self::of_kept(
            recipe,
            batch,
            filter.kept_rows(batch, rows),
            filter.test(batch),
            filter.picks_calls(),
        )
    }

    /// `keeps` is the test for all that is no call, and `picks_calls` says that some calls of a scope
    /// may have been dropped while others were kept.
    pub fn of_kept(
        recipe: &Recipe,
        batch: &Batch,
        kept: Cow<'_, [Row]>,
        mut keeps: impl FnMut(Subject<'_>) -> bool,
        picks_calls: bool,
    ) -> Self {
        let turns: Vec<_> =
            batch.turns.iter().filter(|turn| keeps(turn.subject())).copied().collect();
        let mut partial = recipe.partial(batch, &kept, &turns);
        // These are about all the calls of a scope.
        if let Some(detail) = partial.detail.as_mut().filter(|_| !picks_calls) {
            let offers =
                batch.offers.iter().filter(|it| keeps(Subject::of_scope(it.scope, it.at_ms)));
            detail.offered_servers = offers.map(|offer| offer.server.clone()).collect();
            if let Some(recipe) = &recipe.detail
                && (batch.has_runs() || recipe.has_runs_of_events)
            {
                recipe.add_runs(detail, batch, &kept, &turns, |note| keeps(note.subject()));
            }
        }
        Self { kept: if let Cow::Owned(kept) = kept { Some(kept) } else { None }, partial }
    }

    pub fn merge_into(
        self,
        fold: &mut Fold,
        Events { batch, rows, locate, .. }: Events<'_>,
    ) -> Result<()> {
        let rows = self.kept.as_deref().unwrap_or(rows);
        fold.merge_partial(self.partial, Events { batch, rows, prepared: None, locate })
    }
}

impl Destination for Folding<'_> {
    fn wanted(&self) -> Wanted {
        self.filter.add_wants(self.fold.wanted())
    }

    fn prepare(&self) -> Option<Prepare> {
        let (filter, recipe) = (self.filter.clone(), self.fold.recipe());
        Some(Arc::new(move |batch, rows| Box::new(Prepared::new(&filter, &recipe, batch, rows))))
    }

    fn begin_file(&mut self, name: &str) -> Result<()> {
        self.fold.begin_file(name);
        Ok(())
    }

    fn record(&mut self, mut events: Events<'_>) -> Result<()> {
        let prepared: Prepared = match events.prepared.take() {
            Some(prepared) => *prepared.downcast().expect("`prepare` made it"),
            None => Prepared::new(self.filter, &self.fold.recipe(), events.batch, events.rows),
        };
        prepared.merge_into(self.fold, events)
    }

    fn end_file(&mut self) {
        self.fold.end_file();
    }

    fn fold(&mut self) -> Result<&mut Fold> {
        Ok(self.fold)
    }
}

pub struct ForEach<'a, F> {
    pub on_event: F,
    pub filter: &'a Filter,
}

impl<F: FnMut(&Event<'_>) -> io::Result<()>> Destination for ForEach<'_, F> {
    fn wanted(&self) -> Wanted {
        self.filter.add_wants(Wanted::whole_events())
    }

    fn record(&mut self, Events { batch, rows, .. }: Events<'_>) -> Result<()> {
        let rows = self.filter.kept_rows(batch, rows);
        rows.iter().try_for_each(|row| (self.on_event)(&batch.event(row))).map_err(Error::writing)
    }
}
