//! Splits the duration of a call into work and waiting, by what its log has said.

use foldhash::HashMap;

use super::index::CallIndex;
use super::packed::Short;
use crate::read::ledger::TextAt;
pub use crate::read::ledger::rows::BRIEF_MS;
use crate::read::ledger::rows::Call;
use crate::table::measures::UNMEASURED_CAP_MS;
use crate::table::{Extras, SpentOn};

/// A tool that only reads or writes a local file or list works for no longer than this.
pub const LOCAL_TOOL_MS: u64 = 2000;

/// What came before a call's result and was no work. It stays the same if the call goes on after that.
#[derive(Clone, Copy)]
pub struct Wait {
    pub ms: u64,
    /// Whether the user may have been asked to approve the call.
    pub may_be_approval: bool,
    /// Whether the wait may have been longer, so that the work is only an upper bound.
    pub is_least: bool,
}

#[derive(Default)]
pub(super) struct Waits {
    /// The work that a tool has stated, or 0 where other calls are charged with it.
    work_ms: HashMap<CallIndex, Short>,
    /// Each wait is packed, since some formats have one for every call.
    waits: HashMap<CallIndex, (Short, [bool; 2])>,
    /// The hooks within a call: each one's name and its time.
    hooks: HashMap<CallIndex, Vec<(TextAt, u64)>>,
}

impl Waits {
    pub fn state_work(&mut self, call: CallIndex, work_ms: u64) {
        self.work_ms.insert(call, Short::new(work_ms));
    }

    pub fn record(&mut self, call: CallIndex, wait: Wait) {
        self.waits.insert(call, (Short::new(wait.ms), [wait.may_be_approval, wait.is_least]));
    }

    pub fn add_hook(&mut self, call: CallIndex, name: TextAt, duration_ms: u64) {
        self.hooks.entry(call).or_default().push((name, duration_ms));
    }

    pub fn has(&self, call: CallIndex) -> bool {
        self.waits.contains_key(&call) || self.work_ms.contains_key(&call)
    }

    pub fn forget(&mut self, call: CallIndex) {
        self.work_ms.remove(&call);
        self.waits.remove(&call);
    }

    pub fn hooks_of(&self, call: CallIndex) -> &[(TextAt, u64)] {
        self.hooks.get(&call).map_or(&[], Vec::as_slice)
    }

    /// Gives a call's row the parts of its duration.
    pub fn split(&self, call: CallIndex, row: &mut Call) {
        let (duration_ms, wait) = (row.head.duration_ms.or_zero(), self.waits.get(&call));
        let stated_ms = self.work_ms.get(&call).map(|work_ms| work_ms.or_zero().min(duration_ms));
        let mut known_ms =
            stated_ms.or(wait.map(|(ms, _)| duration_ms.saturating_sub(ms.or_zero())));
        // Nothing suggests a wait, so a long call is all work, and a ranking must not cap it.
        if known_ms.is_none() && row.spent_on.is_none() && duration_ms > UNMEASURED_CAP_MS {
            known_ms = Some(duration_ms);
        }
        row.work_ms = known_ms.into();
        if row.spent_on == Some(SpentOn::Delegated) {
            return;
        }
        let extras =
            Extras::<()> { spent_on: row.spent_on, work_ms: known_ms, ..Extras::default() };
        let work_ms = extras.work_within(duration_ms);
        let hook_ms = self.hooks_of(call).iter().map(|&(_, ms)| ms).fold(0, u64::saturating_add);
        let hook_ms = hook_ms.min(duration_ms - work_ms);
        let [may_be_approval, is_least] = wait.map_or([false; 2], |&(_, flags)| flags);
        let rest_ms = duration_ms - work_ms - hook_ms;
        let approval_ms = if may_be_approval && rest_ms >= BRIEF_MS { rest_ms } else { 0 };
        row.waits_ms = [if is_least { work_ms } else { 0 }, hook_ms, approval_ms];
    }
}

/// Whether a coding agent's tool only reads or writes a local file or list.
pub fn is_local(tool: &str) -> bool {
    const TOOLS: [&str; 17] = [
        "apply_patch",
        "create",
        "edit",
        "multiedit",
        "notebookedit",
        "patch",
        "read",
        "read_file",
        "replace",
        "str_replace_editor",
        "todo_write",
        "todowrite",
        "update_plan",
        "view",
        "write",
        "write_file",
        "write_todos",
    ];
    TOOLS.iter().any(|local| tool.eq_ignore_ascii_case(local))
}
