//! The contract, written plainly on serde_json, with the whole trace in memory.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Value, json};

#[derive(Debug, PartialEq)]
pub enum Refusal {
    NotJson,
    /// How our message must begin.
    Invalid(String),
}

struct Event {
    tool: String,
    started_at_ms: u128,
    duration_ms: u128,
    failed: bool,
    error: Option<String>,
    input_tokens: u128,
    output_tokens: u128,
}

pub fn summarize(input: &[u8]) -> Result<Value, Refusal> {
    let text = repair_surrogates(str::from_utf8(input).map_err(|_| Refusal::NotJson)?);
    let values = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>();
    let values: Vec<_> = values.collect::<Result<_, _>>().map_err(|_| Refusal::NotJson)?;
    let events = read_events(&values).map_err(Refusal::Invalid)?;

    let sum = |events: &[&Event], of: fn(&Event) -> u128| {
        events.iter().map(|event| of(event)).sum::<u128>()
    };
    let rate = |events: &[&Event]| match round(
        sum(events, |event| event.failed.into()) * 10_000,
        events.len(),
    ) {
        whole @ (0 | 10_000) => json!(whole / 10_000),
        rate => json!(rate as f64 / 10_000.0),
    };
    let all: Vec<&Event> = events.iter().collect();
    let sums: [fn(&Event) -> u128; 3] =
        [|event| event.duration_ms, |event| event.input_tokens, |event| event.output_tokens];
    if sums.iter().any(|&of| sum(&all, of) > u64::MAX.into()) {
        return Err(Refusal::Invalid("total_".into()));
    }
    let mut names: Vec<&str> = Vec::new();
    for event in &events {
        if !names.contains(&&*event.tool) {
            names.push(&event.tool);
        }
    }
    let tools = names.iter().map(|name| {
        let calls: Vec<_> = events.iter().filter(|event| event.tool == *name).collect();
        json!({
            "tool": name,
            "calls": calls.len(),
            "errors": sum(&calls, |event| event.failed.into()),
            "error_rate": rate(&calls),
            "total_duration_ms": sum(&calls, sums[0]),
            "avg_duration_ms": round(sum(&calls, sums[0]), calls.len()),
            "max_duration_ms": calls.iter().map(|event| event.duration_ms).max(),
            "input_tokens": sum(&calls, sums[1]),
            "output_tokens": sum(&calls, sums[2]),
        })
    });
    let failures = events.iter().enumerate().filter(|(_, event)| event.failed);
    let errors = failures
        .map(|(index, event)| json!({ "index": index, "tool": event.tool, "error": event.error }));
    let latest = events.iter().map(|event| event.started_at_ms + event.duration_ms).max().unwrap();
    Ok(json!({
        "tools": tools.collect::<Vec<_>>(),
        "errors": errors.collect::<Vec<_>>(),
        "totals": {
            "total_events": events.len(),
            "distinct_tools": names.len(),
            "total_errors": sum(&all, |event| event.failed.into()),
            "overall_error_rate": rate(&all),
            "total_duration_ms": sum(&all, sums[0]),
            "wall_clock_ms": latest - events.iter().map(|event| event.started_at_ms).min().unwrap(),
            "total_input_tokens": sum(&all, sums[1]),
            "total_output_tokens": sum(&all, sums[2]),
        },
    }))
}

fn round(dividend: u128, divisor: usize) -> u128 {
    let divisor = divisor as u128;
    dividend / divisor + u128::from(dividend % divisor * 2 >= divisor)
}

fn read_events(values: &[&RawValue]) -> Result<Vec<Event>, String> {
    let no_events = || "events must be a non-empty array".to_owned();
    let first = Members::of(values.first().ok_or_else(no_events)?).unwrap_or_default();
    let is_run_of_events = first.get("events").is_none()
        && ["tool", "started_at_ms", "duration_ms", "status"]
            .iter()
            .any(|key| first.get(key).is_some());
    let mut events = Vec::new();
    for &value in values {
        let members = Members::of(value).unwrap_or_default();
        let mut lists = members.0.iter().filter(|(key, _)| key == "events").map(|(_, list)| *list);
        let list = if is_run_of_events {
            vec![value]
        } else {
            serde_json::from_str(lists.next().unwrap_or(value).get()).map_err(|_| no_events())?
        };
        for event in list {
            events.push(
                read_event(event).map_err(|fault| format!("events[{}]{fault}", events.len()))?,
            );
        }
        if !is_run_of_events && lists.next().is_some() {
            return Err(r#"the key "events" is repeated"#.into());
        }
    }
    if events.is_empty() { Err(no_events()) } else { Ok(events) }
}

fn read_event(event: &RawValue) -> Result<Event, String> {
    let members = Members::of(event).ok_or(" must be an object")?;
    let string = |key| members.get(key).and_then(|json| serde_json::from_str::<String>(json).ok());
    let count = |key, absent| {
        members
            .get(key)
            .map_or(absent, integer)
            .ok_or(format!(".{key} must be a non-negative integer"))
    };
    Ok(Event {
        tool: string("tool")
            .filter(|name| !name.is_empty())
            .ok_or(".tool must be a non-empty string")?,
        started_at_ms: count("started_at_ms", None)?,
        duration_ms: count("duration_ms", None)?,
        failed: match string("status").as_deref() {
            Some(status @ ("ok" | "error")) => status == "error",
            _ => return Err(r#".status must be "ok" or "error""#.into()),
        },
        error: members
            .get("error")
            .map(|_| string("error").ok_or(".error must be a string"))
            .transpose()?,
        input_tokens: count("input_tokens", Some(0))?,
        output_tokens: count("output_tokens", Some(0))?,
    })
}

/// Moves the point through the digits as text.
fn integer(json: &str) -> Option<u128> {
    json.starts_with(|c: char| c == '-' || c.is_ascii_digit()).then_some(())?;
    let (mantissa, exponent) = json.split_once(['e', 'E']).unwrap_or((json, "0"));
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let digits = mantissa.replace(['.', '-'], "");
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Some(0);
    }
    let zeros = exponent.parse::<i128>().ok()? + (digits.len() - significant.len()) as i128
        - places as i128;
    let value = significant
        .parse::<u128>()
        .ok()?
        .checked_mul(10_u128.checked_pow(zeros.try_into().ok()?)?)?;
    (!json.starts_with('-') && value < 1 << 63).then_some(value)
}

fn repair_surrogates(text: &str) -> String {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix(r"\u")?, 16).ok();
    let (mut repaired, mut at) = (text.to_owned(), 0);
    while at < text.len() {
        at += match (unit(at), unit(at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => 12,
            (Some(0xD800..0xE000), _) => {
                repaired.replace_range(at..at + 6, r"\ufffd");
                6
            }
            _ => 1 + usize::from(text.as_bytes()[at] == b'\\'),
        };
    }
    repaired
}

/// An object's members, repeated keys included.
#[derive(Default)]
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Members<'a> {
    fn of(value: &'a RawValue) -> Option<Self> {
        serde_json::from_str(value.get()).ok()
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(found, _)| found == key).map(|(_, value)| value.get())
    }
}

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
