//! Writes a JSON string as serde_json does, but 64 bytes at a time.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x16, u8x64};

use super::compresses_at_once;
use super::cursor::Cursor;

const BLOCK_BYTES: usize = 64;

/// Appends `text` with its quotes. Bytes that are not UTF-8 become U+FFFD.
pub fn write_string(json: &mut Vec<u8>, text: &[u8]) {
    // Most texts are short names. A test that never stops early compiles to vector code.
    let is_plain = |byte: u8| (b' '..0x80).contains(&byte) & (byte != b'"') & (byte != b'\\');
    if text.len() < BLOCK_BYTES && text.iter().fold(true, |all, &byte| all & is_plain(byte)) {
        json.push(b'"');
        json.extend_from_slice(text);
        return json.push(b'"');
    }
    let start = json.len();
    let is_ascii = dispatch!(Level::new(), simd => write_escaped(simd, json, text));
    if !is_ascii && simdutf8::basic::from_utf8(text).is_err() {
        json.truncate(start);
        write_string(json, String::from_utf8_lossy(text).as_bytes());
    }
}

/// The letter that follows the backslash in each byte's escape. It is `u` where there is no short one.
const LETTERS: [u8; 256] = {
    let mut letters = [b'u'; 256];
    (letters[b'"' as usize], letters[b'\\' as usize]) = (b'"', b'\\');
    (letters[b'\n' as usize], letters[b'\r' as usize], letters[b'\t' as usize]) =
        (b'n', b'r', b't');
    (letters[0x08], letters[0x0C]) = (b'b', b'f');
    letters
};

/// Returns whether all of `text` is ASCII.
#[inline(always)]
fn write_escaped<S: Simd>(simd: S, json: &mut Vec<u8>, text: &[u8]) -> bool {
    let mut all_bytes = u8x64::splat(simd, 0);
    json.push(b'"');
    for at in (0..text.len()).step_by(BLOCK_BYTES) {
        let mut spare = None;
        let window: &[u8; 2 * BLOCK_BYTES] = Cursor { bytes: text, at }.ahead(&mut spare);
        let block = u8x64::from_slice(simd, &window[..BLOCK_BYTES]);
        all_bytes |= block;
        let len = BLOCK_BYTES.min(text.len() - at);
        let special = block.simd_eq(b'"') | block.simd_eq(b'\\') | block.simd_le(0x1F);
        let mut special = special.to_bitmask() & u64::MAX >> (BLOCK_BYTES - len);
        if compresses_at_once(simd)
            && special != 0
            && write_short_escapes(json, block, special, len)
        {
            continue;
        }
        let mut written = 0;
        while special != 0 {
            let position = special.trailing_zeros() as usize;
            write_plain(json, window, written..position);
            write_escape(json, window[position]);
            (written, special) = (position + 1, special & (special - 1));
        }
        write_plain(json, window, written..len);
    }
    json.push(b'"');
    all_bytes.cast_signed().simd_lt(0).to_bitmask() == 0
}

/// Writes the first `len` bytes of a block without a branch for each escape, or returns false if one
/// needs `\u`. Every byte is given a backslash, and those that need none are packed away.
#[inline(always)]
fn write_short_escapes<S: Simd>(
    json: &mut Vec<u8>,
    block: u8x64<S>,
    special: u64,
    len: usize,
) -> bool {
    let simd = block.simd;
    let of_controls =
        u8x64::block_splat(u8x16::load_array_ref(simd, b"\0\0\0\0\0\0\0\0btn\0fr\0\0"));
    let is_control = block.simd_le(0x1F);
    let letters = is_control.select(of_controls.swizzle_dyn_within_blocks(block & 0xF), block);
    let lacks_letter = letters.simd_eq(0) | is_control & block.simd_ge(0x10);
    if lacks_letter.to_bitmask() & special != 0 {
        return false;
    }
    let none = u8x64::splat(simd, 0);
    let letters =
        mask8x64::from_bitmask(simd, u64::MAX >> (BLOCK_BYTES - len)).select(letters, none);
    let backslashes = mask8x64::from_bitmask(simd, special).select(u8x64::splat(simd, b'\\'), none);
    for pairs in [backslashes.zip_low(letters), backslashes.zip_high(letters)] {
        let is_kept = pairs.simd_ne(0);
        let len = json.len() + is_kept.to_bitmask().count_ones() as usize;
        json.extend_from_slice(&pairs.compress(is_kept).to_array());
        json.truncate(len);
    }
    true
}

/// A copy of a fixed length needs neither a call nor a branch, so this writes a whole block, and then
/// takes back what was too much.
#[inline(always)]
fn write_plain(json: &mut Vec<u8>, window: &[u8; 2 * BLOCK_BYTES], plain: Range<usize>) {
    let len = json.len() + plain.end - plain.start;
    json.extend_from_slice(&window[plain.start..][..BLOCK_BYTES]);
    json.truncate(len);
}

#[inline(always)]
fn write_escape(json: &mut Vec<u8>, byte: u8) {
    let letter = LETTERS[usize::from(byte)];
    json.extend_from_slice(&[b'\\', letter]);
    if letter == b'u' {
        let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
        json.extend_from_slice(&[b'0', b'0', digit(byte >> 4), digit(byte & 15)]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_at_every_position_is_written_as_serde_json_writes_it() {
        for (byte, position) in (0..=255).flat_map(|byte| (0..70).map(move |at| (byte, at))) {
            for len in [position + 1, 200] {
                let mut text = vec![b'x'; len];
                text[0] = b'"';
                text[position] = byte;
                let mut json = Vec::new();
                write_string(&mut json, &text);
                assert_eq!(json, serde_json::to_vec(&String::from_utf8_lossy(&text)).unwrap());
            }
        }
    }
}
