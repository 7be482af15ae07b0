//! Replaces what varies between failures of one cause: URLs, paths, times, ids and numbers.
//! HTTP statuses, exit codes and compilers' error codes stay, since they tell causes apart.

use crate::table::secrets::REDACTED;

const URL: &str = "<url>";
const PATH: &str = "<path>";
const NAME: &str = "<name>";
const TIME: &str = "<time>";
/// Numbers and ids share a mask, because an id can happen to be all digits.
const NUMBER: &str = "<n>";
const MAX_PATTERN_BYTES: usize = 200;
/// Shorter words of the letters a to f, such as "facade", may be words.
const MIN_HEX_LETTERS: usize = 7;
/// No duration or reason phrase is looked for further ahead than this, which keeps masking linear.
const LOOK_AHEAD_BYTES: usize = 48;

const TIME_UNITS: [&str; 23] = [
    "ns",
    "us",
    "ms",
    "s",
    "m",
    "h",
    "sec",
    "secs",
    "min",
    "mins",
    "hr",
    "hrs",
    "millis",
    "millisecond",
    "milliseconds",
    "second",
    "seconds",
    "minute",
    "minutes",
    "hour",
    "hours",
    "day",
    "days",
];
const EXTENSIONS: &[&str] = &[
    "bin", "c", "cc", "cfg", "conf", "cpp", "cs", "css", "csv", "dat", "db", "docx", "env", "go",
    "gz", "h", "html", "ini", "ipynb", "java", "jpg", "js", "json", "jsonl", "jsx", "kt", "lock",
    "log", "md", "mjs", "parquet", "pdf", "pem", "php", "png", "py", "rb", "rs", "sh", "sql",
    "svg", "swift", "tar", "tmp", "toml", "ts", "tsv", "tsx", "txt", "vue", "xlsx", "xml", "yaml",
    "yml", "zip",
];
/// The word after one of these is a name that the user chose, unless it is one of the next.
const NAME_LABELS: [&str; 4] = ["branch", "Branch", "pathspec", "refspec"];
const NO_NAMES: [&str; 12] =
    ["and", "for", "has", "in", "is", "name", "not", "of", "on", "or", "to", "was"];
/// How the word before an exit code or a status ends.
const CODE_LABELS: [&str; 7] = ["code", "status", "errno", "signal", "exit", "exited", "http"];
/// How the word before a number ends, for that to be a status if it is in their range.
const STATUS_LABELS: [&str; 6] = ["error", "failed", "returned", "responded", "response", "got"];
/// The first words of the reason phrases of HTTP's errors.
const REASONS: [&str; 21] = [
    "Bad",
    "Unauthorized",
    "Payment",
    "Forbidden",
    "Not",
    "Method",
    "Request",
    "Conflict",
    "Gone",
    "Precondition",
    "Payload",
    "Content",
    "Unsupported",
    "Unprocessable",
    "Too",
    "Internal",
    "Service",
    "Gateway",
    "Client",
    "Server",
    "Overloaded",
];

/// Appends the line's pattern to `patterns`. It takes time in proportion to the line's length.
pub fn mask(line: &str, patterns: &mut String) {
    let start = patterns.len();
    let mut masker = Masker { patterns, start, last_word: "" };
    let mut rest = line;
    while !rest.is_empty() && masker.pattern().len() < 2 * MAX_PATTERN_BYTES {
        rest = &rest[masker.token(rest)..];
    }
    let pattern = masker.pattern();
    let len = pattern[..pattern.floor_char_boundary(MAX_PATTERN_BYTES)].trim_end().len();
    patterns.truncate(start + len);
}

struct Masker<'a> {
    /// The pattern is `patterns[start..]`.
    patterns: &'a mut String,
    start: usize,
    /// The word that may label the next number.
    last_word: &'a str,
}

