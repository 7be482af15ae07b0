//! Which runs the user means. Each is named by the start of its id, and a whole id wins over longer ones.

use crate::error::{Error, Result};
use crate::query::list::List;
use crate::table::secrets::Secrets;
use crate::table::{Figures, Zone, units};

/// An error lists this many of the runs that could be meant.
pub const LISTED_RUNS: usize = 20;
const TITLE_CHARS: usize = 60;

#[derive(Clone)]
pub struct Choice {
    /// An input with one run needs no name, and then the one start is empty.
    starts: Vec<String>,
    /// For each start, how many runs have it for their whole id, and how many ids begin with it.
    counts: Vec<[u64; 2]>,
}

impl Choice {
    pub fn new(starts: &[String]) -> Self {
        let starts = if starts.is_empty() { vec![String::new()] } else { starts.to_vec() };
        Self { counts: vec![[0; 2]; starts.len()], starts }
    }

    /// Whether a run may turn out to be meant, beside those that are `kept` already.
    pub(super) fn may_mean<'k>(
        &self,
        name: &str,
        kept: impl Iterator<Item = &'k str> + Clone,
    ) -> bool {
        self.starts.iter().filter(|start| name.starts_with(*start)).any(|start| {
            let is_rival = |other: &&str| {
                if name == start && !start.is_empty() {
                    *other == name
                } else {
                    other.starts_with(start)
                }
            };
            kept.clone().filter(is_rival).count() < self.times_given(start)
        })
    }

    pub(super) fn count(&mut self, name: &str) {
        for (start, [whole, begun]) in self.starts.iter().zip(&mut self.counts) {
            *whole += u64::from(name == start && !start.is_empty());
            *begun += u64::from(name.starts_with(start));
        }
    }

    /// Returns, for each start, the position among `names` of the run that it means. A start that is given twice
    /// may mean two runs, as where two inputs have one id.
    pub(super) fn decide(&self, names: &[&str], found: &List, zone: &Zone) -> Result<Vec<usize>> {
        let decide = |(position, (start, &[whole, begun])): (usize, (&String, &[u64; 2]))| {
            let count = if whole > 0 { whole } else { begun };
            let is_meant = |&index: &usize| {
                if whole > 0 { names[index] == start } else { names[index].starts_with(start) }
            };
            let mut meant = (0..names.len()).filter(is_meant);
            let chosen = match count {
                1 => meant.next(),
                2 if self.times_given(start) == 2 => meant.nth(position),
                _ => None,
            };
            chosen.ok_or_else(|| refusal(start, count, found, zone))
        };
        self.starts.iter().zip(&self.counts).enumerate().map(decide).collect()
    }

    fn times_given(&self, start: &str) -> usize {
        self.starts.iter().filter(|other| *other == start).count()
    }
}

fn refusal(start: &str, count: u64, found: &List, zone: &Zone) -> Error {
    let runs = units::counted(count, "run");
    let message = match (start, count) {
        ("", 0) => return Error::invalid("the input has no run"),
        (_, 0) => {
            return Error::usage(format!(
                "no run has an id that begins with {start:?}; the command runs lists them"
            ));
        }
        ("", _) => format!("the input has {runs}; name one with --run, by the start of its id"),
        _ => format!(
            "{runs} have an id that begins with {start:?}; give more of it, or only its file"
        ),
    };
    let mut lines = Vec::new();
    for run in found.iter() {
        let text = |name| run.figure(name).and_then(|(_, it)| it.datum.into_spelling());
        let number = |name| run.figure(name).and_then(|(_, it)| it.number());
        if text("run").unwrap_or_default().starts_with(&*Secrets::Masked.text(start)) {
            let parts = [
                Some(text("run").map_or("(no id)".to_owned(), String::from)),
                number("started_at_ms").map(|ms| units::time(ms, 0, zone)),
                number("calls").map(|calls| units::counted(calls, "call")),
                text("title").or(text("task")).map(|words| units::cut(&words, TITLE_CHARS)),
            ];
            lines.push(format!(
                "  {}",
                units::printable(&Vec::from_iter(parts.into_iter().flatten()).join("  "))
            ));
        }
    }
    lines.extend(
        units::more(count as usize, lines.len(), "run")
            .map(|more| format!("  …{more}, which the command runs lists")),
    );
    Error::usage(message).with_hint(lines.join("\n"))
}
