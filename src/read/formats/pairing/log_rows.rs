//! Makes the ledger's row, and its key, for each call, turn and note of a log that has ended.

use super::facts::Answer;
use super::id::Id;
use super::index::{CallIndex, EntryIndex, TurnIndex};
use super::log::Log;
use super::messages::StoredFailure;
use super::packed::{PackedNote, Short};
use crate::error::Place;
use crate::read::ledger::rows::{
    Call, Head, Likeness, NOTES, Note, NoteKind, Reply, RunningTotal, State, Tie, Turn, TurnKind,
};
use crate::read::ledger::{RunKind, TextAt, mix, name_hash, numbered};
use crate::table::Label;

/// The texts that many rows share.
pub struct Names {
    /// The address and the hash of each of the log's labels.
    labels: Vec<(TextAt, u32)>,
    no_message: TextAt,
    /// The whole results of calls that the log lacks, each with its run and its call's id.
    pub stray_results: Vec<(u64, Id, TextAt)>,
}

impl Log {
    pub(super) fn store_names(&mut self) -> Names {
        let texts = &mut self.messages.texts;
        let labels =
            self.labels.iter().map(|name| (texts.push(name), name_hash(name) as u32)).collect();
        let stray_results = self.early_answers.iter().filter_map(|(id, (run, _, answer))| {
            Some((*run, *id, texts.push(&answer.whole.as_ref()?.decode())))
        });
        let stray_results = stray_results.collect();
        Names { labels, no_message: texts.push(""), stray_results }
    }
}

/// Each row is given the index of its scope among those of its piece.
pub struct Rows<'l> {
    pub log: &'l Log,
    pub names: Names,
}

impl<'l> Rows<'l> {
    pub fn call(&self, index: CallIndex, key: u64, turn: u64, scope: u32) -> Call {
        let log = self.log;
        let (id, call) = &log.calls.entries[index.get()];
        let (kind, failure) = (log.call_kinds[call.kind as usize], log.failures.get(&index));
        let failure = failure.filter(|_| call.state == State::Failed);
        let name = |label: Label| self.names.labels.get(label.index()).copied().unwrap_or_default();
        let own_tokens = log.own_tokens.get(&index);
        let (tie, tied_to) = log.ties.get(&index).copied().unwrap_or((Tie::None, Id::NONE));
        let likeness = match log.call_likenesses.get(index.get()).copied().flatten() {
            Some(likeness) => likeness,
            None if log.origin.kind == RunKind::Attempt => Likeness::default(),
            None => Likeness { hash: id.short(), is_provisional: false },
        };
        let mut row = Call {
            head: head(
                key,
                scope,
                index.get(),
                [call.started_at_ms, call.duration_ms],
                call.place(),
            ),
            likeness,
            turn,
            state: call.state,
            tool: name(kind.tool).0,
            tool_hash: name(kind.tool).1,
            subtool: name(kind.subtool).0,
            argument: log.arguments.get(index.get()).copied().unwrap_or_default(),
            error: failure.map(|failure| failure.message).unwrap_or_default(),
            stopped_by: failure.and_then(|failure| failure.stopped_by),
            spent_on: call.spent_on,
            context_bytes: call.context_bytes.get().into(),
            tie,
            tied_to: tied_to.short(),
            is_script: log.scripts.contains(&index),
            repeat: log.repeats.of(index),
            is_found_in_arguments: log.found_in_arguments.contains(&index),
            is_found_in_result: log.found_in_results.contains(&index),
            tokens: own_tokens.copied().unwrap_or_default(),
            has_own_tokens: own_tokens.is_some(),
            ..Call::default()
        };
        if row.is_answered() {
            log.waits.split(index, &mut row);
        }
        row
    }

    pub fn hooks_within(&self, index: CallIndex, call: &Call) -> impl Iterator<Item = Note> {
        let are_wanted = self.log.wanted.turns && call.is_answered();
        let hooks = if are_wanted { self.log.waits.hooks_of(index) } else { &[] };
        hooks.iter().zip(0..).map(|(&(text, duration_ms), number)| {
            let key = numbered(numbered(call.head.key, u64::MAX), number);
            let head = Head { key, duration_ms: Some(duration_ms).into(), order: 0, ..call.head };
            Note { text, ..Note::new(NoteKind::Hook, head) }
        })
    }

