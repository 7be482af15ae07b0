//! The stored form of an archive. A field that is added here needs a default.
//!
//! The fields of a row that settling works out are stored only in a frozen piece. In version 1 every row
//! is frozen, and stands on a line of its own.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::read::ledger::rows::{Reach, ReplyKind, Tie, TurnKind};
use crate::read::ledger::{Bounds, Identity, Medium, Replay, Seam};
pub use crate::scan::spill::records::Hash;
use crate::scan::spill::records::{hash, hashes};
use crate::table::{Billing, Format, NoteKind, Service, SpentOn, StoppedBy, Terms, is_default};

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub agenttrace_archive: u64,
    /// An archive without text stays so, whatever is added to it.
    #[serde(default)]
    pub has_text: bool,
    /// The fields that it keeps beside the built-in keys, labels included.
    #[serde(default)]
    pub keys: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line<'a> {
    /// It holds for the pieces that follow. A long file has several such lines.
    File(StoredFile),
    #[serde(borrow)]
    Piece(Box<StoredPiece<'a>>),
    /// The stamps of inputs that have nothing more to add.
    Seen(Vec<Hash>),
    End {
        crc32: u32,
        #[serde(default)]
        calls: u64,
        #[serde(default)]
        turns: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub struct StoredFile {
    pub name: String,
    pub format: Format,
    pub has_text: bool,
    pub failures_lower_bound: bool,
}

pub type StoredScope<'a> = BTreeMap<Cow<'a, str>, Cow<'a, str>>;

/// What one part of a file says of one run.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredPiece<'a> {
    /// A long piece goes on in further lines, which add to its lists and say nothing else.
    #[serde(skip_serializing_if = "is_default")]
    pub continues: bool,
    /// An attempt has a run only if it may share that with other files. Unless that is its identity's `trial`,
    /// it holds only in this archive.
    #[serde(skip_serializing_if = "is_default")]
    pub run: Hash,
    #[serde(skip_serializing_if = "is_default")]
    pub is_nameless: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub medium: Medium,
    #[serde(skip_serializing_if = "is_default")]
    pub is_frozen: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<StoredIdentity>,
    /// The session that a trace's spans have named.
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seam: Option<StoredSeam>,
    /// A row's `scope` counts these from 0.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<StoredScope<'a>>,
    #[serde(borrow, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<StoredCall<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<StoredTurn<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<StoredNote<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replies: Vec<StoredReply<'a>>,
    /// Each is a span and its parent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<[Hash; 2]>,
    /// Each is an alias and the id of a span's row, which is 0 for a log event.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<[Hash; 2]>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredSeam(#[serde(with = "SeamFields")] pub Seam);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Seam", default = "Seam::default")]
struct SeamFields {
    #[serde(skip_serializing_if = "is_default")]
    is_rest: bool,
    #[serde(with = "hash", skip_serializing_if = "is_default")]
    previous: u64,
    #[serde(with = "hash", skip_serializing_if = "is_default")]
    last: u64,
    #[serde(skip_serializing_if = "is_default")]
    scope: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    replay: Option<Replay>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service_byte: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<Service>,
    /// A piece that has them is a session, whatever the runs of its format are otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    bounds: Option<Bounds>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredIdentity(#[serde(with = "IdentityFields")] pub Identity);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Identity", default = "Identity::default")]
struct IdentityFields {
    #[serde(with = "hash")]
    opening: u64,
    #[serde(skip_serializing_if = "is_default")]
    is_unique: bool,
    #[serde(with = "hash", skip_serializing_if = "is_default")]
    prelude: u64,
    #[serde(skip_serializing_if = "is_default")]
    steps: u64,
    #[serde(with = "hash", skip_serializing_if = "is_default")]
    course: u64,
    #[serde(with = "hashes", skip_serializing_if = "is_default")]
    beginnings: Vec<u64>,
    #[serde(skip_serializing_if = "is_default")]
    is_surely_step: bool,
    #[serde(with = "hash", skip_serializing_if = "is_default")]
    steady_fields: u64,
    #[serde(with = "hash", skip_serializing_if = "is_default")]
    content: u64,
    #[serde(with = "hash", skip_serializing_if = "is_default")]
    fields: u64,
    #[serde(with = "hash", skip_serializing_if = "is_default")]
    name: u64,
    #[serde(with = "hash", skip_serializing_if = "is_default")]
    outcome: u64,
    #[serde(with = "hash", skip_serializing_if = "is_default")]
    trial: u64,
}

/// Defines a row. Each begins with the same fields, and leaves out those that have their default.
macro_rules! row {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty,)* }) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name<'a> {
            #[serde(skip_serializing_if = "is_default")]
            pub id: Hash,
            /// The start and the duration.
            #[serde(skip_serializing_if = "is_default")]
            pub times_ms: [Option<u64>; 2],
            /// The line and the byte.
            pub place: [u64; 2],
            /// Where the row stands among those of its kind under one `file` line.
            #[serde(skip_serializing_if = "is_default")]
            pub order: u32,
            #[serde(skip_serializing_if = "is_default")]
            pub scope: u32,
            #[serde(skip_serializing_if = "is_default")]
            pub prompt: u32,
            $($(#[$attribute])* #[serde(skip_serializing_if = "is_default")] pub $field: $kind,)*
        }

        impl $name<'_> {
            pub fn head(&self) -> StoredHead {
                let Self { id, times_ms, place, order, scope, prompt, .. } = *self;
                StoredHead { id, times_ms, place, order, scope, prompt }
            }

            pub fn of(StoredHead { id, times_ms, place, order, scope, prompt }: StoredHead) -> Self {
                Self { id, times_ms, place, order, scope, prompt, ..Self::default() }
            }
        }
    };
}

