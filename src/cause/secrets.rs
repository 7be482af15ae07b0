//! Hides the secrets that failures' messages commonly hold. It is best effort: a secret that has no
//! label and no well-known shape stays.
//!
//! It also runs on a cause's pattern, where parts of a secret have become masks such as `<n>`.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

const REDACTED: &str = "<redacted>";

#[derive(Clone, Copy)]
enum Clue {
    /// The name of a field that always holds a secret.
    Label,
    /// A name that is also an ordinary word, as in `unexpected token: x`.
    Word,
    /// An HTTP scheme, with its space.
    Scheme,
    /// How a provider's keys begin.
    Prefix,
    Url,
    PrivateKey,
}

const CLUES: &[(Clue, &[&str])] = &[
    (
        Clue::Label,
        &[
            "password",
            "passwd",
            "passphrase",
            "api_key",
            "api-key",
            "apikey",
            "access_key",
            "accountkey",
            "secret_key",
            "private_key",
            "_secret",
            "-secret",
            "_token",
            "-token",
            "cookie",
        ],
    ),
    (Clue::Word, &["token", "secret", "pwd", "signature", "credential", "authorization"]),
    (Clue::Scheme, &["bearer ", "authorization: basic ", "authorization: token "]),
    (
        Clue::Prefix,
        &[
            "AIza",
            "AKIA",
            "ASIA",
            "eyJ",
            "gho_",
            "ghp_",
            "ghr_",
            "ghs_",
            "ghu_",
            "github_pat_",
            "glpat-",
            "gsk_",
            "hf_",
            "npm_",
            "pypi-",
            "rk_live_",
            "sk-",
            "sk_live_",
            "sk_test_",
            "xai-",
            "xapp-",
            "xoxa-",
            "xoxb-",
            "xoxp-",
            "ya29.",
        ],
    ),
    (Clue::Url, &["://"]),
    (Clue::PrivateKey, &["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"]),
];
/// What follows `Bearer` in a sentence.
const PROSE: &[&str] =
    &["auth", "authentication", "error", "header", "realm", "scheme", "token", "tokens"];
const BLANKS: [char; 2] = [' ', '\t'];
const MIN_KEY_BYTES: usize = 20;
/// A key is judged by this much of it, which keeps the search linear.
const JUDGED_BYTES: usize = 64;

fn clues() -> impl Iterator<Item = (Clue, &'static str)> {
    CLUES.iter().flat_map(|&(clue, words)| words.iter().map(move |&word| (clue, word)))
}

pub fn redact(text: &mut String) {
    if let Cow::Owned(redacted) = redacted(text) {
        *text = redacted;
    }
}

/// Most texts have no secret, and are then not copied.
pub fn redacted(text: &str) -> Cow<'_, str> {
    static FINDER: LazyLock<(AhoCorasick, Vec<(Clue, &str)>)> = LazyLock::new(|| {
        let finder = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(clues().map(|(_, word)| word));
        (finder.expect("a few short words"), clues().collect())
    });
    let (mut redacted, mut copied) = (String::new(), 0);
    for found in FINDER.0.find_overlapping_iter(text) {
        if found.start() < copied {
            continue;
        }
        let (before, rest) = text.split_at(found.start());
        let (clue, word) = FINDER.1[found.pattern()];
        let after = &rest[word.len()..];
        let secret = match clue {
            Clue::Label => labelled(before, after, true),
            Clue::Word => labelled(before, after, false),
            Clue::Scheme => Some(value(after)).filter(|value| {
                !PROSE.contains(
                    &after[value.clone()].trim_end_matches('.').split('=').next().unwrap_or(""),
                )
            }),
            Clue::Prefix if rest.starts_with(word) => key(before, word, after),
            Clue::Prefix => None,
            Clue::Url => url_password(after),
            Clue::PrivateKey => {
                (!before.rsplit("-----").next().is_some_and(|line| line.starts_with("END")))
                    .then(|| 0..after.find("-----END").unwrap_or(after.len()))
            }
        };
        if let Some(secret) = secret.filter(|secret| !secret.is_empty()) {
            redacted.extend([&text[copied..found.end() + secret.start], REDACTED]);
            copied = found.end() + secret.end;
        }
    }
    if copied > 0 { (redacted + &text[copied..]).into() } else { text.into() }
}

