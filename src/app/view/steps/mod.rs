//! The layout of a run's steps, and of two runs side by side.

mod head;
mod line;
mod side_by_side;
mod stretches;

use line::Line;
use stretches::Folding;

use super::cell::Cell;
use super::chart::{Chart, Point, Series};
use super::grid::Grid;
use super::{Body, Kind, Page, Role, Section};
use crate::app::form::Form;
use crate::query::report::Report;
use crate::query::rows::{CostlyRun, Prompt};
use crate::query::steps::{RunSteps, Shape, Showing, Step, StepKind};
use crate::table::filter::Flag;
use crate::table::units::{self, count, counted};
use crate::table::{Figures, Zone};

/// The most lines that a report's page has for one opened session or prompt.
pub const OPENED_LINES: usize = 300;
pub const PAGE_LINES: usize = 3000;
/// Text that is longer than this is folded further, so that it can be skimmed.
const SKIMMED_LINES: usize = 150;

/// What a form has room for.
#[derive(Clone, Copy)]
pub struct Room {
    /// The least folding to use. More is used if that gives more than `lines`.
    folding: Folding,
    lines: usize,
    /// Whatever lines are still beyond these are left out.
    most_lines: usize,
    points: usize,
}

impl Room {
    pub fn new(form: Form, is_full: bool, top: Option<usize>, points: usize) -> Self {
        let (folding, lines, most_lines) = match form {
            _ if is_full => (Folding::None, usize::MAX, usize::MAX),
            Form::Html => (Folding::None, PAGE_LINES, PAGE_LINES),
            _ => (Folding::Alike, SKIMMED_LINES, usize::MAX),
        };
        Self { folding, lines, most_lines: top.unwrap_or(most_lines), points }
    }
}

pub fn showing(showing: &Showing, room: Room, zone: &Zone) -> Page {
    match showing {
        Showing::One(run) => {
            let mut sections = Vec::from_iter(context(run, room.points, zone));
            let is_dated = run.shape == Shape::Session
                && run
                    .steps
                    .iter()
                    .any(|step| step.number("started_at_ms") >= Some(units::EARLIEST_DATE_MS));
            let title = if is_dated { format!("Steps ({zone})") } else { "Steps".to_owned() };
            sections.extend(table(title, run, &run.steps, room, zone));
            if let Some((steps, note)) = sections.last_mut().zip(only_in_total(run)) {
                steps.notes.push(note);
            }
            Page {
                title: head::title(run),
                lead: head::lead(run, zone),
                sections,
                ..Page::default()
            }
        }
        Showing::Two(runs, difference) => {
            side_by_side::page(runs, difference.as_ref(), room.most_lines)
        }
    }
}

/// Says so if the log has some of a run's usage only as a total, which no step can show.
fn only_in_total(run: &RunSteps) -> Option<String> {
    let rest = |(name, noun)| {
        let all = run.run().figure(name)?.1.number().filter(|_| run.is_whole())?;
        let users =
            run.steps.iter().filter(|step| matches!(step.kind, StepKind::Turn | StepKind::Span));
        let rest = users.filter_map(|step| step.number(name)).fold(all, u64::saturating_sub);
        (rest > 0).then(|| counted(rest, noun))
    };
    let rests = Vec::from_iter(
        [("input_tokens", "input token"), ("output_tokens", "output token")]
            .into_iter()
            .filter_map(rest),
    );
    (!rests.is_empty()).then(|| {
        format!(
            "The log gives {} only in a total, so the turns' figures lack those.",
            rests.join(" and ")
        )
    })
}

/// The steps of a report's costliest sessions, the costliest first.
pub fn of_sessions(report: &Report, zone: &Zone) -> Vec<Section> {
    let of_run = |costly: &CostlyRun| {
        let run = report
            .opened
            .iter()
            .find(|run| head::text(run, "run").as_ref() == Some(&costly.run))?;
        let cost = units::cost(costly.cost_usd).map(|cost| format!(", {cost}")).unwrap_or_default();
        let title = format!("The steps of {}{cost}", costly.name(head::NAME_CHARS));
        opened(title, report, &[("--run", costly.run.clone())], run, &run.steps, zone)
    };
    report.costliest_runs.iter().filter_map(of_run).collect()
}

/// Likewise of the costliest prompts of its one session.
pub fn of_prompts(report: &Report, zone: &Zone) -> Vec<Section> {
    let Some((only, run)) = report.only_run.as_ref().zip(report.opened.first()) else {
        return Vec::new();
    };
    let mut prompts = Vec::from_iter(&report.prompts);
    prompts.sort_by_key(|prompt| std::cmp::Reverse(prompt.weight()));
    let of_prompt = |prompt: &Prompt| {
        let number = prompt.prompt?;
        let cost = prompt
            .cost_usd
            .and_then(units::cost)
            .map(|cost| format!(", {cost}"))
            .unwrap_or_default();
        let flags = [("--run", only.run.clone()), ("--prompt", number.to_string())];
        opened(
            format!("The steps of prompt {number}{cost}"),
            report,
            &flags,
            run,
            &run.steps[run.of_prompt(number.into())],
            zone,
        )
    };
    prompts.into_iter().filter_map(of_prompt).collect()
}

