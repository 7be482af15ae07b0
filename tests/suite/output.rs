//! `-o` destroys nothing, shows a file to nobody new, and leaves nothing behind.

#![cfg(unix)]

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::support::{Folder, event, in_project};

fn names_in(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn set_mode(folder: &Folder, name: &str, mode: u32) {
    fs::set_permissions(folder.path(name), fs::Permissions::from_mode(mode)).unwrap();
}

fn mode_of(folder: &Folder, name: &str) -> u32 {
    folder.path(name).metadata().unwrap().mode() & 0o777
}

fn total_events(folder: &Folder, inputs: &str) -> u64 {
    folder.run(&format!("summarize {inputs}")).json()["totals"]["total_events"].as_u64().unwrap()
}

/// Runs the binary from a shell, after `setup` there.
fn after(setup: &str, folder: &Folder, arguments: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        &format!("{setup}; exec \"$0\" {arguments}"),
        env!("CARGO_BIN_EXE_agenttrace"),
    ]);
    shell.env("HOME", folder.path("")).current_dir(folder.path(""));
    shell
}

/// Starts a command that waits for its input, and returns once it has made a file in `out`.
fn stalled(mut command: Command, folder: &Folder) -> Child {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    while names_in(folder, "out").is_empty() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(2));
    }
    child
}

