//! What a model has used in a span, by the attributes of each convention.

use super::span::{Attribute, Span};
use crate::read::formats::spans::usage_details;
use crate::read::formats::usage::{Cache, StatedUsage};
use crate::scan::json::Raw;
use crate::table::Usage;

/// What follows one of these is a key of a usage. All of them count the cache within the input.
const NAMESPACES: [&[u8]; 4] = [b"gen_ai.usage.", b"llm.token_count.", b"ai.usage.", b"llm.usage."];
/// These hold JSON.
pub const LONG_ATTRIBUTES: [&str; 3] = [LANGFUSE_USAGE, LANGFUSE_COST, PROVIDER_METADATA];
const LANGFUSE_USAGE: &str = "langfuse.observation.usage_details";
const LANGFUSE_COST: &str = "langfuse.observation.cost_details";
const PROVIDER_METADATA: &str = "ai.response.providerMetadata";

pub fn of_span(span: &Span<'_>) -> Usage {
    if span.name == "claude_code.llm_request" && span.count(&["input_tokens"]).is_some() {
        return of_claude_code(span);
    }
    let (mut stated, mut has_json, mut has_any) = (StatedUsage::default(), false, false);
    for Attribute { key, value } in &span.attributes {
        let name: &[u8] = match key.spelling() {
            b"llm.cost.total" | b"operation.cost" | b"gen_ai.cost.total_cost" => b"cost",
            b"openai.response.service_tier" | b"gen_ai.openai.response.service_tier" => {
                b"service_tier"
            }
            b"langfuse.observation.usage_details" | b"ai.response.providerMetadata" => {
                has_json = true;
                continue;
            }
            b"cache_ttl" | b"speed" => key.spelling(),
            key => match NAMESPACES.iter().find_map(|namespace| key.strip_prefix(*namespace)) {
                // OpenLLMetry and Vercel have called a count that leaves the cache out the prompt's.
                Some(b"prompt_tokens" | b"promptTokens") => b"input",
                Some(name) => name,
                None => continue,
            },
        };
        stated.add(name, value.scalar());
        has_any = true;
    }
    let usage = if has_any { stated.usage_with(Cache::WithinInput) } else { Usage::unstated() };
    if has_json { with_json(usage, span) } else { usage }
}

/// Claude Code's spans and events have names of their own, and their input leaves the cache out.
pub fn of_claude_code(span: &Span<'_>) -> Usage {
    of_bare_attributes(span).usage_with(Cache::BesideInput)
}

pub fn of_bare_attributes<'a>(span: &Span<'a>) -> StatedUsage<'a> {
    let mut stated = StatedUsage::default();
    for Attribute { key, value } in &span.attributes {
        stated.add(key.spelling(), value.scalar());
    }
    stated
}

fn with_json(usage: Usage, span: &Span<'_>) -> Usage {
    let [details, costs, metadata] =
        LONG_ATTRIBUTES.map(|key| span.text(&[key]).unwrap_or_default().decode());
    if !usage.has_tokens() && !details.is_empty() {
        return usage_details::usage(Raw(details.as_bytes()), Raw(costs.as_bytes()).at("total"));
    }
    // Vercel passes on the provider's own usage, which has what its attributes lack.
    Raw(metadata.as_bytes()).members().fold(usage, |usage, (_, of_provider)| {
        let own = StatedUsage::of(of_provider.at("usage").or(of_provider.at("usageMetadata")));
        let terms = StatedUsage::of(of_provider).usage().terms;
        Usage { terms: usage.terms.or(terms), ..usage }.or_fuller(own.usage())
    })
}
