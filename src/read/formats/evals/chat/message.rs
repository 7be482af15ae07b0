//! One message or item of a chat, and the steps that it holds.

use super::role::Role;
use super::written::Origin;
use super::{tags, written};
use crate::read::formats::evals::steps::{Proof, RunStep};
use crate::read::formats::extract::content::{Content, joined};
use crate::read::formats::extract::{Extraction, text_failure};
use crate::read::formats::pairing::facts::{Answer, Failed};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::quote;
use crate::read::formats::pairing::timestamps::{times_ms, timestamp_ns};
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, TextOr, object};
use crate::table::{StoppedBy, Usage};

object! {
    pub struct Message<'a> {
        role: Text<'a> = "role",
        r#type: Text<'a> = "type",
        content: TextOr<'a, Block<'a>> = "content",
        /// ShareGPT has these in place of the role and the content, and older SWE-agent has `text`.
        from: Text<'a> = "from",
        value: Raw<'a> = "value",
        text: Option<Text<'a>> = "text",
        tool_calls: Raw<'a> = "tool_calls",
        function_call: Raw<'a> = "function_call",
        tool_call_id: Text<'a> = "tool_call_id",
        tool_call_ids: Vec<Text<'a>> = "tool_call_ids",
        id: Text<'a> = "id",
        error: Raw<'a> = "error",
        is_error: Option<bool> = "is_error",
        timestamp: Text<'a> = "timestamp",
        model: Text<'a> = "model",
        usage: Raw<'a> = "usage",
        usage_metadata: Raw<'a> = "usage_metadata" | "usageMetadata",
        /// tau2 has these two beside the usage, and the second is the provider's whole response.
        cost: Raw<'a> = "cost",
        raw_data: Raw<'a> = "raw_data",
        /// This field and the four below it belong to an item of the Responses API.
        call_id: Text<'a> = "call_id",
        name: Text<'a> = "name",
        arguments: Raw<'a> = "arguments",
        input: Raw<'a> = "input",
        output: Content<'a> = "output",
        /// tau2's simulated user makes calls too, and SWE-agent's demonstrations never ran.
        requestor: Text<'a> = "requestor",
        is_demo: bool = "is_demo",
        extra: MiniExtra<'a> = "extra",
    }
}

object! {
    struct Block<'a> {
        r#type: Text<'a> = "type",
        text: Option<Text<'a>> = "text",
        id: Text<'a> = "id",
        name: Text<'a> = "name",
        input: Raw<'a> = "input",
        tool_use_id: Text<'a> = "tool_use_id",
        is_error: Option<bool> = "is_error",
        content: Content<'a> = "content",
        /// Amp has these two in place of the three above.
        amp_call: Text<'a> = "toolUseID",
        run: Raw<'a> = "run",
    }
}

impl Block<'_> {
    fn answer(&self, out: &Extraction<'_, RunStep>) -> Answer {
        if !self.run.is_given() {
            return text_failure::answer(self.content.texts(), self.is_error, out);
        }
        let (result, status) = (self.run.at("result"), self.run.at("status").text());
        let text = self.run.at("error.message").or(result.at("output")).or(result).text();
        let mut answer = text_failure::answer([text].into_iter(), Some(status != "done"), out);
        if let Some(code) = result.at("exitCode").signed().filter(|&code| code != 0) {
            answer.failure = Some(Failed::with_exit_code(code, &text.decode()));
        }
        let is_refused = matches!(status.spelling(), b"rejected-by-user" | b"cancelled");
        answer.failure =
            answer.failure.map(|failed| failed.stopped_by(is_refused.then_some(StoppedBy::User)));
        answer
    }
}

object! {
    /// tau2 has the function's fields in the call itself.
    struct ToolCall<'a> {
        id: Text<'a> = "id",
        function: Function<'a> = "function",
        name: Text<'a> = "name",
        arguments: Raw<'a> = "arguments",
    }
}

object! {
    struct Function<'a> {
        name: Text<'a> = "name",
        arguments: Raw<'a> = "arguments",
    }
}

