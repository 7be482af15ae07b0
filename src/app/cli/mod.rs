//! The command line. It maps a command to a function, and an outcome to an exit status.

mod args;
mod commands;
mod job;
mod output;
mod progress;
mod stop;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::ArgMatches;
use job::Job;
use output::Output;
use stop::{Stop, say};

use super::mcp::Server;
pub use crate::error::PANIC_IS_EXPECTED;

/// Runs the command that the process was given.
pub fn run() -> ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    let mut program = args::program(|name| words.iter().skip(1).take(2).any(|word| word == name));
    let (outcome, name) = match program.try_get_matches_from_mut(&words) {
        Ok(matches) => (dispatch(&matches), matches.subcommand_name().map(str::to_owned)),
        Err(usage) if usage.use_stderr() => return misuse(&usage),
        Err(help) => (help.print().map_err(Stop::from), None),
    };
    match outcome {
        Ok(()) | Err(Stop::PipeClosed) => ExitCode::SUCCESS,
        Err(Stop::Failed(message, hint)) => {
            say(&format!("error: {message}"));
            hint.iter().for_each(|hint| say(&format!("hint: {hint}")));
            ExitCode::from(1)
        }
        Err(Stop::Misuse(message)) => {
            let command = name.and_then(|name| program.find_subcommand(name).cloned());
            misuse(
                &command.unwrap_or(program).error(clap::error::ErrorKind::ValueValidation, message),
            )
        }
        Err(Stop::Tripped(lines)) => {
            lines.iter().for_each(|line| say(line));
            ExitCode::from(3)
        }
    }
}

fn misuse(usage: &clap::Error) -> ExitCode {
    // There is nowhere left to say that this has failed.
    let _ = usage.print();
    ExitCode::from(2)
}

fn dispatch(matches: &ArgMatches) -> Result<(), Stop> {
    let Some((name, matches)) = matches.subcommand() else { return serve_or_show_usage() };
    match args::verb_named(name) {
        Some(verb) => commands::run(Job::new(verb, matches)?),
        None if name == "mcp" => {
            let allowed =
                Vec::from_iter(matches.get_many::<PathBuf>("allow").into_iter().flatten());
            Ok(Server::new(&allowed)?.local(matches.get_flag("local")).serve_stdio()?)
        }
        None => completions(*matches.get_one("shell").expect("it is required")),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<(), Stop> {
    // clap_complete panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut args::program(|_| true), "agenttrace", &mut script);
    Output::STDOUT.write(|output| Ok(output.write_all(&script)?))
}

/// Client configs and `docker run -i` start the server without a command.
fn serve_or_show_usage() -> Result<(), Stop> {
    if !io::stdin().is_terminal() && Server::new(&[] as &[PathBuf])?.serve_stdio_if_json_rpc()? {
        return Ok(());
    }
    let _ = writeln!(io::stderr(), "{}", args::program(|_| false).render_help());
    Err(Stop::misuse("a command is needed; to summarize a trace, run: agenttrace summarize"))
}
