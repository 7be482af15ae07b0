//! In code mode, the commands, patches and MCP calls that a script makes are the calls: its *items*.
//! The script is a call itself only if it has no item, or fails for a reason of its own.
//!
//! An item does not name its script, and may end long after that has returned.

use std::collections::VecDeque;

use smol_str::SmolStr;

use super::ending::Ending;
use super::output;
use super::output::Running;
use crate::read::formats::pairing::facts::{Failed, NewCall};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{CallIndex, Log};
use crate::read::ledger::rows::{START_SLACK_MS, Tie};

/// Only this many scripts are remembered. An item of an older one counts as a call beside it.
const REMEMBERED: usize = 256;

#[derive(Default)]
pub struct Scripts {
    /// The scripts are in the order of their calls, so that one can be found by bisection.
    recent: VecDeque<Script>,
    has_had_items: bool,
}

struct Script {
    call: CallIndex,
    id: Id,
    started_at_ms: Option<u64>,
    /// The tool and the subtool that the script's text says it calls.
    names: (SmolStr, Option<SmolStr>),
    /// What was still running when the script returned: the script itself, or one of its commands.
    goes_on: Option<Running>,
    first_item: Option<CallIndex>,
    failed_item: Option<CallIndex>,
    thrown: Option<Thrower>,
}

/// What made a script itself fail.
#[derive(Clone, Copy, PartialEq)]
enum Thrower {
    /// A patch that does not apply never becomes an item.
    Patch,
    Tool,
    Script,
}

impl Scripts {
    pub fn begin(&mut self, index: CallIndex, call: &NewCall, log: &mut Log) {
        if self.recent.len() == REMEMBERED
            && let Some(oldest) = self.recent.pop_front()
        {
            oldest.keep_or_supersede(log);
        }
        if call.tool != "write_stdin" {
            log.mark_script(index);
        }
        self.recent.push_back(Script {
            call: index,
            id: call.id,
            started_at_ms: call.started_at_ms,
            names: (call.tool.clone(), call.subtool.clone()),
            goes_on: None,
            first_item: None,
            failed_item: None,
            thrown: None,
        });
    }

    pub fn has(&mut self, call: CallIndex) -> bool {
        self.find(call).is_some()
    }

    pub fn has_had_items(&self) -> bool {
        self.has_had_items
    }

    pub fn goes_on(&mut self, call: CallIndex, running: Running) {
        if let Some(script) = self.find(call) {
            script.goes_on = Some(running);
        }
    }

    /// Only a failure that `is_thrown` is the script's own. Any other was read from what it
    /// printed.
    pub fn note_failure(&mut self, call: CallIndex, failure: Option<&Failed>, is_thrown: bool) {
        if let Some(failure) = failure
            && is_thrown
            && let Some(script) = self.find(call)
        {
            script.thrown = Some(match failure.text() {
                text if text.starts_with("apply_patch verification failed") => Thrower::Patch,
                text if output::is_codex_failure(text) => Thrower::Tool,
                _ => Thrower::Script,
            });
        }
    }

    /// Finds the script that most likely made an item. An item that does not say when it began is
    /// given that script's start.
    pub fn maker_of(&self, ending: &mut Ending) -> Option<CallIndex> {
        let (call, process) = (&ending.call, ending.process.map(Running::Session));
        let start_ms = call.started_at_ms.or(ending.at_ms).map(|start| start + START_SLACK_MS);
        let earlier = || {
            self.recent
                .iter()
                .rev()
                .filter(|script| start_ms.is_none() || script.started_at_ms <= start_ms)
        };
        let fits = |script: &&Script| {
            script.first_item.is_none()
                && (&script.names.0, &script.names.1) == (&call.tool, &call.subtool)
        };
        let script = (self
            .recent
            .iter()
            .rev()
            .find(|script| process.is_some() && script.goes_on == process))
        .or_else(|| earlier().next().filter(fits))
        .or_else(|| earlier().filter(|script| script.goes_on.is_some()).find(fits))
        .or_else(|| earlier().find(|script| script.names.0 != "write_stdin"))?;
        if ending.stated_ms.is_none() {
            ending.call.started_at_ms = script.started_at_ms;
        }
        Some(script.call)
    }

    pub fn add_item(&mut self, call: CallIndex, item: CallIndex, has_failed: bool) {
        self.has_had_items = true;
        if let Some(script) = self.find(call) {
            script.first_item.get_or_insert(item);
            script.failed_item = script.failed_item.or(has_failed.then_some(item));
        }
    }

    pub fn finish(self, log: &mut Log) {
        for script in self.recent {
            script.keep_or_supersede(log);
        }
    }

    fn find(&mut self, call: CallIndex) -> Option<&mut Script> {
        let position = self.recent.binary_search_by_key(&call, |script| script.call).ok()?;
        self.recent.get_mut(position)
    }
}

impl Script {
    fn keep_or_supersede(self, log: &mut Log) {
        let Some(item) = self.first_item else { return };
        // Its output may be in another file, and say that it failed.
        if !log.is_answered(self.call) {
            let items = [item].into_iter().chain(self.failed_item);
            return items.for_each(|item| log.tie(item, Tie::MadeBy, self.id));
        }
        match self.thrown {
            Some(Thrower::Patch) => log.rename(self.call, "apply_patch"),
            Some(Thrower::Tool) if self.failed_item.is_some() => {
                return log.supersede(self.call, item);
            }
            Some(Thrower::Tool | Thrower::Script) => log.rename(self.call, "exec"),
            None => return log.supersede(self.call, item),
        }
        // The script's items have been charged with the time.
        log.charge_elsewhere(self.call);
    }
}
