//! The layout of a comparison.

use super::cell::{Cell, Tone};
use super::grid::Grid;
use super::groups::{key_names, with_keys};
use super::head::{UNKNOWN_FAILURES, coverage};
use super::{Kind, Page, Role, Section, Top, causes, run_changes};
use crate::query::compare::{CauseShift, Change, Comparison, LoneCause, Pair};
use crate::query::gate::Judged;
use crate::query::report::{Measured, measure};
use crate::table::units::{self, short_count};
use crate::table::{Figure, Unit};

/// A smaller change is not coloured: percentiles alone may be off by 1%.
const NOTABLE_CHANGE: f64 = 0.05;

pub fn comparison(comparison: &Comparison<'_>, gates: &[Judged], top: Top) -> Page {
    let (Change { base, new }, runs) = (comparison.coverage, comparison.unequal_runs());
    let sections = [
        run_changes::means(comparison),
        run_changes::tasks(comparison, top),
        groups(comparison.groups.as_deref().unwrap_or_default(), runs, top),
        changes(comparison, runs, top),
        changed_causes(&comparison.changed_causes, top),
        tools("Tools that only the new trace has", &comparison.new_tools, top),
        tools("Tools that only the base has", &comparison.gone_tools, top),
        lone_causes(
            "Causes that only the new trace has",
            &comparison.new_causes,
            new.has_several_files(),
            top,
        ),
        lone_causes(
            "Causes that only the base has",
            &comparison.gone_causes,
            base.has_several_files(),
            top,
        ),
        models(comparison.models.as_deref().unwrap_or_default(), runs, top),
    ];
    let unknown = match comparison.all_calls.get("errors").map(|errors| errors.is_known()) {
        Change { base: true, new: true } => None,
        Change { base: false, new: true } => Some("the base trace"),
        Change { base: true, new: false } => Some("the new trace"),
        Change { base: false, new: false } => Some("both traces"),
    };
    let describe = |Judged { gate, trips }: &Judged| match trips.is_empty() {
        true => ("Gate", format!("{gate} passed")),
        false => ("Gate", format!("{gate} TRIPPED: {}", trips.join("; "))),
    };
    let mut lead = Vec::from_iter(gates.iter().map(describe));
    lead.extend(run_changes::cost(comparison).map(|text| ("Cost", text)));
    lead.extend(unknown.map(|side| {
        ("Calls", format!("their failures are not compared: in {side}, {UNKNOWN_FAILURES}"))
    }));
    let inputs = comparison.reports.map(|report| report.invocation.subject());
    let names = comparison.split.as_ref().unwrap_or(&inputs);
    match &comparison.split {
        Some(_) => lead.extend([
            ("Base", names.base.clone()),
            ("New", names.new.clone()),
            ("Read", format!("{}: {}", inputs.new, coverage(new))),
        ]),
        None => lead.extend([
            ("Base", format!("{}: {}", names.base, coverage(base))),
            ("New", format!("{}: {}", names.new, coverage(new))),
        ]),
    }
    lead.extend(on_one_side(comparison).map(|text| ("Only", text)));
    Page {
        title: format!("agenttrace comparison: {} against {}", names.base, names.new),
        summary: comparison.summary.clone(),
        lead,
        sections: sections.into_iter().flatten().collect(),
        filters: comparison.filters.to_vec(),
        ..Page::default()
    }
}

