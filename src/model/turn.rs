//! One request to a model, and its response.

use super::{ScopeId, Subject};

#[derive(Clone, Copy)]
pub struct Turn {
    /// It names the model.
    pub scope: ScopeId,
    pub at_ms: Option<u64>,
    pub duration_ms: Option<u64>,
    pub usage: Usage,
    /// Its tokens were split over calls.
    pub is_attributed: bool,
}

impl Turn {
    pub fn subject(&self) -> Subject<'static> {
        Subject::of_scope(self.scope, self.at_ms)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Usage {
    /// All of them: fresh, read from the cache, and written to it.
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
}

impl Usage {
    /// Combines two usages, count by count.
    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input_tokens: combine(self.input_tokens, other.input_tokens),
            cache_read_tokens: combine(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: combine(self.cache_write_tokens, other.cache_write_tokens),
            output_tokens: combine(self.output_tokens, other.output_tokens),
        }
    }
}
