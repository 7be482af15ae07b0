//! The commands and their flags. The doc comments here are the `--help` text.

mod meaning;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::{CauseId, Format, Order, Status, Table, Zone};
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
pub use meaning::{check_stored_name, parse, usage_error};

use crate::app::cli::form::AnyForm;
use crate::app::cli::gate::Gate;

/// Analyze traces of AI agents' tool calls, at any size
///
/// Reads coding agents' logs, OpenTelemetry, evaluation runs, its own events, archives and snapshots, from
/// files, folders and pipes, compressed or not. With no command and JSON-RPC on standard input, it
/// is the MCP server.
#[derive(Parser)]
#[command(name = "agenttrace", bin_name = "agenttrace", version, max_term_width = 100)]
#[command(after_help = "Examples:
  agenttrace summarize --input trace.json
  cat trace.json | agenttrace summarize
  agenttrace report --local

Exit status: 0 success, 1 error, 2 usage error, 3 a --fail-if gate tripped")]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print each tool's counts, every failure and the totals, as JSON
    #[command(after_help = "Examples:
  agenttrace summarize --input trace.json
  cat trace.json | agenttrace summarize --max-errors 10
  agenttrace summarize monday.jsonl.gz tuesday.jsonl.zst")]
    Summarize(Summarize),

    /// Say what to fix first, in one screen
    #[command(after_help = "Examples:
  agenttrace report --local --since 7d
  agenttrace report --last-session
  agenttrace report ~/.claude/projects --by project,model
  agenttrace report trace.json --format html -o report.html
  agenttrace report trace.json --fail-if 'error_rate>0.5'")]
    Report(Report),

    /// Say whether a change helped: between two traces, or two parts of one
    #[command(after_help = "Examples:
  agenttrace compare base.snap trace.json
  agenttrace compare examples/spans.jsonl --split service.version=2.3.0,2.4.0
  agenttrace compare base.snap trace.json --format markdown --fail-if 'fetch:p95_duration_ms>+20%'")]
    Compare(Compare),

    /// List single calls, with their commands, paths and errors
    #[command(after_help = "Examples:
  agenttrace calls ~/.claude/projects --status error
  agenttrace calls ~/.claude/projects --by project -o calls.parquet
  agenttrace calls trace.json --sort duration --top 5 --format json")]
    #[command(mut_arg("sort", |sort| sort.value_parser(PossibleValuesParser::new(Order::NAMES))))]
    Calls(Rows),

    /// List sessions, attempts and traces, with what each did and used
    #[command(after_help = "Examples:
  agenttrace runs ~/.claude/projects --sort input_tokens --top 5
  agenttrace runs examples/runs.jsonl --where 'reward>=1' --where 'errors<1'
  agenttrace runs examples/runs.jsonl --by checkpoint -o runs.csv
  agenttrace runs ~/.claude/projects --grep 'git push'")]
    #[command(mut_arg("sort", |sort| sort.value_parser(PossibleValuesParser::new(Table::Runs.sort_keys()))))]
    Runs(Rows),

    /// List requests to models, answered or not
    #[command(after_help = "Examples:
  agenttrace turns ~/.claude/projects --status error
  agenttrace turns examples/session.jsonl --sort order --top all --format json")]
    #[command(mut_arg("sort", |sort| sort.value_parser(PossibleValuesParser::new(Table::Turns.sort_keys()))))]
    Turns(Rows),

    /// Write any input as events, one JSON object a line
    #[command(after_help = "Examples:
  agenttrace events ~/.codex/sessions > calls.jsonl
  agenttrace events trace.json --tool 'fe*' --status error")]
    Events(Events),

    /// Keep every run, turn and call in one small file, which outlasts the logs
    #[command(after_help = "Examples:
  agenttrace archive --local -o history.jsonl.zst
  agenttrace archive --local --no-text --label person=me -o shared.jsonl.zst")]
    Archive(Archive),
    /// Store all that a summary or a report needs, to keep or to merge
    #[command(after_help = "Examples:
  agenttrace snapshot trace.json --max-errors 100 -o base.snap
  agenttrace snapshot monday.snap tuesday.snap -o week.snap")]
    Snapshot(Snapshot),

    /// Serve the Model Context Protocol on standard input and output
    #[command(after_help = "Examples:
  agenttrace mcp
  agenttrace mcp --local
  agenttrace mcp --allow ~/.claude/projects --allow ~/.codex/sessions")]
    Mcp {
        /// Add the tools that read files, within this folder (repeatable)
        #[arg(long, value_name = "DIR")]
        allow: Vec<PathBuf>,
        /// Add those tools for every known coding agent's logs, which they then read without a path
        #[arg(long)]
        local: bool,
    },

    /// Print a shell's completion script
    #[command(after_help = "Examples:
  agenttrace completions bash > agenttrace.bash
  agenttrace completions zsh > _agenttrace")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Summarize {
    /// List only the first N failures; no count changes
    #[arg(long, value_name = "N")]
    pub max_errors: Option<u64>,
    #[command(flatten)]
    pub trace: Trace,
}

