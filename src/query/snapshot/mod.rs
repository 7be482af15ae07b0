//! The fold's whole state, stored. `docs/snapshots.md` specifies the format.
//!
//! Every version that was ever released must stay readable. To change what a line means, raise
//! [`VERSION`], and keep reading the old meaning.

mod lines;
mod load;
mod save;

pub use load::{grouping_of, load};

const VERSION: u64 = 4;
