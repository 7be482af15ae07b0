//! A report's section about the models' turns.

use agenttrace::{Report, Usd};

use super::{Cell, Kind, Row, Section, Top, column, more};
use crate::units::{dollars, duration, short_count};

const UNKNOWN: &str = "(unknown)";
const MAX_NAMED: usize = 5;

pub fn models(report: &Report, top: Top) -> Option<Section> {
    let columns = [
        column("model", Kind::Name, 0),
        column("turns", Kind::Number, 0),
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
