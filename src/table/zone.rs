//! The time zone in which days begin and times are shown.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::TimeZone;

use crate::error::Error;

/// A time zone. It is parsed from a name such as `Europe/Paris`, or `local`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone(pub(crate) TimeZone);

impl Zone {
    /// The user's own zone. Like `date`, it is UTC where the system names none.
    pub fn of_user() -> Self {
        TimeZone::try_system().map_or_else(|_| Self::default(), Self::of)
    }

    /// Systems have several names for UTC, and snapshots merge only if their zones have the same.
    fn of(zone: TimeZone) -> Self {
        let name = zone.iana_name().map(|name| name.trim_start_matches("Etc/"));
        if matches!(name, Some("UTC" | "UCT" | "Universal" | "Zulu")) {
            Self::default()
        } else {
            Self(zone)
        }
    }

    /// A time as in `2026-03-01 14:30:00`, unless it is past the year 9999.
    pub fn date_and_time(&self, ms: u64) -> Option<String> {
        Some(self.0.to_datetime(timestamp(ms)?).to_string()[..19].replace('T', " "))
    }

    /// The ISO week, as in `2026-W09`.
    pub(crate) fn week(&self, ms: u64) -> Option<String> {
        let date = self.0.to_datetime(timestamp(ms)?).date().iso_week_date();
        Some(format!("{}-W{:02}", date.year(), date.week()))
    }

    /// The milliseconds of the day that has `ms`.
    pub(crate) fn day(&self, ms: u64) -> Option<Range<u64>> {
        let date = self.0.to_datetime(timestamp(ms)?).date();
        let [start, end] = [date, date.tomorrow().ok()?].map(|date| {
            let start = self.0.to_timestamp(date.into()).ok()?;
            Some(start.as_millisecond().try_into().unwrap_or(0))
        });
        Some(start?..end?)
    }
}

fn timestamp(ms: u64) -> Option<Timestamp> {
    Timestamp::from_millisecond(ms.try_into().ok()?).ok()
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let zone = if name == "local" {
            TimeZone::try_system()
        } else {
            DateTimeParser::new().parse_time_zone(name)
        };
        zone.map(Self::of).map_err(|_| {
            Error::usage(match name {
                "local" => "the system does not say its time zone; give its name".to_owned(),
                _ => {
                    format!("{name:?} is no time zone; give a name such as Europe/Paris, or local")
                }
            })
        })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A zone without a name has a rule, which a snapshot can store in its place.
        let spelled = DateTimePrinter::new().time_zone_to_string(&self.0);
        f.write_str(spelled.as_deref().unwrap_or("local"))
    }
}
