//! What can be asked, and with which options. The flags of the command line, their help, and the arguments
//! and schemas of the MCP tools all follow from this one list.

use Kind::{Choice, Count, File, Keys, Sort, Switch, Text, Texts, Time, Top};
use Verb::{Archive, Calls, Compare, Events, Report, Runs, Show, Snapshot, Summarize, Turns};

use crate::query::gate::Gate;
use crate::query::list::RowSelection;
use crate::table::{Format, Key, Table};

/// What a [`Request`](super::Request) asks for. Each is the command of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verb {
    /// Each tool's counts, every failure and the totals.
    Summarize,
    /// What to fix first.
    Report,
    /// Whether a change helped.
    Compare,
    /// A list of calls.
    Calls,
    /// A list of runs.
    Runs,
    /// A list of turns.
    Turns,
    /// One run step by step, or two side by side.
    Show,
    /// The calls as events.
    Events,
    /// Every row, to keep.
    Archive,
    /// All that a report needs, to keep or to merge.
    Snapshot,
}

pub struct Setting {
    /// The flag has hyphens in place of the underscores.
    pub name: &'static str,
    pub kind: Kind,
    verbs: &'static [Verb],
    help: &'static str,
    /// A default that depends on the form of the output, which only the command line can choose.
    pub flag_default: Option<&'static str>,
}

/// What an option takes. A text is what the help calls its value.
#[derive(Clone, Copy)]
pub enum Kind {
    Switch,
    Count,
    /// A count, or `all`.
    Top,
    Text(&'static str),
    /// The option can be repeated.
    Texts(&'static str),
    /// It can be repeated, and commas divide each value.
    Keys,
    Time,
    File,
    Choice(&'static str, fn() -> Vec<&'static str>),
    /// A column or a key of a list.
    Sort,
}

const ALL: &[Verb] =
    &[Summarize, Report, Compare, Calls, Runs, Turns, Show, Events, Archive, Snapshot];
const FILTERED: &[Verb] = &[Report, Compare, Calls, Runs, Turns, Events, Archive];
const ZONED: &[Verb] = &[Report, Compare, Calls, Runs, Turns, Show, Events, Archive, Snapshot];
const PRICED: &[Verb] = &[Report, Compare, Calls, Runs, Turns, Show, Snapshot];
const GATED: &[Verb] = &[Report, Compare];
const LISTS: &[Verb] = &[Calls, Runs, Turns];

/// Each section has its heading in the help. In a help text, a name in braces stands for a list.
pub static SECTIONS: [(&str, &[Setting]); 3] =
    [("Options", OF_ANSWER), ("Reading", OF_READING), ("Filters", FILTERS)];

const OF_ANSWER: &[Setting] = &[
    Count.of("max_errors", &[Summarize, Snapshot], "List only the first N failures; no count changes"),
    Switch.of("arguments", &[Report], "Show the command, path, pattern or URL of the calls that are listed, as text on a terminal always does"),
    Texts("PREFIX").of("run", &[Show], "The run whose id begins with PREFIX; give two to set them side by side from where they part"),
    Count.of("prompt", &[Show], "Show only prompt N, and what followed it"),
    Switch.of("full", &[Show], "Show every step by itself, with whole arguments, results and messages"),
    Count.of("skip", &[Show], "Leave out the first N steps"),
    Count.of("top", &[Show], "Show no more than N steps"),
    Time.of("at", &[Compare], "Compare the runs of one trace that began before TIME with the others"),
    Text("KEY=OLD,NEW").of("split", &[Compare], "Compare what has one value for a key with what has another; each may be a glob"),
    Keys.of("by", &[Report, Compare, Snapshot], "Group by {keys}, a column of calls, turns or runs, or any field or attribute"),
    Keys.of("by", LISTS, "Add a column for each of these keys, which are those of a report"),
    Keys.of("by", &[Archive], "Keep these fields or attributes of your own; the built-in keys are always kept"),
    Text("COLUMN").of("sort", &[Report], "Sort the groups by one of their keys, or by a metric of the gates; numbers sort from the highest"),
    Sort.of("sort", LISTS, "What to sort by, with the latest or the largest first; order is that of the trace")
        .with_flag_default("time, but order for a whole table"),
    Count.of("top", GATED, "Show N rows of each list; JSON always has every tool and cause"),
    Top.of("top", LISTS, "List N rows, or all").with_flag_default("20, but all in csv, jsonl, parquet and records"),
    Texts("GATE").of("fail_if", GATED, "Fail if [TOOL:]METRIC>VALUE, or <VALUE; the TOOL * is each tool; on compare, VALUE may be a change, as in +20%. The metrics are {metrics}"),
    Texts("GATE").of("fail_if_any", GATED, "Likewise for each group, and name those that trip"),
    Switch.of("ignore_noise", &[Compare], "Let no gate trip on a change in a rate, or in a mean for a run, that chance could explain"),
    File.of("prices", PRICED, "Price the models that this table has by it, in the form of LiteLLM's"),
    Switch.of("no_redact", PRICED, "Show tokens, passwords and keys, which are otherwise hidden"),
    Switch.of("no_text", &[Archive], "Keep only figures, the names of tools, models and well-known programs, and hashed ids"),
    Texts("KEY=VALUE").of("label", &[Archive], "Give this key to all that is added, such as person=NAME, to group by later"),
    Text("ZONE").of("timezone", ZONED, "The zone of dates, days and the times shown, such as Europe/Paris or UTC [default: your own, or that of a snapshot]"),
];

const OF_READING: &[Setting] = &[
    Switch.of("last_session", ALL, "Keep only the most recently written session, with its subagents; with no path, it reads the local logs"),
    Switch.of("lenient", ALL, "Repair or skip invalid events and broken lines, and say so"),
    Choice("FORMAT", formats).of("from", ALL, "Read every input as this format, instead of detecting it"),
    Texts("FIELD=PATH").of("map", ALL, "Read FIELD of our events from a dotted PATH of your own records, as in tool=name, duration_ms=latency:s or 'status=!is_error'"),
    Count.of("threads", ALL, "Use N threads [default: the cores available]"),
];

/// A report names the filters that are in force in this order.
pub const FILTERS: &[Setting] = &[
    Texts("ID").of("cause", FILTERED, "Only failures of the cause with this id, from a report"),
    Choice("STATUS", statuses).of("status", FILTERED, "Only calls that ended this way"),
    Texts("GLOB").of("tool", FILTERED, "Only tools whose name matches GLOB, or subtools, as in 'Bash: git *'"),
    Texts("KEY=GLOB").of("where", FILTERED, "Only rows whose KEY matches GLOB, or with != does not, or is <, <=, > or >= a value such as 200k, 30s or $1. KEY is any key or column; run.error and turn.error name those of other tables"),
    Texts("PREFIX").of("run", FILTERED, "Only the runs whose id begins with PREFIX"),
    Texts("REGEX").of("grep", FILTERED, "Only calls whose whole arguments have a match of REGEX"),
    Texts("REGEX").of("grep_result", FILTERED, "Only calls whose result has a match of REGEX"),
    Time.of("since", FILTERED, "Only calls that began at or after TIME: 2026-03-01, 2026-03-01T14:30:00Z, milliseconds, today, yesterday, or 7d back"),
    Time.of("until", FILTERED, "Only calls that began before TIME"),
];

fn formats() -> Vec<&'static str> {
    Format::ALL.iter().map(|format| format.name()).collect()
}

fn statuses() -> Vec<&'static str> {
    vec!["ok", "error"]
}

