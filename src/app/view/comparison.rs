//! The layout of a comparison.

use super::groups::{key_cells, key_columns, key_names};
use super::report::{UNKNOWN_FAILURES, describe_coverage, has_unknown_failures};
use super::{
    CAUSE_COLUMNS, Cell, Column, Kind, Page, Role, Row, Section, Tone, Top, cause_row, column,
    more, run_changes,
};
use crate::table::units::{self, duration, short_count};
use crate::{
    CauseChange, CauseShift, Change, Comparison, GroupChange, ModelChange, ToolChange, ToolReport,
};

/// A smaller change is not coloured: percentiles alone may be off by 1%.
const NOTABLE_CHANGE: f64 = 0.05;
const SMALL_BASE: u64 = 10;

/// `gates` says how each gate came out.
pub fn comparison(comparison: &Comparison, gates: &[String], top: Top) -> Page {
    let Change { base, new } = &comparison.coverage;
    let sections = [
        run_changes::means(comparison),
        run_changes::tasks(comparison, top),
        groups(comparison.groups.as_deref().unwrap_or_default(), top),
        changes(comparison, top),
        changed_causes(&comparison.changed_causes, top),
        tools("New tools", &comparison.new_tools, top),
        tools("Gone tools", &comparison.gone_tools, top),
        causes("New causes", &comparison.new_causes, new.files > 1, top),
        causes("Gone causes", &comparison.gone_causes, base.files > 1, top),
        models(comparison.models.as_deref().unwrap_or_default(), top),
    ];
    let coverage = match &comparison.split {
        Some(sides) => [
            ("Sides", format!("{} against {}", sides.base, sides.new)),
            ("Read", describe_coverage(new)),
        ],
        None => [("Base", describe_coverage(base)), ("New", describe_coverage(new))],
    };
    let errors = comparison.all_calls.errors;
    let unknown = match [(base, errors.base), (new, errors.new)]
        .map(|(side, errors)| has_unknown_failures(side, errors))
    {
        [false, false] => None,
        [true, false] => Some("the base trace"),
        [false, true] => Some("the new trace"),
        [true, true] => Some("both traces"),
    };
    let mut lead = Vec::from_iter(gates.iter().map(|gate| ("Gate", gate.clone())));
    lead.extend(run_changes::cost(comparison).map(|text| ("Cost", text)));
    lead.extend(
        unknown.map(|side| {
            ("Failed", format!("calls are not compared: in {side}, {UNKNOWN_FAILURES}"))
        }),
    );
    lead.extend(coverage);
    let mut page = Page {
        title: "agenttrace comparison",
        summary: comparison.summary.clone(),
        lead,
        sections: sections.into_iter().flatten().collect(),
        filters: comparison.filters.clone(),
        ..Page::default()
    };
    if unknown.is_some() {
        page.hide_failures();
    }
    page
}

const CHANGE_COLUMNS: [Column; 5] = [
    column("calls", Kind::Number, 0),
    column("failed", Kind::Number, 0),
    column("p50", Kind::Number, 2),
    column("p95", Kind::Number, 0),
    column("tokens/call", Kind::Number, 1),
];

fn groups(groups: &[GroupChange], top: Top) -> Option<Section> {
    let key = &groups.first()?.key;
    let columns =
        [key_columns(key), CHANGE_COLUMNS.into(), vec![column("model input", Kind::Number, 3)]]
            .concat();
    let rows = groups.iter().take(top.tools).map(|group| {
        let input =
            group.model_input_tokens.map(|input| change(input, short_count)).unwrap_or_default();
        Row::new(
            [key_cells(&group.key, false), change_cells(&group.change).into(), vec![input]]
                .concat(),
        )
    });
    let notes = more(groups.len(), top.tools, "group")
        .map(|more| format!("…{more}, with smaller changes."));
    Section::table(
        format!("Changes by {}, biggest first", key_names(key)),
        &columns,
        rows.collect(),
        notes.into_iter().collect(),
    )
}

