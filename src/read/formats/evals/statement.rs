//! What the record round an attempt says beside its steps, as hashes that tell it from other attempts.

use crate::read::formats::extract::Extraction;
use crate::read::formats::pairing::id::Id;
use crate::read::ledger::{mix, name_hash};
use crate::scan::json::{Raw, Text};
use crate::table::RunEnd;

/// A harness fills in the fields with one of these words in their names once an attempt is over.
const OF_OUTCOME: [&str; 9] =
    ["error", "exit", "passed", "resolved", "reward", "score", "scores", "submission", "success"];
/// These change as an attempt goes on.
const OF_PROGRESS: [&str; 11] = [
    "advantage",
    "cost",
    "done",
    "duration",
    "length",
    "return",
    "terminated",
    "time",
    "timestamp",
    "tokens",
    "truncated",
];
/// A number with one of these words in its name counts the rows of one attempt.
const OF_COUNTER: [&str; 7] = ["iteration", "round", "step", "steps", "t", "turn", "turns"];
/// Beside such a counter, any field may be of the one step, except those with these words.
const OF_ATTEMPT: [&str; 11] = [
    "attempt",
    "checkpoint",
    "episode",
    "epoch",
    "group",
    "rollout",
    "run",
    "sample",
    "seed",
    "trajectory",
    "trial",
];
/// The fields that are read for something else, or that only say how a file is laid out.
const READ: [&str; 12] = [
    "_ng_task_index",
    "error",
    "exit_status",
    "instance_id",
    "resolved",
    "schema_version",
    "session_id",
    "started_at",
    "task_id",
    "task_name",
    "total_time",
    "uuid",
];
/// Objects within the record are searched this deep for fields.
const MAX_DEPTH: usize = 2;

/// A hash that is 0 stands for something that the record does not say. The others are described in
/// [`Identity`](crate::read::ledger::Identity).
#[derive(Default)]
pub struct Statement {
    /// The task and the model.
    pub subject: u64,
    pub name: u64,
    pub steady_fields: u64,
    pub fields: u64,
    pub outcome: u64,
    /// Whether the record has a number that counts the rows of one attempt.
    pub has_counter: bool,
    /// Whether an archive is read or written.
    pub may_be_stored: bool,
    /// An id that the producer gives to this run only.
    pub unique: Option<Id>,
    /// The user's own fields that an archive will not keep, each on a line.
    pub unwanted_fields: String,
}

impl Statement {
    pub fn of<Fact>(
        model: Text<'_>,
        outcome: Option<&str>,
        end: &RunEnd,
        out: &Extraction<'_, Fact>,
    ) -> Self {
        let hash = |text: Option<&str>| text.map_or(0, name_hash);
        // mini-swe-agent saves an empty status after each step but the last.
        let ending = [outcome.filter(|it| !it.is_empty()), end.error.as_deref()].map(hash);
        let mut said = Self {
            subject: mix([hash(end.task.as_deref()), name_hash(model.spelling())]),
            outcome: if ending == [0; 2] { 0 } else { mix(ending) },
            may_be_stored: out.wanted().identities,
            ..Self::default()
        };
        let mut of_attempt = 0;
        for (key, value) in Raw(out.json)
            .members()
            .filter(|(key, value)| is_scalar(*value) && !has_word(*key, &OF_OUTCOME))
        {
            let field = hash_of_field(key.spelling(), value);
            said.name = if key == "id" { field } else { said.name };
            said.has_counter |= value.0[0].is_ascii_digit() && has_word(key, &OF_COUNTER);
            if has_word(key, &OF_ATTEMPT) && !has_word(key, &OF_COUNTER) {
                of_attempt ^= field;
            }
            if !has_word(key, &OF_PROGRESS) {
                said.steady_fields ^= field;
            }
        }
        if said.has_counter {
            said.steady_fields = of_attempt;
        }
        if said.may_be_stored {
            said.add_fields(Raw(out.json), "", out);
        }
        said
    }

    fn add_fields<Fact>(&mut self, object: Raw<'_>, prefix: &str, out: &Extraction<'_, Fact>) {
        for (key, value) in object.members() {
            let (path, is_of_outcome) =
                (format!("{prefix}{}", key.decode()), has_word(key, &OF_OUTCOME));
            if is_scalar(value) {
                self.fields ^=
                    if is_of_outcome { 0 } else { hash_of_field(path.as_bytes(), value) };
                if out.wanted().lacks_field(&path) && !READ.contains(&&*path) {
                    self.unwanted_fields.extend([&*path, "\n"]);
                }
            } else if value.0.starts_with(b"{")
                && !is_of_outcome
                && path.matches('.').count() < MAX_DEPTH
            {
                self.add_fields(value, &format!("{path}."), out);
            }
        }
    }
}

fn is_scalar(value: Raw<'_>) -> bool {
    value.is_given() && !matches!(value.0, [b'[' | b'{', ..])
}

/// A whole number has the same hash however it is spelled.
fn hash_of_field(key: &[u8], value: Raw<'_>) -> u64 {
    mix([name_hash(key), name_hash(value.0.strip_suffix(b".0").unwrap_or(value.0))])
}

fn has_word(key: Text<'_>, words: &[&str]) -> bool {
    let mut own = key.spelling().split(|byte| !byte.is_ascii_alphanumeric());
    own.any(|own| words.iter().any(|word| own.eq_ignore_ascii_case(word.as_bytes())))
}
