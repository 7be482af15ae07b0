//! Turns a detailed fold into a report.

use std::cmp::Reverse;

use super::measured::{Layout, Measured, Shape};
use super::parts::{
    Approval, Bucket, CacheBreaks, DayCost, ProjectCost, RunSpread, TimeSplit, Total,
};
use super::{Ranking, Report, TaskOutcomes};
use crate::error::Result;
use crate::query::fold::{Detail, Fold, Groups, Spending, Subtools, TaskSum};
use crate::query::record::Record;
use crate::query::rows::Source;
use crate::query::summary::Totals;
use crate::table::Table::{Calls, Runs, Turns};
use crate::table::measures::{Gaps, Group, RUN_FIGURES, Score, Scores};
use crate::table::prices::{Bill, CostSource, Prices, cost_of_part};
use crate::table::secrets::Secrets;
use crate::table::{Format, Rate, Unit, Usage, server_of};

impl Fold {
    /// Ends a [detailed](Self::detailed) fold with a report, whose secrets are masked unless the fold is
    /// [with secrets](Self::with_secrets). A trace without events is an error.
    pub fn into_report(mut self) -> Result<Report> {
        self.require_events()?;
        let mut detail = self.finish()?;
        if detail.lacks.dollars {
            forget_dollars(&mut detail);
        }
        if self.secrets == Secrets::Shown {
            for causes in [&mut detail.causes, &mut detail.turn_causes, &mut detail.run_causes] {
                causes.rows_mut().for_each(|cause| cause.remake_pattern(Secrets::Shown));
            }
        }
        Ok(report(&self, detail))
    }
}

