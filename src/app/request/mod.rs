//! One question about a trace. The command line, the MCP server and the library all fill in a [`Request`],
//! and get the same answers and the same notes from it.

mod answers;
mod last_session;
mod notes;
pub mod options;
mod reading;
mod showing;

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;

pub use notes::{Note, Weight, missing_tokens};
pub use options::Verb;
use options::{FILTERS, Kind};

use crate::error::{Error, ErrorKind, Result};
use crate::query::gate::Gate;
use crate::query::list::RowSelection;
use crate::read::files::Reader;
use crate::scan::input::Input;
use crate::table::filter::{Filter, Split};
use crate::table::measures::Measure;
use crate::table::prices::Prices;
use crate::table::{Bound, Grouping, Mapping, Zone};

const MAX_THREADS: usize = 1024;

/// A verb with its options, which are the flags of its command, spelled with underscores.
///
/// ```
/// use agenttrace::{Input, Request, Verb};
///
/// let mut request = Request::new(Verb::Report, [("by", "service.version"), ("status", "error")])?;
/// let report = request.report(vec![Input::path("examples/spans.jsonl")])?;
/// assert_eq!(report.totals.total_events, report.totals.total_errors);
/// # Ok::<(), agenttrace::Error>(())
/// ```
pub struct Request {
    pub(crate) verb: Verb,
    given: Vec<(&'static str, OsString)>,
    pub(crate) reader: Reader,
    by: Option<Grouping>,
    gates: Vec<Gate>,
    pub(crate) split: Option<Split>,
    pub(crate) max_errors: u64,
    pub(crate) top: Option<usize>,
    pub(crate) skip: Option<usize>,
    pub(crate) keeps_arguments: bool,
    pub(crate) keeps_steps: bool,
    /// A key of the user's own that the latest reading lacked. In a comparison, that reading is of the new trace.
    unknown_key: Option<String>,
    /// What the user should hear beside the answer, in order.
    pub(crate) notes: Vec<Note>,
}

impl Request {
    /// Checks the options. An option may be repeated where its flag may, and the value of a switch is not read.
    pub fn new<'a, Value: AsRef<OsStr>>(
        verb: Verb,
        options: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Result<Self> {
        let mut request = Self::plain(verb);
        for (name, value) in options {
            let setting = verb.settings().find(|setting| setting.name == name);
            let setting = setting
                .ok_or_else(|| Error::usage(format!("{} has no option {name:?}", verb.name())))?;
            let is_valid = match (setting.kind, value.as_ref().to_str()) {
                (Kind::Choice(_, choices), Some(text)) => choices().contains(&text),
                (kind, text) => text.is_some() || matches!(kind, Kind::File),
            };
            if !is_valid {
                return Err(Error::usage(format!("{:?} is no value for {name}", value.as_ref())));
            }
            request.given.push((setting.name, value.as_ref().to_owned()));
        }
        request.understand_reading()?;
        request.understand_question()?;
        Ok(request)
    }

    pub(crate) fn plain(verb: Verb) -> Self {
        let mut reader = Reader::new();
        reader.filter = Filter::new(verb.table(), Zone::default(), reader.filter.prices);
        Self {
            verb,
            given: Vec::new(),
            reader,
            by: None,
            gates: Vec::new(),
            split: None,
            max_errors: u64::MAX,
            top: None,
            skip: None,
            keeps_arguments: false,
            keeps_steps: false,
            unknown_key: None,
            notes: Vec::new(),
        }
    }

    /// A reader with the request's format, mapping and filters.
    pub fn reader(&self) -> Reader {
        self.reader.clone()
    }

    /// Chooses the route, for this package's own tests.
    #[cfg(feature = "tuning")]
    #[must_use]
    pub fn tuning(self, tuning: crate::scan::tuning::Tuning) -> Self {
        Self { reader: self.reader.tuning(tuning), ..self }
    }

    /// What the answers so far could not say themselves, such as what was skipped.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().filter(|note| note.weight > Weight::Routine).map(|note| &*note.text)
    }

    fn understand_reading(&mut self) -> Result<()> {
        let mut reader = Reader::new().lenient(self.has("lenient"));
        if let Some(threads) = self.count("threads")? {
            let threads = NonZeroUsize::new(threads).filter(|count| count.get() <= MAX_THREADS);
            reader = reader
                .threads(threads.ok_or_else(|| Error::usage("--threads must be from 1 to 1024"))?);
        }
        reader.format = self.text("from").map(str::parse).transpose()?;
        if self.has("map") {
            let mapping = self.texts("map").try_fold(Mapping::default(), Mapping::field);
            reader.mapping = Some(mapping.map_err(as_misuse)?.into());
        }
        let zone = match self.text("timezone") {
            Some(name) => name.parse()?,
            // Looking up the user's zone takes time, and a summary has no use for it.
            None if self.verb == Verb::Summarize => Zone::default(),
            None => Zone::of_user(),
        };
        let prices =
            self.value("prices").map(|path| Prices::read(Input::path(path))).transpose()?;
        reader.filter = Filter::new(self.verb.table(), zone, prices.unwrap_or_default());
        for setting in FILTERS {
            for value in self.texts(setting.name) {
                reader.filter = reader.filter.with(setting.name, value).map_err(as_misuse)?;
            }
        }
        self.reader = reader;
        Ok(())
    }

