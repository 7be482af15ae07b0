//! A tool's arguments, and the words for when they are wrong.

use std::ffi::OsString;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::sandbox::Sandbox;
use super::schemas::Tool;
use crate::app::request::options::{Kind, Setting};
use crate::app::request::{Request, Verb};
use crate::error::{Error, Result};
use crate::query::fold::Fold;
use crate::query::report::Command;

/// The arguments that name a trace and say how to read it.
const HOW_TO_READ: [&str; 7] =
    ["path", "last_session", "lenient", "from", "map", "prices", "timezone"];

/// Whether any tool has this argument, `events` aside. Of others only the name is kept, so they may be of any size.
pub fn is_known(key: &str) -> bool {
    matches!(key, "path" | "base" | "new") || Setting::all().any(|setting| setting.name == key)
}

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

    pub fn request(&self, verb: Verb, sandbox: &Sandbox) -> Result<Request> {
        let mut options: Vec<(&str, OsString)> = Vec::new();
        for &Setting { name, kind, .. } in verb.settings() {
            let texts = match kind {
                Kind::Texts(_) | Kind::Keys => self.get(name, "a list of strings", strings)?,
                _ => self.text(name, kind)?.map(|text| vec![text]),
            };
            for text in texts.into_iter().flatten() {
                options.push((
                    name,
                    if let Kind::File = kind {
                        sandbox.resolve(&text)?.into()
                    } else {
                        text.into()
                    },
                ));
            }
        }
        let mut request = Request::new(verb, options)?;
        request.reader.roots = Some(sandbox.roots());
        Ok(request)
    }

    /// Returns the call of a tool that asks what `command` does, of the trace that these arguments name.
    pub fn for_next(&self, command: &Command) -> Value {
        let tool =
            Tool::of_command(command.verb).expect("findings use only commands that have a tool");
        let is_carried = |key: &str| HOW_TO_READ.contains(&key) && self.has(key);
        let mut arguments: Map<String, Value> =
            self.values.clone().into_iter().filter(|(key, _)| is_carried(key)).collect();
        let mut of_flags = IndexMap::<String, Vec<&str>>::new();
        for (flag, value) in &command.flags {
            of_flags.entry(flag.trim_start_matches('-').replace('-', "_")).or_default().push(value);
        }
        for (name, values) in of_flags {
            let value = match values[..] {
                [one] if tool.type_of(&name) == "string" => one.into(),
                _ => values.into(),
            };
            arguments.insert(name, value);
        }
        json!({ "tool": tool.name, "arguments": arguments })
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

    /// Spells the value of an option as the command line would.
    fn text(&self, key: &str, kind: Kind) -> Result<Option<String>> {
        let string = |value: &Value| value.as_str().map(str::to_owned);
        match kind {
            Kind::Switch => Ok(self.flag(key)?.then(String::new)),
            Kind::Top if self.values.get(key).is_some_and(|value| value == "all") => {
                self.get(key, "", string)
            }
            Kind::Count | Kind::Top => Ok(self.count(key)?.map(|count| count.to_string())),
            Kind::Time => {
                self.get(key, "a time", |it| string(it).or(it.as_u64().map(|ms| ms.to_string())))
            }
            Kind::Choice(_, choices) => {
                let quoted: Vec<_> = choices().iter().map(|choice| format!("{choice:?}")).collect();
                self.get(key, &quoted.join(" or "), |it| {
                    string(it).filter(|it| choices().contains(&&**it))
                })
            }
            _ => self.get(key, "a string", string),
        }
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

/// Reads a list, or one string by itself.
fn strings(value: &Value) -> Option<Vec<String>> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().map(|item| item.as_str().map(str::to_owned)).collect()
}
