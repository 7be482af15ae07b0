//! Reads an archive as batches, like those of the logs that it was made from.

use std::borrow::Cow;
use std::io::Read;
use std::num::NonZeroU64;
use std::sync::Arc;

use foldhash::HashMap;

use super::VERSION;
use super::lines::{Header, Line, StoredCall, StoredFile, StoredNote, StoredScope, StoredTurn};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::formats::{Coverage, Format};
use crate::limits;
use crate::model::{
    Batch, CacheBreak, CacheMix, Context, Event, Events, Heading, Identity, Links, Note, NoteKind,
    Offer, Provenance, RunKey, Scope, ScopeId, Side, Status, Turn, Unknown, Usage, Wanted, rules,
};
use crate::stored_lines::LineReader;

const BATCH_ROWS: usize = 1024;
/// No log has a larger time or count, and the sums of a run rest on that.
const MAX_NUMBER: u64 = 1 << 48;

/// What takes an archive's batches.
pub trait Taker {
    fn begin_file(&mut self, name: &str) -> Result<()>;
    fn record(&mut self, events: Events<'_>) -> Result<()>;
    fn end_file(&mut self);
}

/// Reads only the first line.
pub fn read_header(input: impl Read) -> Result<Header> {
    header_of(&mut LineReader::new("archive", input))
}

fn header_of(lines: &mut LineReader<impl Read>) -> Result<Header> {
    let header: Header = lines.read()?;
    lines.check_version(header.agenttrace_archive, VERSION)?;
    Ok(header)
}

/// Refuses what no archive can answer.
pub fn check_wanted(wanted: &Wanted) -> Result<()> {
    let message =
        "an archive holds no results to search; search the logs, or use --grep or --cause";
    if wanted.in_results.is_empty() {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

pub fn load(input: impl Read, wanted: &Wanted, taker: &mut dyn Taker) -> Result<Coverage> {
    check_wanted(wanted)?;
    let mut lines = LineReader::new("archive", input);
    let header = header_of(&mut lines)?;
    // Another archive must not lose the keys of this one.
    let wanted = wanted
        .clone()
        .with_parts(header.keys.iter().map(String::as_str).filter(|_| wanted.identities));
    let (mut coverage, mut file) = (Coverage::default(), None::<FileLoader<'_>>);
    loop {
        lines.advance()?;
        let line: Line<'_> = lines.parse()?;
        if matches!(line, Line::File(_) | Line::End { .. })
            && let Some(mut ended) = file.take()
        {
            ended.pass_on(taker)?;
            taker.end_file();
            coverage.merge(&ended.coverage);
        }
        match line {
            Line::File(stored) => {
                taker.begin_file(&stored.name)?;
                file = Some(FileLoader::new(stored, &wanted));
            }
            Line::End { crc32 } => {
                lines.check_sum(crc32)?;
                if lines.has_more()? {
                    return Err(lines
                        .corrupted("something follows its end; give archives as separate inputs"));
                }
                return Ok(Coverage { bytes: lines.read_bytes, ..coverage });
            }
            row => {
                let file = file.as_mut().ok_or_else(|| lines.corrupted("a row has no file"))?;
                if file.is_full_before(&row) {
                    file.pass_on(taker)?;
                }
                file.add(row)
                    .ok_or_else(|| lines.corrupted("a row is not one that a log could have had"))?;
            }
        }
    }
}

/// Its methods return `None` for what no log could have had.
struct FileLoader<'w> {
    wanted: &'w Wanted,
    coverage: Coverage,
    /// The wanted parts of each scope, and the start of its run.
    scopes: Vec<(Vec<String>, Option<u64>)>,
    /// The number of the current scope, and its id once the batch has it.
    current: (Option<usize>, Option<ScopeId>),
    batch: Batch,
    places: Vec<Place>,
    sides: HashMap<RunKey, Side>,
    /// Whether the batch has the end of a run.
    has_end: bool,
}

impl<'w> FileLoader<'w> {
    fn new(file: StoredFile, wanted: &'w Wanted) -> Self {
        let StoredFile {
            name,
            format,
            standing,
            has_text,
            growth,
            failures_lower_bound,
            tokens_may_count_twice,
        } = file;
        let parts = if format == Format::Events {
            wanted.clone().without_runs().parts
        } else {
            wanted.parts.clone()
        };
        let provenance = Provenance {
            standing,
            growth,
            failures_lower_bound,
            tokens_may_count_twice,
            is_archived: true,
            lacks_text: !has_text,
        };
        Self {
            wanted,
            coverage: Coverage {
                failures_lower_bound,
                tokens_may_count_twice,
                ..Coverage::of_file(format, 0)
            },
            scopes: Vec::new(),
            current: (None, None),
            batch: Batch::new(Heading {
                file: name.into(),
                format: format.name(),
                parts,
                sides: None,
                provenance,
            }),
            places: Vec::new(),
            sides: HashMap::default(),
            has_end: false,
        }
    }

    /// A batch that has the end of one run must not have only part of the next, whose repeats would be cut in two.
    fn is_full_before(&self, line: &Line<'_>) -> bool {
        let len = self.batch.rows.len() + self.batch.turns.len() + self.batch.notes.len();
        let follows_end = self.batch.notes.last().is_some_and(|note| note.kind == NoteKind::End)
            && matches!(line, Line::Scope(..));
        match self.has_end {
            true => follows_end && len >= BATCH_ROWS / 4 || len >= 64 * BATCH_ROWS,
            false => len >= BATCH_ROWS,
        }
    }

    fn pass_on(&mut self, taker: &mut dyn Taker) -> Result<()> {
        let empty = Batch::new(self.batch.heading.clone());
        let (mut batch, places) =
            (std::mem::replace(&mut self.batch, empty), std::mem::take(&mut self.places));
        (self.current.1, self.has_end) = (None, false);
        if self.wanted.split_at_ms.is_some() && batch.has_runs() {
            batch.heading.sides = Some(Arc::new(std::mem::take(&mut self.sides)));
        }
        taker.record(Events {
            batch: &batch,
            rows: &batch.rows,
            prepared: None,
            locate: &mut |mark| places[mark as usize],
        })
    }

    fn add(&mut self, line: Line<'_>) -> Option<()> {
        let is_of_log = !self.coverage.formats.contains(&Format::Events);
        match line {
            Line::Scope(number, content) => self.enter_scope(number as usize, content),
            Line::Call(call) => self.add_call(&call, is_of_log),
            Line::Turn(turn) if is_of_log => self.add_turn(&turn),
            Line::Note(note) if is_of_log => self.add_note(&note),
            Line::Offer { server, at_ms, .. } if is_of_log => {
                let scope = self.scope()?;
                self.batch.offers.push(Offer { server: server.into(), scope, at_ms });
                Some(())
            }
            _ => None,
        }
    }

    fn enter_scope(&mut self, number: usize, content: Option<StoredScope>) -> Option<()> {
        if let Some(StoredScope { mut parts, run_start_ms }) = content {
            let wanted = &self.batch.heading.parts;
            let own = Scope::KEYS.into_iter().filter(|_| !wanted.is_empty());
            let keys = own.chain(wanted.iter().skip(Scope::KEYS.len()).map(String::as_str));
            self.scopes.push((
                keys.map(|key| parts.remove(key).unwrap_or_default()).collect(),
                run_start_ms,
            ));
        }
        self.current = (Some(number), None);
        (number < self.scopes.len()).then_some(())
    }

    fn scope(&mut self) -> Option<ScopeId> {
        if self.current.1.is_none() {
            let (parts, run_start_ms) = &self.scopes[self.current.0?];
            let scope = self.batch.scopes.intern(parts.iter().map(String::as_str));
            if let Some((start_ms, split_at_ms)) = run_start_ms.zip(self.wanted.split_at_ms) {
                self.sides.insert(self.batch.run_key(scope), Side::of(start_ms, split_at_ms));
            }
            self.current.1 = Some(scope);
        }
        self.current.1
    }

    fn add_call(&mut self, call: &StoredCall<'_>, is_of_log: bool) -> Option<()> {
        let ([started_at_ms, duration_ms], [bounded_work_ms, hook_ms, approval_ms]) =
            (call.times_ms, call.waits_ms);
        let event = Event {
            tool: &call.tool,
            started_at_ms: started_at_ms.unwrap_or(0),
            duration_ms: duration_ms.unwrap_or(0),
            status: if call.has_failed { Status::Error } else { Status::Ok },
            error: call.error.as_deref().filter(|_| call.has_failed),
            input_tokens: call.tokens[0],
            output_tokens: call.tokens[1],
            subtool: call.subtool.as_deref(),
            context_bytes: call.context_bytes,
            carried_tokens: call.carried_tokens,
            spent_on: call.spent_on,
            work_ms: call.work_ms,
            bounded_work_ms,
            hook_ms,
            approval_ms,
            stopped_by: call.stopped_by,
            unknown: Unknown {
                started_at_ms: started_at_ms.is_none(),
                duration_ms: duration_ms.is_none(),
            },
            scope: Scope::default(),
        };
        let carried_mix = call.carried_mix.map(|[read, written, for_hour, input_thousands]| {
            CacheMix { shares: [read, written, for_hour], input_thousands }
        });
        let has_shares =
            carried_mix.is_none_or(|mix| mix.shares.iter().all(|&share| share <= CacheMix::WHOLE));
        (has_shares && (!is_of_log || are_in_range(call.times_ms, &call.tokens))).then_some(())?;

        let (scope, mark, argument) =
            (self.scope()?, self.places.len() as u64, call.argument.as_deref());
        self.batch.push(&rules::check(event, 0).ok()?, scope, mark);
        self.places.push(place(call.place));
        self.batch
            .repeats
            .extend(call.repeat.and_then(|hash| NonZeroU64::new(hash.0)).map(|hash| (mark, hash)));
        self.batch.arguments.push(self.wanted.arguments.then(|| argument.unwrap_or_default()));
        self.batch.links.push(Links {
            identity: Identity { row: call.id.0, run: 0, is_provisional: call.is_provisional },
            is_found_in_arguments: argument
                .is_some_and(|argument| self.wanted.in_arguments.finds(argument)),
            is_found_in_result: false,
            prompt: call.prompt,
            turn: call.turn,
            carried_mix,
        });
        Some(())
    }

    fn add_turn(&mut self, turn: &StoredTurn<'_>) -> Option<()> {
        let [input_tokens, cache_read_tokens, cache_write_tokens, hour_write_tokens, output_tokens] =
            turn.tokens;
        let usage = Usage {
            input_tokens,
            cache_read_tokens,
            cache_write_tokens,
            hour_write_tokens,
            output_tokens,
        };
        let [start_tokens, call_tokens, other_tokens] = turn.context;
        let conversation_tokens =
            turn.context.into_iter().try_fold(input_tokens, u64::checked_sub)?;
        let lost_tokens = turn.cache_break.as_ref().map_or(0, |&(_, lost_tokens)| lost_tokens);
        (are_in_range(turn.times_ms, &turn.tokens) && lost_tokens <= input_tokens).then_some(())?;

        // Only another archive needs to hear of a total of which nothing is left.
        let counts = usage != Usage::default() || turn.error.is_some() || self.wanted.identities;
        if counts && (self.wanted.turns || !turn.is_attributed && turn.error.is_none()) {
            let (scope, texts) = (self.scope()?, &mut self.batch.texts);
            self.batch.turns.push(Turn {
                identity: Identity { row: turn.id.0, run: 0, is_provisional: turn.is_provisional },
                scope,
                at_ms: turn.times_ms[0],
                duration_ms: turn.times_ms[1],
                usage,
                context: Context { start_tokens, conversation_tokens, call_tokens, other_tokens },
                is_total: turn.is_total,
                is_attributed: turn.is_attributed,
                error: turn.error.as_ref().map(|error| texts.intern(error)),
                place: place(turn.place),
                prompt: turn.prompt,
                follows_compaction: turn.follows_compaction,
                cache_break: turn
                    .cache_break
                    .as_ref()
                    .map(|(reason, _)| CacheBreak { lost_tokens, reason: texts.intern(reason) }),
                calls: turn.calls,
                number: turn.number,
            });
        }
        Some(())
    }

    fn add_note(&mut self, note: &StoredNote<'_>) -> Option<()> {
        let is_short = |text: &Option<Cow<'_, str>>| {
            text.as_ref().is_none_or(|text| text.len() <= limits::TOKEN_BYTES)
        };
        (are_in_range(note.times_ms, &[]) && is_short(&note.text) && is_short(&note.task))
            .then_some(())?;
        self.coverage.unanswered_calls += u64::from(note.kind == NoteKind::OpenCall);
        if self.wanted.turns {
            let (scope, texts) = (self.scope()?, &mut self.batch.texts);
            let text =
                note.text.as_deref().filter(|_| self.wanted.titles || note.kind == NoteKind::Hook);
            self.batch.notes.push(Note {
                identity: Identity { row: note.id.0, ..Identity::default() },
                kind: note.kind,
                scope,
                at_ms: note.times_ms[0],
                duration_ms: note.times_ms[1],
                place: place(note.place),
                prompt: note.prompt,
                text: texts.intern_some(text),
                task: texts.intern_some(note.task.as_deref()),
                error: texts.intern_some(note.error.as_deref()),
            });
            self.has_end |= note.kind == NoteKind::End;
        }
        Some(())
    }
}

fn are_in_range(times_ms: [Option<u64>; 2], counts: &[u64]) -> bool {
    times_ms.iter().flatten().chain(counts).all(|&number| number <= MAX_NUMBER)
}

fn place([line, byte]: [u64; 2]) -> Place {
    Place { line, byte }
}
