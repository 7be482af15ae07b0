//! The single calls, turns and hooks that a finding can show as its evidence.

use serde::{Deserialize, Serialize};

use super::position::Position;
use super::top::{Top, keep_highest};
use crate::error::Place;
use crate::model::{Batch, Note, NoteKind, Row, ScopeId, Turn};
use crate::prices::{Pricer, Prices, Usd};

/// A finding picks the rows of one tool from these, so there are more than it shows.
const KEPT: usize = 40;

/// One call, turn, prompt or run behind a [`Finding`](crate::Finding). The JSON leaves out what is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Exhibit {
    /// The run that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// A call's tool, a hook's name, the reason for a break of the cache, or the number of a prompt.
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

/// What a list of exhibits has the most of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Work,
    Approval,
    Hook,
    Carried,
    CacheBreak,
}

/// A list for each topic. Only logs fill them.
pub struct Exhibits([Top<Exhibit>; Topic::ALL.len()]);

impl Topic {
    pub const ALL: [Self; 5] =
        [Self::Work, Self::Approval, Self::Hook, Self::Carried, Self::CacheBreak];
    const OF_CALLS: [Self; 3] = [Self::Work, Self::Approval, Self::Carried];

    fn amount(self, batch: &Batch, row: &Row) -> u64 {
        let extras = batch.extras(row);
        match self {
            Self::Work => extras.sure_work_within(row.duration_ms),
            Self::Approval => extras.approval_ms,
            _ => extras.carried_tokens.unwrap_or(0),
        }
    }
}

impl Exhibit {
    pub(crate) fn of_call(batch: &Batch, row: &Row, position: Option<Position>) -> Self {
        let unknown = batch.extras(row).unknown;
        Self {
            run: batch.run_name(row.scope).map(str::to_owned),
            name: Some(batch.labels[row.tool].to_owned()),
            subtool: batch.labels.get(row.subtool).map(str::to_owned),
            text: batch.arguments.of(row).map(str::to_owned),
            started_at_ms: (!unknown.started_at_ms).then_some(row.started_at_ms),
            duration_ms: (!unknown.duration_ms).then_some(row.duration_ms),
            position,
            ..Self::default()
        }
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

/// What one batch may add to the exhibits, worked out on any thread.
#[derive(Default)]
pub struct Candidates {
    /// Each call is named by its position among the rows, and comes with its amount.
    calls: Vec<(Topic, usize, u64)>,
    others: Vec<(Topic, Exhibit)>,
}

impl Candidates {
    pub fn of(batch: &Batch, rows: &[Row], turns: &[Turn], prices: &Prices) -> Self {
        let mut candidates = Self::default();
        for topic in Topic::OF_CALLS {
            let amounts: Vec<u64> = rows.iter().map(|row| topic.amount(batch, row)).collect();
            let mut highest = (0..rows.len()).filter(|&row| amounts[row] > 0).collect();
            keep_highest(&mut highest, KEPT, |row| amounts[row]);
            candidates.calls.extend(highest.into_iter().map(|row| (topic, row, amounts[row])));
        }
        for turn in turns {
            let Some(found) = turn.cache_break else { continue };
            let (model, lost) =
                (batch.part(turn.scope, "model"), turn.lost_usage(found.lost_tokens));
            let exhibit = Exhibit {
                name: Some(batch.texts[found.reason].to_owned()),
                tokens: Some(found.lost_tokens),
                cost_usd: prices.cost_of_missing(model, lost, [turn.usage.input_tokens; 2]).exact(),
                duration_ms: None,
                ..Exhibit::of_turn(batch, turn)
            };
            candidates.others.push((Topic::CacheBreak, exhibit));
        }
        candidates
    }

    pub fn add_note(&mut self, batch: &Batch, note: &Note) {
        if note.kind == NoteKind::Hook {
            let name = batch.texts.get(note.text).map(str::to_owned);
            self.others.push((Topic::Hook, Exhibit { name, ..Exhibit::of_note(batch, note) }));
        }
    }
}

impl Default for Exhibits {
    fn default() -> Self {
        let amount = |exhibit: &Exhibit| exhibit.tokens.or(exhibit.duration_ms).unwrap_or(0).into();
        Self(Topic::ALL.map(|_| Top::of_len(KEPT, amount)))
    }
}

impl Exhibits {
    pub fn record(&mut self, topic: Topic, exhibit: Exhibit) {
        self.0[topic as usize].record(exhibit);
    }

    pub fn record_candidates(
        &mut self,
        candidates: Candidates,
        batch: &Batch,
        rows: &[Row],
        pricer: &mut Pricer<'_>,
        mut position: impl FnMut(usize) -> Option<Position>,
    ) {
        for (topic, row, amount) in candidates.calls {
            if self.0[topic as usize].admits(amount.into()) {
                let mut exhibit = Exhibit::of_call(batch, &rows[row], position(row));
                if topic == Topic::Carried {
                    exhibit.cost_usd = pricer.carried(&rows[row]).and_then(|cost| cost.exact());
                    (exhibit.tokens, exhibit.duration_ms) = (Some(amount), None);
                } else {
                    exhibit.duration_ms = Some(amount);
                }
                self.record(topic, exhibit);
            }
        }
        for (topic, exhibit) in candidates.others {
            self.record(topic, exhibit);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (own, theirs) in self.0.iter_mut().zip(other.0) {
            own.merge(theirs);
        }
    }

    /// Within a topic, the highest comes first.
    pub fn finish(self) -> Vec<(Topic, Exhibit)> {
        let mut all = Vec::new();
        for (topic, top) in Topic::ALL.into_iter().zip(self.0) {
            all.extend(top.finish().into_iter().map(|exhibit| (topic, exhibit)));
        }
        all
    }
}
