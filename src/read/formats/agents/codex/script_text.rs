//! Reads from a code-mode script, which is JavaScript, what it calls.

/// The tools that a script calls as `tools.NAME(` or `tools["NAME"](`, each with the text after its
/// opening parenthesis. What stands in a string or a comment is no call.
fn calls(script: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while let Some(rest) = script.get(at..).filter(|rest| !rest.is_empty()) {
            let len = match rest.as_bytes() {
                [b'"' | b'\'' | b'`', ..] => {
                    string(rest).map_or(rest.len(), |content| content.len() + 2)
                }
                [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                [b'/', b'*', ..] => rest.find("*/").unwrap_or(rest.len()),
                _ => name(rest).len().max(rest.ceil_char_boundary(1)),
            };
            at += len;
            if &rest[..len] == "tools"
                && let Some(call) = member_call(&rest[len..])
            {
                return Some(call);
            }
        }
        None
    })
}

fn member_call(text: &str) -> Option<(&str, &str)> {
    let (tool, rest) = match text.strip_prefix('.') {
        Some(rest) => rest.split_at(name(rest).len()),
        None => {
            let quoted = text.strip_prefix('[')?;
            let tool = string(quoted)?;
            (tool, quoted[tool.len() + 2..].strip_prefix(']')?)
        }
    };
    if tool.is_empty() {
        return None;
    }
    Some((tool, rest.trim_start().strip_prefix('(')?))
}

/// The one tool that a script calls, with the arguments of its first call onwards.
pub fn only_tool(script: &str) -> Option<(&str, &str)> {
    let mut calls = calls(script);
    let first = calls.next()?;
    calls.all(|(tool, _)| tool == first.0).then_some(first)
}

/// The first command that a script runs.
pub fn command(script: &str) -> Option<String> {
    let (_, arguments) =
        calls(script).find(|(tool, _)| *tool == "exec_command" || tool.contains("shell"))?;
    let value = property(arguments, "cmd").or_else(|| property(arguments, "command"))?;
    Some(string(value)?.replace("\\n", "\n").replace("\\\\", "\\"))
}

pub fn session_id(arguments: &str) -> Option<u64> {
    name(property(arguments, "session_id")?).parse().ok()
}

/// Finds the first property with this key, and returns the text from its value onwards.
fn property<'a>(arguments: &'a str, key: &str) -> Option<&'a str> {
    let value = |(at, _): (usize, &str)| {
        let after = arguments[at + key.len()..].trim_start_matches(['"', '\'']);
        Some(after.trim_start().strip_prefix(':')?.trim_start())
    };
    arguments.match_indices(key).find_map(value)
}

fn name(text: &str) -> &str {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
    &text[..text.bytes().take_while(is_part).count()]
}

/// The spelling of the string that `text` starts with, between its quotes.
fn string(text: &str) -> Option<&str> {
    let content = text.strip_prefix(['"', '\'', '`'])?;
    let mut is_escaped = false;
    let len = content.bytes().position(|byte| {
        let ends = byte == text.as_bytes()[0] && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    })?;
    Some(&content[..len])
}
