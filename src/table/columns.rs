//! The columns of the three tables. Filters, sorting, groups, exports, the help and the MCP schemas all
//! follow from these lists.

use std::borrow::Cow;

use super::batch::Row;
use super::cause::{self, Reason};
use super::datum::Datum;
use super::datum::Unit::{self, Bytes, Count, Dollars, Duration, Id, Message, Name, Time, Words};
use super::event::{SpentOn, Status, StoppedBy};
use super::figure::Bound;
use super::position::Position;
use super::prices::{PricedBatch, Usd};
use super::run::{Particular, RunSum, RunText};
use super::tables::Table;
use super::turn::Turn;
use super::usage::Shortfall;

#[derive(Debug)]
pub struct Column {
    pub name: &'static str,
    pub unit: Unit,
    getter: Getter,
    /// What a run has at least, where its value is unknown.
    least: Option<OfRun>,
}

type OfBatch<Row> = for<'a> fn(&'a PricedBatch<'_>, &Row) -> Datum<'a>;
type OfRun = fn(&RunSum) -> Datum<'_>;

#[derive(Debug)]
enum Getter {
    Call(OfBatch<Row>),
    Turn(OfBatch<Turn>),
    Run(OfRun),
}

/// A row of any table.
#[derive(Clone, Copy)]
pub enum AnyRow<'a, 'b> {
    Call(&'a PricedBatch<'a>, &'b Row),
    Turn(&'a PricedBatch<'a>, &'b Turn),
    Run(&'a RunSum),
}

static CALLS: &[Column] = &[
    call("run", Id, |batch, call| batch.run_name(call.scope).into()),
    call("agent", Name, |batch, call| batch.part(call.scope, "agent").into()),
    call("model", Name, |batch, call| batch.part(call.scope, "model").into()),
    call("prompt", Count, |batch, call| positive(batch.links(call).prompt.into())),
    call("tool", Name, |batch, call| batch.labels[call.tool].into()),
    call("subtool", Name, |batch, call| batch.labels.get(call.subtool).into()),
    call("argument", Words, |batch, call| batch.argument(call).into()),
    call("started_at_ms", Time, |batch, call| batch.start_of(call).into()),
    call("duration_ms", Duration, |batch, call| if_timed(batch, call, call.duration_ms)),
    call("work_ms", Duration, |batch, call| {
        if_timed(batch, call, batch.extras(call).work_within(call.duration_ms))
    }),
    call("bounded_work_ms", Duration, |batch, call| {
        if_timed(batch, call, batch.extras(call).bounded_work_ms)
    }),
    call("hook_ms", Duration, |batch, call| if_timed(batch, call, batch.extras(call).hook_ms)),
    call("approval_ms", Duration, |batch, call| {
        if_timed(batch, call, batch.extras(call).approval_ms)
    }),
    call("spent_on", Name, |batch, call| batch.extras(call).spent_on.map(SpentOn::name).into()),
    call("status", Name, |batch, call| batch.extras(call).status.name().into()),
    call("stopped_by", Name, |batch, call| {
        let extras = batch.extras(call);
        let stopped_by = extras.stopped_by.or_else(|| extras.error.and_then(cause::stopped_by));
        stopped_by.map(StoppedBy::name).into()
    }),
    call("error", Message, |batch, call| message(batch.extras(call).error)),
    call("cause_id", Name, |batch, call| batch.reason(call).map(|it| it.id.to_string()).into()),
    call("cause", Message, |batch, call| batch.reason(call).map(|it| it.pattern).into()),
    call("input_tokens", Count, |_, call| if_any_tokens(call, call.input_tokens)),
    call("output_tokens", Count, |_, call| if_any_tokens(call, call.output_tokens)),
    call("context_bytes", Bytes, |_, call| call.context_bytes().into()),
    call("carried_tokens", Count, |batch, call| batch.extras(call).carried_tokens.into()),
    call("carried_cost_usd", Dollars, |batch, call| {
        batch.carried_cost(call).and_then(|cost| cost.exact()).into()
    }),
    call("position", Unit::Position, |batch, call| {
        let place = batch.places.get(call.mark as usize);
        place.map(|&place| Position::of(&batch.heading.file, place)).into()
    }),
];

static TURNS: &[Column] = &[
    turn("run", Id, |batch, turn| batch.run_name(turn.scope).into()),
    turn("agent", Name, |batch, turn| batch.part(turn.scope, "agent").into()),
    turn("model", Name, |batch, turn| batch.part(turn.scope, "model").into()),
    turn("prompt", Count, |_, turn| positive(turn.prompt.into())),
    turn("started_at_ms", Time, |_, turn| turn.at_ms.into()),
    turn("duration_ms", Duration, |_, turn| turn.duration_ms.into()),
    turn("status", Name, |_, turn| turn.error.map_or(Status::Ok, |_| Status::Error).name().into()),
    turn("error", Message, |batch, turn| match turn.error.map(|error| &batch.texts[error]) {
        Some(error) if !error.is_empty() => cause::example(error).into(),
        other => message(other),
    }),
    turn("input_tokens", Count, |_, turn| if_any_input(turn, turn.usage.input_tokens)),
    turn("cache_read_tokens", Count, |_, turn| {
        if_cache_is_told(turn, turn.usage.cache_read_tokens)
    }),
    turn("cache_write_tokens", Count, |_, turn| {
        if_cache_is_told(turn, turn.usage.cache_write_tokens)
    }),
    turn("output_tokens", Count, |_, turn| {
        turn.usage.has_tokens().then_some(turn.usage.output_tokens).into()
    }),
    turn("cost_usd", Dollars, |batch, turn| {
        let is_known = turn.usage.has_amounts() || turn.error.is_some();
        batch.bill(turn).cost.exact().filter(|_| is_known).into()
    }),
    turn("cache_break", Name, |batch, turn| {
        turn.cache_break.map(|found| &batch.texts[found.reason]).into()
    }),
    turn("lost_tokens", Count, |_, turn| turn.cache_break.map(|found| found.lost_tokens).into()),
    turn("calls", Count, |_, turn| turn.calls.into()),
    turn("position", Unit::Position, |batch, turn| {
        Position::of(&batch.heading.file, turn.place).into()
    }),
    turn("unlogged_cost_usd", Dollars, |batch, turn| if_any(batch.bill(turn).unlogged)),
];

static RUNS: &[Column] = &[
    run("run", Id, |run| run.text(RunText::Name).into()),
    run("title", Words, |run| run.text(RunText::Title).into()),
    run("task", Name, |run| run.text(RunText::Task).into()),
    run("outcome", Name, |run| run.particular(Particular::Outcome).into()),
    run("reward", Unit::Reward, |run| run.reward().into()),
    run("error", Message, |run| message(run.failure().map(|failure| &*failure.message))),
    run("project", Unit::Path, |run| run.particular(Particular::Project).into()),
    run("model", Name, |run| run.particular(Particular::Model).into()),
    run("started_at_ms", Time, |run| run.started_at_ms().into()),
    run("duration_ms", Duration, |run| run.duration_ms().into()),
    run("calls", Count, |run| run.calls.into()),
    run("errors", Count, |run| run.errors.into()),
    run("turns", Count, |run| run.turns().into()),
    run("failed_turns", Count, |run| run.failed_turns().into()),
    run("input_tokens", Count, |run| run.tokens().map(|[input, _]| input).into()),
    run("output_tokens", Count, |run| run.tokens().map(|[_, output]| output).into()),
    run("peak_input_tokens", Count, |run| {
        positive(run.particulars.as_ref().map_or(0, |about| about.peak_input_tokens))
    }),
    Column { least: Some(least_cost), ..run("cost_usd", Dollars, |run| run.cost().exact().into()) },
    run("cost_usd_at_least", Dollars, least_cost),
    run("position", Unit::Position, |run| {
        run.particulars.as_ref().and_then(|about| about.position.clone()).into()
    }),
    run("errors_at_least", Count, |run| run.may_lack_errors.then_some(run.errors).into()),
    run("unlogged_cost_usd", Dollars, |run| if_any(run.unlogged_cost())),
];

impl Table {
    pub(crate) fn columns(self) -> &'static [Column] {
        match self {
            Self::Calls => CALLS,
            Self::Turns => TURNS,
            Self::Runs => RUNS,
        }
    }

    pub(crate) fn column(self, name: &str) -> Option<&'static Column> {
        self.columns().iter().find(|column| column.name == name)
    }
}

impl Column {
    pub fn table(&self) -> Table {
        match self.getter {
            Getter::Call(_) => Table::Calls,
            Getter::Turn(_) => Table::Turns,
            Getter::Run(_) => Table::Runs,
        }
    }

