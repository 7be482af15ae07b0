//! `-o` destroys nothing.

#![cfg(unix)]

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;

use crate::support::{Folder, call, event, lines};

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
fn an_interrupt_leaves_no_temporary_file() {
    let message = "x".repeat(200);
    let folder = Folder::with(&[("t", &lines([call("a", 0, 1, Some(&message))]).repeat(200_000))]);
    fs::create_dir(folder.path("out")).unwrap();
    let written = || -> Vec<_> {
        fs::read_dir(folder.path("out")).unwrap().map(|entry| entry.unwrap().file_name()).collect()
    };
    let mut child = folder.command("snapshot t -o out/s").spawn().unwrap();
    while written().is_empty() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    let _ = rustix::process::kill_process(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::INT,
    );
    let status = child.wait().unwrap();
    // On a fast machine it may have finished first.
    assert!(status.signal() == Some(2) || status.success(), "{status}");
    assert!(written().iter().all(|name| name == "s"), "{:?}", written());
}
