//! Findings on where the time went. None rests on work that is only an upper bound.

use super::finder::{CAUSE_CHARS, Finder, Found, LARGE_SHARE, MIN_MS, NOTABLE_SHARE, Named, times};
use super::{Facts, FindingKind};
use crate::query::fold::{Cause, Topic};
use crate::query::report::parts::Approval;
use crate::query::report::{Measured, Ranking};
use crate::table::Rate;
use crate::table::measures::Profile;
use crate::table::units::{count, counted, cut, duration, percent, share};

const SLOW_MS: u64 = 5000;
/// Less waiting than this is nothing that a person would change a setting for.
const MIN_WAIT_MS: u64 = 10_000;
const NAMED_COMMANDS: usize = 3;

impl Finder<'_> {
    pub fn work(&self) -> Option<Found> {
        let (all, has_hints) =
            (&self.report.all_calls, self.report.ranked_by == Ranking::RankedWorkMs);
        let work_ms =
            |of: &Measured| if has_hints { of.sure_work_ms() } else { of.tally.total_duration_ms };
        let total_ms = self.report.ranked_by.time_ms(all);
        let (named, row) = self.heaviest(work_ms, total_ms, 0.0)?;
        let (ms, calls) = (work_ms(row), row.tally.timed_calls());
        let part = share(ms, total_ms);
        let is_slow = part >= 1.5 * share(calls, all.tally.timed_calls())
            || ms / calls.max(1) >= SLOW_MS
            || ms >= MIN_MS * calls && part >= 0.5 && calls < all.tally.timed_calls();
        let is_told = |cause: &&Cause| {
            self.told_causes.contains(&cause.id) && cause.tool.as_deref() == Some(named.tool)
        };
        let told_ms: u64 =
            self.report.causes.iter().filter(is_told).map(|cause| cause.work_ms).sum();
        // Beside a model that takes most of the time, even the slowest tool may not matter.
        let weight = if self.report.time.model_ms.is_some() { self.of_time(ms) } else { part };
        if !is_slow
            || ms < MIN_MS
            || part < LARGE_SHARE
            || weight < LARGE_SHARE / 3.0
            || share(told_ms, ms) >= 0.7
        {
            return None;
        }

        let at_least = if ms < row.work_ms() { "at least " } else { "" };
        let of = if has_hints { "the tools' work" } else { "all tool time" };
        let text = format!(
            "{} took {at_least}{} in {}, {} of {of}.",
            named.name(),
            duration(ms),
            counted(calls, "call"),
            percent(part)
        );
        let sort = if all.profile.waiting_ms > 0 { "work_ms" } else { "duration" };
        let command = self.invocation.list("calls", &[named.flag(), ("--sort", sort.into())]);
        let facts = Facts {
            count: Some(calls),
            share: Some(Rate::new(ms, total_ms)),
            duration_ms: Some(ms),
            ..named.facts()
        };
        let evidence = self.exhibits_of(named, Topic::Work, &self.report.slowest);
        Some(Found::new(FindingKind::Time, weight, text, command, facts).shown_by(evidence))
    }

    pub fn approvals(&self) -> Option<Found> {
        let Profile { approval_ms, approval_calls, .. } = self.report.all_calls.profile;
        let weight = self.of_time(approval_ms);
        if approval_ms < MIN_WAIT_MS || weight < LARGE_SHARE / 1.5 {
            return None;
        }
        let describe = |it: &Approval| {
            let name = Named { tool: &it.tool, subtool: it.subtool.as_deref() }.name();
            format!("{name} ({}, {})", count(it.approval_calls), duration(it.approval_ms))
        };
        let most: Vec<_> =
            self.report.approvals.iter().take(NAMED_COMMANDS).map(describe).collect();
        let mut text = format!(
            "{} waited {} for approvals or hooks, {} of the time; most often {}",
            counted(approval_calls, "call"),
            duration(approval_ms),
            percent(weight),
            most.join(", ")
        );
        let mut others = self.report.approvals.iter().skip(NAMED_COMMANDS);
        text.extend(
            others
                .find(|it| 2 * it.approval_ms > approval_ms)
                .map(|it| format!("; longest {}", describe(it))),
        );
        text.push('.');
        let command = self
            .invocation
            .list("calls", &[("--where", "approval_ms>0".into()), ("--sort", "duration".into())]);
        let share = Some(Rate::new(approval_ms, self.report.time.total_ms()));
        let facts = Facts {
            count: Some(approval_calls),
            share,
            duration_ms: Some(approval_ms),
            ..Facts::default()
        };
        Some(
            Found::new(FindingKind::Waiting, weight, text, command, facts)
                .shown_by(self.exhibits(Topic::Approval)),
        )
    }

    pub fn hook(&self) -> Option<Found> {
        let hook = self.report.hooks.first()?;
        let (ms, weight) = (hook.total_duration_ms, self.of_time(hook.total_duration_ms));
        if weight < NOTABLE_SHARE || ms < MIN_WAIT_MS && weight < LARGE_SHARE || ms < MIN_MS {
            return None;
        }
        let text = format!(
            "The hook {} ran {} and took {}, {} of the time.",
            cut(&hook.hook, CAUSE_CHARS),
            times(hook.count),
            duration(ms),
            percent(weight)
        );
        let command = match hook.hook.contains("ToolUse") {
            true => self
                .invocation
                .list("calls", &[("--where", "hook_ms>0".into()), ("--sort", "duration".into())]),
            false => self.invocation.whole_report(),
        };
        let share = Some(Rate::new(ms, self.report.time.total_ms()));
        let facts = Facts {
            name: Some(hook.hook.clone()),
            count: Some(hook.count),
            share,
            duration_ms: Some(ms),
            ..Facts::default()
        };
        let evidence =
            self.exhibits(Topic::Hook).filter(|exhibit| exhibit.name.as_ref() == Some(&hook.hook));
        Some(Found::new(FindingKind::Hook, weight, text, command, facts).shown_by(evidence))
    }
}
