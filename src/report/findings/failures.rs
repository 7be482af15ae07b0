//! Findings on what failed.

use super::{
    CAUSE_CHARS, Finder, FindingKind, MIN_MS, NAME_CHARS, NEARLY_ALL, NOTABLE_SHARE, Ranked, cut,
    times,
};
use crate::cause::CauseKind;
use crate::fold::Cause;
use crate::units::{count, counted, duration, percent, share};

const MIN_FAILURES: u64 = 3;

impl<'a> Finder<'a> {
    /// The one that lost the most time, if that is much, and the one that came most often.
    pub fn causes(&self) -> [Option<&'a Cause>; 2] {
        let causes = || {
            self.report
                .causes
                .iter()
                .rev()
                .filter(|cause| matches!(cause.kind, CauseKind::Failure | CauseKind::Denial))
        };
        let costliest = causes().max_by_key(|cause| cause.total_duration_ms);
        let costliest = costliest.filter(|cause| {
            cause.total_duration_ms >= MIN_MS
                && self.of_time(cause.total_duration_ms) >= NOTABLE_SHARE
        });
        let commonest = causes()
            .max_by_key(|cause| cause.count)
            .filter(|cause| self.are_many_failures(cause.count));
        [
            costliest,
            commonest
                .filter(|cause| costliest.is_none_or(|costliest| cause.count > costliest.count)),
        ]
    }

    pub fn failure(&self, cause: &Cause) -> Option<Ranked> {
        let (of_calls, of_time) =
            (self.of_calls(cause.count), self.of_time(cause.total_duration_ms));
        let at_least = if cause.lower_bound { "at least " } else { "" };
        let lost = match cause.total_duration_ms {
            ms @ MIN_MS.. => {
                format!(", losing {} ({} of all tool time)", duration(ms), percent(of_time))
            }
            _ => String::new(),
        };
        let text = match &cause.tool {
            Some(tool) => {
                let (tool, why) = (cut(tool, NAME_CHARS), cut(&cause.cause, CAUSE_CHARS));
                format!(
                    "{tool} failed {at_least}{} ({} of calls){lost}, with: {why}",
                    times(cause.count),
                    percent(of_calls)
                )
            }
            None => format!(
                "A rule or a hook denied {} ({} of all){lost}.",
                counted(cause.count, "call"),
                percent(of_calls)
            ),
        };
        self.found(
            FindingKind::Failure,
            of_calls.max(of_time),
            text,
            &[("--cause", cause.id.to_string())],
        )
    }

    /// Unless one of `causes` already accounts for most of its failures.
    pub fn failing_tool(&self, causes: [Option<&Cause>; 2]) -> Option<Ranked> {
        let failures = self.report.totals.total_errors;
        let worst = self.heaviest(|it| it.stats.errors, failures, NEARLY_ALL)?;
        let stats = &worst.metrics.stats;
        let of_tool = |cause: &&Cause| cause.tool.as_deref() == Some(worst.tool);
        let is_told = causes
            .into_iter()
            .flatten()
            .filter(of_tool)
            .any(|cause| 2 * cause.count > stats.errors);
        let has_own_causes = self.report.causes.iter().filter(of_tool).nth(1).is_some();
        (has_own_causes && !is_told && self.are_many_failures(stats.errors)).then_some(())?;
        let text = format!(
            "{} failed in {} of its {}, {} of all failures.",
            worst.name(),
            if stats.errors == stats.calls { "all".to_owned() } else { count(stats.errors) },
            counted(stats.calls, "call"),
            percent(share(stats.errors, failures))
        );
        let flags = [worst.flag(), ("--status", "error".into())];
        self.found(FindingKind::FailingTool, self.of_calls(stats.errors), text, &flags)
    }

    fn are_many_failures(&self, failures: u64) -> bool {
        let is_unhealthy = self.of_calls(self.report.totals.total_errors) >= NOTABLE_SHARE / 2.0;
        is_unhealthy && failures >= MIN_FAILURES || self.of_calls(failures) >= 2.5 * NOTABLE_SHARE
    }
}
