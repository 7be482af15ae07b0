//! Whether a result that has no flag tells of a failure. The rules are cautious, so they give a
//! lower bound.

use super::Extraction;
use super::content::joined;
use crate::read::formats::pairing::facts::{Answer, Failed};
use crate::scan::json::{Needle, Raw, Text};

/// This much of a result's start is enough for every rule but the one that reads JSON.
const HEAD_BYTES: usize = 384;
const OPENINGS: [&str; 9] = [
    "<tool_use_error>",
    "Traceback (most recent call last)",
    "No replacement was performed",
    "Your edit was not applied",
    "Your proposed edit has introduced new syntax error",
    "Your bash command contained syntax errors",
    "File already exists at:",
    "Invalid `",
    "The last command <command>",
];
/// Each of these openings tells of a failure only if the words paired with it follow.
const FRAMES: [(&str, &str); 3] = [
    ("The path ", " does not exist"),
    ("Parameter `", "` is required"),
    ("The command '", "' was cancelled because it took more than"),
];

/// How a call ended, going by its result.
#[derive(Clone, Copy)]
pub enum Verdict {
    Succeeded,
    Failed,
    FailedWithCode(i64),
}

impl Verdict {
    fn of_exit_code(code: i64) -> Self {
        if code == 0 { Self::Succeeded } else { Self::FailedWithCode(code) }
    }
}

/// Makes the answer of a result. `flag` says whether the call failed, and without it the texts
/// decide.
pub fn answer<'t, Fact>(
    texts: impl Iterator<Item = Text<'t>> + Clone,
    flag: Option<bool>,
    out: &Extraction<'_, Fact>,
) -> Answer {
    let verdict = match flag {
        Some(true) => Verdict::Failed,
        Some(false) => Verdict::Succeeded,
        None => match texts.clone().next().zip(texts.clone().last()) {
            Some((first, last)) => judge(first, last),
            None => Verdict::Succeeded,
        },
    };
    let failure = match verdict {
        Verdict::Succeeded => None,
        Verdict::Failed => Some(Failed::new(joined(texts.clone()).as_deref().map(|text| {
            without_label(text)
                .trim_start_matches("<tool_use_error>")
                .trim_end_matches("</tool_use_error>")
        }))),
        Verdict::FailedWithCode(code) => {
            let text = joined(texts.clone()).unwrap_or_default();
            Some(Failed::with_exit_code(code, &printed(without_label(&text))))
        }
    };
    Answer { failure, is_guess: flag.is_none(), ..out.answer(texts) }
}

/// Judges a result by the first and the last of its texts.
fn judge(first: Text<'_>, last: Text<'_>) -> Verdict {
    // JSON is full of escapes, and no rule asks more of its start than the first byte.
    let is_json = matches!(first.spelling(), [b'{' | b'[', ..]);
    let head = first.head(if is_json { 1 } else { HEAD_BYTES }).decode();
    let head = without_label(&head);
    let (whole, end) = (|| first.decode(), trim_end(last.spelling()));
    let stated = if head.starts_with("<exception>") {
        whole()
            .split_once("</exception>")
            .and_then(|(_, rest)| opening_code(rest.trim_start()))
            .map(|(code, _)| code)
    } else {
        opening_code(head).map(|(code, _)| code)
    };
    if let Some(code) = stated.or_else(|| closing_code(end)) {
        return Verdict::of_exit_code(code);
    }
    static KEY_ENDS: [Needle; 2] = [Needle::new(r#"error\""#), Needle::new(r#"code\""#)];
    if head.starts_with('{') && KEY_ENDS.iter().any(|end| end.is_in(first.spelling())) {
        let whole = whole();
        let json = Raw(without_label(&whole).as_bytes());
        // A code in a string may be anything, such as a country's.
        let code = |key| Some(json.at(key)).filter(|code| !code.0.starts_with(b"\""))?.signed();
        if let Some(code) =
            ["returncode", "exit_code", "metadata.exit_code"].into_iter().find_map(code)
        {
            return Verdict::of_exit_code(code);
        } else if json.at("status").text() == "error" || is_something(json.at("error")) {
            return Verdict::Failed;
        }
    }
    let has_failed = head.get(..6).is_some_and(|word| word.eq_ignore_ascii_case("error:"))
        || OPENINGS.iter().any(|opening| head.starts_with(opening))
        || FRAMES.iter().any(|(opening, rest)| head.starts_with(opening) && whole().contains(rest))
        || end.ends_with(b"[error] tool reported failure");
    if has_failed { Verdict::Failed } else { Verdict::Succeeded }
}

/// Whether a value is neither absent, false nor empty.
pub fn is_something(value: Raw<'_>) -> bool {
    !matches!(value.0, b"" | b"null" | b"false" | b"0" | b"0.0" | b"\"\"" | b"{}" | b"[]")
}

fn without_label(text: &str) -> &str {
    let text = text.trim_start();
    text.strip_prefix("OBSERVATION:")
        .or(text.strip_prefix("Observation:"))
        .unwrap_or(text)
        .trim_start()
}

/// Returns the exit code that a result opens with, and the text that follows the code.
fn opening_code(mut text: &str) -> Option<(i64, &str)> {
    while text.starts_with("Chunk ID:") || text.starts_with("Wall time:") {
        text = text.split_once('\n')?.1;
    }
    let labels = ["<returncode>", "Process exited with code ", "Exit code: ", "Exit code "];
    let rest = labels.iter().find_map(|label| text.strip_prefix(label))?;
    let (code, rest) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '-').unwrap_or(rest.len()));
    Some((code.parse().ok()?, rest.strip_prefix("</returncode>").unwrap_or(rest)))
}

/// Returns the exit code that a result closes with. -1 is none: it means that the command still
/// runs.
fn closing_code(spelling: &[u8]) -> Option<i64> {
    let note = spelling.strip_suffix(b"]")?;
    let note = str::from_utf8(&note[memchr::memrchr(b'[', note)?..]).ok()?;
    let labels = ["[Command finished with exit code ", "[The command completed with exit code "];
    let code = labels.iter().find_map(|label| note.strip_prefix(label))?;
    code.trim_end_matches('.').parse().ok().filter(|&code| code != -1)
}

fn trim_end(mut spelling: &[u8]) -> &[u8] {
    while let [rest @ .., b'\\', b'n' | b'r'] | [rest @ .., b' '] = spelling {
        spelling = rest;
    }
    spelling
}

/// What a command printed, without what the harness put round it.
fn printed(text: &str) -> String {
    let rest = opening_code(text).map_or(text, |(_, rest)| rest).trim();
    let in_json = Raw(rest.as_bytes()).at("output").scalar();
    let rest = in_json.as_deref().unwrap_or(rest);
    rest.trim_start_matches("<output>").trim_end_matches("</output>").trim().to_owned()
}
