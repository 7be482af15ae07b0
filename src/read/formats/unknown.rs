//! Tells the user that an input is of no format that is read, and what it seems to hold.

use super::{events, suggestion};
use crate::error::{Error, ErrorKind};
use crate::scan::json::{Cursor, TopLevel};
use crate::table::rules::NO_EVENTS;

const NOT_READ: &str = "not a format that agenttrace reads";
const WHERE_LISTED: &str = "`agenttrace report --help` lists the formats, under --from";
const MAX_KEYS: usize = 20;
const MAX_KEY_BYTES: usize = 64;

/// An input that no format has claimed. It is still tried as our own events, whose reader can only
/// say which rule of theirs it breaks.
pub struct UnknownInput {
    description: String,
    is_json: bool,
    /// The flags that may read it, if its first record looks like one call.
    mapping: Option<String>,
}

impl UnknownInput {
    /// Returns `None` if the input looks like our own events with a fault, or like none of them.
    pub fn of(prefix: &[u8]) -> Option<Self> {
        let mut cursor = Cursor::new(prefix);
        let is_array = cursor.expect(b'[').is_some();
        let opening = cursor.next_token();
        let record = TopLevel::read(&mut cursor);
        if events::is_marked(&record) || record.has("events") || is_array && opening == b']' {
            return None;
        }
        let is_json = is_array || opening == b'{';
        let members: Vec<_> =
            record.members().filter(|(key, _)| key.len() <= MAX_KEY_BYTES).collect();
        let keys: Vec<_> =
            members.iter().take(MAX_KEYS).map(|(key, _)| format!("{key:?}")).collect();
        let description = if !keys.is_empty() {
            format!("its first record has the keys {}", keys.join(", "))
        } else if prefix.trim_ascii().is_empty() {
            "it is empty".to_owned()
        } else if is_json {
            "it does not begin with a record that has keys".to_owned()
        } else {
            "it begins with no JSON object or array".to_owned()
        };
        Some(Self { description, is_json, mapping: suggestion::mapping(&members) })
    }

    /// Rewords the refusal of the reader of our own events. Damaged JSON and an error with a remedy
    /// have causes of their own.
    pub fn explain(&self, error: Error) -> Error {
        let is_of_format = match error.kind() {
            ErrorKind::Invalid => true,
            ErrorKind::Syntax => !self.is_json,
            _ => false,
        };
        if !is_of_format || error.lenient_remedy().is_some() {
            return error;
        }
        let hint = match &self.mapping {
            Some(flags) => format!("if each record is a call, try {flags}; {WHERE_LISTED}"),
            None => WHERE_LISTED.to_owned(),
        };
        error.caused_by(format!("{NOT_READ}: {}", self.description)).with_hint(hint)
    }
}

/// Makes the error for input of which nothing could be read. `detail` says why.
pub fn nothing_read(detail: &str) -> Error {
    Error::invalid(NO_EVENTS)
        .caused_by(format!("{NOT_READ}: {detail}"))
        .with_hint(WHERE_LISTED.to_owned())
}
