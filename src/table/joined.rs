//! What a [`Join`](super::filter::Join) has found out about turns and runs.

use foldhash::{HashMap, HashSet};

use super::{RunKey, Table, packed};

/// A run's key, and with it that of a turn, if the row is one.
pub type RowKey = (RunKey, Option<u64>);
pub type ColumnName = (Table, &'static str);

#[derive(Default)]
pub struct Joined {
    pub columns: Vec<ColumnName>,
    /// For each turn or run that has any, its values for those columns, [packed].
    pub values: HashMap<RowKey, Box<str>>,
    /// The turns and runs that failed for one of the filter's causes.
    pub with_cause: HashSet<RowKey>,
    /// The lowest table to which one of those causes belongs. One that no turn or run has is a call's.
    pub table_of_causes: Table,
}

impl Joined {
    pub fn value(&self, column: ColumnName, (run, turn): RowKey) -> Option<&str> {
        let turn = if column.0 == Table::Turns { Some(turn?) } else { None };
        let position = self.columns.iter().position(|&known| known == column)?;
        packed::parts(self.values.get(&(run, turn))?).nth(position).filter(|it| !it.is_empty())
    }

    pub fn has_cause(&self, (run, turn): RowKey) -> bool {
        self.with_cause.contains(&(run, None)) || self.with_cause.contains(&(run, turn))
    }
}
