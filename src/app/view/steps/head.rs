//! What a run is, and how it ended, in words.

use crate::app::view::cell::{Cell, Tone};
use crate::query::steps::{RunSteps, Shape};
use crate::table::units::{self, counted, cut, one_line};
use crate::table::{Figures, Reward, Zone, cause};

pub const NAME_CHARS: usize = 80;
const ERROR_BYTES: usize = 300;

pub fn text(run: &RunSteps, column: &str) -> Option<String> {
    run.run().figure(column)?.1.datum.into_spelling().map(String::from)
}

pub fn title(run: &RunSteps) -> String {
    let noun = match run.shape {
        Shape::Session => "session",
        Shape::Attempt => "attempt",
        Shape::Trace => "trace",
    };
    format!("agenttrace show: {noun} {}", name(run))
}

/// A session without a title goes by its first prompt.
pub fn name(run: &RunSteps) -> String {
    let id = text(run, "run").unwrap_or("(no id)".to_owned());
    let first_prompt = || {
        run.steps
            .iter()
            .find(|step| step.number("prompt") == Some(1))?
            .text("text")
            .map(String::from)
    };
    match text(run, "title").or_else(|| text(run, "task")).or_else(first_prompt) {
        Some(title) => {
            format!("\"{}\" ({})", cut(&one_line(&title), NAME_CHARS), units::short_id(&id))
        }
        None => id,
    }
}

pub fn lead(run: &RunSteps, zone: &Zone) -> Vec<(&'static str, String)> {
    let started = run
        .run()
        .figure("started_at_ms")
        .and_then(|(_, it)| it.number())
        .filter(|&ms| ms >= units::EARLIEST_DATE_MS);
    let whose = [
        text(run, "model"),
        text(run, "project").map(|it| format!("in {it}")),
        started.map(|ms| format!("from {}", units::time(ms, 0, zone))),
    ];
    let lines = [
        ("Run", text(run, "run")),
        ("Title", text(run, "title")),
        ("Task", text(run, "task")),
        ("About", joined(whose)),
        ("Took", Some(took(run))),
        ("Ended", outcome(run).map(|cell| cell.text)),
    ];
    lines.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

pub fn took(run: &RunSteps) -> String {
    let row = run.run();
    let spelled = |name| {
        row.figure(name)
            .filter(|(_, it)| it.says_anything())
            .map(|(unit, it)| Cell::of(unit, &it).text)
    };
    let number = |name| row.figure(name)?.1.number();
    let failed = |name| spelled(name).filter(|_| number(name) > Some(0));
    let parts = [
        spelled("duration_ms"),
        number("calls").map(|calls| {
            counted(calls, "call")
                + &failed("errors").map(|it| format!(" ({it} failed)")).unwrap_or_default()
        }),
        number("turns").map(|turns| counted(turns, "turn")),
        failed("failed_turns")
            .and(number("failed_turns"))
            .map(|turns| counted(turns, "failed request")),
        spelled("input_tokens").map(|tokens| format!("{tokens} tokens in")),
        spelled("output_tokens").map(|tokens| format!("{tokens} out")),
        spelled("cost_usd"),
    ];
    joined(parts).unwrap_or_default()
}

/// Tells a run that has crashed from one that has not solved its task.
pub fn outcome(run: &RunSteps) -> Option<Cell> {
    let reward = text(run, "reward").and_then(|reward| Reward::of(&reward));
    let verb = if run.shape == Shape::Trace { "failed" } else { "crashed" };
    let error =
        text(run, "error").map(|error| format!("{verb}: {}", cause::within(&error, ERROR_BYTES)));
    let tone = if error.is_some() || reward.is_some_and(|it| !it.is_solved()) {
        Tone::Bad
    } else {
        Tone::Plain
    };
    let result = match reward {
        Some(reward) => Some(format!(
            "{}, with a reward of {reward}",
            if reward.is_solved() { "solved" } else { "not solved" }
        )),
        None => text(run, "outcome"),
    };
    joined([result, error]).map(|text| Cell::text(text).toned(tone))
}

fn joined<const N: usize>(parts: [Option<String>; N]) -> Option<String> {
    Some(Vec::from_iter(parts.into_iter().flatten()).join(", ")).filter(|text| !text.is_empty())
}