fn changed_causes(causes: &[CauseShift], top: Top) -> Option<Section> {
    let columns = [
        column("id", Kind::Label, 1),
        column("count", Kind::Number, 0),
        column("of calls", Kind::Number, 2),
        column("tool", Kind::Name, 0),
        column("cause", Kind::Message, 0),
    ];
    let rows = causes.iter().take(top.causes).map(
        |CauseShift { id, tool, cause, count, calls, .. }| {
            let (was, is) =
                (units::share(count.base, calls.base), units::share(count.new, calls.new));
            let tone = if is > was { Tone::Bad } else { Tone::Good };
            Row::new([
                Cell::text(id.to_string()).toned(Tone::Faint),
                Cell::text(format!("{}→{}", short_count(count.base), short_count(count.new)))
                    .toned(tone),
                Cell::text(format!("{}→{}", units::percent(was), units::percent(is))),
                Cell::text(tool.as_deref().unwrap_or("(any)")),
                Cell::text(cause),
            ])
        },
    );
    let notes = more(causes.len(), top.causes, "cause").map(|more| format!("…{more}."));
    Section::table(
        "Causes that rose or fell",
        &columns,
        rows.collect(),
        notes.into_iter().collect(),
    )
}

fn models(models: &[ModelChange], top: Top) -> Option<Section> {
    let names = ["turns", "time", "input", "output", "cost"];
    let numbers = names.map(|name| column(name, Kind::Number, u8::from(name == "time")));
    let columns = [&[column("model", Kind::Name, 0)][..], &numbers].concat();
    let rows = models.iter().take(top.tools).map(|model| {
        let time = model.duration_ms.base.zip(model.duration_ms.new);
        let cost = model.cost_usd.map(|cost| {
            format!(
                "{}→{}",
                units::dollars(cost.base.billionths()),
                units::dollars(cost.new.billionths())
            )
        });
        Row::new([
            Cell::text(model.model.as_deref().unwrap_or("(unknown)")),
            change(model.turns, short_count),
            time.map(|(base, new)| change(Change { base, new }, duration)).unwrap_or_default(),
            change(model.input_tokens, short_count),
            change(model.output_tokens, short_count),
            Cell::text(cost.unwrap_or_default()),
        ])
    });
    let notes = more(models.len(), top.tools, "model").map(|more| format!("…{more}."));
    Section::table("Models", &columns, rows.collect(), notes.into_iter().collect())
}

fn changes(comparison: &Comparison, top: Top) -> Option<Section> {
    let columns = [&[column("tool", Kind::Name, 0)][..], &CHANGE_COLUMNS].concat();
    let shown: Vec<_> =
        comparison.tools.iter().take(top.tools).chain([&comparison.all_calls]).collect();
    let noise = shown.iter().any(|tool| tool.error_rate_is_noise);
    let notes = [
        more(comparison.tools.len(), top.tools, "tool")
            .map(|more| format!("…{more}, with smaller changes.")),
        noise.then(|| {
            "~ marks a change in error rate that these call counts cannot tell from noise."
                .to_owned()
        }),
    ];
    let rows = shown.into_iter().map(change_row).collect();
    Section::table("Changes, biggest first", &columns, rows, notes.into_iter().flatten().collect())
}

fn change_row(tool: &ToolChange) -> Row {
    let name = Cell::text(tool.tool.as_deref().unwrap_or("(all calls)"));
    let role = if tool.tool.is_some() { Role::Item } else { Role::Tail };
    Row { cells: [name].into_iter().chain(change_cells(tool)).collect(), role }
}

