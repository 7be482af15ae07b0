//! Chat transcripts: runs that are lists of messages, in the shapes of OpenAI, of Responses and of
//! Anthropic, or with their calls written as text.

mod message;
mod mini;
mod role;
mod tags;
mod written;

use message::Message;
pub use mini::Mini;
use role::Role;
use smol_str::SmolStr;
use written::Origin;

use super::pairing::RunPairing;
use super::steps::{RunEnds, RunStep};
use crate::error::Place;
use crate::read::formats::extract::{
    Confidence, Extraction, List, LogFormat, Shape, Ties, Traits, WrittenAs,
};
use crate::read::formats::pairing::Log;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, TopLevel, object};
use crate::table::Usage;

/// The keys of the lists that may hold a run's messages. Of those that a run has, the first counts.
/// `output` stands within `response`.
const LISTS: [&str; 8] = [
    "output",
    "messages",
    "trajectory",
    "traj",
    "completion",
    "conversations",
    "conversation",
    "history",
];

const USUAL_LIST: usize = 1;

/// A top-level object is a run, a document that holds runs, or a message of a bare list.
static RUN: Shape = Shape {
    lists: &[
        List::object("response", &RESPONSE),
        messages("messages"),
        messages("trajectory"),
        messages("traj"),
        messages("completion"),
        messages("conversations"),
        messages("conversation"),
        messages("history"),
        List::array("simulations", &RUN),
    ],
    unread: &["tasks", "prompt", "responses_create_params"],
    ..Shape::marked_by(&[
        "messages",
        "trajectory",
        "traj",
        "completion",
        "conversations",
        "history",
        "responses_create_params",
    ])
};
static RESPONSE: Shape =
    Shape { lists: &[messages("output")], ties: Ties::Tight, ..Shape::marked_by(&[]) };
/// A run that has lost a message may pair the others wrongly, so it is skipped as a whole.
static MESSAGE: Shape =
    Shape { ties: Ties::Tight, ..Shape::marked_by(&["role", "from", "call_id"]) };

const fn messages(key: &'static str) -> List {
    List { key, of: &MESSAGE, written_as: WrittenAs::Anything }
}

#[derive(Default)]
pub struct Chat {
    pairing: RunPairing,
    /// The place of the run that is being read, which is that of all its calls.
    place: Option<Place>,
    /// The position in [`LISTS`] of the list whose messages count so far, and of the current one.
    best_list: Option<usize>,
    list: usize,
    ends: RunEnds,
    /// The model that the document round the runs has named.
    model: SmolStr,
    /// Whether the model has had the last word, so that a further call is of the same turn.
    is_replying: bool,
}

object! {
    /// An object round a list of messages. The lists themselves have been passed.
    struct Run<'a> {
        response: Raw<'a> = "response",
        messages: Raw<'a> = "messages",
        trajectory: Raw<'a> = "trajectory",
        traj: Raw<'a> = "traj",
        completion: Raw<'a> = "completion",
        conversations: Raw<'a> = "conversations",
        conversation: Raw<'a> = "conversation",
        history: Raw<'a> = "history",
        id: Text<'a> = "id",
        model: Text<'a> = "model",
        reward: Raw<'a> = "reward",
        reward_info: Raw<'a> = "reward_info",
        resolved: Raw<'a> = "resolved",
        exit_status: Raw<'a> = "exit_status",
        usage: Raw<'a> = "usage",
        agent_cost: Raw<'a> = "agent_cost",
        /// Only NeMo Gym has these two. A rollout that it masks has no valid reward.
        _ng_task_index: Raw<'a> = "_ng_task_index",
        mask_sample: bool = "mask_sample",
        /// Only a document that holds runs has this.
        simulations: Raw<'a> = "simulations",
    }
}

