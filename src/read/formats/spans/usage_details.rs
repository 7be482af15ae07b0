//! Langfuse's `usage_details`, which its exports and its spans both have.

use crate::scan::json::de::Raw;
use crate::table::Usage;

/// Langfuse adds up the counts that have `input` or `output` in their names. But many integrations
/// also have the parts within the plain count, which the total then shows.
pub fn usage(details: Raw<'_>) -> Usage {
    let sum = |words: &[&str]| {
        let named = details
            .members()
            .filter(|(key, _)| words.iter().any(|word| key.decode().contains(word)));
        named.filter_map(|(_, count)| count.unsigned()).fold(0, u64::saturating_add)
    };
    let count = |keys: &[&str]| keys.iter().find_map(|key| details.at(key).unsigned());
    let [plain_input, plain_output] = [
        ["input", "input_tokens", "prompt_tokens"],
        ["output", "output_tokens", "completion_tokens"],
    ]
    .map(|keys| count(&keys).unwrap_or(0));
    let [input, output] =
        if count(&["total", "total_tokens"]) == Some(plain_input.saturating_add(plain_output)) {
            [plain_input, plain_output]
        } else {
            [sum(&["input"]).max(plain_input), sum(&["output"]).max(plain_output)]
        };
    let read = sum(&["cache_read", "cached"]).min(input);
    let written = sum(&["cache_creation", "cache_write"]).min(input - read);
    Usage::of_whole(input, read, written, output)
}
