//! Picks from a failure's message its exit code, and the one line that says what is wrong.

use std::borrow::Cow;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use memchr::memmem::Finder;

use super::EXAMPLE_BYTES;

/// How surely a line names the fault. The first line of the highest rank is chosen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// A heading, progress, a warning, or a frame of a stack.
    Noise,
    Plain,
    /// It says that something failed, and not why.
    Verdict,
    Complaint,
    /// It begins with a place in a file, as compilers and linters write.
    Diagnostic,
    Error,
}

const ERROR_MARKS: &[&str] = &[
    "Error:",
    "error:",
    "ERROR:",
    "Exception:",
    "fatal:",
    "FATAL:",
    "error[",
    "error TS",
    "error CS",
    "Error) ",
    "panic:",
    "panicked at",
    "ERR! ",
];
/// In any case.
const COMPLAINTS: &[&str] = &[
    "failed",
    "cannot",
    "can't",
    "could not",
    "unable to",
    "denied",
    "timed out",
    "exceeding timeout",
    "not found",
    "no such",
    "not permitted",
    "refused",
    "invalid",
    "undefined",
    "unexpected",
    "unknown",
    "validation error",
];
const NOISE_OPENINGS: &[&str] = &[
    "# ",
    "> ",
    "$ ",
    "==",
    "--",
    "__",
    "Building",
    "Checking",
    "Collecting",
    "Compiling",
    "Downloading",
    "File \"",
    "Finished",
    "Generated",
    "Installing",
    "Running",
    "Traceback",
    "assert ",
    "at ",
    "except ",
    "ok ",
    "raise ",
    "warning",
];

struct Marks {
    errors: AhoCorasick,
    complaints: AhoCorasick,
    warnings: AhoCorasick,
}

static MARKS: LazyLock<Marks> = LazyLock::new(|| {
    let build = |words: &[&str], in_any_case| {
        AhoCorasick::builder()
            .ascii_case_insensitive(in_any_case)
            .build(words)
            .expect("a few short words")
    };
    Marks {
        errors: build(ERROR_MARKS, false),
        complaints: build(COMPLAINTS, true),
        warnings: build(&["Warning:", "warning:"], false),
    }
});

pub fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(EXAMPLE_BYTES)]
}

/// A message that was escaped once too often has its line breaks written out, as `\n`.
pub fn with_line_breaks(message: &str) -> Cow<'_, str> {
    static BREAK: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("\\n"));
    const SPACES: [char; 2] = [' ', '\n'];
    let is_windows_path = |word: &str| {
        let mut pieces = word.split('\\');
        let start = pieces.next().unwrap_or_default();
        let is_drive = |name: &str| {
            name.rsplit(|c: char| !c.is_ascii_alphabetic())
                .next()
                .is_some_and(|letters| letters.len() == 1)
        };
        let has_extension = word
            .rsplit_once('.')
            .is_some_and(|(_, end)| end.starts_with(|c: char| c.is_ascii_lowercase()));
        let may_be_names = pieces.clone().all(|piece| piece.len() > 1 && piece.is_ascii());
        start.strip_suffix(':').is_some_and(is_drive)
            || matches!(start, "." | "..")
            || !pieces.all(|piece| piece.starts_with(['n', 'r', 't', '"']))
            || has_extension && may_be_names && !start.ends_with([':', '.']) && !start.is_empty()
    };
    let (mut mended, mut rest) = (String::new(), message);
    while let Some(at) = BREAK.find(rest.as_bytes()) {
        let start = rest[..at].rfind(SPACES).map_or(0, |space| space + 1);
        let end = rest[at..].find(SPACES).map_or(rest.len(), |space| at + space + 1);
        mended.push_str(&rest[..start]);
        match &rest[start..end] {
            word if is_windows_path(word) => mended.push_str(word),
            word => mended.push_str(&word.replace("\\r\\n", "\n").replace("\\n", "\n")),
        }
        rest = &rest[end..];
    }
    if mended.is_empty() { message.into() } else { (mended + rest).into() }
}

