//! serde on top of the [index](Index), for logs that other programs write and change.
//!
//! It differs from serde_json in what logs need. Ignored values are not looked at, lone surrogates
//! are accepted, and strings stay undecoded until someone asks. A value of an unexpected type reads
//! as the default of the expected one, so that it does not cost the whole record.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{
    BorrowedBytesDeserializer, MapAccessDeserializer, MapDeserializer, SeqDeserializer,
};
use serde::de::{self, Deserialize, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::{Decimal, Index, Text};

/// An array that is read, not skipped, becomes a `Vec` of structs many times its size.
const MAX_ELEMENTS: usize = 100_000;

/// Sees the key of each member of an object, and the text from its value on. It returns true to
/// have the reading given up.
pub type Watch<'w> = &'w mut dyn FnMut(Text<'_>, &[u8]) -> bool;

/// Reads the next value, and moves past it. `watch` sees only that value's own members.
#[inline]
pub fn read<'a, T: Deserialize<'a>>(index: &mut Index<'a>, watch: Option<Watch<'_>>) -> Option<T> {
    T::deserialize(&mut Deserializer { index, watch }).ok()
}

/// A whole value, in its JSON spelling.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a>(pub &'a [u8]);

impl<'a> Raw<'a> {
    pub fn read<T: Deserialize<'a>>(self) -> Option<T> {
        if self.0.is_empty() {
            return None;
        }
        read(&mut Index::new(self.0), None)
    }

    pub fn read_with<S: DeserializeSeed<'a>>(self, seed: S) -> Option<S::Value> {
        seed.deserialize(&mut Deserializer { index: &mut Index::new(self.0), watch: None }).ok()
    }

    /// A number, which may be in a string, rounded.
    pub fn unsigned(self) -> Option<u64> {
        self.scaled(0)
    }

    /// A whole number, such as an exit code. A table with gaps in a column writes 2 as `2.0`.
    pub fn signed(self) -> Option<i64> {
        let numeral = self.numeral();
        let (sign, digits) = numeral.strip_prefix(b"-").map_or((1, numeral), |digits| (-1, digits));
        Some(sign * i64::try_from(Decimal::of_bytes(digits, 0)?.exact()?).ok()?)
    }

    /// As [`unsigned`](Self::unsigned), a thousand times over, as from seconds to milliseconds.
    pub fn thousandths(self) -> Option<u64> {
        self.scaled(3)
    }

    /// Likewise, times ten to the power `exponent`.
    pub fn scaled(self, exponent: i32) -> Option<u64> {
        Decimal::of_bytes(self.numeral(), exponent)?.rounded()
    }

    /// A string, a number or a boolean as text.
    pub fn scalar(self) -> Option<Cow<'a, str>> {
        match self.0.first()? {
            b'"' => Some(self.text().decode()),
            b'[' | b'{' | b'n' => None,
            _ => str::from_utf8(self.0).ok().map(Cow::Borrowed),
        }
    }

    /// Likewise, undecoded. Anything else is empty.
    pub fn text(self) -> Text<'a> {
        match self.0 {
            [b'"', spelling @ .., b'"'] => Text::new(spelling),
            [] | [b'"' | b'[' | b'{' | b'n', ..] => Text::default(),
            literal => Text::new(literal),
        }
    }

    /// The whole spelling without its escapes, which is no longer JSON.
    pub fn with_strings_decoded(self) -> Cow<'a, str> {
        Text::new(self.0).decode()
    }

    /// Whether it is there, and not null.
    pub fn is_given(self) -> bool {
        !matches!(self.0, b"" | b"null")
    }

    /// Itself, if it is given.
    pub fn or(self, other: Self) -> Self {
        if self.is_given() { self } else { other }
    }

    /// Looks at a value that may have been written as JSON within a string.
    pub fn unquoted<T>(self, look: impl FnOnce(Raw<'_>) -> T) -> T {
        match self.0.first() {
            Some(b'"') => look(Raw(self.text().decode().as_bytes())),
            _ => look(self),
        }
    }

    /// What a dotted path leads to, through objects whose keys may have dots too.
    pub fn at(self, path: &str) -> Self {
        if !self.is_object() {
            return Self::default();
        }
        let mut members = self.members();
        for (key, value) in members.by_ref() {
            let rest = if key.has_escapes() {
                path.strip_prefix(&*key.decode())
            } else {
                path.get(key.spelling().len()..)
                    .filter(|_| path.as_bytes().starts_with(key.spelling()))
            };
            if rest == Some("") {
                return value;
            }
            if let Some(below) = rest.and_then(|rest| rest.strip_prefix('.'))
                && let found = value.at(below)
                && found.is_given()
            {
                return found;
            }
        }
        Self::default()
    }

    /// The members of an object. Anything else has none.
    #[inline(always)]
    pub fn members(self) -> Members<'a> {
        Members { index: Index::new(self.0), is_first: true }
    }

    fn is_object(self) -> bool {
        self.0.trim_ascii_start().starts_with(b"{")
    }

    fn numeral(self) -> &'a [u8] {
        match self.0 {
            [b'"', spelling @ .., b'"'] => spelling,
            literal => literal,
        }
    }
}

