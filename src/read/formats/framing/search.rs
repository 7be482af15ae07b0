//! Tells where records begin without a walk that leads there: after damage, and at the start of a
//! worker's chunk.

use crate::read::formats::extract::{List, Shape};
use crate::scan::json::Index;

/// How many times over a search may read the input, and how much it may read in any case.
const MAX_REREADS: u64 = 8;
const FREE_BYTES: u64 = 64 << 20;

/// What looked like one object may hold whole records, so a search goes back into it. This budget
/// keeps that linear.
#[derive(Default)]
pub struct Rereads {
    bytes: u64,
}

impl Rereads {
    /// How far to go on, after `len` bytes from `offset` were read in vain.
    pub fn step(&mut self, offset: u64, len: usize) -> usize {
        if self.bytes + len as u64 > MAX_REREADS * offset + FREE_BYTES {
            return len.max(1);
        }
        self.bytes += len as u64;
        1
    }
}

/// The shapes of the records at the top, and then in each of `lists`.
pub fn shapes_along(top: &'static Shape, lists: &[&'static List]) -> Vec<&'static Shape> {
    [top].into_iter().chain(lists.iter().map(|list| list.of)).collect()
}

/// Reads the next object as far as its first key that marks one of `shapes`, and returns the last
/// position there of a shape with that marker.
pub fn depth_of(index: &mut Index<'_>, shapes: &[&'static Shape]) -> Option<usize> {
    let mut has_more = index.eat(b'{');
    while has_more {
        let key = index.key()?;
        if let Some(depth) = shapes.iter().rposition(|shape| shape.has_marker(key)) {
            return Some(depth);
        }
        index.skip()?;
        has_more = index.has_more(b'}')?;
    }
    None
}

/// The start and the depth of the first object that has a marker and seems to follow another in a
/// list. It does not look into an object that has none, so it passes each byte once.
pub fn next_element(text: &[u8], shapes: &[&'static Shape]) -> Option<(usize, usize)> {
    let (mut index, mut from) = (Index::new(text), 0);
    loop {
        let start = from + memchr::memchr(b'{', text.get(from..)?)?;
        from = start + 1;
        // No string holds a bare quote, so such a brace is hardly ever within one.
        let is_element = text[..start].trim_ascii_end().ends_with(b",")
            && text[from..].trim_ascii_start().starts_with(b"\"");
        if is_element {
            index.restart(start);
            if let Some(depth) = depth_of(&mut index, shapes) {
                return Some((start, depth));
            }
            from = from.max(index.at());
        }
    }
}

pub fn holds_record(shape: &'static Shape, text: &[u8]) -> bool {
    next_element(text, &[shape]).is_some()
}

/// Where the whole objects begin with which a damaged line ends. It is the line's length if there
/// are none. The first byte begins none, since the damage is there.
pub fn start_of_last_objects(line: &[u8]) -> usize {
    let mut first = line.len();
    while let Some(start) = start_of_last_object(line.get(1..first).unwrap_or_default()) {
        let object = line[1 + start..first].trim_ascii_end();
        let mut index = Index::new(object);
        let is_whole = depth_of(&mut index, &[]).is_none() && index.at() == object.len();
        if !is_whole {
            break;
        }
        first = 1 + start;
    }
    first
}

/// Matches braces backwards from the `}` that `bytes` end with.
fn start_of_last_object(bytes: &[u8]) -> Option<usize> {
    let bytes = bytes.trim_ascii_end();
    if !bytes.ends_with(b"}") {
        return None;
    }
    let (mut depth, mut in_string) = (0_usize, false);
    for at in (0..bytes.len()).rev() {
        match bytes[at] {
            b'"' => {
                let backslashes = bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\');
                in_string ^= backslashes.count() % 2 == 0;
            }
            b'}' if !in_string => depth += 1,
            b'{' if !in_string && depth == 1 => return Some(at),
            b'{' if !in_string => depth -= 1,
            _ => {}
        }
    }
    None
}
