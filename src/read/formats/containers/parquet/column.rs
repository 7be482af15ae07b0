//! Some rows of one leaf column.

use jiff::Timestamp;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescPtr;
use serde_json::{Value, json};

use crate::read::formats::containers::pipeline::write;
use crate::scan::json::write_string;

/// About what a value's key, quotes and comma add to its JSON.
const BYTES_PER_VALUE: usize = 24;

pub struct Column {
    leaf: ColumnDescPtr,
    duration_unit_ns: Option<i64>,
    /// Whether its texts have the JSON type, and so stand for the values that they spell.
    is_json: bool,
    /// For each entry, how many of its optional or repeated ancestors are there, and which one it
    /// repeats. Both are empty if the column has no such ancestor.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    /// The values of the entries that are not null. A column has only one of the two kinds.
    texts: Vec<ByteArray>,
    others: Vec<Value>,
    /// The next entry to write, and the next value.
    entry: usize,
    value: usize,
}

impl Column {
    pub fn new(leaf: ColumnDescPtr, duration_unit_ns: Option<i64>) -> Self {
        let is_json = leaf.converted_type() == ConvertedType::JSON;
        let (definitions, repetitions, texts, others) = Default::default();
        Self {
            leaf,
            duration_unit_ns,
            is_json,
            definitions,
            repetitions,
            texts,
            others,
            entry: 0,
            value: 0,
        }
    }

    /// Reads `rows` more rows, and returns about how many bytes of JSON they make.
    pub fn read(&mut self, reader: &mut ColumnReader, rows: usize) -> Result<usize> {
        let before = (self.definitions.len(), self.texts.len(), self.others.len());
        match reader {
            ColumnReader::ByteArrayColumnReader(reader) => {
                let mut texts = std::mem::take(&mut self.texts);
                self.read_values(reader, rows, &mut texts)?;
                self.texts = texts;
            }
            ColumnReader::BoolColumnReader(reader) => {
                self.convert(reader, rows, |it, _| it.into())?
            }
            ColumnReader::Int32ColumnReader(reader) => {
                self.convert(reader, rows, |it, leaf| integer(it.into(), leaf))?
            }
            ColumnReader::Int64ColumnReader(reader) => match self.duration_unit_ns {
                Some(unit_ns) => self.convert(reader, rows, |it, leaf| {
                    duration(i128::from(it) * i128::from(unit_ns), leaf)
                })?,
                None => self.convert(reader, rows, integer)?,
            },
            ColumnReader::Int96ColumnReader(reader) => {
                self.convert(reader, rows, |it, leaf| time(it.to_nanos().into(), leaf))?
            }
            // A float goes by way of its own shortest spelling, or 0.1 would be 0.10000000149.
            ColumnReader::FloatColumnReader(reader) => {
                self.convert(reader, rows, |it, _| it.to_string().parse::<f64>().ok().into())?
            }
            ColumnReader::DoubleColumnReader(reader) => {
                self.convert(reader, rows, |it, _| it.into())?
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.convert(reader, rows, |it, leaf| fixed(it.data(), leaf))?
            }
        }
        let texts = &self.texts[before.1..];
        let text_bytes: usize = texts.iter().map(ByteArray::len).sum();
        let values = texts.len() + self.others.len() - before.2;
        Ok(text_bytes + values * BYTES_PER_VALUE + self.definitions.len() - before.0)
    }

    fn read_values<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        values: &mut Vec<T::T>,
    ) -> Result<()> {
        let (definitions, repetitions) = (Some(&mut self.definitions), Some(&mut self.repetitions));
        let (read, ..) = reader.read_records(rows, definitions, repetitions, values)?;
        if read < rows {
            return Err(ParquetError::General("a column lacks rows".into()));
        }
        Ok(())
    }

    fn convert<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        convert: impl Fn(T::T, &ColumnDescPtr) -> Value,
    ) -> Result<()> {
        let mut values = Vec::new();
        self.read_values(reader, rows, &mut values)?;
        self.others.extend(values.into_iter().map(|value| convert(value, &self.leaf)));
        Ok(())
    }

    pub fn definition(&self) -> Option<i16> {
        self.definitions.get(self.entry).copied()
    }

    pub fn repetition(&self) -> i16 {
        self.repetitions.get(self.entry).copied().unwrap_or(0)
    }

    pub fn pass_null(&mut self) {
        self.entry += 1;
    }

    pub fn write_value(&mut self, json: &mut Vec<u8>) -> Option<()> {
        match self.texts.get(self.value) {
            Some(text) if self.is_json && is_one_value(text.data()) => {
                json.extend(
                    text.data().iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }),
                );
            }
            Some(text) => write_string(json, text.data()),
            None => write(json, self.others.get(self.value)?),
        }
        (self.entry, self.value) = (self.entry + 1, self.value + 1);
        Some(())
    }
}

fn integer(number: i64, leaf: &ColumnDescPtr) -> Value {
    let ns_per_unit = match (leaf.logical_type_ref(), leaf.converted_type()) {
        (Some(LogicalType::Timestamp(it)), _) if it.unit == TimeUnit::NANOS => 1,
        (Some(LogicalType::Timestamp(it)), _) if it.unit == TimeUnit::MICROS => 1000,
        (_, ConvertedType::TIMESTAMP_MICROS) => 1000,
        (Some(LogicalType::Timestamp(_)), _) | (_, ConvertedType::TIMESTAMP_MILLIS) => 1_000_000,
        (_, ConvertedType::DATE) => 86_400_000_000_000,
        (_, ConvertedType::DECIMAL) => return decimal(number.into(), leaf),
        (_, ConvertedType::UINT_32) => return json!(number as u32),
        (_, ConvertedType::UINT_64) => return json!(number as u64),
        _ => return json!(number),
    };
    time(i128::from(number) * ns_per_unit, leaf)
}

/// RFC 3339, unless the column's name says that it is in milliseconds.
fn time(ns: i128, leaf: &ColumnDescPtr) -> Value {
    match Timestamp::from_nanosecond(ns).ok() {
        Some(time) if leaf.name().ends_with("_ms") => json!(time.as_millisecond()),
        time => json!(time.map(|time| time.to_string())),
    }
}

/// ISO 8601, which needs no unit, unless the column's name says that it is in milliseconds.
fn duration(ns: i128, leaf: &ColumnDescPtr) -> Value {
    if leaf.name().ends_with("_ms") {
        return json!(i64::try_from((ns + 500_000).div_euclid(1_000_000)).ok());
    }
    let (sign, ns) = (if ns < 0 { "-" } else { "" }, ns.unsigned_abs());
    json!(format!("{sign}PT{}.{:09}S", ns / 1_000_000_000, ns % 1_000_000_000))
}

fn is_one_value(json: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(json).is_ok()
}

/// A float of 16 bits, a decimal, or else an id.
fn fixed(bytes: &[u8], leaf: &ColumnDescPtr) -> Value {
    if let (Some(LogicalType::Float16), &[low, high]) = (leaf.logical_type_ref(), bytes) {
        return json!(half::f16::from_le_bytes([low, high]).to_f64());
    }
    match bytes.first() {
        Some(&first) if leaf.converted_type() == ConvertedType::DECIMAL && bytes.len() <= 16 => {
            decimal(
                bytes
                    .iter()
                    .fold(-i128::from(first >> 7), |number, &byte| number << 8 | i128::from(byte)),
                leaf,
            )
        }
        _ => json!(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()),
    }
}

fn decimal(digits: i128, leaf: &ColumnDescPtr) -> Value {
    format!("{digits}e-{}", leaf.type_scale()).parse().unwrap_or_default()
}
