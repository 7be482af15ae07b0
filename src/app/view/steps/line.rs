//! The cells of one step, or of a stretch of steps.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::stretches::waited_ms;
use crate::app::view::cell::{Cell, Tone};
use crate::query::steps::{Shape, Step, StepKind};
use crate::table::units::{self, count, counted, duration, one_line, short_count};
use crate::table::{Figure, Figures, Unit, Zone, cause};

/// About two lines of a terminal.
const ERROR_BYTES: usize = 150;
/// A shorter wait is not worth a mark.
const MIN_WAIT_MS: u64 = 1000;
/// What is longer has been asked for whole, since any other text is cut to this.
const BRIEF_CHARS: usize = 300;
const NAMED_IN_STRETCH: usize = 4;

#[derive(Default)]
pub struct Line {
    pub depth: u32,
    pub is_heading: bool,
    /// Whether its input and its cost are those that a call has carried.
    pub has_carried: bool,
    pub at: Cell,
    pub name: Cell,
    pub time: Cell,
    pub input: Cell,
    pub output: Cell,
    pub cost: Cell,
    pub status: Cell,
    pub bar: Cell,
    pub words: Cell,
    pub marks: Cell,
    pub message: Cell,
    pub arguments: Cell,
    pub result: Cell,
}

/// A bar is drawn within its trace, or within its prompt, since a session may pause for days between those.
pub fn all(stretches: &[&[Step]], steps: &[Step], shape: Shape, zone: &Zone) -> Vec<Line> {
    let (mut frame, mut position, mut day) = (extent_of(steps), 0, None);
    let start_ms = frame.map_or(0, |[start_ms, _]| start_ms);
    let mut lines = Vec::with_capacity(stretches.len());
    for stretch in stretches {
        if shape == Shape::Session && stretch[0].kind == StepKind::Prompt {
            let below = steps[position + 1..].iter().take_while(|step| step.depth > 0).count();
            frame = extent_of(&steps[position..=position + below]);
        }
        position += stretch.len();
        let mut line =
            if let [step] = stretch { Line::of_step(step) } else { Line::of_stretch(stretch) };
        if let Some(([from_ms, to_ms], [first_ms, last_ms])) = extent_of(stretch).zip(frame) {
            let share =
                |ms: u64| units::share(ms.saturating_sub(first_ms), last_ms - first_ms).min(1.0);
            line.bar = Cell {
                extent: Some([from_ms, to_ms].map(share)),
                tone: line.name.tone,
                ..Cell::default()
            };
            let at = match units::time(from_ms, 0, zone).split_once(' ') {
                Some((date, clock)) if shape == Shape::Session => {
                    if day.replace(date.to_owned()).is_some_and(|before| before != date) {
                        line.name.text = format!("[{date}] {}", line.name.text);
                    }
                    clock.to_owned()
                }
                _ => format!("+{}", duration(from_ms.saturating_sub(start_ms))),
            };
            line.at = Cell::text(at).toned(Tone::Faint);
        }
        lines.push(line);
    }
    lines
}

impl Line {
    pub fn closing(outcome: Cell) -> Self {
        Self { is_heading: true, name: Cell::text("Outcome"), marks: outcome, ..Self::default() }
    }

