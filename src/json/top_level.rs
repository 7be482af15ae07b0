//! The top-level keys of an object of which only the start may be at hand.

use std::borrow::Cow;

use memchr::memmem;

use super::de::{self, Raw};
use super::{Cursor, Text};

pub struct TopLevel<'a> {
    /// A value that is cut off or malformed is the last, and has only its start.
    members: Vec<(Cow<'a, str>, Raw<'a>)>,
    /// As much of the object as was read.
    pub spelling: &'a [u8],
    pub is_whole: bool,
    /// It is not whole because the bytes ended.
    pub is_cut: bool,
}

impl<'a> TopLevel<'a> {
    /// Reads the object at the cursor as far as it can.
    pub fn read(cursor: &mut Cursor<'a>) -> Self {
        let start = cursor.at;
        let mut members = Vec::new();
        let mut read_members = || {
            cursor.expect(b'{')?;
            while cursor.next_token() == b'"' {
                let key = de::read::<Text<'_>>(cursor)?.decode();
                let colon = cursor.expect(b':');
                cursor.next_token();
                let start = Raw(cursor.bytes.get(cursor.at..=cursor.at).unwrap_or_default());
                let value = colon.and_then(|()| de::read(cursor));
                members.push((key, value.unwrap_or(start)));
                value?;
                if cursor.expect(b',').is_none() {
                    break;
                }
            }
            cursor.expect(b'}')
        };
        let is_whole = read_members().is_some();
        let spelling = cursor.bytes.get(start..cursor.at).unwrap_or_default();
        Self { members, spelling, is_whole, is_cut: !is_whole && cursor.ran_out() }
    }

    pub fn get(&self, key: &str) -> Option<Raw<'a>> {
        self.members.iter().find(|(found, _)| found == key).map(|&(_, value)| value)
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, Raw<'a>)> {
        self.members.iter().map(|(key, value)| (&**key, *value))
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Whether `text` stands anywhere in what was read, at any depth.
    pub fn mentions(&self, text: &str) -> bool {
        memmem::find(self.spelling, text.as_bytes()).is_some()
    }

    /// The spelling of a member's value, if it is a string.
    pub fn word(&self, key: &str) -> &'a [u8] {
        self.get(key).and_then(Raw::read::<Text<'_>>).unwrap_or_default().spelling()
    }
}
