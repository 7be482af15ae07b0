//! A report's sections about tools: where the time went, and what filled the context.

use std::cmp::Reverse;

use super::cell::Cell;
use super::grid::Grid;
use super::{Kind, Role, Section, Top};
use crate::query::report::{Measured, Ranking, Report};
use crate::table::measures::Group;
use crate::table::units::{self, counted, duration, short_count};
use crate::table::{Figure, Figures, Unit};

/// With fewer calls, one of them holding most of the time is no surprise.
const MIN_CALLS_FOR_OUTLIER: u64 = 5;

const MIN_CONTEXT_BYTES: u64 = 2000;

const LOWER_BOUND_NOTE: &str = "≥ marks a lower bound: a snapshot's table of subtools was full.";

/// The calls of `whole`, less those of the rows that are shown above.
struct Line<'a> {
    name: String,
    whole: &'a Measured,
    less: Vec<&'a Measured>,
    role: Role,
}

impl Line<'_> {
    fn sum(&self, of: impl Fn(&Group) -> u64) -> u64 {
        self.less.iter().map(|part| of(part)).fold(of(self.whole), u64::saturating_sub)
    }

    fn carried_cost(&self) -> Cell {
        let Some(whole) = self
            .whole
            .profile
            .carried_cost_usd
            .filter(|_| self.sum(|of| of.profile.carried_tokens.unwrap_or(0)) > 0)
        else {
            return Cell::default();
        };
        let parts = self.less.iter().filter_map(|part| part.profile.carried_cost_usd);
        let rest = parts.fold(whole.at_least, |rest, part| rest - part.at_least);
        match self.whole.get("carried_cost_usd") {
            figure if figure.says_anything() => Cell::of(Unit::Dollars, &figure.with_datum(rest)),
            _ => Cell::unknown(),
        }
    }

    /// Percentiles cannot be subtracted, so the rest of some calls has none.
    fn own(&self, name: &str) -> Cell {
        if self.less.is_empty() { self.whole.cell(name, Cell::of) } else { Cell::default() }
    }
}

impl Figures for Line<'_> {
    fn figure(&self, name: &str) -> Option<(Unit, Figure<'_>)> {
        let (unit, whole) = self.whole.figure(name)?;
        let parts = self.less.iter().filter_map(|part| part.get(name).number());
        let rest = whole.with_datum(parts.fold(whole.number().unwrap_or(0), u64::saturating_sub));
        let is_untimed = unit == Unit::Duration && self.sum(|of| of.tally.timed_calls()) == 0;
        Some((unit, rest.unknown_if(is_untimed, "")))
    }
}

