//! OpenHands' events and runs, and the facts that each holds.

use smol_str::SmolStr;

use crate::read::formats::evals::steps::{RunStep, end_in};
use crate::read::formats::extract::content::{Content, joined};
use crate::read::formats::extract::{Extraction, text_failure};
use crate::read::formats::pairing::facts::{Answer, Failed, NewCall};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::quote::{Message, Role};
use crate::read::formats::pairing::timestamps::{times_ms, timestamp_ns};
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, object};
use crate::table::Steps;
use crate::table::{SpentOn, StoppedBy, Usage};

/// These actions and observations are talk or bookkeeping, rather than calls and results.
const NO_CALLS: [&str; 13] = [
    "message",
    "null",
    "change_agent_state",
    "agent_state_changed",
    "recall",
    "finish",
    "reject",
    "system",
    "initialize",
    "start",
    "condensation",
    "condensation_request",
    "condense",
];
/// The exit code of a command that is still running.
const STILL_RUNNING: i64 = -1;
/// The SDK gives this parent to an event that begins a further tree.
const NO_PARENT: &str = "__root__";

pub enum Fact {
    Step(RunStep),
    /// An event that no run's record encloses. Its other facts follow.
    Bare(Event),
    /// The id of an event that is no action of the agent, if no other run can have it.
    OtherEvent(Id),
    /// An action's own id, the model's response that it came from, and the steps that it makes.
    Action {
        id: Option<Id>,
        is_unique: bool,
        response: Option<Id>,
        turn: Box<RunStep>,
        call: Option<Box<RunStep>>,
    },
    /// An observation that `is_optional` is no result unless some call waits for it.
    Observation {
        id: Option<Id>,
        result: Box<RunStep>,
        is_optional: bool,
    },
    /// What the event with this id has in words.
    Said(Option<Id>, Message),
    UsedSoFar(Total),
    /// An error has stopped the conversation.
    Crash(Box<str>),
}

pub struct Event {
    /// Its id, if no other run can have that.
    pub id: Option<Id>,
    /// Newer versions of the SDK name the event before it.
    pub parent: Option<Id>,
    /// The application numbers the events of a conversation from 0.
    pub number: Option<u64>,
    pub at_ms: Option<u64>,
    /// Whether it is one that a conversation has only at its start.
    pub is_start: bool,
}

pub struct Total {
    pub usage: Usage,
    /// It is empty if it is not known.
    pub model: SmolStr,
    /// The input and output tokens of the purpose that has used the most, and what that had used before its
    /// last request.
    pub of_agent: u64,
    pub before_last_request: Option<u64>,
}

object! {
    /// An event, or the run round some.
    pub struct Record<'a> {
        id: Raw<'a> = "id",
        timestamp: Text<'a> = "timestamp",
        source: Text<'a> = "source",
        /// The application has a word in each of these two, and the SDK an object.
        action: Raw<'a> = "action",
        observation: Raw<'a> = "observation",
        args: Raw<'a> = "args",
        cause: Raw<'a> = "cause",
        content: Text<'a> = "content",
        extras: Raw<'a> = "extras",
        tool_call_metadata: Metadata<'a> = "tool_call_metadata",
        llm_metrics: Raw<'a> = "llm_metrics",
        /// The fields from here to `value` are the SDK's.
        kind: Text<'a> = "kind",
        parent_id: Text<'a> = "parent_id",
        tool_name: Text<'a> = "tool_name",
        tool_call_id: Text<'a> = "tool_call_id",
        tool_call: Raw<'a> = "tool_call",
        llm_response_id: Text<'a> = "llm_response_id",
        error: Raw<'a> = "error",
        rejection_reason: Text<'a> = "rejection_reason",
        code: Text<'a> = "code",
        detail: Text<'a> = "detail",
        value: Raw<'a> = "value",
        /// The rest are a run's.
        history: Raw<'a> = "history",
        trajectory: Raw<'a> = "trajectory",
        metrics: Raw<'a> = "metrics",
    }
}

