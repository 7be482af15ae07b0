//! The vocabulary: rows, keys, columns, measures, causes and prices. Reading and querying both speak it, and
//! it knows of neither.

mod batch;
pub mod cause;
mod columns;
mod cost;
mod coverage;
mod datum;
mod disagreements;
mod event;
mod figure;
pub mod filter;
mod format;
mod grouping;
mod heading;
mod joined;
mod key;
mod key_search;
mod labels;
mod logged_key;
mod mapping;
pub mod measures;
mod memo;
mod note;
mod open_runs;
mod order;
mod period;
mod pieces;
mod position;
pub mod prices;
mod rate;
mod reward;
pub mod rules;
mod run;
mod scope;
mod search;
pub mod secrets;
mod sink;
mod subject;
mod tables;
mod tool_name;
mod turn;
pub mod units;
mod usage;
mod wanted;
mod zone;

pub use batch::{
    Batch, BatchRun, Events, Extras, Links, MIN_REPEATS, Prepare, Prepared, Row, TakeEvents,
};
pub use columns::{AnyRow, Column};
pub use coverage::{Coverage, SkippedFile};
pub use datum::{BILLION, Datum, Unit};
pub use disagreements::{Disagreements, Stated};
pub use event::{Event, SpentOn, Status, StoppedBy, Unknown, is_zero};
pub use figure::{Absent, Bound, Figure, Figures, JsonRow};
pub use format::Format;
pub use grouping::{Grouping, pack};
pub use heading::{Heading, RunKey, Side};
pub use joined::Joined;
pub use key::{Key, without_worktree};
pub use key_search::KeySearch;
pub use labels::{Label, Labels};
pub use logged_key::LoggedKey;
pub use mapping::Mapping;
pub use memo::Memo;
pub use note::{Note, NoteKind, RunEnd};
pub use open_runs::OpenRuns;
pub use order::{compare_bytes, compare_with_bound, is_plainly_number, number};
pub use period::Period;
pub use pieces::{Piece, Pieces};
pub use position::Position;
pub use rate::{Rate, known_sum, rounded_quotient};
pub use reward::Reward;
pub use rules::Scalar;
pub use run::{RunSum, RunText};
pub use scope::{
    BUILT_IN_FIELDS, OWN_FIELDS, RUN_NAME, Scope, ScopeId, ScopeParts, Scopes, is_built_in,
    is_part, packed,
};
pub use search::Search;
pub use sink::{Each, Mergeable, Sink, Snapshot};
pub use subject::Subject;
pub use tables::Table;
pub use tool_name::{is_edit, is_poll, server_of};
pub use turn::{CacheBreak, CacheMix, Context, Offer, Turn};
pub use usage::{Billing, Region, Service, Shortfall, Terms, Usage, is_default};
pub use wanted::{Steps, Wanted};
pub use zone::Zone;
