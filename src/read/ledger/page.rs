//! A *page* is the settled pieces of one part, with their rows in the order of the file again.
//! Nothing in it changes any more, so any thread can turn any slice of it into a batch.

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::hashes::mix;
use super::layout::Layout;
use super::piece::{At, File, Medium, Piece, RunKind, Table};
use super::rows::{BreakReason, Call, Fate, Head, Likeness, Note, NoteKind, State, Turn, TurnKind};
use super::shelf::Shelf;
use super::texts::{TextAt, TextReader};
use crate::error::Result;
use crate::table::{
    self, Batch, BatchRun, CacheBreak, Context, Extras, Heading, Joined, Label, Links, LoggedKey,
    MIN_REPEATS, Offer, Row, RunKey, ScopeId, Status, Steps, Unknown,
};

/// The most calls, turns and notes in one slice.
const SLICE_LEN: usize = 1024;

pub struct Page {
    shelf: Arc<Shelf>,
    part: usize,
    /// The part among whose pages this one comes. That is its own, unless it has been moved to the rest
    /// of its runs.
    pub(super) host: usize,
    pub pieces: Vec<Piece>,
    pub(super) joined: Option<Arc<Joined>>,
    calls: Vec<At>,
    turns: Vec<At>,
    notes: Vec<At>,
}

impl Page {
    /// `pieces` are of one part, and there is at least one.
    pub(super) fn new(shelf: Arc<Shelf>, host: usize, mut pieces: Vec<Piece>) -> Self {
        keep_only_repeated(&mut pieces);
        let (calls, turns) = (in_order::<Call>(&pieces), in_order::<Turn>(&pieces));
        let notes = in_order::<Note>(&pieces);
        Self { shelf, part: pieces[0].part(), host, pieces, joined: None, calls, turns, notes }
    }

    pub fn file(&self) -> &File {
        &self.shelf.file_of(self.part).0
    }

    /// Returns the file among whose pages this one comes, and its rank.
    pub fn host(&self) -> &(File, u32) {
        self.shelf.file_of(self.host)
    }

    pub fn layout(&self) -> &Layout {
        &self.shelf.layout
    }

    pub fn texts(&self) -> TextReader<'_> {
        TextReader::new(&self.shelf.texts)
    }

    /// Returns how many rows each slice has, as a measure of the work in it. Even an empty page has one.
    pub fn slice_sizes(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        let len = self.lens().iter().sum::<usize>().max(1);
        (0..len).step_by(SLICE_LEN).map(move |start| SLICE_LEN.min(len - start))
    }

    /// The slices hold all calls, then all turns, then all notes.
    pub fn slice(&self, number: usize) -> Result<Batch> {
        let mut before = 0;
        let [calls, turns, notes] = self.lens().map(|len| {
            let [start, end] = [number, number + 1]
                .map(|number| (number * SLICE_LEN).saturating_sub(before).min(len));
            before += len;
            start..end
        });
        let mut batch = self.rows(calls, turns, notes)?;
        if number + 1 == self.slice_sizes().len() {
            let ended = self.pieces.iter().filter(|piece| piece.ends_run);
            batch.ended_runs = ended.map(run_key).collect();
        }
        Ok(batch)
    }

    /// Returns one piece's calls as rows, in their order, and the scope that each of its own has there.
    pub fn batch_of(&self, piece: usize) -> Result<(Batch, Vec<ScopeId>)> {
        let (mut builder, rows) = (Builder::new(self), &self.pieces[piece]);
        for row in 0..rows.calls.len() as u32 {
            builder.push_call(At { piece: piece as u32, row })?;
        }
        let scope = |scope| builder.scope(piece as u32, scope);
        let scopes = (0..rows.scopes.len() as u32).map(scope).collect();
        Ok((builder.batch, scopes))
    }

    fn lens(&self) -> [usize; 3] {
        [&self.calls, &self.turns, &self.notes].map(Vec::len)
    }

    fn rows(&self, calls: Range<usize>, turns: Range<usize>, notes: Range<usize>) -> Result<Batch> {
        let mut builder = Builder::new(self);
        builder.reserve(calls.len(), turns.len(), notes.len());
        self.calls[calls].iter().try_for_each(|&at| builder.add_call(at))?;
        self.turns[turns].iter().try_for_each(|&at| builder.add_turn(at))?;
        self.notes[notes].iter().try_for_each(|&at| builder.add_note(at))?;
        Ok(builder.batch)
    }
}

/// On their way into an archive, all attempts that have one piece have the run 0.
fn run_key(piece: &Piece) -> RunKey {
    [piece.run, if (piece.kind, piece.run) == (RunKind::Attempt, 0) { piece.serial } else { 0 }]
}

