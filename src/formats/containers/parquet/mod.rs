//! Parquet as JSON Lines. One thread decodes the columns, a few rows at a time, and any puts the rows
//! together.

mod column;
mod shape;

use std::cell::Cell;
use std::fs::File;
use std::io::Read;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use column::Column;
use parquet::column::reader::ColumnReader;
use parquet::file::reader::{FileReader, SerializedFileReader};
use shape::Shape;

use super::damaged;
use super::pipeline::{Job, Pipeline};
use crate::error::{Error, Result};
use crate::pool::Pool;

const BYTES_PER_JOB: usize = 1 << 20;
const MAX_ROWS_PER_JOB: usize = 1 << 14;

pub struct Table(Arc<SerializedFileReader<File>>);

fn corrupt(cause: impl std::fmt::Display) -> Error {
    damaged("the Parquet file", cause)
}

/// The library asserts some of what a file states. Such a panic becomes an error, and is not printed.
/// Every other panic still reaches the hook that the process had.
fn guarded<T>(work: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if cfg!(panic = "abort") || !IS_GUARDED.get() {
                usual(info);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(false);
    outcome.map_err(|_| corrupt("its parts disagree"))?.map_err(corrupt)
}

impl Table {
    pub fn open(file: File) -> Result<Self> {
        guarded(|| SerializedFileReader::new(file)).map(|reader| Self(Arc::new(reader)))
    }

    /// With all columns, or with those whose names are keys or begin dotted ones.
    pub fn rows(&self, keys: Option<&[String]>, pool: &Pool) -> Result<impl Read + use<>> {
        let is_wanted = |name: &str| {
            let leads_to = |key: &String| {
                key.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            keys.is_none_or(|keys| keys.iter().any(leads_to))
        };
        let (table, schema) =
            (self.0.clone(), self.0.metadata().file_metadata().schema_descr_ptr());
        let (shape, leaves) = Shape::of_table(&schema, is_wanted)
            .ok_or_else(|| corrupt("it is nested too deeply"))?;
        let (shape, mut groups) =
            (Arc::new(shape), 0..table.num_row_groups() * usize::from(!leaves.is_empty()));
        let (mut readers, mut rows_left, mut rows_per_job) = (Vec::<ColumnReader>::new(), 0, 1);
        Ok(Pipeline::new(pool, move || {
            while rows_left == 0 {
                let Some(group) = groups.next() else { return Ok(None) };
                let group = guarded(|| table.get_row_group(group))?;
                rows_left = group.metadata().num_rows().try_into().map_err(corrupt)?;
                readers =
                    guarded(|| leaves.iter().map(|&leaf| group.get_column_reader(leaf)).collect())?;
            }
            let rows = rows_left.min(rows_per_job);
            let read = |(reader, &leaf)| Column::read(reader, schema.column(leaf), rows);
            let mut columns: Vec<Column> =
                guarded(|| readers.iter_mut().zip(&leaves).map(read).collect())?;
            let bytes: usize = columns.iter().map(Column::bytes).sum();
            rows_per_job = (rows * BYTES_PER_JOB / bytes.max(1))
                .clamp(1, (2 * rows_per_job).min(MAX_ROWS_PER_JOB));
            rows_left -= rows;
            let shape = shape.clone();
            Ok(Some(Box::new(move || {
                let mut json = Vec::with_capacity(bytes + bytes / 4);
                for _ in 0..rows {
                    shape
                        .write(&mut columns, &mut json)
                        .ok_or_else(|| corrupt("its columns disagree"))?;
                    json.push(b'\n');
                }
                Ok(json)
            }) as Job))
        }))
    }
}
