//! Langfuse's `usage_details`, which its exports and its spans both have.

use crate::read::formats::usage::{Cache, StatedUsage};
use crate::scan::json::Raw;
use crate::table::Usage;

/// Langfuse adds up the counts that have `input` or `output` in their names, whatever those are. But many
/// integrations also have the parts within the plain count, which the total then shows.
pub fn usage(details: Raw<'_>, cost: Raw<'_>) -> Usage {
    let sum = |word| {
        // LangChain's counts of a service repeat the others.
        let is_part =
            |key: &str| key.contains(word) && !key.ends_with("priority") && !key.ends_with("flex");
        let named = details.members().filter(|(key, _)| is_part(&key.decode()));
        named.filter_map(|(_, count)| count.unsigned()).fold(0, u64::saturating_add)
    };
    let stated = StatedUsage::of(details).with_cost(cost);
    let [input, output, total] = stated.plain_counts();
    let [input, output] = match total == input.saturating_add(output) {
        true => [input, output],
        false => [sum("input").max(input), sum("output").max(output)],
    };
    stated.with_wholes(input, output).usage_with(Cache::WithinInput)
}
