//! A word that is looked for in many texts.

use std::sync::OnceLock;

use memchr::memmem::Finder;

/// Building a searcher costs more than most searches, so a needle is a `static` that builds one once.
pub struct Needle {
    word: &'static str,
    finder: OnceLock<Finder<'static>>,
}

impl Needle {
    pub const fn new(word: &'static str) -> Self {
        Self { word, finder: OnceLock::new() }
    }

    #[inline]
    pub fn is_in(&self, text: &[u8]) -> bool {
        self.find(text).is_some()
    }

    #[inline]
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        if text.len() < self.word.len() {
            return None;
        }
        self.finder.get_or_init(|| Finder::new(self.word)).find(text)
    }
}
