//! A narrow question passes over files, and has the answer of one that reads them all.

use std::fs::File;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use agenttrace::internals::Tuning;
use agenttrace::{Datum, Input, Request, Verb};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::otlp::{attributes, batch};
use crate::support::{Folder, lines, seeded};

const START_MS: u64 = 1_767_225_600_000;
const MINUTE_MS: u64 = 60_000;
const HOUR_MS: u64 = 60 * MINUTE_MS;

/// A record, and when it was written.
type Written = (u64, Value);

/// One turn of a session: a prompt, a call and its result. `id` stays when a fork copies the turn.
fn turn(session: &str, id: &str, at_ms: u64) -> Vec<Written> {
    let record = |kind: &str, at_ms: u64, message: Value| {
        let time = jiff::Timestamp::from_millisecond(at_ms as i64).unwrap().to_string();
        (
            at_ms,
            json!({ "parentUuid": null, "type": kind, "message": message, "timestamp": time, "sessionId": session }),
        )
    };
    let call = format!("toolu_of_the_turn_{id}x");
    let usage = json!({ "input_tokens": 100 + (at_ms - START_MS) / MINUTE_MS, "output_tokens": 7 });
    let block = json!({ "type": "tool_use", "id": call, "name": "Read", "input": {} });
    let result = json!({ "type": "tool_result", "tool_use_id": call, "content": "text", "is_error": id.ends_with('3') });
    let said = json!({ "id": format!("msg_of_the_turn_{id}x"), "model": "m", "content": [block], "usage": usage });
    vec![
        record("user", at_ms, json!({ "content": id })),
        record("assistant", at_ms + 1000, said),
        record("user", at_ms + 2000, json!({ "content": [result] })),
    ]
}

/// The span 0 is the root, and of the others every second one is a call.
fn span(trace: &str, number: u64, [start_ms, end_ms]: [u64; 2]) -> Written {
    let pairs: &[_] = match number {
        0 => &[("project", trace)],
        1 => &[
            ("gen_ai.operation.name", "chat"),
            ("gen_ai.usage.input_tokens", "50"),
            ("session.id", "named-early"),
        ],
        _ if number % 2 == 1 => {
            &[("gen_ai.operation.name", "chat"), ("gen_ai.usage.input_tokens", "90")]
        }
        _ => &[("gen_ai.operation.name", "execute_tool"), ("gen_ai.tool.name", "search")],
    };
    let span = json!({
        "traceId": trace, "spanId": format!("s{number}"), "parentSpanId": if number == 0 { "" } else { "s0" },
        "name": "work", "attributes": attributes(pairs),
        "startTimeUnixNano": format!("{start_ms}000000"), "endTimeUnixNano": format!("{end_ms}000000"),
    });
    (end_ms, span)
}

fn trace(name: &str, starts_ms: &[u64], has_root: bool) -> Vec<Written> {
    let spans = starts_ms.iter().zip(1..).map(|(&ms, number)| span(name, number, [ms, ms + 500]));
    let root = span(name, 0, [starts_ms[0], starts_ms[starts_ms.len() - 1] + 1000]);
    spans.chain(has_root.then_some(root)).collect()
}

#[derive(Clone, Debug)]
struct Log {
    text: String,
    modified_ms: u64,
}

impl Log {
    fn of(records: &[Written]) -> Self {
        let modified_ms = records.iter().map(|(at_ms, _)| *at_ms).max().unwrap();
        Self { text: lines(records.iter().map(|(_, record)| record)), modified_ms }
    }

    fn of_spans(spans: &[Written], per_line: usize) -> Self {
        let line = |spans: &[Written]| {
            let values = Vec::from_iter(spans.iter().map(|(_, span)| span.clone()));
            (spans[spans.len() - 1].0, batch(&values))
        };
        Self::of(&Vec::from_iter(spans.chunks(per_line).map(line)))
    }
}

