//! struson's syntax errors in our words. They never quote the input.

use struson::reader::SyntaxErrorKind as Kind;

use crate::error::{Error, ErrorKind};

pub const NOT_UTF8: &str = "invalid UTF-8; save the trace as UTF-8";

/// `found` is the input from the fault on: four bytes, unless it ends before that.
pub fn explain(kind: Kind, found: &[u8]) -> Error {
    let expected_token = matches!(kind, Kind::MalformedJson | Kind::ExpectingMemberNameOrObjectEnd);
    let is_not_utf8 = found.utf8_chunks().next().is_some_and(|chunk| chunk.valid().is_empty());
    let cause = match found {
        _ if !expected_token => describe(kind),
        _ if is_not_utf8 => return Error::new(ErrorKind::Syntax, NOT_UTF8),
        [0, ..] => "a NUL byte; UTF-16 needs a byte-order mark",
        [b'\'', ..] | [0xE2, 0x80, 0x98 | 0x9C, ..] => "strings need straight double quotes",
        [b'`', b'`', b'`', ..] => "a Markdown code fence is not JSON",
        [0xC2, 0xA0, ..] => "a no-break space is not whitespace",
        [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..] => "NaN and Infinity are not numbers",
        [b'T', b'r', b'u', b'e'] | [b'F', b'a', b'l', b's'] | [b'N', b'o', b'n', b'e'] => {
            describe(Kind::InvalidLiteral)
        }
        _ => describe(kind),
    };
    Error::new(ErrorKind::Syntax, format!("invalid JSON: {cause}"))
}

fn describe(kind: Kind) -> &'static str {
    match kind {
        Kind::CommentsNotEnabled => "comments are not allowed",
        Kind::InvalidLiteral | Kind::TrailingDataAfterLiteral => "expected true, false or null",
        Kind::UnexpectedClosingBracket => "unexpected closing bracket",
        Kind::UnexpectedComma => "unexpected comma",
        Kind::MissingComma => "expected a comma",
        Kind::TrailingCommaNotEnabled => "trailing comma",
        Kind::UnexpectedColon => "unexpected colon",
        Kind::MissingColon => "expected a colon",
        Kind::MalformedNumber | Kind::TrailingDataAfterNumber => "malformed number",
        Kind::ExpectingMemberNameOrObjectEnd => "expected a key in double quotes, or '}'",
        Kind::NotEscapedControlCharacter => "unescaped control character or line break",
        Kind::UnknownEscapeSequence => "unknown escape; a backslash is written as two",
        Kind::MalformedEscapeSequence | Kind::UnpairedSurrogatePairEscapeSequence => {
            "malformed escape"
        }
        _ => "expected a value",
    }
}
