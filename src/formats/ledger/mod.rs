//! Pairs the calls of a log with their results and their turns.
//!
//! A reader tells a [`Log`] what happened, in the order of the file. The ledger knows nothing of
//! any format, and no reader sees how a log is stored.

mod dialogues;
pub mod facts;
mod failed_turns;
pub mod id;
mod index;
mod log;
mod log_calls;
mod log_scopes;
mod log_turns;
mod log_waits;
mod messages;
mod overlaps;
mod packed;
mod repeats;
mod scoping;
mod settle;
mod spool;
pub mod waits;

pub use index::{CallIndex, TurnIndex};
pub use log::{Log, Medium};
pub use messages::StoredFailure;
pub use overlaps::{Beginnings, Overlaps};
pub use settle::{Part, Seen, Settled};
pub use spool::Spool;
