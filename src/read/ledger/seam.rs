//! A log may be cut into files at any line. A *seam* is what one file says of its two ends, so that its
//! neighbours can be found and read as if nothing had come between them.
//!
//! Some agents name a session only once, in its header. The *rest* of such a log is a later file of it,
//! which has no header.

use serde::{Deserialize, Serialize};

use crate::scan::spill::records;
use crate::table::Service;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Seam {
    /// Whether the file has named no session for the piece.
    pub is_rest: bool,
    /// Where records name the one before them: that before the file's first, and the file's last.
    /// Either is 0 if it is not known.
    pub previous: u64,
    pub last: u64,
    /// What the header and any later settings would give to further rows, as an index into the piece's scopes.
    pub scope: u32,
    pub replay: Option<Replay>,
    /// Where a log names a service for the turns to come: the byte at which the file first does, and the last one.
    pub service_byte: Option<u64>,
    pub service: Option<Service>,
    /// Only a conversation has them. Its `previous` and `last` are mere counts of tokens.
    pub bounds: Option<Bounds>,
}

/// How far the events of a conversation reach in one file, whether or not they make rows. Archives store
/// these and a [`Replay`] as they are, so their fields keep their names.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Bounds {
    pub times_ms: Option<[u64; 2]>,
    /// The first and the last number, where events are counted.
    pub numbers: Option<[u64; 2]>,
    /// The event that the first one names as its parent, or 0 for none, and the last one.
    #[serde(with = "records::hash")]
    pub previous_event: u64,
    #[serde(with = "records::hash")]
    pub last_event: u64,
}

/// How far a fork has replayed its parent's history. None of that is its own work.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    pub to_ms: u64,
    /// The likeness of the last turn that was replayed, whose usage a later record may state again.
    #[serde(with = "records::hash")]
    pub last_turn: u64,
    /// Whether the file has ended before the replay was seen to.
    pub goes_on: bool,
}

impl Replay {
    /// A history is written in one burst, and no model answers as fast as this.
    pub const PAUSE_MS: u64 = 1000;
}

impl Seam {
    pub fn is_chained(&self) -> bool {
        self.previous != 0 || self.last != 0
    }
}

/// Returns the least and the greatest value of two extents, as far as they are known.
pub fn joint_extent(one: Option<[u64; 2]>, other: Option<[u64; 2]>) -> Option<[u64; 2]> {
    one.into_iter().chain(other).reduce(|one, other| [one[0].min(other[0]), one[1].max(other[1])])
}
