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
const SMALL_BASE: f64 = 10.0;

pub fn comparison(comparison: &Comparison<'_>, gates: &[Judged], top: Top) -> Page {
    let (Change { base, new }, runs) = (comparison.coverage, comparison.unequal_runs());
    let sections = [
        run_changes::means(comparison),
        run_changes::tasks(comparison, top),
        groups(comparison.groups.as_deref().unwrap_or_default(), runs, top),
        changes(comparison, runs, top),
        changed_causes(&comparison.changed_causes, top),
        tools("New tools", &comparison.new_tools, top),
        tools("Gone tools", &comparison.gone_tools, top),
        lone_causes("New causes", &comparison.new_causes, new.has_several_files(), top),
        lone_causes("Gone causes", &comparison.gone_causes, base.has_several_files(), top),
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
    lead.extend(
        unknown.map(|side| {
            ("Failed", format!("calls are not compared: in {side}, {UNKNOWN_FAILURES}"))
        }),
    );
    lead.extend(match &comparison.split {
        Some(sides) => {
            [("Sides", format!("{} against {}", sides.base, sides.new)), ("Read", coverage(new))]
        }
        None => [("Base", coverage(base)), ("New", coverage(new))],
    });
    Page {
        title: "agenttrace comparison".to_owned(),
        summary: comparison.summary.clone(),
        lead,
        sections: sections.into_iter().flatten().collect(),
        filters: comparison.filters.to_vec(),
        ..Page::default()
    }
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
            let cell = change(measure.unit, &base, &new);
            match name {
                "tokens_per_call" if base.is_zero() && new.is_zero() => Cell::default(),
                // More calls are neither good nor bad.
                "calls" if cell.tone != Tone::Faint => cell.toned(Tone::Plain),
                _ if measure.is_total => cell,
                _ => of_both(pair, name, cell),
            }
        })
    }

    fn changes_of_calls(self, runs: Runs) -> Self {
        self.change("calls", "calls", 0, runs)
            .numbers("failed", 0, |pair| of_both(pair, "error_rate", error_rate(pair)))
            .change("p50", "p50_duration_ms", 2, runs)
            .change("p95", "p95_duration_ms", 0, runs)
            .change("tokens/call", "tokens_per_call", 1, runs)
    }
}

fn per(total: &Figure<'static>, runs: u64) -> Figure<'static> {
    total.with_datum(total.datum.billionths().unwrap_or(0) as f64 / 1e9 / runs as f64)
}

/// A rate or a mean has changed only where both sides have calls.
fn of_both(pair: &Pair<'_>, name: &str, change: Cell) -> Cell {
    match pair.count(|of| of.tally.calls) {
        Change { new: 0, .. } => Cell::default(),
        Change { base: 0, .. } => pair.row().cell(name, Cell::of),
        _ => change,
    }
}

fn error_rate(pair: &Pair<'_>) -> Cell {
    let Change { base, new } = pair.get("error_rate").map(|rate| Cell::of(Unit::Rate, &rate));
    match format!("{}→{}", base.text, new.text) {
        _ if base.value.is_none() || new.value.is_none() => Cell::unknown(),
        _ if base.value == new.value => new.toned(Tone::Faint),
        text if pair.is_noise => Cell::text(format!("~{text}")).toned(Tone::Faint),
        text => Cell::text(text).toned(if new.value > base.value { Tone::Bad } else { Tone::Good }),
    }
}

/// The new value, and how far it is from the base.
fn change(unit: Unit, base: &Figure<'_>, new: &Figure<'_>) -> Cell {
    let is_exact = base.bound().is_none() && new.bound().is_none();
    let [base, new] = [base, new].map(|figure| Cell::of(unit, figure));
    let both = format!("{}→{}", base.text, new.text);
    let (was, is) = match base.value.zip(new.value) {
        _ if base.text == new.text && base.value == new.value => return new.toned(Tone::Faint),
        Some(values) if is_exact => values,
        _ => return Cell::text(both),
    };
    let size = (is - was).abs() / was;
    // A share of a small base says more of the base than of the change.
    let text = match size < 2.0 && was >= SMALL_BASE {
        true => format!("{} {}{:.0}%", new.text, if is > was { '+' } else { '-' }, size * 100.0),
        false => both,
    };
    let tone = match is > was {
        _ if size < NOTABLE_CHANGE => Tone::Plain,
        true => Tone::Bad,
        false => Tone::Good,
    };
    Cell { detail: Some(format!("was {}", base.text)), ..Cell::text(text).toned(tone) }
}

fn smaller(total: usize, shown: usize, noun: &str) -> Option<String> {
    units::more(total, shown, noun).map(|more| format!("…{more}, with smaller changes."))
}

fn groups(groups: &[Pair<'_>], runs: Runs, top: Top) -> Option<Section> {
    let first = groups.first()?.row();
    with_keys(Grid::of(groups.iter().take(top.tools)), first, |pair| pair.row())
        .changes_of_calls(runs)
        .change("model input", "model_input_tokens", 3, runs)
        .note(smaller(groups.len(), top.tools, "group"))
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
        .note(shown.clone().any(|pair| pair.is_noise).then_some(noise))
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
        .numbers("count", 2, |it| {
            Cell::text([it.count.base, it.count.new].map(short_count).join("→"))
        })
        .numbers("of calls", 0, |it| {
            let [was, is] = shares(it);
            Cell::text([was, is].map(units::percent).join("→")).toned(if is > was {
                Tone::Bad
            } else {
                Tone::Good
            })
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
        .figure("p95", "p95_duration_ms", 1)
        .section(title)
}

fn lone_causes(
    title: &str,
    lone: &[LoneCause<'_>],
    has_several_files: bool,
    top: Top,
) -> Option<Section> {
    let doubt = "The other run's table of causes was full, so it may have these too.";
    let grid =
        Grid::of(lone.iter().take(top.causes).map(|it| it.cause)).out_of(lone.len(), "cause");
    causes::columns(grid, has_several_files, false)
        .note(lone.iter().any(|it| it.uncertain).then_some(doubt))
        .section(title)
}
