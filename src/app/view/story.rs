//! The story of one session: a row for each prompt.

use super::{Cell, Kind, Row, Section, Tone, column, more};
use crate::table::units::{self, counted, duration, short_count};
use crate::{Prompt, Report, Zone};

/// Where there are more prompts than `rows`, the costliest and the latest are shown.
pub fn story(report: &Report, rows: usize, zone: &Zone) -> Option<Section> {
    let columns = [
        column("#", Kind::Number, 0),
        column("started", Kind::Label, 6),
        column("time", Kind::Number, 0),
        column("cost", Kind::Number, 0),
        column("turns", Kind::Number, 3),
        column("calls", Kind::Number, 0),
        column("errors", Kind::Number, 1),
        column("input", Kind::Number, 4),
        column("output", Kind::Number, 5),
        column("context", Kind::Number, 2),
        column("marks", Kind::Name, 0),
        column("prompt", Kind::Message, 0),
        column("at", Kind::Path, 7),
    ];
    let (earlier, latest) = report.prompts.split_at(report.prompts.len().saturating_sub(rows));
    let mut shown: Vec<&Prompt> = latest.iter().collect();
    let cost = |prompt: &&Prompt| prompt.cost.map(|cost| cost.at_least);
    if let Some(costliest) = earlier.iter().max_by_key(cost)
        && !shown.is_empty()
        && cost(&costliest) > shown.iter().map(cost).max().flatten()
    {
        shown[0] = costliest;
    }
    let rows = shown.iter().map(|prompt| {
        let words: Vec<_> = prompt.text.as_deref().unwrap_or_default().split_whitespace().collect();
        Row::new([
            Cell::known(prompt.prompt.map(u64::from), units::count),
            prompt
                .started_at_ms
                .map(|ms| Cell::number(ms, |ms| units::time(ms, 0, zone)))
                .unwrap_or_default()
                .toned(Tone::Faint),
            Cell::known(prompt.duration_ms, duration),
            Cell::cost(prompt.cost),
            Cell::number(prompt.turns, short_count),
            Cell::number(prompt.calls, short_count),
            Cell::nonzero(prompt.errors, short_count).toned(Tone::Bad),
            Cell::known(prompt.input_tokens, short_count),
            Cell::known(prompt.output_tokens, short_count),
            Cell::known(prompt.peak_input_tokens, short_count),
            Cell::text(marks(prompt)),
            Cell::text(words.join(" ")),
            Cell::position(prompt.position.as_ref().filter(|_| prompt.text.is_none())),
        ])
    });
    let notes =
        more(report.prompts.len(), shown.len(), "prompt").map(|more| format!("…and {more}."));
    Section::table("Prompts", &columns, rows.collect(), notes.into_iter().collect())
}

fn marks(prompt: &Prompt) -> String {
    let counts = [
        (prompt.compactions, "compaction"),
        (prompt.failed_turns, "failed turn"),
        (prompt.open_calls, "open call"),
    ];
    let marks: Vec<_> = counts
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, noun)| counted(count, noun))
        .collect();
    marks.join(", ")
}
