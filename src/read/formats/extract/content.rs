//! The text of a result, which is a string or a list of parts.

use std::borrow::Cow;

use super::Extraction;
use crate::scan::json::{Raw, Text, TextOr, object};

pub type Content<'a> = TextOr<'a, Part<'a>>;

object! {
    /// A piece of a result. An image has no `text`.
    pub struct Part<'a> {
        text: Option<Text<'a>> = "text",
        source: Raw<'a> = "source",
        image_url: Raw<'a> = "image_url",
        data: Raw<'a> = "data",
        /// Only the result of a tool that the provider ran has these two codes.
        pub error_code: Option<Text<'a>> = "error_code",
        pub return_code: i64 = "return_code",
    }
}

impl<'a> Content<'a> {
    pub fn texts(&self) -> impl Iterator<Item = Text<'a>> + Clone {
        self.text().into_iter().chain(self.list().iter().filter_map(|part| part.text))
    }

    pub fn text_bytes<Fact>(&self, out: &Extraction<'_, Fact>) -> u64 {
        self.texts().map(|text| out.text_len(text)).sum()
    }

    pub fn digest<Fact>(&self, out: &Extraction<'_, Fact>) -> Option<u64> {
        out.digest(self.texts().map(Text::spelling).chain(self.images()))
    }

    pub fn images(&self) -> impl Iterator<Item = &'a [u8]> {
        self.list()
            .iter()
            .flat_map(|part| [part.source.0, part.image_url.0, part.data.0])
            .filter(|image| !image.is_empty())
    }

    pub fn joined(&self) -> Option<Cow<'a, str>> {
        joined(self.texts())
    }
}

/// Joins the texts with line feeds, or returns `None` if there are no texts.
pub fn joined<'a>(texts: impl Iterator<Item = Text<'a>>) -> Option<Cow<'a, str>> {
    texts.map(Text::decode).reduce(|joined, text| (joined.into_owned() + "\n" + &text).into())
}