/// The value of a field, which may hold a secret, or be one by the field's name alone.
pub fn redacted_value<'a>(name: &str, value: &'a str) -> Cow<'a, str> {
    let is_named_by = |word: &str| {
        let end = name.len().checked_sub(word.len()).and_then(|start| name.get(start..));
        end.is_some_and(|end| end.eq_ignore_ascii_case(word))
    };
    if !value.is_empty()
        && clues().any(|(clue, word)| matches!(clue, Clue::Label | Clue::Word) && is_named_by(word))
    {
        return REDACTED.into();
    }
    redacted(value)
}

/// The value in `name=value`, `"name": "value"` or `--name value`.
fn labelled(before: &str, after: &str, is_sure: bool) -> Option<Range<usize>> {
    let unquoted = after.trim_start_matches(['\\', '"', '\'']);
    // The name may be the end of a longer flag, such as `--access-token`.
    let is_of_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let name_len = before.bytes().rev().take(JUDGED_BYTES).take_while(is_of_name).count();
    let is_flag = before[before.len() - name_len..].starts_with("--") && after.starts_with(BLANKS);
    let (rest, is_assigned) = match unquoted.trim_start_matches(BLANKS).split_at_checked(1)? {
        ("=", rest) => (rest.trim_start_matches('>'), true),
        (":", rest) => (rest, unquoted.len() < after.len()),
        _ if is_flag => (after, true),
        _ => return None,
    };
    let start = after.len() - rest.trim_start_matches(BLANKS).trim_start_matches(r"\t").len();
    let Range { start: from, end } = value(&after[start..]);
    let found = &after[start + from..start + end];
    // A scheme has a clue of its own, for the word after it.
    let is_scheme =
        ["bearer", "basic", "token"].iter().any(|scheme| found.eq_ignore_ascii_case(scheme));
    let is_secret = is_sure || is_assigned && !found.starts_with('/') || found.len() >= 12;
    (is_secret && !is_scheme).then_some(start + from..start + end)
}

/// Within its quotes, or else up to a space or a separator.
fn value(text: &str) -> Range<usize> {
    let quoted = text.strip_prefix('\\').unwrap_or(text);
    match quoted.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let start = text.len() - quoted.len() + 1;
            start..text[start..].find([quote, '\n']).map_or(text.len(), |len| start + len)
        }
        _ => {
            0..text
                .find(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '`'))
                .unwrap_or(text.len())
        }
    }
}

fn key(before: &str, prefix: &str, after: &str) -> Option<Range<usize>> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.<>".contains(byte);
    let opening = &after[..after.bytes().take(JUDGED_BYTES).take_while(is_part).count()];
    let is_long = prefix.len() + opening.len() >= MIN_KEY_BYTES || opening.contains("<n>");
    // `npm_config_registry` is no key.
    let is_random = !opening.contains('_')
        || opening.bytes().any(|byte| !byte.is_ascii_lowercase() && byte != b'_');
    (ends_word(before) && is_long && is_random)
        .then(|| 0..after.bytes().take_while(is_part).count())
}

/// Whether a new word begins after `text`. A colour code and a written `\n` both end with a letter.
fn ends_word(text: &str) -> bool {
    let is_colour =
        |rest: &str| rest.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';').ends_with('[');
    !text.ends_with(|c: char| c.is_ascii_alphanumeric())
        || [r"\n", r"\r", r"\t"].iter().any(|escape| text.ends_with(escape))
        || text.strip_suffix(['m', 'K']).is_some_and(is_colour)
}

