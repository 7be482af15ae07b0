//! Ends a detailed fold. Every report and snapshot is made from [`Fold::finish`], so this is the one place
//! where their secrets are masked.

use super::{Detail, Fold, Subtools};
use crate::error::Result;
use crate::query::record::Record;
use crate::table::secrets::{Mask, Secrets, masked};

impl Fold {
    /// Unless it shows secrets, the rows whose names differ only in a secret become one. So a snapshot, which
    /// cannot tell them apart, has the rows of its trace.
    pub(crate) fn finish(&mut self) -> Result<Detail> {
        let (mut detail, secrets) = (self.take_detail()?, self.secrets);
        detail.close_runs();
        if secrets == Secrets::Masked {
            self.mask_tools(&mut detail)?;
            detail.groups.iter_mut().for_each(|groups| groups.mask());
            detail.of_turns.mask();
            detail.runs.tasks.mask();
        }
        let Detail { causes, turn_causes, run_causes, .. } = &mut detail;
        for causes in [causes, turn_causes, run_causes] {
            causes.rows_mut().for_each(|cause| cause.hide(secrets));
        }
        detail.exhibits.rows_mut().for_each(|exhibit| exhibit.hide(secrets));
        detail.runs.costliest.rows_mut().for_each(|run| run.hide(secrets));
        detail.story.0.rows_mut().for_each(|prompt| prompt.hide(secrets));
        detail
            .slowest
            .rows_mut()
            .chain(detail.largest.rows_mut())
            .for_each(|call| call.hide(secrets));
        detail.streaks.longest.rows_mut().for_each(|streak| streak.hide(secrets));
        detail.repeats.most.rows_mut().for_each(|repeat| repeat.hide(secrets));
        Ok(detail)
    }

    fn mask_tools(&mut self, detail: &mut Detail) -> Result<()> {
        let mut slots = Vec::from_iter(0..self.tools.len());
        if self.tools.iter().any(|(name, _)| masked(name) != name) {
            let (tools, profiles) =
                (std::mem::take(&mut self.tools), std::mem::take(&mut detail.tools));
            for (((name, tally), profile), slot) in tools.iter().zip(profiles).zip(&mut slots) {
                *slot = self.add_tool(&masked(name), tally)?;
                detail.tools.resize_with(self.tools.len(), Default::default);
                detail.tools[*slot].merge(&profile);
            }
            self.failures.move_to_slots(&slots)?;
        }
        detail.subtools.rows.rename(|key| {
            let (slot, label) = Subtools::split_key(key);
            Subtools::key(slots[slot], &masked(label)).into()
        });
        Ok(())
    }
}
