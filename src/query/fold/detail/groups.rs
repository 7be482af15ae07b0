//! Calls, turns and runs by the values of some keys.

use super::calls::CallSums;
use crate::error::{Error, ErrorKind, Result};
use crate::query::group_by::GroupBy;
use crate::table::measures::{Group, Models};
use crate::table::prices::PricedBatch;
use crate::table::secrets::{Mask, Secrets};
use crate::table::{Extras, Grouping, Memo, Row, Subject, Turn, pack, packed};

/// The first this many groups, in trace order, get rows of their own.
const MAX_GROUPS: usize = 100_000;

pub struct Groups {
    pub by: Grouping,
    /// A row's key has its values, [packed]. One that is unknown is empty. A group is large, and
    /// its box spares copying it as the table grows and as a report sorts it.
    pub rows: GroupBy<Box<Group>, MAX_GROUPS>,
    /// Another table's overflow row has been merged, which may hide calls of any of our rows.
    pub may_lack_calls: bool,
}

/// The groups of some rows, worked out on any thread.
pub struct PartialGroups {
    turns: GroupBy<Models>,
    /// These have the same numbers.
    calls: CallSums,
}

impl PartialGroups {
    pub fn of(by: &Grouping, batch: &PricedBatch<'_>, rows: &[Row], turns: &[Turn]) -> Self {
        let mut groups =
            Self { turns: GroupBy::default(), calls: CallSums::with_capacity(0, rows.len()) };
        let (mut memo, mut key) = (Memo::new(&by.keys, &by.zone), String::new());
        for row in rows {
            let number = memo.of_scope(row.scope).unwrap_or_else(|| {
                groups.number(Subject::of_call(batch, row), batch, &mut memo, &mut key)
            });
            // Two copies of the same steps, so that the compiler can simplify the common one.
            match row.extras {
                Row::PLAIN => groups.calls.record(number, (batch, row, &Extras::default()), true),
                _ => groups.calls.record(number, (batch, row, &batch.extras(row)), true),
            }
        }
        for turn in turns {
            let number = groups.number(turn.subject(), batch, &mut memo, &mut key);
            groups.turns[number].record_turn(batch, turn);
        }
        groups.calls.finish();
        groups
    }

    fn number(
        &mut self,
        subject: Subject<'_>,
        batch: &PricedBatch<'_>,
        memo: &mut Memo<'_, usize>,
        key: &mut String,
    ) -> usize {
        memo.get(subject, batch, |values| {
            pack(key, values);
            let number = self.turns.number(key).expect("the table has no cap");
            self.calls.make_room_for(self.turns.len());
            number
        })
    }
}

impl Groups {
    pub fn new(by: Grouping) -> Self {
        Self { by, rows: GroupBy::default(), may_lack_calls: false }
    }

    pub fn merge_partial(&mut self, partial: &PartialGroups) {
        for ((key, models), (sums, times)) in partial.turns.iter().zip(partial.calls.iter()) {
            let group = self.rows.row(key);
            sums.add_to(group, times);
            group.models.merge(models);
        }
    }

    /// `other` must have our keys, and may have more.
    pub fn merge(&mut self, other: Option<Self>) -> Result<()> {
        let positions = other.as_ref().and_then(|other| self.by.positions_in(&other.by));
        let has = other.as_ref().map_or("no groups".into(), |it| format!("groups by {}", it.by));
        let Some((other, positions)) = other.zip(positions) else {
            let message = format!(
                "the snapshot has {has}, so it cannot be grouped by {}; make it again with --by, or read the trace",
                self.by
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        let is_plain_copy = self.rows.len() == 0 && self.by.keys.len() == other.by.keys.len();
        self.may_lack_calls |=
            other.may_lack_calls || other.rows.overflow.is_some() && !is_plain_copy;
        self.rows.merge_as(other.rows, |key| {
            packed::all(positions.iter().map(|&position| packed::parts(key).nth(position))).into()
        });
        Ok(())
    }

    pub fn mask(&mut self) {
        self.rows
            .rows_mut()
            .filter(|group| !group.models.is_empty())
            .for_each(|group| group.models.mask());
        let has_secret = |(position, value): (usize, &str)| {
            Secrets::Masked.value(&self.by.keys[position].name, value) != value
        };
        // Many groups share a value, and few values have a secret.
        let values = self.rows.iter().flat_map(|(key, _)| packed::parts(key).enumerate());
        if values.collect::<foldhash::HashSet<_>>().into_iter().any(has_secret) {
            self.rows.rename(|key| {
                let named = self.by.keys.iter().zip(packed::parts(key));
                let mut masked = String::new();
                pack(
                    &mut masked,
                    named.map(|(key, value)| Some(Secrets::Masked.value(&key.name, value))),
                );
                masked.into()
            });
        }
    }
}
