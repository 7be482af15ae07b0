//! Turns a log that has ended into pieces, one for each of its runs, and gives each row its key.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::id::Id;
use super::index::{CallIndex, EntryIndex, TurnIndex};
use super::log::{Attempt, CALLS, Log, NOTES, TURNS};
use super::packed::{PackedNote, TurnKind};
use super::scoping::Counts;
use crate::error::{Place, Result};
use crate::formats::Coverage;
use crate::ledger::rows::{
    self, Call, Head, Likeness, Note, NoteKind, Reply, RunningTotal, State, Turn,
};
use crate::ledger::{File, Layout, Part, Piece, RunKind, TextAt, attempt_key, mix, name_hash};
use crate::model::{Label, ScopeId, SpentOn, Usage};

/// A part of the ledger, and what else its log has to say.
pub struct LogPart {
    pub part: Part,
    pub coverage: Coverage,
    /// Whether the log hands work to subagents, and yet has no call of theirs.
    pub lacks_subagents: bool,
}

impl Log {
    pub fn finish(mut self) -> Result<LogPart> {
        self.name_models_of_failed_turns();
        self.note_last_compactions();
        self.add_lone_trial();
        self.complete_scopes();
        let names =
            self.labels.iter().map(|name| (self.messages.texts.push(name), name_hash(name) as u32));
        let (names, no_message) = (names.collect(), self.messages.texts.push(""));
        self.messages.texts.finish()?;

        let attempts = std::mem::take(&mut self.attempts);
        let mut cutter = Cutter::new(&self, names, no_message);
        match self.origin.kind {
            RunKind::Attempt => {
                attempts.into_iter().for_each(|attempt| cutter.add_attempt(attempt))
            }
            _ => cutter.add_runs(),
        }
        let (pieces, lacks_subagents) = (cutter.pieces, self.lacks_subagents());
        let file = File {
            failures_lower_bound: self.coverage.failures_lower_bound,
            ..self.origin.file.clone()
        };
        let mut part = Part::new(file, Layout::new(&self.wanted), self.wanted.identities);
        part.unwanted_fields = std::mem::take(&mut self.unwanted_fields);
        let coverage = std::mem::take(&mut self.coverage);
        // A very long session should not be in memory twice for longer than need be.
        drop(self);
        Ok(LogPart { part: part.with_pieces(pieces), coverage, lacks_subagents })
    }

    fn lacks_subagents(&self) -> bool {
        let mut calls = self.calls.entries.iter().map(|(_, call)| call);
        self.wants_scopes()
            && calls.any(|call| {
                call.spent_on == Some(SpentOn::Delegated) && call.state == State::Succeeded
            })
            && self.call_kinds.iter().all(|kind| self.scopes.get(kind.scope).agent.is_none())
    }
}

struct Cutter<'l> {
    log: &'l Log,
    /// The address and the hash of each of the log's labels.
    names: Vec<(TextAt, u32)>,
    no_message: TextAt,
    /// The key of each turn.
    turn_keys: Vec<u64>,
    pieces: Vec<Piece>,
    piece_of_run: HashMap<u64, usize>,
    /// For each scope of the log: its run, once that is known, and the last piece that has had it, with
    /// its index there.
    runs_of_scopes: Vec<Option<u64>>,
    in_pieces: Vec<Option<(usize, u32)>>,
}

impl<'l> Cutter<'l> {
    fn new(log: &'l Log, names: Vec<(TextAt, u32)>, no_message: TextAt) -> Self {
        Self {
            log,
            names,
            no_message,
            turn_keys: Vec::new(),
            pieces: Vec::new(),
            piece_of_run: HashMap::default(),
            runs_of_scopes: vec![None; log.scopes.len() + 1],
            in_pieces: vec![None; log.scopes.len() + 1],
        }
    }

    /// The rows of an attempt are known by their numbers in it.
    fn add_attempt(&mut self, Attempt { rows: [start, end], run, identity }: Attempt) {
        let piece = self.new_piece(run);
        self.pieces[piece].identity = Some(identity.into());
        self.pieces[piece].calls.reserve_exact(end.calls - start.calls);
        self.pieces[piece].notes.reserve_exact(end.notes - start.notes);
        for index in start.calls..end.calls {
            let turn = self.log.turn_of(CallIndex::new(index));
            let turn = turn
                .and_then(|turn| turn.get().checked_sub(start.turns))
                .map_or(0, |turn| attempt_key(TURNS, turn));
            self.add_call(
                piece,
                CallIndex::new(index),
                attempt_key(CALLS, index - start.calls),
                turn,
            );
        }
        // Most chats say nothing of their turns, which then have no part in any figure.
        let says_something = |index| {
            let (index, log) = (TurnIndex::new(index), self.log);
            log.turns[index].usage() != Usage::default()
                || log.turns[index].at_ms.get().is_some()
                || log.failed_turns.contains_key(&index)
        };
        if (start.turns..end.turns).any(says_something) {
            self.pieces[piece].turns.reserve_exact(end.turns - start.turns);
            for index in start.turns..end.turns {
                self.add_turn(
                    piece,
                    TurnIndex::new(index),
                    attempt_key(TURNS, index - start.turns),
                );
            }
        }
        for index in start.notes..end.notes {
            self.add_note(
                piece,
                &self.log.notes[index],
                index,
                attempt_key(NOTES, index - start.notes),
            );
        }
    }

