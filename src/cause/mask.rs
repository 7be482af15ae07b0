//! Replaces what varies between failures of one cause: URLs, paths, times, ids and numbers.
//! HTTP statuses, exit codes and compilers' error codes stay, since they tell causes apart.

const URL: &str = "<url>";
const PATH: &str = "<path>";
const TIME: &str = "<time>";
/// Numbers and ids share a mask, because an id can happen to be all digits.
const NUMBER: &str = "<n>";
const MAX_PATTERN_BYTES: usize = 200;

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

pub fn mask(line: &str) -> String {
    let mut masker = Masker { pattern: String::with_capacity(line.len()), last_word: "" };
    let mut rest = line;
    while !rest.is_empty() && masker.pattern.len() < 2 * MAX_PATTERN_BYTES {
        rest = &rest[masker.token(rest)..];
    }
    let mut pattern = masker.pattern;
    pattern.truncate(pattern.floor_char_boundary(MAX_PATTERN_BYTES));
    pattern.truncate(pattern.trim_end().len());
    pattern
}

struct Masker<'a> {
    pattern: String,
    /// The word that may label the next number.
    last_word: &'a str,
}

impl<'a> Masker<'a> {
    /// Masks the token that `text` starts with, and returns its length.
    fn token(&mut self, text: &'a str) -> usize {
        if let Some(colour) = text.strip_prefix("\x1b[") {
            return colour
                .find(|c: char| c.is_ascii_alphabetic())
                .map_or(text.len(), |end| end + 3);
        } else if let Some(len) = quoted_path_len(text) {
            self.pattern.extend([&text[..1], PATH, &text[..1]]);
            return len;
        }
        let len = text.find(ends_token).unwrap_or(text.len());
        let token = text[..len].trim_end_matches([':', '.', '!', '?']);
        if token.is_empty() {
            let character = text.chars().next().unwrap_or(' ');
            if !character.is_whitespace() {
                self.pattern.push(character);
            } else if !self.pattern.ends_with(' ') {
                self.pattern.push(' ');
            }
            return character.len_utf8();
        } else if token.starts_with("HTTP/") {
            self.pattern.push_str("HTTP");
            self.last_word = "http";
        } else if token.contains("://") {
            self.push_mask(URL);
            self.last_word = "response";
            // A query has `=` and `,` in it.
            let url = text
                .split(|c: char| c.is_whitespace() || "\"'`<>)".contains(c))
                .next()
                .unwrap_or(text);
            return url.trim_end_matches([':', '.', ',', ';']).len().max(token.len());
        } else if is_path(token) {
            self.push_mask(PATH);
        } else {
            let mut at = 0;
            while at < token.len() {
                at += self.word(&text[at..]);
            }
            return at;
        }
        token.len()
    }

    /// Masks the word, or copies the punctuation, that `text` starts with. Returns its length.
    fn word(&mut self, text: &'a str) -> usize {
        if let Some(len) = uuid_len(text) {
            self.push_mask(NUMBER);
            return len;
        }
        let len = text.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(text.len());
        let (word, after) = text.split_at(len);
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
        let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
        if word.is_empty() {
            let character = text.chars().next().unwrap_or(' ');
            self.pattern.push(character);
            return character.len_utf8();
        } else if let Some(len) = duration_len(text) {
            self.push_mask(TIME);
            return len;
        } else if stem.is_empty() && self.is_code(word, after) {
            self.pattern.push_str(word);
        } else if word.starts_with(|c: char| c.is_ascii_digit())
            || is_hex && len >= 7 - usize::from(has_digit)
        {
            self.push_mask(NUMBER);
        } else if !has_digit || is_error_code(word, stem) {
            self.pattern.push_str(word);
        } else if stem.bytes().all(|byte| byte.is_ascii_alphabetic())
            && stem[1..].bytes().all(|byte| byte.is_ascii_lowercase())
        {
            self.pattern.extend([stem, NUMBER]);
        } else {
            self.push_mask(NUMBER);
        }
        // In "exited with 2", the label is the word before last.
        if word != "with" {
            self.last_word = word;
        }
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
        let next_word = after
            .trim_start_matches([' ', ':', '('])
            .split([' ', ')', ':', '.', ','])
            .next()
            .unwrap_or_default();
        let has_reason = REASONS.iter().any(|reason| reason.eq_ignore_ascii_case(next_word))
            && (self.pattern.is_empty() || REASONS.contains(&next_word));
        // Ten digits, for the exit codes of Windows.
        (follows(&CODE_LABELS) || self.last_word == "rc") && digits.len() <= 10
            || is_in_status_range
                && (follows(&STATUS_LABELS)
                    || has_reason
                    || self.pattern.is_empty() && !after.starts_with([' ', '.']))
    }

    /// Pieces of one date, address, version or duration make one mask.
    fn push_mask(&mut self, mask: &str) {
        self.last_word = "";
        let unseparated =
            self.pattern.strip_suffix(['.', ':', '-', '+', '/', ',', ' ']).unwrap_or(&self.pattern);
        if unseparated.ends_with(mask) {
            self.pattern.truncate(unseparated.len());
        } else {
            self.pattern.push_str(mask);
        }
    }
}

fn ends_token(character: char) -> bool {
    character.is_whitespace()
        || character.is_control()
        || "\"'`()[]{}<>,;=|：，。（）「」".contains(character)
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
    let ends = !after.starts_with(|c: char| c.is_ascii_digit()) || duration_len(after).is_some();
    (TIME_UNITS.contains(&&unit[..unit.len() - after.len()]) && ends)
        .then_some(text.len() - after.len())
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
            ("timed out after 30s", "timed out after <time>"),
            ("timed out after 1,500 ms", "timed out after <time>"),
            ("timed out after 2m 0.5s", "timed out after <time>"),
            ("timed out after 1h2m30s", "timed out after <time>"),
            ("at 2026-01-02T03:04:05.678Z from 10.0.0.1:8080", "at <n> from <n>"),
            (
                "job deadbeef-aaaa-4bbb-8ccc-ddddeeeeffff, req_01AbCd9, a3f9c21, worker12",
                "job <n>, req_<n>, <n>, worker<n>",
            ),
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
            assert_eq!(mask(line), pattern, "{line}");
        }
    }
}
