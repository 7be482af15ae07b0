//! The tools that read files.

use std::path::{MAIN_SEPARATOR, PathBuf};

use serde_json::{Map, Value, json};

use super::arguments::Arguments;
use super::fit::{MAX_ITEMS, Reply, leaders, precut};
use super::sandbox::Sandbox;
use crate::error::{Error, Result};
use crate::query::fold::Fold;
use crate::query::report::{Comparison, Metrics, Report, RowSelection, Selection, Table};
use crate::query::summary::{Failure, ToolSummary};
use crate::read::files::{LocalLogs, Reader, Reading};
use crate::scan::input::{Input, Progress};
use crate::table::Coverage;
use crate::table::filter::{Filter, Split};
use crate::table::secrets::Secrets;

const DEFAULT_TOP: u64 = 3;
/// These figures of each group are few enough for all groups to fit.
const BRIEF_FIGURES: [&str; 7] = [
    "runs",
    "calls",
    "errors",
    "total_duration_ms",
    "model_input_tokens",
    "model_output_tokens",
    "cost_usd",
];
const TIMELINE_BUCKETS: usize = 12;
const TIMELINE_BUCKETS_IF_CUT: usize = 4;

pub struct Files<'a> {
    pub arguments: &'a Arguments,
    pub sandbox: &'a Sandbox,
    pub progress: &'a Progress,
    pub caveats: Vec<String>,
}

