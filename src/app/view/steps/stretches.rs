//! Finds the stretches of steps that one line can stand for. Whatever stands out keeps a line of its own.

use std::borrow::Cow;

use crate::query::steps::{Step, StepKind};

/// Fewer calls than this are as quickly read one by one.
const MIN_CALLS: usize = 3;
/// A shorter wait is named on its line, but does not keep that from being folded.
const LONG_WAIT_MS: u64 = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Folding {
    None,
    /// Calls of one tool that all succeeded, or all failed for one cause.
    Alike,
    /// Calls of any tools, if they succeeded.
    Mixed,
}

/// What decides whether a step is folded.
enum Trait<'a> {
    StandsOut,
    Turn {
        has_words: bool,
    },
    /// A plain span is folded as a call is.
    Call(Likeness<'a>),
}

/// What the calls of one stretch have in common.
struct Likeness<'a> {
    /// The depth of a step, or for a turn's call that of the turn.
    level: u32,
    name: Option<Cow<'a, str>>,
    failure: Option<Cow<'a, str>>,
    is_open: bool,
}

/// Folds no less than `least`, and further for as long as more than `lines` are left.
pub fn of(steps: &[Step], least: Folding, lines: usize) -> Vec<&[Step]> {
    if least == Folding::None && steps.len() <= lines {
        return steps.chunks(1).collect();
    }
    let traits = traits(steps);
    let alike = folded(steps, &traits, Folding::Alike);
    if alike.len() <= lines { alike } else { folded(steps, &traits, Folding::Mixed) }
}

fn folded<'a>(steps: &'a [Step], traits: &[Trait<'_>], folding: Folding) -> Vec<&'a [Step]> {
    let likeness = |position: usize| {
        // A turn goes with the call that follows it.
        let call = match &traits[position] {
            Trait::Turn { has_words: true } if folding == Folding::Alike => return None,
            Trait::Turn { .. } => {
                traits.get(position + 1)?.call().filter(|it| it.level == steps[position].depth)?
            }
            own => own.call()?,
        };
        let name =
            call.name.as_ref().filter(|_| folding == Folding::Alike || call.failure.is_some());
        Some((call.level, name, &call.failure, call.is_open))
    };
    let (likenesses, mut stretches, mut start) =
        (Vec::from_iter((0..steps.len()).map(likeness)), Vec::new(), 0);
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

fn traits(steps: &[Step]) -> Vec<Trait<'_>> {
    let mut turn_depth = None;
    let of_step = |(position, step): (usize, &'_ Step)| {
        turn_depth = if step.kind == StepKind::Turn {
            Some(step.depth)
        } else {
            turn_depth.filter(|&it| it + 1 == step.depth)
        };
        let is_leaf = steps.get(position + 1).is_none_or(|next| next.depth <= step.depth);
        Trait::of(&steps[position], turn_depth.unwrap_or(step.depth), is_leaf)
    };
    steps.iter().enumerate().map(of_step).collect()
}

impl<'a> Trait<'a> {
    fn of(step: &'a Step, level: u32, is_leaf: bool) -> Self {
        match step.kind {
            StepKind::Prompt => Self::StandsOut,
            StepKind::Turn
                if step.has_failed()
                    || step.text("cache_break").is_some()
                    || step.number("compactions").is_some() =>
            {
                Self::StandsOut
            }
            StepKind::Turn => Self::Turn { has_words: step.text("text").is_some() },
            _ if !is_leaf || waited_ms(step) >= LONG_WAIT_MS => Self::StandsOut,
            kind => Self::Call(Likeness {
                level,
                name: step.text("tool").or_else(|| step.text("name")),
                failure: step.has_failed().then(|| {
                    step.text("cause_id").or_else(|| step.text("error")).unwrap_or_default()
                }),
                is_open: kind == StepKind::OpenCall,
            }),
        }
    }

    fn call(&self) -> Option<&Likeness<'a>> {
        if let Self::Call(likeness) = self { Some(likeness) } else { None }
    }
}