fn keep_only_repeated(pieces: &mut [Piece]) {
    let calls = pieces.iter().flat_map(|piece| &piece.calls);
    let mut counts = HashMap::<u64, u64>::with_capacity(pieces.len());
    for call in calls.filter(|call| call.is_event() && call.repeat != 0) {
        *counts.entry(call.repeat).or_default() += 1;
    }
    counts.retain(|_, count| *count >= MIN_REPEATS);
    for call in pieces.iter_mut().flat_map(|piece| &mut piece.calls) {
        if call.repeat != 0 && !counts.contains_key(&call.repeat) {
            call.repeat = 0;
        }
    }
}

fn in_order<R: Table>(pieces: &[Piece]) -> Vec<At> {
    // Rows are large and far apart, so each is looked at only once.
    let with_order = |at: At| {
        let head = at.get::<R>(pieces).head();
        (head.fate == Fate::Counts).then_some((head.order, at))
    };
    let mut rows: Vec<(u32, At)> = At::all::<R>(pieces).filter_map(with_order).collect();
    rows.sort_by_key(|&(order, _)| order);
    rows.into_iter().map(|(_, at)| at).collect()
}

struct Builder<'p> {
    page: &'p Page,
    texts: TextReader<'p>,
    /// A row's mark is its index here.
    batch: Batch,
    /// What the batch has already, by a text's address, and by a piece and the index of its scope.
    labels: HashMap<TextAt, Label>,
    scopes: HashMap<(u32, u32), ScopeId>,
    /// Neighbouring rows mostly share their scope.
    latest_scope: Option<((u32, u32), ScopeId)>,
}

impl<'p> Builder<'p> {
    fn new(page: &'p Page) -> Self {
        let ((file, rank), wanted) = (page.shelf.file_of(page.part), &page.shelf.wanted);
        let parts =
            if file.is_of_events { wanted.parts_without_runs() } else { wanted.parts.clone() };
        let heading = Heading {
            file: file.name.clone(),
            file_number: *rank,
            format: file.format,
            may_lack_errors: file.failures_lower_bound,
            parts,
        };
        let mut batch = Batch::new(heading);
        batch.joined = page.joined.clone();
        Self {
            page,
            texts: page.texts(),
            batch,
            labels: HashMap::default(),
            scopes: HashMap::default(),
            latest_scope: None,
        }
    }

    fn reserve(&mut self, calls: usize, turns: usize, notes: usize) {
        let (batch, wanted) = (&mut self.batch, &self.page.shelf.wanted);
        batch.rows.reserve(calls);
        batch.places.reserve(calls);
        batch.links.reserve(calls);
        batch.turns.reserve(if wanted.turns { turns } else { 0 });
        if !batch.heading.parts.is_empty() {
            let runs = self.page.pieces.len().min(calls + turns + notes);
            batch.runs.reserve(runs);
            self.scopes.reserve(runs);
        }
    }

    fn add_call(&mut self, at: At) -> Result<()> {
        let (page, call) = (self.page, at.get::<Call>(&self.page.pieces));
        if call.is_answered() {
            self.note_key(at, &call.head);
            if page.pieces[at.piece as usize].medium == Medium::StreamWithOwnIds {
                self.note_likeness(at, call.likeness);
            }
            return self.push_call(at);
        }
        if call.state == State::Open && page.shelf.wanted.turns {
            let mut note = self.bare_note(NoteKind::OpenCall, at, &call.head);
            if page.shelf.wanted.steps > Steps::None {
                (note.text, note.task) = (self.text(call.tool)?, self.text(call.argument)?);
                note.subject = page.subject_in_output(at, call.turn);
            }
            self.batch.notes.push(note);
        }
        Ok(())
    }

