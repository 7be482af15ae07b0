//! One value of a column or a measure, and what it means.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde::{Serialize, Serializer};

use super::order::compare_values;
use super::position::Position;
use super::prices::Usd;
use super::rate::Rate;
use super::reward::Reward;

/// What a column's values mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// The id of a run.
    Id,
    /// A short text, such as a model's name.
    Name,
    /// The path of a folder or a file.
    Path,
    /// What a user wrote, which is cut to 300 characters.
    Words,
    /// An error's message.
    Message,
    /// A field of the user's own. Its values are texts, which may all spell numbers.
    Field,
    /// A count, of tokens or of anything else.
    Count,
    /// A number of bytes.
    Bytes,
    /// Milliseconds since 1970.
    Time,
    /// A number of milliseconds.
    Duration,
    /// A run's reward.
    Reward,
    /// US dollars.
    Dollars,
    /// A share between 0 and 1.
    Rate,
    /// A place in an input.
    Position,
}

/// One value of a table. It serializes as what it holds.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Datum<'a> {
    /// The input does not say.
    #[default]
    Unknown,
    /// A count, a size, a time or a duration.
    Number(u64),
    /// A mean, which need not be whole.
    Mean(f64),
    /// A share.
    Rate(Rate),
    /// A reward.
    Reward(Reward),
    /// A cost.
    Dollars(Usd),
    /// Any text.
    Text(Cow<'a, str>),
    /// A place in an input.
    Position(Box<Position>),
}

/// Numbers of every unit are compared as whole billionths.
pub const BILLION: i128 = 1_000_000_000;

impl Unit {
    /// Whether its values are numbers.
    pub fn is_numeric(self) -> bool {
        use Unit::{Bytes, Count, Dollars, Duration, Rate, Reward, Time};
        matches!(self, Count | Bytes | Time | Duration | Reward | Dollars | Rate)
    }
}

impl<'a> Datum<'a> {
    /// Spells the value as a filter tests it, unless it is unknown. A position is `FILE:LINE`.
    pub fn spelling(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Unknown => return None,
            Self::Number(number) => number.to_string().into(),
            Self::Mean(mean) => mean.to_string().into(),
            Self::Rate(rate) => rate.to_string().into(),
            Self::Reward(reward) => reward.to_string().into(),
            Self::Dollars(cost) => f64::from(*cost).to_string().into(),
            Self::Text(text) => (**text).into(),
            Self::Position(position) => format!("{}:{}", position.file, position.line).into(),
        })
    }

    pub(crate) fn into_spelling(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Text(text) => Some(text),
            other => other.spelling().map(|text| text.into_owned().into()),
        }
    }

    pub(crate) fn into_owned(self) -> Datum<'static> {
        match self {
            Self::Unknown => Datum::Unknown,
            Self::Number(number) => Datum::Number(number),
            Self::Mean(mean) => Datum::Mean(mean),
            Self::Rate(rate) => Datum::Rate(rate),
            Self::Reward(reward) => Datum::Reward(reward),
            Self::Dollars(cost) => Datum::Dollars(cost),
            Self::Text(text) => Datum::Text(text.into_owned().into()),
            Self::Position(position) => Datum::Position(position),
        }
    }

    pub(crate) fn billionths(&self) -> Option<i128> {
        Some(match *self {
            Self::Number(number) => i128::from(number) * BILLION,
            Self::Mean(mean) => (mean * BILLION as f64).round() as i128,
            Self::Rate(rate) => i128::from(rate.ten_thousandths()) * (BILLION / 10_000),
            Self::Reward(reward) => reward.billionths().into(),
            Self::Dollars(cost) => cost.billionths().into(),
            Self::Unknown | Self::Text(_) | Self::Position(_) => return None,
        })
    }

    /// The order of every sorted list: numbers from the highest, texts from the lowest, and then what is
    /// unknown.
    pub(crate) fn list_order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(own), Self::Number(theirs)) => theirs.cmp(own),
            (Self::Unknown, _) | (_, Self::Unknown) => {
                (*self == Self::Unknown).cmp(&(*other == Self::Unknown))
            }
            (Self::Text(own), Self::Text(theirs)) => compare_values(own, theirs),
            (Self::Position(own), Self::Position(theirs)) => {
                (&own.file, own.byte).cmp(&(&theirs.file, theirs.byte))
            }
            _ => other.billionths().cmp(&self.billionths()),
        }
    }
}

macro_rules! data_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl<'a> From<$type> for Datum<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

data_from! {
    u32 => Number, u64 => Number, f64 => Mean, Rate => Rate, Reward => Reward, Usd => Dollars,
    &'a str => Text, String => Text, Cow<'a, str> => Text, Position => Position
}

impl<'a, T: Into<Datum<'a>>> From<Option<T>> for Datum<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unknown, T::into)
    }
}

impl Serialize for Datum<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Unknown => serializer.serialize_none(),
            Self::Number(number) => number.serialize(serializer),
            Self::Mean(mean) => mean.serialize(serializer),
            Self::Rate(rate) => rate.serialize(serializer),
            Self::Reward(reward) => reward.serialize(serializer),
            Self::Dollars(cost) => f64::from(*cost).serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Position(position) => position.serialize(serializer),
        }
    }
}
