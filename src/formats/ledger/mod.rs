//! Pairs the calls of a log with their results and their turns.

pub mod facts;
pub mod id;
pub mod log;
pub mod messages;
pub mod packed;
mod repeats;
mod scoping;
mod settle;
mod spool;
mod threads;

pub use log::{Log, Source};
pub use settle::{Part, Seen, Settled};
