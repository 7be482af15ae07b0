//! The highest calls, turns, hooks and runs on each topic, from which findings take their evidence.

use serde::{Deserialize, Serialize};

use crate::query::rows::Exhibit;
use crate::query::top::{Top, keep_highest};
use crate::table::prices::PricedBatch;
use crate::table::prices::cost_of_missing;
use crate::table::{Batch, Note, Position, Row, RunSum, Turn};

/// A finding picks the rows of one tool from these, so there are more than it shows.
const KEPT: usize = 40;

/// Coding agents begin with 10,000 to 30,000 tokens of their own, so no smaller start is worth a finding.
pub const MIN_START_TOKENS: u64 = 50_000;

/// What a list of exhibits has the most of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Work,
    Approval,
    Hook,
    Carried,
    CacheBreak,
    /// These are runs that had a reward and were not solved.
    Unsolved,
    /// These are the first turns of dialogues.
    Start,
}

/// A list for each topic. Only logs fill them.
pub struct Exhibits([Top<Exhibit>; Topic::ALL.len()]);

impl Topic {
    pub const ALL: [Self; 7] = [
        Self::Work,
        Self::Approval,
        Self::Hook,
        Self::Carried,
        Self::CacheBreak,
        Self::Unsolved,
        Self::Start,
    ];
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

/// What one batch may add to the exhibits, worked out on any thread.
#[derive(Default)]
pub struct Candidates {
    /// Each call is named by its position among the rows, and comes with its amount.
    calls: Vec<(Topic, usize, u64)>,
    others: Vec<(Topic, Exhibit)>,
}

impl Candidates {
    pub fn of(batch: &PricedBatch<'_>, rows: &[Row], turns: &[Turn]) -> Self {
        let mut candidates = Self::default();
        for topic in Topic::OF_CALLS {
            let amounts: Vec<u64> = rows.iter().map(|row| topic.amount(batch, row)).collect();
            let mut highest = (0..rows.len()).filter(|&row| amounts[row] > 0).collect();
            keep_highest(&mut highest, KEPT, |row| amounts[row]);
            candidates.calls.extend(highest.into_iter().map(|row| (topic, row, amounts[row])));
        }
        let is_first =
            |turn: &&Turn| (1..=turn.context.start_tokens).contains(&turn.usage.input_tokens);
        for turn in
            turns.iter().filter(is_first).filter(|it| it.usage.input_tokens >= MIN_START_TOKENS)
        {
            let exhibit = Exhibit {
                name: batch.part(turn.scope, "model").map(str::to_owned),
                tokens: Some(turn.usage.input_tokens),
                cost_usd: batch.bill(turn).cost.exact(),
                ..Exhibit::at(batch, turn.subject(), None, turn.place)
            };
            candidates.others.push((Topic::Start, exhibit));
        }
        for turn in turns {
            let Some(found) = turn.cache_break else { continue };
            let (model, lost) =
                (batch.part(turn.scope, "model"), turn.lost_usage(found.lost_tokens));
            let exhibit = Exhibit {
                name: Some(batch.texts[found.reason].to_owned()),
                tokens: Some(found.lost_tokens),
                cost_usd: cost_of_missing(
                    batch.prices.rates(model),
                    lost,
                    [turn.usage.input_tokens; 2],
                )
                .exact(),
                ..Exhibit::at(batch, turn.subject(), None, turn.place)
            };
            candidates.others.push((Topic::CacheBreak, exhibit));
        }
        candidates
    }

    pub fn add_hook(&mut self, batch: &Batch, note: &Note) {
        let name = batch.texts.get(note.text).map(str::to_owned);
        let exhibit = Exhibit::at(batch, note.subject(), note.duration_ms, note.place);
        self.others.push((Topic::Hook, Exhibit { name, ..exhibit }));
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

    pub fn record_run(&mut self, run: &RunSum) {
        let (tokens, duration_ms) = (run.tokens().map(|[input, _]| input), run.duration_ms());
        let amount = tokens.or(duration_ms).unwrap_or(0);
        if run.reward().is_some_and(|reward| !reward.is_solved())
            && self.0[Topic::Unsolved as usize].admits(amount.into())
        {
            let cost_usd = run.cost().exact();
            self.record(Topic::Unsolved, Exhibit { tokens, cost_usd, ..Exhibit::of_run(run) });
        }
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut Exhibit> {
        self.0.iter_mut().flat_map(Top::rows_mut)
    }

    pub fn record_candidates(
        &mut self,
        candidates: Candidates,
        batch: &PricedBatch<'_>,
        rows: &[Row],
        mut position: impl FnMut(usize) -> Option<Position>,
    ) {
        for (topic, row, amount) in candidates.calls {
            if self.0[topic as usize].admits(amount.into()) {
                let mut exhibit = Exhibit::of_call(batch, &rows[row], position(row));
                if topic == Topic::Carried {
                    exhibit.cost_usd = batch.carried_cost(&rows[row]).and_then(|cost| cost.exact());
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