/// The fields that every row has.
#[derive(Clone, Copy)]
pub struct StoredHead {
    pub id: Hash,
    pub times_ms: [Option<u64>; 2],
    pub place: [u64; 2],
    pub order: u32,
    pub scope: u32,
    pub prompt: u32,
}

row!(StoredCall {
    /// What a result, a link or a provisional row names the call by.
    likeness: Hash,
    /// A longer state of its log replaces it, even under another id.
    is_provisional: bool,
    turn_id: Hash,
    /// In version 1, a call names its turn by that turn's `number`.
    turn: Option<u32>,
    #[serde(borrow)]
    tool: Cow<'a, str>,
    subtool: Option<Cow<'a, str>>,
    argument: Option<Cow<'a, str>>,
    is_open: bool,
    has_failed: bool,
    is_superseded: bool,
    error: Option<Cow<'a, str>>,
    stopped_by: Option<StoppedBy>,
    spent_on: Option<SpentOn>,
    work_ms: Option<u64>,
    /// The bounded part of the work, the hooks' time and the approval's.
    waits_ms: [u64; 3],
    context_bytes: Option<u64>,
    tie: Tie,
    tied_to: Hash,
    is_script: bool,
    repeat: Hash,
    /// The input and the output. They are the call's own if it has no turn.
    tokens: [u64; 2],
    carried_tokens: Option<u64>,
    /// The three shares of a [`CacheMix`](crate::table::CacheMix), and its size.
    carried_mix: Option<[u16; 4]>,
    carried_terms: Terms,
});

row!(StoredTurn {
    likeness: Hash,
    is_provisional: bool,
    kind: TurnKind,
    follows_compaction: bool,
    tokens: Tokens,
    billing: Billing,
    lead_ms: u32,
    /// A running total states these tokens, of which the others here were used before its log began.
    stated_tokens: Option<Tokens>,
    stated_billing: Billing,
    inherited_tokens: Option<Tokens>,
    inherited_billing: Billing,
    reach: Reach,
    /// When that log began, and the time up to which the total holds.
    stated_since_ms: Option<u64>,
    stated_until_ms: Option<u64>,
    error: Option<Cow<'a, str>>,
    miss_reason: Option<Cow<'a, str>>,
    /// How many events share its tokens. In version 1, only a turn of a dialogue has this.
    calls: Option<u32>,
    /// The input of the start, of calls, and in version 1 outside any dialogue. The rest is conversation.
    context: [u64; 3],
    /// The reason, and the lost tokens.
    cache_break: Option<(Cow<'a, str>, u64)>,
    /// Only version 1 has these three.
    number: u32,
    is_total: bool,
    is_attributed: bool,
});

row!(StoredNote {
    kind: Option<NoteKind>,
    text: Option<Cow<'a, str>>,
    task: Option<Cow<'a, str>>,
    error: Option<Cow<'a, str>>,
});

row!(StoredReply {
    kind: ReplyKind,
    /// The task that a result has left running.
    begins: Hash,
    has_failed: bool,
    error: Option<Cow<'a, str>>,
    stopped_by: Option<StoppedBy>,
    text_bytes: u64,
    work_ms: Option<u64>,
    approval_ms: u64,
});

/// The [counts](crate::table::Usage::counts) of a usage.
pub type Tokens = [u64; 5];
