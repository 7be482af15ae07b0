//! Holds the walk to serde_json, with each instruction set.

use fearless_simd::Level;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{FromJson, Index, Raw, Text, TextOr, object, respelled};
use crate::scan::tuning::Tuning;

/// Only a struct that holds itself needs a box.
impl<'a, T: FromJson<'a>> FromJson<'a> for Box<T> {
    fn fill(&mut self, index: &mut Index<'a>) -> Option<()> {
        (**self).fill(index)
    }
}

object! {
    /// It has every type of field, under keys that real logs have.
    struct Sample<'a> {
        text: Text<'a> = "type",
        either: Option<Text<'a>> = "id" | "subagent_history_start_ordinal",
        raw: Raw<'a> = "input",
        flag: bool = "is_error",
        count: u64 = "input_tokens",
        code: Option<i64> = "exit_code",
        inner: Option<Box<Sample<'a>>> = "message",
        usage: Option<Box<Sample<'a>>> = "usage",
        list: Vec<Sample<'a>> = "messages",
        content: TextOr<'a, Sample<'a>> = "content",
    }
}

const KEYS: [&str; 15] = [
    "type",
    "id",
    "subagent_history_start_ordinal",
    "input",
    "is_error",
    "input_tokens",
    "exit_code",
    "message",
    "usage",
    "messages",
    "content",
    "",
    "typ",
    "input_tokens_",
    "subagent_history_start_ordinal_and_more",
];

impl Sample<'_> {
    fn seen(&self) -> Value {
        let all = |list: &[Self]| Value::from_iter(list.iter().map(Self::seen));
        let raw = self.raw.is_given().then(|| serde_json::from_slice::<Value>(self.raw.0).unwrap());
        let content = match &self.content {
            TextOr::Text(text) => json!(text.decode()),
            TextOr::List(list) => all(list),
            TextOr::Neither => Value::Null,
        };
        let [inner, usage] = [&self.inner, &self.usage].map(|it| it.as_ref().map(|it| it.seen()));
        let (text, either) = (self.text.decode(), self.either.map(Text::decode));
        json!([
            text,
            either,
            raw,
            self.flag,
            self.count,
            self.code,
            inner,
            usage,
            all(&self.list),
            content
        ])
    }
}

/// What [`Sample::seen`] must give for a value, or `None` if that has a field twice.
fn expected(value: &Value) -> Option<Value> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let given = |key| value.get(key).filter(|it| !it.is_null());
    let all = |value: &Value| {
        value.as_array().into_iter().flatten().map(expected).collect::<Option<Value>>()
    };
    let inner = |key| given(key).map_or(Some(Value::Null), expected);
    // How numbers are rounded has tests of its own, so here only their extent is at stake.
    let number = |key| given(key).map_or(String::new(), Value::to_string);
    let (count, code) = (number("input_tokens"), number("exit_code"));
    let content = match &value["content"] {
        text @ Value::String(_) => text.clone(),
        list @ Value::Array(_) => all(list)?,
        object @ Value::Object(_) => json!([expected(object)?]),
        _ => Value::Null,
    };
    (value.get(KEYS[1]).is_none() || value.get(KEYS[2]).is_none()).then_some(())?;
    Some(json!([
        text(&value["type"]),
        given(KEYS[1]).or(given(KEYS[2])).map(text),
        value["input"],
        value["is_error"] == true,
        Raw(count.as_bytes()).unsigned().unwrap_or(0),
        given("exit_code").map(|_| Raw(code.as_bytes()).signed().unwrap_or(0)),
        inner("message")?,
        inner("usage")?,
        all(&value["messages"])?,
        content,
    ]))
}

/// Builds any value from the index alone.
fn rebuilt(index: &mut Index<'_>) -> Option<Value> {
    match index.peek() {
        b'{' => {
            let mut members = serde_json::Map::new();
            while let Some(key) = index.next_key(members.is_empty())? {
                members.insert(key.decode().into(), rebuilt(index)?);
            }
            Some(members.into())
        }
        b'[' => {
            let mut items = Vec::new();
            while index.has_item(b']', items.is_empty())? {
                items.push(rebuilt(index)?);
            }
            Some(items.into())
        }
        b'"' => Some(index.string()?.decode().into()),
        _ => serde_json::from_slice(index.raw()?).ok(),
    }
}

/// `json` is an object, which may be followed by more text.
fn assert_walks_as_serde_json(json: &[u8], level: Level) {
    let mut values = serde_json::Deserializer::from_slice(json).into_iter::<Value>();
    let (value, end) = (values.next().unwrap().unwrap(), values.byte_offset());

    let mut index = Index::at_level(json, level);
    assert_eq!(rebuilt(&mut index).as_ref(), Some(&value), "{level:?}");
    assert!(index.at() == end && index.is_utf8(0), "{level:?}");
    let plain = respelled(&json[..end]);
    assert!(plain.is_none() || index.may_have_odd_escapes(0), "{level:?}");

    let mut index = Index::at_level(json, level);
    index.peek();
    assert_eq!(index.skip().map(|()| index.at()), Some(end), "{level:?}");

    let mut sample = Sample::default();
    let filled = sample.fill(&mut Index::at_level(plain.as_deref().unwrap_or(json), level));
    assert_eq!(filled.map(|()| sample.seen()), expected(&value), "{level:?}");
}

