//! Reads a log that is a table. The worker that decodes a row group also extracts its facts.

use std::sync::Arc;

use crate::error::{Error, Place, Result};
use crate::read::formats::containers::Table;
use crate::read::formats::extract::LogFormat;
use crate::read::formats::framing::{self, Guard, TakeFacts};
use crate::scan::input::Progress;
use crate::scan::pool::Pool;
use crate::table::Wanted;

/// A fact may own some text, which is taken to weigh this much on average.
const BYTES_BESIDE_FACT: usize = 32;

pub struct LogTable {
    pub table: Table,
    /// The keys of the columns to read, or none for all.
    pub keys: Option<Vec<String>>,
    pub progress: Progress,
}

impl LogTable {
    /// Returns the length of the lines that the table stands for.
    pub(super) fn read<F: LogFormat>(
        self,
        pool: &Pool,
        wanted: &Wanted,
        guard: Option<Guard>,
        take: TakeFacts<'_, F::Fact>,
    ) -> Result<u64> {
        let wanted = wanted.clone();
        let extract = move |lines: &mut Vec<u8>| {
            let mut read = framing::read_lines::<F>(lines, &wanted, guard);
            let mut weight = 0;
            if let Ok((extracted, _)) = &mut read {
                extracted.facts.shrink_to_fit();
                weight = size_of_val(&*extracted.facts) + extracted.facts.len() * BYTES_BESIDE_FACT;
            }
            (read, weight)
        };
        let mut origin = Place::START;
        for piece in self.table.pieces(self.keys.as_deref(), pool, Arc::new(extract))? {
            self.progress.check_cancelled().map_err(Error::reading)?;
            let (mut extracted, end) = piece?.map_err(|error| error.after(origin))?;
            take(&mut extracted, origin)?;
            origin = end.after(origin);
        }
        Ok(origin.byte)
    }
}
