//! What `codex exec --json` prints. It has no times, and numbers its items anew in each run.

use indexmap::IndexMap;

use super::records::Tokens;
use crate::error::Place;
use crate::read::formats::argument;
use crate::read::formats::extract::content::{Content, joined};
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits, shell};
use crate::read::formats::pairing::facts::{Answer, Failed, NewCall, SharedScope};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{Log, Medium};
use crate::read::ledger::rows::Tie;
use crate::scan::json::{Raw, Text, TopLevel, object};
use crate::table::{Format, SpentOn, StoppedBy, Usage};

/// A longer turn is passed on in pieces.
const MAX_WAITING_ITEMS: usize = 4096;

#[derive(Default)]
pub struct Stream {
    session: Option<Id>,
    failed_requests: u64,
    /// The turn that has ended, until another begins.
    last_turn: Option<Id>,
    /// The items of the current turn. They wait for the total at its end, which alone tells them
    /// from the items of another run.
    items: IndexMap<Id, (NewCall, Option<Answer>, Place), foldhash::fast::RandomState>,
}

pub enum Fact {
    Session(Id, SharedScope),
    Item(Box<NewCall>, Option<Answer>),
    FailedRequest(Failed),
    /// A turn that did not fail ends with the session's running total.
    EndOfTurn(Option<Usage>),
}

object! {
    pub struct Event<'a> {
        r#type: Text<'a> = "type",
        thread_id: Text<'a> = "thread_id",
        item: Item<'a> = "item",
        usage: Tokens = "usage",
    }
}

object! {
    struct Item<'a> {
        id: Text<'a> = "id",
        r#type: Text<'a> = "type",
        status: Text<'a> = "status",
        command: Text<'a> = "command",
        aggregated_output: Text<'a> = "aggregated_output",
        exit_code: i64 = "exit_code",
        changes: Raw<'a> = "changes",
        query: Text<'a> = "query",
        server: Text<'a> = "server",
        tool: Text<'a> = "tool",
        arguments: Raw<'a> = "arguments",
        result: Raw<'a> = "result",
        error: Raw<'a> = "error",
    }
}

impl LogFormat for Stream {
    const SHAPE: &'static Shape = &Shape::marked_by(&["item"]);
    const TRAITS: Traits = Traits { stream_of: Some(Format::Codex), ..Traits::AGENT };

    type Record<'a> = Event<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        match record.word("type") {
            b"thread.started" => record.has("thread_id").then_some(Confidence::Certain),
            b"item.started" | b"item.completed" => record.has("item").then_some(Confidence::Likely),
            b"turn.completed" => record.has("usage").then_some(Confidence::Likely),
            _ => None,
        }
    }

    fn is_familiar(event: &Event<'_>) -> bool {
        [&b"item."[..], b"turn.", b"thread."]
            .iter()
            .any(|kind| event.r#type.spelling().starts_with(kind))
    }

    fn extract(event: &mut Event<'_>, out: &mut Extraction<'_, Fact>) {
        let item = &event.item;
        let fact = match event.r#type.spelling() {
            b"thread.started" => Fact::Session(
                Id::of(event.thread_id.spelling()),
                out.scope(StatedScope { session: event.thread_id, ..Default::default() }),
            ),
            b"turn.completed" => Fact::EndOfTurn(Some(event.usage.0)),
            b"error" => Fact::FailedRequest(Failed::of_text(Raw(out.json).at("message").text())),
            b"turn.started" | b"turn.failed" => Fact::EndOfTurn(None),
            kind @ (b"item.started" | b"item.completed") => {
                let Some(call) = item.call(out) else { return };
                let has_ended = kind == b"item.completed" && item.status != "in_progress";
                Fact::Item(
                    Box::new(NewCall { id: Id::of(item.id.spelling()), ..call }),
                    has_ended.then(|| item.answer(out)),
                )
            }
            _ => return,
        };
        out.push(fact);
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        log.mark_as(Medium::StreamWithOwnIds);
        match fact {
            Fact::Session(id, scope) => {
                self.end_turn(None, log);
                (self.session, self.failed_requests) = (Some(id), 0);
                log.enter_session(id);
                log.note_header(scope);
            }
            Fact::Item(call, answer) => {
                if self.items.len() >= MAX_WAITING_ITEMS && answer.is_none()
                    || self.items.len() >= 2 * MAX_WAITING_ITEMS
                {
                    self.end_turn(None, log);
                }
                let start = self.items.get(&call.id).map_or(place, |&(.., start)| start);
                self.items.insert(call.id, (*call, answer, start));
            }
            Fact::FailedRequest(failed) => {
                // Nothing but its number in the thread tells one such event from the next.
                self.failed_requests += 1;
                let id = self.session.unwrap_or(Id::NONE).and(self.failed_requests.to_le_bytes());
                log.failed_turn(id.and(failed.text()), None, failed);
            }
            Fact::EndOfTurn(total) => self.end_turn(total, log),
        }
    }

    fn may_cut_before(&self, fact: &Fact, log: &Log) -> bool {
        matches!(fact, Fact::Session(id, _) if !log.has_had_session(*id))
    }

    fn finish(mut self, log: &mut Log) {
        self.end_turn(None, log);
    }
}

