//! What a comparison says of runs: its verdicts, its sentences and its gates.

use agenttrace::{Event, Input, Request, Status, Verb};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::support::{Folder, call, in_project, lines, with};

/// A session of our own events, of which the first `errors` fail.
pub fn session(name: &str, start_ms: u64, calls: u64, errors: u64) -> Vec<Value> {
    let event = |number: u64| {
        let error = (number < errors).then_some("connection refused");
        with(
            call(if error.is_some() { "fetch" } else { "read" }, start_ms + number * 10, 5, error),
            "session",
            name,
        )
    };
    (0..calls).map(event).collect()
}

fn sessions(counts: &[(u64, u64)]) -> String {
    let numbered = counts.iter().enumerate();
    lines(
        numbered.flat_map(|(number, &(calls, errors))| {
            session(&format!("s{number}"), 0, calls, errors)
        }),
    )
}

#[test]
fn a_clear_change_opens_the_text_with_its_size_its_runs_and_its_place() {
    let (base, new) = (
        sessions(&[(10, 0), (11, 1), (12, 0), (11, 0)]),
        sessions(&[(11, 5), (10, 6), (12, 5), (11, 6), (11, 5)]),
    );
    let folder = Folder::with(&[("a", &base), ("b", &new)]);
    let comparison = folder.run("compare a b --format json").json();
    let runs = &comparison["runs"];
    assert_eq!(runs["count"], json!({"base": 4, "new": 5}));
    assert_eq!(
        [&runs["errors"]["base"], &runs["errors"]["new"], &runs["errors"]["verdict"]],
        [&json!(0.25), &json!(5.4), &json!("rose")]
    );
    assert_eq!(runs["calls"]["verdict"], "unclear");
    // Events say nothing of turns or of how a run ended.
    assert_eq!(
        [&runs["turns"]["base"], &runs["solve_rate"]["new"], &runs["cost_usd"]["interval"]],
        [&Value::Null; 3]
    );
    let opening = "Failed calls per run rose from 0.25 to 5.4, over 4 and 5 runs, mostly in fetch, with: connection refused.";
    assert_eq!(comparison["summary"], json!([opening]));
    assert!(folder.run("compare a b").ok().starts_with(&opening[..60]));
}

#[test]
fn two_runs_a_side_are_too_few() {
    let folder = Folder::with(&[
        ("a", &sessions(&[(10, 0), (10, 0)])),
        ("b", &sessions(&[(50, 0), (50, 0)])),
    ]);
    let comparison = folder.run("compare a b --format json").json();
    assert_eq!(comparison["runs"]["calls"]["verdict"], "unclear");
    assert_eq!(
        comparison["summary"][0],
        "With 2 and 2 runs, there are too few to tell a change from chance."
    );
}

#[test]
fn gates_test_means_and_can_ignore_their_noise() {
    let [base, noisy, clear] = [[5, 20, 5], [5, 30, 10], [60, 61, 62]]
        .map(|calls| sessions(&calls.map(|calls| (calls, 0))));
    let folder = Folder::with(&[("a", &base), ("noisy", &noisy), ("clear", &clear)]);
    let status = |arguments: &str| folder.run(arguments).status;
    assert_eq!(status("report a --fail-if calls_per_run>9.9"), 3);
    assert_eq!(status("report a --fail-if calls_per_run>10"), 0);
    assert_eq!(status("report a --fail-if cost_usd_per_run>1"), 1);
    assert_eq!(status("compare a noisy --fail-if calls_per_run>+20%"), 3);
    assert_eq!(status("compare a noisy --fail-if calls_per_run>+20% --ignore-noise"), 0);
    assert_eq!(status("compare a clear --fail-if calls_per_run>+20% --ignore-noise"), 3);

    let comment = folder
        .run("compare a clear --format markdown --fail-if calls_per_run>+20% --fail-if errors>0")
        .stdout;
    let places = ["Calls per run rose", "TRIPPED", "passed", "| for a run"]
        .map(|text| comment.find(text).expect(&comment));
    assert!(places.is_sorted(), "{comment}");
}