impl Files<'_> {
    pub fn summarize(&mut self) -> Result<Reply> {
        let wanted = self.arguments.count("max_errors")?.unwrap_or(u64::MAX);
        let fold = Fold::new().max_errors(wanted.min(MAX_ITEMS as u64));
        let (fold, Reading { coverage, .. }) = self.fold("path", fold, Filter::default())?;
        self.name_skipped(&coverage);
        let mut summary = fold.into_summary()?;
        let totals = summary.totals();
        let secrets = Secrets::shown_if(self.arguments.shows_secrets()?);
        let tools = summary.tools().take(MAX_ITEMS);
        let tools: Vec<_> = tools
            .map(|tool| json!(ToolSummary { tool: &secrets.text(tool.tool), ..tool }))
            .collect();
        // Each is cut as it comes, since a message can be 16 MiB.
        let errors = summary.errors()?.map(|failure| {
            let Failure { index, tool, error } = failure?;
            let error = error.as_deref().map(|message| secrets.text(message));
            Ok(precut(json!({ "index": index, "tool": secrets.text(tool), "error": error })))
        });
        let errors: Vec<_> = errors.collect::<Result<_>>()?;
        let omitted = counts([
            ("tools", totals.distinct_tools - tools.len() as u64),
            ("errors", totals.total_errors.min(wanted) - errors.len() as u64),
            ("skipped_records", coverage.skipped_records),
            ("skipped_bytes", coverage.skipped_bytes),
            ("skipped_files", coverage.skipped_files),
        ]);
        Ok(Reply {
            value: json!({ "tools": tools, "errors": errors, "totals": totals }),
            omitted,
            ..Reply::default()
        })
    }

    pub fn report(&mut self) -> Result<Reply> {
        let top = self.arguments.count("top")?.unwrap_or(DEFAULT_TOP);
        let order = self.arguments.group_order()?;
        let mut report = self.report_of("path", self.arguments.detailed_fold()?)?;
        if let Some(order) = order {
            report.sort_groups(&order);
        }
        report.keep_top(top.try_into().unwrap_or(usize::MAX));
        report.timeline = report.coarse_timeline(TIMELINE_BUCKETS);
        // The client can list the rows behind a finding if it needs them.
        report.findings.iter_mut().for_each(|finding| finding.evidence.clear());
        let omitted = counts([
            ("tools", keep_leaders(&mut report.tools, |tool| &tool.metrics)),
            (
                "groups",
                report
                    .groups
                    .as_mut()
                    .map_or(0, |groups| keep_leaders(groups, |group| &group.metrics)),
            ),
            ("causes", shorten(&mut report.causes)),
            ("prompts", shorten(&mut report.prompts)),
            ("run_causes", shorten(&mut report.run_causes)),
            ("turn_causes", shorten(&mut report.turn_causes)),
        ]);
        let mut if_cut = self.folder()?;
        if_cut.insert("timeline".into(), json!(report.coarse_timeline(TIMELINE_BUCKETS_IF_CUT)));
        let mut value = json!(report);
        if let Some(groups) = value.as_object_mut().and_then(|report| report.shift_remove("groups"))
        {
            if_cut.extend(in_brief(&groups).map(|brief| ("groups_in_brief".to_owned(), brief)));
            value.as_object_mut().expect("it is a report").shift_insert(1, "groups".into(), groups);
        }
        let is_modest = !self.arguments.has("top") && report.groups.is_none();
        Ok(Reply { value, omitted, if_cut, is_modest })
    }

    pub fn compare(&mut self) -> Result<Reply> {
        let fold = || self.arguments.detailed_fold().map(Fold::with_runs_of_events);
        let folds = [fold()?, fold()?];
        let mut comparison = match self.arguments.split()? {
            Some(split) => self.compare_halves(&split, folds)?,
            None => {
                self.inputs("new")?;
                let [base, new] = folds;
                Comparison::new(&self.report_of("base", base)?, &self.report_of("new", new)?)
            }
        };
        let omitted = counts([
            ("tools", shorten(&mut comparison.tools)),
            ("new_tools", shorten(&mut comparison.new_tools)),
            ("gone_tools", shorten(&mut comparison.gone_tools)),
            ("new_causes", shorten(&mut comparison.new_causes)),
            ("gone_causes", shorten(&mut comparison.gone_causes)),
            ("changed_causes", shorten(&mut comparison.changed_causes)),
            ("groups", comparison.groups.as_mut().map_or(0, shorten)),
        ]);
        Ok(Reply { value: json!(comparison), omitted, ..Reply::default() })
    }

    pub fn list(&mut self) -> Result<Reply> {
        let default = Selection::default();
        let wanted = self.arguments.count("top")?.unwrap_or(default.len as u64);
        let (order, shows_secrets) = (self.arguments.order()?, self.arguments.shows_secrets()?);
        let selection =
            Selection { order, len: wanted.min(MAX_ITEMS as u64) as usize, shows_secrets };
        let reader = self.reader("path", self.arguments.filter()?)?;
        let (listing, reading) = reader.list(self.inputs("path")?, selection)?;
        let calls: Vec<_> = listing.calls.iter().map(|call| precut(json!(call))).collect();
        let mut list = json!({ "calls": calls, "matched": listing.matched });
        if !listing.filters.is_empty() {
            list["filters"] = listing.filters.into();
        }
        self.reply_with("calls", list, listing.matched.min(wanted), reading)
    }

    pub fn list_rows(&mut self, table: Table) -> Result<Reply> {
        let default = RowSelection::default();
        let wanted = self.arguments.count("top")?.unwrap_or(default.len as u64);
        let selection = RowSelection {
            sort: self.arguments.string("sort")?.map_or(default.sort, str::to_owned),
            len: wanted.min(MAX_ITEMS as u64) as usize,
            shows_secrets: self.arguments.shows_secrets()?,
            prices: None,
            by: None,
        };
        let reader = self.reader("path", self.arguments.filter()?)?;
        let (rows, reading) = reader.list_rows(self.inputs("path")?, table, &selection)?;
        let mut list = json!(rows);
        list["matched"] = rows.matched.into();
        self.reply_with(table.name(), list, rows.matched.min(wanted), reading)
    }

    /// `list` has its rows under `key`, and they should have been this many.
    fn reply_with(
        &mut self,
        key: &str,
        list: Value,
        wanted: u64,
        reading: Reading,
    ) -> Result<Reply> {
        self.name_skipped(&reading.coverage);
        self.caveats.extend(reading.caveats);
        let omitted = counts([
            (key, wanted - list[key].as_array().map_or(0, Vec::len) as u64),
            ("skipped_records", reading.coverage.skipped_records),
            ("skipped_files", reading.coverage.skipped_files),
        ]);
        Ok(Reply { value: list, omitted, if_cut: self.folder()?, is_modest: false })
    }

    fn compare_halves(&mut self, split: &Split, mut folds: [Fold; 2]) -> Result<Comparison> {
        // A model may well give the one trace under any of these names.
        let given: Vec<_> =
            ["path", "new", "base"].into_iter().filter(|key| self.arguments.has(key)).collect();
        let key = match given[..] {
            [] => "path",
            [key] => key,
            _ => {
                return Err(Error::invalid(
                    "at and split compare the two sides of one trace; give it as path",
                ));
            }
        };
        let inputs = self.inputs(key)?;
        let mut reading =
            self.reader(key, self.arguments.filter()?)?.fold_split(inputs, split, &mut folds)?;
        self.caveats.append(&mut reading.caveats);
        let [base, new] = folds;
        Ok(Comparison::new(&self.finish(base, &reading)?, &self.finish(new, &reading)?)
            .of_split(split))
    }

    fn report_of(&mut self, key: &str, fold: Fold) -> Result<Report> {
        let (fold, reading) = self.fold(key, fold, self.arguments.filter()?)?;
        self.finish(fold, &reading)
    }

    fn finish(&self, fold: Fold, reading: &Reading) -> Result<Report> {
        let mut report = fold.with_secrets(self.arguments.shows_secrets()?).into_report()?;
        reading.explain(&mut report);
        Ok(report)
    }

    /// Reads the path in the argument `key`.
    fn fold(&mut self, key: &str, mut fold: Fold, filter: Filter) -> Result<(Fold, Reading)> {
        let inputs = self.inputs(key)?;
        let mut reading = self.reader(key, filter)?.fold(inputs, &mut fold)?;
        self.caveats.extend(reading.caveats.drain(..).chain(fold.caveats()));
        Ok((fold, reading))
    }

    fn reader(&mut self, key: &str, mut filter: Filter) -> Result<Reader> {
        let reader = Reader::new().confined_to(self.sandbox.roots());
        let reader = self.arguments.configure(reader.progress(self.progress.clone()))?;
        if key != "base" && self.arguments.flag("last_session")? {
            let session = reader.last_session(self.inputs(key)?)?;
            filter = filter.session(&session)?;
            self.caveats.push(format!("the last session is {session}"));
        }
        Ok(reader.filter(filter))
    }

    fn inputs(&self, key: &str) -> Result<Vec<Input<'static>>> {
        self.path(key)?
            .map_or_else(|| LocalLogs::find().inputs(), |path| Ok(vec![Input::path(path)]))
    }

    /// None stands for the local logs.
    fn path(&self, key: &str) -> Result<Option<PathBuf>> {
        if !self.arguments.has(key) && self.sandbox.is_local && key != "base" {
            return Ok(None);
        }
        self.sandbox.resolve(self.arguments.required_string(key)?).map(Some)
    }

    /// The member that spares a reply the start of every path.
    fn folder(&self) -> Result<Map<String, Value>> {
        let Some(path) = self.path("path")? else { return Ok(Map::new()) };
        let folder = path.parent().filter(|_| path.is_file()).unwrap_or(&path);
        Ok([("folder".into(), format!("{}{MAIN_SEPARATOR}", folder.display()).into())]
            .into_iter()
            .collect())
    }

    /// For a reply without `coverage`.
    fn name_skipped(&mut self, coverage: &Coverage) {
        let examples = coverage.skipped_examples.iter();
        self.caveats.extend(
            examples.map(|skipped| format!("skipped {}: {}", skipped.file, skipped.reason)),
        );
    }
}

