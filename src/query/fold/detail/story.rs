//! What happened after each prompt. That tells a story only while the input is one session.

use smol_str::ToSmolStr;

use crate::query::group_by::{GroupBy, Merge};
use crate::query::rows::Prompt;
use crate::table::prices::{Cost, PricedBatch};
use crate::table::{Batch, Note, NoteKind, Position, Row, Status, Turn, known_sum};

/// The prompts by their numbers, where 0 stands for what belongs to none.
#[derive(Default)]
pub struct Story(pub GroupBy<Prompt>);

impl Story {
    pub fn add_call(&mut self, batch: &Batch, row: &Row) {
        let prompt = self.prompt(batch.links(row).prompt);
        prompt.calls += 1;
        prompt.errors.count += u64::from(batch.extras(row).status == Status::Error);
        prompt.include(batch.start_of(row), row.duration_ms);
    }

    pub fn add_turn(&mut self, batch: &PricedBatch<'_>, turn: &Turn) {
        // A total that is stated after several prompts is of no one of them.
        let is_shared = turn.is_total && turn.prompt > 1 && turn.usage.has_tokens();
        let (prompt, usage) = (self.prompt(if is_shared { 0 } else { turn.prompt }), turn.usage);
        let lacks_input = usage.has_input_only_in_total() && !turn.is_total;
        prompt.turns += u64::from(turn.answers);
        prompt.failed_turns += u64::from(turn.error.is_some());
        prompt.compactions += u64::from(turn.follows_compaction);
        prompt.include(turn.at_ms, 0);
        let cost = batch.bill(turn).cost;
        Cost::merge_some(
            &mut prompt.cost_usd,
            Some(Cost { is_partial: cost.is_partial || lacks_input, ..cost }),
        );
        if usage.input_tokens > 0 || usage.output_tokens > 0 {
            prompt.input_tokens =
                known_sum(prompt.input_tokens, (!lacks_input).then_some(usage.input_tokens));
            prompt.output_tokens = known_sum(prompt.output_tokens, Some(usage.output_tokens));
        }
        if usage.input_tokens > 0 && !turn.is_total && batch.part(turn.scope, "agent").is_none() {
            prompt.peak_input_tokens = prompt.peak_input_tokens.max(Some(usage.input_tokens));
        }
    }

    pub fn add_note(&mut self, batch: &Batch, note: &Note) {
        if matches!(note.kind, NoteKind::Prompt | NoteKind::OpenCall) {
            let is_prompt = note.kind == NoteKind::Prompt;
            self.prompt(note.prompt).merge_later(Prompt {
                open_calls: (!is_prompt).into(),
                text: batch.texts.get(note.text).filter(|_| is_prompt).map(str::to_owned),
                started_at_ms: note.at_ms,
                position: is_prompt.then(|| Position::of(&batch.heading.file, note.place)),
                ..Prompt::default()
            });
        }
    }

    pub fn prompt(&mut self, number: u32) -> &mut Prompt {
        self.0.row(&number.to_smolstr())
    }

    /// Returns the prompts in order. Without a numbered one there is no story.
    pub fn finish(self) -> Vec<Prompt> {
        let number = |key: Option<&str>| key?.parse().ok().filter(|&number| number > 0);
        let mut prompts = self.0.map(|key, prompt| Prompt { prompt: number(key), ..prompt });
        prompts.sort_by_key(|prompt| prompt.prompt);
        if prompts.last().is_some_and(|last| last.prompt.is_some()) { prompts } else { Vec::new() }
    }
}

impl Merge for Prompt {
    fn merge_later(&mut self, later: Self) {
        self.text = self.text.take().or(later.text);
        self.position = self.position.take().or(later.position);
        Cost::merge_some(&mut self.cost_usd, later.cost_usd);
        self.include(later.started_at_ms, later.duration_ms.unwrap_or(0));
        for (count, more) in [
            (&mut self.turns, later.turns),
            (&mut self.failed_turns, later.failed_turns),
            (&mut self.calls, later.calls),
            (&mut self.errors.count, later.errors.count),
            (&mut self.open_calls, later.open_calls),
            (&mut self.compactions, later.compactions),
        ] {
            *count = count.saturating_add(more);
        }
        self.input_tokens = known_sum(self.input_tokens, later.input_tokens);
        self.output_tokens = known_sum(self.output_tokens, later.output_tokens);
        self.peak_input_tokens = self.peak_input_tokens.max(later.peak_input_tokens);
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