impl Kind {
    const fn of(self, name: &'static str, verbs: &'static [Verb], help: &'static str) -> Setting {
        Setting { name, kind: self, verbs, help, flag_default: None }
    }

    pub fn value_name(self) -> &'static str {
        match self {
            Switch => "",
            Count | Top => "N",
            Text(name) | Texts(name) | Choice(name, _) => name,
            Keys => "KEY[,KEY]",
            Time => "TIME",
            File => "FILE",
            Sort => "COLUMN",
        }
    }
}

impl Setting {
    const fn with_flag_default(self, default: &'static str) -> Self {
        Self { flag_default: Some(default), ..self }
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        SECTIONS.iter().flat_map(|(_, settings)| *settings)
    }

    pub fn is_of(&self, verb: Verb) -> bool {
        self.verbs.contains(&verb)
    }

    pub fn flag(&self) -> String {
        self.name.replace('_', "-")
    }

    pub fn help(&self) -> String {
        let keys = || Key::built_in().collect::<Vec<_>>().join(", ");
        match self.help {
            help if help.contains("{keys}") => help.replace("{keys}", &keys()),
            help if help.contains("{metrics}") => help.replace("{metrics}", &Gate::metrics()),
            help => help.to_owned(),
        }
    }
}

impl Verb {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Summarize => "summarize",
            Report => "report",
            Compare => "compare",
            Calls | Runs | Turns => self.table().name(),
            Show => "show",
            Events => "events",
            Archive => "archive",
            Snapshot => "snapshot",
        }
    }

    /// The table whose columns a bare name stands for.
    pub(crate) fn table(self) -> Table {
        match self {
            Runs => Table::Runs,
            Turns => Table::Turns,
            _ => Table::Calls,
        }
    }

    pub(crate) fn is_list(self) -> bool {
        LISTS.contains(&self)
    }

    pub(crate) fn settings(self) -> impl Iterator<Item = &'static Setting> {
        Setting::all().filter(move |setting| setting.is_of(self))
    }

    pub(crate) fn sort_names(self) -> Vec<&'static str> {
        RowSelection::sort_names(self.table()).collect()
    }
}
