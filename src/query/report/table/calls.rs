//! The columns of `calls`, as a table.

use std::sync::Arc;

use smol_str::{SmolStr, ToSmolStr};

use super::column::{Column, Datum, Unit, error};
use crate::query::fold::Position;
use crate::table::cause::{self, Reason};
use crate::table::prices::{Pricer, Usd};
use crate::table::{Batch, Extras, Row, SpentOn, Status, StoppedBy};

pub struct CallRow {
    row: Row,
    extras: Extras<Box<str>>,
    owner: Arc<Owner>,
    tool: SmolStr,
    subtool: Option<SmolStr>,
    argument: Option<SmolStr>,
    /// The id of its cause, and the cause.
    cause: Option<Box<(SmolStr, String)>>,
    prompt: u32,
    carried_cost: Option<Usd>,
    pub keys: Box<str>,
    pub position: Position,
}

/// What the calls of one scope share.
pub struct Owner {
    run: Option<SmolStr>,
    agent: Option<SmolStr>,
    model: Option<SmolStr>,
}

pub static COLUMNS: &[Column<CallRow>] = &[
    Column { name: "run", unit: Unit::Id, get: |call| Datum::text(call.owner.run.as_deref()) },
    Column {
        name: "agent",
        unit: Unit::Name,
        get: |call| Datum::text(call.owner.agent.as_deref()),
    },
    Column {
        name: "model",
        unit: Unit::Name,
        get: |call| Datum::text(call.owner.model.as_deref()),
    },
    Column {
        name: "prompt",
        unit: Unit::Count,
        get: |call| Datum::number(Some(call.prompt).filter(|&it| it > 0)),
    },
    Column { name: "tool", unit: Unit::Name, get: |call| Datum::text(Some(&call.tool)) },
    Column { name: "subtool", unit: Unit::Name, get: |call| Datum::text(call.subtool.as_deref()) },
    Column {
        name: "argument",
        unit: Unit::Words,
        get: |call| Datum::text(call.argument.as_deref()),
    },
    Column { name: "started_at_ms", unit: Unit::Time, get: CallRow::started_at_ms },
    Column {
        name: "duration_ms",
        unit: Unit::Duration,
        get: |call| call.if_timed(call.row.duration_ms),
    },
    Column {
        name: "work_ms",
        unit: Unit::Duration,
        get: |call| call.if_timed(call.extras.work_within(call.row.duration_ms)),
    },
    Column {
        name: "bounded_work_ms",
        unit: Unit::Duration,
        get: |call| call.if_timed(call.extras.bounded_work_ms),
    },
    Column {
        name: "hook_ms",
        unit: Unit::Duration,
        get: |call| call.if_timed(call.extras.hook_ms),
    },
    Column {
        name: "approval_ms",
        unit: Unit::Duration,
        get: |call| call.if_timed(call.extras.approval_ms),
    },
    Column { name: "spent_on", unit: Unit::Name, get: CallRow::spent_on },
    Column {
        name: "status",
        unit: Unit::Name,
        get: |call| Datum::text(Some(if call.cause.is_some() { "error" } else { "ok" })),
    },
    Column { name: "stopped_by", unit: Unit::Name, get: CallRow::stopped_by },
    Column { name: "error", unit: Unit::Message, get: |call| error(call.extras.error.as_deref()) },
    Column {
        name: "cause_id",
        unit: Unit::Name,
        get: |call| Datum::text(call.cause.as_ref().map(|it| &*it.0)),
    },
    Column {
        name: "cause",
        unit: Unit::Message,
        get: |call| Datum::text(call.cause.as_ref().map(|it| &*it.1)),
    },
    Column {
        name: "input_tokens",
        unit: Unit::Count,
        get: |call| call.if_any_tokens(call.row.input_tokens),
    },
    Column {
        name: "output_tokens",
        unit: Unit::Count,
        get: |call| call.if_any_tokens(call.row.output_tokens),
    },
    Column {
        name: "context_bytes",
        unit: Unit::Count,
        get: |call| Datum::number(call.row.context_bytes()),
    },
    Column {
        name: "carried_tokens",
        unit: Unit::Count,
        get: |call| Datum::number(call.extras.carried_tokens),
    },
    Column {
        name: "carried_cost_usd",
        unit: Unit::Dollars,
        get: |call| Datum::dollars(call.carried_cost),
    },
    Column { name: "position", unit: Unit::Position, get: |call| Datum::Position(&call.position) },
];

impl Owner {
    pub fn of(batch: &Batch, row: &Row) -> Arc<Self> {
        let scope = batch.scopes.get(row.scope);
        let [run, agent, model] =
            [batch.run_name(row.scope), scope.agent, scope.model].map(|text| text.map(Into::into));
        Arc::new(Self { run, agent, model })
    }
}

impl CallRow {
    /// Only the ordered thread knows a row's place, so the position is that of the file's start.
    pub fn new(
        batch: &Batch,
        row: &Row,
        owner: Arc<Owner>,
        keys: Box<str>,
        pricer: &mut Pricer<'_>,
    ) -> Self {
        let (extras, tool) = (batch.extras(row), &batch.labels[row.tool]);
        let reason = (extras.status == Status::Error)
            .then(|| Reason::of(tool, extras.error, extras.stopped_by));
        let stopped_by = extras.stopped_by.or_else(|| extras.error.and_then(cause::stopped_by));
        Self {
            row: *row,
            extras: Extras { stopped_by, ..extras.with_error(extras.error.map(Into::into)) },
            owner,
            tool: tool.into(),
            subtool: batch.labels.get(row.subtool).map(Into::into),
            argument: batch.arguments.of(row).map(Into::into),
            cause: reason
                .map(|reason| Box::new((reason.id.to_smolstr(), reason.pattern.into_owned()))),
            prompt: batch.links(row).prompt,
            carried_cost: pricer.carried(row).and_then(|cost| cost.exact()),
            keys,
            position: Position { file: batch.heading.file.clone(), line: 1, byte: 0 },
        }
    }

    pub fn mark(&self) -> u64 {
        self.row.mark
    }

    fn started_at_ms(&self) -> Datum<'_> {
        Datum::number((!self.extras.unknown.started_at_ms).then_some(self.row.started_at_ms))
    }

    fn if_timed(&self, ms: u64) -> Datum<'_> {
        Datum::number((!self.extras.unknown.duration_ms).then_some(ms))
    }

    /// No model makes a call for nothing, so a call without any tokens is one whose tokens are unknown.
    fn if_any_tokens(&self, tokens: u64) -> Datum<'_> {
        Datum::number((self.row.input_tokens > 0 || self.row.output_tokens > 0).then_some(tokens))
    }

    fn spent_on(&self) -> Datum<'_> {
        Datum::text(self.extras.spent_on.map(|spent_on| match spent_on {
            SpentOn::Waiting => "waiting",
            SpentOn::Delegated => "delegated",
        }))
    }

    fn stopped_by(&self) -> Datum<'_> {
        Datum::text(self.extras.stopped_by.map(|stopped_by| match stopped_by {
            StoppedBy::User => "user",
            StoppedBy::Policy => "policy",
            StoppedBy::Harness => "harness",
        }))
    }
}
