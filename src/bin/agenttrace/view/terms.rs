//! What the columns mean whose headers cannot say it.

use super::Table;

const TERMS: [(&str, &str); 11] = [
    ("share", "its part of what the table is ranked by"),
    ("work", "time without waits and subagents, and at most 2m a call"),
    ("waiting", "time spent on the user, or on another call's command"),
    ("delegated", "time handed to subagents"),
    ("p50", "half of the calls took no longer"),
    ("p95", "95% took no longer"),
    ("p99", "99% took no longer"),
    ("carried", "tokens that later turns spent on reading the calls again"),
    ("peak", "the most that a model read in one turn"),
    ("context", "the most that the main agent read in one turn"),
    ("size", "what the arguments and results added to the context"),
];

/// Each term that heads a column of `tables`, with its meaning.
pub fn terms<'a>(tables: impl Iterator<Item = &'a Table> + Clone) -> Option<String> {
    let is_used = |term: &str| {
        tables.clone().flat_map(|table| &table.columns).any(|column| column.header == term)
    };
    let used: Vec<_> = TERMS
        .iter()
        .filter(|(term, _)| is_used(term))
        .map(|(term, meaning)| format!("{term}: {meaning}"))
        .collect();
    (!used.is_empty()).then(|| used.join("; ") + ".")
}
