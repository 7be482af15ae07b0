//! Text that fits a terminal.

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use super::{INDENT, Screen, bar, footer, printable, sparklines};
use crate::app::view::{Body, Cell, Kind, Page, Row, Table, Tone};

const GAP: usize = 2;
const BAR_WIDTH: usize = 8;
const LABEL_WIDTH: usize = 8;
/// The most that one text takes on the first screen.
const BRIEF_LINES: usize = 3;
const BOLD: u8 = 1;
const FAINT: u8 = 2;
const RED: u8 = 31;
const GREEN: u8 = 32;
const CYAN: u8 = 36;

pub fn draw(page: &Page, screen: Screen) -> String {
    let style = |text: &str, code| style(text, code, screen);
    let mut lines = Vec::new();
    let labelled = |label: &str, width: usize, text: &str| {
        let mut wrapped = wrap(text, screen.columns.saturating_sub(width));
        if page.footer.is_some() && wrapped.len() > BRIEF_LINES {
            let rest = wrapped.split_off(BRIEF_LINES - 1).join(" ");
            wrapped.push(cut_end(&rest, screen.columns.saturating_sub(width)));
        }
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        Vec::from_iter(
            labels
                .zip(wrapped)
                .map(|(label, line)| style(&format!("{label:width$}"), BOLD) + &line),
        )
    };
    if !page.filters.is_empty() {
        lines.extend(labelled("Filter", LABEL_WIDTH, &page.filters.join(" ")));
    }
    lines.extend(page.summary.iter().flat_map(|sentence| wrap(sentence, screen.columns)));
    for (number, finding) in (1..).zip(&page.findings) {
        lines.extend(labelled(&format!("{number}."), INDENT.len(), &finding.text));
        let command = super::command::lines(&printable(&finding.command), screen.columns);
        match command.len() <= BRIEF_LINES || page.footer.is_none() {
            true => lines.extend(command.iter().map(|line| style(line, CYAN))),
            false => lines.push(style(
                &cut_end(&format!("{INDENT}--all shows its long command."), screen.columns),
                FAINT,
            )),
        }
    }
    lines.extend((!page.findings.is_empty() || !page.summary.is_empty()).then(String::new));
    lines.extend(page.lead.iter().flat_map(|(label, text)| labelled(label, LABEL_WIDTH, text)));
    for section in &page.sections {
        lines.push(String::new());
        lines.extend(wrap(&section.title, screen.columns).iter().map(|line| style(line, BOLD)));
        match &section.body {
            Body::Table(table) => lines.extend(draw_table(table, screen)),
            Body::Timeline(buckets, zone) => {
                let sparklines = sparklines(buckets, zone).into_iter().zip([CYAN, RED, FAINT]);
                lines.extend(sparklines.filter_map(|(line, code)| {
                    Some(style(&cut_end(&line?, screen.columns), code))
                }));
            }
        }
        let notes = section.notes.iter().flat_map(|note| wrap(note, screen.columns));
        lines.extend(notes.map(|line| style(&line, FAINT)));
    }
    if let Some(footer) = footer(page) {
        lines.push(String::new());
        lines.extend(wrap(&footer, screen.columns).iter().map(|line| style(line, FAINT)));
    }
    lines.join("\n") + "\n"
}

fn draw_table(table: &Table, screen: Screen) -> Vec<String> {
    let texts: Vec<Vec<String>> = table
        .rows
        .iter()
        .map(|row| {
            let indent = |index| if index == 0 && row.role.is_nested() { "  " } else { "" };
            let cells = row.cells.iter().zip(&table.columns).enumerate();
            cells
                .map(|(index, (cell, column))| {
                    indent(index).to_owned() + &cell_text(cell, column.kind)
                })
                .collect()
        })
        .collect();
    let widths = fit(table, &texts, screen.columns);

    let line = |texts: &[String], tone: &dyn Fn(usize) -> Tone| {
        let cells = widths.iter().map(|&(index, width)| {
            draw_cell(&texts[index], table.columns[index].kind, tone(index), width, screen)
        });
        cells.collect::<Vec<_>>().join(&" ".repeat(GAP)).trim_end().to_owned()
    };
    let headers: Vec<_> = table.columns.iter().map(|it| printable(&it.header).into()).collect();
    let mut lines = vec![line(&headers, &|_| Tone::Faint)];
    for (row, texts) in table.rows.iter().zip(&texts) {
        lines.push(line(texts, &|index| row.cells[index].tone));
        lines.extend(lines_below(table, row, screen));
    }
    lines
}

