//! Reads snapshots. The checksum catches damage, and the counts are checked against each other as
//! well, since the fold's unchecked sums rest on them.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use super::VERSION;
use super::lines::{Header, Line};
use crate::error::Result;
use crate::query::fold::Spending;
use crate::query::fold::{Cause, Detail, DetailRecipe, Fold, Groups, Subtools, TaskSum};
use crate::query::group_by::Merge;
use crate::query::rows::Call;
use crate::scan::stored_lines::LineReader;
use crate::table::cause::{MASKS_VERSION, OWNER_OF_RUNS, OWNER_OF_TURNS, Reason};
use crate::table::measures::{Group, Moments, Profile, RunMoments, Tally};
use crate::table::prices::{Cost, Prices};
use crate::table::secrets::masked;
use crate::table::{Grouping, LoggedKey, Table, pack};

/// Reads one snapshot, or several that were concatenated, keeping at most `max_errors` failures.
pub fn load(input: impl Read, name: &Arc<str>, max_errors: u64, prices: &Prices) -> Result<Fold> {
    let mut lines = LineReader::new("snapshot", input);
    let mut fold = load_one(&mut lines, max_errors, prices)?;
    fold.logged_keys.name_snapshot(name);
    while lines.has_more()? {
        let mut later = load_one(&mut lines, max_errors, prices)?;
        later.logged_keys.name_snapshot(&format!("a later snapshot in {name}").into());
        fold.merge(later)?;
    }
    Ok(fold)
}

/// Returns the keys of a snapshot's groups. Any other input has none.
pub fn grouping_of(input: impl Read) -> Option<Grouping> {
    let mut lines = LineReader::new("snapshot", input);
    lines.read::<Header>().ok()?;
    loop {
        match lines.read().ok()? {
            Line::Grouping { keys, zone, .. } => return stored_grouping(&keys, &zone),
            Line::Timeline(_) | Line::End { .. } => return None,
            _ => {}
        }
    }
}

fn stored_grouping(keys: &[String], zone: &str) -> Option<Grouping> {
    Grouping::new(keys, Table::Calls, zone.parse().ok()?).ok()
}

