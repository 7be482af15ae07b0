//! A row that a finding can show as its evidence.

use serde::Serialize;

use super::position::Position;
use crate::error::Place;
use crate::table::prices::Usd;
use crate::table::{Batch, Note, Row, ScopeId, Turn};

/// One call, turn, prompt or run behind a [`Finding`](crate::Finding). The JSON leaves out what is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Exhibit {
    /// The run that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// A call's tool, a hook's name, the reason for a break of the cache, a run's task, or a prompt's number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A call's subtool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subtool: Option<String>,
    /// Its argument, prompt or title, if the fold was to [keep those](crate::Fold::with_arguments).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// When it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at_ms: Option<u64>,
    /// The time that the finding is about, such as a call's work or its wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// Likewise the tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// What those cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Usd>,
    /// Where it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
}

impl Exhibit {
    pub(crate) fn of_call(batch: &Batch, row: &Row, position: Option<Position>) -> Self {
        let unknown = batch.extras(row).unknown;
        Self {
            run: Self::run_of(batch, row).map(str::to_owned),
            name: Some(batch.labels[row.tool].to_owned()),
            subtool: batch.labels.get(row.subtool).map(str::to_owned),
            text: batch.arguments.of(row).map(str::to_owned),
            started_at_ms: (!unknown.started_at_ms).then_some(row.started_at_ms),
            duration_ms: (!unknown.duration_ms).then_some(row.duration_ms),
            position,
            ..Self::default()
        }
    }

    /// Our own events are no runs in a report.
    pub(crate) fn run_of<'a>(batch: &'a Batch, row: &Row) -> Option<&'a str> {
        batch.run_name(row.scope).filter(|_| batch.has_runs())
    }

    pub(crate) fn of_turn(batch: &Batch, turn: &Turn) -> Self {
        Self {
            duration_ms: turn.duration_ms,
            ..Self::at(batch, turn.scope, turn.at_ms, turn.place)
        }
    }

    pub(crate) fn of_note(batch: &Batch, note: &Note) -> Self {
        Self {
            duration_ms: note.duration_ms,
            ..Self::at(batch, note.scope, note.at_ms, note.place)
        }
    }

    fn at(batch: &Batch, scope: ScopeId, started_at_ms: Option<u64>, place: Place) -> Self {
        let (run, position) =
            (batch.run_name(scope).map(str::to_owned), Position::of(&batch.heading.file, place));
        Self { run, started_at_ms, position: Some(position), ..Self::default() }
    }
}
