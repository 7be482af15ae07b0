//! What an archive needs in order to know a row again, and to choose between two copies of it.

use serde::{Deserialize, Serialize};

/// These are the same whenever a row is read, from whichever copy of its log. They are 0 unless
/// [identities](super::Wanted::identities) are wanted.
#[derive(Clone, Copy, Default)]
pub struct Identity {
    pub row: u64,
    /// Only an evaluation's run has one, since its name need not be unique.
    pub run: u64,
    /// Whether the row was made only because its file ended, and may have another id once that has grown.
    pub is_provisional: bool,
}

/// The state of a file at the time when some rows were read from it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Provenance {
    pub standing: Standing,
    /// The latest time in the file, and its length. Both rise as a session grows.
    pub growth: [u64; 2],
    pub failures_lower_bound: bool,
    pub tokens_may_count_twice: bool,
    /// Whether the rows come from an archive, and whether that has dropped their text.
    pub is_archived: bool,
    pub lacks_text: bool,
}

/// Of two files that have one row, the one that comes first here says more of it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Original,
    Fork,
    /// A stream that was read with its transcript, and so has only what that lacks.
    Stream,
    /// A stream that was read without it. Its turns have other ids than in the transcript.
    LoneStream,
    /// Likewise, and so have its calls.
    LoneStreamWithOwnIds,
}