    fn add_runs(&mut self) {
        let log = self.log;
        self.turn_keys = log.turns.entries.iter().map(|&(id, _)| self.key(TURNS, id)).collect();
        let scopes =
            log.calls.entries.iter().map(|(_, call)| log.call_kinds[call.kind as usize].scope);
        let pieces = self.make_room(scopes, |counts| counts.calls, |piece| &mut piece.calls);
        for ((index, (id, call)), piece) in log.calls.entries.iter().enumerate().zip(pieces) {
            let (index, identity) = (CallIndex::new(index), call.identity(*id));
            // A call that only stood in until its own record came must not outrank that.
            if call.state == State::Superseded
                && log.find_call(*id) != Some(index)
                && log.identity_of(*id) == Some(identity)
            {
                continue;
            }
            let turn = self.turn_keys.get(call.turn.get()).copied().unwrap_or(0);
            self.add_call(piece, index, self.key(CALLS, identity), turn);
        }
        let scopes = log.turns.entries.iter().map(|(_, turn)| turn.scope);
        let pieces = self.make_room(scopes, |counts| counts.turns, |piece| &mut piece.turns);
        for (index, piece) in log.turns.indexes().zip(pieces) {
            self.add_turn(piece, index, self.turn_keys[index.get()]);
        }
        for ((index, note), visited) in
            log.notes.iter().enumerate().zip(visited_runs(log, |it| it.notes))
        {
            let piece = self.piece_of(note.scope, visited);
            self.add_note(piece, note, index, self.key_of_note(note));
        }
        self.add_loose_ends();
        self.pieces.iter_mut().for_each(finish_piece);
        // Nothing would tie mere notes to their session once a longer log has named that.
        let is_adrift =
            |piece: &Piece| piece.kind == RunKind::Nameless && piece.len() == piece.notes.len();
        self.pieces.retain(|piece| log.is_of_spans() || !is_adrift(piece));
        self.pieces.sort_by_cached_key(|piece| piece.heads().map(|head| head.byte).min());
    }

    /// Returns the piece of each row of a table, given the rows' scopes. Rows are large, so each list gets
    /// just the room that it needs.
    fn make_room<Row>(
        &mut self,
        scopes: impl Iterator<Item = ScopeId>,
        count: fn(&Counts) -> usize,
        list: fn(&mut Piece) -> &mut Vec<Row>,
    ) -> Vec<usize> {
        let rows = scopes.zip(visited_runs(self.log, count));
        let pieces: Vec<usize> =
            rows.map(|(scope, visited)| self.piece_of(scope, visited)).collect();
        let mut lens = vec![0; self.pieces.len()];
        for &piece in &pieces {
            lens[piece] += 1;
        }
        for (piece, len) in self.pieces.iter_mut().zip(lens) {
            list(piece).reserve_exact(len);
        }
        pieces
    }

    /// Adds what can mean something only together with other logs.
    fn add_loose_ends(&mut self) {
        let log = self.log;
        let results = log.early_answers.iter().map(|(id, (run, Place { line, byte }, answer))| {
            let (at_ms, duration_ms) = (answer.at_ms.into(), answer.stated_ms.into());
            let reply = Reply {
                head: Head {
                    key: id.short(),
                    at_ms,
                    duration_ms,
                    line: *line,
                    byte: *byte,
                    ..Head::default()
                },
                has_failed: answer.failure.is_some(),
                error: answer.failure.map(|failure| failure.message).unwrap_or_default(),
                stopped_by: answer.failure.and_then(|failure| failure.stopped_by),
                text_bytes: answer.text_bytes,
                work_ms: answer.work_ms.into(),
                is_found: answer.is_found,
                ..Reply::default()
            };
            (*run, reply)
        });
        for (run, mut reply) in results.chain(log.phases.iter().copied()) {
            let piece = self.piece_of_run(run);
            reply.head.scope = self.scope_in(piece, ScopeId::NONE);
            self.pieces[piece].replies.push(reply);
        }
        for &(run, link) in &log.links {
            let piece = self.piece_of_run(run);
            self.pieces[piece].links.push(link);
        }
        for (&run, session) in &log.sessions_of_traces {
            let piece = self.piece_of_run(run);
            self.pieces[piece].session = Some(session.clone());
        }
    }

