//! What the columns mean whose headers cannot say it.

use super::Table;

const TERMS: [(&str, &str); 11] = [
    ("share", "its part of what the table is ranked by"),
    (
        "work",
        "the time in which the tool ran, with ≤ for at most, where the log gives only a bound",
    ),
    ("hooks", "waiting that hooks are known to have taken"),
    ("waiting", "time spent on approvals, unnamed hooks, the user's answers or other calls"),
    ("p50", "half of the calls took no longer"),
    ("p95", "95% took no longer"),
    ("retries", "failed requests and the pauses after them"),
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