impl LogFormat for Chat {
    const SHAPE: &'static Shape = &RUN;
    const TRAITS: Traits = Traits {
        columns: &[
            "response",
            "messages",
            "trajectory",
            "traj",
            "completion",
            "conversations",
            "conversation",
            "history",
            "model",
            "reward",
            "reward_info",
            "resolved",
            "exit_status",
            "task_id",
            "instance_id",
            "task_name",
            "_ng_task_index",
            "error",
            "id",
            "episode",
            "step",
            "trial",
            // A table may also have a row for each message.
            "role",
            "from",
            "content",
            "value",
            "text",
            "type",
            "tool_calls",
            "function_call",
            "tool_call_id",
            "call_id",
            "name",
            "arguments",
            "output",
            "is_error",
            "timestamp",
            "usage",
            "cost",
            "termination_reason",
            "mask_sample",
        ],
        ..Traits::RUNS
    };

    type Record<'a> = Message<'a>;
    type Fact = RunStep;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let lists = || LISTS[1..].iter().filter_map(|key| record.get(key)).map(|list| list.0);
        // Within a string, a backslash follows the key.
        let has_key =
            |key| record.mentions(&format!("\"{key}\"")) || record.mentions(&format!("\"{key}\\"));
        let has_roles =
            || has_key("role") || has_key("function_call") || has_key("from") && has_key("value");
        let is_run = lists()
            .any(|list| list.starts_with(b"[") || list.starts_with(b"\"[") || list == b"\"")
            || record
                .get("response")
                .is_some_and(|it| it.0 == b"{" || it.at("output").0.starts_with(b"["));
        let is_rollout = record.has("_ng_task_index") && record.has("_ng_rollout_index")
            || record.has("responses_create_params") && record.has("response");
        let role = ["role", "from"].into_iter().find_map(|key| Role::of(record.word(key)));
        let is_message =
            ["content", "tool_calls", "value", "text"].iter().any(|key| record.has(key))
                && matches!(role, Some(Role::System | Role::User | Role::Assistant));
        if is_run && has_roles() || is_rollout || record.has("simulations") && record.has("info") {
            return Some(Confidence::Certain);
        }
        // Other logs hold such messages too. Detection empties the lists of a record that is too
        // long to look at.
        (is_message || record.is_whole && lists().any(|list| list == b"[]"))
            .then_some(Confidence::Likely)
    }

    fn is_familiar(message: &Message<'_>) -> bool {
        message.role().is_some()
    }

    fn extract_heading(_: Message<'_>, out: &mut Extraction<'_, RunStep>) {
        if out.lists().last() != Some(&"response") {
            let model =
                out.lists().is_empty().then(|| Raw(out.json).at("info.agent_info.llm").scalar());
            if let Some(model) = model.flatten() {
                out.push(RunStep::ModelOfRuns(model.into()));
            }
            out.push(RunStep::Begin);
        }
    }

    fn extract(message: &mut Message<'_>, out: &mut Extraction<'_, RunStep>) {
        let list = out.lists().last().copied();
        if let Some(rank) = LISTS.iter().position(|&key| Some(key) == list) {
            // Nearly all runs have only `messages`, which is spared a fact for each message.
            if rank == USUAL_LIST {
                return message.extract(Origin::Run, out);
            }
            out.push(RunStep::InList(rank));
            message.extract(Origin::Run, out);
            out.push(RunStep::InList(USUAL_LIST));
        } else if list != Some("response") {
            let run: Run<'_> = Raw(out.json).read().unwrap_or_default();
            run.extract(message, out);
        }
    }

    fn apply(&mut self, mut step: RunStep, place: Place, log: &mut Log) {
        (self.pairing.may_have_steps, self.pairing.has_only_answers) = (true, true);
        match step {
            RunStep::ModelOfRuns(model) => self.model = model,
            RunStep::Begin => {
                (self.place, self.best_list, self.list) = (Some(place), None, USUAL_LIST);
                self.is_replying = false;
            }
            RunStep::InList(rank) => self.list = rank,
            RunStep::Said(_)
                if self.place.is_some() && self.best_list.is_some_and(|best| best < self.list) => {}
            RunStep::Said(_) => drop(self.pairing.apply(step, place, log)),
            RunStep::EndOfArray => {
                self.is_replying = false;
                self.pairing.end_bare_list(None, log);
            }
            RunStep::Total { .. } | RunStep::End(_) | RunStep::Lost { .. } => {
                // A stray record among the messages of a bare list takes none of them along.
                if self.place.take().is_some() && matches!(step, RunStep::Lost { .. }) {
                    self.pairing.forget_run();
                }
                if let RunStep::End(ending) = &mut step
                    && !self.model.is_empty()
                {
                    ending.fill_model(&self.model, log);
                }
                self.pairing.apply(step, place, log);
            }
            _ => {
                let Some(place) = self.place else { return self.add_to_run(step, place, log) };
                match self.best_list {
                    Some(best) if best < self.list => return,
                    Some(best) if best > self.list => {
                        self.is_replying = false;
                        self.pairing.forget_run();
                    }
                    _ => {}
                }
                self.best_list = Some(self.list);
                self.add_to_run(step, place, log);
            }
        }
    }

    fn end_of_array() -> Option<RunStep> {
        Some(RunStep::EndOfArray)
    }

    fn ends_run(&mut self, step: &RunStep) -> bool {
        if let RunStep::ModelOfRuns(model) = step {
            self.model = model.clone();
        }
        self.ends.is_at(step)
    }

    fn for_later_runs(&self) -> Self {
        Self { model: self.model.clone(), ..Self::default() }
    }

    fn finish(self, log: &mut Log) {
        self.pairing.finish(log);
    }
}

