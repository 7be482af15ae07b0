//! The rows of the ledger. Each has what a log said, and room for what settling its run works out.
//!
//! A row's *key* comes from its content, never from its file or from whether a call had its result
//! yet. Archives store keys, so what a key is made from must not change.

use serde::{Deserialize, Serialize};

use super::hashes::mix;
use super::texts::TextAt;
use crate::error::Place;
use crate::scan::spill::records;
pub use crate::table::NoteKind;
use crate::table::{CacheMix, SpentOn, StoppedBy, Usage};

/// A call that ends this soon cannot have waited for a person, and a wait this short is no approval.
pub const BRIEF_MS: u64 = 1000;
/// A start that is worked out from an end and a duration may be this much too early.
pub const START_SLACK_MS: u64 = 20;

/// The number of each table goes into the keys of its rows.
pub const CALLS: usize = 0;
pub const TURNS: usize = 1;
pub const NOTES: usize = 2;

/// An `Option<u64>` in eight bytes. No number that is read can be the largest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Maybe(u64);

impl Maybe {
    #[inline]
    pub fn get(self) -> Option<u64> {
        self.0.checked_sub(1)
    }

    #[inline]
    pub fn or_zero(self) -> u64 {
        self.0.saturating_sub(1)
    }
}

impl From<Option<u64>> for Maybe {
    #[inline]
    fn from(number: Option<u64>) -> Self {
        Self(number.map_or(0, |number| number.saturating_add(1)))
    }
}

/// What every row has.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Head {
    #[serde(with = "records::hash")]
    pub key: u64,
    pub at_ms: Maybe,
    pub duration_ms: Maybe,
    pub line: u64,
    pub byte: u64,
    /// An index into the scopes of the row's piece.
    pub scope: u32,
    /// Where the row stands among those of its table and its part.
    pub order: u32,
    /// The number of the latest prompt, or 0 for none. Settling gives it.
    pub prompt: u32,
    pub fate: Fate,
    /// Whether the archive that is being added to has this row, or another copy of it.
    pub is_stored: bool,
}

impl Head {
    pub fn end_ms(&self) -> Option<u64> {
        Some(self.at_ms.get()? + self.duration_ms.or_zero())
    }

    pub fn place(&self) -> Place {
        Place { line: self.line, byte: self.byte }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Fate {
    #[default]
    Counts,
    /// The row counts in another run or dialogue, or another span stands for it. It still fills
    /// the context here, and later input may change which of the two counts.
    Copy,
    /// Another row has taken over all that this one said.
    Merged,
}

/// The states are ordered by how late in a call's life they are known.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum State {
    Open,
    #[default]
    Succeeded,
    Failed,
    /// The call only wrapped other calls, and is neither an event nor a duplicate.
    Superseded,
}

/// How a row can be known again where another log gives it another key.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Likeness {
    /// The hash is 0 if there is none. A call's is also what a [`Reply`] and a [`Link`] name it by.
    #[serde(with = "records::hash")]
    pub hash: u64,
    /// A provisional row gives way to a row of another piece that has its hash and is not provisional.
    pub is_provisional: bool,
}

/// What a call has to do with another, which may be in another file.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tie {
    #[default]
    None,
    /// It was made directly inside a span, and is a copy if that is a call of the same tool.
    InSpanOfTool,
    /// Likewise if that span is a call of any tool.
    InAnySpan,
    /// A script made it. If the script has no name, it is the latest one of an earlier file.
    MadeBy,
    /// It has left a task running in the background.
    Begins,
    /// Likewise, and the task has ended.
    BeganAndEnded,
    /// It asked about a task that its log has not begun, and has that task's failure as its own.
    Polls,
    /// It is an item of a stream, and a file that overlaps its own has it with the same number and arguments.
    IsItem,
}

