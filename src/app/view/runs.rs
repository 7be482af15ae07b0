//! What a report shows of its runs.

use super::{Cell, Kind, Row, Section, Tone, Top, column, more};
use crate::table::units::{self, count, duration, short_count};
use crate::{Report, Reward, RunOutcomes, RunsReport, Zone};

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

pub fn costliest(report: &Report, top: Top, zone: &Zone) -> Option<Section> {
    let columns = [
        column("run", Kind::Path, 0),
        column("cost", Kind::Number, 0),
        column("input", Kind::Number, 0),
        column("output", Kind::Number, 3),
        column("calls", Kind::Number, 1),
        column("errors", Kind::Number, 4),
        column("time", Kind::Number, 2),
        column("started", Kind::Label, 5),
        column("title", Kind::Name, 0),
    ];
    let shown = &report.costliest_runs[..report.costliest_runs.len().min(top.calls)];
    let rows = shown.iter().map(|run| {
        Row::new([
            Cell::text(&run.run),
            Cell::cost(Some(run.cost)),
            Cell::number(run.input_tokens, short_count),
            Cell::number(run.output_tokens, short_count),
            Cell::number(run.calls, short_count),
            Cell::nonzero(run.errors, short_count).toned(Tone::Bad),
            Cell::known(run.duration_ms, duration),
            run.started_at_ms
                .map(|ms| Cell::number(ms, |ms| units::time(ms, 60_000, zone)))
                .unwrap_or_default()
                .toned(Tone::Faint),
            Cell::text(run.title.clone().unwrap_or_default()),
        ])
    });
    let noun = report.coverage.run_noun();
    let notes =
        more(report.runs?.count as usize, shown.len(), noun).map(|more| format!("…{more}."));
    Section::table(format!("Costliest {noun}s"), &columns, rows.collect(), Vec::from_iter(notes))
}

pub fn reward(reward: Reward) -> String {
    let digits = format!("{:.3}", f64::from(reward));
    digits.trim_end_matches('0').trim_end_matches('.').to_owned()
}
