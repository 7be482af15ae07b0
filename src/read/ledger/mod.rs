//! The one place that decides whether two rows are the same. Reading two logs, reading a log beside
//! an archive and adding to an archive are all this:
//!
//! ```text
//!  logs, archives ─► parts ─┬─► the shelf, in the order of the input ──────────────────┬─► pages
//!                           │        │ runs with several pieces, or with verdicts      │
//!                           │        └─► sorted by run ─► settled ─► sorted by place ──┘
//!                           └─► rests, claims, rivals ─► verdicts
//! ```
//!
//! A piece holds only what was observed. Whatever depends on a whole run is worked out when all input
//! has been read, so a later file can change the answer, and no file's name or place in the order does.
//! Each store spills to the temporary folder past its budget, so memory follows the largest run, and
//! not the number of runs.

mod aliases;
mod book;
mod claims;
mod encoding;
mod events;
mod hashes;
mod identity;
mod layout;
mod outline;
mod page;
mod pages;
mod part;
mod piece;
mod rests;
mod rivals;
pub mod rows;
mod seam;
mod second_look;
mod settle;
mod shelf;
mod texts;
mod totals;
mod verdict;

pub use book::Ledger;
pub use events::EventParts;
pub use hashes::{hashed_name, mix, name_hash, numbered};
pub use identity::Identity;
pub use layout::Layout;
pub use page::Page;
pub use pages::Pages;
pub use part::{Part, add_field_names};
pub use piece::{Alias, At, File, Medium, OF_EVENT, Piece, RunKind, Source, attempt_key};
pub use seam::{Bounds, Replay, Seam, joint_extent};
pub use second_look::SecondLook;
pub use settle::{Purpose, Tally};
pub use texts::{TextAt, TextReader, TextStore, TextWriter};