    /// A row of another table has no value.
    #[inline]
    pub fn get<'a>(&self, row: AnyRow<'a, '_>) -> Datum<'a> {
        match (&self.getter, row) {
            (Getter::Call(get), AnyRow::Call(batch, call)) => get(batch, call),
            (Getter::Turn(get), AnyRow::Turn(batch, turn)) => get(batch, turn),
            (Getter::Run(get), AnyRow::Run(run)) => get(run),
            _ => Datum::Unknown,
        }
    }

    /// Returns the row's lower bound, if it has one that says anything.
    pub fn least<'a>(&self, row: AnyRow<'a, '_>) -> Option<Datum<'a>> {
        let AnyRow::Run(run) = row else { return None };
        Some(self.least?(run)).filter(|least| least.billionths() > Some(0))
    }

    /// Spells the value as a key has it, which for a lower bound is as in `≥5`.
    pub fn spelling<'a>(&self, row: AnyRow<'a, '_>) -> Option<Cow<'a, str>> {
        let of_bound =
            || Some([Bound::AtLeast.sign(), &self.least(row)?.spelling()?].concat().into());
        self.get(row).into_spelling().or_else(of_bound)
    }
}

impl PricedBatch<'_> {
    pub(crate) fn reason(&self, call: &Row) -> Option<Reason<'_>> {
        let extras = self.extras(call);
        (extras.status == Status::Error)
            .then(|| Reason::of(&self.labels[call.tool], extras.error, extras.stopped_by))
    }
}

