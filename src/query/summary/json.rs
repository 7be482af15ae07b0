//! Writes a summary as indented JSON, a line of a list at a time.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

use super::Summary;
use crate::error::{Error, Result};
use crate::query::fold::StoredFailure;
use crate::scan::json::write_string;

const BUFFER_BYTES: usize = 128 << 10;

pub fn write(summary: &Summary, output: impl Write) -> Result<()> {
    let output = &mut BufWriter::with_capacity(BUFFER_BYTES, output);
    write_tools(summary, output).map_err(Error::writing)?;
    let mut has_failures = false;
    let mut json = Vec::new();
    summary.0.failures.for_each(|failure| {
        write_failure(failure, summary.0.tools.key(failure.slot), has_failures, &mut json);
        has_failures = true;
        if json.len() >= BUFFER_BYTES {
            output.write_all(&json).map_err(Error::writing)?;
            json.clear();
        }
        Ok(())
    })?;
    output.write_all(&json).map_err(Error::writing)?;
    write_totals(summary, has_failures, output).map_err(Error::writing)
}

fn write_tools(summary: &Summary, output: &mut impl Write) -> io::Result<()> {
    output.write_all(b"{\n  \"tools\": ")?;
    serde::Serializer::collect_seq(&mut one_level_in(output)?, summary.tools())?;
    output.write_all(b",\n  \"errors\": [")
}

/// A failure is written by hand, because there can be millions and no other thread can help by now.
fn write_failure(failure: StoredFailure<'_>, tool: &str, follows: bool, json: &mut Vec<u8>) {
    if follows {
        json.push(b',');
    }
    json.extend_from_slice(b"\n    {\n      \"index\": ");
    serde_json::to_writer(&mut *json, &failure.index).expect("a number, into memory");
    json.extend_from_slice(b",\n      \"tool\": ");
    write_string(json, tool.as_bytes());
    json.extend_from_slice(b",\n      \"error\": ");
    match failure.message {
        Some(message) => write_string(json, message),
        None => json.extend_from_slice(b"null"),
    }
    json.extend_from_slice(b"\n    }");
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
