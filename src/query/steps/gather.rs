//! The sink that keeps the rows of the runs to be shown. Of any other run it keeps only a sum, while that is open.

use std::sync::Arc;

use super::arrange::{Node, Parts, Remarks};
use super::choice::{Choice, LISTED_RUNS};
use super::step::{Beside, Step, StepKind};
use super::{Difference, RunSteps, Shape, Showing};
use crate::error::{Error, Place, Result};
use crate::query::list::{List, Plan, Row as ListRow, RowSelection};
use crate::table::filter::{Filter, Sieve};
use crate::table::prices::PricedBatch;
use crate::table::secrets::Secrets;
use crate::table::{
    AnyRow, Batch, Events, Note, NoteKind, OpenRuns, Piece, Pieces, Position, Prepare, Row, RunKey,
    RunSum, RunText, ScopeId, Sink, SpentOn, Status, Steps, Table, Turn, Wanted, cause,
};

const ROUGH_DIFFERENCE: &str = "some calls have no whole arguments, as in an archive, so the runs may part earlier than is shown";

pub struct Gatherer {
    plans: Arc<Plans>,
    wanted: Wanted,
    choice: Choice,
    /// If there are any, only these prompts of a session are kept.
    prompts: Vec<u32>,
    open: OpenRuns,
    runs: Vec<Gathered>,
    remarks: Remarks,
    /// The first few runs that the filter has kept, for an error to list.
    found: List,
}

struct Plans {
    calls: Plan,
    turns: Plan,
    runs: Plan,
    /// Whether the filter keeps only what is to be shown. Workers then make and mask the rows of its steps.
    works_ahead: bool,
}

struct Gathered {
    key: RunKey,
    name: String,
    is_attempt: bool,
    /// Its row in `runs`, once it has ended.
    row: Option<ListRow>,
    parts: Parts,
}

/// What one batch has, worked out on any thread.
struct Found {
    pieces: Vec<Piece>,
    calls: Vec<(Row, Option<ListRow>)>,
    /// Each has its position in the batch.
    turns: Vec<(usize, Option<ListRow>)>,
}

impl Found {
    fn new(plans: &Plans, batch: &Batch, rows: &[Row]) -> Self {
        let filter = &plans.runs.filter;
        let batch = &PricedBatch::new(&filter.prices, batch);
        let (mut pieces, mut sieve) = (Pieces::listed(batch, None), Sieve::new(filter, batch));
        sieve.add_to(&mut pieces, rows);
        let ahead = |plan: &Plan, row: AnyRow<'_, '_>| plans.works_ahead.then(|| plan.row(row, ""));
        let mut calls = Vec::from_iter(
            sieve
                .calls(rows)
                .iter()
                .map(|call| (*call, ahead(&plans.calls, AnyRow::Call(batch, call)))),
        );
        let turns = batch.turns.iter().enumerate().filter(|(_, turn)| sieve.keeps(turn.subject()));
        let mut turns =
            Vec::from_iter(turns.map(|(position, turn)| {
                (position, ahead(&plans.turns, AnyRow::Turn(batch, turn)))
            }));
        plans.calls.hide(calls.iter_mut().filter_map(|(_, row)| row.as_mut()));
        plans.turns.hide(turns.iter_mut().filter_map(|(_, row)| row.as_mut()));
        Self { pieces: pieces.finish(), calls, turns }
    }
}

impl Gatherer {
    /// `starts` are those of the runs' ids.
    pub fn new(
        starts: &[String],
        steps: Steps,
        prompts: Vec<u32>,
        filter: &Filter,
        shows_secrets: bool,
    ) -> Result<Self> {
        let plan =
            |table| Plan::new(table, RowSelection { shows_secrets, ..RowSelection::all() }, filter);
        let plans = Plans {
            calls: plan(Table::Calls)?,
            turns: plan(Table::Turns)?,
            runs: plan(Table::Runs)?,
            works_ahead: !starts.is_empty() && prompts.is_empty(),
        };
        let wanted = Wanted {
            steps,
            runs: starts.into(),
            hints: true,
            arguments: true,
            single_turns: true,
            ..plans.runs.wanted()
        };
        Ok(Self {
            found: List::new(&plans.runs, Vec::new()),
            plans: plans.into(),
            wanted,
            choice: Choice::new(starts),
            prompts,
            open: OpenRuns::default(),
            runs: Vec::new(),
            remarks: Remarks::default(),
        })
    }

