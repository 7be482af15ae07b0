//! The columns of `turns`.

use smol_str::SmolStr;

use super::column::{Column, Datum, Unit, error};
use crate::query::fold::Position;
use crate::table::prices::{Pricer, Usd};
use crate::table::{Batch, Turn, Usage, cause};

pub struct TurnRow {
    turn: Turn,
    run: Option<SmolStr>,
    agent: Option<SmolStr>,
    model: Option<SmolStr>,
    error: Option<Box<str>>,
    cost: Option<Usd>,
    cache_break: Option<SmolStr>,
    pub keys: Box<str>,
    pub position: Position,
}

pub static COLUMNS: &[Column<TurnRow>] = &[
    Column { name: "run", unit: Unit::Id, get: |row| Datum::text(row.run.as_deref()) },
    Column { name: "agent", unit: Unit::Name, get: |row| Datum::text(row.agent.as_deref()) },
    Column { name: "model", unit: Unit::Name, get: |row| Datum::text(row.model.as_deref()) },
    Column {
        name: "prompt",
        unit: Unit::Count,
        get: |row| Datum::number(Some(row.turn.prompt).filter(|&it| it > 0)),
    },
    Column { name: "started_at_ms", unit: Unit::Time, get: |row| Datum::number(row.turn.at_ms) },
    Column {
        name: "duration_ms",
        unit: Unit::Duration,
        get: |row| Datum::number(row.turn.duration_ms),
    },
    Column {
        name: "status",
        unit: Unit::Name,
        get: |row| Datum::text(Some(if row.error.is_some() { "error" } else { "ok" })),
    },
    Column { name: "error", unit: Unit::Message, get: |row| error(row.error.as_deref()) },
    Column {
        name: "input_tokens",
        unit: Unit::Count,
        get: |row| row.tokens(|usage| usage.input_tokens),
    },
    Column {
        name: "cache_read_tokens",
        unit: Unit::Count,
        get: |row| row.tokens(|usage| usage.cache_read_tokens),
    },
    Column {
        name: "cache_write_tokens",
        unit: Unit::Count,
        get: |row| row.tokens(|usage| usage.cache_write_tokens),
    },
    Column {
        name: "output_tokens",
        unit: Unit::Count,
        get: |row| row.tokens(|usage| usage.output_tokens),
    },
    Column { name: "cost_usd", unit: Unit::Dollars, get: |row| Datum::dollars(row.cost) },
    Column {
        name: "cache_break",
        unit: Unit::Name,
        get: |row| Datum::text(row.cache_break.as_deref()),
    },
    Column {
        name: "lost_tokens",
        unit: Unit::Count,
        get: |row| Datum::number(row.turn.cache_break.map(|it| it.lost_tokens)),
    },
    Column { name: "calls", unit: Unit::Count, get: |row| Datum::number(row.turn.calls) },
    Column { name: "position", unit: Unit::Position, get: |row| Datum::Position(&row.position) },
];

impl TurnRow {
    pub fn new(batch: &Batch, turn: &Turn, keys: Box<str>, pricer: &mut Pricer<'_>) -> Self {
        let scope = batch.scopes.get(turn.scope);
        Self {
            turn: *turn,
            keys,
            run: batch.run_name(turn.scope).map(Into::into),
            agent: scope.agent.map(Into::into),
            model: scope.model.map(Into::into),
            error: turn.error.map(|error| cause::example(&batch.texts[error]).into()),
            cost: pricer.turn(turn).exact(),
            cache_break: turn.cache_break.map(|it| batch.texts[it.reason].into()),
            position: Position::of(&batch.heading.file, turn.place),
        }
    }

    /// Most requests that fail say nothing of what they used.
    fn tokens(&self, count: fn(Usage) -> u64) -> Datum<'_> {
        Datum::number(Some(self.turn.usage).filter(|&usage| usage != Usage::default()).map(count))
    }
}
