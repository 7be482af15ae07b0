//! The fixed words in which agents say that a call was stopped, rather than that it failed.

use crate::table::StoppedBy::{self, Harness, Policy, User};

/// The first that a message begins with decides, so a longer opening stands before a shorter one.
const OPENINGS: &[(&str, StoppedBy)] = &[
    // Claude Code
    ("The user doesn't want to proceed", User),
    ("The user doesn't want to take this action", User),
    ("Permission for this tool use was denied. The tool use was rejected", User),
    ("Permission denied by user", User),
    ("User rejected", User),
    ("[Request interrupted by user", User),
    ("[Tool call refused by user", User),
    ("Permission for this ", Policy),
    ("Permission to use ", Policy),
    ("Permission denied by hook", Policy),
    ("Permission denied by PermissionRequest hook", Policy),
    ("Claude requested permissions to ", Policy),
    ("Sibling tool call errored", Harness),
    ("Cancelled: parallel tool call", Harness),
    ("Cancelled: Claude ended the", Harness),
    ("Streaming fallback - tool execution discarded", Harness),
    ("[Request interrupted: ", Harness),
    ("[Tool call ", Harness),
    // Codex
    ("patch rejected: writing ", Policy),
    ("approval policy is ", Policy),
    ("approval required by policy", Policy),
    ("Command blocked by PreToolUse hook", Policy),
    ("Tool call blocked by PreToolUse hook", Policy),
    ("MCP tool call blocked by", Policy),
    ("This action was rejected due to unacceptable risk", Policy),
    ("aborted by user", User),
    ("exec command rejected by user", User),
    ("patch rejected by user", User),
    ("rejected by user", User),
    ("user rejected MCP tool call", User),
    ("user cancelled MCP tool call", User),
];

/// A bit for each byte that some opening begins with, which rules most messages out at once.
const FIRST_BYTES: u128 = {
    let (mut bits, mut index) = (0, 0);
    while index < OPENINGS.len() {
        bits |= 1 << OPENINGS[index].0.as_bytes()[0];
        index += 1;
    }
    bits
};

pub fn stopped_by(message: &str) -> Option<StoppedBy> {
    let message = message.trim_start();
    let first = *message.as_bytes().first()?;
    (FIRST_BYTES.checked_shr(first.into())? & 1 == 1).then_some(())?;
    let opens = |opening: &str| opening.as_bytes()[0] == first && message.starts_with(opening);
    OPENINGS.iter().find(|(opening, _)| opens(opening)).map(|&(_, by)| by)
}
