//! Inspect's logs: each sample is a run, told by its events.

mod header;

use foldhash::HashMap;
use header::{Header, Score};

use super::pairing::RunPairing;
use super::steps::{RunStep, error_of};
use crate::error::Place;
use crate::read::formats::extract::content::Content;
use crate::read::formats::extract::{
    Confidence, Extraction, List, LogFormat, Shape, Traits, text_failure,
};
use crate::read::formats::pairing::facts::{Answer, Failed, NewCall};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::quote::{Message, Role};
use crate::read::formats::pairing::timestamps::{times_ms, timestamp_ns};
use crate::read::formats::pairing::{CallIndex, Log, TurnIndex};
use crate::read::formats::usage::StatedUsage;
use crate::read::ledger::rows::Reach;
use crate::scan::json::{Raw, Text, TopLevel, object};
use crate::table::Steps;
use crate::table::{RunEnd, Usage};

#[derive(Default)]
pub struct EvalLog {
    pairing: RunPairing,
    header: Header,
    sample: Sample,
}

#[derive(Default)]
struct Sample {
    /// The calls as the sample's messages have them, by id. Events have only a link to long
    /// arguments.
    asked: HashMap<Id, NewCall>,
    /// The calls and results in the messages, which count only if the sample has no tool event.
    in_messages: Vec<(NewCall, Answer, Place)>,
    /// Likewise the calls in the model's events. An agent that Inspect only bridges has no tool events,
    /// and its messages lose whatever it has compacted.
    of_model: Vec<ModelCall>,
    /// The position there of the latest call with each id.
    latest_of_model: HashMap<Id, usize>,
    has_tool_events: bool,
    /// The span that has just begun round a tool, and the command of each such span.
    tool_span: Option<Id>,
    commands: HashMap<Id, (CallIndex, Option<Failed>)>,
    /// The calls that ended the sample, whose error is theirs.
    fatal: Vec<CallIndex>,
    /// What it has used of each model, which is noted after all its calls.
    totals: Vec<RunStep>,
    /// The sum of those, and that of its turns.
    in_totals: Usage,
    in_turns: Usage,
    /// Its messages, each with how many of the model's answers there are up to it.
    messages: Vec<(Message, usize)>,
    answers: usize,
    /// The turns that gave those answers, as the events have them.
    answered_turns: Vec<Option<TurnIndex>>,
}

struct ModelCall {
    call: NewCall,
    answer: Option<Answer>,
    turn: Option<TurnIndex>,
    place: Place,
}

pub enum Fact {
    Header(Box<Header>),
    /// A call in the output of the latest turn.
    Made(NewCall),
    /// A result in the input of a turn.
    Heard(Id, Answer),
    Step(RunStep),
    Said(Message),
    /// What the model has written in its next turn, if anything.
    Answered(Option<Message>),
    Asked(NewCall),
    Told(NewCall, Answer),
    ToolSpan(Id),
    Tool {
        call: NewCall,
        answer: Option<Answer>,
        is_fatal: bool,
    },
    Exec {
        span: Id,
        failure: Option<Failed>,
    },
    End {
        step: RunStep,
        scores: Vec<Score>,
        error: Option<Box<str>>,
    },
}

object! {
    /// A sample, a message or an event.
    pub struct Record<'a> {
        id: Raw<'a> = "id",
        epoch: Raw<'a> = "epoch",
        uuid: Text<'a> = "uuid",
        started_at: Text<'a> = "started_at",
        total_time: Raw<'a> = "total_time",
        scores: Raw<'a> = "scores",
        limit: Raw<'a> = "limit",
        model_usage: Raw<'a> = "model_usage",
        error: Raw<'a> = "error",
        role: Text<'a> = "role",
        content: Content<'a> = "content",
        tool_calls: Vec<Raw<'a>> = "tool_calls",
        tool_call_id: Text<'a> = "tool_call_id",
        event: Text<'a> = "event",
        r#type: Text<'a> = "type",
        span_id: Text<'a> = "span_id",
        timestamp: Text<'a> = "timestamp",
        completed: Text<'a> = "completed",
        function: Text<'a> = "function",
        arguments: Raw<'a> = "arguments",
        result: Raw<'a> = "result",
        pending: bool = "pending",
        failed: bool = "failed",
        action: Text<'a> = "action",
        model: Text<'a> = "model",
        cache: Text<'a> = "cache",
        input: Raw<'a> = "input",
        output: Raw<'a> = "output",
    }
}

