//! Reads the words of a command wherever one may stand: in a script, within a message, in the quotes of
//! another command, or in a list of JSON. No shell's parser serves, since the text is mostly no valid
//! script and each word's place is needed. Where the end of a word is in doubt, the word is the longer.

use std::ops::Range;

/// A quote has one backslash before it in a string within a string, and three a level further in.
const MAX_QUOTE_ESCAPES: usize = 3;

/// How a single quote is written within single quotes.
const NESTED_QUOTES: [&[u8]; 2] = [br"'\''", br#"'"'"'"#];
/// No further than this is the end of such a quote looked for, which keeps the search linear.
const NESTED_QUOTE_BYTES: usize = 256;
/// Likewise for the end of a command's substitution.
const SUBSTITUTION_BYTES: usize = 2048;

/// A quotation mark, with the number of backslashes before it.
#[derive(Clone, Copy)]
struct Quote {
    mark: u8,
    escapes: usize,
}

impl Quote {
    fn at(text: &[u8], at: usize) -> Option<Self> {
        let rest = text.get(at..)?;
        let escapes =
            rest.iter().take(MAX_QUOTE_ESCAPES).take_while(|&&byte| byte == b'\\').count();
        let mark = *rest.get(escapes).filter(|mark| matches!(mark, b'"' | b'\''))?;
        Some(Self { mark, escapes })
    }

    fn len(self) -> usize {
        self.escapes + 1
    }

    /// Returns where the closing quote begins, or else where the first line ends.
    fn find_closer(self, text: &[u8], from: usize, spans_lines: bool) -> Result<usize, usize> {
        let (mut at, mut escapes, mut line_end) = (from, 0, None);
        while let Some(&byte) = text.get(at) {
            // Backslashes that escape each other do not escape the mark.
            if byte == self.mark && escapes % (2 * self.len()) == self.escapes {
                return Ok(at - self.escapes);
            } else if byte == b'\n' && !spans_lines {
                return Err(at);
            } else if byte == b'\n' {
                line_end.get_or_insert(at);
            }
            escapes = if byte == b'\\' { escapes + 1 } else { 0 };
            // A substitution within double quotes has quotes of its own.
            let may_substitute = byte == b'$' && self.mark == b'"';
            at += may_substitute.then(|| substitution_len(&text[at..])).flatten().unwrap_or(1);
        }
        Err(line_end.unwrap_or(text.len()))
    }
}

/// Yields the place of each word up to the end of one command, without any quotes round the whole word.
pub struct Words<'a> {
    text: &'a str,
    /// All before this has been read.
    at: usize,
    /// The string that the command stands in has been closed.
    has_ended: bool,
}

impl<'a> Words<'a> {
    /// `at` is just after the program's name, which may have been in quotes.
    pub fn after_program(text: &'a str, at: usize) -> Self {
        let at = at + Quote::at(text.as_bytes(), at).map_or(0, Quote::len);
        Self { text, at, has_ended: false }
    }

    pub fn read_to(&self) -> usize {
        self.at
    }

    /// Passes what separates words, and returns whether another word follows.
    fn skip_separators(&mut self) -> bool {
        let bytes = self.text.as_bytes();
        // A line goes on after a backslash, its like on Windows, or a comma in a list.
        let mut continues = false;
        loop {
            self.at += match bytes[self.at..] {
                [b' ' | b'\t' | b'\r', ..] => 1,
                [b'\\', b't' | b'r', ..] => 2,
                [b'\n', ..] if continues => {
                    continues = false;
                    1
                }
                [b'\\', b'\\', b'\\', b'n', ..] => 4,
                [b',' | b'[', ..] | [b'\\' | b'`' | b'^', b'\n' | b'\r', ..] => {
                    continues = true;
                    1
                }
                [b'\\', b'n', ..] if continues => 2,
                [b'\\', b' ', ..] => 2,
                [] | [b'\n' | b';' | b'|' | b'&' | b')' | b']', ..] | [b'\\', b'n', ..] => {
                    return false;
                }
                _ => return true,
            };
        }
    }
}

impl Iterator for Words<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        if self.has_ended || !self.skip_separators() {
            return None;
        }
        let start = self.at;
        self.at = end_of_word(self.text.as_bytes(), start, true);
        self.has_ended = Quote::at(self.text.as_bytes(), self.at).is_some();
        (self.at > start).then(|| unquoted(self.text, start..self.at))
    }
}

/// Returns the place of the value that begins at `start`, within its quotes if it has any.
pub fn value_at(text: &str, start: usize) -> Range<usize> {
    let end = end_of_word(text.as_bytes(), start, false);
    with_punctuation(text, unquoted(text, start..end))
}

