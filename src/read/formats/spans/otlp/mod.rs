//! OpenTelemetry as OTLP/JSON. A tool span is a call together with its result, and so is an agent's log event.

mod aliases;
mod context;
mod conventions;
mod events;
pub mod span;
mod usage;

use conventions::Phase;
pub use conventions::ToolSpan;
#[cfg(feature = "protobuf")]
pub use conventions::is_text_that_is_read;
use events::{Event, Events};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use span::Span;

use crate::error::Place;
use crate::read::formats::extract::{Confidence, Extraction, List, LogFormat, Shape, Ties, Traits};
use crate::read::formats::pairing::facts::{Answer, Failed, NewCall, SharedScope};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::waits::Wait;
use crate::read::formats::pairing::{AnySpan, CallIndex, Log, StoredFailure};
use crate::read::ledger::name_hash;
use crate::read::ledger::rows::{Reply, ReplyKind, Tie};
use crate::scan::json::{Cursor, Raw, TopLevel};
use crate::table::{RunEnd, ScopeId, Steps, Usage};

#[derive(Default)]
pub struct Export {
    /// What spans have said of the calls that they are phases of, which mostly come later.
    phases: IndexMap<Id, Phases, RandomState>,
    events: Events,
}

pub enum Fact {
    /// Most facts are small, and a box keeps these four from making them all large.
    Tool(Box<ToolSpan>),
    Phase(Box<Phase>),
    Model(Box<Request>),
    Event(Box<Event>),
    /// Where its trace is to be shown, every span has this beside its other facts.
    Span(Box<AnySpan>),
    /// The scope before this is that of a span which has keys for those below it.
    Keys(Id),
    /// The span has no parent, so its end is that of its trace.
    Root(Box<RunEnd>),
    /// A coding agent has begun the trace, which is therefore a run only if it has work that counts.
    RootOfAgent(Id),
    /// The span is of a coding agent's session, whose own log would be this run.
    SessionOfAgent {
        span: Id,
        run: u64,
    },
    /// The facts that follow are of a span of the trace whose id has this hash.
    Trace(u64),
    Scope(SharedScope),
    /// The span or the resource has these attributes, each on a line, which an archive will not keep.
    UnwantedFields(String),
    Resource(SharedScope),
    /// What the last resource has said holds for no later span.
    EndOfResource,
    /// In Jaeger's traces, the facts that follow are of the process with this id.
    Process(Id),
    Session(Box<str>),
    Link {
        span: Id,
        parent: Id,
    },
}

impl Fact {
    fn has_alias(&self) -> bool {
        match self {
            Self::Tool(span) => span.alias.is_some(),
            Self::Model(request) => request.alias.is_some(),
            _ => false,
        }
    }
}

pub struct Request {
    pub id: Id,
    pub times_ms: [Option<u64>; 2],
    pub usage: Usage,
    pub failure: Option<Failed>,
    pub alias: Option<Id>,
}

#[derive(Default)]
struct Phases {
    trace: u64,
    waited_ms: u64,
    failure: Option<Box<FailedPhase>>,
}

/// A failed phase keeps the call as it describes it, in case the call's own span is in another
/// file.
struct FailedPhase {
    failure: StoredFailure,
    call: NewCall,
    duration_ms: Option<u64>,
    place: Place,
    scope: ScopeId,
}

