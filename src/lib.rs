//! A streaming, single-pass analyzer for very large traces of AI agents' tool calls.
//!
//! A [`Reader`] turns [`Input`]s into [`Event`]s, a [`Fold`] accumulates them in memory that does
//! not grow with the trace, and [`Fold::into_summary`] gives the result. [`summarize`] does all
//! three:
//!
//! ```
//! use agenttrace::{Input, summarize};
//!
//! let trace = r#"{"events": [
//!     {"tool": "search", "started_at_ms": 1000, "duration_ms": 120, "status": "ok"},
//!     {"tool": "fetch", "started_at_ms": 1120, "duration_ms": 450, "status": "error"}
//! ]}"#;
//! let summary = summarize(Input::reader("example", trace.as_bytes()))?;
//! assert_eq!(summary.totals().total_errors, 1);
//! assert_eq!(summary.totals().wall_clock_ms, 570);
//! # Ok::<(), agenttrace::Error>(())
//! ```
//!
//! [`report()`] likewise gives a whole [`Report`], and [`Reader::for_each_row`] the tables of runs, turns and
//! calls. A [`Request`] takes the options of the command line.
//!
//! The library neither prints nor exits. Without its default features it builds neither the
//! command line nor the MCP server.

// Much of what an answer holds is shown only by the command line, whose build finds any code that is truly dead.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod app;
mod error;
mod limits;
mod query;
mod read;
mod scan;
mod table;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use app::cli;
#[cfg(feature = "mcp")]
pub use app::mcp;
pub use app::request::{Request, Verb};
pub use error::{Error, ErrorKind, Result};
pub use query::compare::Comparison;
pub use query::fold::{Cause, Fold};
pub use query::gate::Judged;
pub use query::list::RowSelection;
pub use query::report::{Finding, Report};
pub use query::summary::{Failure, Stats, Summary, ToolSummary, Totals};
pub use read::files::{Reader, Reading};
pub use scan::input::Input;
pub use table::cause::{CauseId, CauseKind};
pub use table::prices::Usd;
pub use table::{
    Coverage, Datum, Event, Format, Position, Rate, Reward, Scope, SkippedFile, SpentOn, Status,
    StoppedBy, Table, Unit, Unknown,
};

/// What this package's own tests, benches and fuzz targets need beside the API.
#[cfg(feature = "tuning")]
#[doc(hidden)]
pub mod internals {
    #[cfg(feature = "mcp")]
    pub use crate::app::mcp::describe_messages;
    pub use crate::read::archive::Archive;
    pub use crate::scan::tuning::Tuning;
}

/// Reports on one file, folder or stream, as `agenttrace report` does: with findings, at list prices, and
/// with secrets hidden. A [`Request`] takes filters and groups too.
pub fn report(input: Input<'_>) -> Result<Report> {
    Request::plain(Verb::Report).report(vec![input])
}

/// Summarizes one file, folder or stream, on all cores.
pub fn summarize(input: Input<'_>) -> Result<Summary> {
    Request::plain(Verb::Summarize).summarize(vec![input])
}
