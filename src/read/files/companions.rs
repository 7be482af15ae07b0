//! The files that agents and harnesses keep beside their logs. They hold no calls, so nothing is lost
//! with them, and they are not reported as skipped.

use std::path::Path;

use super::harbor;

/// A log's name, with one of these in place of `.jsonl`, is a file that belongs to the log.
const ENDINGS: [&str; 4] =
    [".meta.json", ".runtime.json", ".trajectory.jsonl", ".trajectory-path.json"];

/// Each name counts only beside a file or folder whose name has the ending that follows it.
const NAMES: [(&str, &str); 8] = [
    ("sessions-index.json", ".jsonl"),
    ("sessions.json", ".jsonl"),
    ("logs.json", "chats"),
    ("logs.json", ".eval"),
    ("listing.json", ".eval"),
    ("eval-set.json", ".eval"),
    ("preds.json", ".yaml"),
    ("preds.json", ".log"),
];

/// Whether a file, which no format has claimed, is the companion of a log.
pub fn is_companion(path: &Path) -> bool {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return false };
    let has_its_log = |ending: &&str| {
        let log =
            name.strip_suffix(ending).map(|stem| path.with_file_name(format!("{stem}.jsonl")));
        log.is_some_and(|log| log.exists())
    };
    ENDINGS.iter().any(has_its_log)
        || NAMES.iter().any(|&(own, ending)| name == own && has_neighbour(path, ending))
        || path.parent().is_some_and(|folder| folder.ends_with("storage/session_diff"))
        || is_of_copilot_session(path)
        || is_of_qwen_chat(path, name)
        || harbor::is_own_file(path)
}

/// Copilot gives each session a folder, in which only `events.jsonl` is its log.
fn is_of_copilot_session(path: &Path) -> bool {
    let is_session = |folder: &Path| {
        folder.parent().is_some_and(|above| above.ends_with("session-state"))
            && folder.join("events.jsonl").is_file()
    };
    !path.ends_with("events.jsonl") && path.ancestors().any(is_session)
}

/// Qwen Code keeps many kinds of `ID.KIND.json` beside the chat `ID.jsonl`, and each version adds some.
fn is_of_qwen_chat(path: &Path, name: &str) -> bool {
    let id = name.strip_suffix(".json").and_then(|name| name.split_once('.'));
    path.parent().is_some_and(|folder| folder.ends_with("chats"))
        && id.is_some_and(|(id, _)| path.with_file_name(format!("{id}.jsonl")).is_file())
}

fn has_neighbour(path: &Path, ending: &str) -> bool {
    let Some(Ok(neighbours)) = path.parent().map(Path::read_dir) else { return false };
    neighbours
        .flatten()
        .any(|entry| entry.file_name().as_encoded_bytes().ends_with(ending.as_bytes()))
}
