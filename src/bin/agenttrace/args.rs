//! The commands and their flags. The doc comments here are the `--help` text.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use agenttrace::{
    CauseId, Filter, Fold, Format, Grouping, Input, Mapping, Order, Prices, Reader, Selection,
    Status, Zone,
};
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use crate::Stop;
use crate::gate::Gate;
use crate::source::{Source, is_stdin};

/// Analyze traces of AI agents' tool calls, at any size
///
/// Reads coding agents' logs, OpenTelemetry, evaluation runs, its own events and snapshots, from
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

    /// Say what changed between two runs
    #[command(after_help = "Examples:
  agenttrace compare base.snap trace.json
  agenttrace compare base.snap trace.json --format markdown --fail-if 'fetch:p95_duration_ms>+20%'")]
    Compare(Compare),

    /// List single calls, with their commands, paths and errors
    #[command(after_help = "Examples:
  agenttrace calls ~/.claude/projects --status error
  agenttrace calls trace.json --sort duration --top 5 --format json")]
    Calls(Calls),

    /// Write any input as events, one JSON object a line
    #[command(after_help = "Examples:
  agenttrace events ~/.codex/sessions > calls.jsonl
  agenttrace events trace.json --tool 'fe*' --status error")]
    Events(Events),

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
    /// The form of the report [default: by the extension of --output, else text]
    #[arg(long)]
    pub format: Option<Form>,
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
    /// The earlier run: a file, a folder, or - for standard input
    #[arg(required_unless_present = "input")]
    base: Option<PathBuf>,
    /// The later run
    #[arg(required_unless_present_any = ["input", "local", "last_session"])]
    new: Option<PathBuf>,
    /// BASE, then NEW, as options
    #[arg(short, long, value_name = "PATH")]
    input: Vec<PathBuf>,
    #[command(flatten)]
    local: Local,
    /// Let no gate trip on a change in error rate that is marked as noise
    #[arg(long)]
    pub ignore_noise: bool,
    /// The form of the comparison [default: by the extension of --output, else text]
    #[arg(long, value_parser = PossibleValuesParser::new(["text", "markdown", "json"]).try_map(|name| Form::from_str(&name, false)))]
    pub format: Option<Form>,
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
pub struct Calls {
    /// What to sort by, with the latest or the largest first
    #[arg(long, default_value = "time", value_parser = PossibleValuesParser::new(["time", "duration", "size", "carried"]).try_map(|name| serde_json::from_value::<Order>(name.into())))]
    pub sort: Order,
    /// List N calls
    #[arg(long, value_name = "N", default_value_t = Selection::default().len)]
    pub top: usize,
    /// The form of the list [default: by the extension of --output, else text]
    #[arg(long)]
    pub format: Option<Form>,
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub trace: Trace,
    #[command(flatten)]
    pub filters: Filters,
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
    /// Write to FILE, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Keep only the first N failures, which keeps the snapshot small
    #[arg(long, value_name = "N")]
    pub max_errors: Option<u64>,
    #[command(flatten)]
    pub by: By,
    /// The zone of the key day: a name such as Europe/Paris, or local
    #[arg(long, value_name = "ZONE", default_value_t)]
    pub timezone: Zone,
    #[command(flatten)]
    pub trace: Trace,
}

