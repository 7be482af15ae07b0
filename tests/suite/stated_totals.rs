//! Holds our figures to those that the files of the corpus state themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::corpus::corpus;
use crate::support::{Folder, agenttrace, lines, run};

/// When it is read alone, each of these states another total than ours.
const EXPLAINED: [&str; 9] = [
    // Harbor's own estimate prices writes for an hour as those for five minutes.
    "bulk/atif/harbor-claude-no-result.json",
    // These totals include other files: the run before its continuation, and subagents.
    "bulk/atif/terminus2-linear/trajectory.cont-1.json",
    "bulk/atif/terminus2-summarization/trajectory.json",
    // The sample has no usage, and the header is that of a log with more samples.
    "bulk/inspect/messages-only.json",
    // Two samples were retried, and only the log's total has their first tries.
    "bulk/inspect/tools.json",
    "bulk/inspect/tools-zstd.eval",
    // The project that recorded it had prices of its own, of $1 for a million tokens.
    "bulk/langfuse/langgraph-python.trace.json",
    // It is a fork, and its total includes what its parent's subagents have used.
    "driven/claude/fork-sorts-first/33a6164a-35e6-4c5f-9734-ed0fce477412.jsonl",
    // The spans have the cost of an advisor, but neither its model nor its tokens.
    "recorded/claude-otlp.jsonl",
];

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(corpus(folder)).sort_by_file_name().into_iter();
    entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file())
}

#[test]
#[ignore = "needs AGENTTRACE_CORPUS"]
fn every_total_that_a_file_states_is_ours_or_differs_for_a_known_reason() {
    let folders = ["claude-code", "codex", "otlp", "agents", "bulk", "driven", "recorded", "more"];
    let differs = |file: &PathBuf| {
        run(agenttrace().arg("report").arg(file), b"").stderr.contains(", against ")
    };
    let differing: BTreeSet<_> = folders.into_iter().flat_map(files_in).filter(differs).collect();
    assert_eq!(differing, EXPLAINED.map(corpus).into());
}

#[test]
#[ignore = "needs AGENTTRACE_CORPUS"]
fn an_evaluation_run_costs_what_its_harness_states() {
    let mut compared = 0;
    for file in files_in("bulk").filter(|file| !EXPLAINED.map(corpus).contains(file)) {
        let log: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap_or_default();
        let stated = ["/final_metrics/total_cost_usd", "/info/model_stats/instance_cost"]
            .into_iter()
            .find_map(|pointer| log.pointer(pointer)?.as_f64().filter(|&cost| cost > 0.0));
        let Some(stated) = stated else { continue };
        let report = run(agenttrace().args(["report", "--format", "json"]).arg(&file), b"").json();
        let ours = report["cost_usd"].as_f64().unwrap_or_default();
        assert!((ours - stated).abs() < 2e-6, "{file:?} states {stated}, against {ours}");
        compared += 1;
    }
    assert!(compared >= 10, "{compared}");
}

/// Puts a placeholder in each turn of a transcript that has its true output, and returns the estimates and the truths.
fn estimates(transcript: &str) -> Vec<[f64; 2]> {
    let mut turns = BTreeMap::<String, Vec<Value>>::new();
    for record in transcript.lines().filter_map(|line| line.parse::<Value>().ok()) {
        if record["type"] == "assistant" && record["message"]["model"] != "<synthetic>" {
            turns.entry(record["message"]["id"].to_string()).or_default().push(record);
        }
    }
    turns.retain(|_, records| records.iter().any(|it| it["message"]["stop_reason"].is_string()));
    let mut truths = Vec::new();
    for (number, records) in turns.values_mut().enumerate() {
        let output = |record: &Value| record["message"]["usage"]["output_tokens"].as_u64();
        truths.push(records.iter().filter_map(output).max().unwrap() as f64);
        for message in records.iter_mut().map(|record| &mut record["message"]) {
            (message["model"], message["stop_reason"]) = ("m".into(), Value::Null);
            message["usage"] = json!({ "input_tokens": number + 1, "output_tokens": 0 });
        }
    }
    if truths.is_empty() {
        return Vec::new();
    }
    // At a dollar for each token of output, the unlogged cost is the estimate.
    let prices = json!({ "m": { "input_cost_per_token": 0, "output_cost_per_token": 1 } });
    let listed = Folder::with(&[("prices", &prices.to_string())])
        .pipe(
            lines(turns.into_values().flatten()),
            "turns --prices prices --top 10000 --format json",
        )
        .json();
    let pair = |turn: &Value| {
        let number = turn["input_tokens"].as_u64().unwrap() as usize - 1;
        [turn["unlogged_cost_usd"].as_f64().unwrap_or(0.0), truths[number]]
    };
    listed["turns"].as_array().unwrap().iter().map(pair).collect()
}

#[test]
#[ignore = "needs AGENTTRACE_CORPUS"]
fn the_estimate_of_unlogged_output_is_as_near_as_the_manual_says() {
    let transcripts =
        files_in("claude-code").filter(|file| file.extension().is_some_and(|it| it == "jsonl"));
    let pairs: Vec<_> =
        transcripts.flat_map(|file| estimates(&fs::read_to_string(file).unwrap())).collect();
    let [estimated, truth] = [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).sum::<f64>());
    let mut errors: Vec<f64> =
        pairs.iter().map(|[estimate, truth]| (estimate / truth - 1.0).abs()).collect();
    errors.sort_by(f64::total_cmp);
    let percent = |share: f64| (100.0 * share).round() as usize;
    let [median, p90] = [50, 90].map(|rank| percent(errors[errors.len() * rank / 100]));
    assert_eq!([pairs.len(), percent(estimated / truth), median, p90], [263, 96, 14, 46]);
}
