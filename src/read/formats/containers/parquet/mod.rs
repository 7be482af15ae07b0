//! Parquet as JSON Lines. A row group is one job, from its pages to whatever the reader makes of
//! its lines, a few rows at a time.
//!
//! A job stops when it has made enough to weigh on memory. The rest of such a long group is decoded
//! by the ordered thread, and workers put its rows together.

mod column;
mod durations;
mod file;
mod nesting;
mod row_group;

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use file::{SharedFile, corrupt, guarded};
use nesting::Nesting;
use parquet::file::reader::{FileReader, SerializedFileReader};
use row_group::{RowGroup, Selection};

use super::pipeline::Pipeline;
use crate::error::Result;
use crate::scan::input::PlainFile;
use crate::scan::pool::{InOrder, Pool};

/// The weight of its pieces at which a job leaves the rest of its group.
const BYTES_PER_JOB: usize = 32 << 20;
const JOBS_PER_THREAD: usize = 2;

pub struct Table {
    file: Arc<SerializedFileReader<SharedFile>>,
}

/// Makes a piece from some lines of JSON, which it may take away, and says how many bytes of memory
/// the piece holds.
pub type Convert<T> = Arc<dyn Fn(&mut Vec<u8>) -> (T, usize) + Send + Sync>;

/// What a job has made, and what it has left of its group.
struct Done<T> {
    pieces: Vec<Result<T>>,
    rest: Option<RowGroup>,
}

/// The pieces of a table, in order.
pub struct Pieces<T> {
    selection: Arc<Selection>,
    convert: Convert<T>,
    /// Those that have no job yet.
    groups: Range<usize>,
    group_jobs: InOrder<Done<T>>,
    ready: std::vec::IntoIter<Result<T>>,
    long_group: Option<RowGroup>,
    long_group_jobs: InOrder<Result<T>>,
    depth: usize,
    bytes_per_job: usize,
}

impl Table {
    pub fn open(file: PlainFile) -> Result<Self> {
        Ok(Self { file: Arc::new(guarded(|| SerializedFileReader::new(SharedFile(file)))?) })
    }

    /// The names of the top-level columns.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        let schema = self.file.metadata().file_metadata().schema();
        let fields = if schema.is_group() { schema.get_fields() } else { &[] };
        fields.iter().map(|field| field.name())
    }

    /// The table's lines as one text.
    pub fn lines(&self, keys: Option<&[String]>, pool: &Pool) -> Result<impl Read + use<>> {
        let take = |json: &mut Vec<u8>| {
            // Text is quick to make and to use up, so far less of it is worth holding.
            let weight = 8 * json.capacity();
            (std::mem::take(json), weight)
        };
        Ok(Pipeline::new(self.pieces(keys, pool, Arc::new(take))?))
    }

    /// Reads all columns, or those whose names are `keys` or begin dotted ones.
    pub fn pieces<T: Send + 'static>(
        &self,
        keys: Option<&[String]>,
        pool: &Pool,
        convert: Convert<T>,
    ) -> Result<Pieces<T>> {
        let is_wanted = |name: &str| {
            let leads_to = |key: &String| {
                key.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            keys.is_none_or(|keys| keys.iter().any(leads_to))
        };
        let schema = self.file.metadata().file_metadata().schema_descr();
        let (row, leaves) = Nesting::of_table(schema, is_wanted)
            .ok_or_else(|| corrupt("it is nested too deeply"))?;
        let duration_units_ns =
            guarded(|| Ok(durations::units_ns(self.file.metadata().file_metadata())))?;
        let depth = pool.depth(JOBS_PER_THREAD);
        Ok(Pieces {
            groups: 0..if leaves.is_empty() { 0 } else { self.file.num_row_groups() },
            selection: Arc::new(Selection {
                file: self.file.clone(),
                row,
                leaves,
                duration_units_ns,
            }),
            convert,
            group_jobs: pool.in_order(),
            ready: Vec::new().into_iter(),
            long_group: None,
            long_group_jobs: pool.in_order(),
            depth,
            // A thread that is alone gains nothing by working ahead.
            bytes_per_job: if depth == 1 { 0 } else { BYTES_PER_JOB },
        })
    }
}

impl<T: Send + 'static> Iterator for Pieces<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        loop {
            if let Some(piece) = self.ready.next().or_else(|| self.next_of_long_group()) {
                return Some(piece);
            }
            self.submit_groups();
            let Done { pieces, rest } = self.group_jobs.next()?;
            (self.ready, self.long_group) = (pieces.into_iter(), rest);
            if self.depth > 1 {
                self.submit_groups();
            }
        }
    }
}

impl<T: Send + 'static> Pieces<T> {
    fn submit_groups(&mut self) {
        while self.group_jobs.in_flight() < self.depth
            && let Some(number) = self.groups.next()
        {
            let (selection, convert) = (self.selection.clone(), self.convert.clone());
            let max_bytes = self.bytes_per_job;
            self.group_jobs.submit(move || {
                let mut pieces = Vec::new();
                let rest = convert_group(selection, number, &convert, max_bytes, &mut pieces);
                let rest = rest.unwrap_or_else(|error| {
                    pieces.push(Err(error));
                    None
                });
                Done { pieces, rest }
            });
        }
    }

    fn next_of_long_group(&mut self) -> Option<Result<T>> {
        while self.long_group_jobs.in_flight() < self.depth
            && let Some(mut group) = self.long_group.take()
            && let Some(rows) = group.next_rows().transpose()
        {
            if rows.is_ok() {
                self.long_group = Some(group);
            }
            let convert = self.convert.clone();
            self.long_group_jobs.submit(move || {
                let mut json = Vec::new();
                rows?.write(&mut json)?;
                Ok(convert(&mut json).0)
            });
        }
        self.long_group_jobs.next()
    }
}

/// Returns the rest of the group, if its pieces came to weigh `max_bytes` before it ended.
fn convert_group<T>(
    selection: Arc<Selection>,
    number: usize,
    convert: &Convert<T>,
    max_bytes: usize,
    pieces: &mut Vec<Result<T>>,
) -> Result<Option<RowGroup>> {
    let mut group = RowGroup::open(selection, number)?;
    let (mut json, mut bytes) = (Vec::new(), 0);
    while bytes < max_bytes {
        let Some(rows) = group.next_rows()? else { return Ok(None) };
        json.clear();
        rows.write(&mut json)?;
        let (piece, piece_bytes) = convert(&mut json);
        pieces.push(Ok(piece));
        bytes += piece_bytes;
    }
    Ok(Some(group))
}
