//! Filters on keys, and time zones.

use serde_json::json;

use crate::support::{Folder, call, lines};

/// 2026-03-01T23:30:00Z, which is the next day in Paris.
const LATE_MS: u64 = 1_772_407_800_000;

#[test]
fn the_time_zone_governs_dates_and_the_times_shown() {
    let folder = Folder::with(&[("t", &lines([call("a", LATE_MS, 1, None)]))]);
    let calls = |flags: &str| {
        folder.run(&format!("report t --format json {flags}")).json()["all_calls"]["calls"].clone()
    };
    assert_eq!(calls("--since 2026-03-02"), json!(0));
    assert_eq!(calls("--since 2026-03-02 --timezone Europe/Paris"), json!(1));
    assert_eq!(calls("--until yesterday"), json!(1));
    assert_eq!(calls("--since today"), json!(0));
    let mut local = folder.command("report t --timezone local --format html");
    let page = crate::support::run(local.env("TZ", "Asia/Tokyo"), b"").ok();
    assert!(page.contains("2026-03-02 08:30:00"), "{page}");
    folder.run("report t --timezone Mars").fails(2, r#""Mars" is no time zone"#);
}
