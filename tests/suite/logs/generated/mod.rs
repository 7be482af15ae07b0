//! Traces with known counts in every format, and the properties that hold for them all.

mod archives;
mod identity;
mod searches;
mod spellings;
mod sums;
mod vanishing;
mod writers;

use agenttrace::{Coverage, Fold, Format, Input, Reader};
use proptest::prelude::*;
use serde_json::{Value, json};

/// Each call has a turn of its own, which uses these tokens.
const INPUT_TOKENS: u64 = 10;
const OUTPUT_TOKENS: u64 = 2;

#[derive(Clone, Debug)]
struct Call {
    number: u64,
    tool: &'static str,
    has_failed: bool,
    /// What the tool printed.
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    /// The record is the half of a pair that makes a call, or the half that answers it.
    Half,
    /// The record has a call and its result.
    Whole,
    /// The record is a header, or has only usage.
    Other,
}

/// One session, trace or run.
#[derive(Clone, Debug)]
struct Trace {
    records: Vec<(Part, Value)>,
    /// Puts the records into the top-level values of a file.
    wrap: fn(Vec<Value>) -> Vec<Value>,
    has_tokens: bool,
    /// Without ids, a record that is written twice cannot be told from a call that was made twice.
    has_ids: bool,
}

impl Trace {
    fn values(&self) -> Vec<Value> {
        (self.wrap)(self.records.iter().map(|(_, record)| record.clone()).collect())
    }
}

#[derive(Debug, Default, PartialEq)]
struct Figures {
    calls: u64,
    failures: u64,
    input_tokens: u64,
    output_tokens: u64,
}

impl Figures {
    fn of(calls: &[Call], has_tokens: bool) -> Self {
        let turns = if has_tokens { calls.len() as u64 } else { 0 };
        Self {
            calls: calls.len() as u64,
            failures: calls.iter().filter(|call| call.has_failed).count() as u64,
            input_tokens: turns * INPUT_TOKENS,
            output_tokens: turns * OUTPUT_TOKENS,
        }
    }

    fn read(files: &[Vec<u8>]) -> agenttrace::Result<(Self, Coverage)> {
        let mut fold = Fold::detailed();
        let inputs = files.iter().map(|file| Input::reader("t", file.as_slice()));
        let coverage = Reader::new().fold(inputs, &mut fold)?.coverage;
        let totals = json!(fold.into_report()?)["totals"].take();
        let total = |key: &str| totals[key].as_u64().unwrap();
        let figures = Self {
            calls: total("total_events"),
            failures: total("total_errors"),
            input_tokens: total("total_input_tokens") + coverage.unattributed_input_tokens,
            output_tokens: total("total_output_tokens") + coverage.unattributed_output_tokens,
        };
        Ok((figures, coverage))
    }
}

/// The counts by which coverage owns up to what is in no figure.
fn losses(coverage: &Coverage) -> u64 {
    coverage.skipped_records
        + coverage.duplicate_calls
        + coverage.unanswered_calls
        + coverage.unmatched_results
}

fn formats() -> impl Iterator<Item = Format> {
    Format::ALL.iter().copied().filter(|&format| format != Format::Events)
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let tools = proptest::sample::select(vec!["get", "find", "böök"]);
    let call = (tools, any::<bool>(), r#"[a-z <>"\\/\{\}\[\]\n\té😀]{0,20}"#);
    proptest::collection::vec(call, 2..6).prop_map(|calls| {
        let numbered = calls.into_iter().zip(1..);
        numbered
            .map(|((tool, has_failed, text), number)| Call { number, tool, has_failed, text })
            .collect()
    })
}