    /// Returns the one run or the two that were asked for, narrowed to the one prompt if that was given.
    pub fn show(mut self, caveats: &mut Vec<String>) -> Result<Showing> {
        self.close();
        self.plans.runs.hide(self.found.rows.iter_mut());
        let names = Vec::from_iter(self.runs.iter().map(|run| &*run.name));
        let chosen = self.choice.decide(&names, &self.found, &self.plans.runs.filter.zone)?;
        if matches!(chosen[..], [first, second] if first == second) {
            return Err(Error::usage("both ids name the same run; give two runs, or one --run"));
        }
        let mut runs =
            chosen.into_iter().map(|index| self.narrowed(index)).collect::<Result<Vec<_>>>()?;
        let mut showing = match runs.try_into() {
            Ok(both) => {
                let both: Box<[RunSteps; 2]> = Box::new(both);
                let (difference, is_sure) = Difference::between(&both);
                caveats.extend((!is_sure).then(|| ROUGH_DIFFERENCE.to_owned()));
                Showing::Two(both, difference)
            }
            Err(one) => {
                runs = one;
                Showing::One(runs.remove(0).into())
            }
        };
        let parting =
            if let Showing::Two(_, Some(difference)) = &showing { difference.number } else { 0 };
        showing.runs_mut().iter_mut().for_each(|run| self.hide(run, parting));
        Ok(showing)
    }

    /// Returns every run that has been kept.
    pub fn into_runs(mut self) -> Vec<RunSteps> {
        self.close();
        let mut runs = Vec::from_iter((0..self.runs.len()).map(|index| self.arranged(index)));
        runs.iter_mut().for_each(|run| self.hide(run, 0));
        runs
    }

    fn close(&mut self) {
        for (key, run) in std::mem::take(&mut self.open).in_order().filter(|(_, run)| run.is_kept) {
            self.end_run(key, &run);
        }
        self.runs.retain(|run| run.row.is_some());
    }

    fn narrowed(&mut self, index: usize) -> Result<RunSteps> {
        let mut run = self.arranged(index);
        if let [number] = self.prompts[..] {
            let range = run.of_prompt(number.into());
            if range.is_empty() {
                return Err(Error::usage(format!("the run has no prompt {number}")));
            }
            run.steps = run.steps.drain(range).collect();
        }
        Ok(run)
    }

    fn arranged(&mut self, index: usize) -> RunSteps {
        let run = &mut self.runs[index];
        let shape = match run.is_attempt {
            true => Shape::Attempt,
            false if run.parts.spans.is_empty() => Shape::Session,
            false => Shape::Trace,
        };
        let list = List {
            rows: Vec::from_iter(run.row.take()),
            ..List::new(&self.plans.runs, Vec::new())
        };
        let steps = std::mem::take(&mut run.parts).arrange(&mut self.remarks);
        RunSteps { list, steps, shape, left_out: [0; 2], is_narrowed: !self.prompts.is_empty() }
    }

    /// Whole arguments stay only if they were asked for, or at the call where two runs part.
    fn hide(&self, run: &mut RunSteps, parting: usize) {
        let (secrets, is_whole) = (
            Secrets::shown_if(self.plans.runs.selection.shows_secrets),
            self.wanted.steps == Steps::Whole,
        );
        for (step, number) in
            run.steps.iter_mut().filter(|step| step.kind == StepKind::Call).zip(1..)
        {
            if let Some(beside) = step.beside.as_mut().filter(|_| !is_whole && number != parting) {
                beside.arguments = None;
            }
        }
        self.plans.runs.hide(run.list.rows.iter_mut());
        for (plan, kind) in
            [(&self.plans.calls, StepKind::Call), (&self.plans.turns, StepKind::Turn)]
        {
            let unmasked =
                run.steps.iter_mut().filter(|step| step.kind == kind && !self.plans.works_ahead);
            plan.hide(unmasked.map(|step| &mut step.row));
        }
        run.steps.iter_mut().for_each(|step| step.hide(secrets, is_whole));
    }