/// A message that quotes a command has often lost the command's own quotes. So a secret goes on past
/// what would end it in a shell, as in `open&sesame`.
pub fn with_punctuation(text: &str, secret: Range<usize>) -> Range<usize> {
    let rest = &text[secret.end..];
    if !rest.starts_with([';', '|', '&', ')', ']']) {
        return secret;
    }
    let len = rest.find(|c: char| c.is_whitespace() || "\"'`".contains(c)).unwrap_or(rest.len());
    let tail = rest[..len].trim_end_matches([';', '|', '&', ')', ']', '}', ',', '.', ':', '\\']);
    secret.start..secret.end + tail.len()
}

/// Leaves out the quotes of a word that is quoted whole, or whose quote is never closed.
pub fn unquoted(text: &str, word: Range<usize>) -> Range<usize> {
    let bytes = &text.as_bytes()[..word.end];
    let Some(quote) = Quote::at(bytes, word.start) else { return word };
    let start = word.start + quote.len();
    match quote.find_closer(bytes, start, true) {
        Ok(closer) if closer + quote.len() == word.end => start..closer,
        Ok(_) => word,
        Err(_) => start..word.end,
    }
}

fn end_of_word(text: &[u8], start: usize, quotes_span_lines: bool) -> usize {
    let (mut at, mut open_brackets) = (start, 0_usize);
    loop {
        if let Some(len) =
            nested_quotation_len(&text[at..]).or_else(|| substitution_len(&text[at..]))
        {
            at += len;
            continue;
        } else if let Some(quote) = Quote::at(text, at) {
            let inside = at + quote.len();
            if closes_outer_quote(&text[start..at], &text[inside..]) {
                return at;
            }
            match quote.find_closer(text, inside, quotes_span_lines) {
                Ok(closer) => at = closer + quote.len(),
                Err(line_end) => return line_end,
            }
            if matches!(text[at..], [b',' | b'}' | b']' | b')' | b'>' | b'/' | b';' | b'.', ..])
                && (!quotes_span_lines || text[at] == b',')
            {
                return at;
            }
            continue;
        }
        at += match text[at..] {
            [] | [b'\n' | b'\r', ..] | [b'\\', b'\n' | b'\r' | b'n', ..] => return at,
            [b'\\', _, ..] | [b'>', b'&', ..] => 2,
            [b'(' | b'[', ..] => {
                open_brackets += 1;
                1
            }
            [b')' | b']', ..] if open_brackets > 0 => {
                open_brackets -= 1;
                1
            }
            [b' ' | b'\t' | b';' | b'|' | b'&' | b')' | b']', ..]
            | [b',', b' ' | b'\n' | b'"', ..]
            | [b'`']
            | [b'`', b' ' | b'\n' | b'.' | b',' | b':', ..] => return at,
            _ => 1,
        };
    }
}

fn nested_quotation_len(text: &[u8]) -> Option<usize> {
    let quote = NESTED_QUOTES.iter().find(|quote| text.starts_with(quote))?;
    let inside = &text[quote.len()..text.len().min(NESTED_QUOTE_BYTES)];
    Some(inside.windows(quote.len()).position(|bytes| bytes == *quote)? + 2 * quote.len())
}

/// Returns the length of the `$(…)`, or of the command in backticks, that `text` begins with.
fn substitution_len(text: &[u8]) -> Option<usize> {
    let mut inside = text.iter().take(SUBSTITUTION_BYTES).skip(2);
    let end = match text {
        [b'$', b'(', ..] => {
            let mut depth = 1;
            inside.position(|&byte| {
                depth += i32::from(byte == b'(') - i32::from(byte == b')');
                depth == 0
            })
        }
        [b'`', b'a'..=b'z', ..] => {
            inside.take_while(|&&byte| byte != b'\n').position(|&byte| byte == b'`')
        }
        _ => None,
    };
    Some(2 + end? + 1)
}

/// Whether a quote ends the string that the command stands in, going by what is on its two sides.
fn closes_outer_quote(word: &[u8], after: &[u8]) -> bool {
    let expects_value = matches!(word, [] | [b'-', _] | [.., b'=' | b':']);
    match after {
        [] => true,
        // A script or a document often begins on the line after its quote.
        [b'\n' | b'\r', ..] => !matches!(word, [] | [b'-', b'-', .., b'=']),
        [b',', b' ' | b'"' | b'\'' | b'\\' | b'\n', ..] => true,
        [b' ', ..] => !word.is_empty(),
        [next, ..] => !expects_value && b"\t,;:.)]}|&>".contains(next),
    }
}
