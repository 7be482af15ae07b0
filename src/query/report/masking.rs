//! The secrets in a report.

use super::Report;
use crate::table::secrets::Mask;

impl Report {
    /// Hides passwords, tokens and keys, as well as it can. No cause's id changes. Only a report of a fold
    /// [with secrets](crate::Fold::with_secrets) has any left to hide.
    pub fn redact(&mut self) {
        self.mask_rows();
        for tool in &mut self.tools {
            tool.tool.mask();
            tool.subtools.iter_mut().for_each(|subtool| subtool.subtool.mask());
        }
        self.groups.iter_mut().flatten().for_each(|group| group.key.redact());
    }

    /// Masks all but the names of tools, subtools and groups, which the fold masks as it ends. Every field
    /// is named here, so that one which is added cannot be forgotten.
    pub(super) fn mask_rows(&mut self) {
        let Self {
            findings,
            approvals,
            hooks,
            largest,
            causes,
            turn_causes,
            run_causes,
            streaks,
            repeats,
            slowest,
            models,
            unpriced_models,
            unused_servers,
            outcomes,
            costliest_runs,
            prompts,
            exhibits,
            scores,
            tools: _,
            groups: _,
            filters: _,
            coverage: _,
            totals: _,
            all_calls: _,
            time: _,
            ranked_by: _,
            timeline: _,
            sources: _,
            cost_usd: _,
            cost_usd_at_least: _,
            list_prices_of: _,
            runs_without_usage: _,
            context: _,
            cache_breaks: _,
            runs: _,
            input_cost: _,
            moments: _,
        } = self;
        let rows: [&mut dyn Mask; 12] = [
            hooks,
            largest,
            causes,
            turn_causes,
            run_causes,
            streaks,
            repeats,
            slowest,
            unpriced_models,
            unused_servers,
            costliest_runs,
            prompts,
        ];
        rows.into_iter().for_each(Mask::mask);
        for finding in findings {
            finding.text.mask();
            finding.evidence.mask();
        }
        for approval in approvals {
            approval.tool.mask();
            approval.subtool.mask();
        }
        for difference in outcomes.iter_mut().flat_map(|outcomes| &mut outcomes.differences) {
            difference.tool.mask();
        }
        models.iter_mut().flatten().for_each(|model| model.model.mask());
        exhibits.iter_mut().for_each(|(_, exhibit)| exhibit.mask());
        mask_scores(scores);
    }
}

/// The tasks stay in order of name, and those whose names differ only in a secret become one.
fn mask_scores(scores: &mut Vec<(String, [u64; 2])>) {
    scores.iter_mut().for_each(|(task, _)| task.mask());
    scores.sort();
    scores.dedup_by(|(task, score), (kept_task, kept)| {
        if task == kept_task {
            *kept = [kept[0].saturating_add(score[0]), kept[1].saturating_add(score[1])];
        }
        task == kept_task
    });
}
