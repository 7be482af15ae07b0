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
//! calls.
//!
//! The library neither prints nor exits. Without its default features it builds neither the
//! command line nor the MCP server.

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
pub use error::{Error, ErrorKind, Result};
pub use query::fold::{
    Call, Cause, CostlyRun, Exhibit, Fold, Grouping, HookTime, Position, Prompt, Repeat, RunMetric,
    Source, Streak,
};
pub use query::report::{
    Approval, Bucket, CacheBreaksReport, CacheLoss, CauseChange, CauseShift, Change, Comparison,
    Datum, Difference, Figures, Finding, FindingKind, GroupChange, GroupKey, GroupOrder,
    GroupReport, GroupTurns, ListedCall, Listing, MeanChange, Metrics, ModelChange, ModelReport,
    Order, OutcomesChange, Ranking, Real, Report, RowSelection, Rows, RunOutcomes, RunsChange,
    RunsReport, Selection, SubtoolReport, Table, TaskOutcomes, TimeSplit, ToolChange, ToolReport,
    Unit, Verdict,
};
pub use query::summary::{Failure, Stats, Summary, ToolSummary, Totals};
pub use read::archive::Archive;
pub use read::files::{LocalLogs, LocalPlace, Reader, Reading, Role, is_archive};
pub use scan::input::{Input, Progress};
#[cfg(feature = "tuning")]
pub use scan::tuning::Tuning;
pub use table::cause::{CauseId, CauseKind};
pub use table::filter::{Filter, Split};
pub use table::prices::{Cost, Prices, Usd};
pub use table::{
    Context, Event, Mapping, Rate, Reward, Scope, SpentOn, Status, StoppedBy, Unknown, Zone,
};
pub use table::{Coverage, Format, SkippedFile};

/// Reports on one file, folder or stream, as `agenttrace report` does: with findings, at list prices, and
/// with secrets hidden. [`Reader::report`] takes filters and groups too.
pub fn report(input: Input<'_>) -> Result<Report> {
    Reader::new().report([input], Fold::detailed()).map(|(report, _)| report)
}

/// Summarizes one file, folder or stream, on all cores.
pub fn summarize(input: Input<'_>) -> Result<Summary> {
    let mut fold = Fold::new();
    Reader::new().fold([input], &mut fold)?;
    fold.into_summary()
}