    pub fn turn(&self, index: TurnIndex, key: u64, scope: u32) -> Turn {
        let log = self.log;
        let (id, turn) = &log.turns.entries[index.get()];
        let running_total = (turn.kind == TurnKind::Total).then(|| log.running_totals.get(&index));
        let running_total = running_total
            .flatten()
            .map(|&it| Box::new(RunningTotal { stated: turn.usage(), ..it }));
        let error = log
            .failed_turns
            .get(&index)
            .map(|&text| if text.is_some() { text } else { self.names.no_message });
        Turn {
            head: head(key, scope, index.get(), [turn.at_ms, turn.duration_ms], turn.place()),
            likeness: match log.is_of_spans() {
                true => Likeness { hash: id.short(), is_provisional: false },
                false => log.turn_likenesses.get(index.get()).copied().unwrap_or_default(),
            },
            kind: turn.kind,
            follows_compaction: turn.follows_compaction,
            further_requests: turn.further_requests,
            usage: if running_total.is_some() { Default::default() } else { turn.usage() },
            lead_ms: turn.lead_ms,
            running_total,
            error: error.unwrap_or_default(),
            miss_reason: log.cache_miss_reasons.get(&index).copied().unwrap_or_default(),
            ..Turn::default()
        }
    }

    pub fn note(&self, index: usize, key: u64, scope: u32) -> Note {
        let note @ &PackedNote { kind, text, task, error, .. } = &self.log.notes[index];
        // The hooks within calls come before all other notes.
        let head = head(key, scope, index + 1, [note.at_ms, note.duration_ms], note.place());
        let parent = if kind == NoteKind::Span { note.hash } else { 0 };
        Note { text, task, error, parent, ..Note::new(kind, head) }
    }

    /// Yields what the log says of calls that it does not have, each with its run.
    pub fn replies(&self) -> impl Iterator<Item = (u64, Reply)> + use<'l> {
        let log = self.log;
        let results = log.early_answers.iter().map(|(id, (run, place, answer))| {
            let begins = log.early_tasks.get(id).map_or(0, |task| task.short());
            (*run, Reply { begins, ..reply(*id, *place, answer) })
        });
        results.chain(log.other_replies.iter().copied())
    }

    pub fn key(&self, table: usize, id: Id) -> u64 {
        self.log.origin.tables[table].with(id).short()
    }

    pub fn key_of_note(&self, note: &PackedNote) -> u64 {
        let times_ms = [note.at_ms.get(), note.duration_ms.get()];
        match note.kind {
            // A fork copies its parent's hooks into another run.
            NoteKind::Hook => {
                let [at_ms, duration_ms] = times_ms.map(|ms| ms.unwrap_or(0).to_le_bytes());
                numbered(self.key(NOTES, Id::of("hook").and(at_ms).and(duration_ms)), u64::MAX)
            }
            // The session's name keeps anyone who lacks it from confirming a guess at the prompt. Without
            // that name, the prompt goes by its time.
            NoteKind::Prompt => match self.log.scopes.get(note.scope).session {
                None if times_ms[0].is_some() => Note::key(NoteKind::Prompt, times_ms, 0),
                session => mix([note.hash, Id::of(session.unwrap_or_default()).short()]),
            },
            NoteKind::Keys => note.hash,
            kind => Note::key(kind, times_ms, note.hash),
        }
    }
}

/// Makes the row of a result whose call the log lacks.
pub fn reply(call: Id, Place { line, byte }: Place, answer: &Answer<StoredFailure>) -> Reply {
    let (at_ms, duration_ms) = (answer.at_ms.into(), answer.stated_ms.into());
    Reply {
        head: Head { key: call.short(), at_ms, duration_ms, line, byte, ..Head::default() },
        has_failed: answer.failure.is_some(),
        error: answer.failure.map(|failure| failure.message).unwrap_or_default(),
        stopped_by: answer.failure.and_then(|failure| failure.stopped_by),
        text_bytes: answer.text_bytes,
        work_ms: answer.work_ms.into(),
        is_found: answer.is_found,
        ..Reply::default()
    }
}

fn head(key: u64, scope: u32, order: usize, times_ms: [Short; 2], place: Place) -> Head {
    let ([at_ms, duration_ms], Place { line, byte }) = (times_ms.map(|ms| ms.get().into()), place);
    Head { key, at_ms, duration_ms, line, byte, scope, order: order as u32, ..Head::default() }
}
