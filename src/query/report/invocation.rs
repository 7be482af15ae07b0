//! How a trace was read, in the words of the command line, so that a report can say what to run next.

use crate::table::filter::{BEFORE_SUBTOOL, Flag, covers};
use crate::table::{Column, Key, Table, units};

const NAMED_INPUTS: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// The inputs, and the options that say how to read them.
    pub inputs: Vec<String>,
    pub filters: Vec<Flag>,
    /// A snapshot has no single calls to list.
    pub has_snapshots: bool,
    /// The lowest table to which one of the filter's causes belongs.
    pub table_of_causes: Table,
}

/// What to ask next, of the same inputs.
#[derive(Clone, Debug)]
pub struct Command {
    pub verb: &'static str,
    pub flags: Vec<Flag>,
    /// It is quoted for a POSIX shell.
    pub line: String,
}

impl Invocation {
    /// Names the inputs for a title.
    pub fn subject(&self) -> String {
        let paths =
            self.inputs.iter().take_while(|word| !word.starts_with("--") || *word == "--local");
        let name = |path: &String| match &**path {
            "-" => "standard input".to_owned(),
            "--local" => "the local logs".to_owned(),
            path => path.to_owned(),
        };
        let names = paths.clone().take(NAMED_INPUTS).map(name).chain(units::more(
            paths.count(),
            NAMED_INPUTS,
            "input",
        ));
        Vec::from_iter(names).join(", ")
    }

    /// The command that shows a run step by step, which a snapshot cannot.
    pub fn show(&self, flags: &[Flag]) -> Option<String> {
        (!self.has_snapshots).then(|| self.command("show", flags.iter(), &[]).line)
    }

    pub fn filters(&self) -> Vec<String> {
        self.filters.iter().map(|flag| quoted(words(flag))).collect()
    }

    /// The command that lists the rows of a table. Tests of one kind widen each other, so each of `flags`
    /// replaces those of its kind. The exception is a whole tool of which the filter has kept only
    /// some subtools.
    pub fn list(&self, table: &'static str, flags: &[Flag]) -> Command {
        if self.has_snapshots {
            return self.whole_report();
        }
        let kind = |(flag, value): &Flag| {
            (*flag, value.split('=').next().filter(|_| *flag == "--where").map(str::to_owned))
        };
        let flags: Vec<Flag> = flags.iter().flat_map(|flag| self.narrowed(flag)).collect();
        let kept = self.filters.iter().filter(|old| flags.iter().all(|new| kind(new) != kind(old)));
        // A report has all turns, whichever calls its filter picks.
        let kept = kept.filter(|flag| table != Table::Turns.name() || !self.picks_calls(flag));
        let kept: Vec<_> = kept.map(|flag| as_in_report(flag, table)).collect();
        self.command(table, kept.iter().chain(&flags), &[])
    }

    fn picks_calls(&self, (flag, value): &Flag) -> bool {
        match *flag {
            "--where" => Key::new(name_in(value), Table::Calls).is_ok_and(|key| key.picks_calls()),
            "--cause" => self.table_of_causes == Table::Calls,
            flag => matches!(flag, "--tool" | "--status" | "--grep" | "--grep-result"),
        }
    }

    /// A flag that names a tool, cut down to the subtools of it that the filter keeps.
    fn narrowed(&self, flag @ (name, tool): &Flag) -> Vec<Flag> {
        let globs = self.filters.iter().filter(|(other, _)| other == name).map(|(_, glob)| glob);
        if *name != "--tool"
            || tool.contains(BEFORE_SUBTOOL)
            || globs.clone().any(|glob| covers(glob, tool))
        {
            return vec![flag.clone()];
        }
        let subtools = globs
            .filter_map(|glob| glob.split_once(BEFORE_SUBTOOL))
            .filter(|(of, _)| covers(of, tool));
        let flags: Vec<_> = subtools
            .map(|(_, subtool)| (*name, [tool, BEFORE_SUBTOOL, subtool].concat()))
            .collect();
        if flags.is_empty() { vec![flag.clone()] } else { flags }
    }

    pub fn whole_report(&self) -> Command {
        self.command("report", self.filters.iter(), &["--all"])
    }

    fn command<'a>(
        &self,
        verb: &'static str,
        flags: impl Iterator<Item = &'a Flag>,
        more: &[&str],
    ) -> Command {
        let flags: Vec<Flag> = flags.cloned().collect();
        let arguments = self
            .inputs
            .iter()
            .cloned()
            .chain(flags.iter().flat_map(words))
            .chain(more.iter().map(|&word| word.into()));
        let line = format!("agenttrace {verb} {}", quoted(arguments));
        Command { verb, flags, line }
    }
}

fn name_in(condition: &str) -> &str {
    condition.split(['=', '!', '<', '>']).next().unwrap_or_default().trim()
}

/// Spells a test of the report so that it means the same in a list, where a bare name is the list's own column.
fn as_in_report((flag, value): &Flag, list: &str) -> Flag {
    let name = name_in(value);
    // A run's column has only the model of its largest turn, where a report tests that of each row.
    if *flag == "--where" && name == "model" && list == Table::Runs.name() {
        return (*flag, format!("field.{}", value.trim_start()));
    }
    let column = Key::new(name, Table::Calls).ok().and_then(|key| key.column());
    let is_bare = |table: &Table| table.name() == list && table.column(name).is_some();
    match column.filter(|_| *flag == "--where").map(Column::table) {
        Some(table) if table.name() != list && Table::ALL.iter().any(is_bare) => {
            (*flag, format!("{}.{}", table.noun(), value.trim_start()))
        }
        _ => (*flag, value.clone()),
    }
}

fn words((flag, value): &Flag) -> Vec<String> {
    if value.starts_with('-') {
        vec![format!("{flag}={value}")]
    } else {
        vec![(*flag).into(), value.clone()]
    }
}

/// For a POSIX shell.
fn quoted(words: impl IntoIterator<Item = String>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter
        .join(words.into_iter().collect::<Vec<_>>().iter().map(String::as_str))
        .expect("every character is allowed")
}
