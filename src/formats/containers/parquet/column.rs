//! Some rows of one leaf column.

use jiff::Timestamp;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescPtr;
use serde_json::{Value, json};

use crate::formats::containers::pipeline::{write, write_string};

pub struct Column {
    /// For each entry, how many of its optional or repeated ancestors are there, and which one it
    /// repeats. They are empty if it has none.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    /// Of the entries that are not null.
    values: Values,
    /// The next entry, and the next value.
    entry: usize,
    value: usize,
}

enum Values {
    Texts(Vec<ByteArray>),
    Others(Vec<Value>),
}

impl Column {
    pub fn read(reader: &mut ColumnReader, leaf: ColumnDescPtr, rows: usize) -> Result<Self> {
        let mut column = Self {
            definitions: Vec::new(),
            repetitions: Vec::new(),
            values: Values::Others(Vec::new()),
            entry: 0,
            value: 0,
        };
        let integer = |number: i64| integer(number, &leaf);
        column.values = match reader {
            ColumnReader::ByteArrayColumnReader(reader) => {
                Values::Texts(column.values(reader, rows)?)
            }
            ColumnReader::BoolColumnReader(reader) => {
                column.converted(reader, rows, Value::from)?
            }
            ColumnReader::Int32ColumnReader(reader) => {
                column.converted(reader, rows, |it| integer(it.into()))?
            }
            ColumnReader::Int64ColumnReader(reader) => column.converted(reader, rows, integer)?,
            ColumnReader::Int96ColumnReader(reader) => {
                column.converted(reader, rows, |it| time(it.to_nanos().into(), &leaf))?
            }
            // By way of its own shortest spelling, or 0.1 would be 0.10000000149.
            ColumnReader::FloatColumnReader(reader) => {
                column.converted(reader, rows, |it| it.to_string().parse::<f64>().ok().into())?
            }
            ColumnReader::DoubleColumnReader(reader) => {
                column.converted(reader, rows, Value::from)?
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                column.converted(reader, rows, |it| fixed(it.data(), &leaf))?
            }
        };
        Ok(column)
    }

    fn values<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
    ) -> Result<Vec<T::T>> {
        let mut values = Vec::new();
        let (read, ..) = reader.read_records(
            rows,
            Some(&mut self.definitions),
            Some(&mut self.repetitions),
            &mut values,
        )?;
        if read == rows {
            Ok(values)
        } else {
            Err(ParquetError::General("a column lacks rows".into()))
        }
    }

    fn converted<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        convert: impl Fn(T::T) -> Value,
    ) -> Result<Values> {
        Ok(Values::Others(self.values(reader, rows)?.into_iter().map(convert).collect()))
    }

    /// About as many as its JSON will have.
    pub fn bytes(&self) -> usize {
        const PER_VALUE: usize = 24;
        self.definitions.len()
            + match &self.values {
                Values::Texts(texts) => texts.iter().map(|text| text.len() + PER_VALUE).sum(),
                Values::Others(values) => values.len() * PER_VALUE,
            }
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
        match &self.values {
            Values::Texts(texts) => write_string(json, texts.get(self.value)?.data()),
            Values::Others(values) => write(json, values.get(self.value)?),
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

/// A decimal, or else an id.
fn fixed(bytes: &[u8], leaf: &ColumnDescPtr) -> Value {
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
