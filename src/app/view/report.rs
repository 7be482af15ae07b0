//! The layout of a report.

use super::cell::{Cell, Tone};
use super::grid::Grid;
use super::{Kind, Page, Section, Top, causes, chart, dollars, groups, head, steps, story, tools};
use crate::query::report::Report;
use crate::query::rows::Call;
use crate::table::units::{self, duration};
use crate::table::{Figure, SpentOn, Status, Unit, Zone};

/// A smaller result is not worth a look.
const LARGE_BYTES: u64 = 2000;

pub fn report(report: &Report, top: Top, max_points: usize, zone: &Zone) -> Page {
    let large = report.largest.partition_point(|call| call.context_bytes >= Some(LARGE_BYTES));
    let sections = [
        story::story(report, top.prompts, zone)
            .map(|it| Section { inside: steps::of_prompts(report, zone), ..it }),
        causes::of_runs(report, top),
        causes::of_turns(report, top),
        tools::by_time(report, top),
        approvals(report, top),
        hooks(report, top),
        causes::of_calls(report, top),
        costliest(report, top, zone)
            .map(|it| Section { inside: steps::of_sessions(report, zone), ..it }),
        dollars::by_day(report, max_points, zone),
        dollars::by_model(report, top),
        dollars::by_project(report, top),
        models(report, top),
        cache_breaks(report, top),
        tools::by_context(report, top),
        chart::of_calls(report, max_points, zone),
        chart::of_requests(report, max_points, zone),
        streaks(report, top),
        repeats(report, top),
        slowest(report, top, zone),
        calls("Largest results", &report.largest[..large], top, zone),
        sources(report, top),
    ];
    let (mut page, unused) = (head::head(report, zone), &report.unused_servers);
    page.opening.extend(groups::groups(report, top.groups));
    page.lead.extend((!unused.is_empty()).then(|| {
        ("Unused", format!("MCP servers on offer and never called: {}", unused.join(", ")))
    }));
    page.sections = sections.into_iter().flatten().collect();
    page
}

pub fn approvals(report: &Report, top: Top) -> Option<Section> {
    Grid::first(&report.approvals, top.causes, "command")
        .tool("command", "tool")
        .figure("calls", "approval_calls", 0)
        .figure("waiting", "approval_ms", 0)
        .section("Waited most often for approvals or hooks")
}

fn hooks(report: &Report, top: Top) -> Option<Section> {
    Grid::first(&report.hooks, top.causes, "hook")
        .cells("hook", Kind::Message, 0, |it| Cell::text(it.hook.trim_start()))
        .figure("times", "count", 0)
        .figure("time", "total_duration_ms", 0)
        .section("Hooks")
}

pub fn costliest(report: &Report, top: Top, zone: &Zone) -> Option<Section> {
    let (noun, first) = (report.coverage.run_noun(), report.costliest_runs.first()?);
    let title = match first.cost_usd.at_least.billionths() {
        0 => format!("The {noun}s with the most input"),
        _ => format!("Costliest {noun}s"),
    };
    let command = report.invocation.show(&[("--run", first.run.clone())]);
    Grid::of(report.costliest_runs.iter().take(top.calls))
        .out_of(report.runs.as_ref()?.count as usize, noun)
        .cells("title", Kind::Name, 0, |run| {
            Cell::text(units::one_line(run.title.as_deref().unwrap_or_default()))
        })
        .figure_as("run", "run", 0, |unit, run| Cell::of(unit, run).shortened())
        .figure("cost", "cost_usd", 0)
        .figure("input", "input_tokens", 0)
        .numbers("output", 3, |run| {
            Cell::of(
                Unit::Count,
                &Figure::exact(run.output_tokens).at_least_if(run.cost_usd.lacks_unlogged, ""),
            )
        })
        .figure("calls", "calls", 1)
        .failures("errors", "errors", 4)
        .figure("time", "duration_ms", 2)
        .started(5, zone)
        .figure("project", "project", if first.title.is_some() { 6 } else { 0 })
        .note(command.map(|command| format!("For the steps of the first: {command}")))
        .section(title)
}

