//! Parquet, a row group at a time.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::{Type, TypePtr};

use serde::{Deserialize, Serialize};

use super::TableWriter;
use crate::table::{Datum, Unit, is_plainly_number};

/// A row group ends at whichever of these comes first.
const GROUP_ROWS: usize = 1 << 16;
const GROUP_TEXT_BYTES: usize = 32 << 20;
/// No column has this type, so it marks a field that has had no value. Such a field ends as text.
const NO_VALUES: Physical = Physical::BOOLEAN;

pub struct Parquet<'a> {
    columns: &'a [(&'a str, Unit)],
    /// A column of a field has the narrowest type that holds its values so far.
    types: Vec<Physical>,
    /// The library wants an output that can move between threads, so it writes to memory.
    file: Option<SerializedFileWriter<Vec<u8>>>,
    /// Until every type is sure, the row groups wait here, each with its length.
    waiting: Option<(File, Vec<usize>)>,
    output: &'a mut dyn Write,
    /// There is one for each column, but three for a position.
    leaves: Vec<Leaf>,
    text_bytes: usize,
}

/// The values of one column in the current row group. Only the list of its own type is used.
#[derive(Default, Serialize, Deserialize)]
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
    pub fn new(columns: &'a [(&str, Unit)], output: &'a mut dyn Write) -> Self {
        let physical = |&(_, unit): &(&str, Unit)| match unit {
            Unit::Reward | Unit::Dollars => Physical::DOUBLE,
            Unit::Field => NO_VALUES,
            _ if unit.is_numeric() => Physical::INT64,
            _ => Physical::BYTE_ARRAY,
        };
        let count = columns.iter().map(|&(_, unit)| leaves_of(unit)).sum();
        let (types, leaves) =
            (columns.iter().map(physical).collect(), (0..count).map(|_| Leaf::default()).collect());
        Self { columns, types, file: None, waiting: None, output, leaves, text_bytes: 0 }
    }

    fn begin_file(&self) -> Result<SerializedFileWriter<Vec<u8>>> {
        let fields = self
            .columns
            .iter()
            .zip(&self.types)
            .map(|(&(name, unit), &physical)| field(name, unit, physical));
        let fields = fields.collect::<Result<_>>()?;
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None);
        // Readers can skip row groups by time, and a dictionary of times or places would only be filled and dropped.
        for &(name, unit) in self.columns {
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
        SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into())
    }

    fn end_group(&mut self, is_last: bool) -> io::Result<()> {
        self.text_bytes = 0;
        let is_open = |(column, physical): (&(&str, Unit), &Physical)| {
            column.1 == Unit::Field && *physical != Physical::BYTE_ARRAY
        };
        if !is_last && self.columns.iter().zip(&self.types).any(is_open) {
            let (mut file, mut lens) = self
                .waiting
                .take()
                .map_or_else(|| tempfile::tempfile().map(|it| (it, Vec::new())), Ok)?;
            let group = postcard::to_stdvec(&self.leaves).map_err(io::Error::other)?;
            file.write_all(&group)?;
            lens.push(group.len());
            self.leaves.fill_with(Leaf::default);
            self.waiting = Some((file, lens));
            return Ok(());
        }
        let mut file = self.file.take().map_or_else(|| self.begin_file(), Ok)?;
        if let Some((mut waiting, lens)) = self.waiting.take() {
            waiting.rewind()?;
            for mut group in lens.into_iter().map(|len| vec![0; len]) {
                waiting.read_exact(&mut group)?;
                let mut leaves: Vec<Leaf> =
                    postcard::from_bytes(&group).map_err(io::Error::other)?;
                write_group(&mut file, &mut leaves, self.output)?;
            }
        }
        write_group(&mut file, &mut self.leaves, self.output)?;
        if is_last {
            return self.output.write_all(&file.into_inner()?);
        }
        self.file = Some(file);
        Ok(())
    }
}

