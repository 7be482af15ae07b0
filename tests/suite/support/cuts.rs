//! Cuts a session's log in two, and compares what the parts give with what the whole does.

use agenttrace::internals::Archive;
use agenttrace::{Input, Reader};
use serde_json::{Value, json};

/// A longer log is cut at this many lines, spread evenly.
const MAX_CUTS: usize = 60;

/// Returns the numbers of the lines after which a cut changes a figure, each with how the parts were read.
pub fn harmful_cuts(log: &str) -> Vec<(usize, &'static str)> {
    let (expected, lines) = (figures(&[log.as_bytes()]), Vec::from_iter(log.split_inclusive('\n')));
    assert_ne!(expected, Value::Null, "the whole log should have something to count");
    let mut harmful = Vec::new();
    for line in (1..lines.len()).step_by(lines.len().div_ceil(MAX_CUTS)) {
        let (first, rest) = (lines[..line].concat(), lines[line..].concat());
        let [first, rest, whole] = [&first, &rest, log].map(|text| text.as_bytes());
        let mut readings = vec![
            ("in two files", figures(&[rest, first])),
            ("beside the whole", figures(&[rest, whole, first])),
        ];
        // The command refuses a first part that has no row and no header, so nobody deletes it.
        if let Some(archive) = added(None, first) {
            let archive = added(Some(&archive), rest).unwrap_or(archive);
            readings.push(("archived apart", figures(&[&archive])));
        }
        let wrong = readings.into_iter().filter(|(_, found)| *found != expected);
        harmful.extend(wrong.map(|(how, _)| (line, how)));
    }
    harmful
}

fn added(archive: Option<&[u8]>, log: &[u8]) -> Option<Vec<u8>> {
    let mut opened = archive
        .map_or_else(Archive::new, |it| Archive::open(Input::reader("archive", it)).unwrap());
    Reader::new().archive([Input::reader("log", log)], &mut opened).ok()?;
    let mut written = Vec::new();
    opened.write(&mut written).unwrap();
    Some(written)
}

/// Returns the calls, failures, turns, runs, tokens, dollars, prompts and starting context, or null for an error.
fn figures(inputs: &[&[u8]]) -> Value {
    let inputs =
        inputs.iter().zip(["a", "b", "c"]).map(|(&input, name)| Input::reader(name, input));
    let Ok(report) = super::report(&Reader::new(), inputs) else { return Value::Null };
    let pick =
        |row: &Value, keys: &str| Vec::from_iter(keys.split(' ').map(|key| row[key].to_string()));
    let table = |name: &str, keys| {
        let mut rows = Vec::from_iter(
            report[name].as_array().into_iter().flatten().map(|row| pick(row, keys)),
        );
        rows.sort();
        rows
    };
    json!([
        pick(&report["totals"], "total_events total_errors total_input_tokens total_output_tokens"),
        table("tools", "tool calls"),
        table("models", "model turns failed_turns input_tokens output_tokens cost_usd"),
        table("prompts", "prompt turns calls input_tokens"),
        report["runs"]["count"],
        report["context"]["start_tokens"],
    ])
}
