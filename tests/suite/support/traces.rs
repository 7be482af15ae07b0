//! Generates traces as text, with the spellings and look-alikes that could mislead a scanner.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::event;

pub fn text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "a",
        "read_file",
        " ",
        "é",
        "日本語",
        "😀",
        r"\n",
        r"\r\t\/\b\f",
        r#"\""#,
        r"\\",
        r"\\\\\\",
        r"\\u",
        r"\u00e9",
        r"\u0000",
        r"\ud83d\ude00",
        r"\ud83d",
        r"\uDE00",
        "},{",
        r#"},{\"tool\":\"x\"}"#,
        "]}",
        "}{",
        "0123456789012345678901234567890",
    ];
    vec(select(PIECES), 1..7).prop_map(|pieces| format!("\"{}\"", pieces.concat()))
}

fn integer() -> impl Strategy<Value = String> {
    const SPELLINGS: &[&str] = &[
        "0",
        "-0",
        "1.0",
        "1e3",
        "25E-0",
        "1.50e2",
        "1200e-2",
        "0.0e999",
        "99999999",
        "100000000",
    ];
    prop_oneof![
        4 => (any::<u64>(), 8..64_u32).prop_map(|(bits, shift)| (bits >> shift).to_string()),
        1 => select(SPELLINGS).prop_map(str::to_owned),
    ]
}

pub fn ignored() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        text(),
        select(&["null", "true", "false", "-1.5e400", "0", "{}", "[ ]"][..])
            .prop_map(str::to_owned),
        (1..5_usize).prop_map(|len| format!("[{}]", vec![event(""); len].join(","))),
    ];
    leaf.prop_recursive(3, 8, 3, |value| {
        prop_oneof![
            vec(value.clone(), 1..3).prop_map(|values| format!("[{}]", values.join(" ,"))),
            (text(), value).prop_map(|(key, value)| format!(r#"{{{key}: {value},"events":[]}}"#)),
        ]
    })
}

/// An event's members, each a key and a value.
fn members() -> impl Strategy<Value = Vec<(String, String)>> {
    let tool = prop_oneof![3 => select(&[r#""a""#, r#""b""#, r#""\u0061""#][..]).prop_map(str::to_owned), 1 => text()];
    let status =
        select(&[r#""ok""#, r#""ok""#, r#""error""#, r#""\u006fk""#][..]).prop_map(str::to_owned);
    let extra = prop_oneof![
        (Just("error"), text()),
        (
            select(
                &[
                    "input_tokens",
                    "output_tokens",
                    "duration_ms",
                    r"input\u005ftokens",
                    "context_bytes"
                ][..]
            ),
            integer()
        ),
        (
            select(
                &[
                    "args",
                    "result",
                    "tools",
                    "",
                    "subtool",
                    "spent_on",
                    "context_bytes",
                    "session",
                    "work_ms"
                ][..]
            ),
            ignored()
        ),
    ];
    (tool, integer(), integer(), status, vec(extra, 0..4)).prop_flat_map(
        |(tool, start, duration, status, extras)| {
            let required = [
                ("tool", tool),
                ("started_at_ms", start),
                ("duration_ms", duration),
                ("status", status),
            ];
            let members: Vec<_> = required
                .into_iter()
                .chain(extras)
                .map(|(key, value)| (key.to_owned(), value))
                .collect();
            prop_oneof![3 => Just(members.clone()), 1 => Just(members).prop_shuffle()]
        },
    )
}

/// A valid trace, in any of the shapes that we accept.
pub fn valid() -> impl Strategy<Value = String> {
    let spacing = select(
        &[("", ""), (" ", " "), ("\r\n\t", " "), ("", "                                   ")][..],
    );
    (vec(members(), 1..12), spacing, 0..6, ignored()).prop_map(|(events, (before, after), shape, sibling)| {
        let spell = |members: &Vec<(String, String)>| {
            let members: Vec<_> = members.iter().map(|(key, value)| format!("{before}\"{key}\":{after}{value}")).collect();
            format!("{{{}{before}}}", members.join(","))
        };
        let events: Vec<String> = events.iter().map(spell).collect();
        let list = format!("[{}]", events.join(&format!(",{before}")));
        let decoys = format!("[{}]", vec![event(""); 4].join(","));
        match shape {
            0 => list,
            1 => events.join("\n") + "\n",
            2 => events.join(before),
            3 => format!(r#"{{"events":{list}}}{before}{{"events":{list}}}"#),
            _ => format!(r#"{{"tool":{sibling},"before":{decoys},"events":{after}{list},"after":{decoys}}}"#),
        }
    })
}

/// Up to three small edits: deletions, insertions, replacements, and cuts.
pub fn mutated(source: impl Strategy<Value = String>) -> impl Strategy<Value = Vec<u8>> {
    const BYTES: &[u8] = b"{}[]\",:\\ \n0-.eEu1nt\x00\x1F\x80\xC3\xFF";
    (source, vec((any::<Index>(), 0..7, select(BYTES)), 1..4)).prop_map(|(text, edits)| {
        let mut bytes = text.into_bytes();
        for (index, edit, byte) in edits {
            let at = index.index(bytes.len() + 1);
            let (end, new) = match edit {
                0 => (bytes.len(), None),
                1 | 2 => (at + 1, None),
                3 | 4 => (at + 1, Some(byte)),
                _ => (at, Some(byte)),
            };
            bytes.splice(at..end.min(bytes.len()), new);
        }
        bytes
    })
}
