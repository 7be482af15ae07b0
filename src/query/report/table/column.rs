//! What a column of a table is, and what it holds.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

use crate::query::fold::Position;
use crate::table::Reward;
use crate::table::prices::Usd;

/// All that there is to know of a column. Sorting, tests, JSON and schemas all derive from this.
pub struct Column<Row: 'static> {
    pub name: &'static str,
    pub unit: Unit,
    /// A text is always borrowed from the row.
    pub get: fn(&Row) -> Datum<'_>,
}

/// What a column's values mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// The id of a run.
    Id,
    /// A short text, such as a model's name.
    Name,
    /// The path of a folder.
    Path,
    /// What a user wrote, which is cut to 300 characters.
    Words,
    /// An error's message.
    Message,
    /// A count, of tokens or of anything else.
    Count,
    /// Milliseconds since 1970.
    Time,
    /// A number of milliseconds.
    Duration,
    /// A [`Reward`].
    Reward,
    /// US dollars.
    Dollars,
    /// A [`Position`].
    Position,
}

/// One value of a table. It serializes as what it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Datum<'a> {
    /// The input does not say.
    Unknown,
    /// A count, a time or a duration.
    Number(u64),
    /// A reward.
    Reward(Reward),
    /// A cost.
    Dollars(Usd),
    /// Any text.
    Text(Cow<'a, str>),
    /// A place in an input.
    Position(&'a Position),
}

impl Unit {
    /// Whether a table can be sorted by such a column.
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Count | Self::Time | Self::Duration | Self::Reward | Self::Dollars)
    }
}

impl<'a> Datum<'a> {
    pub(super) fn number(number: Option<impl Into<u64>>) -> Self {
        number.map_or(Self::Unknown, |number| Self::Number(number.into()))
    }

    pub(super) fn dollars(amount: Option<Usd>) -> Self {
        amount.map_or(Self::Unknown, Self::Dollars)
    }

    pub(super) fn text(text: Option<&'a str>) -> Self {
        text.map_or(Self::Unknown, |text| Self::Text(text.into()))
    }

    /// Returns a number by which a column sorts. It is 0 only for what is unknown.
    pub(super) fn rank(&self) -> u64 {
        match *self {
            Self::Number(number) | Self::Dollars(Usd(number)) => number.saturating_add(1),
            Self::Reward(reward) => reward.billionths().abs_diff(i64::MIN),
            _ => 0,
        }
    }

    /// Spells the value as a filter tests it, unless it is unknown. A position is `FILE:LINE`.
    pub fn spelling(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Unknown => return None,
            Self::Number(number) => number.to_string().into(),
            Self::Reward(reward) => reward.to_string().into(),
            Self::Dollars(cost) => f64::from(*cost).to_string().into(),
            Self::Text(text) => (**text).into(),
            Self::Position(position) => format!("{}:{}", position.file, position.line).into(),
        })
    }
}

impl Serialize for Datum<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Unknown => serializer.serialize_none(),
            Self::Number(number) => number.serialize(serializer),
            Self::Reward(reward) => reward.serialize(serializer),
            Self::Dollars(cost) => cost.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Position(position) => position.serialize(serializer),
        }
    }
}

/// A failure without a message must not look like no failure.
pub fn error(message: Option<&str>) -> Datum<'_> {
    Datum::text(message.map(|message| if message.is_empty() { "(no message)" } else { message }))
}
