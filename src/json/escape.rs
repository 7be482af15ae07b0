//! Writes a JSON string as serde_json does, but 32 bytes at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};

use super::cursor::Cursor;

/// Appends `text` with its quotes. Bytes that are not UTF-8 become U+FFFD.
pub fn write_string(json: &mut Vec<u8>, text: &[u8]) {
    let start = json.len();
    let is_ascii = dispatch!(Level::new(), simd => write_escaped(simd, json, text));
    if !is_ascii && simdutf8::basic::from_utf8(text).is_err() {
        json.truncate(start);
        write_string(json, String::from_utf8_lossy(text).as_bytes());
    }
}

/// Returns whether all of `text` is ASCII.
#[inline(always)]
fn write_escaped<S: Simd>(simd: S, json: &mut Vec<u8>, text: &[u8]) -> bool {
    let (mut cursor, mut all_bytes) = (Cursor::new(text), u8x32::splat(simd, 0));
    json.push(b'"');
    loop {
        // A copy of a fixed length is one instruction, so all of a block is written, and then what
        // follows its first special byte is taken back. The zeros past the end are special too.
        let mut spare = None;
        let bytes: &[u8; 32] = cursor.ahead(&mut spare);
        let block = u8x32::load_array_ref(simd, bytes);
        json.extend_from_slice(bytes);
        all_bytes |= block;
        let special =
            (block.simd_eq(b'"') | block.simd_eq(b'\\') | block.simd_le(0x1F)).to_bitmask();
        if special == 0 {
            cursor.at += bytes.len();
            continue;
        }
        let plain_len = special.trailing_zeros() as usize;
        json.truncate(json.len() - bytes.len() + plain_len);
        let Some(&byte) = text.get(cursor.at + plain_len) else { break };
        write_escape(json, byte);
        cursor.at += plain_len + 1;
    }
    json.push(b'"');
    all_bytes.cast_signed().simd_lt(0).to_bitmask() == 0
}

#[inline(always)]
fn write_escape(json: &mut Vec<u8>, byte: u8) {
    let letter = match byte {
        b'"' | b'\\' => byte,
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        0x08 => b'b',
        0x0C => b'f',
        _ => {
            let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
            return json.extend_from_slice(&[
                b'\\',
                b'u',
                b'0',
                b'0',
                digit(byte >> 4),
                digit(byte & 15),
            ]);
        }
    };
    json.extend_from_slice(&[b'\\', letter]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_at_every_position_is_written_as_serde_json_writes_it() {
        for (byte, position) in (0..=255).flat_map(|byte| (0..70).map(move |at| (byte, at))) {
            for len in [position + 1, 96] {
                let mut text = vec![b'x'; len];
                text[position] = byte;
                let mut json = Vec::new();
                write_string(&mut json, &text);
                assert_eq!(json, serde_json::to_vec(&String::from_utf8_lossy(&text)).unwrap());
            }
        }
    }
}
