//! A run, step by step.
//!
//! ```text
//!  batches ─► gather: the rows of the chosen runs ─► arrange: their order and depth ─► steps
//! ```

mod arrange;
mod choice;
mod difference;
mod gather;
mod step;

pub use difference::Difference;
pub use gather::Gatherer;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
pub use step::{Step, StepKind};

use super::list::{List, Listed};

pub struct RunSteps {
    /// Its one row is the run's.
    pub list: List,
    pub steps: Vec<Step>,
    pub shape: Shape,
    /// How many steps before these, and after them, were not asked for.
    pub left_out: [usize; 2],
    /// Whether the steps are only those of one prompt.
    is_narrowed: bool,
}

/// What a run's steps are made of.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Session,
    Attempt,
    Trace,
}

/// The answer of `show`, which serializes as its JSON.
pub enum Showing {
    One(Box<RunSteps>),
    /// Two runs whose calls are all alike have no difference.
    Two(Box<[RunSteps; 2]>, Option<Difference>),
}

impl RunSteps {
    pub fn run(&self) -> Listed<'_> {
        self.list.iter().next().expect("it has one row")
    }

    pub fn is_whole(&self) -> bool {
        !self.is_narrowed && self.left_out == [0; 2]
    }

    pub fn calls(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.kind == StepKind::Call)
    }

    /// Returns a prompt with all that followed it, which is nothing if the run has no such prompt.
    pub fn of_prompt(&self, number: u64) -> std::ops::Range<usize> {
        let is_it =
            |step: &Step| step.kind == StepKind::Prompt && step.number("prompt") == Some(number);
        let Some(start) = self.steps.iter().position(is_it) else { return 0..0 };
        let below = self.steps[start + 1..].iter().take_while(|step| step.depth > 0);
        start..start + 1 + below.count()
    }

    /// Keeps `len` steps, after the first `skipped`.
    fn keep(&mut self, skipped: usize, len: usize) {
        let before = self.steps.drain(..skipped.min(self.steps.len())).len();
        self.left_out[0] += before;
        self.left_out[1] += self.steps.drain(len.min(self.steps.len())..).len();
    }
}

impl Showing {
    /// Keeps `len` steps of each run, after the first `skipped`. Without that number, two runs are kept from
    /// where they part.
    pub fn keep(&mut self, skipped: Option<usize>, len: usize) {
        let same = if let Self::Two(_, difference) = self {
            difference.as_ref().map(|it| it.number - 1)
        } else {
            Some(0)
        };
        for run in self.runs_mut() {
            let mut calls = (0..run.steps.len()).filter(|&at| run.steps[at].kind == StepKind::Call);
            let parting = match same {
                Some(0) => 0,
                Some(same) => calls.nth(same - 1).map_or(0, |last| last + 1),
                None => run.steps.len(),
            };
            run.keep(skipped.unwrap_or(parting), len);
        }
    }

    fn runs_mut(&mut self) -> &mut [RunSteps] {
        match self {
            Self::One(run) => std::slice::from_mut(&mut **run),
            Self::Two(runs, _) => &mut runs[..],
        }
    }
}

/// A call without a result is no row of any table, and so stands apart from the steps.
impl Serialize for RunSteps {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (open, steps): (Vec<_>, Vec<_>) =
            self.steps.iter().partition(|it| it.kind == StepKind::OpenCall);
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("run", &self.run())?;
        object.serialize_entry("steps", &steps)?;
        if !open.is_empty() {
            object.serialize_entry("unanswered_calls", &open)?;
        }
        for (key, count) in ["earlier_steps", "later_steps"].into_iter().zip(self.left_out) {
            if count > 0 {
                object.serialize_entry(key, &count)?;
            }
        }
        object.end()
    }
}

impl Serialize for Showing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (runs, difference) = match self {
            Self::One(run) => return run.serialize(serializer),
            Self::Two(runs, difference) => (runs, difference),
        };
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("first_difference", &difference.as_ref().map(|it| it.number))?;
        object.serialize_entry("runs", &runs[..])?;
        object.end()
    }
}
