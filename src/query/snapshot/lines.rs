//! The stored form. The types in it serialize under the names that `docs/snapshots.md` gives, and the
//! snapshots of every release in `tests/fixtures` hold them to those.
//!
//! What a later version adds has a default, which is what an earlier version's lines mean.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize, Serializer};

use crate::query::fold::{Attempts, Cause, Spending, Timeline, Topic};
use crate::query::rows::{Call, CostlyRun, Exhibit, HookTime, Prompt, Repeat, Source, Streak};
use crate::table::measures::{Histogram, Models, Outcomes, Profile, Tally, TurnTally};
use crate::table::prices::{Cost, Prices};
use crate::table::{Billing, Context, Coverage, Period, Usage, is_default, is_zero};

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
        coverage: Coverage,
        span: Option<Period>,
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
        #[serde(default)]
        cost: Option<Cost>,
        /// The measures that its profiles have in full. Any other is unknown, or a lower bound.
        #[serde(default = "sums_of_version_3")]
        sums: Vec<Cow<'a, str>>,
    },
    Tool {
        name: Cow<'a, str>,
        tally: Tally,
        profile: Cow<'a, Profile>,
    },
    Subtool {
        tool: usize,
        name: Cow<'a, str>,
        tally: Tally,
        profile: Cow<'a, Profile>,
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
    Hook(HookTime),
    CostlyRun(CostlyRun),
    Exhibit(Topic, Exhibit),
    Context(Context),
    /// The calls, the failures and the tokens of each.
    Runs([StoredSpread; 3]),
    Outcomes(Outcomes),
    /// For each figure of a run, in the order of `RUN_FIGURES`: the count, the sum and the sum of squares.
    Moments([(u64, u128, u128); 9]),
    Tasks {
        unrewarded: u64,
    },
    /// Each pair is of the attempts that failed, and of those that were solved.
    Task {
        name: Cow<'a, str>,
        attempts: [Attempts; 2],
        #[serde(default, skip_serializing_if = "is_zero")]
        unrewarded: u64,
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
        tally: Tally,
        profile: Cow<'a, Profile>,
        models: Vec<StoredModel<'a>>,
        runs: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        outcomes: Option<Box<Outcomes>>,
    },
    Timeline(Timeline),
    /// Its calls are requests to models.
    TurnTimeline(Timeline),
    Spending(Spending),
    Cause(#[serde(serialize_with = "with_evidence")] Cause),
    TurnCause(#[serde(serialize_with = "with_evidence")] Cause),
    RunCause(#[serde(serialize_with = "with_evidence")] Cause),
    Prompt(Prompt),
    Streak(Streak),
    Repeat(Repeat),
    Slowest(Call),
    Largest(Call),
    Source(Source),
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

#[derive(Serialize, Deserialize)]
pub struct StoredSpread {
    pub values: Histogram,
    pub max: u64,
}

/// Earlier versions lack some of these, but those were 0 for all that they could read.
fn sums_of_version_3() -> Vec<Cow<'static, str>> {
    let names = "capped_work_ms measured_past_cap_ms bounded_work_ms waiting_ms hook_ms approval_ms \
                 approval_calls delegated_ms context_bytes carried_tokens carried_cost_usd";
    names.split(' ').map(Cow::from).collect()
}

/// Adds to a cause what a report's JSON leaves out.
fn with_evidence<S: Serializer>(cause: &Cause, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Stored<'a> {
        #[serde(flatten)]
        cause: &'a Cause,
        #[serde(skip_serializing_if = "Option::is_none")]
        excerpt: &'a Option<String>,
        exhibits: &'a [Exhibit],
    }
    Stored { cause, excerpt: &cause.excerpt, exhibits: &cause.exhibits }.serialize(serializer)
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
    usage: StoredCounts,
    #[serde(default, skip_serializing_if = "is_default")]
    billing: Billing,
    duration_ms: Option<u64>,
    #[serde(default)]
    has_untimed: bool,
    #[serde(default)]
    retry_ms: u64,
}

/// The [counts](Usage::counts) of a usage, by their names.
#[derive(Serialize, Deserialize)]
struct StoredCounts {
    input_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    hour_write_tokens: u64,
    output_tokens: u64,
}

impl StoredCounts {
    fn of(usage: Usage) -> Self {
        let [input_tokens, cache_read_tokens, cache_write_tokens, hour_write_tokens, output_tokens] =
            usage.counts();
        Self {
            input_tokens,
            cache_read_tokens,
            cache_write_tokens,
            hour_write_tokens,
            output_tokens,
        }
    }

    fn with(&self, billing: Billing) -> Usage {
        let counts = [
            self.input_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
            self.hour_write_tokens,
            self.output_tokens,
        ];
        Usage::of_parts(counts, billing)
    }
}

impl<'a> StoredModel<'a> {
    pub fn all_of(models: &'a Models) -> impl Iterator<Item = Self> {
        models.classes().map(|(name, tally)| {
            let TurnTally {
                turns,
                failed_turns,
                usage,
                duration_ms,
                has_untimed,
                retry_ms,
                inputs,
            } = tally;
            Self {
                name: name.map(Into::into),
                band: 0,
                inputs,
                turns,
                failed_turns,
                usage: StoredCounts::of(usage),
                billing: usage.billing(),
                duration_ms,
                has_untimed,
                retry_ms,
            }
        })
    }

    pub fn add_to(self, models: &mut Models, prices: &Prices) -> Option<()> {
        let Self { turns, failed_turns, duration_ms, retry_ms, .. } = self;
        let usage = self.usage.with(self.billing);
        let has_untimed = self.has_untimed || duration_ms.is_none() && turns > 0;
        let inputs = Some(self.inputs.or_else(|| self.inputs_in_old_band())?);
        let tally =
            TurnTally { turns, failed_turns, usage, duration_ms, has_untimed, retry_ms, inputs };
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