impl<'a> Masker<'a> {
    /// Masks the token that `text` starts with, and returns its length.
    fn token(&mut self, text: &'a str) -> usize {
        if let Some(len) = self.name(text).or_else(|| self.plain_words(text)) {
            return len;
        } else if let Some(colour) = text.strip_prefix("\x1b[") {
            return colour
                .find(|c: char| c.is_ascii_alphabetic())
                .map_or(text.len(), |end| end + 3);
        } else if let Some(len) = quoted_path_len(text) {
            self.patterns.extend([&text[..1], PATH, &text[..1]]);
            return len;
        }
        let (len, is_punctuated) = token_len(text);
        let token = text[..len].trim_end_matches([':', '.', '!', '?']);
        if len == 0 {
            let character = text.chars().next().unwrap_or(' ');
            if !character.is_whitespace() {
                self.patterns.push(character);
            } else if !self.pattern().ends_with(' ') {
                self.patterns.push(' ');
            }
            return character.len_utf8();
        } else if token.is_empty() {
            self.patterns.push_str(&text[..len]);
            return len;
        } else if !is_punctuated {
            return self.words(text, len);
        } else if token.starts_with(['/', '~']) && token.len() > 1 && !token.contains(':') {
            self.push_mask(PATH);
        } else if token.starts_with("HTTP/") {
            self.patterns.push_str("HTTP");
            self.last_word = "http";
        } else if token.contains("://") {
            self.push_mask(URL);
            self.last_word = "response";
            return url_len(text).max(token.len());
        } else if is_path(token) {
            self.push_mask(PATH);
        } else {
            return self.words(text, token.len());
        }
        token.len()
    }

    fn pattern(&self) -> &str {
        &self.patterns[self.start..]
    }

    /// Copies the words of letters alone that `text` starts with, each with the space after it.
    /// They are most of any message, and need none of the tests below.
    fn plain_words(&mut self, text: &'a str) -> Option<usize> {
        let (mut end, mut is_hex) = (0, true);
        for (at, byte) in text.bytes().enumerate().take(2 * MAX_PATTERN_BYTES) {
            if byte.is_ascii_alphabetic() {
                is_hex &= byte.is_ascii_hexdigit();
            } else if byte == b' ' && at > end && !(is_hex && at - end >= MIN_HEX_LETTERS) {
                self.note_word(&text[end..at]);
                (end, is_hex) = (at + 1, true);
                if NAME_LABELS.contains(&self.last_word) {
                    break;
                }
            } else {
                break;
            }
        }
        self.patterns.push_str(&text[..end]);
        (end > 0).then_some(end)
    }

    /// Masks the name of a branch or the like, with or without quotes.
    fn name(&mut self, text: &'a str) -> Option<usize> {
        (NAME_LABELS.contains(&self.last_word) && self.pattern().ends_with(' ')).then_some(())?;
        let word = text.split(' ').next()?.trim_end_matches([':', '.', ',', ';', ')']);
        if word == "named" {
            self.patterns.push_str(word);
        } else if word.is_empty() || NO_NAMES.contains(&word) {
            self.last_word = "";
            return None;
        } else {
            self.push_mask(NAME);
        }
        Some(word.len())
    }

    /// Masks words until it has passed `len` bytes, and returns how many it has.
    fn words(&mut self, text: &'a str, len: usize) -> usize {
        let mut at = 0;
        while at < len {
            at += self.word(&text[at..]);
        }
        at
    }

    fn note_word(&mut self, word: &'a str) {
        // In "exited with 2", the label is the word before last.
        if word != "with" {
            self.last_word = word;
        }
    }

    /// Masks the word, or copies the punctuation, that `text` starts with. Returns its length.
    fn word(&mut self, text: &'a str) -> usize {
        if let Some(len) = uuid_len(text) {
            self.push_mask(NUMBER);
            return len;
        }
        // A duration may be a small part of a long word, so it comes before the word is measured.
        if let Some(len) = duration_len(&text[..text.floor_char_boundary(LOOK_AHEAD_BYTES)]) {
            self.push_mask(TIME);
            return len;
        }
        let len = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
        let (word, after) = text.split_at(len);
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
        let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
        if word.is_empty() {
            let character = text.chars().next().unwrap_or(' ');
            self.patterns.push(character);
            return character.len_utf8();
        } else if stem.is_empty() && self.is_code(word, after) {
            self.patterns.push_str(word);
        } else if word.starts_with(|c: char| c.is_ascii_digit())
            || is_hex && len >= MIN_HEX_LETTERS - usize::from(has_digit)
        {
            self.push_mask(NUMBER);
        } else if !has_digit || is_error_code(word, stem) {
            self.patterns.push_str(word);
        } else if stem.bytes().all(|byte| byte.is_ascii_alphabetic())
            && stem[1..].bytes().all(|byte| byte.is_ascii_lowercase())
        {
            self.patterns.extend([stem, NUMBER]);
        } else {
            self.push_mask(NUMBER);
        }
        self.note_word(word);
        len
    }