    fn add_call(&mut self, piece: usize, index: CallIndex, key: u64, turn: u64) {
        let log = self.log;
        let (id, call) = &log.calls.entries[index.get()];
        let (kind, failure) = (log.call_kinds[call.kind as usize], log.failures.get(&index));
        let failure = failure.filter(|_| call.state == State::Failed);
        let head = Head { key, ..self.head(piece, kind.scope, index.get(), call.place()) };
        let name = |label: Label| self.names.get(label.index()).copied().unwrap_or_default();
        let (own_tokens, outer_span) = (log.own_tokens.get(&index), log.outer_spans.get(&index));
        let likeness = match log.call_likenesses.get(index.get()).copied().flatten() {
            Some(likeness) => likeness,
            None if log.origin.kind == RunKind::Attempt => Likeness::default(),
            None => Likeness { hash: id.short(), is_provisional: false },
        };
        let mut row = Call {
            head: Head {
                at_ms: call.started_at_ms.get().into(),
                duration_ms: call.duration_ms.get().into(),
                ..head
            },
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
            outer_span: outer_span.map_or(0, |(span, _)| span.short()),
            repeats_any_outer: outer_span.is_some_and(|&(_, is_of_any_tool)| is_of_any_tool),
            repeat: log.repeats.of(index),
            is_found_in_arguments: log.found_in_arguments.contains(&index),
            is_found_in_result: log.found_in_results.contains(&index),
            tokens: own_tokens.copied().unwrap_or_default(),
            has_own_tokens: own_tokens.is_some(),
            ..Call::default()
        };
        if row.is_answered() {
            log.waits.split(index, &mut row);
            let hooks = log.waits.hooks_of(index).iter().filter(|_| log.wanted.turns);
            for (&(text, duration_ms), number) in hooks.zip(0..) {
                let key = numbered(numbered(key, u64::MAX), number);
                let head =
                    Head { key, duration_ms: Some(duration_ms).into(), order: 0, ..row.head };
                let (task, error) = Default::default();
                self.pieces[piece].notes.push(Note {
                    head,
                    kind: NoteKind::Hook,
                    text,
                    task,
                    error,
                });
            }
        }
        self.pieces[piece].calls.push(row);
    }

    fn add_turn(&mut self, piece: usize, index: TurnIndex, key: u64) {
        let log = self.log;
        let (id, turn) = &log.turns.entries[index.get()];
        let head = self.head(piece, turn.scope, index.get(), turn.place());
        let running_total = (turn.kind == TurnKind::RunningTotal).then(|| {
            Box::new(RunningTotal {
                stated: turn.usage(),
                inherited: log.inherited.get(&index).copied(),
                since_ms: None,
            })
        });
        let error = log
            .failed_turns
            .get(&index)
            .map(|&text| if text.is_some() { text } else { self.no_message });
        self.pieces[piece].turns.push(Turn {
            head: Head {
                key,
                at_ms: turn.at_ms.get().into(),
                duration_ms: turn.duration_ms.get().into(),
                ..head
            },
            likeness: match log.is_of_spans() {
                true => Likeness { hash: id.short(), is_provisional: false },
                false => log.turn_likenesses.get(index.get()).copied().unwrap_or_default(),
            },
            kind: match turn.kind {
                TurnKind::InDialogue { .. } => rows::TurnKind::InDialogue,
                TurnKind::Aside => rows::TurnKind::Aside,
                TurnKind::BeyondTotals => rows::TurnKind::BeyondTotals,
                TurnKind::Total | TurnKind::RunningTotal => rows::TurnKind::Total,
            },
            follows_compaction: turn.kind == TurnKind::InDialogue { follows_compaction: true },
            usage: if running_total.is_some() { Default::default() } else { turn.usage() },
            running_total,
            error: error.unwrap_or_default(),
            miss_reason: log.cache_miss_reasons.get(&index).copied().unwrap_or_default(),
            ..Turn::default()
        });
    }

    fn add_note(&mut self, piece: usize, note: &PackedNote, index: usize, key: u64) {
        let &PackedNote { kind, text, task, error, .. } = note;
        // The hooks within calls come before all other notes.
        let head = self.head(piece, note.scope, index + 1, note.place());
        let head = Head {
            key,
            at_ms: note.at_ms.get().into(),
            duration_ms: note.duration_ms.get().into(),
            ..head
        };
        self.pieces[piece].notes.push(Note { head, kind, text, task, error });
    }