object! {
    /// What mini-swe-agent adds, from version 2 on.
    struct MiniExtra<'a> {
        actions: Option<Vec<Raw<'a>>> = "actions",
        response: Raw<'a> = "response",
        cost: Raw<'a> = "cost",
        returncode: Option<i64> = "returncode",
        raw_output: Text<'a> = "raw_output",
        exception_info: Text<'a> = "exception_info",
        /// The time is in seconds.
        timestamp: Raw<'a> = "timestamp",
    }
}

fn id_of(name: Text<'_>) -> Id {
    if name == "" { Id::NONE } else { Id::given(name.spelling()) }
}

impl<'a> Message<'a> {
    pub fn role(&self) -> Option<Role> {
        Role::of(self.role.or(self.from).spelling())
    }

    /// Whether it is a message, or an item of Responses.
    pub fn is_item(&self) -> bool {
        self.role != "" || self.role().is_some() || self.call_id != "" || self.r#type == "reasoning"
    }

    pub fn extract(&self, origin: Origin, out: &mut Extraction<'_, RunStep>) {
        if self.requestor == "user" || self.is_demo || self.extract_mini(out) {
            return;
        }
        let at_ns = timestamp_ns(self.timestamp);
        let result = |call, answer| RunStep::Result { call: id_of(call), answer, at_ns };
        let role = self.role();
        if matches!(role, Some(Role::User | Role::Tool | Role::Observation)) {
            let tagged = tags::answers(self.texts().next().unwrap_or_default(), out);
            if !tagged.is_empty() {
                let call = if tagged.len() == 1 { self.tool_call_id } else { Text::default() };
                for answer in tagged {
                    out.push(result(call, answer));
                }
                return;
            }
        }
        match (role, self.r#type.spelling()) {
            (_, b"function_call" | b"custom_tool_call") => {
                push_call([self.call_id, self.name], self.arguments.or(self.input), at_ns, out);
            }
            (_, b"function_call_output" | b"custom_tool_call_output") => {
                out.push(result(
                    self.call_id,
                    text_failure::answer(self.output.texts(), None, out),
                ));
            }
            (Some(Role::Assistant), _) => self.extract_turn(at_ns, origin, out),
            (Some(Role::Calls), _) => {
                let json = joined(self.texts());
                for call in written::calls_in_json(
                    json.as_ref().map_or(self.value, |json| Raw(json.as_bytes())),
                    out,
                ) {
                    out.push(RunStep::Call { call, at_ns });
                }
            }
            (Some(role @ (Role::Tool | Role::Observation)), _) => {
                let call =
                    self.tool_call_id.or(self.tool_call_ids.first().copied().unwrap_or(self.id));
                let flag =
                    self.is_error
                        .or(matches!(self.error.0, b"true" | b"false")
                            .then(|| self.error.0 == b"true"));
                out.push(result(call, text_failure::answer(self.texts(), flag, out)));
                if role == Role::Observation {
                    out.push(RunStep::MayHaveAnsweredAll);
                }
            }
            (Some(Role::User), _) => {
                for block in self.blocks().iter().filter(|block| block.r#type == "tool_result") {
                    out.push(result(block.tool_use_id.or(block.amp_call), block.answer(out)));
                }
                // Only the pairing knows whether the turn before it wrote calls as text.
                let is_observation = self.texts().next().is_some_and(written::is_observation);
                let answer = text_failure::answer(self.texts(), None, out);
                self.say(quote::Role::User, at_ns, out);
                out.push(RunStep::Reply { answer, is_observation });
            }
            (Some(Role::System), _) => self.say(quote::Role::System, at_ns, out),
            _ => {}
        }
    }