    fn is_code(&self, digits: &str, after: &str) -> bool {
        let follows = |labels: &[&str]| {
            let word = self.last_word.as_bytes();
            labels.iter().any(|label| {
                word[word.len().saturating_sub(label.len())..]
                    .eq_ignore_ascii_case(label.as_bytes())
            })
        };
        let is_in_status_range = digits.len() == 3 && digits.starts_with(['1', '2', '3', '4', '5']);
        let has_reason = || {
            let ahead = after[..after.floor_char_boundary(LOOK_AHEAD_BYTES)]
                .trim_start_matches([' ', ':', '(']);
            let next_word = ahead.split([' ', ')', ':', '.', ',']).next().unwrap_or_default();
            REASONS.iter().any(|reason| reason.eq_ignore_ascii_case(next_word))
                && (self.pattern().is_empty() || REASONS.contains(&next_word))
        };
        // Ten digits, for the exit codes of Windows.
        (follows(&CODE_LABELS) || self.last_word == "rc") && digits.len() <= 10
            || is_in_status_range
                && (follows(&STATUS_LABELS)
                    || has_reason()
                    || self.pattern().is_empty() && !after.starts_with([' ', '.']))
    }

    /// Pieces of one date, address, version or duration make one mask.
    fn push_mask(&mut self, mask: &str) {
        self.last_word = "";
        let pattern = self.pattern();
        let unseparated =
            pattern.strip_suffix(['.', ':', '-', '+', '/', ',', ' ']).unwrap_or(pattern);
        if unseparated.ends_with(mask) {
            self.patterns.truncate(self.start + unseparated.len());
        } else {
            self.patterns.push_str(mask);
        }
    }
}

/// A query has `=` and `,` in it, and a password may have been masked.
fn url_len(text: &str) -> usize {
    let ends_url = |c: char| c.is_whitespace() || "\"'`<>)".contains(c);
    let mut len = 0;
    loop {
        len += text[len..].find(ends_url).unwrap_or(text.len() - len);
        if !text[len..].starts_with(REDACTED) {
            return text[..len].trim_end_matches([':', '.', ',', ';']).len();
        }
        len += REDACTED.len();
    }
}

/// The length of the token that `text` starts with, and whether it has more than letters and digits.
fn token_len(text: &str) -> (usize, bool) {
    let plain_len = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
    let rest = &text[plain_len..];
    let more = rest.find(ends_token).unwrap_or(rest.len());
    (plain_len + more, more > 0)
}

#[inline]
fn ends_token(character: char) -> bool {
    match character {
        '\0'..=' '
        | '"'
        | '\''
        | '`'
        | '('
        | ')'
        | '['
        | ']'
        | '{'
        | '}'
        | '<'
        | '>'
        | ','
        | ';'
        | '='
        | '|' => true,
        '!'..='~' => false,
        '：' | '，' | '。' | '（' | '）' | '「' | '」' => true,
        _ => character.is_whitespace() || character.is_control(),
    }
}

fn is_path(token: &str) -> bool {
    // In `main.rs:4:12` and `test.py::case`, the name comes before the first colon.
    let name = token.split(':').next().unwrap_or(token);
    let has_extension =
        name.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension));
    let is_fraction_or_date =
        token.bytes().all(|byte| byte.is_ascii_digit() || b"/:.".contains(&byte));
    has_extension
        || token.len() > 1 && token.starts_with(['/', '~'])
        || token.len() > "I/O".len() && token.contains(['/', '\\']) && !is_fraction_or_date
}