    fn end_run(&mut self, key: RunKey, run: &RunSum) {
        let row = || self.plans.runs.row(AnyRow::Run(run), "");
        self.choice.count(run.text(RunText::Name).unwrap_or_default());
        if self.found.rows.len() < LISTED_RUNS {
            self.found.rows.push(row());
        }
        if let Some(kept) = self.runs.iter_mut().find(|kept| kept.key == key) {
            kept.row = Some(row());
        }
    }

    /// Returns the parts of a row's run, if both are to be kept.
    fn parts_of(
        &mut self,
        batch: &Batch,
        scope: ScopeId,
        prompt: Option<u32>,
    ) -> Option<&mut Parts> {
        let key = batch.run_key(scope);
        let index = self.runs.iter().position(|run| run.key == key).or_else(|| {
            // Calls that name no run make one together, but a remark that names none belongs to some other.
            let name = batch.run_name(scope).or(prompt.map(|_| ""))?;
            self.choice.may_mean(name, self.runs.iter().map(|run| &*run.name)).then_some(())?;
            let is_attempt = batch.runs.get(scope.index()).is_some_and(|run| run.is_attempt);
            self.runs.push(Gathered {
                key,
                name: name.to_owned(),
                is_attempt,
                row: None,
                parts: Parts::default(),
            });
            Some(self.runs.len() - 1)
        })?;
        let run = &mut self.runs[index];
        let is_of_other_prompt =
            prompt.is_some_and(|it| !self.prompts.is_empty() && !self.prompts.contains(&it));
        (run.is_attempt || !is_of_other_prompt).then_some(&mut run.parts)
    }

    fn add_call(
        &mut self,
        batch: &PricedBatch<'_>,
        call: &Row,
        row: Option<ListRow>,
        place: impl FnOnce() -> Place,
    ) {
        let (plans, links) = (self.plans.clone(), batch.links(call));
        let Some(parts) = self.parts_of(batch, call.scope, Some(links.prompt)) else { return };
        let mut step = Step {
            row: row.unwrap_or_else(|| plans.calls.row(AnyRow::Call(batch, call), "")),
            ..Step::new(StepKind::Call)
        };
        Plan::place_call(&mut step.row, || Position::of(&batch.heading.file, place()));
        let [key, name] = batch.names.get(call.mark as usize).copied().unwrap_or_default();
        parts.story.add_call(batch, call);
        parts.calls.push(Node {
            key,
            name,
            above: links.turn.unwrap_or(0),
            delegates: batch.extras(call).spent_on == Some(SpentOn::Delegated),
            ..Node::new(step, batch, call.scope, links.prompt)
        });
    }

    fn add_turn(&mut self, batch: &PricedBatch<'_>, turn: &Turn, row: Option<ListRow>) {
        let plans = self.plans.clone();
        let Some(parts) = self.parts_of(batch, turn.scope, Some(turn.prompt)) else { return };
        parts.story.add_turn(batch, turn);
        let mut step = Step { lead_ms: turn.lead_ms, ..Step::new(StepKind::Turn) };
        if turn.is_total {
            let [input_tokens, output_tokens] =
                [turn.usage.input_tokens, turn.usage.output_tokens].map(Some);
            let cost_usd = Some(batch.bill(turn).cost);
            parts.totals.push((
                turn.span,
                Beside { input_tokens, output_tokens, cost_usd, ..Beside::default() },
            ));
            return;
        } else if turn.follows_compaction {
            step.beside().compactions = Some(1);
        }
        step.row = row.unwrap_or_else(|| plans.turns.row(AnyRow::Turn(batch, turn), ""));
        parts.turns.push(Node {
            key: turn.key,
            name: turn.span,
            ..Node::new(step, batch, turn.scope, turn.prompt)
        });
    }