pub fn essence(message: &str) -> (Option<i64>, Cow<'_, str>) {
    let message = message.trim();
    let (first, rest) = message.split_once('\n').unwrap_or((message, ""));
    let exit_code = first
        .strip_prefix("Exit code")
        .and_then(|code| code.trim_start_matches(':').trim().parse().ok());
    // Edit tools go on to quote the user's code, which may say anything.
    let quotes_code =
        rest.starts_with("String: ") || first.starts_with("apply_patch verification failed");
    if exit_code.is_none() && (rest.is_empty() || quotes_code) {
        return (None, clipped(first.trim_end()).into());
    }
    let output = if exit_code.is_some() { rest } else { message };
    let lines = output.lines().map(|line| clipped(line.trim())).filter(|line| !line.is_empty());
    let line = most_telling(lines.clone());
    // Other tools say it within a sentence, above or below the output.
    let mut ends = lines.clone().next().into_iter().chain(lines.clone().next_back());
    let exit_code =
        exit_code.or_else(|| ends.find_map(|end| stated_exit_code(end).filter(|_| end != line)));

    // A line such as `Validation failed:` only introduces what follows it.
    if line.ends_with(':') && rank(line) < Rank::Diagnostic {
        let mut later = lines;
        later.find(|other| std::ptr::eq(*other, line));
        let detail = most_telling(later);
        if !detail.is_empty() {
            return (exit_code, clipped(&format!("{line} {detail}")).to_owned().into());
        }
    }
    (exit_code, line.into())
}

fn most_telling<'a>(mut lines: impl DoubleEndedIterator<Item = &'a str> + Clone) -> &'a str {
    let Some(first) = lines.clone().next() else { return "" };
    let last = lines.clone().next_back().unwrap_or(first);
    // pytest quotes the source of a failing test, which may say anything, and marks with `E` what went wrong.
    if let Some(explanation) = lines.clone().find(|line| line.starts_with("E  ")) {
        return explanation;
    }
    let mut best = (Rank::Noise, first);
    while best.0 < Rank::Error
        && let Some(line) = lines.next()
    {
        let rank = rank(line);
        // A bare `Error:` is a heading for the next line.
        let is_heading = line.len() < 20 && line.to_ascii_lowercase().ends_with("error:");
        if rank > best.0 {
            best = (rank, if is_heading { lines.clone().next().unwrap_or(line) } else { line });
        }
    }
    // A test runner that opens with a banner closes with its verdict.
    let has_banners = first.starts_with("===") && last.starts_with("===");
    if has_banners && best.0 <= Rank::Plain { last.trim_matches(['=', ' ']) } else { best.1 }
}

fn rank(line: &str) -> Rank {
    let is_noise = NOISE_OPENINGS
        .iter()
        .any(|opening| line.as_bytes()[0] == opening.as_bytes()[0] && line.starts_with(opening));
    let is_source = is_noise
        && ["assert ", "except ", "raise ", "> "].iter().any(|opening| line.starts_with(opening));
    if !is_source && MARKS.errors.is_match(line) {
        Rank::Error
    } else if is_source || MARKS.warnings.is_match(line) || !has_words(line) {
        Rank::Noise
    } else if starts_with_place(line) {
        Rank::Diagnostic
    } else if line.starts_with("FAIL") || line.starts_with("--- FAIL") {
        Rank::Verdict
    } else if MARKS.complaints.is_match(line) {
        if is_noise || line.ends_with("%]") { Rank::Verdict } else { Rank::Complaint }
    } else if is_noise {
        Rank::Noise
    } else {
        Rank::Plain
    }
}

/// Whether anything would be left of a line once its paths and numbers are masked. Go's tools open
/// their errors with lines such as `a.go:1: : # pkg/a [pkg/a.test]`.
fn has_words(line: &str) -> bool {
    let is_word = |word: &str| {
        !word.contains('/') && !starts_with_file(word) && word.contains(char::is_alphabetic)
    };
    line.split(' ').any(is_word)
}

fn starts_with_file(word: &str) -> bool {
    word.split_once(':').is_some_and(|(file, rest)| {
        file.contains('.') && rest.starts_with(|c: char| c.is_ascii_digit())
    })
}

/// As in `pkg/a.go:6:2: "os" imported and not used`.
fn starts_with_place(line: &str) -> bool {
    let Some((place, said)) = line.split_once(' ') else { return false };
    let mut parts = place.strip_suffix(':').unwrap_or_default().rsplitn(3, ':');
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    parts.next().is_some_and(is_number)
        && parts.any(|part| part.contains('.'))
        && !said.starts_with("in ")
}

fn stated_exit_code(line: &str) -> Option<i64> {
    let line = line.to_ascii_lowercase();
    let (_, after) = ["exit code", "exit status", "exited with code"]
        .iter()
        .find_map(|words| line.split_once(words))?;
    after.trim_start_matches([':', ' ']).split([' ', '.', ',', ':', ')']).next()?.parse().ok()
}
