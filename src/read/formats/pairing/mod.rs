//! Pairs the calls of a log with their results and their turns.
//!
//! A reader tells a [`Log`] what happened, in the order of the file, and the log then becomes a part of
//! the [ledger](crate::read::ledger). A log knows nothing of any format, and no reader sees how it is stored.

mod conversation;
mod dialogues;
pub mod facts;
pub mod id;
mod index;
mod log;
mod log_calls;
mod log_pieces;
mod log_rows;
mod log_runs;
mod log_scopes;
mod log_seams;
mod log_steps;
mod log_turns;
mod log_waits;
mod messages;
mod packed;
pub mod quote;
mod repeats;
mod scoping;
pub mod timestamps;
mod trial_model;
pub mod waits;

pub use conversation::Conversation;
pub use index::{CallIndex, TurnIndex};
pub use log::Log;
pub use log_pieces::LogPart;
pub use log_steps::AnySpan;
pub use messages::StoredFailure;

pub use crate::read::ledger::Medium;
