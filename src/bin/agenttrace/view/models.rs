//! A report's section about the models' turns.

use agenttrace::Report;

use super::{Cell, Kind, Row, Section, Top, column, more};
use crate::units::{duration, short_count};

pub fn models(report: &Report, top: Top) -> Option<Section> {
    let columns = [
        column("model", Kind::Name, 0),
        column("turns", Kind::Number, 0),
        column("time", Kind::Number, 1),
        column("input", Kind::Number, 0),
        column("cache read", Kind::Number, 2),
        column("cache write", Kind::Number, 3),
        column("output", Kind::Number, 0),
    ];
    let models = report.models.as_deref()?;
    let rows = models.iter().take(top.calls).map(|model| {
        Row::new([
            Cell::text(model.model.as_deref().unwrap_or("(unknown)")),
            Cell::nonzero(model.turns, short_count),
            Cell::known(model.duration_ms, duration),
            Cell::number(model.input_tokens, short_count),
            Cell::nonzero(model.cache_read_tokens, short_count),
            Cell::nonzero(model.cache_write_tokens, short_count),
            Cell::number(model.output_tokens, short_count),
        ])
    });
    let notes = more(models.len(), top.calls, "model").map(|more| format!("…{more}."));
    Section::table("Models", &columns, rows.collect(), notes.into_iter().collect())
}
