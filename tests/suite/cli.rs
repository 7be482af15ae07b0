//! Paths, exit statuses, and a world that fails.

use std::io::Read;
use std::process::Stdio;

use agenttrace::{Input, Reader};
use serde_json::json;

use crate::support::{Folder, call, column, event, lines};

fn failures(count: u64) -> String {
    lines((0..count).map(|index| {
        call("a", index, 1, Some("a message of some length, so that the list is spooled"))
    }))
}

#[test]
fn paths_make_one_trace_in_the_order_given() {
    let trace = |tool| call(tool, 0, 1, Some("x")).to_string();
    let folder =
        Folder::with(&[("a", &trace("a")), ("b", &trace("b")), ("c", &trace("c")), ("bad", "[7]")]);
    let summary = folder.pipe(trace("piped"), "summarize c -i a - --input b").json();
    assert_eq!(column(&summary["tools"], "tool"), json!(["c", "a", "piped", "b"]));
    assert_eq!(column(&summary["errors"], "index"), json!([0, 1, 2, 3]));
    folder.run("summarize a bad").fails(1, "events[0] must be an object (bad, line 1, byte 1)");
}

#[test]
fn max_errors_shortens_the_list_and_no_count() {
    let folder = Folder::with(&[("t", &failures(30_000))]);
    let whole = folder.run("summarize t").json();
    assert_eq!(column(&whole["errors"], "index"), json!((0..30_000).collect::<Vec<_>>()));
    for count in [0, 2] {
        let mut expected = whole.clone();
        expected["errors"].as_array_mut().unwrap().truncate(count);
        assert_eq!(
            folder.run(&format!("summarize t --max-errors {count}")).ok(),
            format!("{expected:#}\n")
        );
    }
}

#[test]
fn misuse_exits_with_2() {
    let folder = Folder::new();
    for (arguments, cause) in [
        ("summarize --threads 0", "--threads"),
        ("summarize --from yaml", "claude-code"),
        ("summarize - -", "only once"),
        ("report --since last-tuesday", "is not a time"),
        ("report --tool [", "glob"),
        ("events --cause 12", "12 hexadecimal digits"),
        ("compare a", "give two paths"),
        ("compare a b --format csv", "markdown"),
    ] {
        folder.run(arguments).fails(2, cause);
    }
    assert_eq!(folder.run("--version").ok(), format!("agenttrace {}\n", env!("CARGO_PKG_VERSION")));
    assert!(folder.run("completions fish").ok().contains("max-errors"));
}

#[test]
fn a_missing_file_is_named_as_text() {
    Folder::new().run("summarize no\x1b[2Jfile").fails(1, r"(no\u{1b}[2Jfile)");
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let folder = Folder::with(&[("t", &failures(5_000))]);
    for command in ["summarize t", "events t", "snapshot t"] {
        let mut child =
            folder.command(command).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{command}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let folder = Folder::with(&[("t", &event(""))]);
    for command in [
        "summarize t",
        "events t",
        "report t",
        "compare t t",
        "snapshot t",
        "completions bash",
        "--help",
    ] {
        let output = folder
            .command(command)
            .stdout(std::fs::File::create("/dev/full").unwrap())
            .output()
            .unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{command}");
        assert!(
            stderr.starts_with("error: cannot write the output: No space left"),
            "{command}: {stderr}"
        );
    }
}

#[test]
#[cfg(unix)]
fn a_spool_that_cannot_be_written_leaves_no_partial_summary() {
    let folder = Folder::with(&[("t", &failures(30_000))]);
    crate::support::run(folder.command("summarize t").env("TMPDIR", "missing"), b"")
        .fails(1, "in the temporary folder missing");
}

#[test]
fn a_file_cut_short_while_being_read_is_an_error() {
    let folder = Folder::new();
    let line = event("") + "\n";
    for lenient in [false, true] {
        let path = folder.write("t", line.repeat(100_000));
        let file = std::fs::File::options().write(true).open(&path).unwrap();
        // At a line's end, so that only the length can tell.
        let cut = |_: &agenttrace::Event<'_>| file.set_len(80_000 * line.len() as u64);
        let reader = Reader::new().lenient(lenient).threads(2.try_into().unwrap());
        let error = reader.for_each([Input::path(&path)], cut).unwrap_err();
        assert!(error.message().contains("cut short while it was being read"), "{error}");
    }
}

#[test]
fn an_output_file_is_written_whole_or_not_at_all() {
    let folder = Folder::with(&[("good", &event("")), ("bad", "[7]"), ("out.json", "before")]);
    let written = || std::fs::read_to_string(folder.path("out.json")).unwrap();
    folder.run("report good bad -o out.json").fails(1, "not a format");
    assert_eq!(written(), "before");
    assert_eq!(folder.run("report good -o out.json").ok(), "");
    assert_eq!(written(), folder.run("report good --format json").ok());
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 3);
    folder.run("snapshot good -o missing/out").fails(1, "(missing/out)");
}

#[test]
fn events_keep_their_scope() {
    let scoped = crate::support::event(r#""model":"m","session":"s\u00e9","agent":7,"project":"""#);
    let written = Folder::new().pipe(crate::support::lines([&scoped; 3]), "events").ok();
    let ends = |line: &str| line.ends_with(r#"0,"session":"sé","model":"m","agent":"7"}"#);
    assert_eq!(written.lines().filter(|line| ends(line)).count(), 3, "{written}");
}