/// Counts what one side has and the other lacks.
fn on_one_side(comparison: &Comparison<'_>) -> Option<String> {
    let lone = |pairs: &Option<Vec<Pair<'_>>>| {
        let lacking =
            |side: fn(&Pair<'_>) -> bool| pairs.iter().flatten().filter(|pair| side(pair)).count();
        Change {
            base: lacking(|it| it.sides.new.is_none()),
            new: lacking(|it| it.sides.base.is_none()),
        }
    };
    let tasks = comparison
        .outcomes
        .as_ref()
        .map(|it| Change { base: it.missing as usize, new: it.added as usize });
    let certain = |causes: &[LoneCause<'_>]| causes.iter().filter(|it| !it.uncertain).count();
    let kinds = [
        ("task", tasks.unwrap_or_default()),
        ("tool", Change { base: comparison.gone_tools.len(), new: comparison.new_tools.len() }),
        (
            "cause",
            Change { base: certain(&comparison.gone_causes), new: certain(&comparison.new_causes) },
        ),
        ("model", lone(&comparison.models)),
        ("group", lone(&comparison.groups)),
    ];
    let of_side = |name: &str, side: fn(Change<usize>) -> usize| {
        let counts = kinds.iter().filter(|(_, counts)| side(*counts) > 0);
        let counts =
            Vec::from_iter(counts.map(|(noun, counts)| units::counted(side(*counts) as u64, noun)));
        (!counts.is_empty()).then(|| format!("in {name}: {}", counts.join(", ")))
    };
    let sides = [of_side("the base", |it| it.base), of_side("the new trace", |it| it.new)];
    Some(Vec::from_iter(sides.into_iter().flatten()).join("; ")).filter(|text| !text.is_empty())
}

/// The runs of the two sides, if their numbers differ. A total is then shown for each run, since it follows them.
type Runs = Option<Change<u64>>;

impl Grid<'_, Pair<'_>> {
    fn change(self, header: &str, name: &str, dispensability: u8, runs: Runs) -> Self {
        let measure = measure(name);
        let runs = runs.filter(|_| measure.is_total);
        let header = if runs.is_some() { format!("{header}/run") } else { header.to_owned() };
        self.numbers(&header, dispensability, |pair| {
            let Change { mut base, mut new } = pair.get(name);
            if let Some(runs) = runs {
                (base, new) = (per(&base, runs.base), per(&new, runs.new));
            }
            let cell = change(measure.unit, pair, [&base, &new]);
            match name {
                "tokens_per_call" if base.is_zero() && new.is_zero() => Cell::default(),
                // More calls or turns are neither good nor bad.
                "calls" | "turns" if cell.tone != Tone::Faint => cell.toned(Tone::Plain),
                _ => cell,
            }
        })
    }

    fn changes_of_calls(self, runs: Runs) -> Self {
        self.change("calls", "calls", 0, runs)
            .numbers("failed", 0, error_rate)
            .change("p50", "p50_work_ms", 2, runs)
            .change("p95", "p95_work_ms", 0, runs)
            .change("tokens/call", "tokens_per_call", 1, runs)
    }
}

fn per(total: &Figure<'static>, runs: u64) -> Figure<'static> {
    total.with_datum(total.datum.billionths().unwrap_or(0) as f64 / 1e9 / runs as f64)
}

fn error_rate(pair: &Pair<'_>) -> Cell {
    let Change { base, new } = pair.get("error_rate");
    match change(Unit::Rate, pair, [&base, &new]) {
        cell if pair.is_noise && cell.value.is_some() => {
            Cell { text: format!("~{}", cell.text), ..cell }.toned(Tone::Faint)
        }
        cell => cell,
    }
}

/// Every change is spelled `BASE→NEW`, with a dash for a side that lacks the row. It sorts by the difference.
fn change(unit: Unit, pair: &Pair<'_>, figures: [&Figure<'_>; 2]) -> Cell {
    let [base, new] = figures.map(|figure| Cell::of(unit, figure));
    if base.value.or(new.value).is_none() {
        return Cell::unknown();
    }
    let sides = [(&base, pair.sides.base), (&new, pair.sides.new)];
    let text = sides.map(|(cell, row)| if row.is_some() { &*cell.text } else { "–" }).join("→");
    let Some((was, is)) = base.value.zip(new.value) else { return Cell::text(text) };
    let (size, is_exact) =
        ((is - was).abs() / was, figures.iter().all(|figure| figure.bound().is_none()));
    let tone = match is > was {
        _ if is == was => Tone::Faint,
        _ if size < NOTABLE_CHANGE || !is_exact && unit != Unit::Rate => Tone::Plain,
        true => Tone::Bad,
        false => Tone::Good,
    };
    Cell { value: Some(is - was), ..Cell::text(text).toned(tone) }
}

fn smaller(total: usize, shown: usize, noun: &str) -> Option<String> {
    units::more(total, shown, noun).map(|more| format!("…{more}, with smaller changes."))
}

fn groups(groups: &[Pair<'_>], runs: Runs, top: Top) -> Option<Section> {
    let first = groups.first()?.row();
    with_keys(Grid::of(groups.iter().take(top.groups)), first, |pair| pair.row())
        .changes_of_calls(runs)
        .change("model input", "model_input_tokens", 3, runs)
        .note(smaller(groups.len(), top.groups, "group"))
        .section(format!("Changes by {}, biggest first", key_names(first)))
}

fn changes(comparison: &Comparison<'_>, runs: Runs, top: Top) -> Option<Section> {
    let shown = comparison.tools.iter().take(top.tools).chain([&comparison.all_calls]);
    let noise = "~ marks a change in error rate that these call counts cannot tell from noise.";
    let is_all = |pair: &Pair<'_>| pair.row().name().is_empty();
    Grid::of(shown.clone())
        .roles(|pair| if is_all(pair) { Role::Tail } else { Role::Item })
        .cells("tool", Kind::Name, 0, |pair| {
            Cell::text(if is_all(pair) { "(all calls)" } else { pair.row().name() })
        })
        .changes_of_calls(runs)
        .note(smaller(comparison.tools.len(), top.tools, "tool"))
        .note(shown.clone().any(|pair| error_rate(pair).text.starts_with('~')).then_some(noise))
        .section("Changes, biggest first")
}

fn models(models: &[Pair<'_>], runs: Runs, top: Top) -> Option<Section> {
    with_keys(Grid::first(models, top.tools, "model"), models.first()?.row(), |pair| pair.row())
        .change("turns", "turns", 0, runs)
        .change("time", "model_duration_ms", 1, runs)
        .change("input", "model_input_tokens", 0, runs)
        .change("output", "model_output_tokens", 0, runs)
        .change("cost", "cost_usd", 0, runs)
        .section("Models")
}

fn changed_causes(causes: &[CauseShift<'_>], top: Top) -> Option<Section> {
    let shares = |CauseShift { count, calls, .. }: &CauseShift<'_>| {
        [units::share(count.base, calls.base), units::share(count.new, calls.new)]
    };
    Grid::first(causes, top.causes, "cause")
        .cells("id", Kind::Label, 1, |it| Cell::text(it.id.to_string()).toned(Tone::Faint))
        .numbers("count", 2, |it| Cell {
            value: Some(it.count.new as f64 - it.count.base as f64),
            ..Cell::text([it.count.base, it.count.new].map(short_count).join("→"))
        })
        .numbers("of calls", 0, |it| {
            let [was, is] = shares(it);
            let cell = Cell {
                value: Some(is - was),
                ..Cell::text([was, is].map(units::percent).join("→"))
            };
            cell.toned(if is > was { Tone::Bad } else { Tone::Good })
        })
        .cells("tool", Kind::Name, 0, |it| Cell::text(it.tool.unwrap_or("(any)")))
        .cells("cause", Kind::Message, 0, |it| Cell::text(it.cause))
        .section("Causes that rose or fell")
}

fn tools(title: &str, tools: &[&Measured], top: Top) -> Option<Section> {
    Grid::of(tools.iter().copied().take(top.tools))
        .out_of(tools.len(), "tool")
        .figure("tool", "tool", 0)
        .figure("calls", "calls", 0)
        .figure("failed", "error_rate", 0)
        .figure("total", "total_duration_ms", 0)
        .figure("p95", "p95_work_ms", 1)
        .section(title)
}

fn lone_causes(
    title: &str,
    lone: &[LoneCause<'_>],
    has_several_files: bool,
    top: Top,
) -> Option<Section> {
    let doubt = "The other side may have these too: its failures are unknown, or its table of causes was full.";
    let grid =
        Grid::of(lone.iter().take(top.causes).map(|it| it.cause)).out_of(lone.len(), "cause");
    causes::columns(grid, has_several_files, false)
        .note(lone.iter().any(|it| it.uncertain).then_some(doubt))
        .section(title)
}