fn change_cells(tool: &ToolChange) -> [Cell; 5] {
    let Change { base, new } = tool.error_rate;
    let error_rate = match format!("{}→{}", units::rate(base), units::rate(new)) {
        _ if tool.calls.new == 0 => Cell::default(),
        _ if tool.calls.base == 0 => Cell::text(units::rate(new)),
        _ if base == new => Cell::text(units::rate(new)).toned(Tone::Faint),
        text if tool.error_rate_is_noise => Cell::text(format!("~{text}")).toned(Tone::Faint),
        text => Cell::text(text).toned(if new > base { Tone::Bad } else { Tone::Good }),
    };
    let calls = change(tool.calls, short_count);
    let time = |times: Change<u64>| match tool.timed_calls {
        Change { base: 1.., new: 1.. } => change(times, duration),
        Change { base: 0, new: 0 } => Cell::unknown(),
        _ if tool.calls.new == 0 => Cell::default(),
        _ if tool.calls.base == 0 => Cell::number(times.new, duration),
        Change { base: 0, .. } => Cell::text(format!("?→{}", duration(times.new))),
        Change { .. } => Cell::text(format!("{}→?", duration(times.base))),
    };
    let has_tokens = tool.tokens_per_call != Change { base: 0, new: 0 };
    [
        // More calls are neither good nor bad.
        if calls.tone == Tone::Faint { calls } else { calls.toned(Tone::Plain) },
        error_rate,
        time(tool.p50_duration_ms),
        time(tool.p95_duration_ms),
        if has_tokens { change(tool.tokens_per_call, short_count) } else { Cell::default() },
    ]
}

/// The new value, and how far it is from the base.
fn change(Change { base, new }: Change<u64>, unit: fn(u64) -> String) -> Cell {
    let size = units::share(base.abs_diff(new), base);
    let text = match (base, new) {
        _ if base == new => return Cell::number(new, unit).toned(Tone::Faint),
        (0, _) => format!("0→{}", unit(new)),
        // A share of a small base says more of the base than of the change.
        _ if size >= 2.0 || base < SMALL_BASE => format!("{}→{}", unit(base), unit(new)),
        _ => format!("{} {}{:.0}%", unit(new), if new > base { '+' } else { '-' }, size * 100.0),
    };
    let tone = match new > base {
        _ if size < NOTABLE_CHANGE => Tone::Plain,
        true => Tone::Bad,
        false => Tone::Good,
    };
    Cell { detail: Some(format!("was {}", unit(base))), ..Cell::text(text).toned(tone) }
}

fn tools(title: &str, tools: &[ToolReport], top: Top) -> Option<Section> {
    let columns = [
        column("tool", Kind::Name, 0),
        column("calls", Kind::Number, 0),
        column("failed", Kind::Number, 0),
        column("total", Kind::Number, 0),
        column("p95", Kind::Number, 1),
    ];
    let rows = tools.iter().take(top.tools).map(|ToolReport { tool, metrics, .. }| {
        Row::new([
            Cell::text(tool),
            Cell::number(metrics.stats.calls, short_count),
            Cell::text(units::rate(metrics.stats.error_rate)),
            Cell::duration(metrics.stats.total_duration_ms, metrics.timed_calls),
            Cell::duration(metrics.p95_duration_ms, metrics.timed_calls),
        ])
    });
    let notes = more(tools.len(), top.tools, "tool").map(|more| format!("…{more}."));
    Section::table(title, &columns, rows.collect(), notes.into_iter().collect())
}

fn causes(
    title: &str,
    causes: &[CauseChange],
    has_several_files: bool,
    top: Top,
) -> Option<Section> {
    let rows = causes
        .iter()
        .take(top.causes)
        .map(|change| cause_row(&change.cause, has_several_files, false));
    let notes = [
        more(causes.len(), top.causes, "cause").map(|more| format!("…{more}.")),
        causes.iter().any(|change| change.uncertain).then(|| {
            "The other run's table of causes was full, so it may have these too.".to_owned()
        }),
    ];
    Section::table(title, &CAUSE_COLUMNS, rows.collect(), notes.into_iter().flatten().collect())
}
