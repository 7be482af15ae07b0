//! A Harbor job is a tree of trials, `TRIAL/agent/trajectory.json`, with the reward in
//! `TRIAL/result.json`. `agent/` often has the same run again, as the agent itself logged it. A trial of
//! several steps has an `agent/` for each, in `TRIAL/steps/NAME`.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use crate::read::formats::evals::outcome_text;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::{times_ms, timestamp_ns};
use crate::read::formats::usage::StatedUsage;
use crate::read::formats::{Beside, Trial};
use crate::read::ledger::{mix, name_hash};
use crate::scan::input::Entry;
use crate::scan::json::Raw;
use crate::table::{RunEnd, Usage};

const RESULT: &str = "result.json";
const STEPS: &str = "steps";
const ATIF: &str = "trajectory.json";
/// These are read in its place, since they have times and are more exact.
const NATIVE: [&str; 2] = ["mini-swe-agent.trajectory.json", "swe-agent.trajectory.json"];

/// Harbor writes these for a job, and for each of its trials.
const OWN_FILES: [&str; 3] = [RESULT, "config.json", "lock.json"];
/// Harbor keeps what it exchanged with the agent in folders whose names begin so.
const OWN_FOLDERS: [&str; 3] = ["episode-", "command-", "setup"];

fn is_trial(folder: &Path) -> bool {
    ["agent", STEPS].iter().any(|name| folder.join(name).is_dir())
        && OWN_FILES.iter().any(|name| folder.join(name).is_file())
}

fn is_job(folder: &Path) -> bool {
    folder.read_dir().is_ok_and(|inside| inside.flatten().any(|entry| is_trial(&entry.path())))
}

/// Whether a file is Harbor's own, or a verifier's. A trial that crashed early has no `agent/`, and
/// is known by its job.
pub fn is_own_file(path: &Path) -> bool {
    if OWN_FILES.iter().any(|name| path.ends_with(name)) {
        let mut above = path.ancestors().skip(1).take(2);
        return above.any(|folder| is_trial(folder) || is_job(folder));
    }
    let is_of_trial = |folder: &Path| {
        // A simulated user's log is not the agent's.
        ["verifier", "artifacts", "user-agent"].iter().any(|name| folder.ends_with(name))
            && folder.parent().map(trial_of).is_some_and(is_trial)
    };
    path.ancestors().any(is_of_trial) || is_in_own_folder(path)
}

fn is_in_own_folder(path: &Path) -> bool {
    let Some(below) = agent_folder(path).and_then(|agent| path.parent()?.strip_prefix(agent).ok())
    else {
        return false;
    };
    OWN_FOLDERS
        .iter()
        .any(|start| below.as_os_str().as_encoded_bytes().starts_with(start.as_bytes()))
}

/// Returns the trial's folder, given that or the folder of one of its steps.
fn trial_of(folder: &Path) -> &Path {
    let above_steps = folder.parent().filter(|it| it.ends_with(STEPS)).and_then(Path::parent);
    above_steps.filter(|_| !folder.join(RESULT).is_file()).unwrap_or(folder)
}

/// Yields the folders in which a trial may have its agent's logs.
fn agent_folders(trial: &Path) -> impl Iterator<Item = PathBuf> {
    let steps = trial.join(STEPS).read_dir().into_iter().flatten().flatten();
    steps.map(|step| step.path()).chain([trial.to_owned()]).map(|folder| folder.join("agent"))
}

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
    if trials.is_empty() {
        return;
    }
    let is_second = |path: &Path| {
        let &[has_atif, has_native] = trials.get(agent_folder(path)?)?;
        let name = path.file_name()?.to_str()?;
        let is_read =
            if has_native { NATIVE.contains(&name) } else { name.starts_with("trajectory.") };
        Some(has_atif && !is_read)
    };
    entries.retain_mut(|(entry, _)| {
        let Some(path) = entry.path().filter(|_| entry.folder.is_some()) else { return true };
        if is_second(path) != Some(true) {
            return true;
        } else if is_in_own_folder(path) {
            return false;
        }
        entry.skip("another log of the same Harbor trial is read");
        true
    });
}

/// Returns the `result.json` of the trial that a file belongs to, which may be that file itself.
pub fn result_file(path: &Path) -> Option<PathBuf> {
    if path.ends_with(RESULT) {
        Some(path.to_owned())
    } else {
        Some(trial_of(agent_folder(path)?.parent()?).join(RESULT))
    }
}

/// Whether a file is the result of a trial whose trajectory is missing, as when it crashed early.
pub fn is_lone_result(path: &Path) -> bool {
    let has_log = |agent: PathBuf| [ATIF].iter().chain(&NATIVE).any(|it| agent.join(it).is_file());
    path.ends_with(RESULT) && !path.parent().is_some_and(|trial| agent_folders(trial).any(has_log))
}

