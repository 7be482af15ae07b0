//! Reads snapshots. The checksum catches damage, and the counts are checked against each other as
//! well, since the fold's unchecked sums rest on them.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use super::VERSION;
use super::lines::{Header, Line};
use crate::error::Result;
use crate::query::fold::{
    Cause, Detail, Fold, Group, Grouping, Groups, Moments, OWNER_OF_RUNS, OWNER_OF_TURNS, Period,
    Profile, RunMoments, Source, Tally,
};
use crate::scan::stored_lines::LineReader;
use crate::table::cause::{MASKS_VERSION, Reason};
use crate::table::prices::{Cost, Prices};
use crate::table::secrets::Mask;
use crate::table::{LoggedKey, Rate};

/// Reads one snapshot, or several that were concatenated, keeping at most `max_errors` failures.
pub fn load(input: impl Read, name: &Arc<str>, max_errors: u64, prices: &Prices) -> Result<Fold> {
    let mut lines = LineReader::new("snapshot", input);
    let mut fold = load_one(&mut lines, max_errors, prices)?;
    fold.logged_keys.name_snapshot(name);
    while lines.has_more()? {
        let mut later = load_one(&mut lines, max_errors, prices)?;
        later.logged_keys.name_snapshot(&format!("a later snapshot in {name}").into());
        fold.append(later)?;
    }
    Ok(fold)
}

fn load_one(lines: &mut LineReader<impl Read>, max_errors: u64, prices: &Prices) -> Result<Fold> {
    let header: Header = lines.read()?;
    lines.check_version(header.agenttrace_snapshot, VERSION)?;
    let mut loader = Loader {
        fold: Fold::new().max_errors(max_errors),
        detail: Detail::new(),
        cost: None,
        has_work_of_causes: header.agenttrace_snapshot >= 3,
        masks_differ: header.masks != MASKS_VERSION,
        new_patterns: HashMap::new(),
        in_subtools: Tally::default(),
        in_causes: Tally::default(),
        in_groups: Tally::default(),
        listed: 0,
        next_index: 0,
    };
    loader.detail.recipe.prices = prices.clone();
    loop {
        match lines.read()? {
            Line::End { crc32 } => {
                lines.check_sum(crc32)?;
                return loader.finish().ok_or_else(|| lines.corrupted("its counts disagree"));
            }
            Line::Failure { index, tool, error } => {
                loader
                    .check_failure(index, tool)
                    .ok_or_else(|| lines.corrupted("a failure is out of place"))?;
                loader.fold.failures.record(index, tool, error.as_deref().map(str::as_bytes))?;
            }
            Line::Keys(distances) => {
                let key = |key: &mut u64, distance| {
                    *key = key.wrapping_add(distance);
                    Some(LoggedKey(*key))
                };
                loader
                    .fold
                    .logged_keys
                    .record(&distances.into_iter().scan(0, key).collect::<Vec<_>>())?;
            }
            line => loader.add(line).ok_or_else(|| lines.corrupted("its counts disagree"))?,
        }
    }
}

/// Its methods return `None` for counts that no fold could have had.
struct Loader {
    fold: Fold,
    detail: Detail,
    masks_differ: bool,
    /// If they do, the pattern that each stored one has become. An old one may have parts of a secret.
    new_patterns: HashMap<String, String>,
    /// Before version 3, the time of a cause is known to be work only in a trace without hints.
    has_work_of_causes: bool,
    /// What the turns cost when the snapshot was made.
    cost: Option<Cost>,
    /// What the subtools, the causes and the groups add up to.
    in_subtools: Tally,
    in_causes: Tally,
    in_groups: Tally,
    /// The failures in the list so far, and the lowest index that the next may have.
    listed: u64,
    next_index: u64,
}

