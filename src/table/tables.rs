//! The three tables that every input is read as.

/// What the rows of a list are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Table {
    /// Calls of tools.
    #[default]
    Calls,
    /// Requests to models, answered or not.
    Turns,
    /// Coding agents' sessions, evaluations' attempts, and traces.
    Runs,
}

impl Table {
    pub(crate) const ALL: [Self; 3] = [Self::Calls, Self::Runs, Self::Turns];

    /// The table's key in the JSON, which is also its command.
    pub fn name(self) -> &'static str {
        match self {
            Self::Calls => "calls",
            Self::Turns => "turns",
            Self::Runs => "runs",
        }
    }

    /// What one of its rows is called.
    pub(crate) fn noun(self) -> &'static str {
        self.name().trim_end_matches('s')
    }
}
