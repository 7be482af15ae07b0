//! JSON Lines that end in a checksum, as snapshots and archives are stored.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use flate2::Crc;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Place, Result};
use crate::limits;

/// The longest message, spelled wholly in six-byte escapes, and room for the rest of its line.
const MAX_LINE_BYTES: u64 = 6 * limits::MESSAGE_BYTES as u64 + 1024;
const BUFFER_BYTES: usize = 64 << 10;

pub struct LineReader<R> {
    /// What the lines are of, for errors.
    noun: &'static str,
    input: BufReader<R>,
    line: Vec<u8>,
    /// The sum covers the lines before `line`.
    crc: Crc,
    /// Where `line` starts.
    place: Place,
    pub read_bytes: u64,
}

impl<R: Read> LineReader<R> {
    pub fn new(noun: &'static str, input: R) -> Self {
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        Self {
            noun,
            input,
            line: Vec::new(),
            crc: Crc::new(),
            place: Place { line: 0, byte: 0 },
            read_bytes: 0,
        }
    }

    /// Reads a line, and returns its value.
    pub fn read<T: for<'de> Deserialize<'de>>(&mut self) -> Result<T> {
        self.advance()?;
        self.parse()
    }

    pub fn advance(&mut self) -> Result<()> {
        self.crc.update(self.line.trim_ascii_end());
        self.line.clear();
        self.place = Place { line: self.place.line + 1, byte: self.read_bytes };
        let read = self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line);
        self.read_bytes += read.map_err(Error::reading)? as u64;
        Ok(())
    }

    /// Returns the current line, with its line end.
    pub fn line(&self) -> &[u8] {
        &self.line
    }

    pub fn place(&self) -> Place {
        self.place
    }

    /// Returns the value of the current line, which may borrow from it.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        let is_last = !self.line.ends_with(b"\n") && (self.line.len() as u64) < MAX_LINE_BYTES;
        // One check of the whole line is much cheaper than the parser's own check of each string.
        let text = simdutf8::basic::from_utf8(&self.line).ok();
        text.and_then(|text| serde_json::from_str(text).ok()).ok_or_else(|| match is_last {
            true => Error::invalid(format!("the {} is cut short", self.noun)).at(self.place),
            false => self.corrupted("a line is not what it should be"),
        })
    }

    pub fn check_version(&self, version: u64, newest: u64) -> Result<()> {
        if version <= newest {
            return Ok(());
        }
        let message = format!(
            "the {} has version {version}, from a newer agenttrace; this one reads up to version {newest}",
            self.noun
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Checks the sum that the current line states. A new sum begins after that line.
    pub fn check_sum(&mut self, stated: u32) -> Result<()> {
        if stated != self.crc.sum() {
            return Err(self.corrupted("its checksum does not match"));
        }
        self.line.clear();
        self.crc.reset();
        Ok(())
    }

    /// Checks the sum that the current line states, and that nothing follows it.
    pub fn check_end(&mut self, stated: u32) -> Result<()> {
        self.check_sum(stated)?;
        if self.has_more()? {
            return Err(self.corrupted(&format!(
                "something follows its end; give {}s as separate inputs",
                self.noun
            )));
        }
        Ok(())
    }

    /// Passes blank lines, and returns whether anything follows.
    pub fn has_more(&mut self) -> Result<bool> {
        loop {
            match self.input.fill_buf().map_err(Error::reading)?.first() {
                Some(byte) if byte.is_ascii_whitespace() => {
                    self.place.line += u64::from(*byte == b'\n')
                }
                next => return Ok(next.is_some()),
            }
            self.input.consume(1);
            self.read_bytes += 1;
        }
    }

    pub fn corrupted(&self, how: &str) -> Error {
        corrupted(self.noun, how).at(self.place)
    }
}

pub fn corrupted(noun: &str, how: &str) -> Error {
    Error::invalid(format!("the {noun} is corrupted: {how}"))
}

pub struct LineWriter<W: Write> {
    output: BufWriter<W>,
    line: Vec<u8>,
    crc: Crc,
    explain: fn(io::Error) -> Error,
}

impl<W: Write> LineWriter<W> {
    pub fn new(output: W) -> Self {
        Self::with_errors(output, Error::writing)
    }

    /// `explain` makes the error of a write that failed.
    pub fn with_errors(output: W, explain: fn(io::Error) -> Error) -> Self {
        Self {
            explain,
            output: BufWriter::with_capacity(BUFFER_BYTES, output),
            line: Vec::new(),
            crc: Crc::new(),
        }
    }

    pub fn write(&mut self, line: &impl Serialize) -> Result<()> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, line)
            .map_err(|error| (self.explain)(error.into()))?;
        self.crc.update(&self.line);
        self.line.push(b'\n');
        self.output.write_all(&self.line).map_err(self.explain)
    }

    /// Writes lines that are JSON already, each with its line end.
    pub fn write_lines(&mut self, lines: &[u8]) -> Result<()> {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', lines) {
            self.crc.update(&lines[start..end]);
            start = end + 1;
        }
        self.output.write_all(lines).map_err(self.explain)
    }

    /// Writes the line that `end` makes of the checksum.
    pub fn finish<T: Serialize>(mut self, end: impl FnOnce(u32) -> T) -> Result<()> {
        self.write(&end(self.crc.sum()))?;
        self.output.flush().map_err(self.explain)
    }
}