    fn of_step(step: &Step) -> Self {
        let cell =
            |name| step.figure(name).map(|(unit, it)| Cell::of(unit, &it)).unwrap_or_default();
        let carried = |name| match cell(name) {
            cell if cell.value > Some(0.0) => {
                Cell { text: format!("({})", cell.text), ..cell }.toned(Tone::Faint)
            }
            _ => Cell::default(),
        };
        let has_carried = step.number("carried_tokens").is_some();
        let of_call = |name| if step.number(name) > Some(0) { cell(name) } else { Cell::default() };
        let (input, output, cost) = match step.kind {
            StepKind::Call if has_carried => {
                (carried("carried_tokens"), Cell::default(), carried("carried_cost_usd"))
            }
            StepKind::Call => (of_call("input_tokens"), of_call("output_tokens"), Cell::default()),
            StepKind::Prompt
                if step.number("turns") == Some(0) && step.number("calls") == Some(0) =>
            {
                Default::default()
            }
            _ => (
                cell("input_tokens"),
                cell("output_tokens"),
                cost(step).map(|it| Cell::of(Unit::Dollars, &it)).unwrap_or_default(),
            ),
        };
        let words =
            step.text("text").filter(|_| step.kind != StepKind::OpenCall).unwrap_or_default();
        let is_whole = words.chars().nth(BRIEF_CHARS).is_some();
        Self {
            depth: step.depth,
            is_heading: step.kind == StepKind::Prompt,
            has_carried: has_carried && !input.text.is_empty(),
            name: name(step),
            time: cell("duration_ms"),
            status: status(step),
            words: if is_whole { Cell::default() } else { Cell::text(one_line(&words)) },
            marks: marks(std::slice::from_ref(step)),
            message: if is_whole { Cell::text(words) } else { Cell::default() },
            arguments: Cell::text(readable(&step.text("arguments").unwrap_or_default())),
            result: Cell::text(step.text("result").unwrap_or_default()).toned(Tone::Faint),
            input,
            output,
            cost,
            ..Self::default()
        }
    }

    /// The tokens and the cost are those of its turns.
    fn of_stretch(steps: &[Step]) -> Self {
        let calls = || steps.iter().filter(|step| step.kind != StepKind::Turn);
        let sum = |name, steps: &mut dyn Iterator<Item = &Step>| {
            Figure::sum(steps.filter_map(|it| it.figure(name)))
                .map(|(unit, it)| Cell::of(unit, &it))
                .unwrap_or_default()
        };
        let of_turns =
            |name| sum(name, &mut steps.iter().filter(|step| step.kind == StepKind::Turn));
        let mut tools = IndexMap::<_, u64>::new();
        calls().for_each(|call| {
            *tools
                .entry(call.text("tool").or_else(|| call.text("name")).unwrap_or_default())
                .or_default() += 1
        });
        tools.sort_by(|_, left, _, right| right.cmp(left));
        let mut name =
            Vec::from_iter(tools.iter().map(|(tool, calls)| format!("{tool} ×{}", count(*calls))))
                .join(", ");
        let arguments: IndexSet<_> = calls()
            .filter_map(|call| call.text("subtool").or_else(|| call.text("argument")))
            .collect();
        if tools.len() == 1 && !arguments.is_empty() {
            let named = arguments.iter().take(NAMED_IN_STRETCH).map(|it| one_line(last_name(it)));
            let more = (arguments.len() > NAMED_IN_STRETCH).then(|| "…".to_owned());
            name += &format!(": {}", Vec::from_iter(named.chain(more)).join(", "));
        }
        let first = calls().next().expect("a stretch has calls");
        Self {
            depth: steps.iter().map(|step| step.depth).min().unwrap_or(0),
            name: Cell::text(name).toned(if first.has_failed() { Tone::Bad } else { Tone::Plain }),
            time: match extent_of(steps) {
                Some([from_ms, to_ms]) => Cell::number(Unit::Duration, to_ms - from_ms),
                None => sum("duration_ms", &mut steps.iter()),
            },
            input: of_turns("input_tokens"),
            output: of_turns("output_tokens"),
            cost: Figure::sum(
                steps
                    .iter()
                    .filter(|step| step.kind == StepKind::Turn)
                    .filter_map(|turn| Some((Unit::Dollars, cost(turn)?))),
            )
            .map(|(unit, it)| Cell::of(unit, &it))
            .unwrap_or_default(),
            status: status(first),
            marks: marks(steps),
            ..Self::default()
        }
    }
}

/// The cost of a turn whose input is not known is only that of its output.
fn cost(step: &Step) -> Option<Figure<'_>> {
    let lacks_input = step.kind == StepKind::Turn
        && step.number("input_tokens").is_none()
        && step.number("output_tokens").is_some();
    Some(step.figure("cost_usd")?.1.at_least_if(lacks_input, ""))
}

