//! What can be worked out only once a log has ended: its copies, its totals and its carried tokens.

mod cache_breaks;
mod copies;
mod identities;
mod layers;
mod nested_spans;
mod prompts;
mod roots;
mod settled;
mod sides;
mod totals;

pub use copies::Seen;
pub use settled::{Part, Settled};
