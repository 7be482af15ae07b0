//! Finds the stretches of steps that one line can stand for. Whatever stands out keeps a line of its own.

use std::borrow::Cow;

use crate::query::steps::{Step, StepKind};

/// Fewer calls than this are as quickly read one by one.
const MIN_CALLS: usize = 3;
/// A shorter wait is named on its line, but does not keep that from being folded.
const LONG_WAIT_MS: u64 = 10_000;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Folding {
    None,
    /// Calls of one tool that all succeeded, or all failed for one cause.
    Alike,
    /// Calls of any tools, if they succeeded.
    Mixed,
}

/// What the steps of one stretch have in common.
#[derive(Clone, PartialEq)]
struct Likeness<'a> {
    /// The depth of a step, or for a turn's call that of the turn.
    level: u32,
    name: Option<Cow<'a, str>>,
    failure: Option<Cow<'a, str>>,
    is_open: bool,
}

pub fn of(steps: &[Step], folding: Folding) -> Vec<&[Step]> {
    let (likenesses, mut stretches, mut start) = (likenesses(steps, folding), Vec::new(), 0);
    for alike in likenesses.chunk_by(|left, right| left.is_some() && left == right) {
        let stretch = &steps[start..start + alike.len()];
        start += alike.len();
        let calls = stretch.iter().filter(|step| step.kind != StepKind::Turn).count();
        match calls >= if folding == Folding::Mixed { 2 } else { MIN_CALLS } {
            true => stretches.push(stretch),
            false => stretches.extend(stretch.chunks(1)),
        }
    }
    stretches
}

/// Returns how long a call waited, if it also worked or the whole of it was a wait.
pub fn waited_ms(call: &Step) -> u64 {
    let is_delegated = call.text("spent_on").is_some_and(|it| it == "delegated");
    let times_ms = call.number("duration_ms").zip(call.number("work_ms")).filter(|_| !is_delegated);
    times_ms.map_or(0, |(duration_ms, work_ms)| duration_ms.saturating_sub(work_ms))
}

fn likenesses(steps: &[Step], folding: Folding) -> Vec<Option<Likeness<'_>>> {
    let (mut likenesses, mut turn_depth) = (Vec::with_capacity(steps.len()), None);
    for (position, step) in steps.iter().enumerate() {
        turn_depth = if step.kind == StepKind::Turn {
            Some(step.depth)
        } else {
            turn_depth.filter(|&it| it + 1 == step.depth)
        };
        let is_leaf = steps.get(position + 1).is_none_or(|next| next.depth <= step.depth);
        let is_ordinary = matches!(step.kind, StepKind::Call | StepKind::OpenCall | StepKind::Span)
            && is_leaf
            && waited_ms(step) < LONG_WAIT_MS;
        likenesses.push((folding != Folding::None && is_ordinary).then(|| {
            let failure = step
                .has_failed()
                .then(|| step.text("cause_id").or(step.text("error")).unwrap_or_default());
            let name = step
                .text("tool")
                .or(step.text("name"))
                .filter(|_| folding == Folding::Alike || failure.is_some());
            Likeness {
                level: turn_depth.unwrap_or(step.depth),
                name,
                failure,
                is_open: step.kind == StepKind::OpenCall,
            }
        }));
    }
    // A turn goes with the call that follows it.
    for (position, pair) in steps.windows(2).enumerate() {
        let turn = &pair[0];
        let stands_out = turn.has_failed()
            || turn.text("cache_break").is_some()
            || turn.number("compactions").is_some();
        let has_words = folding == Folding::Alike && turn.text("text").is_some();
        if turn.kind == StepKind::Turn && !stands_out && !has_words {
            likenesses[position] =
                likenesses[position + 1].clone().filter(|it| it.level == turn.depth);
        }
    }
    likenesses
}
