//! The answer to each verb.

use std::io;

use super::Request;
use super::notes::missing_tokens;
use super::options::Verb;
use crate::error::{Error, Result};
use crate::query::compare::Comparison;
use crate::query::fold::{DetailRecipe, Fold};
use crate::query::gate::{Evidence, Judged};
use crate::query::list::{List, Plan, RowSelection};
use crate::query::report::{Invocation, Report};
use crate::query::snapshot;
use crate::query::summary::Summary;
use crate::read::archive::Archive;
use crate::read::files::{LocalLogs, Reader, Reading, open_snapshot};
use crate::scan::input::Input;
use crate::table::filter::exact_glob;
use crate::table::measures::Measure;
use crate::table::{Datum, Event, Table, Zone};

type Inputs<'a> = Vec<Input<'a>>;

impl Request {
    /// Answers as `agenttrace summarize` does.
    pub fn summarize(&mut self, inputs: Inputs<'_>) -> Result<Summary> {
        let (fold, reading) = self.fold(inputs, Fold::new().max_errors(self.max_errors))?;
        let summary = fold.into_summary()?;
        self.note_all(missing_tokens(&reading.coverage, &summary.totals()));
        Ok(summary)
    }

    /// Answers as `agenttrace report` does, with the findings.
    pub fn report(&mut self, inputs: Inputs<'_>) -> Result<Report> {
        self.take_zone_of_snapshot(&inputs);
        let reader = self.reader_of(&inputs)?;
        let mut report = self.report_by(&reader, inputs)?;
        if let Some(name) = self.group_order()? {
            report.sort_groups(name);
        }
        Ok(report)
    }

    /// Reports on the two sides of a comparison. If the request splits one trace, that is `new`.
    pub fn sides(&mut self, base: Inputs<'_>, new: Inputs<'_>) -> Result<[Report; 2]> {
        self.take_zone_of_snapshot(base.iter().chain(&new));
        let reader = self.reader_of(&new)?;
        let Some(split) = &self.split else {
            let base = self.report_by(&self.reader(), base)?;
            // Only now is the zone of a piped snapshot known.
            self.by.iter_mut().zip(&base.zone).for_each(|(by, zone)| by.zone = zone.clone());
            let new = self.report_by(&reader, new)?;
            let zones = base.zone.as_ref().zip(new.zone.as_ref()).filter(|_| self.by.is_some());
            return match zones.map(|(base, new)| [base, new].map(Zone::to_string)) {
                Some([base, new]) if base != new => Err(Error::invalid(format!(
                    "the days of the base are in {base}, and those of the new trace in {new}; \
                     give --timezone {new}, or if the base is a snapshot, make it again in that zone"
                ))),
                _ => Ok([base, new]),
            };
        };
        let (invocation, mut folds) =
            (self.invocation(&reader, &new), [(); 2].map(|()| self.detailed_fold().max_errors(0)));
        let reading = reader.fold_split(new, split, &mut folds)?;
        self.note_reading(&reading);
        let ([base, new], invocation) = (folds, with_reading(invocation, &reading));
        Ok([self.finish(base, &invocation)?, self.finish(new, &invocation)?])
    }

