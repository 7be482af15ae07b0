//! The limits that keep memory bounded. `docs/limits.md` lists them for users.

use crate::error::{Error, ErrorKind};

/// The largest number in an event. Two of them add up without overflow.
pub const NUMBER: u64 = i64::MAX as u64;
/// Levels of arrays and objects, counted from the top of a document.
pub const NESTING: usize = 1000;
/// A tool name, or a key or number that has to be read rather than skipped.
pub const TOKEN_BYTES: usize = 64 << 10;
/// One error message.
pub const MESSAGE_BYTES: usize = 16 << 20;
/// A longer `subtool` hint is ignored.
pub const SUBTOOL_BYTES: usize = 256;
/// A longer `session`, `project` or the like is ignored.
pub const SCOPE_BYTES: usize = 4 << 10;
/// A key to group or filter by, and how many there may be of each.
pub const KEY_BYTES: usize = 255;
pub const KEYS: usize = 16;
/// Distinct tools in a trace.
pub const TOOLS: usize = 5_000_000;
/// The names of all distinct tools together.
pub const TOOL_NAMES_BYTES: usize = 1 << 30;

/// A limit that the input has passed.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Nesting,
    Key,
    Number,
    ToolName,
    Message,
    Tools,
    ToolNames,
    /// Carries the total's key in the summary.
    Total(&'static str),
}

impl From<Limit> for Error {
    #[cold]
    fn from(limit: Limit) -> Self {
        let message = match limit {
            Limit::Nesting => "nesting is deeper than the limit of 1000 levels",
            Limit::Key => "a key is longer than the limit of 64 KiB",
            Limit::Number => "a number is longer than the limit of 64 KiB",
            Limit::ToolName => "a tool name is longer than the limit of 64 KiB",
            Limit::Message => "an error message is longer than the limit of 16 MiB",
            Limit::Tools => "the trace has more than the limit of 5 million distinct tools",
            Limit::ToolNames => "the names of the distinct tools pass the limit of 1 GiB",
            Limit::Total(key) => &format!("{key} passes the limit of 2^64 - 1 ({})", u64::MAX),
        };
        let error = Self::new(ErrorKind::Limit, message);
        match limit {
            Limit::Tools | Limit::ToolNames | Limit::Total(_) => error.of_no_input(),
            _ => error,
        }
    }
}
