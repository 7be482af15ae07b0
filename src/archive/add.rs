//! Turns the rows of a batch into an archive's lines.

use std::collections::BTreeMap;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Archive;
use super::lines::{Hash, Line, StoredCall, StoredFile, StoredNote, StoredScope, StoredTurn};
use super::store::{Entry, Kind, numbered};
use super::text::{Keeping, hashed};
use crate::cause;
use crate::error::Place;
use crate::filter::Filter;
use crate::formats::Format;
use crate::model::{
    Batch, Event, Events, Identity, NUMBERED_RUN, Note, NoteKind, RUN_ID, RUN_NAME, Row, Scope,
    ScopeId, Status, Subject, Turn,
};

struct Adder<'a> {
    archive: &'a mut Archive,
    batch: &'a Batch,
    keeping: Keeping,
    file: u32,
    is_filtered: bool,
    /// For each scope of the batch and each id of a numbered run, an entry that lacks only what is a row's own.
    templates: HashMap<(ScopeId, Option<Hash>), Entry>,
}

/// A row's id and its run's, once they have been made unique.
#[derive(Clone, Copy)]
struct Ids {
    row: Hash,
    run: Option<Hash>,
}

impl Archive {
    pub(crate) fn begin_reading(&mut self) {
        self.store.begin_reading();
    }

    /// Adds what `filter` keeps. The other rows are counted too, so that no id depends on a filter.
    pub(crate) fn add(&mut self, Events { batch, rows, locate, .. }: Events<'_>, filter: &Filter) {
        let (mut adder, mut keeps) =
            (Adder::new(self, batch, !filter.keeps_all()), filter.test(batch));
        let kept = filter.kept_rows(batch, rows);
        let mut kept = kept.iter().peekable();
        for row in rows {
            let identity = if batch.has_runs() || batch.heading.provenance.is_archived {
                batch.links(row).identity
            } else {
                identity_of(&batch.event(row))
            };
            let ids = adder.ids(identity);
            if kept.next_if(|kept| kept.mark == row.mark).is_some() {
                adder.add_call(ids, row, locate(row.mark));
            }
        }
        for turn in &batch.turns {
            let ids = adder.ids(turn.identity);
            if keeps(turn.subject()) {
                adder.add_turn(ids, turn);
            }
        }
        for note in &batch.notes {
            // A call's hooks have the call's identity.
            let is_logs_hook = note.kind == NoteKind::Hook && !batch.heading.provenance.is_archived;
            let ids = adder.ids(Identity {
                row: if is_logs_hook {
                    numbered(note.identity.row, u64::MAX).0
                } else {
                    note.identity.row
                },
                ..note.identity
            });
            if keeps(note.subject()) {
                adder.add_note(ids, note);
            }
        }
        // A server that was never called names no tool, but says what its user has connected.
        let offers = if adder.keeping == Keeping::Figures { &[] } else { &batch.offers[..] };
        for offer in
            offers.iter().filter(|offer| keeps(Subject::of_scope(offer.scope, offer.at_ms)))
        {
            let entry = Entry { kind: Kind::Offer, ..adder.template(offer.scope, None) };
            let id = numbered(hashed(&offer.server).0, entry.run);
            adder.archive.store.offer(
                id,
                entry,
                &Line::Offer { id, server: (*offer.server).into(), at_ms: offer.at_ms },
            );
        }
    }
}

/// Our own events have no ids, so two that are alike in all this are taken for one.
fn identity_of(event: &Event<'_>) -> Identity {
    let Event {
        tool, started_at_ms, duration_ms, status, input_tokens, output_tokens, scope, ..
    } = event;
    let content = serde_json::to_vec(&(
        tool,
        started_at_ms,
        duration_ms,
        status,
        input_tokens,
        output_tokens,
        scope.session,
    ));
    Identity { row: xxh3_64(&content.expect("it has no map")), ..Identity::default() }
}

