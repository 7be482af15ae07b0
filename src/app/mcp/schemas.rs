//! The tools' names, descriptions and schemas. The schemas are written out, because clients refuse or
//! mangle much of what a generator emits: `$ref`, `anyOf`, `format: uint64`, and type arrays in
//! inputs.

use std::sync::Arc;

use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde_json::{Value, json};

use super::sandbox::Sandbox;
use crate::app::request::Verb;
use crate::app::request::options::{Kind, Setting};
use crate::table::Key;

#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    /// The tool that takes its events inline has none.
    pub verb: Option<Verb>,
    description: &'static str,
}

impl Tool {
    pub const ALL: [Self; 8] = [
        Self::new(
            "summarize_trace",
            None,
            "Sums up an agent's tool calls: each tool's counts, time and tokens, and every failure.",
        ),
        Self::new("summarize_trace_file", Some(Verb::Summarize), "As summarize_trace, for a file."),
        Self::new(
            "report_trace_file",
            Some(Verb::Report),
            "Start here. What went wrong in agents' logs, OpenTelemetry or evaluations, and what it cost.",
        ),
        Self::new(
            "compare_trace_files",
            Some(Verb::Compare),
            "Whether a change helped. Give base and new, or path with at or split (KEY=OLD,NEW).",
        ),
        Self::new("list_trace_calls", Some(Verb::Calls), "Lists tool calls."),
        Self::new("list_trace_runs", Some(Verb::Runs), "Lists sessions, attempts and traces."),
        Self::new("list_trace_turns", Some(Verb::Turns), "Lists requests to models."),
        Self::new(
            "show_trace_run",
            Some(Verb::Show),
            "One run step by step, or two from where they part.",
        ),
    ];

    const fn new(name: &'static str, verb: Option<Verb>, description: &'static str) -> Self {
        Self { name, verb, description }
    }

    /// Returns the tool that answers as this command does.
    pub fn of_command(command: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.verb.is_some_and(|verb| verb.name() == command))
    }

    pub fn takes(self, argument: &str) -> bool {
        let is_of = |verb: Verb| verb.settings().any(|setting| setting.name == argument);
        self.verb.is_some_and(|verb| is_of(verb) || own_arguments(verb).get(argument).is_some())
    }

    /// Returns the type that its schema gives an option.
    pub fn type_of(self, option: &str) -> Value {
        let of_verb = |verb: Verb| {
            Some(argument(verb.settings().find(|it| it.name == option)?, verb)["type"].take())
        };
        self.verb.and_then(of_verb).unwrap_or_default()
    }

    pub fn reads_files(self) -> bool {
        self.verb.is_some()
    }
}

/// A client's model reads the list of tools in every conversation, so what the file tools share is said once, here.
pub fn instructions(sandbox: &Sandbox) -> String {
    let local = if sandbox.is_local {
        " Without a path, a tool reads all local agents' logs; last_session keeps the latest, which may be yours."
    } else {
        ""
    };
    format!(
        "A path is a file or a folder inside: {}.{local} Begin with report_trace_file; a finding's `next` is the call that gives its rows. \
         by groups by keys such as {}, or any field. where takes KEY=GLOB, KEY!=GLOB or KEY>N. tool is a glob, run the start of an id, \
         grep a regex of arguments, and since a date or 7d. A gate of fail_if reads like error_rate>0.1. top bounds every list.",
        sandbox.describe(),
        Key::built_in().collect::<Vec<_>>().join(", "),
    )
}

pub fn describe(tool: Tool, sandbox: &Sandbox) -> model::Tool {
    let described = |input| {
        model::Tool::new(tool.name, tool.description, input)
            .with_annotations(ToolAnnotations::new().read_only(true).open_world(false))
    };
    let Some(verb) = tool.verb else {
        let input =
            object(&["events"], [json!({ "events": events(), "max_errors": of_type("integer") })]);
        return described(input).with_raw_output_schema(Arc::new(summary()));
    };
    let required: &[_] = if sandbox.is_local || verb == Verb::Compare { &[] } else { &["path"] };
    // No answer depends on the number of threads, so a model need not hear of it.
    let settings = verb.settings().filter(|setting| setting.name != "threads");
    described(object(
        required,
        [
            own_arguments(verb),
            settings.map(|setting| (setting.name, argument(setting, verb))).collect(),
        ],
    ))
}

