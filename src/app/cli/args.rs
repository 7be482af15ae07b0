//! The commands and their flags. Most flags are the options of a request, and the others say where the trace
//! is and where the answer goes.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use crate::app::form::Form;
use crate::app::request::Verb;
use crate::app::request::options::{Kind, SECTIONS, Setting};

const ABOUT: &str = "Analyze traces of AI agents' tool calls, at any size";
const MORE_ABOUT: &str = "Reads coding agents' logs, OpenTelemetry, evaluation runs, its own events, archives and \
    snapshots, from files, folders and pipes, compressed or not. With no command and JSON-RPC on standard input, \
    it is the MCP server.";
const EXAMPLES: &str = "Examples:
  agenttrace summarize --input trace.json
  cat trace.json | agenttrace summarize
  agenttrace report --local

Exit status: 0 success, 1 error, 2 usage error, 3 a --fail-if gate tripped";

/// Each verb has what it does, and its examples.
const VERBS: [(Verb, &str, &str); 10] = [
    (
        Verb::Summarize,
        "Print each tool's counts, every failure and the totals, as JSON",
        "
  agenttrace summarize --input trace.json
  cat trace.json | agenttrace summarize --max-errors 10
  agenttrace summarize monday.jsonl.gz tuesday.jsonl.zst",
    ),
    (
        Verb::Report,
        "Say what to fix first, in one screen",
        "
  agenttrace report --local --since 7d
  agenttrace report --last-session
  agenttrace report ~/.claude/projects --by project,model
  agenttrace report trace.json --format html -o report.html
  agenttrace report trace.json --fail-if 'error_rate>0.5'",
    ),
    (
        Verb::Compare,
        "Say whether a change helped: between two traces, or two parts of one",
        "
  agenttrace compare base.snap trace.json
  agenttrace compare examples/spans.jsonl --split service.version=2.3.0,2.4.0
  agenttrace compare base.snap trace.json --format markdown --fail-if 'fetch:p95_duration_ms>+20%'",
    ),
    (
        Verb::Calls,
        "List single calls, with their commands, paths and errors",
        "
  agenttrace calls ~/.claude/projects --status error
  agenttrace calls ~/.claude/projects --by project -o calls.parquet
  agenttrace calls trace.json --sort duration --top 5 --format json",
    ),
    (
        Verb::Runs,
        "List sessions, attempts and traces, with what each did and used",
        "
  agenttrace runs ~/.claude/projects --sort input_tokens --top 5
  agenttrace runs examples/runs.jsonl --where 'reward>=1' --where 'errors<1'
  agenttrace runs examples/runs.jsonl --by checkpoint -o runs.csv
  agenttrace runs ~/.claude/projects --grep 'git push'",
    ),
    (
        Verb::Turns,
        "List requests to models, answered or not",
        "
  agenttrace turns ~/.claude/projects --status error
  agenttrace turns examples/session.jsonl --sort order --top all --format json",
    ),
    (
        Verb::Show,
        "Show one run step by step, or two side by side",
        "
  agenttrace show examples/claude-code.jsonl
  agenttrace show --last-session --prompt 1 --full
  agenttrace show examples/claude-code.jsonl -o session.html",
    ),
    (
        Verb::Events,
        "Write any input as events, one JSON object a line",
        "
  agenttrace events ~/.codex/sessions > calls.jsonl
  agenttrace events trace.json --tool 'fe*' --status error",
    ),
    (
        Verb::Archive,
        "Keep every run, turn and call in one small file, which outlasts the logs",
        "
  agenttrace archive --local -o history.jsonl.zst
  agenttrace archive --local --no-text --label person=me -o shared.jsonl.zst",
    ),
    (
        Verb::Snapshot,
        "Store all that a summary or a report needs, to keep or to merge",
        "
  agenttrace snapshot trace.json --max-errors 100 -o base.snap
  agenttrace snapshot monday.snap tuesday.snap -o week.snap",
    ),
];
const MCP_EXAMPLES: &str = "Examples:
  agenttrace mcp
  agenttrace mcp --local
  agenttrace mcp --allow ~/.claude/projects --allow ~/.codex/sessions";
const COMPLETIONS_EXAMPLES: &str = "Examples:
  agenttrace completions bash > agenttrace.bash
  agenttrace completions zsh > _agenttrace";

/// Only the command that is `wanted` gets its flags, since making them all would slow every start.
pub fn program(wanted: impl Fn(&str) -> bool) -> Command {
    let of_verb = |(verb, about, examples): (Verb, &'static str, &str)| {
        let command =
            Command::new(verb.name()).about(about).after_help(format!("Examples:{examples}"));
        if wanted(verb.name()) { with_flags(command, verb) } else { command }
    };
    let mcp = Command::new("mcp")
        .about("Serve the Model Context Protocol on standard input and output")
        .after_help(MCP_EXAMPLES)
        .arg(paths("allow", "DIR", "Add the tools that read files, within this folder (repeatable)").long("allow"))
        .arg(switch("local", "Add those tools for every known coding agent's logs, which they then read without a path"));
    let shell = Arg::new("shell").value_name("SHELL").help("The shell").required(true);
    let completions = Command::new("completions")
        .about("Print a shell's completion script")
        .after_help(COMPLETIONS_EXAMPLES)
        .arg(shell.value_parser(value_parser!(clap_complete::Shell)));
    Command::new("agenttrace")
        .bin_name("agenttrace")
        .version(env!("CARGO_PKG_VERSION"))
        .about(ABOUT)
        .long_about(format!("{ABOUT}\n\n{MORE_ABOUT}"))
        .after_help(EXAMPLES)
        .max_term_width(100)
        .subcommands(VERBS.map(of_verb))
        .subcommands([mcp, completions])
}

