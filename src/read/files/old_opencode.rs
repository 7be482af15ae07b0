//! Before it had a database, opencode kept a file for each message and for each part of one, in a
//! folder `storage/`. Those are not read, and the user is told what they are.

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use crate::scan::input::Entry;

const REASON: &str = "it is in opencode's old storage/ folder, which is not read; read the opencode.db that a current opencode makes of it, or the output of `opencode export`";

pub fn skip_storage<R>(entries: &mut VecDeque<(Entry, R)>) {
    let mut folders = HashSet::new();
    for path in entries.iter().filter_map(|(entry, _)| entry.path()) {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        if name.starts_with(b"msg_") || name.starts_with(b"prt_") {
            folders.extend(storage_folder(path).map(Path::to_owned));
        }
    }
    if folders.is_empty() {
        return;
    }
    for (entry, _) in entries.iter_mut().filter(|(entry, _)| entry.folder.is_some()) {
        if entry.path().and_then(storage_folder).is_some_and(|folder| folders.contains(folder)) {
            entry.skip(REASON);
        }
    }
}

fn storage_folder(path: &Path) -> Option<&Path> {
    path.extension().filter(|&extension| extension == "json")?;
    path.ancestors().find(|folder| folder.ends_with("storage"))
}
