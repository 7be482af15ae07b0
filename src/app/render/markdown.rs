//! GitHub-flavoured Markdown, for a pull request.

use super::{MAX_DEPTH, bar, extent, footer, lines_of, printable, sparklines};
use crate::app::view::{Body, Cell, Kind, Page, Role, Row, Section, Table, Told, Tone};

const MAX_CELL_BYTES: usize = 300;

pub fn draw(page: &Page) -> String {
    let mut blocks = vec![format!("## {}", escape(&page.title))];
    if !page.filters.is_empty() {
        blocks.push(format!("**Filter:** {}", escape(&page.filters.join(" "))));
    }
    blocks.extend(page.summary.iter().map(|sentence| paragraph(sentence)));
    blocks.extend(page.opening.iter().map(draw_section));
    blocks.extend(
        (!page.opening.is_empty() && !page.findings.is_empty()).then(|| "### Findings".to_owned()),
    );
    blocks.extend((1..).zip(&page.findings).map(|(number, told)| draw_finding(number, told)));
    let lead = page.lead.iter().map(|(label, text)| format!("- **{label}:** {}", escape(text)));
    blocks.push(lead.collect::<Vec<_>>().join("\n"));
    blocks.extend(page.sections.iter().map(draw_section));
    blocks.extend(footer(page).as_deref().map(escape));
    blocks.join("\n\n") + "\n"
}

fn draw_finding(number: usize, Told { text, command, evidence }: &Told) -> String {
    let mut drawn = format!("{number}. {}", paragraph(text));
    if let Some(command) = command.as_deref().map(printable) {
        // Only a plain command is safe between backticks in every viewer.
        drawn += &match command.contains(['<', '`', '@']) || command.contains("](") {
            true => {
                format!("  \n   <code>{}</code>", escape(&command).replace("&#8203;", "<!---->"))
            }
            false => format!("  \n   `{command}`"),
        };
    }
    if let Some((evidence, table)) = evidence.as_ref().and_then(|it| Some((it, it.table()?))) {
        let table = draw_table(table).replace('\n', "\n   ");
        drawn += &format!("\n\n   {}:\n\n   {table}", escape(&evidence.title));
    }
    drawn
}

fn draw_section(section: &Section) -> String {
    let body = match &section.body {
        Body::Table(table) => draw_table(table),
        Body::Chart(chart) => {
            let (series, axis) = sparklines(chart);
            format!(
                "```text\n{}{axis}\n```",
                String::from_iter(series.into_iter().map(|(line, _)| line + "\n"))
            )
        }
    };
    let notes = section.notes.iter().map(|note| escape(note));
    Vec::from_iter([format!("### {}", escape(&section.title)), body].into_iter().chain(notes))
        .join("\n\n")
}

/// A name may begin as a heading or a list does, so a zero-width space stands before it.
fn paragraph(text: &str) -> String {
    let guard = if text.starts_with(char::is_alphabetic) { "" } else { "&#8203;" };
    [guard, &escape(text)].concat()
}

fn draw_table(table: &Table) -> String {
    let shown =
        || table.columns.iter().enumerate().filter(|(_, column)| column.kind != Kind::Distribution);
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule = |kind| if kind == Kind::Number { "--:" } else { ":--" };
    let mut lines = vec![
        line(shown().map(|(_, column)| escape(&column.header)).collect()),
        line(shown().map(|(_, column)| rule(column.kind).to_owned()).collect()),
    ];
    for row in &table.rows {
        let indent = |index| if index == 0 && row.role.is_nested() { "&emsp;" } else { "" };
        let cells = shown().map(|(index, column)| {
            indent(index).to_owned() + &draw_cell(&row.cells[index], column.kind, row)
        });
        lines.push(line(cells.collect()));
    }
    lines.join("\n")
}

fn draw_cell(cell: &Cell, kind: Kind, row: &Row) -> String {
    let is_whole = matches!(kind, Kind::Block | Kind::Below);
    let kept = if is_whole {
        &cell.text
    } else {
        &cell.text[..cell.text.floor_char_boundary(MAX_CELL_BYTES)]
    };
    let text = match is_whole || kind == Kind::Message {
        true => Vec::from_iter(lines_of(kept).map(|line| escape(&line))).join("<br>"),
        false => escape(kept),
    };
    let text = text + if kept.len() < cell.text.len() { "…" } else { "" };
    let stands_out = cell.tone == Tone::Bad || kind == Kind::Step && row.role == Role::Heading;
    let text =
        if stands_out && !text.trim().is_empty() { format!("**{}**", text.trim()) } else { text };
    match (kind, cell.value) {
        (Kind::Share, Some(share)) => format!("{text} {}", bar(share, 8)),
        (Kind::Bar, _) => cell.extent.map(|it| format!("`{}`", extent(it, 12))).unwrap_or_default(),
        (Kind::Step, _) => "&emsp;".repeat(row.depth.min(MAX_DEPTH) as usize) + &text,
        _ => text,
    }
}

/// Leaves no markup, and nothing that GitHub turns into a link, a mention or an emoji.
fn escape(text: &str) -> String {
    let text = printable(text);
    let mut escaped = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let is_word = |neighbour: Option<char>| neighbour.is_some_and(char::is_alphanumeric);
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // Within a word, underscores mean nothing, and tool names are full of them.
            '_' if is_word(before.trim_end_matches('_').chars().next_back())
                && is_word(after.trim_start_matches('_').chars().next()) =>
            {
                escaped.push('_')
            }
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => {
                escaped.extend(['\\', character])
            }
            // These are looked for after escapes are resolved, so a zero-width space breaks them up.
            '@' | '#' => escaped.extend([character].into_iter().chain("&#8203;".chars())),
            ':' if after.starts_with(|c: char| c == '/' || c.is_ascii_lowercase())
                && (after.starts_with("//") || after.contains(':')) =>
            {
                escaped.push_str(":&#8203;")
            }
            '.' if before.to_ascii_lowercase().ends_with("www") => escaped.push_str("&#8203;."),
            _ => escaped.push(character),
        }
    }
    escaped
}
