//! Sessions of GitHub's Copilot CLI: an event a line, with subagents in the same file. What
//! `copilot --output-format json` prints has the same events, but no header and no usage.

mod events;
mod shell_note;

use std::collections::VecDeque;

use events::{Event, Fact};
use foldhash::{HashMap, HashSet};
use shell_note::ShellNote;

use super::pairing::{AgentPairing, AgentStep, Spent};
use super::tasks::News;
use crate::error::Place;
use crate::read::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits, shell};
use crate::read::formats::pairing::facts::{Answer, Failed};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{Log, Medium, TurnIndex};
use crate::read::ledger::rows::Tie;
use crate::scan::json::TopLevel;
use crate::table::{StoppedBy, Usage};

/// A request's usage and its message are written together, but subagents' may come between them.
const REMEMBERED_API_CALLS: usize = 32;

/// How the types of events begin, by which the rest of a log is known.
const TOPICS: [&str; 7] = [
    "assistant.",
    "permission.",
    "session.",
    "subagent.",
    "system.",
    "tool.execution_",
    "user.message",
];

#[derive(Default)]
pub struct Session {
    pairing: AgentPairing,
    /// The session or, in the rest of a log, the first shutdown.
    session: Option<Id>,
    /// Whether a stream has ended, so that any further event begins another.
    has_ended: bool,
    has_prompt: bool,
    /// The turn of each call that was asked for and has not begun.
    requests: HashMap<Id, TurnIndex>,
    denials: HashMap<Id, StoppedBy>,
    /// The shell that each poll without a result yet is asking about.
    polls: HashMap<Id, Id>,
    /// The polls that Copilot has made by itself, which are no calls of the model's.
    own_polls: HashSet<Id>,
    /// For each model: its counters at the last shutdown, and the sum of their rises.
    counters: HashMap<Id, [Usage; 2]>,
    shutdowns: HashSet<Id>,
    last_shutdown_ms: Option<u64>,
    /// How many requests the last shutdown counted, and how many messages have come since.
    requests_at_shutdown: u64,
    messages_since_shutdown: u64,
    /// Whether the counters of the shutdown that is being read began again from 0.
    was_reset: bool,
    /// The latest requests to a model, each with its turn and whether its usage has been recorded.
    api_calls: VecDeque<(Id, Id, bool)>,
}

impl LogFormat for Session {
    const SHAPE: &'static Shape = &Shape::marked_by(&["parentId"]);
    const TRAITS: Traits = Traits {
        paths_of_keys: &[("branch", "data.context.branch"), ("version", "data.copilotVersion")],
        places: &[
            &[
                "$COPILOT_HOME/session-state/*/events.jsonl",
                "~/.copilot/session-state/*/events.jsonl",
            ],
            &["$COPILOT_HOME/session-state/*.jsonl", "~/.copilot/session-state/*.jsonl"],
        ],
        ..Traits::AGENT
    };

