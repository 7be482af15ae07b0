//! The one error type: a kind, a cause in words, and a place.

use std::cell::Cell;
use std::{fmt, io};

thread_local! {
    /// Whether a panic on this thread will be caught and become an [`Error`], so that a program's hook
    /// need not print it.
    pub static PANIC_IS_EXPECTED: Cell<bool> = const { Cell::new(false) };
}

/// The result of anything that reads or folds a trace.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong and where. Its `Display` is the message that the command line prints.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    file: Option<String>,
    place: Option<Place>,
    remedy: Option<&'static str>,
    hint: Option<String>,
    /// What the contract of the summary has to say instead of `message`.
    contract_message: Option<String>,
    io: Option<io::Error>,
    /// No one input is at fault, though one may have been open at the time.
    is_of_no_input: bool,
    is_cut_off: bool,
}

/// The broad class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Reading, decompressing or writing failed.
    Io,
    /// The input is not JSON, or not UTF-8.
    Syntax,
    /// The input is not a valid trace.
    Invalid,
    /// The input passes a documented limit.
    Limit,
    /// The question cannot be answered from this input, such as a filter on a snapshot.
    Unsupported,
    /// The request is malformed, as with an unknown key or a bound that is no number.
    Usage,
    /// The data cannot show whether a gate holds.
    Undecided,
    /// The client of the MCP server has cancelled the request.
    Cancelled,
}

/// A point in one input's decoded text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// From 1. Only a line feed ends a line.
    pub line: u64,
    /// From 0.
    pub byte: u64,
}

impl Place {
    pub const START: Self = Self { line: 1, byte: 0 };

    /// The true place of one whose line and byte were counted from `origin`, both from 0.
    pub fn after(self, origin: Self) -> Self {
        Self { line: origin.line + self.line, byte: origin.byte + self.byte }
    }
}

impl Error {
    /// The broad class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The name of the input at fault.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The line of the fault, from 1.
    pub fn line(&self) -> Option<u64> {
        self.0.place.map(|place| place.line)
    }

    /// The offset of the fault in the decompressed UTF-8 text, from 0.
    pub fn byte(&self) -> Option<u64> {
        self.0.place.map(|place| place.byte)
    }

    /// What a [lenient](crate::Reader::lenient) reader would have done instead of failing, such as
    /// `"skip this line"`.
    pub fn lenient_remedy(&self) -> Option<&str> {
        self.0.remedy
    }

    /// What the user might try next, such as a mapping that may read the records.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The failure of the operating system or the decompressor behind an [`ErrorKind::Io`].
    pub fn io_error(&self) -> Option<&io::Error> {
        self.0.io.as_ref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            message,
            file: None,
            place: None,
            remedy: None,
            hint: None,
            contract_message: None,
            io: None,
            is_of_no_input: false,
            is_cut_off: false,
        }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message).of_no_input()
    }

    pub(crate) fn cut_off() -> Self {
        let mut error = Self::new(
            ErrorKind::Syntax,
            "invalid JSON: unexpected end of input; it may have been cut short",
        );
        error.0.is_cut_off = true;
        error
    }

    pub(crate) fn is_cut_off(&self) -> bool {
        self.0.is_cut_off
    }

    /// `action` completes "cannot ...". One of our own errors that had to travel through an
    /// `io::Read` comes back out as itself.
    pub(crate) fn io(action: &str, cause: io::Error) -> Self {
        cause.downcast().unwrap_or_else(|cause| {
            let mut error = Self::new(ErrorKind::Io, format!("cannot {action}: {cause}"));
            error.0.io = Some(cause);
            error
        })
    }

    pub(crate) fn reading(cause: io::Error) -> Self {
        Self::io("read the input", cause)
    }

    pub(crate) fn writing(cause: io::Error) -> Self {
        Self::io("write the output", cause).of_no_input()
    }

    pub(crate) fn in_temporary_folder(what: &str, cause: io::Error) -> Self {
        let folder = tempfile::env::temp_dir();
        Self::io(&format!("keep {what} in the temporary folder {}", folder.display()), cause)
            .of_no_input()
    }

    pub(crate) fn at(mut self, place: Place) -> Self {
        self.0.place = Some(place);
        self
    }

    /// For an error whose place was counted from `origin`.
    #[cfg(feature = "parquet")]
    pub(crate) fn after(mut self, origin: Place) -> Self {
        self.0.place = self.0.place.map(|place| place.after(origin));
        self
    }

    pub(crate) fn of_no_input(mut self) -> Self {
        self.0.is_of_no_input = true;
        self
    }

    pub(crate) fn in_file(mut self, name: &str) -> Self {
        if !self.0.is_of_no_input {
            self.0.file.get_or_insert_with(|| name.to_owned());
        }
        self
    }

    pub(crate) fn with_remedy(mut self, remedy: &'static str) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    pub(crate) fn with_hint(mut self, hint: String) -> Self {
        self.0.hint = Some(hint);
        self
    }

    /// Gives the true cause of an error whose message is fixed by the contract of the summary.
    pub(crate) fn caused_by(mut self, cause: String) -> Self {
        self.0.contract_message = Some(std::mem::replace(&mut self.0.message, cause));
        self
    }

    /// Puts the contract's message first again, and moves the true cause to the hint.
    pub(crate) fn in_contract_terms(mut self) -> Self {
        if let Some(message) = self.0.contract_message.take() {
            let cause = std::mem::replace(&mut self.0.message, message);
            self.0.hint = Some(match self.hint() {
                Some(hint) => format!("{cause}; {hint}"),
                None => cause,
            });
        }
        self
    }

    pub(crate) fn without_remedy(mut self) -> Self {
        self.0.remedy = None;
        self
    }

    pub(crate) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        self.0.message = reword(&self.0.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.message();
        match (self.file(), self.0.place) {
            (Some(file), Some(Place { line, byte })) => {
                write!(f, "{message} ({file}, line {line}, byte {byte})")
            }
            (Some(file), None) => write!(f, "{message} ({file})"),
            (None, _) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}
