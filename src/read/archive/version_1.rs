//! Reads an archive of version 1. That has settled rows, one to a line, which become frozen pieces. Its
//! calls, turns and hooks have the keys that they have today, and its other rows are given theirs here.

use std::io::Read;

use foldhash::HashMap;
use serde::Deserialize;

use super::lines::{StoredCall, StoredFile, StoredHead, StoredNote, StoredScope, StoredTurn};
use super::restore::{NO_ROW_OF_A_LOG, Restorer};
use crate::error::Result;
use crate::read::formats::Settings;
use crate::read::formats::logs::TakeJobs;
use crate::read::formats::pairing::id::Id;
use crate::read::ledger::rows::{CALLS, Head, NOTES, Note, NoteKind, TurnKind};
use crate::read::ledger::{
    Identity, Medium, Piece, RunKind, Seam, Source, attempt_key, mix, name_hash,
};
use crate::scan::stored_lines::LineReader;
use crate::table::{Format, Label, Labels, RUN_NAME};

/// This part of a scope tells an attempt from all others. It begins with `#` unless it is a trial's.
const RUN_ID: &str = " run id";
const ROWS_PER_PART: u32 = 8192;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<'a> {
    File(File),
    /// It holds for the rows that follow. A scope has its number in the file, and its content only the first time.
    Scope(usize, Option<Scope<'a>>),
    #[serde(borrow)]
    Call(StoredCall<'a>),
    Turn(StoredTurn<'a>),
    Note(StoredNote<'a>),
    Offer {
        server: String,
        at_ms: Option<u64>,
    },
    End {
        crc32: u32,
    },
}

#[derive(Deserialize)]
struct File {
    name: String,
    format: Format,
    standing: Standing,
    has_text: bool,
    failures_lower_bound: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Standing {
    Original,
    Fork,
    Stream,
    LoneStream,
    LoneStreamWithOwnIds,
}

#[derive(Deserialize)]
struct Scope<'a> {
    parts: StoredScope<'a>,
}

/// Counts the current line if it is a call or a turn. Returns whether it is a row or a scope.
pub fn count_row(lines: &LineReader<impl Read>, [calls, turns]: &mut [u64; 2]) -> Result<bool> {
    match lines.parse()? {
        Line::File(_) | Line::End { .. } => return Ok(false),
        Line::Call(_) => *calls += 1,
        Line::Turn(turn) => *turns += u64::from(!turn.is_total),
        _ => {}
    }
    Ok(true)
}

pub fn load(
    lines: &mut LineReader<impl Read>,
    source: Source,
    settings: &Settings,
    take: TakeJobs<'_>,
) -> Result<()> {
    let mut file = None::<FileLoader<'_>>;
    loop {
        lines.advance()?;
        match lines.parse()? {
            Line::File(next) => {
                let next = FileLoader::new(next, lines.place().byte, source, settings);
                file.replace(next).map_or(Ok(()), |mut ended| ended.pass_on(take))?;
            }
            Line::End { crc32 } => {
                file.map_or(Ok(()), |mut ended| ended.pass_on(take))?;
                return lines.check_end(crc32);
            }
            row => {
                let file = file.as_mut().ok_or_else(|| lines.corrupted("a row has no file"))?;
                if file.is_full_before(&row) {
                    file.pass_on(take)?;
                }
                file.add(row).ok_or_else(|| lines.corrupted(NO_ROW_OF_A_LOG))?;
            }
        }
    }
}

/// Its methods return `None` for what no log could have had.
struct FileLoader<'s> {
    settings: &'s Settings,
    source: Source,
    file: StoredFile,
    medium: Medium,
    /// It makes the numbers of this file's turns differ from those of any other.
    salt: u64,
    /// The file's scopes, each with its run, and the index of the current one.
    packed: Labels,
    scopes: Vec<(Label, Run)>,
    current: Option<usize>,
    /// The other fields are of the part that is being made.
    restorer: Restorer,
    pieces_of_runs: HashMap<u64, usize>,
    /// The key of each prompt, by its run, its number and its time.
    prompts: HashMap<(u64, u32, Option<u64>), u64>,
    rows: u32,
}

#[derive(Clone, Copy, PartialEq)]
struct Run {
    /// It is 0 for a session without a name. For one of our own events, it is that of its session.
    hash: u64,
    is_trial: bool,
}

impl<'s> FileLoader<'s> {
    fn new(file: File, byte: u64, source: Source, settings: &'s Settings) -> Self {
        let File { name, format, standing, has_text, failures_lower_bound } = file;
        let file = StoredFile { name, format, has_text, failures_lower_bound };
        Self {
            settings,
            source,
            medium: match standing {
                Standing::Original | Standing::Fork => Medium::Transcript,
                Standing::Stream | Standing::LoneStream => Medium::Stream,
                Standing::LoneStreamWithOwnIds => Medium::StreamWithOwnIds,
            },
            salt: mix([name_hash(&file.name), byte]),
            packed: Labels::default(),
            scopes: Vec::new(),
            current: None,
            restorer: Restorer::new(&file, source, settings),
            pieces_of_runs: HashMap::default(),
            prompts: HashMap::default(),
            rows: 0,
            file,
        }
    }

    /// The rows of an attempt follow each other, and must stay in one piece.
    fn is_full_before(&self, line: &Line<'_>) -> bool {
        let begins_attempt = || match line {
            Line::Scope(_, Some(scope)) => {
                !self.pieces_of_runs.contains_key(&self.run_of(&scope.parts).hash)
            }
            _ => false,
        };
        self.rows >= ROWS_PER_PART && (self.restorer.kind != RunKind::Attempt || begins_attempt())
    }

    fn pass_on(&mut self, take: TakeJobs<'_>) -> Result<()> {
        let next = Restorer::new(&self.file, self.source, self.settings);
        let mut restorer = std::mem::replace(&mut self.restorer, next);
        (self.pieces_of_runs, self.prompts, self.rows) = Default::default();
        restorer.pieces.iter_mut().for_each(Piece::name_by_first_row);
        take(Box::new(|| restorer.finish()))
    }

    fn run_of(&self, parts: &StoredScope<'_>) -> Run {
        let id = parts.get(RUN_ID).filter(|_| self.restorer.kind == RunKind::Attempt);
        let name = parts.get(RUN_NAME).or(parts.get("session"));
        let of_name = || name.map_or(0, |name| self.restorer.piece(0).hash_of(name));
        Run {
            hash: id.map_or_else(of_name, |id| name_hash(&**id)),
            is_trial: id.is_some_and(|id| !id.starts_with('#')),
        }
    }

    fn add(&mut self, line: Line<'_>) -> Option<()> {
        match line {
            Line::Scope(number, content) => {
                if let Some(Scope { parts }) = content {
                    self.scopes.push((
                        self.packed.push(&self.restorer.scope(&parts)),
                        self.run_of(&parts),
                    ));
                }
                self.current = Some(number).filter(|&number| number < self.scopes.len());
                self.current.map(drop)
            }
            Line::Call(call) => self.add_call(&call),
            Line::Turn(turn) => self.add_turn(&turn),
            Line::Note(note) if note.kind == Some(NoteKind::OpenCall) => {
                self.add_call(&StoredCall { is_open: true, ..StoredCall::of(note.head()) })
            }
            Line::Note(note) => self.add_note(&note),
            Line::Offer { server, at_ms } => {
                let head = StoredHead { times_ms: [at_ms, None], ..StoredNote::default().head() };
                let (kind, text) = (Some(NoteKind::Offer), Some(server.into()));
                self.add_note(&StoredNote { kind, text, ..StoredNote::of(head) })
            }
            Line::File(_) | Line::End { .. } => None,
        }
    }

    fn add_call(&mut self, stored: &StoredCall<'_>) -> Option<()> {
        let mut call = self.restorer.call(stored)?;
        call.turn = stored.turn.map_or(0, |number| self.name_of_turn(number));
        // An open call may have been made only because its stream ended, as a provisional one was.
        if stored.is_provisional || stored.is_open && self.medium == Medium::StreamWithOwnIds {
            (call.likeness.hash, call.likeness.is_provisional) = (call.head.key, true);
        }
        let piece = self.piece_for(&mut call.head)?;
        match piece.kind {
            RunKind::Attempt => call.head.key = attempt_key(CALLS, piece.calls.len()),
            RunKind::Events => {
                call.head.key = 0;
                piece.identity = Some(Identity::of_event(piece, &call, 0).into());
            }
            _ => {}
        }
        piece.calls.push(call);
        Some(())
    }

    fn add_turn(&mut self, stored: &StoredTurn<'_>) -> Option<()> {
        let (mut turn, name) = (self.restorer.turn(stored)?, self.name_of_turn(stored.number));
        turn.kind = match stored.calls {
            _ if stored.is_total => TurnKind::Total,
            Some(_) => TurnKind::InDialogue,
            None => TurnKind::Aside,
        };
        // The total of a stream is known by its counts. Without its header, it has nothing else.
        let has_counts =
            stored.is_provisional || stored.is_total && self.medium == Medium::StreamWithOwnIds;
        // In a rest, the keys of Codex's turns lack the session.
        let needs_header = has_counts || self.file.format == Format::Codex;
        let piece = self.piece_for(&mut turn.head)?;
        turn.likeness.is_provisional |= needs_header && piece.is_rest();
        match piece.kind {
            RunKind::Attempt => turn.head.key = name,
            RunKind::Trace => {}
            _ if has_counts => {
                turn.likeness.hash = Id::of_counts(turn.usage).short();
                piece.seam.iter_mut().for_each(|seam| seam.last = turn.likeness.hash);
            }
            _ => piece.links.push([name, turn.head.key]),
        }
        piece.turns.push(turn);
        Some(())
    }

    fn add_note(&mut self, stored: &StoredNote<'_>) -> Option<()> {
        let mut note = self.restorer.note(stored)?;
        if note.kind == NoteKind::Prompt {
            note.head.key = self.key_of_prompt(stored)?;
        }
        let piece = self.piece_for(&mut note.head)?;
        note.head.key = match note.kind {
            _ if piece.kind == RunKind::Attempt => attempt_key(NOTES, piece.notes.len()),
            NoteKind::Hook | NoteKind::Prompt => note.head.key,
            NoteKind::Offer => {
                Note::key(note.kind, stored.times_ms, name_hash(stored.text.as_deref()?))
            }
            kind => Note::key(kind, stored.times_ms, 0),
        };
        piece.notes.push(note);
        Some(())
    }

    /// A rest knows a prompt by its time. A prompt that a log has twice has been given two keys, but one number.
    fn key_of_prompt(&mut self, stored: &StoredNote<'_>) -> Option<u64> {
        let ((_, run), [at_ms, _]) = (self.scopes[self.current?], stored.times_ms);
        Some(match at_ms {
            Some(_) if run.hash == 0 => Note::key(NoteKind::Prompt, [at_ms, None], 0),
            _ => *self.prompts.entry((run.hash, stored.prompt, at_ms)).or_insert(stored.id.0),
        })
    }

    fn name_of_turn(&self, number: u32) -> u64 {
        mix([self.salt, number.into()])
    }

    /// Returns the piece of the current scope, and gives a row its scope there and its order.
    fn piece_for(&mut self, head: &mut Head) -> Option<&mut Piece> {
        let ((scope, run), restorer) = (self.scopes[self.current?], &mut self.restorer);
        let index = match restorer.kind {
            RunKind::Events => restorer.pieces.len(),
            _ => *self.pieces_of_runs.entry(run.hash).or_insert(restorer.pieces.len()),
        };
        if index == restorer.pieces.len() {
            let hash = match restorer.kind {
                RunKind::Attempt if !run.is_trial => 0,
                // Spans without a trace's id are all of one trace, as in a log.
                RunKind::Trace if run.hash == 0 => name_hash(""),
                _ => run.hash,
            };
            let seam = match restorer.kind {
                RunKind::Session if hash == 0 => Some(Seam { is_rest: true, ..Seam::default() }),
                _ => (self.file.format == Format::OpenHands && !run.is_trial).then(Seam::default),
            };
            restorer.pieces.push(Piece {
                medium: self.medium,
                is_frozen: true,
                seam: seam.map(Box::new),
                ..restorer.piece(hash)
            });
        }
        let piece = &mut restorer.pieces[index];
        (head.scope, head.order) = (piece.scope_index(self.packed[scope].to_owned()), self.rows);
        self.rows += 1;
        Some(piece)
    }
}
