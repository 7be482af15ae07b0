//! A gate passes only on figures that the input has, and says what it did not see.

use serde_json::json;

use crate::support::{Folder, event, lines};

fn span(attributes: &[(&str, serde_json::Value)]) -> String {
    let named = [("gen_ai.operation.name", "execute_tool"), ("gen_ai.tool.name", "get")]
        .map(|(key, value)| (key, json!({ "stringValue": value })));
    let attributes: Vec<_> = named
        .iter()
        .chain(attributes)
        .map(|(key, value)| json!({ "key": key, "value": value }))
        .collect();
    let span = json!({
        "traceId": "01", "spanId": "02", "name": "execute_tool get", "attributes": attributes,
        "startTimeUnixNano": "1000000", "endTimeUnixNano": "9000000",
    });
    json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": [span] }] }] }).to_string()
}

#[test]
fn a_gate_on_an_unrecorded_figure_fails() {
    let folder = Folder::with(&[
        ("bare", &span(&[])),
        ("counted", &span(&[("gen_ai.usage.input_tokens", json!({ "intValue": "7" }))])),
        ("own", &event(r#""input_tokens":3"#)),
        ("untimed", &event(r#""duration_ms":0,"unknown":["duration_ms"]"#)),
    ]);
    for (command, lacking) in [
        ("compare bare bare --fail-if input_tokens>+20%", "tokens"),
        ("compare bare counted --fail-if input_tokens>+20%", "tokens"),
        ("report bare --fail-if get:output_tokens>5", "tokens"),
        ("report bare own --fail-if input_tokens>5", "tokens"),
        ("report bare --fail-if context_bytes>5", "sizes"),
        ("report untimed --fail-if p95_duration_ms>5", "durations"),
    ] {
        folder.run(command).fails(1, &format!("does not record {lacking}"));
    }
    for (command, status) in [
        ("report counted --fail-if input_tokens>6", 3),
        ("report bare own --fail-if a:input_tokens>5", 0),
        ("report bare --fail-if errors>0", 0),
        ("report own --fail-if output_tokens>0", 0),
    ] {
        assert_eq!(folder.run(command).status, status, "{command}");
    }
}

#[test]
fn what_a_gate_did_not_see_is_said_even_when_quiet() {
    let folder = Folder::with(&[
        ("in/a.jsonl", &lines([event(""), "{broken".into(), event("")])),
        ("in/b.json", "{}"),
        ("clean", &event("")),
    ]);
    for (arguments, status, said) in [
        ("in --lenient --fail-if errors>0", 0, "b.json"),
        ("in/a.jsonl --lenient --fail-if errors>0", 0, "1 skipped"),
        ("in --lenient --fail-if skipped_records>0", 3, "skipped_records is 1"),
        ("in --lenient --fail-if skipped_files>0", 3, "skipped_files is 1"),
        ("clean --tool other --fail-if errors>0", 0, "the filter kept no call"),
        ("clean --tool other --fail-if p95_duration_ms>0", 1, "has no such calls"),
        ("clean --fail-if a:skipped_files>0", 2, "belongs to no tool"),
    ] {
        let ran = folder.run(&format!("report -q {arguments}"));
        assert!(ran.status == status && ran.stderr.contains(said), "{arguments}: {}", ran.stderr);
    }
    for arguments in ["in --lenient", "clean --fail-if skipped_files>0"] {
        assert_eq!(folder.run(&format!("report -q {arguments}")).stderr, "");
    }
}

#[test]
fn runs_and_turns_have_gates_where_the_input_records_them() {
    use crate::logs::whole_runs::fault;
    let penalized = crate::support::with(crate::logs::runs::chat(), "reward", -0.5);
    let session = crate::support::lines(crate::logs::claude_code::sample());
    let folder = Folder::with(&[("penalized", &penalized.to_string()), ("session", &session)]);
    let (outage, job) = (fault("otlp-outage.jsonl"), fault("harbor-job"));
    for (input, gate, status) in [
        (&*outage, "run_error_rate>0.95", 3),
        (&outage, "run_error_rate>0.9524", 0),
        (&outage, "failed_runs>19", 3),
        (&outage, "turn_error_rate>0.5", 3),
        (&outage, "solve_rate<0.5", 1),
        (&job, "solve_rate<0.7", 3),
        (&job, "mean_reward<0.6", 0),
        (&job, "failed_turns>0", 0),
        ("penalized", "mean_reward<0", 3),
        ("penalized", "mean_reward<-0.5", 0),
        ("penalized", "failed_turns>0", 1),
        ("session", "failed_runs>0", 1),
    ] {
        assert_eq!(
            folder.run(&format!("report {input} --fail-if {gate}")).status,
            status,
            "{input}: {gate}"
        );
    }
}
