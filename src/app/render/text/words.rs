//! Colours, cuts and wraps text by the columns that it takes.

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::app::render::Screen;
use crate::app::view::Tone;
use crate::table::units::printable;

/// Each has the number of its escape sequence.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain = 0,
    Bold = 1,
    Faint = 2,
    Bad = 31,
    Good = 32,
    Notable = 33,
    Accent = 36,
}

impl Style {
    pub fn of(tone: Tone, plain: Self) -> Self {
        match tone {
            Tone::Plain => plain,
            Tone::Faint => Self::Faint,
            Tone::Notable => Self::Notable,
            Tone::Bad => Self::Bad,
            Tone::Good => Self::Good,
        }
    }

    pub fn on(self, text: &str, screen: Screen) -> String {
        match screen.has_colour && self != Self::Plain {
            true => format!("\x1b[{}m{text}\x1b[0m", self as u8),
            false => text.to_owned(),
        }
    }
}

pub fn cut_end(text: &str, width: usize) -> String {
    if text.width() <= width {
        text.to_owned()
    } else {
        format!("{}…", text.unicode_truncate(width.saturating_sub(1)).0)
    }
}

pub fn cut_start(text: &str, width: usize) -> String {
    if text.width() <= width {
        text.to_owned()
    } else {
        format!("…{}", text.unicode_truncate_start(width.saturating_sub(1)).0)
    }
}

pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in printable(text).split(' ') {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= width => line.extend([" ", word]),
            _ => lines.push(cut_end(word, width)),
        }
    }
    lines
}

/// Breaks a line into pieces of at most `width` columns, after a space where there is one, and loses nothing.
pub fn pieces(mut line: &str, width: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    loop {
        // Only the start is measured, since a line may be megabytes long.
        let start = &line[..line.floor_char_boundary(16 * width)];
        let fitting = start.unicode_truncate(width).0.len().max(line.ceil_char_boundary(1));
        if fitting == line.len() {
            pieces.push(line);
            return pieces;
        }
        let end =
            line[..fitting].rfind(' ').filter(|&at| at > fitting / 2).map_or(fitting, |at| at + 1);
        pieces.push(&line[..end]);
        line = &line[end..];
    }
}
