//! Small files that say something of the logs near them.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::harbor;
use crate::read::formats::logs::LogKind;
use crate::read::formats::{Beside, LOG_KINDS};
use crate::scan::input::Entry;
use crate::scan::json::Raw;
use crate::table::{Disagreements, Format, is_part};

const MAX_BYTES: u64 = 16 << 20;

/// With `roots`, only files within one of them are read.
pub fn read(entry: &Entry, kind: &LogKind, roots: Option<&[PathBuf]>) -> Beside {
    let Some(log) = entry.path().and_then(|path| std::path::absolute(path).ok()) else {
        return Beside::default();
    };
    let content = |path| content(path, roots);
    let project = project_file(&log, kind).and_then(content).map(|text| text.trim().to_owned());
    let meta = meta_file(&log).and_then(content).unwrap_or_default();
    let in_meta = |path| Raw(meta.as_bytes()).at(path).scalar().map(String::from);
    let result = harbor::result_file(&log);
    let of_trial = result
        .and_then(|file| Some(harbor::read_result(file.parent()?, &content(file.clone())?)))
        .unwrap_or_default();
    Beside {
        model: kind.traits.model_in_meta.and_then(in_meta).or(of_trial.model),
        trial: of_trial
            .trial
            .or_else(|| harbor::continued_run(&log).filter(|_| kind.format == Format::Atif)),
        agent_type: in_meta("agentType"),
        project: project.filter(|project| is_part(project)),
        outcome: of_trial.outcome,
        conversation: (kind.format == Format::OpenHands).then(|| conversation_of(&log)).flatten(),
    }
}

/// Holds the totals of a Harbor job against those of its trials, if the file is the result of one.
pub fn check_job(entry: &Entry, name: &Arc<str>, roots: Option<&[PathBuf]>) -> Disagreements {
    let mut disagreements = Disagreements::default();
    let read = |path| content(path, roots);
    if let Some(totals) = entry.path().and_then(|path| harbor::totals_of_job(path, read)) {
        disagreements.compare_evaluation(totals, name);
    }
    disagreements
}

fn content(path: PathBuf, roots: Option<&[PathBuf]>) -> Option<String> {
    let mut path = Some(path).filter(|path| path.is_file())?;
    if let Some(roots) = roots {
        path = path.canonicalize().ok()?;
        roots.iter().any(|root| path.starts_with(root)).then_some(())?;
    }
    let mut text = String::new();
    std::fs::File::open(path).ok()?.take(MAX_BYTES).read_to_string(&mut text).ok()?;
    Some(text)
}

/// Every file that [`read`] may open for a log of any format, whether or not it exists.
pub fn files(log: &Path) -> impl Iterator<Item = PathBuf> {
    let projects = LOG_KINDS.iter().filter_map(|kind| project_file(log, kind));
    projects.chain(meta_file(log)).chain(harbor::result_file(log))
}

/// OpenHands names a conversation's folder after its id. A name that is not plainly random may be that of
/// several conversations.
fn conversation_of(log: &Path) -> Option<String> {
    const MIN_RANDOM_DIGITS: usize = 16;
    let folder = log.parent().filter(|it| it.ends_with("events") || it.ends_with("event_cache"))?;
    let id = folder.parent()?.file_name()?.to_str()?;
    let digits = id.bytes().rev().filter(|&byte| byte != b'-').take_while(u8::is_ascii_hexdigit);
    (digits.count() >= MIN_RANDOM_DIGITS).then(|| id.to_owned())
}

fn meta_file(log: &Path) -> Option<PathBuf> {
    let is_of_subagent = log.file_name()?.as_encoded_bytes().starts_with(b"agent-");
    is_of_subagent.then(|| log.with_extension("meta.json"))
}

/// The file that names the project of the logs at `path`.
pub fn project_file(path: &Path, kind: &LogKind) -> Option<PathBuf> {
    let (folder, name) = kind.traits.project_file?;
    Some(path.ancestors().find(|above| above.ends_with(folder))?.with_file_name(name))
}