    fn head(
        &mut self,
        piece: usize,
        scope: ScopeId,
        order: usize,
        Place { line, byte }: Place,
    ) -> Head {
        Head {
            line,
            byte,
            scope: self.scope_in(piece, scope),
            order: order as u32,
            ..Head::default()
        }
    }

    fn key(&self, table: usize, id: Id) -> u64 {
        self.log.origin.tables[table].with(id).short()
    }

    fn key_of_note(&self, note: &PackedNote) -> u64 {
        let times_ms = [note.at_ms.get(), note.duration_ms.get()];
        match note.kind {
            // A fork copies its parent's hooks into another run.
            NoteKind::Hook => {
                let [at_ms, duration_ms] = times_ms.map(|ms| ms.unwrap_or(0).to_le_bytes());
                numbered(self.key(NOTES, Id::of("hook").and(at_ms).and(duration_ms)), u64::MAX)
            }
            // The session's name keeps anyone who lacks it from confirming a guess at the prompt.
            NoteKind::Prompt => {
                let session = self.log.scopes.get(note.scope).session.unwrap_or_default();
                mix([note.hash, Id::of(session).short()])
            }
            kind => Note::key(kind, times_ms, note.hash),
        }
    }

    fn piece_of(&mut self, scope: ScopeId, visited: u64) -> usize {
        let log = self.log;
        let of_scope =
            || *self.runs_of_scopes[scope.slot()].get_or_insert_with(|| log.run_of_scope(scope));
        let run = log.has_runs_in_scopes().then(of_scope).unwrap_or(visited);
        self.piece_of_run(run)
    }

    fn piece_of_run(&mut self, run: u64) -> usize {
        if self.pieces.last().is_some_and(|last| last.run == run) {
            return self.pieces.len() - 1;
        }
        let piece = *self.piece_of_run.entry(run).or_insert(self.pieces.len());
        if piece == self.pieces.len() { self.new_piece(run) } else { piece }
    }

    fn new_piece(&mut self, run: u64) -> usize {
        let log = self.log;
        self.pieces.push(Piece {
            run,
            kind: log.origin.kind,
            family: name_hash(log.origin.family.name()) as u32,
            medium: log.medium,
            source: log.origin.file.source,
            has_text: true,
            has_distinct_keys: !log.has_reused_ids,
            ..Piece::default()
        });
        self.pieces.len() - 1
    }

    /// Returns the index of one of the log's scopes among those of a piece.
    fn scope_in(&mut self, piece: usize, scope: ScopeId) -> u32 {
        match self.in_pieces[scope.slot()] {
            Some((known, index)) if known == piece => index,
            _ => {
                let (scopes, packed) =
                    (&mut self.pieces[piece].scopes, self.log.scopes.packed(scope));
                // Runs that share a scope, as all do that have none, may take turns with it.
                if scopes.last().is_none_or(|last| last != packed) {
                    scopes.push(packed.to_owned());
                }
                self.in_pieces[scope.slot()].insert((piece, scopes.len() as u32 - 1)).1
            }
        }
    }
}

/// Yields, for each row of a table, the run that had been entered when it was made.
fn visited_runs(log: &Log, count: fn(&Counts) -> usize) -> impl Iterator<Item = u64> {
    let (mut visits, mut current) = (log.visits.iter().peekable(), 0);
    (0..).map(move |row| {
        while let Some((run, _)) = visits.next_if(|(_, before)| count(before) <= row) {
            current = *run;
        }
        current
    })
}

fn finish_piece(piece: &mut Piece) {
    // Of several titles, the last holds.
    let last_title =
        piece.notes.iter().rfind(|note| note.kind == NoteKind::Title).map(|note| note.head.order);
    piece.notes.retain(|note| note.kind != NoteKind::Title || Some(note.head.order) == last_title);
    if piece.notes.len() > 1 {
        let mut keys: Vec<u64> = piece.notes.iter().map(|note| note.head.key).collect();
        keys.sort_unstable();
        piece.has_distinct_keys &= keys.windows(2).all(|pair| pair[0] != pair[1]);
    }
    if piece.medium.is_stream() {
        let since_ms = piece.extent_ms().map(|[first_ms, _]| first_ms);
        for total in piece.turns.iter_mut().filter_map(|turn| turn.running_total.as_mut()) {
            total.since_ms = since_ms;
        }
    }
    piece.name_by_first_row();
}

/// Returns the key of the row that is the `number`-th, from 0, to have `key`.
fn numbered(key: u64, number: u64) -> u64 {
    if number == 0 { key } else { xxh3_64_with_seed(&number.to_le_bytes(), key) }
}
