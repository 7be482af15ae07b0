//! Whether a result that has no flag tells of a failure. The rules are cautious, so they give a
//! lower bound.

use memchr::memmem;

use super::Extraction;
use super::content::joined;
use crate::formats::ledger::facts::{Answer, Failed};
use crate::json::Text;
use crate::json::de::Raw;

/// Enough of a result's start for every rule but that of JSON.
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
/// An opening, and what must follow it.
const FRAMES: [(&str, &str); 3] = [
    ("The path ", " does not exist"),
    ("Parameter `", "` is required"),
    ("The command '", "' was cancelled because it took more than"),
];

/// The answer of a result, by its `flag` or else by its texts.
pub fn answer<'t, Fact>(
    texts: impl Iterator<Item = Text<'t>> + Clone,
    flag: Option<bool>,
    out: &Extraction<'_, Fact>,
) -> Answer {
    let ends = || texts.clone().next().zip(texts.clone().last());
    let verdict = flag.map_or_else(
        || ends().and_then(|(first, last)| judge(first, last)),
        |flag| flag.then_some(None),
    );
    let failure = verdict.map(|code| {
        let text = joined(texts.clone());
        let text = text.as_deref().map(without_label);
        match code {
            Some(code) => Failed::with_exit_code(code, &printed(text.unwrap_or_default())),
            None => Failed::new(text.map(|text| {
                text.trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>")
            })),
        }
    });
    Answer { failure, is_guess: flag.is_none(), ..out.answer(texts) }
}

/// None for a success. A failure may have an exit code.
fn judge(first: Text<'_>, last: Text<'_>) -> Option<Option<i64>> {
    let head = first.head(HEAD_BYTES).decode();
    let head = without_label(&head);
    let (whole, end) = (|| first.decode(), trim_end(last.spelling()));
    let stated = match head.starts_with("<exception>") {
        true => whole()
            .split_once("</exception>")
            .and_then(|(_, rest)| opening_code(rest.trim_start()))
            .map(|it| it.0),
        false => opening_code(head).map(|it| it.0),
    };
    if let Some(code) = stated.or_else(|| closing_code(end)) {
        return (code != 0).then_some(Some(code));
    }
    let mentions = |word: &str| memmem::find(first.spelling(), word.as_bytes()).is_some();
    if head.starts_with('{') && (mentions(r#"error\""#) || mentions(r#"code\""#)) {
        let whole = whole();
        let json = Raw(without_label(&whole).as_bytes());
        let code = |key| str::from_utf8(json.at(key).0).ok()?.parse::<i64>().ok();
        if let Some(code) =
            ["returncode", "exit_code", "metadata.exit_code"].into_iter().find_map(code)
        {
            return (code != 0).then_some(Some(code));
        } else if json.at("status").text() == "error" || is_something(json.at("error")) {
            return Some(None);
        }
    }
    let has_failed = head.get(..6).is_some_and(|word| word.eq_ignore_ascii_case("error:"))
        || OPENINGS.iter().any(|opening| head.starts_with(opening))
        || FRAMES.iter().any(|(opening, rest)| head.starts_with(opening) && whole().contains(rest))
        || end.ends_with(b"[error] tool reported failure");
    has_failed.then_some(None)
}

/// Whether a value is neither absent, false nor empty.
pub fn is_something(value: Raw<'_>) -> bool {
    !matches!(value.0, b"" | b"null" | b"false" | b"0" | b"\"\"" | b"{}" | b"[]")
}

fn without_label(text: &str) -> &str {
    let text = text.trim_start();
    text.strip_prefix("OBSERVATION:")
        .or(text.strip_prefix("Observation:"))
        .unwrap_or(text)
        .trim_start()
}

/// With what follows it.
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

/// -1 is for a command that is still running.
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
