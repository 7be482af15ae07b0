//! The tools' names, descriptions and schemas. The schemas are written out, because clients refuse or
//! mangle much of what a generator emits: `$ref`, `anyOf`, `format: uint64`, and type arrays in
//! inputs.

use std::sync::Arc;

use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde_json::{Value, json};

use super::sandbox::Sandbox;
use crate::formats::Format;
use crate::report::{Order, Table};

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    SummarizeTrace,
    SummarizeTraceFile,
    ReportTraceFile,
    CompareTraceFiles,
    ListTraceCalls,
    ListRows(Table),
}

impl Tool {
    pub const ALL: [Self; 7] = [
        Self::SummarizeTrace,
        Self::SummarizeTraceFile,
        Self::ReportTraceFile,
        Self::CompareTraceFiles,
        Self::ListTraceCalls,
        Self::ListRows(Table::Runs),
        Self::ListRows(Table::Turns),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::SummarizeTrace => "summarize_trace",
            Self::SummarizeTraceFile => "summarize_trace_file",
            Self::ReportTraceFile => "report_trace_file",
            Self::CompareTraceFiles => "compare_trace_files",
            Self::ListTraceCalls => "list_trace_calls",
            Self::ListRows(Table::Runs) => "list_trace_runs",
            Self::ListRows(_) => "list_trace_turns",
        }
    }

    pub fn reads_files(self) -> bool {
        self != Self::SummarizeTrace
    }
}

pub fn describe(tool: Tool, sandbox: &Sandbox) -> model::Tool {
    let path = |what: &str| {
        string(&format!(
            "{what}: a file or a folder of events, {} or snapshots, of any size, compressed or not. It must be \
             inside: {}",
            Format::describe_logs(),
            sandbox.describe()
        ))
    };
    let max_errors = || count("List only the first this many failures. No count changes.");
    let (title, description, mut input, output) = match tool {
        Tool::SummarizeTrace => (
            "Summarize a trace",
            "Summarizes an AI agent's tool calls: calls, errors, time and tokens for each tool, every failed call, \
             and the totals.",
            object(&["events"], [json!({ "events": events(), "max_errors": max_errors() })]),
            summary(json!({})),
        ),
        Tool::SummarizeTraceFile => (
            "Summarize a trace file",
            "As summarize_trace, for a trace on disk. The totals are exact; long lists and messages are cut, and \
             `omitted` then says by how much.",
            object(
                &["path"],
                [json!({ "path": path("The trace"), "max_errors": max_errors() }), reading()],
            ),
            summary(notices()),
        ),
        Tool::ReportTraceFile => (
            "Report on a trace file",
            "Says what went wrong and what was slow in a trace on disk: up to five findings, then tools by time with percentiles, failures \
             grouped by cause, retry streaks, the slowest calls and a timeline. Tokens from agents' logs are an \
             attribution, and their durations include waits for approval.",
            object(
                &["path"],
                [
                    json!({
                        "path": path("The trace"),
                        "top": count("How many streaks, slowest calls, largest calls and files to list. Default 5."),
                        "by": by(),
                        "sort": string("Sorts the groups by one of their keys or figures, such as errors."),
                        "arguments": { "type": "boolean", "description": "Show the command, path, pattern or URL of the calls that are listed." },
                    }),
                    reading(),
                    filters(),
                    redaction(),
                ],
            ),
            outline(
                &["coverage", "totals", "all_calls"],
                &["tools", "largest", "causes", "streaks", "slowest", "timeline", "sources"],
            ),
        ),
        Tool::CompareTraceFiles => (
            "Compare two trace files",
            "Says what changed between two traces: each tool's calls, error rate, p50, p95 and tokens per call, \
             biggest change first, and the tools and causes that are new or gone.",
            object(
                &[],
                [
                    json!({ "base": path("The earlier trace"), "new": path("The later trace"), "by": by(), "path": string("The one trace that at or split divides."), "at": string("Compare the runs that began before this time with the others."), "split": string("Compare by a key's value: KEY=OLD,NEW.") }),
                    reading(),
                    filters(),
                    redaction(),
                ],
            ),
            outline(
                &["coverage", "all_calls"],
                &["tools", "new_tools", "gone_tools", "new_causes", "gone_causes"],
            ),
        ),
        Tool::ListTraceCalls => (
            "List the calls of a trace file",
            "Lists single tool calls of a trace on disk: when, how long, how large, their carried tokens, session, \
             position, error, and command, path, pattern or URL. `matched` counts all that the filters kept.",
            object(
                &["path"],
                [
                    json!({
                        "path": path("The trace"),
                        "sort": { "type": "string", "enum": Order::NAMES, "description": "The latest or largest come first. Default time." },
                        "top": count("How many calls to list. Default 20."),
                    }),
                    reading(),
                    filters(),
                    redaction(),
                ],
            ),
            outline(&[], &["calls"]),
        ),
        Tool::ListRows(table) => {
            let (title, description) = match table {
                Table::Runs => (
                    "List the runs of a trace file",
                    "Lists sessions, attempts and traces: task, outcome, error, time, calls, turns and tokens. \
                     `where` also tests these columns. A filter on calls lists the runs that have such a call.",
                ),
                _ => (
                    "List the model turns of a trace file",
                    "Lists requests to models, failed ones too: model, time, status, error and tokens. `where` also \
                     tests these columns, and `status` is the turn's own.",
                ),
            };
            let own = json!({
                "path": path("The trace"),
                "sort": { "type": "string", "enum": table.sort_keys(), "description": "The latest or largest come first. Default time." },
                "top": count("How many rows to list. Default 20."),
            });
            (
                title,
                description,
                object(&["path"], [own, reading(), filters(), redaction()]),
                outline(&[], &[table.name()]),
            )
        }
    };
    if sandbox.is_local && tool.reads_files() {
        let key = if tool == Tool::CompareTraceFiles { "new" } else { "path" };
        if let Some(required) = input["required"].as_array_mut() {
            required.retain(|it| it != key);
        }
        input["properties"][key] = path(
            "Leave it out for the logs of every coding agent on this machine, yours included. Otherwise",
        );
        input["properties"]["last_session"] = json!({
            "type": "boolean",
            "description": "Keep only the most recently written session, with its subagents. That is usually your own.",
        });
    }
    model::Tool::new(tool.name(), description, input)
        .with_title(title)
        .with_raw_output_schema(Arc::new(output))
        .with_annotations(ToolAnnotations::new().read_only(true).idempotent(true).open_world(false))
}

