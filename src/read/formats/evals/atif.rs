//! ATIF 1.x, the trajectories of Harbor's agents: each step has its calls and their results.

use memchr::memmem;
use smol_str::{SmolStr, format_smolstr};

use super::pairing::RunPairing;
use super::screen;
use super::steps::{RunStep, end_in};
use crate::error::Place;
use crate::read::formats::argument;
use crate::read::formats::extract::content::Content;
use crate::read::formats::extract::{
    Confidence, Extraction, List, LogFormat, Shape, Traits, text_failure,
};
use crate::read::formats::pairing::Log;
use crate::read::formats::pairing::facts::{Answer, Failed};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::quote::Role;
use crate::read::formats::pairing::timestamps::{times_ms, timestamp_ns};
use crate::read::formats::usage::StatedUsage;
use crate::read::ledger::rows::Reach;
use crate::scan::json::{Raw, Text, TopLevel, object};
use crate::table::Steps;
use crate::table::{RunEnd, Usage};

#[derive(Default)]
pub struct Trajectory {
    pairing: RunPairing,
    /// The model and the name of the main agent, and of each subagent that is open below it.
    speakers: Vec<[SmolStr; 2]>,
    /// The name of the main agent's program.
    agent: SmolStr,
    subagents: u64,
    /// Whether the run has turns in other files, which its totals may include.
    has_other_files: bool,
}

pub enum Fact {
    /// The step with this id has a time, tokens or calls, and so can tell its run from others.
    Telling(Id),
    /// The run goes on from another file, or has a subagent in one.
    OtherFile,
    /// A trajectory begins, within this many others.
    Begin {
        depth: usize,
        model: SmolStr,
        agent: SmolStr,
        id: SmolStr,
    },
    Step {
        depth: usize,
        step: RunStep,
    },
}

object! {
    /// A trajectory, or a step.
    pub struct Record<'a> {
        session_id: Text<'a> = "session_id",
        trajectory_id: Text<'a> = "trajectory_id",
        agent: Raw<'a> = "agent",
        step_id: Raw<'a> = "step_id",
        source: Text<'a> = "source",
        timestamp: Text<'a> = "timestamp",
        model_name: Text<'a> = "model_name",
        message: Raw<'a> = "message",
        is_copied_context: bool = "is_copied_context",
        tool_calls: Vec<Call<'a>> = "tool_calls",
        observation: Observation<'a> = "observation",
        llm_call_count: Option<u64> = "llm_call_count",
        metrics: Raw<'a> = "metrics",
        final_metrics: Raw<'a> = "final_metrics",
        continued_trajectory_ref: Text<'a> = "continued_trajectory_ref",
    }
}

object! {
    struct Call<'a> {
        tool_call_id: Text<'a> = "tool_call_id",
        function_name: Text<'a> = "function_name",
        arguments: Raw<'a> = "arguments",
    }
}

object! {
    struct Observation<'a> {
        results: Vec<CallResult<'a>> = "results",
    }
}

object! {
    struct CallResult<'a> {
        source_call_id: Text<'a> = "source_call_id",
        content: Content<'a> = "content",
        subagent_trajectory_ref: Vec<Raw<'a>> = "subagent_trajectory_ref",
        extra: Extra<'a> = "extra",
    }
}

object! {
    /// ATIF has no flag for a failure, so each converter has its own.
    struct Extra<'a> {
        tool_result_is_error: Option<bool> = "tool_result_is_error",
        is_error: Option<bool> = "is_error",
        error: Raw<'a> = "error",
        duration_ms: Raw<'a> = "duration_ms",
    }
}

static TRAJECTORY: Shape = Shape {
    lists: &[List::array("steps", &STEP), List::array("subagent_trajectories", &TRAJECTORY)],
    ..Shape::marked_by(&["schema_version"])
};
static STEP: Shape = Shape {
    unread: &["message", "reasoning_content"],
    ..Shape::marked_by(&["step_id", "tool_calls", "observation"])
};

