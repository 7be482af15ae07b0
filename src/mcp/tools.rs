//! The tools. Each gives its result as JSON text.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::arguments::Arguments;
use super::fit::{MAX_ITEMS, fit};
use super::sandbox::Sandbox;
use crate::error::{Error, Result};
use crate::filter::Filter;
use crate::fold::Fold;
use crate::formats::Coverage;
use crate::input::{Input, Progress};
use crate::model::rules::NO_EVENTS;
use crate::reader::Reader;
use crate::report::Comparison;

const MAX_ERROR_BYTES: usize = 4 << 10;
const DEFAULT_TOP: u64 = 5;
const TIMELINE_BUCKETS: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    SummarizeTrace,
    SummarizeTraceFile,
    ReportTraceFile,
    CompareTraceFiles,
}

impl Tool {
    pub const ALL: [Self; 4] = [
        Self::SummarizeTrace,
        Self::SummarizeTraceFile,
        Self::ReportTraceFile,
        Self::CompareTraceFiles,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::SummarizeTrace => "summarize_trace",
            Self::SummarizeTraceFile => "summarize_trace_file",
            Self::ReportTraceFile => "report_trace_file",
            Self::CompareTraceFiles => "compare_trace_files",
        }
    }

    pub fn reads_files(self) -> bool {
        self != Self::SummarizeTrace
    }

    pub fn run(
        self,
        arguments: Arguments,
        sandbox: &Sandbox,
        progress: &Progress,
    ) -> Result<String> {
        let mut files = Files { arguments: &arguments, sandbox, progress, caveats: Vec::new() };
        let (mut reply, omitted) = match self {
            Self::SummarizeTrace => return summarize_inline(arguments),
            Self::SummarizeTraceFile => files.summarize()?,
            Self::ReportTraceFile => files.report()?,
            Self::CompareTraceFiles => files.compare()?,
        };
        if !files.caveats.is_empty() {
            reply["caveats"] = files.caveats.into();
        }
        Ok(fit(&reply, &omitted))
    }

    pub fn explain(self, error: &Error) -> String {
        // It may quote an argument.
        let mut message = error.to_string();
        message.truncate(message.floor_char_boundary(MAX_ERROR_BYTES));
        match error.lenient_remedy().filter(|_| self.reads_files()) {
            Some(remedy) => format!("{message}\nWith lenient set to true, it would {remedy}."),
            None => message,
        }
    }
}