/// In quotes, a path may have spaces in it.
fn quoted_path_len(text: &str) -> Option<usize> {
    let inner = text.strip_prefix(['"', '\'', '`'])?;
    let is_rooted = ["/", "./", "../", "~/"].iter().any(|root| inner.starts_with(root))
        || inner.get(1..3) == Some(":\\");
    is_rooted.then(|| inner.find(&text[..1]).map(|len| len + 2))?
}

fn uuid_len(text: &str) -> Option<usize> {
    let uuid = text.as_bytes().first_chunk::<36>()?;
    let fits = |(at, byte): (usize, &u8)| {
        if matches!(at, 8 | 13 | 18 | 23) { *byte == b'-' } else { byte.is_ascii_hexdigit() }
    };
    uuid.iter().enumerate().all(fits).then_some(uuid.len())
}

/// A number with a unit of time, such as `30s`, `1.5 seconds` or the `2m` of `2m30s`.
fn duration_len(text: &str) -> Option<usize> {
    let number = text.starts_with(|c: char| c.is_ascii_digit()).then_some(text)?;
    let unit = number.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.' || c == ',');
    let unit = unit.strip_prefix(' ').unwrap_or(unit);
    let after = unit.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let ends = || !after.starts_with(|c: char| c.is_ascii_digit()) || duration_len(after).is_some();
    let unit = &unit[..unit.len() - after.len()];
    (!unit.is_empty() && TIME_UNITS.contains(&unit) && ends()).then_some(text.len() - after.len())
}

/// Such as `E0308` or `TS2345`.
fn is_error_code(word: &str, stem: &str) -> bool {
    stem.len() <= 4
        && word.len() - stem.len() <= 5
        && stem.bytes().all(|byte| byte.is_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn masks_what_varies_and_keeps_what_tells_causes_apart() {
        for (line, pattern) in [
            ("no file /a/1.txt", "no file <path>"),
            ("no file notes.md.", "no file <path>."),
            (r"open 'C:\My Files\a.txt' failed", "open '<path>' failed"),
            ("src/main.rs:4:12: I/O error", "<path>: I/O error"),
            ("GET https://a.example/x?y=1,2 failed", "GET <url> failed"),
            ("no db://me:<redacted>@host/a here", "no <url> here"),
            ("timed out after 30s", "timed out after <time>"),
            ("timed out after 1,500 ms", "timed out after <time>"),
            ("timed out after 2m 0.5s", "timed out after <time>"),
            ("timed out after 1h2m30s", "timed out after <time>"),
            ("at 2026-01-02T03:04:05.678Z from 10.0.0.1:8080", "at <n> from <n>"),
            (
                "job deadbeef-aaaa-4bbb-8ccc-ddddeeeeffff, req_01AbCd9, a3f9c21, worker12",
                "job <n>, req_<n>, <n>, worker<n>",
            ),
            ("a branch named 'fix/a' already exists", "a branch named <name> already exists"),
            ("Your branch is behind", "Your branch is behind"),
            ("HTTP 401", "HTTP 401"),
            ("HTTP/1.1 504 after 3 tries", "HTTP 504 after <n> tries"),
            ("request failed (401), rc=2", "request failed (401), rc=2"),
            ("GET https://a.example/x 504", "GET <url> 504"),
            ("404 Not Found", "404 Not Found"),
            ("404 rows rejected", "<n> rows rejected"),
            ("status_code=429", "status_code=429"),
            ("process exited with 137", "process exited with 137"),
            ("error[E0308]: mismatched types", "error[E0308]: mismatched types"),
            ("\x1b[31mNo  module\x1b[0m named 'torch'", "No module named 'torch'"),
            ("接続が30回失敗しました：/tmp/a", "接続が<n>回失敗しました：<path>"),
        ] {
            let mut patterns = "<n>".to_owned();
            mask(line, &mut patterns);
            assert_eq!(&patterns[3..], pattern, "{line}");
        }
    }
}