/// Returns the main figures of all groups as a list of rows, of which the first names the columns.
fn in_brief(groups: &Value) -> Option<Value> {
    let (groups, first) = (groups.as_array()?, groups.get(0)?);
    let figures: Vec<_> =
        BRIEF_FIGURES.into_iter().filter(|&figure| first.get(figure).is_some()).collect();
    let names = first["key"].as_object()?.keys().map(String::as_str).chain(figures.iter().copied());
    let row = |group: &Value| {
        let keys = group["key"].as_object().into_iter().flat_map(Map::values);
        keys.chain(figures.iter().map(|&figure| &group[figure])).cloned().collect::<Value>()
    };
    Some([names.collect::<Value>()].into_iter().chain(groups.iter().map(row)).collect())
}

/// As `shorten`, but it keeps those that lead in any way.
fn keep_leaders<T: Clone>(items: &mut Vec<T>, metrics: fn(&T) -> &Metrics) -> u64 {
    let ranks = |item| {
        let Metrics { stats, context_bytes, carried_tokens, .. } = metrics(&items[item]);
        [
            carried_tokens.unwrap_or(0),
            stats.errors,
            *context_bytes,
            stats.calls,
            stats.total_duration_ms,
        ]
    };
    let kept: Vec<T> = leaders(items.len(), MAX_ITEMS, ranks)
        .into_iter()
        .map(|item| items[item].clone())
        .collect();
    (std::mem::replace(items, kept).len() - items.len()) as u64
}

/// Drops what cannot fit before it is turned into a `Value`, and returns how much that was.
fn shorten<T>(items: &mut Vec<T>) -> u64 {
    items.drain(items.len().min(MAX_ITEMS)..).len() as u64
}

fn counts<const N: usize>(counts: [(&str, u64); N]) -> Map<String, Value> {
    let counts = counts.into_iter().filter(|&(_, count)| count > 0);
    counts.map(|(key, count)| (key.to_owned(), count.into())).collect()
}