impl<'a> Adder<'a> {
    fn new(archive: &'a mut Archive, batch: &'a Batch, is_filtered: bool) -> Self {
        let provenance = batch.heading.provenance;
        let keeping = match (archive.has_text, provenance.is_archived) {
            _ if provenance.lacks_text => Keeping::AsItIs,
            (true, true) => Keeping::AsItIs,
            (true, false) => Keeping::Text,
            (false, _) => Keeping::Figures,
        };
        let file = StoredFile {
            name: keeping.id(&batch.heading.file).into_owned(),
            format: batch.heading.format.parse().unwrap_or(Format::Events),
            standing: provenance.standing,
            has_text: archive.has_text && !provenance.lacks_text,
            growth: provenance.growth,
            failures_lower_bound: provenance.failures_lower_bound,
            tokens_may_count_twice: provenance.tokens_may_count_twice,
        };
        let file = archive.store.files.insert_full(file).0 as u32;
        Self { archive, batch, keeping, file, is_filtered, templates: HashMap::default() }
    }

    fn ids(&mut self, Identity { row, run, .. }: Identity) -> Ids {
        let occurrence = if self.batch.heading.provenance.is_archived {
            0
        } else {
            self.archive.store.count_occurrence(row)
        };
        Ids { row: numbered(row, occurrence), run: (run != 0).then(|| numbered(run, occurrence)) }
    }

    fn template(&mut self, scope: ScopeId, run_id: Option<Hash>) -> Entry {
        if let Some(&known) = self.templates.get(&(scope, run_id)) {
            return known;
        }
        let parts = self.parts(scope, run_id);
        let is_numbered = parts.get(RUN_ID).is_some_and(|id| id.starts_with(NUMBERED_RUN));
        let name = self.batch.run_name(scope).unwrap_or_default();
        let of_hash = |digits: &str| u64::from_str_radix(digits, 16).unwrap_or(hashed(digits).0);
        let run = match parts.get(RUN_ID) {
            Some(id) => of_hash(id),
            None if self.batch.heading.provenance.lacks_text => of_hash(name),
            None => hashed(name).0,
        };
        let index =
            self.archive.store.scopes.insert_full(StoredScope { parts, run_start_ms: None }).0
                as u32;
        let entry = Entry {
            kind: Kind::Call,
            file: self.file,
            scope: index,
            run,
            is_numbered,
            is_provisional: false,
            is_filtered: self.is_filtered,
            at_ms: None,
            byte: 0,
            excess_tokens: 0,
            line: 0,
        };
        *self.templates.entry((scope, run_id)).or_insert(entry)
    }

    fn parts(&self, scope: ScopeId, run_id: Option<Hash>) -> BTreeMap<String, String> {
        let (heading, mut parts) = (&self.batch.heading, self.archive.labels.clone());
        let keys = Scope::KEYS
            .into_iter()
            .chain(heading.parts.iter().skip(Scope::KEYS.len()).map(String::as_str));
        for (key, value) in
            keys.zip(self.batch.scopes.parts(scope)).filter(|(_, value)| !value.is_empty())
        {
            let is_named = self.archive.keys.contains(key)
                || heading.provenance.is_archived && !super::is_built_in(key);
            // A field that only the filter has asked for is not kept.
            if (is_named || super::is_built_in(key))
                && let Some(value) = self.keeping.part(key, value, is_named)
            {
                parts.insert(key.to_owned(), value.into_owned());
            }
        }
        // A run's number holds only within its file, and a trial's id is a path.
        if !heading.provenance.is_archived
            && let Some(id) = parts.get_mut(RUN_ID)
        {
            *id = match run_id.filter(|_| id.starts_with(NUMBERED_RUN)) {
                Some(run_id) => format!("{NUMBERED_RUN}{run_id}"),
                None => hashed(id).to_string(),
            };
        }
        if parts.get(RUN_NAME) == parts.get("session") {
            parts.remove(RUN_NAME);
        }
        parts
    }

