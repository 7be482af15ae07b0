//! serde on top of the cursor, for logs that other programs write and change.
//!
//! It differs from serde_json in what logs need: ignored values are passed with SIMD, lone
//! surrogates are accepted, strings stay undecoded until someone asks, and a value of an unexpected
//! type reads as the default of the expected one, so that it does not cost the whole record.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use fearless_simd::{Level, dispatch};
use serde::de::value::{
    BorrowedBytesDeserializer, MapAccessDeserializer, MapDeserializer, SeqDeserializer,
};
use serde::de::{self, Deserialize, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::{Cursor, Decimal, Text, short_integer};

/// An array that is read, not skipped, becomes a `Vec` of structs many times its size.
const MAX_ELEMENTS: usize = 100_000;

/// Reads the value at the cursor, and moves past it.
pub fn read<'a, T: Deserialize<'a>>(cursor: &mut Cursor<'a>) -> Option<T> {
    let mut deserializer = Deserializer { cursor: *cursor, level: Level::new() };
    let value = T::deserialize(&mut deserializer);
    *cursor = deserializer.cursor;
    value.ok()
}

/// A whole value, in its JSON spelling.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a>(pub &'a [u8]);

impl<'a> Raw<'a> {
    pub fn read<T: Deserialize<'a>>(self) -> Option<T> {
        read(&mut Cursor::new(self.0))
    }

    /// A number, which may be in a string, rounded.
    pub fn unsigned(self) -> Option<u64> {
        Decimal::parse(self.numeral()?)?.rounded()
    }

    /// A whole number, such as an exit code.
    pub fn signed(self) -> Option<i64> {
        self.numeral()?.parse().ok()
    }

    /// As [`unsigned`](Self::unsigned), a thousand times over, as from seconds to milliseconds.
    pub fn thousandths(self) -> Option<u64> {
        self.scaled(3)
    }

    /// Likewise, times ten to the power `exponent`.
    pub fn scaled(self, exponent: i32) -> Option<u64> {
        Decimal::parse_scaled(self.numeral()?, exponent)?.rounded()
    }

    /// A string, a number or a boolean as text.
    pub fn scalar(self) -> Option<Cow<'a, str>> {
        match self.0.first()? {
            b'"' => self.read().map(Text::decode),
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
        let below = |(key, value): (Text<'a>, Self)| match path.strip_prefix(&*key.decode())? {
            "" => Some(value),
            rest => Some(value.at(rest.strip_prefix('.')?)).filter(|found| found.is_given()),
        };
        self.members().find_map(below).unwrap_or_default()
    }

    /// The members of an object. Anything else has none.
    pub fn members(self) -> impl Iterator<Item = (Text<'a>, Self)> {
        let (mut cursor, mut before) = (Cursor::new(self.0), b'{');
        std::iter::from_fn(move || {
            cursor.expect(std::mem::replace(&mut before, b','))?;
            let key = (cursor.next_token() == b'"').then(|| read(&mut cursor))??;
            cursor.expect(b':')?;
            Some((key, read(&mut cursor)?))
        })
    }

    fn numeral(self) -> Option<&'a str> {
        self.0.first().and_then(|_| str::from_utf8(self.0).ok()).map(|text| text.trim_matches('"'))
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

struct Deserializer<'a> {
    cursor: Cursor<'a>,
    level: Level,
}