impl Loader {
    fn add(&mut self, line: Line<'_>) -> Option<()> {
        let Self { fold, detail, masks_differ, new_patterns, .. } = self;
        let current = |cause, owner| if *masks_differ { masked_again(cause, owner) } else { cause };
        match line {
            Line::Trace {
                coverage,
                span,
                has_hints,
                has_all_turns,
                has_all_outcomes,
                lacks_subtool_calls,
                offered_servers,
                cost,
            } => {
                self.cost = cost;
                detail.offer(offered_servers);
                detail.lacks_subtool_calls = lacks_subtool_calls;
                detail.lacks_turns = !has_all_turns && coverage.has_logs();
                detail.lacks_outcomes = !has_all_outcomes && coverage.has_logs();
                (fold.coverage, fold.period) = (coverage, span.map_or(Period::EMPTY, Period::from));
                detail.has_hints = has_hints;
            }
            Line::Tool { name, tally, profile } => {
                let profile = checked(profile.into(), &tally)?;
                fold.total.checked_merge(&tally).ok()?;
                let slot =
                    fold.tools.slot(&name).ok().filter(|&slot| slot == detail.tools.len())?;
                *fold.tools.tally_mut(slot) = tally;
                detail.tools.push(profile);
            }
            Line::Subtool { tool, name, tally, profile } => {
                let profile =
                    checked(profile.into(), &tally).filter(|_| tool < detail.tools.len())?;
                self.in_subtools.checked_merge(&tally).ok()?;
                detail.subtools.insert((tool, name.into()), (tally, profile));
            }
            Line::Cause(mut cause) => {
                if !self.has_work_of_causes && !detail.has_hints {
                    cause.work_ms = cause.total_duration_ms;
                }
                (cause.work_ms <= cause.total_duration_ms).then_some(())?;
                let tally = Tally {
                    calls: cause.count,
                    total_duration_ms: cause.total_duration_ms,
                    ..Tally::default()
                };
                self.in_causes.checked_merge(&tally).ok()?;
                let (stored_pattern, cause) = (cause.cause.clone(), current(cause, None));
                if *masks_differ {
                    new_patterns.insert(stored_pattern, cause.cause.clone());
                }
                detail.causes.merge_row(cause);
            }
            Line::TurnCause(cause) => {
                detail.turn_causes.merge_row(current(cause, Some(OWNER_OF_TURNS)))
            }
            Line::Model(model) => model.add_to(&mut detail.models, &detail.recipe.prices)?,
            Line::CacheBreaks { reason, models } => {
                let lost = detail.cache_breaks.0.entry(reason.into()).or_default();
                for model in models {
                    model.add_to(lost, &detail.recipe.prices)?;
                }
            }
            Line::Hook(hook) => detail.hooks.record(&hook.hook, hook.count, hook.total_duration_ms),
            Line::CostlyRun(run) => detail.runs.costliest.0.record(run),
            Line::Exhibit(topic, exhibit) => detail.exhibits.record(topic, exhibit),
            Line::Grouping { keys, zone, may_lack_calls } => {
                let by = Grouping::new(&keys, zone.parse().ok()?).ok()?;
                detail.groups.insert(Groups::new(by)).may_lack_calls = may_lack_calls;
            }
            Line::Group { values, tally, profile, models, runs, outcomes } => {
                let (groups, profile) = (detail.groups.as_mut()?, checked(profile.into(), &tally)?);
                values
                    .as_ref()
                    .is_none_or(|values| values.len() == groups.by.keys.len())
                    .then_some(())?;
                self.in_groups.checked_merge(&tally).ok()?;
                let mut group = Group { tally, profile, ..Group::default() };
                outcomes.fits(runs).then(|| group.add_runs(runs, &outcomes))?;
                models
                    .into_iter()
                    .try_for_each(|model| model.add_to(&mut group.models, &detail.recipe.prices))?;
                groups
                    .add(values.as_ref().map(|values| values.iter().map(Option::as_deref)), &group);
            }
            Line::Runs(spreads) => {
                // Far more than there can be, and little enough to add up.
                spreads
                    .iter()
                    .all(|it| it.values.checked_len().is_some_and(|len| len < 1 << 48))
                    .then_some(())?;
                detail.runs.count = spreads[0].values.checked_len()?;
                detail.runs.spreads = spreads.map(|it| (it.values, it.max));
            }
            Line::Outcomes(outcomes) => {
                detail.runs.outcomes = Some(outcomes).filter(|it| it.fits(detail.runs.count))?
            }
            Line::Moments(moments) => {
                let moments = RunMoments(moments.map(|(count, sum, squares)| Moments {
                    count,
                    sum,
                    squares,
                }));
                detail.runs.moments = Some(moments).filter(|it| it.fits(detail.runs.count))?;
            }
            Line::Tasks { unrewarded } => detail.runs.tasks.unrewarded = unrewarded,
            Line::Task { name, attempts, users } => {
                attempts.iter().any(|it| it.0.count > 0).then_some(())?;
                detail.runs.tasks.add(
                    &name,
                    attempts.map(|it| it.0),
                    users.iter().map(|(tool, users)| (&**tool, *users)),
                );
            }
            Line::RunCause(cause) => {
                detail.run_causes.merge_row(current(cause, Some(OWNER_OF_RUNS)))
            }
            Line::Prompt(prompt) => detail.story.merge_prompt(prompt),
            Line::Context(context) => detail.context = context,
            Line::Timeline(timeline) => detail.timeline = timeline,
            Line::Streak(mut streak) => {
                match new_patterns.get(&streak.cause) {
                    Some(pattern) => streak.cause.clone_from(pattern),
                    None if *masks_differ => streak.cause.mask(),
                    None => {}
                }
                detail.streaks.longest.record(streak);
            }
            Line::Repeat(repeat) => detail.repeats.most.record(repeat),
            Line::Slowest(call) => detail.slowest.record(call),
            Line::Largest(call) => detail.largest.record(call),
            Line::Source { file, calls, errors, total_duration_ms } => {
                let error_rate = Rate::new(errors, calls);
                detail.sources.record(Source {
                    file,
                    calls,
                    errors,
                    error_rate,
                    total_duration_ms,
                });
            }
            Line::Keys(_) | Line::Failure { .. } | Line::End { .. } => return None,
        }
        Some(())
    }

