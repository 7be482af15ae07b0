//! The command line. It maps a command to a function, and an outcome to an exit status.

mod archiving;
mod args;
mod commands;
pub(super) mod form;
mod gate;
mod lists;
mod notes;
mod output;
mod progress;
mod reporter;
mod source;

use std::process::ExitCode;

use args::Command;

use super::render;
use crate::Table;
pub use crate::error::PANIC_IS_EXPECTED;

/// Why a command did not succeed.
pub(super) enum Stop {
    /// Exit status 1.
    Failed(String),
    /// Exit status 2, or 0 for `--help` and `--version`.
    Usage(clap::Error),
    /// Exit status 3, with a line for each gate.
    Tripped(Vec<String>),
    /// The reader of our output has left, which is no fault.
    PipeClosed,
}

impl From<crate::Error> for Stop {
    fn from(error: crate::Error) -> Self {
        if error.io_error().is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) {
            return Self::PipeClosed;
        }
        let message = render::printable(&error.to_string()).into_owned();
        let remedy = error.lenient_remedy().map(|remedy| format!("--lenient would {remedy}"));
        Self::Failed(match remedy.as_deref().or(error.hint()) {
            Some(hint) => format!("{message}\nhint: {}", render::printable(hint)),
            None => message,
        })
    }
}

/// Runs the command that the process was given.
pub fn run() -> ExitCode {
    match dispatch() {
        Ok(()) | Err(Stop::PipeClosed) => ExitCode::SUCCESS,
        Err(Stop::Failed(message)) => {
            notes::say(&format!("error: {message}"));
            ExitCode::from(1)
        }
        Err(Stop::Usage(usage)) => match usage.print() {
            _ if usage.use_stderr() => ExitCode::from(2),
            Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
                notes::say(&format!("error: cannot write the output: {cause}"));
                ExitCode::from(1)
            }
            _ => ExitCode::SUCCESS,
        },
        Err(Stop::Tripped(gates)) => {
            for gate in &gates {
                notes::say(&render::printable(gate));
            }
            ExitCode::from(3)
        }
    }
}

fn dispatch() -> Result<(), Stop> {
    match args::parse()? {
        Some(Command::Summarize(args)) => commands::summarize(&args),
        Some(Command::Report(args)) => commands::report(&args),
        Some(Command::Compare(args)) => commands::compare(&args),
        Some(Command::Calls(args)) => lists::list(Table::Calls, &args),
        Some(Command::Runs(args)) => lists::list(Table::Runs, &args),
        Some(Command::Turns(args)) => lists::list(Table::Turns, &args),
        Some(Command::Events(args)) => commands::events(&args),
        Some(Command::Archive(args)) => archiving::archive(&args),
        Some(Command::Snapshot(args)) => commands::snapshot(&args),
        Some(Command::Mcp { allow, local }) => {
            Ok(crate::app::mcp::Server::new(&allow)?.local(local).serve_stdio()?)
        }
        Some(Command::Completions { shell }) => commands::completions(shell),
        None => commands::serve_or_show_usage(),
    }
}