/// A file for each so many hours, as a Collector rotates them.
fn rotated(mut spans: Vec<Written>, hours: u64, per_line: usize) -> Vec<Log> {
    spans.sort_by_key(|(at_ms, _)| *at_ms);
    let files = spans.chunk_by(|left, right| left.0 / HOUR_MS / hours == right.0 / HOUR_MS / hours);
    files.map(|spans| Log::of_spans(spans, per_line)).collect()
}

fn folder_of(logs: &[Log]) -> Folder {
    let folder = Folder::new();
    for (number, log) in logs.iter().enumerate() {
        let file = File::options()
            .write(true)
            .open(folder.write(&format!("logs/{number:03}.jsonl"), &log.text));
        file.unwrap().set_modified(UNIX_EPOCH + Duration::from_millis(log.modified_ms)).unwrap();
    }
    folder
}

/// Returns a report and the three tables, and how many files the report passed over.
fn answers(folder: &Folder, option: (&str, &str), glimpse_bytes: Option<u64>) -> (Value, u64) {
    let inputs = || vec![Input::path(folder.path("logs"))];
    let request = |verb| {
        let tuning = Tuning { glimpse_bytes, ..Tuning::default() };
        Request::new(verb, [option, ("timezone", "UTC")]).unwrap().tuning(tuning)
    };
    let mut report = match request(Verb::Report).report(inputs()) {
        Ok(report) => json!(report),
        Err(error) => return (json!(error.to_string()), 0),
    };
    let coverage = report["coverage"].take();
    let tables = [Verb::Calls, Verb::Turns, Verb::Runs].map(|verb| {
        let (mut request, mut rows) = (request(verb), Vec::new());
        let on_row = |row: &[Datum<'_>]| {
            rows.push(json!(row));
            Ok(())
        };
        request.rows(inputs(), &request.selection(true), on_row).unwrap();
        rows
    });
    let unattributed = &coverage["unattributed_input_tokens"];
    (json!([report, unattributed, tables]), coverage["passed_over_files"].as_u64().unwrap())
}

/// Returns how many files were passed over.
#[track_caller]
fn assert_same_answer(logs: &[Log], option: (&str, &str), glimpse_bytes: u64) -> u64 {
    let folder = folder_of(logs);
    let (narrow, passed_over) = answers(&folder, option, Some(glimpse_bytes));
    assert_eq!((narrow, 0), answers(&folder, option, None), "{option:?}");
    passed_over
}

/// When the turns or the spans of a run begin. Most follow soon, and a few after many hours.
fn any_times(first_hours: std::ops::Range<u64>) -> impl Strategy<Value = Vec<u64>> {
    let pauses = prop::collection::vec(prop_oneof![12 => 1..20_u64, 1 => 100..3000_u64], 2..14);
    (first_hours, 0..HOUR_MS, pauses).prop_map(|(hour, ms, pauses)| {
        let mut at_ms = START_MS + hour * HOUR_MS + ms;
        let later = |minutes| {
            at_ms += minutes * MINUTE_MS;
            at_ms
        };
        pauses.into_iter().map(later).collect()
    })
}

#[derive(Clone, Debug)]
struct Session {
    times_ms: Vec<u64>,
    /// The earlier session that it is a fork of, and the turn from which it has copied that.
    parent: Option<(Index, Index)>,
    /// The turn at which it goes on in another file.
    cut: Option<Index>,
}

