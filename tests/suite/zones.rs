//! Days and times are in the user's own zone, and a snapshot keeps the zone that it was made in.

use serde_json::{Value, json};

use crate::support::{Folder, Ran, call, lines, run};

/// It has one call, at 23:30 UTC on 4 March 2026.
fn folder() -> Folder {
    Folder::with(&[("t", &lines([call("a", 1_772_667_000_000, 1, None)]))])
}

fn in_zone(folder: &Folder, zone: &str, arguments: &str) -> Ran {
    run(folder.command(arguments).env("TZ", zone), b"")
}

fn groups(ran: Ran) -> Value {
    ran.json()["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["key"], it["calls"]]))
        .collect()
}

#[test]
fn keys_filters_and_times_follow_the_users_zone() {
    let folder = folder();
    let by_minute = |flags| {
        groups(in_zone(
            &folder,
            "Asia/Tokyo",
            &format!("report t --by minute --format json {flags}"),
        ))
    };
    assert_eq!(by_minute(""), json!([[{ "minute": "2026-03-05 08:30" }, 1]]));
    assert_eq!(by_minute("--timezone UTC"), json!([[{ "minute": "2026-03-04 23:30" }, 1]]));
    for (zone, count) in [("Asia/Tokyo", 1), ("JST-9", 1), ("UTC", 0), ("No/Where", 0)] {
        assert_eq!(
            in_zone(&folder, zone, "events t --since 2026-03-05").ok().lines().count(),
            count,
            "{zone}"
        );
    }
    assert!(in_zone(&folder, "Asia/Tokyo", "calls t").ok().contains("2026-03-05 08:30:00"));
}

#[test]
fn a_snapshot_keeps_its_zone_unless_another_is_asked_for() {
    let folder = folder();
    in_zone(&folder, "Asia/Tokyo", "snapshot t --by day -o s").ok();
    let in_lima = |arguments: &str| {
        in_zone(&folder, "America/Lima", &format!("{arguments} --by day --format json"))
    };
    for (inputs, calls) in [("s", 1), ("s t", 2), ("t s", 2)] {
        assert_eq!(
            groups(in_lima(&format!("report {inputs}"))),
            json!([[{ "day": "2026-03-05" }, calls]]),
            "{inputs}"
        );
    }
    for sides in ["s t", "t s"] {
        assert_eq!(
            groups(in_lima(&format!("compare {sides}"))),
            json!([[{ "day": "2026-03-05" }, { "base": 1, "new": 1 }]])
        );
    }
    let piped =
        folder.pipe(std::fs::read(folder.path("s")).unwrap(), "report --by day --format json");
    assert_eq!(groups(piped), json!([[{ "day": "2026-03-05" }, 1]]));
    let piped = folder.pipe(std::fs::read(folder.path("s")).unwrap(), "compare t - --by day");
    piped.fails(1, "those of the new trace in Asia/Tokyo");
    in_lima("report s --timezone UTC").fails(1, "day (Asia/Tokyo)");
}

#[test]
fn a_snapshots_times_are_shown_in_its_zone_without_its_groups_too() {
    let folder = folder();
    in_zone(&folder, "Asia/Tokyo", "snapshot t --by day -o s").ok();
    in_zone(&folder, "Europe/Paris", "snapshot t --by day -o other").ok();
    let report = |flags| in_zone(&folder, "America/Lima", &format!("report s --all {flags}")).ok();
    assert!(report("").contains("2026-03-05 08:30"), "{}", report(""));
    assert!(report("--timezone UTC").contains("2026-03-04 23:30"));
    folder.run("compare s other").ok();
    folder.run("compare s other --by day").fails(1, "make it again in that zone");
}

#[test]
fn a_key_of_the_calendar_equals_any_time_within_it() {
    let folder = folder();
    let events = |test: &str| in_zone(&folder, "UTC", &format!("events t --where {test}"));
    for (test, count) in [
        ("hour=2026-03-04T23:00", 1),
        ("minute=2026-03-04T23:30", 1),
        ("minute!=2026-03-04T23:30", 0),
        ("week=2026-03-02", 1),
        ("day=2026-03-0?", 1),
    ] {
        assert_eq!(events(test).ok().lines().count(), count, "{test}");
    }
    events("day=03/04/2026").fails(2, "a date as in 2026-03-01");
    for test in ["day=2026-12-01", "day>=2026-12-01"] {
        assert!(events(test).stderr.contains("the input covers 2026-03-04 23:30"), "{test}");
    }
}
