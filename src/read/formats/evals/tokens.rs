//! A model's usage, as its provider's API states it.

use serde::Deserialize;

use crate::table::Usage;

/// Counts of tokens, under the names of OpenAI, of Responses or of Anthropic. Only Anthropic leaves
/// the cache out of the input. Programs in JavaScript write the same names in camel case.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Tokens {
    #[serde(alias = "promptTokens")]
    prompt_tokens: u64,
    #[serde(alias = "completionTokens")]
    completion_tokens: u64,
    prompt_tokens_details: Cached,
    #[serde(alias = "inputTokens")]
    input_tokens: u64,
    #[serde(alias = "outputTokens")]
    output_tokens: u64,
    input_tokens_details: Cached,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: u64,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: u64,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Cached {
    cached_tokens: u64,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let (read, written) = (tokens.cache_read_input_tokens, tokens.cache_creation_input_tokens);
        let output = tokens.completion_tokens.max(tokens.output_tokens);
        let cached = tokens
            .prompt_tokens_details
            .cached_tokens
            .max(tokens.input_tokens_details.cached_tokens);
        match (tokens.prompt_tokens, cached) {
            (0, 0) => Self::of_disjoint(tokens.input_tokens, read, written, output),
            (prompt, _) => {
                Self::of_whole(prompt.max(tokens.input_tokens), cached.max(read), written, output)
            }
        }
    }
}
