//! From inputs to a fold: lists the files, tells their formats, and reads them as one trace.

mod ahead;
mod archives;
mod beside;
mod companions;
pub(crate) mod destination;
mod file;
mod harbor;
mod intake;
mod last_session;
mod lister;
mod local;
mod mapped_fields;
mod notes;
mod old_opencode;
mod outcome;
mod own_tables;
mod pages;
mod pass;
mod role;
mod row_listers;
mod schedule;
mod splitter;
mod stamps;
mod subagents;
mod tables;

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use destination::{Folding, ForEach};
use lister::Lister;
pub use local::{LocalLogs, LocalPlace};
pub use role::{Role, is_archive};

use splitter::Splitter;

use crate::error::{Error, Result};
use crate::query::fold::Fold;
use crate::query::report::{Invocation, Listing, Report, Selection};
use crate::scan::input::{Input, Progress};
use crate::scan::pool;
use crate::scan::tuning::Tuning;
use crate::table::filter::{Filter, Rule, Split};
use crate::table::{Coverage, Event, Format, Mapping};

/// Reads inputs, in the order given, as one trace. The result is the same at any number of threads.
#[derive(Clone, Debug)]
pub struct Reader {
    threads: usize,
    lenient: bool,
    tuning: Tuning,
    format: Option<Format>,
    mapping: Option<Arc<Mapping>>,
    filter: Filter,
    progress: Progress,
    /// Canonical folders that links in a folder must not lead out of.
    roots: Option<Vec<PathBuf>>,
}

/// What a [`Reader`] has to say beside the events.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reading {
    /// What was read, and what in it did not become an event.
    pub coverage: Coverage,
    /// The first few things that leniency repaired or skipped.
    pub tolerated: Vec<Error>,
    /// What else the user should hear, in words, such as that no call had a key of the filter.
    pub caveats: Vec<String>,
    invocation: Invocation,
}

impl Reading {
    /// Gives the report of what was read its findings and its filters.
    pub fn explain(&self, report: &mut Report) {
        report.explain(&self.invocation);
    }
}

impl Reader {
    /// A strict reader that tells formats by their content and uses all available cores.
    pub fn new() -> Self {
        Self {
            threads: pool::available_threads(),
            lenient: false,
            tuning: Tuning::default(),
            format: None,
            mapping: None,
            filter: Filter::default(),
            progress: Progress::default(),
            roots: None,
        }
    }

