//! The pieces of JSON that both the scanner and its layout read.

use fearless_simd::Simd;

use crate::limits;
use crate::scan::json::Cursor;
use crate::table::Scalar;

/// What stands between two events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    Comma,
    Whitespace,
}

/// Reads the value at the cursor. A string that is spelled in more than `max_bytes` is declined, and
/// so is a number past its limit.
#[inline(always)]
pub fn scalar<'a, S: Simd>(
    simd: S,
    cursor: &mut Cursor<'a>,
    max_bytes: usize,
) -> Option<Scalar<'a>> {
    Some(match cursor.next_token() {
        b'"' => Scalar::String(
            cursor.string(simd).filter(|text| text.spelling().len() <= max_bytes)?.decode(),
        ),
        b'-' | b'0'..=b'9' => {
            let number = cursor.number().filter(|number| number.len() <= limits::TOKEN_BYTES)?;
            Scalar::Number(str::from_utf8(number).ok()?.into())
        }
        _ if cursor.eat(b"null") => Scalar::Null,
        _ if cursor.eat(b"true") => Scalar::Boolean(true),
        _ if cursor.eat(b"false") => Scalar::Boolean(false),
        _ => cursor.skip_value(simd).map(|()| Scalar::Other)?,
    })
}