    fn push_call(&mut self, at: At) -> Result<()> {
        let (page, call) = (self.page, at.get::<Call>(&self.page.pieces));
        let (head, mark) = (&call.head, self.batch.places.len() as u64);
        let row = Row {
            started_at_ms: head.at_ms.or_zero(),
            duration_ms: head.duration_ms.or_zero(),
            input_tokens: call.tokens[0],
            output_tokens: call.tokens[1],
            context_bytes: call.context_bytes.get().unwrap_or(Row::NO_SIZE),
            mark,
            tool: self.label(call.tool)?,
            subtool: self.label(call.subtool)?,
            scope: self.scope(at.piece, head.scope),
            extras: Row::PLAIN,
        };
        let batch = &mut self.batch;
        let [bounded_work_ms, hook_ms, approval_ms] = call.waits_ms;
        let extras = Extras {
            status: if call.state == State::Failed { Status::Error } else { Status::Ok },
            error: self.texts.get(call.error)?,
            spent_on: call.spent_on,
            work_ms: call.work_ms.get(),
            bounded_work_ms,
            hook_ms,
            approval_ms,
            carried_tokens: call.carried_tokens.get(),
            stopped_by: call.stopped_by,
            unknown: Unknown {
                started_at_ms: head.at_ms.get().is_none(),
                duration_ms: head.duration_ms.get().is_none(),
            },
        };
        batch.push_with_extras(row, extras);
        batch.places.push(head.place());
        batch.repeats.extend(NonZeroU64::new(call.repeat).map(|hash| (mark, hash)));
        if page.shelf.wanted.arguments {
            batch.arguments.push(self.texts.get(call.argument)?.unwrap_or_default());
        }
        if page.shelf.wanted.steps > Steps::None {
            batch.names.push([page.key_in_output(at, head.key), call.likeness.hash]);
        }
        batch.links.push(Links {
            is_found_in_arguments: call.is_found_in_arguments,
            is_found_in_result: call.is_found_in_result,
            prompt: head.prompt,
            turn: (call.turn != 0).then(|| page.key_in_output(at, call.turn)),
            carried_mix: call.carried_mix,
        });
        Ok(())
    }

    /// A record that stands for no request, such as a total that adds nothing, is left out.
    fn add_turn(&mut self, at: At) -> Result<()> {
        let (page, turn) = (self.page, at.get::<Turn>(&self.page.pieces));
        let (Turn { head, usage, .. }, is_attributed) = (turn, turn.calls > 0);
        let is_request = !usage.is_nothing() || turn.error.is_some();
        if is_request {
            self.note_key(at, head);
            self.note_likeness(at, turn.likeness);
        }
        let is_wanted = match page.shelf.wanted.turns {
            true => is_request,
            false => usage.has_tokens() && !is_attributed,
        };
        if !is_wanted {
            return Ok(());
        }
        let cache_break = match turn.cache_break {
            Some((reason, lost_tokens)) => {
                let reason = turn.break_reason(reason, &mut self.texts)?;
                Some(CacheBreak { lost_tokens, reason: self.batch.texts.intern(reason) })
            }
            None => None,
        };
        let (error, is_total) = (self.text(turn.error)?, turn.kind == TurnKind::Total);
        let turn = table::Turn {
            scope: self.scope(at.piece, head.scope),
            at_ms: head.at_ms.get(),
            duration_ms: head.duration_ms.get(),
            usage: *usage,
            context: context(turn),
            is_total,
            answers: if is_total || turn.error.is_some() { 0 } else { turn.requests() },
            is_attributed,
            error: (error != Label::NONE).then_some(error),
            place: head.place(),
            prompt: head.prompt,
            follows_compaction: turn.follows_compaction,
            cache_break,
            calls: matches!(turn.kind, TurnKind::InDialogue | TurnKind::Inferred(_))
                .then_some(turn.calls),
            key: page.key_in_output(at, head.key),
            span: turn.likeness.hash,
            lead_ms: turn.lead_ms,
        };
        self.batch.turns.push(turn);
        Ok(())
    }

    fn add_note(&mut self, at: At) -> Result<()> {
        let (wanted, note) = (&self.page.shelf.wanted, at.get::<Note>(&self.page.pieces));
        if !wanted.turns || matches!(note.kind, NoteKind::Compaction | NoteKind::Keys) {
            return Ok(());
        }
        if note.kind == NoteKind::Offer {
            let (scope, at_ms) = (self.scope(at.piece, note.head.scope), note.head.at_ms.get());
            let server = self.texts.get(note.text)?.unwrap_or_default().into();
            self.batch.offers.push(Offer { server, scope, at_ms });
            return Ok(());
        }
        let shows_text = wanted.titles || note.kind == NoteKind::Hook || note.kind.is_for_show();
        let note = table::Note {
            duration_ms: note.head.duration_ms.get(),
            text: self.text(if shows_text { note.text } else { TextAt::NONE })?,
            task: self.text(note.task)?,
            error: self.text(note.error)?,
            subject: self.page.subject_in_output(at, note.subject),
            parent: note.parent,
            ..self.bare_note(note.kind, at, &note.head)
        };
        self.batch.notes.push(note);
        Ok(())
    }

