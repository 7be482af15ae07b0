//! One step of a run, and its JSON.

use std::sync::LazyLock;

use foldhash::HashMap;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::query::list::{Row, figure_in};
use crate::query::record::{Record, record};
use crate::query::rows::Prompt;
use crate::table::prices::Cost;
use crate::table::secrets::Secrets;
use crate::table::{Absent, Datum, Figure, Figures, JsonRow, Position, Status, Table, Unit};

const START: &str = "started_at_ms";

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// A session's prompt, or a message of an attempt that no turn has written.
    Prompt,
    Turn,
    Call,
    /// A span that is neither a turn nor a call.
    Span,
    /// A call that has no result.
    #[serde(rename = "call")]
    OpenCall,
}

pub struct Step {
    pub kind: StepKind,
    pub depth: u32,
    /// The columns of a turn or a call.
    pub(super) row: Row,
    /// What a session's prompt took.
    pub(super) sums: Option<Box<Prompt>>,
    pub(super) beside: Option<Box<Beside>>,
    /// How long before its time a turn's request was sent.
    pub(super) lead_ms: u32,
}

record! {
    /// What a step has that no table has for it.
    pub struct Beside {
        /// The name of a span, or of a call's tool if the call has no result.
        name: Option<String> => Name, Omitted;
        role: Option<String> => Name, Omitted;
        prompt: Option<u32> => Count, Omitted;
        started_at_ms: Option<u64> => Time, Omitted;
        duration_ms: Option<u64> => Duration, Omitted;
        status: Option<Status> => Name, Omitted;
        error: Option<String> => Message, Omitted;
        /// A span has these three if it states the usage of several requests together.
        input_tokens: Option<u64> => Count, Omitted;
        output_tokens: Option<u64> => Count, Omitted;
        cost_usd: Option<Cost> => Dollars, Omitted;
        /// It is 1 for a turn that follows a compaction.
        compactions: Option<u64> => Count, Omitted;
        /// A message, or the argument of a call that has no result.
        text: Option<String> => Words, Omitted;
        arguments: Option<String> => Message, Omitted;
        result: Option<String> => Message, Omitted;
        position: Option<Position> => Position, Omitted;
    }
}

impl Step {
    pub(super) fn new(kind: StepKind) -> Self {
        Self { kind, depth: 0, row: Row::new(), sums: None, beside: None, lead_ms: 0 }
    }

    pub(super) fn beside(&mut self) -> &mut Beside {
        self.beside.get_or_insert_default()
    }

    /// A view asks each step for many values, so a column is found by a hash and not by a search.
    pub fn datum(&self, name: &str) -> Datum<'_> {
        static POSITIONS: LazyLock<[HashMap<&str, usize>; 2]> = LazyLock::new(|| {
            [Table::Turns, Table::Calls]
                .map(|table| table.columns().iter().map(|it| it.name).zip(0..).collect())
        });
        let position = POSITIONS[usize::from(self.kind == StepKind::Call)].get(name);
        match position.and_then(|&position| self.row.get(position)) {
            Some(Datum::Text(text)) => Datum::from(&**text),
            Some(datum) => datum.clone(),
            None => self.outside_row(name).map(|(_, figure)| figure.datum).unwrap_or_default(),
        }
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        if let Datum::Number(number) = self.datum(name) { Some(number) } else { None }
    }

    pub fn text(&self, name: &str) -> Option<std::borrow::Cow<'_, str>> {
        self.datum(name).into_spelling()
    }

    pub fn has_failed(&self) -> bool {
        self.text("status").is_some_and(|status| status == Status::Error.name())
    }

    /// Returns when it began and ended, as far as that is known.
    pub fn extent_ms(&self) -> Option<[u64; 2]> {
        let start_ms = self.number(START)?.saturating_sub(self.lead_ms.into());
        Some([start_ms, start_ms.saturating_add(self.number("duration_ms").unwrap_or(0))])
    }

    /// Masks what is no column of a table. Only the start of what someone wrote stays, unless `is_whole`.
    pub(super) fn hide(&mut self, secrets: Secrets, is_whole: bool) {
        let hide = |unit, value: &mut dyn crate::query::record::Value| {
            let Some(text) = value.text() else { return };
            let shown = if unit == Unit::Words && !is_whole {
                secrets.opening(text)
            } else {
                secrets.whole(text)
            };
            *text = shown.into_owned();
        };
        self.sums.iter_mut().for_each(|prompt| prompt.edit(hide));
        self.beside.iter_mut().for_each(|beside| beside.edit(hide));
    }

    fn outside_row(&self, name: &str) -> Option<(Unit, Figure<'_>)> {
        let beside = || self.beside.as_ref()?.figure(name).filter(|(_, it)| it.is_known());
        self.sums.as_ref().and_then(|prompt| prompt.marked(name)).or_else(beside)
    }

    fn columns(&self) -> impl Iterator<Item = (&'static str, Unit)> + Clone {
        let table = if self.kind == StepKind::Call { Table::Calls } else { Table::Turns };
        table.columns().iter().map(|column| (column.name, column.unit)).take(self.row.len())
    }
}

impl Figures for Step {
    fn figure(&self, name: &str) -> Option<(Unit, Figure<'_>)> {
        figure_in(self.columns(), &self.row, name).or_else(|| self.outside_row(name))
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = JsonRow::new(serializer.serialize_map(None)?);
        row.map.serialize_entry("kind", &self.kind)?;
        row.map.serialize_entry("depth", &self.depth)?;
        row.map.serialize_entry(START, &self.datum(START))?;
        for ((name, _), datum) in
            self.columns().zip(&self.row).filter(|((name, _), _)| *name != START)
        {
            row.map.serialize_entry(name, datum)?;
        }
        let of_prompt = self.sums.iter().flat_map(|prompt| prompt.fields());
        for (name, _, absent, value) in
            of_prompt.chain(self.beside.iter().flat_map(|it| it.fields()))
        {
            row.add(name, &value.figure(), if name == START { Absent::Always } else { absent })?;
        }
        row.end()
    }
}