fn any_sessions() -> impl Strategy<Value = Vec<Log>> {
    let session = (
        any_times(0..200),
        prop::option::weighted(0.3, any::<(Index, Index)>()),
        any::<Option<Index>>(),
    );
    let session = session.prop_map(|(times_ms, parent, cut)| Session { times_ms, parent, cut });
    prop::collection::vec(session, 12..24).prop_map(|mut sessions| {
        sessions.sort_by_key(|session| session.times_ms[0]);
        let (mut histories, mut logs) = (Vec::<Vec<(String, u64)>>::new(), Vec::new());
        for (number, Session { times_ms, parent, cut }) in sessions.into_iter().enumerate() {
            let mut history = Vec::new();
            if let Some((parent, from)) = parent.filter(|_| number > 0) {
                let of_parent = parent.get(&histories);
                history.extend(
                    of_parent[from.index(of_parent.len())..]
                        .iter()
                        .filter(|(_, ms)| *ms < times_ms[0])
                        .cloned(),
                );
            }
            history.extend(
                times_ms.iter().enumerate().map(|(turn, &ms)| (format!("{number}_{turn}"), ms)),
            );
            let name = format!("session-{number}-of-many");
            let records = Vec::from_iter(history.iter().flat_map(|(id, ms)| turn(&name, id, *ms)));
            let (earlier, later) = records.split_at(cut.map_or(0, |cut| cut.index(records.len())));
            logs.extend([earlier, later].into_iter().filter(|it| !it.is_empty()).map(Log::of));
            histories.push(history);
        }
        logs
    })
}

fn any_span_files() -> impl Strategy<Value = Vec<Log>> {
    let traces = prop::collection::vec((any_times(0..200), prop::bool::weighted(0.8)), 40..70);
    (traces, 2..12_u64, 1..12_usize).prop_map(|(traces, hours, per_line)| {
        let traces = traces.iter().enumerate();
        let spans = traces.flat_map(|(number, (times, has_root))| {
            trace(&format!("{number:032x}"), times, *has_root)
        });
        rotated(spans.collect(), hours, per_line)
    })
}

/// Joins some files in any order, and loses or resets the modification times of some.
fn mishandled(logs: impl Strategy<Value = Vec<Log>>) -> impl Strategy<Value = Vec<Log>> {
    let now_ms = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let times = (any::<Index>(), prop::sample::select(vec![0, START_MS - 2 * HOUR_MS, now_ms]));
    let joins = prop::collection::vec(any::<[Index; 2]>(), 0..3);
    (logs, joins, prop::collection::vec(times, 0..6)).prop_map(|(mut logs, joins, times)| {
        let mut joined = Vec::new();
        for pair in joins {
            let [first, second] = pair.map(|index| logs.remove(index.index(logs.len())));
            let modified_ms = first.modified_ms.max(second.modified_ms);
            joined.push(Log { text: first.text + &second.text, modified_ms });
        }
        logs.append(&mut joined);
        for (index, modified_ms) in times {
            index.get_mut(&mut logs).modified_ms = modified_ms;
        }
        logs
    })
}

/// Asks with the option `name`, whose value is an hour near the end. A switch does not read it.
fn assert_same_answers(logs: impl Strategy<Value = Vec<Log>>, name: &str) {
    const CASES: u32 = 40;
    let narrowed = std::cell::Cell::new(0);
    let cases = (mishandled(logs), 170..200_u64, prop::sample::select(vec![500, 1500, 8000]));
    let check = |(logs, hour, glimpse_bytes): (Vec<Log>, u64, u64)| {
        let since = (START_MS + hour * HOUR_MS).to_string();
        let passed_over = assert_same_answer(&logs, (name, &since), glimpse_bytes);
        narrowed.set(narrowed.get() + u32::from(passed_over > 0));
        Ok(())
    };
    TestRunner::new(seeded(CASES)).run(&cases, check).unwrap();
    assert!(narrowed.get() > CASES / 3, "only {narrowed:?} cases passed over a file");
}

#[test]
fn a_window_on_sessions_has_the_same_answer() {
    assert_same_answers(any_sessions(), "since");
}

#[test]
fn a_window_on_spans_has_the_same_answer() {
    assert_same_answers(any_span_files(), "since");
}

#[test]
fn the_last_session_has_the_same_answer() {
    assert_same_answers(any_sessions(), "last_session");
    assert_same_answers(any_span_files(), "last_session");
}