pub fn by_time(report: &Report, top: Top) -> Option<Section> {
    let (all, ranked_by, lines) = (&report.all_calls, report.ranked_by, lines(report, top));
    let (title, time, note) = match ranked_by {
        Ranking::RankedWorkMs => ("Tools by work", "work", set_apart(all)),
        Ranking::Calls => ("Tools by calls", "total", None),
        Ranking::TotalDurationMs => ("Tools by total time", "total", outlier(&lines)),
    };
    let [tokens, of_tokens] = match all.profile.carried_tokens {
        Some(_) => ["carried", "carried_tokens"],
        None => ["tokens", "total_tokens"],
    };
    let typical = |name| move |line: &Line<'_>| line.own(name);
    let calls = |line: &Line<'_>| line.sum(|of| of.tally.calls);
    Grid::of(&lines)
        .roles(|line| line.role)
        .cells("tool", Kind::Name, 0, |line| Cell::text(&line.name))
        .figure("calls", "calls", 0)
        .numbers("failed", 0, |line| {
            let rate = Figure::share(line.sum(|of| of.tally.errors), calls(line), "");
            Cell::of(Unit::Rate, &line.whole.seen().failures(rate)).alarming()
        })
        .nonzero("refused", "stopped_calls", 1)
        .cells("share", Kind::Share, 1, |line| match ranked_by {
            Ranking::Calls => Cell::share(calls(line), all.tally.calls),
            _ if line.sum(|of| of.tally.timed_calls()) == 0 => Cell::default(),
            _ => Cell::share(line.sum(|of| ranked_by.time_ms(of)), ranked_by.time_ms(all)),
        })
        .figure(time, "work_ms", 0)
        .nonzero("hooks", "hook_ms", 2)
        .numbers("waiting", 2, |line| {
            let ms = line.sum(|of| of.profile.waiting_ms - of.profile.hook_ms);
            Cell::nonzero(
                Unit::Duration,
                &line.figure("waiting_ms").map(|(_, it)| it.with_datum(ms)).unwrap_or_default(),
            )
        })
        .numbers("p50", 3, typical("p50_work_ms"))
        .numbers("p95", 2, typical("p95_work_ms"))
        .numbers("max", 4, |line| {
            let most = line
                .whole
                .seen()
                .works()
                .map(|(_, most)| most)
                .filter(|_| line.whole.tally.timed_calls() > 0);
            if line.less.is_empty() {
                Cell::of(Unit::Duration, &line.whole.seen().typical_work(Figure::exact(most)))
            } else {
                Cell::default()
            }
        })
        .nonzero(tokens, of_tokens, 6)
        .numbers("carried cost", 5, Line::carried_cost)
        .cells("durations", Kind::Distribution, 0, |Line { whole, less, .. }| Cell {
            distribution: match whole.seen().works().filter(|_| less.is_empty()) {
                Some((works, most)) => works.by_doubling(most),
                None => Vec::new(),
            },
            ..Cell::default()
        })
        .note(note)
        .note(
            lines.iter().any(|line| line.whole.layout.gaps.lacks_rows).then_some(LOWER_BOUND_NOTE),
        )
        .section(title)
}

fn lines(report: &Report, top: Top) -> Vec<Line<'_>> {
    let always_fails =
        |of: &Measured| if of.tally.errors == of.tally.calls { of.tally.errors } else { 0 };
    let in_any_part =
        |tool: &Measured| tool.parts.iter().map(always_fails).fold(always_fails(tool), u64::max);
    let line = |whole, role| Line {
        name: Measured::name(whole).to_owned(),
        whole,
        less: Vec::new(),
        role,
    };
    let (shown, mut lines) = (pick(&report.tools, top.tools, top.failing, in_any_part), Vec::new());
    for &tool in &shown {
        let nested = pick(&tool.parts, top.subtools, top.failing, always_fails);
        lines.push(line(tool, Role::Item));
        lines.extend(nested.iter().map(|part| line(part, Role::Nested)));
        if (1..tool.tally.calls).contains(&nested.iter().map(|part| part.tally.calls).sum()) {
            lines.push(Line {
                name: "(the rest)".to_owned(),
                whole: tool,
                less: nested,
                role: Role::NestedTail,
            });
        }
    }
    if let hidden @ 1.. = report.tools.len() - shown.len() {
        let name = super::more(hidden);
        lines.push(Line { name, whole: &report.all_calls, less: shown, role: Role::Tail });
    }
    lines
}

/// The first `len` items, and the `more` that have the most `failures`, in order.
fn pick<T>(items: &[T], len: usize, more: usize, failures: impl Fn(&T) -> u64) -> Vec<&T> {
    let mut failing: Vec<_> =
        (len..items.len()).filter(|&index| failures(&items[index]) > 0).collect();
    failing.sort_by_cached_key(|&index| Reverse(failures(&items[index])));
    failing.truncate(more);
    failing.sort_unstable();
    items.iter().take(len).chain(failing.into_iter().map(|index| &items[index])).collect()
}