pub fn models(report: &Report, top: Top) -> Option<Section> {
    let models = report.models.as_deref()?;
    groups::with_keys(Grid::first(models, top.calls, "model"), models.first()?, |model| model)
        .nonzero("turns", "turns", 0)
        .failures("failed turns", "failed_turns", 0)
        .numbers("time", 1, |model| {
            let time = model.get("model_duration_ms");
            let answered_ms =
                time.number().map(|ms| ms.saturating_sub(model.models.total().retry_ms));
            Cell::of(Unit::Duration, &time.with_datum(answered_ms))
        })
        .nonzero("retries", "retry_ms", 1)
        .figure("input", "model_input_tokens", 0)
        .nonzero("cache read", "cache_read_tokens", 2)
        .nonzero("cache write", "cache_write_tokens", 3)
        .figure("output", "model_output_tokens", 0)
        .figure("cost", "cost_usd", 0)
        .section("Models")
}

fn cache_breaks(report: &Report, top: Top) -> Option<Section> {
    Grid::first(&report.cache_breaks.as_ref()?.by_reason, top.causes, "reason")
        .figure("reason", "reason", 0)
        .figure("breaks", "count", 0)
        .figure("lost tokens", "lost_tokens", 0)
        .figure("cost", "cost_usd", 0)
        .section("Cache breaks")
}

fn streaks(report: &Report, top: Top) -> Option<Section> {
    Grid::first_kept(&report.streaks, top.calls, "streak")
        .failures("failures", "errors", 0)
        .nonzero("time", "total_duration_ms", 0)
        .numbers("tokens", 1, |it| {
            Cell::nonzero(
                Unit::Count,
                &Figure::exact(it.input_tokens.saturating_add(it.output_tokens)),
            )
        })
        .tool("tool", "tool")
        .figure("first cause", "cause", 3)
        .figure("at", "position", 2)
        .section("Retry streaks")
}

fn repeats(report: &Report, top: Top) -> Option<Section> {
    Grid::first_kept(&report.repeats, top.calls, "repeat")
        .figure("times", "count", 0)
        .figure("time", "total_duration_ms", 1)
        .figure("carried", "carried_tokens", 0)
        .figure("cost", "carried_cost_usd", 0)
        .tool("tool", "tool")
        .figure("argument", "argument", 0)
        .figure("first at", "position", 2)
        .section("Repeated with the same result")
}

pub fn slowest(report: &Report, top: Top, zone: &Zone) -> Option<Section> {
    let timed = report.slowest.partition_point(|call| call.duration_ms > Some(0));
    calls("Slowest calls", &report.slowest[..timed], top, zone)
}

fn calls(title: &str, calls: &[Call], top: Top, zone: &Zone) -> Option<Section> {
    let note = |call: &Call| match (call.spent_on, call.status) {
        (Some(SpentOn::Waiting), _) => Cell::text("waiting"),
        (Some(_), _) => Cell::text("delegated"),
        (None, _) if call.waiting_ms > call.duration_ms.unwrap_or(0) / 10 => {
            Cell::text(format!("waited {}", duration(call.waiting_ms)))
        }
        (None, Status::Error) => Cell::text("failed").toned(Tone::Bad),
        (None, Status::Ok) => Cell::default(),
    };
    Grid::first_kept(calls, top.calls, "call")
        .figure("time", "duration_ms", 0)
        .nonzero("size", "context_bytes", 0)
        .figure("carried", "carried_tokens", 4)
        .tool("tool", "tool")
        .cells("note", Kind::Label, 1, note)
        .figure("argument", "argument", 0)
        .started(3, zone)
        .figure("at", "position", 2)
        .section(title)
}

fn sources(report: &Report, top: Top) -> Option<Section> {
    let failing = report.sources.partition_point(|source| source.errors.count > 0);
    Grid::first_kept(&report.sources[..failing], top.calls, "file")
        .failures("failures", "errors", 0)
        .figure("of calls", "calls", 0)
        .nonzero("time", "total_duration_ms", 1)
        .figure("file", "file", 0)
        .section("Worst files")
}
