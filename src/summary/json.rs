//! Writes a summary as indented JSON, a line of a list at a time.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

use super::Summary;
use crate::error::{Error, Result};
use crate::fold::{Fold, StoredFailure};

const BUFFER_BYTES: usize = 128 << 10;

pub fn write(summary: &mut Summary, output: impl Write) -> Result<()> {
    let output = &mut BufWriter::with_capacity(BUFFER_BYTES, output);
    write_tools(summary, output).map_err(Error::writing)?;
    let mut has_failures = false;
    let Fold { tools, failures, .. } = &mut summary.0;
    let mut failures = failures.read()?;
    while let Some(failure) = failures.next()? {
        write_failure(failure, tools.name(failure.slot), has_failures, output)
            .map_err(Error::writing)?;
        has_failures = true;
    }
    drop(failures);
    write_totals(summary, has_failures, output).map_err(Error::writing)
}

fn write_tools(summary: &Summary, output: &mut impl Write) -> io::Result<()> {
    output.write_all(b"{\n  \"tools\": ")?;
    serde::Serializer::collect_seq(&mut one_level_in(output)?, summary.tools())?;
    output.write_all(b",\n  \"errors\": [")
}

/// By hand, because there can be millions and no other thread can help by now.
fn write_failure(
    failure: StoredFailure<'_>,
    tool: &str,
    follows: bool,
    output: &mut impl Write,
) -> io::Result<()> {
    output.write_all(&b",\n    {\n      \"index\": "[usize::from(!follows)..])?;
    serde_json::to_writer(&mut *output, &failure.index)?;
    output.write_all(b",\n      \"tool\": ")?;
    write_string(tool.as_bytes(), output)?;
    output.write_all(b",\n      \"error\": ")?;
    match failure.message {
        Some(message) => write_string(message, output)?,
        None => output.write_all(b"null")?,
    }
    output.write_all(b"\n    }")
}

/// Most texts need no escape, and a test that never stops early compiles to vector code.
fn write_string(text: &[u8], output: &mut impl Write) -> io::Result<()> {
    if text
        .iter()
        .fold(false, |found, &byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
    {
        let text = simdutf8::basic::from_utf8(text).map_err(io::Error::other)?;
        return Ok(serde_json::to_writer(output, text)?);
    }
    output.write_all(b"\"")?;
    output.write_all(text)?;
    output.write_all(b"\"")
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
