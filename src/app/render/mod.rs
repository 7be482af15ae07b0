//! Draws a page in each form. Whatever came from a trace stays text in all of them.

mod charts;
mod command;
mod html;
mod markdown;
mod text;

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use crate::app::form::Form;
use crate::app::view::{self, Body, Page};
use crate::query::report::Bucket;
use crate::table::{Zone, units};

#[derive(Clone, Copy)]
pub struct Screen {
    pub columns: usize,
    pub is_terminal: bool,
    pub has_colour: bool,
}

impl Screen {
    pub fn timeline_buckets(self, form: Form) -> usize {
        match form {
            Form::Text => self.columns.saturating_sub(SPARKLINE_MARGIN),
            Form::Markdown => 72,
            _ => usize::MAX,
        }
    }
}

const INDENT: &str = "   ";
const SCREEN_LINES: usize = 40;
/// The width of a sparkline's label and peak.
const SPARKLINE_MARGIN: usize = 20;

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
    let tables = page.sections.iter().filter_map(|section| {
        if let Body::Table(table) = &section.body { Some(table) } else { None }
    });
    page.footer.clone().or_else(|| view::terms(tables))
}

pub fn json(value: &impl Serialize, output: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *output, value)?;
    output.write_all(b"\n")
}

/// Spells out the characters that could move a terminal's cursor or reorder a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(units::is_unprintable) {
        return text.into();
    }
    let spell =
        |c: char| if units::is_unprintable(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

/// A line each for calls, any failures, and the times at both ends. Each has a scale of its own.
fn sparklines(buckets: &[Bucket], zone: &Zone) -> [Option<String>; 3] {
    const LEVELS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let line = |label: &str, of: fn(&Bucket) -> u64| {
        let peak = buckets.iter().map(of).max().unwrap_or(0);
        let level = |bucket| LEVELS[(units::share(of(bucket), peak) * 8.0).ceil() as usize];
        (peak > 0).then(|| {
            format!(
                "{label:7}{} peak {}",
                buckets.iter().map(level).collect::<String>(),
                units::short_count(peak)
            )
        })
    };
    let (start, end) = time_range(buckets, zone);
    let axis = match buckets.len().checked_sub(start.len() + end.len()) {
        Some(gap @ 3..) => format!("{:7}{start}{:gap$}{end}", "", ""),
        _ => format!("{start} to {end}"),
    };
    [line("calls", |bucket| bucket.calls), line("failed", |bucket| bucket.errors), Some(axis)]
}

fn time_range(buckets: &[Bucket], zone: &Zone) -> (String, String) {
    let start = buckets.first().map(|first| units::time(first.start_ms, first.width_ms, zone));
    let end = buckets
        .last()
        .map(|last| units::time(last.start_ms.saturating_add(last.width_ms), last.width_ms, zone));
    (start.unwrap_or_default(), end.unwrap_or_default())
}

/// A bar of up to `width` characters, in eighths.
fn bar(share: f64, width: usize) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share.clamp(0.0, 1.0) * (8 * width) as f64).round() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
