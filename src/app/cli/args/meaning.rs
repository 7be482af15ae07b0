//! What the flags mean: the checks that clap cannot make, and the library's values that they stand for.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use crate::{
    Filter, Fold, GroupOrder, Grouping, Input, LocalLogs, Mapping, Prices, Reader, Split, Zone,
};
use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use super::{
    Answer, Archive, By, Cli, Command, Compare, Events, Filters, Local, Pricing, Reading, Report,
    Rows, Snapshot, Summarize, Target, Trace,
};
use crate::app::cli::Stop;
use crate::app::cli::form::{AnyForm, Form, Named, TableForm};
use crate::app::cli::gate::Gate;
use crate::app::cli::source::{TraceSource, is_stdin};
use crate::app::render::printable;

pub fn parse() -> Result<Option<Command>, Stop> {
    let matches = Cli::command().try_get_matches().map_err(Stop::Usage)?;
    let mut command = Cli::from_arg_matches(&matches).map_err(Stop::Usage)?.command;
    let Some((name, matches)) = matches.subcommand() else { return Ok(None) };
    match &mut command {
        Some(
            Command::Summarize(Summarize { trace, .. })
            | Command::Report(Report { trace, .. })
            | Command::Calls(Rows { trace, .. })
            | Command::Runs(Rows { trace, .. })
            | Command::Turns(Rows { trace, .. })
            | Command::Events(Events { trace, .. })
            | Command::Archive(Archive { trace, .. })
            | Command::Snapshot(Snapshot { trace, .. }),
        ) => {
            trace.paths = paths_in_order(name, matches, &["paths", "input"])?;
            if trace.paths.is_empty() && !trace.local.local {
                let is_idle = std::io::stdin().is_terminal();
                if trace.local.last_session
                    || is_idle && matches!(name, "report" | "calls" | "runs" | "turns")
                {
                    trace.local.local = true;
                } else if is_idle {
                    return Err(usage_error(
                        name,
                        "give a path, or pipe a trace in, or use --local",
                    ));
                } else {
                    trace.paths.push("-".into());
                }
            }
        }
        Some(Command::Compare(compare)) => {
            compare.input = paths_in_order(name, matches, &["paths", "input"])?;
            if compare.at.is_some() || compare.split.is_some() {
                if compare.input.is_empty() && !compare.local.local {
                    if compare.local.last_session || std::io::stdin().is_terminal() {
                        compare.local.local = true;
                    } else {
                        compare.input.push("-".into());
                    }
                }
                return Ok(command);
            }
            compare.local.local |= compare.local.last_session && compare.input.len() == 1;
            if compare.input.len() + usize::from(compare.local.local) != 2 {
                return Err(usage_error(
                    name,
                    "give two paths, BASE and NEW, or BASE and --local, or one trace with --at or --split",
                ));
            }
        }
        _ => {}
    }
    Ok(command)
}

/// Bare paths and `--input` may be mixed, and their order is the trace's.
fn paths_in_order(command: &str, matches: &ArgMatches, ids: &[&str]) -> Result<Vec<PathBuf>, Stop> {
    let indexed = |id: &&str| Some(matches.indices_of(id)?.zip(matches.get_many::<PathBuf>(id)?));
    let mut paths: Vec<_> = ids.iter().filter_map(indexed).flatten().collect();
    paths.sort();
    if paths.iter().filter(|(_, path)| is_stdin(path)).count() > 1 {
        return Err(usage_error(command, "standard input can be read only once"));
    }
    Ok(paths.into_iter().map(|(_, path)| path.clone()).collect())
}

/// Makes an error that shows the usage of `command`, or of the whole program if that is empty.
pub fn usage_error(command: &str, message: impl std::fmt::Display) -> Stop {
    let mut cli = Cli::command();
    cli.build();
    let mut command = cli.find_subcommand(command).cloned().unwrap_or(cli);
    Stop::Usage(command.error(ErrorKind::ValueValidation, message))
}

impl Trace {
    pub fn source(&self) -> TraceSource {
        self.local.source(&self.paths, self.reading.quiet)
    }
}

impl Compare {
    pub fn split(&self) -> Result<Option<Split>, Stop> {
        let zone = &self.filters.timezone;
        let split = self
            .at
            .as_ref()
            .map(|time| Split::at(time, zone))
            .or(self.split.as_ref().map(|split| Split::by(split, zone)));
        split.transpose().map_err(|error| usage_error("compare", error))
    }

    /// The one trace that is to be split.
    pub fn whole_source(&self) -> TraceSource {
        self.local.source(&self.input, self.reading.quiet)
    }

    pub fn sources(&self) -> [TraceSource; 2] {
        let (base, new) = self.input.split_at(1);
        [(base, Local::default()), (new, self.local)]
            .map(|(paths, local)| local.source(paths, self.reading.quiet))
    }
}