    type Record<'a> = Event<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        match record.word("type") {
            b"session.start" => {
                record.get("data")?.at("sessionId").is_given().then_some(Confidence::Certain)
            }
            b"tool.execution_start" => {
                record.get("data")?.at("toolCallId").is_given().then_some(Confidence::Likely)
            }
            kind if kind.contains(&b'.') && record.has("ephemeral") && record.has("parentId") => {
                Some(Confidence::Certain)
            }
            kind if TOPICS.iter().any(|topic| kind.starts_with(topic.as_bytes())) => {
                ["id", "parentId", "timestamp", "data"]
                    .iter()
                    .all(|key| record.has(key))
                    .then_some(Confidence::Likely)
            }
            b"result" if record.has("sessionId") && record.has("exitCode") => {
                Some(Confidence::Certain)
            }
            _ => None,
        }
    }

    fn is_familiar(event: &Event<'_>) -> bool {
        events::is_familiar(event)
    }

    fn extract(event: &mut Event<'_>, out: &mut Extraction<'_, Fact>) {
        events::extract(event, out);
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        if std::mem::take(&mut self.has_ended) {
            log.begin_group();
        }
        match fact {
            Fact::Step(step) => {
                match &step {
                    AgentStep::Session(id, _) if self.session != Some(*id) => {
                        (self.session, self.last_shutdown_ms) = (Some(*id), None);
                    }
                    AgentStep::Prompt(_) => self.has_prompt = true,
                    AgentStep::Call(call) if self.own_polls.contains(&call.id) => return,
                    AgentStep::Call(call) => self.pairing.turn = self.requests.remove(&call.id),
                    _ => {}
                }
                self.pairing.apply(step, place, log);
            }
            Fact::EndOfStream(scope) => {
                log.mark_as(Medium::Stream);
                log.note_footer(scope);
                self.has_ended = true;
            }
            Fact::Model(model) => log.change_model(&model),
            Fact::Turn { mut spent, api_call, is_usage, may_be_own } => {
                if may_be_own && !self.api_calls.is_empty() {
                    spent.usage = Usage::default();
                }
                self.messages_since_shutdown += u64::from(!is_usage);
                if let Some(api_call) = api_call {
                    spent.id = self.turn_of(api_call, spent.id, is_usage);
                }
                self.pairing.apply(AgentStep::Turn(spent), place, log);
                // The other of a turn's two events may be in an earlier file.
                if let Some((api_call, turn)) = api_call.zip(self.pairing.turn) {
                    log.liken_turn(
                        turn,
                        || api_call,
                        self.api_calls.len() == 1 && !self.has_prompt,
                    );
                }
            }
            Fact::FailedTurn { is_summary: true, .. } if log.medium() == Medium::Stream => {}
            Fact::FailedTurn { turn, .. } => turn.note(log),
            Fact::Compacting(Spent { id, at_ms, usage }) => {
                log.aside_beyond_totals(id, at_ms, usage)
            }
            Fact::Poll { call, shell } => {
                self.polls.insert(call, shell);
            }
            // Older versions name neither a model nor a request in any message.
            Fact::Request { call, may_be_own_poll: true } if !self.api_calls.is_empty() => {
                self.own_polls.insert(call);
            }
            Fact::Request { call, .. } => {
                if let Some(turn) = self.pairing.turn {
                    self.requests.insert(call, turn);
                }
            }
            Fact::Approval(call, at_ms) => {
                if let Some(call) = log.find_unanswered(call) {
                    log.approve(call, at_ms);
                }
            }
            Fact::Denial(call, by) => {
                self.denials.insert(call, by);
            }
            Fact::Result(call, answer, note) => self.answer(call, answer, *note, place, log),
            // Newer versions go on counting when a session is resumed, and older ones begin again.
            // The number of messages shows which of the two has happened.
            Fact::Shutdown { requests } => {
                let messages = std::mem::take(&mut self.messages_since_shutdown);
                let before = std::mem::replace(&mut self.requests_at_shutdown, requests);
                self.was_reset = requests.abs_diff(messages)
                    < requests.abs_diff(before.saturating_add(messages));
            }
            // Counters from before the last ones have been written a second time.
            Fact::Counters { spent, .. }
                if spent.at_ms.is_some() && spent.at_ms < self.last_shutdown_ms => {}
            Fact::Counters { model, spent: Spent { id, at_ms, usage } } => {
                self.last_shutdown_ms = at_ms;
                if self.shutdowns.insert(id.with(model)) {
                    let key = self.session.get_or_insert(id).with(model);
                    let [last, sum] = self.counters.entry(key).or_default();
                    let rise = if self.was_reset || usage.input_tokens < last.input_tokens {
                        usage
                    } else {
                        usage.zip(*last, u64::saturating_sub)
                    };
                    (*last, *sum) = (usage, sum.zip(rise, u64::saturating_add));
                    log.running_total(key, at_ms, *sum);
                }
            }
        }
    }

    fn may_cut_before(&self, fact: &Fact, log: &Log) -> bool {
        matches!(fact, Fact::Step(step) if step.begins_new_session(log))
    }

    fn finish(self, log: &mut Log) {
        for (poll, shell) in self.polls {
            if let Some(poll) = log.find_unanswered(poll) {
                log.tie(poll, Tie::Polls, shell);
            }
        }
        self.pairing.finish(log);
    }
}

impl Session {
    fn answer(
        &mut self,
        call: Id,
        mut answer: Answer,
        note: ShellNote,
        place: Place,
        log: &mut Log,
    ) {
        let (polled, is_own) = (self.polls.remove(&call), self.own_polls.remove(&call));
        // The tool of a call in another file is not known, but only a shell's result has such a note.
        let is_shell = is_own
            || log.find_call(call).is_none_or(|call| {
                shell::is_shell(log.tool_of(call)) || log.tool_of(call).ends_with("powershell")
            });
        if is_shell {
            answer.failure = answer.failure.or(note.failure);
        }
        match (polled, note.running_in.or(note.failed_in)) {
            // A poll that fails without an exit code has itself gone wrong.
            (Some(task), _) if note.has_ended || answer.failure.is_none() => {
                let failure =
                    answer.failure.as_ref().map(|failed| Failed::new(Some(failed.text())));
                let news = News {
                    at_ms: answer.at_ms,
                    is_of_shell: true,
                    has_ended: note.has_ended,
                    failure,
                };
                self.pairing.apply(
                    AgentStep::News { task, news: Box::new(news), poll: Some(call) },
                    place,
                    log,
                );
            }
            (None, Some(task)) if is_shell => {
                self.pairing.apply(AgentStep::Task { call, task }, place, log);
                if note.has_ended {
                    let news = News {
                        at_ms: answer.at_ms,
                        is_of_shell: true,
                        has_ended: true,
                        failure: None,
                    };
                    self.pairing.apply(
                        AgentStep::News { task, news: Box::new(news), poll: None },
                        place,
                        log,
                    );
                }
            }
            _ => {}
        }
        if !is_own {
            let denier = self.denials.remove(&call);
            answer.failure = answer.failure.map(|failed| failed.stopped_by(denier));
            self.pairing.apply(AgentStep::Result(call, answer), place, log);
        }
    }

    /// Joins a message and its usage in one turn, which is known by the event that came first. Some
    /// relays give every request one id, so a second usage begins another turn.
    fn turn_of(&mut self, api_call: Id, event: Id, is_usage: bool) -> Id {
        let mut latest_first = self.api_calls.iter_mut().rev();
        if let Some((_, turn, has_usage)) = latest_first.find(|(known, ..)| *known == api_call)
            && *has_usage != is_usage
        {
            *has_usage = true;
            return *turn;
        }
        if self.api_calls.len() == REMEMBERED_API_CALLS {
            self.api_calls.pop_front();
        }
        self.api_calls.push_back((api_call, event, is_usage));
        event
    }
}
