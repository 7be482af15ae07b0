//! From a failure's message to its cause. It is stateless: the same message gives the same cause in
//! any trace, in any order, on any machine. Secrets are masked first, so a message has the same cause
//! once it has been stored without them, and no id confirms a guess at one.

mod essence;
mod mask;
mod stopped;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

pub use essence::with_line_breaks;
use essence::{clipped, essence};
use serde::{Deserialize, Serialize};
pub(crate) use stopped::stopped_by;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::error::Error;
use crate::table::StoppedBy;
use crate::table::secrets::{Secrets, masked};

/// Raise this with any change here or in `secrets` that can give a message another cause. Snapshots
/// record it, and their examples are masked again when it differs.
pub const MASKS_VERSION: u32 = 4;

/// A longer message is kept as the lines that name its cause.
const EXAMPLE_BYTES: usize = 1 << 10;
const ID_DIGITS: usize = 12;

/// These stand in a cause's id where a call's has its tool.
pub const OWNER_OF_RUNS: &str = "(run)";
pub const OWNER_OF_TURNS: &str = "(turn)";

/// What sort of row a cause is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CauseKind {
    /// One tool failing for one reason.
    #[default]
    Failure,
    /// Calls of any tool that the user refused.
    Refusal,
    /// Calls of any tool that the agent's own program cancelled, as when a sibling failed.
    Cancellation,
    /// Failures whose causes came after the table was full.
    Overflow,
    /// Calls of any tool that a permission rule, a hook or a classifier denied.
    Denial,
}

/// Names a cause, as twelve hexadecimal digits. It is stable for as long as the masks are.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(into = "String", try_from = "String")]
pub struct CauseId(u64);

/// A message, reduced to what it shares with others of its cause.
pub(crate) struct Reason<'a> {
    pub id: CauseId,
    pub kind: CauseKind,
    pub tool: &'a str,
    pub pattern: Cow<'static, str>,
}

impl<'a> Reason<'a> {
    pub fn of(tool: &'a str, message: Option<&str>, stopped_by: Option<StoppedBy>) -> Self {
        let mut pattern = String::new();
        let Found { id, kind, .. } = append_pattern(tool, message, stopped_by, &mut pattern);
        Self { id, kind, tool, pattern: pattern.into() }
    }

    /// The row of a kind that all tools share.
    pub fn shared(kind: CauseKind) -> Option<Self> {
        let pattern = match kind {
            CauseKind::Failure => return None,
            CauseKind::Refusal => "refused by the user",
            CauseKind::Denial => "denied by policy",
            CauseKind::Cancellation => "cancelled by the agent itself",
            CauseKind::Overflow => "other causes, after the table was full",
        };
        Some(Self { id: CauseId::of("", pattern), kind, tool: "", pattern: pattern.into() })
    }

    pub fn overflow() -> Self {
        Self::shared(CauseKind::Overflow).expect("it is shared")
    }
}

pub(crate) struct Found {
    pub id: CauseId,
    pub kind: CauseKind,
    /// A hash of the line that names the cause, with its paths and numbers. It tells whether a failure has changed.
    pub symptom: u64,
}

/// As [`Reason::of`], for a caller that keeps many patterns in one buffer.
pub(crate) fn append_pattern(
    tool: &str,
    message: Option<&str>,
    stopped_by: Option<StoppedBy>,
    patterns: &mut String,
) -> Found {
    let message = message.unwrap_or_default();
    let kind = match stopped_by.or_else(|| self::stopped_by(message)) {
        None => CauseKind::Failure,
        Some(StoppedBy::User) => CauseKind::Refusal,
        Some(StoppedBy::Policy) => CauseKind::Denial,
        Some(StoppedBy::Harness) => CauseKind::Cancellation,
    };
    if let Some(Reason { id, pattern, .. }) = Reason::shared(kind) {
        patterns.push_str(&pattern);
        return Found { id, kind, symptom: 0 };
    }
    let start = patterns.len();
    let symptom = append_pattern_of_failure(message, Secrets::Masked, patterns);
    Found { id: CauseId::of(tool, &patterns[start..]), kind, symptom }
}

/// The pattern of a failure that nobody stopped. Its id is always that of the masked one.
pub(crate) fn pattern(message: &str, secrets: Secrets) -> String {
    let mut pattern = String::new();
    append_pattern_of_failure(message, secrets, &mut pattern);
    pattern
}

