//! The columns of `runs`.

use super::column::{Column, Datum, Unit, error};
use crate::query::fold::{Particular, Particulars, RunSum, RunText};

/// A run that is to be listed.
pub struct RunRow {
    sum: RunSum,
    about: Box<Particulars>,
}

pub static COLUMNS: &[Column<RunRow>] = &[
    Column { name: "run", unit: Unit::Id, get: |run| Datum::text(run.sum.text(RunText::Name)) },
    Column {
        name: "title",
        unit: Unit::Words,
        get: |run| Datum::text(run.sum.text(RunText::Title)),
    },
    Column { name: "task", unit: Unit::Name, get: |run| Datum::text(run.sum.text(RunText::Task)) },
    Column {
        name: "outcome",
        unit: Unit::Name,
        get: |run| Datum::text(run.about.text(Particular::Outcome)),
    },
    Column {
        name: "reward",
        unit: Unit::Reward,
        get: |run| run.sum.reward().map_or(Datum::Unknown, Datum::Reward),
    },
    Column {
        name: "error",
        unit: Unit::Message,
        get: |run| error(run.sum.failure().map(|it| &*it.message)),
    },
    Column {
        name: "project",
        unit: Unit::Path,
        get: |run| Datum::text(run.about.text(Particular::Project)),
    },
    Column {
        name: "model",
        unit: Unit::Name,
        get: |run| Datum::text(run.about.text(Particular::Model)),
    },
    Column {
        name: "started_at_ms",
        unit: Unit::Time,
        get: |run| Datum::number(run.sum.started_at_ms()),
    },
    Column {
        name: "duration_ms",
        unit: Unit::Duration,
        get: |run| Datum::number(run.sum.duration_ms()),
    },
    Column { name: "calls", unit: Unit::Count, get: |run| Datum::Number(run.sum.calls) },
    Column { name: "errors", unit: Unit::Count, get: |run| Datum::Number(run.sum.errors) },
    Column {
        name: "turns",
        unit: Unit::Count,
        get: |run| Datum::number(run.sum.turns().map(|it| it[0])),
    },
    Column {
        name: "failed_turns",
        unit: Unit::Count,
        get: |run| Datum::number(run.sum.turns().map(|it| it[1])),
    },
    Column {
        name: "input_tokens",
        unit: Unit::Count,
        get: |run| Datum::number(run.sum.tokens().map(|it| it[0])),
    },
    Column {
        name: "output_tokens",
        unit: Unit::Count,
        get: |run| Datum::number(run.sum.tokens().map(|it| it[1])),
    },
    Column { name: "peak_input_tokens", unit: Unit::Count, get: RunRow::peak_input_tokens },
    Column {
        name: "cost_usd",
        unit: Unit::Dollars,
        get: |run| Datum::dollars(run.sum.cost().exact()),
    },
    Column {
        name: "cost_usd_at_least",
        unit: Unit::Dollars,
        get: |run| Datum::dollars(run.sum.cost().bound().filter(|_| run.sum.tokens().is_some())),
    },
    Column {
        name: "position",
        unit: Unit::Position,
        get: |run| run.about.position.as_ref().map_or(Datum::Unknown, Datum::Position),
    },
];

impl RunRow {
    pub fn new(mut sum: RunSum) -> Self {
        Self { about: sum.particulars.take().unwrap_or_default(), sum }
    }

    pub fn keys(&self) -> &str {
        self.sum.group()
    }

    pub fn order(&self) -> u64 {
        self.about.order()
    }

    fn peak_input_tokens(&self) -> Datum<'_> {
        Datum::number(Some(self.about.peak_input_tokens).filter(|&tokens| tokens > 0))
    }
}
