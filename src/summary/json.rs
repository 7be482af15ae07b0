//! Writes a summary as indented JSON, a line of a list at a time.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

use super::{Failure, Summary};
use crate::error::{Error, Result};

const BUFFER_BYTES: usize = 128 << 10;

pub fn write(summary: &mut Summary, output: impl Write) -> Result<()> {
    let output = &mut BufWriter::with_capacity(BUFFER_BYTES, output);
    write_tools(summary, output).map_err(Error::writing)?;
    let mut has_failures = false;
    for failure in summary.errors()? {
        write_failure(&failure?, has_failures, output).map_err(Error::writing)?;
        has_failures = true;
    }
    write_totals(summary, has_failures, output).map_err(Error::writing)
}

fn write_tools(summary: &Summary, output: &mut impl Write) -> io::Result<()> {
    output.write_all(b"{\n  \"tools\": ")?;
    serde::Serializer::collect_seq(&mut one_level_in(output)?, summary.tools())?;
    output.write_all(b",\n  \"errors\": [")
}

/// By hand, because there can be millions and no other thread can help by now.
fn write_failure(failure: &Failure<'_>, follows: bool, output: &mut impl Write) -> io::Result<()> {
    output.write_all(&b",\n    {\n      \"index\": "[usize::from(!follows)..])?;
    serde_json::to_writer(&mut *output, &failure.index)?;
    output.write_all(b",\n      \"tool\": ")?;
    serde_json::to_writer(&mut *output, failure.tool)?;
    output.write_all(b",\n      \"error\": ")?;
    serde_json::to_writer(&mut *output, &failure.error)?;
    output.write_all(b"\n    }")
}

fn write_totals(summary: &Summary, has_failures: bool, output: &mut impl Write) -> io::Result<()> {
    output.write_all(if has_failures { b"\n  ]" } else { b"]" })?;
    output.write_all(b",\n  \"totals\": ")?;
    summary.totals().serialize(&mut one_level_in(output)?)?;
    output.write_all(b"\n}\n")?;
    output.flush()
}

fn one_level_in<W: Write>(
    output: &mut W,
) -> io::Result<Serializer<&mut W, PrettyFormatter<'static>>> {
    let mut formatter = PrettyFormatter::new();
    formatter.begin_object(&mut io::sink())?;
    Ok(Serializer::with_formatter(output, formatter))
}
