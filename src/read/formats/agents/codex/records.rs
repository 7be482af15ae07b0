//! A rollout's records, and the fact that each holds.

use super::ending::{Ending, Report};
use super::output::{Output, Running};
use super::script_text;
use crate::read::formats::agents::pairing::FailedTurn;
use crate::read::formats::argument;
use crate::read::formats::extract::content::Content;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::extract::{Extraction, shell};
use crate::read::formats::pairing::facts::{Answer, NewCall, Prompt, SharedScope};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::read::formats::usage::{StatedUsage, service};
use crate::scan::json::{FromJson, Index, Raw, Text, TextOr, object};
use crate::table::{Service, SpentOn, Usage};

pub struct Fact {
    pub at_ms: Option<u64>,
    pub ordinal: Option<u64>,
    /// The legacy layout has bare items.
    pub has_envelope: bool,
    pub kind: Kind,
}

pub enum Kind {
    Session {
        id: String,
        fork: Option<Fork>,
        scope: SharedScope,
    },
    TurnStarted {
        id: String,
    },
    /// The settings of the turns to come.
    Settings {
        model: String,
        may_ask_approval: bool,
    },
    /// The service that the turns to come ask for.
    Service(Service),
    Compaction,
    Prompt,
    /// The user's own prompt, rather than what Codex adds to it.
    Asked(Prompt),
    /// The model has reasoned, or written to the user, in an item that may have an id.
    Words(Id),
    TokenCount {
        total: Tokens,
        last: Tokens,
    },
    /// Newer versions write this record for each response. A compaction's usage is in no
    /// `TokenCount`.
    UsageRecord {
        response: Id,
        usage: Tokens,
        total: Option<Tokens>,
    },
    FailedTurn(FailedTurn),
    Call(CallRecord),
    Output(Output),
    Ending(Ending),
}

/// What the header of a session says about a history that it may open with.
pub enum Fork {
    /// The fork's first own record has this ordinal, if the header states it.
    Declared { own_ordinal: Option<u64> },
    /// A subagent need not say whether it was given its parent's history.
    Spawned,
}

pub struct CallRecord {
    pub call: NewCall,
    pub is_script: bool,
    pub has_output: bool,
    /// Whether it is a search, for which the provider asks a fee.
    pub is_search: bool,
    pub polls: Option<Running>,
}

object! {
    pub struct Record<'a> {
        timestamp: Text<'a> = "timestamp",
        ordinal: Option<u64> = "ordinal",
        r#type: Text<'a> = "type",
        payload: Option<Payload<'a>> = "payload",
        /// Only our own events have this key, so it rules a record out.
        started_at_ms: Raw<'a> = "started_at_ms",
    }
}

object! {
    /// The fields of every kind of payload that we read, but for the reports of a call's end.
    struct Payload<'a> {
        r#type: Text<'a> = "type",
        id: Text<'a> = "id",
        cwd: Text<'a> = "cwd",
        source: SessionSource<'a> = "source",
        model: Text<'a> = "model",
        approval_policy: Text<'a> = "approval_policy",
        role: Text<'a> = "role",
        forked_from_id: Text<'a> = "forked_from_id",
        subagent_history_start_ordinal: Option<u64> = "subagent_history_start_ordinal",
        turn_id: Text<'a> = "turn_id",
        call_id: Text<'a> = "call_id",
        name: Text<'a> = "name",
        namespace: Text<'a> = "namespace",
        arguments: Raw<'a> = "arguments",
        input: Text<'a> = "input",
        action: Raw<'a> = "action",
        output: Content<'a> = "output",
        tools: Raw<'a> = "tools",
        info: Raw<'a> = "info",
        response_id: Text<'a> = "response_id",
        usage: Raw<'a> = "usage",
        thread_token_usage: Raw<'a> = "thread_token_usage",
        item: Option<Report<'a>> = "item",
    }
}

object! {
    struct EndEvent<'a> {
        payload: Report<'a> = "payload",
    }
}

object! {
    struct Info {
        total_token_usage: Tokens = "total_token_usage",
        last_token_usage: Tokens = "last_token_usage",
    }
}

/// Counts of tokens. Codex gives them no ids, so they stand for those too.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Tokens(pub Usage);

impl FromJson<'_> for Tokens {
    fn fill(&mut self, index: &mut Index<'_>) -> Option<()> {
        let mut stated = StatedUsage::default();
        stated.fill(index)?;
        // Codex raises its total to the size of the context when that has overflowed.
        self.0 = stated.without_total().usage().or_nothing();
        Some(())
    }
}

impl Tokens {
    pub fn is_below(self, other: Self) -> bool {
        self.0.input_tokens < other.0.input_tokens
    }

