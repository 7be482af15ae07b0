//! A span as OTLP/JSON spells it.

use std::borrow::Cow;

use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::times_ms;
use crate::scan::json::{FromJson, Index, Raw, Text, compacted, object, write_string};

object! {
    pub struct Span<'a> {
        pub trace_id: Text<'a> = "traceId",
        pub span_id: Text<'a> = "spanId",
        pub parent_span_id: Text<'a> = "parentSpanId",
        pub name: Text<'a> = "name",
        pub start_time_unix_nano: Raw<'a> = "startTimeUnixNano",
        pub end_time_unix_nano: Raw<'a> = "endTimeUnixNano",
        pub attributes: Vec<Attribute<'a>> = "attributes",
        /// The events stay unparsed, since only a failure needs them.
        pub events: Raw<'a> = "events",
        pub status: SpanStatus<'a> = "status",
        /// The start and the end in nanoseconds, which readers of other envelopes set in place of the
        /// above.
        pub times_ns: Option<[Option<u64>; 2]>,
    }
}

#[derive(Default)]
pub struct Attribute<'a> {
    pub key: Text<'a>,
    pub value: AnyValue<'a>,
}

object! {
    struct AttributeInAnySpelling<'a> {
        key: Text<'a> = "key",
        value: AnyValue<'a> = "value",
    }
}

object! {
    pub struct AnyValue<'a> {
        pub string_value: Raw<'a> = "stringValue",
        /// It is any value that is no string.
        pub int_value: Raw<'a> = "intValue" | "doubleValue" | "boolValue" | "kvlistValue" | "arrayValue",
    }
}

object! {
    pub struct SpanEvent<'a> {
        pub name: Text<'a> = "name",
        pub attributes: Raw<'a> = "attributes",
    }
}

object! {
    pub struct SpanStatus<'a> {
        pub code: Raw<'a> = "code",
        pub message: Text<'a> = "message",
    }
}

impl<'a> Span<'a> {
    /// The first of the attributes `keys` that holds a string with something in it.
    pub fn text(&self, keys: &[&str]) -> Option<Text<'a>> {
        text_of(&self.attributes, keys)
    }

    /// The value of an attribute, if it is a scalar.
    pub fn value(&self, key: &str) -> Raw<'a> {
        values_of(&self.attributes, &[key]).next().map(AnyValue::scalar).unwrap_or_default()
    }

    pub fn count(&self, keys: &[&str]) -> Option<u64> {
        values_of(&self.attributes, keys).find_map(|value| value.scalar().unsigned())
    }

    /// The first of those attributes that holds a string, a number or a boolean, as text.
    pub fn scalar(&self, keys: &[&str]) -> Option<Cow<'a, str>> {
        values_of(&self.attributes, keys)
            .find_map(|value| value.scalar().scalar().filter(|it| !it.is_empty()))
    }

    /// The first of those attributes that holds an object or a list, as a JSON string with that JSON in it.
    pub fn structure(&self, keys: &[&str]) -> Option<Vec<u8>> {
        let is_structure = |value: &&AnyValue<'_>| matches!(value.int_value.0, [b'{' | b'[', ..]);
        let (value, mut json) = (values_of(&self.attributes, keys).find(is_structure)?, Vec::new());
        match self.times_ns {
            None => value.write_plain(&mut json, 0),
            Some(_) => json.extend(&*compacted(value.int_value.0)),
        }
        let mut quoted = Vec::with_capacity(json.len() + json.len() / 4);
        write_string(&mut quoted, &json);
        Some(quoted)
    }

    /// Returns the span's id and its parent's. A span without an id is known by its `spelling`.
    pub fn ids(&self, spelling: &[u8]) -> (Id, Option<Id>) {
        let trace = Id::of(self.trace_id.spelling());
        let own = trace.and(if self.span_id == "" { spelling } else { self.span_id.spelling() });
        (own, (self.parent_span_id != "").then(|| trace.and(self.parent_span_id.spelling())))
    }

    /// Some writers give a root a parent of zeros, or make it its own parent.
    pub fn is_root(&self) -> bool {
        let has_no_parent = self.parent_span_id.spelling().iter().all(|&digit| digit == b'0');
        self.trace_id != "" && (has_no_parent || self.parent_span_id == self.span_id)
    }

    pub fn has_error_status(&self) -> bool {
        self.status.code.signed() == Some(2) || self.status.code.text() == "STATUS_CODE_ERROR"
    }

    /// The type and the message of its first exception.
    pub fn exception(&self) -> [Option<Text<'a>>; 2] {
        let events: Vec<SpanEvent<'a>> = self.events.read().unwrap_or_default();
        let exceptions = || events.iter().filter(|event| event.name == "exception");
        ["exception.type", "exception.message"].map(|key| {
            exceptions().find_map(|event| text_of(&attributes(event.attributes), &[key]))
        })
    }

    /// Returns the span's start and its duration.
    pub fn times_ms(&self) -> [Option<u64>; 2] {
        let own = || [self.start_time_unix_nano, self.end_time_unix_nano].map(Raw::unsigned);
        // Protobuf cannot tell a time of 0 from none.
        let [start, end] = self.times_ns.unwrap_or_else(own).map(|ns| ns.filter(|&ns| ns > 0));
        times_ms(start, end)
    }
}

impl<'a> AnyValue<'a> {
    /// Values are not followed deeper than this.
    pub const MAX_DEPTH: usize = 32;

    pub fn scalar(&self) -> Raw<'a> {
        self.string_value.or(self.int_value)
    }

    /// Writes the JSON that OTLP's tagged form stands for.
    fn write_plain(&self, json: &mut Vec<u8>, depth: usize) {
        let Raw(other) = self.int_value;
        if !other.starts_with(b"{") || depth == Self::MAX_DEPTH {
            // A whole number is in a string, and a value of any other kind is taken for null.
            let number =
                if other.starts_with(b"\"") { self.int_value.text().spelling() } else { other };
            let plain = self.string_value.or(Raw(number)).0;
            return json.extend(if plain.is_empty() { b"null" } else { plain });
        }
        let items: Vec<Raw<'_>> = self.int_value.at("values").read().unwrap_or_default();
        let is_object = items.first().is_none_or(|item| item.at("key").is_given());
        json.push(if is_object { b'{' } else { b'[' });
        for (index, item) in items.into_iter().enumerate() {
            json.extend((index > 0).then_some(b','));
            if is_object {
                json.extend([b"\"", item.at("key").text().spelling(), b"\":"].concat());
            }
            let value = if is_object { item.at("value") } else { item };
            value.read::<AnyValue<'_>>().unwrap_or_default().write_plain(json, depth + 1);
        }
        json.push(if is_object { b'}' } else { b']' });
    }
}

