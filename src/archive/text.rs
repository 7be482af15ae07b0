//! What an archive keeps of each kind of text. No text reaches an archive but through here.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::lines::Hash;
use crate::cause;
use crate::model::{RUN_ID, RUN_NAME, Reward};
use crate::report::finish_argument;

/// A longer message is cut to the lines that name its cause.
const MESSAGE_BYTES: usize = 200;
/// Any other reason for a cache break is in a provider's own words.
const KNOWN_REASONS: [&str; 7] = [
    "pause",
    "model_changed",
    "system_changed",
    "tools_changed",
    "messages_changed",
    "previous_message_not_found",
    "unavailable",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    /// Text is cut, and its secrets are masked.
    Text,
    /// Text is dropped, and ids are hashed.
    Figures,
    /// That has been done before.
    AsItIs,
}

impl Keeping {
    /// An argument, a title, a prompt or a hook's name.
    pub fn words(self, words: &str) -> Option<Cow<'_, str>> {
        match self {
            Self::Text => {
                let mut words = words.to_owned();
                finish_argument(&mut words, false);
                Some(words.into())
            }
            Self::Figures => None,
            Self::AsItIs => Some(words.into()),
        }
    }

    /// An empty message still says that something failed.
    pub fn message(self, message: &str) -> Cow<'_, str> {
        match self {
            Self::Text => {
                let mut message = message.to_owned();
                cause::redact(&mut message);
                cause::within(&message, MESSAGE_BYTES).into_owned().into()
            }
            Self::Figures => "".into(),
            Self::AsItIs => message.into(),
        }
    }

    /// A file's name, or the id of a run, an agent or a task.
    pub fn id(self, id: &str) -> Cow<'_, str> {
        if self == Self::Figures { hashed(id).to_string().into() } else { id.into() }
    }

    /// A log's subtool begins with a program's name, but one of our own events may be any text.
    pub fn subtool(self, subtool: &str, is_of_log: bool) -> Option<&str> {
        if self == Self::Figures {
            subtool.split(' ').next().filter(|_| is_of_log)
        } else {
            Some(subtool)
        }
    }

    pub fn reason(self, reason: &str) -> &str {
        if self == Self::Figures && !KNOWN_REASONS.contains(&reason) { "unknown" } else { reason }
    }

    /// A part of a scope. A key `is_named` if the user has asked for it.
    pub fn part<'a>(self, key: &str, value: &'a str, is_named: bool) -> Option<Cow<'a, str>> {
        match (self, key) {
            (Self::AsItIs, _) | (_, RUN_ID | "model" | "server") => Some(value.into()),
            (_, "session" | RUN_NAME | "agent" | "task") => Some(self.id(value)),
            (Self::Text, _) => Some(cause::redacted_value(key, value)),
            (Self::Figures, "outcome" | "reward") => {
                Reward::of(value).map(|reward| reward.to_string().into())
            }
            (Self::Figures, "project" | "repo" | "path") => None,
            (Self::Figures, _) => is_named.then(|| cause::redacted_value(key, value)),
        }
    }
}

pub fn hashed(text: &str) -> Hash {
    Hash(xxh3_64(text.as_bytes()))
}
