//! The verbs that tell a log what the [ledger](crate::read::ledger::Seam) needs in order to join it with the other
//! files of its session.

use super::facts::SharedScope;
use super::id::Id;
use super::index::CallIndex;
use super::log::Log;
use super::messages::StoredFailure;
use crate::read::ledger::rows::{Head, Reply, ReplyKind, Tie};
use crate::read::ledger::{Replay, name_hash};
use crate::table::Service;

impl Log {
    /// Notes a header, whose parts go to all calls and turns to come that lack them.
    pub fn note_header(&mut self, parts: SharedScope) {
        (self.ends.has_header, self.ends.last, self.ends.service) = (true, None, None);
        self.begin_group();
        self.scope_group(parts);
    }

    /// Likewise for a log that names its session only at its end, for the calls and turns so far.
    pub fn note_footer(&mut self, parts: SharedScope) {
        self.ends.has_header = true;
        self.scope_group(parts);
    }

    /// Notes what came before a record, which is [`Id::NONE`] if nothing did. Only the first counts.
    pub fn note_previous(&mut self, record: Id) {
        self.ends.previous.get_or_insert(record);
    }

    /// Notes the name that a further record would give as that of the one before it.
    pub fn note_last(&mut self, record: Id) {
        self.ends.last = Some(record);
    }

    /// Notes that the turns to come ask for this service.
    pub fn note_service(&mut self, service: Service) {
        self.ends.service_byte.get_or_insert(self.place.byte);
        self.ends.service = Some(service);
    }

    pub fn note_replay(&mut self, replay: Option<Replay>) {
        self.ends.replay = replay;
    }

    pub fn tie(&mut self, call: CallIndex, tie: Tie, to: Id) {
        self.ties.insert(call, (tie, to));
    }

    pub fn is_tied(&self, call: CallIndex) -> bool {
        self.ties.contains_key(&call)
    }

    pub fn untie(&mut self, call: CallIndex) {
        self.ties.remove(&call);
    }

    /// Notes that a call is a script whose calls will not name it.
    pub fn mark_script(&mut self, call: CallIndex) {
        self.scripts.insert(call);
    }

    /// Notes that the result of a call which the log lacks has left a task running.
    pub fn note_task_of_unknown(&mut self, call: Id, task: Id) {
        self.early_tasks.insert(call, task);
    }

    /// Notes how a call or a task of `run` has ended, which another log has begun.
    pub fn reply_elsewhere(
        &mut self,
        run: u64,
        of: Id,
        reply: Reply,
        failure: Option<StoredFailure>,
    ) {
        let reply = Reply {
            head: Head { key: of.short(), ..reply.head },
            has_failed: failure.is_some(),
            error: failure.map(|failure| failure.message).unwrap_or_default(),
            stopped_by: failure.and_then(|failure| failure.stopped_by),
            ..reply
        };
        debug_assert!(reply.kind != ReplyKind::Result, "a result may yet find its call here");
        self.other_replies.push((run, reply));
    }

    /// Returns the run that the log ends in, or 0 if that has no name.
    pub(super) fn last_run(&self) -> u64 {
        match self.session_of_group() {
            _ if !self.has_runs_in_scopes() => self.visited_run(),
            "" => 0,
            session => name_hash(session),
        }
    }
}
