//! The top-level keys of an object of which only the start may be at hand.

use std::borrow::Cow;

use memchr::memmem;

use super::{Cursor, Index, Raw};

type Member<'a> = (Cow<'a, str>, Raw<'a>);

pub struct TopLevel<'a> {
    /// A value that is cut off or malformed is the last, and has only its start.
    members: Vec<Member<'a>>,
    /// As much of the object as was read.
    pub spelling: &'a [u8],
    pub is_whole: bool,
    /// It is not whole because the bytes ended.
    pub is_cut: bool,
}

impl<'a> TopLevel<'a> {
    /// Reads the object at the cursor as far as it can.
    pub fn read(cursor: &mut Cursor<'a>) -> Self {
        let text = cursor.bytes.get(cursor.at..).unwrap_or_default();
        let (mut index, mut members) = (Index::new(text), Vec::new());
        let is_whole = read_members(&mut index, &mut members).is_some();
        let len = if is_whole { index.at() } else { index.noticed_at() };
        cursor.at += len;
        let is_cut = !is_whole && (index.ran_out() || text.trim_ascii().is_empty());
        Self { members, spelling: &text[..len], is_whole, is_cut }
    }

    pub fn get(&self, key: &str) -> Option<Raw<'a>> {
        self.members.iter().find(|(found, _)| found == key).map(|&(_, value)| value)
    }

    /// The objects in the list that `key` holds, and in any lists within that, as far as they are at
    /// hand.
    pub fn objects_in(&self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        let first_byte = self.get(key).and_then(|list| list.0.first());
        let start = first_byte.and_then(|byte| self.spelling.element_offset(byte));
        let mut cursor = Cursor::new(start.map_or(&[], |start| &self.spelling[start..]));
        let mut depth = 0;
        std::iter::from_fn(move || {
            loop {
                match cursor.next_token() {
                    b'[' => depth += 1,
                    b']' if depth > 1 => depth -= 1,
                    b',' if depth > 0 => {}
                    b'{' if depth > 0 => return Some(Self::read(&mut cursor)),
                    _ => return None,
                }
                cursor.at += 1;
            }
        })
    }

    /// Whether a member's value is a string, which may be cut off.
    pub fn has_string(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.0.starts_with(b"\""))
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
        match self.get(key) {
            Some(Raw([b'"', spelling @ .., b'"'])) => spelling,
            _ => b"",
        }
    }
}

fn read_members<'a>(index: &mut Index<'a>, members: &mut Vec<Member<'a>>) -> Option<()> {
    if !index.eat(b'{') {
        return None;
    }
    let mut has_more = !index.eat(b'}');
    while has_more {
        let key = index.key()?.decode();
        index.peek();
        let first_byte = index.text().get(index.at()..=index.at()).unwrap_or_default();
        let value = index.raw();
        members.push((key, Raw(value.unwrap_or(first_byte))));
        value?;
        has_more = index.has_more(b'}')?;
    }
    Some(())
}
