//! The answers that are about single runs: their steps, and their records.

use std::cmp::Reverse;
use std::io::Write;

use super::Request;
use crate::error::{Error, Result};
use crate::query::list::{Lister, Plan, Row, RowSelection};
use crate::query::report::Report;
use crate::query::steps::{Gatherer, Showing};
use crate::read::files::Reader;
use crate::read::ledger::SecondLook;
use crate::scan::input::Input;
use crate::table::filter::start_of_id;
use crate::table::{Datum, Events, Sink, Steps, Table};

/// A report opens this many of its costliest sessions, or of the costliest prompts of its one session.
const OPENED: usize = 5;
/// It opens none with more calls than this, since all the steps of one must be in memory.
const MAX_OPENED_CALLS: u64 = 10_000;

impl Request {
    /// Answers as `agenttrace show` does.
    pub(crate) fn show(&mut self, inputs: Vec<Input<'_>>) -> Result<Showing> {
        let starts: Vec<String> = self.texts("run").map(|it| start_of_id(it).to_owned()).collect();
        let steps = match starts.len() {
            3.. => {
                return Err(Error::usage("give --run once, or twice to set two runs side by side"));
            }
            _ if self.has("full") => Steps::Whole,
            2 => Steps::WithArguments,
            _ => Steps::Brief,
        };
        let prompt = self.count("prompt")?.map(|number| number.try_into().unwrap_or(u32::MAX));
        let reader = self.reader_of(&inputs)?;
        let mut gatherer = Gatherer::new(
            &starts,
            steps,
            Vec::from_iter(prompt),
            &reader.filter,
            self.has("no_redact"),
        )?;
        let mut outcome = reader.read(inputs, &mut gatherer)?;
        let showing = gatherer.show(&mut outcome.reading.caveats);
        self.note_reading(&outcome.reading);
        // The rows of other runs are never looked at, so an input may only seem to be empty.
        showing.map_err(|error| outcome.why_empty.filter(|_| starts.is_empty()).unwrap_or(error))
    }

    /// Writes the record of each chosen run as its input has it.
    pub(crate) fn records(
        &mut self,
        inputs: Vec<Input<'_>>,
        selection: RowSelection,
        output: &mut dyn Write,
    ) -> Result<()> {
        let reader = self.reader_of(&inputs)?;
        // Only the positions are used, and a masked one would name no file.
        let mut plan = Plan::new(
            Table::Runs,
            RowSelection { shows_secrets: true, ..selection },
            &reader.filter,
        )?;
        plan.is_of_records = true;
        let mut positions = Vec::new();
        let take = &mut |mut row: Row| {
            if let Some(Datum::Position(position)) = row.pop() {
                positions.push(*position);
            }
            Ok(())
        };
        let mut lister = Lister::new(plan, take);
        let (mut outcome, originals) = reader.read_and_keep(inputs, &mut lister)?;
        lister.finish(&mut outcome.reading.caveats)?;
        outcome.why_empty.map_or(Ok(()), Err)?;
        self.note_reading(&outcome.reading);
        originals.copy(&positions, output)
    }

    /// Gives a report the steps of its costliest sessions or, if it has only one, of that one's costliest prompts.
    pub(super) fn open_costliest(
        &self,
        report: &mut Report,
        reader: &Reader,
        sessions: &SecondLook,
    ) -> Result<()> {
        let mut prompts = Vec::from_iter(report.prompts.iter().filter(|it| it.prompt.is_some()));
        prompts.sort_by_key(|prompt| Reverse(prompt.weight()));
        let prompts =
            prompts.into_iter().take(OPENED).filter(|prompt| prompt.calls <= MAX_OPENED_CALLS);
        let prompts: Vec<u32> = prompts.filter_map(|prompt| prompt.prompt).collect();
        let runs =
            report.costliest_runs.iter().take(OPENED).filter(|run| run.calls <= MAX_OPENED_CALLS);
        let only_run = report.only_run.iter().filter(|_| !prompts.is_empty());
        let names: Vec<String> = runs.chain(only_run).map(|run| run.run.clone()).collect();
        if names.is_empty() {
            return Ok(());
        }
        let mut gatherer = Gatherer::new(
            &names,
            Steps::OfSessions,
            prompts,
            &reader.filter,
            self.has("no_redact"),
        )?;
        sessions.show(&names, |batch| {
            let locate = &mut |mark| batch.places[mark as usize];
            gatherer.record(Events { batch, rows: &batch.rows, prepared: None, locate })
        })?;
        report.opened = gatherer.into_runs().into();
        Ok(())
    }
}