fn draw_cell(text: &str, kind: Kind, tone: Tone, width: usize, screen: Screen) -> String {
    let text = if kind == Kind::Path { cut_start(text, width) } else { cut_end(text, width) };
    let padding = " ".repeat(width.saturating_sub(text.width()));
    let text = match tone {
        Tone::Plain if kind == Kind::Share => style(&text, CYAN, screen),
        Tone::Plain => text,
        Tone::Faint => style(&text, FAINT, screen),
        Tone::Bad => style(&text, RED, screen),
        Tone::Good => style(&text, GREEN, screen),
    };
    if kind == Kind::Number { padding + &text } else { text + &padding }
}

fn lines_below(table: &Table, row: &Row, screen: Screen) -> Vec<String> {
    const MAX_LINES: usize = 4;
    let width = screen.columns.saturating_sub(INDENT.len()).max(2);
    let mut lines = Vec::new();
    for (cell, _) in
        row.cells.iter().zip(&table.columns).filter(|(_, column)| column.kind == Kind::Below)
    {
        let text = printable(&cell.text);
        let mut rest = &*text;
        for left in (0..MAX_LINES).rev() {
            let (line, _) = rest.unicode_truncate(width);
            let shown = if left == 0 { cut_end(rest, width) } else { line.to_owned() };
            let code = if cell.tone == Tone::Bad { RED } else { CYAN };
            lines.extend(
                (!line.is_empty()).then(|| INDENT.to_owned() + &style(&shown, code, screen)),
            );
            rest = &rest[line.len()..];
        }
    }
    lines
}

fn style(text: &str, code: u8, screen: Screen) -> String {
    if screen.has_colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() }
}

fn cell_text(cell: &Cell, kind: Kind) -> String {
    match (kind, cell.value) {
        (Kind::Share, Some(share)) => format!("{:>5} {}", cell.text, bar(share, BAR_WIDTH)),
        _ => printable(&cell.text).into_owned(),
    }
}

/// The columns to show, each with its width. Dispensable columns go until every text has a useful
/// width; what is then spare goes to the texts in turn.
fn fit(table: &Table, texts: &[Vec<String>], screen_width: usize) -> Vec<(usize, usize)> {
    let full = |index: usize| {
        texts
            .iter()
            .map(|row| row[index].width())
            .fold(printable(&table.columns[index].header).width(), usize::max)
    };
    let full: Vec<usize> = (0..table.columns.len()).map(full).collect();
    let useful = |index: usize| match table.columns[index].kind {
        Kind::Name => full[index].min(20),
        Kind::Message => full[index].min(50),
        Kind::Path => full[index].min(22),
        _ => full[index],
    };
    let is_text =
        |index: usize| matches!(table.columns[index].kind, Kind::Name | Kind::Message | Kind::Path);
    let shown = (0..table.columns.len())
        .filter(|&index| !matches!(table.columns[index].kind, Kind::Distribution | Kind::Below));
    let mut widths: Vec<(usize, usize)> = shown.map(|index| (index, useful(index))).collect();
    let total = |widths: &[(usize, usize)]| {
        widths.iter().map(|(_, width)| width + GAP).sum::<usize>() - GAP
    };

    while total(&widths) > screen_width {
        let dispensability = |&(index, _): &(usize, usize)| table.columns[index].dispensability;
        if let Some(most) = widths.iter().map(dispensability).max().filter(|&most| most > 0) {
            widths.retain(|column| dispensability(column) < most);
        } else if let Some((_, width)) = widths
            .iter_mut()
            .filter(|(index, width)| is_text(*index) && *width > 4)
            .max_by_key(|(_, width)| *width)
        {
            *width -= 1;
        } else {
            break;
        }
    }
    for _ in total(&widths)..screen_width {
        // A message grows at twice the rate of a name or a path.
        let weight = |index: usize| if table.columns[index].kind == Kind::Message { 1 } else { 2 };
        let growing = widths.iter_mut().filter(|(index, width)| *width < full[*index]);
        let Some((_, width)) = growing.min_by_key(|(index, width)| width * weight(*index)) else {
            break;
        };
        *width += 1;
    }
    widths
}

fn cut_end(text: &str, width: usize) -> String {
    if text.width() <= width {
        text.to_owned()
    } else {
        format!("{}…", text.unicode_truncate(width.saturating_sub(1)).0)
    }
}

fn cut_start(text: &str, width: usize) -> String {
    if text.width() <= width {
        text.to_owned()
    } else {
        format!("…{}", text.unicode_truncate_start(width.saturating_sub(1)).0)
    }
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in printable(text).split(' ') {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= width => line.extend([" ", word]),
            _ => lines.push(cut_end(word, width)),
        }
    }
    lines
}
