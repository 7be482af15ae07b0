//! The one argument that says what a call did: its command, path, pattern or URL. Agents name
//! these alike, so one list serves all formats.

use std::borrow::Cow;

use crate::scan::json::{Raw, Text, TextOr};
use crate::table::secrets::masked;

/// Far more of an argument is kept than is shown, so that a secret which begins in the shown part
/// is still whole when it is looked for.
const KEPT_BYTES: usize = 2 << 10;
/// The keys that may hold the argument, with the most telling first. The first three hold scripts.
const KEYS: [&str; 18] = [
    "cmd",
    "command",
    "keystrokes",
    "file_path",
    "filePath",
    "notebook_path",
    "absolute_path",
    "pattern",
    "url",
    "query",
    "path",
    "dir_path",
    "subagent_type",
    "skill",
    "code",
    "input",
    "patchText",
    "patch",
];
const PATCH_LINES: [&str; 3] = ["*** Add File: ", "*** Update File: ", "*** Delete File: "];

const PATH_KEYS: [&str; 5] = ["file_path", "filePath", "notebook_path", "absolute_path", "path"];

/// Finds the file that some arguments name. Of a patch, that is its first.
pub fn path(arguments: &str) -> Option<Box<str>> {
    let in_patch = |patch: &str| {
        let mut lines = patch.strip_prefix("*** Begin Patch")?.lines();
        lines
            .find_map(|line| PATCH_LINES.iter().find_map(|it| line.strip_prefix(it)))
            .map(Box::from)
    };
    let json = Raw(arguments.as_bytes());
    let named = PATH_KEYS.iter().find_map(|key| json.at(key).scalar()).map(Box::from);
    named
        .or_else(|| in_patch(arguments))
        .or_else(|| json.members().find_map(|(_, value)| in_patch(&value.text().decode())))
}

/// Picks the argument to show from arguments that are JSON.
pub fn of_json(arguments: Raw<'_>) -> Option<Box<str>> {
    let rank = |key: Text<'_>| KEYS.iter().position(|known| key == *known);
    let mut members: Vec<_> =
        arguments.members().filter_map(|(key, value)| Some((rank(key)?, key, value))).collect();
    members.sort_by_key(|&(rank, ..)| rank);
    let mut texts = members.iter().filter_map(|&(_, key, value)| Some((key, text_of(value)?)));
    let Some((key, text)) = texts.next() else { return of_text(&text_of(arguments)?) };
    // An editor's `command` is a word such as `view`, and its path says more.
    if key == "command"
        && let Some((_, path)) = texts.find(|(other, _)| *other == "path")
    {
        return of_plain(&format!("{text} {path}"));
    }
    of_plain(&text)
}

/// Picks the argument to show from arguments that are a string, which may hold JSON.
pub fn of_text(text: &str) -> Option<Box<str>> {
    if text.trim_start().starts_with('{') { of_json(Raw(text.as_bytes())) } else { of_plain(text) }
}

fn of_plain(text: &str) -> Option<Box<str>> {
    if text.starts_with("*** Begin Patch") {
        let paths =
            text.lines().filter_map(|line| PATCH_LINES.iter().find_map(|it| line.strip_prefix(it)));
        return kept(&paths.collect::<Vec<_>>().join(" "));
    }
    kept(text)
}

fn kept(text: &str) -> Option<Box<str>> {
    (!text.is_empty()).then(|| text[..text.floor_char_boundary(KEPT_BYTES)].into())
}

/// Reads a value that is a string, or a command given as separate words.
fn text_of(value: Raw<'_>) -> Option<Cow<'_, str>> {
    if !matches!(value.0.first(), Some(b'"' | b'[')) {
        return None;
    }
    let text = match value.read::<TextOr<'_, Text<'_>>>()? {
        TextOr::Text(text) => text.decode(),
        TextOr::List(words) => {
            of_words(&words.into_iter().map(Text::decode).collect::<Vec<_>>()).into()
        }
        TextOr::Neither => return None,
    };
    (!text.trim().is_empty()).then_some(text)
}

/// Returns the script of `bash -lc SCRIPT`, or else all the words.
pub fn of_words(words: &[Cow<'_, str>]) -> String {
    match words {
        [_, flag, script] if matches!(&**flag, "-c" | "-lc" | "-Command") => script.to_string(),
        _ => quoted_if_secret(words).unwrap_or_else(|| words.join(" ")),
    }
}

/// Without quotes, nothing would show where a secret with a space in it ends.
fn quoted_if_secret(words: &[Cow<'_, str>]) -> Option<String> {
    let needs_quotes =
        |word: &str| word.contains(|c: char| c.is_whitespace() || "\"';&|()[]".contains(c));
    let quoted = |word: &Cow<'_, str>| match needs_quotes(word) {
        true => format!("\"{}\"", word.replace('\\', r"\\").replace('"', r#"\""#)),
        false => word.to_string(),
    };
    words.iter().any(|word| needs_quotes(word)).then_some(())?;
    let command = words.iter().map(quoted).collect::<Vec<_>>().join(" ");
    matches!(masked(&command), Cow::Owned(_)).then_some(command)
}

/// Whether the arguments of a shell are keys for whatever program is running in its terminal.
pub fn is_typed(arguments: Raw<'_>) -> bool {
    arguments.members().any(|(key, Raw(value))| {
        key == "keystrokes" || key == "is_input" && matches!(value, b"true" | b"\"true\"")
    })
}

/// The script in the arguments of a shell.
pub fn script(arguments: Raw<'_>) -> Option<Cow<'_, str>> {
    arguments
        .members()
        .filter(|(key, _)| KEYS[..3].iter().any(|it| key == it))
        .find_map(|(_, value)| text_of(value))
}
