//! Tables of the counts that logs must give.
//!
//! After a header, each row has a path and then its calls, failures, unanswered calls, input tokens,
//! output tokens, timed calls and their time. A blank cell is not checked.

use std::path::Path;

use serde_json::Value;

use super::{agenttrace, event, run};

/// Reports on a path beside one more call, so that a log without calls has a report too.
fn report_beside_one_call(path: &Path) -> Result<Value, String> {
    let ran =
        run(agenttrace().args(["report", "--format", "json", "-"]).arg(path), event("").as_bytes());
    ran.stdout.parse().map_err(|_| ran.stderr)
}

/// Describes each row of `table` that the log under `folder` does not bear out. Only the logs in
/// `damaged` may have skipped records.
pub fn wrong_rows(table: &str, folder: &Path, damaged: &[&str]) -> Vec<String> {
    let mut wrong = Vec::new();
    for row in table.lines().skip(1) {
        let (file, expected) = row.split_once('\t').unwrap();
        let report = match report_beside_one_call(&folder.join(file)) {
            Ok(report) => report,
            Err(error) => {
                wrong.push(format!("{file}: {error}"));
                continue;
            }
        };
        let (totals, coverage) = (&report["totals"], &report["coverage"]);
        let count = |value: &Value| value.as_u64().unwrap();
        let counts = [
            count(&totals["total_events"]) - 1,
            count(&totals["total_errors"]),
            count(&coverage["unanswered_calls"]),
            count(&totals["total_input_tokens"]) + count(&coverage["unattributed_input_tokens"]),
            count(&totals["total_output_tokens"]) + count(&coverage["unattributed_output_tokens"]),
            count(&report["all_calls"]["timed_calls"]) - 1,
            count(&totals["total_duration_ms"]) - 2,
        ];
        let differs =
            |(cell, count): (&str, u64)| cell.parse().is_ok_and(|cell: u64| cell != count);
        let skipped = count(&coverage["skipped_records"]);
        if expected.split('\t').zip(counts).any(differs) || (skipped > 0) != damaged.contains(&file)
        {
            wrong.push(format!("{row}, but found {counts:?} and {skipped} skipped"));
        }
    }
    wrong
}
