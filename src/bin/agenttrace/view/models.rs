//! A report's section about the models' turns.

use agenttrace::{Report, Usd};

use super::{Cell, Kind, Row, Section, Tone, Top, column, more};
use crate::units::{self, dollars, duration, short_count};

const UNKNOWN: &str = "(unknown)";
const MAX_NAMED: usize = 5;

pub fn models(report: &Report, top: Top) -> Option<Section> {
    let columns = [
        column("model", Kind::Name, 0),
        column("turns", Kind::Number, 0),
        column("failed turns", Kind::Number, 0),
        column("time", Kind::Number, 1),
        column("input", Kind::Number, 0),
        column("cache read", Kind::Number, 2),
        column("cache write", Kind::Number, 3),
        column("output", Kind::Number, 0),
        column("cost", Kind::Number, 0),
    ];
    let models = report.models.as_deref()?;
    let rows = models.iter().take(top.calls).map(|model| {
        Row::new([
            Cell::text(model.model.as_deref().unwrap_or(UNKNOWN)),
            Cell::nonzero(model.turns, short_count),
            Cell::nonzero(model.failed_turns.unwrap_or(0), short_count).toned(Tone::Bad),
            Cell::known(model.duration_ms, duration),
            Cell::number(model.input_tokens, short_count),
            Cell::nonzero(model.cache_read_tokens, short_count),
            Cell::nonzero(model.cache_write_tokens, short_count),
            Cell::number(model.output_tokens, short_count),
            Cell::cost(model.cost_usd),
        ])
    });
    let notes = more(models.len(), top.calls, "model").map(|more| format!("…{more}."));
    Section::table("Models", &columns, rows.collect(), notes.into_iter().collect())
}

/// Returns how many requests failed and how many there were, if that is known.
pub fn failed_turns(report: &Report) -> Option<[u64; 2]> {
    let (mut failed, mut all) = (0_u64, 0_u64);
    for model in report.models.as_ref()? {
        failed = failed.saturating_add(model.failed_turns?);
        all = all.saturating_add(model.failed_turns?).saturating_add(model.turns);
    }
    Some([failed, all])
}

/// Says for the head how many requests failed, if any did.
pub fn describe_failed_turns(report: &Report) -> Option<String> {
    let [failed, all] = failed_turns(report).filter(|&[failed, _]| failed > 0)?;
    let share = units::percent(units::share(failed, all));
    Some(format!(
        "{} of {} to models failed ({share})",
        units::count(failed),
        units::counted(all, "request")
    ))
}

/// For the head, if there are prices.
pub fn cost(report: &Report) -> Option<String> {
    let priced = report.models.iter().flatten().filter_map(|model| model.cost_usd?);
    Some(match (report.cost_usd?, missing_cost(report)) {
        (Some(cost), _) => dollars(cost.billionths()),
        (None, missing) if priced.clone().next().is_none() => format!("unknown: {}", missing?),
        (None, missing) => {
            format!("at least {}: {}", dollars(priced.sum::<Usd>().billionths()), missing?)
        }
    })
}

/// Why the cost is unknown in spite of prices.
pub fn missing_cost(report: &Report) -> Option<String> {
    let unpriced = &report.unpriced_models;
    let names =
        unpriced.iter().take(MAX_NAMED).map(|name| name.as_deref().unwrap_or(UNKNOWN).to_owned());
    let names: Vec<_> = names.chain(more(unpriced.len(), MAX_NAMED, "model")).collect();
    report.cost_usd?.is_none().then(|| match names.is_empty() {
        true => "the input records no model turns to price".to_owned(),
        false => format!("there is no price for {}", names.join(", ")),
    })
}
