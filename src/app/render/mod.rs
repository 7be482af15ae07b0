//! Draws a page in each form. Whatever came from a trace stays text in all of them.

mod charts;
mod command;
mod html;
mod markdown;
mod text;

use std::io::{self, Write};

use serde::Serialize;

use crate::app::form::Form;
use crate::app::view::{self, Chart, Page, Section};
use crate::table::units::{self, printable};

#[derive(Clone, Copy)]
pub struct Screen {
    pub columns: usize,
    pub is_terminal: bool,
    pub has_colour: bool,
}

impl Screen {
    /// The most points that a chart has room for.
    pub fn points(self, form: Form) -> usize {
        match form {
            Form::Text => self.columns.saturating_sub(SPARKLINE_MARGIN),
            Form::Markdown => 72,
            _ => PAGE_POINTS,
        }
    }
}

const INDENT: &str = "   ";
/// A deeper step stands no further in, so that its name keeps some room.
const MAX_DEPTH: u32 = 12;
const PAGE_POINTS: usize = 200;
const SCREEN_LINES: usize = 40;
/// The width of a sparkline's label and peak.
const SPARKLINE_MARGIN: usize = 22;

pub fn page(page: &Page, form: Form, screen: Screen, output: &mut dyn Write) -> io::Result<()> {
    let drawn = match form {
        Form::Markdown => markdown::draw(page),
        Form::Html => html::draw(page),
        _ => text::draw(page, screen),
    };
    output.write_all(drawn.as_bytes())
}

/// Whether its text takes at most a screen.
pub fn fits(page: &Page, screen: Screen) -> bool {
    text::draw(page, screen).lines().count() <= SCREEN_LINES
}

/// What ends a page of text.
fn footer(page: &Page) -> Option<String> {
    let tables = page.all_sections().filter_map(Section::table);
    page.footer.clone().or_else(|| view::terms(tables))
}

pub fn json(value: &impl Serialize, output: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *output, value)?;
    output.write_all(b"\n")
}

/// Returns a line for each series that has any bars, with whether it is bad, and then the axis.
fn sparklines(chart: &Chart) -> (Vec<(String, bool)>, String) {
    const LEVELS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let lines = chart.series.iter().filter_map(|series| {
        let (peak, _) = series.bars[series.peak()?];
        let level = |&(value, _): &_| LEVELS[(units::share(value, peak) * 8.0).ceil() as usize];
        let bars: String = series.bars.iter().map(level).collect();
        Some((format!("{:7}{bars} peak {}", series.label, series.top), series.is_bad))
    });
    let (start, end) = (chart.points.first().map_or("", |point| &point.tick), &chart.end);
    let axis = match chart.points.len().checked_sub(start.len() + end.len()) {
        Some(gap @ 3..) => format!("{:7}{start}{:gap$}{end}", "", ""),
        _ => format!("{:7}{start} to {end}", ""),
    };
    (lines.collect(), axis)
}

/// Returns the lines of a text, in which nothing can act on a terminal or a page.
fn lines_of(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| printable(&line.replace('\t', "    ")).into_owned())
}

/// Draws when a step ran, in `width` characters. The shortest step still has a mark.
fn extent([from, to]: [f64; 2], width: usize) -> String {
    let start = ((from * width as f64) as usize).min(width - 1);
    let drawn = bar((to - from).min(1.0 - start as f64 / width as f64), width);
    "·".repeat(start) + if drawn.is_empty() { "▏" } else { &drawn }
}

/// A bar of up to `width` characters, in eighths.
fn bar(share: f64, width: usize) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share.clamp(0.0, 1.0) * (8 * width) as f64).round() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
