//! Makes parts of our own events. They enter the ledger only beside an archive, to be known again, or
//! after a log, to keep their place in the order.

use foldhash::HashMap;

use super::hashes::{mix, name_hash};
use super::identity::Identity;
use super::layout::Layout;
use super::part::{Part, add_field_names};
use super::piece::{File, Piece, RunKind};
use super::rows::{Call, Head, State};
use super::texts::{TextAt, TextWriter};
use crate::error::{Place, Result};
use crate::table::{Batch, Event, Events, OWN_FIELDS, Row, Status, packed};

const EVENTS_PER_PART: u32 = 4096;

pub struct EventParts {
    layout: Layout,
    /// Beside an archive, each event is a piece of its own, with an identity.
    has_archives: bool,
    texts: TextWriter,
    /// These fields are of the part that is being made.
    part: Part,
    piece: Piece,
    names: HashMap<Box<str>, TextAt>,
    len: u32,
}

impl EventParts {
    pub fn new(file: File, layout: Layout, has_archives: bool, texts: TextWriter) -> Self {
        let piece = Piece {
            kind: RunKind::Events,
            source: file.source,
            has_text: true,
            ..Piece::default()
        };
        let part = Part::new(file, layout.clone(), has_archives);
        Self { layout, has_archives, texts, part, piece, names: HashMap::default(), len: 0 }
    }

    /// Gives each part that the events fill to `take`.
    pub fn record(
        &mut self,
        events: Events<'_>,
        mut take: impl FnMut(Part) -> Result<()>,
    ) -> Result<()> {
        for row in events.rows {
            self.add(events.batch, row, (events.locate)(row.mark));
            if self.len == EVENTS_PER_PART {
                take(self.end_part()?)?;
            }
        }
        Ok(())
    }

    pub fn end_part(&mut self) -> Result<Part> {
        self.end_piece();
        self.texts.finish()?;
        self.names.clear();
        self.len = 0;
        let next = Part::new(self.part.file.clone(), self.layout.clone(), self.has_archives);
        Ok(std::mem::replace(&mut self.part, next))
    }

    fn add(&mut self, batch: &Batch, row: &Row, Place { line, byte }: Place) {
        let event = batch.event(row);
        let scope =
            packed::all(batch.scopes.parts(row.scope).take(self.layout.keys.len()).map(Some));
        if self.piece.scopes.last() != Some(&scope) {
            self.piece.scopes.push(scope);
        }
        let call = Call {
            head: Head {
                at_ms: (!event.unknown.started_at_ms).then_some(event.started_at_ms).into(),
                duration_ms: (!event.unknown.duration_ms).then_some(event.duration_ms).into(),
                line,
                byte,
                scope: self.piece.scopes.len() as u32 - 1,
                order: self.len,
                ..Head::default()
            },
            state: if event.status == Status::Error { State::Failed } else { State::Succeeded },
            tool: self.name(event.tool),
            tool_hash: name_hash(event.tool) as u32,
            subtool: event.subtool.map_or(TextAt::NONE, |subtool| self.name(subtool)),
            error: self.texts.push_some(event.error),
            stopped_by: event.stopped_by,
            spent_on: event.spent_on,
            context_bytes: event.context_bytes.into(),
            work_ms: event.work_ms.into(),
            waits_ms: [event.bounded_work_ms, event.hook_ms, event.approval_ms],
            tokens: [event.input_tokens, event.output_tokens],
            has_own_tokens: true,
            carried_tokens: event.carried_tokens.into(),
            ..Call::default()
        };
        self.piece.calls.push(call);
        self.len += 1;
        if self.has_archives {
            let mut own_fields = batch.part(row.scope, OWN_FIELDS).unwrap_or_default().split('\n');
            let content = content(&event, own_fields.next().unwrap_or_default());
            add_field_names(&mut self.part.unwanted_fields, own_fields);
            self.piece.identity = Some(Identity::of_event(&self.piece, &call, content).into());
            self.end_piece();
        }
    }

    fn end_piece(&mut self) {
        if !self.piece.calls.is_empty() {
            self.part.add(&mut self.piece);
        }
        self.piece.calls.clear();
        self.piece.scopes.clear();
    }

    fn name(&mut self, name: &str) -> TextAt {
        if let Some(&known) = self.names.get(name) {
            return known;
        }
        *self.names.entry(name.into()).or_insert(self.texts.push(name))
    }
}

/// Hashes all that an event says.
fn content(event: &Event<'_>, hash_of_own_fields: &str) -> u64 {
    let json = serde_json::to_vec(event).expect("it has only texts for keys");
    mix([name_hash(json), name_hash(hash_of_own_fields)])
}
