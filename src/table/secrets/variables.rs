//! Finds the value of a variable, a field or a flag whose name says that it holds a secret. A name is
//! judged by its whole parts, so `DB_PASS` and `dbPass` count and `BYPASS` does not.

use std::ops::Range;

use super::assignments::{Assignment, Name, assignment};
use super::words::value_at;

/// Every name of a secret has one of these in it.
pub const CLUES: &[&str] =
    &["pass", "key", "secret", "token", "auth", "cred", "pw", "psk", "_pat", "salt"];

/// A longer name is not judged, and a value only by this much of it, which keeps the search linear.
const JUDGED_BYTES: usize = 64;
const MIN_RANDOM_BYTES: usize = 16;
/// Wherever one of these stands in a name of capitals, it says what the variable holds.
const SURE_PARTS: &[&str] = &[
    "apikey",
    "passcode",
    "passkey",
    "passphrase",
    "passwd",
    "password",
    "passwords",
    "requirepass",
    "secret",
    "secrets",
    "token",
];
/// These are short for a password, but only at the end of a name.
const PASSWORD_PARTS: &[&str] = &["creds", "pass", "psk", "pw", "pwd"];
/// These too say so only at the end of a name, and often name something else there.
const LAST_PARTS: &[&str] = &["auth", "cred", "credential", "credentials", "key", "pat", "salt"];
/// One of these and a part that counts are commonly written as one, as in `SMTPPASS`.
const JOINED_KINDS: &[&str] = &[
    "access", "admin", "app", "auth", "bind", "db", "ftp", "key", "ldap", "mail", "master",
    "mongo", "mysql", "pg", "priv", "private", "proxy", "redis", "root", "secret", "smtp", "sql",
    "ssh", "store", "sudo", "user", "vnc", "wifi",
];
/// These may follow the part that counts, as in `SECRET_KEY_BASE`.
const QUALIFIERS: &[&str] = &[
    "admin",
    "b64",
    "base",
    "base64",
    "current",
    "dev",
    "development",
    "hex",
    "live",
    "local",
    "new",
    "old",
    "primary",
    "prod",
    "production",
    "qa",
    "readonly",
    "ro",
    "root",
    "rw",
    "sandbox",
    "secondary",
    "stage",
    "staging",
    "test",
    "uat",
    "value",
];
/// After a part that counts, these say that the variable only describes a secret.
const DESCRIBING_PARTS: &[&str] = &[
    "arn",
    "backend",
    "budget",
    "command",
    "cost",
    "count",
    "dir",
    "enabled",
    "endpoint",
    "env",
    "expiration",
    "expire",
    "expires",
    "expiry",
    "field",
    "file",
    "format",
    "header",
    "id",
    "len",
    "length",
    "lifetime",
    "limit",
    "manager",
    "max",
    "min",
    "mode",
    "name",
    "path",
    "policy",
    "prefix",
    "provider",
    "regex",
    "required",
    "size",
    "store",
    "timeout",
    "ttl",
    "type",
    "uri",
    "url",
    "usage",
    "version",
];
/// Before a last part, these give it another meaning, as in `SORT_KEY` and `FIRST_PASS`.
const HARMLESS_KINDS: &[&str] = &[
    "by",
    "cache",
    "dict",
    "first",
    "foreign",
    "group",
    "hash",
    "hot",
    "idempotency",
    "index",
    "issue",
    "join",
    "last",
    "lookup",
    "map",
    "multi",
    "object",
    "partition",
    "primary",
    "project",
    "pub",
    "public",
    "range",
    "render",
    "routing",
    "row",
    "second",
    "shard",
    "single",
    "sort",
    "two",
    "unique",
];
/// A name that begins with one of these is a switch.
const SWITCH_PARTS: &[&str] =
    &["ask", "disable", "enable", "has", "is", "no", "require", "skip", "use", "with"];
const PLAIN_VALUES: &[&str] =
    &["failed", "false", "no", "none", "null", "off", "on", "passed", "true", "yes"];

/// Returns the place of the secret, if the clue at `clue` lies in a name that is given one.
pub fn value_of_name_at(text: &str, clue: Range<usize>) -> Option<Range<usize>> {
    let is_of_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let end = clue.end + text[clue.end..].bytes().take(JUDGED_BYTES).take_while(is_of_name).count();
    let start = clue.start
        - text[..clue.start].bytes().rev().take(JUDGED_BYTES).take_while(is_of_name).count();
    let (before, name, after) = (&text[..start], &text[start..end], &text[end..]);
    // The letter of a written-out line break is no part of the name.
    let name = if before.ends_with('\\') { &name[1..] } else { name };
    let is_argument =
        is_in_capitals(name) && before.trim_end_matches(['\\', '"', '\'']).ends_with('(');
    let kind = match name.starts_with("--") {
        true => Name::Flag,
        false if is_argument => Name::Argument,
        false => Name::Other,
    };
    let Assignment { value_start, may_be_prose } = assignment(kind, after)?;
    let value = &after[value_start..after.floor_char_boundary(value_start + JUDGED_BYTES)];
    let is_header =
        name.starts_with("x-") || name.contains('-') && name.starts_with(char::is_uppercase);
    // Tests report `PASS: name`, and prose has colons of its own.
    let is_prose = may_be_prose && !is_header && !name.contains('_');
    let is_other_operator = value.starts_with([':', '=']) && !after[..value_start].ends_with(' ');
    // In a shell, `NAME= command` gives an empty value.
    let is_empty = after.starts_with("= ")
        || kind == Name::Flag && value.trim_start_matches(['"', '\'']).starts_with('-');
    let opening =
        value.trim_start_matches(['\\', '"', '\'']).split([' ', '\n', '"', '\'', ',']).next()?;
    (!is_prose && !is_other_operator && !is_empty && holds_secret(name, opening))
        .then(|| value_at(text, end + value_start))
}

