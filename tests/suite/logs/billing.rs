//! What providers bill beyond plain tokens, and what stands in where the list has no price.

use serde_json::{Value, json};

use super::claude_code::record;
use super::codex;
use super::dollars::{MODEL, turn};
use super::harnesses::{step, trajectory};
use super::usage::{chat_using, span_using};
use super::whole_runs::{figures, report};
use crate::support::cuts::harmful_cuts;
use crate::support::{Folder, Ran, column, in_project, lines, with};

/// It costs $5 for a million tokens of input and $25 for output, twice that when fast, and a tenth more in the US.
const OPUS: &str = "claude-opus-4-8";
const UNLISTED: &str = "homemade";

/// A transcript's turn of 20,000 fresh tokens and 2,000 of output, with `more` in its usage.
fn reply(second: u64, model: &str, more: Value) -> Value {
    let mut reply = turn(second, model, [20_000, 0, 0]);
    reply["message"]["stop_reason"] = "end_turn".into();
    let usage = reply["message"]["usage"].as_object_mut().unwrap();
    usage.insert("output_tokens".into(), 2000.into());
    usage.extend(more.as_object().unwrap().clone());
    reply
}

/// A rollout whose turns each have a second, an input and the cached part of that, and 2,000 tokens of output.
fn rollout(model: &str, tier: &str, turns: &[[u64; 3]]) -> Vec<Value> {
    let settings = json!({ "model": model, "service_tier": tier });
    let mut log = vec![
        codex::header(json!({ "id": "5" })),
        codex::message(json!({ "type": "thread_settings_applied", "thread_settings": settings })),
        codex::record("turn_context", 2, json!({ "model": model })),
    ];
    let tokens = |[input, cached, output]: [u64; 3]| json!({ "input_tokens": input, "cached_input_tokens": cached, "output_tokens": output });
    let mut total = [0; 3];
    for &[second, input, cached] in turns {
        let last = [input, cached, 2000];
        total = [0, 1, 2].map(|index| total[index] + last[index]);
        let info = json!({ "total_token_usage": tokens(total), "last_token_usage": tokens(last) });
        let prompt = json!({ "type": "message", "role": "user", "content": [{ "type": "input_text", "text": "More." }] });
        log.push(codex::record("response_item", second - 1, prompt));
        log.push(codex::record(
            "event_msg",
            second,
            json!({ "type": "token_count", "info": info }),
        ));
    }
    log
}

/// A trajectory of one step of 20,000 fresh tokens and 2,000 of output, which states its cost.
fn stating(model: &str, cost: f64) -> Value {
    let metrics = json!({ "prompt_tokens": 20_000, "cached_tokens": 0, "completion_tokens": 2000, "cost_usd": cost });
    trajectory(model, model, &[step(metrics)])
}

fn run(log: &[Value], arguments: &str) -> Ran {
    Folder::with(&[("t", &lines(log))]).run(arguments)
}

fn cost(log: &[Value]) -> Value {
    run(log, "report t --format json").json()["cost_usd"].take()
}

fn breaks(log: &[Value]) -> Value {
    column(&run(log, "turns t --sort order --format json").json()["turns"], "cache_break")
}

/// The archive and the snapshot must keep whatever the price rests on.
#[track_caller]
fn assert_costs_wherever_kept(log: &[Value], expected: f64) {
    let log = lines(log);
    let folder = Folder::with(&[("t", &log)]);
    folder.run("archive t -o kept.jsonl").ok();
    folder.run("snapshot t -o kept.snap").ok();
    for input in ["t", "kept.jsonl", "kept.snap"] {
        assert_eq!(report(&folder, input)["cost_usd"], expected, "{input} of {log}");
    }
}

