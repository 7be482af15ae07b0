//! Tables in the forms that dataframes and spreadsheets read.

mod csv;
mod groups;
#[cfg(feature = "parquet")]
mod parquet;

use std::io::{self, Write};

pub use groups::write_groups;
use serde::Serializer;

use crate::app::form::Form;
use crate::table::{Datum, Unit};

/// Takes a table's rows, and writes them as soon as its form allows.
pub trait TableWriter {
    fn write_row(&mut self, row: &[Datum<'_>]) -> io::Result<()>;

    fn finish(self: Box<Self>) -> io::Result<()>;
}

pub fn writer<'a>(
    form: Form,
    columns: &'a [(&str, Unit)],
    is_terminal: bool,
    output: &'a mut dyn Write,
) -> io::Result<Box<dyn TableWriter + 'a>> {
    Ok(match form {
        Form::Csv => {
            let names = Vec::from_iter(columns.iter().map(|&(name, _)| name));
            Box::new(csv::Csv::new(&names, is_terminal, output)?)
        }
        #[cfg(feature = "parquet")]
        Form::Parquet => Box::new(parquet::Parquet::new(columns, output)),
        #[cfg(not(feature = "parquet"))]
        Form::Parquet => return Err(io::Error::other("this build lacks the feature parquet")),
        _ => Box::new(JsonLines { columns, output }),
    })
}

struct JsonLines<'a> {
    columns: &'a [(&'a str, Unit)],
    output: &'a mut dyn Write,
}

impl TableWriter for JsonLines<'_> {
    fn write_row(&mut self, row: &[Datum<'_>]) -> io::Result<()> {
        let mut line = Vec::with_capacity(1 << 10);
        serde_json::Serializer::new(&mut line)
            .collect_map(self.columns.iter().map(|(name, _)| name).zip(row))?;
        line.push(b'\n');
        self.output.write_all(&line)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}
