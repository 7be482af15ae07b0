//! Chat transcripts: runs that are lists of messages, in the shapes of OpenAI, of Responses and of
//! Anthropic, or with their calls written as text. mini-swe-agent's logs are such a list too.

mod message;
mod written;

use message::{Message, Tokens};
use serde::Deserialize;
use written::Origin;

use super::pairing::{RunPairing, RunStep};
use crate::error::Place;
use crate::formats::extract::{Confidence, Extraction, LogFormat, Traits};
use crate::formats::framing::{Framing, Outline};
use crate::formats::ledger::Log;
use crate::json::de::{Raw, TextOr};
use crate::json::{Text, TopLevel};

/// After `response.output`, in the order in which they are tried.
const LISTS: [&str; 4] = ["messages", "trajectory", "traj", "completion"];

#[derive(Default)]
pub struct Chat(RunPairing);

type Messages<'a> = TextOr<'a, Message<'a>>;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Record<'a> {
    response: Response<'a>,
    messages: Messages<'a>,
    trajectory: Messages<'a>,
    traj: Messages<'a>,
    completion: Messages<'a>,
    model: Text<'a>,
    reward: Raw<'a>,
    reward_info: Raw<'a>,
    resolved: Raw<'a>,
    exit_status: Raw<'a>,
    /// A document round runs has it.
    simulations: Raw<'a>,
    /// A record of a bare list of messages has one of them.
    role: Text<'a>,
    call_id: Text<'a>,
    r#type: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Response<'a> {
    output: Messages<'a>,
    model: Text<'a>,
    usage: Tokens,
}

impl Record<'_> {
    fn list(&self) -> Option<&Messages<'_>> {
        let lists =
            [&self.response.output, &self.messages, &self.trajectory, &self.traj, &self.completion];
        let is_list = |list: &&Messages<'_>| match list {
            TextOr::Text(json) => {
                json.spelling().starts_with(b"[{") || json.spelling().starts_with(br"[\n")
            }
            TextOr::List(messages) => !messages.is_empty(),
            TextOr::Neither => false,
        };
        lists
            .into_iter()
            .find(is_list)
            .or(lists.into_iter().find(|list| matches!(list, TextOr::List(_))))
    }
}

impl LogFormat for Chat {
    const FRAMING: Framing = Framing::top_level("messages");
    const OUTLINE: Option<Outline> = Some(Outline {
        is_always: false,
        ..Outline::of(&["simulations"], &["tasks", "prompt", "responses_create_params"])
    });
    const TRAITS: Traits = Traits {
        columns: &[
            "response",
            "messages",
            "trajectory",
            "traj",
            "completion",
            "model",
            "reward",
            "reward_info",
            "resolved",
            "exit_status",
        ],
        ..Traits::RUNS
    };

    type Record<'a> = Record<'a>;
    type Fact = RunStep;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let lists = || LISTS.iter().filter_map(|key| record.get(key)).map(|list| list.0);
        let has_roles = [r#""role""#, r#"\"role\""#, r#""function_call""#]
            .iter()
            .any(|key| record.mentions(key));
        let is_run = lists()
            .any(|list| list.starts_with(b"[") || list.starts_with(b"\"[") || list == b"\"")
            || record
                .get("response")
                .is_some_and(|it| it.0 == b"{" || it.at("output").0.starts_with(b"["));
        let is_message = (record.has("content") || record.has("tool_calls"))
            && matches!(record.word("role"), b"system" | b"developer" | b"user" | b"assistant");
        if is_run && has_roles || record.has("simulations") && record.has("info") {
            return Some(Confidence::Certain);
        }
        // Other logs hold such messages too. Detection empties the lists of a record that is too
        // long to look at.
        (is_message || record.is_whole && lists().any(|list| list == b"[]"))
            .then_some(Confidence::Likely)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        record.list().is_some()
    }

    fn extract(record: Record<'_>, out: &mut Extraction<'_, RunStep>) {
        let read_all = |messages: &[Message<'_>], out: &mut Extraction<'_, RunStep>| {
            messages.iter().fold(false, |awaits_reply, message| {
                message.extract(awaits_reply, Origin::Run, out)
            });
        };
        match record.list() {
            Some(TextOr::List(messages)) => read_all(messages, out),
            Some(TextOr::Text(json)) => match Raw(json.decode().as_bytes()).read::<Vec<_>>() {
                Some(messages) => read_all(&messages, out),
                None => return out.push(RunStep::Unreadable),
            },
            _ if record.simulations.is_given() => return,
            _ if record.role.or(record.call_id) != "" || record.r#type == "reasoning" => {
                let message: Option<Message<'_>> = Raw(out.json).read();
                message.inspect(|message| _ = message.extract(true, Origin::BareList, out));
                return;
            }
            _ => return out.push(RunStep::Unreadable),
        }
        out.push(RunStep::Total(record.response.usage.into()));
        let outcome = record
            .reward
            .or(record.reward_info.at("reward"))
            .or(record.resolved)
            .or(record.exit_status);
        out.push(RunStep::end(
            [Text::default(), record.model.or(record.response.model)],
            outcome,
            out,
        ));
    }

    fn apply(&mut self, step: RunStep, place: Place, log: &mut Log) {
        self.0.apply(step, place, log);
    }

    fn finish(self, log: &mut Log) {
        self.0.finish(log);
    }
}

/// A log of mini-swe-agent.
#[derive(Default)]
pub struct Mini(RunPairing);

impl LogFormat for Mini {
    const FRAMING: Framing = Framing::top_level("messages");
    const OUTLINE: Option<Outline> = Some(Outline::of(&["messages"], &[]));
    const TRAITS: Traits = Traits::RUNS;

    type Record<'a> = Message<'a>;
    type Fact = RunStep;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let is_named = record.word("trajectory_format").starts_with(b"mini-swe-agent-");
        let has_version = record.get("info").is_some_and(|info| info.at("mini_version").is_given());
        (is_named || has_version && record.has("messages")).then_some(Confidence::Certain)
    }

    fn extract(message: Message<'_>, out: &mut Extraction<'_, RunStep>) {
        let info = out.lists().is_empty().then(|| Raw(out.json).at("info"));
        match info.filter(|info| info.is_given()) {
            Some(info) => {
                let model = info.at("config.model.model_name").text();
                out.push(RunStep::end([Text::default(), model], info.at("exit_status"), out));
            }
            None => _ = message.extract(true, Origin::Mini, out),
        }
    }

    fn apply(&mut self, step: RunStep, place: Place, log: &mut Log) {
        self.0.is_whole_file = true;
        self.0.apply(step, place, log);
    }

    fn finish(self, log: &mut Log) {
        self.0.finish(log);
    }
}
