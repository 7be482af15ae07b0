//! The tools' names, descriptions and schemas. The schemas are written out, because clients refuse or
//! mangle much of what a generator emits: `$ref`, `anyOf`, `format: uint64`, and type arrays in
//! inputs.

use std::sync::Arc;

use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde_json::{Value, json};

use super::sandbox::Sandbox;
use crate::app::request::Verb;
use crate::app::request::options::{Kind, Setting};

#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    /// The tool that takes its events inline has none.
    pub verb: Option<Verb>,
    title: &'static str,
    description: &'static str,
}

impl Tool {
    pub const ALL: [Self; 7] = [
        Self {
            name: "summarize_trace",
            verb: None,
            title: "Summarize a trace",
            description: "Summarizes an AI agent's tool calls: calls, errors, time and tokens for each tool, every failed call, and the totals.",
        },
        Self {
            name: "summarize_trace_file",
            verb: Some(Verb::Summarize),
            title: "Summarize a trace file",
            description: "As summarize_trace, for a trace on disk.",
        },
        Self {
            name: "report_trace_file",
            verb: Some(Verb::Report),
            title: "Report on a trace file",
            description: "Start here. Reads agents' logs, OpenTelemetry and evaluation runs, and says what went wrong, what it cost and where the time went: findings first, then tools, causes of failures, models and, with `by`, groups.",
        },
        Self {
            name: "compare_trace_files",
            verb: Some(Verb::Compare),
            title: "Compare two trace files",
            description: "Says whether a change helped; read `summary` first. Give base and new, or path with at or split. Options are as in report_trace_file.",
        },
        Self {
            name: "list_trace_calls",
            verb: Some(Verb::Calls),
            title: "List the calls of a trace file",
            description: "Lists single tool calls, with their commands and errors. Filters are as in report_trace_file.",
        },
        Self {
            name: "list_trace_runs",
            verb: Some(Verb::Runs),
            title: "List the runs of a trace file",
            description: "Lists sessions, attempts and traces, with outcome, time, tokens and cost. Filters are as in report_trace_file.",
        },
        Self {
            name: "list_trace_turns",
            verb: Some(Verb::Turns),
            title: "List the model turns of a trace file",
            description: "Lists requests to models, with status, tokens and cost. Filters are as in report_trace_file.",
        },
    ];

    pub fn reads_files(self) -> bool {
        self.verb.is_some()
    }
}

pub fn describe(tool: Tool, sandbox: &Sandbox) -> model::Tool {
    let (input, output) = match tool.verb {
        None => {
            let max_errors = count("List only the first this many failures. No count changes.");
            (
                object(&["events"], [json!({ "events": events(), "max_errors": max_errors })]),
                summary(json!({})),
            )
        }
        Some(verb) => (input(verb, sandbox), output(verb)),
    };
    model::Tool::new(tool.name, tool.description, input)
        .with_title(tool.title)
        .with_raw_output_schema(Arc::new(output))
        .with_annotations(ToolAnnotations::new().read_only(true).idempotent(true).open_world(false))
}

fn input(verb: Verb, sandbox: &Sandbox) -> JsonObject {
    // Every tool has the same paths, and a refusal names the folders too.
    let path =
        |what: &str| string(&format!("{what}: a file or a folder inside: {}", sandbox.describe()));
    let trace = |what| {
        path(if sandbox.is_local {
            "Leave it out for all local agents' logs, yours included. Otherwise"
        } else {
            what
        })
    };
    let own = match verb {
        Verb::Compare => json!({
            "base": path("The earlier trace"),
            "new": trace("The later trace"),
            "path": string("The one trace that at or split divides."),
        }),
        // The command line's summary is always verbatim.
        Verb::Summarize => {
            json!({ "path": trace("The trace"), "no_redact": { "type": "boolean" } })
        }
        _ => json!({ "path": trace("The trace") }),
    };
    let required: &[_] = if sandbox.is_local || verb == Verb::Compare { &[] } else { &["path"] };
    object(
        required,
        [own, verb.settings().map(|setting| (setting.name, argument(setting, verb))).collect()],
    )
}

/// A client's model reads all the schemas, so an option is described only at the report or, if that lacks
/// it, at the first tool that has it.
fn argument(setting: &Setting, verb: Verb) -> Value {
    let mut verbs =
        [Verb::Report].into_iter().chain(Tool::ALL.into_iter().filter_map(|tool| tool.verb));
    let is_described = verbs.find(|&verb| setting.is_of(verb)) == Some(verb);
    let mut schema = match setting.kind {
        Kind::Switch => json!({ "type": "boolean" }),
        Kind::Count | Kind::Top => json!({ "type": "integer", "minimum": 0 }),
        Kind::Choice(_, choices) if is_described => json!({ "type": "string", "enum": choices() }),
        Kind::Sort => json!({ "type": "string", "enum": verb.sort_names() }),
        // One value is the rule for these filters, though a list is taken too.
        Kind::Texts("ID" | "GLOB" | "PREFIX" | "REGEX") => json!({ "type": "string" }),
        Kind::Texts(_) | Kind::Keys => json!({ "type": "array", "items": { "type": "string" } }),
        Kind::Text(_) | Kind::Choice(..) | Kind::Time | Kind::File => json!({ "type": "string" }),
    };
    if is_described {
        let help = setting.help();
        schema["description"] = match setting.kind.value_name() {
            name if name.contains('=') => format!("{name}. {help}").into(),
            _ => help.into(),
        };
    }
    schema
}

fn output(verb: Verb) -> JsonObject {
    match verb {
        Verb::Summarize => summary(notices()),
        Verb::Report => outline(
            &["coverage", "totals", "all_calls"],
            &["tools", "largest", "causes", "streaks", "slowest", "timeline", "sources"],
        ),
        Verb::Compare => outline(
            &["coverage", "all_calls"],
            &["tools", "new_tools", "gone_tools", "new_causes", "gone_causes"],
        ),
        _ => outline(&[], &[verb.name()]),
    }
}

fn events() -> Value {
    let properties = json!({
        "tool": { "type": "string", "minLength": 1, "description": "The name of the tool that was called." },
        "started_at_ms": count("When the call began, in milliseconds on any epoch."),
        "duration_ms": count("How long the call took, in milliseconds."),
        "status": { "type": "string", "enum": ["ok", "error"], "description": "Whether the call succeeded." },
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
        "omitted": { "type": "object", "additionalProperties": { "type": "integer" } },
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

fn count(description: &str) -> Value {
    json!({ "type": "integer", "minimum": 0, "description": description })
}
