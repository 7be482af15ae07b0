//! What a log says of a run, beside its calls and turns.

use super::{Label, ScopeId};
use crate::error::Place;

/// A note's labels are among its batch's texts.
#[derive(Clone, Copy)]
pub struct Note {
    pub kind: NoteKind,
    pub scope: ScopeId,
    pub at_ms: Option<u64>,
    pub duration_ms: Option<u64>,
    pub place: Place,
    /// The number of the latest prompt, or 0 for none.
    pub prompt: u32,
    /// A hook's name or, if users' text is wanted, the run's title or the prompt.
    pub text: Label,
    pub task: Label,
    /// A run that failed without a message has an empty one.
    pub error: Label,
    /// The key of the call or the turn that the note is about, or the id of its span. It is 0 for none.
    pub subject: u64,
    /// The id of a span's parent, or 0 for none.
    pub parent: u64,
}

/// Archives store a kind by its name, and a note's key is made from its number. So both stay as they are.
#[derive(Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    /// The note tells how the run ended. Its times are those of the whole run.
    End,
    Title,
    /// The user has written.
    Prompt,
    /// A hook has run, within a call or outside any. The note's text is its name.
    Hook,
    /// The model was told of the MCP server that the note's text names. This and the next stay in the ledger.
    Offer,
    /// A dialogue's context was compacted, and its log has no later turn that could say so.
    Compaction,
    /// A call has no result. The ledger has the call instead. Where steps are wanted, the text is its tool, the
    /// task is its argument, and the subject is its turn.
    OpenCall,
    /// It is as [`End`](Self::End), but the log does not say whether the run failed.
    Stop,
    /// Its scope has keys for the rows of a subagent, or for those below a span. It stays in the ledger.
    Keys,
    /// An attempt is the record that begins at the note's place. No archive has this kind, or those below.
    Record,
    /// Any span of a trace. The text is its name.
    Span,
    /// A message of an attempt, whose task is its role. The subject is the turn that it follows.
    Message,
    /// What the subject, which is a turn, has written.
    Words,
    /// The whole arguments of a call.
    Arguments,
    /// A call's whole result.
    Result,
    /// A call has started the subagent that the text names.
    Delegation,
}

impl NoteKind {
    pub fn closes_run(self) -> bool {
        matches!(self, Self::End | Self::Stop)
    }

    /// Whether such a note is made only to show its run, and so changes no figure.
    pub fn is_for_show(self) -> bool {
        self as u8 >= Self::Record as u8
    }
}

/// How a run ended, and what else its log says of the whole of it.
#[derive(Clone, Default, PartialEq)]
pub struct RunEnd {
    /// The start and the duration.
    pub times_ms: [Option<u64>; 2],
    pub title: Option<Box<str>>,
    pub task: Option<Box<str>>,
    /// A run that failed without a message has an empty one.
    pub error: Option<Box<str>>,
    /// Whether the log only stops, so that the run may have failed without an error here.
    pub is_unsaid: bool,
}