    fn check_failure(&mut self, index: u64, tool: usize) -> Option<()> {
        (tool < self.fold.tools.len() && (self.next_index..self.fold.total.calls).contains(&index))
            .then_some(())?;
        self.next_index = index + 1;
        self.listed += 1;
        Some(())
    }

    fn finish(self) -> Option<Fold> {
        let Self {
            mut fold,
            mut detail,
            in_subtools: part,
            in_causes,
            in_groups,
            listed,
            cost,
            ..
        } = self;
        detail.lacks_dollars =
            !detail.models.is_empty() && cost != Some(detail.models.cost(&detail.recipe.prices));
        let total = fold.total;
        // A call whose start is unknown is not on the timeline.
        let agrees = detail.timeline.checked_calls()? <= total.calls
            && in_causes.calls == total.errors
            && (detail.groups.is_none() || in_groups == total)
            && listed <= total.errors
            && part.calls <= total.calls
            && part.total_duration_ms.max(in_causes.total_duration_ms) <= total.total_duration_ms
            && part.input_tokens <= total.input_tokens
            && part.output_tokens <= total.output_tokens;
        if listed < total.errors {
            fold.failures.shorten(listed);
        }
        fold.detail = Some(Box::new(detail));
        agrees.then_some(fold)
    }
}

fn checked(profile: Profile, tally: &Tally) -> Option<Profile> {
    let agrees = profile.durations.checked_len()?
        == tally.calls.checked_sub(tally.untimed_calls)?
        && tally.errors <= tally.calls
        && profile.sums.fits(tally.calls, tally.total_duration_ms);
    agrees.then_some(profile)
}

/// So that a cause stored under other masks is still the same cause as one read today. A cause that is
/// no tool's has an `owner`.
fn masked_again(cause: Cause, owner: Option<&str>) -> Cause {
    let owner = owner.or(cause.tool.as_deref()).unwrap_or_default();
    let of_example = || Reason::of(owner, cause.example.as_deref(), None);
    let reason = Reason::shared(cause.kind).unwrap_or_else(of_example);
    let Cause { id, kind, tool, cause: pattern, .. } = Cause::of(&reason);
    Cause { id, kind, tool: tool.filter(|_| cause.tool.is_some()), cause: pattern, ..cause }
}
