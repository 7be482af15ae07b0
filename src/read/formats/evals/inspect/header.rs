//! What a log of Inspect says of all its samples, and what that makes of each.

use smol_str::SmolStr;

use crate::read::formats::evals::outcome_text;
use crate::read::formats::evals::steps::Ending;
use crate::read::formats::pairing::Log;
use crate::read::formats::usage::StatedUsage;
use crate::read::ledger::{mix, name_hash};
use crate::scan::json::Raw;
use crate::table::Usage;

/// A text that the log lacks is empty.
#[derive(Clone, Default)]
pub struct Header {
    task: SmolStr,
    model: SmolStr,
    /// The scorer whose metric Inspect shows first and, if its scores have several keys, that metric's.
    scorer: SmolStr,
    key: SmolStr,
    /// What all samples have used. That includes their earlier tries, which the samples' own totals leave out.
    pub usage: Usage,
}

/// One value that a scorer has given a sample. Its key is empty unless the scorer gives several.
pub struct Score {
    scorer: SmolStr,
    key: SmolStr,
    /// It is `None` for a sample that the scorer has left unscored.
    value: Option<SmolStr>,
}

impl Header {
    pub fn of(log: Raw<'_>) -> Self {
        let (eval, results) = (log.at("eval"), log.at("results"));
        let first =
            results.at("scores").read::<Vec<Raw<'_>>>().and_then(|all| all.first().copied());
        let headline =
            results.at("headline").or(eval.at("headline_metric")).or(first.unwrap_or_default());
        let [task, model, scorer, key] = [
            eval.at("task"),
            eval.at("model"),
            headline.at("scorer"),
            headline.at("score").or(headline.at("name")),
        ]
        .map(|value| value.text().decode().into());
        let by_model = log.at("stats.model_usage").members();
        let usage = by_model.map(|(_, used)| StatedUsage::of(used).usage()).sum();
        Self { task, model, scorer, key, usage }
    }

    /// Gives a sample its task, its model and its outcome. Each dataset may number its samples from 1, so a task
    /// is named after both.
    pub fn complete(&self, ending: &mut Ending, scores: &[Score], log: &Log) {
        if let Some(id) = ending.end.task.as_deref().filter(|_| !self.task.is_empty()) {
            let task = format!("{}:{id}", self.task);
            ending.set("task", &task, log);
            ending.end.task = Some(task.into());
        }
        ending.fill_model(&self.model, log);
        let is_named = |score: &&Score| match self.scorer.is_empty() {
            true => self.key.is_empty() || score.scorer == self.key || score.key == self.key,
            false => score.scorer == self.scorer,
        };
        let mut named = scores.iter().filter(is_named);
        let headline = named.clone().find(|score| score.key == self.key).or_else(|| named.next());
        if let Some(value) = headline.and_then(|score| score.value.as_deref()) {
            ending.set("outcome", value, log);
            ending.said.outcome = mix([ending.said.outcome, name_hash(value)]);
        }
    }
}

/// Reads the scores of a sample, in their order.
pub fn scores(by_scorer: Raw<'_>) -> Vec<Score> {
    let mut scores = Vec::new();
    for (scorer, score) in by_scorer.members() {
        let (scorer, value) = (SmolStr::from(scorer.decode()), score.at("value"));
        let mut values: Vec<_> = value.members().collect();
        if values.is_empty() {
            values.push((Default::default(), value));
        }
        scores.extend(values.into_iter().map(|(key, value)| Score {
            scorer: scorer.clone(),
            key: key.decode().into(),
            value: outcome_text(value).map(SmolStr::from),
        }));
    }
    scores
}
