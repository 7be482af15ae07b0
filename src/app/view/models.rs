//! A report's section about the models' turns.

use super::{Cell, Kind, Row, Section, Tone, Top, column, more};
use crate::table::units::{self, dollars, duration, short_count};
use crate::{CacheLoss, Format, Report, Usd};

const UNKNOWN: &str = "(unknown)";
const MAX_NAMED: usize = 5;

pub fn models(report: &Report, top: Top) -> Option<Section> {
    let columns = [
        column("model", Kind::Name, 0),
        column("turns", Kind::Number, 0),
        column("failed turns", Kind::Number, 0),
        column("time", Kind::Number, 1),
        column("retries", Kind::Number, 1),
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
            Cell::known(model.duration_ms.map(|ms| ms - model.retry_ms), duration),
            Cell::nonzero(model.retry_ms, duration),
            Cell::number(model.input_tokens, short_count),
            Cell::nonzero(model.cache_read_tokens, short_count),
            Cell::nonzero(model.cache_write_tokens, short_count),
            Cell::number(model.output_tokens, short_count),
            Cell::cost(model.cost()),
        ])
    });
    let notes = more(models.len(), top.calls, "model").map(|more| format!("…{more}."));
    Section::table("Models", &columns, rows.collect(), notes.into_iter().collect())
}

pub fn cache_breaks(report: &Report, top: Top) -> Option<Section> {
    let columns = [
        column("reason", Kind::Name, 0),
        column("breaks", Kind::Number, 0),
        column("lost tokens", Kind::Number, 0),
        column("cost", Kind::Number, 0),
    ];
    let reasons = &report.cache_breaks.as_ref()?.by_reason;
    let rows = reasons.iter().take(top.causes).map(|loss| {
        Row::new([
            Cell::text(loss.reason.clone().unwrap_or_default()),
            Cell::number(loss.count, short_count),
            Cell::number(loss.lost_tokens, short_count),
            Cell::cost(Some(loss.cost)),
        ])
    });
    let notes = more(reasons.len(), top.causes, "reason").map(|more| format!("…{more}."));
    Section::table("Cache breaks", &columns, rows.collect(), Vec::from_iter(notes))
}

/// Says for the head how many requests failed, if any did.
pub fn describe_failed_turns(report: &Report) -> Option<String> {
    let [failed, all] = report.failed_turns().filter(|&[failed, _]| failed > 0)?;
    let share = units::percent(units::share(failed, all));
    Some(format!(
        "{} of {} to models failed ({share})",
        units::count(failed),
        units::counted(all, "request")
    ))
}

/// Says for the head what the turns cost.
pub fn cost(report: &Report) -> Option<String> {
    let cost = report.cost()?;
    let mut amount = dollars(cost.at_least.billionths());
    amount.extend(report.list_prices_of.as_ref().map(|date| format!(" at list prices of {date}")));
    let mut text = match missing_cost(report) {
        None => amount,
        Some(missing) if cost.at_least == Usd::default() => format!("unknown: {missing}"),
        Some(missing) => format!("at least {amount}: {missing}"),
    };
    if let Some(CacheLoss { count: count @ 1.., cost, .. }) =
        report.cache_breaks.as_ref().map(|it| &it.total)
    {
        text += &format!("; {}", units::counted(*count, "cache break"));
        text.extend(units::cost(*cost).map(|amount| format!(" cost {amount}")));
    }
    Some(text)
}

/// Says what the cost leaves out, if anything.
pub fn missing_cost(report: &Report) -> Option<String> {
    if report.cost()?.exact().is_some() {
        return None;
    }
    let Some(models) = &report.models else {
        return Some("the input records no model turns to price".to_owned());
    };
    let (unpriced, mut reasons) = (&report.unpriced_models, Vec::new());
    if !unpriced.is_empty() {
        let names = unpriced
            .iter()
            .take(MAX_NAMED)
            .map(|name| name.as_deref().unwrap_or(UNKNOWN).to_owned());
        let names: Vec<_> = names.chain(more(unpriced.len(), MAX_NAMED, "model")).collect();
        reasons.push(format!("there is no price for {}", names.join(", ")));
    }
    if models.iter().any(|model| model.cost_usd == Some(None) && !unpriced.contains(&model.model)) {
        reasons.push("the tier or the price of some tokens cannot be told".to_owned());
    }
    if report.runs_without_usage > 0 {
        reasons.push(format!(
            "no usage is recorded for {}",
            units::counted(report.runs_without_usage, "run")
        ));
    }
    if report.coverage.formats.contains(&Format::Events) {
        reasons.push("events record no turns".to_owned());
    }
    Some(reasons.join("; "))
}