impl<'a> Deserializer<'a> {
    /// serde's derived code is compiled for the baseline, so only that can be inlined into it. It
    /// does for short strings, and the rest are worth a call.
    #[inline(always)]
    fn string(&mut self) -> Result<Text<'a>> {
        match dispatch!(Level::baseline(), simd => self.cursor.short_string(simd)) {
            Some(text) => Ok(text),
            None => self.long_string(),
        }
    }

    #[inline(never)]
    fn long_string(&mut self) -> Result<Text<'a>> {
        let mut cursor = self.cursor;
        let text = dispatch!(self.level, simd => cursor.any_string(simd));
        self.cursor.at = cursor.at;
        text.ok_or(Malformed)
    }

    #[inline(always)]
    fn skip(&mut self) -> Result<()> {
        if self.cursor.next_token() == b'"' { self.string().map(drop) } else { self.skip_other() }
    }

    #[inline(never)]
    fn skip_other(&mut self) -> Result<()> {
        if self.cursor.eat(b"null") || self.cursor.eat(b"false") {
            return Ok(());
        }
        let start = self.cursor;
        let (skipped, at) = dispatch!(self.level, simd => {
            let mut cursor = start;
            (cursor.skip_value(simd), cursor.at)
        });
        self.cursor.at = at;
        skipped.ok_or(Malformed)
    }

    #[inline]
    fn raw(&mut self) -> Result<&'a [u8]> {
        self.cursor.next_token();
        let start = self.cursor.at;
        self.skip().map(|()| &self.cursor.bytes[start..self.cursor.at])
    }

    fn unsigned(&mut self) -> Result<u64> {
        self.cursor.next_token();
        let mut spare = None;
        let ahead: &[u8; 16] = self.cursor.ahead(&mut spare);
        match short_integer(ahead) {
            Some((len, integer)) if !matches!(ahead[len], b'.' | b'e' | b'E') => {
                self.cursor.at += len;
                Ok(integer)
            }
            _ => Ok(Raw(self.raw()?).unsigned().unwrap_or(0)),
        }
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

impl<'a> de::Deserializer<'a> for &mut Deserializer<'a> {
    type Error = Malformed;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.cursor.next_token() {
            b'"' => visitor.visit_borrowed_bytes(self.string()?.spelling()),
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
        self.cursor.next_token();
        if self.cursor.eat(b"null") { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.raw()? == b"true")
    }

    fn deserialize_u64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_u64(self.unsigned()?)
    }

    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_i64(Raw(self.raw()?).signed().unwrap_or(0))
    }

    /// For [`Text`].
    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.cursor.next_token() {
            b'"' => visitor.visit_borrowed_bytes(self.string()?.spelling()),
            _ => self.raw().and_then(|_| visitor.visit_borrowed_bytes(b"")),
        }
    }

    /// For [`Raw`].
    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_bytes(self.raw()?)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.cursor.next_token() {
            b'[' => visitor.visit_seq(Items::open(self, b']')),
            _ => self
                .raw()
                .and_then(|_| visitor.visit_seq(SeqDeserializer::new(None::<()>.into_iter()))),
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.cursor.next_token() {
            b'{' => visitor.visit_map(Items::open(self, b'}')),
            _ => self.raw().and_then(|_| {
                visitor.visit_map(MapDeserializer::new(None::<((), ())>.into_iter()))
            }),
        }
    }

    unsupported! {
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_u8() deserialize_u16() deserialize_u32()
        deserialize_f32() deserialize_f64() deserialize_char() deserialize_string() deserialize_byte_buf()
        deserialize_unit() deserialize_map() deserialize_identifier() deserialize_tuple(usize)
        deserialize_unit_struct(&'static str) deserialize_newtype_struct(&'static str)
        deserialize_tuple_struct(&'static str, usize) deserialize_enum(&'static str, &'static [&'static str])
    }
}

/// The elements of an array, or the members of an object.
struct Items<'d, 'a> {
    deserializer: &'d mut Deserializer<'a>,
    closer: u8,
    count: usize,
}

impl<'d, 'a> Items<'d, 'a> {
    fn open(deserializer: &'d mut Deserializer<'a>, closer: u8) -> Self {
        deserializer.cursor.at += 1;
        Self { deserializer, closer, count: 0 }
    }

    #[inline(always)]
    fn has_next(&mut self) -> Result<bool> {
        let cursor = &mut self.deserializer.cursor;
        self.count += 1;
        match cursor.next_token() {
            b',' if (2..=MAX_ELEMENTS).contains(&self.count) => cursor.at += 1,
            byte if byte == self.closer => {
                cursor.at += 1;
                return Ok(false);
            }
            _ if self.count > 1 => return Err(Malformed),
            _ => {}
        }
        Ok(true)
    }
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = Malformed;

    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.has_next()?.then(|| seed.deserialize(&mut *self.deserializer)).transpose()
    }

    /// A guess, which spares most lists their regrowing.
    fn size_hint(&self) -> Option<usize> {
        Some(8)
    }
}

impl<'a> MapAccess<'a> for Items<'_, 'a> {
    type Error = Malformed;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        if !self.has_next()? {
            return Ok(None);
        }
        self.deserializer.cursor.next_token();
        let key = self.deserializer.string()?;
        self.deserializer.cursor.expect(b':').ok_or(Malformed)?;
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
    fn deserialize<D: de::Deserializer<'de>>(
        deserializer: D,
    ) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_str(Bytes).map(Text::new)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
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
