//! What an archive keeps of each kind of text. No text reaches an archive but through here.

mod model_name;

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::lines::Hash;
use crate::cause;
use crate::formats::well_known_part;
use crate::model::{RUN_ID, RUN_NAME, Reward};
use crate::secrets::Secrets;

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
            Self::Text => Some(Secrets::Masked.opening(words)),
            Self::Figures => None,
            Self::AsItIs => Some(words.into()),
        }
    }

    /// An empty message still says that something failed.
    pub fn message(self, message: &str) -> Cow<'_, str> {
        match self {
            Self::Text => {
                cause::within(&Secrets::Masked.text(message), MESSAGE_BYTES).into_owned().into()
            }
            Self::Figures => "".into(),
            Self::AsItIs => message.into(),
        }
    }

    /// A file's name, or the id of a run, an agent or a task.
    pub fn id(self, id: &str) -> Cow<'_, str> {
        match self {
            Self::Text => Secrets::Masked.text(id),
            Self::Figures => hashed(id).to_string().into(),
            Self::AsItIs => id.into(),
        }
    }

    /// The name of a tool, which may be a span's and so have a URL in it.
    pub fn tool(self, tool: &str) -> Cow<'_, str> {
        if self == Self::AsItIs { tool.into() } else { Secrets::Masked.text(tool) }
    }

    /// A log's subtool names programs, but one of our own events may be any text. A subtool that has a
    /// secret is cut before that.
    pub fn subtool(self, subtool: &str, is_of_log: bool) -> Option<&str> {
        match self {
            Self::Text => {
                let masked = Secrets::Masked.text(subtool);
                let same = subtool.char_indices().zip(masked.chars());
                let len = same.take_while(|((_, own), kept)| own == kept).last();
                let len = len.map_or(0, |((at, last), _)| at + last.len_utf8());
                Some(&subtool[..len]).filter(|kept| !kept.is_empty())
            }
            Self::Figures => well_known_part(subtool).filter(|_| is_of_log),
            Self::AsItIs => Some(subtool),
        }
    }

    pub fn reason(self, reason: &str) -> &str {
        if self == Self::Figures && !KNOWN_REASONS.contains(&reason) { "unknown" } else { reason }
    }

    /// A part of a scope. A key `is_named` if the user has asked for it.
    pub fn part<'a>(self, key: &str, value: &'a str, is_named: bool) -> Option<Cow<'a, str>> {
        match (self, key) {
            (Self::AsItIs, _) | (_, RUN_ID) => Some(value.into()),
            (Self::Figures, "model") => {
                Some(Secrets::Masked.text(model_name::without_owner(value)))
            }
            (_, "server") => Some(Secrets::Masked.text(value)),
            (_, "session" | RUN_NAME | "agent" | "task") => Some(self.id(value)),
            (Self::Text, _) => Some(Secrets::Masked.value(key, value)),
            (Self::Figures, "outcome" | "reward") => {
                Reward::of(value).map(|reward| reward.to_string().into())
            }
            (Self::Figures, "project" | "repo" | "path") => None,
            (Self::Figures, _) => is_named.then(|| Secrets::Masked.value(key, value)),
        }
    }
}

pub fn hashed(text: &str) -> Hash {
    Hash(xxh3_64(text.as_bytes()))
}
