//! However a log is cut into files, named, ordered, repeated, archived while it grows and then deleted,
//! its figures are those of reading it whole, once.

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use agenttrace::internals::{Archive, Tuning};
use agenttrace::{Format, Input, Reader, Table};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::writers::{prompt, write};
use super::{Call, INPUT_TOKENS, Trace, calls, formats};
use crate::logs::at;
use crate::support::{Folder, lines, seeded, with};

/// An evaluation has a run for each so many calls.
const CALLS_PER_RUN: u64 = 2;

/// A record, and the number of the evaluation's run that it is in.
type Record = (u64, Value);

struct Log {
    /// The header, and the way from records to a file.
    empty: Trace,
    records: Vec<Record>,
    is_of_evaluation: bool,
    /// Whether each file has the header, or only the first.
    repeats_header: bool,
}

impl Log {
    fn new(format: Format, calls: &[Call]) -> Self {
        use Format::{Atif, Chat, Inspect, MiniSweAgent, OpenHands, SweAgent};
        let is_of_evaluation =
            matches!(format, Atif | Chat | Inspect | MiniSweAgent | OpenHands | SweAgent);
        let empty = write(format, &[]);
        let step = |call: &Call| {
            let written = write(format, std::slice::from_ref(call)).records;
            let own = written.into_iter().skip(empty.records.len()).map(|(_, record)| record);
            let prompt = prompt(format, call).filter(|_| call.number % 2 == 1);
            let (number, run) = (call.number, call.number.div_ceil(CALLS_PER_RUN));
            prompt.into_iter().chain(own).map(move |mut record| {
                grow_context(&mut record, number);
                (run, record)
            })
        };
        let mut records: Vec<Record> = calls.iter().flat_map(step).collect();
        if format == Format::CodexExec {
            let usage = json!({ "input_tokens": INPUT_TOKENS, "output_tokens": 1 });
            records.push((0, json!({ "type": "turn.completed", "usage": usage })));
        }
        Self { empty, records, is_of_evaluation, repeats_header: true }
    }

    /// The events of OpenHands, with their times and without a run's record round them.
    fn conversation(calls: &[Call]) -> Self {
        let mut log = Self::new(Format::OpenHands, calls);
        for (_, event) in &mut log.records {
            let number = event["id"].as_u64().unwrap();
            event["timestamp"] = at(number).into();
            let used = json!({ "prompt_tokens": INPUT_TOKENS * number * number });
            event["llm_metrics"] = json!({ "accumulated_token_usage": used });
        }
        let start = json!({ "id": 0, "timestamp": at(0), "source": "user", "action": "message" });
        log.records.insert(0, (0, start));
        Self { empty: Trace { wrap: |events| events, ..log.empty }, is_of_evaluation: false, ..log }
    }

    /// Returns the records of each file. An evaluation's run is one value, and any other log may be cut at
    /// any record.
    fn cut(&self, cuts: &[Index]) -> Vec<Vec<Record>> {
        let is_one_value = |one: &Record, other: &Record| self.is_of_evaluation && one.0 == other.0;
        let values = Vec::from_iter(self.records.chunk_by(is_one_value));
        let mut bounds: Vec<usize> = cuts.iter().map(|cut| cut.index(values.len())).collect();
        bounds.extend([0, values.len()]);
        bounds.sort_unstable();
        bounds.dedup();
        bounds.windows(2).map(|bounds| values[bounds[0]..bounds[1]].concat()).collect()
    }

    fn file(&self, records: &[Record], has_header: bool) -> String {
        let wrapped = |records: &[Record]| {
            let header = self.empty.records.iter().map(|(_, it)| it).filter(|_| has_header);
            (self.empty.wrap)(header.chain(records.iter().map(|(_, it)| it)).cloned().collect())
        };
        if !self.is_of_evaluation {
            return lines(wrapped(records));
        }
        let runs = records.chunk_by(|one, other| one.0 == other.0);
        lines(runs.map(|run| with(wrapped(run).remove(0), "instance_id", run[0].0)))
    }
}

