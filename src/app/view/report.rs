//! The layout of a report.

use std::cmp::Reverse;

use super::{
    Body, CAUSE_COLUMNS, Cell, Kind, Page, Row, Section, Tone, Top, cause_row, column, cut_short,
    evidence, groups, models, more, outcomes, runs, story, time, tools,
};
use crate::table::units::{self, bytes, counted, duration, short_count};
use crate::{Call, Cause, CauseKind, Coverage, ModelReport, Report, SpentOn, Status, Totals, Zone};

pub const UNKNOWN_FAILURES: &str =
    "failures are unknown: the results have no flag, and their text shows none";
/// A smaller result is not worth a look.
const LARGE_BYTES: u64 = 2000;

pub fn report(report: &Report, top: Top, timeline_buckets: usize, zone: &Zone) -> Page {
    let large = report.largest.partition_point(|call| call.context_bytes >= Some(LARGE_BYTES));
    let sections = [
        groups::groups(report, top),
        story::story(report, top.prompts, zone),
        run_causes(report, top),
        turn_causes(report, top),
        tools::by_time(report, top),
        time::approvals(report, top),
        time::hooks(report, top),
        causes(report, top),
        runs::costliest(report, top, zone),
        models::models(report, top),
        models::cache_breaks(report, top),
        tools::by_context(report, top),
        timeline(report, timeline_buckets, zone),
        streaks(report, top),
        repeats(report, top),
        slowest(report, top, zone),
        calls("Largest results", &report.largest[..large], top, zone),
        sources(report, top),
    ];
    let (mut page, unused) = (head(report), &report.unused_servers);
    page.evidence = report.findings.iter().map(|finding| evidence::of(finding, zone)).collect();
    page.lead.extend((!unused.is_empty()).then(|| {
        ("Unused", format!("MCP servers on offer and never called: {}", unused.join(", ")))
    }));
    page.sections = sections.into_iter().flatten().collect();
    finish(page, report)
}

/// Takes back the figures that only look known.
pub fn finish(mut page: Page, report: &Report) -> Page {
    if has_unknown_failures(&report.coverage, report.totals.total_errors) {
        page.hide_failures();
    }
    page
}

pub fn head(report: &Report) -> Page {
    Page {
        title: "agenttrace report",
        filters: report.filters.clone(),
        findings: report.findings.clone(),
        lead: lead(report),
        ..Page::default()
    }
}

pub fn slowest(report: &Report, top: Top, zone: &Zone) -> Option<Section> {
    let timed = report.slowest.partition_point(|call| call.duration_ms > 0);
    calls("Slowest calls", &report.slowest[..timed], top, zone)
}

pub fn missing_tokens(coverage: &Coverage, totals: &Totals) -> Option<&'static str> {
    let has_none = totals.total_input_tokens == 0 && totals.total_output_tokens == 0;
    (has_none && coverage.formats.iter().any(|format| !format.records_tool_tokens()))
        .then_some("the trace carries no tokens for tools")
}

/// What was read, and what in it was left out.
pub fn describe_coverage(coverage: &Coverage) -> String {
    let formats: Vec<_> = coverage.formats.iter().map(|format| format.name()).collect();
    let mut text = format!(
        "{}, {} ({})",
        counted(coverage.files, "file"),
        bytes(coverage.bytes),
        formats.join(", ")
    );
    let exceptions = [
        (coverage.skipped_files, "skipped file"),
        (coverage.skipped_records, "skipped record"),
        (coverage.skipped_bytes, "lost byte"),
        (coverage.repaired_events, "repaired event"),
        (coverage.duplicate_calls, "duplicate call"),
        (coverage.unanswered_calls, "unanswered call"),
        (coverage.unmatched_results, "unmatched result"),
        (coverage.undated_calls, "undated call"),
    ];
    for (count, noun) in exceptions.into_iter().filter(|(count, _)| *count > 0) {
        text += &format!(", {}", counted(count, noun));
    }
    text
}

fn tokens(Report { coverage, totals, models, .. }: &Report) -> String {
    let in_and_out =
        |input, output| format!("{} in, {} out", short_count(input), short_count(output));
    let of_tools = in_and_out(totals.total_input_tokens, totals.total_output_tokens);
    match (models, missing_tokens(coverage, totals)) {
        (Some(models), _) => {
            let sum =
                |of: fn(&ModelReport) -> u64| models.iter().map(of).fold(0, u64::saturating_add);
            let (input, cached) =
                (sum(|model| model.input_tokens), sum(|model| model.cache_read_tokens));
            let all = in_and_out(input, sum(|model| model.output_tokens));
            match cached {
                0 => all,
                _ => format!(
                    "{all}; {} of the input came from the cache",
                    units::percent(units::share(cached, input))
                ),
            }
        }
        (None, Some(missing)) => missing.to_owned(),
        (None, None)
            if totals.total_input_tokens == 0
                && (coverage.has_logs() || totals.total_output_tokens == 0) =>
        {
            "not recorded".to_owned()
        }
        (None, None) => of_tools,
    }
}

