//! Commands that run in the background. Such a call returns at once, and its end comes later: in a
//! notification, or in the result of a call that polls it.

use foldhash::HashMap;

use crate::formats::ledger::facts::Failed;
use crate::formats::ledger::id::Id;
use crate::formats::ledger::{CallIndex, Log, StoredFailure};

/// What a notification, or a poll's result, says of a task.
pub struct News {
    pub at_ms: Option<u64>,
    pub is_of_shell: bool,
    pub has_ended: bool,
    pub failure: Option<Failed>,
}

impl News {
    /// Reads a notification or a poll's result. Both are text with tags, and end with what they
    /// quote of the task's own output.
    pub fn read(text: &str, at_ms: Option<u64>) -> Self {
        let around_output = |(at, _): (usize, &str)| {
            let tags = ["<output>", "<stdout>", "<stderr>", "<result>"];
            tags.iter().find_map(|tag| Some((&text[..at], text[at..].strip_prefix(tag)?)))
        };
        let (head, output) = text.match_indices('<').find_map(around_output).unwrap_or((text, ""));
        Self::new(|tag| tagged(head, tag), output, at_ms)
    }

    /// `field` looks up what is said of the task.
    pub fn new<'a>(
        field: impl Fn(&str) -> Option<&'a str>,
        output: &str,
        at_ms: Option<u64>,
    ) -> Self {
        let (status, summary) = (field("status").unwrap_or_default(), field("summary"));
        let in_summary =
            || summary?.rsplit_once("exit code ")?.1.trim_end_matches(')').parse().ok();
        let failure = (status == "failed").then(|| {
            match field("exit_code").and_then(|code| code.parse().ok()).or_else(in_summary) {
                Some(code) => Failed::with_exit_code(
                    code,
                    output.rsplit_once("</").map_or(output, |(output, _)| output).trim(),
                ),
                None => Failed::new(summary),
            }
        });
        Self {
            at_ms,
            is_of_shell: field("task_type") == Some("local_bash"),
            has_ended: matches!(status, "completed" | "failed" | "killed" | "stopped"),
            failure,
        }
    }
}

/// Reads each notification in a message, with its task.
pub fn notifications(text: &str, at_ms: Option<u64>) -> impl Iterator<Item = (Id, News)> {
    let notes = text.split("<task-notification>").skip(1);
    notes.filter_map(move |note| Some((Id::of(tagged(note, "task-id")?), News::read(note, at_ms))))
}

/// The task that a result announces. A subagent's transcript says it nowhere else.
pub fn announced_task(result: &[u8]) -> Option<Id> {
    let rest = result.strip_prefix(b"Command running in background with ID: ")?;
    Some(Id::of(rest.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').next()?))
}

fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim())
}

#[derive(Default)]
pub struct Tasks(HashMap<Id, Task>);

/// A task's beginning, its end and its failure can be logged in any order.
#[derive(Default)]
struct Task {
    /// The call that began the task, and whether the task is a command rather than a subagent.
    origin: Option<(CallIndex, bool)>,
    /// When the task ended or, until it has, when it was last seen running.
    until_ms: Option<u64>,
    has_ended: bool,
    failure: Option<StoredFailure>,
}

impl Tasks {
    pub fn begin(&mut self, task: Id, call: CallIndex, is_command: bool, log: &mut Log) {
        let known = self.0.entry(task).or_default();
        // Older versions number the tasks of each run from 1.
        if known.origin.is_some() {
            std::mem::take(known).report_end(log);
        }
        known.origin = Some((call, is_command));
    }

    pub fn is_command(&self, task: Id) -> bool {
        self.0.get(&task).is_some_and(|task| matches!(task.origin, Some((_, true))))
    }

    pub fn record(&mut self, task: Id, news: News, log: &mut Log) {
        let task = self.0.entry(task).or_default();
        if !task.has_ended {
            (task.until_ms, task.has_ended) = (news.at_ms.max(task.until_ms), news.has_ended);
        }
        if task.failure.is_none()
            && let Some(failed) = news.failure
        {
            task.failure = Some(log.store_failure(failed));
        }
    }

    pub fn finish(self, log: &mut Log) {
        for task in self.0.into_values() {
            task.report_end(log);
        }
    }
}

impl Task {
    fn report_end(self, log: &mut Log) {
        let Some((call, is_command)) = self.origin else { return };
        // A subagent's time is in its own transcript.
        if is_command {
            log.prolong(call, self.until_ms);
        }
        if let Some(failure) = self.failure {
            log.fail(call, failure);
        }
    }
}
