//! The vocabulary: rows, keys, columns, measures, causes and prices. Reading and querying both speak it, and
//! it knows of neither.

mod batch;
pub mod cause;
mod coverage;
mod event;
pub mod filter;
mod format;
mod heading;
mod key;
mod labels;
mod logged_key;
mod mapping;
mod note;
mod order;
pub mod prices;
mod rate;
mod reward;
pub mod rules;
mod scope;
mod search;
pub mod secrets;
mod tool_name;
mod turn;
pub mod units;
mod wanted;
mod zone;

pub use batch::{
    Batch, BatchRun, Events, Extras, Links, MIN_REPEATS, Prepare, Prepared, Row, Sink,
};
pub use coverage::{Coverage, SkippedFile};
pub use event::{Event, SpentOn, Status, StoppedBy, UNMEASURED_CAP_MS, Unknown, is_zero};
pub use format::Format;
pub use heading::{Heading, RunKey, Side};
pub use key::{Key, Memo, Subject};
pub use labels::{Label, Labels};
pub use logged_key::LoggedKey;
pub use mapping::Mapping;
pub use note::{Note, NoteKind, RunEnd};
pub use order::{compare_values, compare_with_bound};
pub use rate::{Rate, known_sum, rounded_quotient};
pub use reward::Reward;
pub use rules::Scalar;
pub use scope::{
    BUILT_IN_FIELDS, OWN_FIELDS, RUN_NAME, Scope, ScopeId, ScopeParts, Scopes, is_built_in,
    is_part, packed,
};
pub use search::Search;
pub use tool_name::{is_edit, is_poll, server_of};
pub use turn::{CacheBreak, CacheMix, Context, Offer, Turn, Usage};
pub use wanted::Wanted;
pub use zone::Zone;