object! {
    struct Metadata<'a> {
        function_name: Text<'a> = "function_name",
        model_response: Response<'a> = "model_response",
    }
}

object! {
    struct Response<'a> {
        id: Text<'a> = "id",
        model: Text<'a> = "model",
        usage: Raw<'a> = "usage",
    }
}

/// The id of an event of the application, which is a number.
fn id_of(number: Raw<'_>) -> Option<Id> {
    Some(Id::of(number.unsigned()?.to_le_bytes()))
}

fn id_of_name(name: Text<'_>) -> Option<Id> {
    (name != "").then(|| Id::of(name.spelling()))
}

impl Record<'_> {
    pub fn extract(&self, out: &mut Extraction<'_, Fact>) {
        if self.is_event() {
            if out.lists().is_empty() {
                out.push(Fact::Bare(self.event()));
            }
            let fact = if self.kind == "" { self.of_application(out) } else { self.of_sdk(out) };
            let is_other = !matches!(fact, Some(Fact::Action { .. })) && self.has_unique_id();
            let other = is_other.then(|| self.own_id()).flatten().map(Fact::OtherEvent);
            for fact in [other, self.used_so_far().map(Fact::UsedSoFar), fact].into_iter().flatten()
            {
                out.push(fact);
            }
            if out.wanted().steps >= Steps::Brief
                && let Some(message) = self.message(out)
            {
                out.push(Fact::Said(self.own_id(), message));
            }
        } else if out.lists().is_empty() {
            self.extract_run(out);
        }
    }

    fn message(&self, out: &Extraction<'_, Fact>) -> Option<Message> {
        let (event, is_action) =
            (Raw(out.json), self.action.is_given() || self.kind == "MessageEvent");
        let role = match self.action.text().spelling() {
            b"system" => Role::System,
            _ => Role::named(self.source).filter(|_| is_action)?,
        };
        let text = match self.action.text().spelling() {
            b"message" | b"system" => self.args.at("content"),
            _ => {
                self.args.at("thought").or(event.at("llm_message.content")).or(event.at("thought"))
            }
        };
        out.message(role, self.at_ms(), text.read::<Content<'_>>()?.texts())
    }

    pub fn is_event(&self) -> bool {
        self.action.is_given()
            || self.observation.is_given()
            || self.kind != "" && self.source != ""
    }

    fn event(&self) -> Event {
        let number = self.id.unsigned();
        Event {
            id: self.own_id().filter(|_| self.has_unique_id()),
            parent: id_of_name(self.parent_id).filter(|_| self.parent_id != NO_PARENT),
            number,
            at_ms: self.at_ms(),
            is_start: number == Some(0) || self.kind == "SystemPromptEvent",
        }
    }

    fn own_id(&self) -> Option<Id> {
        if self.kind != "" {
            return id_of_name(self.id.text());
        }
        // Events that were joined from several sessions may share an id, but not their time too.
        id_of(self.id).map(|id| id.and(self.timestamp.spelling()))
    }

    /// Whether the id is a UUID or has the event's time in it, so that no other run has it.
    fn has_unique_id(&self) -> bool {
        if self.kind == "" {
            self.timestamp != ""
        } else {
            !Id::given(self.id.text().spelling()).may_recur()
        }
    }

    fn of_application(&self, out: &Extraction<'_, Fact>) -> Option<Fact> {
        let is_call = |word: Text<'_>| !NO_CALLS.iter().any(|other| word == *other);
        let (action, observation) = (self.action.text(), self.observation.text());
        let id = self.own_id();
        if action == "" {
            let is_optional = !is_call(observation)
                || self.source == "user"
                || !self.cause.is_given() && observation == "error";
            let call = id_of(self.cause);
            if call.is_none() && !is_call(observation) {
                return None;
            }
            return Some(Fact::Observation {
                id,
                result: self.result(call, self.answer(out)),
                is_optional,
            });
        }
        if self.source == "user" || self.source == "environment" {
            return None;
        }
        let Metadata { function_name, model_response: response } = &self.tool_call_metadata;
        let call = is_call(action).then(|| {
            // The oldest versions have no functions, and `run` is their shell.
            let tool = function_name.or(action).decode();
            let arguments = self.args.or(self.flat(out));
            let call = out.call(id_of(self.id).unwrap_or(Id::NONE), &tool, arguments, self.at_ms());
            let subtool = if action == "run" {
                out.call(Id::NONE, "bash", arguments, None).subtool
            } else {
                None
            };
            self.call(NewCall {
                subtool,
                spent_on: (action == "delegate").then_some(SpentOn::Delegated),
                ..call
            })
        });
        let is_reply =
            call.is_some() || action == "finish" || action == "message" && self.source == "agent";
        let usage = StatedUsage::of(response.usage).usage();
        let usage = if is_reply { usage } else { usage.or_nothing() };
        let turn = Box::new(RunStep::turn(self.at_ms(), usage, response.model));
        Some(Fact::Action {
            id,
            is_unique: self.has_unique_id(),
            response: id_of_name(response.id),
            turn,
            call,
        })
    }

    fn answer(&self, out: &Extraction<'_, Fact>) -> Answer {
        let (kind, texts) = (self.observation.text(), [self.content].into_iter());
        let extras = self.extras.or(self.flat(out));
        let code = extras.at("exit_code").or(extras.at("metadata.exit_code")).signed();
        let flag = match kind.spelling() {
            b"error" | b"user_rejected" => Some(true),
            b"browse" => Some(extras.at("error").0 == b"true"),
            b"think" | b"null" => Some(false),
            _ => code.map(|_| false),
        };
        let mut answer = text_failure::answer(texts, flag, out);
        if let Some(code) = code.filter(|&code| code != 0 && code != STILL_RUNNING) {
            answer.failure = Some(Failed::with_exit_code(code, &self.content.decode()));
        }
        let by = (kind == "user_rejected").then_some(StoppedBy::User);
        Answer { failure: answer.failure.map(|failed| failed.stopped_by(by)), ..answer }
    }

    /// The resolver writes an event's arguments or extras into the event itself, and gives it no source.
    fn flat<'j>(&self, out: &Extraction<'j, Fact>) -> Raw<'j> {
        if self.source == "" && !self.id.is_given() { Raw(out.json) } else { Raw::default() }
    }

    fn of_sdk(&self, out: &Extraction<'_, Fact>) -> Option<Fact> {
        let (id, call) = (self.own_id(), id_of_name(self.tool_call_id));
        let answer = match self.kind.spelling() {
            b"ActionEvent" if self.tool_name == "finish" => return Some(self.sdk_action(None)),
            b"MessageEvent" if self.source == "agent" => return Some(self.sdk_action(None)),
            _ if self.tool_name == "finish" => return None,
            b"ActionEvent" => {
                let (id, tool) = (call.unwrap_or(Id::NONE), self.tool_name.decode());
                let arguments = self.tool_call.at("arguments").or(self.action);
                return Some(self.sdk_action(Some(out.call(id, &tool, arguments, self.at_ms()))));
            }
            b"ConversationErrorEvent" => {
                let [code, detail] = [self.code, self.detail].map(Text::decode);
                return Some(Fact::Crash(
                    format!("{code}: {detail}").trim_matches([':', ' ']).into(),
                ));
            }
            b"ObservationEvent" => {
                let content: Content<'_> = self
                    .observation
                    .at("content")
                    .or(self.observation.at("output"))
                    .read()
                    .unwrap_or_default();
                let is_error = ["is_error", "error"]
                    .iter()
                    .any(|key| text_failure::is_something(self.observation.at(key)));
                let mut answer = text_failure::answer(content.texts(), Some(is_error), out);
                if let Some(code) = self
                    .observation
                    .at("exit_code")
                    .signed()
                    .filter(|&code| code != 0 && code != STILL_RUNNING)
                {
                    answer.failure = Some(Failed::with_exit_code(
                        code,
                        &joined(content.texts()).unwrap_or_default(),
                    ));
                }
                answer
            }
            b"AgentErrorEvent" => {
                text_failure::answer([self.error.text()].into_iter(), Some(true), out)
            }
            b"UserRejectObservation" => {
                let failed = Failed::new(Some(&self.rejection_reason.decode()))
                    .stopped_by(Some(StoppedBy::User));
                Answer { failure: Some(failed), ..Answer::default() }
            }
            _ => return None,
        };
        Some(Fact::Observation { id, result: self.result(call, answer), is_optional: false })
    }

    fn sdk_action(&self, call: Option<NewCall>) -> Fact {
        Fact::Action {
            id: self.own_id(),
            is_unique: self.has_unique_id(),
            response: id_of_name(self.llm_response_id),
            turn: Box::new(RunStep::turn(self.at_ms(), Usage::unstated(), Text::default())),
            call: call.map(|call| self.call(call)),
        }
    }

    fn call(&self, call: NewCall) -> Box<RunStep> {
        Box::new(RunStep::Call { call, at_ns: timestamp_ns(self.timestamp) })
    }

    fn result(&self, call: Option<Id>, answer: Answer) -> Box<RunStep> {
        Box::new(RunStep::Result {
            call: call.unwrap_or(Id::NONE),
            answer,
            at_ns: timestamp_ns(self.timestamp),
        })
    }

    fn at_ms(&self) -> Option<u64> {
        times_ms(timestamp_ns(self.timestamp), None)[0]
    }

    /// The SDK keeps a total for each purpose that a model serves.
    fn used_so_far(&self) -> Option<Total> {
        let by_purpose = self.value.at("usage_to_metrics");
        let all = by_purpose
            .members()
            .map(|(_, metrics)| metrics)
            .chain([self.llm_metrics, self.metrics]);
        let totals = all.filter(|metrics| metrics.is_given()).filter_map(|metrics| {
            let (tokens, cost) =
                (metrics.at("accumulated_token_usage"), metrics.at("accumulated_cost"));
            tokens.or(cost).is_given().then_some(())?;
            let usage = StatedUsage::of(tokens).with_cost(cost).usage().or_nothing();
            let model = tokens.at("model").or(metrics.at("model_name")).text();
            let of_agent = usage.input_tokens.saturating_add(usage.output_tokens);
            let of_last = tokens.at("per_turn_token").unsigned();
            Some(Total {
                usage,
                model: if model == "default" { SmolStr::default() } else { model.decode().into() },
                of_agent,
                before_last_request: of_last.and_then(|it| of_agent.checked_sub(it)),
            })
        });
        totals.reduce(|one, other| {
            let usage = one.usage.zip(other.usage, u64::saturating_add);
            Total { usage, ..std::cmp::max_by_key(one, other, |total| total.of_agent) }
        })
    }

    fn extract_run(&self, out: &mut Extraction<'_, Fact>) {
        // A run that has crashed or timed out may have no events at all.
        let is_empty = self.history.0 == b"null" && self.error.is_given();
        if !matches!(self.history.or(self.trajectory).0, [b'[' | b'{', ..])
            && !is_empty
            && out.bytes_before_damage.is_none()
        {
            return out.push(Fact::Step(RunStep::Lost { records: 1, bytes: 0 }));
        }
        if let Some(total) = self.used_so_far() {
            out.push(Fact::UsedSoFar(total));
        }
        let run = Raw(out.json);
        let first_of =
            |paths: &[&str]| paths.iter().fold(Raw::default(), |found, it| found.or(run.at(it)));
        let mut outcome =
            first_of(&["reward", "resolved", "report.resolved", "test_result.report.resolved"]);
        let mut end = end_in(run);
        // The resolver's task is an issue.
        if run.at("issue_type").is_given() {
            let [owner, repo, number] =
                ["owner", "repo", "number"].map(|key| run.at("issue").at(key).text().decode());
            end.task = Some(format!("{owner}/{repo}#{number}").into());
            outcome = outcome.or(run.at("success"));
        }
        let model = first_of(&["metadata.llm_config.model", "metadata.llm.model"]).text();
        out.push(Fact::Step(RunStep::end_with([Text::default(), model], outcome, end, out)));
    }
}