/// Makes each turn's input larger than the last, so that it matters which turn is taken for the first.
fn grow_context(value: &mut Value, number: u64) {
    for (key, member) in value.as_object_mut().into_iter().flatten() {
        let is_input = ["input", "input_tokens", "prompt_tokens", "promptTokenCount"];
        if key == "total_token_usage" {
            member["input_tokens"] = (INPUT_TOKENS * number * (number + 1) / 2).into();
        } else if is_input.contains(&&**key) && *member == INPUT_TOKENS {
            *member = (INPUT_TOKENS * number).into();
        } else {
            grow_context(member, number);
        }
    }
}

/// What happens to one file.
#[derive(Clone, Debug)]
struct Fate {
    name: u8,
    /// The name of a second file with the same content.
    copy: Option<u8>,
    /// How far the file had got each time that it was archived before it was complete.
    states: Vec<Index>,
    is_archived_whole: bool,
    /// It is deleted only if it was archived whole.
    is_deleted: bool,
}

fn fates() -> impl Strategy<Value = [Fate; 4]> {
    let states = prop::collection::vec(any::<Index>(), 0..3);
    let fate = (any::<u8>(), any::<Option<u8>>(), states, any::<[bool; 2]>()).prop_map(
        |(name, copy, states, [is_archived_whole, is_deleted])| Fate {
            name,
            copy,
            states,
            is_archived_whole,
            is_deleted,
        },
    );
    prop::array::uniform4(fate)
}

/// Small parts and a small ledger take the ways that only large inputs take otherwise.
fn readers() -> impl Strategy<Value = Reader> {
    (any::<bool>(), any::<bool>(), 1..3_usize).prop_map(|(cuts, spills, threads)| {
        let default = Tuning::default();
        let tuning = Tuning {
            part_bytes: if cuts { 1 } else { default.part_bytes },
            ledger_bytes: if spills { 0 } else { default.ledger_bytes },
            ..default
        };
        Reader::new().tuning(tuning).threads(NonZeroUsize::new(threads).unwrap())
    })
}

/// Everything that a report and the tables say, but for where each row was found.
/// The time before a file's first turn is not known, so durations count only if the log `is_uncut`.
fn figures(reader: &Reader, paths: &[PathBuf], is_uncut: bool) -> Value {
    // A run without a name is named after its file.
    let is_dropped = |key: &str| {
        matches!(key, "file" | "line" | "byte" | "source" | "run")
            || !is_uncut && matches!(key, "duration_ms" | "duration_ms_at_least" | "model_ms")
    };
    let inputs = || paths.iter().map(Input::path);
    let report = crate::support::report(reader, inputs()).unwrap();
    let keys = ["totals", "all_calls", "tools", "models", "runs", "context", "time", "timeline"];
    let mut figures: serde_json::Map<_, _> = (keys.iter().chain(&["cost_usd", "prompts"]))
        .map(|&key| (key.to_owned(), report[key].clone()))
        .collect();
    for table in [Table::Runs, Table::Turns] {
        let mut rows = crate::support::rows(reader, inputs(), table).unwrap_or(json!([]));
        drop_keys(&mut rows, &is_dropped);
        rows.as_array_mut().unwrap().sort_by_cached_key(Value::to_string);
        figures.insert(format!("table of {}", table.name()), rows);
    }
    // Tools that tie are listed as they appear, which follows the order of the files.
    figures["tools"].as_array_mut().unwrap().sort_by_cached_key(Value::to_string);
    let mut figures = Value::Object(figures);
    drop_keys(&mut figures, &is_dropped);
    figures
}

fn drop_keys(value: &mut Value, is_dropped: &impl Fn(&str) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| drop_keys(item, is_dropped)),
        Value::Object(members) => {
            members.retain(|key, _| !is_dropped(key));
            members.values_mut().for_each(|member| drop_keys(member, is_dropped));
        }
        _ => {}
    }
}

