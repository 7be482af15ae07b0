//! Where the fields of an event are in records that have other names for them.

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use super::rules::{self, Broken, Field, Scalar, Value, Values};
use super::{Scope, ScopeParts, Status, Unknown};
use crate::error::{Error, Result};
use crate::limits;
use crate::scan::json::Decimal;

const END: &str = "ended_at_ms";
/// Each unit comes with the power of ten that turns it into milliseconds.
const UNITS: [(&str, i32); 4] = [(":s", 3), (":ms", 0), (":us", -3), (":ns", -6)];
const OK_WORDS: [&str; 8] =
    ["ok", "success", "succeeded", "successful", "completed", "complete", "done", "true"];
const ERROR_WORDS: [&str; 8] =
    ["error", "errored", "failed", "failure", "fail", "timeout", "timed_out", "false"];

/// Where the fields of an event are in your own records. A field that it does not name is looked for
/// under its usual key, and a time that a record lacks is unknown.
#[derive(Clone, Debug, Default)]
pub struct Mapping {
    sources: Vec<FieldSource>,
    pub(crate) scope: ScopeParts<Option<String>>,
    /// The `FIELD=PATH` pairs, as they were given.
    pub(crate) pairs: Vec<String>,
}

#[derive(Clone, Debug)]
struct FieldSource {
    field: Field,
    path: String,
    scale: i32,
    is_inverted: bool,
    /// Whether the path holds the call's end, from which the duration follows.
    is_end: bool,
}

impl Mapping {
    /// Adds `FIELD=PATH`, where the path is dotted. The path of a time may end in `:s`, `:ms`, `:us`
    /// or `:ns`, and the path of the status may begin with `!`. `ended_at_ms` can stand for the duration.
    pub fn field(mut self, pair: &str) -> Result<Self> {
        let wrong = |why: &str| Error::usage(format!("cannot map {pair:?}: {why}"));
        self.pairs.push(pair.to_owned());
        let (name, path) = pair.split_once('=').ok_or_else(|| wrong("expected FIELD=PATH"))?;
        let (name, path) = (name.trim(), path.trim());
        let field = Field::from_key(name.as_bytes()).or((name == END).then_some(Field::Duration));
        let is_time = field.is_some_and(|field| field == Field::StartedAt || field.is_duration());
        let with_unit =
            UNITS.iter().find_map(|&(unit, scale)| Some((path.strip_suffix(unit)?, scale)));
        let (path, scale) = with_unit.filter(|_| is_time).unwrap_or((path, 0));
        let inverted = path.strip_prefix('!').filter(|_| field == Some(Field::Status));
        let (path, is_inverted) = (inverted.unwrap_or(path).to_owned(), inverted.is_some());
        match (field, Scope::KEYS.iter().position(|key| *key == name)) {
            _ if !(1..=limits::KEY_BYTES).contains(&path.len()) => {
                return Err(wrong("a path has 1 to 255 bytes"));
            }
            _ if is_time && path.contains(':') && with_unit.is_none() => {
                return Err(wrong("the unit is s, ms, us or ns"));
            }
            (Some(field), _) if self.source(field).is_some() => {
                return Err(wrong("that field has a path already"));
            }
            (Some(field), _) if field != Field::Unknown => self.sources.push(FieldSource {
                field,
                path,
                scale,
                is_inverted,
                is_end: name == END,
            }),
            (_, Some(part)) => self.scope[part] = Some(path),
            _ => {
                let own =
                    Field::ALL.into_iter().filter(|&field| field != Field::Unknown).map(Field::key);
                return Err(wrong(&format!(
                    "the field is one of {}",
                    own.chain([END]).chain(Scope::KEYS).collect::<Vec<_>>().join(", ")
                )));
            }
        }
        Ok(self)
    }

    pub(crate) fn path(&self, field: Field) -> &str {
        self.source(field).map_or(field.key(), |source| &source.path)
    }

    /// The fields that are at `path`.
    pub(crate) fn fields(&self, path: &str) -> impl Iterator<Item = Field> {
        let named = self
            .sources
            .iter()
            .filter(move |source| source.path == path)
            .map(|source| source.field);
        let is_free = named.clone().next().is_none();
        named.chain(
            Field::from_key(path.as_bytes())
                .filter(|&field| is_free && self.source(field).is_none()),
        )
    }

    pub(crate) fn leads_through(&self, path: &str) -> bool {
        self.sources
            .iter()
            .any(|source| source.path.strip_prefix(path).is_some_and(|rest| rest.starts_with('.')))
    }

    /// Whether each field has a top-level key to itself, which no wanted `part` shares.
    pub(crate) fn is_flat(&self, is_part: impl Fn(&str) -> bool) -> bool {
        self.sources.iter().all(|FieldSource { path, .. }| {
            !path.contains('.') && self.fields(path).count() == 1 && !is_part(path)
        })
    }

    /// Whether a whole number at the field's path is the field's value as it stands.
    pub(crate) fn is_plain(&self, field: Field) -> bool {
        self.source(field).is_none_or(|source| source.scale == 0 && !source.is_end)
    }

