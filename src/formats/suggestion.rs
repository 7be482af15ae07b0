//! Suggests a mapping for records that are of no format that we know.

use crate::json::de::Raw;
use crate::json::{Cursor, TopLevel};

const MAX_KEYS: usize = 20;
/// Each field with the keys that others give it, in lower case and without underscores.
const GUESSES: [(&str, &[&str]); 9] = [
    ("tool", &["tool", "toolname", "name", "function", "functionname", "action", "operation"]),
    (
        "started_at_ms",
        &["startedatms", "startedat", "starttime", "start", "timestamp", "ts", "time", "createdat"],
    ),
    ("duration_ms", &["durationms", "latencyms", "elapsedms", "duration", "latency", "elapsed"]),
    ("ended_at_ms", &["endedat", "endtime", "end", "finishedat", "completedat"]),
    ("status", &["status", "success", "ok", "succeeded", "iserror", "failed", "state"]),
    ("error", &["error", "errormessage", "err", "exception"]),
    ("input_tokens", &["inputtokens", "prompttokens"]),
    ("output_tokens", &["outputtokens", "completiontokens"]),
    ("session", &["session", "sessionid", "runid", "conversationid", "traceid"]),
];

/// For the first record of `prefix`, if that has keys.
pub fn for_mapping(prefix: &[u8]) -> Option<String> {
    let mut cursor = Cursor::new(prefix);
    cursor.expect(b'[');
    let record = TopLevel::read(&mut cursor);
    let members: Vec<_> = record.members().filter(|(key, _)| key.len() <= 64).collect();
    let keys: Vec<_> = members.iter().take(MAX_KEYS).map(|(key, _)| format!("{key:?}")).collect();
    let mut flags = Vec::new();
    for (field, names) in GUESSES {
        let is_word =
            |key: &str| key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let named = |name: &&str| {
            members
                .iter()
                .find(|(key, _)| is_word(key) && key.replace('_', "").eq_ignore_ascii_case(name))
        };
        let has_duration = flags.iter().any(|flag: &String| flag.contains("duration_ms="));
        match names.iter().find_map(named) {
            Some(_) if field == "ended_at_ms" && has_duration => {}
            Some(&(key, value)) => flags.push(format!("--map {}", pair(field, key, value))),
            None if matches!(field, "tool" | "status") => flags.push(format!("--map {field}=KEY")),
            None => {}
        }
    }
    let (keys, flags) = (keys.join(", "), flags.join(" "));
    (!keys.is_empty()).then(|| {
        format!("the first record has the keys {keys}; if each record is a call, try {flags}")
    })
}

fn pair(field: &str, key: &str, value: Raw<'_>) -> String {
    let (lower, has_fraction) = (key.to_ascii_lowercase(), value.0.contains(&b'.'));
    let unit = match (field, value.unsigned()) {
        ("status", _) if lower.contains("error") || lower == "failed" => {
            return format!("'status=!{key}'");
        }
        ("started_at_ms" | "ended_at_ms", Some(1_000_000_000..100_000_000_000)) => ":s",
        ("started_at_ms" | "ended_at_ms", Some(100_000_000_000_000..100_000_000_000_000_000)) => {
            ":us"
        }
        ("started_at_ms" | "ended_at_ms", Some(100_000_000_000_000_000..)) => ":ns",
        ("duration_ms", _) if has_fraction && !lower.ends_with("ms") => ":s",
        _ => "",
    };
    format!("{field}={key}{unit}")
}
