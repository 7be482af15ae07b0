//! What a record of a transcript or a stream can say.

use super::clues::TimedHook;
use super::timing::{Clue, Command};
use crate::read::formats::agents::pairing::FailedTurn;
use crate::read::formats::agents::tasks::News;
use crate::read::formats::pairing::facts::{Answer, NewCall, Prompt, SharedScope};
use crate::read::formats::pairing::id::Id;
use crate::table::Usage;

pub enum Fact {
    /// The model of this session has been given something to reply to.
    Prompt(Id, Option<u64>),
    Asked(Prompt, SharedScope),
    Compaction(SharedScope),
    /// A title without a scope is of the session that the file turns out to hold.
    Title(Box<str>, Option<SharedScope>),
    Offers {
        servers: Vec<Box<str>>,
        at_ms: Option<u64>,
        scope: SharedScope,
    },
    Turn(TurnLine),
    /// Why the turn missed the cache.
    CacheMiss(Box<str>),
    FailedTurn {
        session: Id,
        scope: SharedScope,
        turn: FailedTurn,
    },
    /// What another model, such as an advisor, used in the course of the turn.
    SideTurn {
        number: usize,
        at_ms: Option<u64>,
        usage: Usage,
        scope: SharedScope,
    },
    Call {
        call: NewCall,
        polls: Option<Id>,
        command: Option<Command>,
    },
    /// The call starts a subagent of this kind.
    Delegation(Id, Box<str>),
    /// The call has started this subagent, whose session and name the scope has.
    Subagent {
        call: Id,
        agent: Id,
        scope: SharedScope,
    },
    /// What Claude Code says that the session has used, with the requests that it does not log.
    CostState {
        session: Id,
        usage: Usage,
        scope: SharedScope,
    },
    Clue(Id, Clue),
    Hook(Box<TimedHook>, SharedScope),
    /// Whether the calls to come run without asking.
    BypassesPermissions(bool),
    Reply(Reply),
    Notification {
        run: u64,
        task: Id,
        news: Box<News>,
    },
    /// Only a stream has this fact and the two below it.
    Start(SharedScope),
    Denial(Id),
    Total {
        session: Id,
        model: Id,
        usage: Usage,
        /// What was used since the result before, if the stream says so.
        own_usage: Option<Usage>,
        scope: SharedScope,
    },
}

/// Each line of a turn repeats its id and its usage.
pub struct TurnLine {
    pub session: Id,
    pub message: Id,
    /// Whether `message` includes the request's id, which no relay repeats.
    pub is_unique: bool,
    /// The message's id without the request's, unless that may recur.
    pub bare_message: Option<Id>,
    pub is_of_subagent: bool,
    pub is_mirrored: bool,
    pub at_ms: Option<u64>,
    pub usage: Usage,
    /// Where the output may be a placeholder: what tells the line from others, and the estimate of its tokens.
    pub written: Option<(Id, u64)>,
    pub scope: SharedScope,
}

pub struct Reply {
    pub run: u64,
    pub call: Id,
    pub answer: Answer,
    /// A tool that the provider runs is answered within the assistant's own message.
    pub is_from_user: bool,
    /// Whether a failure is marked as the tool's own.
    pub is_tool_error: bool,
    /// Whether a setting allowed the call, if the result says who did.
    pub is_allowed_by_setting: Option<bool>,
    /// The background task that the call began, and whether it is a command rather than a subagent.
    pub begins: Option<(Id, bool)>,
    pub news: Option<Box<News>>,
}