/// Whether two words of a command are the name of a secret and its value.
pub fn is_setting_of_secret(name: &str, value: &str) -> bool {
    let name = name.rsplit([':', '/']).next().unwrap_or(name);
    name.len() <= JUDGED_BYTES
        && name.contains(['_', '.'])
        && !name.contains(['=', ' '])
        && holds_secret(name, &value[..value.floor_char_boundary(JUDGED_BYTES)])
}

/// Whether the value of a field is a secret. People group by fields such as `tenant_key` and `pass`, so
/// a name that is not in capitals, as those of the environment are, must speak of a password.
pub fn is_secret_field(path: &str, value: &str) -> bool {
    let name = path.rsplit('.').next().unwrap_or(path);
    let is_of_password =
        |parts: &[&str]| matches!(parts, [_, .., last] if is_in(PASSWORD_PARTS, last));
    path.len() <= JUDGED_BYTES
        && names_secret(path)
        && (is_in_capitals(name) || is_of_password(&parts_of(path)) && !is_plain(value))
}

fn holds_secret(name: &str, value: &str) -> bool {
    match name.trim_start_matches('-') {
        _ if is_plain(value) => false,
        // A `key` alone is mostly that of a map or a sort, and a usage text says `KEY=VALUE`.
        "key" | "Key" => looks_random(value),
        "KEY" => !is_in_capitals(value) || looks_random(value),
        "AUTH" | "PAT" | "SALT" => true,
        _ => names_secret(name),
    }
}

fn names_secret(name: &str) -> bool {
    let parts = parts_of(name);
    let Some((last, earlier)) = parts.split_last() else { return false };
    if earlier.first().is_some_and(|first| is_in(SWITCH_PARTS, first)) {
        return false;
    } else if is_in(SURE_PARTS, last) {
        return true;
    } else if is_in(PASSWORD_PARTS, last) || is_in(LAST_PARTS, last) {
        return match earlier.last() {
            Some(kind) => !is_in(HARMLESS_KINDS, kind),
            // The shell's `PWD` is a folder.
            None => is_in(PASSWORD_PARTS, last) && !is_in(&["pwd"], last),
        };
    }
    let is_api_key = |pair: &[&str]| is_in(&["api"], pair[0]) && is_in(&["key", "keys"], pair[1]);
    is_in_capitals(name)
        && (earlier.iter().any(|part| is_in(SURE_PARTS, part)) || parts.windows(2).any(is_api_key))
        && !parts.iter().any(|part| is_in(DESCRIBING_PARTS, part))
}

fn is_in(list: &[&str], part: &str) -> bool {
    list.iter().any(|word| word.eq_ignore_ascii_case(part))
}

fn is_in_capitals(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// Splits at punctuation and where a capital follows a small letter, and parts what was joined. A number
/// and qualifiers at the end are dropped.
fn parts_of(name: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() && !name.ends_with("64"));
    for piece in name.split(['_', '-', '.']).filter(|piece| !piece.is_empty()) {
        let mut start = 0;
        for (at, pair) in piece.as_bytes().windows(2).enumerate() {
            if pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase() {
                parts.push(&piece[start..=at]);
                start = at + 1;
            }
        }
        parts.push(&piece[start..]);
    }
    while parts.len() > 1 && parts.last().is_some_and(|last| is_in(QUALIFIERS, last)) {
        parts.pop();
    }
    if let Some((kind, secret)) = parts.last().and_then(|last| unjoined(last)) {
        parts.pop();
        parts.extend([kind, secret]);
    }
    parts
}

fn unjoined(part: &str) -> Option<(&str, &str)> {
    let mut halves = (1..part.len()).filter_map(|at| part.split_at_checked(at));
    halves.find(|(kind, secret)| {
        (is_in(PASSWORD_PARTS, secret) || is_in(&["key", "token"], secret))
            && is_in(JOINED_KINDS, kind)
    })
}

/// Whether a value is a switch, a small count, a path, or the start of a list or an object.
fn is_plain(value: &str) -> bool {
    let word = value.trim_end_matches([')', '}', ']', ';', '.', '\\']);
    let is_of_path = |c: char| !c.is_ascii_uppercase() && c != '+' && c != '=';
    word.len() <= 2 && word.bytes().all(|byte| byte.is_ascii_digit())
        || ["{", "["].contains(&word)
        || PLAIN_VALUES.iter().any(|plain| plain.eq_ignore_ascii_case(word))
        || ["~/", "./", "../", "$HOME/"].iter().any(|start| value.starts_with(start))
        || [".pem", ".key", ".json", ".p12"].iter().any(|end| word.ends_with(end))
        || value.starts_with('/') && value.chars().all(is_of_path)
}

fn looks_random(value: &str) -> bool {
    value.len() >= MIN_RANDOM_BYTES
        && value.bytes().any(|byte| byte.is_ascii_digit())
        && !value.contains(['/', '.', ':'])
}