    /// Answers as `agenttrace compare` does, from the two [sides](Self::sides).
    pub fn compare<'a>(&self, sides: &'a [Report; 2]) -> Comparison<'a> {
        Comparison::new(sides, self.split.as_ref())
    }

    /// Decides the gates, or fails if one cannot be decided. A comparison's `report` is that of its new side.
    pub fn judge(
        &mut self,
        report: &Report,
        comparison: Option<&Comparison<'_>>,
    ) -> Result<Vec<Judged>> {
        let evidence = Evidence { report, comparison, ignores_noise: self.has("ignore_noise") };
        self.note_on_gates(evidence);
        // A count of nothing is 0, but a mistyped key must not pass for that.
        if let Some((gate, key)) = self.gates.first().zip(self.unknown_key.as_ref())
            && report.all_calls.is_empty()
        {
            return Err(gate.undecided(&format!("cannot be decided: nothing has the key {key:?}")));
        }
        self.gates.iter().map(|gate| gate.judge(evidence)).collect()
    }

    /// Keeps the rows of a list, for a page or for JSON.
    pub(crate) fn list(&mut self, inputs: Inputs<'_>, selection: RowSelection) -> Result<List> {
        let reader = self.reader_of(&inputs)?;
        let plan = Plan::new(self.verb.table(), selection, &reader.filter)?;
        let invocation = self.invocation(&reader, &inputs);
        let mut list =
            List { subject: invocation.subject(), ..List::new(&plan, invocation.filters()) };
        let (matched, reading) = reader.list(inputs, plan, &mut |row| {
            list.rows.push(row);
            Ok(())
        })?;
        self.note_reading(&reading);
        Ok(List { matched, coverage: reading.coverage, ..list })
    }

    /// Hands on the rows of a list as they come.
    pub fn rows(
        &mut self,
        inputs: Inputs<'_>,
        selection: &RowSelection,
        on_row: impl FnMut(&[Datum<'_>]) -> io::Result<()>,
    ) -> Result<()> {
        let reading =
            self.reader_of(&inputs)?.for_each_row(inputs, self.verb.table(), selection, on_row)?;
        self.note_reading(&reading);
        Ok(())
    }

    /// Hands on the events that the filters keep.
    pub fn events(
        &mut self,
        inputs: Inputs<'_>,
        on_event: impl FnMut(&Event<'_>) -> io::Result<()>,
    ) -> Result<()> {
        let reading = self.reader_of(&inputs)?.for_each(inputs, on_event)?;
        self.note_reading(&reading);
        Ok(())
    }

    /// Returns the fold to [write as a snapshot](Fold::write_snapshot).
    pub fn snapshot(&mut self, inputs: Inputs<'_>) -> Result<Fold> {
        self.take_zone_of_snapshot(&inputs);
        let (fold, _) = self.fold(inputs, self.detailed_fold().max_errors(self.max_errors))?;
        if fold.detail.as_ref().is_some_and(|detail| detail.has_dropped_groups) {
            self.warn(
                "the snapshot has no groups, since its inputs do not all have the same".to_owned(),
            );
        }
        Ok(fold)
    }

    /// Adds the inputs to an archive.
    pub(crate) fn archive(&mut self, inputs: Inputs<'_>, mut archive: Archive) -> Result<Archive> {
        if self.has("no_text") {
            archive = archive.without_text()?;
        }
        archive = self
            .keys()
            .into_iter()
            .try_fold(archive, Archive::with_key)
            .map_err(super::as_misuse)?;
        archive =
            self.texts("label").try_fold(archive, Archive::with_label).map_err(super::as_misuse)?;
        let reading = self.reader_of(&inputs)?.archive(inputs, &mut archive)?;
        self.note_reading(&reading);
        Ok(archive)
    }

    /// Finds the logs of this machine's agents.
    pub fn local_logs(&mut self) -> Result<Inputs<'static>> {
        let local = LocalLogs::find();
        for place in local.found() {
            self.mention(format!("found {} in {}", place.format, place.pattern.display()));
        }
        local.inputs()
    }

    /// An empty fold that keeps all that the request's report or snapshot needs.
    pub fn detailed_fold(&self) -> Fold {
        let of_sort = self.group_order().ok().flatten().and_then(Measure::named);
        let is_mean = |measure: &Measure| measure.name.ends_with("_per_run");
        let asks_means =
            self.gates.iter().filter_map(|gate| gate.measure).chain(of_sort).any(is_mean);
        let compares_runs_of_groups = self.verb == Verb::Compare
            && self.gates.iter().any(|gate| gate.is_of_groups && gate.is_of(Table::Runs));
        let recipe = DetailRecipe {
            keeps_arguments: self.keeps_arguments,
            keeps_steps: self.keeps_steps,
            zone: self.zone().clone(),
            by: self.by.clone(),
            takes_zone_of_snapshot: !self.has("timezone"),
            prices: self.reader.filter.prices.clone(),
            has_runs_of_events: asks_means || self.verb == Verb::Compare,
            has_means_of_groups: asks_means || compares_runs_of_groups,
            has_tasks_of_groups: compares_runs_of_groups,
            ..DetailRecipe::default()
        };
        Fold::of(recipe).with_secrets(self.has("no_redact"))
    }

    fn fold(&mut self, inputs: Inputs<'_>, mut fold: Fold) -> Result<(Fold, Reading)> {
        let reading = self.reader_of(&inputs)?.fold(inputs, &mut fold)?;
        self.note_reading(&reading);
        self.note_all(fold.caveats());
        Ok((fold, reading))
    }

    fn report_by(&mut self, reader: &Reader, inputs: Inputs<'_>) -> Result<Report> {
        let (invocation, mut fold) =
            (self.invocation(reader, &inputs), self.detailed_fold().max_errors(0));
        let (reading, sessions) = reader.fold_and_keep(inputs, &mut fold)?;
        self.note_reading(&reading);
        let mut report = self.finish(fold, &with_reading(invocation, &reading))?;
        sessions.iter().try_for_each(|it| self.open_costliest(&mut report, reader, it))?;
        Ok(report)
    }

    fn finish(&mut self, fold: Fold, invocation: &Invocation) -> Result<Report> {
        self.note_all(fold.caveats());
        let mut report = fold.into_report()?;
        // Whoever gives prices has asked for a cost. Otherwise the head says what is missing.
        self.note_all(report.missing_cost().filter(|_| self.has("prices")));
        let sees_nothing = |measure: &Measure| {
            report.all_calls.is_empty()
                || measure.table == Table::Calls && report.totals.total_events == 0
        };
        if self.gates.iter().filter_map(|gate| gate.measure).any(sees_nothing) {
            self.warn(
                "the gates saw nothing: the filter kept no call, or the trace has none".to_owned(),
            );
        }
        report.explain(invocation);
        Ok(report)
    }

    /// Narrows the reader to the last session of `inputs`, if only that is wanted.
    pub(super) fn reader_of(&mut self, inputs: &[Input<'_>]) -> Result<Reader> {
        let mut reader = self.reader();
        if self.has("last_session") {
            let session = reader.last_session(inputs)?;
            reader.filter =
                reader.filter.with("where", &format!("session={}", exact_glob(&session)))?;
            self.note_all([format!("the last session is {session}")]);
            reader.last_session = Some(session);
        }
        Ok(reader)
    }

    /// A snapshot's days cannot be cut anew, so its zone holds for all inputs, unless another was asked for.
    fn take_zone_of_snapshot<'i>(&mut self, inputs: impl IntoIterator<Item = &'i Input<'i>>) {
        let Some(by) = self.by.as_ref().filter(|by| by.has_times() && !self.has("timezone")) else {
            return;
        };
        let mut stored =
            inputs.into_iter().filter_map(|input| snapshot::grouping_of(open_snapshot(input)?));
        self.by = Some(
            stored.find(|it| it.has_times()).map_or(by.clone(), |stored| by.in_zone_of(&stored)),
        );
    }

    fn invocation(&self, reader: &Reader, inputs: &[Input<'_>]) -> Invocation {
        let mut words: Vec<String> = inputs.iter().map(Input::argument).collect();
        words.dedup_by(|word, before| word == "--local" && word == before);
        for name in ["from", "map", "timezone"] {
            words
                .extend(self.texts(name).flat_map(|value| [format!("--{name}"), value.to_owned()]));
        }
        words.extend(self.has("lenient").then(|| "--lenient".to_owned()));
        Invocation { inputs: words, filters: reader.filter.flags.clone(), ..Invocation::default() }
    }
}

/// Adds what is known only once the inputs have been read.
fn with_reading(invocation: Invocation, reading: &Reading) -> Invocation {
    let Reading { has_snapshots, table_of_causes, .. } = *reading;
    Invocation { has_snapshots, table_of_causes, ..invocation }
}
