//! Rows to answers: the fold, and the summaries, reports and snapshots that it ends in.

pub mod fold;
pub mod report;
pub mod snapshot;
pub mod summary;
