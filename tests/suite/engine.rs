//! One engine: every column and every measure works with every verb, and the verbs agree.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::{Folder, call, column, in_project, lines, run, with};

const INPUTS: [&str; 7] = [
    "tests/fixtures/placeholders.jsonl",
    "examples/claude-code.jsonl",
    "tests/fixtures/claude-code.jsonl",
    "examples/spans.jsonl",
    "examples/runs.jsonl",
    "examples/session.jsonl",
    "tests/fixtures/faults/otlp-outage.jsonl",
];

struct Trace(Folder);

impl Trace {
    fn of(path: &str) -> Self {
        let folder = Folder::new();
        folder.write("t", std::fs::read(in_project(path)).unwrap());
        Self(folder)
    }

    /// Between them, these have a value for every column.
    fn all() -> impl Iterator<Item = Self> {
        let with_subagent = crate::logs::story::session();
        std::fs::rename(with_subagent.path("d"), with_subagent.path("t")).unwrap();
        INPUTS.map(Self::of).into_iter().chain([Self(with_subagent)])
    }

    /// `words` are split at spaces, and each of `more` is one argument.
    #[track_caller]
    fn text(&self, words: &str, more: &[&str]) -> String {
        run(self.0.command(words).args(more), b"").ok()
    }

    #[track_caller]
    fn json(&self, words: &str, more: &[&str]) -> Value {
        self.text(&format!("{words} --format json"), more).parse().unwrap()
    }

    #[track_caller]
    fn rows(&self, words: &str, more: &[&str]) -> Vec<Value> {
        let rows = self.text(&format!("{words} --format jsonl"), more);
        rows.lines().map(|row| row.parse().unwrap()).collect()
    }
}

/// Spells a value as a group's key does.
fn spelled(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Object(at) => Some(format!("{}:{}", at["file"].as_str()?, at["line"])),
        number => Some(number.as_u64().map_or(number.as_f64()?.to_string(), |it| it.to_string())),
    }
}

fn literal(text: &str) -> String {
    text.chars().map(|c| if "*?[{}\\".contains(c) { format!("[{c}]") } else { c.into() }).collect()
}

/// How many rows of a table some group of a report stands for.
fn size(table: &str, group: &Value) -> u64 {
    let count = |key: &str| group[key].as_u64().unwrap_or(0);
    if table == "turns" { count("turns") + count("failed_turns") } else { count(table) }
}

fn check_column(trace: &Trace, table: &str, name: &str, rows: &[Value]) {
    let (key, what) =
        (format!("{}.{name}", table.trim_end_matches('s')), format!("{table} {name}"));
    let mut counts = BTreeMap::<String, u64>::new();
    rows.iter()
        .filter_map(|row| spelled(&row[name]))
        .for_each(|it| *counts.entry(it).or_default() += 1);

    let sorted = trace.rows(&format!("{table} t --top all --sort {name}"), &[]);
    assert_eq!(sorted.len(), rows.len(), "{what}");
    assert!(sorted.iter().map(|row| row[name].is_null()).is_sorted(), "{what}");
    assert!(sorted.iter().rev().filter_map(|row| row[name].as_f64()).is_sorted(), "{what}");
    assert_eq!(
        trace.rows(&format!("{table} t --top 2 --sort {name}"), &[]),
        sorted[..rows.len().min(2)],
        "{what}"
    );

    let report = trace.json(&format!("report t --by {key}"), &[]);
    let of_group =
        |group: &Value| Some((group["key"][&key].as_str()?.to_owned(), size(table, group)));
    let groups: BTreeMap<_, _> =
        report["groups"].as_array().unwrap().iter().filter_map(of_group).collect();
    // Our own events have neither turns nor runs in a report.
    if report["coverage"]["formats"] != json!(["events"]) || table == "calls" {
        assert_eq!(groups, counts, "{what}");
    }
    trace.text(&format!("snapshot t --by {key} -o s"), &[]);
    assert_eq!(
        trace.json(&format!("report s --by {key}"), &[])["groups"],
        report["groups"],
        "{what}"
    );
    let compared = trace.json(&format!("compare s t --by {key} --fail-if-any calls>+0%"), &[]);
    assert_eq!(
        compared["groups"].as_array().unwrap().len(),
        report["groups"].as_array().unwrap().len(),
        "{what}"
    );

    let (value, &count) = counts.iter().max_by_key(|&(_, count)| count).unwrap();
    let [bare, test] = [name, &key].map(|key| format!("--where={key}={}", literal(value)));
    let chosen = trace.rows(&format!("{table} t"), &[&test]);
    assert_eq!(chosen.len() as u64, count, "{what}");
    assert_eq!(trace.rows(&format!("{table} t"), &[&bare]), chosen, "{what}");

    let in_group =
        report["groups"].as_array().unwrap().iter().find(|group| group["key"][&key] == **value);
    let calls = in_group.map_or(0, |group| size("calls", group));
    let by_verb = [
        trace.json("report t", &[&test])["totals"]["total_events"].as_u64().unwrap(),
        trace.json("compare t t", &[&test])["all_calls"]["calls"]["new"].as_u64().unwrap(),
        trace.text("events t", &[&test]).lines().count() as u64,
        trace
            .rows(&format!("calls t --by {key}"), &[&test])
            .iter()
            .filter(|it| it[&key] == **value)
            .count() as u64,
    ];
    assert_eq!(by_verb, [calls; 4], "{what}");
    trace.text(&format!("archive t -o {key}.archive"), &[&test]);
    if calls > 0 {
        assert_eq!(trace.rows(&format!("calls {key}.archive"), &[]).len() as u64, calls, "{what}");
    }
}

