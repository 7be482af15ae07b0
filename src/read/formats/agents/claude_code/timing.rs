//! Works out how long each call's tool ran, from the best evidence that a transcript has.
//!
//! ```text
//!  tool_use ─► hooks ─► approval ─► call-started ─► bash_progress … ─► hooks ─► tool_result
//! ```
//!
//! No version writes all of these. Whether a version writes progress at all shows only in its other
//! commands, so nothing is decided before the file has ended.

use foldhash::{HashMap, HashSet};

use super::hooks::Hook;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::waits::{BRIEF_MS, LOCAL_TOOL_MS, Wait, is_local};
use crate::read::formats::pairing::{CallIndex, Log};

/// Progress is first written at two seconds, so a command without any has ended before the third.
const BEFORE_PROGRESS_MS: u64 = 3000;
const DEFAULT_TIMEOUT_MS: u64 = 120_000;

/// What a record says of a call's time.
pub enum Clue {
    /// The call has been approved, and its tool begins.
    Started {
        at_ms: Option<u64>,
    },
    Progress {
        elapsed_ms: u64,
        at_ms: Option<u64>,
        version: Id,
    },
    /// A hook has begun, and no record will say when it ended.
    HookBegan(Hook),
}

/// What a call of a shell has said of itself.
#[derive(Clone, Copy)]
pub struct Command {
    pub timeout_ms: Option<u64>,
    /// The version of Claude Code that ran it.
    pub version: Id,
}

/// What a result says of its call's time.
pub struct Ending {
    pub at_ms: Option<u64>,
    pub stated_ms: Option<u64>,
    /// Whether a setting allowed the call, if the result says who did.
    pub is_allowed_by_setting: Option<bool>,
    pub went_to_background: bool,
}

#[derive(Default)]
struct Evidence {
    command: Option<Command>,
    started_at_ms: Option<u64>,
    /// The time that the command had run at its latest progress, and when that was.
    progress: Option<(u64, Option<u64>)>,
    /// For each event, such as `PreToolUse`, the slowest of its hooks. They run side by side.
    timed_hooks: Vec<(Hook, u64)>,
    untimed_hooks: Vec<Hook>,
    stated_ms: Option<u64>,
    may_be_approval: bool,
    /// Another call ended during this one, which may have had to wait its turn.
    may_have_queued: bool,
    went_to_background: bool,
}

#[derive(Default)]
pub struct Timing {
    /// The calls that are open, and those that took long enough to have waited.
    /// The boxes keep the table small, since a growing one is held twice.
    calls: HashMap<CallIndex, Box<Evidence>>,
    versions_with_progress: HashSet<Id>,
    pub bypasses_permissions: bool,
    last_result_ms: Option<u64>,
}

impl Timing {
    pub fn begin_command(&mut self, call: CallIndex, command: Command) {
        self.calls.entry(call).or_default().command = Some(command);
    }

    pub fn record(&mut self, call: Id, clue: Clue, log: &Log) {
        if let Clue::Progress { version, .. } = clue {
            self.versions_with_progress.insert(version);
        }
        let Some(call) = log.find_call(call) else { return };
        // A brief call has been forgotten, and stays so.
        if log.is_answered(call) && !self.calls.contains_key(&call) {
            return;
        }
        let evidence = self.calls.entry(call).or_default();
        match clue {
            Clue::Started { at_ms } => evidence.started_at_ms = at_ms,
            Clue::Progress { elapsed_ms, at_ms, .. } => {
                evidence.progress = evidence.progress.max(Some((elapsed_ms, at_ms)));
            }
            Clue::HookBegan(hook) if evidence.untimed_hooks.contains(&hook) => {}
            Clue::HookBegan(hook) => evidence.untimed_hooks.push(hook),
        }
    }

    /// Takes a hook that has ended at `end_ms`. Older versions write a result before its hooks run, and
    /// such a hook is then no part of the call.
    pub fn end_hook(
        &mut self,
        call: Id,
        hook: Hook,
        end_ms: Option<u64>,
        duration_ms: u64,
        log: &mut Log,
    ) {
        let middle_ms = end_ms.map(|end_ms| end_ms.saturating_sub(duration_ms / 2));
        let is_within = |&call: &CallIndex| match (log.times_of(call), middle_ms) {
            ([Some(start_ms), Some(gap_ms)], Some(middle_ms)) => middle_ms <= start_ms + gap_ms,
            _ => true,
        };
        let Some(call) = log.find_call(call).filter(is_within) else {
            return log.hook(&hook.name(), end_ms, duration_ms);
        };
        let hooks = &mut self.calls.entry(call).or_default().timed_hooks;
        match hooks.iter_mut().find(|(known, _)| known.event == hook.event) {
            Some(known) if known.1 < duration_ms => *known = (hook, duration_ms),
            Some(_) => {}
            None => hooks.push((hook, duration_ms)),
        }
    }

