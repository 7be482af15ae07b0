//! The layout of a list of single calls.

use super::{Cell, Kind, Page, Row, Section, Tone, column};
use crate::table::units::{bytes, count, counted, short_count};
use crate::{Listing, Order, Status, Zone};

/// About two lines of a terminal.
const ERROR_BYTES: usize = 150;

pub fn listing(listing: &Listing, order: Order, zone: &Zone) -> Page {
    let columns = [
        column("started", Kind::Label, 0),
        column("time", Kind::Number, 0),
        column("size", Kind::Number, 2),
        column("carried", Kind::Number, 1),
        column("tool", Kind::Name, 0),
        column("session", Kind::Path, 3),
        column("at", Kind::Path, 4),
        column("argument", Kind::Below, 0),
        column("error", Kind::Below, 0),
    ];
    let rows = listing.calls.iter().map(|call| {
        let event = call.event();
        let error = (event.status == Status::Error).then(|| {
            format!("failed: {}", call.error_within(ERROR_BYTES).unwrap_or("(no message)".into()))
        });
        Row::new([
            Cell::start(event.started_at_ms, event.unknown, zone),
            Cell::duration(event.duration_ms, (!event.unknown.duration_ms).into()),
            Cell::known(event.context_bytes, bytes),
            Cell::known(event.carried_tokens, short_count),
            Cell::tool(event.tool, event.subtool),
            Cell::text(event.scope.session.unwrap_or_default()).toned(Tone::Faint),
            Cell::position(Some(&call.position)),
            Cell::text(call.argument.clone().unwrap_or_default()),
            Cell::text(error.unwrap_or_default()).toned(Tone::Bad),
        ])
    });
    let is_dated = listing.calls.iter().any(|call| !call.event().unknown.started_at_ms);
    let title = match order {
        Order::Duration => "Slowest first",
        Order::Size => "Largest first",
        Order::Carried => "Most carried tokens first",
        Order::InputTokens => "Most input tokens first",
        Order::OutputTokens => "Most output tokens first",
        Order::Work => "Most work first",
        Order::Time if is_dated => "Latest first",
        _ => "In the order of the trace",
    };
    let title = if is_dated { format!("{title} ({zone})") } else { title.to_owned() };
    let listed =
        format!("{} of {}", count(listing.calls.len() as u64), counted(listing.matched, "call"));
    Page {
        title: "agenttrace calls",
        lead: vec![("Listed", listed)],
        sections: Section::table(title, &columns, rows.collect(), Vec::new()).into_iter().collect(),
        filters: listing.filters.clone(),
        ..Page::default()
    }
}