/// The members of an object, as far as it is whole.
pub struct Members<'a> {
    index: Index<'a>,
    is_first: bool,
}

impl<'a> Iterator for Members<'a> {
    type Item = (Text<'a>, Raw<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let is_first = std::mem::take(&mut self.is_first);
        if !has_next(&mut self.index, b'}', is_first).ok()? {
            return None;
        }
        Some((self.index.key()?, Raw(self.index.raw()?)))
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

#[derive(Debug)]
struct Malformed;

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("malformed JSON")
    }
}

impl std::error::Error for Malformed {}

impl de::Error for Malformed {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

type Result<T> = std::result::Result<T, Malformed>;

struct Deserializer<'i, 'w, 'a> {
    index: &'i mut Index<'a>,
    /// The first object that is opened takes it.
    watch: Option<Watch<'w>>,
}

impl<'a> Deserializer<'_, '_, 'a> {
    #[inline(always)]
    fn string(&mut self) -> Result<&'a [u8]> {
        self.index.string().map(Text::spelling).ok_or(Malformed)
    }

    /// Any value but a string reads as an empty one.
    #[inline(never)]
    fn any_text(&mut self) -> Result<&'a [u8]> {
        if self.index.peek() == b'"' { self.string() } else { self.skip().map(|()| &[][..]) }
    }

    #[inline]
    fn raw(&mut self) -> Result<&'a [u8]> {
        self.index.raw().ok_or(Malformed)
    }

    /// Likewise, but a watch sees the members of an object.
    #[inline(never)]
    fn watched_raw(&mut self) -> Result<&'a [u8]> {
        if self.watch.is_none() || self.index.peek() != b'{' {
            return self.raw();
        }
        let start = self.index.at();
        IgnoredAny.visit_map(Items::open(self, b'}'))?;
        Ok(&self.index.text()[start..self.index.at()])
    }

    #[inline(always)]
    fn skip(&mut self) -> Result<()> {
        self.index.skip().ok_or(Malformed)
    }
}

/// A field of such a type would make every record that has it look damaged, so it fails the build.
macro_rules! unsupported {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method<V: Visitor<'a>>(self, $(_: $argument,)* _: V) -> Result<V::Value> {
            const { panic!("a log's field must be a Text, Raw, TextOr, u64, i64, bool, Option, Vec or struct") }
        }
    )*};
}

impl<'a> de::Deserializer<'a> for &mut Deserializer<'_, '_, 'a> {
    type Error = Malformed;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.index.peek() {
            b'"' => visitor.visit_borrowed_bytes(self.string()?),
            b'[' => visitor.visit_seq(Items::open(self, b']')),
            b'{' => visitor.visit_map(Items::open(self, b'}')),
            _ => self.deserialize_ignored_any(visitor),
        }
    }

    #[inline(always)]
    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.skip().and_then(|()| visitor.visit_unit())
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        // A scalar is not passed by reading it, so the visitor can read it again.
        let is_null =
            matches!(self.index.peek(), b'n' | b'N' | b'I' | b'-') && self.raw()? == b"null";
        if is_null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.raw()? == b"true")
    }

    fn deserialize_u64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.index.short_integer() {
            Some(integer) => visitor.visit_u64(integer),
            None => visitor.visit_u64(Raw(self.raw()?).unsigned().unwrap_or(0)),
        }
    }

    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_i64(Raw(self.raw()?).signed().unwrap_or(0))
    }

    /// For [`Text`].
    #[inline(always)]
    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.index.usual_string() {
            Some(text) => visitor.visit_borrowed_bytes(text.spelling()),
            None => visitor.visit_borrowed_bytes(self.any_text()?),
        }
    }

    /// For [`Raw`].
    #[inline]
    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.index.usual_quoted() {
            Some(quoted) => visitor.visit_borrowed_bytes(quoted),
            None => visitor.visit_borrowed_bytes(self.watched_raw()?),
        }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.index.peek() {
            b'[' => visitor.visit_seq(Items::open(self, b']')),
            _ => self
                .skip()
                .and_then(|()| visitor.visit_seq(SeqDeserializer::new(None::<()>.into_iter()))),
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.index.peek() {
            b'{' => visitor.visit_map(Items::open(self, b'}')),
            _ => self.skip().and_then(|()| {
                visitor.visit_map(MapDeserializer::new(None::<((), ())>.into_iter()))
            }),
        }
    }

    /// For a visitor that takes the members of an object, or else the spelling of any other value.
    #[inline]
    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.index.peek() {
            b'{' => visitor.visit_map(Items::open(self, b'}')),
            _ => visitor.visit_borrowed_bytes(self.raw()?),
        }
    }

    unsupported! {
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_u8() deserialize_u16() deserialize_u32()
        deserialize_f32() deserialize_f64() deserialize_char() deserialize_string() deserialize_byte_buf()
        deserialize_unit() deserialize_identifier() deserialize_tuple(usize)
        deserialize_unit_struct(&'static str) deserialize_newtype_struct(&'static str)
        deserialize_tuple_struct(&'static str, usize) deserialize_enum(&'static str, &'static [&'static str])
    }
}