static LOG: Shape = Shape {
    lists: &[
        List::array("samples", &SAMPLE),
        List::array("events", &EVENT),
        List::array("messages", &MESSAGE),
    ],
    unread: &["reductions", "plan"],
    ..Shape::marked_by(&["eval"])
};
static SAMPLE: Shape = Shape {
    lists: &[
        List::array("events", &EVENT),
        List::array("messages", &MESSAGE),
        List::object("events_data", &POOL),
    ],
    unread: &["input", "store", "attachments", "error_retries", "timelines"],
    ..Shape::marked_by(&["epoch"])
};
/// Newer logs keep each message of the turns' inputs once, here.
static POOL: Shape = Shape {
    lists: &[List::array("messages", &MESSAGE)],
    unread: &["calls"],
    ..Shape::marked_by(&[])
};
/// In older logs, the event of a tool or a subtask holds those that happened within it.
static EVENT: Shape = Shape {
    lists: &[List::array("events", &EVENT)],
    unread: &["input", "call", "tools", "state", "changes"],
    ..Shape::marked_by(&["event"])
};
static MESSAGE: Shape = Shape::marked_by(&["role"]);

impl LogFormat for EvalLog {
    const SHAPE: &'static Shape = &LOG;
    const TRAITS: Traits = Traits { more_extensions: &[".eval"], ..Traits::RUNS };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        ["version", "status", "eval"]
            .iter()
            .all(|key| record.has(key))
            .then_some(Confidence::Certain)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        record.event != "" && record.timestamp != ""
    }

    fn extract_heading(_: Record<'_>, out: &mut Extraction<'_, Fact>) {
        if out.lists().is_empty() {
            out.push(Fact::Header(Header::of(Raw(out.json)).into()));
        }
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        match out.lists().last().copied() {
            Some("samples") => {
                for (model, used) in record.model_usage.members() {
                    let (usage, model) = (StatedUsage::of(used).usage(), model.decode().into());
                    out.push(Fact::Step(RunStep::Total { usage, model, reach: Reach::Log }));
                }
                out.push(record.end(out));
            }
            Some("events") => {
                // Tool events say more, so once a sample has had one, the model's are not searched.
                let latest = out
                    .latest_facts()
                    .find(|fact| matches!(fact, Fact::Tool { .. } | Fact::End { .. }));
                let may_stand_in =
                    record.event == "model" && !matches!(latest, Some(Fact::Tool { .. }));
                if record.event == "model" || record.event == "tool" {
                    let id = Id::of(record.uuid.spelling()).and(record.completed.spelling());
                    out.push(Fact::Step(RunStep::Record((record.uuid != "").then_some(id))));
                }
                if may_stand_in {
                    record.extract_heard(out);
                }
                if let Some(fact) = record.event(out) {
                    out.push(fact);
                }
                if record.event == "model"
                    && out.wanted().turns
                    && let Some(failed) = record.failure()
                {
                    let times_ms =
                        times_ms(timestamp_ns(record.timestamp), timestamp_ns(record.completed));
                    out.push(Fact::Step(RunStep::FailedTurn(times_ms, failed)));
                }
                if may_stand_in {
                    record.extract_made(out);
                }
            }
            Some("events_data") => {}
            Some(_) if record.role == "tool" && out.lists().contains(&"events_data") => {
                let answer = record.answer_in_message(out);
                out.push(Fact::Heard(Id::of(record.tool_call_id.spelling()), answer));
            }
            Some(_) if out.lists().contains(&"events_data") => {}
            Some(_) if record.role == "tool" => {
                let call = out.call(
                    Id::of(record.tool_call_id.spelling()),
                    &record.function.decode(),
                    Raw::default(),
                    None,
                );
                out.push(Fact::Told(call, record.answer_in_message(out)));
            }
            Some(_) => {
                if let Some(role) =
                    Role::named(record.role).filter(|_| out.wanted().steps >= Steps::Brief)
                {
                    let message = out.message(role, None, record.content.texts());
                    // A message of the model that is part of the sample's input has had no turn.
                    let is_given = Raw(out.json).at("source").text() == "input";
                    match role == Role::Assistant && !is_given {
                        true => out.push(Fact::Answered(message)),
                        false => message.into_iter().for_each(|it| out.push(Fact::Said(it))),
                    }
                }
                for call in record.tool_calls.iter().filter_map(|call| call.read::<Record<'_>>()) {
                    out.push(Fact::Asked(call.call(None, out)));
                }
            }
            None => {}
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        let Self { pairing, header, sample } = self;
        let as_asked =
            |call: NewCall| match sample.asked.get(&call.id).filter(|it| it.tool == call.tool) {
                Some(asked) => NewCall { started_at_ms: call.started_at_ms, ..asked.clone() },
                None => call,
            };
        match fact {
            Fact::Header(stated) => {
                *header = *stated;
                log.add_to_evaluation([Usage::default(), header.usage]);
            }
            Fact::Step(total @ RunStep::Total { usage, .. }) => {
                sample.in_totals = sample.in_totals.zip(usage, u64::saturating_add);
                sample.totals.push(total);
            }
            Fact::Step(step) => {
                if let RunStep::Turn { usage, .. } = step
                    && !pairing.is_in_copy()
                {
                    sample.in_turns = sample.in_turns.zip(usage, u64::saturating_add);
                }
                let is_answer = matches!(&step, RunStep::Turn { agent, .. } if agent.is_empty());
                let has_failed = matches!(step, RunStep::FailedTurn(..));
                pairing.apply(step, place, log);
                if has_failed {
                    sample.answered_turns.pop_if(|turn| *turn == pairing.turn());
                } else if is_answer && !pairing.is_in_copy() {
                    sample.answered_turns.push(pairing.turn());
                }
            }
            Fact::Said(message) => sample.messages.push((message, sample.answers)),
            Fact::Answered(message) => {
                sample.answers += 1;
                sample.messages.extend(message.map(|message| (message, sample.answers)));
            }
            Fact::Made(_) | Fact::Heard(..) if sample.has_tool_events || pairing.is_in_copy() => {}
            Fact::Made(call) => {
                sample.latest_of_model.insert(call.id, sample.of_model.len());
                sample.of_model.push(ModelCall { call, answer: None, turn: pairing.turn(), place });
            }
            Fact::Heard(id, answer) => {
                if let Some(&position) = sample.latest_of_model.get(&id) {
                    sample.of_model[position].answer.get_or_insert(answer);
                }
            }
            Fact::Asked(call) => {
                // Where ids recur, the messages cannot say which call is meant.
                sample
                    .asked
                    .entry(call.id)
                    .and_modify(|earlier| earlier.tool = "".into())
                    .or_insert(call);
            }
            Fact::Told(call, answer) => sample.in_messages.push((as_asked(call), answer, place)),
            Fact::ToolSpan(span) => sample.tool_span = Some(span),
            Fact::Tool { call, answer, is_fatal } => {
                let is_command = matches!(&*call.tool, "bash" | "python");
                let index = pairing.apply(RunStep::done(as_asked(call), answer), place, log);
                (sample.has_tool_events, sample.in_messages) = (true, Vec::new());
                let span = sample.tool_span.take();
                let Some(index) = index else { return };
                if is_command && let Some(span) = span {
                    sample.commands.insert(span, (index, None));
                }
                if is_fatal {
                    sample.fatal.push(index);
                }
            }
            Fact::Exec { span, failure } => {
                // A tool may execute several commands, and only the last one decides how it ended.
                if let Some((_, last_failure)) = sample.commands.get_mut(&span) {
                    *last_failure = failure;
                }
            }
            Fact::End { mut step, scores, error } => {
                pairing.apply(RunStep::Record(None), place, log);
                if !sample.has_tool_events {
                    sample.stand_in_for_tool_events(pairing, log);
                }
                for (message, answers) in sample.messages.drain(..) {
                    let own =
                        answers.checked_sub(1).and_then(|last| *sample.answered_turns.get(last)?);
                    pairing.say(message, own);
                }
                let Sample { commands, fatal, totals, in_totals, in_turns, .. } =
                    std::mem::take(sample);
                log.add_to_evaluation([in_totals.zip(in_turns, u64::max), Usage::default()]);
                for index in fatal {
                    let failure = log.store_failure(Failed::new(error.as_deref()));
                    log.fail(index, failure);
                }
                for (index, failed) in commands.into_values() {
                    if let Some(failed) = failed {
                        let failure = log.store_failure(failed);
                        log.fail(index, failure);
                    }
                }
                if let RunStep::End(ending) = &mut step {
                    header.complete(ending, &scores, log);
                }
                for step in totals.into_iter().chain([step]) {
                    pairing.apply(step, place, log);
                }
            }
        }
    }

    fn ends_run(&mut self, fact: &Fact) -> bool {
        if let Fact::Header(header) = fact {
            self.header = (**header).clone();
        }
        matches!(fact, Fact::End { .. })
    }

    fn for_later_runs(&self) -> Self {
        Self { header: self.header.clone(), ..Self::default() }
    }

    fn finish(self, log: &mut Log) {
        self.pairing.finish(log);
    }
}

