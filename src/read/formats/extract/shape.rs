//! Where a format keeps its records.

use crate::scan::json::Text;

/// One kind of object in a log. Each object of a [list](List) is a record by itself, so no list is
/// ever held whole. The object round a list is a record too, once it has ended, without the
/// list's elements. What comes before its first list is its *heading*:
///
/// ```text
///  {"id":1,"steps":[{"a":1},{"a":2}],"score":3}
///   the heading {"id":1}, then {"a":1}, {"a":2}, and {"id":1,"steps":[null],"score":3}
/// ```
pub struct Shape {
    /// Nearly every such object has one of these keys, and no object within it has. They let a
    /// worker guess where a record begins, and find the next record after damage.
    pub markers: &'static [&'static str],
    pub lists: &'static [List],
    /// The keys of members that the format never reads, and that may be large.
    pub unread: &'static [&'static str],
    pub ties: Ties,
}

/// How much an object's meaning depends on the objects round it, which matters after damage.
#[derive(Clone, Copy, PartialEq)]
pub enum Ties {
    /// Damage to it costs nothing but itself.
    Loose,
    /// Damage to it costs the rest of the object that holds it, too.
    Tight,
    /// It only packs up the records that its first list leads to. Those are read wherever they are
    /// found, and a batch may be wrapped in anything if the user has named the format.
    Batch,
}

pub struct List {
    pub key: &'static str,
    pub of: &'static Shape,
    pub written_as: WrittenAs,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WrittenAs {
    Array,
    /// The list has one record, and no brackets round that.
    Object,
    /// It is either of those, or an array as JSON within a string. Each record may be in a string too.
    Anything,
}

impl Shape {
    /// An object without lists.
    pub const fn marked_by(markers: &'static [&'static str]) -> Self {
        Self { markers, lists: &[], unread: &[], ties: Ties::Loose }
    }

    /// The list that a member is, given its key and the text from its value on. An empty array is
    /// an ordinary value, and so is one that is cut off too early to tell.
    #[inline]
    pub fn list(&self, key: Text<'_>, value: &[u8]) -> Option<&'static List> {
        if !matches!(value, [b'[' | b'{', ..] | [b'"', b'[' | b'\\', ..]) {
            return None;
        }
        let key = key.decode();
        let list = self.lists.iter().find(|list| key == list.key)?;
        let is_list = match value {
            [b'[', rest @ ..] if list.written_as != WrittenAs::Object => {
                rest.trim_ascii_start().first().is_some_and(|&first| first != b']')
            }
            [b'{', ..] => list.written_as != WrittenAs::Array,
            [b'"', b'[', b'{' | b'[' | b']' | b' ' | b'\\', ..]
            | [b'"', b'\\', b'u', b'0', b'0', b'5', b'b' | b'B', ..] => {
                list.written_as == WrittenAs::Anything
            }
            _ => false,
        };
        is_list.then_some(list)
    }

    pub fn has_marker(&self, key: Text<'_>) -> bool {
        self.markers.iter().any(|marker| key == *marker)
    }
}

impl List {
    /// What stands for a list in the record round it, once its elements have been read.
    pub const PASSED: &[u8] = b"[null]";
    /// What stands there instead for a list within a string that is damaged or too long.
    pub const UNREADABLE: &[u8] = b"false";

    pub const fn array(key: &'static str, of: &'static Shape) -> Self {
        Self { key, of, written_as: WrittenAs::Array }
    }

    pub const fn object(key: &'static str, of: &'static Shape) -> Self {
        Self { key, of, written_as: WrittenAs::Object }
    }
}
