//! Suggests a mapping for records that are of no format that we know.

use crate::scan::json::Raw;

/// A record with a name and one of these fields looks like a call.
const SIGNS_OF_A_CALL: [&str; 4] = ["duration_ms", "ended_at_ms", "status", "error"];
/// Each field has the keys that others give it, in lower case and without underscores.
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

/// Returns the flags that may read a record with these members, if it looks like one call.
pub fn mapping(members: &[(&str, Raw<'_>)]) -> Option<String> {
    let (mut flags, mut found) = (Vec::new(), Vec::new());
    for (field, names) in GUESSES {
        let is_word =
            |key: &str| key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let named = |name: &&str| {
            members
                .iter()
                .find(|(key, _)| is_word(key) && key.replace('_', "").eq_ignore_ascii_case(name))
        };
        match names.iter().find_map(named) {
            Some(_) if field == "ended_at_ms" && found.contains(&"duration_ms") => {}
            Some(&(key, value)) if field != "tool" || value.0.starts_with(b"\"") => {
                flags.push(format!("--map {}", pair(field, key, value)));
                found.push(field);
            }
            None if field == "status" => flags.push("--map status=KEY".to_owned()),
            _ => {}
        }
    }
    let names_a_tool = members.iter().any(|(key, _)| key.to_ascii_lowercase().starts_with("tool"));
    let has_sign = names_a_tool || SIGNS_OF_A_CALL.iter().any(|sign| found.contains(sign));
    (found.contains(&"tool") && has_sign).then(|| flags.join(" "))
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
