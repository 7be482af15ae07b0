//! A tool's arguments, and the words for when they are wrong.

use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::query::fold::{Fold, Grouping};
use crate::query::report::{GroupOrder, Order};
use crate::read::files::Reader;
use crate::table::filter::{Filter, Split};
use crate::table::{Mapping, Status, Zone};

/// The arguments of any tool, `events` aside. Of others only the name is kept, so they may be of any size.
pub const KEYS: [&str; 25] = [
    "at",
    "split",
    "run",
    "grep",
    "grep_result",
    "last_session",
    "map",
    "by",
    "where",
    "timezone",
    "sort",
    "arguments",
    "max_errors",
    "path",
    "base",
    "new",
    "lenient",
    "from",
    "top",
    "tool",
    "status",
    "cause",
    "since",
    "until",
    "no_redact",
];

/// An optional argument that is null counts as absent, since models send that.
#[derive(Default)]
pub struct Arguments {
    pub values: Map<String, Value>,
    /// The first few keys that no tool has.
    pub unknown_keys: Vec<String>,
    /// What became of the `events` array.
    pub events: Option<Result<Fold>>,
    /// A fault outside that array, which came before any in it.
    pub fault: Option<Error>,
}

impl Arguments {
    pub fn has(&self, key: &str) -> bool {
        self.values.get(key).is_some_and(|value| !value.is_null() && value != "")
    }

    pub fn shows_secrets(&self) -> Result<bool> {
        self.flag("no_redact")
    }

    pub fn split(&self) -> Result<Option<Split>> {
        match (self.time("at")?, self.string("split")?) {
            (Some(_), Some(_)) => Err(Error::invalid("give either at or split")),
            (Some(time), None) => Split::at(&time, &self.zone()?).map(Some),
            (None, Some(split)) => Split::by(split, &self.zone()?).map(Some),
            (None, None) => Ok(None),
        }
    }

    fn time(&self, key: &str) -> Result<Option<String>> {
        self.get(key, "a time", |value| {
            value.as_str().map(str::to_owned).or(value.as_u64().map(|ms| ms.to_string()))
        })
    }

    pub fn count(&self, key: &str) -> Result<Option<u64>> {
        self.get(key, "a non-negative integer", Value::as_u64)
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        Ok(self.get(key, "true or false", Value::as_bool)?.unwrap_or(false))
    }

    pub fn required_string(&self, key: &str) -> Result<&str> {
        let string =
            self.values.get(key).and_then(Value::as_str).filter(|string| !string.is_empty());
        string.ok_or_else(|| Error::invalid(format!("{key} must be a non-empty string")))
    }

    /// Applies `lenient`, `map` and `from`.
    pub fn configure(&self, reader: Reader) -> Result<Reader> {
        let mut reader = reader.lenient(self.flag("lenient")?);
        if let pairs @ [_, ..] = &*self.strings("map")? {
            reader =
                reader.mapping(pairs.iter().copied().try_fold(Mapping::default(), Mapping::field)?);
        }
        Ok(match self.string("from")? {
            Some(format) => reader.format(format.parse()?),
            None => reader,
        })
    }

    pub fn filter(&self) -> Result<Filter> {
        let status = |value: &Value| serde_json::from_value::<Status>(value.clone()).ok();

        let mut filter = Filter::in_zone(self.zone()?);
        filter = self.strings("where")?.into_iter().try_fold(filter, Filter::condition)?;
        if let Some(glob) = self.string("tool")? {
            filter = filter.tool(glob)?;
        }
        filter = self.strings("run")?.into_iter().try_fold(filter, Filter::run)?;
        filter = self.strings("grep")?.into_iter().try_fold(filter, Filter::grep)?;
        filter = self.strings("grep_result")?.into_iter().try_fold(filter, Filter::grep_result)?;
        if let Some(status) = self.get("status", r#""ok" or "error""#, status)? {
            filter = filter.status(status);
        }
        if let Some(id) = self.string("cause")? {
            filter = filter.cause(id.parse()?);
        }
        if let Some(since) = self.time("since")? {
            filter = filter.since(&since)?;
        }
        if let Some(until) = self.time("until")? {
            filter = filter.until(&until)?;
        }
        Ok(filter)
    }

    /// An empty fold for a report.
    pub fn detailed_fold(&self) -> Result<Fold> {
        let keys = self.keys()?;
        let fold = if keys.is_empty() {
            Fold::detailed()
        } else {
            Fold::grouped(Grouping::new(&keys, self.zone()?)?)
        };
        Ok(if self.flag("arguments")? { fold.with_arguments() } else { fold }.max_errors(0))
    }

    pub fn group_order(&self) -> Result<Option<GroupOrder>> {
        self.string("sort")?.map(|column| GroupOrder::new(column, &self.keys()?)).transpose()
    }

    fn keys(&self) -> Result<Vec<&str>> {
        Ok(self.strings("by")?.into_iter().flat_map(|keys| keys.split(',')).collect())
    }

    pub fn order(&self) -> Result<Order> {
        let order = |value: &Value| serde_json::from_value(value.clone()).ok();
        Ok(self
            .get("sort", "time, duration, size, carried, order or a numeric column", order)?
            .unwrap_or_default())
    }

    fn zone(&self) -> Result<Zone> {
        self.string("timezone")?.map_or(Ok(Zone::default()), str::parse)
    }

    /// A list, or one string by itself.
    fn strings(&self, key: &str) -> Result<Vec<&str>> {
        let strings = self.get(key, "a list of strings", |value| {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            items.iter().map(Value::as_str).collect()
        });
        Ok(strings?.unwrap_or_default())
    }

    pub fn string(&self, key: &str) -> Result<Option<&str>> {
        self.get(key, "a string", Value::as_str)
    }

    fn get<'a, T>(
        &'a self,
        key: &str,
        expected: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = self.values.get(key).filter(|value| !value.is_null());
        value
            .map(|value| {
                read(value).ok_or_else(|| Error::invalid(format!("{key} must be {expected}")))
            })
            .transpose()
    }
}
