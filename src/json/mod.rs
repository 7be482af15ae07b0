//! JSON tokens in a byte slice: fast, strict, and silent about why something is not JSON.

mod cursor;
pub mod de;
mod number;
mod outline;
mod string;
mod text;

pub use cursor::Cursor;
pub use number::{Decimal, short_integer};
pub use outline::Outline;
pub use text::{Text, decoded_len, is_high_surrogate, is_low_surrogate, unicode_escape};

pub fn is_whitespace(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}
