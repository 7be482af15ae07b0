//! struson, the authority: it reads whatever the scanner does not, and finds every syntax error.
//!
//! struson's read-ahead cannot be taken back, so each turn gets a new reader. A short preamble puts
//! it in the right state, and when it is done the window is set to the position that it reports.

use std::io::{self, Read};

use struson::reader::{
    JsonReader, JsonStreamReader, JsonSyntaxError, ReaderError, ReaderSettings, ValueType,
};

use super::struson_input::{REWIND_BYTES, StrusonInput};
use super::{EventSource, syntax};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::limits::{self, Limit};
use crate::scan::json::valid_content_len;
use crate::table::rules::{Field, Value, Values};
use crate::table::{OWN_FIELDS, Scalar, Unknown};

/// How deep a patient reader follows a value that is past the limit, at a byte of memory a level.
const MAX_PASSED_DEPTH: u32 = 16 << 20;

/// An escape spells one byte in at most six.
const MAX_KEY_SPELLING_BYTES: usize = 6 * limits::TOKEN_BYTES + 2;

/// More than struson reads ahead.
const LONG_STRING_BYTES: usize = 4 << 10;

/// What the bytes before the window's position amount to.
#[derive(Clone, Copy)]
pub enum Context {
    BeforeValue,
    ArrayStart,
    AfterElement,
    #[cfg(feature = "mcp")]
    ObjectStart,
    AfterMember,
}

pub struct Pull<'s, 'a> {
    json: JsonStreamReader<StrusonInput<'s, 'a>>,
    start: Place,
    preamble_bytes: u64,
    /// The arrays and objects that are open, counted from the top of the document.
    depth: usize,
    /// Whether to pass over a value that is past a limit, rather than stop at once.
    pub is_patient: bool,
    /// The first limit that patience passed over.
    pub passed_limit: Option<Error>,
}

impl<'s, 'a> Pull<'s, 'a> {
    pub fn resume(source: &'s mut EventSource<'a>, context: Context, depth: usize) -> Self {
        let preamble = match context {
            Context::BeforeValue => "",
            Context::ArrayStart => "[",
            Context::AfterElement => "[[]",
            #[cfg(feature = "mcp")]
            Context::ObjectStart => "{",
            Context::AfterMember => r#"{"":[]"#,
        };
        let settings = ReaderSettings {
            track_path: false,
            restrict_number_values: false,
            max_nesting_depth: Some(MAX_PASSED_DEPTH),
            ..ReaderSettings::default()
        };
        let start = source.window.place();
        let mut json = JsonStreamReader::new_custom(StrusonInput::new(source, preamble), settings);
        match context {
            Context::BeforeValue => Ok(()),
            Context::ArrayStart => json.begin_array(),
            #[cfg(feature = "mcp")]
            Context::ObjectStart => json.begin_object(),
            Context::AfterElement => json.begin_array().and_then(|()| json.skip_value()),
            Context::AfterMember => {
                json.begin_object().and_then(|()| json.skip_name()).and_then(|()| json.skip_value())
            }
        }
        .expect("the preamble is valid");
        let preamble_bytes = preamble.len() as u64;
        Self { json, start, preamble_bytes, depth, is_patient: false, passed_limit: None }
    }

    /// Sets the window to just after the last token read. The reader must not be used again.
    pub fn hand_back(&mut self) -> Result<()> {
        let place = self.place();
        let source = self.source();
        source.pinned = None;
        // struson measures a number in 32 bits, so one of 4 GiB leaves its position behind.
        source.window.seek(place.byte).ok_or_else(|| Error::from(Limit::Number).at(self.start))
    }