#[derive(Clone, Copy, Default)]
pub struct Call {
    pub head: Head,
    pub likeness: Likeness,
    /// The key of its turn, or 0 for none. It may also be [`Self::TURN_BEFORE`] or [`Self::TURN_AFTER`].
    pub turn: u64,
    pub state: State,
    pub tool: TextAt,
    /// Equal names have different addresses in different parts, so their hashes are compared.
    pub tool_hash: u32,
    pub subtool: TextAt,
    pub argument: TextAt,
    pub error: TextAt,
    pub stopped_by: Option<StoppedBy>,
    pub spent_on: Option<SpentOn>,
    pub context_bytes: Maybe,
    pub work_ms: Maybe,
    /// The bounded part of the work, the hooks' time and the approval's.
    pub waits_ms: [u64; 3],
    pub tie: Tie,
    /// The likeness of the span or the script that the tie is to, or the id of its task or its item.
    pub tied_to: u64,
    /// Whether it is a script whose calls will not name it.
    pub is_script: bool,
    /// A hash that only calls with the same arguments and result share, or 0 for none.
    pub repeat: u64,
    pub is_found_in_arguments: bool,
    pub is_found_in_result: bool,
    /// The input and the output. Unless they are the call's own, settling gives it a share of its turn's.
    pub tokens: [u64; 2],
    pub has_own_tokens: bool,
    pub carried_tokens: Maybe,
    pub carried_mix: Option<CacheMix>,
}

impl Call {
    /// The call's turn is not in its log, but may be the last of the file before, or the first of the next.
    pub const TURN_BEFORE: u64 = u64::MAX - 1;
    pub const TURN_AFTER: u64 = u64::MAX;

    /// Returns a hash of its start and its tool, which any archive has.
    pub fn moment(&self) -> u64 {
        mix([self.head.at_ms.or_zero(), self.tool_hash.into()])
    }

    /// Likewise of its tool and its bytes, for a call without a time.
    pub fn size(&self) -> u64 {
        mix([self.context_bytes.or_zero(), self.tool_hash.into(), self.state as u64])
    }

    /// A *hollow* call is open and has no tool. It only holds a place for a copy that says more.
    pub fn is_hollow(&self) -> bool {
        !self.tool.is_some()
    }

    pub fn hollow_out(&mut self) {
        (self.state, self.tool) = (State::Open, TextAt::NONE);
    }

    pub fn has_turn(&self) -> bool {
        (1..Self::TURN_BEFORE).contains(&self.turn)
    }

    pub fn is_answered(&self) -> bool {
        matches!(self.state, State::Succeeded | State::Failed)
    }

    pub fn is_event(&self) -> bool {
        self.head.fate == Fate::Counts && self.is_answered()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnKind {
    #[default]
    InDialogue,
    /// A turn of a dialogue that only its items show. It is none if the dialogue has turns with usage.
    Inferred(OpenEnds),
    /// A request that is no part of a dialogue that we can follow, such as an advisor's.
    Aside,
    /// Such a request that its session's running totals leave out.
    BeyondTotals,
    /// What any number of requests used together.
    Total,
}

/// Whether a turn's first item may be in an earlier file, and its last in a later one.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct OpenEnds {
    pub start: bool,
    pub end: bool,
}

#[derive(Clone, Default)]
pub struct Turn {
    pub head: Head,
    pub likeness: Likeness,
    pub kind: TurnKind,
    pub follows_compaction: bool,
    /// How many requests it stands for after its own, of which nothing is known but that they were answered.
    pub further_requests: u16,
    /// For a running total, settling makes this the part that no turn accounts for.
    pub usage: Usage,
    /// How long before the turn's time its request was sent, or 0 if that is not known.
    pub lead_ms: u32,
    pub running_total: Option<Box<RunningTotal>>,
    /// A request that failed without a message has an empty one.
    pub error: TextAt,
    /// Why the provider says that the turn missed the cache.
    pub miss_reason: TextAt,
    /// How many events share its tokens. Settling gives this and the fields below.
    pub calls: u32,
    /// How much of its input was the start of its dialogue, and how much was calls.
    pub heights: [u64; 2],
    pub cache_break: Option<(BreakReason, u64)>,
}

impl Turn {
    pub fn requests(&self) -> u32 {
        1 + u32::from(self.further_requests)
    }

    /// Returns the usage as its log has it, which for a running total is the whole.
    pub fn stated_usage(&self) -> Usage {
        self.running_total.as_ref().map_or(self.usage, |total| total.stated)
    }

    /// Returns a hash of its time and its input, which any archive has.
    pub fn moment(&self) -> u64 {
        mix([self.head.at_ms.or_zero(), self.stated_usage().input_tokens])
    }