/// The second spellings, and the wrapper, are Tempo's.
static EXPORT: Shape = Shape {
    markers: &["resourceSpans", "batches", "resourceLogs"],
    lists: &[
        List::array("resourceSpans", &RESOURCE_SPANS),
        List::array("batches", &RESOURCE_SPANS),
        List::object("trace", &EXPORT),
        List::array("resourceLogs", &RESOURCE_LOGS),
    ],
    unread: &["resourceMetrics"],
    ties: Ties::Batch,
};
static RESOURCE_SPANS: Shape = Shape {
    markers: &["resource", "scopeSpans", "instrumentationLibrarySpans"],
    lists: &[
        List::array("scopeSpans", &SCOPE_SPANS),
        List::array("instrumentationLibrarySpans", &SCOPE_SPANS),
        List::object("resource", &RESOURCE),
    ],
    unread: &[],
    ties: Ties::Batch,
};
static SCOPE_SPANS: Shape = Shape {
    markers: &["scope", "instrumentationLibrary", "spans"],
    lists: &[List::array("spans", &SPAN)],
    unread: &["scope", "instrumentationLibrary"],
    ties: Ties::Batch,
};
static RESOURCE_LOGS: Shape = Shape {
    markers: &["resource", "scopeLogs"],
    lists: &[List::array("scopeLogs", &SCOPE_LOGS), List::object("resource", &RESOURCE)],
    unread: &[],
    ties: Ties::Batch,
};
static SCOPE_LOGS: Shape = Shape {
    markers: &["scope", "logRecords"],
    lists: &[List::array("logRecords", &LOG_RECORD)],
    unread: &["scope"],
    ties: Ties::Batch,
};
static LOG_RECORD: Shape = Shape::marked_by(&["observedTimeUnixNano", "body"]);
static RESOURCE: Shape = Shape::marked_by(&[]);
static SPAN: Shape = Shape::marked_by(&["startTimeUnixNano"]);

impl LogFormat for Export {
    const SHAPE: &'static Shape = &EXPORT;
    const TRAITS: Traits = Traits {
        when_empty: "the spans hold no tool call that agenttrace recognises; of OTLP logs, only the events of Claude Code, Codex and Gemini CLI are read",
        unreadable,
        ..Traits::SPANS
    };