    fn add_call(&mut self, ids: Ids, row: &Row, place: Place) {
        let (batch, keeping) = (self.batch, self.keeping);
        let (event, links) = (batch.event(row), batch.links(row));
        let at_ms = (!event.unknown.started_at_ms).then_some(event.started_at_ms);
        let repeat = batch.repeats.binary_search_by_key(&row.mark, |&(mark, _)| mark).ok();
        let call = StoredCall {
            id: ids.row,
            is_provisional: links.identity.is_provisional,
            tool: keeping.tool(event.tool),
            subtool: event
                .subtool
                .and_then(|subtool| keeping.subtool(subtool, batch.has_runs()))
                .map(Into::into),
            argument: batch.arguments.of(row).and_then(|argument| keeping.words(argument)),
            has_failed: event.status == Status::Error,
            error: event
                .error
                .filter(|_| keeping != Keeping::Figures)
                .map(|message| keeping.message(message)),
            // A message that is dropped can no longer say what stopped the call.
            stopped_by: event.stopped_by.or_else(|| {
                event.error.filter(|_| keeping == Keeping::Figures).and_then(cause::stopped_by)
            }),
            spent_on: event.spent_on,
            times_ms: [at_ms, (!event.unknown.duration_ms).then_some(event.duration_ms)],
            work_ms: event.work_ms,
            waits_ms: [event.bounded_work_ms, event.hook_ms, event.approval_ms],
            tokens: [event.input_tokens, event.output_tokens],
            context_bytes: event.context_bytes,
            carried_tokens: event.carried_tokens,
            carried_mix: links
                .carried_mix
                .map(|mix| [mix.shares[0], mix.shares[1], mix.shares[2], mix.input_thousands]),
            repeat: repeat.map(|index| Hash(batch.repeats[index].1.get())),
            prompt: links.prompt,
            turn: links.turn,
            place: [place.line, place.byte],
        };
        let entry = Entry {
            is_provisional: call.is_provisional,
            at_ms,
            byte: place.byte,
            ..self.template(row.scope, ids.run)
        };
        self.archive.store.offer(ids.row, entry, &Line::Call(call));
    }

    fn add_turn(&mut self, ids: Ids, turn: &Turn) {
        let (texts, keeping, Turn { usage, context, .. }) = (&self.batch.texts, self.keeping, turn);
        let stored = StoredTurn {
            id: ids.row,
            is_provisional: turn.identity.is_provisional,
            number: turn.number,
            times_ms: [turn.at_ms, turn.duration_ms],
            tokens: [
                usage.input_tokens,
                usage.cache_read_tokens,
                usage.cache_write_tokens,
                usage.hour_write_tokens,
                usage.output_tokens,
            ],
            context: [context.start_tokens, context.call_tokens, context.other_tokens],
            is_total: turn.is_total,
            is_attributed: turn.is_attributed,
            follows_compaction: turn.follows_compaction,
            calls: turn.calls,
            error: turn.error.map(|error| keeping.message(&texts[error])),
            cache_break: turn
                .cache_break
                .map(|it| (keeping.reason(&texts[it.reason]).into(), it.lost_tokens)),
            prompt: turn.prompt,
            place: [turn.place.line, turn.place.byte],
        };
        let (kind, excess_tokens) =
            if turn.is_total { (Kind::Total, usage.input_tokens) } else { (Kind::Turn, 0) };
        let entry = Entry {
            kind,
            is_provisional: stored.is_provisional,
            excess_tokens,
            at_ms: turn.at_ms,
            byte: turn.place.byte,
            ..self.template(turn.scope, ids.run)
        };
        self.archive.store.offer(ids.row, entry, &Line::Turn(stored));
    }

    fn add_note(&mut self, ids: Ids, note: &Note) {
        let (texts, keeping) = (&self.batch.texts, self.keeping);
        let unnamed_hook = || (note.kind == NoteKind::Hook).then(|| "(a hook)".into());
        let stored = StoredNote {
            id: ids.row,
            kind: note.kind,
            times_ms: [note.at_ms, note.duration_ms],
            text: texts.get(note.text).and_then(|text| keeping.words(text).or_else(unnamed_hook)),
            task: texts.get(note.task).map(|task| keeping.id(task)),
            error: texts.get(note.error).map(|message| keeping.message(message)),
            prompt: note.prompt,
            place: [note.place.line, note.place.byte],
        };
        let kind = match note.kind {
            NoteKind::End => Kind::End,
            NoteKind::OpenCall => Kind::OpenCall,
            NoteKind::Hook => Kind::Hook,
            NoteKind::Title | NoteKind::Prompt => Kind::Note,
        };
        // An open call may turn out to have only wrapped others.
        let is_provisional = kind == Kind::OpenCall;
        let entry = Entry {
            kind,
            is_provisional,
            at_ms: note.at_ms,
            byte: note.place.byte,
            ..self.template(note.scope, ids.run)
        };
        self.archive.store.offer(ids.row, entry, &Line::Note(stored));
    }
}