    /// Makes it the total of a conversation, which has its run for a key.
    pub fn make_running_total(&mut self, stated: Usage, run: u64) {
        self.running_total = Some(RunningTotal { stated, ..RunningTotal::default() }.into());
        (self.head.key, self.usage) = (run, Usage::default());
    }

    pub fn open_ends(&self) -> Option<OpenEnds> {
        if let TurnKind::Inferred(ends) = self.kind { Some(ends) } else { None }
    }

    pub fn has_reach(&self, reach: Reach) -> bool {
        self.running_total.as_ref().is_some_and(|total| total.reach == reach)
    }
}

/// What a run had used so far, its other turns included.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct RunningTotal {
    pub stated: Usage,
    pub reach: Reach,
    /// The part of that which was used before the log began, if the log says so.
    pub inherited: Option<Usage>,
    /// When the log began. An archive drops a stream's other rows once the transcript has them.
    pub since_ms: Option<u64>,
    /// The time of the last turn that it includes, or of a later moment before the next turn.
    pub until_ms: Option<u64>,
}

/// Which turns a running total is of.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// Those of its session, or of its own file of an attempt.
    #[default]
    Log,
    /// Those of all files of a trial.
    Trial,
    /// Those of its run and perhaps others, whose logs are other files. So it adds no tokens.
    Wider,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum BreakReason {
    /// It is the turn's `miss_reason`.
    Stated,
    ModelChanged,
    Pause,
    Unknown,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Note {
    pub head: Head,
    pub kind: NoteKind,
    pub text: TextAt,
    pub task: TextAt,
    pub error: TextAt,
    /// These two are as in [a batch's note](crate::table::Note).
    pub subject: u64,
    pub parent: u64,
}

/// The kinds are in the order in which they take effect.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplyKind {
    #[default]
    Result,
    /// It adds to the call's result, as a span of its approval or a report of its end does.
    Phase,
    /// What has become of a task, whose id is then the reply's key.
    News,
    /// How long a call took whose result was held back, which counts in place of the gap.
    Lasted,
}

/// What a log says of a call that it does not have.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Reply {
    /// The key is the call's likeness, the time is the result's, and the duration is one that it states.
    pub head: Head,
    pub kind: ReplyKind,
    /// The task that the result says it has left running, or 0 for none.
    pub begins: u64,
    pub has_failed: bool,
    pub error: TextAt,
    pub stopped_by: Option<StoppedBy>,
    pub text_bytes: u64,
    pub work_ms: Maybe,
    pub approval_ms: u64,
    pub is_found: bool,
}

impl Reply {
    pub fn new(kind: ReplyKind, at_ms: Option<u64>) -> Self {
        Self { head: Head { at_ms: at_ms.into(), ..Head::default() }, kind, ..Self::default() }
    }
}

/// A span and its parent, each named as in a [`Likeness`]. In a session from an archive of version 1, it is
/// the number that calls name a turn by, and that turn's key.
pub type Link = [u64; 2];

/// The rows that have a key of their own, and so are merged.
pub trait Row {
    fn head(&self) -> &Head;
    fn head_mut(&mut self) -> &mut Head;
}

macro_rules! rows {
    ($($row:ty),*) => {$(
        impl Row for $row {
            fn head(&self) -> &Head {
                &self.head
            }

            fn head_mut(&mut self) -> &mut Head {
                &mut self.head
            }
        }
    )*};
}

rows!(Call, Turn, Note, Reply);

impl Note {
    pub fn new(kind: NoteKind, head: Head) -> Self {
        let [text, task, error] = [TextAt::NONE; 3];
        Self { head, kind, text, task, error, subject: 0, parent: 0 }
    }

    /// Makes the key of a note that means something only within its run. `hash` is of an offer's server.
    pub fn key(kind: NoteKind, times_ms: [Option<u64>; 2], hash: u64) -> u64 {
        let [at_ms, duration_ms] = times_ms.map(|ms| Maybe::from(ms).0);
        mix([kind as u64, at_ms, duration_ms, hash])
    }

    /// Whether the note says something of its run in a batch.
    pub fn is_shown(&self) -> bool {
        !matches!(self.kind, NoteKind::Offer | NoteKind::Compaction | NoteKind::Keys)
            && !self.kind.is_for_show()
    }
}