#[derive(Args)]
pub struct Report {
    /// Print every section as text, not only what fits one screen
    #[arg(long)]
    pub all: bool,
    /// Show the command, path, pattern or URL of the calls that are listed, as text on a terminal always does
    #[arg(long)]
    pub arguments: bool,
    /// Sort the groups by one of their keys, lowest first, or by a figure's key in the JSON, highest first
    #[arg(long, value_name = "COLUMN")]
    pub sort: Option<String>,
    /// The form of the report; csv has only the groups, or else the tools [default: by the extension of --output, else text]
    #[arg(long, value_parser = AnyForm::parser(Report::LAST_FORM))]
    pub format: Option<AnyForm>,
    #[command(flatten)]
    pub by: By,
    #[command(flatten)]
    pub answer: Answer,
    #[command(flatten)]
    pub trace: Trace,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Args)]
pub struct Compare {
    /// The earlier trace and the later one, each a file, a folder or - for standard input; with --at or --split, the paths of one trace
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The same as a bare PATH (repeatable)
    #[arg(short, long, value_name = "PATH")]
    input: Vec<PathBuf>,
    /// Compare the runs of one trace that began before TIME with the others
    #[arg(long, value_name = "TIME", conflicts_with = "split")]
    at: Option<String>,
    /// Compare what has one value for a key of --by with what has another; each may be a glob
    #[arg(long, value_name = "KEY=OLD,NEW")]
    split: Option<String>,
    #[command(flatten)]
    local: Local,
    /// Let no gate trip on a change in a rate, or in a mean for a run, that chance could explain
    #[arg(long)]
    pub ignore_noise: bool,
    /// The form of the comparison [default: by the extension of --output, else text]
    #[arg(long, value_parser = AnyForm::parser(Compare::LAST_FORM))]
    pub format: Option<AnyForm>,
    #[command(flatten)]
    pub by: By,
    #[command(flatten)]
    pub answer: Answer,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Args)]
pub struct Rows {
    /// What to sort by, with the latest or the largest first; order is that of the trace [default: time, but order for a whole table]
    #[arg(long)]
    pub sort: Option<String>,
    /// List N rows, or all [default: 20, but all in csv, jsonl and parquet]
    #[arg(long, value_name = "N", value_parser = count_or_all)]
    pub top: Option<usize>,
    /// The form of the list [default: by the extension of --output, else text]
    #[arg(long, value_parser = AnyForm::parser(Rows::LAST_FORM))]
    pub format: Option<AnyForm>,
    /// Add a column for each of these keys, which are those of report --by
    #[arg(long, value_name = "KEY[,KEY]", value_delimiter = ',')]
    pub by: Vec<String>,
    #[command(flatten)]
    pub pricing: Pricing,
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub trace: Trace,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Args)]
pub struct Pricing {
    /// Replace the built-in list prices by a table in the form of LiteLLM's model_prices_and_context_window.json
    #[arg(long, value_name = "FILE")]
    pub prices: Option<PathBuf>,
}

#[derive(Args)]
pub struct Events {
    #[command(flatten)]
    pub trace: Trace,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Args)]
pub struct Snapshot {
    /// Write to FILE, whole or not at all; .zst and .gz compress it
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Keep tokens, passwords and keys, which are otherwise hidden
    #[arg(long)]
    pub no_redact: bool,
    /// Keep only the first N failures, which keeps the snapshot small
    #[arg(long, value_name = "N")]
    pub max_errors: Option<u64>,
    #[command(flatten)]
    pub by: By,
    /// The zone of the keys hour, day, week and month: a name such as Europe/Paris, or local
    #[arg(long, value_name = "ZONE", default_value_t)]
    pub timezone: Zone,
    #[command(flatten)]
    pub pricing: Pricing,
    #[command(flatten)]
    pub trace: Trace,
}

#[derive(Args)]
pub struct Archive {
    /// The archive to make or to add to; .zst and .gz compress it
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Keep only figures, the names of tools, models and well-known programs, and hashed ids
    #[arg(long)]
    pub no_text: bool,
    /// Give this key to all that is added, such as person=NAME, to group by later (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    pub label: Vec<String>,
    /// Keep these fields or attributes of your own; the built-in keys are always kept
    #[arg(long, value_name = "KEY[,KEY]", value_delimiter = ',')]
    pub by: Vec<String>,
    #[command(flatten)]
    pub trace: Trace,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Args)]