fn events() -> Value {
    let properties = json!({
        "tool": { "type": "string", "minLength": 1, "description": "The name of the tool that was called." },
        "started_at_ms": count("When the call began, in milliseconds on any epoch."),
        "duration_ms": count("How long the call took, in milliseconds."),
        "status": status("Whether the call succeeded."),
        "error": string("Why the call failed."),
        "input_tokens": count("Tokens that the model read for this call. Default 0."),
        "output_tokens": count("Tokens that the model wrote for this call. Default 0."),
        "unknown": {
            "type": "array",
            "items": { "type": "string" },
            "description": "Which of started_at_ms and duration_ms were not recorded. Give those as 0.",
        },
    });
    json!({
        "type": "array",
        "minItems": 1,
        "description": "The tool calls, in order. Other fields are ignored.",
        "items": object(&["tool", "started_at_ms", "duration_ms", "status"], [properties]),
    })
}

fn reading() -> Value {
    json!({
        "lenient": { "type": "boolean", "description": "Repair or skip invalid events instead of failing." },
        "map": strings("For records with other field names: each FIELD=PATH, such as tool=name or duration_ms=latency:s."),
        "from": { "type": "string", "enum": Format::ALL, "description": "The format, if it should not be detected." },
    })
}

fn by() -> Value {
    strings(
        "Keys to group by: run, session, project, repo, model, agent, task, outcome, prompt, server, tool, subtool, path, file, day, week, or any \
         field or attribute, such as service.version.",
    )
}

fn redaction() -> Value {
    json!({ "no_redact": { "type": "boolean", "description": "Show the secrets in failures' messages." } })
}

