//! A table in columns that fit the screen.

use unicode_width::UnicodeWidthStr;

use super::words::{Style, cut_end, cut_start, pieces};
use crate::app::render::{INDENT, MAX_DEPTH, Screen, bar, extent, lines_of};
use crate::app::view::{Cell, Column, Kind, Role, Row, Table};
use crate::table::units::printable;

const GAP: usize = 2;
const SHARE_WIDTH: usize = 8;
const EXTENT_WIDTH: usize = 12;
/// The most lines of a message below its row.
const MESSAGE_LINES: usize = 4;

/// Returns its lines, and the headers of the columns for which there was no room.
pub fn draw(table: &Table, screen: Screen) -> (Vec<String>, Vec<&str>) {
    let of_row = |row: &Row| {
        let cells = row.cells.iter().zip(&table.columns).enumerate();
        Vec::from_iter(cells.map(|(index, (cell, column))| {
            let indent = if index == 0 && row.role.is_nested() { "  " } else { "" };
            indent.to_owned() + &cell_text(cell, column.kind, row)
        }))
    };
    let texts = Vec::from_iter(table.rows.iter().map(of_row));
    let widths = fit(table, &texts, screen.columns);
    let line = |texts: &[String], style: &dyn Fn(usize) -> Style| {
        let cells = widths.iter().map(|&(index, width)| {
            draw_cell(&texts[index], table.columns[index].kind, style(index), width, screen)
        });
        cells.collect::<Vec<_>>().join(&" ".repeat(GAP)).trim_end().to_owned()
    };
    let is_step = |&&(index, _): &&(usize, usize)| table.columns[index].kind == Kind::Step;
    let before_steps = widths.iter().find(is_step).map(|_| {
        widths.iter().take_while(|it| !is_step(it)).map(|(_, width)| width + GAP).sum::<usize>()
    });

    let headers: Vec<_> = table.columns.iter().map(|it| printable(&it.header).into()).collect();
    let mut lines = vec![line(&headers, &|_| Style::Faint)];
    for (position, (row, texts)) in table.rows.iter().zip(&texts).enumerate() {
        let plain = |index: usize| match table.columns[index].kind {
            Kind::Share | Kind::Bar => Style::Accent,
            _ if row.role == Role::Heading => Style::Bold,
            _ => Style::Plain,
        };
        lines.extend(
            (row.role == Role::Heading && row.depth == 0 && position > 0).then(String::new),
        );
        lines.push(line(texts, &|index| Style::of(row.cells[index].tone, plain(index))));
        let indent = before_steps.map_or(INDENT.len(), |before| before + depth_width(row) + 2);
        lines.extend(lines_below(table, row, indent.min(screen.columns / 2), screen));
    }
    let is_dropped = |&(index, column): &(usize, &Column)| {
        is_beside(column.kind) && widths.iter().all(|&(shown, _)| shown != index)
    };
    let mut dropped = Vec::from_iter(
        table.columns.iter().enumerate().filter(is_dropped).map(|(_, it)| &*it.header),
    );
    dropped.dedup();
    (lines, dropped)
}

fn is_beside(kind: Kind) -> bool {
    !matches!(kind, Kind::Distribution | Kind::Below | Kind::Block)
}

fn draw_cell(text: &str, kind: Kind, style: Style, width: usize, screen: Screen) -> String {
    let text = match (kind, text.split_once(": ")) {
        (Kind::Path, _) => cut_start(text, width),
        // The end of a path says the most.
        (Kind::Step | Kind::Name, Some((tool, path)))
            if path.contains('/') && !path.contains(' ') && tool.width() + 8 < width =>
        {
            format!("{tool}: {}", cut_start(path, width - tool.width() - 2))
        }
        _ => cut_end(text, width),
    };
    let (padding, text) = (" ".repeat(width.saturating_sub(text.width())), style.on(&text, screen));
    if kind == Kind::Number { padding + &text } else { text + &padding }
}

fn lines_below(table: &Table, row: &Row, indent: usize, screen: Screen) -> Vec<String> {
    let (width, mut lines) = (screen.columns.saturating_sub(indent).max(4), Vec::new());
    for (cell, column) in row.cells.iter().zip(&table.columns) {
        let (margin, plain, most) = match column.kind {
            Kind::Below => ("", Style::Accent, MESSAGE_LINES),
            Kind::Block => {
                (if column.header == "result" { "> " } else { "| " }, Style::Plain, usize::MAX)
            }
            _ => continue,
        };
        let texts = Vec::from_iter(
            lines_of(&cell.text)
                .filter(|line| column.kind == Kind::Block || !line.trim().is_empty()),
        );
        let mut pieces =
            texts.iter().flat_map(|line| pieces(line, width - margin.len())).map(str::to_owned);
        let mut shown = Vec::from_iter(pieces.by_ref().take(most));
        if let Some(last) = shown.last_mut().filter(|_| pieces.next().is_some()) {
            *last = cut_end(&format!("{}…", last.trim_end()), width);
        }
        let style = Style::of(cell.tone, plain);
        lines.extend(shown.iter().map(|line| {
            " ".repeat(indent) + &style.on([margin, line].concat().trim_end(), screen)
        }));
    }
    lines
}

fn depth_width(row: &Row) -> usize {
    2 * row.depth.min(MAX_DEPTH) as usize
}

fn cell_text(cell: &Cell, kind: Kind, row: &Row) -> String {
    match (kind, cell.value) {
        (Kind::Share, Some(share)) => format!("{:>5} {}", cell.text, bar(share, SHARE_WIDTH)),
        (Kind::Bar, _) => cell.extent.map(|it| extent(it, EXTENT_WIDTH)).unwrap_or_default(),
        (Kind::Step, _) => " ".repeat(depth_width(row)) + &printable(&cell.text),
        (Kind::Below | Kind::Block, _) => String::new(),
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
        Kind::Step => full[index].min(34),
        _ => full[index],
    };
    let is_text = |index: usize| {
        matches!(table.columns[index].kind, Kind::Name | Kind::Message | Kind::Path | Kind::Step)
    };
    let shown = (0..table.columns.len()).filter(|&index| is_beside(table.columns[index].kind));
    let mut widths: Vec<(usize, usize)> = shown.map(|index| (index, useful(index))).collect();
    let total = |widths: &[(usize, usize)]| {
        widths.iter().map(|(_, width)| width + GAP).sum::<usize>().saturating_sub(GAP)
    };

    while total(&widths) > screen_width {
        let dispensability = |&(index, _): &(usize, usize)| table.columns[index].dispensability;
        if let Some(most) = widths.iter().map(dispensability).max().filter(|&most| most > 0) {
            let header = |&(index, _): &(usize, usize)| &table.columns[index].header;
            let last = widths.iter().rfind(|column| dispensability(column) == most).map(header);
            widths.retain(|column| dispensability(column) < most || Some(header(column)) != last);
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