/// Whether a trial has a coding agent's own log and no trajectory, so that the log is a run by itself.
fn has_only_sessions(trial: &Path) -> bool {
    let has_session = |agent: PathBuf| {
        let mut files = walkdir::WalkDir::new(agent).into_iter().flatten();
        files.any(|file| file.path().extension().is_some_and(|end| end == "jsonl"))
    };
    is_lone_result(&trial.join(RESULT)) && agent_folders(trial).any(has_session)
}

/// What a `result.json` in `folder` says of its trial. A job's own result names no task.
pub fn read_result(folder: &Path, result: &str) -> Beside {
    let result = json_of(result);
    let text = |path| result.at(path).scalar().map(String::from);
    let rewards = result.at("verifier_result.rewards");
    let reward = rewards.at("reward").or(rewards.members().next().unwrap_or_default().1);
    let steps: Vec<Raw<'_>> = result.at("step_results").read().unwrap_or_default();
    let exceptions = || [result].into_iter().chain(steps.clone()).map(|it| it.at("exception_info"));
    let error = exceptions().find_map(|exception| {
        let class = exception.at("exception_type").scalar()?;
        Some(match exception.at("exception_message").scalar() {
            Some(message) if !message.is_empty() => format!("{class}: {message}").into(),
            _ => class.into(),
        })
    });
    // A verifier may score a trial whose agent never had its chance, and Harbor leaves such rewards out.
    let mut verdicts = exceptions().map(|it| it.at("policy.has_valid_reward"));
    let is_valid = result.at("reward_valid").0 != b"false" && verdicts.all(|it| it.0 != b"false");
    let usage = if has_only_sessions(folder) { Usage::default() } else { usage_of_trial(result) };
    let [start_ns, end_ns] =
        ["started_at", "finished_at"].map(|key| timestamp_ns(result.at(key).text()));
    let end = RunEnd {
        times_ms: times_ms(start_ns, end_ns),
        task: text("task_name").map(Box::from),
        error,
        ..RunEnd::default()
    };
    let names = ["id", "trial_name", "started_at"].map(|key| text(key).map_or(0, name_hash));
    let identity = if names[..2] == [0; 2] { name_hash(result.0) } else { mix(names) };
    let has_id = text("id").is_some_and(|id| !Id::given(id.as_bytes()).may_recur());
    let trial = Trial {
        identity,
        run: if has_id { identity } else { run_of_folder(folder) },
        name: text("trial_name")
            .or_else(|| Some(folder.file_name()?.to_string_lossy().into_owned())),
        end: Some(end),
        agent: text("agent_info.name"),
        usage,
    };
    let is_trial = result.at("task_name").is_given()
        || rewards.is_given()
        || result.at("exception_info").is_given();
    let in_info = ["agent_info.model_info.provider", "agent_info.model_info.name"].map(text);
    let model_in_info = match in_info {
        [Some(provider), Some(name)] => Some(format!("{provider}/{name}")),
        [_, name] => name,
    };
    Beside {
        outcome: outcome_text(reward).filter(|_| is_valid).map(String::from),
        model: text("config.agent.model_name").or(model_in_info),
        trial: is_trial.then_some(trial),
        ..Beside::default()
    }
}

/// Returns what the trials of a job state that they have used, and what the job states, if `path` is the result
/// of a job that has such totals.
pub fn totals_of_job(path: &Path, read: impl Fn(PathBuf) -> Option<String>) -> Option<[Usage; 2]> {
    let result = path.ends_with(RESULT).then(|| read(path.to_owned()))??;
    let stated = StatedUsage::of(json_of(&result).at("stats")).usage();
    let job = stated.has_amounts().then(|| std::path::absolute(path).ok())??;
    let trials = job.parent()?.read_dir().ok()?.flatten();
    let results = trials.filter_map(|trial| read(trial.path().join(RESULT)));
    Some([results.map(|result| usage_of_trial(json_of(&result))).sum(), stated])
}

fn usage_of_trial(result: Raw<'_>) -> Usage {
    let usage_in = |part: Raw<'_>| StatedUsage::of(part.at("agent_result")).usage().or_nothing();
    if result.at("agent_result").is_given() {
        return usage_in(result);
    }
    let steps: Vec<Raw<'_>> = result.at("step_results").read().unwrap_or_default();
    steps.into_iter().map(usage_in).sum()
}

fn json_of(result: &str) -> Raw<'_> {
    Raw(result.trim_start_matches('\u{feff}').as_bytes())
}

fn run_of_folder(folder: &Path) -> u64 {
    name_hash(folder.as_os_str().as_encoded_bytes())
}

/// Harbor continues a run in files such as `trajectory.cont-1.json`. Their folder ties them together even
/// where there is no result.
pub fn continued_run(log: &Path) -> Option<Trial> {
    let name = log.file_name()?.to_str()?;
    let is_part = name == ATIF
        || ["trajectory.cont-", "trajectory.summarization-"]
            .iter()
            .any(|start| name.starts_with(start));
    let folder = log.parent()?;
    let folder = if folder.ends_with("agent") { trial_of(folder.parent()?) } else { folder };
    is_part.then_some(Trial { run: run_of_folder(folder), ..Trial::default() })
}
