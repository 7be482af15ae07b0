//! The stored form. It is defined here and nowhere else, so that a change to a report's rows cannot
//! change it by accident: each `remote` definition stops compiling when its type gains a field.
//!
//! What a later version adds has a default, which is what an earlier version's lines mean.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::costs::{StoredCost, StoredExhibit, stored_cost, stored_exhibits};
use crate::query::fold::{
    Attempts, Call, Cause, CostlyRun, Exhibit, Histogram, HookTime, Models, Outcomes, Period,
    Position, Profile, Prompt, Repeat, Streak, Sums, Tally, Timeline, Topic, TurnTally,
};
use crate::table::cause::{CauseId, CauseKind};
use crate::table::prices::{Cost, Prices};
use crate::table::secrets::{Mask, masked};
use crate::table::{Context, Coverage, Format, SkippedFile, SpentOn, Status, Unknown, Usage};

/// The first line. Its version must be readable whatever else a later one changes.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub agenttrace_snapshot: u64,
    #[serde(default)]
    pub masks: u32,
}

/// Every other line. A `tool` that is a number counts the `tool` lines, from 0.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line<'a> {
    Trace {
        #[serde(with = "StoredCoverage")]
        coverage: Coverage,
        span: Option<StoredPeriod>,
        has_hints: bool,
        #[serde(default)]
        has_all_turns: bool,
        #[serde(default)]
        has_all_outcomes: bool,
        #[serde(default)]
        lacks_subtool_calls: bool,
        #[serde(default)]
        offered_servers: BTreeSet<Box<str>>,
        /// What all turns cost at the prices by which the runs, prompts and calls here were priced.
        #[serde(default, with = "stored_cost")]
        cost: Option<Cost>,
    },
    Tool {
        name: Cow<'a, str>,
        #[serde(with = "StoredTally")]
        tally: Tally,
        profile: StoredProfile,
    },
    Subtool {
        tool: usize,
        name: Cow<'a, str>,
        #[serde(with = "StoredTally")]
        tally: Tally,
        profile: StoredProfile,
    },
    /// The keys of logged calls and turns, in ascending order. Each is stored as its distance from the one
    /// before it in the line.
    Keys(Vec<u64>),
    Model(StoredModel<'a>),
    /// Each break is stored as a turn that used the tokens which it lost.
    CacheBreaks {
        reason: Cow<'a, str>,
        models: Vec<StoredModel<'a>>,
    },
    Hook(#[serde(with = "StoredHook")] HookTime),
    CostlyRun(#[serde(with = "StoredRun")] CostlyRun),
    Exhibit(Topic, #[serde(with = "StoredExhibit")] Exhibit),
    Context(#[serde(with = "StoredContext")] Context),
    /// The calls, the failures and the tokens of each.
    Runs([StoredSpread; 3]),
    Outcomes(#[serde(with = "StoredOutcomes")] Outcomes),
    /// For each figure of a run, in the order of [`RunMetric`](crate::RunMetric): the count, the sum and the sum of squares.
    Moments([(u64, u128, u128); 9]),
    Tasks {
        unrewarded: u64,
    },
    /// Each pair is of the attempts that failed, and of those that were solved.
    Task {
        name: Cow<'a, str>,
        attempts: [StoredAttempts; 2],
        users: BTreeMap<Cow<'a, str>, [u32; 2]>,
    },
    Grouping {
        keys: Vec<String>,
        zone: String,
        #[serde(default)]
        may_lack_calls: bool,
    },
    Group {
        /// None for the overflow row.
        values: Option<Vec<Option<Cow<'a, str>>>>,
        #[serde(with = "StoredTally")]
        tally: Tally,
        profile: StoredProfile,
        models: Vec<StoredModel<'a>>,
        runs: u64,
        #[serde(default, with = "StoredOutcomes", skip_serializing_if = "is_default")]
        outcomes: Outcomes,
    },
    Timeline(#[serde(with = "StoredTimeline")] Timeline),
    Cause(#[serde(with = "StoredCause")] Cause),
    TurnCause(#[serde(with = "StoredCause")] Cause),
    RunCause(#[serde(with = "StoredCause")] Cause),
    Prompt(#[serde(with = "StoredPrompt")] Prompt),
    Streak(#[serde(with = "StoredStreak")] Streak),
    Repeat(#[serde(with = "StoredRepeat")] Repeat),
    Slowest(#[serde(with = "StoredCall")] Call),
    Largest(#[serde(with = "StoredCall")] Call),
    Source {
        file: Arc<str>,
        calls: u64,
        errors: u64,
        total_duration_ms: u64,
    },
    Failure {
        index: u64,
        tool: usize,
        error: Option<Cow<'a, str>>,
    },
    /// The CRC-32 of all the lines before, without their line ends, which git may change.
    End {
        crc32: u32,
    },
}

impl Mask for Line<'_> {
    fn mask(&mut self) {
        match self {
            Self::Trace { offered_servers, .. } => {
                *offered_servers = offered_servers.iter().map(|name| masked(name).into()).collect();
            }
            Self::Model(model) => model.name.mask(),
            Self::CacheBreaks { models, .. } | Self::Group { models, .. } => {
                models.iter_mut().for_each(|model| model.name.mask());
            }
            Self::Task { name, users, .. } => {
                name.mask();
                for (mut tool, counts) in std::mem::take(users) {
                    tool.mask();
                    let kept = users.entry(tool).or_default();
                    *kept = [kept[0].max(counts[0]), kept[1].max(counts[1])];
                }
            }
            Self::Hook(hook) => hook.mask(),
            Self::CostlyRun(run) => run.mask(),
            Self::Exhibit(_, exhibit) => exhibit.mask(),
            Self::Cause(cause) | Self::TurnCause(cause) | Self::RunCause(cause) => cause.mask(),
            Self::Prompt(prompt) => prompt.mask(),
            Self::Streak(streak) => streak.mask(),
            Self::Repeat(repeat) => repeat.mask(),
            Self::Slowest(call) | Self::Largest(call) => call.mask(),
            Self::Failure { error, .. } => error.mask(),
            // The fold has masked the names of tools, subtools and groups, and the rest have no text.
            Self::Tool { .. }
            | Self::Subtool { .. }
            | Self::Context(_)
            | Self::Runs(_)
            | Self::Outcomes(_)
            | Self::Moments(_)
            | Self::Tasks { .. }
            | Self::Grouping { .. }
            | Self::Timeline(_)
            | Self::Source { .. }
            | Self::Keys(_)
            | Self::End { .. } => {}
        }
    }
}

const OLD_BAND_LIMITS: [u64; 5] = [128_000, 200_000, 256_000, 272_000, 512_000];

#[derive(Serialize, Deserialize)]
pub struct StoredModel<'a> {
    name: Option<Cow<'a, str>>,
    /// Version 2 has how many of [`OLD_BAND_LIMITS`] each turn's input passed, and later ones have `inputs`.
    #[serde(default, skip_serializing)]
    band: usize,
    #[serde(default)]
    inputs: Option<[u64; 2]>,
    turns: u64,
    #[serde(default)]
    failed_turns: u64,
    #[serde(with = "StoredUsage")]
    usage: Usage,
    duration_ms: Option<u64>,
    #[serde(default)]
    retry_ms: u64,
}

impl<'a> StoredModel<'a> {
    pub fn all_of(models: &'a Models) -> impl Iterator<Item = Self> {
        models.bands().map(|(name, tally)| {
            let TurnTally { turns, failed_turns, usage, duration_ms, retry_ms, inputs } = tally;
            Self {
                name: name.map(Into::into),
                band: 0,
                inputs,
                turns,
                failed_turns,
                usage,
                duration_ms,
                retry_ms,
            }
        })
    }

    pub fn add_to(self, models: &mut Models, prices: &Prices) -> Option<()> {
        let Self { turns, failed_turns, usage, duration_ms, retry_ms, .. } = self;
        let inputs = Some(self.inputs.or_else(|| self.inputs_in_old_band())?);
        let tally = TurnTally { turns, failed_turns, usage, duration_ms, retry_ms, inputs };
        (retry_ms <= duration_ms.unwrap_or(0))
            .then(|| models.record(self.name.as_deref(), tally, prices))
    }

    fn inputs_in_old_band(&self) -> Option<[u64; 2]> {
        let least = if self.band == 0 { 0 } else { OLD_BAND_LIMITS.get(self.band - 1)? + 1 };
        let most = OLD_BAND_LIMITS
            .get(self.band)
            .map_or(u64::MAX, |&limit| limit)
            .min(self.usage.input_tokens);
        Some(match self.turns {
            0 => [0; 2],
            _ => [least, most.max(least)],
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredPeriod {
    earliest_start_ms: u64,
    latest_finish_ms: u64,
}

impl StoredPeriod {
    pub fn of(period: Period) -> Option<Self> {
        let Period { earliest_start_ms, latest_finish_ms } = period;
        (!period.is_empty()).then_some(Self { earliest_start_ms, latest_finish_ms })
    }
}

impl From<StoredPeriod> for Period {
    fn from(StoredPeriod { earliest_start_ms, latest_finish_ms }: StoredPeriod) -> Self {
        Self { earliest_start_ms, latest_finish_ms }
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredProfile {
    #[serde(with = "StoredHistogram")]
    durations: Histogram,
    capped_work_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    measured_past_cap_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    bounded_work_ms: u64,
    waiting_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    hook_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    approval_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    approval_calls: u64,
    delegated_ms: u64,
    context_bytes: u64,
    carried_tokens: Option<u64>,
    #[serde(default, with = "stored_cost", skip_serializing_if = "is_default")]
    carried_cost: Option<Cost>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredSpread {
    #[serde(with = "StoredHistogram")]
    pub values: Histogram,
    pub max: u64,
}

/// Their order depends on where chunks ended, and the stored bytes must not.
pub fn in_order(mut values: Histogram) -> Histogram {
    if let Histogram::Exact(values) = &mut values {
        values.sort_unstable();
    }
    values
}

impl From<Profile> for StoredProfile {
    fn from(Profile { durations, sums }: Profile) -> Self {
        Self {
            durations: in_order(durations),
            capped_work_ms: sums.capped_work_ms,
            measured_past_cap_ms: sums.measured_past_cap_ms,
            bounded_work_ms: sums.bounded_work_ms,
            waiting_ms: sums.waiting_ms,
            hook_ms: sums.hook_ms,
            approval_ms: sums.approval_ms,
            approval_calls: sums.approval_calls,
            delegated_ms: sums.delegated_ms,
            context_bytes: sums.context_bytes,
            carried_tokens: sums.carried_tokens,
            carried_cost: sums.carried_cost,
        }
    }
}

impl From<StoredProfile> for Profile {
    fn from(stored: StoredProfile) -> Self {
        let sums = Sums {
            capped_work_ms: stored.capped_work_ms,
            measured_past_cap_ms: stored.measured_past_cap_ms,
            bounded_work_ms: stored.bounded_work_ms,
            waiting_ms: stored.waiting_ms,
            hook_ms: stored.hook_ms,
            approval_ms: stored.approval_ms,
            approval_calls: stored.approval_calls,
            delegated_ms: stored.delegated_ms,
            context_bytes: stored.context_bytes,
            carried_tokens: stored.carried_tokens,
            carried_cost: stored.carried_cost,
        };
        Self { durations: stored.durations, sums }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Coverage")]
struct StoredCoverage {
    files: u64,
    bytes: u64,
    formats: BTreeSet<Format>,
    skipped_files: u64,
    #[serde(default)]
    skipped_examples: Vec<SkippedFile>,
    skipped_records: u64,
    #[serde(default)]
    skipped_bytes: u64,
    repaired_events: u64,
    duplicate_calls: u64,
    unanswered_calls: u64,
    #[serde(default)]
    undated_calls: u64,
    #[serde(default)]
    failures_lower_bound: bool,
    #[serde(default)]
    unmatched_results: u64,
    unattributed_input_tokens: u64,
    unattributed_output_tokens: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Tally")]
struct StoredTally {
    calls: u64,
    errors: u64,
    #[serde(default)]
    untimed_calls: u64,
    total_duration_ms: u64,
    max_duration_ms: u64,
    input_tokens: u64,
    output_tokens: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Outcomes")]
struct StoredOutcomes {
    ended: u64,
    failed: u64,
    rewarded: u64,
    solved: u64,
    reward_billionths: i128,
    without_usage: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Usage")]
struct StoredUsage {
    input_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    hour_write_tokens: u64,
    output_tokens: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Context")]
struct StoredContext {
    start_tokens: u64,
    conversation_tokens: u64,
    call_tokens: u64,
    other_tokens: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Histogram", rename_all = "snake_case")]
enum StoredHistogram {
    Exact(Vec<u64>),
    Buckets { min: u64, counts: Vec<u64> },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Timeline")]
struct StoredTimeline {
    start_ms: u64,
    width_ms: u64,
    buckets: Vec<[u64; 2]>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Cause")]
struct StoredCause {
    id: CauseId,
    kind: CauseKind,
    tool: Option<String>,
    cause: String,
    count: u64,
    total_duration_ms: u64,
    #[serde(default)]
    work_ms: u64,
    #[serde(default)]
    runs: Option<u64>,
    files: Option<u64>,
    lower_bound: bool,
    example: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    excerpt: Option<String>,
    position: Option<Position>,
    #[serde(default, with = "stored_exhibits")]
    exhibits: Vec<Exhibit>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Prompt")]
struct StoredPrompt {
    prompt: Option<u32>,
    #[serde(skip)]
    text: Option<String>,
    started_at_ms: Option<u64>,
    duration_ms: Option<u64>,
    turns: u64,
    failed_turns: u64,
    calls: u64,
    errors: u64,
    open_calls: u64,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    #[serde(with = "stored_cost")]
    cost: Option<Cost>,
    peak_input_tokens: Option<u64>,
    compactions: u64,
    position: Option<Position>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Streak")]
struct StoredStreak {
    tool: String,
    subtool: Option<String>,
    errors: u64,
    total_duration_ms: u64,
    input_tokens: u64,
    output_tokens: u64,
    cause: String,
    position: Option<Position>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Repeat")]
struct StoredRepeat {
    tool: String,
    subtool: Option<String>,
    count: u64,
    total_duration_ms: Option<u64>,
    carried_tokens: Option<u64>,
    #[serde(default, with = "stored_cost")]
    carried_cost: Option<Cost>,
    session: Option<String>,
    #[serde(skip)]
    argument: Option<String>,
    position: Option<Position>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Call")]
struct StoredCall {
    tool: String,
    subtool: Option<String>,
    started_at_ms: u64,
    duration_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    waiting_ms: u64,
    status: Status,
    spent_on: Option<SpentOn>,
    context_bytes: Option<u64>,
    carried_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Unknown::is_empty")]
    unknown: Unknown,
    #[serde(skip)]
    argument: Option<String>,
    position: Option<Position>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "HookTime")]
struct StoredHook {
    hook: String,
    count: u64,
    total_duration_ms: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "CostlyRun")]
struct StoredRun {
    run: String,
    #[serde(skip)]
    title: Option<String>,
    started_at_ms: Option<u64>,
    duration_ms: Option<u64>,
    calls: u64,
    errors: u64,
    input_tokens: u64,
    output_tokens: u64,
    #[serde(with = "StoredCost")]
    cost: Cost,
}

#[derive(Serialize, Deserialize)]
pub struct StoredAttempts(#[serde(with = "AttemptsFields")] pub Attempts);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Attempts")]
struct AttemptsFields {
    count: u64,
    calls: u64,
    errors: u64,
    with_tokens: u64,
    tokens: u64,
}
