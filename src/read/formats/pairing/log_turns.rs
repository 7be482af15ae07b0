//! The verbs that tell a log of turns, and of what else happens in a dialogue. A turn may be noted many
//! times under one id, and the largest of each of its counts is kept.

use super::dialogues::Dialogue;
use super::facts::{Failed, Prompt};
use super::id::Id;
use super::index::{CallIndex, EntryIndex, TurnIndex};
use super::log::Log;
use super::packed::{PackedNote, PackedTurn, saturate};
use crate::error::Place;
use crate::read::ledger::name_hash;
use crate::read::ledger::rows::{Likeness, NoteKind, OpenEnds, Reach, TurnKind};
use crate::table::{ScopeId, Steps, Usage};

impl Log {
    /// Notes a prompt of the current scope's session. A subagent's prompt comes from another model, and a
    /// stream has too few of them to number them.
    pub fn note_prompt(&mut self, prompt: Prompt) {
        if self.medium.is_stream() || self.scopes.get(self.scoping.current).agent.is_some() {
            return;
        }
        let mut note = PackedNote::new(
            NoteKind::Prompt,
            self.scoping.current,
            [prompt.at_ms, None],
            self.place,
        );
        let text = prompt.text.as_deref().filter(|_| self.shows(self.scoping.current));
        note.text = match self.wanted.steps {
            Steps::Whole => self.messages.texts.push_some(text),
            _ => self.store_text(text),
        };
        note.hash = prompt.id.short();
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

    /// Likewise for a subagent whose words are in its parent's log, where a prompt is not meant for it.
    pub fn speak_unprompted(&mut self, at_ms: Option<u64>) {
        self.dialogue().speak(at_ms);
    }

    /// Notes a turn of the current dialogue, and returns its index.
    pub fn turn(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) -> TurnIndex {
        let dialogue = self.dialogue();
        let (asked_at_ms, model_ms) = (dialogue.asked_at_ms(), dialogue.take_model_ms());
        let count = self.turns.entries.len();
        let index = self.add_turn(id, at_ms, usage, TurnKind::InDialogue);
        if self.turns.entries.len() > count {
            self.turns[index].follows_compaction = self.dialogue().compacted_in.take().is_some();
            let lead_ms = at_ms.zip(asked_at_ms).map(|(at, asked)| at.saturating_sub(asked));
            self.turns[index].lead_ms = saturate(lead_ms.unwrap_or(0));
        }
        // A turn that an earlier session of this file had is a fork's copy, which took no time.
        if self.visits.last().is_none_or(|(_, before)| index.get() >= before.turns) {
            self.lengthen_turn(index, model_ms);
        }
        index
    }

    /// Notes a turn that only its items show. The times are those of its request, its first item and its last.
    pub fn inferred_turn(
        &mut self,
        id: Id,
        [asked_ms, first_ms, last_ms]: [Option<u64>; 3],
        ends: OpenEnds,
        scope: ScopeId,
        place: Place,
    ) -> TurnIndex {
        let since_asked = |at_ms: Option<u64>| Some(at_ms?.saturating_sub(asked_ms.or(first_ms)?));
        let mut turn = PackedTurn::new(first_ms, scope, TurnKind::Inferred(ends), place);
        turn.set_usage(Usage::unstated());
        turn.lengthen(since_asked(last_ms).filter(|&ms| ms > 0 || asked_ms.is_some()));
        turn.lead_ms = saturate(since_asked(first_ms).unwrap_or(0));
        self.turns.insert(id, turn)
    }

    /// Lets a turn of which nothing is known stand for the next such turn too, and returns whether it can.
    pub fn count_in(&mut self, turn: TurnIndex) -> bool {
        let further = &mut self.turns[turn].further_requests;
        let has_room = !self.wanted.single_turns && *further < u16::MAX;
        *further += u16::from(has_room);
        has_room
    }

    /// Notes a request that is no part of a dialogue that we can follow, such as an advisor's.
    pub fn aside(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) -> TurnIndex {
        self.add_turn(id, at_ms, usage, TurnKind::Aside)
    }

    /// Likewise for a request of which a span or a log event tells all at once.
    pub fn request(
        &mut self,
        id: Id,
        [at_ms, duration_ms]: [Option<u64>; 2],
        usage: Usage,
        failure: Option<Failed>,
    ) {
        let turn = self.aside(id, at_ms, usage);
        self.lengthen_turn(turn, duration_ms);
        if let Some(failed) = failure {
            self.fail_turn(turn, failed);
        }
    }

    /// Likewise for a request that the session's running totals leave out.
    pub fn aside_beyond_totals(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) {
        self.add_turn(id, at_ms, usage.or_nothing(), TurnKind::BeyondTotals);
    }

    /// Notes what any number of requests used together.
    pub fn total(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) {
        self.add_turn(id, at_ms, usage.or_nothing(), TurnKind::Total);
    }

    /// Notes what the current run has used in all, its other turns included.
    pub fn total_of_run(
        &mut self,
        id: Id,
        at_ms: Option<u64>,
        usage: Usage,
        reach: Reach,
    ) -> TurnIndex {
        let index = self.add_turn(id, at_ms, usage.or_nothing(), TurnKind::Total);
        let total = self.running_totals.entry(index).or_default();
        (total.reach, total.until_ms) = (reach, at_ms);
        index
    }

    /// Likewise for a session that may have inherited a part of its total.
    pub fn running_total(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) -> TurnIndex {
        let next = self.turns.entries.len();
        let total = self.total_of_run(id, at_ms, usage, Reach::Log);
        // A first total that the session's own turns account for has inherited nothing.
        if total.get() == next {
            // The total of a rest has another key than that of its session.
            if self.visited_run() == 0 {
                self.liken_turn(total, || id, true);
            }
            let first = self.visits.last().map_or(0, |(_, before)| before.turns);
            let turns = self.turns.entries[first..next].iter().map(|(_, turn)| turn);
            let alike = turns
                .filter(|turn| turn.scope == self.scoping.current && turn.kind != TurnKind::Total);
            let inputs = alike.map(|turn| turn.usage().input_tokens);
            if inputs.fold(0, u64::saturating_add) >= usage.input_tokens {
                self.inherit(total, Usage::default());
            }
        }
        total
    }

    /// Notes how much of a running total was used before the latest request of the user. The least
    /// of that was used before the log began.
    pub fn inherit(&mut self, total: TurnIndex, usage: Usage) {
        let least = self.running_totals.entry(total).or_default().inherited.get_or_insert(usage);
        *least = least.zip(usage, u64::min);
    }

    /// Gives a turn another name than its id, by which the ledger can match a provisional row with the
    /// one that stands for it. Only the log's latest turn takes one, and only once.
    pub fn liken_turn(&mut self, turn: TurnIndex, name: impl FnOnce() -> Id, is_provisional: bool) {
        if turn.get() >= self.turn_likenesses.len() {
            self.turn_likenesses.resize(turn.get(), Likeness::default());
            self.turn_likenesses.push(Likeness { hash: name().short(), is_provisional });
        }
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
        self.failed_turns.insert(turn, self.messages.store(failed).message);
    }

    /// Notes why the provider says that a turn missed the cache.
    pub fn explain_cache_miss(&mut self, turn: TurnIndex, reason: &str) {
        const MAX_BYTES: usize = 64;
        let reason = self.messages.store_text(&reason[..reason.floor_char_boundary(MAX_BYTES)]);
        self.cache_miss_reasons.insert(turn, reason);
    }

    pub fn lengthen_turn(&mut self, turn: TurnIndex, more_ms: Option<u64>) {
        self.turns[turn].lengthen(more_ms);
    }

    pub fn put_in_turn(&mut self, call: CallIndex, turn: TurnIndex) {
        self.calls[call].turn = turn;
    }

    /// Notes that the current dialogue's context has been replaced by a summary of it.
    pub fn compact(&mut self) {
        let scope = self.scoping.current;
        let dialogue = self.dialogue();
        dialogue.compacted_in = Some(scope);
        dialogue.compactions = dialogue.compactions.wrapping_add(1);
    }

    /// Leaves a note of each compaction that no turn has followed, for a turn in another file.
    pub(super) fn note_last_compactions(&mut self) {
        for (scope, at_ms) in self.dialogues.last_compactions() {
            self.notes.push(PackedNote::new(
                NoteKind::Compaction,
                scope,
                [Some(at_ms), None],
                self.place,
            ));
        }
    }

    /// Notes that the model was offered the tools of an MCP server.
    pub fn offer(&mut self, server: &str, at_ms: Option<u64>) {
        let mut note =
            PackedNote::new(NoteKind::Offer, self.scoping.current, [at_ms, None], self.place);
        (note.text, note.hash) = (self.store_text(Some(server)), name_hash(server));
        self.notes.push(note);
    }

    /// Notes that the current scope has keys for other rows: those of a subagent, or those below a span.
    /// `of` names the one or the other.
    pub fn note_keys(&mut self, of: Id) {
        let mut note = PackedNote::new(NoteKind::Keys, self.scoping.current, [None; 2], self.place);
        note.hash = of.short();
        self.notes.push(note);
    }

    /// Notes that a turn has written this much more, by an estimate.
    pub fn add_to_estimate(&mut self, turn: TurnIndex, tokens: u64) {
        let usage = self.turns[turn].usage();
        let estimated_output_tokens = usage.estimated_output_tokens.saturating_add(tokens);
        self.turns[turn].set_usage(Usage { estimated_output_tokens, ..usage });
    }

    pub fn has_turn(&self, id: Id) -> bool {
        self.turns.contains(id)
    }

    pub fn time_of_turn(&self, turn: TurnIndex) -> Option<u64> {
        self.turns[turn].at_ms.get()
    }

    fn add_turn(&mut self, id: Id, at_ms: Option<u64>, usage: Usage, kind: TurnKind) -> TurnIndex {
        let next = self.turns.entries.len();
        let index =
            self.turns.insert(id, PackedTurn::new(at_ms, self.scoping.current, kind, self.place));
        let turn = &mut self.turns[index];
        turn.set_usage(if index.get() == next { usage } else { turn.usage().or_fuller(usage) });
        index
    }

    fn dialogue(&mut self) -> &mut Dialogue {
        self.dialogues.of(&self.scopes, self.scoping.current)
    }
}
