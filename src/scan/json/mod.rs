//! JSON in a byte slice, read fast and without a word on why something is not JSON.
//!
//! The [`Cursor`] checks every token, as our own format demands. The [`Index`] reads logs, of which
//! most is skipped.

mod copy;
mod cursor;
mod escape;
mod fields;
mod index;
mod keys;
mod marks;
mod needle;
mod number;
mod object;
mod raw;
mod respell;
mod string;
#[cfg(test)]
mod tests;
mod text;
mod top_level;
pub mod walk;

pub use copy::copy_value;
pub use cursor::Cursor;
pub use escape::write_string;
pub use fields::{FromJson, TextOr};
pub use index::Index;
pub use keys::{Key, Keys};
pub use needle::Needle;
pub use number::{Decimal, short_integer};
pub(crate) use object::object;
pub use raw::Raw;
pub use respell::respelled;
pub use string::{decoded_len, valid_content_len};
pub use text::{Text, is_high_surrogate, is_low_surrogate, unicode_escape};
pub use top_level::TopLevel;
pub use walk::{Object, Watch};

pub fn is_whitespace(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// Whether one instruction packs the chosen bytes of a vector. Elsewhere a loop over their bits is quicker.
#[inline(always)]
fn compresses_at_once<S: fearless_simd::Simd>(_simd: S) -> bool {
    #[cfg(target_arch = "x86_64")]
    return _simd.level().as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// A valid value without the whitespace between its tokens, if it spans lines.
pub fn compacted(json: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    if memchr::memchr(b'\n', json).is_none() {
        return json.into();
    }
    let (mut in_string, mut is_escaped) = (false, false);
    let is_kept = |&byte: &u8| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        in_string || !is_whitespace(byte)
    };
    json.iter().copied().filter(is_kept).collect()
}
