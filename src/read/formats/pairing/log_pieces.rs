//! Turns a log that has ended into pieces, one for each of its runs.

use foldhash::HashMap;

use super::conversation::Conversation;
use super::id::Id;
use super::index::{CallIndex, EntryIndex, TurnIndex};
use super::log::{Attempt, Ends, KnownAs, Log};
use super::log_rows::{Names, Rows, reply};
use super::packed::Subject;
use super::scoping::Counts;
use crate::error::Result;
use crate::read::ledger::rows::{CALLS, Call, Head, NOTES, Note, NoteKind, State, TURNS};
use crate::read::ledger::{
    File, Identity, Layout, Part, Piece, RunKind, Seam, attempt_key, mix, name_hash,
};
use crate::table::{Coverage, Disagreements, ScopeId, SpentOn, Usage, compare_bytes};

/// A part of the ledger, and what else its log has to say.
pub struct LogPart {
    pub part: Part,
    pub coverage: Coverage,
    /// Whether the log hands work to subagents, and yet has no call of theirs.
    pub lacks_subagents: bool,
    pub disagreements: Disagreements,
    /// Its part of what the file's runs have used, and of what the file states of them all.
    pub evaluation: [Usage; 2],
}

impl Log {
    pub fn finish(mut self) -> Result<LogPart> {
        self.name_models_of_failed_turns();
        self.note_last_compactions();
        self.add_lone_trial();
        self.complete_scopes();
        let names = self.store_names();
        self.messages.texts.finish()?;

        let attempts = std::mem::take(&mut self.attempts);
        let mut cutter = Cutter::new(&self, names);
        match self.origin.kind {
            RunKind::Attempt => {
                for Attempt { rows, known_as } in attempts {
                    match known_as {
                        KnownAs::Whole { run, identity } => cutter.add_attempt(rows, run, identity),
                        KnownAs::Conversation(it) => cutter.add_conversation(rows, &it),
                    }
                }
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
        let disagreements = std::mem::take(&mut self.disagreements);
        let evaluation = if self.wanted.turns { self.evaluation } else { Default::default() };
        // A very long session should not be in memory twice for longer than need be.
        drop(self);
        let part = part.with_pieces(pieces);
        Ok(LogPart { part, coverage, lacks_subagents, disagreements, evaluation })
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
    rows: Rows<'l>,
    /// The key of each turn.
    turn_keys: Vec<u64>,
    /// If any note has a subject, the next two have the key of each call and turn that a piece has been given.
    has_subjects: bool,
    call_subjects: HashMap<CallIndex, u64>,
    turn_subjects: HashMap<TurnIndex, u64>,
    pieces: Vec<Piece>,
    piece_of_run: HashMap<u64, usize>,
    /// For each scope of the log: its run, once that is known, and the last piece that has had it, with
    /// its index there.
    runs_of_scopes: Vec<Option<u64>>,
    in_pieces: Vec<Option<(usize, u32)>>,
}

impl<'l> Cutter<'l> {
    fn new(log: &'l Log, names: Names) -> Self {
        Self {
            log,
            rows: Rows { log, names },
            turn_keys: Vec::new(),
            has_subjects: log.notes.iter().any(|note| !matches!(note.subject, Subject::None)),
            call_subjects: HashMap::default(),
            turn_subjects: HashMap::default(),
            pieces: Vec::new(),
            piece_of_run: HashMap::default(),
            runs_of_scopes: vec![None; log.scopes.len() + 1],
            in_pieces: vec![None; log.scopes.len() + 1],
        }
    }

    /// The rows of an attempt are known by their numbers in it.
    fn add_attempt(&mut self, [start, end]: [Counts; 2], run: u64, identity: Identity) {
        let piece = self.new_piece(run);
        self.pieces[piece].identity = Some(identity.into());
        // Of an attempt that is not to be shown, only the identity can matter, unless an archive has its rows.
        let notes = &self.log.notes[start.notes..end.notes];
        let is_passed = !self.log.wanted.identities
            && !notes.is_empty()
            && !notes.iter().any(|note| self.log.shows(note.scope));
        let end = if is_passed { Counts { notes: end.notes, ..start } } else { end };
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
        self.pieces[piece].turns.reserve_exact(end.turns - start.turns);
        for index in start.turns..end.turns {
            self.add_turn(piece, TurnIndex::new(index), attempt_key(TURNS, index - start.turns));
        }
        for index in start.notes..end.notes {
            self.add_note(piece, index, attempt_key(NOTES, index - start.notes));
        }
    }

    fn add_conversation(&mut self, [start, end]: [Counts; 2], conversation: &Conversation) {
        let (log, piece) = (self.log, self.new_piece(0));
        let key_of_turn =
            |turn: TurnIndex, rows: &Rows<'_>| rows.key(TURNS, log.turns.entries[turn.get()].0);
        for index in (start.calls..end.calls).map(CallIndex::new) {
            let turn = log.turn_of(index).map_or(0, |turn| key_of_turn(turn, &self.rows));
            let key = self.rows.key(CALLS, log.calls.entries[index.get()].0);
            self.add_call(piece, index, key, turn);
        }
        for index in (start.turns..end.turns).map(TurnIndex::new) {
            self.add_turn(piece, index, key_of_turn(index, &self.rows));
        }
        for index in start.notes..end.notes {
            self.add_note(piece, index, self.rows.key_of_note(&log.notes[index]));
        }
        let results = conversation.results.iter();
        self.pieces[piece]
            .replies
            .extend(results.map(|(call, place, it)| reply(*call, *place, it)));
        conversation.make_session(&mut self.pieces[piece], log.conversation_folder());
    }

    fn add_runs(&mut self) {
        let log = self.log;
        self.turn_keys =
            log.turns.entries.iter().map(|&(id, _)| self.rows.key(TURNS, id)).collect();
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
            let turn = match call.turn {
                TurnIndex::BEFORE => Call::TURN_BEFORE,
                TurnIndex::AFTER => Call::TURN_AFTER,
                turn => self.turn_keys.get(turn.get()).copied().unwrap_or(0),
            };
            self.add_call(piece, index, self.rows.key(CALLS, identity), turn);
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
            self.add_note(piece, index, self.rows.key_of_note(note));
        }
        self.add_loose_ends();
        if !log.is_of_spans() {
            self.add_seams();
        }
        self.pieces.iter_mut().for_each(finish_piece);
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
        for (run, mut reply) in self.rows.replies() {
            let piece = self.piece_of_run(run);
            reply.head.scope = self.scope_in(piece, ScopeId::NONE);
            self.pieces[piece].replies.push(reply);
        }
        for (run, call, text) in std::mem::take(&mut self.rows.names.stray_results) {
            let (piece, subject) = (self.piece_of_run(run), call.short());
            let scope = self.scope_in(piece, ScopeId::NONE);
            let head = Head { key: mix([subject]), scope, byte: u64::MAX, ..Head::default() };
            self.pieces[piece].notes.push(Note {
                text,
                subject,
                ..Note::new(NoteKind::Result, head)
            });
        }
        for &(run, link) in &log.links {
            let piece = self.piece_of_run(run);
            self.pieces[piece].links.push(link);
        }
        for &(run, alias) in &log.aliases {
            let piece = self.piece_of_run(run);
            self.pieces[piece].aliases.push(alias);
        }
        for (&run, session) in &log.sessions_of_traces {
            let piece = self.piece_of_run(run);
            self.pieces[piece].session = Some(session.clone());
        }
    }

    /// A file without rows has a piece too, if it may stand before another.
    fn add_seams(&mut self) {
        let log = self.log;
        let Ends { has_header, previous, last, replay, service_byte, service } = log.ends;
        let ([previous, last], run) =
            ([previous, last].map(|id| id.map_or(0, Id::short)), log.last_run());
        let has_rest = self.piece_of_run.contains_key(&0);
        if has_rest && run != 0 {
            self.add_seam(0, Seam { previous, service_byte, ..Seam::default() }, "");
        }
        let seam = Seam { previous, last, replay, service_byte, service, ..Seam::default() };
        let may_go_on = if run == 0 { has_rest || previous != 0 } else { has_header };
        if may_go_on {
            self.add_seam(run, seam, &log.scoping.of_group);
        }
    }

    fn add_seam(&mut self, run: u64, seam: Seam, scope: &str) {
        let piece = self.piece_of_run(run);
        let piece = &mut self.pieces[piece];
        let scope = piece.scope_index(scope.to_owned());
        piece.seam = Some(Seam { is_rest: run == 0, scope, ..seam }.into());
    }

    fn add_call(&mut self, piece: usize, index: CallIndex, key: u64, turn: u64) {
        let kind = self.log.call_kinds[self.log.calls[index].kind as usize];
        let scope = self.scope_in(piece, kind.scope);
        let call = self.rows.call(index, key, turn, scope);
        self.pieces[piece].notes.extend(self.rows.hooks_within(index, &call));
        self.pieces[piece].calls.push(call);
        if self.has_subjects {
            self.call_subjects.insert(index, key);
        }
    }

    fn add_turn(&mut self, piece: usize, index: TurnIndex, key: u64) {
        let scope = self.scope_in(piece, self.log.turns[index].scope);
        self.pieces[piece].turns.push(self.rows.turn(index, key, scope));
        if self.has_subjects {
            self.turn_subjects.insert(index, key);
        }
    }

    fn add_note(&mut self, piece: usize, index: usize, key: u64) {
        let scope = self.scope_in(piece, self.log.notes[index].scope);
        let mut note = self.rows.note(index, key, scope);
        note.subject = match self.log.notes[index].subject {
            Subject::None => 0,
            Subject::Call(call) => self.call_subjects.get(&call).copied().unwrap_or(0),
            Subject::Turn(turn) => self.turn_subjects.get(&turn).copied().unwrap_or(0),
            Subject::Named(span) => span,
        };
        if note.subject != 0 {
            note.head.key = mix([key, note.subject]);
        }
        self.pieces[piece].notes.push(note);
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
            is_of_subagents: log.is_of_subagents == Some(true),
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
                if scopes.last().is_none_or(|last| compare_bytes(last, packed).is_ne()) {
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