    /// Uses this many threads, the calling one included.
    #[must_use]
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.threads = threads.get();
        self
    }

    /// Repairs or skips invalid events and broken lines, and keeps what a cut-off file has.
    #[must_use]
    pub fn lenient(mut self, lenient: bool) -> Self {
        self.lenient = lenient;
        self
    }

    /// Reads every input but a snapshot as this format.
    #[must_use]
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// Reads events from records that have other names for their fields.
    #[must_use]
    pub fn mapping(mut self, mapping: Mapping) -> Self {
        self.mapping = Some(mapping.into());
        self
    }

    /// Passes on only the events that `filter` keeps. A snapshot cannot be filtered.
    #[must_use]
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter = filter;
        self
    }

    /// Reports to `progress`, and stops when it is cancelled.
    #[must_use]
    pub fn progress(mut self, progress: Progress) -> Self {
        self.progress = progress;
        self
    }

    /// Chooses the route, for tests.
    #[cfg(feature = "tuning")]
    #[must_use]
    pub fn tuning(mut self, tuning: Tuning) -> Self {
        self.tuning = tuning;
        self
    }

    #[cfg(feature = "mcp")]
    pub(crate) fn confined_to(mut self, roots: Vec<PathBuf>) -> Self {
        self.roots = Some(roots);
        self
    }

    fn invocation(&self, inputs: &[Input<'_>]) -> Invocation {
        let mut words: Vec<String> = inputs.iter().map(Input::argument).collect();
        words.dedup_by(|word, before| word == "--local" && word == before);
        let zone = Some(self.filter.zone().to_string()).filter(|zone| zone != "UTC");
        let options = (self.format.iter().map(|format| ("--from", format.to_string())))
            .chain(
                self.mapping
                    .iter()
                    .flat_map(|mapping| &mapping.pairs)
                    .map(|pair| ("--map", pair.clone())),
            )
            .chain(zone.map(|zone| ("--timezone", zone)));
        words.extend(
            options
                .flat_map(|(flag, value)| [flag.to_owned(), value])
                .chain(self.lenient.then(|| "--lenient".to_owned())),
        );
        Invocation { inputs: words, filters: self.filter.flags().to_vec(), has_snapshots: false }
    }

    /// Reads `inputs` into `fold`. Within one such read, copies of a logged row count once, and a
    /// run is joined from all its files.
    pub fn fold<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        fold: &mut Fold,
    ) -> Result<Reading> {
        if let Some(detail) = &mut fold.detail {
            detail.recipe.ignores_streaks = self.filter.picks_outcomes();
        }
        let is_summary = fold.detail.is_none();
        let word = |error: Error| if is_summary { error.in_contract_terms() } else { error };
        let destination = &mut Folding { fold, filter: &self.filter };
        let outcome = self.read(inputs, destination).map_err(word)?;
        fold.coverage.merge(&outcome.outside_snapshots);
        fold.logged_keys.check()?;
        fold.why_empty = outcome.why_empty.map(word);
        Ok(outcome.reading)
    }

    /// Reads `inputs` into a [detailed](Fold::detailed) fold, and finishes its report, with the findings.
    pub fn report<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        fold: Fold,
    ) -> Result<(Report, Reading)> {
        let mut fold = fold.max_errors(0);
        let mut reading = self.fold(inputs, &mut fold)?;
        reading.caveats.extend(fold.caveats());
        let mut report = fold.into_report()?;
        reading.explain(&mut report);
        Ok((report, reading))
    }

    /// Reads `inputs` once, into the base fold and the new one. A side that gets nothing is an error.
    pub fn fold_split<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        split: &Split,
        folds: &mut [Fold; 2],
    ) -> Result<Reading> {
        let splits_outcomes =
            matches!(&split.rule, Rule::By(filters, _) if filters[0].picks_outcomes());
        for detail in folds.iter_mut().filter_map(|fold| fold.detail.as_mut()) {
            detail.recipe.ignores_streaks = self.filter.picks_outcomes() || splits_outcomes;
        }
        let mut splitter = Splitter::new(folds, &self.filter, &split.rule);
        let mut outcome = self.read(inputs, &mut splitter)?;
        outcome.reading.caveats.extend(splitter.caveats());
        if let Some(error) = outcome.why_empty {
            return Err(error);
        }
        for (fold, name) in folds.iter_mut().zip(split.names()) {
            if fold.total.calls == 0 && !fold.has_others() {
                let why = outcome.reading.caveats.iter().map(|caveat| format!("; {caveat}"));
                return Err(Error::invalid(format!(
                    "nothing is on the side {name:?} of the split{}",
                    why.collect::<String>() )).with_hint("a report by the same key, or by day, lists what the input has; an archive keeps a field of your own only if --by named it".to_owned()));
            }
            fold.coverage.merge(&outcome.outside_snapshots);
        }
        Ok(outcome.reading)
    }

    /// Lists single calls of `inputs`. A trace without events is an error.
    pub fn list<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        selection: Selection,
    ) -> Result<(Listing, Reading)> {
        let mut lister = Lister::new(&self.filter, selection);
        let outcome = self.read(inputs, &mut lister)?;
        let listing = Listing { filters: outcome.reading.invocation.filters(), ..lister.finish() };
        outcome.why_empty.map_or(Ok((listing, outcome.reading)), Err)
    }

    /// Calls `on_event` with each event of `inputs`, in order, until it fails.
    pub fn for_each<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        on_event: impl FnMut(&Event<'_>) -> io::Result<()>,
    ) -> Result<Reading> {
        self.read(inputs, &mut ForEach { on_event, filter: &self.filter })
            .map(|outcome| outcome.reading)
    }
}

impl Default for Reader {
    fn default() -> Self {
        Self::new()
    }
}
