//! Runs an input by every route, and names the one that differs from struson reading alone.

use std::io::{self, Read, Write};

use agenttrace::internals::Tuning;
use agenttrace::{Fold, Input, Reader};
use serde_json::Value;

/// The summary as printed or the error, and what leniency had to say.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub result: Result<String, String>,
    pub remedy: Option<String>,
    pub repaired: u64,
    pub skipped: u64,
    pub notes: Vec<String>,
}

impl Outcome {
    #[track_caller]
    pub fn summary(&self) -> Value {
        serde_json::from_str(self.result.as_ref().unwrap()).unwrap()
    }
}

pub fn strict(input: impl AsRef<[u8]>) -> Outcome {
    by_every_route(input.as_ref(), false)
}

pub fn lenient(input: impl AsRef<[u8]>) -> Outcome {
    by_every_route(input.as_ref(), true)
}

/// Routes that cut inside every token, for inputs short enough to afford it.
pub fn tunings(input_len: usize) -> Vec<Tuning> {
    let default = Tuning::default();
    let mut tunings = vec![default];
    if input_len > 1 << 20 {
        return tunings;
    }
    for level in Tuning::instruction_sets() {
        tunings.push(Tuning { scanner: Some(level), chunk_bytes: 1021, ..default });
    }
    if input_len < 20_000 {
        tunings.extend([1, 7, 150, 333].map(|chunk_bytes| Tuning { chunk_bytes, ..default }));
        tunings.push(Tuning { chunk_bytes: 61, window_bytes: 100, ..default });
        tunings.push(Tuning { scanner: None, chunk_bytes: 1, ..default });
    }
    tunings
}

fn by_every_route(input: &[u8], lenient: bool) -> Outcome {
    let reader = |tuning, threads: usize| {
        Reader::new().lenient(lenient).tuning(tuning).threads(threads.try_into().unwrap())
    };
    let expected = outcome(
        &reader(Tuning { scanner: None, ..Tuning::default() }, 1),
        Input::reader("t", input),
        "t",
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let name = file.path().to_str().unwrap();
    for (index, tuning) in tunings(input.len()).into_iter().enumerate() {
        // Threads have little to add to a chunk of one byte, and take long over it.
        let many = if tuning.chunk_bytes < 50 { 1 } else { 2 + index % 2 };
        let from_pipe =
            outcome(&reader(tuning, [1, many][index % 2]), Input::reader("t", Trickle(input)), "t");
        assert_eq!(from_pipe, expected, "from a pipe, with {tuning:?}");
        let from_file = outcome(&reader(tuning, [many, 1][index % 2]), Input::path(name), name);
        assert_eq!(from_file, expected, "from a file, with {tuning:?}");
    }
    expected
}

fn outcome(reader: &Reader, input: Input<'_>, name: &str) -> Outcome {
    let describe = |error: &agenttrace::Error| error.to_string().replace(&format!("({name}"), "(t");
    let mut fold = Fold::new();
    let (reading, result) = match reader.fold([input], &mut fold) {
        Ok(reading) => (reading, printed(fold)),
        Err(error) => (Default::default(), Err(error)),
    };
    Outcome {
        remedy: result.as_ref().err().and_then(|error| error.lenient_remedy().map(str::to_owned)),
        result: result.map_err(|error| describe(&error)),
        repaired: reading.coverage.repaired_events,
        skipped: reading.coverage.skipped_records,
        notes: reading.tolerated.iter().map(describe).collect(),
    }
}

/// Asserts that some files give the same events, report and snapshot, or the same error, by every
/// route.
#[track_caller]
pub fn assert_reads_alike(files: &[&[u8]]) {
    let folder = super::Folder::new();
    let paths: Vec<_> =
        (0..).zip(files).map(|(name, file)| folder.write(&format!("{name}"), file)).collect();
    let read = |tuning, threads: usize, is_piped: bool| {
        let reader = Reader::new().tuning(tuning).threads(threads.try_into().unwrap());
        let inputs = || {
            paths.iter().zip(files).map(|(path, file)| match is_piped {
                true => Input::reader(path.to_str().unwrap(), Trickle(file)),
                false => Input::path(path),
            })
        };
        let by = [("by", "session,model,day,meta.team,service.name"), ("timezone", "UTC")];
        let (mut text, mut fold) = (Vec::new(), super::request(&by).detailed_fold());
        let reading = reader.for_each(inputs(), |event| writeln!(text, "{event:?}"));
        // Caveats may tell of the files beside a file.
        let reading = reading.map(|reading| (reading.coverage, reading.tolerated));
        let folded = reader.fold(inputs(), &mut fold).and_then(|_| fold.write_snapshot(&mut text));
        format!("{}{reading:?}{folded:?}", String::from_utf8(text).unwrap())
    };
    let expected = read(Tuning { scanner: None, ..Tuning::default() }, 1, true);
    let len = files.iter().map(|file| file.len()).sum();
    for (index, tuning) in tunings(len).into_iter().enumerate() {
        let many = if tuning.chunk_bytes < 50 { 1 } else { 2 + index % 2 };
        for (threads, is_piped) in [(1, index % 2 == 0), (many, index % 2 == 1)] {
            let actual = read(tuning, threads, is_piped);
            let difference =
                actual.lines().zip(expected.lines()).find(|(left, right)| left != right);
            assert!(
                actual == expected,
                "{tuning:?}, {threads} threads, piped: {is_piped}: {difference:#?}"
            );
        }
    }
}

pub fn printed(fold: Fold) -> agenttrace::Result<String> {
    let mut json = Vec::new();
    fold.into_summary()?.write_json(&mut json)?;
    Ok(String::from_utf8(json).unwrap())
}

/// Gives its bytes in short reads, as a pipe may.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(1 + self.0.len() % 97);
        self.0.read(&mut buffer[..len])
    }
}
