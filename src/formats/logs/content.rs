//! The text of a result, which is a string or a list of parts.

use std::borrow::Cow;

use serde::Deserialize;

use super::Extraction;
use crate::json::Text;
use crate::json::de::TextOr;

pub type Content<'a> = TextOr<'a, Part<'a>>;

/// A piece of a result. An image has no `text`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Part<'a> {
    text: Option<Text<'a>>,
}

impl<'a> Content<'a> {
    fn texts(&self) -> impl Iterator<Item = Text<'a>> {
        let (whole, parts) = match self {
            Self::Text(text) => (Some(*text), &[][..]),
            Self::List(parts) => (None, &parts[..]),
            Self::Neither => (None, &[][..]),
        };
        whole.into_iter().chain(parts.iter().filter_map(|part| part.text))
    }

    pub(super) fn text_bytes<Fact>(&self, out: &Extraction<'_, Fact>) -> u64 {
        self.texts().map(|text| out.text_len(text)).sum()
    }

    /// The texts, a line feed between each two.
    pub(super) fn joined(&self) -> Option<Cow<'a, str>> {
        self.texts()
            .map(Text::decode)
            .reduce(|joined, text| (joined.into_owned() + "\n" + &text).into())
    }
}
