//! Findings on how runs and turns ended.

use super::finder::{CAUSE_CHARS, Finder, Found, MIN_MS, NAME_CHARS, NOTABLE_SHARE};
use super::{Facts, FindingKind};
use crate::query::fold::{Cause, Topic};
use crate::query::report::Measured;
use crate::query::rows::Exhibit;
use crate::query::statistics::{LEVEL, chi_squared};
use crate::table::Rate;
use crate::table::cause::CauseKind;
use crate::table::filter::{Flag, exact_glob};
use crate::table::units::{count, counted, cut, duration, percent, share};

/// A group has the failures if it has this share of them.
const MOST: f64 = 0.7;
const MIN_FAILURES: u64 = 3;

/// What can fail, with how many of them failed in a group and how many it has.
type Counted = (&'static str, fn(&Measured) -> Option<[u64; 2]>);

impl<'a> Finder<'a> {
    pub fn outcome(&self) -> Option<Found> {
        let all = &self.report.all_calls;
        let (solved, rewarded) = (all.get("solved").number()?, all.outcomes().rewarded);
        let mut text = match (rewarded, all.get("mean_reward").datum.spelling()) {
            (0, _) => return None,
            (1, Some(reward)) if self.run_count() == 1 => {
                format!(
                    "The run was {}, with a reward of {reward}",
                    if solved == 1 { "solved" } else { "not solved" }
                )
            }
            _ => format!(
                "{} of {} solved ({})",
                count(solved),
                self.runs(rewarded),
                percent(share(solved, rewarded))
            ),
        };
        if let unscored @ 1.. = self.run_count() - rewarded {
            text += &format!("; {} more had no reward", count(unscored));
        }
        let flags = [("--where", "reward<1".to_owned())];
        let command = self.invocation.list("runs", if solved < rewarded { &flags } else { &[] });
        let facts = Facts {
            count: Some(solved),
            runs: Some(rewarded),
            share: Some(Rate::new(solved, rewarded)),
            ..Facts::default()
        };
        Some(
            Found::new(FindingKind::Outcome, 1.0, text + ".", command, facts)
                .shown_by(self.exhibits(Topic::Unsolved)),
        )
    }

    /// The finding also tells of the turns or the calls that failed in like words.
    pub fn failed_runs(&mut self) -> Option<Found> {
        let outcomes = self.report.all_calls.outcomes();
        let (failed, cause) =
            (self.report.all_calls.get("failed").number()?, self.report.run_causes.first()?);
        let verb = self.report.coverage.crash_word();
        let mut text = format!(
            "{} of {} {verb} ({})",
            count(failed),
            self.runs(outcomes.ended),
            percent(share(failed, outcomes.ended))
        );
        text += &with_cause(cause, failed);
        let is_alike = |other: &&Cause| {
            other.kind == CauseKind::Failure && share_a_word(&cause.cause, &other.cause)
        };
        let of_turns = self.report.turn_causes.first().filter(is_alike);
        if let Some(alike) = of_turns.or_else(|| {
            self.report.causes.iter().find(is_alike).filter(|it| it.count >= cause.count)
        }) {
            text += &match &alike.tool {
                Some(tool) => format!(
                    "; {} of {} failed alike{}",
                    counted(alike.count, "call"),
                    cut(tool, NAME_CHARS),
                    losing(alike.work_ms)
                ),
                None => format!(
                    "; {} to models failed alike{}",
                    counted(alike.count, "request"),
                    losing(alike.total_duration_ms)
                ),
            };
            text += &if cause.cause.contains(&alike.cause) {
                ".".to_owned()
            } else {
                with_cause(alike, alike.count)
            };
            self.told_causes.push(alike.id);
        }
        let command = self.invocation.list("runs", &[("--where", "error=*".to_owned())]);
        let facts = Facts {
            cause: Some(cause.id),
            count: Some(failed),
            runs: Some(outcomes.ended),
            share: Some(Rate::new(failed, outcomes.ended)),
            ..Facts::default()
        };
        let evidence =
            self.report.run_causes.iter().flat_map(|cause| cause.exhibits.iter().cloned());
        Some(Found::new(FindingKind::FailedRuns, 1.0, text, command, facts).shown_by(evidence))
    }

    pub fn failed_turns(&self) -> Option<Found> {
        let ([failed, all], cause) =
            (self.report.failed_turns()?, self.report.turn_causes.first()?);
        let lost_ms = self.report.time.retry_ms;
        let weight = share(failed, all).max(self.of_time(lost_ms));
        if weight < NOTABLE_SHARE
            || self.told_causes.contains(&cause.id) && 2 * cause.count > failed
        {
            return None;
        }
        let text = format!(
            "{} of {} to models failed ({}){}{}",
            count(failed),
            counted(all, "request"),
            percent(share(failed, all)),
            losing(lost_ms),
            with_cause(cause, failed)
        );
        let command = self.invocation.list("turns", &[("--status", "error".to_owned())]);
        let facts = Facts {
            cause: Some(cause.id),
            count: Some(failed),
            share: Some(Rate::new(failed, all)),
            duration_ms: Some(lost_ms).filter(|&ms| ms > 0),
            ..Facts::default()
        };
        let evidence =
            self.report.turn_causes.iter().flat_map(|cause| cause.exhibits.iter().cloned());
        Some(Found::new(FindingKind::FailedTurns, weight, text, command, facts).shown_by(evidence))
    }

    pub fn failing_group(&self) -> Option<Found> {
        let groups = self.report.groups.as_deref()?;
        // A group by a call's own ending has the failures by definition.
        let is_ending = |key: &str| {
            matches!(
                key.rsplit('.').next(),
                Some("status" | "error" | "stopped_by" | "cause" | "cause_id")
            )
        };
        if groups.first()?.keys().any(|(key, _)| is_ending(key)) {
            return None;
        }
        let kinds: [Counted; 3] = [
            ("runs", |group| {
                group
                    .outcomes
                    .as_ref()
                    .and_then(|it| Some([group.get("failed").number()?, it.ended]))
            }),
            ("turns", |group| {
                (!group.models.is_empty() && group.get("failed_turns").is_known())
                    .then(|| group.failed_turns())
            }),
            ("calls", |group| Some([group.tally.errors, group.tally.calls])),
        ];
        kinds.into_iter().find_map(|kind| self.group_with_failures(groups, kind))
    }

    fn group_with_failures(&self, groups: &[Measured], (table, counts): Counted) -> Option<Found> {
        let sum = |side: usize| {
            groups.iter().filter_map(counts).map(|it| it[side]).fold(0, u64::saturating_add)
        };
        let group = groups
            .iter()
            .rev()
            .filter(|group| group.values().is_some())
            .max_by_key(|group| counts(group))?;
        let ([failed, own], all_failed, all) = (counts(group)?, sum(0), sum(1));
        let others = [all_failed - failed, all - own];
        let [of_others, of_own] = [share(others[0], others[1]), share(failed, own)];
        let stands_out = chi_squared(others, [failed, own]) < LEVEL
            || failed == all_failed && share(own, all) <= 0.5;
        if failed < MIN_FAILURES
            || share(failed, all_failed) < MOST
            || of_own < 2.0 * of_others
            || !stands_out
        {
            return None;
        }

        let (name, verb) = (
            group.to_string(),
            if table == "runs" { self.report.coverage.crash_word() } else { "failed" },
        );
        let text = format!(
            "{} has {} {} {verb} {table}: {} of its {table} {verb}, against {} of the others'.",
            cut(&name, CAUSE_CHARS),
            if failed == all_failed {
                "all".to_owned()
            } else {
                format!("{} of the", count(failed))
            },
            count(all_failed),
            percent(of_own),
            percent(of_others)
        );
        let condition = |(key, value): (&str, Option<&str>)| {
            ("--where", format!("{key}={}", exact_glob(value.unwrap_or_default())))
        };
        let mut flags: Vec<Flag> = group.keys().map(condition).collect();
        flags.push(if table == "runs" {
            ("--where", "error=*".to_owned())
        } else {
            ("--status", "error".to_owned())
        });
        let facts = Facts {
            name: Some(name),
            count: Some(failed),
            share: Some(Rate::new(failed, own)),
            ..Facts::default()
        };
        let mut worst: Vec<_> =
            groups.iter().filter_map(|group| Some((counts(group)?, group))).collect();
        worst.sort_by_key(|&(counts, _)| std::cmp::Reverse(counts));
        let evidence = worst.into_iter().map(|([failed, all], group)| Exhibit {
            name: Some(group.to_string()),
            count: Some(failed),
            of: Some(all),
            ..Exhibit::default()
        });
        Some(
            Found::new(FindingKind::Group, 1.0, text, self.invocation.list(table, &flags), facts)
                .shown_by(evidence),
        )
    }
}

/// Whether two causes have a word in common that says more than that something failed.
fn share_a_word(left: &str, right: &str) -> bool {
    const EMPTY_WORDS: [&str; 9] =
        ["after", "code", "error", "exception", "exit", "failed", "path", "time", "with"];
    let words = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| !c.is_alphabetic()).map(str::to_lowercase);
        words.filter(|word| word.len() >= 4 && !EMPTY_WORDS.contains(&&**word)).collect()
    };
    let right_words = words(right);
    left == right || words(left).iter().any(|word| right_words.contains(word))
}

pub fn losing(ms: u64) -> String {
    if ms < MIN_MS { String::new() } else { format!(", losing {}", duration(ms)) }
}

/// Ends a sentence on some failures with their commonest cause.
fn with_cause(cause: &Cause, failures: u64) -> String {
    let which = if cause.count < failures {
        format!("{} of them ", count(cause.count))
    } else {
        String::new()
    };
    format!(", {which}with: {}", cut(&cause.cause, CAUSE_CHARS))
}