/// Whether a count of failures says nothing: the log lacks flags, and none was found without them.
pub fn has_unknown_failures(coverage: &Coverage, errors: u64) -> bool {
    coverage.failures_lower_bound && errors == 0
}

fn lead(report: &Report) -> Vec<(&'static str, String)> {
    let Report { coverage, totals, .. } = report;
    let (bound, why) = match coverage.failures_lower_bound {
        true => ("at least ", ": a lower bound, since some results have no flag"),
        false => ("", ""),
    };
    let calls = format!(
        "{} of {}",
        counted(totals.total_events, "call"),
        counted(totals.distinct_tools, "tool")
    );
    let failed = format!("{bound}{} failed", units::count(totals.total_errors));
    let calls = match report.filters.is_empty() {
        _ if totals.total_events > 0 && has_unknown_failures(coverage, totals.total_errors) => {
            let kept = if report.filters.is_empty() { "" } else { "the filter kept " };
            format!("{kept}{calls}; {UNKNOWN_FAILURES}")
        }
        true if totals.total_events == 0 => "no tool call that agenttrace recognises".to_owned(),
        true => format!("{calls}; {failed} ({}){why}", units::rate(totals.overall_error_rate)),
        false if totals.total_events == 0 => {
            let names_something = report
                .filters
                .iter()
                .any(|flag| flag.starts_with("--tool") || flag.starts_with("--where"));
            "the filter kept none".to_owned()
                + if names_something {
                    "; a name must match whole, so try one such as '*part*'"
                } else {
                    ""
                }
        }
        false if totals.total_errors == totals.total_events => {
            format!("the filter kept {calls}; {failed}")
        }
        false => format!(
            "the filter kept {calls}; {failed} ({} of those){why}",
            units::rate(totals.overall_error_rate)
        ),
    };
    let lines = [("Read", describe_coverage(coverage)), ("Calls", calls)];
    let has_figures =
        totals.total_events > 0 || report.models.as_ref().is_some_and(|it| !it.is_empty());
    let occasional = [
        ("Runs", report.runs.and_then(runs::describe)),
        ("Tasks", report.outcomes.as_ref().and_then(outcomes::describe)),
        ("Failed", report.outcomes.as_ref().and_then(outcomes::differences)),
        ("Turns", models::describe_failed_turns(report)),
        ("Time", has_figures.then(|| time::describe(report))),
        ("Tokens", has_figures.then(|| tokens(report))),
        ("Cost", models::cost(report)),
    ];
    lines
        .into_iter()
        .chain(occasional.into_iter().filter_map(|(label, text)| Some((label, text?))))
        .collect()
}

pub fn causes(report: &Report, top: Top) -> Option<Section> {
    cause_table("Failures by cause", &report.causes, report.coverage.files > 1, top)
}

pub fn run_causes(report: &Report, top: Top) -> Option<Section> {
    cause_table("Failed runs by cause", &report.run_causes, false, top)
}

pub fn turn_causes(report: &Report, top: Top) -> Option<Section> {
    cause_table("Failed turns by cause", &report.turn_causes, false, top)
}

fn cause_table(
    title: &str,
    causes: &[Cause],
    has_several_files: bool,
    top: Top,
) -> Option<Section> {
    let is_shown =
        |&(index, cause): &(usize, &Cause)| index < top.causes || cause.kind == CauseKind::Overflow;
    let has_several_runs = causes.iter().any(|cause| cause.runs > Some(1));
    let mut ranked: Vec<&Cause> = causes.iter().collect();
    if has_several_runs {
        ranked.sort_by_key(|cause| Reverse(cause.runs));
    }
    let shown: Vec<_> =
        ranked.into_iter().enumerate().filter(is_shown).map(|(_, cause)| cause).collect();
    let mut notes =
        Vec::from_iter(more(causes.len(), shown.len(), "cause").map(|more| format!("…{more}.")));
    if shown.iter().any(|cause| cause.lower_bound) {
        notes
            .push("≥ marks a lower bound: a snapshot's table of causes had overflowed.".to_owned());
    }
    let rows = shown.iter().map(|cause| cause_row(cause, has_several_files, has_several_runs));
    Section::table(title, &CAUSE_COLUMNS, rows.collect(), notes)
}