    /// Joins two counts of input and output, as far as their ids depend on them.
    pub fn zip(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        let Usage { input_tokens, output_tokens, .. } = self.0.zip(other.0, join);
        Self(Usage { input_tokens, output_tokens, ..Usage::default() })
    }

    /// A count has no id, so its running total stands for one.
    pub fn id(self) -> Id {
        Id::of_counts(self.0)
    }
}

object! {
    /// A session's `source` is a string, unless the session is a subagent's.
    struct SessionSource<'a> {
        subagent: Subagent<'a> = "subagent",
    }
}

object! {
    struct Subagent<'a> {
        thread_spawn: ThreadSpawn<'a> = "thread_spawn",
    }
}

object! {
    struct ThreadSpawn<'a> {
        parent_thread_id: Text<'a> = "parent_thread_id",
    }
}

object! {
    struct ShellArguments<'a> {
        command: TextOr<'a, Text<'a>> = "command" | "cmd",
        session_id: Option<u64> = "session_id",
        cell_id: Option<u64> = "cell_id",
    }
}

impl Record<'_> {
    pub fn is_familiar(&self) -> bool {
        let kind = self.r#type.spelling();
        let is_legacy_item =
            matches!(kind, b"function_call" | b"function_call_output" | b"reasoning" | b"message");
        let has_envelope = self.payload.is_some() && self.timestamp != "" && !kind.is_empty();
        (is_legacy_item || has_envelope) && self.started_at_ms.0.is_empty()
    }

    pub fn fact(&self, out: &mut Extraction<'_, Fact>) -> Option<Fact> {
        let at_ms = timestamp_ms(self.timestamp);
        let kind = match (&self.payload, self.r#type.spelling()) {
            (None, b"") => {
                Raw(out.json).read::<Payload<'_>>().filter(|header| header.id != "")?.session(out)
            }
            (None, _) => Raw(out.json).read::<Payload<'_>>()?.response_item(at_ms, out)?,
            (Some(payload), b"response_item") => payload.response_item(at_ms, out)?,
            (Some(payload), b"event_msg") => payload.event(at_ms, out)?,
            (Some(payload), b"session_meta") => payload.session(out),
            (Some(_), b"compacted") => Kind::Compaction,
            (Some(payload), b"turn_context") => Kind::Settings {
                model: payload.model.decode().into(),
                may_ask_approval: payload.approval_policy != "never",
            },
            (Some(payload), b"token_usage_record") => {
                let name =
                    if payload.response_id == "" { self.timestamp } else { payload.response_id };
                Kind::UsageRecord {
                    response: Id::of(name.spelling()),
                    usage: payload.usage.read::<Option<Tokens>>()??,
                    total: payload.thread_token_usage.read().flatten(),
                }
            }
            _ => return None,
        };
        Some(Fact { at_ms, ordinal: self.ordinal, has_envelope: self.payload.is_some(), kind })
    }
}

