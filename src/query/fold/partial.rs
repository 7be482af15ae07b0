//! The share of the fold that any thread can do: it sums up some rows of a batch, knowing nothing of
//! the trace before them. What is left for the ordered thread follows the number of distinct tools
//! in the rows, not the number of rows.

use std::borrow::Cow;
use std::sync::Arc;

use super::detail::{self, Kept};
use super::failures::FailureBlock;
use crate::table::filter::{Filter, Sieve};
use crate::table::measures::Tally;
use crate::table::prices::PricedBatch;
use crate::table::{Batch, Label, Period, Row, Status, Subject, Table};

/// No sum of up to 2^24 numbers below this can overflow.
const SAFE_NUMBER: u64 = 1 << 40;
const SAFE_ROWS: usize = 1 << 24;

/// What a fold wants of its partials.
#[derive(Clone)]
pub struct Recipe {
    pub filter: Arc<Filter>,
    pub lists_failures: bool,
    pub detail: Option<detail::Recipe>,
}

pub struct Partial {
    /// The rows that the filter kept, unless it keeps all.
    pub kept: Option<Vec<Row>>,
    /// In order of first appearance.
    pub tools: Vec<(Label, Tally)>,
    pub total: Tally,
    pub period: Period,
    /// The sums wrap, so where this is set the rows must be added up again, with checks.
    pub may_have_wrapped: bool,
    /// It names a tool by its index in `tools`.
    pub failures: FailureBlock,
    pub detail: Option<detail::Partial>,
}

impl Recipe {
    pub fn filtered_partial(&self, batch: &Batch, rows: &[Row]) -> Partial {
        let batch = &PricedBatch::new(&self.filter.prices, batch);
        let mut sieve = Sieve::new(&self.filter, batch);
        let (rows, picked) = (sieve.calls(rows), sieve.picks_among());
        self.partial(batch, rows, &mut |subject| sieve.keeps(subject), picked)
    }

    /// `keeps` and `picked` are as in [`Kept`].
    pub fn partial(
        &self,
        batch: &PricedBatch<'_>,
        rows: Cow<'_, [Row]>,
        keeps: &mut dyn FnMut(Subject<'_>) -> bool,
        picked: Table,
    ) -> Partial {
        const UNSEEN: u32 = u32::MAX;
        let mut index_of = vec![UNSEEN; batch.labels.len()];
        let mut tools = Vec::with_capacity(index_of.len().min(rows.len()));
        let (mut period, mut failures, mut all_bits) = (Period::EMPTY, FailureBlock::default(), 0);
        for (position, row) in rows.iter().enumerate() {
            let index = &mut index_of[row.tool.index()];
            if *index == UNSEEN {
                *index = tools.len() as u32;
                tools.push((row.tool, Tally::default()));
            }
            let tally = &mut tools[*index as usize].1;
            tally.merge(&Tally::of(row));
            all_bits |= row.duration_ms | row.input_tokens | row.output_tokens;
            if row.extras == Row::PLAIN {
                period.merge(Period::of(row));
            } else {
                let extras = batch.extras(row);
                period.merge(if extras.unknown.started_at_ms {
                    Period::EMPTY
                } else {
                    Period::of(row)
                });
                tally.record_extras(&extras);
                if extras.status == Status::Error && self.lists_failures {
                    failures.push(position as u64, *index, extras.error);
                }
            }
        }
        let mut total = Tally::default();
        tools.iter().for_each(|(_, tally)| total.merge(tally));
        let detail = self.detail.as_ref().map(|recipe| {
            recipe.partial(Kept { batch, rows: &rows, keeps, picked }, &tools, &index_of)
        });
        Partial {
            tools,
            total,
            period,
            may_have_wrapped: all_bits >= SAFE_NUMBER || rows.len() > SAFE_ROWS,
            failures,
            detail,
            kept: if let Cow::Owned(kept) = rows { Some(kept) } else { None },
        }
    }
}