/// Returns the [symptom](Found::symptom).
fn append_pattern_of_failure(message: &str, secrets: Secrets, patterns: &mut String) -> u64 {
    let message = secrets.text(message);
    let message = with_line_breaks(&message);
    let (exit_code, line) = essence(&message);
    // Two lines that have been joined may be a label and its secret.
    let line = if matches!(line, Cow::Owned(_)) { secrets.text(&line) } else { Cow::from(&*line) };
    if let Some(code) = exit_code {
        patterns.push_str(&format!("Exit code {code}: "));
    }
    let start_of_line = patterns.len();
    mask::mask(&line, patterns);
    match exit_code {
        _ if patterns.len() > start_of_line => {}
        Some(_) => patterns.truncate(start_of_line - ": ".len()),
        None => patterns.push_str("(no message)"),
    }
    xxh3_64(line.as_bytes())
}

/// As much of a message as a report keeps. It has the same cause as the whole.
pub(crate) fn example(message: &str) -> Cow<'_, str> {
    within(message, EXAMPLE_BYTES)
}

/// A message of more than `bytes` is cut to the lines that name its cause. What is left has a secret
/// only where masking it later will still find all of that.
pub(crate) fn within(message: &str, bytes: usize) -> Cow<'_, str> {
    if message.len() <= bytes {
        return message.into();
    }
    let cut = cut_to_cause(message);
    let Cow::Owned(whole) = masked(message) else { return cut };
    let safe = cut_to_cause(&whole);
    if masked(&cut) == safe { cut } else { safe.into_owned().into() }
}

fn cut_to_cause(message: &str) -> Cow<'_, str> {
    if stopped_by(message).is_some() {
        return clipped(message.trim_start()).into();
    }
    match essence(&with_line_breaks(message)) {
        (Some(code), line) => format!("Exit code {code}\n{line}").into(),
        (None, line) => line.into_owned().into(),
    }
}

/// For a message that is too long to be an [`example`], the lines round its cause, with `…` for what
/// was cut. Secrets are masked first, since a part of one may no longer look like it.
pub(crate) fn excerpt(message: &str) -> Option<String> {
    const LINES_BEFORE: usize = 3;
    const LINES_AFTER: usize = 6;
    const LINE_BYTES: usize = 200;
    const SEARCHED_BYTES: usize = 64 << 10;
    (message.len() > EXAMPLE_BYTES).then_some(())?;
    let searched = &message[..message.floor_char_boundary(SEARCHED_BYTES)];
    let text = masked(searched);
    let text = with_line_breaks(&text);
    let (lines, (_, cause)) = (text.trim().lines().collect::<Vec<_>>(), essence(&text));
    let at = lines
        .iter()
        .position(|line| {
            line.contains(&*cause) || !line.trim().is_empty() && cause.starts_with(line.trim())
        })
        .unwrap_or(0);
    let kept = at.saturating_sub(LINES_BEFORE)..lines.len().min(at + LINES_AFTER + 1);
    let shorten = |index: usize| {
        let line: &str = lines[index];
        let (start, rest) = line.split_at(line.floor_char_boundary(if index == at {
            EXAMPLE_BYTES
        } else {
            LINE_BYTES
        }));
        [start, if rest.is_empty() { "" } else { "…" }].concat()
    };
    let [before, after] =
        [kept.start > 0, kept.end < lines.len() || searched.len() < message.len()]
            .map(|is_cut| is_cut.then(|| "…".to_owned()));
    Some(before.into_iter().chain(kept.map(shorten)).chain(after).collect::<Vec<_>>().join("\n"))
}

impl CauseId {
    fn of(tool: &str, pattern: &str) -> Self {
        let seed = xxh3_64(masked(tool).as_bytes());
        Self(xxh3_64_with_seed(pattern.as_bytes(), seed) >> (64 - 4 * ID_DIGITS))
    }
}

impl fmt::Display for CauseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:0ID_DIGITS$x}", self.0)
    }
}

impl FromStr for CauseId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let id = u64::from_str_radix(text, 16).ok().filter(|_| text.len() == ID_DIGITS);
        id.map(Self).ok_or_else(|| {
            Error::usage("a cause's id is 12 hexadecimal digits, as a report shows it")
        })
    }
}

impl From<CauseId> for String {
    fn from(id: CauseId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for CauseId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}
