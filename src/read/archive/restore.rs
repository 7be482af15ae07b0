//! Turns stored rows into the ledger's. Each method returns `None` for what no log could have had, since
//! settling and the fold rest on the ranges of their numbers.

use std::sync::Arc;

use foldhash::HashMap;

use super::lines::{
    StoredCall, StoredFile, StoredHead, StoredNote, StoredReply, StoredScope, StoredSeam,
    StoredTurn,
};
use crate::error::Result;
use crate::limits;
use crate::read::formats::Settings;
use crate::read::formats::pairing::LogPart;
use crate::read::ledger::rows::{
    BreakReason, Call, Head, Likeness, Note, NoteKind, Reply, RunningTotal, State, Turn,
};
use crate::read::ledger::{
    File, Layout, Part, Piece, RunKind, Seam, Source, TextAt, TextWriter, mix, name_hash,
};
use crate::table::{CacheMix, Coverage, Disagreements, Format, Usage, Wanted, is_part, packed};

pub const NO_ROW_OF_A_LOG: &str = "a row is not one that a log could have had";
/// No log has a larger time or count.
const MAX_OF_LOGS: u64 = 1 << 48;

/// It makes one part.
pub struct Restorer {
    wanted: Wanted,
    layout: Layout,
    file: File,
    format: Format,
    pub kind: RunKind,
    family: u32,
    texts: TextWriter,
    names: HashMap<Box<str>, (TextAt, u32)>,
    pub pieces: Vec<Piece>,
}