    /// For reading on, after `hand_back`.
    pub fn source(&mut self) -> &mut EventSource<'a> {
        self.json.reader_mut().source
    }

    /// After an error, sets the window to the end of the line on which this reader began, since
    /// struson may have taken the next lines for the rest of a value that was cut. If that is too far
    /// back, it is the end of the fault's line. Returns where the fault's line begins, or else 0.
    pub fn abandon_line(&mut self) -> Result<u64> {
        let fault = self.place().byte;
        let input = self.json.reader_mut();
        let line_end =
            input.first_line_feed.filter(|&end| end < fault && fault <= end + REWIND_BYTES);
        input.source.pinned = None;
        // A fault too far back to seek to is in a long token, which is on the current line.
        input.source.window.seek(line_end.unwrap_or(fault));
        let fault_line = line_end.and_then(|end| {
            let passed = input.source.window.unread().get(..(fault - end) as usize)?;
            memchr::memrchr(b'\n', passed).map(|at| end + at as u64 + 1)
        });
        input.source.skip_line().map_err(Error::reading)?;
        Ok(fault_line.unwrap_or(0))
    }

    /// The start of the token that was peeked, or else the end of the last one read.
    pub fn place(&mut self) -> Place {
        let position = self.json.current_position(false);
        let omitted_bytes = self.json.reader_mut().omitted_bytes;
        Place {
            line: self.start.line + position.line_pos.map_or(0, |position| position.line),
            byte: self.start.byte + position.data_pos.unwrap_or(0) + omitted_bytes
                - self.preamble_bytes,
        }
    }

    pub fn peek(&mut self) -> Result<ValueType> {
        self.json.peek().map_err(|error| self.explain(error))
    }

    pub fn has_next(&mut self) -> Result<bool> {
        self.json.has_next().map_err(|error| self.explain(error))
    }

    pub fn begin_array(&mut self) -> Result<()> {
        self.descend()?;
        self.json.begin_array().map_err(|error| self.explain(error))
    }

    pub fn end_array(&mut self) -> Result<()> {
        self.depth -= 1;
        self.json.end_array().map_err(|error| self.explain(error))
    }

    pub fn begin_object(&mut self) -> Result<()> {
        self.descend()?;
        self.json.begin_object().map_err(|error| self.explain(error))
    }

    /// The key of the next member, or `None` once it has passed the end of the object.
    pub fn next_key(&mut self) -> Result<Option<String>> {
        if !self.has_next()? {
            self.depth -= 1;
            return self.json.end_object().map(|()| None).map_err(|error| self.explain(error));
        }
        let place = self.place();
        if !self.is_patient && !self.token_fits(place, MAX_KEY_SPELLING_BYTES, string_ends) {
            return Err(Error::from(Limit::Key).at(place));
        }
        match self.short_key()? {
            Some(key) => Ok(Some(key)),
            None => self.pass_limit(Limit::Key, place).map(|()| Some(String::new())),
        }
    }

    /// Reads the key that is next, or skips it if it is past the limit.
    fn short_key(&mut self) -> Result<Option<String>> {
        let place = self.place();
        if self.token_fits(place, MAX_KEY_SPELLING_BYTES, string_ends) {
            let key = self.json.next_name_owned().map_err(|error| self.explain(error))?;
            return Ok(Some(key).filter(|key| key.len() <= limits::TOKEN_BYTES));
        }
        self.json.skip_name().map(|()| None).map_err(|error| self.explain(error))
    }

    /// Reads the value of an event's member, or skips it if `key` is not one of ours.
    pub fn member(&mut self, path: &str, values: &mut Values) -> Result<()> {
        let wanted = &self.source().settings.wanted;
        let (field, mapping) = (wanted.field(path.as_bytes()), wanted.mapping.as_deref());
        let is_through =
            wanted.part_through(path).is_some() || mapping.is_some_and(|it| it.leads_through(path));
        let is_through = is_through && (field.is_none() || mapping.is_some());
        // Beside an archive, two events that differ in any field are different events.
        let is_own = field.is_none() && wanted.identities;
        let is_searched = field.is_none() && wanted.open_searches().next().is_some();
        let is_through = is_through || is_own || is_searched;
        if field.is_none() && !is_through {
            return self.skip_value();
        }
        let found = match (self.peek()?, field) {
            (ValueType::String, _) => match field {
                Some(Field::Tool) => self.string(limits::TOKEN_BYTES, Some(Limit::ToolName)),
                Some(Field::Error) => self.string(limits::MESSAGE_BYTES, Some(Limit::Message)),
                _ => self.string(limits::TOKEN_BYTES, None),
            }?
            .map(|string| Scalar::String(string.into())),
            (ValueType::Number, _) => {
                let limit = field.filter(|field| !field.is_hint()).map(|_| Limit::Number);
                self.number(limit)?.map(|number| Scalar::Number(number.into()))
            }
            (ValueType::Boolean, _) => Some(Scalar::Boolean(self.boolean()?)),
            (ValueType::Null, _) => self.skip_value().map(|()| Some(Scalar::Null))?,
            (ValueType::Array, Some(Field::Unknown)) => {
                return self.unknown().map(|keys| values.set(Field::Unknown, Value::Keys(keys)));
            }
            (ValueType::Object, _) if is_through => {
                self.members_below(path, values).map(|()| None)?
            }
            _ => self.skip_value().map(|()| None)?,
        }
        .unwrap_or(Scalar::Other);
        if is_searched && !matches!(found, Scalar::Other) {
            wanted.open_searches().for_each(|search| search.offer(path));
        }
        if is_own {
            values.add_own_field(path, &found, wanted.lacks_field(path));
            values.parts.resize(wanted.parts.len(), String::new());
            if let Some(part) = wanted.part(OWN_FIELDS) {
                values.parts[part] = values.own_fields();
            }
        }
        if let Some(part) = wanted.part(path) {
            values.parts.resize(wanted.parts.len(), String::new());
            values.parts[part] = match &found {
                Scalar::Number(text) | Scalar::String(text) => text.to_string(),
                Scalar::Boolean(flag) => flag.to_string(),
                Scalar::Null | Scalar::Other => String::new(),
            };
        }
        match (mapping, field) {
            (Some(mapping), _) => {
                mapping.fields(path).for_each(|it| values.set(it, mapping.value(it, found.clone())))
            }
            (None, Some(field)) => values.set(field, found.into()),
            (None, None) => {}
        }
        Ok(())
    }

    fn members_below(&mut self, path: &str, values: &mut Values) -> Result<()> {
        self.begin_object()?;
        // A key of any length may stand in a value that is not ours.
        while self.has_next()? {
            match self.short_key()? {
                Some(key) => self.member(&format!("{path}.{key}"), values)?,
                None => self.skip_value()?,
            }
        }
        self.next_key().map(drop)
    }

    fn unknown(&mut self) -> Result<Unknown> {
        let mut unknown = Unknown::default();
        self.begin_array()?;
        while self.has_next()? {
            match self.peek()? {
                ValueType::String => {
                    unknown.insert(&self.string(limits::TOKEN_BYTES, None)?.unwrap_or_default())
                }
                _ => self.skip_value()?,
            }
        }
        self.end_array().map(|()| unknown)
    }

    /// Reads a value that should be an event. `None` means that it was not an object.
    pub fn event(&mut self) -> Result<Option<Values>> {
        if self.peek()? != ValueType::Object {
            return self.skip_value().map(|()| None);
        }
        let mut values = Values::default();
        self.begin_object()?;
        while let Some(key) = self.next_key()? {
            self.member(&key, &mut values)?;
        }
        Ok(Some(values))
    }

    pub fn boolean(&mut self) -> Result<bool> {
        self.json.next_bool().map_err(|error| self.explain(error))
    }

    /// Reads the string that was peeked. A longer one than `max_bytes` passes `limit`, if there is
    /// one, and is skipped.
    pub fn string(&mut self, max_bytes: usize, limit: Option<Limit>) -> Result<Option<String>> {
        let place = self.place();
        if self.token_fits(place, max_bytes.min(limits::TOKEN_BYTES), string_ends) {
            return self.json.next_string().map(Some).map_err(|error| self.explain(error));
        }
        let skips_rest = self.is_patient || limit.is_none();
        let mut bytes = Vec::new();
        let read = self.json.next_string_reader().map(|mut string| {
            string.by_ref().take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
            if skips_rest { io::copy(&mut string, &mut io::sink()) } else { Ok(0) }
        });
        let read = read.map_err(|error| self.explain(error))?;
        if let Some(limit) = limit.filter(|_| bytes.len() > max_bytes) {
            self.pass_limit(limit, place)?;
        }
        read.map_err(|error| self.explain_in_string(error))?;
        Ok(String::from_utf8(bytes).ok().filter(|string| string.len() <= max_bytes))
    }

    /// Reads the number that was peeked. One that is too long passes `limit`, if there is one, and
    /// is skipped.
    pub fn number(&mut self, limit: Option<Limit>) -> Result<Option<String>> {
        let place = self.place();
        if self.token_fits(place, limits::TOKEN_BYTES + 1, number_ends) {
            return self
                .json
                .next_number_as_string()
                .map(Some)
                .map_err(|error| self.explain(error));
        }
        if let Some(limit) = limit {
            self.pass_limit(limit, place)?;
        }
        self.skip_value().map(|()| None)
    }

    /// As struson's own, but with the nesting limit counted from the top of the document.
    pub fn skip_value(&mut self) -> Result<()> {
        let mut open = Vec::new();
        loop {
            match self.peek()? {
                ValueType::Array => self.begin_array().map(|()| open.push(ValueType::Array))?,
                ValueType::Object => self.begin_object().map(|()| open.push(ValueType::Object))?,
                ValueType::String => self.skip_string()?,
                _ => self.json.skip_value().map_err(|error| self.explain(error))?,
            }
            loop {
                let Some(&container) = open.last() else { return Ok(()) };
                let has_next = self.has_next()?;
                match (container, has_next) {
                    (ValueType::Object, true) => self.json.skip_name(),
                    (ValueType::Object, false) => self.json.end_object(),
                    (_, true) => Ok(()),
                    (_, false) => self.json.end_array(),
                }
                .map_err(|error| self.explain(error))?;
                if has_next {
                    break;
                }
                open.pop();
                self.depth -= 1;
            }
        }
    }

    fn skip_string(&mut self) -> Result<()> {
        let content = self.place().byte + 1;
        let input = self.json.reader_mut();
        if input.source.settings.tuning.scanner.is_some() {
            // Only what is at hand is looked at, so a string at a chunk's end takes a second look.
            let valid_len = |source: &EventSource<'_>| {
                let ahead = source.window.since(content).unwrap_or_default();
                let len = valid_content_len(&ahead[..ahead.len().min(2 * LONG_STRING_BYTES)]);
                (len, ahead.get(len) == Some(&b'"'))
            };
            if !valid_len(input.source).1 {
                input.source.try_fill_to(2 * LONG_STRING_BYTES);
                let (len, _) = valid_len(input.source);
                input.omit_from = (len >= LONG_STRING_BYTES).then_some(content + len as u64);
            }
        }
        self.json.skip_value().map_err(|error| self.explain(error))
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth == limits::NESTING + 1 {
            let place = self.place();
            self.pass_limit(Limit::Nesting, place)?;
        }
        Ok(())
    }

    fn pass_limit(&mut self, limit: Limit, place: Place) -> Result<()> {
        let error = Error::from(limit).at(place);
        if !self.is_patient {
            return Err(error);
        }
        self.passed_limit.get_or_insert(error);
        Ok(())
    }

    /// Whether the token at `place` ends within `max_bytes`, as the input's end also makes it.
    /// struson would allocate for a token of any length, so this looks first.
    fn token_fits(&mut self, place: Place, max_bytes: usize, ends: fn(&[u8]) -> bool) -> bool {
        let source = self.source();
        loop {
            let Some(ahead) = source.window.since(place.byte) else { return false };
            let len = ahead.len().min(max_bytes);
            if ends(&ahead[..len]) {
                return true;
            } else if len == max_bytes {
                return false;
            }
            if !source.try_fill_to(source.window.unread().len() + len / 2 + 1) {
                return true;
            }
        }
    }

    #[cold]
    fn explain(&mut self, error: ReaderError) -> Error {
        let place = self.place();
        let input = self.json.reader_mut();
        let error = match error {
            ReaderError::IoError { .. } => match input.failure.take() {
                Some(cause) => return Error::reading(cause),
                None => Error::new(ErrorKind::Syntax, syntax::NOT_UTF8),
            },
            ReaderError::MaxNestingDepthExceeded { .. } => Limit::Nesting.into(),
            _ if input.has_ended => Error::cut_off(),
            ReaderError::SyntaxError(JsonSyntaxError { kind, .. }) => {
                input.source.try_fill_to(4);
                let found = input.source.window.since(place.byte).unwrap_or_default();
                syntax::explain(kind, &found[..found.len().min(4)])
            }
            other => Error::new(ErrorKind::Syntax, format!("invalid JSON: {other}")),
        };
        error.at(place)
    }

    /// A string's reader wraps its errors in an `io::Error`.
    #[cold]
    fn explain_in_string(&mut self, error: io::Error) -> Error {
        let location = self.json.current_position(false);
        let error = match error.downcast::<JsonSyntaxError>() {
            Ok(error) => ReaderError::SyntaxError(error),
            Err(error) => ReaderError::IoError { error, location },
        };
        self.explain(error)
    }
}

/// Whether the string that `bytes` start with is closed, or spoiled, within them.
fn string_ends(bytes: &[u8]) -> bool {
    let mut is_escaped = false;
    bytes.iter().skip(1).any(|&byte| {
        let ends = byte < b' ' || byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    })
}

fn number_ends(bytes: &[u8]) -> bool {
    bytes.iter().any(|byte| !matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E'))
}
