//! SWE-agent's trajectories: each step is an action and its observation.

use super::crashes;
use super::pairing::RunPairing;
use super::steps::{RunStep, end_in};
use crate::error::Place;
use crate::read::formats::extract::{
    Confidence, Extraction, List, LogFormat, Shape, Traits, text_failure,
};
use crate::read::formats::pairing::Log;
use crate::read::formats::pairing::facts::Answer;
use crate::read::formats::pairing::quote::Role;
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, TopLevel, object};
use crate::table::{RunEnd, Shortfall, Usage};

/// An action that begins with any other word is a shell's.
const TOOLS: [&str; 14] = [
    "str_replace_editor",
    "submit",
    "open",
    "goto",
    "scroll_up",
    "scroll_down",
    "create",
    "edit",
    "insert",
    "find_file",
    "search_dir",
    "search_file",
    "filemap",
    "exit_forfeit",
];

#[derive(Default)]
pub struct Trajectory {
    pairing: RunPairing,
    /// Whether the run lists its attempts, in which case its top level only repeats the best of
    /// them.
    has_attempts: bool,
}

object! {
    pub struct Record<'a> {
        action: Text<'a> = "action",
        thought: Text<'a> = "thought",
        observation: Text<'a> = "observation",
        execution_time: Raw<'a> = "execution_time",
        info: Raw<'a> = "info",
        replay_config: Raw<'a> = "replay_config",
    }
}

pub fn tool_of(action: &str) -> &str {
    action.split_whitespace().next().filter(|word| TOOLS.contains(word)).unwrap_or("bash")
}

static TRAJECTORY: Shape = Shape {
    lists: &[List::array("attempts", &TRAJECTORY), List::array("trajectory", &STEP)],
    unread: &["history"],
    ..Shape::marked_by(&["trajectory", "environment"])
};
/// Each step copies the whole history.
static STEP: Shape = Shape { unread: &["messages", "query"], ..Shape::marked_by(&["observation"]) };

impl LogFormat for Trajectory {
    const SHAPE: &'static Shape = &TRAJECTORY;
    const TRAITS: Traits = Traits { more_extensions: &[".traj"], ..Traits::RUNS };

    type Record<'a> = Record<'a>;
    /// A step, and whether it stands within an attempt.
    type Fact = (RunStep, bool);

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        // Other harnesses have a `trajectory` of actions and observations too, but not as strings.
        let is_step =
            |step: TopLevel<'_>| step.has_string("action") && step.has_string("observation");
        let has_steps = |run: &TopLevel<'_>| run.objects_in("trajectory").any(is_step);
        let is_empty =
            record.get("trajectory").is_some_and(|it| it.0 == b"[]") && record.has("environment");
        (is_empty || has_steps(record) || record.objects_in("attempts").any(|it| has_steps(&it)))
            .then_some(Confidence::Certain)
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Self::Fact>) {
        let (action, is_of_attempt) =
            (record.action.decode(), out.lists().first() == Some(&"attempts"));
        if out.lists().is_empty() {
            out.push((RunStep::total(usage_in(record.info.at("model_stats"))), false));
            let end = record.replay_config.unquoted(|config| {
                let (status, usual) = (record.info.at("exit_status"), end_in(Raw(out.json)));
                let end = RunEnd {
                    task: usual.task.or(config.at("problem_statement.id").scalar().map(Box::from)),
                    error: usual.error.or(crashes::of_swe_agent(status.text())),
                    is_unsaid: !status.is_given(),
                    ..RunEnd::default()
                };
                let names = [Text::default(), config.at("agent.model.name").text()];
                RunStep::end_with(names, status, end, out)
            });
            out.push((end, false));
        } else if !action.trim().is_empty() {
            out.push((RunStep::turn(None, Usage::unstated(), Text::default()), is_of_attempt));
            if let Some(thought) = out.message(Role::Assistant, None, [record.thought]) {
                out.push((RunStep::Said(thought), is_of_attempt));
            }
            let answer = text_failure::answer([record.observation].into_iter(), None, out);
            let answer = Answer { stated_ms: record.execution_time.thousandths(), ..answer };
            out.push((
                RunStep::done(
                    out.written_call(tool_of(&action), &action, action.trim()),
                    Some(answer),
                ),
                is_of_attempt,
            ));
        }
    }

    fn apply(&mut self, (step, is_of_attempt): Self::Fact, place: Place, log: &mut Log) {
        self.pairing.is_whole_file = true;
        self.has_attempts = is_of_attempt || self.has_attempts && !matches!(step, RunStep::End(_));
        if is_of_attempt
            || !self.has_attempts
            || !matches!(step, RunStep::Turn { .. } | RunStep::Said(_) | RunStep::Done(..))
        {
            self.pairing.apply(step, place, log);
        }
    }

    fn ends_run(&mut self, fact: &Self::Fact) -> bool {
        matches!(fact, (RunStep::End(_), _))
    }

    fn finish(self, log: &mut Log) {
        self.pairing.finish(log);
    }
}

/// Older versions also state a `total_cost`, which is that of all runs of their batch.
fn usage_in(model_stats: Raw<'_>) -> Usage {
    let mut stated = StatedUsage::default();
    for key in ["tokens_sent", "tokens_received", "instance_cost"] {
        stated.add(key.as_bytes(), model_stats.at(key));
    }
    stated.usage().or_nothing().lacking(Shortfall::Cache)
}
