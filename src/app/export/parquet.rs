//! Parquet, a row group at a time.

use std::io::{self, Write};
use std::sync::Arc;

use crate::{Datum, Unit};
use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::{Type, TypePtr};

use super::TableWriter;

/// A row group ends at whichever of these comes first.
const GROUP_ROWS: usize = 1 << 16;
const GROUP_TEXT_BYTES: usize = 32 << 20;

pub struct Parquet<'a> {
    /// The library wants an output that can move between threads, so it writes to memory.
    file: SerializedFileWriter<Vec<u8>>,
    output: &'a mut dyn Write,
    units: Vec<Unit>,
    /// There is one for each column, but three for a position.
    leaves: Vec<Leaf>,
    text_bytes: usize,
}

/// The values of one column in the current row group. Only the list of its own type is used.
#[derive(Default)]
struct Leaf {
    /// For each row, 1 if it has a value and 0 if not.
    levels: Vec<i16>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    /// Each text is where it ends in `texts`, with how many rows in a row have it.
    spells: Vec<(usize, usize)>,
    texts: String,
    last_start: usize,
}

impl<'a> Parquet<'a> {
    pub fn new(columns: &[(&str, Unit)], output: &'a mut dyn Write) -> io::Result<Self> {
        let fields =
            columns.iter().map(|&(name, unit)| field(name, unit)).collect::<Result<_>>()?;
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None);
        // Readers can skip row groups by time, and a dictionary of times or places would only be filled and dropped.
        for &(name, unit) in columns {
            let path = |names: &[&str]| {
                names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>().into()
            };
            properties = match unit {
                Unit::Time => properties
                    .set_column_dictionary_enabled(path(&[name]), false)
                    .set_column_statistics_enabled(path(&[name]), EnabledStatistics::Chunk),
                Unit::Position => properties
                    .set_column_dictionary_enabled(path(&[name, "line"]), false)
                    .set_column_dictionary_enabled(path(&[name, "byte"]), false),
                _ => properties,
            };
        }
        let file = SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into())?;
        let leaves = (0..file.schema_descr().num_columns()).map(|_| Leaf::default()).collect();
        Ok(Self {
            file,
            output,
            units: columns.iter().map(|&(_, unit)| unit).collect(),
            leaves,
            text_bytes: 0,
        })
    }

    fn end_group(&mut self) -> io::Result<()> {
        let mut group = self.file.next_row_group()?;
        for leaf in &mut self.leaves {
            let mut column = group.next_column()?.expect("the schema has a column for each leaf");
            leaf.write(&mut column)?;
            column.close()?;
        }
        group.close()?;
        self.text_bytes = 0;
        self.output.write_all(&std::mem::take(self.file.inner_mut()))
    }
}

impl TableWriter for Parquet<'_> {
    fn write_row(&mut self, row: &[Datum<'_>]) -> io::Result<()> {
        let mut next = 0;
        for (datum, unit) in row.iter().zip(&self.units) {
            let leaves = &mut self.leaves[next..next + if *unit == Unit::Position { 3 } else { 1 }];
            next += leaves.len();
            for leaf in leaves.iter_mut() {
                leaf.levels.push((!matches!(datum, Datum::Unknown)).into());
            }
            match datum {
                &Datum::Number(number) => leaves[0].integers.push(signed(number)?),
                &Datum::Reward(reward) => leaves[0].reals.push(reward.into()),
                &Datum::Dollars(cost) => leaves[0].reals.push(cost.into()),
                Datum::Text(text) => self.text_bytes += leaves[0].push_text(text),
                Datum::Position(position) => {
                    self.text_bytes += leaves[0].push_text(&position.file);
                    leaves[1].integers.push(signed(position.line)?);
                    leaves[2].integers.push(signed(position.byte)?);
                }
                _ => {}
            }
        }
        if self.leaves[0].levels.len() == GROUP_ROWS || self.text_bytes >= GROUP_TEXT_BYTES {
            self.end_group()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if !self.leaves[0].levels.is_empty() {
            self.end_group()?;
        }
        self.output.write_all(&self.file.into_inner()?)
    }
}

impl Leaf {
    /// Returns how many bytes that took.
    fn push_text(&mut self, text: &str) -> usize {
        if let Some((_, rows)) = self.spells.last_mut()
            && self.texts[self.last_start..] == *text
        {
            *rows += 1;
            return 0;
        }
        self.last_start = self.texts.len();
        self.texts.push_str(text);
        self.spells.push((self.texts.len(), 1));
        text.len()
    }

    fn write(&mut self, column: &mut SerializedColumnWriter<'_>) -> Result<()> {
        let levels = Some(&self.levels[..]);
        match column.untyped() {
            ColumnWriter::Int64ColumnWriter(writer) => {
                writer.write_batch(&self.integers, levels, None)
            }
            ColumnWriter::DoubleColumnWriter(writer) => {
                writer.write_batch(&self.reals, levels, None)
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                let (all, mut start, mut texts) = (
                    Bytes::from(std::mem::take(&mut self.texts)),
                    0,
                    Vec::with_capacity(self.levels.len()),
                );
                for (end, rows) in self.spells.drain(..) {
                    texts.extend(std::iter::repeat_n(ByteArray::from(all.slice(start..end)), rows));
                    start = end;
                }
                writer.write_batch(&texts, levels, None)
            }
            _ => unreachable!("the schema has no other type"),
        }?;
        self.levels.clear();
        self.integers.clear();
        self.reals.clear();
        Ok(())
    }
}

fn field(name: &str, unit: Unit) -> Result<TypePtr> {
    let primitive = |name, physical, repetition| {
        let logical = (physical == Physical::BYTE_ARRAY).then_some(LogicalType::String);
        Type::primitive_type_builder(name, physical)
            .with_repetition(repetition)
            .with_logical_type(logical)
            .build()
            .map(Arc::new)
    };
    match unit {
        Unit::Position => {
            let parts = [
                ("file", Physical::BYTE_ARRAY),
                ("line", Physical::INT64),
                ("byte", Physical::INT64),
            ];
            let fields = parts
                .into_iter()
                .map(|(name, physical)| primitive(name, physical, Repetition::REQUIRED))
                .collect::<Result<_>>()?;
            Type::group_type_builder(name)
                .with_repetition(Repetition::OPTIONAL)
                .with_fields(fields)
                .build()
                .map(Arc::new)
        }
        Unit::Reward | Unit::Dollars => primitive(name, Physical::DOUBLE, Repetition::OPTIONAL),
        _ if unit.is_numeric() => primitive(name, Physical::INT64, Repetition::OPTIONAL),
        _ => primitive(name, Physical::BYTE_ARRAY, Repetition::OPTIONAL),
    }
}

fn signed(number: u64) -> io::Result<i64> {
    number
        .try_into()
        .map_err(|_| io::Error::other(format!("{number} is too large for Parquet's integers")))
}
