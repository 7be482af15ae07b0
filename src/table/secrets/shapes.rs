//! Finds the secrets that show by a label or by their own shape, in any text.

use std::ops::Range;

use super::assignments::{Assignment, Name, assignment};
use super::words::value_at;

#[derive(Clone, Copy)]
pub enum Shape {
    /// The name of a field that always holds a secret.
    Label,
    /// A name that is also an ordinary word, as in `unexpected token: x`.
    Word,
    /// The HTTP header whose value is a scheme and then a secret.
    Authorization,
    /// The HTTP header whose value is a list of secrets.
    Cookie,
    /// What a secret directly follows: an HTTP scheme with its space, or the address of webhooks.
    Scheme,
    /// How a provider's keys begin.
    Prefix,
    Url,
    PrivateKey,
    /// Words of SQL that a password in quotes follows.
    Sql,
}

pub const CLUES: &[(Shape, &[&str])] = &[
    (
        Shape::Label,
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
        ],
    ),
    (Shape::Word, &["token", "secret", "pwd", "signature", "credential"]),
    (Shape::Authorization, &["authorization"]),
    (Shape::Cookie, &["cookie"]),
    (Shape::Scheme, &["bearer "]),
    (
        Shape::Prefix,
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
    (Shape::Scheme, &["hooks.slack.com/services/", "discord.com/api/webhooks/"]),
    (Shape::Url, &["://"]),
    (Shape::PrivateKey, &["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"]),
    (Shape::Sql, &["identified by ", "password by ", "password ", "password("]),
];
/// What follows `Bearer` in a sentence.
const PROSE: &[&str] =
    &["auth", "authentication", "error", "header", "realm", "scheme", "token", "tokens"];
/// The schemes of HTTP's `Authorization`, beside `Bearer`, which gives a secret away wherever it stands.
const SCHEMES: &[&str] = &[
    "api-key",
    "apikey",
    "basic",
    "bot",
    "dpop",
    "key",
    "negotiate",
    "ntlm",
    "oauth",
    "sharedkey",
    "splunk",
    "ssws",
    "token",
];
/// A flag that begins with one of these takes no value, as in `--no-password`.
const SWITCHES: [&str; 3] = ["ask", "no", "with"];
const MIN_KEY_BYTES: usize = 20;
/// A value is judged by this much of it, which keeps the search linear.
const JUDGED_BYTES: usize = 64;

impl Shape {
    /// Returns the place of the secret that follows `word`, which is at `clue` in some case.
    pub fn secret_after(self, text: &str, clue: Range<usize>, word: &str) -> Option<Range<usize>> {
        let (before, after) = (&text[..clue.start], &text[clue.end..]);
        let secret = match self {
            Self::Label => labelled(before, after, true),
            Self::Word => labelled(before, after, false),
            Self::Authorization => credentials(after).or_else(|| labelled(before, after, false)),
            Self::Cookie => {
                labelled(before, after, true).map(|first| with_more_cookies(after, first))
            }
            Self::Scheme => after_scheme(after, 0),
            Self::Prefix if text[clue.clone()] == *word => key(before, word, after),
            Self::Prefix => None,
            Self::Url => url_password(after),
            Self::PrivateKey => {
                (!before.rsplit("-----").next().is_some_and(|line| line.starts_with("END")))
                    .then(|| 0..after.find("-----END").unwrap_or(after.len()))
            }
            Self::Sql => {
                // A sentence may quote something else after the word "password".
                let quotes: &[char] = if word.ends_with("by ") { &['\'', '"'] } else { &['\''] };
                after.trim_start_matches('\\').starts_with(quotes).then(|| value_at(after, 0))
            }
        };
        secret.map(|secret| clue.end + secret.start..clue.end + secret.end)
    }
}

/// Whether a field's name ends in a word that labels a secret.
pub fn is_label(name: &str) -> bool {
    let ends_name = |word: &&str| {
        let end = name.len().checked_sub(word.len()).and_then(|start| name.get(start..));
        end.is_some_and(|end| end.eq_ignore_ascii_case(word))
    };
    CLUES.iter().any(|(shape, words)| {
        matches!(shape, Shape::Label | Shape::Word | Shape::Authorization | Shape::Cookie)
            && words.iter().any(ends_name)
    })
}

/// The value in `name=value`, `"name": "value"`, `--name value` or `"--name", "value"`.
fn labelled(before: &str, after: &str, is_sure: bool) -> Option<Range<usize>> {
    // The name may be the end of a longer flag, such as `--access-token`.
    let is_of_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let name_len = before.bytes().rev().take(JUDGED_BYTES).take_while(is_of_name).count();
    let start_of_name = &before[before.len() - name_len..];
    let is_flag = (start_of_name.starts_with("--") || start_of_name == "-" && is_sure)
        && !SWITCHES.contains(&start_of_name.trim_matches('-'));
    let Assignment { value_start, may_be_prose } =
        assignment(if is_flag { Name::Flag } else { Name::Other }, after)?;
    let found = opening_of_value(after, value_start);
    // `Bearer` is a clue of its own, for the word after it. MySQL says `using password: YES`.
    let is_other =
        ["bearer", "basic", "token"].iter().any(|scheme| found.eq_ignore_ascii_case(scheme))
            || before.ends_with("using ") && ["YES", "NO"].contains(&found);
    let is_secret = is_sure || !may_be_prose && !found.starts_with('/') || found.len() >= 12;
    (is_secret && !is_other).then(|| value_at(after, value_start))
}

/// The secret in `Authorization: Basic secret`, from just after the header's name.
fn credentials(after: &str) -> Option<Range<usize>> {
    let value = &after[assignment(Name::Other, after)?.value_start..];
    let value = value.trim_start_matches(['\\', '"', '\'']);
    let (scheme, _) = value[..value.floor_char_boundary(JUDGED_BYTES)].split_once(' ')?;
    SCHEMES.iter().find(|known| known.eq_ignore_ascii_case(scheme))?;
    after_scheme(after, after.len() - value.len() + scheme.len() + 1)
}

fn after_scheme(text: &str, start: usize) -> Option<Range<usize>> {
    let next_word = opening_of_value(text, start).trim_end_matches('.').split('=').next()?;
    (!PROSE.contains(&next_word)).then(|| value_at(text, start))
}

/// Takes in each `; name=value` that follows the first cookie.
fn with_more_cookies(text: &str, mut cookies: Range<usize>) -> Range<usize> {
    while text[cookies.end..].starts_with("; ")
        && opening_of_value(text, cookies.end + 2).contains('=')
    {
        cookies.end = value_at(text, cookies.end + 2).end;
    }
    cookies
}

fn opening_of_value(text: &str, start: usize) -> &str {
    let opening = &text[start..text.floor_char_boundary(start + JUDGED_BYTES)];
    &opening[value_at(opening, 0)]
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
pub fn ends_word(text: &str) -> bool {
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

/// In the pattern of a cause, a port has become a mask.
fn is_port(text: &str) -> bool {
    let text = text.trim_end_matches(['.', ':', ';']);
    text.parse::<u16>().is_ok() || text == "<n>"
}