/// Each hour has a file of this many traces, and the last of them ends in the next hour.
#[test]
fn a_run_that_is_shown_has_the_steps_that_a_whole_reading_gives() {
    let narrowed = std::cell::Cell::new(0);
    let check = |(logs, pick): (Vec<Log>, Index)| {
        let folder = folder_of(&logs);
        let runs = folder.run("runs logs --top all --format json");
        let Ok(Value::Array(runs)) =
            serde_json::from_str::<Value>(&runs.stdout).map(|mut it| it["runs"].take())
        else {
            return Ok(());
        };
        let id = pick.get(&runs)["run"].as_str().unwrap();
        let shown = folder.run(&format!("show logs --run {id} --format json"));
        narrowed.set(narrowed.get() + u32::from(shown.stderr.contains("passed over")));
        let shown = shown.json();
        assert_eq!(&shown["run"], pick.get(&runs));
        let calls = folder.run(&format!("calls logs --where run={id} --format jsonl")).ok();
        let steps = shown["steps"].as_array().unwrap();
        for call in calls.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            assert!(
                steps.iter().any(|step| call
                    .as_object()
                    .unwrap()
                    .iter()
                    .all(|(key, value)| step[key] == *value)),
                "{call}"
            );
        }
        Ok(())
    };
    let logs = prop_oneof![any_sessions(), any_span_files()];
    TestRunner::new(seeded(40)).run(&(logs, any::<Index>()), check).unwrap();
    assert!(narrowed.get() > 8, "only {narrowed:?} cases passed over a file");
}

fn hourly_spans(hours: u64, traces_per_hour: u64) -> Vec<Written> {
    let of_trace = |number: u64| {
        let step_ms = HOUR_MS / traces_per_hour;
        let starts_ms = [0, 1, 2, 3].map(|it| START_MS + number * step_ms + it * step_ms / 2);
        trace(&format!("{number:032x}"), &starts_ms, true)
    };
    (0..hours * traces_per_hour).flat_map(of_trace).collect()
}

fn hour(number: u64) -> String {
    (START_MS + number * HOUR_MS).to_string()
}

fn sessions(count: u64, turns: u64) -> Vec<Log> {
    let of_session = |number: u64| {
        let at_ms = |turn| START_MS + number * 5 * HOUR_MS + turn * 5000;
        let turns = (0..turns).flat_map(|it| {
            turn(&format!("session-{number:03}"), &format!("{number}_{it}"), at_ms(it))
        });
        Log::of(&Vec::from_iter(turns))
    };
    (0..count).map(of_session).collect()
}

/// A log of Codex.
fn rollout(session: &str, hour: u64) -> Log {
    let record = |kind: &str, step: u64, payload: Value| {
        let at_ms = START_MS + hour * HOUR_MS + step * 1000;
        let time = jiff::Timestamp::from_millisecond(at_ms as i64).unwrap().to_string();
        (at_ms, json!({ "timestamp": time, "type": kind, "payload": payload }))
    };
    let call = |step: u64| {
        let id = format!("call_in_the_hour_{hour}_{step}x");
        let made =
            json!({ "type": "function_call", "call_id": id, "name": "plan", "arguments": "{}" });
        let output = json!({ "type": "function_call_output", "call_id": id, "output": "done" });
        [made, output].map(|payload| record("response_item", step, payload))
    };
    let header = record("session_meta", 0, json!({ "id": session }));
    Log::of(&Vec::from_iter([header].into_iter().chain((1..30).flat_map(call))))
}

#[test]
fn new_rows_before_old_ones_are_found_under_the_old_ones_time() {
    let mut logs = rotated(hourly_spans(40, 8), 1, 4);
    let recent = logs.remove(39);
    logs[3].text.insert_str(0, &recent.text);
    assert!(assert_same_answer(&logs, ("since", &hour(38)), 1000) > 25);
}

#[test]
fn a_trace_without_a_root_is_followed_to_the_middle_of_any_file() {
    let mut spans = hourly_spans(40, 8);
    spans.extend(trace("long", &[START_MS + 330 * MINUTE_MS, START_MS + 39 * HOUR_MS], false));
    assert!(assert_same_answer(&rotated(spans, 1, 4), ("since", &hour(38)), 1000) > 25);
}

