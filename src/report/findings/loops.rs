//! Findings on calls that were made again and again.

use super::{CAUSE_CHARS, Finder, FindingKind, MIN_MS, NOTABLE_SHARE, Named, Ranked, cut, times};
use crate::filter::exact_glob;
use crate::units::{duration, percent};

impl Finder<'_> {
    pub fn repeat(&self) -> Option<Ranked> {
        let part = |count, ms: Option<u64>| self.of_calls(count).max(self.of_time(ms.unwrap_or(0)));
        let repeats =
            self.report.repeats.iter().rev().map(|it| (part(it.count, it.total_duration_ms), it));
        let (part, repeat) = repeats
            .max_by(|left, right| left.0.total_cmp(&right.0))
            .filter(|it| it.0 >= NOTABLE_SHARE)?;
        let named = Named {
            tool: &repeat.tool,
            subtool: repeat.subtool.as_deref(),
            metrics: &self.report.all_calls,
        };
        let text = format!(
            "{} ran {} with the same arguments and result{}{}",
            named.name(),
            times(repeat.count),
            self.cost(repeat.count, repeat.total_duration_ms.unwrap_or(0)),
            repeat
                .argument
                .as_deref()
                .map_or(".".to_owned(), |it| format!(": {}", cut(it, CAUSE_CHARS)))
        );
        let session = repeat
            .session
            .as_deref()
            .map(|session| ("--where", format!("session={}", exact_glob(session))));
        self.found(
            FindingKind::Loop,
            part,
            text,
            &Vec::from_iter([named.flag()].into_iter().chain(session)),
        )
    }

    pub fn streak(&self) -> Option<Ranked> {
        let streak = self.report.streaks.first()?;
        let part = self.of_calls(streak.errors).max(self.of_time(streak.total_duration_ms));
        (part >= NOTABLE_SHARE).then_some(())?;
        let named = Named {
            tool: &streak.tool,
            subtool: streak.subtool.as_deref(),
            metrics: &self.report.all_calls,
        };
        let text = format!(
            "{} failed {} in a row{}.",
            named.name(),
            times(streak.errors),
            self.cost(streak.errors, streak.total_duration_ms)
        );
        let file = streak
            .position
            .as_ref()
            .filter(|_| self.report.coverage.files > 1)
            .map(|at| ("--where", format!("file={}", exact_glob(&at.file))));
        self.found(
            FindingKind::Loop,
            part,
            text,
            &Vec::from_iter([named.flag(), ("--status", "error".into())].into_iter().chain(file)),
        )
    }

    fn cost(&self, calls: u64, ms: u64) -> String {
        match ms {
            MIN_MS.. if self.of_time(ms) > self.of_calls(calls) => format!(
                ", taking {} ({} of all tool time)",
                duration(ms),
                percent(self.of_time(ms))
            ),
            _ => format!(" ({} of calls)", percent(self.of_calls(calls))),
        }
    }
}