    pub(crate) fn status(&self, found: &Scalar<'_>) -> Option<Status> {
        let is_among = |words: &[&str], word: &str| {
            words.iter().any(|it| it.eq_ignore_ascii_case(word.trim()))
        };
        let is_ok = match found {
            Scalar::Boolean(is_ok) => *is_ok,
            Scalar::String(word) if is_among(&OK_WORDS, word) => true,
            Scalar::String(word) if is_among(&ERROR_WORDS, word) => false,
            _ => return None,
        };
        let is_inverted = self.source(Field::Status).is_some_and(|source| source.is_inverted);
        Some(if is_ok != is_inverted { Status::Ok } else { Status::Error })
    }

    /// Converts `found` to what our own events would have for the field. An invalid value stays
    /// invalid, so that the rules report it.
    pub(crate) fn value<'a>(&self, field: Field, found: Scalar<'a>) -> Value<'a> {
        let source = self.source(field);
        let is_instant = field == Field::StartedAt || source.is_some_and(|source| source.is_end);
        let number = |text: &str| {
            let number =
                Decimal::parse_scaled(text.trim(), source.map_or(0, |source| source.scale));
            number.and_then(Decimal::rounded).or_else(|| match field {
                _ if is_instant => instant_ms(text),
                _ if field.is_duration() => duration_ms(text),
                _ => None,
            })
        };
        match (field, found) {
            (Field::Status, found) => Value::String(match (self.status(&found), found) {
                (Some(Status::Ok), _) => "ok".into(),
                (Some(Status::Error), _) => "error".into(),
                (None, Scalar::String(text)) => {
                    format!("{:?}", &text[..text.floor_char_boundary(80)]).into()
                }
                (None, Scalar::Number(number)) => number,
                (None, Scalar::Null) => "null".into(),
                (None, _) => "a list or an object".into(),
            }),
            (_, Scalar::Null) => Value::Absent,
            (_, Scalar::Number(text) | Scalar::String(text))
                if field.is_integer() || field.is_duration() || field == Field::CarriedTokens =>
            {
                number(&text).map_or(Value::Other, |number| Value::Number(number.into()))
            }
            (_, Scalar::Number(text) | Scalar::String(text)) => Value::String(text),
            (Field::Error, _) if source.is_none() => Value::Absent,
            _ => Value::Other,
        }
    }

    /// Returns the start and the duration, given the numbers at their paths. `unknown` marks the times
    /// that were absent; a duration that follows from an end is unknown if the start is.
    pub(crate) fn times(&self, [start, second]: [u64; 2], unknown: &mut Unknown) -> [u64; 2] {
        let is_end = self.source(Field::Duration).is_some_and(|source| source.is_end);
        unknown.duration_ms |= is_end && unknown.started_at_ms;
        [start, if is_end { second.saturating_sub(start) } else { second }]
    }

    fn source(&self, field: Field) -> Option<&FieldSource> {
        self.sources.iter().find(|source| source.field == field)
    }
}

impl Values {
    /// Marks the times that a mapped record lacks as unknown, and turns an end into a duration.
    pub fn complete(&mut self, mapping: &Mapping) {
        let times = [Field::StartedAt, Field::Duration];
        let mut lacking = rules::unknown(&self.fields[Field::Unknown as usize]);
        for field in times {
            if let value @ Value::Absent = &mut self.fields[field as usize] {
                *value = Value::Number(0.into());
                lacking.insert(field.key());
            }
        }
        if let [Some(start), Some(second)] =
            times.map(|field| rules::amount(&self.fields[field as usize]))
        {
            self.set(
                Field::Duration,
                Value::Number(mapping.times([start, second], &mut lacking)[1].into()),
            );
        }
        self.set(Field::Unknown, Value::Keys(lacking));
    }

    /// Says why a mapped record is invalid, naming the user's path as well as our field.
    pub fn explain(&self, broken: Broken, index: u64, mapping: &Mapping) -> Error {
        let Broken::Rule(field) = broken else { return broken.into_error(index) };
        let rule = match (field, &self.fields[field as usize]) {
            (_, Value::Absent) => "is missing".to_owned(),
            (Field::Status, Value::String(found)) => {
                format!("is {found}, which is neither a boolean nor a word such as ok or failed")
            }
            (Field::Tool | Field::Error, _) => "must be a non-empty string".to_owned(),
            (Field::StartedAt | Field::Duration, _) => {
                "must be a non-negative number, or for a start or an end RFC 3339".to_owned()
            }
            _ => "must be a non-negative number".to_owned(),
        };
        Error::invalid(format!(
            "the {} of record {index}, at {:?}, {rule}",
            field.key(),
            mapping.path(field)
        ))
    }
}

/// Parses an RFC 3339 timestamp. One without an offset is taken to be in UTC.
fn instant_ms(text: &str) -> Option<u64> {
    let parser = DateTimeParser::new();
    let in_utc = |_| TimeZone::UTC.to_timestamp(parser.parse_datetime(text)?);
    parser.parse_timestamp(text).or_else(in_utc).ok()?.as_millisecond().try_into().ok()
}

/// Parses an ISO 8601 duration in seconds, such as `PT1.5S`.
fn duration_ms(text: &str) -> Option<u64> {
    Decimal::parse_scaled(text.strip_prefix("PT")?.strip_suffix('S')?, 3)?.rounded()
}
