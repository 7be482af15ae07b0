//! A terminal's screen, which is all that Terminus gets back for the commands of a step. No exit code
//! is on it, so each of its lines is looked at.

use crate::read::formats::pairing::facts::Failed;
use crate::scan::json::{Needle, Text};

const HEADINGS: [&str; 2] = ["New Terminal Output:", "Current Terminal Screen:"];
const TRACEBACK: &str = "Traceback (most recent call last)";
const ERROR_OPENINGS: [&str; 9] = [
    TRACEBACK,
    "error:",
    "Error:",
    "ERROR:",
    "error[E",
    "fatal:",
    "E: ",
    "make: ***",
    "Segmentation fault",
];
const ERROR_ENDINGS: [&str; 4] =
    [": command not found", ": No such file or directory", ": Permission denied", ": not found"];

pub fn is_screen(text: Text<'_>) -> bool {
    // Warnings about the model's last reply may come first.
    const HEAD_BYTES: usize = 2 << 10;
    static WORD: Needle = Needle::new(" Terminal ");
    let head = text.head(HEAD_BYTES);
    WORD.is_in(head.spelling()) && HEADINGS.iter().any(|heading| head.decode().contains(heading))
}

/// Gives each command the first error between its echo and the next command's.
pub fn failures(screen: &str, commands: &[impl AsRef<str>]) -> Vec<Option<Failed>> {
    let lines: Vec<&str> = screen.lines().map(str::trim_end).collect();
    // A whole screen may still show older commands, so the search for echoes goes backwards.
    let mut end = lines.len();
    let mut failures: Vec<_> = commands.iter().map(|_| None).collect();
    for (number, command) in commands.iter().enumerate().rev() {
        let typed = command.as_ref().lines().next().unwrap_or_default().trim();
        let is_echo = |line: &&str| {
            line.strip_suffix(typed)
                .is_some_and(|prompt| prompt.ends_with("# ") || prompt.ends_with("$ "))
        };
        let echo = lines[..end].iter().rposition(is_echo);
        let is_all_new = number == 0 && screen.contains(HEADINGS[0]);
        if let Some(start) = if is_all_new { Some(0) } else { echo } {
            failures[number] = first_error(&lines[start..end]);
            end = start;
        }
    }
    failures
}

fn first_error(lines: &[&str]) -> Option<Failed> {
    let is_error = |line: &&str| {
        ERROR_OPENINGS.iter().any(|opening| line.starts_with(opening))
            || ERROR_ENDINGS.iter().any(|ending| line.ends_with(ending))
    };
    let rest = &lines[lines.iter().position(is_error)?..];
    // A traceback names its error on the first line after it that is not indented.
    let frames = rest[1..].iter().take_while(|line| line.starts_with(' ')).count();
    let len = if rest[0].starts_with(TRACEBACK) { rest.len().min(frames + 2) } else { 1 };
    Some(Failed::new(Some(&rest[..len].join("\n"))))
}
