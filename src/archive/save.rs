//! Writes an archive, in an order that does not depend on the steps in which it was made.

use std::io::Write;

use foldhash::{HashMap, HashSet};

use super::lines::{Hash, Header, Line, StoredCall, StoredFile, StoredScope, StoredTurn};
use super::store::{Entry, Kind, Store};
use super::{Archive, VERSION};
use crate::error::{Error, Result};
use crate::model::{RUN_ID, Standing};
use crate::stored_lines::LineWriter;

impl Archive {
    /// Stores it as JSON Lines. `output` needs no buffering, and may compress.
    pub fn write(mut self, output: impl Write) -> Result<()> {
        self.store.lines.finish()?;
        let mut lines = LineWriter::new(output);
        let fields = self
            .store
            .scopes
            .iter()
            .flat_map(|scope| scope.parts.keys())
            .filter(|key| !super::is_built_in(key));
        let keys = self.keys.iter().chain(fields).cloned().collect();
        lines.write(&Header { agenttrace_archive: VERSION, has_text: self.has_text, keys })?;

        let mut entries = std::mem::take(&mut self.store.entries);
        drop_outdated(&mut entries, &self.store);
        let files = merge_files(&mut entries, &self.store);
        sort(&mut entries);
        let runs = runs_of(&entries, &files);
        for of_file in entries.chunk_by(|left, right| left.file == right.file) {
            lines.write(&Line::File(files[of_file[0].file as usize].clone()))?;
            write_rows(of_file, &self.store, &runs, &mut lines)?;
        }
        lines.finish(|crc32| Line::End { crc32 })
    }
}

/// Drops the rows that others stand for under other ids.
fn drop_outdated(entries: &mut Vec<Entry>, store: &Store) {
    let file_of = |entry: &Entry| &store.files[entry.file as usize];
    let (mut transcribed, mut growths) =
        (HashSet::default(), HashMap::<(u64, &str), [u64; 2]>::default());
    for entry in entries.iter() {
        let file = file_of(entry);
        transcribed.extend((file.standing < Standing::Stream).then_some(entry.run));
        if !entry.is_numbered && !entry.is_filtered {
            let growth = growths.entry((entry.run, &file.name)).or_default();
            *growth = file.growth.max(*growth);
        }
    }
    entries.retain(|entry| {
        let file = file_of(entry);
        let is_in_transcript = transcribed.contains(&entry.run)
            && match file.standing {
                Standing::LoneStream => entry.kind != Kind::Call,
                standing => standing == Standing::LoneStreamWithOwnIds,
            };

        let is_replaced = entry.is_provisional
            && growths.get(&(entry.run, &*file.name)).is_some_and(|latest| *latest > file.growth);
        !is_in_transcript && !is_replaced
    });
}

/// Joins the states of each file, and returns the files by name. The entries then point into those.
fn merge_files(entries: &mut [Entry], store: &Store) -> Vec<StoredFile> {
    let mut order: Vec<usize> = (0..store.files.len()).collect();
    order.sort_by_key(|&index| &store.files[index]);
    let (mut files, mut merged) = (Vec::<StoredFile>::new(), vec![0; order.len()]);
    for index in order {
        let state = &store.files[index];
        let is_same = |file: &&mut StoredFile| {
            (&file.name, file.format, file.standing, file.has_text)
                == (&state.name, state.format, state.standing, state.has_text)
        };
        match files.last_mut().filter(is_same) {
            Some(file) => {
                file.growth = state.growth;
                file.failures_lower_bound |= state.failures_lower_bound;
                file.tokens_may_count_twice |= state.tokens_may_count_twice;
            }
            None => files.push(state.clone()),
        }
        merged[index] = files.len() as u32 - 1;
    }
    for entry in entries {
        entry.file = merged[entry.file as usize];
    }
    files
}

/// An evaluation's run is closed at its end, so its rows stay together, in one file.
fn sort(entries: &mut [Entry]) {
    let mut homes = HashMap::<u64, (u32, u64, usize)>::default();
    for (index, entry) in entries.iter_mut().enumerate().filter(|(_, entry)| entry.is_numbered) {
        entry.file = homes.entry(entry.run).or_insert((entry.file, entry.byte, index)).0;
    }
    entries.sort_by_cached_key(|entry| {
        let home = homes
            .get(&entry.run)
            .filter(|_| entry.is_numbered)
            .map(|&(_, byte, index)| (byte, index));
        let kind = if entry.kind == Kind::Total { Kind::Turn } else { entry.kind };
        (entry.file, home, kind, entry.byte)
    });
}

#[derive(Clone, Copy, Default)]
struct Run {
    start_ms: Option<u64>,
    /// Whether it has rows without text, and whether it has some with.
    has_rows: [bool; 2],
}

fn runs_of(entries: &[Entry], files: &[StoredFile]) -> HashMap<u64, Run> {
    let mut runs = HashMap::<u64, Run>::default();
    for entry in entries {
        let run = runs.entry(entry.run).or_default();
        run.start_ms =
            run.start_ms.into_iter().chain(entry.at_ms.filter(|_| entry.kind != Kind::Hook)).min();
        run.has_rows[usize::from(files[entry.file as usize].has_text)] = true;
    }
    runs
}

fn write_rows(
    entries: &[Entry],
    store: &Store,
    runs: &HashMap<u64, Run>,
    lines: &mut LineWriter<impl Write>,
) -> Result<()> {
    let (mut scopes, mut turns, mut current_scope, mut buffer) =
        (HashMap::default(), HashMap::default(), None, Vec::new());
    for entry in entries {
        if current_scope.replace(entry.scope) != Some(entry.scope) {
            let next = scopes.len() as u32;
            let number = *scopes.entry(entry.scope).or_insert(next);
            let scope = || {
                let (run, mut parts) =
                    (runs[&entry.run], store.scopes[entry.scope as usize].parts.clone());
                // The rows without text have the hash for the run's name, so the others need it as the run's id.
                if run.has_rows == [true; 2] {
                    parts.entry(RUN_ID.to_owned()).or_insert_with(|| Hash(entry.run).to_string());
                }
                StoredScope { parts, run_start_ms: run.start_ms }
            };
            lines.write(&Line::Scope(number, (number == next).then(scope)))?;
        }
        let text =
            store.lines.get(entry.line..entry.line + 1, &mut buffer)?.next().unwrap_or_default();
        let mut line = serde_json::from_str(text)
            .map_err(|error| Error::in_temporary_folder("an archive's rows", error.into()))?;
        // The turns of different runs may have had one number.
        if let Line::Call(StoredCall { turn: Some(number), .. })
        | Line::Turn(StoredTurn { number, .. }) = &mut line
        {
            let next = turns.len() as u32;
            *number = *turns.entry((entry.run, *number)).or_insert(next);
        }
        lines.write(&line)?;
    }
    Ok(())
}
