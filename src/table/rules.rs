//! What makes an event valid, and the words for when it is not. Both parsers defer to this file.

use std::borrow::Cow;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::error::Error;
use crate::limits::{self, Limit};
use crate::scan::json::Decimal;
use crate::table::{Event, Scope, SpentOn, Status, StoppedBy, Unknown};

pub const NO_EVENTS: &str = "events must be a non-empty array";

/// The keys of an event that we read, in the order they are checked. Those of its scope are apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Tool,
    StartedAt,
    Duration,
    Status,
    Error,
    InputTokens,
    OutputTokens,
    ContextBytes,
    Subtool,
    SpentOn,
    WorkMs,
    BoundedWorkMs,
    HookMs,
    ApprovalMs,
    CarriedTokens,
    StoppedBy,
    Unknown,
}

impl Field {
    pub const ALL: [Self; 17] = [
        Self::Tool,
        Self::StartedAt,
        Self::Duration,
        Self::Status,
        Self::Error,
        Self::InputTokens,
        Self::OutputTokens,
        Self::ContextBytes,
        Self::Subtool,
        Self::SpentOn,
        Self::WorkMs,
        Self::BoundedWorkMs,
        Self::HookMs,
        Self::ApprovalMs,
        Self::CarriedTokens,
        Self::StoppedBy,
        Self::Unknown,
    ];
    pub const REQUIRED: [Self; 4] = [Self::Tool, Self::StartedAt, Self::Duration, Self::Status];

    pub fn key(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::StartedAt => "started_at_ms",
            Self::Duration => "duration_ms",
            Self::Status => "status",
            Self::Error => "error",
            Self::InputTokens => "input_tokens",
            Self::OutputTokens => "output_tokens",
            Self::Subtool => "subtool",
            Self::ContextBytes => "context_bytes",
            Self::SpentOn => "spent_on",
            Self::WorkMs => "work_ms",
            Self::BoundedWorkMs => "bounded_work_ms",
            Self::HookMs => "hook_ms",
            Self::ApprovalMs => "approval_ms",
            Self::CarriedTokens => "carried_tokens",
            Self::StoppedBy => "stopped_by",
            Self::Unknown => "unknown",
        }
    }

    pub const fn bit(self) -> u32 {
        1 << self as u32
    }

    /// A hint that breaks its rule is ignored, never an error.
    pub fn is_hint(self) -> bool {
        self as usize >= Self::ContextBytes as usize
    }

    /// Whether the field is a call's duration, or a part of that.
    pub fn is_duration(self) -> bool {
        matches!(
            self,
            Self::Duration | Self::WorkMs | Self::BoundedWorkMs | Self::HookMs | Self::ApprovalMs
        )
    }

    pub fn is_integer(self) -> bool {
        matches!(
            self,
            Self::StartedAt
                | Self::Duration
                | Self::InputTokens
                | Self::OutputTokens
                | Self::ContextBytes
        )
    }

    #[inline]
    pub fn from_key(key: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|field| field.key().as_bytes() == key)
    }
}

/// A value as a parser finds it.
#[derive(Clone)]
pub enum Scalar<'a> {
    Null,
    Boolean(bool),
    Number(Cow<'a, str>),
    String(Cow<'a, str>),
    Other,
}

/// A field's value, as far as the rules need to see it.
#[derive(Default)]
pub enum Value<'a> {
    #[default]
    Absent,
    Null,
    Number(Decimal),
    String(Cow<'a, str>),
    /// The array of the field `unknown`.
    Keys(Unknown),
    Other,
}

impl<'a> From<Scalar<'a>> for Value<'a> {
    #[inline]
    fn from(found: Scalar<'a>) -> Self {
        match found {
            Scalar::Null => Self::Null,
            Scalar::Number(number) => Decimal::parse(&number).map_or(Self::Other, Self::Number),
            Scalar::String(text) => Self::String(text),
            Scalar::Boolean(_) | Scalar::Other => Self::Other,
        }
    }
}

/// Why an event is invalid.
#[derive(Clone, Copy, Debug)]
pub enum Broken {
    NotAnObject,
    Rule(Field),
    TooLarge(Field),
}