const fn call(name: &'static str, unit: Unit, get: OfBatch<Row>) -> Column {
    Column { name, unit, getter: Getter::Call(get), least: None }
}

const fn turn(name: &'static str, unit: Unit, get: OfBatch<Turn>) -> Column {
    Column { name, unit, getter: Getter::Turn(get), least: None }
}

const fn run(name: &'static str, unit: Unit, get: OfRun) -> Column {
    Column { name, unit, getter: Getter::Run(get), least: None }
}

fn least_cost(run: &RunSum) -> Datum<'_> {
    run.tokens().and(run.cost().bound()).into()
}

fn positive(number: u64) -> Datum<'static> {
    (number > 0).then_some(number).into()
}

fn if_timed(batch: &PricedBatch<'_>, call: &Row, ms: u64) -> Datum<'static> {
    (!batch.extras(call).unknown.duration_ms).then_some(ms).into()
}

/// No model makes a call for nothing, so a call without any tokens is one whose tokens are unknown.
fn if_any_tokens(call: &Row, tokens: u64) -> Datum<'static> {
    (call.input_tokens > 0 || call.output_tokens > 0).then_some(tokens).into()
}

/// Most requests that fail say nothing of what they used, and some logs state only the output of a turn.
fn if_any_input(turn: &Turn, tokens: u64) -> Datum<'static> {
    let lacks_input =
        turn.usage.shortfall == Shortfall::Input || turn.usage.has_input_only_in_total();
    (turn.usage.has_tokens() && !lacks_input).then_some(tokens).into()
}

fn if_cache_is_told(turn: &Turn, tokens: u64) -> Datum<'static> {
    if turn.usage.shortfall == Shortfall::Cache {
        Datum::Unknown
    } else {
        if_any_input(turn, tokens)
    }
}

fn if_any(amount: Usd) -> Datum<'static> {
    (amount != Usd::default()).then_some(amount).into()
}

/// A failure without a message must not look like no failure.
fn message(message: Option<&str>) -> Datum<'_> {
    message.map(|message| if message.is_empty() { "(no message)" } else { message }).into()
}