pub fn verb_named(name: &str) -> Option<Verb> {
    VERBS.iter().map(|&(verb, ..)| verb).find(|verb| verb.name() == name)
}

/// The options of the request, as they were given.
pub fn options(verb: Verb, matches: &ArgMatches) -> Vec<(&'static str, OsString)> {
    let of_setting = |setting: &'static Setting| {
        let values: Vec<_> = match setting.kind {
            Kind::Switch => Vec::from_iter(matches.get_flag(setting.name).then(OsString::new)),
            _ => matches.get_raw(setting.name).into_iter().flatten().map(OsString::from).collect(),
        };
        values.into_iter().map(|value| (setting.name, value))
    };
    verb.settings().flat_map(of_setting).collect()
}

/// Bare paths and `--input` may be mixed, and their order is the trace's.
pub fn paths_in_order(matches: &ArgMatches) -> Vec<&PathBuf> {
    let indexed = |id| Some(matches.indices_of(id)?.zip(matches.get_many::<PathBuf>(id)?));
    let mut paths: Vec<_> = ["paths", "input"].into_iter().filter_map(indexed).flatten().collect();
    paths.sort();
    paths.into_iter().map(|(_, path)| path).collect()
}

/// The forms that a command can write.
pub fn forms(verb: Verb) -> &'static [Form] {
    use Form::{Csv, Html, Json, Jsonl, Markdown, Parquet, Records, Text};
    match verb {
        Verb::Compare | Verb::Show => &[Text, Markdown, Json, Html],
        Verb::Runs => &[Text, Markdown, Json, Html, Csv, Jsonl, Parquet, Records],
        Verb::Report => &[Text, Markdown, Json, Html, Csv],
        _ if verb.is_list() => &[Text, Markdown, Json, Html, Csv, Jsonl, Parquet],
        _ => &[],
    }
}

fn with_flags(mut command: Command, verb: Verb) -> Command {
    let about_paths = match verb {
        Verb::Compare => {
            "The earlier trace and the later one, each a file, a folder or - for standard input; with --at or --split, the paths of one trace"
        }
        _ => {
            "Files and folders that make one trace, in order; - or none is standard input, but on a terminal report, show and the lists take none for --local"
        }
    };
    command = command.args([
        paths("paths", "PATH", about_paths),
        paths("input", "PATH", "The same as a bare PATH (repeatable)").long("input").short('i'),
        switch("local", "Read every known coding agent's logs from their usual places; in compare, they are the later trace"),
    ]);
    if verb == Verb::Report {
        command = command
            .arg(switch("all", "Print every section as text, not only what fits one screen"));
    }
    if let names @ [_, ..] = forms(verb) {
        let remark = match verb {
            Verb::Report => "; csv has only the groups, or else the tools",
            Verb::Runs => "; records are the runs of an evaluation as they were, unmasked",
            _ => "",
        };
        let help = format!(
            "The form of the answer{remark} [default: by the extension of --output, else text]"
        );
        let names = PossibleValuesParser::new(names.iter().map(|form| form.name()));
        command = command.arg(
            Arg::new("format").long("format").value_name("FORMAT").help(help).value_parser(names),
        );
    }
    if !matches!(verb, Verb::Summarize | Verb::Events) {
        let help = match verb {
            Verb::Archive => "The archive to make or to add to; .zst and .gz compress it",
            _ => "Write to FILE, whole or not at all; .zst and .gz compress it",
        };
        let output = paths("output", "FILE", help).action(ArgAction::Set).long("output").short('o');
        command = command.arg(output.required(verb == Verb::Archive));
    }
    command =
        command.arg(switch("quiet", "Print no progress bar and no notes, only errors").short('q'));
    for (heading, settings) in SECTIONS {
        let flags = settings.iter().filter(|setting| setting.is_of(verb)).map(|it| flag(it, verb));
        command = command.next_help_heading(heading).args(flags);
    }
    command
}

fn flag(setting: &Setting, verb: Verb) -> Arg {
    let flag = Arg::new(setting.name).long(setting.flag());
    let help = match setting.flag_default {
        Some(default) => format!("{} [default: {default}]", setting.help()),
        None => setting.help(),
    };
    let valued =
        flag.clone().value_name(setting.kind.value_name()).value_parser(value_parser!(OsString));
    match setting.kind {
        Kind::Switch => flag.action(ArgAction::SetTrue).help(help),
        Kind::Choice(_, choices) => valued.value_parser(choices()).help(help),
        Kind::Sort => {
            valued.help(format!("{help} [possible values: {}]", verb.sort_names().join(", ")))
        }
        Kind::Texts(name) => valued
            .action(ArgAction::Append)
            .allow_hyphen_values(name == "REGEX")
            .help(help + " (repeatable)"),
        Kind::Keys => valued.action(ArgAction::Append).help(help),
        _ => valued.help(help),
    }
}

fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

fn paths(name: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .value_name(value_name)
        .help(help)
        .value_parser(value_parser!(PathBuf))
        .action(ArgAction::Append)
}