impl Broken {
    /// `index` counts the events of the file.
    pub fn into_error(self, index: u64) -> Error {
        let (field, limit) = match self {
            Self::NotAnObject => {
                return Error::invalid(format!("events[{index}] must be an object"));
            }
            Self::Rule(field) => (field, String::new()),
            Self::TooLarge(field) => {
                (field, format!(" within the limit of 2^63 - 1 ({})", limits::NUMBER))
            }
        };
        let rule = match field {
            Field::Tool => "a non-empty string",
            Field::Status => r#""ok" or "error""#,
            Field::Error => "a string",
            _ => "a non-negative integer",
        };
        Error::invalid(format!("events[{index}].{} must be {rule}{limit}", field.key()))
    }
}

/// Checks the fields of one event.
#[derive(Clone, Copy)]
pub struct Rules {
    lenient: bool,
    /// The first field, in checking order, that passed only because of `lenient`.
    pub repaired: Option<Field>,
}

impl Rules {
    pub fn new(lenient: bool) -> Self {
        Self { lenient, repaired: None }
    }

    pub fn event<'a>(&mut self, values: &'a Values) -> Result<Event<'a>, Broken> {
        let value = |field| &values.fields[field as usize];
        Ok(Event {
            tool: tool(value(Field::Tool))?,
            started_at_ms: self.integer(Field::StartedAt, value(Field::StartedAt))?,
            duration_ms: self.integer(Field::Duration, value(Field::Duration))?,
            status: self.status(value(Field::Status))?,
            error: self.error(value(Field::Error))?,
            input_tokens: self.integer(Field::InputTokens, value(Field::InputTokens))?,
            output_tokens: self.integer(Field::OutputTokens, value(Field::OutputTokens))?,
            subtool: subtool(value(Field::Subtool)),
            context_bytes: amount(value(Field::ContextBytes)),
            spent_on: spent_on(value(Field::SpentOn)),
            work_ms: amount(value(Field::WorkMs)),
            bounded_work_ms: amount(value(Field::BoundedWorkMs)).unwrap_or(0),
            hook_ms: amount(value(Field::HookMs)).unwrap_or(0),
            approval_ms: amount(value(Field::ApprovalMs)).unwrap_or(0),
            carried_tokens: amount(value(Field::CarriedTokens)),
            stopped_by: stopped_by(value(Field::StoppedBy)),
            unknown: unknown(value(Field::Unknown)),
            scope: Scope::default(),
        })
    }

    pub fn integer(&mut self, field: Field, value: &Value<'_>) -> Result<u64, Broken> {
        let is_optional = !Field::REQUIRED.contains(&field);
        let integer = match value {
            Value::Absent if is_optional => 0,
            Value::Null if is_optional => self.repair(field, Some(0))?,
            Value::Number(number) => match number.exact() {
                Some(integer) => integer,
                None => self.repair(field, number.rounded())?,
            },
            Value::String(text) => {
                self.repair(field, Decimal::parse(text.trim()).and_then(Decimal::rounded))?
            }
            _ => return Err(Broken::Rule(field)),
        };
        if integer > limits::NUMBER { Err(Broken::TooLarge(field)) } else { Ok(integer) }
    }

    pub fn status(&mut self, value: &Value<'_>) -> Result<Status, Broken> {
        let Value::String(text) = value else { return Err(Broken::Rule(Field::Status)) };
        let named = |text: &str| match text {
            "ok" => Some(Status::Ok),
            "error" => Some(Status::Error),
            _ => None,
        };
        match named(text) {
            Some(status) => Ok(status),
            None => self.repair(Field::Status, named(&text.trim().to_ascii_lowercase())),
        }
    }

    pub fn error<'a>(&mut self, value: &'a Value<'_>) -> Result<Option<&'a str>, Broken> {
        match value {
            Value::Absent => Ok(None),
            Value::String(message) => Ok(Some(message)),
            Value::Null => self.repair(Field::Error, Some(None)),
            _ => Err(Broken::Rule(Field::Error)),
        }
    }

    fn repair<T>(&mut self, field: Field, repaired: Option<T>) -> Result<T, Broken> {
        let repaired = repaired.filter(|_| self.lenient).ok_or(Broken::Rule(field))?;
        if self.repaired.is_none_or(|earlier| (field as usize) < earlier as usize) {
            self.repaired = Some(field);
        }
        Ok(repaired)
    }
}