    fn understand_question(&mut self) -> Result<()> {
        let Filter { zone, prices, .. } = &self.reader.filter;
        if self.has("by") && self.verb != Verb::Archive {
            self.by = Some(Grouping::new(&self.keys(), self.verb.table(), zone.clone())?);
        }
        self.split = match (self.text("at"), self.text("split")) {
            (Some(_), Some(_)) => return Err(Error::usage("give either at or split")),
            (Some(time), None) => Some(Split::at(time, zone)?),
            (None, split) => split.map(|split| Split::by(split, zone, prices)).transpose()?,
        };
        let of_groups = self.by.iter().flat_map(|by| by.keys.iter());
        self.reader.filter.other_keys =
            of_groups.chain(self.split.iter().filter_map(Split::key)).cloned().collect();
        let gates = [("fail_if", false), ("fail_if_any", true)].into_iter().flat_map(
            |(name, is_of_groups)| {
                let has_base = self.verb == Verb::Compare;
                self.texts(name).map(move |text| Gate::new(text, is_of_groups, has_base))
            },
        );
        self.gates = gates.collect::<Result<_>>()?;
        if self.gates.iter().any(|gate| gate.metric == "skipped_records") {
            // The damage in a file that is passed over would go uncounted.
            self.reader.tuning.glimpse_bytes = None;
        }
        if self.has("fail_if_any") && self.by.is_none() {
            return Err(Error::usage("--fail-if-any tests groups, so it needs --by"));
        }
        self.max_errors = self.count("max_errors")?.map_or(u64::MAX, |count| count as u64);
        self.top = if self.verb.is_list() && self.text("top") == Some("all") {
            Some(usize::MAX)
        } else {
            self.count("top")?
        };
        self.skip = self.count("skip")?;
        self.keeps_arguments = self.has("arguments");
        self.group_order().map(drop)
    }

    /// The key or the measure by which a report's groups are sorted.
    fn group_order(&self) -> Result<Option<&str>> {
        let Some(name) = self.text("sort").filter(|_| self.verb == Verb::Report) else {
            return Ok(None);
        };
        let by =
            self.by.as_ref().ok_or_else(|| Error::usage("only groups can be sorted; give --by"))?;
        let of_bound =
            [Bound::AtLeast, Bound::AtMost].iter().find_map(|it| name.strip_suffix(it.ending()));
        match by.keys.iter().any(|key| key.name == name) {
            true => Ok(Some(name)),
            false => {
                Measure::named(of_bound.unwrap_or(name)).map(|it| Some(it.name)).ok_or_else(|| {
                    Error::usage(format!(
                        "groups sort by one of their keys, or by: {}",
                        Measure::names()
                    ))
                })
            }
        }
    }

    /// The rows of a list. A *whole* list has all rows in the order of the trace, unless the options say otherwise.
    pub fn selection(&self, is_whole: bool) -> RowSelection {
        let is_whole = is_whole && self.top.is_none_or(|top| top == usize::MAX);
        let usual = if is_whole { RowSelection::all() } else { RowSelection::default() };
        RowSelection {
            sort: self.text("sort").map_or(usual.sort, str::to_owned),
            len: self.top.unwrap_or(usual.len),
            shows_secrets: self.has("no_redact"),
            by: self.by.clone(),
        }
    }

    pub(crate) fn zone(&self) -> &Zone {
        &self.reader.filter.zone
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    pub(crate) fn value(&self, name: &str) -> Option<&OsStr> {
        self.given.iter().rfind(|(given, _)| *given == name).map(|(_, value)| &**value)
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.value(name)?.to_str()
    }

    pub(crate) fn texts(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.given
            .iter()
            .filter(move |(given, _)| *given == name)
            .filter_map(|(_, value)| value.to_str())
    }

    pub(crate) fn keys(&self) -> Vec<&str> {
        self.texts("by").flat_map(|keys| keys.split(',')).collect()
    }

    fn count(&self, name: &str) -> Result<Option<usize>> {
        let flag = name.replace('_', "-");
        let or_all = if name == "top" && self.verb.is_list() { ", or all" } else { "" };
        let refuse = |text| {
            Error::usage(format!("{text:?} is no value for --{flag}: expected a number{or_all}"))
        };
        self.text(name).map(|text| text.parse().map_err(|_| refuse(text))).transpose()
    }
}

/// Whatever is wrong with an option's value is a misuse, though it would be bad input in a file.
pub fn as_misuse(error: Error) -> Error {
    if error.kind() == ErrorKind::Usage { error } else { Error::usage(error.to_string()) }
}
