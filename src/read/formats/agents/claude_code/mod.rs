//! Claude Code transcripts: `tool_use` blocks in the assistant's records, `tool_result` blocks in
//! the user's.

mod background;
mod clues;
mod facts;
mod hooks;
mod records;
pub mod stream;
mod timing;

use std::mem::take;

use facts::{Fact, Reply, TurnLine};
use foldhash::{HashMap, HashSet};
use records::Record;
use timing::{Ending, Timing};

use super::tasks::Tasks;
use crate::error::Place;
use crate::read::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{Log, TurnIndex};
use crate::read::ledger::rows::{Reach, Tie};
use crate::scan::json::TopLevel;
use crate::table::{ScopeId, StoppedBy};

#[derive(Default)]
pub struct Transcript {
    /// The turn of the calls that follow.
    turn: Option<OpenTurn>,
    tasks: Tasks,
    timing: Timing,
    /// An older version's title names no session, and counts only where there is no newer one.
    summary: Option<Box<str>>,
    has_title: bool,
    has_prompt: bool,
    /// The task that each call without a result yet is asking about.
    polls: HashMap<Id, Id>,
    /// The kind of subagent that each call starts, until the subagent has been named.
    delegations: HashMap<Id, Box<str>>,
    /// The lines that have gone into an estimate of their turn's output.
    estimated_lines: HashSet<u64>,
    /// The latest time of any turn.
    latest_turn_ms: Option<u64>,
}

struct OpenTurn {
    message: Id,
    identity: Id,
    index: TurnIndex,
    input_tokens: u64,
    has_result: bool,
    is_mirrored: bool,
    /// Where the identity rests on a time: a name that does not, and whether the turn may have begun,
    /// at an earlier time, in another file.
    likeness: Option<(Id, bool)>,
}

