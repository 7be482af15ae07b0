//! Finds the secrets that show by a label or by their own shape, in any text.

use std::ops::Range;

use super::words::value_at;

#[derive(Clone, Copy)]
pub enum Shape {
    /// The name of a field that always holds a secret.
    Label,
    /// A name that is also an ordinary word, as in `unexpected token: x`.
    Word,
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
            "cookie",
        ],
    ),
    (Shape::Word, &["token", "secret", "pwd", "signature", "credential", "authorization"]),
    (Shape::Scheme, &["bearer ", "authorization: basic ", "authorization: token "]),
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
/// A flag that begins with one of these takes no value, as in `--no-password`.
const SWITCHES: [&str; 3] = ["ask", "no", "with"];
const BLANKS: [char; 2] = [' ', '\t'];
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
            Self::Scheme => {
                let opening = &after[..after.floor_char_boundary(JUDGED_BYTES)];
                let next_word =
                    opening[value_at(opening, 0)].trim_end_matches('.').split('=').next();
                (!PROSE.contains(&next_word?)).then(|| value_at(after, 0))
            }
            Self::Prefix if text[clue.clone()] == *word => key(before, word, after),
            Self::Prefix => None,
            Self::Url => url_password(after),
            Self::PrivateKey => {
                (!before.rsplit("-----").next().is_some_and(|line| line.starts_with("END")))
                    .then(|| 0..after.find("-----END").unwrap_or(after.len()))
            }
            Self::Sql => {
                after.trim_start_matches('\\').starts_with('\'').then(|| value_at(after, 0))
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
        matches!(shape, Shape::Label | Shape::Word) && words.iter().any(ends_name)
    })
}

/// The value in `name=value`, `"name": "value"`, `--name value` or `"--name", "value"`.
fn labelled(before: &str, after: &str, is_sure: bool) -> Option<Range<usize>> {
    let unquoted = after.trim_start_matches(['\\', '"', '\'', ']']);
    let is_quoted = unquoted.len() < after.len();
    // The name may be the end of a longer flag, such as `--access-token`.
    let is_of_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let name_len = before.bytes().rev().take(JUDGED_BYTES).take_while(is_of_name).count();
    let start_of_name = &before[before.len() - name_len..];
    let is_flag = (start_of_name.starts_with("--") || start_of_name == "-" && is_sure)
        && !SWITCHES.contains(&start_of_name.trim_matches('-'));
    let (rest, is_assigned) = match unquoted.trim_start_matches(BLANKS).split_at_checked(1)? {
        ("=", rest) => (rest.trim_start_matches('>'), true),
        (":", rest) => (rest, is_quoted),
        (",", rest) if is_flag && is_quoted => (rest.trim_start(), true),
        _ if is_flag && after.starts_with(BLANKS) => {
            (after.trim_start_matches(BLANKS).trim_start_matches("\\\n"), true)
        }
        _ => return None,
    };
    let start = after.len() - rest.trim_start_matches(BLANKS).trim_start_matches(r"\t").len();
    let opening = &after[start..after.floor_char_boundary(start + JUDGED_BYTES)];
    let found = &opening[value_at(opening, 0)];
    // A scheme has a clue of its own, for the word after it. MySQL says `using password: YES`.
    let is_other =
        ["bearer", "basic", "token"].iter().any(|scheme| found.eq_ignore_ascii_case(scheme))
            || before.ends_with("using ") && ["YES", "NO"].contains(&found);
    let is_secret = is_sure || is_assigned && !found.starts_with('/') || found.len() >= 12;
    (is_secret && !is_other).then(|| value_at(after, start))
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
