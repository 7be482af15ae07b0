//! A span as OTLP/JSON spells it.

use std::borrow::Cow;

use serde::Deserialize;

use crate::formats::logs::id::Id;
use crate::json::Text;
use crate::json::de::Raw;

const NANOSECONDS_PER_MS: u64 = 1_000_000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Span<'a> {
    pub trace_id: Text<'a>,
    pub span_id: Text<'a>,
    pub parent_span_id: Text<'a>,
    pub name: Text<'a>,
    pub start_time_unix_nano: Raw<'a>,
    pub end_time_unix_nano: Raw<'a>,
    pub attributes: Vec<Attribute<'a>>,
    /// Read only for a failure.
    pub events: Raw<'a>,
    pub status: SpanStatus<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Attribute<'a> {
    pub key: Text<'a>,
    pub value: AnyValue<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct AnyValue<'a> {
    pub string_value: Text<'a>,
    #[serde(alias = "doubleValue", alias = "boolValue")]
    int_value: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct SpanEvent<'a> {
    pub name: Text<'a>,
    pub attributes: Vec<Attribute<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct SpanStatus<'a> {
    pub code: Raw<'a>,
    pub message: Text<'a>,
}

impl<'a> Span<'a> {
    /// The first of the attributes `keys` that holds a string with something in it.
    pub fn text(&self, keys: &[&str]) -> Option<Text<'a>> {
        text_of(&self.attributes, keys)
    }

    pub fn count(&self, keys: &[&str]) -> Option<u64> {
        let count = |value: &AnyValue<'_>| {
            value.int_value.unsigned().or_else(|| value.string_value.decode().parse().ok())
        };
        values_of(&self.attributes, keys).find_map(count)
    }

    /// The first of those attributes that holds a string, a number or a boolean, as text.
    pub fn scalar(&self, keys: &[&str]) -> Option<Cow<'a, str>> {
        values_of(&self.attributes, keys).find_map(|value| match value.string_value {
            text if text == "" => value.int_value.scalar(),
            text => Some(text.decode()),
        })
    }

    /// Its own id and its parent's. Without an id, it is known by its `spelling`.
    pub fn ids(&self, spelling: &[u8]) -> (Id, Option<Id>) {
        let trace = Id::of(self.trace_id.spelling());
        let own = trace.and(if self.span_id == "" { spelling } else { self.span_id.spelling() });
        (own, (self.parent_span_id != "").then(|| trace.and(self.parent_span_id.spelling())))
    }

    pub fn has_error_status(&self) -> bool {
        matches!(self.status.code.0, b"2" | br#""2""# | br#""STATUS_CODE_ERROR""#)
    }

    /// The type and the message of its first exception.
    pub fn exception(&self) -> [Option<Text<'a>>; 2] {
        let events: Vec<SpanEvent<'a>> = self.events.read().unwrap_or_default();
        let exceptions = || events.iter().filter(|event| event.name == "exception");
        ["exception.type", "exception.message"]
            .map(|key| exceptions().find_map(|event| text_of(&event.attributes, &[key])))
    }

    /// Its start and its duration, which is taken in nanoseconds and then rounded.
    pub fn times_ms(&self) -> [Option<u64>; 2] {
        // Protobuf cannot tell a time of 0 from none.
        let [start, end] = [self.start_time_unix_nano, self.end_time_unix_nano]
            .map(|ns| ns.unsigned().filter(|&ns| ns > 0));
        let duration = start.zip(end).map(|(start, end)| end.saturating_sub(start));
        [start, duration]
            .map(|ns| Some(ns?.saturating_add(NANOSECONDS_PER_MS / 2) / NANOSECONDS_PER_MS))
    }
}

/// In the order of `keys`.
fn values_of<'r, 'a>(
    attributes: &'r [Attribute<'a>],
    keys: &'r [&str],
) -> impl Iterator<Item = &'r AnyValue<'a>> {
    let find = |key: &&str| attributes.iter().find(|attribute| attribute.key == *key);
    keys.iter().filter_map(find).map(|attribute| &attribute.value)
}

fn text_of<'a>(attributes: &[Attribute<'a>], keys: &[&str]) -> Option<Text<'a>> {
    values_of(attributes, keys).map(|value| value.string_value).find(|text| *text != "")
}
