//! Decodes a row group, in batches of about the same number of bytes.

use std::sync::Arc;

use parquet::column::reader::ColumnReader;
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::column::Column;
use super::file::{SharedFile, corrupt, guarded};
use super::nesting::Nesting;
use crate::error::Result;

/// A batch and its JSON should fit a core's own cache.
const BYTES_PER_BATCH: usize = 256 << 10;
/// A row's size is known only once it has been read, and long rows may follow short ones. So a batch
/// is filled in steps of no more rows than this.
const MAX_ROWS_PER_STEP: usize = 32;

/// The columns of a file that are read.
pub struct Selection {
    pub file: Arc<SerializedFileReader<SharedFile>>,
    pub row: Nesting,
    /// The numbers of its leaf columns.
    pub leaves: Vec<usize>,
    /// For each leaf column of the file, the nanoseconds in its unit if it holds durations.
    pub duration_units_ns: Vec<Option<i64>>,
}

pub struct RowGroup {
    selection: Arc<Selection>,
    /// One for each leaf.
    readers: Vec<ColumnReader>,
    rows_left: usize,
    rows_per_step: usize,
}

/// Consecutive rows, still in columns.
pub struct Rows {
    selection: Arc<Selection>,
    columns: Vec<Column>,
    count: usize,
    json_bytes: usize,
}

impl RowGroup {
    pub fn open(selection: Arc<Selection>, number: usize) -> Result<Self> {
        let (readers, rows) = guarded(|| {
            let group = selection.file.get_row_group(number)?;
            let readers = selection.leaves.iter().map(|&leaf| group.get_column_reader(leaf));
            Ok((readers.collect::<Result<_, _>>()?, group.metadata().num_rows()))
        })?;
        let rows_left = rows.try_into().map_err(corrupt)?;
        Ok(Self { selection, readers, rows_left, rows_per_step: 1 })
    }

    pub fn next_rows(&mut self) -> Result<Option<Rows>> {
        if self.rows_left == 0 {
            return Ok(None);
        }
        let selection = self.selection.clone();
        let schema = selection.file.metadata().file_metadata().schema_descr();
        let mut columns: Vec<_> = selection
            .leaves
            .iter()
            .map(|&leaf| Column::new(schema.column(leaf), selection.duration_units_ns[leaf]))
            .collect();
        let (mut count, mut json_bytes) = (0, 0);
        while json_bytes < BYTES_PER_BATCH && self.rows_left > 0 {
            let rows = self.rows_left.min(self.rows_per_step);
            let step_bytes: usize = guarded(|| {
                let pairs = columns.iter_mut().zip(&mut self.readers);
                pairs.map(|(column, reader)| column.read(reader, rows)).sum()
            })?;
            let fitting_rows = rows * BYTES_PER_BATCH / step_bytes.max(1);
            self.rows_per_step = fitting_rows.clamp(1, MAX_ROWS_PER_STEP.min(2 * rows));
            self.rows_left -= rows;
            count += rows;
            json_bytes += step_bytes;
        }
        Ok(Some(Rows { selection, columns, count, json_bytes }))
    }
}

impl Rows {
    /// Appends a line for each row.
    pub fn write(mut self, json: &mut Vec<u8>) -> Result<()> {
        json.reserve(self.json_bytes + self.json_bytes / 4);
        for _ in 0..self.count {
            let written = self.selection.row.write(&mut self.columns, json);
            written.ok_or_else(|| corrupt("its columns disagree"))?;
            json.push(b'\n');
        }
        Ok(())
    }
}
