//! What happened after each prompt. That tells a story only while the input is one session.

use std::collections::BTreeMap;

use serde::Serialize;

use super::position::Position;
use crate::table::prices::Cost;
use crate::table::{Batch, Note, NoteKind, Row, Status, Turn, known_sum};

/// A prompt, and all that followed it until the next one. Subagents' work is included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Prompt {
    /// Its number in the session, from 1. What came before the first prompt has none.
    pub prompt: Option<u32>,
    /// How it began, if the fold was to [keep arguments](crate::Fold::with_arguments). Its secrets are
    /// always masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// When it was written.
    pub started_at_ms: Option<u64>,
    /// The time from then to the last turn or result.
    pub duration_ms: Option<u64>,
    /// How many turns the models answered.
    pub turns: u64,
    /// How many more requests failed, and mostly were tried again.
    pub failed_turns: u64,
    /// How many calls were answered.
    pub calls: u64,
    /// How many of them failed.
    pub errors: u64,
    /// How many more calls have no result.
    pub open_calls: u64,
    /// All that the models read.
    pub input_tokens: Option<u64>,
    /// All that they wrote.
    pub output_tokens: Option<u64>,
    /// What those cost.
    #[serde(flatten)]
    pub cost: Option<Cost>,
    /// The height of the context: the most that the main agent read in one turn.
    pub peak_input_tokens: Option<u64>,
    /// How often a context was replaced by a summary of it.
    pub compactions: u64,
    /// Where it is.
    pub position: Option<Position>,
}

#[derive(Default)]
pub struct Story(BTreeMap<Option<u32>, Prompt>);

impl Story {
    pub fn add_call(&mut self, batch: &Batch, row: &Row) {
        let (prompt, extras) = (self.prompt(batch.links(row).prompt), batch.extras(row));
        prompt.calls += 1;
        prompt.errors += u64::from(extras.status == Status::Error);
        prompt
            .include((!extras.unknown.started_at_ms).then_some(row.started_at_ms), row.duration_ms);
    }

    pub fn add_turn(&mut self, batch: &Batch, turn: &Turn, cost: Cost) {
        let (prompt, usage) = (self.prompt(turn.prompt), turn.usage);
        prompt.turns += u64::from(!turn.is_total && turn.error.is_none());
        prompt.failed_turns += u64::from(turn.error.is_some());
        prompt.compactions += u64::from(turn.follows_compaction);
        prompt.include(turn.at_ms, 0);
        Cost::merge_some(&mut prompt.cost, Some(cost));
        if usage.input_tokens > 0 || usage.output_tokens > 0 {
            prompt.input_tokens = known_sum(prompt.input_tokens, Some(usage.input_tokens));
            prompt.output_tokens = known_sum(prompt.output_tokens, Some(usage.output_tokens));
        }
        if usage.input_tokens > 0 && !turn.is_total && batch.part(turn.scope, "agent").is_none() {
            prompt.peak_input_tokens = prompt.peak_input_tokens.max(Some(usage.input_tokens));
        }
    }

    pub fn add_note(&mut self, batch: &Batch, note: &Note) {
        if matches!(note.kind, NoteKind::Prompt | NoteKind::OpenCall) {
            let prompt = self.prompt(note.prompt);
            prompt.open_calls += u64::from(note.kind == NoteKind::OpenCall);
            prompt.text =
                prompt.text.take().or_else(|| batch.texts.get(note.text).map(str::to_owned));
            prompt.include(note.at_ms, 0);
            if note.kind == NoteKind::Prompt {
                prompt
                    .position
                    .get_or_insert_with(|| Position::of(&batch.heading.file, note.place));
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        for prompt in other.0.into_values() {
            self.merge_prompt(prompt);
        }
    }

    pub fn merge_prompt(&mut self, other: Prompt) {
        let prompt = self.prompt(other.prompt.unwrap_or(0));
        prompt.text = prompt.text.take().or(other.text);
        prompt.position = prompt.position.take().or(other.position);
        Cost::merge_some(&mut prompt.cost, other.cost);
        prompt.include(other.started_at_ms, other.duration_ms.unwrap_or(0));
        for (count, more) in [
            (&mut prompt.turns, other.turns),
            (&mut prompt.failed_turns, other.failed_turns),
            (&mut prompt.calls, other.calls),
            (&mut prompt.errors, other.errors),
            (&mut prompt.open_calls, other.open_calls),
            (&mut prompt.compactions, other.compactions),
        ] {
            *count = count.saturating_add(more);
        }
        prompt.input_tokens = known_sum(prompt.input_tokens, other.input_tokens);
        prompt.output_tokens = known_sum(prompt.output_tokens, other.output_tokens);
        prompt.peak_input_tokens = prompt.peak_input_tokens.max(other.peak_input_tokens);
    }

    /// Returns the prompts in order. Without a numbered one there is no story.
    pub fn finish(self) -> Vec<Prompt> {
        if self.0.keys().any(Option::is_some) { self.0.into_values().collect() } else { Vec::new() }
    }

    fn prompt(&mut self, number: u32) -> &mut Prompt {
        let prompt = (number > 0).then_some(number);
        self.0.entry(prompt).or_insert_with(|| Prompt { prompt, ..Prompt::default() })
    }
}

impl Prompt {
    /// Widens the prompt's time to include something that began at `at_ms`.
    fn include(&mut self, at_ms: Option<u64>, duration_ms: u64) {
        let Some(at_ms) = at_ms else { return };
        let own_start_ms = self.started_at_ms.unwrap_or(at_ms);
        let own_end_ms = own_start_ms.saturating_add(self.duration_ms.unwrap_or(0));
        let (start_ms, end_ms) =
            (own_start_ms.min(at_ms), own_end_ms.max(at_ms.saturating_add(duration_ms)));
        (self.started_at_ms, self.duration_ms) = (Some(start_ms), Some(end_ms - start_ms));
    }
}
