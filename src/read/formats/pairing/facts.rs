//! The facts that all formats of logs have in common.

use std::sync::Arc;

use smol_str::SmolStr;

use super::id::Id;
use super::quote::Quote;
use crate::scan::json::Text;
use crate::table::{Scope, SpentOn, StoppedBy, cause, is_part, packed};

/// How much of a failure's text is kept.
const MESSAGE_BYTES: usize = 4 << 10;

/// The parts of a scope, [packed](crate::table::packed). One that is unknown is empty.
/// The default has no parts, and unlike an empty `Arc` it has no count that threads would contend for.
#[derive(Clone, Default, PartialEq)]
pub struct SharedScope(Option<Arc<str>>);

impl std::ops::Deref for SharedScope {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

pub fn shared_scope(parts: impl IntoIterator<Item = impl AsRef<str>>) -> SharedScope {
    let mut scope = String::with_capacity(128);
    for part in parts {
        packed::push(&mut scope, Some(part.as_ref()).filter(|part| is_part(part)).unwrap_or(""));
    }
    SharedScope(Some(scope.into()))
}

impl SharedScope {
    pub fn agent(&self) -> Option<&str> {
        Scope::of(packed::parts(self)).agent
    }

    pub fn with_part(&self, position: usize, value: &str) -> Self {
        let mut parts: Vec<&str> = packed::parts(self).collect();
        parts.resize(parts.len().max(position + 1).max(Scope::KEYS.len()), "");
        parts[position] = value;
        shared_scope(parts)
    }
}

#[derive(Clone)]
pub struct NewCall {
    pub id: Id,
    pub tool: SmolStr,
    pub subtool: Option<SmolStr>,
    pub started_at_ms: Option<u64>,
    /// The arguments are `None` where the format does not record what a call adds to the context.
    pub arguments: Option<Arguments>,
    pub spent_on: Option<SpentOn>,
}

/// All that is kept of a call's arguments, which may hold secrets.
#[derive(Clone, Default)]
pub struct Arguments {
    pub bytes: u64,
    /// A hash that is the same for the same arguments, in any process and on any machine.
    pub fingerprint: u64,
    /// Whether the arguments have a shell sleep, which makes the call a poll.
    pub sleeps: bool,
    /// The most telling argument, which is kept only if arguments are wanted.
    pub shown: Option<Box<str>>,
    /// The file that the call names, which is kept only if it is wanted as a key.
    pub path: Option<Box<str>>,
    /// Whether the search in arguments has found something.
    pub is_found: bool,
    /// They are here whole where steps are wanted. Unless the format has picked one to show, the log then does.
    pub whole: Option<Quote>,
}

/// What the user wrote.
pub struct Prompt {
    /// A hash of the prompt's time and its text, which its copies share.
    pub id: Id,
    pub at_ms: Option<u64>,
    /// The start of the text is kept only if arguments are wanted.
    pub text: Option<Box<str>>,
}

/// A call's result. `Failure` is the message itself, until the log has stored that.
pub struct Answer<Failure = Failed> {
    pub at_ms: Option<u64>,
    /// A duration that the result itself states. The larger of this and the gap counts.
    pub stated_ms: Option<u64>,
    /// The result waited for those of the calls that were made with it, so a stated duration counts
    /// even if the gap is larger.
    pub was_held_back: bool,
    pub text_bytes: u64,
    /// A hash of the result, if the log records the result and repeats are wanted.
    pub digest: Option<u64>,
    pub failure: Option<Failure>,
    /// The log has no flag, so only its text could say that the call failed.
    pub is_guess: bool,
    /// The part of the duration that the tool says it worked.
    pub work_ms: Option<u64>,
    /// Whether the search in results has found something.
    pub is_found: bool,
    /// The result itself is here only where whole steps are wanted.
    pub whole: Option<Quote>,
}

impl<Failure> Default for Answer<Failure> {
    fn default() -> Self {
        Self {
            at_ms: None,
            stated_ms: None,
            was_held_back: false,
            text_bytes: 0,
            digest: None,
            failure: None,
            is_guess: false,
            work_ms: None,
            is_found: false,
            whole: None,
        }
    }
}

impl Answer {
    pub(super) fn with_failure<New>(self, convert: impl FnOnce(Failed) -> New) -> Answer<New> {
        let Self {
            at_ms,
            stated_ms,
            was_held_back,
            text_bytes,
            digest,
            failure,
            is_guess,
            work_ms,
            is_found,
            whole,
        } = self;
        Answer {
            at_ms,
            stated_ms,
            was_held_back,
            text_bytes,
            digest,
            failure: failure.map(convert),
            is_guess,
            work_ms,
            is_found,
            whole,
        }
    }
}

pub struct Failed {
    /// The message comes with its hash, which is quicker to compare.
    pub message: Option<(Box<str>, Id)>,
    pub stopped_by: Option<StoppedBy>,
}

impl Failed {
    pub fn new(message: Option<&str>) -> Self {
        let message = message.map(|message| &message[..message.floor_char_boundary(MESSAGE_BYTES)]);
        Self {
            message: message.map(|message| (message.into(), Id::of(message))),
            stopped_by: message.and_then(cause::stopped_by),
        }
    }

    /// An empty text is no message.
    pub fn of_text(text: Text<'_>) -> Self {
        Self::new(Some(&*text.head(6 * MESSAGE_BYTES).decode()).filter(|text| !text.is_empty()))
    }

    /// The message is spelled as Claude Code spells it, so that causes have one form.
    pub fn with_exit_code(code: i64, output: &str) -> Self {
        let separator = if output.is_empty() { "" } else { "\n" };
        let output = &output[..output.floor_char_boundary(MESSAGE_BYTES)];
        Self::new(Some(&format!("Exit code {code}{separator}{output}")))
    }

    /// What a log says outright outranks the message's wording.
    pub fn stopped_by(self, by: Option<StoppedBy>) -> Self {
        Self { stopped_by: by.or(self.stopped_by), ..self }
    }

    pub fn text(&self) -> &str {
        self.message.as_ref().map_or("", |(text, _)| text)
    }
}
