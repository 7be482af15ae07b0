//! The calls and model turns of one file. A result or a turn's usage can come at any distance from
//! its call, so nothing is an event before the file ends.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::id::{ById, Id};
use crate::error::Place;
use crate::formats::{Coverage, Format};
use crate::model::SpentOn;
use crate::{cause, limits};

/// How much of a failure's text is kept.
const MESSAGE_BYTES: usize = 4 << 10;
/// Stands for no subtool and no turn.
const NONE: u32 = u32::MAX;
const NO_TIME: u64 = u64::MAX;

pub struct Log {
    pub format: Format,
    pub coverage: Coverage,
    /// In the order they were made.
    pub(super) calls: ById<StoredCall>,
    pub(super) turns: ById<Usage>,
    /// The names of tools and subtools, and failures' messages, which also repeat.
    pub(super) labels: IndexSet<Box<str>, RandomState>,
    /// The label of each message, by its call's index.
    pub(super) messages: HashMap<u32, u32>,
    /// Calls by index, each with the id of the span that it was made in.
    pub(super) parents: Vec<(u32, Id)>,
    /// Results that were written before their calls, if those ever come.
    early_answers: HashMap<Id, Answer>,
}

/// A call, as a format reports it.
pub struct NewCall<'a> {
    pub tool: &'a str,
    pub subtool: Option<String>,
    /// Without one, the call begins when it is answered.
    pub started_at_ms: Option<u64>,
    /// None where the format does not record what a call adds to the context.
    pub argument_bytes: Option<u64>,
    pub spent_on: Option<SpentOn>,
}

/// A call's result.
#[derive(Default)]
pub struct Answer {
    pub at_ms: u64,
    /// A duration that the result itself states. The larger of this and the gap counts.
    pub stated_ms: u64,
    pub text_bytes: u64,
    pub failure: Option<Failed>,
    pub is_refusal: bool,
}

pub struct Failed(Option<Box<str>>);

impl Failed {
    pub fn new(message: Option<&str>) -> Self {
        Self(message.map(|message| message[..message.floor_char_boundary(MESSAGE_BYTES)].into()))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Unanswered,
    Succeeded,
    Failed,
    /// Another call stands for this one.
    Copy,
}

/// Packed, since a large file has millions.
#[repr(Rust, packed(4))]
pub(super) struct StoredCall {
    pub started_at_ms: u64,
    pub duration_ms: u64,
    pub byte: u64,
    pub line: u32,
    /// Saturates at 4 GiB.
    pub context_bytes: u32,
    pub tool: u32,
    pub subtool: u32,
    pub turn: u32,
    pub state: State,
    pub has_context: bool,
    pub spent_on: Option<SpentOn>,
}

impl Log {
    pub(super) fn new(format: Format) -> Self {
        Self {
            format,
            coverage: Coverage::of_file(format, 0),
            calls: ById::default(),
            turns: ById::default(),
            labels: IndexSet::default(),
            messages: HashMap::default(),
            parents: Vec::new(),
            early_answers: HashMap::default(),
        }
    }

    /// Returns the call's index, unless it is a copy or has no usable name.
    pub(super) fn call(&mut self, id: Id, call: NewCall<'_>, place: Place) -> Option<usize> {
        if !(1..=limits::TOKEN_BYTES).contains(&call.tool.len()) {
            self.coverage.skipped_records += 1;
            return None;
        } else if self.calls.contains(id) {
            self.coverage.duplicate_calls += 1;
            return None;
        }
        let stored = StoredCall {
            started_at_ms: call.started_at_ms.map_or(NO_TIME, |start| start.min(limits::NUMBER)),
            duration_ms: 0,
            byte: place.byte,
            line: saturate(place.line),
            context_bytes: saturate(call.argument_bytes.unwrap_or(0)),
            tool: self.label(call.tool),
            subtool: call.subtool.map_or(NONE, |subtool| self.label(&subtool)),
            turn: NONE,
            state: State::Unanswered,
            has_context: call.argument_bytes.is_some(),
            spent_on: call.spent_on,
        };
        let index = self.calls.insert(id, stored);
        if let Some(answer) = self.early_answers.remove(&id) {
            self.answer(id, answer);
        }
        Some(index)
    }

    /// The first answer to a call is the one that counts.
    pub(super) fn answer(&mut self, id: Id, answer: Answer) {
        let Some(index) = self.calls.index_of(id) else {
            self.early_answers.entry(id).or_insert(answer);
            return;
        };
        let call = &mut self.calls.entries[index].1;
        if call.state != State::Unanswered {
            return;
        }
        if call.started_at_ms == NO_TIME {
            call.started_at_ms = answer.at_ms;
        }
        let gap_ms = answer.at_ms.saturating_sub(call.started_at_ms);
        call.duration_ms = gap_ms.max(answer.stated_ms).min(limits::NUMBER);
        call.context_bytes = call.context_bytes.saturating_add(saturate(answer.text_bytes));
        call.state = State::Succeeded;
        let message = answer.failure.as_ref().and_then(|failed| failed.0.as_deref());
        if answer.is_refusal || message.is_some_and(cause::is_refusal) {
            call.spent_on = Some(SpentOn::Waiting);
        }
        if let Some(failure) = answer.failure {
            self.fail(id, failure);
        }
    }

    /// Makes a failure of a call that was answered as a success.
    pub(super) fn fail(&mut self, id: Id, Failed(message): Failed) {
        if let Some(index) = self.calls.index_of(id)
            && let call = &mut self.calls.entries[index].1
            && call.state == State::Succeeded
        {
            call.state = State::Failed;
            let label = message.map(|message| self.label(&message));
            self.messages.extend(label.map(|label| (index as u32, label)));
        }
    }

    /// Notes a turn's usage, and that `calls` were made in it. The largest usage seen counts.
    pub(super) fn turn(&mut self, id: Id, usage: Usage, calls: impl IntoIterator<Item = usize>) {
        let index = self.turns.insert(id, usage);
        let largest = &mut self.turns.entries[index].1;
        largest.input_tokens = largest.input_tokens.max(usage.input_tokens).min(limits::NUMBER);
        largest.output_tokens = largest.output_tokens.max(usage.output_tokens).min(limits::NUMBER);
        for call in calls {
            self.calls.entries[call].1.turn = index as u32;
        }
    }

    fn label(&mut self, label: &str) -> u32 {
        let index = self.labels.get_index_of(label);
        index.unwrap_or_else(|| self.labels.insert_full(label.into()).0) as u32
    }
}

fn saturate(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