fn load_one(lines: &mut LineReader<impl Read>, max_errors: u64, prices: &Prices) -> Result<Fold> {
    let header: Header = lines.read()?;
    lines.check_version(header.agenttrace_snapshot, VERSION)?;
    let mut loader = Loader {
        fold: Fold::new().max_errors(max_errors),
        detail: Detail::new(DetailRecipe { prices: prices.clone(), ..DetailRecipe::default() }),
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
                sums,
            } => {
                self.cost = cost;
                detail.of_turns.offered_servers = offered_servers;
                let is_lacking = |name: &&str| sums.iter().all(|kept| kept != name);
                detail.lacks.sums = Profile::SUMS.iter().copied().filter(is_lacking).collect();
                detail.subtools.may_lack_calls = lacks_subtool_calls;
                detail.lacks.turns = !has_all_turns && coverage.has_logs();
                detail.lacks.outcomes = !has_all_outcomes && coverage.has_logs();
                (fold.coverage, fold.period) = (coverage, span.unwrap_or_default());
                detail.has_hints = has_hints;
            }
            Line::Tool { name, tally, profile } => {
                profile.fits(&tally).then(|| fold.total.checked_merge(&tally))?.ok()?;
                fold.add_tool(&name, &tally).ok().filter(|&slot| slot == detail.tools.len())?;
                detail.tools.push(profile.into_owned());
            }
            Line::Subtool { tool, name, tally, profile } => {
                (profile.fits(&tally) && tool < detail.tools.len()).then_some(())?;
                self.in_subtools.checked_merge(&tally).ok()?;
                let number = detail.subtools.rows.number(&Subtools::key(tool, &name))?;
                detail.subtools.rows[number] =
                    Group { tally, profile: profile.into_owned(), ..Group::default() };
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
            Line::Model(model) => {
                model.add_to(&mut detail.of_turns.models, &detail.recipe.prices)?
            }
            Line::CacheBreaks { reason, models } => {
                let lost = detail.of_turns.cache_breaks.row(&reason);
                for model in models {
                    model.add_to(lost, &detail.recipe.prices)?;
                }
            }
            Line::Hook(hook) => {
                detail.of_turns.record_hook(&hook.hook, hook.count, hook.total_duration_ms)
            }
            Line::CostlyRun(run) => detail.runs.costliest.record(run),
            Line::Exhibit(topic, exhibit) => detail.exhibits.record(topic, exhibit),
            Line::Grouping { keys, zone, may_lack_calls } => {
                let by = stored_grouping(&keys, &zone)?;
                detail.groups.insert(Groups::new(by)).may_lack_calls = may_lack_calls;
            }
            Line::Group { values, tally, profile, models, runs, outcomes } => {
                let (groups, profile) = (detail.groups.as_mut()?, profile.into_owned());
                let mut group = Group { tally, profile, runs, outcomes, ..Group::default() };
                (group.profile.fits(&tally) && group.outcomes().fits(runs)).then_some(())?;
                self.in_groups.checked_merge(&tally).ok()?;
                for model in models {
                    model.add_to(&mut group.models, &detail.recipe.prices)?;
                }
                let row = match values {
                    Some(values) if values.len() != groups.by.keys.len() => return None,
                    Some(values) => {
                        let mut key = String::new();
                        pack(&mut key, values.into_iter());
                        groups.rows.row(&key)
                    }
                    None => groups.rows.overflow.get_or_insert_default(),
                };
                row.merge_later(group.into());
            }
            Line::Runs(spreads) => {
                // Far more than there can be, and little enough to add up.
                spreads
                    .iter()
                    .all(|it| it.values.checked_len().is_some_and(|len| len < 1 << 48))
                    .then_some(())?;
                detail.all_runs.runs = spreads[0].values.checked_len()?;
                detail.runs.spreads = spreads.map(|it| (it.values, it.max));
            }
            Line::Outcomes(outcomes) => outcomes
                .fits(detail.all_runs.runs)
                .then(|| detail.all_runs.add_runs(0, &outcomes))?,
            Line::Moments(moments) => {
                let moments = RunMoments(moments.map(|(count, sum, squares)| Moments {
                    count,
                    sum,
                    squares,
                }));
                detail.all_runs.moments =
                    Some(moments.fits(detail.all_runs.runs).then_some(moments)?.into());
            }
            Line::Tasks { unrewarded } => detail.runs.tasks.unrewarded = unrewarded,
            Line::Task { name, attempts, unrewarded, users } => {
                (unrewarded > 0 || attempts.iter().any(|side| side.count > 0)).then_some(())?;
                let users = users.into_iter().map(|(tool, users)| (tool.into(), users)).collect();
                detail.runs.tasks.sums.row(&name).merge_later(TaskSum {
                    attempts,
                    unrewarded,
                    users,
                });
            }
            Line::RunCause(cause) => {
                detail.run_causes.merge_row(current(cause, Some(OWNER_OF_RUNS)))
            }
            Line::Prompt(prompt) => {
                detail.story.prompt(prompt.prompt.unwrap_or(0)).merge_later(prompt)
            }
            Line::Context(context) => detail.of_turns.context = context,
            Line::Timeline(timeline) => {
                detail.timeline = timeline;
                // Where there are turns, their spending follows, unless the snapshot is older than that.
                if !detail.of_turns.models.is_empty() {
                    detail.of_turns.spending = Spending::unknown();
                }
            }
            Line::TurnTimeline(timeline) => detail.of_turns.timeline = timeline,
            Line::Spending(spending) => detail.of_turns.spending = spending,
            Line::Streak(mut streak) => {
                match new_patterns.get(&*streak.cause) {
                    Some(pattern) => streak.cause = pattern.as_str().into(),
                    None if *masks_differ => streak.cause = masked(&streak.cause).into(),
                    None => {}
                }
                detail.streaks.longest.record(streak);
            }
            Line::Repeat(repeat) => detail.repeats.most.record(repeat),
            Line::Slowest(call) => detail.slowest.record(without_unknown_times(call)),
            Line::Largest(call) => detail.largest.record(without_unknown_times(call)),
            Line::Source(source) => detail.sources.record(source),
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
        detail.lacks.dollars = !detail.of_turns.models.is_empty()
            && cost != Some(detail.of_turns.models.bill(&detail.recipe.prices).cost);
        detail.lacks.sums.retain(|_| fold.total.calls > 0);
        let total = fold.total;
        // A call whose start is unknown is not on the timeline.
        let agrees = detail.timeline.checked_calls()? <= total.calls
            && detail.of_turns.timeline.checked_calls().is_some()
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

fn without_unknown_times(mut call: Call) -> Call {
    let unknown = std::mem::take(&mut call.unknown);
    call.started_at_ms.take_if(|_| unknown.started_at_ms);
    call.duration_ms.take_if(|_| unknown.duration_ms);
    call
}

/// So that a cause stored under other masks is still the same cause as one read today. A cause that is
/// no tool's has an `owner`.
fn masked_again(mut cause: Cause, owner: Option<&str>) -> Cause {
    let owner = owner.or(cause.tool.as_deref()).unwrap_or_default();
    let of_example = || Reason::of(owner, cause.example.as_deref(), None);
    let reason = Reason::shared(cause.kind).unwrap_or_else(of_example);
    let Cause { id, kind, tool, cause: pattern, .. } = Cause::new(&reason, None, None);
    (cause.id, cause.kind, cause.cause) = (id, kind, pattern);
    cause.tool = cause.tool.and(tool);
    cause
}