fn report(fold: &Fold, mut detail: Detail) -> Report {
    let mut whole = Group {
        tally: fold.total,
        models: detail.of_turns.models.clone(),
        ..std::mem::take(&mut detail.all_runs)
    };
    detail.tools.iter().for_each(|profile| whole.profile.merge(profile));
    let (gaps, prices) = (gaps(fold, &detail, &whole), detail.recipe.prices.clone());
    if gaps.lacks_flags {
        let of_sources = detail.sources.rows_mut().map(|it| &mut it.errors);
        let of_runs = detail.runs.costliest.rows_mut().map(|it| &mut it.errors);
        let of_prompts = detail.story.0.rows_mut().map(|it| &mut it.errors);
        of_sources.chain(of_runs).chain(of_prompts).for_each(|errors| errors.may_be_more = true);
    }
    let ranked_by = match (fold.total.timed_calls(), fold.total.calls) {
        (0, 1..) => Ranking::Calls,
        _ if detail.has_hints => Ranking::RankedWorkMs,
        _ => Ranking::TotalDurationMs,
    };
    let tools = tools(fold, &mut detail, &gaps, ranked_by);
    let models = models(&whole, &gaps);
    let (knows_turns, has_runs) = (!gaps.lacks_turns, whole.runs > 0);
    let knows_usage = knows_turns && whole.models.total().usage.has_tokens();
    let shows_own_zone = detail.recipe.by.is_some() || detail.recipe.takes_zone_of_snapshot;
    let zoned = detail.groups.as_ref().filter(|it| shows_own_zone && it.by.has_times());
    let zone = zoned.map(|it| it.by.zone.clone());
    let groups = detail.groups.take().filter(|_| detail.recipe.by.is_some());
    let gaps_of_groups =
        Gaps { lacks_turns: gaps.lacks_turns || detail.has_picked_calls, ..gaps.clone() };

    // Our own events have tokens that no model's price applies to.
    let gaps = Gaps {
        lacks_some_turns: fold.coverage.formats.contains(&Format::Events) && !gaps.is_empty,
        ..gaps
    };
    let tables: &[_] =
        if has_runs || gaps.is_empty { &[Calls, Turns, Runs] } else { &[Calls, Turns] };
    let row = |shape, group| {
        Layout::new(shape, Vec::new(), tables, gaps.clone()).row(Some(""), Box::new(group))
    };
    let tasks = if gaps.lacks_outcomes { Vec::new() } else { detail.runs.tasks.by_name() };
    let scores = tasks.iter().map(|&(task, sum)| (task.into(), score(sum)));
    whole.scores = (!tasks.is_empty()).then(|| Scores(scores.collect()).into());
    let outcomes = Group { runs: whole.runs, outcomes: whole.outcomes.clone(), ..Group::default() };
    let all_calls = row(Shape::Whole, whole);

    let bill = all_calls.seen().bill();
    let unpriced = models.iter().filter(|model| {
        let is_partial = model.seen().bill().is_some_and(|bill| bill.cost.is_partial);
        is_partial && model.models.has_amounts() && prices.rates(Some(model.name())).is_none()
    });
    let is_listed = |bill: &Bill| bill.part(CostSource::List).0 > 0 || !prices.are_given();
    for server in tools.iter().filter_map(|tool| server_of(tool.name())) {
        detail.of_turns.offered_servers.remove(server);
    }
    let (hooks, turn_timeline) =
        (detail.of_turns.take_hooks(), Bucket::all_of(&detail.of_turns.timeline));
    let has_cost = bill.is_some_and(|bill| bill.cost.at_least.billionths() > 0)
        && knows_turns
        && !detail.lacks.dollars;
    let spending =
        if has_cost { std::mem::take(&mut detail.of_turns.spending) } else { Spending::default() };
    let by_day = spending.by_day(zone.as_ref().unwrap_or(&detail.recipe.zone));
    let mut cost_by_project: Vec<_> = spending
        .by_project()
        .map(|(project, cost_usd)| ProjectCost { project, cost_usd })
        .collect();
    cost_by_project.sort_by_key(|project| Reverse(project.cost_usd.at_least));
    let mut costliest_runs =
        if detail.lacks.dollars { Vec::new() } else { detail.runs.costliest.finish() };
    let with_rate = |it: Source| Source { error_rate: Rate::new(it.errors.count, it.calls), ..it };
    Report {
        findings: Vec::new(),
        filters: Vec::new(),
        coverage: fold.coverage.clone(),
        totals: Totals::of(fold),
        time: TimeSplit::of(&all_calls, knows_turns, &hooks),
        ranked_by,
        approvals: Approval::all_of(&tools),
        tools,
        hooks,
        largest: detail.largest.finish(),
        causes: detail.causes.ranked(),
        turn_causes: detail.turn_causes.ranked(),
        run_causes: detail.run_causes.ranked(),
        streaks: detail.streaks.longest.finish(),
        repeats: detail.repeats.most.finish(),
        slowest: detail.slowest.finish(),
        timeline: Bucket::all_of(&detail.timeline),
        turn_timeline: if turn_timeline.iter().any(|it| it.errors > 0) {
            turn_timeline
        } else {
            Vec::new()
        },
        cost_by_day: by_day.into_iter().map(|(day, cost_usd)| DayCost { day, cost_usd }).collect(),
        cost_by_project,
        sources: detail
            .sources
            .finish()
            .into_iter()
            .filter(|_| fold.coverage.has_several_files())
            .map(with_rate)
            .collect(),
        total: Total {
            cost_usd: bill.map(|bill| bill.cost),
            unlogged_cost_usd: bill.map(|bill| bill.unlogged),
        },
        cost_sources: bill.map(Into::into),
        list_prices_of: bill.filter(is_listed).map(|_| Prices::list_date()),
        runs_without_usage: bill.map_or(0, |_| all_calls.outcomes().without_usage),
        unpriced_models: unpriced
            .map(|it| Some(it.name().to_owned()).filter(|name| !name.is_empty()))
            .collect(),
        models: knows_turns.then_some(models),
        context: knows_usage.then_some(detail.of_turns.context),
        cache_breaks: (knows_usage && !gaps.lacks_outcomes)
            .then(|| CacheBreaks::of(detail.of_turns.cache_breaks, &prices)),
        unused_servers: detail.of_turns.offered_servers.into_iter().map(String::from).collect(),
        runs: RunSpread::of(&detail.runs.spreads, row(Shape::Outcomes, outcomes)),
        outcomes: TaskOutcomes::of(&tasks, detail.runs.tasks.unrewarded),
        only_run: costliest_runs.pop_if(|_| all_calls.runs <= 1),
        costliest_runs,
        opened: Default::default(),
        invocation: Default::default(),
        prompts: detail.story.finish(),
        groups: groups.map(|groups| self::groups(groups, gaps_of_groups, has_runs, ranked_by)),
        zone,
        has_picked_calls: detail.has_picked_calls,
        input_cost: all_calls.models.cost_by(&prices, |rates, usage, inputs| {
            cost_of_part(rates, Usage { output_tokens: 0, ..usage }, inputs)
        }),
        exhibits: detail.exhibits.finish(),
        all_calls,
    }
}

fn gaps(fold: &Fold, detail: &Detail, whole: &Group) -> Gaps {
    let (coverage, prices) = (&fold.coverage, &detail.recipe.prices);
    let is_sparse = coverage.formats.iter().any(|format| !format.records_tool_tokens());
    let lacks_turns = whole.models.is_empty() || detail.lacks.turns;
    let turns = whole.models.total();
    Gaps {
        is_empty: whole.is_empty(),
        has_no_calls: whole.tally.calls == 0,
        lacks_flags: coverage.failures_lower_bound,
        lacks_failures: coverage.failures_lower_bound && whole.tally.errors == 0,
        is_sparse,
        // Our own events have tokens of 0 unless they say otherwise.
        lacks_tokens: coverage.has_logs()
            && (lacks_turns || !turns.usage.has_tokens())
            && whole.tally.tokens() == 0,
        lacks_sizes: whole.profile.context_bytes == 0,
        lacks_some_tokens: is_sparse
            && coverage.formats.len() > 1
            && fold.tools.iter().any(|(_, tally)| tally.tokens() == 0),
        lacks_turns,
        lacks_some_turns: false,
        lacks_outcomes: detail.lacks.outcomes,
        lacks_rows: false,
        lacks_sums: detail.lacks.sums.clone(),
        // Whoever gives prices has asked for a cost.
        prices: (turns.usage.has_amounts() || turns.failed_turns > 0 || prices.are_given())
            .then(|| prices.clone()),
    }
}

