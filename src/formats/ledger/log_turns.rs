//! The verbs that tell a log of turns, and of what else happens in a dialogue. A turn may be noted many
//! times under one id, and the largest of each of its counts is kept.

use super::dialogues::Dialogue;
use super::facts::{Failed, Prompt};
use super::id::Id;
use super::index::{CallIndex, EntryIndex, TurnIndex};
use super::log::Log;
use super::packed::{PackedNote, PackedTurn, TurnKind};
use crate::model::{NoteKind, Offer, Usage};

impl Log {
    /// Notes a prompt of the current scope's session. A subagent's prompt comes from another model, and a
    /// stream has too few of them to number them.
    pub fn note_prompt(&mut self, prompt: Prompt) {
        if self.is_stream() || self.scopes.get(self.scoping.current).agent.is_some() {
            return;
        }
        let mut note = PackedNote::new(
            NoteKind::Prompt,
            self.scoping.current,
            [prompt.at_ms, None],
            self.place,
        );
        note.text = self.store_text(prompt.text.as_deref());
        self.prompts.push((prompt.id, self.counts()));
        self.notes.push(note);
    }

    /// Notes that the model has been given something to reply to, from which its time runs.
    pub fn prompt(&mut self, at_ms: Option<u64>) {
        self.dialogues.prompted_at_ms = at_ms;
    }

    /// Notes that the model has written. The time that this took goes to the turn that is noted
    /// next.
    pub fn speak(&mut self, at_ms: Option<u64>) {
        let prompted_at_ms = self.dialogues.prompted_at_ms.take();
        let dialogue = self.dialogue();
        dialogue.hear(prompted_at_ms);
        dialogue.speak(at_ms);
    }

    /// Notes a turn of the current dialogue, and returns its index.
    pub fn turn(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) -> TurnIndex {
        let model_ms = self.dialogue().take_model_ms();
        let count = self.turns.entries.len();
        let index =
            self.add_turn(id, at_ms, usage, TurnKind::InDialogue { follows_compaction: false });
        if self.turns.entries.len() > count && std::mem::take(&mut self.dialogue().has_compacted) {
            self.turns[index].kind = TurnKind::InDialogue { follows_compaction: true };
        }
        // A turn that an earlier session of this file had is a fork's copy, which took no time.
        if self.visits.last().is_none_or(|visit| index.get() >= visit.turns.start as usize) {
            self.lengthen_turn(index, model_ms);
        }
        index
    }

    /// Notes a request that is no part of a dialogue that we can follow, such as an advisor's.
    pub fn aside(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) -> TurnIndex {
        self.add_turn(id, at_ms, usage, TurnKind::Aside)
    }

    /// Likewise for a request that the session's running totals leave out.
    pub fn aside_beyond_totals(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) {
        self.add_turn(id, at_ms, usage, TurnKind::BeyondTotals);
    }

    /// Notes what any number of requests used together.
    pub fn total(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) {
        self.add_turn(id, at_ms, usage, TurnKind::Total);
    }

    /// Notes what the current session has used so far, its other turns included.
    pub fn running_total(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) {
        self.has_running_totals = true;
        self.add_turn(id, at_ms, usage, TurnKind::RunningTotal);
    }

    /// Notes a request that failed. Unless a turn has its id already, it is no part of a dialogue.
    pub fn failed_turn(&mut self, id: Id, at_ms: Option<u64>, failed: Failed) {
        if self.wanted.turns {
            let turn = self.aside(id, at_ms, Usage::default());
            self.fail_turn(turn, failed);
        }
    }

    /// Likewise for a request of the current dialogue. It takes the time since the model last heard
    /// something, and the pause before the next attempt, so that the next turn is charged with neither.
    pub fn failed_attempt(&mut self, id: Id, at_ms: Option<u64>, backoff_ms: u64, failed: Failed) {
        let is_new = !self.has_turn(id);
        self.failed_turn(id, at_ms, failed);
        if is_new && let Some(turn) = self.turns.index_of(id) {
            self.speak(at_ms.map(|at_ms| at_ms.saturating_add(backoff_ms)));
            let lost_ms = self.dialogue().take_model_ms();
            self.lengthen_turn(turn, lost_ms);
        }
    }

    pub fn fail_turn(&mut self, turn: TurnIndex, failed: Failed) {
        self.failed_turns.add(turn, failed);
    }

    /// Notes why the provider says that a turn missed the cache.
    pub fn explain_cache_miss(&mut self, turn: TurnIndex, reason: &str) {
        const MAX_BYTES: usize = 64;
        self.cache_miss_reasons
            .insert(turn, reason[..reason.floor_char_boundary(MAX_BYTES)].into());
    }

    pub fn lengthen_turn(&mut self, turn: TurnIndex, more_ms: Option<u64>) {
        self.turns[turn].lengthen(more_ms);
    }

    pub fn put_in_turn(&mut self, call: CallIndex, turn: TurnIndex) {
        self.calls[call].turn = turn;
    }

    /// Notes that the current dialogue's context has been replaced by a summary of it.
    pub fn compact(&mut self) {
        let dialogue = self.dialogue();
        dialogue.has_compacted = true;
        dialogue.compactions = dialogue.compactions.wrapping_add(1);
    }

    /// Notes that the model was offered the tools of an MCP server.
    pub fn offer(&mut self, server: Box<str>, at_ms: Option<u64>) {
        self.offers.push(Offer { server, scope: self.scoping.current, at_ms });
    }

    pub fn has_turn(&self, id: Id) -> bool {
        self.turns.contains(id)
    }

    pub fn time_of_turn(&self, turn: TurnIndex) -> Option<u64> {
        self.turns[turn].at_ms.get()
    }

    fn add_turn(&mut self, id: Id, at_ms: Option<u64>, usage: Usage, kind: TurnKind) -> TurnIndex {
        let index =
            self.turns.insert(id, PackedTurn::new(at_ms, self.scoping.current, kind, self.place));
        let turn = &mut self.turns[index];
        turn.set_usage(turn.usage().zip(usage, u64::max));
        index
    }

    fn dialogue(&mut self) -> &mut Dialogue {
        self.dialogues.of(&self.scopes, self.scoping.current)
    }
}