impl Local {
    fn source(self, paths: &[PathBuf], quiet: bool) -> TraceSource {
        TraceSource {
            paths: paths.to_vec(),
            local: self.local.then(LocalLogs::find),
            keeps_last_session: self.last_session,
            quiet,
        }
    }
}

impl Answer {
    /// Whether some gate needs the sessions of our own events as runs.
    pub fn has_gate_on_means(&self) -> bool {
        self.fail_if.iter().any(Gate::is_of_means)
    }

    pub fn check_gates(&self, command: &str) -> Result<(), Stop> {
        for gate in &self.fail_if {
            if let Some(message) = gate.misuse(command == "compare") {
                return Err(usage_error(command, message));
            }
        }
        Ok(())
    }
}

impl Pricing {
    pub fn prices(&self) -> Result<Option<Prices>, Stop> {
        Ok(self.prices.as_ref().map(|path| Prices::read(Input::path(path))).transpose()?)
    }
}

impl Target {
    /// `chosen` is from `--format`, and `last` names the last of the command's forms.
    pub fn form(
        &self,
        command: &str,
        chosen: Option<AnyForm>,
        last: &str,
    ) -> Result<AnyForm, Stop> {
        let path = self.output.as_deref().unwrap_or(Path::new(""));
        match (Named::of(path), chosen) {
            (Named::Form(_) | Named::Nothing, Some(form)) => Ok(form),
            (Named::Form(form), None) if form.is_up_to(last) => Ok(form),
            (Named::Nothing, None) => Ok(AnyForm::Page(Form::Text)),
            _ => Err(unwritable_name(command, path, &AnyForm::names_up_to(last))),
        }
    }
}

/// Refuses a name for a snapshot or an archive that promises anything but JSON.
pub fn check_stored_name(command: &str, path: &Path) -> Result<(), Stop> {
    match Named::of(path) {
        Named::Nothing
        | Named::Form(AnyForm::Page(Form::Json) | AnyForm::Table(TableForm::Jsonl)) => Ok(()),
        _ => Err(unwritable_name(command, path, "JSON Lines")),
    }
}

fn unwritable_name(command: &str, path: &Path, forms: &str) -> Stop {
    let message = format!(
        "the name {} asks for a form that {command} does not write; it writes {forms}, which .gz or .zst compresses",
        path.display()
    );
    usage_error(command, printable(&message))
}

impl By {
    pub fn order(&self, command: &str, column: Option<&str>) -> Result<Option<GroupOrder>, Stop> {
        let order = column.map(|column| GroupOrder::new(column, &self.keys));
        order.transpose().map_err(|error| usage_error(command, error))
    }

    /// Makes an empty detailed fold, which groups by the keys if any were given.
    pub fn fold(&self, command: &str, zone: &Zone) -> Result<Fold, Stop> {
        if self.keys.is_empty() {
            return Ok(Fold::detailed());
        }
        let by = Grouping::new(&self.keys, zone.clone());
        by.map(Fold::grouped).map_err(|error| usage_error(command, error))
    }
}

impl Reading {
    pub fn reader(&self, command: &str) -> Result<Reader, Stop> {
        let mut reader = Reader::new().lenient(self.lenient);
        if let Some(threads) = self.threads {
            reader = reader.threads(threads);
        }
        if let Some(format) = self.from {
            reader = reader.format(format);
        }
        if !self.map.is_empty() {
            let mapping =
                self.map.iter().map(String::as_str).try_fold(Mapping::default(), Mapping::field);
            reader = reader.mapping(mapping.map_err(|error| usage_error(command, error))?);
        }
        Ok(reader)
    }
}

impl Filters {
    pub fn filter(&self, command: &str) -> Result<Filter, Stop> {
        self.build().map_err(|error| usage_error(command, error))
    }

    fn build(&self) -> crate::Result<Filter> {
        let mut filter = Filter::in_zone(self.timezone.clone());
        for &cause in &self.cause {
            filter = filter.cause(cause);
        }
        if let Some(status) = self.status {
            filter = filter.status(status);
        }
        for glob in &self.tool {
            filter = filter.tool(glob)?;
        }
        for condition in &self.r#where {
            filter = filter.condition(condition)?;
        }
        for prefix in &self.run {
            filter = filter.run(prefix)?;
        }
        for pattern in &self.grep {
            filter = filter.grep(pattern)?;
        }
        for pattern in &self.grep_result {
            filter = filter.grep_result(pattern)?;
        }
        if let Some(time) = &self.since {
            filter = filter.since(time)?;
        }
        if let Some(time) = &self.until {
            filter = filter.until(time)?;
        }
        Ok(filter)
    }
}
