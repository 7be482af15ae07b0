//! JSON tokens in a byte slice: fast, strict, and silent about why something is not JSON.

mod cursor;
pub mod de;
mod number;
mod string;
mod text;
mod top_level;

pub use cursor::Cursor;
pub use number::{Decimal, short_integer};
pub use text::{Text, decoded_len, is_high_surrogate, is_low_surrogate, unicode_escape};
pub use top_level::TopLevel;

pub fn is_whitespace(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}