/// The elements of an array, or the members of an object.
struct Items<'d, 'i, 'w, 'a> {
    deserializer: &'d mut Deserializer<'i, 'w, 'a>,
    watch: Option<Watch<'w>>,
    closer: u8,
    count: usize,
}

impl<'d, 'i, 'w, 'a> Items<'d, 'i, 'w, 'a> {
    #[inline(always)]
    fn open(deserializer: &'d mut Deserializer<'i, 'w, 'a>, closer: u8) -> Self {
        Self { watch: deserializer.watch.take(), deserializer, closer, count: 0 }
    }

    #[inline(always)]
    fn has_next(&mut self) -> Result<bool> {
        self.count += 1;
        has_next(self.deserializer.index, self.closer, self.count == 1)
    }
}

/// Passes the opening bracket or the comma before an item, or else the closing bracket.
#[inline(never)]
fn has_next(index: &mut Index<'_>, closer: u8, is_first: bool) -> Result<bool> {
    if is_first {
        // In ASCII, each opening bracket comes two before its closing one.
        return Ok(index.eat(closer - 2) && !index.eat(closer));
    }
    index.has_more(closer).ok_or(Malformed)
}

impl<'a> SeqAccess<'a> for Items<'_, '_, '_, 'a> {
    type Error = Malformed;

    #[inline(always)]
    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if !self.has_next()? {
            return Ok(None);
        }
        if self.count > MAX_ELEMENTS {
            return Err(Malformed);
        }
        seed.deserialize(&mut *self.deserializer).map(Some)
    }

    /// A guess, which spares most lists their regrowing.
    fn size_hint(&self) -> Option<usize> {
        Some(4)
    }
}

impl<'a> MapAccess<'a> for Items<'_, '_, '_, 'a> {
    type Error = Malformed;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let is_first = self.count == 0;
        self.count = 1;
        let index = &mut *self.deserializer.index;
        let key = match index.usual_key_after(if is_first { b'{' } else { b',' }) {
            Some(key) => key,
            None if has_next(index, b'}', is_first)? => index.key().ok_or(Malformed)?,
            None => return Ok(None),
        };
        if let Some(watch) = &mut self.watch
            && watch(key, index.text()[index.at()..].trim_ascii_start())
        {
            return Err(Malformed);
        }
        seed.deserialize(BorrowedBytesDeserializer::new(key.spelling())).map(Some)
    }

    #[inline(always)]
    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value> {
        seed.deserialize(&mut *self.deserializer)
    }
}

struct Bytes;

impl<'a> Visitor<'a> for Bytes {
    type Value = &'a [u8];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON spelling")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'a [u8]) -> std::result::Result<&'a [u8], E> {
        Ok(bytes)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    #[inline(always)]
    fn deserialize<D: de::Deserializer<'de>>(
        deserializer: D,
    ) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_str(Bytes).map(Text::new)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    #[inline(always)]
    fn deserialize<D: de::Deserializer<'de>>(
        deserializer: D,
    ) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_bytes(Bytes).map(Raw)
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for TextOr<'a, T> {
    fn deserialize<D: de::Deserializer<'de>>(
        deserializer: D,
    ) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrVisitor(PhantomData))
    }
}

struct TextOrVisitor<T>(PhantomData<T>);

impl<'a, T: Deserialize<'a>> Visitor<'a> for TextOrVisitor<T> {
    type Value = TextOr<'a, T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_borrowed_bytes<E>(self, spelling: &'a [u8]) -> std::result::Result<Self::Value, E> {
        Ok(TextOr::Text(Text::new(spelling)))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, items: A) -> std::result::Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(TextOr::List)
    }

    fn visit_map<A: MapAccess<'a>>(self, members: A) -> std::result::Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(members)).map(|item| TextOr::List(vec![item]))
    }

    fn visit_unit<E>(self) -> std::result::Result<Self::Value, E> {
        Ok(TextOr::Neither)
    }
}
