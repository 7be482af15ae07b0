//! Rows to answers: lists, and the fold with the summaries, reports, snapshots and comparisons that it ends in.

pub mod compare;
pub mod fold;
pub mod gate;
mod group_by;
pub mod list;
pub mod record;
pub mod report;
pub mod rows;
mod sink;
pub mod snapshot;
mod statistics;
pub mod steps;
pub mod summary;
pub mod top;
