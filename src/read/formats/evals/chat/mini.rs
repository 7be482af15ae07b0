//! The logs of mini-swe-agent: one run, as a list of messages with some fields of its own.

use super::message::Message;
use super::written::Origin;
use crate::error::Place;
use crate::read::formats::evals::crashes;
use crate::read::formats::evals::pairing::RunPairing;
use crate::read::formats::evals::steps::{RunStep, end_in};
use crate::read::formats::extract::{Confidence, Extraction, List, LogFormat, Shape, Traits};
use crate::read::formats::pairing::Log;
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, TopLevel};
use crate::table::RunEnd;

#[derive(Default)]
pub struct Mini(RunPairing);

static TRAJECTORY: Shape = Shape {
    lists: &[List::array("messages", &MESSAGE)],
    ..Shape::marked_by(&["trajectory_format"])
};
static MESSAGE: Shape = Shape::marked_by(&["role"]);

impl LogFormat for Mini {
    const SHAPE: &'static Shape = &TRAJECTORY;
    const TRAITS: Traits = Traits::RUNS;

    type Record<'a> = Message<'a>;
    type Fact = RunStep;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let is_named = record.word("trajectory_format").starts_with(b"mini-swe-agent-");
        let has_version = record.get("info").is_some_and(|info| info.at("mini_version").is_given());
        (is_named || has_version && record.has("messages")).then_some(Confidence::Certain)
    }

    fn extract(message: &mut Message<'_>, out: &mut Extraction<'_, RunStep>) {
        let info = out.lists().is_empty().then(|| Raw(out.json).at("info"));
        match info.filter(|info| info.is_given()) {
            Some(info) => {
                let model = info.at("config.model.model_name").text();
                let cost = info.at("model_stats.instance_cost");
                out.push(RunStep::total(StatedUsage::default().with_cost(cost).usage()));
                let (status, usual) = (info.at("exit_status"), end_in(Raw(out.json)));
                let error = usual.error.or(crashes::of_mini_swe_agent(status.text()));
                let end = RunEnd { error, is_unsaid: status.text() == "", ..usual };
                out.push(RunStep::end_with([Text::default(), model], status, end, out));
            }
            None => message.extract(Origin::Mini, out),
        }
    }

    fn apply(&mut self, step: RunStep, place: Place, log: &mut Log) {
        self.0.is_whole_file = true;
        self.0.apply(step, place, log);
    }

    fn ends_run(&mut self, fact: &RunStep) -> bool {
        matches!(fact, RunStep::End(_))
    }

    fn finish(self, log: &mut Log) {
        self.0.finish(log);
    }
}
