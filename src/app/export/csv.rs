//! CSV that a spreadsheet can safely open. What is unknown is an empty field.

use std::io::{self, Write};

use super::TableWriter;
use crate::app::render::printable;
use crate::table::{Datum, is_plainly_number};

/// A spreadsheet takes a text for a formula if it begins with one of these.
const FORMULA_STARTS: [char; 10] = ['=', '+', '-', '@', '\t', '\r', '＝', '＋', '－', '＠'];

pub struct Csv<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    /// A terminal would obey the control characters in a text.
    is_terminal: bool,
}

impl<'a> Csv<'a> {
    pub fn new<'n>(
        names: impl Iterator<Item = &'n str>,
        is_terminal: bool,
        output: &'a mut dyn Write,
    ) -> io::Result<Self> {
        let mut csv = Self { writer: csv::Writer::from_writer(output), is_terminal };
        for name in names {
            csv.write_text(name)?;
        }
        csv.end_row()?;
        Ok(csv)
    }

    fn write_text(&mut self, text: &str) -> io::Result<()> {
        let text: &str = &if self.is_terminal { printable(text) } else { text.into() };
        let is_formula =
            text.starts_with(FORMULA_STARTS) || text.trim_start().starts_with(FORMULA_STARTS);
        // A negative number begins like a formula, but is harmless, and should stay a number.
        if is_formula && !is_plainly_number(text) {
            self.write_bare(&format!("'{text}"))
        } else {
            self.write_bare(text)
        }
    }

    fn write_bare(&mut self, field: &str) -> io::Result<()> {
        self.writer.write_field(field).map_err(io_error)
    }

    fn end_row(&mut self) -> io::Result<()> {
        self.writer.write_record(None::<&[u8]>).map_err(io_error)
    }
}

impl TableWriter for Csv<'_> {
    fn write_row(&mut self, row: &[Datum<'_>]) -> io::Result<()> {
        for datum in row {
            let spelling = datum.spelling().unwrap_or_default();
            match datum {
                Datum::Text(_) | Datum::Position(_) => self.write_text(&spelling)?,
                _ => self.write_bare(&spelling)?,
            }
        }
        self.end_row()
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.writer.flush()
    }
}

/// The library's own conversion would hide that a pipe was closed.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}
