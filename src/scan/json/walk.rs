//! Reads an object into a struct. One loop serves every struct, with a table of that struct's keys.

use super::{FromJson, Index, Keys, Raw, Text};

/// Sees the key of each member of an object, and the text from its value on. It returns true to
/// have the reading given up.
pub type Watch<'w> = &'w mut dyn FnMut(Text<'_>, &[u8]) -> bool;

/// What a whole record of a log can be read into.
pub trait Object<'a>: FromJson<'a> {
    /// As [`fill`](FromJson::fill). `watch` sees only the value's own members.
    fn fill_watched(&mut self, index: &mut Index<'a>, watch: Option<Watch<'_>>) -> Option<()>;
}

/// A struct whose fields have numbers.
pub trait Fields<'a> {
    fn fill_field(&mut self, field: u8, index: &mut Index<'a>) -> Option<()>;
}

/// An object that has a field twice is damaged, since that is how a line looks which was cut short and
/// continued by another.
#[inline(never)]
pub fn fill_fields<'a>(
    fields: &mut dyn Fields<'a>,
    keys: &Keys,
    index: &mut Index<'a>,
    mut watch: Option<Watch<'_>>,
) -> Option<()> {
    if index.peek() != b'{' {
        return index.skip();
    }
    let (mut opener, mut filled) = (b'{', 0_u64);
    loop {
        let usual = if watch.is_none() { index.next_usual_member(keys, &mut opener) } else { None };
        let field = match usual {
            Some(field) => field,
            None => {
                let is_first = std::mem::replace(&mut opener, b',') == b'{';
                let Some(key) = index.next_key(is_first)? else { return Some(()) };
                if let Some(watch) = &mut watch
                    && watch(key, index.text()[index.at()..].trim_ascii_start())
                {
                    return None;
                }
                keys.find(key.spelling())
            }
        };
        match field {
            Some(field) if filled >> field & 1 == 1 => return None,
            Some(field) => {
                filled |= 1 << field;
                fields.fill_field(field, index)?;
            }
            None => index.skip()?,
        }
    }
}

impl<'a> Object<'a> for Raw<'a> {
    fn fill_watched(&mut self, index: &mut Index<'a>, watch: Option<Watch<'_>>) -> Option<()> {
        struct NoFields;
        impl Fields<'_> for NoFields {
            fn fill_field(&mut self, _: u8, _: &mut Index<'_>) -> Option<()> {
                None
            }
        }
        static NO_KEYS: Keys = Keys::new(&[]);

        if watch.is_none() || index.peek() != b'{' {
            return self.fill(index);
        }
        let start = index.at();
        fill_fields(&mut NoFields, &NO_KEYS, index, watch)?;
        self.0 = &index.text()[start..index.at()];
        Some(())
    }
}