    /// Takes the result of a call that has just been answered.
    pub fn end(&mut self, call: CallIndex, ending: Ending, log: &Log) {
        let [start_ms, gap_ms] = log.times_of(call);
        let earlier_result_ms = std::mem::replace(&mut self.last_result_ms, ending.at_ms);
        if gap_ms.unwrap_or(0) <= BRIEF_MS || !log.wants_waits() {
            if self.calls.get(&call).is_some_and(|evidence| evidence.timed_hooks.is_empty()) {
                self.calls.remove(&call);
            }
            return;
        }
        let evidence = self.calls.entry(call).or_default();
        evidence.stated_ms = ending.stated_ms;
        evidence.may_be_approval =
            !ending.is_allowed_by_setting.unwrap_or(self.bypasses_permissions);
        evidence.may_have_queued = earlier_result_ms > start_ms.map(|start_ms| start_ms + BRIEF_MS);
        evidence.went_to_background = ending.went_to_background;
    }

    /// This must come before any call is prolonged by its background task.
    pub fn finish(self, log: &mut Log) {
        let mut calls = Vec::from_iter(self.calls);
        calls.sort_unstable_by_key(|&(call, _)| call);
        for (call, evidence) in calls {
            let [Some(start_ms), Some(gap_ms)] = log.times_of(call) else { continue };
            let has_progress =
                |command: Command| self.versions_with_progress.contains(&command.version);
            let most_ms = match evidence.command {
                Some(command) if has_progress(command) => Some(BEFORE_PROGRESS_MS),
                Some(_) if evidence.went_to_background || evidence.started_at_ms.is_some() => None,
                Some(command) => Some(command.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS)),
                None => is_local(log.tool_of(call)).then_some(LOCAL_TOOL_MS),
            };
            let (work_ms, is_least) = evidence.work(start_ms, gap_ms, most_ms);
            let wait_ms = gap_ms - work_ms;
            log.wait(
                call,
                Wait { ms: wait_ms, may_be_approval: evidence.may_be_approval, is_least },
            );
            evidence.charge_hooks(call, wait_ms, log);
        }
    }
}

impl Evidence {
    /// Returns the call's work, and whether that is only a bound. Such a tool can work for `most_ms`.
    fn work(&self, start_ms: u64, gap_ms: u64, most_ms: Option<u64>) -> (u64, bool) {
        let hooks_ms = |is_after: bool| {
            let hooks = self.timed_hooks.iter().filter(|(hook, _)| hook.follows_tool() == is_after);
            hooks.map(|&(_, ms)| ms).fold(0, u64::saturating_add)
        };
        let before_ms =
            hooks_ms(false).max(self.started_at_ms.unwrap_or(0).saturating_sub(start_ms));
        let room_ms = gap_ms.saturating_sub(before_ms).saturating_sub(hooks_ms(true));

        if let Some(stated_ms) = self.stated_ms {
            return (stated_ms.min(gap_ms), false);
        }
        if let Some((elapsed_ms, at_ms)) = self.progress {
            let since_ms =
                at_ms.map_or(u64::MAX, |at_ms| (start_ms + gap_ms).saturating_sub(at_ms));
            return (room_ms.min(elapsed_ms.saturating_add(since_ms.min(1000))), false);
        }
        let may_hide_wait = self.started_at_ms.is_none()
            && (self.may_be_approval || self.may_have_queued || !self.untimed_hooks.is_empty());
        match most_ms {
            Some(most_ms) if most_ms < room_ms => (most_ms, true),
            _ => (room_ms, may_hide_wait && room_ms > BRIEF_MS),
        }
    }

    /// A hook without a time is charged with the rest of the wait only if no approval can have been asked.
    fn charge_hooks(self, call: CallIndex, mut wait_ms: u64, log: &mut Log) {
        for (hook, ms) in self.timed_hooks {
            let ms = ms.min(wait_ms);
            log.hook_in_call(call, &hook.name(), ms);
            wait_ms -= ms;
        }
        if !self.may_be_approval
            && wait_ms > 0
            && let Some(name) = Hook::name_of_all(&self.untimed_hooks)
        {
            log.hook_in_call(call, &name, wait_ms);
        }
    }
}
