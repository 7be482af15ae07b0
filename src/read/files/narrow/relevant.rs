//! The runs that an answer depends on: those in its focus, and those that share rows with them.

use foldhash::{HashMap, HashSet};

use super::Focus;
use super::outline::{Outline, is_spelled_one_way};
use crate::read::ledger::{RunKind, name_hash};

/// This bounds the memory, at some 50 MB. A question with more runs and rows is not narrow.
const MAX_WEIGHT: usize = 2 << 20;
const WEIGHT_OF_RUN: usize = 12;
/// Searching for more names at once is hardly quicker than reading.
const MAX_NAMES: usize = 1000;

/// Whose names a file is searched for.
#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    OfAllRuns,
    /// Nothing shows when these runs began: the sessions, and the traces whose roots have not come.
    OfRootless,
}

#[derive(Default)]
pub struct Relevant {
    /// The runs of the files that have been outlined.
    relevant: HashMap<u64, Outline>,
    others: HashMap<u64, Outline>,
    weight: usize,
    ties: HashSet<u64>,
    /// The session in focus, which may also be the session of traces, or the starts of the runs' names.
    sought: Vec<String>,
    /// When each relevant session began, in ascending order, and when the first of any runs did.
    starts_of_sessions_ms: Vec<u64>,
    first_start_ms: Option<u64>,
}

impl Relevant {
    pub fn new(focus: &Focus) -> Self {
        let sought = match focus {
            Focus::Session(name) => vec![name.clone()],
            Focus::Runs(starts) => starts.to_vec(),
            Focus::Since { .. } => Vec::new(),
        };
        Self { ties: sought.iter().map(name_hash).collect(), sought, ..Self::default() }
    }

    /// Returns `None` if the runs are too many, or if one names no session and so may be part of any.
    pub fn add(&mut self, outlines: Vec<Outline>) -> Option<()> {
        for outline in outlines {
            self.weight += WEIGHT_OF_RUN + outline.ties.len();
            if self.weight > MAX_WEIGHT || outline.kind == RunKind::Nameless && outline.has_work {
                return None;
            }
            let run = outline.run;
            let known = self.relevant.remove(&run).or_else(|| self.others.remove(&run));
            let merged = known.into_iter().fold(outline, |mut outline, known| {
                outline.merge(known);
                outline
            });
            self.others.insert(run, merged);
        }
        Some(())
    }

    /// Follows the ties from the runs in focus. Returns `None` if they cannot show all that a run depends on.
    pub fn spread(&mut self) -> Option<()> {
        loop {
            let is_relevant = |_: &u64, it: &mut Outline| {
                it.is_in_focus || it.ties.iter().any(|tie| self.ties.contains(tie))
            };
            let found: Vec<_> = self.others.extract_if(is_relevant).collect();
            if found.is_empty() {
                break;
            }
            self.ties.extend(found.iter().flat_map(|(_, outline)| &outline.ties));
            self.relevant.extend(found);
        }
        let runs = || self.relevant.values();
        let start_ms = |outline: &Outline| outline.extent_ms.map(|[first_ms, _]| first_ms);
        self.first_start_ms = runs().filter_map(start_ms).min();
        self.starts_of_sessions_ms =
            runs().filter(|it| it.kind != RunKind::Trace).filter_map(start_ms).collect();
        self.starts_of_sessions_ms.sort_unstable();
        runs().all(|it| !it.is_replay).then_some(())
    }

    /// Whether the focus has a call, and the kept files have every one of these parts.
    pub fn has_answer(&self, parts: u64) -> bool {
        let all = self.relevant.values().chain(self.others.values());
        self.relevant.values().any(|it| it.is_in_focus && it.has_answered_call)
            && parts & !all.fold(0, |found, it| found | it.parts) == 0
    }

    pub fn has_tie(&self, tie: u64) -> bool {
        self.ties.contains(&tie)
    }

    pub fn begins_before(&self, ms: u64) -> bool {
        self.first_start_ms.is_some_and(|start_ms| start_ms <= ms)
    }

    /// Whether a session began after the first of these times, and by the second.
    pub fn has_session_from_within(&self, [first_ms, last_ms]: [u64; 2]) -> bool {
        let later = self.starts_of_sessions_ms.partition_point(|&start_ms| start_ms <= first_ms);
        self.starts_of_sessions_ms.get(later).is_some_and(|&start_ms| start_ms <= last_ms)
    }

    /// Returns `None` if the names cannot be searched for.
    pub fn names(&self, names: Names) -> Option<Vec<&str>> {
        let runs = self.relevant.values().filter(|it| names == Names::OfAllRuns || !it.has_root);
        let sought = self.sought.iter().map(|it| is_spelled_one_way(it).then_some(&**it));
        let names: HashSet<_> = runs.map(|it| it.name.as_deref()).chain(sought).collect();
        (names.len() <= MAX_NAMES).then(|| names.into_iter().collect())?
    }
}