    type Record<'a> = Span<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        if record.has("resourceSpans") || record.has("resourceLogs") {
            return Some(Confidence::Certain);
        }
        // The keys of Tempo's two layouts could be anyone's, so a list of spans must be in sight.
        // Metrics are claimed too, since spans may follow them.
        let is_tempo = (record.has("batches") || record.has("trace"))
            && (record.mentions(r#""scopeSpans""#)
                || record.mentions(r#""instrumentationLibrarySpans""#));
        (is_tempo || record.has("resourceMetrics")).then_some(Confidence::Likely)
    }

    fn is_familiar(span: &Span<'_>) -> bool {
        span.start_time_unix_nano.is_given()
    }

    /// A resource is read as a span that has only attributes.
    fn extract(record: &mut Span<'_>, out: &mut Extraction<'_, Fact>) {
        match out.lists().last().copied() {
            Some("spans") => Self::extract_span(record, out),
            Some("resource") => Self::extract_resource(record, out),
            Some("logRecords") => events::extract(record, Raw(out.json), out),
            Some("resourceSpans" | "batches" | "resourceLogs") => out.push(Fact::EndOfResource),
            _ => {}
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        match fact {
            Fact::Model(request) if log.has_turn(request.id) => {}
            Fact::Model(request) => {
                let Request { id, times_ms, usage, failure, alias } = *request;
                log.request(id, times_ms, usage, failure);
                alias.into_iter().for_each(|alias| log.alias_turn(id, alias));
            }
            Fact::Event(event) => self.events.apply(*event, place, log),
            Fact::Span(span) => log.note_span(*span),
            Fact::Keys(span) => log.note_keys(span),
            Fact::Trace(trace) => log.enter_trace(trace),
            Fact::Scope(scope) => {
                if !log.session_of_group().is_empty() {
                    let name = log.session_of_group().to_owned();
                    log.name_session_of_trace(&name);
                }
                log.enter_scope(scope);
            }
            Fact::UnwantedFields(names) => log.note_unwanted_fields(&names),
            Fact::Root(end) => log.note_end(&end, place),
            Fact::RootOfAgent(span) => log.alias_turn(span, span),
            Fact::SessionOfAgent { span, run } => log.alias_session(span, run),
            Fact::Resource(scope) => log.scope_group(scope),
            Fact::EndOfResource | Fact::Process(_) => {
                self.events.end_batch();
                log.begin_group();
            }
            Fact::Session(name) => log.name_session_of_trace(&name),
            Fact::Link { span, parent } => log.nest_span(span, parent),
            Fact::Tool(span) => {
                let ToolSpan { call, answer, tokens, parent, is_mcp_client, alias } = *span;
                let Some(index) = log.call(&call, place) else { return };
                if let Some(answer) = answer {
                    log.answer_at(index, answer);
                }
                log.charge_tokens(index, tokens);
                alias.into_iter().for_each(|alias| log.alias_call(index, call.id, alias));
                if let Some(parent) = parent {
                    log.tie(
                        index,
                        if is_mcp_client { Tie::InAnySpan } else { Tie::InSpanOfTool },
                        parent,
                    );
                }
                if let Some(phases) = self.phases.swap_remove(&call.id) {
                    phases.apply_to_call(index, log);
                }
            }
            Fact::Phase(phase) => {
                let Phase { call, duration_ms, is_wait, failure } = *phase;
                let phases = self.phases.entry(call.id).or_default();
                phases.trace = log.visited_run();
                if is_wait && let Some(duration_ms) = duration_ms {
                    phases.waited_ms = phases.waited_ms.max(duration_ms);
                }
                if let Some(failed) = failure {
                    let failure = log.store_failure(failed);
                    phases.failure.get_or_insert(Box::new(FailedPhase {
                        failure,
                        call,
                        duration_ms,
                        place,
                        scope: log.current_scope(),
                    }));
                }
            }
        }
    }

    /// A resource may state its attributes after its spans.
    fn may_cut_before(&self, fact: &Fact, log: &Log) -> bool {
        matches!(fact, Fact::Trace(_)) && log.is_group_scoped()
    }

    fn finish(self, log: &mut Log) {
        self.events.finish(log);
        for (id, phases) in self.phases {
            let call = log.find_call(id);
            if call.is_none() {
                let failure = phases.failure.as_ref().map(|phase| phase.failure);
                let reply = Reply {
                    kind: ReplyKind::Phase,
                    approval_ms: phases.waited_ms,
                    ..Reply::default()
                };
                log.reply_elsewhere(phases.trace, id, reply, failure);
            }
            if let Some(index) = call.or_else(|| phases.stand_in(log)) {
                phases.apply_to_call(index, log);
            }
        }
    }
}

impl Export {
    pub fn extract_span(span: &Span<'_>, out: &mut Extraction<'_, Fact>) {
        let mut fact = conventions::fact(span, out);
        if fact.is_none() && !out.wanted().turns && out.wanted().parts.is_empty() {
            return;
        }
        let session = if span.trace_id == "" { span.scalar(context::SESSION) } else { None };
        out.push(Fact::Trace(name_hash(
            session.unwrap_or_else(|| span.trace_id.decode()).as_bytes(),
        )));
        Self::extract_unwanted_fields(span, out);
        let (mut has_keys, mut id) = (false, Id::NONE);
        if out.wanted().needs_roots() {
            let parent;
            (id, parent) = span.ids(out.json);
            if let Some(parent) = parent.filter(|&parent| parent != id) {
                out.push(Fact::Link { span: id, parent });
            }
            has_keys = out.wanted().inherits
                && fact.is_none()
                && !span.is_root()
                && context::has_keys(span, out)
                && !context::is_request(span);
        }
        if out.wanted().turns {
            fact = fact.or_else(|| Some(Fact::Model(Request::of(span, id)?.into())));
        }
        if !out.wanted().parts.is_empty() {
            if let Some(name) = span.scalar(context::SESSION) {
                out.push(Fact::Session(name.into()));
            }
            let is_root = out.wanted().needs_roots() && span.is_root();
            let is_shown = out.wanted().steps >= Steps::Brief
                && out.wanted().shows_run(&span.trace_id.decode());
            if fact.is_some() || is_root || has_keys || is_shown {
                out.push(Fact::Scope(context::scope(span, out)));
            }
            if is_shown {
                out.push(Fact::Span(Box::new(AnySpan {
                    id,
                    parent: span.ids(out.json).1.filter(|_| !is_root),
                    name: span.name.decode().into(),
                    times_ms: span.times_ms(),
                    failure: conventions::real_failure(span),
                })));
            }
            if has_keys {
                out.push(Fact::Keys(id));
            }
            if is_root && aliases::is_root_of_agent(span) {
                out.push(Fact::RootOfAgent(id));
            }
            if is_root {
                out.push(Fact::Root(Box::new(RunEnd {
                    times_ms: span.times_ms(),
                    title: out.title(span.name),
                    task: span.scalar(&["task"]).map(Box::from),
                    error: conventions::real_failure(span).map(|failed| failed.text().into()),
                    is_unsaid: false,
                })));
            }
        }
        if let Some(name) =
            aliases::session_of_agent(span, fact.as_ref().is_some_and(Fact::has_alias))
        {
            let (span, run) = (span.ids(out.json).0, out.run_of_session(name));
            out.push(Fact::SessionOfAgent { span, run });
        }
        if let Some(fact) = fact {
            out.push(fact);
        }
    }

    pub fn extract_resource(resource: &Span<'_>, out: &mut Extraction<'_, Fact>) {
        if !out.wanted().parts.is_empty() {
            out.push(Fact::Resource(context::scope(resource, out)));
        }
        Self::extract_unwanted_fields(resource, out);
    }

    fn extract_unwanted_fields(span: &Span<'_>, out: &mut Extraction<'_, Fact>) {
        let keys = span.attributes.iter().map(|attribute| attribute.key);
        if let Some(names) =
            out.unwanted_fields(keys.filter(|key| !context::is_of_convention(*key)))
        {
            out.push(Fact::UnwantedFields(names));
        }
    }
}

impl Request {
    /// A span that is no request itself may have the usage of those within it.
    fn of(span: &Span<'_>, id: Id) -> Option<Self> {
        let usage = usage::of_span(span);
        let failure = conventions::failure(span);
        let is_request = (failure.is_some() || !usage.has_amounts()) && context::is_request(span);
        (usage.has_amounts() || is_request).then(|| Self {
            id,
            times_ms: span.times_ms(),
            usage,
            failure: failure.filter(|_| is_request),
            alias: aliases::of_request_span(span, usage),
        })
    }
}

impl Phases {
    /// Notes a call from its failed phase alone, since the file has no span of the call itself.
    fn stand_in(&self, log: &mut Log) -> Option<CallIndex> {
        let FailedPhase { call, duration_ms, place, scope, .. } = self.failure.as_deref()?;
        log.enter_trace(self.trace);
        log.return_to_scope(*scope);
        let index = log.call(call, *place)?;
        log.liken_call(index, call.id, true);
        log.answer_at(index, Answer { stated_ms: *duration_ms, ..Answer::default() });
        Some(index)
    }

    fn apply_to_call(&self, index: CallIndex, log: &mut Log) {
        if self.waited_ms > 0 {
            log.wait(index, Wait { ms: self.waited_ms, may_be_approval: true, is_least: false });
        }
        if let Some(phase) = &self.failure {
            log.fail(index, phase.failure);
        }
    }
}

/// Why an input cannot be read, if it is OTLP of another kind. Its `prefix` has no spans or logs in it.
fn unreadable(prefix: &[u8], is_all: bool) -> Option<&'static str> {
    (is_all && TopLevel::read(&mut Cursor::new(prefix)).has("resourceMetrics"))
        .then_some("this OTLP file holds only metrics; tool calls are in traces or in logs")
}