#[test]
fn a_write_for_an_hour_has_its_own_price_in_every_format() {
    // Each has $0.09 of plain tokens, and 10,000 written at $6 a million.
    let lifetimes = json!({ "ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 10_000 });
    let writes = json!({ "cache_creation_input_tokens": 10_000, "cache_creation": lifetimes });
    let in_transcript = reply(0, MODEL, writes.clone());
    let of_span = json!({ "gen_ai.usage.input_tokens": 30_000, "gen_ai.usage.cache_write.input_tokens": 10_000, "gen_ai.usage.output_tokens": 2000, "cache_ttl": "1h" });
    for log in [
        chat_using(MODEL, in_transcript["message"]["usage"].clone()),
        in_transcript,
        chat_using(
            MODEL,
            json!({ "input": 20_000, "cacheWrite": 10_000, "cacheWrite1h": 10_000, "output": 2000 }),
        ),
        chat_using(
            MODEL,
            json!({ "inputTokens": 20_000, "cacheWriteInputTokens": 10_000, "cacheDetails": [{ "ttl": "1h", "inputTokens": 10_000 }], "outputTokens": 2000 }),
        ),
        trajectory(
            "s",
            MODEL,
            &[step(json!({ "prompt_tokens": 30_000, "completion_tokens": 2000, "extra": writes }))],
        ),
        span_using(MODEL, "", of_span),
    ] {
        assert_costs_wherever_kept(&[log], 0.15);
    }
}

#[test]
fn each_surcharge_of_anthropic_is_billed_and_kept() {
    let mixed = json!({ "ephemeral_5m_input_tokens": 8000, "ephemeral_1h_input_tokens": 2000 });
    for (model, more, expected) in [
        // The writes add $0.03 and $0.012.
        (MODEL, json!({ "cache_creation_input_tokens": 10_000, "cache_creation": mixed }), 0.132),
        // A context of 200,000 tokens is not yet long. A longer one costs $6, $0.60 and $22.50 a million.
        (MODEL, json!({ "cache_read_input_tokens": 180_000 }), 0.144),
        (MODEL, json!({ "cache_read_input_tokens": 190_000 }), 0.279),
        // A search costs a cent.
        (MODEL, json!({ "server_tool_use": { "web_search_requests": 4 } }), 0.13),
        (MODEL, json!({ "service_tier": "batch" }), 0.045),
        (OPUS, json!({ "speed": "standard", "inference_geo": "global" }), 0.15),
        (OPUS, json!({ "speed": "fast" }), 0.3),
        (OPUS, json!({ "inference_geo": "us" }), 0.165),
        (OPUS, json!({ "speed": "fast", "inference_geo": "us" }), 0.33),
    ] {
        assert_costs_wherever_kept(&[reply(0, model, more)], expected);
    }
}

#[test]
fn a_surcharge_is_only_for_its_own_turn() {
    let log = [reply(0, OPUS, json!({})), reply(1, OPUS, json!({ "speed": "fast" }))];
    let turns = run(&log, "turns t --sort order --format json").json();
    assert_eq!(column(&turns["turns"], "cost_usd"), json!([0.15, 0.3]));
    assert_costs_wherever_kept(&log, 0.45);
}

#[test]
fn priority_doubles_the_price_of_gpt_5_and_flex_halves_it() {
    // Its standard prices are $1.25 and $10 a million.
    for (tier, expected) in [("default", 0.045), ("priority", 0.09), ("flex", 0.0225)] {
        let usage = json!({ "input_tokens": 20_000, "output_tokens": 2000 });
        let output = json!([{ "type": "message", "role": "assistant", "content": "Hello." }, { "type": "function_call", "call_id": "c", "name": "get" }]);
        let response =
            json!({ "model": "gpt-5", "service_tier": tier, "output": output, "usage": usage });
        let of_span = json!({ "gen_ai.usage.input_tokens": 20_000, "gen_ai.usage.output_tokens": 2000, "openai.response.service_tier": tier });
        assert_costs_wherever_kept(&rollout("gpt-5", tier, &[[5, 20_000, 0]]), expected);
        assert_costs_wherever_kept(&[json!({ "response": response })], expected);
        assert_costs_wherever_kept(&[span_using("gpt-5", "", of_span)], expected);
    }
}

#[test]
fn a_service_holds_until_the_next_one_wherever_its_rollout_is_cut() {
    let turns = [10, 20, 30, 40].map(|second| [second, 1000 * second, 0]);
    let mut log = rollout("gpt-5", "priority", &turns);
    let settings = json!({ "type": "thread_settings_applied", "thread_settings": { "service_tier": "default" } });
    log.insert(7, codex::record("event_msg", 25, settings));
    // The first two turns are at twice the prices of $1.25 and $10 for a million tokens.
    assert_eq!(cost(&log), 0.2825);
    // A first part of three lines has no row, so an archive lacks its model.
    let cuts = harmful_cuts(&lines(&log));
    assert!(cuts.iter().all(|&(line, _)| line <= 3), "{cuts:?}");
}

#[test]
fn an_embedding_has_a_whole_cost_without_any_output() {
    let batch =
        span_using("text-embedding-3-small", "gen_ai.usage.", json!({ "input_tokens": 150_000 }));
    let embedding = batch.to_string().replace(r#""chat""#, r#""embeddings""#);
    assert_costs_wherever_kept(&[embedding.parse().unwrap()], 0.003);
}

#[test]
fn the_list_knows_other_makers_aliases_and_the_names_of_gateways() {
    for (model, expected) in [
        // These cost $0.60 and $2.20, $0.60 and $3, and $0.28 and $0.42 a million.
        ("zai/glm-4.6", 0.0164),
        ("GLM-4.6", 0.0164),
        ("moonshot/kimi-k2.5", 0.018),
        ("deepseek/deepseek-chat", 0.00644),
        ("claude-opus-4-0", 0.45),
        ("claude-sonnet-4-0", 0.09),
        ("claude-4.5-sonnet", 0.09),
        ("claude-sonnet-4-5[1m]", 0.09),
        ("vertex_ai/claude-sonnet-4-5@20250929", 0.09),
        ("openrouter/anthropic/claude-sonnet-4.5", 0.09),
        ("our-gateway/openai/gpt-5", 0.045),
        ("openai:gpt-5", 0.045),
    ] {
        assert_eq!(cost(&[reply(0, model, json!({}))]), expected, "{model}");
    }
}

#[test]
fn a_model_on_a_local_server_does_not_get_its_makers_price() {
    for model in ["ollama/glm-4.6", "hosted_vllm/zai/glm-4.6", "lm_studio/deepseek-chat"] {
        let report = run(&[reply(0, model, json!({}))], "report t --format json").json();
        assert_eq!(figures(&report, "cost_usd unpriced_models"), json!([null, [model]]));
    }
}

#[test]
fn an_unlisted_model_costs_what_its_log_states() {
    let of_steps = stating(UNLISTED, 0.37);
    let stats = json!({ "instance_cost": 0.37, "tokens_sent": 900, "tokens_received": 10 });
    for log in [
        // The total repeats the step's cost, which counts once.
        with(of_steps.clone(), "final_metrics", json!({ "total_cost_usd": 0.37 })),
        of_steps,
        chat_using(
            UNLISTED,
            json!({ "input": 900, "output": 10, "cost": { "input": 0.3, "total": 0.37 } }),
        ),
        span_using(
            UNLISTED,
            "llm.",
            json!({ "token_count.prompt": 900, "token_count.completion": 10, "cost.total": "0.37" }),
        ),
        json!({ "trajectory": [{ "action": "ls", "observation": "a" }], "info": { "exit_status": "submitted", "model_stats": stats } }),
    ] {
        assert_costs_wherever_kept(&[log], 0.37);
    }
}

#[test]
fn a_stated_cost_of_zero_does_not_make_tokens_free() {
    assert_eq!(cost(&[stating(UNLISTED, 0.0)]), json!(null));
    assert_eq!(cost(&[stating(MODEL, 0.0)]), 0.09);
}

#[test]
fn given_prices_win_only_for_their_models_and_each_source_has_its_sum() {
    let log = lines([stating(MODEL, 0.09), stating(OPUS, 0.15), stating(UNLISTED, 0.37)]);
    for (priced, total, [list, prices, stated]) in [
        ("another", 0.61, [0.24, 0.0, 0.37]),
        (OPUS, 0.484, [0.09, 0.024, 0.37]),
        (UNLISTED, 0.264, [0.24, 0.024, 0.0]),
    ] {
        let table =
            json!({ priced: { "input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6 } });
        let folder = Folder::with(&[("t", &log), ("prices", &table.to_string())]);
        let report = report(&folder, "t --prices prices");
        let sources = ["list_usd", "prices_usd", "stated_usd"]
            .map(|key| report["cost_sources"][key].as_f64().unwrap());
        assert_eq!(
            (&report["cost_usd"], sources),
            (&json!(total), [list, prices, stated]),
            "{priced}"
        );
    }
}

#[test]
fn a_stated_cost_that_differs_from_the_list_by_more_than_rounding_is_noted_with_both_figures() {
    let differing = run(&[stating("zai/glm-4.6", 0.25)], "report t --format json");
    let note = "t states a cost of $0.25, against $0.0164 here";
    assert!(differing.stderr.contains(note), "{}", differing.stderr);
    assert_eq!(differing.json()["cost_usd"], 0.0164);

    let two = run(&[stating(MODEL, 0.5), stating(OPUS, 0.25)], "report t").stderr;
    let note = "2 runs state a cost of $0.75, against $0.24 here; the one that differs most, in t, states a cost of $0.50, against $0.09 here";
    assert!(two.contains(note), "{two}");

    for (stated, is_noted) in
        [(0.0164, false), (0.016, false), (0.02, false), (0.017, true), (0.01, true)]
    {
        let notes = run(&[stating("zai/glm-4.6", stated)], "report t").stderr;
        assert_eq!(notes.contains("states a cost of"), is_noted, "{stated}: {notes}");
    }
}

fn placeholders() -> String {
    std::fs::read_to_string(in_project("tests/fixtures/placeholders.jsonl")).unwrap()
}

#[test]
fn a_placeholder_keeps_the_logged_cost_and_adds_an_estimate_of_the_rest() {
    let folder = Folder::with(&[("t", &placeholders())]);
    folder.run("archive t -o kept.jsonl").ok();
    folder.run("snapshot t -o kept.snap").ok();
    for input in ["t", "kept.jsonl", "kept.snap"] {
        let report = report(&folder, input);
        assert_eq!(report["cost_usd"], 0.00615, "{input}");
        // The model wrote some 670 bytes, which are 150 to 350 tokens at $15 a million.
        let unlogged = report["unlogged_cost_usd"].as_f64().unwrap();
        assert!((0.00225..0.00525).contains(&unlogged), "{input}: {unlogged}");
    }
    let screen = folder.run("report t").ok();
    assert!(screen.contains("≥$0.01"), "{screen}");
    let steps = folder.run("show t").ok();
    let prompt = steps.lines().find(|line| line.contains("Prompt 1")).unwrap();
    assert_eq!(prompt.matches('≥').count(), 2, "its output and its cost: {prompt}");

    let ended = placeholders()
        .replace(r#""stop_reason":null"#, r#""stop_reason":"tool_use""#)
        .replace(r#""output_tokens":2}"#, r#""output_tokens":240}"#);
    folder.write("ended", ended);
    assert_eq!(
        figures(&report(&folder, "ended"), "cost_usd unlogged_cost_usd"),
        json!([0.00972, null])
    );
    let screen = folder.run("report ended").ok();
    assert!(!screen.contains('≥'), "{screen}");
}

#[test]
fn a_gate_between_the_logged_cost_and_the_estimate_is_undecided() {
    let folder = Folder::with(&[("t", &placeholders())]);
    let status = |limit: &str| folder.run(&format!("report t --fail-if cost_usd>{limit}")).status;
    assert_eq!(["0.006", "0.007", "0.02"].map(status), [3, 1, 0]);
}

#[test]
fn a_stream_has_only_a_lower_bound_until_its_closing_total() {
    let usage = json!({ "input_tokens": 20_000, "output_tokens": 1 });
    let message = json!({ "id": "m", "model": MODEL, "content": [{ "type": "text", "text": "Hello." }], "usage": usage });
    let stream = [
        json!({ "type": "system", "subtype": "init", "cwd": "/p" }),
        json!({ "type": "assistant", "message": message, "parent_tool_use_id": null }),
        json!({ "type": "result", "modelUsage": { MODEL: { "inputTokens": 20_000, "outputTokens": 2000 } } }),
    ]
    .map(|record| with(record, "session_id", "s"));
    assert_eq!(cost(&stream), 0.09);
    let killed = run(&stream[..2], "report t --format json").json();
    assert_eq!(figures(&killed, "cost_usd cost_usd_at_least"), json!([null, 0.060015]));
    assert_eq!(run(&stream[..2], "report t --fail-if cost_usd>5").status, 1);
}

#[test]
fn the_cache_of_openai_outlives_five_minutes() {
    // This model keeps a prefix for half an hour.
    for (minutes, reason) in [(10, "unknown"), (40, "pause")] {
        let turns = [[5, 30_000, 0], [10, 31_000, 30_000], [minutes * 60, 32_000, 0]];
        assert_eq!(breaks(&rollout("gpt-5.6", "default", &turns)), json!([null, null, reason]));
    }
}

#[test]
fn openai_caches_a_first_turn_without_counting_a_write() {
    let turns = [[5, 30_000, 0], [2400, 31_000, 0], [2410, 32_000, 31_000]];
    assert_eq!(breaks(&rollout("gpt-5.6", "default", &turns)), json!([null, "pause", null]));
}

#[test]
fn the_life_of_a_cache_runs_from_request_to_request() {
    let prompt = |second| record("user", second, json!({ "role": "user", "content": "More." }));
    // In the first, the answers lie far apart and the requests do not. In the second it is the reverse.
    for ([first_answer, second_request, second_answer], reason) in
        [([5, 10, 500], "unknown"), ([290, 320, 325], "pause")]
    {
        let log = [
            prompt(0),
            turn(first_answer, MODEL, [0, 0, 30_000]),
            prompt(second_request),
            turn(second_answer, MODEL, [0, 0, 31_000]),
        ];
        assert_eq!(breaks(&log), json!([null, reason]));
    }
}

#[test]
fn input_past_the_last_mark_was_never_cached_by_anthropic_and_so_is_no_break() {
    let log = [[40_000, 0, 8000], [41_000, 8000, 0], [42_000, 0, 8000]];
    let log: Vec<_> = (0..).zip(log).map(|(second, tokens)| turn(second, MODEL, tokens)).collect();
    let turns = run(&log, "turns t --sort order --format json").json();
    assert_eq!(column(&turns["turns"], "lost_tokens"), json!([null, null, 8000]));
}
