//! What an archive keeps of each kind of text. No text reaches an archive but through here.

mod model_name;

use std::borrow::Cow;

use crate::read::formats::well_known_part;
use crate::read::ledger::hashed_name;
use crate::table::secrets::Secrets;
use crate::table::{RUN_NAME, Reward, cause};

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

/// Keeping a text twice changes nothing, so the rows of an archive go through here again. Those of an
/// earlier release thereby lose the secrets that it did not know.
#[derive(Clone, Copy)]
pub struct Keeping {
    /// Text is cut and its secrets are masked, or else it is dropped and ids are hashed.
    pub has_text: bool,
    /// Whether the rows come from an archive without text.
    pub are_ids_hashed: bool,
}

impl Keeping {
    pub fn hashes_ids(self) -> bool {
        !self.has_text && !self.are_ids_hashed
    }

    /// An argument, a title, a prompt or a hook's name.
    pub fn words(self, words: &str) -> Option<Cow<'_, str>> {
        self.has_text.then(|| Secrets::Masked.opening(words))
    }

    /// An empty message still says that something failed.
    pub fn message(self, message: &str) -> Cow<'_, str> {
        if !self.has_text {
            return "".into();
        }
        cause::within(&Secrets::Masked.text(message), MESSAGE_BYTES).into_owned().into()
    }

    /// The id of a run, an agent or a task or, where text is kept, a file's name.
    pub fn id(self, id: &str) -> Cow<'_, str> {
        if self.hashes_ids() { hashed_name(id).into() } else { Secrets::Masked.text(id) }
    }

    /// The name of a tool, which may be a span's and so have a URL in it.
    pub fn tool(tool: &str) -> Cow<'_, str> {
        Secrets::Masked.text(tool)
    }

    /// A log's subtool names programs, but one of our own events may be any text. A subtool that has a
    /// secret is cut before that.
    pub fn subtool(self, subtool: &str, is_of_log: bool) -> Option<&str> {
        if !self.has_text {
            return well_known_part(subtool).filter(|_| is_of_log);
        }
        let masked = Secrets::Masked.text(subtool);
        let same = subtool.char_indices().zip(masked.chars());
        let len = same.take_while(|((_, own), kept)| own == kept).last();
        let len = len.map_or(0, |((at, last), _)| at + last.len_utf8());
        Some(&subtool[..len]).filter(|kept| !kept.is_empty())
    }

    pub fn reason(self, reason: &str) -> &str {
        if self.has_text || KNOWN_REASONS.contains(&reason) { reason } else { "unknown" }
    }

    /// A part of a scope. A key `is_named` if the user has asked for it.
    pub fn part<'a>(self, key: &str, value: &'a str, is_named: bool) -> Option<Cow<'a, str>> {
        match key {
            "server" => Some(Secrets::Masked.text(value)),
            "session" | RUN_NAME | "agent" | "task" => Some(self.id(value)),
            _ if self.has_text => Some(Secrets::Masked.value(key, value)),
            "model" => {
                Some(Secrets::Masked.text(&model_name::without_owner(value)).into_owned().into())
            }
            "outcome" | "reward" => Reward::of(value).map(|reward| reward.to_string().into()),
            "project" | "repo" | "path" => None,
            _ => is_named.then(|| Secrets::Masked.value(key, value)),
        }
    }
}
