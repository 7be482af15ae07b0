//! Copies one value from a stream as it is spelled.

use std::io::{self, BufRead};

use memchr::memchr2;

/// Appends the object or the array with which `input` begins to `line`, and returns how many bytes that took.
/// Only its line breaks, and the indentation after them, are left out. Its strings are known to close, and its brackets to balance.
pub fn copy_value(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<u64> {
    let (mut depth, mut taken) = (0_usize, 0);
    let (mut is_in_string, mut is_escaped, mut is_indenting) = (false, false, false);
    loop {
        let bytes = input.fill_buf()?;
        if bytes.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let (mut at, mut has_ended) = (0, false);
        while at < bytes.len() && !has_ended {
            if is_in_string && !is_escaped {
                let plain = memchr2(b'"', b'\\', &bytes[at..]).unwrap_or(bytes.len() - at - 1);
                line.extend_from_slice(&bytes[at..at + plain]);
                at += plain;
            }
            let byte = bytes[at];
            at += 1;
            match byte {
                _ if is_escaped => is_escaped = false,
                b'"' => is_in_string = !is_in_string,
                b'\\' => is_escaped = true,
                _ if is_in_string => {}
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            is_indenting = !is_in_string
                && (matches!(byte, b'\n' | b'\r') || is_indenting && matches!(byte, b' ' | b'\t'));
            line.extend((!is_indenting).then_some(byte));
            has_ended = depth == 0;
        }
        input.consume(at);
        taken += at as u64;
        if has_ended {
            return Ok(taken);
        }
    }
}
