//! Text that fits a terminal.

mod table;
mod words;

use words::{Style, cut_end, wrap};

use super::{INDENT, Screen, footer, printable, sparklines};
use crate::app::view::{Body, Page, Section, Told};

const LABEL_WIDTH: usize = 8;
/// The most that a command, or a line of the head, takes on the first screen.
const BRIEF_LINES: usize = 3;

pub fn draw(page: &Page, screen: Screen) -> String {
    let is_brief = page.footer.is_some();
    let most_lines = if is_brief { BRIEF_LINES } else { usize::MAX };
    let of_lead = |label: &str, text: &str| labelled(label, LABEL_WIDTH, text, most_lines, screen);
    let mut opening = Vec::new();
    if !page.filters.is_empty() {
        opening.extend(of_lead("Filter", &page.filters.join(" ")));
    }
    opening.extend(page.summary.iter().flat_map(|sentence| wrap(sentence, screen.columns)));
    let findings = (1..)
        .zip(&page.findings)
        .flat_map(|(number, told)| finding(number, told, is_brief, screen));
    let lead = page.lead.iter().flat_map(|(label, text)| of_lead(label, text));
    let footer = footer(page).map(|footer| styled(&footer, Style::Faint, screen));

    let mut blocks = Vec::from_iter(page.opening.iter().map(|it| section(it, is_brief, screen)));
    blocks.extend([findings.collect(), lead.collect()]);
    // A filter alone is no paragraph of its own.
    match blocks.iter_mut().find(|block| !block.is_empty()).filter(|_| page.summary.is_empty()) {
        Some(first) => drop(first.splice(..0, opening)),
        None => blocks.insert(0, opening),
    }
    blocks.extend(page.sections.iter().map(|it| section(it, is_brief, screen)).chain(footer));
    Vec::from_iter(blocks.iter().filter(|it| !it.is_empty()).map(|it| it.join("\n"))).join("\n\n")
        + "\n"
}

fn finding(number: usize, told: &Told, is_brief: bool, screen: Screen) -> Vec<String> {
    let mut lines = labelled(&format!("{number}."), INDENT.len(), &told.text, usize::MAX, screen);
    if let Some(evidence) = &told.evidence {
        let within = Screen { columns: screen.columns.saturating_sub(INDENT.len()), ..screen };
        lines.extend(section(evidence, true, within).iter().map(|line| [INDENT, line].concat()));
    }
    let command =
        told.command.iter().flat_map(|it| super::command::lines(&printable(it), screen.columns));
    match Vec::from_iter(command) {
        command if is_brief && command.len() > BRIEF_LINES => {
            let instead =
                cut_end(&format!("{INDENT}--all shows its long command."), screen.columns);
            lines.push(Style::Faint.on(&instead, screen));
        }
        command => lines.extend(command.iter().map(|line| Style::Accent.on(line, screen))),
    }
    lines
}

fn section(section: &Section, is_brief: bool, screen: Screen) -> Vec<String> {
    let mut lines = styled(&section.title, Style::Bold, screen);
    match &section.body {
        Body::Table(table) => {
            let (drawn, dropped) = table::draw(table, screen);
            lines.extend(drawn);
            if !is_brief && !dropped.is_empty() {
                lines.extend(styled(
                    &format!("A wider screen also shows: {}.", dropped.join(", ")),
                    Style::Faint,
                    screen,
                ));
            }
        }
        Body::Chart(chart) => {
            let (series, axis) = sparklines(chart);
            let series = series
                .into_iter()
                .map(|(line, is_bad)| (line, if is_bad { Style::Bad } else { Style::Accent }));
            let drawn = series.chain([(axis, Style::Faint)]);
            lines.extend(
                drawn.map(|(line, style)| style.on(&cut_end(&line, screen.columns), screen)),
            );
        }
    }
    lines.extend(section.notes.iter().flat_map(|note| styled(note, Style::Faint, screen)));
    lines
}

/// Sets a text beside its label, which takes `width` columns.
fn labelled(
    label: &str,
    width: usize,
    text: &str,
    most_lines: usize,
    screen: Screen,
) -> Vec<String> {
    let room = screen.columns.saturating_sub(width);
    let mut wrapped = wrap(text, room);
    if wrapped.len() > most_lines {
        let rest = wrapped.split_off(most_lines - 1).join(" ");
        wrapped.push(cut_end(&rest, room));
    }
    let labels = [label].into_iter().chain(std::iter::repeat(""));
    labels
        .zip(wrapped)
        .map(|(label, line)| Style::Bold.on(&format!("{label:width$}"), screen) + &line)
        .collect()
}

fn styled(text: &str, style: Style, screen: Screen) -> Vec<String> {
    wrap(text, screen.columns).iter().map(|line| style.on(line, screen)).collect()
}
