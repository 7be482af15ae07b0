//! The records that say something of a call's time, or of a hook's.

use super::hooks::Hook;
use super::timing::Clue;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::scan::json::{Raw, Text, object};

object! {
    /// The `data` of a `progress` record.
    pub struct Progress<'a> {
        r#type: Text<'a> = "type",
        elapsed_time_seconds: Raw<'a> = "elapsedTimeSeconds",
        hook_name: Text<'a> = "hookName",
        command: Text<'a> = "command",
        agent_id: Text<'a> = "agentId",
        message: Raw<'a> = "message",
    }
}

/// A hook whose log states how long it took.
pub struct TimedHook {
    /// This names a call only if the hook ran on one.
    pub call: Id,
    pub hook: Hook,
    pub end_ms: Option<u64>,
    pub duration_ms: u64,
}

impl<'a> Progress<'a> {
    /// Returns a subagent's id and one of its records, if that is what the progress is.
    pub fn of_subagent(&self) -> Option<(Text<'a>, Raw<'a>)> {
        (self.r#type == "agent_progress" && self.agent_id != "")
            .then_some((self.agent_id, self.message))
    }

    pub fn clue(&self, timestamp: Text<'_>, version: Text<'_>) -> Option<Clue> {
        match self.r#type.spelling() {
            b"bash_progress" | b"powershell_progress" => Some(Clue::Progress {
                elapsed_ms: self.elapsed_time_seconds.thousandths()?,
                at_ms: timestamp_ms(timestamp),
                version: Id::of(version.spelling()),
            }),
            // A callback is Claude Code's own bookkeeping, and no hook of the user's.
            b"hook_progress" if self.command != "callback" => {
                Some(Clue::HookBegan(Hook::new(self.hook_name, self.command)))
            }
            _ => None,
        }
    }
}

impl TimedHook {
    /// Reads an attachment such as `hook_success`.
    pub fn of_attachment(attachment: Raw<'_>, timestamp: Text<'_>) -> Option<Self> {
        Some(Self {
            duration_ms: attachment.at("durationMs").unsigned()?,
            call: Id::given(attachment.at("toolUseID").text().spelling()),
            hook: Hook::new(attachment.at("hookName").text(), attachment.at("command").text()),
            end_ms: timestamp_ms(timestamp),
        })
    }

    /// Reads the slowest hook of a summary. The others ran beside it.
    pub fn of_summary(record: Raw<'_>, timestamp: Text<'_>) -> Option<Self> {
        let hooks: Vec<Raw<'_>> = record.at("hookInfos").read()?;
        let timed =
            hooks.into_iter().filter_map(|hook| Some((hook.at("durationMs").unsigned()?, hook)));
        let (duration_ms, slowest) = timed.max_by_key(|&(duration_ms, _)| duration_ms)?;
        let event = record.at("hookLabel").text().or(Text::plain("Stop"));
        Some(Self {
            duration_ms,
            call: Id::given(record.at("toolUseID").text().spelling()),
            hook: Hook::new(event, slowest.at("command").text()),
            end_ms: timestamp_ms(timestamp),
        })
    }
}