    fn add_note(&mut self, batch: &Batch, note: &Note) {
        let is_of_prompt = matches!(note.kind, NoteKind::Prompt | NoteKind::OpenCall);
        let Some(parts) = self.parts_of(batch, note.scope, is_of_prompt.then_some(note.prompt))
        else {
            return;
        };
        parts.story.add_note(batch, note);
        let [text, task] =
            [note.text, note.task].map(|label| batch.texts.get(label).map(str::to_owned));
        let position = Some(Position::of(&batch.heading.file, note.place));
        let placed = Beside { started_at_ms: note.at_ms, position, ..Beside::default() };
        let (list, kind, beside) = match note.kind {
            NoteKind::Span => {
                let error =
                    batch.texts.get(note.error).map(|error| cause::example(error).into_owned());
                let status = Some(if error.is_some() { Status::Error } else { Status::Ok });
                let beside =
                    Beside { name: text, duration_ms: note.duration_ms, status, error, ..placed };
                (&mut parts.spans, StepKind::Span, beside)
            }
            NoteKind::Message => (
                &mut parts.messages,
                StepKind::Prompt,
                Beside { role: task, text, position: None, ..placed },
            ),
            NoteKind::OpenCall => {
                (&mut parts.calls, StepKind::OpenCall, Beside { name: text, text: task, ..placed })
            }
            _ => return,
        };
        let step = Step { beside: Some(beside.into()), ..Step::new(kind) };
        let (name, above) =
            if kind == StepKind::Span { (note.subject, note.parent) } else { (0, note.subject) };
        list.push(Node { name, above, ..Node::new(step, batch, note.scope, note.prompt) });
    }

    /// A result whose call is in another file has no scope, and so names no run.
    fn add_remark(&mut self, batch: &Batch, note: &Note) {
        let is_nameless = self.wanted.run_in(batch.scopes.packed(note.scope)).is_none();
        if is_nameless || self.parts_of(batch, note.scope, None).is_some() {
            let text = batch.texts.get(note.text).unwrap_or_default();
            let said = self.remarks.entry((note.kind, note.subject)).or_default();
            if said.is_empty() || note.kind == NoteKind::Words {
                said.extend([if said.is_empty() { "" } else { "\n" }, text]);
            }
        }
    }
}

impl Sink for Gatherer {
    fn wanted(&self) -> Wanted {
        self.wanted.clone()
    }

    fn prepare(&self) -> Option<Prepare> {
        let plans = self.plans.clone();
        Some(Arc::new(move |batch, rows| Box::new(Found::new(&plans, batch, rows))))
    }

    fn record(&mut self, mut events: Events<'_>) -> Result<()> {
        let plans = self.plans.clone();
        let filter = &plans.runs.filter;
        let found = events.take_prepared(|batch, rows| Found::new(&plans, batch, rows));
        let batch = &PricedBatch::new(&filter.prices, events.batch);
        let mut sieve = Sieve::new(filter, batch);
        for (call, row) in found.calls {
            self.add_call(batch, &call, row, || (events.locate)(call.mark));
        }
        for (position, row) in found.turns {
            self.add_turn(batch, &batch.turns[position], row);
        }
        for note in &batch.notes {
            match note.kind {
                NoteKind::Words | NoteKind::Arguments | NoteKind::Result | NoteKind::Delegation => {
                    self.add_remark(batch, note)
                }
                _ if sieve.keeps(note.subject()) => self.add_note(batch, note),
                _ => {}
            }
        }
        for piece in found.pieces {
            self.open.add_listed(piece, batch, &mut *events.locate);
        }
        for key in &batch.ended_runs {
            match self.open.end(key) {
                Some(run) => self.end_run(*key, &run),
                // What has only a title, or only spans that say nothing, is no run.
                None => self.runs.retain(|run| run.key != *key),
            }
        }
        Ok(())
    }
}