fn filters() -> Value {
    let time = "a date, a timestamp (UTC unless it has an offset), milliseconds, or a span back from now such as 7d";
    json!({
        "tool": string("Only tools whose name matches this glob, such as mcp__*."),
        "where": strings("Only calls that meet these conditions, each KEY=GLOB, KEY!=GLOB or a comparison, such as session=abc* or reward>=1."),
        "run": string("Only the run whose id begins so."),
        "grep": string("Only calls whose arguments match this regular expression."),
        "grep_result": string("Likewise for their results."),
        "timezone": string("The zone of dates and days: a name such as Europe/Paris, or local. Default UTC."),
        "status": status("Only calls that ended this way."),
        "cause": string("Only failures of the cause with this id, from a report."),
        "since": string(&format!("Only calls that began at or after this time: {time}.")),
        "until": string("Only calls that began before this time, given as for since."),
    })
}

fn summary(more: Value) -> JsonObject {
    let rate = |description: &str| json!({ "type": "number", "minimum": 0, "maximum": 1, "description": description });
    let mut tool = all_required(json!({
        "tool": string("The tool's name."),
        "calls": count("How often it was called."),
        "errors": count("How many calls failed."),
        "error_rate": rate("Errors over calls, to four places."),
        "total_duration_ms": count("The sum of the durations."),
        "avg_duration_ms": count("The mean duration, rounded."),
        "max_duration_ms": count("The longest duration."),
        "input_tokens": count("The sum of the input tokens."),
        "output_tokens": count("The sum of the output tokens."),
    }));
    let failure = all_required(json!({
        "index": count("The call's position in the trace, from 0."),
        "tool": string("The tool's name."),
        "error": { "type": ["string", "null"], "description": "The call's message, if it had one." },
    }));
    let mut totals = all_required(json!({
        "total_events": count("How many calls there were."),
        "distinct_tools": count("How many different tools were called."),
        "total_errors": count("How many calls failed."),
        "overall_error_rate": rate("Errors over calls, to four places."),
        "total_duration_ms": count("The sum of all durations."),
        "wall_clock_ms": count("The latest finish minus the earliest start."),
        "total_input_tokens": count("The sum of all input tokens."),
        "total_output_tokens": count("The sum of all output tokens."),
    }));
    for schema in [&mut tool, &mut totals] {
        schema["properties"]["timed_calls"] =
            count("How many calls have a known duration, if some call lacks one.");
    }
    let properties = json!({
        "tools": { "type": "array", "description": "In order of first appearance.", "items": tool },
        "errors": { "type": "array", "description": "The failed calls, in trace order.", "items": failure },
        "totals": totals,
    });
    object(&["tools", "errors", "totals"], [properties, more])
}

/// Describes only the top level of a result, so that its rows may gain keys.
fn outline(objects: &[&str], lists: &[&str]) -> JsonObject {
    let objects_schemas = objects.iter().map(|key| (*key, json!({ "type": "object" })));
    let lists_schemas =
        lists.iter().map(|key| (*key, json!({ "type": "array", "items": { "type": "object" } })));
    object(&[objects, lists].concat(), [objects_schemas.chain(lists_schemas).collect(), notices()])
}

fn notices() -> Value {
    json!({
        "caveats": { "type": "array", "items": { "type": "string" }, "description": "What snapshots cannot answer, and files that were skipped." },
        "omitted": {
            "type": "object",
            "additionalProperties": { "type": "integer" },
            "description": "Present if anything was left out: how many items of each list, how many texts were \
                            shortened, and how many damaged records and other files were skipped.",
        },
    })
}

fn object<const N: usize>(required: &[&str], groups: [Value; N]) -> JsonObject {
    let properties: JsonObject = groups.into_iter().flat_map(model::object).collect();
    model::object(json!({ "type": "object", "properties": properties, "required": required }))
}

fn all_required(properties: Value) -> JsonObject {
    let keys = model::object(properties.clone());
    object(&keys.keys().map(String::as_str).collect::<Vec<_>>(), [properties])
}

fn string(description: &str) -> Value {
    json!({ "type": "string", "description": description })
}

fn strings(description: &str) -> Value {
    json!({ "type": "array", "items": { "type": "string" }, "description": description })
}

fn count(description: &str) -> Value {
    json!({ "type": "integer", "minimum": 0, "description": description })
}

fn status(description: &str) -> Value {
    json!({ "type": "string", "enum": ["ok", "error"], "description": description })
}
