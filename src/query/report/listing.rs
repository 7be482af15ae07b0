//! Single calls.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

use crate::query::fold::Position;
use crate::table::secrets::{Mask, Secrets};
use crate::table::{Batch, Event, Row, Scope, ScopeParts, cause};

/// What a [`Listing`] is sorted by. The highest comes first, and a call for which it is unknown last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Order {
    /// When the call began.
    #[default]
    #[serde(alias = "started_at_ms")]
    Time,
    /// How long it took.
    #[serde(alias = "duration_ms")]
    Duration,
    /// The bytes that it added to the context.
    #[serde(alias = "context_bytes")]
    Size,
    /// Its carried tokens.
    #[serde(alias = "carried_tokens")]
    Carried,
    /// Its share of its turn's input.
    #[serde(rename = "input_tokens")]
    InputTokens,
    /// Its share of its turn's output.
    #[serde(rename = "output_tokens")]
    OutputTokens,
    /// The part of its duration that was the tool's own work.
    #[serde(rename = "work_ms")]
    Work,
    /// Nothing: the calls stay in the order of the trace.
    #[serde(rename = "order")]
    Trace,
}

/// Which calls to list.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Selection {
    /// What they are sorted by.
    pub order: Order,
    /// How many to keep, which is what memory follows.
    pub len: usize,
    /// Whether to leave in errors and arguments the secrets that are otherwise masked.
    pub shows_secrets: bool,
}

impl Default for Selection {
    /// The latest 20, with their secrets hidden.
    fn default() -> Self {
        Self { order: Order::Time, len: 20, shows_secrets: false }
    }
}

/// Some single calls. It serializes as the JSON that `agenttrace calls` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// In the order asked for. Of equals, the earlier in the trace comes first.
    pub calls: Vec<ListedCall>,
    /// How many calls the filter kept, listed or not. The JSON leaves it out.
    #[serde(skip)]
    pub matched: u64,
    /// The filters in force, as flags. The JSON leaves it out if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<String>,
}

/// An event, with its place and its argument.
#[derive(Clone, Debug)]
pub struct ListedCall {
    /// The run that it belongs to.
    pub run: Option<String>,
    /// Where it is.
    pub position: Position,
    /// Its command, path, pattern or URL, where its log has one.
    pub argument: Option<String>,
    pub(crate) rank: u128,
    /// The event without its texts, which follow.
    bare: Event<'static>,
    tool: String,
    subtool: Option<String>,
    error: Option<String>,
    scope: ScopeParts<String>,
}

impl Order {
    /// Every name that an order is deserialized from.
    pub const NAMES: &[&str] = &[
        "time",
        "duration",
        "size",
        "carried",
        "order",
        "started_at_ms",
        "duration_ms",
        "work_ms",
        "input_tokens",
        "output_tokens",
        "context_bytes",
        "carried_tokens",
    ];

    pub(crate) fn rank(self, batch: &Batch, row: &Row) -> u128 {
        let extras = batch.extras(row);
        let value = match self {
            Self::Time => (!extras.unknown.started_at_ms).then_some(row.started_at_ms),
            Self::Duration => (!extras.unknown.duration_ms).then_some(row.duration_ms),
            Self::Size => row.context_bytes(),
            Self::Carried => extras.carried_tokens,
            Self::InputTokens => Some(row.input_tokens),
            Self::OutputTokens => Some(row.output_tokens),
            Self::Work if extras.unknown.duration_ms => None,
            Self::Work => Some(extras.work_within(row.duration_ms)),
            Self::Trace => None,
        };
        value.map_or(0, |value| u128::from(value) + 1)
    }
}

impl Listing {
    pub(crate) fn new(mut calls: Vec<ListedCall>, matched: u64, secrets: Secrets) -> Self {
        if secrets == Secrets::Masked {
            calls.mask();
        }
        for argument in calls.iter_mut().flat_map(|call| &mut call.argument) {
            *argument = secrets.opening(argument).into_owned();
        }
        Self { calls, matched, filters: Vec::new() }
    }
}

impl ListedCall {
    pub(crate) fn new(batch: &Batch, row: &Row, rank: u128, position: Position) -> Self {
        let event = batch.event(row);
        Self {
            run: batch.run_name(row.scope).map(str::to_owned),
            position,
            argument: batch.arguments.of(row).map(str::to_owned),
            rank,
            bare: Event { tool: "", subtool: None, error: None, scope: Scope::default(), ..event },
            tool: event.tool.to_owned(),
            subtool: event.subtool.map(str::to_owned),
            error: event.error.map(str::to_owned),
            scope: event.scope.parts().map(str::to_owned),
        }
    }

    /// The call itself.
    pub fn event(&self) -> Event<'_> {
        let (subtool, error) = (self.subtool.as_deref(), self.error.as_deref());
        let scope = Scope::of(self.scope.iter().map(String::as_str));
        Event { tool: &self.tool, subtool, error, scope, ..self.bare }
    }

    /// Its message or, if that has more than `bytes`, the lines that name the cause.
    pub fn error_within(&self, bytes: usize) -> Option<Cow<'_, str>> {
        self.error.as_deref().map(|message| cause::within(message, bytes))
    }
}

impl Serialize for ListedCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Listed<'a> {
            #[serde(flatten)]
            event: Event<'a>,
            run: Option<&'a str>,
            position: &'a Position,
            argument: Option<&'a str>,
        }
        let (position, argument) = (&self.position, self.argument.as_deref());
        Listed { event: self.event(), run: self.run.as_deref(), position, argument }
            .serialize(serializer)
    }
}

impl Mask for ListedCall {
    fn mask(&mut self) {
        let Self { run, argument, tool, subtool, error, scope, position: _, rank: _, bare: _ } =
            self;
        [run, argument, subtool, error].into_iter().for_each(Mask::mask);
        scope.iter_mut().chain([tool]).for_each(Mask::mask);
    }
}
