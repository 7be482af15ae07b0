//! Binary files. Each kind is turned into the JSON that says the same, with only what is read of it,
//! so the formats need to know nothing else.

#[cfg(feature = "zip")]
mod eval;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(any(feature = "parquet", feature = "protobuf", feature = "sqlite"))]
mod pipeline;
#[cfg(feature = "protobuf")]
mod protobuf;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::path::Path;

#[cfg(feature = "parquet")]
pub use self::parquet::Table;

use super::Settings;
use crate::error::Result;
use crate::scan::input::Stream;
use crate::scan::json::is_whitespace;
use crate::scan::pool::Pool;

/// Beyond those of the formats within.
pub const EXTENSIONS: [&str; 8] =
    [".db", ".sqlite", ".parquet", ".binpb", ".pb", ".bin", ".zst", ".zstd"];

#[derive(Clone, Copy)]
pub enum Binary {
    Parquet,
    Zip,
    Sqlite,
    /// OTLP. The Collector puts a length before each message.
    Protobuf {
        #[cfg_attr(not(feature = "protobuf"), allow(dead_code))]
        has_lengths: bool,
    },
}

/// What a binary file holds.
#[cfg_attr(not(any(feature = "protobuf", feature = "zip")), allow(dead_code))]
pub enum Opened<'a> {
    /// JSON, whose format has yet to be told.
    Json(Stream<'a>),
    #[cfg(feature = "parquet")]
    Table(Table),
    #[cfg(feature = "sqlite")]
    Log(crate::table::Format, Stream<'a>),
    /// Nothing that we read, for this reason.
    Unreadable(&'static str),
}

impl Binary {
    pub fn of(prefix: &[u8]) -> Option<Self> {
        Some(match prefix {
            [b'P', b'A', b'R', b'1', ..] => Self::Parquet,
            _ if prefix.starts_with(b"SQLite format 3\0") => Self::Sqlite,
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            [0..8, _, _, _, 0x28, 0xB5, 0x2F, 0xFD, ..] => Self::Protobuf { has_lengths: true },
            [0..8, _, _, _, message @ ..]
                if !prefix.starts_with(&[0; 4])
                    && (is_export(message) || message.starts_with(br#"{"resource"#)) =>
            {
                Self::Protobuf { has_lengths: true }
            }
            message if is_export(message) => Self::Protobuf { has_lengths: false },
            _ => return None,
        })
    }

    #[cfg_attr(
        not(all(feature = "parquet", feature = "protobuf", feature = "sqlite", feature = "zip")),
        allow(unused)
    )]
    pub fn open<'a>(
        self,
        stream: Stream<'a>,
        path: Option<&Path>,
        pool: &Pool,
        settings: &Settings,
    ) -> Result<Opened<'a>> {
        let progress = stream.progress.clone();
        Ok(match self {
            #[cfg(feature = "parquet")]
            Self::Parquet => Opened::Table(Table::open(stream.into_plain_file()?)?),
            #[cfg(feature = "zip")]
            Self::Zip => match eval::open(stream.into_file()?) {
                Ok(samples) => Opened::Json(Stream::of_json(samples, &progress)),
                Err(eval::Refusal::Damaged(error)) => return Err(error),
                Err(eval::Refusal::Other(why)) => Opened::Unreadable(why),
            },
            #[cfg(feature = "protobuf")]
            Self::Protobuf { has_lengths } => {
                let lines = protobuf::lines(stream, has_lengths, pool, settings);
                Opened::Json(Stream::of_json(lines, &progress))
            }
            #[cfg(feature = "sqlite")]
            Self::Sqlite => match sqlite::lines(stream, path)? {
                Some((format, lines)) => Opened::Log(format, Stream::of_json(lines, &progress)),
                None => {
                    Opened::Unreadable("it is an SQLite database, but not opencode's or OpenClaw's")
                }
            },
            #[allow(unreachable_patterns)]
            _ => Opened::Unreadable("it is a kind of binary file that this build leaves out"),
        })
    }
}

/// The first tag is also a line feed. But the next is that of a resource or of its spans, and the
/// tags and lengths that follow are control bytes, which JSON lacks.
fn is_export(message: &[u8]) -> bool {
    let [0x0A, rest @ ..] = message else { return false };
    let after_length =
        rest.iter().take(5).position(|byte| byte & 0x80 == 0).and_then(|last| rest.get(last + 1));
    let is_binary = |&byte: &u8| (1..b' ').contains(&byte) && !is_whitespace(byte);
    matches!(after_length, Some(0x0A | 0x12 | 0x1A)) && rest.iter().take(1 << 10).any(is_binary)
}

#[cfg(any(feature = "parquet", feature = "protobuf", feature = "zip"))]
fn damaged(what: &str, cause: impl std::fmt::Display) -> crate::error::Error {
    crate::error::Error::invalid(format!("{what} is cut short or corrupt: {cause}"))
}