fn assert_same(found: &Value, expected: &Value, what: &str) -> Result<(), TestCaseError> {
    for (key, expected) in expected.as_object().unwrap() {
        prop_assert_eq!(found[key].to_string(), expected.to_string(), "{}: {}", what, key);
    }
    Ok(())
}

fn add(reader: &Reader, paths: &[PathBuf], archive: &PathBuf) -> agenttrace::Result<()> {
    let mut opened =
        if archive.exists() { Archive::open(Input::path(archive))? } else { Archive::new() };
    reader.archive(paths.iter().map(Input::path), &mut opened)?;
    opened.write(fs::File::create(archive).unwrap())
}

#[test]
fn the_figures_are_those_of_one_whole_reading() {
    let failures = formats().filter_map(|format| failure(format, |calls| Log::new(format, calls)));
    let failures = failures.chain(failure(Format::OpenHands, Log::conversation));
    let failures: Vec<String> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn failure(format: Format, log_of: impl Fn(&[Call]) -> Log) -> Option<String> {
    let cuts = (prop::collection::vec(any::<Index>(), 0..4), any::<bool>());
    let cases = (calls(), cuts, fates(), readers());
    let outcome = TestRunner::new(seeded(32)).run(&cases, |(calls, cuts, fates, reader)| {
        let (cuts, repeats_header) = cuts;
        // A line or two without a header may not show their format.
        let reader = if repeats_header { reader } else { reader.format(format) };
        let log = Log { repeats_header, ..log_of(&calls) };
        check(format, &log, calls.len(), &cuts, &fates, &reader)
    });
    outcome.err().map(|failure| failure.to_string())
}

fn check(
    format: Format,
    log: &Log,
    calls: usize,
    cuts: &[Index],
    fates: &[Fate],
    reader: &Reader,
) -> Result<(), TestCaseError> {
    let folder = Folder::new();
    let whole = folder.write("whole", log.file(&log.records, true));
    let files = log.cut(cuts);
    let figures = |reader: &Reader, paths: &[PathBuf]| figures(reader, paths, files.len() == 1);
    let expected = figures(&Reader::new(), &[whole]);
    prop_assert_eq!(&expected["totals"]["total_events"], calls);

    let (archive, mut all, mut kept) = (folder.path("archive"), Vec::new(), Vec::new());
    for (number, (records, fate)) in files.iter().zip(fates).enumerate() {
        // Equal runs without ids all count.
        let names = fate.copy.filter(|_| !log.is_of_evaluation).into_iter().chain([fate.name]);
        let write = |len: usize| -> Vec<PathBuf> {
            let content = log.file(&records[..len], number == 0 || log.repeats_header);
            let path = |(copy, name)| folder.write(&format!("{name}-{number}-{copy}"), &content);
            names.clone().enumerate().map(path).collect()
        };
        for state in &fate.states {
            // A log's first few records may have nothing to keep.
            let _ = add(reader, &write(state.index(records.len()) + 1), &archive);
        }
        let paths = write(records.len());
        let is_archived = fate.is_archived_whole && add(reader, &paths, &archive).is_ok();
        kept.extend(paths.iter().filter(|_| !is_archived || !fate.is_deleted).cloned());
        all.extend(paths);
    }
    all.sort();
    assert_same(&figures(reader, &all), &expected, &format!("{format} in files"))?;

    kept.sort();
    let mut beside = kept.clone();
    beside.extend(archive.exists().then(|| archive.clone()));
    beside.sort_by_key(|path| path.as_os_str().len());
    assert_same(&figures(reader, &beside), &expected, &format!("{format} beside an archive"))?;

    if !kept.is_empty() {
        add(reader, &kept, &archive).or_else(|_| add(reader, &all, &archive)).unwrap();
    }
    assert_same(&figures(reader, &[archive]), &expected, &format!("{format} in an archive"))?;
    Ok(())
}
