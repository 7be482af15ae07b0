//! The stored form of an archive. A field that is added here needs a default.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::formats::Format;
use crate::model::{NoteKind, SpentOn, Standing, StoppedBy};

#[derive(Serialize, Deserialize)]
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
    File(StoredFile),
    /// It holds for the rows that follow. A scope has its number in the file, and its content only the first time.
    Scope(u32, Option<StoredScope>),
    #[serde(borrow)]
    Call(StoredCall<'a>),
    Turn(StoredTurn<'a>),
    Note(StoredNote<'a>),
    Offer {
        id: Hash,
        server: Cow<'a, str>,
        at_ms: Option<u64>,
    },
    End {
        crc32: u32,
    },
}

/// It is stored as 16 hexadecimal digits, since many programs read a number as a float.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hash(pub u64);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StoredFile {
    pub name: String,
    pub format: Format,
    pub standing: Standing,
    pub has_text: bool,
    pub growth: [u64; 2],
    pub failures_lower_bound: bool,
    pub tokens_may_count_twice: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StoredScope {
    pub parts: BTreeMap<String, String>,
    /// The start of the whole run, by which a split places it.
    pub run_start_ms: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredCall<'a> {
    pub id: Hash,
    /// A longer state of its file replaces it, even under another id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_provisional: bool,
    #[serde(borrow)]
    pub tool: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub subtool: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub argument: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_failed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped_by: Option<StoppedBy>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub spent_on: Option<SpentOn>,
    /// The start and the duration.
    pub times_ms: [Option<u64>; 2],
    #[serde(default, skip_serializing_if = "is_default")]
    pub work_ms: Option<u64>,
    /// The bounded part of the work, the hooks' time and the approval's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits_ms: [u64; 3],
    /// The input and the output.
    pub tokens: [u64; 2],
    #[serde(default, skip_serializing_if = "is_default")]
    pub context_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub carried_tokens: Option<u64>,
    /// The three shares of a [`CacheMix`](crate::model::CacheMix), and its size.
    #[serde(default, skip_serializing_if = "is_default")]
    pub carried_mix: Option<[u16; 4]>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeat: Option<Hash>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompt: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn: Option<u32>,
    /// The line and the byte.
    pub place: [u64; 2],
}

#[derive(Serialize, Deserialize)]
pub struct StoredTurn<'a> {
    pub id: Hash,
    /// A longer state of its file replaces it, even under another id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_provisional: bool,
    pub number: u32,
    pub times_ms: [Option<u64>; 2],
    /// All input; of that, what was read from the cache, written to it, and written for an hour; and the output.
    pub tokens: [u64; 5],
    /// The input of the start, of calls, and outside any dialogue. The rest is conversation.
    pub context: [u64; 3],
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_total: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_attributed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows_compaction: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<Cow<'a, str>>,
    /// The reason, and the lost tokens.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_break: Option<(Cow<'a, str>, u64)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompt: u32,
    pub place: [u64; 2],
}

#[derive(Serialize, Deserialize)]
pub struct StoredNote<'a> {
    pub id: Hash,
    pub kind: NoteKind,
    pub times_ms: [Option<u64>; 2],
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub task: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompt: u32,
    pub place: [u64; 2],
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl std::fmt::Display for Hash {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for Hash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u64::from_str_radix(<&str>::deserialize(deserializer)?, 16)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}
