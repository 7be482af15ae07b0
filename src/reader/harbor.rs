//! A Harbor job is a tree of trials, `TRIAL/agent/trajectory.json`, with the reward in
//! `TRIAL/result.json`. `agent/` often has the same run again, as the agent itself logged it.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use crate::formats::evals::outcome_text;
use crate::input::Entry;
use crate::json::de::Raw;

const ATIF: &str = "trajectory.json";
/// These are read in its place, since they have times and are more exact.
const NATIVE: [&str; 2] = ["mini-swe-agent.trajectory.json", "swe-agent.trajectory.json"];

fn agent_folder(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).find(|folder| folder.file_name().is_some_and(|name| name == "agent"))
}

/// Of the files found in a trial that has an ATIF log, skips those that tell its run a second time.
pub fn skip_second_logs<R>(entries: &mut VecDeque<(Entry, R)>) {
    let mut trials: HashMap<PathBuf, [bool; 2]> = HashMap::new();
    for path in entries.iter().filter_map(|(entry, _)| entry.path()) {
        let kind = [&[ATIF][..], &NATIVE]
            .iter()
            .position(|names| names.iter().any(|name| path.ends_with(name)));
        if let Some((kind, folder)) =
            kind.zip(path.parent()).filter(|(_, folder)| folder.ends_with("agent"))
        {
            trials.entry(folder.to_owned()).or_default()[kind] = true;
        }
    }
    for (entry, _) in
        entries.iter_mut().filter(|(entry, _)| !trials.is_empty() && entry.folder.is_some())
    {
        let is_second = entry.path().and_then(|path| {
            let (&[has_atif, has_native], name) =
                (trials.get(agent_folder(path)?)?, path.file_name()?.to_str()?);
            Some(
                has_atif
                    && if has_native {
                        !NATIVE.contains(&name)
                    } else {
                        !name.starts_with("trajectory.")
                    },
            )
        });
        if is_second == Some(true) {
            entry.skip("another log of the same Harbor trial is read");
        }
    }
}

pub fn result_file(log: &Path) -> Option<PathBuf> {
    Some(agent_folder(log)?.with_file_name("result.json"))
}

pub fn reward(result: &str) -> Option<String> {
    let rewards = Raw(result.as_bytes()).at("verifier_result.rewards");
    outcome_text(rewards.at("reward").or(rewards.members().next()?.1)).map(String::from)
}
