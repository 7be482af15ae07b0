//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;

use agenttrace::{Fold, Input, Reader};
use clap::Parser;

#[derive(Parser)]
#[command(name = "agenttrace", version)]
enum Command {
    /// Print the tools, failures and totals of a trace as JSON
    Summarize {
        /// The trace; standard input if there is none
        #[arg(short, long)]
        input: Option<PathBuf>,
    },
}

fn main() -> ExitCode {
    let Command::Summarize { input } = Command::parse();
    let mut fold = Fold::new();
    let result = Reader::new()
        .fold([input.map_or_else(Input::stdin, Input::path)], &mut fold)
        .and_then(|_| fold.into_summary()?.write_json(std::io::stdout()));
    result
        .map_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
