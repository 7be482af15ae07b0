//! A report's groups as CSV.

use std::io::{self, Write};

use crate::Report;
use serde_json::{Map, Value, json};

use super::TableWriter;
use super::csv::Csv;

/// Writes a row for each group or, if there are none, for each tool. The columns are the keys, and then
/// the figures of the JSON.
pub fn write_groups(report: &Report, is_terminal: bool, output: &mut dyn Write) -> io::Result<()> {
    let row = |index: usize| match &report.groups {
        Some(groups) => groups.get(index).map(|group| flat(json!(group))),
        None => report.tools.get(index).map(|tool| flat(json!(tool))),
    };
    // The JSON leaves out some figures of some rows.
    let mut names = Map::new();
    (0..).map_while(row).for_each(|row| names.extend(row));
    let mut csv = Csv::new(names.keys().map(String::as_str), is_terminal, output)?;
    for row in (0..).map_while(row) {
        for name in names.keys() {
            match row.get(name).unwrap_or(&Value::Null) {
                Value::Null => csv.write_bare("")?,
                Value::String(text) => csv.write_text(text)?,
                number => csv.write_bare(&number.to_string())?,
            }
        }
        csv.end_row()?;
    }
    Box::new(csv).finish()
}

fn flat(row: Value) -> Map<String, Value> {
    let Value::Object(mut figures) = row else { return Map::new() };
    let mut row = Map::new();
    if let Some(Value::Object(keys)) = figures.shift_remove("key") {
        // A key may have the name of a figure.
        row.extend(keys.into_iter().map(|(name, value)| {
            (if figures.contains_key(&name) { format!("key.{name}") } else { name }, value)
        }));
    }
    row.extend(figures.into_iter().filter(|(_, value)| !value.is_array() && !value.is_object()));
    row
}
