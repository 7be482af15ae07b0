//! The columns of `runs`.

use super::column::{Column, Datum, Unit, error};
use crate::fold::{Particulars, RunSum, RunText};
use crate::report::prices::Usd;

/// A run that is to be listed.
pub struct RunRow {
    sum: RunSum,
    about: Box<Particulars>,
}

pub static COLUMNS: [Column<RunRow>; 19] = [
    Column { name: "run", unit: Unit::Id, get: |run| run.text(RunText::Name) },
    Column { name: "title", unit: Unit::Words, get: |run| run.text(RunText::Title) },
    Column { name: "task", unit: Unit::Name, get: |run| run.text(RunText::Task) },
    Column { name: "outcome", unit: Unit::Name, get: |run| run.text(RunText::Outcome) },
    Column {
        name: "reward",
        unit: Unit::Reward,
        get: |run| run.sum.reward.map_or(Datum::Unknown, Datum::Reward),
    },
    Column {
        name: "error",
        unit: Unit::Message,
        get: |run| error(run.sum.failure.as_ref().map(|it| &*it.message)),
    },
    Column { name: "project", unit: Unit::Path, get: |run| run.text(RunText::Project) },
    Column { name: "model", unit: Unit::Name, get: |run| run.text(RunText::Model) },
    Column {
        name: "started_at_ms",
        unit: Unit::Time,
        get: |run| Datum::number(run.about.started_at_ms()),
    },
    Column {
        name: "duration_ms",
        unit: Unit::Duration,
        get: |run| Datum::number(run.about.duration_ms()),
    },
    Column { name: "calls", unit: Unit::Count, get: |run| Datum::Number(run.sum.calls) },
    Column { name: "errors", unit: Unit::Count, get: |run| Datum::Number(run.sum.errors) },
    Column { name: "turns", unit: Unit::Count, get: |run| run.of_turns(run.about.turns) },
    Column {
        name: "failed_turns",
        unit: Unit::Count,
        get: |run| run.of_turns(run.about.failed_turns),
    },
    Column {
        name: "input_tokens",
        unit: Unit::Count,
        get: |run| Datum::number(run.sum.tokens.map(|it| it[0])),
    },
    Column {
        name: "output_tokens",
        unit: Unit::Count,
        get: |run| Datum::number(run.sum.tokens.map(|it| it[1])),
    },
    Column { name: "peak_input_tokens", unit: Unit::Count, get: RunRow::peak_input_tokens },
    Column { name: "cost_usd", unit: Unit::Dollars, get: RunRow::cost },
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

    pub fn order(&self) -> u64 {
        self.about.order()
    }

    fn text(&self, which: RunText) -> Datum<'_> {
        Datum::text(self.about.text(which))
    }

    /// A count of turns is unknown if the log has none of either kind.
    fn of_turns(&self, count: u32) -> Datum<'_> {
        Datum::number((self.about.turns > 0 || self.about.failed_turns > 0).then_some(count))
    }

    fn peak_input_tokens(&self) -> Datum<'_> {
        Datum::number(Some(self.about.peak_input_tokens).filter(|&tokens| tokens > 0))
    }

    fn cost(&self) -> Datum<'_> {
        let cost = self.about.cost_billionths.filter(|_| !self.about.has_unpriced_turn);
        cost.map_or(Datum::Unknown, |billionths| Datum::Dollars(Usd(billionths)))
    }
}
