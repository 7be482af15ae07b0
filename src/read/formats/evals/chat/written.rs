//! Calls that a model wrote as text.

use crate::read::formats::evals::steps::{Proof, RunStep};
use crate::read::formats::evals::swe_agent;
use crate::read::formats::extract::Extraction;
use crate::read::formats::extract::content::joined;
use crate::read::formats::pairing::facts::NewCall;
use crate::read::formats::pairing::id::Id;
use crate::scan::json::{Needle, Raw, Text};

const OBSERVATION_OPENINGS: [&str; 5] = [
    "<returncode>",
    "OBSERVATION:",
    "Observation:",
    "Your command ran successfully",
    "The last command <command>",
];

/// Where a message stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Run,
    /// The file is only a list of messages, which mini-swe-agent writes too.
    BareList,
    Mini,
}

/// Whether a user's message is what a harness answers a command with.
pub fn is_observation(text: Text<'_>) -> bool {
    let head = text.head(64).decode();
    OBSERVATION_OPENINGS.iter().any(|opening| head.trim_start().starts_with(opening))
        || text.spelling().ends_with(br"\nbash-$")
}

/// Reads each `<function=NAME>` as a call or, if there is none, a fenced block.
/// mini-swe-agent runs a turn's only shell block.
pub fn calls<'t>(
    texts: impl Iterator<Item = Text<'t>> + Clone,
    origin: Origin,
    out: &Extraction<'_, RunStep>,
) -> Option<RunStep> {
    static MARKS: [Needle; 2] = [Needle::new("```"), Needle::new("function=")];
    if !texts.clone().any(|text| MARKS.iter().any(|mark| mark.is_in(text.spelling()))) {
        return None;
    }
    let text = joined(texts)?;
    let is_at_line_start = |&(at, _): &(usize, &str)| at == 0 || text[..at].ends_with('\n');
    let tags = text.match_indices("<function=").filter(is_at_line_start);
    let calls: Vec<_> =
        tags.filter_map(|(at, tag)| function(&text[at + tag.len()..], out)).collect();
    if !calls.is_empty() && origin != Origin::Mini {
        return Some(RunStep::Written(calls, Proof::None));
    }
    let blocks: Vec<_> = fenced_blocks(&text).collect();
    let of_shell: Vec<_> = blocks
        .iter()
        .filter(|(language, _)| matches!(*language, "bash" | "mswea_bash_command"))
        .collect();
    let (&(language, script), proof) = match (origin, &of_shell[..]) {
        (Origin::Mini, &[only]) => (only, Proof::None),
        (Origin::Mini, _) => return None,
        (Origin::BareList, &[only]) => (only, Proof::AnyObservation),
        _ => (blocks.last()?, Proof::Observation),
    };
    let tool = if language.is_empty() { swe_agent::tool_of(script) } else { "bash" };
    Some(RunStep::Written(vec![out.written_call(tool, script, script)], proof))
}

/// Reads a call that is written as JSON, or a list of such calls. What has no name in it gives a call
/// without one, so that it is counted.
pub fn calls_in_json(json: Raw<'_>, out: &Extraction<'_, RunStep>) -> Vec<NewCall> {
    let json = Raw(json.0.trim_ascii());
    let items = if json.0.starts_with(b"[") { json.read() } else { None };
    let call = |item: Raw<'_>| {
        let function =
            Some(item.at("function")).filter(|it| it.0.starts_with(b"{")).unwrap_or(item);
        let arguments = function.at("arguments").or(function.at("parameters"));
        match function.at("name").scalar() {
            Some(name) => out.call(Id::NONE, &name, arguments, None),
            None => {
                let text = String::from_utf8_lossy(item.0);
                out.written_call(name_in_python(&text).unwrap_or_default(), &text, "")
            }
        }
    };
    items.unwrap_or_else(|| vec![json]).into_iter().map(call).collect()
}

/// Some sets print a call as Python prints a dictionary, with its name first or last.
fn name_in_python(text: &str) -> Option<&str> {
    let rest =
        text.strip_prefix("{'name': '").or_else(|| Some(text.rsplit_once("'name': '")?.1))?;
    Some(rest.split_once('\'')?.0)
}

/// Reads a call from a text that begins just after `<function=`.
pub fn function(text: &str, out: &Extraction<'_, RunStep>) -> Option<NewCall> {
    let (name, body) = text.split_once('>').filter(|(name, _)| !name.contains('\n'))?;
    let end = ["</function>", "\n<function="]
        .iter()
        .fold(body.len(), |end, mark| body[..end].find(mark).unwrap_or(end));
    let body = &body[..end];
    let parameter = |name| {
        Some(
            body.split_once(&format!("<parameter={name}>"))?.1.split("</parameter>").next()?.trim(),
        )
    };
    Some(out.written_call(
        name,
        body,
        parameter("path").or_else(|| parameter("command")).unwrap_or_default(),
    ))
}

/// Yields the language and the content of each fenced block.
fn fenced_blocks(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (language, rest) = text.split_once("```")?.1.split_once('\n')?;
        let block;
        (block, text) =
            rest.strip_prefix("```").map(|rest| ("", rest)).or_else(|| rest.split_once("\n```"))?;
        Some((language.trim(), block.trim()))
    })
}
