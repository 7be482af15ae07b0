//! One self-contained page. maud escapes every value, and the policy forbids any request.

use crate::query::report::Finding;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts::{self, Durations};
use super::printable;
use crate::app::view::{self, Body, Cell, Column, Kind, Page, Role, Section, Table, Tone};
use crate::table::units;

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
                header {
                    h1 { (page.title) }
                    @if !page.filters.is_empty() { p.filter { b { "Filter " } code { (printable(&page.filters.join(" "))) } } }
                    nav aria-label="Sections" {
                        @if !page.findings.is_empty() { a href="#findings" { "Findings" } }
                        @for (number, section) in page.sections.iter().enumerate() {
                            a href={ "#section-" (number) } { (printable(section.title.split(" (").next().unwrap_or_default())) }
                        }
                    }
                }
                main {
                    @if !page.findings.is_empty() {
                        section #findings {
                            h2 { "Findings" }
                            ol { @for (finding, evidence) in page.findings.iter().zip(&page.evidence) { li { (draw_finding(finding, evidence.as_ref())) } } }
                        }
                    }
                    dl { @for (label, text) in &page.lead { div { dt { (label) } dd { (printable(text)) } } } }
                    @for (number, section) in page.sections.iter().enumerate() { (draw_section(number, section)) }
                }
                footer.note {
                    "A list that is cut short says so below it. A table of tools, causes or groups holds the first "
                    (units::count(view::PAGE_ROWS as u64)) ", unless the report was made with " code { "--top" } "."
                }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    markup.into_string() + "\n"
}

fn draw_finding(finding: &Finding, evidence: Option<&Section>) -> Markup {
    html! {
        details {
            summary { (printable(&finding.text)) }
            @if let Some(Section { title, body: Body::Table(table), .. }) = evidence {
                p.note { (title) }
                (draw_table(table))
            }
            p.note { "To list them all:" }
            code { (printable(&finding.command)) }
        }
    }
}

fn draw_section(number: usize, section: &Section) -> Markup {
    html! {
        section id={ "section-" (number) } {
            h2 { (printable(&section.title)) }
            @match &section.body {
                Body::Table(table) => (draw_table(table)),
                Body::Timeline(buckets, zone) => (charts::timeline(buckets, zone)),
            }
            @for note in &section.notes { p.note { (printable(note)) } }
            @if let Body::Table(table) = &section.body {
                @if let Some(terms) = view::terms([table].into_iter()) { p.note { (terms) } }
            }
        }
    }
}

fn draw_table(table: &Table) -> Markup {
    let durations = Durations::of(table);
    html! {
        table {
            thead { tr {
                @for column in &table.columns {
                    th class=(kind_class(column.kind)) scope="col" {
                        @if column.kind == Kind::Distribution { (durations.axis()) } @else { button type="button" { (printable(&column.header)) } }
                    }
                }
            } }
            tbody {
                @for row in &table.rows {
                    tr.nested[row.role.is_nested()].tail[matches!(row.role, Role::Tail | Role::NestedTail)] {
                        @for (cell, column) in row.cells.iter().zip(&table.columns) { (draw_cell(cell, column, &durations)) }
                    }
                }
            }
        }
    }
}

fn draw_cell(
    cell: &Cell,
    &Column { kind, ref header, .. }: &Column,
    durations: &Durations,
) -> Markup {
    let text = printable(&cell.text);
    let detail = cell
        .detail
        .as_ref()
        .map(|detail| detail.lines().map(printable).collect::<Vec<_>>().join("\n"));
    html! {
        // A narrow screen has no columns, so each cell names its own.
        td.(kind_class(kind)).faint[cell.tone == Tone::Faint].bad[cell.tone == Tone::Bad].good[cell.tone == Tone::Good]
            data-label=(printable(header)) data-value=[cell.value] title=[detail.as_ref().filter(|_| kind != Kind::Message)]
        {
            @match (kind, &detail, cell.value) {
                (Kind::Share, _, Some(share)) => { span { (text) } span.track { i style={ "width:" (charts::percent(share)) } {} } }
                (Kind::Distribution, ..) => (durations.draw(&cell.distribution)),
                (Kind::Message, Some(example), _) => details { summary { (text) } pre { (example) } },
                _ => (text),
            }
        }
    }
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