pub fn summarize_inline(arguments: Arguments) -> Result<String> {
    let max_errors = arguments.count("max_errors");
    let fold = arguments
        .fault
        .map(Err)
        .or(arguments.events)
        .unwrap_or_else(|| Err(Error::invalid(NO_EVENTS)))?;
    let mut summary = fold.max_errors(max_errors?.unwrap_or(u64::MAX)).into_summary()?;
    let mut json = br#"{"tools":"#.to_vec();
    append_list(&mut json, summary.tools().map(Ok))?;
    json.extend(br#","errors":"#);
    append_list(&mut json, summary.errors()?)?;
    json.extend(format!(r#","totals":{}}}"#, json!(summary.totals())).bytes());
    Ok(String::from_utf8(json).expect("serde_json writes UTF-8"))
}

fn append_list(
    json: &mut Vec<u8>,
    items: impl Iterator<Item = Result<impl Serialize>>,
) -> Result<()> {
    json.push(b'[');
    for (index, item) in items.enumerate() {
        json.extend((index > 0).then_some(b','));
        serde_json::to_writer(&mut *json, &item?).map_err(|error| Error::writing(error.into()))?;
    }
    json.push(b']');
    Ok(())
}

/// A reply, and how many items of each kind it already lacks.
type Reply = (Value, Map<String, Value>);

struct Files<'a> {
    arguments: &'a Arguments,
    sandbox: &'a Sandbox,
    progress: &'a Progress,
    caveats: Vec<String>,
}

impl Files<'_> {
    fn summarize(&mut self) -> Result<Reply> {
        let wanted = self.arguments.count("max_errors")?.unwrap_or(u64::MAX);
        let fold = Fold::new().max_errors(wanted.min(MAX_ITEMS as u64));
        let (fold, coverage) = self.fold("path", fold, Filter::default())?;
        let mut summary = fold.into_summary()?;
        let totals = summary.totals();
        let tools: Vec<_> = summary.tools().take(MAX_ITEMS).map(|tool| json!(tool)).collect();
        // Each is cut as it comes, since a message can be 16 MiB.
        let errors = summary.errors()?.map(|failure| Ok(super::fit::precut(json!(failure?))));
        let errors: Vec<_> = errors.collect::<Result<_>>()?;
        let omitted = counts([
            ("tools", totals.distinct_tools - tools.len() as u64),
            ("errors", totals.total_errors.min(wanted) - errors.len() as u64),
            ("skipped_records", coverage.skipped_records),
            ("skipped_bytes", coverage.skipped_bytes),
            ("skipped_files", coverage.skipped_files),
        ]);
        Ok((json!({ "tools": tools, "errors": errors, "totals": totals }), omitted))
    }

    fn report(&mut self) -> Result<Reply> {
        let top = self.arguments.count("top")?.unwrap_or(DEFAULT_TOP);
        let mut report = self.report_of("path")?;
        report.keep_top(top.try_into().unwrap_or(usize::MAX));
        report.timeline = report.coarse_timeline(TIMELINE_BUCKETS);
        let omitted = counts([
            ("tools", shorten(&mut report.tools)),
            ("causes", shorten(&mut report.causes)),
        ]);
        Ok((json!(report), omitted))
    }

    fn compare(&mut self) -> Result<Reply> {
        self.sandbox.resolve(self.arguments.required_string("new")?)?;
        let mut comparison = Comparison::new(&self.report_of("base")?, &self.report_of("new")?);
        let omitted = counts([
            ("tools", shorten(&mut comparison.tools)),
            ("new_tools", shorten(&mut comparison.new_tools)),
            ("gone_tools", shorten(&mut comparison.gone_tools)),
            ("new_causes", shorten(&mut comparison.new_causes)),
            ("gone_causes", shorten(&mut comparison.gone_causes)),
        ]);
        Ok((json!(comparison), omitted))
    }

    fn report_of(&mut self, key: &str) -> Result<crate::report::Report> {
        let is_verbatim = self.arguments.flag("no_redact")?;
        let mut report = self
            .fold(key, Fold::detailed().max_errors(0), self.arguments.filter()?)?
            .0
            .into_report()?;
        if !is_verbatim {
            report.redact();
        }
        Ok(report)
    }

    /// Reads the path in the argument `key`.
    fn fold(&mut self, key: &str, mut fold: Fold, filter: Filter) -> Result<(Fold, Coverage)> {
        let path = self.sandbox.resolve(self.arguments.required_string(key)?)?;
        let reader =
            Reader::new().confined_to(self.sandbox.roots.clone()).progress(self.progress.clone());
        let reading = self
            .arguments
            .configure(reader)?
            .filter(filter)
            .fold([Input::path(path)], &mut fold)?;
        self.caveats.extend(reading.caveats.into_iter().chain(fold.caveats()));
        let examples = reading.coverage.skipped_examples.iter().filter(|_| fold.detail.is_none());
        self.caveats.extend(
            examples.map(|skipped| format!("skipped {}: {}", skipped.file, skipped.reason)),
        );
        Ok((fold, reading.coverage))
    }
}

/// Drops what cannot fit before it is turned into a `Value`, and returns how much that was.
fn shorten<T>(items: &mut Vec<T>) -> u64 {
    items.drain(items.len().min(MAX_ITEMS)..).len() as u64
}

fn counts<const N: usize>(counts: [(&str, u64); N]) -> Map<String, Value> {
    let counts = counts.into_iter().filter(|&(_, count)| count > 0);
    counts.map(|(key, count)| (key.to_owned(), count.into())).collect()
}