/// Runs of backslashes and long stretches cross the edges of blocks, groups and scans.
fn any_string() -> impl Strategy<Value = String> {
    let piece = prop::sample::select(
        &["\\", "\"", "a", ",:{}[]", "\n", "é", "→", "😀", "/", "\u{1}", "7"][..],
    );
    let times = prop_oneof![8 => 1..4_usize, 3 => 28..70_usize, 1 => 250..1200_usize];
    prop::collection::vec((piece, times), 0..5)
        .prop_map(|pieces| pieces.into_iter().map(|(piece, times)| piece.repeat(times)).collect())
}

fn any_object() -> impl Strategy<Value = Value> {
    let object = |value: BoxedStrategy<Value>| {
        prop::collection::vec((prop::sample::select(&KEYS[..]), value), 0..7)
            .prop_map(Value::from_iter)
    };
    let scalar = prop_oneof![
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => (any::<i64>(), 0..64).prop_map(|(number, shift)| Value::from(number >> shift)),
        1 => any::<f64>().prop_map(Value::from),
        1 => (0..90_usize).prop_map(|len| json!(vec![0; len])),
        4 => any_string().prop_map(Value::from),
    ];
    let value = scalar.prop_recursive(4, 40, 5, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from), object(inner)]
    });
    object(value.boxed())
}

/// As compact writers, pretty-printers, Python and PHP spell a value.
fn spellings(value: &Value) -> [String; 4] {
    let (compact, pretty) = (value.to_string(), format!("{value:#}"));
    let lines = pretty.lines().map(str::trim_start);
    let spaced =
        lines.map(|line| line.to_owned() + if line.ends_with(',') { " " } else { "" }).collect();
    let escaped = compact.replace('/', r"\/").replace('é', r"\u00e9").replace('y', r"\u0079");
    [compact, pretty.replace('\n', "\r\n"), spaced, escaped]
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn generated_records_read_as_with_serde_json(value in any_object(), indent in 0..600_usize) {
        for (json, level) in spellings(&value).iter().flat_map(|json| Tuning::instruction_sets().into_iter().map(move |level| (json, level))) {
            assert_walks_as_serde_json(json.as_bytes(), level);
            assert_walks_as_serde_json(format!("{:indent$}{json}\n{json}", "").as_bytes(), level);
        }
    }

    #[test]
    fn a_bad_byte_is_noticed_in_its_own_record_only(
        values in prop::collection::vec(any_object(), 1..20),
        chosen in any::<prop::sample::Index>(),
        bad_byte in prop::sample::select(&[0xFF_u8, 0xC3, b'\n', 0][..]),
    ) {
        let spoiled = chosen.index(values.len());
        let mut text = Vec::new();
        for (number, value) in values.iter().enumerate() {
            let byte = if number == spoiled { bad_byte } else { b'x' };
            text.extend([format!(r#"{{"a":{value},"b":""#).as_bytes(), &[byte], b"\"}\n"].concat());
        }
        for level in Tuning::instruction_sets() {
            let mut index = Index::at_level(&text, level);
            let are_whole = (0..values.len()).map_while(|_| {
                index.peek();
                let start = index.at();
                index.seek(start);
                index.skip().map(|()| index.is_utf8(start))
            });
            // A control byte ends the marks, since its string was never closed.
            let readable = if bad_byte.is_ascii() { spoiled } else { values.len() };
            let expected = Vec::from_iter((0..readable).map(|number| number != spoiled));
            prop_assert_eq!(Vec::from_iter(are_whole), expected);
        }
    }
}

#[test]
fn a_field_that_comes_twice_is_damage() {
    assert!(Raw(br#"{"type":"a","other":1,"other":2}"#).read::<Sample<'_>>().is_some());
    assert!(Raw(br#"{"type":"a","other":1,"type":"a"}"#).read::<Sample<'_>>().is_none());
}

#[test]
#[ignore = "needs AGENTTRACE_CORPUS"]
fn the_records_of_the_corpus_read_as_with_serde_json() {
    let corpus = std::env::var_os("AGENTTRACE_CORPUS").expect("AGENTTRACE_CORPUS is not set");
    let mut records = 0;
    for entry in walkdir::WalkDir::new(corpus).into_iter().map(Result::unwrap) {
        let is_json = entry.path().extension().is_some_and(|it| it == "json" || it == "jsonl");
        // That suite is of syntax, and repeats keys on purpose.
        if !is_json || entry.path().iter().any(|name| name == "JSONTestSuite") {
            continue;
        }
        let text = std::fs::read(entry.path()).unwrap();
        let mut values = serde_json::Deserializer::from_slice(&text).into_iter::<Value>();
        let mut start = 0;
        while let Some(Ok(_)) = values.next() {
            for level in Tuning::instruction_sets() {
                assert_walks_as_serde_json(&text[start..], level);
            }
            (start, records) = (values.byte_offset(), records + 1);
        }
    }
    assert!(records > 5000, "{records}");
}