#[derive(Args)]
pub struct By {
    /// Group by session, project, model, agent, outcome, server, tool, subtool, format, file, day, or
    /// any field or attribute
    #[arg(long = "by", value_name = "KEY[,KEY]", value_delimiter = ',')]
    keys: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Form {
    Text,
    Markdown,
    Json,
    Html,
}

#[derive(Args)]
pub struct Target {
    /// Write to FILE, whole or not at all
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
    /// Price the models' turns by a table in the form of LiteLLM's model_prices_and_context_window.json
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    /// Exit with status 3 if [TOOL:]METRIC>VALUE, or <VALUE; the TOOL * is each tool; on compare, VALUE may be a change, as in +20% (repeatable)
    #[arg(long, value_name = "GATE")]
    pub fail_if: Vec<Gate>,
}

#[derive(Args)]
pub struct Trace {
    /// Files and folders that make one trace, in order; - or none is standard input, but on a terminal
    /// report and calls take none for --local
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
    /// Read every known coding agent's logs from their usual places; in compare, they are NEW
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
    /// Only calls whose KEY matches GLOB, or with != does not; the keys are those of --by (repeatable)
    #[arg(long, value_name = "KEY=GLOB")]
    r#where: Vec<String>,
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

pub fn parse() -> Result<Option<Command>, Stop> {
    let matches = Cli::command().try_get_matches().map_err(Stop::Usage)?;
    let mut command = Cli::from_arg_matches(&matches).map_err(Stop::Usage)?.command;
    let Some((name, matches)) = matches.subcommand() else { return Ok(None) };
    match &mut command {
        Some(
            Command::Summarize(Summarize { trace, .. })
            | Command::Report(Report { trace, .. })
            | Command::Calls(Calls { trace, .. })
            | Command::Events(Events { trace, .. })
            | Command::Snapshot(Snapshot { trace, .. }),
        ) => {
            trace.paths = paths_in_order(name, matches, &["paths", "input"])?;
            if trace.paths.is_empty() && !trace.local.local {
                let is_idle = std::io::stdin().is_terminal();
                match trace.local.last_session || is_idle && matches!(name, "report" | "calls") {
                    true => trace.local.local = true,
                    false if is_idle => {
                        return Err(usage_error(
                            name,
                            "give a path, or pipe a trace in, or use --local",
                        ));
                    }
                    false => trace.paths.push("-".into()),
                }
            }
        }
        Some(Command::Compare(compare)) => {
            compare.input = paths_in_order(name, matches, &["base", "new", "input"])?;
            compare.local.local |= compare.local.last_session && compare.input.len() == 1;
            if compare.input.len() + usize::from(compare.local.local) != 2 {
                return Err(usage_error(name, "give two paths, BASE and NEW, or BASE and --local"));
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

/// An error with the usage of `command`, or of the whole program if that is empty.
pub fn usage_error(command: &str, message: impl std::fmt::Display) -> Stop {
    let mut cli = Cli::command();
    cli.build();
    let mut command = cli.find_subcommand(command).cloned().unwrap_or(cli);
    Stop::Usage(command.error(ErrorKind::ValueValidation, message))
}

impl Trace {
    pub fn source(&self) -> Source {
        Source::new(&self.paths, self.local, self.reading.quiet)
    }
}

impl Compare {
    pub fn sources(&self) -> [Source; 2] {
        let (base, new) = self.input.split_at(1);
        [(base, Local::default()), (new, self.local)]
            .map(|(paths, local)| Source::new(paths, local, self.reading.quiet))
    }
}

impl Answer {
    pub fn check_gates(&self, command: &str) -> Result<(), Stop> {
        let misuse = self
            .fail_if
            .iter()
            .find_map(|gate| gate.misuse(command == "compare", self.prices.is_some()));
        misuse.map_or(Ok(()), |message| Err(usage_error(command, message)))
    }

    pub fn prices(&self) -> Result<Option<Prices>, Stop> {
        Ok(self.prices.as_ref().map(|path| Prices::read(Input::path(path))).transpose()?)
    }
}

impl Target {
    pub fn form(&self, chosen: Option<Form>) -> Form {
        let extension = self
            .output
            .as_deref()
            .and_then(Path::extension)
            .and_then(|extension| extension.to_str());
        chosen.unwrap_or(match extension {
            Some("md") => Form::Markdown,
            Some("json") => Form::Json,
            Some("html" | "htm") => Form::Html,
            _ => Form::Text,
        })
    }
}

impl By {
    /// An empty detailed fold.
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
        let build = || {
            let mut filter = Filter::in_zone(self.timezone.clone());
            filter = self.cause.iter().copied().fold(filter, Filter::cause);
            filter = self.status.into_iter().fold(filter, Filter::status);
            filter = self.tool.iter().map(String::as_str).try_fold(filter, Filter::tool)?;
            filter = self.r#where.iter().map(String::as_str).try_fold(filter, Filter::condition)?;
            filter = self.since.as_deref().into_iter().try_fold(filter, Filter::since)?;
            self.until.as_deref().into_iter().try_fold(filter, Filter::until)
        };
        build().map_err(|error| usage_error(command, error))
    }
}