impl Stream {
    fn end_turn(&mut self, total: Option<Usage>, log: &mut Log) {
        let session = self.session.unwrap_or(Id::NONE);
        let ended = total.map(|total| session.and(total.input_tokens.to_le_bytes()));
        let unended = std::mem::replace(&mut self.last_turn, ended).unwrap_or(session);
        for (item, (call, answer, place)) in self.items.drain(..) {
            let call = NewCall { id: ended.unwrap_or(unended).with(item), ..call };
            let Some(index) = log.call(&call, place) else { continue };
            // A log that stops within the turn gives the item another id.
            log.liken_call(index, log.key_under(index, unended.with(item)), ended.is_none());
            log.tie(index, Tie::IsItem, log.key_under(index, item));
            if let Some(answer) = answer {
                log.answer_at(index, answer);
            }
        }
        if let Some(total) = total {
            // Without a header, the first total stands for the session.
            let counts = Id::of_counts(total);
            let total = log.running_total(*self.session.get_or_insert(counts), None, total);
            log.liken_turn(total, || counts, false);
            log.note_last(counts);
        }
    }
}

impl Item<'_> {
    fn call(&self, out: &Extraction<'_, Fact>) -> Option<NewCall> {
        let json = |tool: &str| out.call(Id::NONE, tool, self.arguments, None);
        Some(match self.r#type.spelling() {
            b"command_execution" => {
                let (command, wanted) = (self.command.decode(), out.wanted());
                // The command is quoted as a shell would need it, mostly as `bash -lc SCRIPT`.
                let words =
                    if wanted.hints || wanted.arguments { shlex::split(&command) } else { None };
                let words: Vec<_> = words.unwrap_or_default().into_iter().map(Into::into).collect();
                let script = if words.len() == 3 {
                    argument::of_words(&words).into()
                } else {
                    command.clone()
                };
                let subtool =
                    if wanted.hints { shell::label(&script).map(Into::into) } else { None };
                NewCall { subtool, ..out.written_call("command_execution", &command, &script) }
            }
            b"file_change" => {
                let mut call = out.call(Id::NONE, "file_change", self.changes, None);
                if out.wanted().arguments
                    && let Some(arguments) = &mut call.arguments
                {
                    let changes: Vec<Raw<'_>> = self.changes.read().unwrap_or_default();
                    let paths: Vec<_> =
                        changes.iter().map(|change| change.at("path").text().decode()).collect();
                    arguments.shown = argument::of_text(&paths.join(" "));
                }
                call
            }
            b"web_search" => {
                out.written_call("web_search", &self.query.decode(), &self.query.decode())
            }
            b"mcp_tool_call" => {
                json(&format!("mcp__{}__{}", self.server.decode(), self.tool.decode()))
            }
            b"collab_tool_call" => {
                NewCall { spent_on: Some(SpentOn::Delegated), ..json(&self.tool.decode()) }
            }
            _ => return None,
        })
    }

    fn answer(&self, out: &Extraction<'_, Fact>) -> Answer {
        let content = Some(self.result.at("content")).filter(|content| content.is_given());
        let content: Content<'_> = content.and_then(Raw::read).unwrap_or_default();
        let own = self.error.at("message").or(self.error).text().or(self.aggregated_output);
        let texts = Some(own).filter(|own| *own != "").into_iter().chain(content.texts());
        let message = || joined(texts.clone());
        let failure = match self.status.spelling() {
            b"declined" => {
                Some(Failed::new(message().as_deref()).stopped_by(Some(StoppedBy::User)))
            }
            _ if self.exit_code != 0 => Some(Failed::with_exit_code(self.exit_code, &own.decode())),
            status => (status == b"failed" || self.error.is_given())
                .then(|| Failed::new(message().as_deref())),
        };
        // A result that the stream does not print cannot be called the same as another.
        let has_result = self.r#type == "command_execution" || self.result.is_given();
        let answer = out.answer(texts);
        Answer { failure, digest: answer.digest.filter(|_| has_result), ..answer }
    }
}
