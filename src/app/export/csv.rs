//! CSV that a spreadsheet can safely open. What is unknown is an empty field.

use std::io::{self, Write};

use super::TableWriter;
use crate::table::units::printable;
use crate::table::{Bound, Datum, is_plainly_number};

/// A spreadsheet takes a text for a formula if it begins with one of these.
const FORMULA_STARTS: [char; 10] = ['=', '+', '-', '@', '\t', '\r', '＝', '＋', '－', '＠'];

pub struct Csv<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    /// A terminal would obey the control characters in a text.
    is_terminal: bool,
    /// For each column, the position of the one that holds its lower bound, which may be its own.
    bounds: Vec<Option<usize>>,
}

impl<'a> Csv<'a> {
    pub fn new(names: &[&str], is_terminal: bool, output: &'a mut dyn Write) -> io::Result<Self> {
        let bound_of = |name: &&str| {
            let ending = Bound::AtLeast.ending();
            names
                .iter()
                .position(|it| it.strip_suffix(ending) == Some(name.trim_end_matches(ending)))
        };
        let bounds = names.iter().map(bound_of).collect();
        let mut csv = Self { writer: csv::Writer::from_writer(output), is_terminal, bounds };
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
        for (position, datum) in row.iter().enumerate() {
            let spelling = datum.spelling().unwrap_or_default();
            match datum {
                // A lower bound of 0 says no more than that the figure is unknown.
                _ if self.bounds[position].is_some_and(|it| row[it].billionths() == Some(0)) => {
                    self.write_bare("")?
                }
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