impl LogFormat for Transcript {
    const SHAPE: &'static Shape = &Shape::marked_by(&["parentUuid"]);
    const TRAITS: Traits = Traits {
        paths_of_keys: &[("branch", "gitBranch"), ("version", "version")],
        subagents_folder: Some("subagents"),
        places: &[
            &["$CLAUDE_CONFIG_DIR/projects", "~/.claude/projects"],
            &[
                "$CLAUDE_CONFIG_DIR/projects",
                "$XDG_CONFIG_HOME/claude/projects",
                "~/.config/claude/projects",
            ],
        ],
        ..Traits::AGENT
    };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        if record.has("parentUuid") && record.has("sessionId") {
            return Some(Confidence::Certain);
        }
        // Some files hold only bookkeeping, and a long message can push `sessionId` out of sight.
        // OpenClaw's traces of its own workings look like bookkeeping, but name their schema.
        let is_likely = record.has("parentUuid") && record.is_cut
            || record.is_whole
                && record.has("type")
                && !record.has("traceSchema")
                && (record.has("sessionId") || record.has("leafUuid"))
            || record.word("type") == b"file-history-snapshot";
        is_likely.then_some(Confidence::Likely)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        record.is_familiar()
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        record.extract(out);
    }

    /// The large facts are borrowed, since a copy would wait for the writes of the fact before.
    fn apply(&mut self, mut fact: Fact, place: Place, log: &mut Log) {
        match fact {
            Fact::Prompt(session, at_ms) => {
                log.enter_session(session);
                log.prompt(at_ms);
            }
            Fact::Asked(prompt, scope) => {
                self.has_prompt = true;
                log.enter_scope(scope);
                log.note_prompt(prompt);
            }
            Fact::Compaction(scope) => {
                log.enter_scope(scope);
                log.compact();
            }
            Fact::Title(title, None) => self.summary = Some(title),
            Fact::Title(title, Some(scope)) => {
                self.has_title = true;
                log.enter_scope(scope);
                log.note_title(&title);
            }
            Fact::Offers { servers, at_ms, scope } => {
                log.enter_scope(scope);
                for server in servers {
                    log.offer(&server, at_ms);
                }
            }
            Fact::Turn(ref mut line) => self.enter_turn(line, log),
            Fact::CacheMiss(reason) => {
                if let Some(turn) = &self.turn {
                    log.explain_cache_miss(turn.index, &reason);
                }
            }
            Fact::FailedTurn { session, scope, turn } => {
                log.enter_session(session);
                log.enter_scope(scope);
                turn.note(log);
            }
            Fact::SideTurn { number, at_ms, usage, scope } => {
                log.enter_scope(scope);
                if let Some(turn) = &self.turn {
                    let aside = log.aside(turn.identity.and(number.to_le_bytes()), at_ms, usage);
                    if let Some((name, is_provisional)) = turn.likeness {
                        log.liken_turn(aside, || name.and(number.to_le_bytes()), is_provisional);
                    }
                }
            }
            Fact::Call { ref call, polls, command } => {
                if let (Some(index), Some(turn)) = (log.call(call, place), &self.turn) {
                    log.put_in_turn(index, turn.index);
                    if turn.is_mirrored {
                        // The subagent's own transcript says more, such as how long a command worked.
                        log.liken_call(index, call.id, true);
                    } else if let Some(command) = command {
                        self.timing.begin_command(index, command);
                    }
                    if let Some(task) = polls {
                        self.polls.insert(call.id, task);
                        log.tie(index, Tie::Polls, task);
                    }
                }
            }
            Fact::Delegation(call, kind) => {
                self.delegations.insert(call, kind);
            }
            Fact::Subagent { call, agent, scope } => {
                if let Some((call, name)) = log.find_call(call).zip(scope.agent()) {
                    log.note_delegation(call, name);
                }
                if let Some(kind) = self.delegations.remove(&call) {
                    log.note_key_of(agent, scope, "agent_type", &kind);
                }
            }
            Fact::CostState { session, usage, scope } => {
                log.enter_session(session);
                log.enter_scope(scope);
                log.total_of_run(
                    session.and("cost-state"),
                    self.latest_turn_ms,
                    usage,
                    Reach::Wider,
                );
            }
            Fact::Clue(call, clue) => self.timing.record(call, clue, log),
            Fact::Hook(timed, scope) => {
                log.enter_scope(scope);
                self.timing.end_hook(timed.call, timed.hook, timed.end_ms, timed.duration_ms, log);
            }
            Fact::BypassesPermissions(bypasses) => self.timing.bypasses_permissions = bypasses,
            Fact::Reply(ref mut reply) => self.reply(reply, log),
            Fact::Notification { run, task, news } => self.tasks.record(run, task, *news, log),
            Fact::Start(scope) => log.note_header(scope),
            Fact::Denial(call) => {
                // A headless run has nobody to ask, so a denial is a policy's.
                if let Some(index) = log.find_call(call) {
                    log.deny(index, StoppedBy::Policy);
                }
            }
            Fact::Total { session, model, usage, own_usage, scope } => {
                log.enter_session(session);
                log.enter_scope(scope);
                let total = log.running_total(session.with(model), self.latest_turn_ms, usage);
                if let Some(own_usage) = own_usage {
                    log.inherit(total, usage.zip(own_usage, u64::saturating_sub));
                }
            }
        }
    }

    fn may_cut_before(&self, fact: &Fact, log: &Log) -> bool {
        match fact {
            Fact::Prompt(session, _) | Fact::Turn(TurnLine { session, .. }) => {
                !log.has_had_session(*session)
            }
            _ => false,
        }
    }

    /// A record states its mode of permissions before anything else.
    fn cut(&mut self, log: &mut Log) {
        let bypasses_permissions = self.timing.bypasses_permissions;
        take(self).finish(log);
        self.timing.bypasses_permissions = bypasses_permissions;
    }

    fn finish(self, log: &mut Log) {
        self.timing.finish(log);
        self.tasks.finish(log);
        if let Some(summary) =
            self.summary.filter(|_| !self.has_title && log.current_scope() != ScopeId::NONE)
        {
            log.note_title(&summary);
        }
    }
}