fn opened(
    title: String,
    report: &Report,
    flags: &[Flag],
    run: &RunSteps,
    steps: &[Step],
    zone: &Zone,
) -> Option<Section> {
    let room =
        Room { folding: Folding::Alike, lines: OPENED_LINES, most_lines: OPENED_LINES, points: 0 };
    let mut section = table(title, run, steps, room, zone)?;
    section.notes.extend(
        report.invocation.show(flags).map(|command| format!("To see more of it: {command}")),
    );
    Some(section)
}

fn table(
    title: String,
    run: &RunSteps,
    steps: &[Step],
    room: Room,
    zone: &Zone,
) -> Option<Section> {
    let mut stretches = stretches::of(steps, room.folding, room.lines);
    let cut: usize = stretches.drain(room.most_lines.min(stretches.len())..).map(<[_]>::len).sum();
    let is_folded = stretches.iter().any(|stretch| stretch.len() > 1);
    let mut lines = line::all(&stretches, steps, run.shape, zone);
    let [earlier, later] = [run.left_out[0], run.left_out[1] + cut];
    lines.extend(
        head::outcome(run).filter(|_| later == 0 && run.shape == Shape::Attempt).map(Line::closing),
    );

    let (is_trace, has_carried) =
        (run.shape == Shape::Trace, lines.iter().any(|line| line.has_carried));
    let cells = |of: fn(&Line) -> &Cell| move |line: &Line| of(line).clone();
    let left_out = |steps: usize, side: &str| {
        (steps > 0)
            .then(|| format!("It leaves out {} {side} these.", counted(steps as u64, "step")))
    };
    Grid::of(&lines)
        .in_sequence(|line| line.depth)
        .roles(|line| if line.is_heading { Role::Heading } else { Role::Item })
        .cells("at", Kind::Label, if is_trace { 4 } else { 1 }, cells(|line| &line.at))
        .cells("step", Kind::Step, 0, cells(|line| &line.name))
        .numbers("time", 0, cells(|line| &line.time))
        .numbers("input", 0, cells(|line| &line.input))
        .numbers("output", 3, cells(|line| &line.output))
        .numbers("cost", 0, cells(|line| &line.cost))
        .cells("status", Kind::Label, 2, cells(|line| &line.status))
        .cells("when", Kind::Bar, if is_trace { 0 } else { 5 }, cells(|line| &line.bar))
        .cells("text", Kind::Below, 0, cells(|line| &line.words))
        .cells("marks", Kind::Below, 0, cells(|line| &line.marks))
        .cells("message", Kind::Block, 0, cells(|line| &line.message))
        .cells("arguments", Kind::Block, 0, cells(|line| &line.arguments))
        .cells("result", Kind::Block, 0, cells(|line| &line.result))
        .note(left_out(earlier, "before"))
        .note(left_out(later, "after"))
        .note(has_carried.then_some("In brackets is what later turns spent on reading a call again, which their own figures include."))
        .note(is_folded.then_some("A line with × stands for several calls and their turns, which show --full gives singly."))
        .section(title)
}

/// Draws how much the main agent read in each turn. A bar that stands for several turns has the most.
fn context(run: &RunSteps, max_points: usize, zone: &Zone) -> Option<Section> {
    let turns = || {
        run.steps
            .iter()
            .filter(|step| step.kind == StepKind::Turn && step.number("input_tokens") > Some(0))
    };
    let main = turns().min_by_key(|turn| turn.depth)?.text("agent");
    let turns: Vec<&Step> = turns().filter(|turn| turn.text("agent") == main).collect();
    let width = turns.len().div_ceil(max_points.max(1));
    let label = |index: usize| match turns[index].number("started_at_ms") {
        Some(ms) => units::time(ms, 0, zone),
        None => format!("turn {}", count(index as u64 + 1)),
    };
    let point = |first: usize| {
        let (tick, last) = (label(first), (first + width).min(turns.len()) - 1);
        Point {
            range: if last == first { tick.clone() } else { format!("{tick} to {}", label(last)) },
            tick,
        }
    };
    let height = |some: &[&Step]| {
        some.iter().filter_map(|turn| turn.figure("input_tokens")?.1.number()).max().unwrap_or(0)
    };
    let series = vec![Series::of_counts("tokens", "token", turns.chunks(width).map(height))];
    let chart = Chart {
        points: (0..turns.len()).step_by(width).map(point).collect(),
        end: label(turns.len() - 1),
        series,
    };
    let title = format!("Height of the context ({} a bar)", counted(width as u64, "turn"));
    (turns.len() > 1).then(|| Section::new(title, Body::Chart(chart)))
}
