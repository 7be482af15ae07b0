//! What a log remembers in order to give each call and turn its scope. A *group* of records, such
//! as the spans of one resource, may state part of their scope only after them.

use foldhash::HashMap;

use super::facts::SharedScope;
use super::id::Id;
use crate::table::ScopeId;

pub struct Scoping {
    /// The scope of the calls and turns to come.
    pub current: ScopeId,
    /// The parts that `current` was made from, kept so that entering them again costs nothing.
    pub entered: Option<SharedScope>,
    /// The parts that the current group gives to whatever lacks them.
    pub of_group: SharedScope,
    /// What the log held when the current group began.
    pub group_start: Counts,
    /// The first project of each session, since the working folder follows `cd`.
    pub projects: HashMap<Id, String>,
}

/// How many calls, turns and notes a log held at some moment.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub calls: usize,
    pub turns: usize,
    pub notes: usize,
}

impl Default for Scoping {
    fn default() -> Self {
        let (entered, of_group, group_start, projects) = Default::default();
        Self { current: ScopeId::NONE, entered, of_group, group_start, projects }
    }
}
