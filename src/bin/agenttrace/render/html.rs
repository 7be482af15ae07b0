//! One self-contained page. maud escapes every value, and the policy forbids any request.

use agenttrace::{Bucket, Zone};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{printable, time_range};
use crate::units::{self, share};
use crate::view::{Body, Cell, Kind, Page, Role, Table, Tone};

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn draw(page: &Page) -> String {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) }
                // Without an icon, a browser asks the server for one.
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (page.title) }
                dl {
                    @for (label, text) in &page.lead {
                        div { dt { (label) } dd { (printable(text)) } }
                    }
                }
                @for section in &page.sections {
                    section {
                        h2 { (printable(&section.title)) }
                        @match &section.body {
                            Body::Table(table) => (draw_table(table)),
                            Body::Timeline(buckets, zone) => (draw_timeline(buckets, zone)),
                        }
                        @for note in &section.notes { p.note { (printable(note)) } }
                    }
                }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    markup.into_string() + "\n"
}

fn draw_table(table: &Table) -> Markup {
    // All distributions share one axis, so that they can be compared down the column.
    let distributions =
        || table.rows.iter().flat_map(|row| &row.cells).map(|cell| &cell.distribution);
    let first =
        distributions().filter_map(|counts| counts.iter().position(|&count| count > 0)).min();
    let doublings = first.unwrap_or(0)..distributions().map(Vec::len).max().unwrap_or(0);
    html! {
        div.scroll { table {
            thead { tr {
                @for column in &table.columns {
                    th class=(kind_class(column.kind)) scope="col" {
                        @if column.kind == Kind::Distribution {
                            span { (units::duration(lowest_ms(doublings.start))) }
                            span { (units::duration(lowest_ms(doublings.end))) }
                        } @else {
                            button type="button" { (printable(&column.header)) }
                        }
                    }
                }
            } }
            tbody {
                @for row in &table.rows {
                    tr.nested[row.role == Role::Nested].tail[row.role == Role::Tail] {
                        @for (cell, column) in row.cells.iter().zip(&table.columns) {
                            (draw_cell(cell, column.kind, doublings.clone()))
                        }
                    }
                }
            }
        } }
    }
}

fn draw_cell(cell: &Cell, kind: Kind, doublings: std::ops::Range<usize>) -> Markup {
    let text = printable(&cell.text);
    let detail = cell
        .detail
        .as_ref()
        .map(|detail| detail.lines().map(printable).collect::<Vec<_>>().join("\n"));
    let peak = cell.distribution.iter().copied().max().unwrap_or(0);
    html! {
        td.(kind_class(kind)).faint[cell.tone == Tone::Faint].bad[cell.tone == Tone::Bad].good[cell.tone == Tone::Good]
            data-value=[cell.value] title=[detail.as_ref().filter(|_| kind != Kind::Message)]
        {
            @match (kind, &detail) {
                (Kind::Share, _) => {
                    span { (text) }
                    span.track { i style={ "width:" (percent(cell.value.unwrap_or(0.0))) } {} }
                }
                (Kind::Distribution, _) => div.bars {
                    @for doubling in doublings {
                        @let calls = cell.distribution.get(doubling).copied().unwrap_or(0);
                        @let range = [doubling, doubling + 1].map(|doubling| units::duration(lowest_ms(doubling)));
                        (draw_bar(calls, peak, &format!("{}, {} to {}", units::counted(calls, "call"), range[0], range[1])))
                    }
                },
                (Kind::Message, Some(example)) => details { summary { (text) } pre { (example) } },
                (Kind::Path, _) => div { bdi { (text) } },
                _ => (text),
            }
        }
    }
}

fn draw_timeline(buckets: &[Bucket], zone: &Zone) -> Markup {
    let chart = |name: &str, of: fn(&Bucket) -> u64| {
        let peak = buckets.iter().map(of).max().unwrap_or(0);
        html! {
            p.note { (name) ", peak " (units::count(peak)) }
            div.bars.timeline.(name) {
                @for bucket in buckets {
                    (draw_bar(of(bucket), peak, &format!("{}: {} {name}", units::time(bucket.start_ms, bucket.width_ms, zone), units::count(of(bucket)))))
                }
            }
        }
    };
    let (start, end) = time_range(buckets, zone);
    html! {
        (chart("calls", |bucket| bucket.calls))
        (chart("failures", |bucket| bucket.errors))
        p.note.axis { span { (start) } span { (end) } }
    }
}

fn draw_bar(count: u64, peak: u64, title: &str) -> Markup {
    html! { span title=[(count > 0).then_some(title)] { @if count > 0 { i style={ "height:" (percent(share(count, peak))) } {} } } }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// The shortest duration with this many significant bits.
fn lowest_ms(doubling: usize) -> u64 {
    (1_u128 << doubling >> 1).try_into().unwrap_or(u64::MAX)
}

fn kind_class(kind: Kind) -> &'static str {
    match kind {
        Kind::Label => "label",
        Kind::Name => "name",
        Kind::Message | Kind::Below => "message",
        Kind::Path => "path",
        Kind::Number => "number",
        Kind::Share => "share",
        Kind::Distribution => "distribution",
    }
}
