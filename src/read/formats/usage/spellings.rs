//! What each key of a usage means, in the spellings of all producers.

/// A count, as a log states it. Some kinds differ only in what their spelling says of the other counts.
#[derive(Clone, Copy)]
pub enum Count {
    /// The input, with or without the cache.
    Input,
    /// The input, under a name that only those use who count the cache within it.
    Prompt,
    Fresh,
    /// What Google's own tools have added to the input.
    ToolPrompt,
    Output,
    Total,
    Read,
    Write,
    /// These two have names that those use who leave the cache out of the input.
    ReadBeside,
    WriteBeside,
    ShortWrite,
    LongWrite,
    /// Those who use these names count the reasoning within the output.
    Reasoning,
    /// Those who use these names do not.
    Thoughts,
    Searches,
}

pub const COUNTS: usize = Count::Searches as usize + 1;

/// An object within a usage, or a stretch of an attribute's dotted name.
#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Top,
    /// It breaks other counts down, so all that it has is within those.
    Details,
    /// It has one count, in more words or in parts.
    Input,
    Output,
    Read,
    Write,
    Reasoning,
    Cache,
    Cost,
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Count(Count),
    Section(Section),
    /// It is a count for some producers, and a section for others.
    Either(Count, Section),
    /// It is an amount of dollars, or a section that has one.
    Cost,
    /// For a model whose price it lacks, Claude Code says here that it states a cost at another's.
    CostBasis,
    Service,
    Speed,
    Region,
    /// How long all writes are kept.
    Lifetime,
    /// Bedrock's list of writes, each with its lifetime.
    WritesByLifetime,
    /// Anthropic's list of the requests within a turn.
    Iterations,
}

#[inline(always)]
pub fn meaning(section: Section, key: &[u8]) -> Option<Meaning> {
    use Count::{Fresh, Output, Prompt, Read, Reasoning, Write};
    let count = match (section, key) {
        (Section::Top, _) => return of_whole(key),
        (Section::Details, _) => return of_part(key).map(within_whole),
        (Section::Cost, b"total" | b"total_cost") => return Some(Meaning::Cost),
        (Section::Input, b"total") => Prompt,
        (Section::Input, b"noCache") => Fresh,
        (Section::Input, b"cacheRead") | (Section::Read, b"input_tokens") => Read,
        (Section::Input, b"cacheWrite") | (Section::Write, b"input_tokens") => Write,
        (Section::Write, _) => return of_part(key),
        (Section::Output, b"total") => Output,
        (Section::Output, b"reasoning") | (Section::Reasoning, b"output_tokens") => Reasoning,
        (Section::Cache, b"read") => Count::ReadBeside,
        (Section::Cache, b"write") => Count::WriteBeside,
        _ => return None,
    };
    Some(Meaning::Count(count))
}

/// The keys at the top of a usage, of which those here mean something nowhere else.
#[inline(always)]
fn of_whole(key: &[u8]) -> Option<Meaning> {
    Some(Meaning::Count(match key {
        b"inputTokens" => return Some(Meaning::Either(Count::Input, Section::Input)),
        b"outputTokens" => return Some(Meaning::Either(Count::Output, Section::Output)),
        b"input_tokens" | b"input" => Count::Input,
        b"prompt_tokens"
        | b"promptTokens"
        | b"prompt"
        | b"promptTokenCount"
        | b"prompt_token_count"
        | b"input_token_count"
        | b"request_tokens"
        | b"tokens"
        | b"tokens_sent"
        | b"n_input_tokens"
        | b"total_input_tokens"
        | b"total_prompt_tokens" => Count::Prompt,
        b"toolUsePromptTokenCount"
        | b"tool_use_prompt_token_count"
        | b"total_tool_use_tokens"
        | b"tool" => Count::ToolPrompt,
        b"output_tokens"
        | b"output"
        | b"completion_tokens"
        | b"completionTokens"
        | b"completion"
        | b"candidatesTokenCount"
        | b"candidates_token_count"
        | b"responseTokenCount"
        | b"response_token_count"
        | b"output_token_count"
        | b"response_tokens"
        | b"tokens_received"
        | b"n_output_tokens"
        | b"total_output_tokens"
        | b"total_completion_tokens" => Count::Output,
        b"total_tokens" | b"totalTokens" | b"total" | b"totalTokenCount" | b"total_token_count" => {
            Count::Total
        }
        b"cost" | b"cost_usd" | b"costUSD" | b"total_cost" | b"total_cost_usd"
        | b"instance_cost" => {
            return Some(Meaning::Cost);
        }
        b"costBasis" => return Some(Meaning::CostBasis),
        b"iterations" => return Some(Meaning::Iterations),
        _ => return of_part(key),
    }))
}

