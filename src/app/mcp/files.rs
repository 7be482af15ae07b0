//! The tools that read files.

use std::path::{MAIN_SEPARATOR, PathBuf};

use serde_json::{Map, Value, json};

use super::arguments::Arguments;
use super::fit::{MAX_ITEMS, Reply, leaders, precut};
use super::sandbox::Sandbox;
use crate::app::request::{Request, Verb};
use crate::error::{Error, Result};
use crate::query::gate::Judged;
use crate::query::report::{Bucket, Measured};
use crate::query::summary::{Failure, ToolSummary};
use crate::scan::input::Input;
use crate::table::secrets::Secrets;
use crate::table::{Bound, Coverage};

const DEFAULT_TOP: usize = 3;
const DEFAULT_STEPS: usize = 40;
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
const OF_RUN: [&str; 5] = ["run", "session", "project", "task", "format"];
const TIMELINE_BUCKETS: usize = 12;
const TIMELINE_BUCKETS_IF_CUT: usize = 4;

pub struct Files<'a> {
    pub arguments: &'a Arguments,
    pub sandbox: &'a Sandbox,
    pub request: Request,
}

impl Files<'_> {
    pub fn answer(&mut self) -> Result<Reply> {
        match self.request.verb {
            Verb::Summarize => self.summarize(),
            Verb::Report => self.report(),
            Verb::Compare => self.compare(),
            Verb::Show => self.show(),
            _ => self.list(),
        }
    }

    fn summarize(&mut self) -> Result<Reply> {
        let (wanted, inputs) = (self.request.max_errors, self.inputs("path")?);
        self.arguments.count("top")?;
        self.request.max_errors = wanted.min(MAX_ITEMS as u64);
        let summary = self.request.summarize(inputs)?;
        let coverage = summary.coverage().clone();
        let totals = summary.totals();
        let secrets = Secrets::shown_if(self.arguments.flag("no_redact")?);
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

    fn report(&mut self) -> Result<Reply> {
        let inputs = self.inputs("path")?;
        let mut report = self.request.report(inputs)?;
        let gates = self.request.judge(&report, None)?;
        report.keep_top(self.request.top.unwrap_or(DEFAULT_TOP));
        let buckets = self.request.top.unwrap_or(usize::MAX).min(TIMELINE_BUCKETS);
        for timeline in [&mut report.timeline, &mut report.turn_timeline] {
            *timeline = Bucket::coarse(timeline, buckets);
        }
        // The client can list the rows behind a finding if it needs them.
        report.findings.iter_mut().for_each(|finding| finding.evidence.clear());
        let omitted = counts([
            ("tools", keep_leaders(&mut report.tools)),
            ("groups", report.groups.as_mut().map_or(0, keep_leaders)),
            ("causes", shorten(&mut report.causes)),
            ("prompts", shorten(&mut report.prompts)),
            ("run_causes", shorten(&mut report.run_causes)),
            ("turn_causes", shorten(&mut report.turn_causes)),
        ]);
        let mut if_cut = self.folder()?;
        if_cut.insert(
            "timeline".into(),
            json!(Bucket::coarse(&report.timeline, TIMELINE_BUCKETS_IF_CUT)),
        );
        let mut value = json!(report);
        for (finding, shown) in
            report.findings.iter().zip(value["findings"].as_array_mut().into_iter().flatten())
        {
            let shown = shown.as_object_mut().expect("it is a finding");
            shown.shift_remove("command");
            shown.insert("next".into(), self.arguments.for_next(&finding.next));
        }
        if let Some(groups) = value.as_object_mut().and_then(|report| report.shift_remove("groups"))
        {
            if_cut.extend(in_brief(&groups).map(|brief| ("groups_in_brief".to_owned(), brief)));
            value.as_object_mut().expect("it is a report").shift_insert(1, "groups".into(), groups);
        }
        let is_modest = !self.arguments.has("top") && report.groups.is_none();
        Ok(Reply { value: with_gates(value, &gates), omitted, if_cut, is_modest, top: None })
    }

    fn compare(&mut self) -> Result<Reply> {
        // A model may well give the one trace that is split under any of these names.
        let given: Vec<_> =
            ["path", "new", "base"].into_iter().filter(|key| self.arguments.has(key)).collect();
        let (new, base) = match given[..] {
            _ if self.request.split.is_none() => (self.inputs("new")?, self.inputs("base")?),
            [] | [_] => (self.inputs(given.first().unwrap_or(&"path"))?, Vec::new()),
            _ => {
                return Err(Error::invalid(
                    "at and split compare the two sides of one trace; give it as path",
                ));
            }
        };
        let reports = self.request.sides(base, new)?;
        let mut comparison = self.request.compare(&reports);
        let gates = self.request.judge(&reports[1], Some(&comparison))?;
        let omitted = counts([
            ("tools", shorten(&mut comparison.tools)),
            ("new_tools", shorten(&mut comparison.new_tools)),
            ("gone_tools", shorten(&mut comparison.gone_tools)),
            ("new_causes", shorten(&mut comparison.new_causes)),
            ("gone_causes", shorten(&mut comparison.gone_causes)),
            ("changed_causes", shorten(&mut comparison.changed_causes)),
            ("groups", comparison.groups.as_mut().map_or(0, shorten)),
        ]);
        Ok(Reply { value: with_gates(json!(comparison), &gates), omitted, ..Reply::default() })
    }

    fn list(&mut self) -> Result<Reply> {
        let (mut selection, inputs) = (self.request.selection(false), self.inputs("path")?);
        if self.request.verb == Verb::Calls {
            selection = selection.with_scope(self.request.zone())?;
        }
        let wanted = selection.len;
        selection.len = wanted.min(MAX_ITEMS);
        let mut list = self.request.list(inputs, selection)?;
        let Coverage { skipped_records, skipped_files, .. } = list.coverage;
        let omitted = counts([
            (list.table.name(), list.matched.min(wanted as u64) - list.rows.len() as u64),
            ("skipped_records", skipped_records),
            ("skipped_files", skipped_files),
        ]);
        // Each is cut as it comes, since a message can be 16 MiB.
        let rows: Value = list.iter().map(|row| precut(json!(row))).collect();
        list.rows.clear();
        let mut value = json!(list);
        (value[list.table.name()], value["matched"]) = (rows, list.matched.into());
        Ok(Reply { value, omitted, if_cut: self.folder()?, ..Reply::default() })
    }

    fn show(&mut self) -> Result<Reply> {
        let inputs = self.inputs("path")?;
        let mut showing = self.request.show(inputs)?;
        let Request { skip, top, .. } = self.request;
        // Steps are left out here and not by the fitting, so that `earlier_steps` and `later_steps` say where to go on.
        let mut len = top.unwrap_or(DEFAULT_STEPS).min(MAX_ITEMS);
        showing.keep(skip, len);
        loop {
            let reply = Reply {
                value: precut(brief_steps(json!(showing))),
                if_cut: self.folder()?,
                ..Reply::default()
            };
            if len <= 1 || reply.fits_whole() {
                return Ok(reply);
            }
            len = len * 3 / 4;
            showing.keep(Some(0), len);
        }
    }

    fn inputs(&mut self, key: &str) -> Result<Vec<Input<'static>>> {
        self.path(key)?
            .map_or_else(|| self.request.local_logs(), |path| Ok(vec![Input::path(path)]))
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
}