fn set_apart(all: &Group) -> Option<String> {
    let parts = [
        (all.profile.delegated_ms, "that was handed to subagents"),
        (all.work_ms() - all.ranked_work_ms(), "past 2m of unmeasured calls"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(ms, _)| *ms > 0)
        .map(|(ms, what)| format!("{} {what}", duration(*ms)))
        .collect();
    (!parts.is_empty()).then(|| format!("The shares leave out {}.", parts.join(", ")))
}

fn outlier(lines: &[Line<'_>]) -> Option<String> {
    let mut tools = lines
        .iter()
        .filter(|line| line.role == Role::Item)
        .map(|line| (&line.name, line.whole.tally));
    let (tool, tally) = tools.find(|(_, it)| {
        it.timed_calls() >= MIN_CALLS_FOR_OUTLIER && it.max_duration_ms > it.total_duration_ms / 2
    })?;
    let share = units::percent(units::share(tally.max_duration_ms, tally.total_duration_ms));
    Some(format!(
        "One call of {} holds {share} of the time of {tool}.",
        duration(tally.max_duration_ms)
    ))
}

/// By carried tokens where they are known, and otherwise by size.
pub fn by_context(report: &Report, top: Top) -> Option<Section> {
    let all = &report.all_calls.profile;
    (all.context_bytes >= MIN_CONTEXT_BYTES || all.carried_tokens > Some(0)).then_some(())?;
    let weight = |of: &Group| {
        all.carried_tokens
            .map_or(of.profile.context_bytes, |_| of.profile.carried_tokens.unwrap_or(0))
    };
    let context = report.context.filter(|_| all.carried_tokens.is_some());
    let total = context.map_or(weight(&report.all_calls), |context| context.total());
    let mut tools: Vec<_> = report.tools.iter().filter(|tool| weight(tool) > 0).collect();
    tools.sort_by_key(|tool| Reverse(weight(tool)));
    let rest = context.into_iter().flat_map(|it| {
        [
            ("(starting context)", it.start_tokens),
            ("(conversation)", it.conversation_tokens),
            ("(other)", it.other_tokens),
        ]
    });
    let rest = rest.filter(|&(_, tokens)| tokens > 0).map(|(name, tokens)| (name, tokens, None));
    let others = &tools[top.calls.min(tools.len())..];
    let more = super::more(others.len());
    let rows: Vec<_> = tools
        .iter()
        .take(top.calls)
        .map(|&tool| (tool.name(), weight(tool), Some(tool)))
        .chain(
            (!others.is_empty())
                .then(|| (&*more, others.iter().map(|tool| weight(tool)).sum(), None)),
        )
        .chain(rest)
        .collect();
    let of_tool = |tool: Option<&Measured>, name| tool.map(|tool| tool.cell(name, Cell::of));
    let title = match all.carried_tokens {
        Some(_) => format!("What the input was ({} tokens)", short_count(total)),
        None => format!(
            "What fills the context ({} from {})",
            units::bytes(total),
            counted(tools.len() as u64, "tool")
        ),
    };
    Grid::of(&rows)
        .roles(|(.., tool)| if tool.is_some() { Role::Item } else { Role::Tail })
        .cells("tool", Kind::Name, 0, |&(name, ..)| Cell::text(name))
        .cells("share", Kind::Share, 0, |&(_, weight, _)| Cell::share(weight, total))
        .numbers("carried", 0, |&(_, tokens, tool)| {
            of_tool(tool, "carried_tokens")
                .unwrap_or(Cell::number(Unit::Count, all.carried_tokens.and(Some(tokens))))
        })
        .numbers("size", 0, |&(name, _, tool)| {
            let of_others = || {
                Figure::sum(others.iter().filter_map(|it| it.figure("context_bytes")))
                    .filter(|_| name == more)
            };
            of_tool(tool, "context_bytes")
                .or_else(|| of_others().map(|(unit, it)| Cell::of(unit, &it)))
                .unwrap_or_default()
        })
        .numbers("per call", 1, |&(.., tool)| of_tool(tool, "bytes_per_call").unwrap_or_default())
        .section(title)
}