#[test]
fn a_log_that_names_its_session_only_in_its_header_is_searched() {
    let mut logs = Vec::from_iter((0..12).map(|hour| rollout(&format!("other-{hour}"), hour)));
    logs[4].text += &rollout("wanted", 20).text;
    logs.push(rollout("wanted", 30));
    assert_eq!(assert_same_answer(&logs, ("last_session", ""), 1000), 11);
}

#[test]
fn an_empty_window_and_a_key_of_old_files_are_told_from_all_files() {
    let mut logs = rotated(hourly_spans(20, 2), 1, 4);
    logs[0].text = logs[0].text.replace("note", "team");
    let folder = folder_of(&logs);
    let late = folder.run(&format!("report logs --since {}", hour(90)));
    assert!(late.stderr.contains("the input covers 2026-01-01"), "{}", late.stderr);
    let by_team = folder.run(&format!("report logs --since {} --where team=a", hour(19)));
    assert!(!by_team.stderr.contains("has the key"), "{}", by_team.stderr);
}

#[test]
fn a_gate_on_damage_sees_all_files() {
    let mut logs = sessions(6, 40);
    let middle = logs[0].text.len() / 2;
    logs[0].text.insert(middle, '\n');
    let ask =
        |gate: &str| folder_of(&logs).run(&format!("report logs --last-session --fail-if {gate}"));
    assert!(ask("errors>99").ok().contains("5 files passed over"));
    assert_eq!(ask("skipped_records>0").status, 3);
}

#[test]
fn a_log_without_flags_makes_bounds_only_of_the_answers_that_it_is_part_of() {
    let mut logs = sessions(12, 30);
    // This observation of Langfuse's has no level.
    let observation = json!({
        "id": "o1", "traceId": "t1", "sessionId": "unflagged", "type": "TOOL", "name": "search",
        "startTime": "2026-01-01T10:00:00Z", "endTime": "2026-01-01T10:00:01Z", "output": "done",
    });
    logs[2] = Log::of(&[(START_MS + 10 * HOUR_MS, observation)]);
    let folder = folder_of(&logs);
    let is_bound = |filter: &str| {
        let report = folder.run(&format!("report logs --format json {filter}")).json();
        report["coverage"]["failures_lower_bound"] == true
    };
    for filter in
        ["", "--status error", "--where session=unflagged", &format!("--since {}", hour(9))]
    {
        assert!(is_bound(filter), "{filter}");
    }
    for filter in
        ["--last-session", "--where session=session-011", &format!("--since {}", hour(50))]
    {
        assert!(!is_bound(filter), "{filter}");
    }
    assert!(assert_same_answer(&logs, ("since", &hour(50)), 1000) > 6);
}

#[test]
fn what_was_passed_over_is_counted() {
    let folder = folder_of(&sessions(6, 2));
    let report = folder.run("report logs --last-session --format json").json();
    assert_eq!([&report["coverage"]["files"], &report["coverage"]["passed_over_files"]], [1, 5]);
    assert!(folder.run("report logs --last-session").ok().contains("5 files passed over"));
    assert!(folder.run("runs logs --last-session").stderr.contains("and passed over 5"));
}

/// The kernel counts what one thread reads, so the reading has no other.
#[test]
#[cfg(target_os = "linux")]
fn a_narrow_question_reads_a_small_part_of_the_bytes() {
    let bytes_so_far = || {
        let counts = std::fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()
    };
    let in_long_lines = rotated(hourly_spans(80, 150), 1, 512);
    for (logs, option) in
        [(in_long_lines, ("since", hour(79))), (sessions(80, 400), ("last_session", String::new()))]
    {
        let (folder, before) = (folder_of(&logs), bytes_so_far());
        let mut request = Request::new(Verb::Report, [option, ("threads", "1".into())]).unwrap();
        let report = request.report(vec![Input::path(folder.path("logs"))]).unwrap();
        let (read, all) =
            (bytes_so_far() - before, logs.iter().map(|log| log.text.len()).sum::<usize>());
        assert!(read < all / 5 && report.totals.total_events >= 300, "{read} of {all}");
    }
}