/// The keys that may stand at the top, or among the details.
#[inline(always)]
fn of_part(key: &[u8]) -> Option<Meaning> {
    Some(Meaning::Count(match key {
        b"cache_read_input_tokens"
        | b"cacheReadInputTokens"
        | b"cacheRead"
        | b"input_tokens_cache_read" => Count::ReadBeside,
        b"cache_creation_input_tokens"
        | b"cacheCreationInputTokens"
        | b"cacheWriteInputTokens"
        | b"cacheWrite"
        | b"input_tokens_cache_write" => Count::WriteBeside,
        b"cached_tokens"
        | b"cached"
        | b"cached_input_tokens"
        | b"cachedInputTokens"
        | b"cachedInput"
        | b"cachedPromptTokens"
        | b"cache_read_tokens"
        | b"cacheReadTokens"
        | b"cachedContentTokenCount"
        | b"cached_content_token_count"
        | b"cached_content_tokens"
        | b"cached_token_count"
        | b"prompt_cached_tokens"
        | b"prompt_cache_hit_tokens"
        | b"promptCacheHitTokens"
        | b"n_cache_tokens" => Count::Read,
        b"cache_write_tokens"
        | b"cacheWriteTokens"
        | b"cache_write_input_tokens"
        | b"cache_write_token_count"
        | b"cache_creation_tokens" => Count::Write,
        b"cache_read" => return Some(Meaning::Either(Count::Read, Section::Read)),
        b"cache_creation" | b"cache_write" => {
            return Some(Meaning::Either(Count::Write, Section::Write));
        }
        b"ephemeral_5m_input_tokens"
        | b"ephemeral_30m_input_tokens"
        | b"cacheCreationEphemeral5mInputTokens"
        | b"cache_creation_5m"
        | b"cache_creation_5m_tokens"
        | b"ttl_30m_tokens" => Count::ShortWrite,
        b"ephemeral_1h_input_tokens"
        | b"ephemeral_12h_input_tokens"
        | b"cacheCreationEphemeral1hInputTokens"
        | b"cacheWrite1h"
        | b"cache_creation_1h"
        | b"cache_creation_1h_tokens"
        | b"cache_write_1h_tokens"
        | b"ttl_12h_tokens" => Count::LongWrite,
        b"noCacheTokens" => Count::Fresh,
        b"reasoning_tokens"
        | b"reasoningTokens"
        | b"reasoning_output_tokens"
        | b"reasoning_token_count"
        | b"thinking_tokens"
        | b"thinkingTokens" => Count::Reasoning,
        b"reasoning" => return Some(Meaning::Either(Count::Thoughts, Section::Reasoning)),
        b"thoughts"
        | b"thoughts_tokens"
        | b"thought_tokens"
        | b"thoughtsTokenCount"
        | b"thoughts_token_count" => Count::Thoughts,
        b"web_search_requests" | b"webSearchRequests" => Count::Searches,
        b"service_tier" | b"serviceTier" | b"trafficType" | b"traffic_type" => {
            return Some(Meaning::Service);
        }
        b"speed" => return Some(Meaning::Speed),
        b"inference_geo" => return Some(Meaning::Region),
        b"cache_ttl" => return Some(Meaning::Lifetime),
        b"cacheDetails" => return Some(Meaning::WritesByLifetime),
        b"cache" => return Some(Meaning::Section(Section::Cache)),
        b"details"
        | b"extra"
        | b"server_tool_use"
        | b"inputTokenDetails"
        | b"outputTokenDetails" => {
            return Some(Meaning::Section(Section::Details));
        }
        // What a cost is made of is no count.
        b"cost_details" => return None,
        _ if key.ends_with(b"_details") || key.ends_with(b"TokensDetails") => {
            return Some(Meaning::Section(Section::Details));
        }
        _ => return of_prefixed(key),
    }))
}

/// Totals, Langfuse and LangChain put a word before the usual name of a part.
#[inline(never)]
fn of_prefixed(key: &[u8]) -> Option<Meaning> {
    let prefixes = ["total_", "input_", "output_", "priority_", "flex_"];
    let rest = prefixes.iter().find_map(|prefix| key.strip_prefix(prefix.as_bytes()))?;
    // No name has more than two such words, and this keeps the recursion as shallow.
    (key.len() < 64).then(|| of_part(rest))?
}

fn within_whole(meaning: Meaning) -> Meaning {
    let within = |count| match count {
        Count::ReadBeside => Count::Read,
        Count::WriteBeside => Count::Write,
        Count::Thoughts => Count::Reasoning,
        count => count,
    };
    match meaning {
        Meaning::Count(count) => Meaning::Count(within(count)),
        Meaning::Either(count, section) => Meaning::Either(within(count), section),
        meaning => meaning,
    }
}