fn send(signal: &str, child: &Child) {
    let script = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

fn feed(mut child: Child, input: &str) {
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
}

/// Has a Harbor job in `job`, whose trial has its result in `job/a/result.json`.
fn with_job() -> Folder {
    let trial = in_project("tests/fixtures/faults/harbor-job/build__a1");
    let read = |name| fs::read_to_string(trial.join(name)).unwrap();
    Folder::with(&[
        ("job/a/result.json", &read("result.json")),
        ("job/a/agent/trajectory.json", &read("agent/trajectory.json")),
        ("prices.json", "{}"),
        ("t", &event("")),
    ])
}

#[test]
fn an_input_is_not_replaced_under_any_name() {
    let folder = Folder::with(&[("in/v.json", &event("")), ("other", &event(""))]);
    fs::hard_link(folder.path("in/v.json"), folder.path("hard")).unwrap();
    symlink("in/v.json", folder.path("soft")).unwrap();
    folder.run("snapshot other -o s.snap").ok();
    for command in [
        "report in/v.json -o in/v.json",
        "report in/v.json -o hard",
        "report soft -o in/../in/v.json",
        "report in -o soft",
        "compare other in -o hard",
        "snapshot other in/v.json -o in/v.json",
        "report s.snap -o s.snap",
    ] {
        folder.run(command).fails(2, "is also an input");
    }
    let redirected = File::open(folder.path("hard")).unwrap();
    let ran = folder.command("report -o soft").stdin(redirected).output().unwrap();
    assert_eq!(ran.status.code(), Some(2));
    assert_eq!(fs::read_to_string(folder.path("in/v.json")).unwrap(), event(""));
}

#[test]
fn a_merged_snapshot_and_an_earlier_report_may_be_replaced() {
    let folder = Folder::with(&[("in/v.json", &event(""))]);
    for command in [
        "snapshot in -o week.snap",
        "snapshot in -o monday.snap",
        "snapshot week.snap monday.snap -o week.snap",
        "report in -o in/report.json",
        "report in -o in/report.json",
    ] {
        folder.run(command).ok();
    }
    assert_eq!(folder.run("summarize week.snap").json()["totals"]["total_events"], 2);
}

#[test]
fn a_read_only_file_stays() {
    let folder = Folder::with(&[("t", &event("")), ("kept", "before")]);
    fs::set_permissions(folder.path("kept"), fs::Permissions::from_mode(0o444)).unwrap();
    folder.run("report t -o kept").fails(1, "read-only (kept)");
    assert_eq!(fs::read_to_string(folder.path("kept")).unwrap(), "before");
}

#[test]
fn the_file_of_standard_output_is_written_where_it_stands() {
    let folder = Folder::with(&[("t", &event(""))]);
    let report = folder.run("report t").ok();
    for name in ["/dev/stdout", "log"] {
        let log = File::options().append(true).open(folder.write("log", "before\n")).unwrap();
        let status = folder.command(&format!("report t -o {name}")).stdout(log).status().unwrap();
        assert!(status.success());
        assert_eq!(fs::read_to_string(folder.path("log")).unwrap(), format!("before\n{report}"));
    }
    assert_eq!(folder.run("report t -o /dev/null").ok(), "");
}

#[test]
fn neither_a_side_file_nor_the_prices_are_replaced() {
    let folder = with_job();
    let result = fs::read(folder.path("job/a/result.json")).unwrap();
    folder.write("s/agent-a.jsonl", event(""));
    folder.write("s/agent-a.meta.json", "{}");
    for command in ["report", "compare t", "calls", "runs", "turns", "snapshot", "archive"] {
        for inputs in ["job", "job/a/agent/trajectory.json"] {
            folder
                .run(&format!("{command} {inputs} -o job/a/result.json"))
                .fails(2, "also an input");
        }
        folder
            .run(&format!("{command} s/agent-a.jsonl -o s/agent-a.meta.json"))
            .fails(2, "also an input");
        if command != "archive" {
            folder
                .run(&format!("{command} t --prices prices.json -o ./prices.json"))
                .fails(2, "also an input");
        }
    }
    assert_eq!(fs::read(folder.path("job/a/result.json")).unwrap(), result);
}

#[test]
fn only_archive_writes_to_an_archive() {
    let folder = Folder::with(&[("t", &event("")), ("newer", r#"{"agenttrace_archive":99}"#)]);
    folder.run("archive t -o plain.json").ok();
    folder.run("archive t -o a.gz").ok();
    fs::rename(folder.path("a.gz"), folder.path("renamed")).unwrap();
    folder.write(
        "old.zst",
        fs::read(in_project("tests/fixtures/archive-version-1.jsonl.zst")).unwrap(),
    );
    folder.write("packed", b"\xFD7zXZ\0 anything");
    for name in ["plain.json", "renamed", "old.zst", "newer", "packed"] {
        let before = fs::read(folder.path(name)).unwrap();
        for command in ["report", "compare t", "calls", "runs", "turns", "snapshot"] {
            folder.run(&format!("{command} t -o {name}")).fails(2, "an archive");
        }
        assert_eq!(fs::read(folder.path(name)).unwrap(), before);
    }
}

#[test]
fn a_name_is_written_in_its_form_or_refused() {
    let folder = Folder::with(&[("t", &(event("") + "\n").repeat(30))]);
    let table = folder.run("calls t --format csv").ok();
    for name in ["c.CSV", "c.csv.gz", "c.csv.zst", "s.snap.zst"] {
        let command = if name.starts_with('c') { "calls" } else { "snapshot" };
        folder.run(&format!("{command} t -o {name}")).ok();
    }
    let open = |name| File::open(folder.path(name)).unwrap();
    assert_eq!(std::io::read_to_string(open("c.CSV")).unwrap(), table);
    assert_eq!(
        std::io::read_to_string(flate2::read::GzDecoder::new(open("c.csv.gz"))).unwrap(),
        table
    );
    assert_eq!(zstd::decode_all(open("c.csv.zst")).unwrap(), table.as_bytes());
    assert!(
        zstd::decode_all(open("s.snap.zst")).unwrap().starts_with(br#"{"agenttrace_snapshot""#)
    );
    for command in [
        "calls t -o c.xlsx",
        "calls t -o c.tsv.gz",
        "runs t --format csv -o c.csv.xz",
        "report t -o r.parquet",
        "compare t t -o c.csv",
        "snapshot t -o s.csv",
        "archive t -o a.jsonl.xz",
    ] {
        folder.run(command).fails(2, "asks for a form");
    }
    assert_eq!(names_in(&folder, "").len(), 5);
}

#[test]
fn a_table_beside_its_logs_is_not_read_back() {
    let log = fs::read_to_string(in_project("examples/claude-code.jsonl")).unwrap();
    let folder = Folder::with(&[("in/log.jsonl", &log)]);
    let calls = total_events(&folder, "in");
    for table in ["calls", "turns", "runs"] {
        for form in ["jsonl", "jsonl.gz", "parquet", "json", "csv.zst"].repeat(2) {
            folder.run(&format!("{table} in -o in/{table}.{form}")).ok();
        }
    }
    assert_eq!([total_events(&folder, "in"), total_events(&folder, "in --lenient")], [calls; 2]);
    assert_eq!(total_events(&folder, "in/calls.parquet"), calls);
}

#[test]
fn a_new_archive_or_snapshot_is_as_private_as_its_inputs() {
    for command in ["archive", "snapshot"] {
        let folder = with_job();
        let mode_from = |umask: &str, inputs: &str| {
            let arguments = format!("{command} -q -o new {inputs}");
            assert!(
                after(&format!("umask {umask}"), &folder, &arguments).status().unwrap().success()
            );
            let mode = mode_of(&folder, "new");
            fs::remove_file(folder.path("new")).unwrap();
            mode
        };
        let log = "job/a/agent/trajectory.json";
        for name in ["job", "job/a", "job/a/agent", log, "job/a/result.json", "t"] {
            set_mode(&folder, name, 0o755);
        }
        assert_eq!([mode_from("022", "t job"), mode_from("027", "t job")], [0o644, 0o640]);
        set_mode(&folder, "job", 0o700);
        assert_eq!(mode_from("022", log), 0o600);
        if cfg!(target_os = "linux") {
            assert_eq!(mode_from("022", &format!("< {log}")), 0o600);
        }
        folder.write("linked", "");
        std::os::unix::fs::symlink(folder.path("linked"), folder.path("job/link")).unwrap();
        folder.run(&format!("{command} {log} -o job/link")).ok();
        assert_eq!(mode_of(&folder, "linked"), 0o600);
        fs::remove_file(folder.path("job/link")).unwrap();
        set_mode(&folder, "job", 0o755);
        set_mode(&folder, "job/a/result.json", 0o600);
        assert_eq!(mode_from("022", log), 0o600);
        set_mode(&folder, "t", 0o640);
        assert_eq!([mode_from("022", "t"), mode_from("000", "< t")], [0o640, 0o660]);
        // Only root can give a file to any group.
        let other_group = folder.path("t").metadata().unwrap().gid() + 1;
        if chown(folder.path("t"), None, Some(other_group)).is_ok() {
            assert_eq!(mode_from("022", "t"), 0o600);
        }
    }
}

#[test]
fn an_archive_keeps_its_permissions_and_a_replaced_snapshot_only_loses_some() {
    let folder = Folder::with(&[("t", &event(""))]);
    set_mode(&folder, "t", 0o600);
    for (command, expected) in [("archive", 0o644), ("snapshot", 0o600), ("report", 0o644)] {
        folder.run(&format!("{command} t -o {command}")).ok();
        set_mode(&folder, command, 0o644);
        folder.run(&format!("{command} t -o {command}")).ok();
        assert_eq!(mode_of(&folder, command), expected, "{command}");
    }
}

#[test]
fn no_signal_leaves_a_temporary_file_or_a_lock() {
    let folder = Folder::new();
    fs::create_dir(folder.path("out")).unwrap();
    for command in ["calls -o out/c.csv", "archive -o out/a"] {
        for signal in ["HUP", "TERM", "USR1", "USR2", "ALRM", "XCPU", "XFSZ", "ABRT", "VTALRM"] {
            // Whoever runs the tests may ignore a signal, which the binary would then ignore too.
            let probe = Command::new("sh")
                .args(["-c", &format!("ulimit -c 0; kill -{signal} $$")])
                .status();
            let Some(number) = probe.unwrap().signal() else { continue };
            let mut child = stalled(after("ulimit -c 0", &folder, command), &folder);
            let _open_input = child.stdin.take();
            send(signal, &child);
            assert_eq!(child.wait().unwrap().signal(), Some(number), "{command} {signal}");
            assert_eq!(names_in(&folder, "out"), [""; 0], "{command} {signal}");
        }
    }
}

#[test]
fn a_signal_that_was_ignored_stays_ignored() {
    let folder = Folder::new();
    fs::create_dir(folder.path("out")).unwrap();
    let child = stalled(after("trap '' HUP INT", &folder, "calls -o out/c.csv"), &folder);
    send("HUP", &child);
    send("INT", &child);
    feed(child, &event(""));
    assert_eq!(names_in(&folder, "out"), ["c.csv"]);
}

#[test]
fn a_command_waits_only_for_one_that_writes_the_same_archive() {
    let folder = Folder::with(&[("t", &event(r#""tool":"b""#))]);
    fs::create_dir(folder.path("out")).unwrap();
    let first = stalled(folder.command("archive -q -o out/a"), &folder);
    folder.run("archive t -o out/other").ok();
    let mut second =
        folder.command("archive t -o out/../out/a").stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(second.stderr.take().unwrap()).lines();
    assert!(notes.next().unwrap().unwrap().contains("waiting for another command"));
    feed(first, &event(""));
    assert!(second.wait().unwrap().success());
    assert_eq!((total_events(&folder, "out/a"), names_in(&folder, "out").len()), (2, 2));
}
