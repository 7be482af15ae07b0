//! Calls and results between tags, as the chat templates of Hermes and Qwen write them.

use super::written;
use crate::read::formats::evals::steps::RunStep;
use crate::read::formats::extract::content::joined;
use crate::read::formats::extract::{Extraction, text_failure};
use crate::read::formats::pairing::facts::{Answer, NewCall};
use crate::scan::json::{Needle, Raw, Text, write_string};

/// Reads each `<tool_call>` that follows the model's thoughts.
pub fn calls<'t>(
    texts: impl Iterator<Item = Text<'t>> + Clone,
    out: &Extraction<'_, RunStep>,
) -> Vec<NewCall> {
    static TAG: Needle = Needle::new("<tool_call>");
    if !texts.clone().any(|text| TAG.is_in(text.spelling())) {
        return Vec::new();
    }
    let text = joined(texts).unwrap_or_default();
    let thoughts_end =
        text.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    let mut calls = Vec::new();
    for body in bodies(thoughts_end.map_or(&text, |(_, rest)| rest), "<tool_call>", "</tool_call>")
    {
        if body.starts_with(['{', '[']) {
            calls.extend(written::calls_in_json(Raw(body.as_bytes()), out));
        } else if let Some(function) = body.strip_prefix("<function=") {
            calls.extend(written::function(function, out));
        } else if let Some((name, _)) = body.split_once("<arg_key>") {
            calls.push(out.written_call(name.trim(), body, ""));
        }
    }
    calls
}

/// Reads each `<tool_response>` of a message that opens with one.
pub fn answers(text: Text<'_>, out: &Extraction<'_, RunStep>) -> Vec<Answer> {
    const OPENING: &str = "<tool_response>";
    let mut start = text.spelling();
    while let [b'\\', b'n', rest @ ..] | [b' ', rest @ ..] = start {
        start = rest;
    }
    if !start.starts_with(OPENING.as_bytes()) {
        return Vec::new();
    }
    let answer = |body: &str| {
        // The result may be wrapped in an object that names the tool.
        let json = Raw(body.as_bytes());
        let content = Some(json.at("content"))
            .filter(|it| it.is_given() && json.at("name").is_given())
            .unwrap_or(json);
        let mut string = Vec::new();
        if content.0.len() < body.len() && content.0.starts_with(b"\"") {
            string.extend(content.0);
        } else {
            write_string(&mut string, content.0);
        }
        text_failure::answer([Raw(&string).text()].into_iter(), None, out)
    };
    bodies(&text.decode(), OPENING, "</tool_response>").map(answer).collect()
}

/// What stands after each opening tag, up to its closing one or else the end.
fn bodies<'t>(
    mut text: &'t str,
    opening: &'t str,
    closing: &'t str,
) -> impl Iterator<Item = &'t str> {
    std::iter::from_fn(move || {
        let rest = text.split_once(opening)?.1;
        let body;
        (body, text) = rest.split_once(closing).unwrap_or((rest, ""));
        // Prose may mention the tag before the real one.
        let is_prose = !body.trim_start().starts_with(['{', '[', '<']);
        Some(body.rsplit_once(opening).filter(|_| is_prose).map_or(body, |(_, last)| last).trim())
    })
}