fn rank(row: &Measured, ranked_by: Ranking) -> impl Ord + use<> {
    let calls = if ranked_by == Ranking::Calls { row.tally.calls } else { 0 };
    Reverse((ranked_by.time_ms(row), row.tally.total_duration_ms, calls))
}

fn tools(fold: &Fold, detail: &mut Detail, gaps: &Gaps, ranked_by: Ranking) -> Vec<Measured> {
    let layout = |shape, key: &str, lacks_rows| {
        let gaps = Gaps { lacks_some_tokens: false, lacks_rows, ..gaps.clone() };
        Layout::new(shape, vec![(key.to_owned(), Unit::Name)], &[Calls], gaps)
    };
    let Subtools { rows, may_lack_calls, .. } = std::mem::take(&mut detail.subtools);
    let (of_tools, of_subtools) =
        (layout(Shape::Tool, "tool", false), layout(Shape::Subtool, "subtool", may_lack_calls));
    let tool = |((name, &tally), profile)| {
        of_tools.named_row(Some(name), Group { tally, profile, ..Group::default() })
    };
    let mut tools: Vec<_> =
        fold.tools.iter().zip(std::mem::take(&mut detail.tools)).map(tool).collect();
    rows.map(|key, group| {
        if let Some((slot, label)) = key.map(Subtools::split_key) {
            tools[slot].parts.push(of_subtools.named_row(Some(label), group));
        }
    });
    tools.sort_by_cached_key(|tool| rank(tool, ranked_by));
    tools.iter_mut().for_each(|tool| tool.parts.sort_by_key(|part| rank(part, ranked_by)));
    tools
}

fn models(whole: &Group, gaps: &Gaps) -> Vec<Measured> {
    let gaps = Gaps { lacks_turns: false, ..gaps.clone() };
    let layout = Layout::new(Shape::Model, vec![("model".to_owned(), Unit::Name)], &[Turns], gaps);
    let row = |(name, models)| layout.named_row(name, Group { models, ..Group::default() });
    let mut models: Vec<_> = whole.models.split().map(row).collect();
    models.sort_by_key(|model| Reverse(model.models.total().usage.input_tokens));
    models
}

/// Groups are ranked as the tools are, unless their first key is a stretch of time or a path.
fn groups(
    Groups { by, rows, may_lack_calls }: Groups,
    gaps: Gaps,
    has_runs: bool,
    ranked_by: Ranking,
) -> Vec<Measured> {
    let (has_turns, has_runs) = (by.includes_turns(), has_runs && by.includes_runs());
    let tables = [Some(Calls), has_turns.then_some(Turns), has_runs.then_some(Runs)];
    let keys = by.keys.iter().map(|key| (key.name.clone(), key.unit())).collect();
    let gaps = Gaps { lacks_rows: may_lack_calls, ..gaps };
    let layout =
        Layout::new(Shape::Group, keys, &Vec::from_iter(tables.into_iter().flatten()), gaps);
    let mut groups = rows.map(|values, group| layout.row(values, group));
    // Turns and runs lack some keys, but were kept in case the groups are added up by the others.
    groups
        .retain(|group| group.tally.calls > 0 || has_runs || has_turns && !group.models.is_empty());
    groups.sort_by_cached_key(|it| {
        (it.values().is_none(), rank(it, ranked_by), Reverse(it.tally.calls))
    });
    let keyed = groups.partition_point(|group| group.values().is_some());
    if by.keys[0].is_of_calendar() {
        groups[..keyed].sort_by(|left, right| left.name().cmp(right.name()));
    } else if by.keys[0].name == "path" {
        groups[..keyed].sort_by_cached_key(|it| {
            let carried =
                (it.profile.carried_cost_usd.map(|cost| cost.at_least), it.profile.carried_tokens);
            Reverse((!it.name().is_empty()).then_some(carried))
        });
    }
    groups
}

fn score(sum: &TaskSum) -> Score {
    let ([solved, rewarded], unrewarded) = (sum.score(), sum.unrewarded);
    Score { solved, attempts: rewarded.saturating_add(unrewarded), unrewarded }
}

/// Takes back the costs that were worked out while a snapshot was made, at other prices than the report's.
fn forget_dollars(detail: &mut Detail) {
    detail.profiles_mut().for_each(|profile| profile.carried_cost_usd = None);
    detail.repeats.most.rows_mut().for_each(Record::forget_dollars);
    detail.story.0.rows_mut().for_each(Record::forget_dollars);
    detail.exhibits.rows_mut().for_each(Record::forget_dollars);
    if let Some(moments) = &mut detail.all_runs.moments {
        let of_figures = moments.0.iter_mut().zip(&RUN_FIGURES);
        of_figures
            .filter(|(_, it)| it.unit == Unit::Dollars)
            .for_each(|(it, _)| *it = Default::default());
    }
}