impl Transcript {
    /// Some relays give every response one id. A turn's input is the same on all its lines, and
    /// grows once it has had a result, which tells the next turn from it.
    fn enter_turn(&mut self, line: &mut TurnLine, log: &mut Log) {
        let TurnLine {
            session, message, is_unique, is_of_subagent, is_mirrored, at_ms, usage, ..
        } = *line;
        let (input_tokens, opens_log) =
            (usage.input_tokens, self.turn.is_none() && !self.has_prompt);
        let continued = self.turn.take().filter(|turn| {
            let has_grown = turn.has_result
                && turn.input_tokens.min(input_tokens) > 0
                && turn.input_tokens != input_tokens;
            turn.message == message && !has_grown
        });
        let identity = match &continued {
            _ if is_unique => message,
            Some(turn) => turn.identity,
            None if message.may_recur() => match at_ms {
                Some(at_ms) => message.and(at_ms.to_le_bytes()),
                None => message.with(session).and(input_tokens.to_le_bytes()),
            },
            None => message.and(input_tokens.to_le_bytes()),
        };
        log.enter_session(session);
        log.note_speaker(is_of_subagent);
        log.enter_scope(take(&mut line.scope));
        if is_mirrored {
            log.speak_unprompted(at_ms)
        } else {
            log.speak(at_ms)
        }
        let index = log.turn(identity, at_ms, usage);
        if let Some((name, tokens)) = line.written
            && self.estimated_lines.insert(identity.with(name).short())
        {
            log.add_to_estimate(index, tokens);
        }
        self.latest_turn_ms = log.time_of_turn(index).max(self.latest_turn_ms);
        // A side question replays its parent's messages under requests of its own.
        if let Some((message, at_ms)) = line.bare_message.zip(at_ms) {
            let name = || message.and([at_ms, input_tokens].map(u64::to_le_bytes).as_flattened());
            log.liken_turn(index, name, is_of_subagent);
        }
        let likeness = match &continued {
            Some(turn) => turn.likeness,
            None => (!is_unique && message.may_recur() && input_tokens > 0)
                .then(|| (message.and(input_tokens.to_le_bytes()), opens_log && !is_of_subagent)),
        };
        if let Some((name, is_provisional)) = likeness {
            log.liken_turn(index, || name, is_provisional);
        }
        let has_result = continued.is_some_and(|turn| turn.has_result);
        self.turn = Some(OpenTurn {
            message,
            identity,
            index,
            input_tokens,
            has_result,
            is_mirrored,
            likeness,
        });
    }

    fn reply(&mut self, reply: &mut Reply, log: &mut Log) {
        let Reply { run, call, is_from_user, is_tool_error, is_allowed_by_setting, begins, .. } =
            *reply;
        let (mut answer, news) = (take(&mut reply.answer), reply.news.take());
        if let Some(turn) = &mut self.turn {
            turn.has_result |= is_from_user;
        }
        let (mut timed, polled) = (log.find_unanswered(call), self.polls.remove(&call));
        if let Some(index) = timed.filter(|_| polled.is_some()) {
            log.untie(index);
        }
        match (timed, begins, news, polled) {
            (Some(index), Some((task, is_command)), ..) => {
                self.tasks.begin(task, index, is_command, log)
            }
            (None, Some((task, _)), ..) => log.note_task_of_unknown(call, task),
            (Some(index), None, Some(news), Some(task)) if self.tasks.is_command(task) => {
                log.make_poll(index);
                timed = None;
                self.tasks.record(run, task, *news, log);
            }
            // The command is in no record here, so the poll has to stand for it.
            (Some(index), None, Some(news), Some(task)) if !self.tasks.has(task) => {
                log.tie(index, Tie::Polls, task);
                if news.is_of_shell {
                    log.spend_on_tool(index);
                    answer.failure = answer.failure.or(news.failure);
                }
            }
            (None, None, Some(news), _) if news.is_of_shell => {
                answer.failure = answer.failure.or(news.failure)
            }
            _ => {}
        }
        // Only the user answers a plan, so any other failure of one is the user's own words.
        if !is_tool_error
            && timed.is_some_and(|index| log.tool_of(index) == "ExitPlanMode")
            && let Some(failed) = &mut answer.failure
        {
            failed.stopped_by.get_or_insert(StoppedBy::User);
        }
        let ending = Ending {
            at_ms: answer.at_ms,
            stated_ms: answer.work_ms,
            is_allowed_by_setting,
            went_to_background: begins.is_some(),
        };
        log.answer_in(run, call, answer);
        if let Some(index) = timed {
            self.timing.end(index, ending, log);
        }
    }
}