fn check_table(table: &str) {
    let mut unseen: Option<Vec<String>> = None;
    for trace in Trace::all() {
        let header = trace.text(&format!("{table} t --format csv"), &[]);
        let names = unseen.get_or_insert_with(|| {
            header.lines().next().unwrap().split(',').map(String::from).collect()
        });
        let rows = trace.rows(&format!("{table} t"), &[]);
        let seen = names.extract_if(.., |name| rows.iter().any(|row| !row[&*name].is_null()));
        seen.for_each(|name| check_column(&trace, table, &name, &rows));
    }
    assert_eq!(unseen.unwrap(), [] as [&str; 0], "no input has these columns of {table}");
}

#[test]
fn every_column_of_calls_works_with_every_verb() {
    check_table("calls");
}

#[test]
fn every_column_of_turns_works_with_every_verb() {
    check_table("turns");
}

#[test]
fn every_column_of_runs_works_with_every_verb() {
    check_table("runs");
}

#[test]
fn every_measure_sorts_groups_and_gates_them() {
    let trace = Trace::of("examples/spans.jsonl");
    let refusal = trace.0.run("report t --by day --sort ?").stderr;
    let measures = refusal.lines().next().unwrap().rsplit_once(": ").unwrap().1;
    let help = trace.text("report --help", &[]).replace(['\n', ' '], "");
    assert!(help.contains(&measures.replace(' ', "")) && measures.len() > 500, "{measures}");
    for measure in measures.split(", ") {
        let groups =
            trace.json(&format!("report t --by service.version --sort {measure}"), &[])["groups"]
                .take();
        let values: Vec<_> =
            groups.as_array().unwrap().iter().filter_map(|it| it[measure].as_f64()).collect();
        assert!(values.iter().rev().is_sorted(), "{measure}");
        let gated = |limit: f64| {
            trace.0.run(&format!("report t --by service.version --fail-if-any {measure}>{limit}"))
        };
        let is_exact = |group: &Value| {
            !group.to_string().contains(&format!("\"{measure}_a"))
                && !group["unknown"].to_string().contains(&format!("\"{measure}\""))
        };
        match values[..] {
            [highest, _] if groups.as_array().unwrap().iter().all(is_exact) => {
                assert_eq!(gated(highest).status, 0, "{measure}");
                assert!(highest == 0.0 || gated(highest * 0.99).status == 3, "{measure}");
            }
            _ => assert_ne!(gated(1e12).status, 2, "{measure}"),
        }
    }
}

#[test]
fn the_summary_is_the_twin_of_the_engine() {
    for trace in INPUTS.map(Trace::of) {
        let summary: Value = trace.text("summarize t", &[]).parse().unwrap();
        let (report, calls) =
            (trace.json("report t --by tool", &[]), trace.rows("calls t --no-redact", &[]));
        assert_eq!(summary["totals"], report["totals"]);
        for tool in summary["tools"].as_array().unwrap() {
            let group = report["groups"]
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["key"]["tool"] == tool["tool"]);
            for (key, value) in tool.as_object().unwrap().iter().filter(|(key, _)| *key != "tool") {
                assert_eq!(&group.unwrap()[key], value, "{}: {key}", tool["tool"]);
            }
        }
        let failed = (0..).zip(&calls).filter(|(_, call)| call["status"] == "error");
        let failed = failed.map(
            |(index, call)| json!({ "index": index, "tool": call["tool"], "error": call["error"] }),
        );
        assert_eq!(summary["errors"], Value::from_iter(failed));
    }
}

/// This is the test of the measure that `docs/architecture.md` shows.
#[test]
fn the_largest_result_is_a_measure() {
    let sized = |tool, bytes: u64| with(call(tool, 0, 1, None), "context_bytes", bytes);
    let folder =
        Folder::with(&[("t", &lines([sized("a", 70), sized("a", 900), sized("b", 5000)]))]);
    folder.run("snapshot t --by tool -o s").ok();
    let groups =
        &folder.run("report s t --by tool --sort max_context_bytes --format json").json()["groups"];
    assert_eq!(column(groups, "max_context_bytes"), json!([5000, 900]));
    assert!(folder.run("report t --format csv").ok().contains(",max_context_bytes"));
    assert_eq!(folder.run("report t --fail-if a:max_context_bytes>1kB").status, 0);
    assert_eq!(folder.run("report t --fail-if max_context_bytes>1kB").status, 3);
}

