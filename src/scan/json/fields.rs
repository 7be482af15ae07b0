//! The types that a record's fields can have.
//!
//! Logs are written and changed by other programs. So a value of an unexpected type reads as the
//! default of the expected one, and does not cost the whole record. Lone surrogates are accepted, and
//! strings stay undecoded until someone asks.

use super::{Index, Raw, Text};

/// An array that is read, not skipped, becomes a `Vec` of structs many times its size.
const MAX_ELEMENTS: usize = 100_000;

pub trait FromJson<'a>: Default {
    /// Reads the index's next value into a default one. Records are large, so none is returned or moved.
    fn fill(&mut self, index: &mut Index<'a>) -> Option<()>;
}

impl<'a> Raw<'a> {
    pub fn read<T: FromJson<'a>>(self) -> Option<T> {
        if self.0.is_empty() {
            return None;
        }
        let mut value = T::default();
        value.fill(&mut Index::new(self.0))?;
        Some(value)
    }
}

impl<'a> FromJson<'a> for Text<'a> {
    #[inline(always)]
    fn fill(&mut self, index: &mut Index<'a>) -> Option<()> {
        *self = index.usual_string().or_else(|| any_text(index))?;
        Some(())
    }
}

#[inline(never)]
fn any_text<'a>(index: &mut Index<'a>) -> Option<Text<'a>> {
    if index.peek() == b'"' { index.string() } else { index.skip().map(|()| Text::default()) }
}

impl<'a> FromJson<'a> for Raw<'a> {
    #[inline(always)]
    fn fill(&mut self, index: &mut Index<'a>) -> Option<()> {
        self.0 = index.usual_quoted().or_else(|| index.raw())?;
        Some(())
    }
}

impl FromJson<'_> for bool {
    #[inline]
    fn fill(&mut self, index: &mut Index<'_>) -> Option<()> {
        *self = index.raw()? == b"true";
        Some(())
    }
}

impl FromJson<'_> for u64 {
    #[inline(always)]
    fn fill(&mut self, index: &mut Index<'_>) -> Option<()> {
        *self = index.short_integer().or_else(|| any_unsigned(index))?;
        Some(())
    }
}

#[inline(never)]
fn any_unsigned(index: &mut Index<'_>) -> Option<u64> {
    Some(Raw(index.raw()?).unsigned().unwrap_or(0))
}

impl FromJson<'_> for i64 {
    fn fill(&mut self, index: &mut Index<'_>) -> Option<()> {
        *self = Raw(index.raw()?).signed().unwrap_or(0);
        Some(())
    }
}

impl<'a, T: FromJson<'a>> FromJson<'a> for Option<T> {
    #[inline]
    fn fill(&mut self, index: &mut Index<'a>) -> Option<()> {
        // A scalar is not passed by reading it, so it can be read again.
        if matches!(index.peek(), b'n' | b'N' | b'I' | b'-') && index.raw()? == b"null" {
            return Some(());
        }
        self.get_or_insert_default().fill(index)
    }
}

impl<'a, T: FromJson<'a>> FromJson<'a> for Vec<T> {
    fn fill(&mut self, index: &mut Index<'a>) -> Option<()> {
        if index.peek() != b'[' {
            return index.skip();
        }
        while index.has_item(b']', self.is_empty())? {
            if self.len() == MAX_ELEMENTS {
                return None;
            }
            // Unlike `push`, this makes the element where it is to stay.
            self.extend(std::iter::once_with(T::default));
            self.last_mut()?.fill(index)?;
        }
        Some(())
    }
}

/// A string, or one or more objects. Agents' logs use them interchangeably.
#[derive(Default)]
pub enum TextOr<'a, T> {
    Text(Text<'a>),
    List(Vec<T>),
    #[default]
    Neither,
}

impl<'a, T> TextOr<'a, T> {
    pub fn text(&self) -> Option<Text<'a>> {
        if let Self::Text(text) = self { Some(*text) } else { None }
    }

    pub fn list(&self) -> &[T] {
        if let Self::List(list) = self { list } else { &[] }
    }
}

impl<'a, T: FromJson<'a>> FromJson<'a> for TextOr<'a, T> {
    fn fill(&mut self, index: &mut Index<'a>) -> Option<()> {
        let mut list = Vec::new();
        match index.peek() {
            b'"' => {
                *self = Self::Text(index.string()?);
                return Some(());
            }
            b'[' => list.fill(index)?,
            b'{' => {
                list.push(T::default());
                list[0].fill(index)?;
            }
            _ => return index.skip(),
        }
        *self = Self::List(list);
        Some(())
    }
}
