//! The verbs that tell a log what its calls waited for.

use super::index::CallIndex;
use super::log::Log;
use super::packed::{PackedCall, PackedNote};
use super::waits::{LOCAL_TOOL_MS, Wait, is_local};
use crate::read::ledger::rows::{BRIEF_MS, NoteKind};

impl Log {
    /// Whether anything looks at how a duration splits into work and waiting.
    pub fn wants_waits(&self) -> bool {
        self.wanted.hints
    }

    /// Says whether the calls that are answered from now on may have needed the user's approval.
    pub fn expect_approvals(&mut self, may_ask: bool) {
        self.may_ask_approval = may_ask;
    }

    /// Notes how long a call waited. That replaces what was noted or assumed before.
    pub fn wait(&mut self, call: CallIndex, wait: Wait) {
        if self.calls[call].spent_on.is_none() && self.wanted.hints {
            self.waits.record(call, wait);
        }
    }

    /// Notes that the user has approved a call, whose work begins only now.
    pub fn approve(&mut self, call: CallIndex, at_ms: Option<u64>) {
        if let Some(ms) = self.calls[call].ms_until(at_ms) {
            self.wait(call, Wait { ms, may_be_approval: true, is_least: false });
        }
    }

    /// Notes that other calls are charged with all the work that was done during this one.
    pub fn charge_elsewhere(&mut self, call: CallIndex) {
        self.waits.forget(call);
        self.waits.state_work(call, 0);
    }

    /// Notes that a hook took a part of a call's wait.
    pub fn hook_in_call(&mut self, call: CallIndex, name: &str, duration_ms: u64) {
        let name = self.store_text(Some(name));
        self.waits.add_hook(call, name, duration_ms);
    }

    /// Notes a hook of the current scope that ran outside any call, and ended at `end_ms`.
    pub fn hook(&mut self, name: &str, end_ms: Option<u64>, duration_ms: u64) {
        let times_ms = [end_ms.map(|end_ms| end_ms.saturating_sub(duration_ms)), Some(duration_ms)];
        let mut note = PackedNote::new(NoteKind::Hook, self.scoping.current, times_ms, self.place);
        note.text = self.store_text(Some(name));
        self.notes.push(note);
    }

    /// Returns when a call began and how long it has taken, as far as those are known.
    pub fn times_of(&self, call: CallIndex) -> [Option<u64>; 2] {
        let PackedCall { started_at_ms, duration_ms, .. } = self.calls[call];
        [started_at_ms.get(), duration_ms.get()]
    }

    /// Assumes what can be said of a coding agent's call from its answer alone. `stated_ms` is the time
    /// that the answer states.
    pub(super) fn assume_wait(&mut self, call: CallIndex, stated_ms: Option<u64>) {
        if self.waits.has(call) {
            return;
        }
        let (gap_ms, may_be_approval) =
            (self.calls[call].duration_ms.or_zero(), self.may_ask_approval);
        let wait = match stated_ms {
            Some(stated_ms) if stated_ms < gap_ms => {
                Wait { ms: gap_ms - stated_ms, may_be_approval, is_least: false }
            }
            None if gap_ms > BRIEF_MS && may_be_approval => {
                let most_ms = if is_local(self.tool_of(call)) { LOCAL_TOOL_MS } else { gap_ms };
                Wait { ms: gap_ms.saturating_sub(most_ms), may_be_approval, is_least: true }
            }
            _ => return,
        };
        self.wait(call, wait);
    }
}