#[test]
fn a_run_has_one_id_in_all_three_tables() {
    for trace in Trace::all() {
        let runs = trace.rows("runs t", &[]);
        for table in ["calls", "turns"] {
            let rows = trace.rows(&format!("{table} t"), &[]);
            let of_runs = runs.iter().map(|run| {
                (
                    rows.iter().filter(|row| row["run"] == run["run"]).count() as u64,
                    size(table, run),
                )
            });
            assert!(of_runs.clone().all(|(listed, counted)| listed == counted), "{table}");
            assert_eq!(of_runs.map(|(listed, _)| listed).sum::<u64>(), rows.len() as u64);
        }
    }
}

#[test]
fn a_shared_name_is_the_listed_tables_column() {
    let trace = Trace::of("examples/spans.jsonl");
    let count = |words: &str| trace.rows(words, &[]).len();
    let slow = |table: &str| {
        trace
            .rows(&format!("{table} t"), &[])
            .iter()
            .filter(|it| it["duration_ms"].as_u64() > Some(4000))
            .count()
    };
    for table in ["calls", "turns", "runs"] {
        assert_eq!(count(&format!("{table} t --where duration_ms>4s")), slow(table), "{table}");
    }
    assert_eq!(
        trace.json("report t --where duration_ms>4s", &[])["totals"]["total_events"],
        slow("calls")
    );
    assert_eq!(
        trace.json("report t --where run.duration_ms>4s", &[])["runs"]["count"],
        slow("runs")
    );
    assert_ne!(slow("calls"), slow("runs"));
}

#[test]
fn an_mcp_tool_has_every_option_and_note_of_its_command() {
    let trace = Trace::of("examples/runs.jsonl");
    let mut client = Client::initialized(&mut trace.0.command("mcp --allow ."));
    let tools = client.request("tools/list", json!({}))["result"]["tools"].take();
    let commands = ["summarize", "report", "compare", "calls", "runs", "turns"];
    for (tool, command) in tools.as_array().unwrap()[1..].iter().zip(commands) {
        let help = trace.text(&format!("{command} -h"), &[]);
        let flags =
            help.lines().filter_map(|line| line.get(6..)?.strip_prefix("--")?.split(' ').next());
        for flag in flags.filter(|it| {
            !["input", "local", "output", "format", "all", "quiet", "help", "threads"].contains(it)
        }) {
            assert!(
                tool["inputSchema"]["properties"][flag.replace('-', "_")].is_object(),
                "{command} --{flag}"
            );
        }
        let (arguments, flags) = match command {
            "summarize" => (json!({ "path": "t" }), ""),
            "compare" => (
                json!({ "base": "t", "new": "t", "where": ["checkpiont!=x"] }),
                "t --where checkpiont!=x",
            ),
            _ => (json!({ "path": "t", "where": ["checkpiont!=x"] }), "--where checkpiont!=x"),
        };
        let said = trace.0.run(&format!("{command} t {flags}")).stderr;
        let notes: Vec<_> = said
            .lines()
            .map(|line| line.trim_start_matches("note: "))
            .filter(|it| !it.starts_with("read "))
            .collect();
        assert!(!notes.is_empty(), "{command}");
        assert_eq!(
            client.call(tool["name"].as_str().unwrap(), arguments).unwrap()["caveats"],
            json!(notes),
            "{command}"
        );
    }
    let gated = client.call(
        "report_trace_file",
        json!({ "path": "t", "by": "checkpoint", "fail_if_any": "solve_rate<0.5" }),
    );
    assert_eq!(
        column(&gated.unwrap()["gates"], "trips"),
        json!([["checkpoint=v1: solve_rate is 0.2917, under by 0.2083"]])
    );
    let outside = client
        .call("report_trace_file", json!({ "path": "t", "prices": in_project("Cargo.toml") }));
    assert!(outside.unwrap_err().contains("inside the allowed folders"));
}

#[test]
fn the_library_gets_the_notes_and_gates_of_a_request() {
    let options = [("by", "checkpoint,tsak"), ("fail_if", "solve_rate<0.9")];
    let mut request = crate::support::request(&options);
    let report =
        request.report(vec![agenttrace::Input::path(in_project("examples/runs.jsonl"))]).unwrap();
    assert_eq!(request.judge(&report, None).unwrap()[0].trips, ["solve_rate is 0.5, under by 0.4"]);
    assert!(request.notes().any(|note| note.ends_with(r#"the nearest is "task""#)));
    assert!(agenttrace::Request::new(agenttrace::Verb::Summarize, options).is_err());
}