impl Sample {
    fn stand_in_for_tool_events(&mut self, pairing: &mut RunPairing, log: &mut Log) {
        for (call, answer, place) in self.in_messages.drain(..) {
            match self.latest_of_model.get(&call.id) {
                Some(&position) => drop(self.of_model[position].answer.get_or_insert(answer)),
                None => self.of_model.push(ModelCall {
                    call,
                    answer: Some(answer),
                    turn: pairing.turn(),
                    place,
                }),
            }
        }
        for ModelCall { call, answer, turn, place } in self.of_model.drain(..) {
            let index = pairing.apply(RunStep::done(call, answer), place, log);
            if let Some((index, turn)) = index.zip(turn) {
                log.put_in_turn(index, turn);
            }
        }
    }
}

impl Record<'_> {
    /// The results that a turn is the first to read follow the model's last message.
    fn extract_heard(&self, out: &mut Extraction<'_, Fact>) {
        let messages: Vec<Record<'_>> = self.input.read().unwrap_or_default();
        let unread =
            messages.rsplit(|message| message.role == "assistant").next().unwrap_or_default();
        for result in unread.iter().filter(|message| message.role == "tool") {
            out.push(Fact::Heard(
                Id::of(result.tool_call_id.spelling()),
                result.answer_in_message(out),
            ));
        }
    }

    fn extract_made(&self, out: &mut Extraction<'_, Fact>) {
        let choices: Vec<Raw<'_>> = self.output.at("choices").read().unwrap_or_default();
        let calls = choices
            .first()
            .and_then(|choice| choice.at("message.tool_calls").read::<Vec<Record<'_>>>());
        let at_ms = times_ms(timestamp_ns(self.completed), None)[0];
        for call in calls.unwrap_or_default() {
            out.push(Fact::Made(call.call(at_ms, out)));
        }
    }

    /// Only an event would say that a command failed.
    fn answer_in_message(&self, out: &Extraction<'_, Fact>) -> Answer {
        Answer { failure: self.failure(), is_guess: true, ..out.answer(self.content.texts()) }
    }

    fn event(&self, out: &Extraction<'_, Fact>) -> Option<Fact> {
        let times_ms = || times_ms(timestamp_ns(self.timestamp), timestamp_ns(self.completed));
        Some(match self.event.spelling() {
            b"model" => {
                // A reply from Inspect's own cache used nothing, and one that is pending has not come.
                let usage = match self.cache == "read" || self.pending {
                    true => Usage::default(),
                    false => StatedUsage::of(self.output.at("usage")).usage(),
                };
                let [model, agent] = [self.model, self.role].map(|name| name.decode().into());
                Fact::Step(RunStep::Turn { times_ms: times_ms(), usage, model, agent })
            }
            b"span_begin" if self.r#type == "tool" => {
                Fact::ToolSpan(Id::of(self.id.text().spelling()))
            }
            b"tool" => {
                let [at_ms, stated_ms] = times_ms();
                let result: Content<'_> = self.result.read().unwrap_or_default();
                let answer =
                    Answer { stated_ms, failure: self.failure(), ..out.answer(result.texts()) };
                Fact::Tool {
                    call: self.call(at_ms, out),
                    answer: (!self.pending).then_some(answer),
                    is_fatal: self.failed,
                }
            }
            b"sandbox" if self.action == "exec" => {
                let code = self.result.read::<i64>().filter(|&code| code != 0);
                let failure =
                    code.map(|code| Failed::with_exit_code(code, &self.output.text().decode()));
                Fact::Exec { span: Id::of(self.span_id.spelling()), failure }
            }
            _ => return None,
        })
    }

    fn call(&self, at_ms: Option<u64>, out: &Extraction<'_, Fact>) -> NewCall {
        out.call(Id::of(self.id.text().spelling()), &self.function.decode(), self.arguments, at_ms)
    }

    fn failure(&self) -> Option<Failed> {
        let message = || self.error.at("message").or(self.error).scalar();
        text_failure::is_something(self.error).then(|| Failed::new(message().as_deref()))
    }

    fn end(&self, out: &Extraction<'_, Fact>) -> Fact {
        let name =
            [b"\"", self.id.text().spelling(), b"_epoch_", self.epoch.text().spelling(), b"\""]
                .concat();
        let ending = [(self.error, r#""error""#), (self.limit, r#""limit""#)]
            .into_iter()
            .find(|(it, _)| it.is_given());
        // A score replaces this.
        let outcome = Raw(ending.unwrap_or_default().1.as_bytes());
        let at_ms = times_ms(timestamp_ns(self.started_at), None)[0];
        let end = RunEnd {
            times_ms: [at_ms, self.total_time.thousandths()],
            task: self.id.scalar().map(Box::from),
            error: error_of(self.error),
            ..RunEnd::default()
        };
        let step = RunStep::end_with(
            [self.uuid.or(Raw(&name).text()), Text::default()],
            outcome,
            end,
            out,
        );
        // A retry takes over the samples that were finished, with their UUIDs. Older logs have only times.
        let by_time =
            (self.started_at != "").then(|| Id::of(&name).and(self.started_at.spelling()));
        let step = step
            .with_unique_id((self.uuid != "").then(|| Id::of(self.uuid.spelling())).or(by_time));
        let error = self.error.at("message").scalar().map(Box::from);
        Fact::End { step, scores: header::scores(self.scores), error }
    }
}