fn streaks(report: &Report, top: Top) -> Option<Section> {
    let columns = [
        column("failures", Kind::Number, 0),
        column("time", Kind::Number, 0),
        column("tokens", Kind::Number, 1),
        column("tool", Kind::Name, 0),
        column("first cause", Kind::Message, 3),
        column("at", Kind::Path, 2),
    ];
    let rows = report.streaks.iter().take(top.calls).map(|streak| {
        Row::new([
            Cell::number(streak.errors, short_count).toned(Tone::Bad),
            Cell::nonzero(streak.total_duration_ms, duration),
            Cell::nonzero(streak.input_tokens.saturating_add(streak.output_tokens), short_count),
            Cell::tool(&streak.tool, streak.subtool.as_deref()),
            Cell::text(&streak.cause),
            Cell::position(streak.position.as_ref()),
        ])
    });
    Section::table(
        "Retry streaks",
        &columns,
        rows.collect(),
        cut_short(report.streaks.len(), top.calls, "streak"),
    )
}

fn repeats(report: &Report, top: Top) -> Option<Section> {
    let columns = [
        column("times", Kind::Number, 0),
        column("time", Kind::Number, 1),
        column("carried", Kind::Number, 0),
        column("cost", Kind::Number, 0),
        column("tool", Kind::Name, 0),
        column("argument", Kind::Message, 0),
        column("first at", Kind::Path, 2),
    ];
    let rows = report.repeats.iter().take(top.calls).map(|repeat| {
        Row::new([
            Cell::number(repeat.count, short_count),
            Cell::known(repeat.total_duration_ms, duration),
            Cell::known(repeat.carried_tokens, short_count),
            Cell::cost(repeat.carried_cost),
            Cell::tool(&repeat.tool, repeat.subtool.as_deref()),
            Cell::text(repeat.argument.clone().unwrap_or_default()),
            Cell::position(repeat.position.as_ref()),
        ])
    });
    Section::table(
        "Repeated with the same result",
        &columns,
        rows.collect(),
        cut_short(report.repeats.len(), top.calls, "repeat"),
    )
}

fn calls(title: &str, calls: &[Call], top: Top, zone: &Zone) -> Option<Section> {
    let columns = [
        column("time", Kind::Number, 0),
        column("size", Kind::Number, 0),
        column("carried", Kind::Number, 4),
        column("tool", Kind::Name, 0),
        column("note", Kind::Label, 1),
        column("argument", Kind::Message, 0),
        column("started", Kind::Label, 3),
        column("at", Kind::Path, 2),
    ];
    let rows = calls.iter().take(top.calls).map(|call| {
        let note = match (call.spent_on, call.status) {
            (Some(SpentOn::Waiting), _) => Cell::text("waiting"),
            (Some(_), _) => Cell::text("delegated"),
            (None, _) if call.waiting_ms > call.duration_ms / 10 => {
                Cell::text(format!("waited {}", duration(call.waiting_ms)))
            }
            (None, Status::Error) => Cell::text("failed").toned(Tone::Bad),
            (None, Status::Ok) => Cell::default(),
        };
        Row::new([
            Cell::duration(call.duration_ms, (!call.unknown.duration_ms).into()),
            Cell::nonzero(call.context_bytes.unwrap_or(0), bytes),
            Cell::known(call.carried_tokens, short_count),
            Cell::tool(&call.tool, call.subtool.as_deref()),
            note,
            Cell::text(call.argument.clone().unwrap_or_default()),
            Cell::start(call.started_at_ms, call.unknown, zone),
            Cell::position(call.position.as_ref()),
        ])
    });
    Section::table(title, &columns, rows.collect(), cut_short(calls.len(), top.calls, "call"))
}

pub fn timeline(report: &Report, max_buckets: usize, zone: &Zone) -> Option<Section> {
    let buckets = report.coarse_timeline(max_buckets);
    let [first, _, ..] = &buckets[..] else { return None };
    let title = format!("Timeline ({} a bar, {zone})", units::round_duration(first.width_ms));
    let (dated, all) =
        (buckets.iter().map(|bucket| bucket.calls).sum::<u64>(), report.totals.total_events);
    let note = (dated < all).then(|| {
        format!(
            "It covers {} of the {} ({}); the others have no known start.",
            units::count(dated),
            counted(all, "call"),
            units::percent(units::share(dated, all))
        )
    });
    Some(Section {
        title,
        body: Body::Timeline(buckets, zone.clone()),
        notes: Vec::from_iter(note),
    })
}

fn sources(report: &Report, top: Top) -> Option<Section> {
    let columns = [
        column("failures", Kind::Number, 0),
        column("of calls", Kind::Number, 0),
        column("time", Kind::Number, 1),
        column("file", Kind::Path, 0),
    ];
    let failing = report.sources.partition_point(|source| source.errors > 0);
    let rows = report.sources[..failing].iter().take(top.calls).map(|source| {
        Row::new([
            Cell::number(source.errors, short_count).toned(Tone::Bad),
            Cell::number(source.calls, short_count),
            Cell::nonzero(source.total_duration_ms, duration),
            Cell::text(&*source.file),
        ])
    });
    Section::table("Worst files", &columns, rows.collect(), cut_short(failing, top.calls, "file"))
}
