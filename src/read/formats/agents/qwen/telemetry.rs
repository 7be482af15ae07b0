//! The telemetry that Qwen Code mixes into its chats or, in later versions, keeps in a file beside each. Only that has
//! the durations of calls, the calls that scripts make, and the requests that leave no message, such as a compaction's.

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::read::formats::agents::gemini::tools;
use crate::read::formats::agents::pairing::Spent;
use crate::read::formats::extract::Extraction;
use crate::read::formats::pairing::facts::{Answer, NewCall};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{Log, TurnIndex};
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, object};
use crate::table::{ScopeId, StoppedBy, Usage};

object! {
    pub struct UiEvent<'a> {
        pub name: Text<'a> = "event.name",
        pub model: Text<'a> = "model",
        /// A subagent's requests are in its own log too.
        pub subagent_name: Text<'a> = "subagent_name",
        input_token_count: u64 = "input_token_count",
        cached_content_token_count: u64 = "cached_content_token_count",
        output_token_count: u64 = "output_token_count",
        total_token_count: u64 = "total_token_count",
        pub call_id: Text<'a> = "call_id",
        pub parent_call_id: Text<'a> = "parent_call_id",
        pub duration_ms: Option<u64> = "duration_ms",
        function_name: Text<'a> = "function_name",
        function_args: Raw<'a> = "function_args",
        success: Option<bool> = "success",
        pub error: Text<'a> = "error",
        pub error_message: Text<'a> = "error_message",
        error_type: Text<'a> = "error_type",
    }
}

impl UiEvent<'_> {
    pub fn usage(&self) -> Usage {
        let stated = StatedUsage::default()
            .with_count("input_token_count", self.input_token_count)
            .with_count("cached_content_token_count", self.cached_content_token_count)
            .with_count("output_token_count", self.output_token_count)
            .with_count("total_token_count", self.total_token_count);
        stated.usage().or_nothing()
    }

    /// The call that a script has made, which ended at `at_ms`.
    pub fn made<Fact>(&self, at_ms: Option<u64>, out: &Extraction<'_, Fact>) -> (NewCall, Answer) {
        let started_at_ms =
            at_ms.map(|end_ms| end_ms.saturating_sub(self.duration_ms.unwrap_or(0)));
        let call = tools::call(
            Id::recurring(self.call_id.spelling()),
            self.function_name,
            self.function_args,
            started_at_ms,
            out,
        );
        let by = (self.error_type == "execution_denied").then_some(StoppedBy::Policy);
        let failure = tools::failure(
            self.function_name == tools::SHELL,
            self.success == Some(false),
            self.error,
        );
        let failure = failure.map(|failed| failed.stopped_by(by));
        (call, Answer { stated_ms: self.duration_ms, failure, ..Answer::default() })
    }
}

/// Matches the requests that telemetry reports with the model's messages. They share no id, so their
/// counts of tokens stand for one.
#[derive(Default)]
pub struct Requests {
    without_message: IndexMap<[u64; 2], Request, RandomState>,
    unreported: HashSet<[u64; 2]>,
    has_messages: bool,
}

struct Request {
    spent: Spent,
    scope: ScopeId,
    /// The record that it follows.
    parent: Id,
}

impl Requests {
    pub fn report(&mut self, spent: Spent, parent: Id, log: &mut Log) {
        let (counts, id, scope) = (counts(spent.usage), spent.id, log.current_scope());
        if !self.unreported.remove(&counts)
            && let Some(earlier) =
                self.without_message.insert(counts, Request { spent, scope, parent })
            && earlier.spent.id != id
        {
            // A file of telemetry has no messages, but its requests follow another record once one has come.
            let may_have_message = !self.has_messages && earlier.parent != parent;
            earlier.note_aside(may_have_message, log);
        }
    }

    pub fn message(&mut self, turn: TurnIndex, usage: Usage, log: &mut Log) {
        self.has_messages = true;
        log.liken_turn(turn, || Id::of_counts(usage), false);
        if self.without_message.swap_remove(&counts(usage)).is_none() {
            self.unreported.insert(counts(usage));
        }
    }

    /// Notes the requests that have had no message. That may yet come, in a longer log or another file.
    pub fn finish(self, log: &mut Log) {
        for request in self.without_message.into_values() {
            request.note_aside(true, log);
        }
    }
}

impl Request {
    fn note_aside(self, is_provisional: bool, log: &mut Log) {
        let (Spent { id, at_ms, usage }, current) = (self.spent, log.current_scope());
        log.return_to_scope(self.scope);
        let turn = log.aside(id, at_ms, usage);
        if is_provisional {
            log.liken_turn(turn, || Id::of_counts(usage), true);
        }
        log.return_to_scope(current);
    }
}

fn counts(usage: Usage) -> [u64; 2] {
    [usage.input_tokens, usage.output_tokens]
}