/// Leaves out of each step what is null, and what its run's row says already.
fn brief_steps(mut showing: Value) -> Value {
    if let Some(runs) = showing.get_mut("runs").and_then(Value::as_array_mut) {
        runs.iter_mut().for_each(|run| *run = brief_steps(run.take()));
    } else if let Some(run) = showing.get("run").cloned() {
        for step in
            showing["steps"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut)
        {
            step.retain(|key, value| {
                let is_repeated = OF_RUN.contains(&&**key) && run[key] == *value;
                !value.is_null() && !is_repeated
            });
        }
    }
    showing
}

fn with_gates(mut reply: Value, gates: &[Judged]) -> Value {
    if let Some(members) = reply.as_object_mut().filter(|_| !gates.is_empty()) {
        members.shift_insert(0, "gates".into(), json!(gates));
    }
    reply
}

/// Returns the main figures of all groups as a list of rows, of which the first names the columns.
fn in_brief(groups: &Value) -> Option<Value> {
    let (groups, first) = (groups.as_array()?, groups.get(0)?);
    let figures: Vec<_> =
        BRIEF_FIGURES.into_iter().filter(|&figure| first.get(figure).is_some()).collect();
    let names = first["key"].as_object()?.keys().map(String::as_str).chain(figures.iter().copied());
    let row = |group: &Value| {
        let keys = group["key"].as_object().into_iter().flat_map(Map::values);
        keys.cloned()
            .chain(figures.iter().map(|figure| brief_figure(group, figure)))
            .collect::<Value>()
    };
    Some([names.collect::<Value>()].into_iter().chain(groups.iter().map(row)).collect())
}

/// A row in brief has no room for marks beside a figure. So an unknown is null, and a bound a text such as `≥12`.
fn brief_figure(group: &Value, name: &str) -> Value {
    let of_bound = [Bound::AtLeast, Bound::AtMost, Bound::About].into_iter().find_map(|bound| {
        Some(format!("{}{}", bound.sign(), group.get([name, bound.ending()].concat())?).into())
    });
    let is_unknown = group["unknown"].as_array().is_some_and(|names| names.contains(&name.into()));
    of_bound.unwrap_or_else(|| if is_unknown { Value::Null } else { group[name].clone() })
}

/// As `shorten`, but it keeps those that lead in any way.
fn keep_leaders(rows: &mut Vec<Measured>) -> u64 {
    let ranks = |row: usize| {
        let (tally, profile) = (rows[row].tally, &rows[row].profile);
        [
            profile.carried_tokens.unwrap_or(0),
            tally.errors,
            profile.context_bytes,
            tally.calls,
            tally.total_duration_ms,
        ]
    };
    let kept =
        leaders(rows.len(), MAX_ITEMS, ranks).into_iter().map(|row| rows[row].clone()).collect();
    (std::mem::replace(rows, kept).len() - rows.len()) as u64
}

/// Drops what cannot fit before it is turned into a `Value`, and returns how much that was.
fn shorten<T>(items: &mut Vec<T>) -> u64 {
    items.drain(items.len().min(MAX_ITEMS)..).len() as u64
}

fn counts<const N: usize>(counts: [(&str, u64); N]) -> Map<String, Value> {
    let counts = counts.into_iter().filter(|&(_, count)| count > 0);
    counts.map(|(key, count)| (key.to_owned(), count.into())).collect()
}