impl LogFormat for Trajectory {
    const SHAPE: &'static Shape = &TRAJECTORY;
    const TRAITS: Traits = Traits { unreadable, ..Traits::RUNS };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        record.word("schema_version").starts_with(b"ATIF-v1.").then_some(Confidence::Certain)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        matches!(record.source.spelling(), b"agent" | b"user" | b"system")
            && record.session_id == ""
    }

    fn extract_heading(record: Record<'_>, out: &mut Extraction<'_, Fact>) {
        let (model, id) = (
            record.agent.at("model_name").text().decode().into(),
            record.trajectory_id.decode().into(),
        );
        let agent = record.agent.at("name").text().decode().into();
        out.push(Fact::Begin { depth: out.lists().len(), model, agent, id });
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        match *out.lists() {
            [] => {
                if record.continued_trajectory_ref != "" {
                    out.push(Fact::OtherFile);
                }
                let step = RunStep::total(StatedUsage::of(record.final_metrics).usage());
                out.push(Fact::Step { depth: 0, step });
                // A trajectory has no field for how its run ended.
                let usual = end_in(Raw(out.json));
                let end = RunEnd { is_unsaid: usual.error.is_none(), ..usual };
                let names = [record.session_id, record.agent.at("model_name").text()];
                let step = RunStep::end_with(names, Raw::default(), end, out);
                // Some converters give every trajectory one id, which is short or only words.
                let name = record.session_id.spelling();
                let has_digit = name.iter().any(u8::is_ascii_digit);
                let id = Some(Id::given(name)).filter(|id| has_digit && !id.may_recur());
                out.push(Fact::Step { depth: 0, step: step.with_unique_id(id) });
            }
            [.., "steps"] if record.is_copied_context => out.push(Fact::OtherFile),
            [ref outer @ .., "steps"] => record.extract_step(outer.len(), out),
            _ => {}
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        match fact {
            Fact::Begin { depth, model, agent, id } => {
                if depth == 0 {
                    self.agent = agent;
                }
                self.subagents += u64::from(depth > 0);
                let name = if depth == 0 {
                    SmolStr::default()
                } else if id.is_empty() {
                    format_smolstr!("subagent {}", self.subagents)
                } else {
                    id
                };
                self.speakers.resize(depth, Default::default());
                self.speakers.push([model, name]);
            }
            Fact::OtherFile => self.has_other_files = true,
            // A run's continuations may share its session's id.
            Fact::Telling(step) => {
                self.pairing.first_record = self.pairing.first_record.or(Some(step))
            }
            Fact::Step { depth, mut step } => {
                if let (RunStep::Turn { model, agent, .. }, Some([usual, name])) =
                    (&mut step, self.speakers.get(depth))
                {
                    if model.is_empty() {
                        *model = usual.clone();
                    }
                    *agent = name.clone();
                }
                if let RunStep::Total { reach, .. } = &mut step
                    && std::mem::take(&mut self.has_other_files)
                {
                    *reach = Reach::Wider;
                }
                // A trial's result names the agent once for all its files.
                if let RunStep::End(ending) = &mut step
                    && !log.has_result_of_trial()
                {
                    ending.set("agent", &self.agent, log);
                }
                // Each subagent numbers its steps anew.
                if let (RunStep::Record(Some(id)), Some([_, name])) =
                    (&mut step, self.speakers.get(depth))
                {
                    *id = id.and(name.as_bytes());
                }
                self.pairing.apply(step, place, log);
            }
        }
    }

    fn ends_run(&mut self, fact: &Fact) -> bool {
        matches!(fact, Fact::Step { step: RunStep::End(_), .. })
    }

    fn finish(self, log: &mut Log) {
        self.pairing.finish(log);
    }
}

