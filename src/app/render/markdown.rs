//! GitHub-flavoured Markdown, for a pull request.

use super::{bar, footer, printable, sparklines};
use crate::app::view::{Body, Cell, Kind, Page, Table, Tone};
use crate::query::report::Finding;

const MAX_CELL_BYTES: usize = 300;

pub fn draw(page: &Page) -> String {
    let mut blocks = vec![format!("## {}", page.title)];
    if !page.filters.is_empty() {
        blocks.push(format!("**Filter:** {}", escape(&page.filters.join(" "))));
    }
    blocks.extend(page.summary.iter().map(|sentence| paragraph(sentence)));
    for (number, Finding { text, command, .. }) in (1..).zip(&page.findings) {
        let command = printable(command);
        // Only a plain command is safe between backticks in every viewer.
        let code = match command.contains(['<', '`', '@']) || command.contains("](") {
            true => format!("<code>{}</code>", escape(&command).replace("&#8203;", "<!---->")),
            false => format!("`{command}`"),
        };
        blocks.push(format!("{number}. {}  \n   {code}", paragraph(text)));
    }
    let lead = page.lead.iter().map(|(label, text)| format!("- **{label}:** {}", escape(text)));
    blocks.push(lead.collect::<Vec<_>>().join("\n"));
    for section in &page.sections {
        blocks.push(format!("### {}", escape(&section.title)));
        blocks.push(match &section.body {
            Body::Table(table) => draw_table(table),
            Body::Timeline(buckets, zone) => {
                format!(
                    "```text\n{}\n```",
                    Vec::from_iter(sparklines(buckets, zone).into_iter().flatten()).join("\n")
                )
            }
        });
        blocks.extend(section.notes.iter().map(|note| escape(note)));
    }
    blocks.extend(footer(page).as_deref().map(escape));
    blocks.join("\n\n") + "\n"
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
            indent(index).to_owned() + &draw_cell(&row.cells[index], column.kind)
        });
        lines.push(line(cells.collect()));
    }
    lines.join("\n")
}

fn draw_cell(cell: &Cell, kind: Kind) -> String {
    let kept = &cell.text[..cell.text.floor_char_boundary(MAX_CELL_BYTES)];
    let text = escape(kept) + if kept.len() < cell.text.len() { "…" } else { "" };
    match (kind, cell.value) {
        (Kind::Share, Some(share)) => format!("{text} {}", bar(share, 8)),
        _ if cell.tone == Tone::Bad => format!("**{text}**"),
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
