//! The examples in the README, the docs and `--help` really run.
//!
//! In a `sh` block, each line that runs agenttrace must succeed. In a `console` block, each `$` line
//! must print the lines below it, among which `…` stands for any lines.
#![cfg(unix)]

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::encodings::{gzip, zstd};
use crate::support::{Folder, Ran, in_project, run};

/// A folder, and a home, that has the files which the examples name.
fn workplace() -> Folder {
    let folder = Folder::new();
    let example = |name: &str| fs::read(in_project(name)).unwrap();
    let (trace, session) = (example("examples/trace.json"), example("examples/session.jsonl"));
    for name in ["trace.json", "examples/trace.json", "huge.json"] {
        folder.write(name, &trace);
    }
    for name in [
        "examples/claude-code.jsonl",
        "examples/session.jsonl",
        "examples/spans.jsonl",
        "examples/runs.jsonl",
    ] {
        folder.write(name, example(name));
    }
    for name in [".claude/projects/a.jsonl", ".codex/sessions/a.jsonl"] {
        folder.write(name, crate::support::lines(crate::logs::claude_code::sample()));
    }
    folder.write("monday.jsonl.gz", gzip(&session));
    folder.write("tuesday.jsonl.zst", zstd(&session));
    for name in ["base", "monday", "tuesday"] {
        folder.run(&format!("snapshot trace.json -o {name}.snap")).ok();
    }
    folder
}

fn shell(folder: &Folder, line: &str) -> Ran {
    let binaries = Path::new(env!("CARGO_BIN_EXE_agenttrace")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let line = line.replace("cargo run --release --", "agenttrace");
    let mut command = Command::new("sh");
    command.args(["-c", &format!("exec 2>&1; {line}")]).current_dir(folder.path(""));
    run(
        command.env_clear().env("PATH", path).env("HOME", folder.path("")).env("COLUMNS", "100"),
        b"",
    )
}

fn assert_succeeds(folder: &Folder, lines: &str) -> usize {
    let ours = |line: &&str| {
        ["agenttrace ", "cat ", "cargo run --release"].iter().any(|start| line.starts_with(start))
    };
    let lines: Vec<_> = lines.lines().map(str::trim).filter(ours).collect();
    for line in &lines {
        let ran = shell(folder, line);
        assert_eq!(ran.status, 0, "{line}\n{}", ran.stdout);
    }
    lines.len()
}

fn assert_prints(folder: &Folder, line: &str, expected: &str) {
    let pattern = expected.lines().map(|line| match line {
        "…" => ".*".to_owned(),
        _ => regex::escape(line) + "\n",
    });
    let printed = shell(folder, line).stdout;
    assert!(
        regex::Regex::new(&format!("(?s)^{}$", pattern.collect::<String>()))
            .unwrap()
            .is_match(&printed),
        "{line}\n{printed}"
    );
}

#[test]
fn the_pages_show_what_happens() {
    let pages = fs::read_dir(in_project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        pages.filter(|path| path.extension().unwrap() == "md").chain([in_project("README.md")]);
    let mut examples = 0;
    for page in pages {
        let (folder, text) = (workplace(), fs::read_to_string(&page).unwrap());
        for block in text.split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("sh", lines) => examples += assert_succeeds(&folder, lines),
                ("json", json) => drop(serde_json::from_str::<serde_json::Value>(json).unwrap()),
                ("console", session) => {
                    for exchange in format!("\n{session}").split("\n$ ").skip(1) {
                        let (line, expected) = exchange.split_once('\n').unwrap_or((exchange, ""));
                        assert_prints(&folder, line, expected);
                        examples += 1;
                    }
                }
                _ => {}
            }
        }
        for link in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(
                page.with_file_name(link).exists() || link.is_empty(),
                "{page:?} links to {link}"
            );
        }
    }
    assert!(examples > 20);
}

#[test]
fn each_command_has_examples_that_work() {
    let folder = workplace();
    for command in [
        "",
        "summarize",
        "report",
        "compare",
        "calls",
        "events",
        "archive",
        "snapshot",
        "mcp",
        "completions",
    ] {
        let help = folder.run(&format!("{command} --help")).ok();
        assert!(
            assert_succeeds(&folder, help.split_once("Examples:").unwrap().1) >= 2,
            "{command}"
        );
    }
}
