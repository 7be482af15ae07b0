//! The rows of `runs` and `turns` must add up to the report.

use std::num::NonZeroUsize;

use agenttrace::{Input, Reader, Table};
use serde_json::Value;

/// Also checks that the rows are the same at any number of threads. `name` is for messages.
pub fn assert_rows_add_up<'a>(name: &str, inputs: impl Fn() -> Vec<Input<'a>>) {
    let Ok(report) = super::report(&Reader::new(), inputs()) else { return };
    let [runs, turns] = [Table::Runs, Table::Turns].map(|table| {
        let [alone, together] = [1, 3].map(|threads| {
            let reader = Reader::new().threads(NonZeroUsize::new(threads).unwrap());
            super::rows(&reader, inputs(), table).unwrap()
        });
        assert_eq!(alone, together, "{name}");
        alone
    });
    let each = |rows: &Value| rows.as_array().cloned().unwrap_or_default();
    let sum = |rows: &Value, key: &str| {
        each(rows).iter().filter_map(|row| row[key].as_u64()).sum::<u64>()
    };
    let count = |rows: &Value, key: &str| {
        each(rows).iter().filter(|row| !row[key].is_null()).count() as u64
    };
    for key in ["turns", "failed_turns", "input_tokens", "output_tokens"] {
        assert_eq!(sum(&runs, key), sum(&report["models"], key), "{name}: {key}");
    }
    let figure = |value: &Value| value.as_u64().unwrap_or(0);
    assert_eq!(
        [sum(&runs, "calls"), sum(&runs, "errors"), count(&runs, "run"), count(&runs, "error")],
        [
            &report["totals"]["total_events"],
            &report["totals"]["total_errors"],
            &report["runs"]["count"],
            &report["runs"]["failed"]
        ]
        .map(figure),
        "{name}"
    );
    let failed_turns = sum(&runs, "failed_turns");
    assert_eq!(
        [count(&turns, "status"), count(&turns, "error")],
        [sum(&runs, "turns") + failed_turns, failed_turns],
        "{name}"
    );
}
