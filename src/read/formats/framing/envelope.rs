//! The members of an open object other than its lists, kept until the object ends.

use super::clip::MAX_COPY_BYTES;
use crate::read::formats::extract::{Cut, List};
use crate::scan::json::respelled;

pub struct Envelope {
    /// An opening brace, and then each member with a comma after it.
    json: Vec<u8>,
    /// What clipping has left out of `json`, in order.
    cuts: Vec<Cut>,
}

impl Envelope {
    pub fn new() -> Self {
        let mut json = Vec::with_capacity(128);
        json.push(b'{');
        Self { json, cuts: Vec::new() }
    }

    pub fn len(&self) -> u64 {
        self.json.len() as u64
    }

    /// Adds a key with its value, and returns whether there was room for them.
    pub fn add(&mut self, member: &[u8], cuts: &[Cut]) -> bool {
        self.add_after(&[], member, cuts)
    }

    /// Likewise, with the key of `list`.
    pub fn add_in_place_of(&mut self, list: &List, value: &[u8], cuts: &[Cut]) -> bool {
        self.add_after(&["\"", list.key, "\":"], value, cuts)
    }

    fn add_after(&mut self, opening: &[&str], json: &[u8], cuts: &[Cut]) -> bool {
        if self.json.len() + json.len() > 2 * MAX_COPY_BYTES {
            return false;
        }
        for piece in opening {
            self.json.extend_from_slice(piece.as_bytes());
        }
        // Respelling would move the cuts, and a member that has any is no word to be compared.
        let plain = if cuts.is_empty() { respelled(json) } else { None };
        let (json, start) = (plain.as_deref().unwrap_or(json), self.json.len());
        self.cuts.extend(cuts.iter().map(|&cut| Cut { at: start + cut.at, ..cut }));
        self.json.extend_from_slice(json);
        self.json.push(b',');
        true
    }

    /// Shows the members so far as a whole object, unless they are not UTF-8.
    pub fn with_json<T>(&mut self, look: impl FnOnce(&[u8], &[Cut]) -> T) -> Option<T> {
        simdutf8::basic::from_utf8(&self.json).ok()?;
        let comma = self.json.pop_if(|last| *last == b',');
        self.json.push(b'}');
        let seen = look(&self.json, &self.cuts);
        self.json.pop();
        self.json.extend_from_slice(comma.as_slice());
        Some(seen)
    }
}