#[test]
fn a_baseline_in_a_snapshot_compares_as_its_trace_does() {
    let folder = Folder::new();
    let runs = std::fs::read_to_string(in_project("examples/runs.jsonl")).unwrap();
    for side in ["v1", "v2"] {
        folder.write(
            side,
            lines(runs.lines().filter(|run| run.contains(&format!(r#""checkpoint":"{side}""#)))),
        );
    }
    folder.run("snapshot v1 -o v1.snap").ok();
    let [direct, stored] = ["v1", "v1.snap"]
        .map(|base| folder.run(&format!("compare {base} v2 --format json")).json());
    assert_eq!(direct["outcomes"]["verdict"], "rose");
    for key in ["summary", "runs", "outcomes"] {
        assert_eq!(direct[key], stored[key], "{key}");
    }
}

#[test]
fn a_comparison_says_what_an_old_snapshot_lacks() {
    let folder = Folder::with(&[("b", &sessions(&[(3, 0), (4, 0), (5, 0)]))]);
    folder.write("old.snap", std::fs::read(in_project("tests/fixtures/version-2.snap")).unwrap());
    let comparison = folder.run("compare old.snap b --format json").json();
    assert_eq!(comparison["runs"]["calls"]["base"], Value::Null);
    assert!(
        comparison["summary"].to_string().contains("The base trace has a snapshot from before"),
        "{}",
        comparison["summary"]
    );
}

fn uniform(random: &mut TestRng) -> f64 {
    (f64::from(random.next_u32()) + 0.5) / 2_f64.powi(32)
}

/// Real sessions' costs are about log-normal, and a `sigma` of 1.8 makes their mean five times their median.
fn log_normal(random: &mut TestRng, sigma: f64) -> u64 {
    let normal =
        (-2.0 * uniform(random).ln()).sqrt() * (std::f64::consts::TAU * uniform(random)).cos();
    (1e6 * (sigma * normal).exp()) as u64 + 1
}

/// Counts the trials in which any figure rose, and those in which none rose but some fell. `side` makes the
/// input of a side, given its index.
fn clear_verdicts(trials: u32, mut side: impl FnMut(&mut TestRng, usize) -> String) -> [u32; 2] {
    let (mut random, mut counts) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]), [0; 2]);
    for _ in 0..trials {
        let [base, new] = [0, 1].map(|index| {
            vec![Input::reader("side", std::io::Cursor::new(side(&mut random, index)))]
        });
        let mut request =
            Request::new(Verb::Compare, [("threads", "1"), ("timezone", "UTC")]).unwrap();
        let sides = request.sides(base, new).unwrap();
        let comparison = json!(request.compare(&sides));
        let figures = comparison["runs"].as_object().unwrap();
        assert!(figures.values().any(|figure| figure["interval"].is_array()));
        let found = ["rose", "fell"]
            .iter()
            .position(|word| figures.values().any(|it| it["verdict"] == *word));
        found.into_iter().for_each(|index| counts[index] += 1);
    }
    counts
}

/// Attempts at the same tasks, whose calls, failures, tokens and rewards all vary by chance.
fn attempts(tasks: u64, solves: impl Fn(u64) -> f64, random: &mut TestRng) -> String {
    let mut events = Vec::new();
    for task in 0..tasks {
        let reward = u8::from(uniform(random) < solves(task)).to_string();
        for number in 0..1 + u64::from(random.next_u32() % 8) {
            let error = (uniform(random) < 0.2).then_some("refused");
            let mut event = call("a", number * 1000, log_normal(random, 1.0) / 10_000, error);
            event["input_tokens"] = log_normal(random, 1.0).into();
            (event["session"], event["task"]) =
                (format!("s{task}").into(), format!("t{task}").into());
            events.push(with(event, "outcome", &*reward));
        }
    }
    lines(events)
}

fn runs_with_tokens(count: usize, mut tokens: impl FnMut() -> u64) -> String {
    lines((0..count).map(|number| {
        let (mut event, session) = (Event::new("a", 0, 1, Status::Ok), number.to_string());
        (event.input_tokens, event.scope.session) = (tokens(), Some(session.as_str()));
        serde_json::to_string(&event).unwrap()
    }))
}

fn traces_that_fail(count: usize, share: f64, random: &mut TestRng) -> String {
    let root = |number: usize| {
        let code = if uniform(random) < share { 2 } else { 1 };
        format!(
            r#"{{"traceId":"{:032x}","spanId":"{:016x}","name":"agent","startTimeUnixNano":"1000000","endTimeUnixNano":"2000000","status":{{"code":{code}}},"attributes":[{{"key":"gen_ai.operation.name","value":{{"stringValue":"invoke_agent"}}}}]}}"#,
            number + 1,
            number + 1
        )
    };
    format!(
        r#"{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{}]}}]}}]}}"#,
        (0..count).map(root).collect::<Vec<_>>().join(",")
    )
}

#[test]
fn chance_alone_seldom_gives_a_verdict() {
    const TRIALS: u32 = 1000;
    for sizes in [[3, 3], [300, 10], [10, 300], [30, 30]] {
        let check = |what: &str, [rose, fell]: [u32; 2]| {
            println!("{sizes:?} {what}: {} of {TRIALS}", rose + fell);
            assert!((rose + fell) * 100 <= TRIALS * 7, "{sizes:?} {what}: {rose} and {fell}");
        };
        for sigma in [0.1, 1.8] {
            let side = |random: &mut TestRng, index: usize| {
                runs_with_tokens(sizes[index], || log_normal(random, sigma))
            };
            check(&format!("sigma {sigma}"), clear_verdicts(TRIALS, side));
        }
        let side = |random: &mut TestRng, index: usize| traces_that_fail(sizes[index], 0.3, random);
        check("failures", clear_verdicts(TRIALS, side));
    }
}

#[test]
fn a_rise_in_failed_runs_is_found() {
    let side =
        |random: &mut TestRng, index: usize| traces_that_fail(300, [0.01, 0.12][index], random);
    let [rose, fell] = clear_verdicts(100, side);
    println!("found in {rose} of 100");
    assert!(rose >= 95 && fell == 0, "{rose} and {fell}");
}

#[test]
fn all_verdicts_together_are_wrong_once_in_twenty() {
    const TRIALS: u32 = 1000;
    for tasks in [10, 40] {
        let [rose, fell] = clear_verdicts(TRIALS, |random, _| {
            attempts(tasks, |task| [0.2, 0.8][task as usize % 2], random)
        });
        println!("{tasks} tasks: {} of {TRIALS}", rose + fell);
        assert!((rose + fell) * 100 <= TRIALS * 5, "{tasks} tasks: {rose} and {fell}");
    }
}

fn solving(tasks: impl IntoIterator<Item = (u64, Option<u8>)>) -> String {
    lines(tasks.into_iter().map(|(task, reward)| {
        let event = with(
            with(call("a", 0, 5, None), "session", format!("s{task}")),
            "task",
            format!("t{task}"),
        );
        reward.map_or(event.clone(), |reward| with(event, "outcome", reward.to_string()))
    }))
}

#[test]
fn solving_has_one_verdict_which_goes_by_task() {
    let side = |lost: u64| solving((0..100).map(|task| (task, Some((task < 50 - lost).into()))));
    let folder = Folder::with(&[("a", &side(0)), ("b", &side(8))]);
    let comparison = folder.run("compare a b --format json").json();
    assert_eq!(
        [&comparison["outcomes"]["verdict"], &comparison["runs"]["solve_rate"]["verdict"]],
        ["fell"; 2]
    );
    let text = folder.run("compare a b --fail-if solve_rate<-5pt --ignore-noise");
    assert!(text.stdout.contains("fell, by task"), "{}", text.stdout);
    assert_eq!(
        (text.status, text.stderr.contains("by 16% (8 points)")),
        (3, true),
        "{}",
        text.stderr
    );
}

#[test]
fn a_gate_on_solving_allows_for_tasks_that_crashed_or_went_missing() {
    let all = solving((0..20).map(|task| (task, Some(1))));
    let crashed = solving((0..20).map(|task| (task, (task < 10).then_some(1))));
    let folder = Folder::with(&[
        ("a", &all),
        ("crashed", &crashed),
        ("short", &solving((0..10).map(|task| (task, Some(1))))),
    ]);
    assert_eq!(folder.run("compare a crashed --fail-if solve_rate<-10%").status, 3);
    folder.run("compare a short --fail-if solve_rate<-10%").fails(1, "10 of the base's tasks");
    folder.write("others", solving((20..40).map(|task| (task, Some(1)))));
    folder.run("compare a others --fail-if solve_rate<-5pt").fails(1, "20 of the base's tasks");
    let tasks = &folder.run("compare a short --format json").json()["outcomes"];
    assert_eq!([&tasks["tasks"], &tasks["missing"], &tasks["lost"]], [10, 10, 0]);
}

#[test]
fn every_floor_on_solving_allows_for_what_is_missing() {
    let all = solving((0..20).map(|task| (task, Some(1))));
    let crashed = solving((0..20).map(|task| (task, (task < 10).then_some(1))));
    let folder = Folder::with(&[("a", &all), ("crashed", &crashed)]);
    folder.write("short", solving((0..10).map(|task| (task, Some(1)))));
    for (name, side) in [("taskless", &all), ("taskless_crashed", &crashed)] {
        folder.write(name, side.replace("\"task\"", "\"other\""));
    }
    for (command, lacking) in [
        ("a crashed --by format --fail-if-any solve_rate<0.9", "unsolved: 10 runs"),
        ("a short --by format --fail-if-any solve_rate<-5pt", "10 of the base's tasks"),
        ("a crashed --fail-if solve_rate<0.9", "unsolved: 10 runs"),
        ("taskless taskless_crashed --fail-if solve_rate<0.9", "unsolved: 10 runs"),
        ("taskless taskless_crashed --ignore-noise --fail-if solve_rate<-5pt", "unsolved: 10 runs"),
    ] {
        folder.run(&format!("compare {command}")).fails(1, lacking);
    }
    folder
        .run("report crashed --fail-if solve_rate<0.9 --fail-if calls_per_run>9")
        .fails(1, "unsolved: 10 runs");
    for command in [
        "a crashed --fail-if solve_rate<0.5",
        "crashed crashed --by format --fail-if-any solve_rate<-5pt",
        "a crashed --fail-if solve_rate>+5pt",
    ] {
        assert_eq!(folder.run(&format!("compare {command}")).status, 0, "{command}");
    }
    let of_mean = folder.run("compare a crashed -q --fail-if mean_reward<-5%").stderr;
    assert!(of_mean.contains("mean_reward leaves out 10 runs"), "{of_mean}");
}

#[test]
fn a_task_weighs_the_same_however_many_attempts_it_had() {
    let attempt = |task: u64, number: u64, is_solved: bool| {
        let event = with(call("a", 0, 5, None), "session", format!("s{task}-{number}"));
        with(with(event, "task", format!("t{task}")), "outcome", u8::from(is_solved).to_string())
    };
    let base = lines((0..30).map(|task| attempt(task, 0, task < 20)));
    let attempts = |task| {
        (0..if task < 10 { 5 } else { 1 }).map(move |number| attempt(task, number, task < 10))
    };
    let folder = Folder::with(&[("a", &base), ("b", &lines((0..30).flat_map(attempts)))]);
    let outcomes = &folder.run("compare a b --format json").json()["outcomes"];
    assert_eq!(outcomes["solve_rate"], json!({ "base": 0.6667, "new": 0.3333 }));
    let fell = folder.run("compare a b --fail-if solve_rate<-5pt");
    let row = fell.stdout.lines().find(|line| line.contains("by task")).unwrap();
    assert_eq!(Vec::from_iter(row.split_whitespace())[2..5], ["67%", "33%", "fell,"]);
    assert_eq!(fell.status, 3);
    assert_eq!(folder.run("compare b a --fail-if solve_rate<-4pt").status, 0);
}

#[test]
fn a_gate_on_each_group_decides_as_a_gate_on_that_group_alone() {
    let side = |attempts: &dyn Fn(u64) -> Vec<Option<u8>>| {
        let events = (0..16).flat_map(|task| {
            attempts(task).into_iter().enumerate().map(move |(number, reward)| {
                let event = with(call("a", 0, 5, None), "session", format!("s{task}-{number}"));
                let event = with(
                    with(event, "task", format!("t{task}")),
                    "suite",
                    ["A", "B"][task as usize / 8],
                );
                reward.map_or(event.clone(), |reward| with(event, "outcome", reward.to_string()))
            })
        });
        lines(events)
    };
    let folder = Folder::with(&[
        ("base", &side(&|_| vec![Some(1); 2])),
        ("uneven", &side(&|task| vec![Some((task < 9).into()); if task == 8 { 200 } else { 1 }])),
        ("crashed", &side(&|task| vec![(task < 9).then_some(1); 2])),
        ("short", &side(&|task| vec![Some(1); if task < 9 { 2 } else { 0 }])),
        ("half", &side(&|task| vec![Some(1); if task < 8 { 2 } else { 0 }])),
        ("noisy", &side(&|task| vec![Some((task < 15).into()); 2])),
    ]);
    for (new, gate, status) in [
        ("uneven", "solve_rate<-5pt", 3),
        ("crashed", "solve_rate<-5pt", 3),
        ("short", "solve_rate<0.9", 1),
        ("half", "mean_reward<0.5", 1),
        ("noisy", "solve_rate<-5pt", 3),
        ("noisy", "solve_rate<-5pt --ignore-noise", 0),
    ] {
        let of_each = folder.run(&format!("compare base {new} --by suite --fail-if-any {gate}"));
        let alone = folder.run(&format!("compare base {new} --where suite=B --fail-if {gate}"));
        assert_eq!([of_each.status, alone.status], [status; 2], "{new}: {gate}");
        assert!(!of_each.stderr.contains("suite=A"), "{}", of_each.stderr);
    }
}

#[test]
fn a_snapshots_groups_are_gated_on_solving_only_if_pooling_is_fair() {
    let side = |attempts: &[u64]| {
        let tasks = attempts.iter().enumerate();
        lines(tasks.flat_map(|(task, &count)| {
            (0..count).map(move |_| with(crate::logs::runs::chat(), "task_id", task))
        }))
    };
    let folder = Folder::with(&[("even", &side(&[2, 2])), ("uneven", &side(&[1, 3]))]);
    folder.run("snapshot even --by format -o s").ok();
    let against =
        |new| folder.run(&format!("compare s {new} --by format --fail-if-any solve_rate<-5pt"));
    assert_eq!(against("even").status, 0);
    against("uneven").fails(1, "a snapshot does not say");
}

#[test]
fn a_side_without_rewards_has_lost_only_if_its_runs_are_known_to_have_failed() {
    let side = |key: &str, value: Value| {
        lines((0..10).map(|task| {
            let run = with(with(crate::logs::runs::chat(), "task_id", task), "reward", Value::Null);
            with(run, key, value.clone())
        }))
    };
    let folder = Folder::with(&[
        ("a", &side("reward", json!(1))),
        ("crashed", &side("error", json!("out of memory"))),
        ("ungraded", &side("seed", json!(1))),
    ]);
    let crashed = folder.run("compare a crashed --format json").json();
    assert_eq!(
        [&crashed["outcomes"]["verdict"], &crashed["runs"]["solve_rate"]["verdict"]],
        ["fell"; 2]
    );
    assert!(
        !crashed["summary"].to_string().contains("not compared: solved"),
        "{}",
        crashed["summary"]
    );
    assert_eq!(folder.run("compare a crashed --fail-if solve_rate<-5pt").status, 3);
    assert_eq!(folder.run("compare a ungraded --format json").json()["outcomes"], Value::Null);
}

#[test]
fn sides_without_a_task_in_common_have_one_verdict_too() {
    let side = |first: u64, reward| solving((first..first + 20).map(|task| (task, Some(reward))));
    let comparison = Folder::with(&[("a", &side(0, 1)), ("b", &side(20, 0))])
        .run("compare a b --format json")
        .json();
    assert_eq!(
        [&comparison["outcomes"]["verdict"], &comparison["runs"]["solve_rate"]["verdict"]],
        ["fell"; 2]
    );
}

#[test]
fn sides_of_unequal_size_are_compared_for_each_run() {
    let folder = Folder::with(&[("a", &sessions(&[(10, 2); 4])), ("b", &sessions(&[(10, 2); 12]))]);
    let text = folder.run("compare a b").ok();
    assert!(
        text.contains("calls/run") && text.contains("10.0→10.0") && !text.contains("40→120"),
        "{text}"
    );
    let gated = folder.run("compare a b -q --fail-if errors>+10%");
    assert!(gated.stderr.contains("the totals of 4 and 12 runs"), "{}", gated.stderr);
}
