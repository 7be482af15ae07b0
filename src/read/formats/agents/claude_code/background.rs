//! What Claude Code says of its background tasks, which is text with tags.

use crate::read::formats::agents::tasks::News;
use crate::read::formats::pairing::facts::Failed;
use crate::read::formats::pairing::id::Id;

/// Reads a notification or a poll's result. Both are text with tags, and end with what they
/// quote of the task's own output.
pub fn news_in(text: &str, at_ms: Option<u64>) -> News {
    let around_output = |(at, _): (usize, &str)| {
        let tags = ["<output>", "<stdout>", "<stderr>", "<result>"];
        tags.iter().find_map(|tag| Some((&text[..at], text[at..].strip_prefix(tag)?)))
    };
    let (head, output) = text.match_indices('<').find_map(around_output).unwrap_or((text, ""));
    news(|tag| tagged(head, tag), output, at_ms)
}

/// `field` looks up what is said of the task.
pub fn news<'a>(field: impl Fn(&str) -> Option<&'a str>, output: &str, at_ms: Option<u64>) -> News {
    let (status, summary) = (field("status").unwrap_or_default(), field("summary"));
    let in_summary = || summary?.rsplit_once("exit code ")?.1.trim_end_matches(')').parse().ok();
    let failure = (status == "failed").then(|| {
        match field("exit_code").and_then(|code| code.parse().ok()).or_else(in_summary) {
            Some(code) => Failed::with_exit_code(
                code,
                output.rsplit_once("</").map_or(output, |(output, _)| output).trim(),
            ),
            None => Failed::new(summary),
        }
    });
    News {
        at_ms,
        is_of_shell: field("task_type") == Some("local_bash"),
        has_ended: matches!(status, "completed" | "failed" | "killed" | "stopped"),
        failure,
    }
}

/// Reads each notification in a message, with its task.
pub fn notifications(text: &str, at_ms: Option<u64>) -> impl Iterator<Item = (Id, News)> {
    let notes = text.split("<task-notification>").skip(1);
    notes.filter_map(move |note| Some((Id::of(tagged(note, "task-id")?), news_in(note, at_ms))))
}

/// The task that a result announces. A subagent's transcript says it nowhere else.
pub fn announced_task(result: &[u8]) -> Option<Id> {
    let rest = result.strip_prefix(b"Command running in background with ID: ")?;
    Some(Id::of(rest.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').next()?))
}

fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim())
}
