//! What the columns mean whose headers cannot say it.

use super::Table;

/// The columns whose rows add up to the whole.
const SUMS: &str = "breaks,cache read,cache write,calls,carried,carried cost,cost,count,crashed,errors,failed traces,failed turns,\
    failures,hooks,input,lost tokens,of calls,output,refused,retries,share,size,time,times,tokens,total,turns,waiting,work";

const TERMS: [(&str, &str); 14] = [
    ("share", "its part of what the table is ranked by"),
    (
        "work",
        "the time in which the tool ran, with ≤ for at most, where the log gives only a bound",
    ),
    ("hooks", "waiting that hooks are known to have taken"),
    ("waiting", "time spent on approvals, unnamed hooks, the user's answers or other calls"),
    ("failed", "the share of the calls that ended with an error"),
    ("refused", "those of the failed calls that the user, a rule or the agent stopped"),
    ("crashed", "runs that ended with an error, which a low reward is not"),
    ("p50", "half of the calls worked no longer"),
    ("p95", "95% worked no longer"),
    ("retries", "failed requests and the pauses after them"),
    ("carried", "tokens that later turns spent on reading the calls again"),
    ("peak", "the most that a model read in one turn"),
    ("context", "the most that the main agent read in one turn"),
    ("size", "what the arguments and results added to the context"),
];

pub fn adds_up(header: &str) -> bool {
    SUMS.split(',').any(|sum| sum == header)
}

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
