//! One self-contained page. maud escapes every value, and the policy forbids any request.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts::{self, Durations};
use super::{MAX_DEPTH, lines_of, printable};
use crate::app::view::{
    self, Body, Cell, Column, Kind, Page, Role, Row, Section, Table, Told, Tone,
};
use crate::table::Unit;

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn draw(page: &Page) -> String {
    let numbered = Vec::from_iter(page.all_sections().enumerate());
    let (opening, others) = numbered.split_at(page.opening.len());
    let links = |sections: &[(usize, &Section)]| {
        html! {
            @for (number, section) in sections {
                a href={ "#section-" (number) } { (printable(section.title.split(" (").next().unwrap_or_default())) }
            }
        }
    };
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (printable(&page.title)) }
                // Without an icon, a browser asks the server for one.
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    h1 { (printable(&page.title)) }
                    @if !page.filters.is_empty() { p.filter { b { "Filter " } code { (printable(&page.filters.join(" "))) } } }
                    @for sentence in &page.summary { p.verdict { (printable(sentence)) } }
                    nav aria-label="Sections" {
                        (links(opening))
                        @if !page.findings.is_empty() { a href="#findings" { "Findings" } }
                        (links(others))
                    }
                }
                main {
                    @for &(number, section) in opening { (draw_section(number, section)) }
                    @if !page.findings.is_empty() {
                        section #findings {
                            h2 { "Findings" }
                            ol { @for finding in &page.findings { li { (draw_finding(finding)) } } }
                        }
                    }
                    dl { @for (label, text) in &page.lead { div { dt { (label) } dd { (printable(text)) } } } }
                    @for &(number, section) in others { (draw_section(number, section)) }
                }
                footer.note { (view::page_limits()) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    markup.into_string() + "\n"
}

fn draw_finding(Told { text, command, evidence }: &Told) -> Markup {
    html! {
        details {
            summary { (printable(text)) }
            @if let Some(evidence) = evidence {
                p.note { (printable(&evidence.title)) }
                (draw_body(evidence))
            }
            @if let Some(command) = command {
                p.note { "To list them all:" }
                code { (printable(command)) }
            }
        }
    }
}

fn draw_section(number: usize, section: &Section) -> Markup {
    html! {
        section id={ "section-" (number) } {
            h2 { (printable(&section.title)) }
            (draw_body(section))
            @if let Some(terms) = view::terms(section.table().into_iter()) { p.note { (terms) } }
            @for inside in &section.inside { details.inside { summary { (printable(&inside.title)) } (draw_body(inside)) } }
        }
    }
}

fn draw_body(section: &Section) -> Markup {
    html! {
        @match &section.body {
            Body::Table(table) if table.is_sequence => (draw_sequence(table)),
            Body::Table(table) => (draw_table(table)),
            Body::Chart(chart) => (charts::over_time(chart, &section.title)),
        }
        @for note in &section.notes { p.note { (printable(note)) } }
    }
}

fn draw_table(table: &Table) -> Markup {
    let durations = Durations::of(table);
    html! {
        table {
            thead { tr {
                @for column in &table.columns {
                    th class=(kind_class(column.kind)) scope="col" data-sum=[column.sum.map(unit_name)] {
                        @if column.kind == Kind::Distribution { (durations.axis()) } @else { button type="button" { (printable(&column.header)) } }
                    }
                }
            } }
            tbody {
                @for row in &table.rows {
                    tr.nested[row.role.is_nested()].tail[matches!(row.role, Role::Tail | Role::NestedTail)] {
                        @for (cell, column) in row.cells.iter().zip(&table.columns) {
                            (draw_cell(cell, column, None, match column.kind {
                                Kind::Distribution => durations.draw(&cell.distribution),
                                kind => content(cell, kind),
                            }))
                        }
                    }
                }
            }
        }
    }
}

/// What a step says stands in the cell of its name.
fn draw_sequence(table: &Table) -> Markup {
    let is_said = |column: &Column| matches!(column.kind, Kind::Below | Kind::Block);
    let said = |row: &Row| {
        html! {
            @for (cell, column) in row.cells.iter().zip(&table.columns).filter(|(cell, column)| is_said(column) && !cell.text.is_empty()) {
                @if column.kind == Kind::Block { pre tabindex="0" data-label=(column.header) { (lines(&cell.text)) } }
                @else { p class=[tone_class(cell.tone)] { (lines(&cell.text)) } }
            }
        }
    };
    html! {
        table.sequence {
            thead { tr {
                @for column in table.columns.iter().filter(|column| !is_said(column)) {
                    th class=(kind_class(column.kind)) scope="col" { (printable(&column.header)) }
                }
            } }
            tbody {
                @for row in &table.rows {
                    tr.heading[row.role == Role::Heading] {
                        @for (cell, column) in row.cells.iter().zip(&table.columns).filter(|(_, column)| !is_said(column)) {
                            @if column.kind == Kind::Step {
                                (draw_cell(cell, column, Some(row.depth), html! { span { (printable(&cell.text)) } (said(row)) }))
                            } @else {
                                (draw_cell(cell, column, None, content(cell, column.kind)))
                            }
                        }
                    }
                }
            }
        }
    }
}

fn draw_cell(cell: &Cell, column: &Column, depth: Option<u32>, content: Markup) -> Markup {
    let class = Vec::from_iter([kind_class(column.kind)].into_iter().chain(tone_class(cell.tone)))
        .join(" ");
    let title = cell.detail.as_deref().filter(|_| column.kind != Kind::Message).map(lines);
    let style = depth.map(|depth| format!("--depth:{}", depth.min(MAX_DEPTH)));
    // A narrow screen has no columns, so each cell names its own.
    html! { td class=(class) data-label=(printable(&column.header)) data-value=[cell.value] title=[title] style=[style] { (content) } }
}

fn content(cell: &Cell, kind: Kind) -> Markup {
    html! {
        @match (kind, &cell.detail, cell.value, cell.extent) {
            (Kind::Share, _, Some(share), _) => { span { (cell.text) } span.track { i style={ "width:" (charts::percent(share)) } {} } }
            (Kind::Bar, .., Some([from, to])) => span.track { i style={ "margin-left:" (charts::percent(from)) ";width:" (charts::percent(to - from)) } {} },
            (Kind::Message, Some(example), ..) => details { summary { (lines(&cell.text)) } pre { (lines(example)) } },
            (Kind::Message | Kind::Below | Kind::Block, ..) => (lines(&cell.text)),
            _ => (printable(&cell.text)),
        }
    }
}

fn lines(text: &str) -> String {
    Vec::from_iter(lines_of(text)).join("\n")
}

/// The page's script spells the sum of folded rows by this.
fn unit_name(unit: Unit) -> &'static str {
    match unit {
        Unit::Duration => "duration",
        Unit::Dollars => "dollars",
        Unit::Bytes => "bytes",
        Unit::Rate => "share",
        _ => "count",
    }
}

fn tone_class(tone: Tone) -> Option<&'static str> {
    match tone {
        Tone::Plain => None,
        Tone::Faint => Some("faint"),
        Tone::Notable => Some("notable"),
        Tone::Bad => Some("bad"),
        Tone::Good => Some("good"),
    }
}

fn kind_class(kind: Kind) -> &'static str {
    match kind {
        Kind::Label => "label",
        Kind::Name => "name",
        Kind::Message | Kind::Below | Kind::Block => "message",
        Kind::Step => "step",
        Kind::Bar => "bar",
        Kind::Path => "path",
        Kind::Number => "number",
        Kind::Share => "share",
        Kind::Distribution => "distribution",
    }
}
