//! Copies the texts of a record that only the steps of a run need.

use super::extraction::Extraction;
use crate::read::formats::pairing::quote::{Message, Quote, Role};
use crate::scan::json::Text;
use crate::table::Steps;

/// Far more of a prompt or a message is kept than is shown, so that a secret which begins in the shown part is
/// still whole when it is looked for.
const KEPT_BYTES: usize = 2 << 10;

impl<Fact> Extraction<'_, Fact> {
    /// Makes a message of an attempt, if steps are wanted and it has any text.
    pub fn message<'t>(
        &self,
        role: Role,
        at_ms: Option<u64>,
        texts: impl IntoIterator<Item = Text<'t>>,
    ) -> Option<Message> {
        (self.wanted().steps >= Steps::Brief).then_some(())?;
        let text = self.quote(texts.into_iter().map(|text| self.kept(text)))?;
        Some(Message { role, text, at_ms })
    }

    /// Quotes the texts of a result, if whole steps are wanted.
    pub fn whole_result<'t>(&self, texts: impl IntoIterator<Item = Text<'t>>) -> Option<Quote> {
        if self.wanted().steps == Steps::Whole { self.quote(texts) } else { None }
    }

    pub(super) fn kept<'t>(&self, text: Text<'t>) -> Text<'t> {
        if self.wanted().steps == Steps::Whole { text } else { text.head(KEPT_BYTES) }
    }

    /// Joins those texts that are not empty with line feeds.
    pub(super) fn quote<'t>(&self, texts: impl IntoIterator<Item = Text<'t>>) -> Option<Quote> {
        let mut json = Vec::new();
        for spelling in texts.into_iter().map(Text::spelling).filter(|it| !it.is_empty()) {
            json.reserve_exact(spelling.len() + 2);
            json.extend_from_slice(if json.is_empty() { b"\"" } else { br"\n" });
            self.append_with_cuts(spelling, &mut json);
        }
        (!json.is_empty()).then(|| {
            json.push(b'"');
            Quote(json.into())
        })
    }

    /// Appends a piece of the record, and says in it where a string has been clipped.
    pub(super) fn append_with_cuts(&self, piece: &[u8], json: &mut Vec<u8>) {
        let start = piece.first().and_then(|first| self.json.element_offset(first)).unwrap_or(0);
        let mut copied = 0;
        for cut in self.cuts_in(piece) {
            json.extend_from_slice(&piece[copied..cut.at - start]);
            json.extend(format!("[… {} bytes are left out …]", cut.decoded_bytes).bytes());
            copied = cut.at - start;
        }
        json.extend_from_slice(&piece[copied..]);
    }

    pub(super) fn quotes_arguments(&self) -> bool {
        self.wanted().steps >= Steps::Brief
    }
}
