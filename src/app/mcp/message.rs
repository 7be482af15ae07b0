//! Reads one JSON-RPC message of any size.
//!
//! `params.arguments.events` goes to the fold, through the code that reads a file. That happens
//! before the method is known, since it may come later. Of the rest, only what is small is kept. A
//! fault in the events, or a limit, never stops the reading: the `id` may be yet to come.

use serde_json::{Map, Value};
use struson::reader::ValueType;

use super::arguments::{self, Arguments};
use crate::error::{Error, Result};
use crate::limits;
use crate::query::fold::Fold;
use crate::read::formats::events::{
    Context, EventList, EventSource, OnFault, Pull, REPEATED_EVENTS,
};
use crate::scan::json::Decimal;
use crate::table::rules::NO_EVENTS;
use crate::table::{Events, Sink};

/// For each member that is kept. No message that we act on comes near these.
const MEMBER_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 32;
const MAX_PARAMS: usize = 32;
/// What a value costs, beside its text.
const VALUE_BYTES: usize = 32;

#[derive(Default)]
pub struct Message {
    /// `jsonrpc`, `id`, `method` and so on, but not `params` if that is an object.
    pub members: Map<String, Value>,
    /// Without `arguments`.
    pub params: Option<Map<String, Value>>,
    pub arguments: Arguments,
}

#[derive(Clone, Copy)]
enum Level {
    Message,
    Params,
    Arguments,
}

impl Message {
    /// Reads from just after the opening brace. After an error, `self` has what came before it.
    pub fn read(&mut self, source: &mut EventSource<'_>) -> Result<()> {
        self.read_members(source, Level::Message)
    }

    /// If it is a number or a string.
    pub fn id(&self) -> Option<Value> {
        self.members.get("id").filter(|id| id.is_number() || id.is_string()).cloned()
    }

    fn read_members(&mut self, source: &mut EventSource<'_>, level: Level) -> Result<()> {
        let mut context = Context::ObjectStart;
        loop {
            // Nesting counts from `arguments`, which is the document that a file would hold.
            let mut pull = Pull::resume(source, context, 1);
            pull.is_patient = true;
            context = Context::AfterMember;
            let Some(key) = pull.next_key()? else { return pull.hand_back() };
            let inner = match (level, &*key, pull.peek()?) {
                (Level::Message, "params", ValueType::Object) => Level::Params,
                (Level::Params, "arguments", ValueType::Object) => Level::Arguments,
                (Level::Arguments, "events", ValueType::Array)
                    if self.arguments.events.is_none() =>
                {
                    pull.begin_array()?;
                    pull.hand_back()?;
                    self.arguments.events = Some(fold_events(source)?);
                    continue;
                }
                _ => {
                    self.read_member(&mut pull, level, key)?;
                    pull.hand_back()?;
                    continue;
                }
            };
            pull.begin_object()?;
            pull.hand_back()?;
            // As in JavaScript, the last of a repeated key counts.
            self.arguments = Arguments::default();
            if let Level::Params = inner {
                self.params = Some(Map::new());
            }
            self.read_members(source, inner)?;
        }
    }

    fn read_member(&mut self, pull: &mut Pull<'_, '_>, level: Level, key: String) -> Result<()> {
        let kept = match level {
            Level::Message
                if ["jsonrpc", "id", "method", "params", "result", "error"].contains(&&*key) =>
            {
                Some(&mut self.members)
            }
            Level::Params if key != "arguments" => {
                self.params.as_mut().filter(|params| params.len() < MAX_PARAMS)
            }
            Level::Arguments if arguments::is_known(&key) => Some(&mut self.arguments.values),
            _ => None,
        };
        let is_events = key == "events";
        let is_unknown =
            kept.is_none() && matches!(level, Level::Arguments) && pull.peek()? != ValueType::Null;
        let name = is_unknown.then(|| key[..key.floor_char_boundary(limits::KEY_BYTES)].to_owned());
        match kept {
            Some(kept) => drop(kept.insert(key, small_value(pull, &mut { MEMBER_BYTES }, 0)?)),
            None => pull.skip_value()?,
        }
        if let Level::Arguments = level {
            let Arguments { events, fault, unknown_keys, .. } = &mut self.arguments;
            unknown_keys.extend(name.filter(|_| unknown_keys.len() < limits::KEYS));
            let has_failed = matches!(events, Some(Err(_)));
            let wrong_events = is_events.then(|| {
                Error::invalid(if events.is_some() { REPEATED_EVENTS } else { NO_EVENTS })
            });
            if fault.is_none() && !has_failed {
                *fault = wrong_events.or(pull.passed_limit.take());
            }
        }
        Ok(())
    }
}

/// The outer error is for a line that is not JSON, the inner one for events that are not valid.
fn fold_events(source: &mut EventSource<'_>) -> Result<Result<Fold>> {
    let mut fold = Fold::new();
    let mut sink = |events: Events<'_>| Sink::record(&mut fold, events);
    let mut list = EventList::new(&mut sink, OnFault::Defer, source.settings);
    list.read_array(source, 2)?;
    Ok(list.deferred.map_or(Ok(fold), Err))
}

/// A value, as far as `budget` goes. What cannot be kept becomes `[[]]`, which no id or argument
/// can be, so it is refused rather than misread.
fn small_value(pull: &mut Pull<'_, '_>, budget: &mut usize, depth: usize) -> Result<Value> {
    let unreadable = || Value::Array(vec![Value::Array(Vec::new())]);
    *budget = budget.saturating_sub(VALUE_BYTES);
    if *budget == 0 || depth == MAX_DEPTH {
        return pull.skip_value().map(|()| unreadable());
    }
    Ok(match pull.peek()? {
        ValueType::Null => pull.skip_value().map(|()| Value::Null)?,
        ValueType::Boolean => pull.boolean()?.into(),
        ValueType::Number => {
            pull.number(None)?.and_then(|text| number(&text)).unwrap_or_else(unreadable)
        }
        ValueType::String => {
            let string = pull.string(limits::TOKEN_BYTES, None)?;
            *budget = budget.saturating_sub(string.as_ref().map_or(0, String::len));
            string.map_or_else(unreadable, Value::String)
        }
        ValueType::Array => {
            let mut elements = Vec::new();
            pull.begin_array()?;
            while pull.has_next()? {
                let element = small_value(pull, budget, depth + 1)?;
                elements.extend((*budget > 0).then_some(element));
            }
            pull.end_array().map(|()| if *budget > 0 { elements.into() } else { unreadable() })?
        }
        ValueType::Object => {
            let mut members = Map::new();
            pull.begin_object()?;
            while let Some(key) = pull.next_key()? {
                *budget = budget.saturating_sub(key.len());
                let value = small_value(pull, budget, depth + 1)?;
                members.extend((*budget > 0).then_some((key, value)));
            }
            members.into()
        }
    })
}

/// `1.0` and `1e3` are integers, as they are in an event.
fn number(text: &str) -> Option<Value> {
    let integer = Decimal::parse(text)?.exact().filter(|&integer| integer < u64::MAX);
    integer.map(Value::from).or_else(|| serde_json::from_str(text).ok())
}