impl Payload<'_> {
    fn session(&self, out: &mut Extraction<'_, Fact>) -> Kind {
        let own_ordinal = self.subagent_history_start_ordinal;
        let is_fork = own_ordinal.is_some() || self.forked_from_id != "";
        let parent = self.source.subagent.thread_spawn.parent_thread_id;
        let (session, agent) =
            if parent == "" { (self.id, Text::default()) } else { (parent, self.id) };
        Kind::Session {
            id: self.id.decode().into(),
            fork: is_fork
                .then_some(Fork::Declared { own_ordinal })
                .or((parent != "").then_some(Fork::Spawned)),
            scope: out.scope(StatedScope {
                session,
                project: self.cwd,
                agent,
                ..Default::default()
            }),
        }
    }

    fn event(&self, at_ms: Option<u64>, out: &Extraction<'_, Fact>) -> Option<Kind> {
        match self.r#type.spelling() {
            b"token_count" => self.info.read::<Option<Info>>()?.map(|info| Kind::TokenCount {
                total: info.total_token_usage,
                last: info.last_token_usage,
            }),
            b"error" | b"stream_error" => {
                let record = Raw(out.json);
                let message =
                    record.at("payload.additional_details").or(record.at("payload.message"));
                Some(Kind::FailedTurn(FailedTurn::new(out.json, at_ms, message.text())))
            }
            b"thread_settings_applied" => Some(Kind::Service(service(
                Raw(out.json).at("payload.thread_settings.service_tier").text(),
            ))),
            b"task_started" | b"turn_started" => {
                Some(Kind::TurnStarted { id: self.turn_id.decode().into() })
            }
            b"user_message" => {
                out.prompt(at_ms, Raw(out.json).at("payload.message").text()).map(Kind::Asked)
            }
            b"item_completed" if self.item.as_ref()?.is_prompt() => {
                let content: Content<'_> = Raw(out.json).at("payload.item.content").read()?;
                out.prompt(at_ms, content.texts().next().unwrap_or_default()).map(Kind::Asked)
            }
            b"item_completed" => self.item.as_ref()?.ending(at_ms, out).map(Kind::Ending),
            _ if self.call_id != "" => {
                Raw(out.json).read::<EndEvent<'_>>()?.payload.ending(at_ms, out).map(Kind::Ending)
            }
            _ => None,
        }
    }

    fn response_item(&self, at_ms: Option<u64>, out: &Extraction<'_, Fact>) -> Option<Kind> {
        let name = [self.call_id, self.id].into_iter().find(|name| *name != "");
        let id = || Id::given(name.map_or(out.json, Text::spelling));
        Some(match self.r#type.spelling() {
            b"function_call" | b"custom_tool_call" | b"local_shell_call" | b"tool_search_call" => {
                Kind::Call(self.call(id(), at_ms, out))
            }
            b"message" if self.role != "assistant" => Kind::Prompt,
            b"message" | b"reasoning" => Kind::Words(Id::given(self.id.spelling())),
            b"web_search_call" | b"image_generation_call" => {
                let is_search = self.action.at("type").text() == "search";
                Kind::Call(CallRecord {
                    has_output: false,
                    is_search,
                    ..self.call(id(), at_ms, out)
                })
            }
            kind if kind.ends_with(b"_output") => {
                let text_bytes = self.output.text_bytes(out) + out.json_arguments(self.tools).bytes;
                Kind::Output(Output::read(
                    id(),
                    &self.output,
                    Answer { at_ms, text_bytes, ..Answer::default() },
                    out,
                ))
            }
            _ => return None,
        })
    }

    fn call(&self, id: Id, started_at_ms: Option<u64>, out: &Extraction<'_, Fact>) -> CallRecord {
        let mut tool = if self.name == "" { self.r#type.decode() } else { self.name.decode() };
        // A function's arguments are JSON within a string.
        let quoted = self
            .arguments
            .read::<Text<'_>>()
            .into_iter()
            .chain([self.input])
            .find(|text| *text != "");
        let is_script = tool == "exec" && self.r#type == "custom_tool_call";
        let (mut subtool, mut polls, mut command) = (None, None, None);
        if self.namespace.spelling().starts_with(b"mcp") {
            let server = self.namespace.decode();
            tool = format!("{}__{}", server.trim_end_matches('_'), tool.trim_start_matches('_'))
                .into();
        } else if is_script {
            let script = self.input.decode();
            if let Some((name, arguments)) = script_text::only_tool(&script) {
                tool = name.to_owned().into();
                polls = (name == "write_stdin").then(|| {
                    Running::Session(script_text::session_id(arguments).unwrap_or(u64::MAX))
                });
            }
            command = script_text::command(&script);
            subtool = command.as_deref().and_then(shell::label);
        } else if tool.contains("shell")
            || matches!(&*tool, "exec_command" | "container.exec" | "write_stdin" | "wait")
        {
            let unquoted = quoted.map(Text::decode);
            let json = unquoted.as_ref().map_or(self.action, |json| Raw(json.as_bytes()));
            let ShellArguments { command, session_id, cell_id } = json.read().unwrap_or_default();
            subtool = match command {
                TextOr::Text(script) => shell::label(&script.decode()),
                TextOr::List(words) => {
                    shell::label_of_words(&words.into_iter().map(Text::decode).collect::<Vec<_>>())
                }
                TextOr::Neither => None,
            };
            polls = session_id.map(Running::Session).or(cell_id.map(Running::Cell));
        }
        let mut arguments = match quoted {
            Some(text) => out.text_arguments(text),
            None => out.json_arguments(if self.action.0.is_empty() {
                self.arguments
            } else {
                self.action
            }),
        };
        arguments.shown = out.shown(|| argument::of_text(&command?)).or(arguments.shown);
        let spent_on = match &*tool {
            "request_user_input" | "request_permissions" => Some(SpentOn::Waiting),
            "spawn_agent" | "wait_agent" | "resume_agent" | "send_input" => {
                Some(SpentOn::Delegated)
            }
            _ => None,
        };
        let (tool, subtool) = (tool.into(), subtool.map(Into::into));
        let call =
            NewCall { id, tool, subtool, started_at_ms, arguments: Some(arguments), spent_on };
        CallRecord { call, is_script, has_output: true, is_search: false, polls }
    }
}
