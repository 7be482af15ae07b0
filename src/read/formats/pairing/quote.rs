//! Texts on their way to the steps of a run.

use crate::read::formats::argument;
use crate::scan::json::{Raw, Text, write_string};

/// A JSON value as its record spells it. Only the log knows whether its run is to be shown, and copying the
/// spelling costs far less than decoding it.
#[derive(Clone)]
pub struct Quote(pub Box<[u8]>);

impl Quote {
    pub fn of_plain(text: &str) -> Self {
        let mut json = Vec::with_capacity(text.len() + 2);
        write_string(&mut json, text.as_bytes());
        Self(json.into())
    }

    /// Returns a string decoded, and any other value as JSON.
    pub fn decode(&self) -> std::borrow::Cow<'_, str> {
        if self.is_string() {
            Raw(&self.0).text().decode()
        } else {
            String::from_utf8_lossy(&self.0)
        }
    }

    /// Picks the most telling of the arguments that it holds.
    pub fn argument(&self) -> Option<Box<str>> {
        if self.is_string() {
            argument::of_text(&self.decode())
        } else {
            argument::of_json(Raw(&self.0))
        }
    }

    fn is_string(&self) -> bool {
        self.0.starts_with(b"\"")
    }
}

/// What someone has written in an attempt.
pub struct Message {
    pub role: Role,
    pub text: Quote,
    pub at_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    System,
    User,
    Assistant,
}

impl Role {
    pub fn named(name: Text<'_>) -> Option<Self> {
        match name.spelling() {
            b"system" => Some(Self::System),
            b"user" => Some(Self::User),
            b"assistant" | b"agent" => Some(Self::Assistant),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
        }
    }
}