impl Restorer {
    pub fn new(file: &StoredFile, source: Source, settings: &Settings) -> Self {
        let (&StoredFile { format, has_text, failures_lower_bound, .. }, kind) =
            (file, file.format.log_kind());
        let name = Arc::from(&*file.name);
        Self {
            wanted: settings.wanted.clone(),
            layout: Layout::new(&settings.wanted),
            file: File {
                name,
                source,
                has_text,
                failures_lower_bound,
                ..settings.ledger_file(format)
            },
            format,
            kind: kind.map_or(RunKind::Events, |kind| kind.traits.runs),
            family: kind.map_or(0, |kind| name_hash(kind.family().name()) as u32),
            texts: TextWriter::new(settings.texts.clone()),
            names: HashMap::default(),
            pieces: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Result<LogPart> {
        self.texts.finish()?;
        let failures_lower_bound = self.file.failures_lower_bound;
        let part = Part::new(self.file, self.layout, self.wanted.identities);
        for piece in &mut self.pieces {
            // The rivals within one archive were decided when it was written.
            piece.identity.take_if(|identity| !self.wanted.identities && !identity.is_unique);
        }
        let coverage =
            Coverage { files: 0, failures_lower_bound, ..Coverage::of_file(self.format, 0) };
        Ok(LogPart {
            part: part.with_pieces(self.pieces),
            coverage,
            lacks_subagents: false,
            disagreements: Disagreements::default(),
            evaluation: Default::default(),
        })
    }

    /// Returns an empty piece. A number that ties attempts together holds only within their archive.
    pub fn piece(&self, run: u64) -> Piece {
        let run = match self.kind {
            RunKind::Attempt if run != 0 => mix([run, self.file.source.0.into()]),
            RunKind::Attempt | RunKind::Events => 0,
            _ => run,
        };
        let File { source, has_text, .. } = self.file;
        Piece { run, kind: self.kind, family: self.family, source, has_text, ..Piece::default() }
    }

    /// Packs the wanted parts of a scope.
    pub fn scope(&self, stored: &StoredScope<'_>) -> String {
        let part = |key| stored.get(key).map(|value| &**value).filter(|value| is_part(value));
        packed::all(self.layout.all_keys().map(part))
    }

    pub fn seam(&self, &StoredSeam(seam): &StoredSeam) -> Option<Seam> {
        self.check_range(seam.replay.map(|replay| replay.to_ms)).map(|()| seam)
    }

    pub fn call(&mut self, call: &StoredCall<'_>) -> Option<Call> {
        let state = match call {
            StoredCall { is_open: true, .. } => State::Open,
            StoredCall { is_superseded: true, .. } => State::Superseded,
            StoredCall { has_failed: true, .. } => State::Failed,
            _ => State::Succeeded,
        };
        let sizes = [call.context_bytes, call.work_ms, call.carried_tokens].into_iter().flatten();
        self.check_range(sizes.chain(call.tokens).chain(call.waits_ms))?;
        let carried_mix =
            call.carried_mix.map(|[read, written, for_hour, input_thousands]| CacheMix {
                shares: [read, written, for_hour],
                input_thousands,
                terms: call.carried_terms,
            });
        let error = call.error.as_deref().filter(|_| state == State::Failed);
        let is_valid = carried_mix
            .is_none_or(|mix| mix.shares.iter().all(|&share| share <= CacheMix::WHOLE))
            && (usize::from(state != State::Open)..=limits::TOKEN_BYTES).contains(&call.tool.len())
            && error.is_none_or(|message| message.len() <= limits::MESSAGE_BYTES);
        is_valid.then_some(())?;

        let subtool =
            call.subtool.as_deref().filter(|it| (1..=limits::SUBTOOL_BYTES).contains(&it.len()));
        let (argument, (tool, tool_hash)) = (call.argument.as_deref(), self.name(&call.tool));
        Some(Call {
            head: self.head(call.head())?,
            likeness: Likeness { hash: call.likeness.0, is_provisional: call.is_provisional },
            turn: call.turn_id.0,
            state,
            tool: if call.tool.is_empty() { TextAt::NONE } else { tool },
            tool_hash,
            subtool: subtool.map_or(TextAt::NONE, |subtool| self.name(subtool).0),
            argument: self.texts.push_some(argument.filter(|_| self.wanted.arguments)),
            error: self.texts.push_some(error),
            stopped_by: call.stopped_by,
            spent_on: call.spent_on,
            context_bytes: call.context_bytes.into(),
            work_ms: call.work_ms.into(),
            waits_ms: call.waits_ms,
            tie: call.tie,
            tied_to: call.tied_to.0,
            is_script: call.is_script,
            repeat: call.repeat.0,
            is_found_in_arguments: argument
                .is_some_and(|argument| self.wanted.in_arguments.finds(argument)),
            is_found_in_result: false,
            tokens: call.tokens,
            has_own_tokens: call.turn_id.0 == 0 && call.turn.is_none(),
            carried_tokens: call.carried_tokens.into(),
            carried_mix,
        })
    }

    pub fn turn(&mut self, turn: &StoredTurn<'_>) -> Option<Turn> {
        let counts = [Some(turn.tokens), turn.stated_tokens, turn.inherited_tokens];
        self.check_range(counts.into_iter().flatten().flatten())?;
        let (input_tokens, [start_tokens, call_tokens, _]) = (turn.tokens[0], turn.context);
        turn.context.into_iter().try_fold(input_tokens, u64::checked_sub)?;
        let (stated_reason, lost_tokens) =
            turn.cache_break.as_ref().map(|(reason, lost)| (&**reason, *lost)).unzip();
        (self.kind != RunKind::Events && lost_tokens <= Some(input_tokens)).then_some(())?;

        let running_total = turn.stated_tokens.map(|stated| {
            Box::new(RunningTotal {
                stated: Usage::of_parts(stated, turn.stated_billing),
                reach: turn.reach,
                inherited: turn
                    .inherited_tokens
                    .map(|it| Usage::of_parts(it, turn.inherited_billing)),
                until_ms: turn.stated_until_ms,
                since_ms: turn.stated_since_ms,
            })
        });
        Some(Turn {
            head: self.head(turn.head())?,
            likeness: Likeness { hash: turn.likeness.0, is_provisional: turn.is_provisional },
            kind: turn.kind,
            follows_compaction: turn.follows_compaction,
            further_requests: 0,
            usage: Usage::of_parts(turn.tokens, turn.billing),
            lead_ms: turn.lead_ms,
            running_total,
            error: self.texts.push_some(turn.error.as_deref()),
            miss_reason: self.texts.push_some(stated_reason.or(turn.miss_reason.as_deref())),
            calls: turn.calls.unwrap_or(turn.is_attributed.into()),
            heights: [start_tokens, call_tokens],
            cache_break: lost_tokens.map(|lost_tokens| (BreakReason::Stated, lost_tokens)),
        })
    }

    pub fn note(&mut self, note: &StoredNote<'_>) -> Option<Note> {
        let kind = note.kind.filter(|&kind| kind != NoteKind::OpenCall && !kind.is_for_show())?;
        let are_short = [&note.text, &note.task]
            .into_iter()
            .flatten()
            .all(|text| text.len() <= limits::TOKEN_BYTES);
        (are_short && self.kind != RunKind::Events).then_some(())?;
        let [text, task, error] =
            [&note.text, &note.task, &note.error].map(|text| self.texts.push_some(text.as_deref()));
        Some(Note { text, task, error, ..Note::new(kind, self.head(note.head())?) })
    }

    pub fn reply(&mut self, reply: &StoredReply<'_>) -> Option<Reply> {
        let &StoredReply { kind, has_failed, stopped_by, text_bytes, work_ms, approval_ms, .. } =
            reply;
        self.check_range([text_bytes, approval_ms, work_ms.unwrap_or(0)])?;
        let (head, error) =
            (self.head(reply.head())?, self.texts.push_some(reply.error.as_deref()));
        let work_ms = work_ms.into();
        Some(Reply {
            head,
            kind,
            begins: reply.begins.0,
            has_failed,
            error,
            stopped_by,
            text_bytes,
            work_ms,
            approval_ms,
            is_found: false,
        })
    }

    fn head(
        &self,
        StoredHead { id, times_ms, place: [line, byte], order, scope, prompt }: StoredHead,
    ) -> Option<Head> {
        self.check_range(times_ms.into_iter().flatten())?;
        let ([at_ms, duration_ms], is_stored) =
            (times_ms.map(Into::into), self.file.source == Source::OUTPUT);
        Some(Head {
            key: id.0,
            at_ms,
            duration_ms,
            line,
            byte,
            scope,
            order,
            prompt,
            is_stored,
            ..Head::default()
        })
    }

    fn check_range(&self, numbers: impl IntoIterator<Item = u64>) -> Option<()> {
        let most = if self.kind == RunKind::Events { limits::NUMBER } else { MAX_OF_LOGS };
        numbers.into_iter().all(|number| number <= most).then_some(())
    }

    fn name(&mut self, name: &str) -> (TextAt, u32) {
        if let Some(&known) = self.names.get(name) {
            return known;
        }
        *self.names.entry(name.into()).or_insert((self.texts.push(name), name_hash(name) as u32))
    }
}