pub fn tool<'a>(value: &'a Value<'_>) -> Result<&'a str, Broken> {
    match value {
        Value::String(name) if !name.is_empty() => Ok(name),
        _ => Err(Broken::Rule(Field::Tool)),
    }
}

pub fn subtool<'a>(value: &'a Value<'_>) -> Option<&'a str> {
    match value {
        Value::String(label) if is_subtool(label) => Some(label),
        _ => None,
    }
}

/// A hint that is a number.
pub fn amount(value: &Value<'_>) -> Option<u64> {
    match value {
        Value::Number(number) => number.exact().filter(|&amount| amount <= limits::NUMBER),
        _ => None,
    }
}

pub fn spent_on(value: &Value<'_>) -> Option<SpentOn> {
    match value {
        Value::String(word) if word == "waiting" => Some(SpentOn::Waiting),
        Value::String(word) if word == "delegated" => Some(SpentOn::Delegated),
        _ => None,
    }
}

pub fn stopped_by(value: &Value<'_>) -> Option<StoppedBy> {
    match value {
        Value::String(word) if word == "user" => Some(StoppedBy::User),
        Value::String(word) if word == "policy" => Some(StoppedBy::Policy),
        Value::String(word) if word == "harness" => Some(StoppedBy::Harness),
        _ => None,
    }
}

pub fn unknown(value: &Value<'_>) -> Unknown {
    if let &Value::Keys(unknown) = value { unknown } else { Unknown::default() }
}

/// The last value that an object gave for each field.
#[derive(Default)]
pub struct Values {
    pub(super) fields: [Value<'static>; Field::ALL.len()],
    /// The parts of the event's scope, as [`Scopes`](super::Scopes) takes them.
    pub parts: Vec<String>,
    /// A hash of all other fields, and the names of some that are not wanted, each after a line feed.
    own_fields: (u64, String),
}

impl Values {
    pub fn set(&mut self, field: Field, value: Value<'static>) {
        self.fields[field as usize] = value;
    }

    pub fn add_own_field(&mut self, path: &str, value: &Scalar<'_>, is_unwanted: bool) {
        let text = match value {
            Scalar::Number(text) | Scalar::String(text) => text.as_bytes(),
            Scalar::Boolean(flag) => &[u8::from(*flag)],
            Scalar::Null | Scalar::Other => return,
        };
        let (hash, names) = &mut self.own_fields;
        *hash ^= xxh3_64_with_seed(text, xxh3_64(path.as_bytes()));
        if is_unwanted && names.len() < limits::SCOPE_BYTES / 2 {
            names.extend(["\n", path]);
        }
    }

    /// Returns the value of the part [`OWN_FIELDS`](super::OWN_FIELDS).
    pub fn own_fields(&self) -> String {
        format!("{:x}{}", self.own_fields.0, self.own_fields.1)
    }

    pub fn has_required_field(&self) -> bool {
        Field::REQUIRED.iter().any(|&field| !matches!(self.fields[field as usize], Value::Absent))
    }
}

/// Holds an event that a program made to the rules that its types do not already enforce.
pub fn check(mut event: Event<'_>, index: u64) -> Result<Event<'_>, Error> {
    let integers = [
        (Field::StartedAt, event.started_at_ms),
        (Field::Duration, event.duration_ms),
        (Field::InputTokens, event.input_tokens),
        (Field::OutputTokens, event.output_tokens),
    ];
    if event.tool.is_empty() {
        return Err(Broken::Rule(Field::Tool).into_error(index));
    } else if event.tool.len() > limits::TOKEN_BYTES {
        return Err(Limit::ToolName.into());
    } else if event.error.is_some_and(|message| message.len() > limits::MESSAGE_BYTES) {
        return Err(Limit::Message.into());
    } else if let Some(&(field, _)) = integers.iter().find(|(_, value)| *value > limits::NUMBER) {
        return Err(Broken::TooLarge(field).into_error(index));
    }
    event.subtool = event.subtool.filter(|label| is_subtool(label));
    event.context_bytes = event.context_bytes.filter(|&bytes| bytes <= limits::NUMBER);
    event.work_ms = event.work_ms.filter(|&ms| ms <= limits::NUMBER);
    event.carried_tokens = event.carried_tokens.filter(|&tokens| tokens <= limits::NUMBER);
    Ok(event)
}

fn is_subtool(label: &str) -> bool {
    (1..=limits::SUBTOOL_BYTES).contains(&label.len())
}