/// From just after `://`. A long name without a password is a token.
fn url_password(after: &str) -> Option<Range<usize>> {
    // Cutting at the next URL comes first, so that no text is searched twice.
    let url = after.split("://").next()?;
    let url = url.split(|c: char| c.is_whitespace() || c == '"').next()?;
    // A text that was cut may end within the password, before the `@` that would show it to be one.
    let may_be_cut = url.len() == after.len() && !url.contains(['/', '[', ',', ')', '\'']);
    let has_password = url.split_once(':').is_some_and(|(_, rest)| !is_port(rest));
    let credentials =
        &url[..url.rfind('@').or((may_be_cut && has_password).then_some(url.len()))?];
    match credentials.split_once(':') {
        Some((user, rest)) => {
            let has_port = rest.split_once('/').is_some_and(|(port, _)| is_port(port));
            (!user.contains('/') && !has_port).then_some(user.len() + 1..credentials.len())
        }
        None => (credentials.len() >= MIN_KEY_BYTES && !credentials.contains('/'))
            .then_some(0..credentials.len()),
    }
}

/// In a cause's pattern, a port has become a mask.
fn is_port(text: &str) -> bool {
    let text = text.trim_end_matches(['.', ':', ';']);
    text.parse::<u16>().is_ok() || text == "<n>"
}

#[cfg(test)]
mod tests {
    use super::{REDACTED, redact};

    #[test]
    fn secrets_go_and_what_explains_the_failure_stays() {
        // Keys are put together here, so that no scanner takes this file for a leak.
        let random = "Zq7".repeat(9);
        for (text, expected) in [
            ("401 for Authorization: Bearer abc.def", "401 for Authorization: Bearer *"),
            ("Authorization: Basic dXNlcg== sent", "Authorization: Basic * sent"),
            ("postgres://app:p@ss/w@db:5432/x refused", "postgres://app:*@db:5432/x refused"),
            ("http://proxy/?to=ftp://app:pw1@db", "http://proxy/?to=ftp://app:*@db"),
            ("DB_PASSWORD=open&sesame failed", "DB_PASSWORD=* failed"),
            (r#"{"password": "two words", "a": 1}"#, r#"{"password": "*", "a": 1}"#),
            ("mysql --password sesame -h db", "mysql --password * -h db"),
            (
                "x --access-token sesame --client-secret\tsesame",
                "x --access-token * --client-secret\t*",
            ),
            ("password:\tsesame", "password:\t*"),
            ("\x1b[1;31msk-@ and\\nghp_@", "\x1b[1;31msk-* and\\nghp_*"),
            ("cannot reach postgres://app:sesa", "cannot reach postgres://app:*"),
            (
                "-----BEGIN PGP PRIVATE KEY BLOCK-----\nabc\n-----END PGP PRIVATE KEY BLOCK----- bad",
                "-----BEGIN PGP PRIVATE KEY BLOCK-----*-----END PGP PRIVATE KEY BLOCK----- bad",
            ),
            ("GET /v1?token=abc failed", "GET /v1?token=* failed"),
            ("bad key sk-ant-@ and ghp_@", "bad key sk-* and ghp_*"),
            (
                "-----BEGIN PRIVATE KEY-----\n@\n-----END PRIVATE KEY----- bad",
                "-----BEGIN PRIVATE KEY-----*-----END PRIVATE KEY----- bad",
            ),
        ] {
            let mut text =
                text.replace("-@", &format!("-{random}")).replace("_@", &format!("_{random}"));
            redact(&mut text);
            assert_eq!(text.replace(REDACTED, "*"), expected);
        }
        for plain in [
            "Bearer token is missing",
            "unexpected token: '}'",
            "max_tokens=5 at http://host:8080/a@b",
            "cannot reach http://host:8080",
            "npm_config_registry_address is unset",
            "task-force-reorganisation-failed",
            "Permission denied (publickey,password).",
        ] {
            let mut text = plain.to_owned();
            redact(&mut text);
            assert_eq!(text, plain);
        }
    }
}