pub struct By {
    /// Group by run, session, project, repo, branch, version, model, agent, agent_type, task, outcome, reward,
    /// prompt, server, tool, subtool, path, format, file, hour, day, week, month, or any field or attribute
    #[arg(long = "by", value_name = "KEY[,KEY]", value_delimiter = ',')]
    keys: Vec<String>,
}

#[derive(Args)]
pub struct Target {
    /// Write to FILE, whole or not at all; .zst and .gz compress it
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Show tokens, passwords and keys, which are otherwise hidden
    #[arg(long)]
    pub no_redact: bool,
}

#[derive(Args)]
pub struct Answer {
    #[command(flatten)]
    pub target: Target,
    /// Show N rows of each list; JSON always has every tool and cause
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    #[command(flatten)]
    pub pricing: Pricing,
    /// Exit with status 3 if [TOOL:]METRIC>VALUE, or <VALUE; the TOOL * is each tool; on compare, VALUE may be a change, as in +20% (repeatable)
    #[arg(long, value_name = "GATE")]
    pub fail_if: Vec<Gate>,
}

#[derive(Args)]
pub struct Trace {
    /// Files and folders that make one trace, in order; - or none is standard input, but on a terminal
    /// report and the lists take none for --local
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The same as a bare PATH (repeatable)
    #[arg(short, long, value_name = "PATH")]
    input: Vec<PathBuf>,
    #[command(flatten)]
    local: Local,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args, Clone, Copy, Default)]
pub struct Local {
    /// Read every known coding agent's logs from their usual places; in compare, they are the later trace
    #[arg(long)]
    pub local: bool,
    /// Keep only the most recently written session, with its subagents; with no path, it implies --local
    #[arg(long)]
    pub last_session: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// Repair or skip invalid events and broken lines, and say so
    #[arg(long)]
    lenient: bool,
    /// Read every input as this format, instead of detecting it
    #[arg(long, value_name = "FORMAT", value_parser = PossibleValuesParser::new(Format::ALL.iter().map(|format| format.name())).try_map(|name| name.parse::<Format>()))]
    from: Option<Format>,
    /// Read FIELD of our events from a dotted PATH of your own records, as in tool=name, duration_ms=latency:s
    /// or 'status=!is_error' (repeatable)
    #[arg(long, value_name = "FIELD=PATH")]
    map: Vec<String>,
    /// Use N threads [default: the cores available]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024).try_map(NonZeroUsize::try_from))]
    threads: Option<NonZeroUsize>,
    /// Print no progress bar and no notes, only errors
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only tools whose name matches GLOB, or subtools, as in 'Bash: git *' (repeatable)
    #[arg(long, value_name = "GLOB")]
    tool: Vec<String>,
    /// Only calls whose KEY matches GLOB, or with != does not, or is <, <=, > or >= a value; the keys are
    /// those of --by (repeatable)
    #[arg(long, value_name = "KEY=GLOB")]
    r#where: Vec<String>,
    /// Only the runs whose id begins with PREFIX (repeatable)
    #[arg(long, value_name = "PREFIX")]
    run: Vec<String>,
    /// Only calls whose whole arguments have a match of REGEX (repeatable)
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grep: Vec<String>,
    /// Only calls whose result has a match of REGEX (repeatable)
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grep_result: Vec<String>,
    /// Only calls that ended this way
    #[arg(long, value_parser = PossibleValuesParser::new(["ok", "error"]).map(|name| if name == "ok" { Status::Ok } else { Status::Error }))]
    status: Option<Status>,
    /// Only failures of the cause with this id, from a report (repeatable)
    #[arg(long, value_name = "ID")]
    cause: Vec<CauseId>,
    /// Only calls that began at or after TIME: 2026-03-01, 2026-03-01T14:30:00Z, milliseconds, today, yesterday, or 7d back
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only calls that began before TIME
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// The zone of dates, days and the times shown: a name such as Europe/Paris, or local
    #[arg(long, value_name = "ZONE", default_value_t)]
    pub timezone: Zone,
}

impl Report {
    pub const LAST_FORM: &str = "csv";
}

impl Compare {
    pub const LAST_FORM: &str = "json";
}

impl Rows {
    pub const LAST_FORM: &str = "parquet";
}

fn count_or_all(text: &str) -> Result<usize, &'static str> {
    if text == "all" {
        Ok(usize::MAX)
    } else {
        text.parse().map_err(|_| "expected a number, or all")
    }
}
