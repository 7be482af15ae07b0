//! Splits the duration of a call into work and waiting, by what its log has said.

use foldhash::HashMap;

use super::index::CallIndex;
use super::packed::Short;
use crate::model::{Event, SpentOn, UNMEASURED_CAP_MS};

/// A call that ends this soon cannot have waited for a person, and a wait this short is no approval.
pub const BRIEF_MS: u64 = 1000;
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
    /// The hooks within a call: the number of each one's name among the log's messages, and its time.
    hooks: HashMap<CallIndex, Vec<(u32, u64)>>,
}

impl Waits {
    pub fn state_work(&mut self, call: CallIndex, work_ms: u64) {
        self.work_ms.insert(call, Short::new(work_ms));
    }

    pub fn record(&mut self, call: CallIndex, wait: Wait) {
        self.waits.insert(call, (Short::new(wait.ms), [wait.may_be_approval, wait.is_least]));
    }

    pub fn add_hook(&mut self, call: CallIndex, name: u32, duration_ms: u64) {
        self.hooks.entry(call).or_default().push((name, duration_ms));
    }

    pub fn has(&self, call: CallIndex) -> bool {
        self.waits.contains_key(&call) || self.work_ms.contains_key(&call)
    }

    pub fn forget(&mut self, call: CallIndex) {
        self.work_ms.remove(&call);
        self.waits.remove(&call);
    }

    pub fn hooks_of(&self, call: CallIndex) -> &[(u32, u64)] {
        self.hooks.get(&call).map_or(&[], Vec::as_slice)
    }

    /// Gives an event the parts of its duration.
    pub fn split(&self, call: CallIndex, event: &mut Event<'_>) {
        let (duration_ms, wait) = (event.duration_ms, self.waits.get(&call));
        let stated_ms = self.work_ms.get(&call).map(|work_ms| work_ms.or_zero().min(duration_ms));
        event.work_ms = stated_ms.or(wait.map(|(ms, _)| duration_ms.saturating_sub(ms.or_zero())));
        // Nothing suggests a wait, so a long call is all work, and a ranking must not cap it.
        if event.work_ms.is_none() && event.spent_on.is_none() && duration_ms > UNMEASURED_CAP_MS {
            event.work_ms = Some(duration_ms);
        }
        if event.spent_on == Some(SpentOn::Delegated) {
            return;
        }
        let work_ms = event.extras().work_within(duration_ms);
        let hook_ms = self.hooks_of(call).iter().map(|&(_, ms)| ms).fold(0, u64::saturating_add);
        event.hook_ms = hook_ms.min(duration_ms - work_ms);
        if let Some(&(_, [may_be_approval, is_least])) = wait {
            let rest_ms = duration_ms - work_ms - event.hook_ms;
            event.approval_ms = if may_be_approval && rest_ms >= BRIEF_MS { rest_ms } else { 0 };
            event.bounded_work_ms = if is_least { work_ms } else { 0 };
        }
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
