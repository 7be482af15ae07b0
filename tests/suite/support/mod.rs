//! What the tests share.

pub mod client;
pub mod cuts;
pub mod expected;
pub mod protobuf;
pub mod reference;
pub mod routes;
pub mod tables;
pub mod traces;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use agenttrace::{Fold, Input, Reader, Request, RowSelection, Table, Verb};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

/// Seeded and quick. `PROPTEST_CASES` asks for more.
pub fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A valid event with `members` added. They may repeat a key, and then they count.
pub fn event(members: &str) -> String {
    let comma = if members.is_empty() { "" } else { "," };
    format!(r#"{{"tool":"a","started_at_ms":1,"duration_ms":2,"status":"ok"{comma}{members}}}"#)
}

pub fn call(tool: &str, started_at_ms: u64, duration_ms: u64, error: Option<&str>) -> Value {
    let status = if error.is_some() { "error" } else { "ok" };
    let mut call = serde_json::json!({
        "tool": tool, "started_at_ms": started_at_ms, "duration_ms": duration_ms, "status": status,
    });
    if let Some(error) = error {
        call["error"] = error.into();
    }
    call
}

pub fn with(mut call: Value, key: &str, value: impl Into<Value>) -> Value {
    call[key] = value.into();
    call
}

pub fn lines(values: impl IntoIterator<Item = impl ToString>) -> String {
    values.into_iter().map(|value| value.to_string() + "\n").collect()
}

pub fn document(events: &[String]) -> String {
    format!(r#"{{"events":[{}]}}"#, events.join(","))
}

/// The value of `key` in each item of a list.
pub fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

/// Asserts that `actual` has every key and value of `expected`. Objects may have more keys.
pub fn assert_includes(actual: &Value, expected: &Value, path: &str) {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(members)) => {
            for (key, value) in members {
                let path = format!("{path}.{key}");
                assert_includes(actual.get(key).expect(&path), value, &path);
            }
        }
        (Value::Array(actual), Value::Array(items)) if actual.len() == items.len() => {
            for (index, (actual, item)) in actual.iter().zip(items).enumerate() {
                assert_includes(actual, item, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn agenttrace() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_agenttrace"));
    // No test may see the logs of whoever runs it.
    command
        .env_clear()
        .env("HOME", env!("CARGO_TARGET_TMPDIR"))
        .env("USERPROFILE", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// A temporary folder in which the binary runs, so that names in its output are short.
pub struct Folder(tempfile::TempDir);

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self::new();
        files.iter().for_each(|(name, content)| drop(folder.write(name, content)));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = agenttrace();
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env("HOME", self.0.path()).env("USERPROFILE", self.0.path());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.pipe("", arguments)
    }

    pub fn pipe(&self, input: impl AsRef<[u8]>, arguments: &str) -> Ran {
        run(&mut self.command(arguments), input.as_ref())
    }
}

pub fn run(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // It may stop reading at an error.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// A report without its findings' commands, which name the inputs.
    #[track_caller]
    pub fn figures(self) -> Value {
        let mut report = self.json();
        for finding in report["findings"].as_array_mut().unwrap() {
            finding["command"].take();
        }
        report
    }

    /// Asserts the exit status, that `cause` was named, and that no result was printed.
    #[track_caller]
    pub fn fails(self, status: i32, cause: &str) {
        assert!(self.stderr.contains(cause), "expected {cause:?} in {:?}", self.stderr);
        assert_eq!((self.status, &*self.stdout), (status, ""), "{}", self.stderr);
    }
}

/// A request for a report.
pub fn request(options: &[(&str, &str)]) -> Request {
    Request::new(Verb::Report, options.iter().copied()).unwrap()
}

/// The JSON of a report, without its findings.
pub fn report<'a>(
    reader: &Reader,
    inputs: impl IntoIterator<Item = Input<'a>>,
) -> agenttrace::Result<Value> {
    let mut fold = Fold::detailed();
    reader.fold(inputs, &mut fold)?;
    fold.into_report().map(|report| serde_json::json!(report))
}

/// All rows of a table, the latest first, as JSON objects.
pub fn rows<'a>(
    reader: &Reader,
    inputs: impl IntoIterator<Item = Input<'a>>,
    table: Table,
) -> agenttrace::Result<Value> {
    let (mut selection, mut rows) = (RowSelection::default(), Vec::new());
    selection.len = usize::MAX;
    let columns = selection.columns(table);
    reader.for_each_row(inputs, table, &selection, |row| {
        rows.push(Value::from_iter(
            columns.iter().zip(row).map(|((name, _), datum)| (*name, serde_json::json!(datum))),
        ));
        Ok(())
    })?;
    Ok(rows.into())
}
