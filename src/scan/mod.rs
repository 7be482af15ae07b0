//! Bytes to records: inputs, JSON, threads, and what waits in the temporary folder.

pub mod input;
pub mod json;
pub mod pool;
pub mod spill;
pub mod stored_lines;
pub mod tuning;
