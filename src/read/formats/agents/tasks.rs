//! Commands that run in the background. Such a call returns at once, and its end comes later: in a
//! notification, or in the result of a call that polls it.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::read::formats::pairing::facts::Failed;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{CallIndex, Log, StoredFailure};
use crate::read::ledger::rows::{Reply, ReplyKind, Tie};

/// What a notification, or a poll's result, says of a task.
pub struct News {
    pub at_ms: Option<u64>,
    pub is_of_shell: bool,
    pub has_ended: bool,
    pub failure: Option<Failed>,
}

#[derive(Default)]
pub struct Tasks(IndexMap<Id, Task, RandomState>);

/// A task's beginning, its end and its failure can be logged in any order.
#[derive(Default)]
struct Task {
    /// The call that began the task, and whether the task is a command rather than a subagent.
    origin: Option<(CallIndex, bool)>,
    /// The run in which the task was heard of, should another log have begun it.
    run: u64,
    /// When the task ended or, until it has, when it was last seen running.
    until_ms: Option<u64>,
    has_ended: bool,
    failure: Option<StoredFailure>,
    has_bare_failure: bool,
}

impl Tasks {
    pub fn begin(&mut self, task: Id, call: CallIndex, is_command: bool, log: &mut Log) {
        let known = self.0.entry(task).or_default();
        // Older versions number the tasks of each run from 1.
        if known.origin.is_some() {
            std::mem::take(known).report_end(task, log);
        }
        known.origin = Some((call, is_command));
    }

    pub fn is_command(&self, task: Id) -> bool {
        self.0.get(&task).is_some_and(|task| matches!(task.origin, Some((_, true))))
    }

    pub fn has(&self, task: Id) -> bool {
        self.0.get(&task).is_some_and(|task| task.origin.is_some())
    }

    pub fn record(&mut self, run: u64, task: Id, news: News, log: &mut Log) {
        let task = self.0.entry(task).or_insert_with(|| Task { run, ..Task::default() });
        if !task.has_ended {
            (task.until_ms, task.has_ended) = (news.at_ms.max(task.until_ms), news.has_ended);
        }
        // A notification may have only the exit code, and a poll after it the output too.
        if let Some(failed) = news.failure
            && (task.failure.is_none() || task.has_bare_failure)
        {
            task.has_bare_failure =
                failed.text().starts_with("Exit code ") && !failed.text().contains('\n');
            task.failure = Some(log.store_failure(failed));
        }
    }

    pub fn finish(self, log: &mut Log) {
        for (id, task) in self.0 {
            task.report_end(id, log);
        }
    }
}

impl Task {
    fn report_end(self, id: Id, log: &mut Log) {
        let Some((call, is_command)) = self.origin else {
            let news = Reply::new(ReplyKind::News, self.until_ms);
            return log.reply_elsewhere(self.run, id, news, self.failure);
        };
        log.tie(call, if self.has_ended { Tie::BeganAndEnded } else { Tie::Begins }, id);
        // A subagent's time is in its own transcript.
        if is_command {
            log.prolong(call, self.until_ms);
        }
        if let Some(failure) = self.failure {
            log.fail(call, failure);
        }
    }
}