impl Chat {
    /// A call may be an item by itself, and then nothing else shows that a turn has begun.
    fn add_to_run(&mut self, step: RunStep, place: Place, log: &mut Log) {
        match step {
            RunStep::Call { ref call, .. } if !self.is_replying => {
                let turn = RunStep::turn(call.started_at_ms, Usage::unstated(), Text::default());
                self.pairing.apply(turn, place, log);
                self.is_replying = true;
            }
            RunStep::Turn { .. } => self.is_replying = true,
            RunStep::Result { .. } | RunStep::Reply { .. } => self.is_replying = false,
            _ => {}
        }
        self.pairing.apply(step, place, log);
    }
}

impl Run<'_> {
    /// `message` is the same object, should it be no run.
    fn extract(&self, message: &Message<'_>, out: &mut Extraction<'_, RunStep>) {
        let lists = [
            self.response.at("output"),
            self.messages,
            self.trajectory,
            self.traj,
            self.completion,
            self.conversations,
            self.conversation,
            self.history,
        ];
        let is_list = |list: &Raw<'_>| matches!(list.0, [b'[' | b'{', ..] | List::UNREADABLE);
        let mut lists = lists.into_iter().filter(is_list);
        let is_filled =
            |list: &Raw<'_>| matches!(list.0, List::PASSED | List::UNREADABLE | [b'{', ..]);
        // A rollout that failed early has no response at all.
        let of_rollout = self._ng_task_index.is_given().then_some(Raw(b"[]"));
        let list = lists.clone().find(is_filled).or_else(|| lists.next()).or(of_rollout);

        if self.simulations.is_given() && list.is_none() {
            return;
        } else if let Some(bytes) = out.bytes_before_damage {
            // The damage itself has been counted as a record.
            return out.push(RunStep::Lost { records: 0, bytes });
        }
        match list {
            None if message.is_item() => message.extract(Origin::BareList, out),
            // Some sets put a record with nothing but this before a list, or at its head.
            None if Raw(out.json).members().map(|(key, _)| key).eq([Text::plain("metadata")]) => {}
            None | Some(Raw(List::UNREADABLE)) => out.push(RunStep::Lost { records: 1, bytes: 0 }),
            Some(_) => {
                let stated = match self.response.is_given() {
                    true => StatedUsage::of_response(self.response),
                    false => StatedUsage::of(self.usage),
                };
                out.push(RunStep::total(stated.with_cost(self.agent_cost).usage()));
                let reward = self.reward.or(self.reward_info.at("reward"));
                let reward = if self.mask_sample { Raw::default() } else { reward };
                let outcome = reward.or(self.resolved).or(self.exit_status);
                let model = self.model.or(self.response.at("model").text());
                // tau2 draws a UUID for each simulation, and any other chat's id may be its task's.
                let is_simulation = out.lists().last() == Some(&"simulations");
                let id = Some(Id::given(self.id.spelling()))
                    .filter(|id| is_simulation && !id.may_recur());
                out.push(RunStep::end([Text::default(), model], outcome, out).with_unique_id(id));
            }
        }
    }
}