/// These arguments are no options of the request.
fn own_arguments(verb: Verb) -> Value {
    match verb {
        Verb::Compare => {
            json!({ "base": of_type("string"), "new": of_type("string"), "path": of_type("string") })
        }
        // The command line's summary is always verbatim and whole.
        Verb::Summarize => {
            json!({ "path": of_type("string"), "no_redact": of_type("boolean"), "top": of_type("integer") })
        }
        _ => json!({ "path": of_type("string") }),
    }
}

fn argument(setting: &Setting, verb: Verb) -> Value {
    match setting.kind {
        Kind::Switch => of_type("boolean"),
        Kind::Count | Kind::Top => of_type("integer"),
        Kind::Choice("STATUS", choices) => json!({ "type": "string", "enum": choices() }),
        // One value is the rule for these filters, though a list is taken too.
        Kind::Texts("ID" | "GLOB" | "PREFIX" | "REGEX") if verb != Verb::Show => of_type("string"),
        Kind::Texts(_) | Kind::Keys => list_of(of_type("string")),
        Kind::Text(_) | Kind::Choice(..) | Kind::Sort | Kind::Time | Kind::File => {
            of_type("string")
        }
    }
}

fn events() -> Value {
    let count =
        |description: &str| json!({ "type": "integer", "minimum": 0, "description": description });
    let properties = json!({
        "tool": { "type": "string", "minLength": 1, "description": "Its name" },
        "started_at_ms": count("On any epoch"),
        "duration_ms": count("How long it took"),
        "status": { "type": "string", "enum": ["ok", "error"], "description": "How it ended" },
        "error": { "type": "string", "description": "Why it failed" },
        "input_tokens": count("Read by the model"),
        "output_tokens": count("Written by the model"),
        "unknown": { "type": "array", "items": of_type("string"), "description": "The times that were not recorded; give those as 0" },
    });
    json!({ "type": "array", "minItems": 1, "items": object(&["tool", "started_at_ms", "duration_ms", "status"], [properties]) })
}

/// The keys of a summary say what they are.
fn summary() -> JsonObject {
    let figures = |names: &str| -> Value {
        names
            .split(' ')
            .map(|name| (name, of_type(if name.ends_with("_rate") { "number" } else { "integer" })))
            .collect()
    };
    let named = || json!({ "tool": of_type("string") });
    let of_tool = "calls errors error_rate total_duration_ms avg_duration_ms max_duration_ms input_tokens output_tokens";
    let of_all = "total_events distinct_tools total_errors overall_error_rate total_duration_ms wall_clock_ms total_input_tokens total_output_tokens";
    let failure = object(
        &[],
        [figures("index"), named(), json!({ "error": { "type": ["string", "null"] } })],
    );
    let properties = json!({
        "tools": list_of(object(&[], [named(), figures(of_tool)]).into()),
        "errors": list_of(failure.into()),
        "totals": object(&[], [figures(of_all)]),
    });
    object(&["tools", "errors", "totals"], [properties])
}

fn object<const N: usize>(required: &[&str], groups: [Value; N]) -> JsonObject {
    let properties: JsonObject = groups.into_iter().flat_map(model::object).collect();
    let mut schema = model::object(json!({ "type": "object", "properties": properties }));
    schema.extend((!required.is_empty()).then(|| ("required".to_owned(), required.into())));
    schema
}

fn of_type(name: &str) -> Value {
    json!({ "type": name })
}

fn list_of(item: Value) -> Value {
    json!({ "type": "array", "items": item })
}