    fn bare_note(&mut self, kind: NoteKind, at: At, head: &Head) -> table::Note {
        table::Note {
            kind,
            scope: self.scope(at.piece, head.scope),
            at_ms: head.at_ms.get(),
            duration_ms: None,
            place: head.place(),
            prompt: head.prompt,
            text: Label::NONE,
            task: Label::NONE,
            error: Label::NONE,
            subject: 0,
            parent: 0,
        }
    }

    /// Lists a call or a turn among those that a snapshot must not hold twice.
    fn note_key(&mut self, at: At, head: &Head) {
        let (piece, keys) = (&self.page.pieces[at.piece as usize], &mut self.batch.keys);
        match (piece.kind, &piece.identity) {
            (RunKind::Attempt, Some(it)) if it.is_unique => {
                keys.push(LoggedKey::of_row(mix([it.opening, it.trial, head.key])));
            }
            (RunKind::Attempt | RunKind::Events, _) => {}
            (RunKind::Trace, _) => keys.push(LoggedKey::of_row(head.key)),
            (RunKind::Session | RunKind::Nameless, _) => {
                if at.row == 0 {
                    let session = mix([piece.run, piece.family.into()]);
                    keys.push(LoggedKey::of_session(session, piece.medium.is_stream()));
                }
                keys.push(LoggedKey::of_row(head.key));
            }
        }
    }

    /// Lists what a session's row shares with a copy that has another key.
    fn note_likeness(&mut self, at: At, Likeness { hash, is_provisional }: Likeness) {
        let piece = &self.page.pieces[at.piece as usize];
        if hash != 0 && piece.kind == RunKind::Session {
            let key = if is_provisional { LoggedKey::of_row } else { LoggedKey::of_heir };
            self.batch.keys.push(key(mix([piece.run, hash])));
        }
    }

    fn label(&mut self, text: TextAt) -> Result<Label> {
        if !text.is_some() {
            return Ok(Label::NONE);
        } else if let Some(&label) = self.labels.get(&text) {
            return Ok(label);
        }
        let label = self.batch.labels.intern_some(self.texts.get(text)?);
        self.labels.insert(text, label);
        Ok(label)
    }

    fn text(&mut self, text: TextAt) -> Result<Label> {
        Ok(self.batch.texts.intern_some(self.texts.get(text)?))
    }

    /// Two runs may have equal scopes, so no scope of the batch serves two pieces.
    fn scope(&mut self, piece: u32, scope: u32) -> ScopeId {
        let (rows, batch) = (&self.page.pieces[piece as usize], &mut self.batch);
        if batch.heading.parts.is_empty() {
            return ScopeId::NONE;
        }
        if let Some((_, id)) = self.latest_scope.filter(|&(latest, _)| latest == (piece, scope)) {
            return id;
        }
        let id = *self.scopes.entry((piece, scope)).or_insert_with(|| {
            let packed = &rows.scopes[scope as usize];
            if rows.kind == RunKind::Events {
                return batch.scopes.intern(table::packed::parts(packed));
            }
            let is_attempt = rows.kind == RunKind::Attempt;
            batch.runs.push(BatchRun {
                key: run_key(rows),
                start_ms: rows.run_start_ms,
                is_attempt,
            });
            batch.scopes.push_packed(packed)
        });
        self.latest_scope = Some(((piece, scope), id));
        id
    }
}

impl Page {
    /// The keys of an attempt's rows mean something only within it.
    pub fn key_in_output(&self, at: At, key: u64) -> u64 {
        let piece = &self.pieces[at.piece as usize];
        if piece.kind == RunKind::Attempt { mix([key, piece.serial]) } else { key }
    }

    fn subject_in_output(&self, at: At, subject: u64) -> u64 {
        if subject == 0 { 0 } else { self.key_in_output(at, subject) }
    }
}

impl Turn {
    pub fn break_reason<'t>(
        &self,
        reason: BreakReason,
        texts: &'t mut TextReader<'_>,
    ) -> Result<&'t str> {
        Ok(match reason {
            BreakReason::Stated => texts.get(self.miss_reason)?.unwrap_or_default(),
            BreakReason::ModelChanged => "model_changed",
            BreakReason::Pause => "pause",
            BreakReason::Unknown => "unknown",
        })
    }
}

fn context(turn: &Turn) -> Context {
    let (input, [start_tokens, call_tokens]) = (turn.usage.input_tokens, turn.heights);
    if turn.kind != TurnKind::InDialogue {
        return Context { other_tokens: input, ..Context::default() };
    }
    let conversation_tokens = input.saturating_sub(start_tokens).saturating_sub(call_tokens);
    Context { start_tokens, conversation_tokens, call_tokens, other_tokens: 0 }
}
