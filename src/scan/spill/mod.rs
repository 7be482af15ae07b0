//! Stores that hold their bytes in memory up to a budget, and past that in the temporary folder. No
//! budget changes a result.

pub mod records;
mod sieve;
mod sorter;
mod spool;

pub use sieve::Sieve;
pub use sorter::{Sorted, Sorter};
pub use spool::Spool;