fn write_group(
    file: &mut SerializedFileWriter<Vec<u8>>,
    leaves: &mut [Leaf],
    output: &mut dyn Write,
) -> io::Result<()> {
    if !leaves[0].levels.is_empty() {
        let mut group = file.next_row_group()?;
        for leaf in leaves {
            let mut column = group.next_column()?.expect("the schema has a column for each leaf");
            leaf.write(&mut column)?;
            column.close()?;
        }
        group.close()?;
    }
    output.write_all(&std::mem::take(file.inner_mut()))
}

fn leaves_of(unit: Unit) -> usize {
    if unit == Unit::Position { 3 } else { 1 }
}

/// Returns the narrowest type that holds a field's earlier values, and `text`.
fn widened(so_far: Physical, text: &str) -> Physical {
    // A double holds every number of this many digits.
    const EXACT_DIGITS: usize = 15;
    let is_whole = !text.contains(['.', 'e', 'E']);
    match so_far {
        _ if so_far == Physical::BYTE_ARRAY || !is_plainly_number(text) => Physical::BYTE_ARRAY,
        _ if is_whole && text.trim_start_matches('-').len() > EXACT_DIGITS => Physical::BYTE_ARRAY,
        NO_VALUES | Physical::INT64 if is_whole => Physical::INT64,
        _ => Physical::DOUBLE,
    }
}

impl TableWriter for Parquet<'_> {
    fn write_row(&mut self, row: &[Datum<'_>]) -> io::Result<()> {
        let mut next = 0;
        for ((datum, &(_, unit)), physical) in row.iter().zip(self.columns).zip(&mut self.types) {
            let leaves = &mut self.leaves[next..next + leaves_of(unit)];
            next += leaves.len();
            for leaf in leaves.iter_mut() {
                leaf.levels.push((!matches!(datum, Datum::Unknown)).into());
            }
            match datum {
                &Datum::Number(number) => leaves[0].integers.push(signed(number)?),
                &Datum::Reward(reward) => leaves[0].reals.push(reward.into()),
                &Datum::Dollars(cost) => leaves[0].reals.push(cost.into()),
                Datum::Text(text) => {
                    *physical = widened(*physical, text);
                    self.text_bytes += leaves[0].push_text(text);
                }
                Datum::Position(position) => {
                    self.text_bytes += leaves[0].push_text(&position.file);
                    leaves[1].integers.push(signed(position.line)?);
                    leaves[2].integers.push(signed(position.byte)?);
                }
                _ => {}
            }
        }
        if self.leaves[0].levels.len() == GROUP_ROWS || self.text_bytes >= GROUP_TEXT_BYTES {
            self.end_group(false)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.end_group(true)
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
        let (levels, all) = (Some(&self.levels[..]), Bytes::from(std::mem::take(&mut self.texts)));
        let (mut texts, mut start) = (Vec::new(), 0);
        for (end, rows) in self.spells.drain(..) {
            texts.extend(std::iter::repeat_n(ByteArray::from(all.slice(start..end)), rows));
            start = end;
        }
        // A column of numbers has texts only if it is that of a field, and they all spell numbers.
        let numbers = texts.iter().filter_map(|text| text.as_utf8().ok()?.parse::<f64>().ok());
        match column.untyped() {
            ColumnWriter::Int64ColumnWriter(writer) => {
                self.integers.extend(numbers.map(|number| number as i64));
                writer.write_batch(&self.integers, levels, None)
            }
            ColumnWriter::DoubleColumnWriter(writer) => {
                self.reals.extend(numbers);
                writer.write_batch(&self.reals, levels, None)
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => writer.write_batch(&texts, levels, None),
            _ => unreachable!("the schema has no other type"),
        }?;
        self.levels.clear();
        self.integers.clear();
        self.reals.clear();
        Ok(())
    }
}

fn field(name: &str, unit: Unit, physical: Physical) -> Result<TypePtr> {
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
        _ if physical == NO_VALUES => primitive(name, Physical::BYTE_ARRAY, Repetition::OPTIONAL),
        _ => primitive(name, physical, Repetition::OPTIONAL),
    }
}

fn signed(number: u64) -> io::Result<i64> {
    number
        .try_into()
        .map_err(|_| io::Error::other(format!("{number} is too large for Parquet's integers")))
}
