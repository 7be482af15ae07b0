//! What a report shows of its runs.

use agenttrace::{Reward, RunOutcomes, RunsReport};

use crate::units::{self, count, short_count};

/// Describes the runs for the head. One run is worth a line only if its end is known.
pub fn describe(runs: RunsReport) -> Option<String> {
    let RunOutcomes { failed, solved, mean_reward, ended, rewarded, .. } = runs.outcomes;
    let share = |part: u64, whole: u64, what: &str| {
        let of = if whole < runs.count { format!(" of {}", count(whole)) } else { String::new() };
        format!("{}{of} {what} ({})", count(part), units::percent(units::share(part, whole)))
    };
    let mut clauses = vec![count(runs.count)];
    clauses
        .extend(failed.filter(|&failed| failed > 0).map(|failed| share(failed, ended, "failed")));
    clauses.extend(solved.map(|solved| share(solved, rewarded, "solved")));
    clauses.extend(mean_reward.map(|mean| format!("mean reward {}", reward(mean))));
    let mut text = clauses.join(", ");
    if runs.count == 1 {
        return (clauses.len() > 1).then_some(text);
    }
    let spread = |noun, p50, p95| format!("{} {noun} (p95 {})", short_count(p50), short_count(p95));
    text += &format!(
        "; in the median {}, {}",
        spread("calls", runs.p50_calls, runs.p95_calls),
        spread("failed", runs.p50_errors, runs.p95_errors)
    );
    if let Some((p50, p95)) = runs.p50_tokens.zip(runs.p95_tokens) {
        text += &format!(", {}", spread("tokens", p50, p95));
    }
    Some(text)
}

pub fn reward(reward: Reward) -> String {
    let digits = format!("{:.3}", f64::from(reward));
    digits.trim_end_matches('0').trim_end_matches('.').to_owned()
}
