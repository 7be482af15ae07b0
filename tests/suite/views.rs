//! What a result shows is decided once, so every form has the same findings and figures.

use regex::Regex;
use serde_json::{Value, json};

use crate::logs::claude_code::{result, tool_use};
use crate::logs::failed_turns::rate_limit;
use crate::logs::story::asks;
use crate::support::client::Client;
use crate::support::{Folder, agenttrace, call, column, in_project, lines, run, with};

/// Prints a result for the examples on a screen of some width.
fn drawn(arguments: &str, columns: usize) -> String {
    let mut command = agenttrace();
    command.current_dir(in_project("examples")).env("COLUMNS", columns.to_string());
    run(command.args(arguments.split(' ')), b"").ok()
}

/// Takes a form's markup away, and gives what is left with single spaces.
fn plain(drawn: &str, form: &str) -> String {
    let markup = match form {
        // What only a page can do goes too: it opens rows, draws pictures and links to its sections.
        "html" => {
            r#"(?s)<head>.*</head>|<(?:h1|nav|script|footer)[ >].*?</(?:h1|nav|script|footer)>|<details class="inside">.*?</details>|<(?:pre|svg)[ >].*?</(?:pre|svg)>|<div class="(?:own-)?ticks".*?</div>|<div class="chart".*?<output|<[^>]*>"#
        }
        "markdown" => r"(?s)^## [^\n]*|```text.*?```|\*\*|&emsp;|<br>|\|",
        _ => r"(?m)^.* peak \S+\n(?:.* peak \S+\n)?.*$",
    };
    let text = Regex::new(markup).unwrap().replace_all(drawn, " ");
    let spellings = [
        ("&#8203;", ""),
        ("\\", ""),
        ("&quot;", "\""),
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&amp;", "&"),
    ];
    let text = spellings.iter().fold(text.into_owned(), |text, (from, to)| text.replace(from, to));
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// Returns each word that is a figure, sorted. The numbers of the findings are none.
fn figures(plain: &str) -> Vec<&str> {
    let figure = Regex::new(r"^[(~≥≤≈<+$-]*\d[\d.,]*[\w%.→≥≤$]*[\w%)]$|^\d$").unwrap();
    let mut figures = Vec::from_iter(plain.split(' ').filter(|word| figure.is_match(word)));
    figures.sort_unstable();
    figures.dedup();
    figures
}

#[test]
fn every_form_has_the_same_findings_and_figures() {
    let mut client =
        Client::initialized(agenttrace().args(["mcp", "--allow"]).arg(in_project("examples")));
    for input in ["session.jsonl", "claude-code.jsonl", "runs.jsonl", "spans.jsonl"] {
        let report: Value =
            serde_json::from_str(&drawn(&format!("report {input} --format json"), 80)).unwrap();
        let findings = column(&report["findings"], "text");
        let reply = client.call("report_trace_file", json!({ "path": input })).unwrap();
        assert_eq!(column(&reply["findings"], "text"), findings);
        for (form, flags) in [("text", ""), ("text", " --all"), ("markdown", ""), ("html", "")] {
            let text = plain(&drawn(&format!("report {input} --format {form}{flags}"), 80), form);
            for finding in findings.as_array().unwrap() {
                assert!(
                    text.contains(finding.as_str().unwrap()),
                    "{form}{flags} lacks {finding}: {text}"
                );
            }
        }
    }
    // The width of a chart's bars follows the room that it has, and each form explains its columns elsewhere.
    let own = Regex::new(r"\(\w+( \w+)? a bar|p95: 95%").unwrap();
    for command in [
        "report session.jsonl --all --top 50",
        "report claude-code.jsonl --all --top 50 --by day",
        "report runs.jsonl --all --top 50",
        "compare spans.jsonl --split service.version=2.3.0,2.4.0 --top 50",
        "compare runs.jsonl --split checkpoint=v1,v2 --top 50",
        "show spans.jsonl --run 6cad",
        "show claude-code.jsonl --run fix --run bump",
    ] {
        let [text, markdown, html] = ["text", "markdown", "html"].map(|form| {
            own.replace_all(&plain(&drawn(&format!("{command} --format {form}"), 400), form), "")
                .into_owned()
        });
        assert!(figures(&text).len() > 8, "{text}");
        assert_eq!(figures(&markdown), figures(&text), "{command}");
        assert_eq!(figures(&html), figures(&text), "{command}");
    }
}

#[test]
fn a_narrow_first_screen_keeps_every_finding_and_four_tools() {
    for input in ["session.jsonl", "claude-code.jsonl", "claude-code.jsonl --run fix"] {
        let report: Value =
            serde_json::from_str(&drawn(&format!("report {input} --format json"), 80)).unwrap();
        for columns in [60, 80, 120] {
            let text = drawn(&format!("report {input}"), columns);
            let findings = report["findings"].as_array().unwrap().len();
            assert!(text.contains(&format!("{findings}. ")), "{text}");
            for tool in report["tools"].as_array().unwrap().iter().take(4) {
                let start = &tool["tool"].as_str().unwrap()[..4];
                assert!(
                    text.lines().any(|line| line.starts_with(start)),
                    "{start} at {columns}\n{text}"
                );
            }
        }
    }
}

#[test]
fn groups_come_first_with_a_hundred_rows_and_one_for_the_rest() {
    let trace =
        lines((0..130).map(|number| {
            with(call("t", 0, 1000 - number, None), "team", format!("team{number}"))
        }));
    let text = Folder::new().pipe(trace, "report --by team").ok();
    assert!(text.starts_with("Groups by team"), "{text}");
    let rows = Vec::from_iter(
        text.lines().skip(2).take(101).map(|line| Vec::from_iter(line.split_whitespace())),
    );
    assert_eq!((rows[99][0], &rows[100][..3]), ("team99", &["(the", "rest)", "30"][..]));
}

#[test]
fn sessions_go_by_title_and_by_enough_of_their_ids() {
    let session = |id: &str| {
        let title = json!({ "type": "ai-title", "aiTitle": format!("Title {}", &id[35..]), "sessionId": id });
        let log = [title, tool_use(1, id, id, "Read", 1), result(2, id, json!(""), false)];
        lines(log.map(|record| with(record, "sessionId", id)))
    };
    let first = "4a1c7e52-0b7d-4c1e-9f3a-000000000001";
    for (second, shown) in [
        ("9b2d8f63-0b7d-4c1e-9f3a-000000000002", &first[..8]),
        ("4a1c7e52-0b7d-4c1e-9f3a-000000000002", "00001"),
    ] {
        let folder =
            Folder::with(&[("d/1.jsonl", &session(first)), ("d/2.jsonl", &session(second))]);
        let text = folder.run("report d --by session --arguments --format markdown").ok();
        assert!(text.contains(&format!("{shown} | Title 1 |")), "{text}");
    }
}

#[test]
fn a_story_shows_its_costliest_prompts_and_a_page_opens_them() {
    let exchange = |number: u64| {
        let (id, second) = (format!("c{number}"), 10 * number);
        let mut turn =
            tool_use(second + 1, &id, &id, "Read", if number == 57 { 900_000 } else { 1 });
        turn["message"]["model"] = "claude-sonnet-4-5".into();
        [asks(second, &format!("wish{number}")), turn, result(second + 2, &id, json!(""), false)]
    };
    let log = lines((1..=60).flat_map(exchange));
    let text = Folder::new().pipe(&log, "report --arguments").ok();
    assert!(
        text.contains("Costliest prompts") && text.lines().any(|line| line.ends_with("wish57")),
        "{text}"
    );
    let page = Folder::new().pipe(&log, "report --format html").ok();
    assert!(page.contains("<summary>The steps of prompt 57, $13.50</summary>"));
    // A report gets shared, so what it opens has no more of the user's words than the rest of it.
    assert!(!page.contains("wish57") && !page.contains("wish1"));
}

#[test]
fn every_finding_opens_to_its_evidence() {
    let calls = (0..9).map(|number| {
        with(
            call(if number == 0 { "big" } else { "small" }, 0, 1, None),
            "input_tokens",
            if number == 0 { 90_000 } else { 1 },
        )
    });
    let findings =
        Folder::new().pipe(lines(calls), "report --format json").json()["findings"].take();
    assert_eq!(findings[0]["evidence"], json!([{ "name": "big", "tokens": 90_000, "count": 1 }]));
    for flags in [
        "session.jsonl",
        "claude-code.jsonl",
        "runs.jsonl --by checkpoint",
        "spans.jsonl --by service.version",
    ] {
        let report: Value =
            serde_json::from_str(&drawn(&format!("report {flags} --format json"), 80)).unwrap();
        for finding in report["findings"].as_array().unwrap() {
            assert!(finding["evidence"][0].is_object(), "{flags}: {finding}");
        }
    }
}

#[test]
fn dollars_by_day_and_by_project_are_those_of_the_groups() {
    for key in ["day", "project"] {
        let command =
            format!("report claude-code.jsonl --by {key} --timezone Asia/Tokyo --format json");
        let report: Value = serde_json::from_str(&drawn(&command, 80)).unwrap();
        let (groups, rows) = (
            report["groups"].as_array().unwrap(),
            report[format!("cost_by_{key}")].as_array().unwrap(),
        );
        assert_eq!(groups.len(), rows.len());
        for group in groups {
            let row = rows.iter().find(|row| row[key] == group["key"][key]).unwrap();
            assert!(row["cost_usd"].is_f64() && row["cost_usd"] == group["cost_usd"], "{row}");
        }
    }
}

#[test]
fn failed_requests_are_drawn_over_time() {
    let log = [asks(0, "go"), rate_limit(1), rate_limit(2), tool_use(600, "m", "a", "Read", 1)];
    let timeline =
        Folder::new().pipe(lines(&log), "report --format json").json()["turn_timeline"].take();
    assert!(timeline.to_string().contains(r#""failed_turns":2"#), "{timeline}");
    assert!(
        Folder::new()
            .pipe(lines(&log), "report --all")
            .ok()
            .contains("Requests to models over time")
    );
}

#[test]
fn a_tools_p95_is_of_its_work() {
    let waited = |_| with(call("Edit", 0, 60_000, None), "work_ms", 50);
    let text = Folder::new().pipe(lines((0..20).map(waited)), "report").ok();
    let row = Vec::from_iter(
        text.lines().find(|line| line.starts_with("Edit")).unwrap().split_whitespace(),
    );
    assert_eq!(row[row.len() - 3..], ["50ms"; 3], "{text}");
}

#[test]
fn an_error_that_all_tools_have_is_blamed_on_none() {
    let of_tool = |tool| {
        (0..30).map(move |number| {
            call(tool, number, 5, (number % 2 == 0).then_some("sandbox is gone"))
        })
    };
    let report = Folder::new()
        .pipe(lines(["a", "b", "c", "d"].into_iter().flat_map(of_tool)), "report --format json")
        .json();
    let finding = &report["findings"][0];
    assert_eq!((&finding["count"], finding.get("tool")), (&json!(60), None), "{finding}");
}

#[test]
fn a_comparisons_page_opens_with_its_verdict_and_names_its_sides_and_tasks() {
    let page = drawn("compare runs.jsonl --split checkpoint=v1,v2 --format html", 80);
    assert!(
        page.contains("<title>agenttrace comparison: checkpoint=v1 against checkpoint=v2</title>")
    );
    let text = plain(&page, "html");
    assert!(
        text.starts_with("Of 8 tasks on both sides") && text.contains("gained 8 cache, config"),
        "{text}"
    );
}