impl Record<'_> {
    /// Has an entry for each call, if the step's one result is a terminal's screen.
    fn failures_on_screen(&self) -> Vec<Option<Failed>> {
        let [result] = &self.observation.results[..] else { return Vec::new() };
        let Some(text) = result.content.texts().next().filter(|&text| screen::is_screen(text))
        else {
            return Vec::new();
        };
        let commands: Vec<_> = self
            .tool_calls
            .iter()
            .map(|call| argument::script(call.arguments).unwrap_or_default())
            .collect();
        screen::failures(&text.decode(), &commands)
    }

    /// A converter may give one number to several steps, so a copy must agree in more than that.
    fn id(&self, usage: Usage) -> Option<Id> {
        let number = self.step_id.is_given().then_some(self.step_id.0)?;
        let mut id =
            Id::of(number).and(self.timestamp.spelling()).and(usage.input_tokens.to_le_bytes());
        for call in &self.tool_calls {
            id = id.and(call.tool_call_id.spelling()).and(call.arguments.0);
        }
        Some(id)
    }

    fn extract_step(&self, depth: usize, out: &mut Extraction<'_, Fact>) {
        let usage = StatedUsage::of(self.metrics).usage();
        let at_ms = times_ms(timestamp_ns(self.timestamp), None)[0];
        let id = self.id(usage);
        out.push(Fact::Step { depth, step: RunStep::Record(id) });
        let is_telling = at_ms.is_some() || usage.has_tokens() || !self.tool_calls.is_empty();
        if let Some(id) = id.filter(|_| is_telling && depth == 0) {
            out.push(Fact::Telling(id));
        }
        if self.source == "agent" || usage.has_amounts() {
            // A harness may act for its agent without asking a model.
            let usage = if self.llm_call_count == Some(0) { usage.or_nothing() } else { usage };
            out.push(Fact::Step { depth, step: RunStep::turn(at_ms, usage, self.model_name) });
        }
        if out.wanted().steps >= Steps::Brief {
            let content: Content<'_> = self.message.read().unwrap_or_default();
            let role =
                Role::named(self.source).filter(|&role| depth == 0 || role == Role::Assistant);
            if let Some(message) = role.and_then(|role| out.message(role, at_ms, content.texts())) {
                out.push(Fact::Step { depth, step: RunStep::Said(message) });
            }
        }
        let results = &self.observation.results;
        let mut subagents = results.iter().flat_map(|result| &result.subagent_trajectory_ref);
        if subagents.any(|subagent| subagent.at("trajectory_path").is_given()) {
            out.push(Fact::OtherFile);
        }
        let mut unnamed = results.iter().filter(|result| result.source_call_id == "").peekable();
        // One screen may show what several commands printed.
        let answers_all = unnamed.peek().is_some();
        let mut on_screen = self.failures_on_screen().into_iter();
        for Call { tool_call_id, function_name, arguments } in &self.tool_calls {
            let own = results
                .iter()
                .find(|result| result.source_call_id == *tool_call_id && *tool_call_id != "");
            let answer =
                own.or_else(|| unnamed.next()).map(|CallResult { content, extra, .. }| {
                    let flag = extra
                        .tool_result_is_error
                        .or(extra.is_error)
                        .or(text_failure::is_something(extra.error).then_some(true));
                    Answer {
                        stated_ms: extra.duration_ms.unsigned(),
                        ..text_failure::answer(content.texts(), flag, out)
                    }
                });
            let mut answer = answer.or(answers_all.then(Answer::default));
            if let (Some(answer), Some(Some(failed))) = (&mut answer, on_screen.next()) {
                answer.failure.get_or_insert(failed);
            }
            let call = out.call(Id::NONE, &function_name.decode(), *arguments, at_ms);
            out.push(Fact::Step { depth, step: RunStep::done(call, answer) });
        }
        for CallResult { source_call_id: id, .. } in results {
            if *id != "" && self.tool_calls.iter().all(|call| call.tool_call_id != *id) {
                out.push(Fact::Step { depth, step: RunStep::Unmatched });
            }
        }
    }
}

fn unreadable(prefix: &[u8], _: bool) -> Option<&'static str> {
    let opening = &prefix[..prefix.len().min(1 << 10)];
    memmem::find(opening, b"\"ATIF-v2.")
        .map(|_| "this is ATIF version 2, a draft that is not read; version 1 is")
}