pub fn name(step: &Step) -> Cell {
    let with = |name: &str, about: Option<Cow<'_, str>>| match about {
        Some(about) => format!("{name}: {}", one_line(&about)),
        None => name.to_owned(),
    };
    let text = match step.kind {
        StepKind::Prompt => match (step.number("prompt"), step.text("role")) {
            (Some(number), _) => format!("Prompt {number}"),
            (None, role) => format!("Message ({})", role.unwrap_or_default()),
        },
        StepKind::Turn => {
            let whose =
                step.text("name").or_else(|| step.text("model")).map(String::from).into_iter();
            let agent =
                step.text("agent").map(|agent| format!("agent {}", units::short_id(&agent)));
            with(
                "turn",
                Some(Vec::from_iter(whose.chain(agent)).join(", ").into())
                    .filter(|it: &Cow<'_, str>| !it.is_empty()),
            )
        }
        StepKind::Call => with(
            &step.text("tool").unwrap_or_default(),
            step.text("argument").or_else(|| step.text("subtool")),
        ),
        StepKind::Span | StepKind::OpenCall => {
            with(&step.text("name").unwrap_or("(unnamed)".into()), step.text("text"))
        }
    };
    Cell::text(text).toned(match step.kind {
        _ if step.has_failed() => Tone::Bad,
        StepKind::Turn => Tone::Faint,
        _ => Tone::Plain,
    })
}

pub fn status(step: &Step) -> Cell {
    match step.kind {
        StepKind::OpenCall => Cell::text("open"),
        _ => Cell::text(step.text("status").unwrap_or_default()).toned(if step.has_failed() {
            Tone::Bad
        } else {
            Tone::Faint
        }),
    }
}

/// Says what stands out in some steps. Those that have failed have one cause.
fn marks(steps: &[Step]) -> Cell {
    let (first, mut marks) = (&steps[0], Vec::new());
    let failed = Vec::from_iter(steps.iter().filter(|step| step.has_failed()));
    if let Some(step) = failed.first() {
        let verb = match step.text("stopped_by").as_deref() {
            Some("user") => "refused",
            Some("policy") => "denied",
            Some(_) => "cancelled",
            None => "failed",
        };
        let times = if failed.len() > 1 {
            format!(" {}", counted(failed.len() as u64, "time"))
        } else {
            String::new()
        };
        let message =
            step.text("error").filter(|it| !it.is_empty()).unwrap_or("(no message)".into());
        marks.push(format!(
            "{verb}{times}: {}",
            one_line(&cause::within(&cause::with_line_breaks(&message), ERROR_BYTES))
        ));
    }
    let waited_ms: u64 = steps.iter().map(waited_ms).fold(0, u64::saturating_add);
    if waited_ms >= MIN_WAIT_MS {
        let is_least = steps.iter().any(|step| step.number("bounded_work_ms") > Some(0));
        marks.push(format!(
            "waited {}{}",
            if is_least { "at least " } else { "" },
            duration(waited_ms)
        ));
    }
    if let Some((reason, lost)) = first.text("cache_break").zip(first.number("lost_tokens")) {
        marks.push(format!("cache break ({reason}): {} tokens sent again", short_count(lost)));
    }
    if first.kind == StepKind::Turn && first.number("compactions").is_some() {
        marks.push("follows a compaction".to_owned());
    }
    marks.extend(
        steps
            .iter()
            .any(|step| step.kind == StepKind::OpenCall)
            .then(|| "has no result".to_owned()),
    );
    Cell::text(marks.join("; ")).toned(if failed.is_empty() { Tone::Notable } else { Tone::Bad })
}

/// Gives each member of a JSON object its own lines, with its strings decoded.
pub fn readable(arguments: &str) -> String {
    let Ok(Value::Object(members)) = serde_json::from_str(arguments) else {
        return arguments.to_owned();
    };
    let member = |(key, value): (String, Value)| match value {
        Value::String(text) => format!("{key}: {text}"),
        other => format!("{key}: {other}"),
    };
    Vec::from_iter(members.into_iter().map(member)).join("\n")
}

fn last_name(argument: &str) -> &str {
    if argument.contains(' ') {
        argument
    } else {
        argument.rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or(argument)
    }
}

fn extent_of(steps: &[Step]) -> Option<[u64; 2]> {
    steps
        .iter()
        .filter_map(Step::extent_ms)
        .reduce(|all, own| [all[0].min(own[0]), all[1].max(own[1])])
}
