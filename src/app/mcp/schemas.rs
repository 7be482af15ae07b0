//! The tools' names, descriptions and schemas. The schemas are written out, because clients refuse or
//! mangle much of what a generator emits: `$ref`, `anyOf`, `format: uint64`, and type arrays in
//! inputs.

use std::sync::Arc;

use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde_json::{Value, json};

use super::sandbox::Sandbox;
use crate::query::report::{Order, Table};
use crate::table::Format;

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
    // Every tool has the same paths, and a refusal names the folders too.
    let path = |what: &str| match tool {
        Tool::ReportTraceFile => string(&format!(
            "{what}: a file or a folder of {}, events or archives, inside: {}",
            Format::describe_logs(),
            sandbox.describe()
        )),
        _ => string(&format!("{what}: a file or a folder inside: {}", sandbox.describe())),
    };
    let shared = || {
        let mut shared = model::object(reading())
            .into_iter()
            .chain(model::object(filters()))
            .chain(model::object(redaction()))
            .collect::<JsonObject>();
        if tool != Tool::ReportTraceFile {
            shared
                .values_mut()
                .filter_map(Value::as_object_mut)
                .for_each(|schema| drop(schema.remove("description")));
        }
        Value::from(shared)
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
            "As summarize_trace, for a trace on disk.",
            object(
                &["path"],
                [
                    json!({ "path": path("The trace"), "max_errors": max_errors() }),
                    reading(),
                    redaction(),
                ],
            ),
            summary(notices()),
        ),
        Tool::ReportTraceFile => (
            "Report on a trace file",
            "Start here. Says what went wrong, what it cost and where the time went: findings first, then tools, causes of failures, models and, with `by`, groups.",
            object(
                &["path"],
                [
                    json!({
                        "path": path("The trace"),
                        "top": count("How many streaks, slowest calls and the like. Default 3."),
                        "by": by(),
                        "sort": string("Sorts the groups by one of their keys or figures, such as errors."),
                        "arguments": { "type": "boolean", "description": "Show the command, path, pattern or URL of the calls that are listed." },
                    }),
                    shared(),
                ],
            ),
            outline(
                &["coverage", "totals", "all_calls"],
                &["tools", "largest", "causes", "streaks", "slowest", "timeline", "sources"],
            ),
        ),
        Tool::CompareTraceFiles => (
            "Compare two trace files",
            "Says whether a change helped; read `summary` first. Give base and new, or path with at or split. Filters are as in report_trace_file.",
            object(
                &[],
                [
                    json!({ "base": path("The earlier trace"), "new": path("The later trace"), "by": by(), "path": string("The one trace that at or split divides."), "at": string("Compare the runs that began before this time with the others."), "split": string("Compare by a key's value: KEY=OLD,NEW.") }),
                    shared(),
                ],
            ),
            outline(
                &["coverage", "all_calls"],
                &["tools", "new_tools", "gone_tools", "new_causes", "gone_causes"],
            ),
        ),
        Tool::ListTraceCalls => (
            "List the calls of a trace file",
            "Lists single tool calls, with their commands and errors. Filters are as in report_trace_file.",
            object(
                &["path"],
                [
                    json!({
                        "path": path("The trace"),
                        "sort": { "type": "string", "enum": Order::NAMES, "description": "The latest or largest come first. Default time." },
                        "top": count("How many calls to list. Default 20."),
                    }),
                    shared(),
                ],
            ),
            outline(&[], &["calls"]),
        ),
        Tool::ListRows(table) => {
            let (title, description) = match table {
                Table::Runs => (
                    "List the runs of a trace file",
                    "Lists sessions, attempts and traces, with outcome, time, tokens and cost. Filters are as in report_trace_file; `where` also tests these columns.",
                ),
                _ => (
                    "List the model turns of a trace file",
                    "Lists requests to models, with status, tokens and cost. Filters are as in report_trace_file; `where` also tests these columns.",
                ),
            };
            let own = json!({
                "path": path("The trace"),
                "sort": { "type": "string", "enum": table.sort_keys(), "description": "The latest or largest come first. Default time." },
                "top": count("How many rows to list. Default 20."),
            });
            (title, description, object(&["path"], [own, shared()]), outline(&[], &[table.name()]))
        }
    };
    if sandbox.is_local && tool.reads_files() {
        let key = if tool == Tool::CompareTraceFiles { "new" } else { "path" };
        if let Some(required) = input["required"].as_array_mut() {
            required.retain(|it| it != key);
        }
        input["properties"][key] =
            path("Leave it out for all local agents' logs, yours included. Otherwise");
        input["properties"]["last_session"] = json!({
            "type": "boolean",
            "description": "Only the latest session, which is usually your own.",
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

/// The keys of a summary say what they are.
fn summary(more: Value) -> JsonObject {
    let count = || json!({ "type": "integer", "minimum": 0 });
    let rate = || json!({ "type": "number", "minimum": 0, "maximum": 1 });
    let mut tool = all_required(json!({
        "tool": { "type": "string" },
        "calls": count(),
        "errors": count(),
        "error_rate": rate(),
        "total_duration_ms": count(),
        "avg_duration_ms": count(),
        "max_duration_ms": count(),
        "input_tokens": count(),
        "output_tokens": count(),
    }));
    let failure = all_required(json!({
        "index": count(),
        "tool": { "type": "string" },
        "error": { "type": ["string", "null"] },
    }));
    let mut totals = all_required(json!({
        "total_events": count(),
        "distinct_tools": count(),
        "total_errors": count(),
        "overall_error_rate": rate(),
        "total_duration_ms": count(),
        "wall_clock_ms": count(),
        "total_input_tokens": count(),
        "total_output_tokens": count(),
    }));
    for schema in [&mut tool, &mut totals] {
        schema["properties"]["timed_calls"] = count();
    }
    let properties = json!({
        "tools": { "type": "array", "items": tool },
        "errors": { "type": "array", "items": failure },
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
        "caveats": { "type": "array", "items": { "type": "string" } },
        "omitted": { "type": "object", "additionalProperties": { "type": "integer" }, "description": "How much was left out." },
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
