//! Why a command did not succeed, and how we say anything on standard error.

use std::io::{self, Write};

use crate::error::{Error, ErrorKind};
use crate::table::units::printable;

pub enum Stop {
    /// Exit status 1, with a message and perhaps a hint.
    Failed(String, Option<String>),
    /// Exit status 2, with the usage of the command.
    Misuse(String),
    /// Exit status 3, with a line for each thing that has tripped a gate.
    Tripped(Vec<String>),
    /// The reader of our output has left, which is no fault.
    PipeClosed,
}

impl Stop {
    pub fn misuse(message: &str) -> Self {
        Self::Misuse(printable(message).into_owned())
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        if error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
            return Self::PipeClosed;
        } else if error.kind() == ErrorKind::Usage {
            let message = error.to_string();
            let lines =
                [&*message].into_iter().chain(error.hint().into_iter().flat_map(str::lines));
            return Self::Misuse(Vec::from_iter(lines.map(printable)).join("\n"));
        }
        let remedy = error.lenient_remedy().map(|remedy| format!("--lenient would {remedy}"));
        Self::Failed(error.to_string(), remedy.or(error.hint().map(str::to_owned)))
    }
}

impl From<io::Error> for Stop {
    fn from(cause: io::Error) -> Self {
        Error::writing(cause).into()
    }
}

/// Unlike `eprintln!`, it does not panic when standard error is full or closed.
pub fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}
