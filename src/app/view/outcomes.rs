//! What the head of a report says of tasks.

use crate::table::units::{count, counted, mean, percent};
use crate::{Difference, TaskOutcomes};

const NAMED_DIFFERENCES: usize = 3;

pub fn describe(outcomes: &TaskOutcomes) -> Option<String> {
    // For one attempt, the line on runs has said it all.
    if outcomes.attempts == 1 {
        return None;
    }
    let mut text =
        format!("{}, {} solved", count(outcomes.tasks), percent(outcomes.solve_rate.into()));
    text.extend(
        outcomes.standard_error.map(|error| format!(" (standard error {})", percent(error.into()))),
    );
    if let ([_, .., any], [_, .., all]) = (&outcomes.pass_at_k[..], &outcomes.pass_all_k[..]) {
        let k = outcomes.pass_at_k.len();
        text +=
            &format!("; pass@{k} {}, pass^{k} {}", percent((*any).into()), percent((*all).into()));
    }
    if outcomes.attempts > outcomes.tasks {
        text += &format!(
            "; {} always solved, {} never",
            count(outcomes.always_solved),
            count(outcomes.never_solved)
        );
    }
    if outcomes.left_out > 0 {
        text += &format!("; {} without a reward left out", counted(outcomes.left_out, "run"));
    }
    Some(text)
}

pub fn differences(outcomes: &TaskOutcomes) -> Option<String> {
    if outcomes.differences.is_empty() {
        let nothing = "in no clear way from solved ones at the same task: not in calls, failures, tokens or tools";
        return outcomes.has_looked_for_differences().then(|| format!("attempts differ {nothing}"));
    }
    let describe = |Difference { figure, tool, failed, solved, .. }: &Difference| {
        let [failed, solved] = [*failed, *solved].map(f64::from);
        match tool {
            Some(tool) => format!("{} use {tool} against {}", percent(failed), percent(solved)),
            None => {
                let noun = if *figure == "errors" { "failed calls" } else { figure };
                format!("{} {noun} against {}", mean(failed), mean(solved))
            }
        }
    };
    let described: Vec<_> =
        outcomes.differences.iter().take(NAMED_DIFFERENCES).map(describe).collect();
    Some(format!("attempts differ from solved ones at the same task: {}", described.join("; ")))
}