impl<'a> Attribute<'a> {
    /// Makes an attribute from a value that is plain JSON, rather than OTLP's tagged form.
    pub fn plain(key: Text<'a>, value: Raw<'a>) -> Self {
        let value = match value.0.first() {
            Some(b'"') => AnyValue { string_value: value, ..AnyValue::default() },
            _ => AnyValue { int_value: value, ..AnyValue::default() },
        };
        Self { key, value }
    }

    /// Most members of a span are those of its attributes, and nearly all attributes are spelled so.
    #[inline(always)]
    fn usual(index: &mut Index<'a>) -> Option<Self> {
        index.usual_object(b":,:{:}}", |texts| {
            let [b"\"key\"", key @ [b'"', .., b'"'], b"\"value\"", [], kind, quoted, []] = texts
            else {
                return None;
            };
            let value = match (kind, quoted) {
                (b"\"stringValue\"", [b'"', .., b'"']) => {
                    AnyValue { string_value: Raw(quoted), ..AnyValue::default() }
                }
                (b"\"intValue\"", [b'"', .., b'"']) => {
                    AnyValue { int_value: Raw(quoted), ..AnyValue::default() }
                }
                _ => return None,
            };
            Some(Self { key: Raw(key).text(), value })
        })
    }
}

impl<'a> FromJson<'a> for Attribute<'a> {
    #[inline(always)]
    fn fill(&mut self, index: &mut Index<'a>) -> Option<()> {
        *self = Self::usual(index).or_else(|| {
            let mut any = AttributeInAnySpelling::default();
            any.fill(index).map(|()| Self { key: any.key, value: any.value })
        })?;
        Some(())
    }
}

/// Reads attributes that are listed as OTLP lists them, or that are a plain object.
pub fn attributes(json: Raw<'_>) -> Vec<Attribute<'_>> {
    match json.0.first() {
        Some(b'{') => json.members().map(|(key, value)| Attribute::plain(key, value)).collect(),
        _ => json.read().unwrap_or_default(),
    }
}

/// Yields the values of the attributes that `keys` name, in the order of `keys`.
fn values_of<'r, 'a>(
    attributes: &'r [Attribute<'a>],
    keys: &'r [&str],
) -> impl Iterator<Item = &'r AnyValue<'a>> {
    let find = |key: &&str| attributes.iter().find(|attribute| attribute.key == *key);
    keys.iter().filter_map(find).map(|attribute| &attribute.value)
}

fn text_of<'a>(attributes: &[Attribute<'a>], keys: &[&str]) -> Option<Text<'a>> {
    values_of(attributes, keys).map(|value| value.string_value.text()).find(|text| *text != "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spelling_reads_as_any_other_does() {
        let usual = r#"[{"key":"a","value":{"stringValue":"x:{"}}, {"key": "b", "value": {"intValue": "7"}},{}]"#;
        let mut index = Index::new(usual.as_bytes());
        assert!(index.eat(b'[') && Attribute::usual(&mut index).is_some());
        assert!(index.eat(b',') && Attribute::usual(&mut index).is_some());

        let spelled = |key: Text<'_>, value: &AnyValue<'_>| {
            [key.spelling(), value.string_value.0, value.int_value.0].map(<[u8]>::to_vec)
        };
        for at in 0..usual.len() {
            for edit in ["", " ", "  ", "\n", "x", "\"", ",", "{", "}"] {
                for rest in [&usual[at..], &usual[at + 1..]] {
                    let json = [&usual[..at], edit, rest].concat();
                    let quick: Option<Vec<Attribute<'_>>> = Raw(json.as_bytes()).read();
                    let slow: Option<Vec<AttributeInAnySpelling<'_>>> = Raw(json.as_bytes()).read();
                    assert_eq!(
                        quick.map(|all| Vec::from_iter(
                            all.iter().map(|it| spelled(it.key, &it.value))
                        )),
                        slow.map(|all| Vec::from_iter(
                            all.iter().map(|it| spelled(it.key, &it.value))
                        )),
                        "{json}"
                    );
                }
            }
        }
    }
}