    fn extract_turn(&self, at_ns: Option<u64>, origin: Origin, out: &mut Extraction<'_, RunStep>) {
        let model = self.model.or(self.usage.at("model").text());
        out.push(RunStep::turn(times_ms(at_ns, None)[0], self.usage(), model));
        self.say(quote::Role::Assistant, at_ns, out);
        let mut has_calls = false;
        let mut push = |call: Option<ToolCall<'_>>| {
            let Some(ToolCall { id, function, name, arguments }) = call else { return };
            has_calls = true;
            push_call([id, function.name.or(name)], function.arguments.or(arguments), at_ns, out);
        };
        self.tool_calls.unquoted(|calls| {
            // The list, or each call in it, may have been written as JSON within a string.
            for call in calls.read::<Vec<TextOr<'_, ToolCall<'_>>>>().unwrap_or_default() {
                match call {
                    TextOr::Text(json) => push(Raw(json.decode().as_bytes()).read()),
                    TextOr::List(mut calls) => push(calls.pop()),
                    TextOr::Neither => push(Some(ToolCall::default())),
                }
            }
        });
        if self.function_call.is_given() {
            push(self.function_call.read());
        }
        for block in self.blocks().iter().filter(|block| block.r#type == "tool_use") {
            has_calls = true;
            push_call([block.id, block.name], block.input, at_ns, out);
        }
        if has_calls {
            return;
        }
        let tagged =
            if origin == Origin::Mini { Vec::new() } else { tags::calls(self.texts(), out) };
        if !tagged.is_empty() {
            out.push(RunStep::Written(tagged, Proof::None));
        } else if let Some(step) = written::calls(self.texts(), origin, out) {
            out.push(step);
        }
    }

    /// Returns whether mini-swe-agent's own fields have said all there is to say.
    fn extract_mini(&self, out: &mut Extraction<'_, RunStep>) -> bool {
        let MiniExtra {
            actions, response, returncode, raw_output, exception_info, timestamp, ..
        } = &self.extra;
        let at_ns = timestamp.scaled(9);
        if let Some(actions) = actions {
            out.push(RunStep::turn(times_ms(at_ns, None)[0], self.usage(), Text::default()));
            self.say(quote::Role::Assistant, at_ns, out);
            for &action in actions {
                let script = action.at("command").text().decode();
                let mut call = out.written_call("bash", &script, &script);
                call.started_at_ms = times_ms(at_ns, None)[0];
                // All results are stamped when the last action has ended, so only a lone one can be
                // timed.
                out.push(RunStep::Call { call, at_ns: at_ns.filter(|_| actions.len() == 1) });
            }
        } else if let Some(code) = *returncode {
            let failure = (code != 0)
                .then(|| Failed::with_exit_code(code, &exception_info.or(*raw_output).decode()));
            let answer = Answer { failure, ..out.answer([*raw_output].into_iter()) };
            out.push(RunStep::Result { call: Id::NONE, answer, at_ns });
        } else if self.role == "user" && response.is_given() && self.usage().has_amounts() {
            // The reply that broke the format is gone, and the complaint about it has its usage.
            out.push(RunStep::turn(times_ms(at_ns, None)[0], self.usage(), Text::default()));
        } else {
            return false;
        }
        true
    }

    fn say(&self, role: quote::Role, at_ns: Option<u64>, out: &mut Extraction<'_, RunStep>) {
        if let Some(message) = out.message(role, times_ms(at_ns, None)[0], self.texts()) {
            out.push(RunStep::Said(message));
        }
    }

    fn usage(&self) -> Usage {
        let (response, cost) =
            (self.raw_data.or(self.extra.response), self.cost.or(self.extra.cost));
        let own = self.usage.or(self.usage_metadata);
        match [response, own, cost].map(Raw::is_given) {
            [false, false, false] => Usage::unstated(),
            // tau2 opens with a greeting of its own, which is free.
            [false, false, true] if cost.scaled(9) == Some(0) && !self.tool_calls.is_given() => {
                Usage::default()
            }
            _ => {
                let stated = [StatedUsage::of_response(response), StatedUsage::of(own)];
                let [of_response, own] = stated.map(|stated| stated.with_cost(cost).usage());
                if of_response.has_tokens() { of_response } else { own }
            }
        }
    }

    fn blocks(&self) -> &[Block<'a>] {
        if let TextOr::List(blocks) = &self.content { blocks } else { &[] }
    }

    fn texts(&self) -> impl Iterator<Item = Text<'a>> + Clone {
        let value = Some(self.value).filter(|value| value.0.starts_with(b"\"")).map(Raw::text);
        let whole = self.content.text().or(value).or(self.text);
        whole.into_iter().chain(self.blocks().iter().filter_map(|block| block.text))
    }
}

fn push_call(
    [id, name]: [Text<'_>; 2],
    arguments: Raw<'_>,
    at_ns: Option<u64>,
    out: &mut Extraction<'_, RunStep>,
) {
    let call = out.call(id_of(id), &name.decode(), arguments, times_ms(at_ns, None)[0]);
    out.push(RunStep::Call { call, at_ns });
}
