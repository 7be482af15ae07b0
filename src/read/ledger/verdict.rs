//! What a run must be told of other runs before it can be settled.

use serde::{Deserialize, Serialize};

use super::piece::Source;
use crate::error::Result;
use crate::scan::spill::Sieve;

#[derive(Serialize, Deserialize)]
pub enum Verdict {
    /// The rows with this key count in another run, or so does the work of the span with this id.
    Copy(u64),
    /// The agent's own log, which for a subagent is in another run, stands for all log events of this one.
    Logged,
    /// Another piece stands for the one with this serial.
    Replaced(u64),
    /// The piece with this serial stands for another, and takes over what that was given.
    Heir(u64, Legacy),
    /// The piece with this serial is the rest of a log of this run, which may have named its session.
    Rest(u64, Option<Header>),
}

/// What a log's header gives to its rest.
#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub scope: String,
    pub has_text: bool,
}

/// What an archive has given to a piece, and must not lose when a better copy replaces that.
#[derive(Clone, Serialize, Deserialize)]
pub struct Legacy {
    pub source: Source,
    /// A scope that has its labels and own fields.
    pub scope: String,
    /// The keys of its rows, if it is in the archive that is being added to.
    pub stored_keys: Vec<u64>,
}

impl Verdict {
    /// Among the records of a run, this stands where a piece has its serial, and so comes last.
    pub const SERIAL: u64 = u64::MAX;

    pub fn send(&self, run: u64, runs: &mut Sieve) -> Result<()> {
        runs.push_value([run, Self::SERIAL, 0], self)
    }
}
